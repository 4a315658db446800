// What a prompt or skill can make an agent run, or let it do, with no tool call to approve.

/** Front matter keys that start programs or lift permission checks. */
export const POWER_KEYS =
  /^(hooks|(mcp|lsp)[-_]?servers|permissions?|permission[-_]?mode|sandbox[-_]?mode|shell)$/i;

/**
 * Shell that is run while the text is loaded: !`command`, a block that opens with ```!, and
 * Gemini's !{command}. A code fence around one does not stop it.
 */
export function inlineCommands(text: string): { command: string; at: number }[] {
  const inline = [
    ...text.matchAll(/!`(?<=(?:^|\s|---|\$\w{1,9})..)(?=([^`]+)`)|```!([\s\S]*?)```/g),
  ].map((match) => ({
    command: (match[1] ?? match[2] ?? "").trim(),
    at: match.index,
  }));
  // Braces nest, so all up to the last one counts as the command.
  const at = /^["']?prompt["']?\s*=/m.test(text) ? text.indexOf("!{") : -1;
  const braced = at === -1 ? [] : [{ command: text.slice(at + 2, text.lastIndexOf("}")), at }];
  return [...inline, ...braced].filter(({ command }) => command !== "");
}

/**
 * Blanks code, where a path is only an example. Markdown that tools might divide differently is
 * left as it is, so that no import can pass for code.
 */
export function withoutCode(text: string): string {
  const lines = text.split("\n");
  for (const at of fencedLines(lines)) lines[at] = blank(lines[at] ?? "");
  const paragraphs = lines.join("\n").split(/(?<=\n)(?= *\n)/);
  return paragraphs.map(withoutSpans).join("");
}

function blank(code: string): string {
  return " ".repeat(code.length);
}

function withoutSpans(paragraph: string): string {
  if (!paragraph.includes("`") || /``|\\`/.test(paragraph)) return paragraph;
  if (paragraph.split("\n").some((line) => line.split("`").length % 2 === 0)) return paragraph;
  const blanked = paragraph.replace(/`[^`]*`/g, blank);
  // A backtick inside a tag or a link's address opens no span.
  return /<|\]\([^()\s]*[\s(]/.test(blanked) ? paragraph : blanked;
}

/** The indexes of the lines in fenced blocks, up to the first doubt about where one ends. */
function fencedLines(lines: readonly string[]): number[] {
  const fenced: number[] = [];
  let open: { at: number; indent: string; marks: string } | undefined;
  let inHtml = false;
  const hasFrontMatter = lines[0]?.trimEnd() === "---";
  const body = hasFrontMatter ? lines.findIndex((line, at) => at > 0 && /^---/.test(line)) : 0;
  for (const [at, line] of lines.entries()) {
    if (at < body) continue;
    const [, indent = "", marks, rest = ""] =
      /^( {0,3})(`{3,}(?=[^`]*$)|~{3,})(.*)/.exec(line) ?? [];
    if (open === undefined) {
      // A fence inside HTML is no fence. These kinds of HTML go on past a blank line.
      if (/^\s*<([!?]|pre|script|style|textarea)/i.test(line) && !line.includes("-->")) break;
      inHtml = line.trim() !== "" && (inHtml || /^\s*</.test(line));
      if (marks === undefined ? /^\s*([-*+]|\d+[.)])\s+(```|~~~)/.test(line) : inHtml) break;
      if (marks !== undefined) open = { at, indent, marks };
    } else if (marks?.startsWith(open.marks) && rest.trim() === "" && indent === open.indent) {
      for (let inside = open.at; inside <= at; inside += 1) fenced.push(inside);
      open = undefined;
    } else if (line.trim().startsWith(open.marks) && line.trim().replace(/[`~]/g, "") === "") break;
    else if (line.trim() !== "" && !line.startsWith(open.indent)) break;
  }
  return fenced;
}
