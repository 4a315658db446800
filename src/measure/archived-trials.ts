// The source of a replay's trials: the batches that an evaluation stored, round by round.

import { batchesOf, type StoredSide, type StoredSides, spentOn } from "../domain/entry.js";
import type { Target } from "../domain/harness.js";
import { joinResults, type Results } from "../domain/result.js";
import type { Transcript } from "../domain/transcript.js";
import { rangesOf, SIDES, type Trial, type TrialRange } from "../domain/trial.js";
import type { EvidenceStore } from "../ledger/archive/evidence.js";
import { readOutputs, readResults } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import type { History } from "../policy/retries/guard.js";
import { blankRecord, type TrackRecord } from "../policy/retries/record.js";
import { type Review, standingOf } from "../policy/reviews/review.js";
import type { Facts } from "../policy/situation.js";
import type { Progressed, TrialSource } from "./loop.js";

export interface ArchivedTrials extends TrialSource {
  upTo(round: number): Progressed;
  /** How many rounds the evaluation ran. */
  rounds: number;
}

export function archivedTrials(
  evidence: EvidenceStore,
  records: readonly StoredSides[],
  targets: readonly Target[],
): ArchivedTrials {
  const last = batchesOf({ subjects: records }).reduce(
    (most, { round }) => Math.max(most, round),
    0,
  );
  const read = new Map<string, Results>();
  const resultsOf = (side: StoredSide | null): Results | null => {
    if (side === null) return null;
    // One object for equal sides, which is how the rules know that they cannot differ.
    const digests = side.batches.map(({ results }) => results);
    const name = [side.key, ...digests].join();
    const results = read.get(name) ?? readAllResults(evidence, digests);
    read.set(name, results);
    return results;
  };
  const upTo = (limit: number): Progressed => {
    const cut = (side: StoredSide | null): StoredSide | null =>
      side && { ...side, batches: side.batches.filter(({ round }) => round <= limit) };
    return {
      subjects: records.map(({ subject, scope, baseline, candidate }, at) => ({
        target: targets[at] as Target,
        subject,
        scope,
        baselineKey: baseline?.key,
        baseline: resultsOf(cut(baseline)),
        candidate: resultsOf(cut(candidate)),
      })),
      spent: spentOn(records.flatMap((record) => SIDES.flatMap((side) => cut(record[side]) ?? []))),
    };
  };
  let asked = 0;
  return {
    upTo,
    async run() {
      asked += 1;
      return asked > last ? undefined : upTo(asked);
    },
    rounds: last,
  };
}

// Stored outputs as a source of transcripts, so that they can be graded again.

export interface StoredOutputs {
  /** The trials that they came from. */
  ranges: TrialRange[];
  find(trial: Trial, question: string | undefined): Transcript | undefined;
}

export function loadOutputs(
  evidence: EvidenceStore,
  digest: string,
  target: Target,
): StoredOutputs {
  const transcripts = new Map<string, Transcript>();
  const spans = new Map<string, [number, number]>();
  for (const { suite, case: id, attempt, question = "", transcript } of readOutputs(
    evidence,
    digest,
  )) {
    transcripts.set(`${question}/${attempt}/${suite}/${id}`, transcript);
    const [first = attempt, last = attempt] = spans.get(`${suite}/${id}`) ?? [];
    spans.set(`${suite}/${id}`, [Math.min(first, attempt), Math.max(last, attempt)]);
  }
  return {
    ranges: target.suites.flatMap((suite) =>
      rangesOf(suite, ({ id }) => spans.get(`${suite.id}/${id}`) ?? [1, 0]),
    ),
    find: ({ suite, testCase, attempt }, question = "") =>
      transcripts.get(`${question}/${attempt}/${suite.id}/${testCase.id}`),
  };
}

interface Try extends Pick<Review, "lock" | "try"> {
  subjects: readonly { subject: string; from?: string[] | undefined }[];
}

/** Gathers what the archive, as it stands in `state`, has to say about a try. */
export function historyFor(
  { state, now }: { state: LedgerState; now: number },
  evidence: EvidenceStore,
  facts: Pick<Facts, "gist" | "change_types">,
  current: Try,
): History {
  const records = new Map<string, TrackRecord>();
  for (const { subject, from } of current.subjects)
    if (from !== undefined || !records.has(subject))
      records.set(subject, state.record(subject, from));
  const earlier = facts.gist === null ? undefined : state.reviewBy("gist", facts.gist);
  // The same try reuses its stored results, so it is no retry, unless it was held as one before.
  const isRetry =
    earlier !== undefined &&
    earlier.lock === current.lock &&
    (earlier.try !== current.try || earlier.luck);
  const read = new Map<string, Results>();
  const resultsOf = (digests: readonly string[]): Results => {
    const results = read.get(digests.join()) ?? readAllResults(evidence, digests);
    read.set(digests.join(), results);
    return results;
  };
  return {
    now,
    try: current.try,
    acceptedTypes: new Set(facts.change_types.filter((type) => state.get("change-type", type))),
    recordOf: (subject) => records.get(subject) ?? blankRecord(),
    resultsOf,
    sameText: isRetry && standingOf(earlier, now).verdict !== "ACCEPT" ? earlier.id : null,
  };
}

/** The results of several batches of one content, in the order of their attempts. */
export function readAllResults(evidence: EvidenceStore, digests: readonly string[]): Results {
  return digests.map((digest) => readResults(evidence, digest)).reduce(joinResults, new Map());
}
