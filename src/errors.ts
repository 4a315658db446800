export type ErrorCode =
  | "ARCHIVE_DAMAGED"
  | "ARCHIVE_UNREACHABLE"
  | "BAD_INPUT"
  | "CANNOT_APPLY"
  | "CONFLICT"
  | "EMPTY_CHANGE"
  | "GITHUB_FAILED"
  | "GIT_FAILED"
  | "HARNESS_CHANGED"
  | "HARNESS_INVALID"
  | "HARNESS_NOT_FOUND"
  | "INTERRUPTED"
  | "LINEAGE_BROKEN"
  | "NEEDS_UPGRADE"
  | "PAID_CALLS"
  | "QUEUE_UNREACHABLE"
  | "REVIEW_CLOSED"
  | "RUNNER_FAILED"
  | "SIGNATURE_REFUSED"
  | "SYSTEM"
  | "UNKNOWN_ID"
  | "USAGE";

/** One thing wrong with an input file. */
export interface Problem {
  file: string;
  line?: number | undefined;
  message: string;
}

interface Details {
  message: string;
  /** The way forward. */
  hint?: string | undefined;
  problems?: readonly Problem[] | undefined;
  cause?: unknown;
}

/** Frostgate could not answer. A rejected proposal is a result, never this. */
export class HarnessError extends Error {
  override readonly name = "HarnessError";
  readonly code: ErrorCode;
  readonly hint: string | undefined;
  readonly problems: readonly Problem[];

  constructor(code: ErrorCode, details: Details) {
    super(details.message, { cause: details.cause });
    this.code = code;
    this.hint = details.hint;
    this.problems = details.problems ?? [];
  }
}

/** For a command that was asked in a way that it cannot serve. */
export function badUsage(message: string, hint?: string): HarnessError {
  return new HarnessError("USAGE", { message, hint });
}

/** For a call that gave no result through no fault of its subject. */
export function runnerFailed(message: string, hint: string | undefined): HarnessError {
  return new HarnessError("RUNNER_FAILED", { message, hint });
}

export function isRunnerFailure(error: unknown): boolean {
  return error instanceof HarnessError && error.code === "RUNNER_FAILED";
}

export function badInput(problems: readonly Problem[], hint?: string): HarnessError {
  const files = [...new Set(problems.map((problem) => problem.file))];
  return new HarnessError("BAD_INPUT", {
    message: `Cannot use ${files.join(", ")}.`,
    problems,
    hint,
  });
}

/** For a `catch`: returns a HarnessError that has one of these codes, or any, and throws the rest. */
export function expecting(...codes: ErrorCode[]): (error: unknown) => HarnessError {
  return (error) => {
    if (error instanceof HarnessError && (codes.length === 0 || codes.includes(error.code)))
      return error;
    throw error;
  };
}

export function describeProblem({ file, line, message }: Problem): string {
  return `${file}${line === undefined ? "" : `:${line}`}: ${message}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of an operating-system error, such as ENOENT. */
export function systemCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null)?.code;
  return typeof code === "string" ? code : undefined;
}

const SYSTEM_HINTS: Record<string, string> = {
  ENOSPC: "Free some disk space and run the command again. Nothing that was reported is lost.",
  EDQUOT: "Free some disk space and run the command again. Nothing that was reported is lost.",
  EFBIG: "Raise the file size limit and run the command again. Nothing that was reported is lost.",
  EACCES: "Check the permissions of that path, then run the command again.",
  EPERM: "Check the permissions of that path, then run the command again.",
  EROFS: "Run the command where that path can be written.",
  EMFILE: "Lower `concurrency`, or raise the limit on open files.",
};

/** Gives anything thrown the shape that every entry point reports. */
export function asHarnessError(error: unknown): HarnessError {
  if (error instanceof HarnessError) return error;
  if (error instanceof Error && error.name === "AbortError") {
    return new HarnessError("INTERRUPTED", {
      message: "Interrupted before there was an answer.",
      hint: "Run the same command again. An evaluation resumes where it stopped.",
    });
  }
  const hint = SYSTEM_HINTS[systemCode(error) ?? ""];
  return new HarnessError("SYSTEM", {
    message: messageOf(error),
    hint: hint ?? "Run the command again with FROSTGATE_DEBUG=1 to see where this came from.",
    cause: error,
  });
}
