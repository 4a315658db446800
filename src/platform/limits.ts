import { badInput, HarnessError } from "../errors.js";

export const MIB = 1024 * 1024;

/** Set well above real use, so that a runaway input is refused quickly and in words. */
export const LIMITS = {
  fileBytes: 256 * MIB,
  yamlBytes: 16 * MIB,
  nesting: 100,
  aliases: 100_000,
  cases: 1_000_000,
  attempts: 1_000,
  outputBytes: 8 * MIB,
  /** How many of the files that an attempt changed are listed, and the characters kept of each. */
  changedFiles: 200,
  changedText: 4000,
  /** A moved file counts twice. */
  changeFiles: 100_000,
  /** This and the next hold for each side of a change. */
  changeBytes: 256 * MIB,
  changeText: 16 * MIB,
  proposalBytes: 64 * MIB,
} as const;

/** setTimeout fires at once when it is given more than this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

const PAST_LIMIT = {
  changeFiles: [
    `touches more than ${LIMITS.changeFiles} files`,
    "Split it, or have git ignore what is generated.",
  ],
  changeBytes: [
    `holds more than ${mebibytes(LIMITS.changeBytes)}`,
    "Split it, or keep large files in Git LFS.",
  ],
  changeText: [
    `holds more than ${mebibytes(LIMITS.changeText)} of text for the gates to read`,
    "Split it, or put data that no agent loads under the harness's `ignore`.",
  ],
  proposalBytes: [
    `is a patch or a proposal of more than ${mebibytes(LIMITS.proposalBytes)}`,
    "Commit it to a branch, and evaluate that with --head.",
  ],
} as const;

/** Refuses a change that is past one of its limits. */
export function assertWithin(limit: keyof typeof PAST_LIMIT, amount: number): void {
  if (amount <= LIMITS[limit]) return;
  const [what, hint] = PAST_LIMIT[limit];
  throw new HarnessError("BAD_INPUT", { message: `The change ${what}, which is the limit.`, hint });
}

export function tooManyRows(file: string): HarnessError {
  return badInput([
    { file, message: `has too many rows: the limit is ${LIMITS.cases}. Split it.` },
  ]);
}

export function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / MIB)} MiB`;
}
