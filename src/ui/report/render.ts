// A view as text: for a terminal, or as Markdown.
import { fenceFor, markdownText, oneLine, printable } from "../../platform/escape.js";
import { linesOf } from "../../platform/git/diff.js";
import { quote } from "../../platform/words.js";
import { evaluationTests, renderJunit } from "./junit.js";
import { evaluationView, type Shown } from "./review.js";
import {
  type Block,
  blocksOf,
  type Line,
  plainText,
  spansOf,
  type Tone,
  toned,
  type View,
} from "./view.js";

const CODES = { good: "1;32", bad: "1;31", warn: "1;33", dim: "2", strong: "1" };
const DIFF_TONES = { "+": "good", "-": "bad", " ": "dim" } as const;
const LONGEST_VERBATIM = 2_000;

/** A result as the command line prints it. */
export function renderResult(result: Shown, format?: "text" | "markdown" | "junit"): string {
  if (format === "junit") return renderJunit(evaluationTests(result));
  const view = evaluationView(result, "");
  return format === "markdown" ? renderMarkdown(view) : renderTerminal(view, false);
}

export function renderTerminal(view: View, colour: boolean): string {
  const tint = (text: string, tone: Tone | undefined): string =>
    colour && tone ? `\x1b[${CODES[tone]}m${text}\x1b[0m` : text;
  const paint = (line: Line, usual?: Tone): string =>
    spansOf(line)
      .map(({ text, tone = usual }) => tint(oneLine(text), tone))
      .join("");
  const align = (rows: readonly (readonly Line[])[]): string[] => {
    const widths = (rows[0] ?? []).map((_cell, at) =>
      rows.reduce((widest, row) => Math.max(widest, widthOf(row[at])), 0),
    );
    const pad = (cell: Line, at: number): string =>
      paint(cell) + " ".repeat((widths[at] ?? 0) - widthOf(cell));
    return rows.map((row) => row.map(pad).join("  "));
  };
  const renderBlock = (block: Block): string[] => {
    switch (block.kind) {
      case "title":
      case "summary":
        return ["", paint(block.line, "strong")];
      case "section":
      case "card": {
        const body = blocksOf(block.body).flatMap(renderBlock);
        return ["", paint(headingOf(block), "strong"), ...body.map((line) => `  ${line}`)];
      }
      case "text":
        return [paint(block.line)];
      case "verbatim":
        return [paint(quoted(block))];
      case "list":
        return block.items.map((item) => `- ${paint(item)}`);
      case "table":
        return align([block.head.map((name) => toned("dim", name)), ...block.rows]);
      case "commands":
        return align(
          block.commands.map((each) => [
            each.command,
            each.purpose && toned("dim", `# ${each.purpose}`),
          ]),
        );
      case "diff":
        return block.file.hunks.flatMap((hunk, at) => [
          ...(at === 0 ? [] : [tint("  ...", "dim")]),
          ...linesOf(hunk).map(({ sign, text, before, after }) =>
            tint(
              `${`${after ?? before}`.padStart(5)} ${sign} ${printable(text)}`,
              DIFF_TONES[sign],
            ),
          ),
        ]);
    }
  };
  const lines = blocksOf(view).flatMap(renderBlock);
  return `${lines.map((line) => line.trimEnd()).join("\n")}\n`.replace(/^\n/, "");
}

/** string-width takes 30 ms to load, which a table of plain ASCII need not wait for. */
function widthOf(cell: Line): number {
  const text = oneLine(plainText(cell));
  if (/^[ -~]*$/.test(text)) return text.length;
  return (require("string-width") as typeof import("string-width")).default(text);
}

export function renderMarkdown(view: View, level: string = "###"): string {
  const renderBlock = (block: Block): string => {
    switch (block.kind) {
      case "title":
        return `## ${markdownText(plainText(block.line))}`;
      case "section":
      case "card": {
        const heading = markdownText(plainText(headingOf(block)));
        return `${level} ${heading}\n\n${renderMarkdown(block.body, `${level}#`)}`.trimEnd();
      }
      case "text":
      case "summary":
        return inline(block.line);
      case "verbatim":
        return inline(quoted(block));
      case "list":
        return block.items.map((item) => `- ${inline(item)}`).join("\n");
      case "table": {
        const row = (cells: readonly Line[]): string => `| ${cells.map(inline).join(" | ")} |`;
        const rule = `|${"---|".repeat(block.head.length)}`;
        return [row(block.head), rule, ...block.rows.map(row)].join("\n");
      }
      case "commands": {
        const lines = block.commands.map(({ command, purpose }) =>
          oneLine(purpose ? `${command}  # ${purpose}` : command),
        );
        return fenced("sh", lines);
      }
      case "diff": {
        const lines = block.file.hunks.flatMap((hunk) => [
          `@@ -${hunk.oldStart} +${hunk.newStart} @@`,
          ...hunk.lines.map(printable),
        ]);
        return fenced("diff", lines);
      }
    }
  };
  return `${blocksOf(view).map(renderBlock).filter(Boolean).join("\n\n")}\n`;
}

function inline(line: Line): string {
  const parts = spansOf(line).map(({ text, tone }) => {
    const escaped = markdownText(text);
    const isBold = (tone === "bad" || tone === "strong") && /^\S(.*\S)?$/.test(escaped);
    return isBold ? `**${escaped}**` : escaped;
  });
  return parts.join("").trim();
}

function fenced(language: string, lines: readonly string[]): string {
  const body = lines.join("\n");
  const fence = fenceFor(body);
  return lines.length === 0 ? "" : `${fence}${language}\n${body}\n${fence}`;
}

function headingOf({ heading, detail }: { heading: Line; detail?: string }): Line {
  return [heading, detail && toned("dim", ` (${detail})`)];
}

function quoted({ name, text }: { name: string; text: string }): string {
  return `${name}: ${quote(text, LONGEST_VERBATIM)}`;
}
