// A harness together with its files. It is apart from `Harness`, since the policy may reach no file.
import type { Reader } from "../platform/formats/rows.js";
import type { Version } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import type { Harness } from "./harness.js";

export interface Loaded {
  harness: Harness;
  /** Every file that the lock covers. */
  frozen: ReadonlyMap<string, Version>;
  /** What a judge's, an auditor's or a check's script runs among: the frozen files, less the cases. */
  toolbox: Snapshot;
  /** The tree of each folder that a case names, by its path. */
  folders: ReadonlyMap<string, string>;
  /** The JSON copies of its suites that freezing a draft writes, or with null removes. */
  copies: ReadonlyMap<string, Buffer | null>;
  /** How one of the frozen files was read. */
  readerOf(file: string): Reader;
}

/** The same harness with the sandbox off, for practice on a machine that has none. */
export function withoutSandbox(loaded: Loaded): Loaded {
  const { harness } = loaded;
  return { ...loaded, harness: { ...harness, settings: { ...harness.settings, sandbox: false } } };
}
