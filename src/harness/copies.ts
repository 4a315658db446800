// Each frozen suite has a JSON copy beside it, which the lock covers. People review the YAML, and
// evaluations read the copy: it is fast, and no later parser can change what it means.

import { isDeepStrictEqual } from "node:util";
import { copyPath, FOLDERS, inHarness, isCopy } from "../domain/harness.js";
import type { Lock } from "../domain/lock.js";
import { badInput, type Problem } from "../errors.js";
import { sha256 } from "../platform/digest.js";
import { isJsonLines, READER, type Reader } from "../platform/formats/rows.js";
import { type Source, valueSource } from "../platform/formats/source.js";
import { collecting } from "../platform/formats/validate.js";
import { parseSource } from "../platform/formats/yaml.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { parseJson } from "../platform/json.js";
import { assertFilesMatch, refuse } from "./frozen.js";
import { parseCaseRows } from "./parse-suite.js";

/** Keys keep their written order, which shows in prompts and reports. */
interface Copy {
  format: 1;
  suite: unknown;
  /** A JSON Lines file is not copied, since it is JSON already. */
  cases?: { file: string; rows: unknown[] } | undefined;
}

/** Says how each file of a harness is read. */
export type Readers = (file: string, bytes: Buffer) => Reader;

export function renderCopy(suite: Source, casesFile?: string, rows: Iterable<Source> = []): Buffer {
  const copy: Copy = { format: 1, suite: suite.value };
  if (casesFile !== undefined && !isJsonLines(casesFile))
    copy.cases = { file: casesFile, rows: Array.from(rows, ({ value }) => value) };
  const text = JSON.stringify(copy);
  if (isDeepStrictEqual(JSON.parse(text), copy)) return Buffer.from(`${text}\n`);
  const message = "holds a value that JSON cannot, such as .inf, -0 or a !!tag. Put it in quotes.";
  throw badInput([{ file: suite.file, message }]);
}

export async function copiesIn(snapshot: Snapshot, dir: string): Promise<string[]> {
  const folders = [FOLDERS.benchmark, FOLDERS.regression].map((folder) => inHarness(dir, folder));
  return [...(await snapshot.list(folders)).keys()].filter(isCopy);
}

/** For a frozen harness. `earlier` reads the files that have no copy. */
export async function frozenReaders(
  snapshot: Snapshot,
  dir: string,
  earlier: Reader,
): Promise<Readers> {
  const paths = await copiesIn(snapshot, dir);
  const copies = await Promise.all(paths.map((path) => snapshot.read(path)));
  return (file) => {
    const copy = copies[paths.indexOf(copyPath(file))];
    return copy === undefined ? earlier : copyReader(parseCopy(file, copy));
  };
}

/** For a draft, in which only the files that `lock` froze without a copy keep their reading. */
export function draftReaders(lock: Lock | undefined, earlier: Reader): Readers {
  return (file, bytes) =>
    lock?.files[file] === sha256(bytes) && !(copyPath(file) in lock.files) ? earlier : READER;
}

function copyReader({ suite, cases }: Copy): Reader {
  return {
    text: READER.text,
    document: (file) => valueSource(file, suite),
    rows: (file, bytes, shape) =>
      cases?.file === file
        ? { rows: cases.rows.map((row) => valueSource(file, row)) }
        : READER.rows(file, bytes, shape),
  };
}

function parseCopy(file: string, bytes: Buffer): Copy {
  const copy = parseJson(bytes.toString()) as Copy | null | undefined;
  if (copy?.format === 1) return copy;
  const message = "is not a copy that this Frostgate can read. Upgrade it, or restore the file.";
  throw badInput([{ file: copyPath(file), message }]);
}

/**
 * Whoever writes a lock can hash any copy into it, so each is made again from the files that people
 * read. That costs a parse of the YAML, and is done before a lock is first trusted.
 */
export async function assertCopiesMatch(
  snapshot: Snapshot,
  dir: string,
  lock: Lock,
): Promise<void> {
  await assertFilesMatch(snapshot, lock);
  const read = async (file: string): Promise<Buffer> => (await snapshot.read(file)) ?? Buffer.of();
  const problems: Problem[] = [];
  for (const path of (await copiesIn(snapshot, dir)).filter((each) => each in lock.files)) {
    const [file, copy] = [path.replace(/\.\w+$/, ""), await read(path)];
    await collecting(problems, async () => {
      const casesFile = parseCopy(file, copy).cases?.file;
      const rows = casesFile ? parseCaseRows(casesFile, await read(casesFile)) : [];
      if (!renderCopy(parseSource(file, await read(file)), casesFile, rows).equals(copy))
        problems.push({ file: path, message: `does not say what ${file} says.` });
    });
  }
  refuse(lock.version, problems);
}
