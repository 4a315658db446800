import { resolve } from "node:path";
import type { StoredLock } from "../../domain/lock.js";
import type { Archive } from "../../ledger/archive/archive.js";
import type { ProjectOptions } from "../../measure/options.js";
import type { Repository, Revision } from "../../platform/git/repository.js";

/** A frozen harness on its base, and its archive. The suites are not read until they are needed. */
export interface Project {
  repository: Repository;
  base: Revision;
  dir: string;
  lock: StoredLock;
  archive: Archive;
  options: ProjectOptions;
}

export function cwdOf({ cwd }: Pick<ProjectOptions, "cwd">): string {
  return resolve(cwd ?? ".");
}
