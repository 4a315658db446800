import { unique } from "../collections.js";

export const CHANGE_KINDS = ["add", "edit", "front-matter", "rename", "delete"] as const;
export type ChangeKind = (typeof CHANGE_KINDS)[number];

export const MODES = {
  file: "100644",
  executable: "100755",
  symlink: "120000",
  submodule: "160000",
  folder: "40000",
} as const;

/** What a git tree holds under one name. */
export interface Entry {
  mode: string;
  oid: string;
}

/** One path on both sides of a change. A rename is a deletion and an addition. */
export interface PathChange {
  path: string;
  before: Entry | null;
  after: Entry | null;
}

export interface Version extends Entry {
  bytes: Buffer;
}

export interface FileChange extends PathChange {
  before: Version | null;
  after: Version | null;
}

export function isRegular(entry: Entry | null | undefined): entry is Entry {
  return entry?.mode === MODES.file || entry?.mode === MODES.executable;
}

export function sameEntry(a: Entry | null | undefined, b: Entry | null | undefined): boolean {
  return a?.oid === b?.oid && a?.mode === b?.mode;
}

/** A change without its content, as it is stored and compared. */
export function outline({ path, before, after }: PathChange): PathChange {
  const bare = (entry: Entry | null): Entry | null => entry && { mode: entry.mode, oid: entry.oid };
  return { path, before: bare(before), after: bare(after) };
}

/** A submodule's commit is no content of this repository. */
export function isBlob<T extends Entry>(entry: T | null): entry is T {
  return entry !== null && entry.mode !== MODES.submodule;
}

/** The distinct blobs among some entries. */
export function contentIds(entries: readonly (Entry | null)[]): string[] {
  return unique(entries.filter(isBlob).map(({ oid }) => oid));
}

/** The bytes of both sides of some files, by their id. */
export function contentOf(changes: readonly FileChange[]): Map<string, Buffer> {
  const blobs = changes.flatMap(({ before, after }) => [before, after]).filter(isBlob);
  return new Map(blobs.map(({ oid, bytes }) => [oid, bytes]));
}
