// Git LFS keeps a file's content outside git, and commits a short pointer in its place. The format
// is in docs/spec.md of the git-lfs project.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../digest.js";
import { shellWord } from "../escape.js";
import { attempt } from "../files.js";
import { someOf } from "../words.js";
import type { Snapshot } from "./snapshot.js";

const LONGEST_POINTER = 1024;
const POINTER = /^\s*version \S+\r?\n(?:.*\r?\n)*?oid sha256:[0-9a-f]{64}\r?\nsize \d+\s*$/;

export function isPointer(bytes: Buffer): boolean {
  return bytes.length < LONGEST_POINTER && POINTER.test(bytes.toString("latin1"));
}

/** What git stores for a file that LFS tracks. */
export function pointerTo(content: Buffer): Buffer {
  if (content.length === 0 || isPointer(content)) return content;
  return Buffer.from(
    `version https://git-lfs.github.com/spec/v1\noid sha256:${sha256(content)}\nsize ${content.length}\n`,
  );
}

/** The content that a pointer stands for, if this clone has fetched it. Other bytes stay as they are. */
export function withLfsContent(bytes: Buffer, commonDir: string): Buffer {
  const digest = isPointer(bytes) ? /^oid sha256:(\w+)/m.exec(bytes.toString())?.[1] : undefined;
  if (digest === undefined) return bytes;
  const file = join(commonDir, "lfs/objects", digest.slice(0, 2), digest.slice(2, 4), digest);
  const content = attempt(() => readFileSync(file));
  return content !== undefined && sha256(content) === digest ? content : bytes;
}

/** Suites, gates and reviewers would all read the pointer, while the agent reads the content. */
export async function refusePointers(snapshot: Snapshot, paths: readonly string[]): Promise<void> {
  const contents = await Promise.all(paths.map((path) => snapshot.read(path)));
  const stored = paths.filter((_path, at) => contents[at] !== undefined && isPointer(contents[at]));
  const [first] = stored;
  if (first === undefined) return;
  throw new HarnessError("BAD_INPUT", {
    message: `Git LFS holds the content of ${someOf(stored)}, and Frostgate reads only what is in git itself.`,
    hint: `Keep it in git: add the line \`${first.replaceAll(" ", "[[:space:]]")} !filter\` to the end of .gitattributes, run \`git add --renormalize ${shellWord(first)}\`, and commit both.`,
  });
}
