import { markdownText, oneLine, printable } from "../../platform/escape.js";
import { type Block, type Line, spansOf, type View } from "./view.js";

export function renderMarkdown(view: View): string {
  return `${view
    .map(renderBlock)
    .filter((block) => block !== "")
    .join("\n\n")}\n`;
}

function renderBlock(block: Block): string {
  switch (block.kind) {
    case "title":
      return `## ${inline(block.line, false)}`;
    case "heading":
      return `### ${inline(block.line, false)}`;
    case "text":
    case "summary":
      return inline(block.line);
    case "list":
      return block.items.map((item) => `- ${inline(item)}`).join("\n");
    case "table": {
      const row = (cells: readonly Line[]): string =>
        `| ${cells.map((cell) => inline(cell)).join(" | ")} |`;
      return [
        row(block.head),
        `|${block.head.map(() => "---").join("|")}|`,
        ...block.rows.map(row),
      ].join("\n");
    }
    case "commands":
      return fenced(
        "sh",
        block.commands.map(({ command, purpose }) =>
          oneLine(purpose ? `${command}  # ${purpose}` : command),
        ),
      );
    case "diff":
      return fenced(
        "diff",
        block.file.hunks.flatMap(({ oldStart, newStart, lines }) => [
          `@@ -${oldStart} +${newStart} @@`,
          ...lines.map(printable),
        ]),
      );
  }
}

function inline(line: Line, mayStress: boolean = true): string {
  const parts = spansOf(line).map(({ text, tone }) => {
    const escaped = markdownText(text);
    return mayStress && (tone === "bad" || tone === "strong") && /^\S(.*\S)?$/.test(escaped)
      ? `**${escaped}**`
      : escaped;
  });
  return parts.join("").trim();
}

/** The fence is longer than any run of backticks inside it, so no line can close it. */
function fenced(language: string, lines: readonly string[]): string {
  const body = lines.join("\n");
  const fence = "`".repeat(
    (body.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3),
  );
  return lines.length === 0 ? "" : `${fence}${language}\n${body}\n${fence}`;
}
