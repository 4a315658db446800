// Reads and writes a subject's text by its name: a whole file, or one string inside a file.
import type { Harness } from "../domain/harness.js";
import { splitName } from "../domain/part.js";
import { HarnessError } from "../errors.js";
import { looseText } from "../platform/formats/decode.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { suggest, unique } from "../platform/words.js";
import { subjectsIn } from "./matching.js";
import { findPart, parseFile, writePart } from "./parts/part.js";
import { readThrough, resolvePath } from "./paths.js";

/** Undefined if there is no such subject. */
export async function readSubjectText(
  snapshot: Snapshot,
  name: string,
): Promise<string | undefined> {
  const { path, part } = splitName(name);
  if (part === undefined) {
    const bytes = await readThrough(snapshot, name);
    return bytes && looseText(bytes);
  }
  const bytes = await snapshot.read(path);
  return bytes && findPart(await parseFile(path, bytes), part)?.value.text;
}

/** The string that a proposer names. Only a governed one is looked for, so no holdout is probed. */
export async function readPart(
  harness: Harness,
  snapshot: Snapshot,
  name: string,
): Promise<string> {
  const all = await Promise.all(harness.targets.map((each) => subjectsIn(harness, each, snapshot)));
  const text = all.flat().includes(name) ? await readSubjectText(snapshot, name) : undefined;
  if (text !== undefined) return text;
  throw new HarnessError("BAD_INPUT", {
    message: `${name} is not a governed string.`,
    hint: suggest(name, unique(all.flat())),
  });
}

/** Sets the text of each named subject. A whole file that does not exist is created. */
export async function writeSubjectTexts(
  snapshot: Snapshot,
  texts: Iterable<readonly [name: string, text: string]>,
): Promise<Snapshot> {
  const files = new Map<string, Buffer>();
  for (const [name, text] of texts) {
    const { path, part } = splitName(name);
    const end = await resolvePath(snapshot, name);
    // A workspace holds a string twice: inside its file, and as a file of that name.
    if (part === undefined || end.entry !== undefined)
      files.set((end.entry && end.path) ?? name, Buffer.from(text));
    if (part === undefined) continue;
    const bytes = files.get(path) ?? (await snapshot.read(path));
    if (bytes === undefined)
      throw new HarnessError("BAD_INPUT", {
        message: `Cannot write ${name}, since there is no file ${path}.`,
        hint: "`frostgate validate` lists the subjects.",
      });
    files.set(path, await writePart(path, bytes, part, text));
  }
  return snapshot.withFiles(files);
}
