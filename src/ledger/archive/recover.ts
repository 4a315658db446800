// Reads the whole log when the index cannot be trusted, and mends what a crash can do to its end.

import { appendFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { idOf } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import { parseJson } from "../../platform/json.js";
import { verifySignature } from "../../platform/signing.js";
import type { ParseEntry } from "../chain.js";
import { linkProblem } from "../chain.js";
import { foldEntry } from "../fold.js";
import type { LedgerState } from "../state.js";
import { appendDurably, readLines } from "./log.js";

interface Recovery {
  log: string;
  parse: ParseEntry;
  /** The newest line that this machine is known to have reported. */
  reported: string | undefined;
  markerFile: string;
  mayWrite: boolean;
  /** Told what was mended. `isRestored` says that a line which had been reported was put back. */
  onRepair(message: string, isRestored: boolean): void;
}

/** Folds the log into `state`, and returns its last line. */
export function refold(
  state: LedgerState,
  { log, parse, reported, markerFile, mayWrite, onRepair }: Recovery,
): string {
  const known = parse(reported ?? "");
  let last = "";
  let torn: number | undefined;
  for (const { text, number, offset, isWhole } of readLines(log)) {
    const entry = parse(text);
    if (!isWhole && mayWrite) {
      if (typeof entry === "string") truncateSync(log, offset);
      else appendDurably(log, "\n");
    }
    if (typeof entry === "string" && !isWhole) {
      torn = number;
      break;
    }
    const problem = typeof entry === "string" ? entry : linkProblem(state.head, entry);
    if (typeof entry === "string" || problem !== null)
      throw damaged(`Line ${number} of ${log} ${problem}.`, RESTORE);
    if (typeof known !== "string" && entry.seq === known.seq && entry.digest !== known.digest) {
      throw damaged(
        `Entry ${entry.seq} of ${log} is not the one that was written here. The log was rewritten.`,
        accept(markerFile),
      );
    }
    foldEntry(state, entry, verifySignature);
    last = text;
  }
  if (typeof known === "string" || known.seq <= (state.head?.seq ?? 0)) {
    if (torn !== undefined && mayWrite)
      onRepair(
        `Line ${torn} of ${log} was cut short, as a crash can leave it, and was dropped.`,
        false,
      );
    return last;
  }
  if (linkProblem(state.head, known) !== null) {
    throw damaged(
      `${log} ends at entry ${state.head?.seq ?? 0}, but it had ${known.seq} entries. It was cut short.`,
      accept(markerFile),
    );
  }
  // Only the last line is gone, and the marker holds a copy of it.
  if (mayWrite) appendDurably(log, `${known.line}\n`);
  const what = `Entry ${known.seq} (${known.event.kind} ${idOf(known.digest)}), the last line of ${log}`;
  const done = mayWrite ? "It was put back from" : "It is read from";
  onRepair(
    `${what}, was ${torn === undefined ? "removed" : "damaged"}. ${done} this machine's copy.`,
    mayWrite,
  );
  foldEntry(state, known, verifySignature);
  return known.line;
}

const RESTORE =
  "Run `frostgate verify` for the full picture, and restore the log from a backup or another clone.";

function accept(markerFile: string): string {
  return `${RESTORE} To go on without the lost entries, delete ${markerFile}.`;
}

function damaged(message: string, hint: string): HarnessError {
  return new HarnessError("ARCHIVE_DAMAGED", { message, hint });
}

// What this machine has put back into the log. A crash cannot remove a line that was reported, so
// each of these means that someone or something changed the file, and it is kept for `verify`.

const FILE = "repairs.jsonl";

const repairSchema = z.object({ time: z.string(), message: z.string() });

export type Repair = z.output<typeof repairSchema>;

export function recordRepair(folder: string, repair: Repair): void {
  appendFileSync(join(folder, FILE), `${JSON.stringify(repair)}\n`);
}

export function readRepairs(folder: string): Repair[] {
  return [...readLines(join(folder, FILE))].flatMap(
    ({ text }) => repairSchema.safeParse(parseJson(text)).data ?? [],
  );
}
