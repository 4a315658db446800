import { isUtf8 } from "node:buffer";
import { badInput } from "../../errors.js";
import { LIMITS, mebibytes } from "../limits.js";

/** The text in a file, without its byte order mark. Null if it is not UTF-8 or UTF-16. */
export function asText(bytes: Buffer): string | null {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes("\0") ? null : text.replace(/^\uFEFF+/, "");
  } catch {
    return null;
  }
}

/** Whether `asText` would succeed, without the cost of decoding a large file. */
export function isText(bytes: Buffer): boolean {
  return encodingOf(bytes) === "utf-8"
    ? !bytes.includes(0) && isUtf8(bytes)
    : asText(bytes) !== null;
}

/** Saves text the way `original` was saved. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = encodingOf(original);
  if (encoding === "utf-8") {
    const marked = original.subarray(0, 3).equals(Buffer.from("\uFEFF"));
    return Buffer.from(marked ? `\uFEFF${text}` : text);
  }
  const bytes = Buffer.from(`\uFEFF${text}`, "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}

/** An input file as text with LF line endings, however it was saved. */
export function decodeFile(file: string, bytes: Buffer): string {
  if (bytes.length > LIMITS.fileBytes) {
    const message = `is ${mebibytes(bytes.length)}, and the limit is ${mebibytes(LIMITS.fileBytes)}. Split it.`;
    throw badInput([{ file, message }]);
  }
  const text = asText(bytes);
  if (text === null) {
    const message = "is not UTF-8 or UTF-16 text. Save it as UTF-8.";
    throw badInput([{ file, line: firstUnreadableLine(bytes), message }]);
  }
  return withoutFence(withLf(text));
}

/** Models wrap whole files in a code fence. Its two lines are blanked, which keeps line numbers. */
function withoutFence(text: string): string {
  const isFenced = /^\s*```[\w-]*[ \t]*\n/.test(text) && text.trimEnd().endsWith("\n```");
  return isFenced ? text.trimEnd().slice(0, -3).replace(/```.*/, "") : text;
}

/** An input file as UTF-8 with LF line endings. One that was saved so is not copied. */
export function plainBytes(file: string, bytes: Buffer): Buffer {
  const isPlain =
    bytes.length <= LIMITS.fileBytes &&
    encodingOf(bytes) === "utf-8" &&
    isText(bytes) &&
    !bytes.includes(13) &&
    !bytes.subarray(0, 64).includes("```");
  return isPlain ? bytes : Buffer.from(decodeFile(file, bytes));
}

/** Like `asText`, but bytes that are not text are read as UTF-8 all the same. */
export function looseText(bytes: Buffer): string {
  return asText(bytes) ?? bytes.toString();
}

export function withLf(text: string): string {
  return text.includes("\r") ? text.replace(/\r*\n|\r/g, "\n") : text;
}

/** Frozen files were read by this rule, so it cannot change. */
function encodingOf(bytes: Buffer): "utf-8" | "utf-16le" | "utf-16be" {
  const [a, b, c, d] = bytes;
  // Without a mark, two leading ASCII characters give the byte order away.
  if ((a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0)) return "utf-16le";
  if ((a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d)) return "utf-16be";
  return "utf-8";
}

function firstUnreadableLine(bytes: Buffer): number {
  const text = bytes.subarray(0, LIMITS.yamlBytes).toString("utf8");
  const at = text.replaceAll("\0", "\uFFFD").indexOf("\uFFFD");
  return text.slice(0, Math.max(at, 0)).split("\n").length;
}
