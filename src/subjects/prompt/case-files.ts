// Which of a case's files a chat model can be sent, and as what.

import type { Harness } from "../../domain/harness.js";
import type { Suite } from "../../domain/suite.js";
import type { Problem } from "../../errors.js";
import { asText } from "../../platform/formats/decode.js";
import type { Version } from "../../platform/git/change.js";
import { quote, unique } from "../../platform/words.js";

export interface Media {
  name: string;
  /** Its MIME type. */
  type: string;
  bytes: Buffer;
}

/** Text, ready to stand in a message, or a PDF or an image. */
export type CaseFile = string | Media;

export const PDF = "application/pdf";

/** The formats that both APIs take, by their first bytes in hexadecimal. */
const SIGNATURES: Record<string, RegExp> = {
  [PDF]: /^255044462d/,
  "image/png": /^89504e470d0a1a0a/,
  "image/jpeg": /^ffd8ff/,
  "image/gif": /^474946383[79]61/,
  "image/webp": /^52494646.{8}57454250/,
};

/** Undefined for a file that no chat model takes. */
export function readCaseFile(name: string, bytes: Buffer): CaseFile | undefined {
  const start = bytes.toString("hex", 0, 12);
  const type = Object.keys(SIGNATURES).find((each) => SIGNATURES[each]?.test(start));
  if (type !== undefined) return { name, type, bytes };
  const text = asText(bytes);
  return text === null ? undefined : attachment(name, text);
}

export function unsendable(name: string): string {
  return `cannot be sent ${quote(name)}: a chat model takes UTF-8 text, PDF, PNG, JPEG, GIF and WebP`;
}

/** The repository path of each file that a suite's cases hand to the runner, by its name there. */
export function givenFiles({ cases, resources }: Suite): [name: string, path: string][] {
  return unique(cases.flatMap(({ files }) => files)).map((name) => [
    name,
    resources.get(name) ?? name,
  ]);
}

/** Files that would leave their cases unknown in every evaluation. */
export function unsendableFiles(
  { targets }: Harness,
  frozen: ReadonlyMap<string, Version>,
): Problem[] {
  const suites = unique(targets.flatMap(({ traits, suites }) => (traits.chat ? suites : [])));
  return suites.flatMap((suite) =>
    givenFiles(suite).flatMap(([name, path]) => {
      const bytes = frozen.get(path)?.bytes;
      if (bytes === undefined || readCaseFile(name, bytes) !== undefined) return [];
      const message = `its runner ${unsendable(name)}. Convert the file, or use an agent or a command.`;
      return [{ file: suite.file, message }];
    }),
  );
}

export function attachment(name: string, text: string): string {
  return `<file name=${JSON.stringify(name)}>\n${text}\n</file>`;
}
