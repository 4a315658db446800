// Reads trials back from the archive: to replay them, to grade them again, and as earlier tries.
import { batchesOf, type StoredSide, type StoredSides, spentOn } from "../domain/entry.js";
import { definitionPaths, type Harness, type Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { joinResults, type Results } from "../domain/result.js";
import type { Case, Suite } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { rangesOf, SIDES, type Trial, type TrialRange } from "../domain/trial.js";
import type { EvidenceStore } from "../ledger/archive/evidence.js";
import { readOutputs, readResults } from "../ledger/archive/records.js";
import type { LedgerState } from "../ledger/state.js";
import { canonicalJson } from "../platform/digest.js";
import type { History } from "../policy/retries/guard.js";
import { blankRecord, type TrackRecord } from "../policy/retries/record.js";
import { type Review, standingOf } from "../policy/reviews/review.js";
import type { Facts } from "../policy/situation.js";
import type { Progressed, TrialSource } from "./loop.js";

/** The source of a replay's trials: the batches that an evaluation stored in its `rounds`. */
export function archivedTrials(
  evidence: EvidenceStore,
  records: readonly StoredSides[],
  targets: readonly Target[],
): TrialSource & { rounds: number; upTo(round: number): Progressed } {
  const rounds = batchesOf({ subjects: records }).reduce(
    (most, { round }) => Math.max(most, round),
    0,
  );
  // One object for equal sides, which is how the rules know that they cannot differ.
  const read = resultsReader(evidence);
  const upTo = (limit: number): Progressed => {
    const cut = (side: StoredSide | null): StoredSide | null =>
      side && { ...side, batches: side.batches.filter(({ round }) => round <= limit) };
    const resultsOf = (side: StoredSide | null): Results | null =>
      side &&
      read(
        side.batches.map(({ results }) => results),
        side.key,
      );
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
  return { rounds, upTo, run: async () => (asked < rounds ? upTo(++asked) : undefined) };
}

/** A batch's transcripts, and the trials of `target` that they came from. */
export function loadOutputs(
  evidence: EvidenceStore,
  digest: string,
  target: Target,
  suiteOf: CaseFinder = (suite) => suite,
): { ranges: TrialRange[]; find(trial: Trial, question?: string): Transcript | undefined } {
  const transcripts = new Map<string, Transcript>();
  const spans = new Map<string, [number, number]>();
  for (const { attempt, question = "", transcript, ...of } of readOutputs(evidence, digest)) {
    const name = `${of.suite}/${of.case}`;
    transcripts.set(`${question}/${attempt}/${name}`, transcript);
    const [first = attempt, last = attempt] = spans.get(name) ?? [];
    spans.set(name, [Math.min(first, attempt), Math.max(last, attempt)]);
  }
  const nameOf = (suite: Suite, each: Case): string =>
    `${suiteOf(suite, each)?.id ?? ""}/${each.id}`;
  return {
    ranges: target.suites.flatMap((suite) =>
      rangesOf(suite, (each) => spans.get(nameOf(suite, each)) ?? [1, 0]),
    ),
    find: ({ suite, testCase, attempt }, question = "") =>
      transcripts.get(`${question}/${attempt}/${nameOf(suite, testCase)}`),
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
  return {
    now,
    try: current.try,
    acceptedTypes: new Set(facts.change_types.filter((type) => state.get("change-type", type))),
    recordOf: (subject) => records.get(subject) ?? blankRecord(),
    resultsOf: resultsReader(evidence),
    sameText: isRetry && standingOf(earlier, now).verdict !== "ACCEPT" ? earlier.id : null,
  };
}

/** Gives the same object when it is asked again. */
function resultsReader(
  evidence: EvidenceStore,
): (digests: readonly string[], key?: string) => Results {
  const known = new Map<string, Results>();
  return (digests, key = "") => {
    const name = [key, ...digests].join();
    if (!known.has(name)) known.set(name, readAllResults(evidence, digests));
    return known.get(name) as Results;
  };
}

/** The results of several batches of one content, in the order of their attempts. */
export function readAllResults(evidence: EvidenceStore, digests: readonly string[]): Results {
  return digests.map((digest) => readResults(evidence, digest)).reduce(joinResults, new Map());
}

/** The settings, of a harness or of a target, that change neither an output nor its grade. */
const INERT = new Set<string>([
  "version",
  "targets",
  "match",
  "benchmarks",
  "regressions",
  "accept",
  "improve",
  "protected",
  "core",
  "ignore",
  "not_loaded",
  "partly_tested",
  "check_resources",
  "known_change_types",
  "max_calls",
  "max_cost",
  "retries",
  "relaxed",
  "retired",
  "recovering",
  "timeouts",
  "auditors",
  "proposer",
  "judge_examples",
  "judge_risk",
  "approvers",
  "keep_approvals",
  "notify",
  "archive",
]);

/** The suite that held the same case in an earlier version. Undefined if it is new, or has changed. */
export type CaseFinder = (suite: Suite, testCase: Case) => Suite | undefined;

/**
 * A trial from an earlier version holds if its case is the same, and the same things run and grade it.
 * Whatever is not known to be harmless rules it out. Undefined if none of that target's holds.
 */
export function findEarlierCases(then: Loaded, now: Loaded, name: string): CaseFinder | undefined {
  const target = then.harness.targets.find((each) => each.name === name);
  if (target === undefined || !hasSameTools(then, now)) return undefined;
  if (measuredBy(then.harness, name) !== measuredBy(now.harness, name)) return undefined;
  return caseFinder(target.suites, now.harness);
}

/** Finds a case in the suite of the same id among `older`, or else in the newest that it supersedes. */
export function caseFinder(older: readonly Suite[], { suites }: Harness): CaseFinder {
  const known = new Map(
    older.map((suite) => [
      suite.id,
      { suite, cases: new Map(suite.cases.map((each) => [each.id, each])) },
    ]),
  );
  return (suite, testCase) => {
    const line = new Set([suite.id]);
    for (const id of line) {
      const { suite: old, cases } = known.get(id) ?? {};
      const before = cases?.get(testCase.id);
      if (old && before)
        return identity(old, before) === identity(suite, testCase) ? old : undefined;
      line.add(suites.get(id)?.supersedes ?? id);
    }
    return undefined;
  };
}

/** All that a case gives and checks, with the files that its words name. */
function identity({ resources }: Suite, testCase: Case): string {
  const files: string[] = [];
  const text = JSON.stringify({ ...testCase, name: null, mustPass: null }, (_key, value) => {
    if (resources.has(value)) files.push(resources.get(value) ?? "");
    return value;
  });
  return [text, ...files].join("\n");
}

function measuredBy({ settings }: Harness, name: string): string {
  const own = settings.targets.find((target) => target.name === name);
  const written = [settings, own ?? {}].flatMap(Object.entries);
  // A target's own setting comes last, and so takes the place of the harness's.
  const set = written.filter(([key, value]) => value !== undefined && !INERT.has(key));
  return canonicalJson(Object.fromEntries(set));
}

/** Whether no script, fixture or protected file has changed, and none that is shared is new. */
function hasSameTools(then: Loaded, now: Loaded): boolean {
  const definitions = definitionPaths(then.harness);
  const isShared = (path: string): boolean =>
    now.harness.protected.matches(path) || now.harness.scripts.has(path);
  return (
    [...then.frozen].every(
      ([path, { oid }]) => oid === now.frozen.get(path)?.oid || definitions.has(path),
    ) &&
    [...then.folders].every(([path, tree]) => tree === now.folders.get(path)) &&
    [...now.frozen.keys()].every((path) => then.frozen.has(path) || !isShared(path))
  );
}
