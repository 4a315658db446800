// What a review under rules 1 adds to the archive's state.

import type { StoredSide } from "../../domain/entry.js";
import type { FoldRules, LedgerState } from "../../ledger/state.js";
import { failedTry, isRecent } from "../../policy/retries/record.js";
import { RULES_2 } from "../v2/rules.js";

const later = RULES_2.folding;

export const FOLDING_1: FoldRules = {
  ...later,
  openReview(state, entry, event) {
    for (const { candidate } of event.subjects) if (candidate) poolConfirmations(state, candidate);
    return later.openReview(state, entry, event);
  },
  counts: () => true,
  // A try counted once for each target that matched its subject, even with no new sample.
  afterFailedTry(record, subjects, time) {
    const last = record.tries.at(-1)?.number ?? 0;
    const kept = record.tries.filter((each) => !each.cleared || isRecent(each, Date.parse(time)));
    const added = subjects.map((subject, at) => failedTry([subject], last + at + 1, time));
    return { ...record, tries: [...kept, ...added] };
  },
  // An ACCEPT cleared the failed tries at once, without waiting to land.
  afterAcceptance: (record, subjects, review) => ({
    ...later.afterLanding(later.afterAcceptance(record, subjects, review), review.id),
    accepted: record.accepted,
  }),
};

/** The retry guard's extra attempts were stored under a key that only the evaluation links. */
function poolConfirmations(state: LedgerState, { key, batches: [, extra] }: StoredSide): void {
  const known = state.get("measurements", key) ?? [];
  if (known[0] === undefined || extra === undefined) return;
  const { results, outputs } = extra;
  if (known.some((batch) => batch.results === results)) return;
  state.set("measurements", key, [
    ...known,
    { ...known[0], batch: known.length, results, outputs },
  ]);
}
