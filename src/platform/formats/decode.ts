// Bytes to text. Text is UTF-8, with or without a byte order mark.

import { isUtf8 } from "node:buffer";
import { badInput } from "../../errors.js";
import { LIMITS, mebibytes } from "../limits.js";

export function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** Null for bytes that are not text. */
export function asText(bytes: Buffer): string | null {
  return isText(bytes) ? looseText(bytes) : null;
}

/** A byte that is not UTF-8 becomes U+FFFD. */
export function looseText(bytes: Buffer): string {
  return bytes.toString().replace(/^\uFEFF+/, "");
}

export function withLf(text: string): string {
  return text.includes("\r") ? text.replace(/\r*\n|\r/g, "\n") : text;
}

/** An input file as text with LF line endings. */
export function decodeFile(file: string, bytes: Buffer): string {
  assertText(file, bytes);
  return withLf(looseText(bytes));
}

export function assertText(file: string, bytes: Buffer): void {
  if (bytes.length > LIMITS.fileBytes) {
    const message = `is ${mebibytes(bytes.length)}, and the limit is ${mebibytes(LIMITS.fileBytes)}. Split it.`;
    throw badInput([{ file, message }]);
  }
  if (isText(bytes)) return;
  const [readable = ""] = bytes.toString("utf8", 0, LIMITS.yamlBytes).split(/[\0\uFFFD]/, 1);
  throw badInput([{ file, line: readable.split("\n").length, message: NOT_UTF_8 }]);
}

export const NOT_UTF_8 =
  'is not UTF-8 text. Save it as UTF-8: "CSV UTF-8" in Excel, or `Out-File -Encoding utf8` in PowerShell.';

/** A file as checks see it. */
export function fileText(bytes: Buffer): string {
  return withLf(looseText(bytes));
}
