// Where the sandbox cannot start, text is still evaluated. Code waits until a person lets it run.
import { NO_SANDBOX_GATE } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import { codeIn, startsPrograms } from "../../measure/confinement.js";
import { digestOf } from "../../platform/digest.js";
import { outline } from "../../platform/git/change.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { standingOf } from "../../policy/reviews/review.js";
import type { Facts } from "../../policy/situation.js";
import type { Plan } from "../../subjects/plan.js";
import type { Project } from "../project/project.js";

export interface Clearance {
  plan: Plan;
  /** Whether a program must be refused, and not run unconfined, where there is no sandbox. */
  needsSandbox: boolean;
  noSandbox?: Facts["no_sandbox"];
}

export async function clearToRun(
  { archive }: Project,
  harness: Harness,
  plan: Plan,
  { isQueued, isRevert }: { isQueued: boolean; isRevert: boolean },
): Promise<Clearance> {
  const isAtStake =
    harness.settings.sandbox !== false &&
    plan.subjects.some(({ target, candidate }) => candidate !== null && startsPrograms(target));
  // What a revert brings back has been on the base before.
  const code = isAtStake && !isRevert ? codeIn(plan.changes) : [];
  const why = isAtStake && !isQueued ? sandboxFailure()?.message : undefined;
  if (why === undefined) return { plan, needsSandbox: code.length > 0 };
  const unconfined = { plan, needsSandbox: false, noSandbox: { why, unrun: [] } };
  if (code.length === 0) return unconfined;

  // Leave to run is a review of its own, of these very bytes. It scores nothing.
  const key = digestOf([NO_SANDBOX_GATE.id, plan.lock, plan.changes.map(outline)]);
  return archive.read(({ state, now }): Clearance => {
    const asked = state.reviewBy("change", key);
    if (asked !== undefined && standingOf(asked, now).cause === "may-run") return unconfined;
    // Another machine has given its verdict, so nothing need run.
    if (state.reviewBy("change", plan.change)?.landed === null) return { plan, needsSandbox: true };
    const unscored = { ...plan, subjects: [], try: key, change: key };
    return { plan: unscored, needsSandbox: true, noSandbox: { why, unrun: code } };
  });
}
