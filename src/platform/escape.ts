// An agent's text stays text, wherever it is shown.

/** Undrawn characters that change how their neighbours look: in an emoji, or in a script that joins. */
const SHAPING = [
  String.raw`(?<=\p{Extended_Pictographic})[\uFE0E\uFE0F]`,
  String.raw`(?<=[#*\d])\uFE0F(?=\u20E3)`,
  String.raw`(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\uFE0F?)\u200D(?=\p{Extended_Pictographic})`,
  String.raw`(?<=[\p{sc=Arabic}\p{sc=Syriac}\u0900-\u0DFF])[\u200C\u200D]`,
].join("|");

/** Matches each character that Unicode says is not drawn, unless it shapes its neighbours. */
export const INVISIBLE = String.raw`(?=\p{Default_Ignorable_Code_Point})(?!${SHAPING})[^]`;

/** Control characters, less tab and newline, and whatever is not drawn. */
const UNSAFE = new RegExp(
  String.raw`(?![\t\n])[\p{Cc}\p{Cs}\u2028\u2029\uFFFE\uFFFF]|${INVISIBLE}`,
  "gu",
);

/** Spells out whatever could move a cursor or hide itself. */
export function printable(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNSAFE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

export function oneLine(text: string): string {
  return printable(text).replace(/\s*\n\s*|\t/g, " ");
}

/** One line of Markdown that forms no link, image, tag, mention or table cell. */
export function markdownText(text: string): string {
  return oneLine(text)
    .replace(
      /[\\`*[\]|~$#]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|^[-+=]|(?<=^\d+)[.)](?=\s)/gu,
      "\\$&",
    )
    .replace(/[&<>]/g, (character) => ENTITIES[character] ?? "")
    .replace(/(?<=@)(?=\w)|(?<=:)(?=\/\/)|(?<=\bwww)(?=\.)/gi, "&#8288;");
}

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

export function xmlText(text: string): string {
  return printable(text).replace(/[&<>"]/g, (character) => ENTITIES[character] ?? "");
}

/** A CSV cell that no spreadsheet runs as a formula. */
export function csvCell(text: string): string {
  const safe = printable(text).replace(/^(?=\s*[=+\-@＝＋－＠]|\t)/, "'");
  return /[",;\n\t]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** One word of a POSIX shell command. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** JSON that is safe to print: JSON.stringify leaves DEL, C1 controls and overrides as they are. */
export function safeJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(
    /[\u007F-\u009F\u2028-\u202E\u2066-\u2069]/g,
    unicodeEscape,
  );
}

/** One UTF-16 unit, as JSON, JavaScript and Python escape it. */
export function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Text as a regular expression that matches just it. */
export function regexText(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Longer than any run of backticks in the text, so that no line of it can close the block. */
export function fenceFor(text: string): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((most, run) => Math.max(most, run.length + 1), 3));
}

/** The line of a .gitignore that names exactly this path from the root. */
export function ignoreLine(path: string): string {
  return `/${path.replace(/[\\*?[ ]/g, "\\$&")}`;
}
