import { resolve } from "node:path";
import { redact } from "../platform/redact.js";
import type { Functions } from "./runners/function.js";

export type Progress =
  /** `done` and `total` count attempts at cases. They never say how the run is going. */
  { kind: "trials"; done: number; total: number } | { kind: "notice"; text: string };

/** Which harness to work with. Every field has the default of the command line's flag. */
export interface ProjectOptions {
  /** Any folder in the repository. Relative paths in other options start here. */
  cwd?: string | undefined;
  /** The harness's folder, when the repository has more than one. */
  harness?: string | undefined;
  /** The branch or commit that holds the harness, and that changes are measured against. */
  base?: string | undefined;
  /** The digest of a lock that the base's lock must be, or descend from. */
  pin?: string | undefined;
  /** The recorder's private key file. Default: FROSTGATE_RECORDER_KEY. */
  recorderKey?: string | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
}

/** Options for whatever runs suites. */
export interface RunOptions extends ProjectOptions, Functions {
  /** Agrees to paid calls. */
  all?: boolean | undefined;
}

/** A notice leaves before the command's result is redacted, so it is redacted here. */
export function sendNotice({ onProgress }: Pick<ProjectOptions, "onProgress">, text: string): void {
  onProgress?.({ kind: "notice", text: redact(text) });
}

export function proposerOf({ proposer }: { proposer?: string | undefined }): string {
  return proposer?.trim() || "agent";
}

export function cwdOf({ cwd }: Pick<ProjectOptions, "cwd">): string {
  return resolve(cwd ?? ".");
}
