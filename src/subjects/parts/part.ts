// Reads and rewrites one named string of a file.
import { HarnessError } from "../../errors.js";
import { quote, suggest } from "../../platform/words.js";
import { describeFault, lineAt, type ParsedFile, parseFile } from "./parse.js";
import { ANY_KEY, type Definition, type Literal, NOT_A_STRING, UNPRINTABLE } from "./parsed.js";

export type Part = Definition & { value: Literal };

export function nameOf({ keys }: Pick<Definition, "keys">): string {
  return keys.join(".");
}

/** Every string that has a name. */
export function partsIn({ definitions }: ParsedFile): Part[] {
  return definitions.filter(
    (each): each is Part => typeof each.value === "object" && !each.keys.includes(ANY_KEY),
  );
}

/** Of several strings under one name, the last. */
export function findPart(file: ParsedFile, name: string): Part | undefined {
  return partsIn(file).findLast((part) => nameOf(part) === name);
}

/** Whether the file gives the name any value, a string or not. */
export function isDefined({ definitions }: ParsedFile, name: string): boolean {
  return definitions.some((each) => nameOf(each) === name);
}

/** Why `findPart` finds nothing. */
export function describeMissing(file: ParsedFile, name: string): string {
  const fault = describeFault(file);
  if (fault !== undefined) return `${fault}.`;
  const found = file.definitions.find((each) => nameOf(each) === name);
  if (found === undefined)
    return `${file.path} has no string named ${quote(name)}. ${suggest(name, partsIn(file).map(nameOf))}`;
  const advice =
    found.value === NOT_A_STRING
      ? "Name one of the strings inside it."
      : "Write it as a plain string, and fill in any values where it is used.";
  return `${name} in ${file.path} is ${found.value} (line ${lineAt(file, found.at)}). ${advice}`;
}

/** The file with that string changed. It keeps as much of the string's spelling as it can. */
export async function writePart(
  path: string,
  bytes: Buffer,
  name: string,
  text: string,
): Promise<Buffer> {
  const file = await parseFile(path, bytes);
  const literal = findPart(file, name)?.value;
  const refusal = (hint: string): HarnessError =>
    new HarnessError("BAD_INPUT", { message: `Cannot write ${path}#${name}.`, hint });
  if (literal === undefined) throw refusal(describeMissing(file, name));
  if (literal.text === text) return bytes;
  const { source } = file;
  const mark = bytes.subarray(0, bytes.length - Buffer.byteLength(source));
  const withEndings = (raw: string): string =>
    source.includes("\r\n") ? raw.replaceAll("\n", "\r\n") : raw;

  // Each way is tried by reading it back, so none can let the text out of its quotes.
  for (const { start, end, raw } of editsFor(source, literal, text, withEndings)) {
    const edited = source.slice(0, start) + withEndings(raw) + source.slice(end);
    const next = Buffer.concat([mark, Buffer.from(edited)]);
    const parsed = await parseFile(path, next);
    if (findPart(parsed, name)?.value.text === text && !describeFault(parsed, file)) return next;
  }
  throw refusal("The text is too large for that file, or holds half of a character.");
}

interface Edit {
  start: number;
  end: number;
  raw: string;
}

/** How many unchanged characters before and after a change help to find its place. */
const CONTEXTS = [
  [24, 24],
  [24, 0],
  [0, 24],
  [0, 0],
] as const;

/** From the smallest edit to the largest. */
function editsFor(
  source: string,
  literal: Literal,
  text: string,
  withEndings: (raw: string) => string,
): Edit[] {
  const { start, end, wrapper } = literal;
  const [old, now] = [[...literal.text], [...text]];
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head += 1;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail += 1;

  const small = CONTEXTS.flatMap(([before, after]): Edit[] => {
    const [from = "", to = ""] = [old, now].map((side) =>
      literal.escape(side.slice(Math.max(0, head - before), side.length - tail + after).join("")),
    );
    const at = source.indexOf(withEndings(from), start);
    const edit = { start: at, end: at + withEndings(from).length, raw: to };
    // A text that is all new may need other quotes.
    return head + tail > 0 && at !== -1 && edit.end <= end ? [edit] : [];
  });
  const whole = [literal, wrapper ?? []]
    .flat()
    .flatMap((span) =>
      literal.spell(text).map((raw) => ({ start: span.start, end: span.end, raw })),
    );
  return [...small, ...whole].filter(({ raw }) => raw.search(UNPRINTABLE) === -1);
}
