import { structuredPatch } from "diff";
import { asText, withLf } from "../formats/decode.js";
import { type FileChange, MODES, type Version } from "./change.js";

export interface Hunk {
  oldStart: number;
  newStart: number;
  /** Each starts with "+", "-" or " ". */
  lines: string[];
}

export interface FileDiff {
  path: string;
  status: "added" | "modified" | "deleted";
  hunks: Hunk[];
  /** What the lines do not show. */
  note?: string;
}

export interface DiffLine {
  sign: "+" | "-" | " ";
  text: string;
  before: number | null;
  after: number | null;
}

/** Past this, finding the shortest diff takes too long, and the whole file is shown as replaced. */
const MOST_EDITS = 2_000;

export function statusOf({ before, after }: FileChange): FileDiff["status"] {
  return before === null ? "added" : after === null ? "deleted" : "modified";
}

/** One side of a file as text with LF line endings: empty if absent, null if binary. */
export function textOf(version: Version | null): string | null {
  const text = version === null ? "" : asText(version.bytes);
  return text === null ? null : withLf(text);
}

/** A file's diff. Recorded outputs above `largest` bytes are better read case by case. */
export function diffFile(change: FileChange, largest: number = Infinity): FileDiff {
  const [path, status] = [change.path, statusOf(change)];
  const sizes = [change.before, change.after].map((side) => side?.bytes.length ?? 0);
  const unshown = (why: string): FileDiff => {
    return { path, status, hunks: [], note: `${why}, ${sizes.join(" to ")} bytes` };
  };
  if (Math.max(...sizes) > largest) return unshown("too large to show line by line");
  const [from, to] = [textOf(change.before), textOf(change.after)];
  if (from === null || to === null) return unshown("binary");
  const isSame = from === to && status === "modified";
  const note = modeNote(change) ?? (isSame && "only its line endings or encoding changed");
  return { path, status, hunks: diffTexts(from, to), ...(note && { note }) };
}

/** Says so when a change is about more than a plain file's content. */
export function modeNote({ before, after }: FileChange): string | undefined {
  const modes = [before?.mode, after?.mode];
  if (modes.includes(MODES.symlink)) return "a symbolic link changes";
  if (modes.includes(MODES.submodule)) return "a submodule changes";
  if (before && after && before.mode !== after.mode)
    return `its mode changes from ${before.mode} to ${after.mode}`;
  return !before && after?.mode === MODES.executable ? "it is added as an executable" : undefined;
}

/** Undefined if it takes more than `maxEditLength` added and removed lines. */
export function shortDiff(
  from: string,
  to: string,
  context: number,
  maxEditLength: number,
): Hunk[] | undefined {
  const patch = structuredPatch("", "", from, to, "", "", { context, maxEditLength });
  return patch?.hunks.map(({ oldStart, newStart, lines }) => ({
    oldStart,
    newStart,
    lines: lines.filter((line) => !line.startsWith("\\")),
  }));
}

export function diffTexts(from: string, to: string): Hunk[] {
  // The search takes the square of the edits, and a file that is added or deleted needs none.
  const hunks = from === "" || to === "" ? undefined : shortDiff(from, to, 3, MOST_EDITS);
  if (hunks !== undefined || from === to) return hunks ?? [];
  const marked = (sign: string, text: string): string[] =>
    (text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((line) => sign + line.replace("\n", ""));
  return [{ oldStart: 1, newStart: 1, lines: [...marked("-", from), ...marked("+", to)] }];
}

/** A hunk's lines with their numbers on each side. */
export function linesOf({ oldStart, newStart, lines }: Hunk): DiffLine[] {
  let [before, after] = [oldStart, newStart];
  return lines.map((line) => {
    const sign = line.charAt(0) as DiffLine["sign"];
    return {
      sign,
      text: line.slice(1),
      before: sign === "+" ? null : before++,
      after: sign === "-" ? null : after++,
    };
  });
}

export function diffText(diffs: readonly FileDiff[]): string {
  return diffs
    .flatMap(({ path, status, note, hunks }) => [
      `=== ${path} (${note ?? status})`,
      ...hunks.flatMap(({ lines }) => ["@@", ...lines]),
    ])
    .join("\n");
}
