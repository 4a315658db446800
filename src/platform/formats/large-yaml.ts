// The `yaml` package explains mistakes best, but takes a hundred bytes of memory for each one that
// it reads. Large files go to js-yaml, which must give the same values.
import {
  CORE_SCHEMA,
  constructFromEvents,
  EVENT_ID,
  type Event,
  getScalarValue,
  mergeTag,
  parseEvents,
  SCALAR_STYLE,
  YAMLException,
} from "js-yaml";
import type { Problem } from "../../errors.js";
import { LIMITS } from "../limits.js";
import { isMeantAsText, type Path, type Source } from "./typed-text.js";

const SCHEMA = CORE_SCHEMA.withTags(mergeTag);

/** Lines are found for parts this deep, which is that of a suite's cases. */
const LOCATED_DEPTH = 3;

/** How many values aliases may expand a file to, for each character that it has. */
const VALUES_PER_CHARACTER = 4;

export function parseLargeYaml(file: string, text: string): Source | Problem {
  try {
    const value = construct(text);
    if (!hasAtMost(text.length * VALUES_PER_CHARACTER, value))
      return { file, message: "has aliases that expand too far. Write the values out." };
    let lines: Map<string, number> | undefined;
    const lineOf = (path: Path): number | undefined => {
      lines ??= linesOf(text);
      return lines.get(path.slice(0, LOCATED_DEPTH).join("\0"));
    };
    return { file, value, lineOf };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = error.mark && error.mark.line + 1;
    return { file, line, message: `is not valid YAML or JSON: ${error.reason}.` };
  }
}

/** About how many values a text holds, without parsing it. Memory grows with this, not with length. */
export function valuesIn(text: string): number {
  const separator = /[:,[]|- /g;
  let count = 0;
  while (separator.test(text)) count += 1;
  return count;
}

function construct(text: string): unknown {
  const events = parseEvents(text, { maxDepth: LIMITS.nesting + 1 });
  const [start] = events;
  if (start?.type === EVENT_ID.DOCUMENT && start.directives.length > 0)
    throw new YAMLException("a file this large may have no % directive");
  visitValues(text, events, (event, path) => {
    if (event.type !== EVENT_ID.SCALAR || event.style !== SCALAR_STYLE.PLAIN) return;
    const source = getScalarValue(text, event);
    const { value } = SCHEMA.resolveImplicitScalarTag(source);
    if (typeof value !== "number" && typeof value !== "boolean") return;
    const keys = path.filter((key) => typeof key === "string");
    if (isMeantAsText(keys, source, value))
      Object.assign(event, { style: SCALAR_STYLE.SINGLE_QUOTED, tagStart: -1 });
  });
  const options = { source: text, schema: SCHEMA, maxTotalMergeKeys: text.length };
  const [value = null, ...others] = constructFromEvents(events, options);
  if (others.length > 0) throw new YAMLException("it holds several documents");
  return value;
}

/** Parses the text again, since only a file with a problem needs its lines. */
function linesOf(text: string): Map<string, number> {
  const lines = new Map<string, number>();
  let [line, lineEnd] = [1, text.indexOf("\n")];
  visitValues(text, parseEvents(text, { maxDepth: LIMITS.nesting + 1 }), (event, path) => {
    if (path.length > LOCATED_DEPTH) return;
    const offset = "start" in event ? event.start : "valueStart" in event ? event.valueStart : 0;
    for (; lineEnd !== -1 && lineEnd < offset; line += 1) lineEnd = text.indexOf("\n", lineEnd + 1);
    lines.set(path.join("\0"), line);
  });
  return lines;
}

/** Shows `visit` the event that starts each value, and the keys and indexes that lead to it. */
function visitValues(
  text: string,
  events: readonly Event[],
  visit: (event: Event, path: Path) => void,
): void {
  const path: (string | number)[] = [];
  const open: { isMap: boolean; children: number }[] = [];
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      open.pop();
      path.length = open.length;
      continue;
    }
    const parent = open.at(-1);
    const index = parent === undefined ? 0 : parent.children++;
    if (parent?.isMap && index % 2 === 0) {
      path[open.length - 1] = event.type === EVENT_ID.SCALAR ? getScalarValue(text, event) : "";
    } else {
      if (parent?.isMap === false) path[open.length - 1] = index;
      visit(event, path);
    }
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE)
      open.push({ isMap: event.type === EVENT_ID.MAPPING, children: 0 });
  }
}

function hasAtMost(limit: number, root: unknown): boolean {
  const waiting = [root];
  for (let count = 0; waiting.length > 0; count += 1) {
    if (count + waiting.length > limit) return false;
    const value = waiting.pop();
    if (typeof value === "object" && value !== null)
      for (const part of Object.values(value)) waiting.push(part);
  }
  return true;
}
