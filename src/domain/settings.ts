// What harness.yaml says, once it has been read.

export interface AttemptRange {
  min: number;
  max: number;
}

export type Attempts = number | "auto" | AttemptRange;

/** The paid calls that one proposal may make, where the harness sets no `max_calls`. */
export const DEFAULT_MAX_CALLS = 2000;

/** A judge takes several calls for each trial, so it triples the default. */
export function callLimit({ max_calls, judge }: Settings): number {
  return max_calls ?? DEFAULT_MAX_CALLS * (judge === undefined ? 1 : 3);
}

export const AUTO: AttemptRange = { min: 2, max: 32 };

export function rangeOf(attempts: Attempts = "auto"): AttemptRange {
  if (typeof attempts === "number") return { min: attempts, max: attempts };
  return attempts === "auto" ? AUTO : attempts;
}

export interface Approver {
  name: string;
  keys: string[];
  /** The login whose comments on a pull request count as this person's decisions. */
  github?: string | undefined;
}

/** A case that an amendment retired or relaxed, and why. */
export interface CaseNote {
  suite: string;
  case: string;
  reason: string;
}

/** `github` is not for a target to name: it is how a `.prompt.yml` is filled. */
export type Engine = "jinja" | "mustache" | "github";

export interface TargetSettings {
  name: string;
  match: string[];
  benchmarks: string[];
  regressions: string[];
  runner?: RunnerConfig | undefined;
  attempts?: Attempts | undefined;
  accept?: "better" | undefined;
  improve?: string | undefined;
  template?: Engine | undefined;
}

/** What programs in the sandbox get besides, or in place of, the default. */
export interface SandboxSettings {
  read?: string[] | undefined;
  write?: string[] | undefined;
  allow_hosts?: string[] | undefined;
  memory_mb?: number | undefined;
  processes?: number | undefined;
  disk_mb?: number | undefined;
}

export interface Settings {
  version: string;
  targets: TargetSettings[];
  protected: string[];
  core: string[];
  ignore: string[];
  not_loaded: string[];
  partly_tested: string[];
  check_resources?: boolean | undefined;
  runner: RunnerConfig;
  attempts?: Attempts | undefined;
  max_calls?: number | undefined;
  max_cost?: number | undefined;
  sandbox?: boolean | SandboxSettings | undefined;
  retries: "guarded" | "free";
  proposer?: RunnerConfig | undefined;
  judge?: RunnerConfig | undefined;
  judge_risk?: boolean | undefined;
  judge_examples?: string | undefined;
  auditors: { name: string; runner: RunnerConfig }[];
  known_change_types: string[];
  approvers: Approver[];
  keep_approvals?: boolean | undefined;
  notify?: { url_env: string } | undefined;
  archive?:
    | { remote?: string | undefined; branch: string; recorder?: string | undefined }
    | undefined;
  /** By id, the time-outs of built-in gates, in milliseconds. */
  timeouts?: Record<string, number | undefined> | undefined;
  /** The version with which a recovery from under the minimums began. */
  recovering?: string | undefined;
  relaxed: CaseNote[];
  retired: CaseNote[];
}

/** A `runner` as the harness sets it. The other keys belong to its kind. */
export interface RunnerConfig {
  type: string;
  concurrency?: number | undefined;
  readonly [key: string]: unknown;
}

/** All that the rest of Frostgate may know of a runner. Nothing asks for its type. */
export interface Traits {
  /**
   * What it is given of a subject: the one file as a prompt, a file of recorded outputs, the
   * prompt together with a skill's resources, or a workspace of the repository's files.
   */
  reads: "file" | "recording" | "prompt" | "workspace";
  /** Globs for the files in its workspace besides the subject's own. Unset, it gets them all. */
  sees?: readonly string[] | undefined;
  /** It is an agent that picks among skills, so the other governed skills are installed too. */
  picksSkills?: boolean | undefined;
  /** The words of the command that it runs. Those that name files are protected. */
  command?: readonly string[] | undefined;
  /** The environment variables whose values it may pass on, such as the one that holds its key. */
  variables?: readonly string[] | undefined;
  /** Each call costs money. */
  paid?: boolean | undefined;
  /** The same input can give another output. */
  varies?: boolean | undefined;
  /** What the subject prints can stop a run, so a proposer could fake an outage. */
  reportsOutages?: boolean | undefined;
  /** It is a function of the calling program, so it cannot go to a worker and needs no prompt. */
  inProcess?: boolean | undefined;
  /** It is a chat model, whose answer may hold its reasoning. */
  chat?: boolean | undefined;
  /** Its transcripts can hold a trajectory. */
  trajectory?: boolean | undefined;
  /** How it is confined. A strict sandbox has no network. Unset if it starts no program. */
  sandbox?: "strict" | "default" | "off" | undefined;
}

/** Whether an output is only a reading of the subject's file, with nothing to run. */
export function isInstant({ reads }: Traits): boolean {
  return reads === "file" || reads === "recording";
}

export const RECORDER_KEY_VARIABLE = "FROSTGATE_RECORDER_KEY";
