import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from "yaml";
import { badInput, messageOf, type Problem } from "../../errors.js";
import { parseJson } from "../json.js";
import { LIMITS, mebibytes } from "../limits.js";
import { decodeFile } from "./decode.js";
import { parseLargeYaml, valuesIn } from "./large-yaml.js";
import { isMeantAsText, type Path, type Source } from "./typed-text.js";

/** Past this many characters, a faster parser is tried first. */
const LARGE = 256 * 1024;

/** The `yaml` package takes over half a gigabyte for this many values. */
const MOST_VALUES_TO_EXPLAIN = 400_000;

/** Reads a YAML or JSON file. */
export function parseSource(file: string, bytes: Buffer): Source {
  return parseSourceText(file, decodeFile(file, bytes));
}

export function parseSourceText(file: string, text: string): Source {
  const source = text.length > LARGE ? parseLarge(file, text) : parseYaml(file, text);
  if (isTooDeep(source.value)) throw badInput([{ file, message: TOO_DEEP }]);
  return source;
}

/** A source for a value that has one position, or none. */
export function valueSource(file: string, value: unknown, line?: number): Source {
  return { file, value, lineOf: () => line };
}

/** The part of a source at `path`. */
export function within(source: Source, path: Path): Source {
  const value = path.reduce<unknown>(
    (parent, key) => (parent as Record<PropertyKey, unknown> | null | undefined)?.[key],
    source.value,
  );
  return { file: source.file, value, lineOf: (rest) => source.lineOf([...path, ...rest]) };
}

export function problemAt(source: Source, path: Path, message: string): Problem {
  return { file: source.file, line: source.lineOf(path), message };
}

export const TOO_DEEP = `is nested more than ${LIMITS.nesting} levels deep, or refers to itself. Flatten it.`;

export function isTooDeep(value: unknown, depth: number = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth >= LIMITS.nesting) return true;
  for (const item of Array.isArray(value) ? value : Object.values(value))
    if (isTooDeep(item, depth + 1)) return true;
  return false;
}

function parseLarge(file: string, text: string): Source {
  const json = parseJson(text);
  if (json !== undefined) return valueSource(file, json);
  if (text.length > LIMITS.yamlBytes) {
    const message = `is over the limit of ${mebibytes(LIMITS.yamlBytes)} for YAML. Move its cases to a JSON Lines file.`;
    throw badInput([{ file, message }]);
  }
  const parsed = parseLargeYaml(file, text);
  if ("value" in parsed) return parsed;
  if (valuesIn(text) <= MOST_VALUES_TO_EXPLAIN) return parseYaml(file, text);
  throw badInput(unseenCause(file, text) ?? [parsed]);
}

function parseYaml(file: string, text: string): Source {
  // YAML would take such a comment for the start of a key.
  if (/^\s*\/\//.test(text))
    throw badInput([
      {
        file,
        line: 1,
        message: "starts with a // comment, which JSON and YAML do not have. Remove it.",
      },
    ]);
  const lineCounter = new LineCounter();
  try {
    const options = { lineCounter, prettyErrors: false, merge: true, logLevel: "error" } as const;
    const document = parseDocument(text, options);
    // An unknown tag only warns, yet it swallows text: `!important` would be read as nothing.
    const tags = document.warnings.filter((warning) => warning.code === "TAG_RESOLVE_FAILED");
    const problems = [...document.errors, ...tags].slice(0, 5).map((error) => ({
      file,
      line: lineCounter.linePos(error.pos[0]).line,
      message: explain(error.code, error.message),
    }));
    if (problems.length > 0) throw badInput(unseenCause(file, text) ?? problems);
    keepTextAsTyped(document);
    const value: unknown = document.toJS({ maxAliasCount: LIMITS.aliases });
    return { file, value, lineOf: (path) => lineCounter.linePos(offsetOf(document, path)).line };
  } catch (error) {
    if (error instanceof RangeError) throw badInput([{ file, message: TOO_DEEP }]);
    if (!(error instanceof ReferenceError)) throw error;
    const message = /alias count/i.test(error.message)
      ? `expands to more than ${LIMITS.aliases} aliases. Write the values out.`
      : `${messageOf(error)}. Quote text that starts with *.`;
    throw badInput([{ file, message }]);
  }
}

/** Space that only looks right, which the parser reports as some other fault on some other line. */
function unseenCause(file: string, text: string): Problem[] | undefined {
  const lines = text.split("\n");
  const at = lines.findIndex((line) =>
    /^ *(-?\u00A0|(- )?[\w-]+:\u00A0|\t *[\w-]+[: ])/.test(line),
  );
  const message = lines[at]?.includes("\u00A0")
    ? "has a no-break space, as text copied from a page often does. Retype it as a plain one."
    : "is indented with a tab. Use spaces.";
  return at === -1 ? undefined : [{ file, line: at + 1, message }];
}

function explain(code: string, message: string): string {
  const advice: Record<string, string> = {
    MULTIPLE_DOCS: "holds several YAML documents. Keep one per file.",
    RESOURCE_EXHAUSTION: TOO_DEEP,
    DUPLICATE_KEY: "this key appears twice. Remove one.",
    TAB_AS_INDENT: "is indented with a tab. Use spaces.",
    BLOCK_AS_IMPLICIT_KEY:
      'is not valid YAML. Check the indentation, and quote text that holds ": ".',
    BAD_DQ_ESCAPE: `${message}. Put a regular expression in single quotes.`,
    TAG_RESOLVE_FAILED: `${message}. Quote text that starts with !.`,
  };
  return advice[code] ?? `is not valid YAML or JSON: ${message}.`;
}

function keepTextAsTyped(document: Document): void {
  visit(document, {
    Scalar(place, node, ancestors) {
      const { value, source = "" } = node;
      if (place === "key" || (typeof value !== "number" && typeof value !== "boolean")) return;
      const keys = ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? `${key.value}` : ""));
      if (isMeantAsText(keys, source, value)) node.value = source;
    },
  });
}

/** Where the deepest existing part of `path` starts. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(key))
      : undefined;
    const next: unknown = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const marker = pair?.key ?? next;
    if (!isNode(marker)) break;
    offset = marker.range?.[0] ?? offset;
    node = next;
  }
  return offset;
}
