// Keeps the archive in step with the base's lock, and refuses a lock that came from nowhere.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { StoredLock } from "../../domain/lock.js";
import { badUsage, HarnessError } from "../../errors.js";
import { assertCopiesMatch, lockAt, lockCommits, olderLocks } from "../../harness/frozen.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { traceDescent } from "../../ledger/chain.js";
import { dueTimeouts } from "../../ledger/fold-review.js";
import type { LedgerState } from "../../ledger/state.js";
import type { Repository } from "../../platform/git/repository.js";
import { verifySignature } from "../../platform/signing.js";
import type { Frozen, Project } from "./project.js";

export async function checkPin(project: Frozen & Pick<Project, "options">): Promise<void> {
  const { base, dir, lock, options } = project;
  if (options.pin === undefined) return;
  const pin = /^(?:sha256:)?([0-9a-f]{64})$/.exec(options.pin.trim().toLowerCase())?.[1];
  if (pin === undefined)
    throw badUsage("--pin takes a lock's whole SHA-256 digest.", "`frostgate validate` prints it.");
  const descent = traceDescent(pin, lock, await olderLocks(base.snapshot, dir), verifySignature);
  if (!("problem" in descent)) return;
  throw new HarnessError("LINEAGE_BROKEN", {
    message: `The harness on ${base.name} does not descend from the pinned lock: ${descent.problem}.`,
    hint: `If you have checked how it came to be, pin its own digest: ${lock.digest}`,
  });
}

/** Records what has happened since the last entry: a new lock, approvals to witness, time-outs. */
export async function catchUp(transaction: Transaction, project: Project): Promise<void> {
  const { state, now, append } = transaction;
  if (state.head === null) append({ kind: "created", archive: randomUUID() });
  const locks = await locksToAdopt(state, project);
  if (locks.length > 0 && !existsSync(frozenHereMark(project.repository, project.lock)))
    await assertCopiesMatch(project.base.snapshot, project.dir, project.lock.lock);
  for (const { text } of locks) append({ kind: "lock", text });
  if (transaction.canSeal && (state.get("unwitnessed") ?? []).length > 0)
    append({ kind: "witness" });
  for (const evaluation of dueTimeouts(state, now)) append({ kind: "timeout", evaluation });
}

/** Left by `freeze`, which made that lock's copies from the YAML, so they need no comparing. */
export function frozenHereMark({ layout }: Repository, { digest }: StoredLock): string {
  return join(layout.commonDir, `frostgate-frozen-${digest}`);
}

/** Reads the archive as it stands now. A reader never starts one. */
export function readArchive<T>(
  project: Project,
  work: (transaction: Transaction) => T | Promise<T>,
): Promise<T> {
  return project.archive.read(async (transaction) => {
    if (transaction.state.head !== null) await catchUp(transaction, project);
    return work(transaction);
  });
}

/** A reader may be on an older base. Whoever decides something may not. */
export function assertCurrent(state: LedgerState, { base, lock }: Frozen): void {
  if (state.lock === null || state.lock.digest === lock.digest) return;
  throw new HarnessError("LINEAGE_BROKEN", {
    message: `The harness on ${base.name} is version ${lock.lock.version}, but the archive has moved on to ${state.lock.lock.version}. A harness never goes back.`,
    hint: `Bring ${base.name} up to date, so that it holds version ${state.lock.lock.version}.`,
  });
}

/** The locks that lead from the archive's to the base's. Throws if no approved path does. */
export async function locksToAdopt(state: LedgerState, project: Project): Promise<StoredLock[]> {
  const { repository, base, dir, lock } = project;
  const adopted = state.lineage.findLast(({ digest }) => digest === lock.digest);
  if (adopted !== undefined && adopted.epoch === state.lineage.at(-1)?.epoch) return [];
  // With no archive yet, the first lock that the branch ever held stands in for one.
  const [first = base.commit] =
    state.lock === null ? await lockCommits(repository, base.commit, dir) : [];
  const known = state.lock ?? (await lockAt(repository, first, dir)) ?? lock;
  const older = await olderLocks(base.snapshot, dir);
  const descent = traceDescent(known.digest, lock, older, verifySignature);
  if ("steps" in descent) return state.lock === null ? [known, ...descent.steps] : descent.steps;

  for (const restart of [lock, ...older].filter((each) => each.lock.restarted_from !== undefined)) {
    if (state.lock !== null && !state.get("announced")?.includes(restart.digest)) continue;
    const after = traceDescent(restart.digest, lock, older, verifySignature);
    if ("steps" in after) return [restart, ...after.steps];
  }
  throw new HarnessError("LINEAGE_BROKEN", {
    message: `The harness on ${base.name} does not descend from version ${known.lock.version}, which ${state.lock ? "the archive knows" : "was committed first"}: ${descent.problem}.`,
    hint: "Restore the harness from git history. If the approvers' keys are lost, run `frostgate freeze --restart`.",
  });
}
