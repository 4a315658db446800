// Reads YAML, and with it the JSON that people write by hand.

import { getHeapStatistics } from "node:v8";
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
  type YAMLError,
} from "yaml";
import { badInput, type Problem } from "../../errors.js";
import { LIMITS, MIB, mebibytes } from "../limits.js";
import { decodeFile } from "./decode.js";
import { isTooDeep, type Path, type Source, TOO_DEEP } from "./source.js";

export function parseSource(file: string, bytes: Buffer): Source {
  return parseSourceText(file, decodeFile(file, bytes));
}

export function parseSourceText(file: string, text: string): Source {
  assertFits(file, text);
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  try {
    const document = parseDocument(text, { ...OPTIONS, lineCounter });
    // An unknown tag only warns, yet it swallows text: `!important` would be read as nothing.
    const tags = document.warnings.filter((warning) => warning.code === "TAG_RESOLVE_FAILED");
    const problems = [...document.errors, ...tags]
      .slice(0, 5)
      .map((error) => ({ file, line: lineAt(error.pos[0]), message: explain(error) }));
    if (problems.length > 0 || COMMENT.test(text))
      throw badInput(hiddenCause(file, text) ?? problems);
    keepTextAsTyped(document);
    const value: unknown = document.toJS({ maxAliasCount: LIMITS.aliases });
    if (isTooDeep(value)) throw badInput([{ file, message: TOO_DEEP }]);
    return { file, value, lineOf: (path) => lineAt(offsetOf(document, path)) };
  } catch (error) {
    if (error instanceof RangeError) throw badInput([{ file, message: TOO_DEEP }]);
    if (!(error instanceof ReferenceError)) throw error;
    const message = /alias count/i.test(error.message)
      ? `expands to more than ${LIMITS.aliases} aliases. Write the values out.`
      : `${error.message}. Quote text that starts with *.`;
    throw badInput([{ file, message }]);
  }
}

const OPTIONS = { prettyErrors: false, merge: true, logLevel: "error" } as const;

/** Measured on suites of short cases. */
const HEAP_BYTES_PER_VALUE = 1_300;

/** Node cannot recover from a full heap, so a file that would fill it is refused unread. */
function assertFits(file: string, text: string): void {
  if (text.length < MIB) return;
  const advice = "Move its cases to a JSON Lines file";
  if (text.length > LIMITS.yamlBytes) {
    const message = `is over the limit of ${mebibytes(LIMITS.yamlBytes)} for YAML. ${advice}.`;
    throw badInput([{ file, message }]);
  }
  let needed = 0;
  for (const _value of text.matchAll(/[:,[]|- /g)) needed += HEAP_BYTES_PER_VALUE;
  const heap = getHeapStatistics().heap_size_limit;
  if (needed <= heap) return;
  const message = `needs about ${mebibytes(needed)} of memory as YAML, and Node's heap has ${mebibytes(heap)}. ${advice}, or raise --max-old-space-size in NODE_OPTIONS.`;
  throw badInput([{ file, message }]);
}

const ADVICE: Record<string, string> = {
  MULTIPLE_DOCS: "holds several YAML documents. Keep one per file.",
  RESOURCE_EXHAUSTION: TOO_DEEP,
  DUPLICATE_KEY: "this key appears twice. Remove one.",
  TAB_AS_INDENT: "is indented with a tab. Use spaces.",
  BLOCK_AS_IMPLICIT_KEY:
    'is not valid YAML. Check the indentation, and quote text that holds ": ".',
};

function explain({ code, message }: YAMLError): string {
  if (code === "BAD_DQ_ESCAPE") return `${message}. Put a regular expression in single quotes.`;
  if (code === "TAG_RESOLVE_FAILED") return `${message}. Quote text that starts with !.`;
  return ADVICE[code] ?? `is not valid YAML or JSON: ${message}.`;
}

/** YAML takes such a comment for the start of a key, and may find nothing wrong. */
const COMMENT = /^\s*\/\//;

/** Mistakes that the parser reports as some other fault, on some other line. */
const HIDDEN_CAUSES: [RegExp, string][] = [
  [COMMENT, "starts with a // comment, which JSON and YAML do not have. Remove it."],
  [/^\s*```/, "is inside a code fence. Remove the ``` lines around it."],
  [
    /^ *(-?|(- )?[\w-]+:)\u00A0/m,
    "has a no-break space, as text copied from a page often does. Retype it as a plain one.",
  ],
  [/^ *\t *[\w-]+[: ]/m, "is indented with a tab. Use spaces."],
];

function hiddenCause(file: string, text: string): Problem[] | undefined {
  const [pattern, message] = HIDDEN_CAUSES.find(([each]) => each.test(text)) ?? [];
  if (pattern === undefined || message === undefined) return undefined;
  return [{ file, line: text.slice(0, text.search(pattern)).split("\n").length, message }];
}

const TEXT_KEYS = new Set([
  ...["id", "case", "version", "name", "supersedes", "benchmarks", "regressions", "model"],
  ...["input", "action", "expected", "output", "before", "after", "reason", "auditor", "command"],
  ...["must_contain", "must_not_contain", "must_match_regex", "must_not_match_regex"],
  ...["starts_with", "leads_with", "regex", "diff_patterns"],
  ...["turns", "content", "setup", "run", "matches", "statement"],
]);

/** Below these, a key such as `id` or `input` says nothing about its value. */
const DATA_KEYS = new Set(["equals", "json_schema", "args", "extra_body", "trajectory", "price"]);

/** The keys just below these are names that the user chose. */
const NAMING_KEYS = new Set<unknown>(["qualities", "dimensions", "minimum_passing"]);

/** YAML reads `id: 1.10` as 1.1 and `must_contain: [007]` as 7. Where text is meant, it may not. */
function keepTextAsTyped(document: Document): void {
  visit(document, {
    Scalar(place, node, ancestors) {
      const { value, source = "" } = node;
      if (place === "key" || (typeof value !== "number" && typeof value !== "boolean")) return;
      const keys = ancestors
        .filter(isPair)
        .map(({ key }) => (isScalar(key) ? `${key.value}` : ""))
        .filter((_key, at, all) => !NAMING_KEYS.has(all[at - 1]));
      if (keys.some((key) => DATA_KEYS.has(key))) return;
      // A variable may be a number, but it must reach a prompt as it was typed.
      if (keys.includes("vars") ? String(value) !== source : TEXT_KEYS.has(keys.at(-1) ?? ""))
        node.value = source;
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
