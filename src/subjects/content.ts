// Reads and writes a subject's text by its name.
import { looseText } from "../platform/formats/decode.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { readThrough, resolvePath } from "./paths.js";

/** Undefined if there is no such subject. */
export async function readSubjectText(
  snapshot: Snapshot,
  name: string,
): Promise<string | undefined> {
  const bytes = await readThrough(snapshot, name);
  return bytes && looseText(bytes);
}

/** Sets the text of each named subject. A file that does not exist is created. */
export async function writeSubjectTexts(
  snapshot: Snapshot,
  texts: Iterable<readonly [name: string, text: string]>,
): Promise<Snapshot> {
  const files = new Map<string, Buffer>();
  for (const [name, text] of texts) {
    const { path, entry } = await resolvePath(snapshot, name);
    files.set((entry && path) ?? name, Buffer.from(text));
  }
  return snapshot.withFiles(files);
}
