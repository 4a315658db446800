import { badInput, type HarnessError } from "../errors.js";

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
} as const;

/** setTimeout fires at once when it is given more than this. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function tooManyRows(file: string): HarnessError {
  return badInput([
    { file, message: `has too many rows: the limit is ${LIMITS.cases}. Split it.` },
  ]);
}

export function mebibytes(bytes: number): string {
  return `${Math.ceil(bytes / MIB)} MiB`;
}
