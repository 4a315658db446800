import { oneLine, printable } from "../../platform/escape.js";
import { type FileDiff, linesOf } from "../../platform/git/diff.js";
import { type Block, type Line, spansOf, type Tone, toned, type View } from "./view.js";

const CODES: Record<Tone, string> = {
  good: "1;32",
  bad: "1;31",
  warn: "1;33",
  dim: "2",
  strong: "1",
};
const DIFF_TONES = { "+": "good", "-": "bad", " ": "dim" } as const;

type Paint = (line: Line, fallback?: Tone) => string;

export function renderTerminal(view: View, colour: boolean): string {
  const tint = (content: string, tone: Tone | undefined): string =>
    colour && tone ? `\x1b[${CODES[tone]}m${content}\x1b[0m` : content;
  const paint: Paint = (line, fallback) =>
    spansOf(line)
      .map(({ text, tone = fallback }) => tint(oneLine(text), tone))
      .join("");
  let indent = "";
  const lines = view.flatMap((block, at) => {
    if (block.kind === "title" || block.kind === "heading" || block.kind === "summary") {
      indent = block.kind === "heading" ? "  " : "";
      return [...(at === 0 ? [] : [""]), paint(block.line, "strong")];
    }
    const body = block.kind === "diff" ? diffLines(block.file, tint) : bodyOf(block, paint);
    return body.map((line) => `${indent}${line}`.trimEnd());
  });
  return `${lines.join("\n")}\n`;
}

function bodyOf(block: Exclude<Block, { kind: "diff" }>, paint: Paint): string[] {
  switch (block.kind) {
    case "list":
      return block.items.map((item) => `- ${paint(item)}`);
    case "table":
      return aligned([block.head.map((name) => toned("dim", name)), ...block.rows], paint);
    case "commands":
      return aligned(
        block.commands.map(({ command, purpose }) => [
          command,
          toned("dim", purpose ? `# ${purpose}` : ""),
        ]),
        paint,
      );
    default:
      return [paint(block.line)];
  }
}

function aligned(rows: readonly (readonly Line[])[], paint: Paint): string[] {
  const widthOf = (cell: Line): number =>
    spansOf(cell).reduce((sum, { text }) => sum + columnsOf(oneLine(text)), 0);
  const widths = (rows[0] ?? []).map((_cell, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? "")), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => paint(cell) + " ".repeat((widths[column] ?? 0) - widthOf(cell)))
      .join("  "),
  );
}

/** string-width takes 30 ms to load, which a table of plain ASCII need not wait for. */
function columnsOf(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  return (require("string-width") as typeof import("string-width")).default(text);
}

function diffLines({ hunks }: FileDiff, tint: (content: string, tone: Tone) => string): string[] {
  return hunks.flatMap((hunk, at) => [
    ...(at === 0 ? [] : [tint("  ...", "dim")]),
    ...linesOf(hunk).map(({ sign, text, before, after }) =>
      tint(`${String(after ?? before).padStart(5)} ${sign} ${printable(text)}`, DIFF_TONES[sign]),
    ),
  ]);
}
