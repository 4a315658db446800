// Rules 1, by how they differ from rules 2.
import type { StoredSide } from "../../domain/entry.js";
import { zoneOf } from "../../domain/harness.js";
import { failed, type Grade, PASSED } from "../../domain/result.js";
import type { FoldRules, LedgerState } from "../../ledger/state.js";
import type { GradingRules } from "../../measure/checks/grade.js";
import { finalObject, readJudgement } from "../../measure/checks/judgement.js";
import type { CheckKind, Deferred, Seen } from "../../measure/checks/kind.js";
import { checkSchemaWith, type Schema } from "../../measure/checks/kinds/formats.js";
import type { Pattern } from "../../measure/checks/patterns.js";
import { withoutAPass } from "../../policy/doubts.js";
import { loweredSuccessors } from "../../policy/expansion/assess.js";
import type { Version } from "../../policy/expansion/describe.js";
import { failedTry, isKept, lastTryOf } from "../../policy/retries/record.js";
import type { Rules } from "../rules.js";
import { RULES_2 } from "../v2/rules.js";

const FOLDING_1: FoldRules = {
  ...RULES_2.folding,
  openReview(state, entry, event) {
    for (const { candidate } of event.subjects) if (candidate) poolConfirmations(state, candidate);
    return RULES_2.folding.openReview(state, entry, event);
  },
  counts: () => true,
  // A try counted once for each target that matched its subject, even with no new sample.
  afterFailedTry(record, subjects, time) {
    const last = lastTryOf(record);
    const kept = record.tries.filter((each) => isKept(each, time));
    const added = subjects.map((subject, at) => failedTry([subject], last + at + 1, time));
    return { ...record, tries: [...kept, ...added] };
  },
  // An ACCEPT cleared the failed tries at once, without waiting to land.
  afterAcceptance: (record, subjects, review) => ({
    ...RULES_2.folding.afterLanding(
      RULES_2.folding.afterAcceptance(record, subjects, review),
      review.id,
    ),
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

const GRADING_1: GradingRules = {
  // Reasoning inside a chat model's output was part of its answer.
  readTrial: (trial) =>
    RULES_2.grading.readTrial({ ...trial, traits: { ...trial.traits, chat: false } }),
  runKind,
  prejudge: (question) =>
    saysNothing(question.output.trim()) ? failed("says nothing") : undefined,
  // The verdict had to end the reply, and to have no further keys.
  readJudgement: (question, reply) =>
    readJudgement(question, reply, (text, _kind, quoted) =>
      finalObject(text, ["verdict", "score"], quoted),
    ),
};

function runKind(kind: CheckKind, expected: unknown, seen: Seen): Grade | Deferred {
  if (kind.key === "leads_with") return leadsWith(expected as string, seen.text);
  if (kind.key === "json_schema") return checkSchemaWith(isMultiple, expected as Schema, seen);
  if (kind.key === "count") {
    const { of, min = 0, max = Infinity } = expected as { of?: string; min?: number; max?: number };
    const found = COUNTERS[of ?? ""]?.(seen.text);
    if (found !== undefined)
      return found >= min && found <= max ? PASSED : failed(`has ${found} ${of}`);
  }
  return RULES_2.grading.runKind(kind, expected, { ...seen, compile });
}

/** Another dialect's syntax was read as JavaScript reads it: \A was the letter A. */
function compile({ source, flags = "ms", ignoreCase }: Pattern): RegExp {
  return new RegExp(source, [...new Set(`${flags}${ignoreCase ? "gi" : "g"}`)].join(""));
}

function leadsWith(word: string, text: string): Grade {
  const folded = (each: string): string => each.trim().toLowerCase().normalize();
  return folded(text).split(/[\s.,!:]/, 1)[0] === folded(word)
    ? PASSED
    : failed("leads with another word");
}

/** In binary, so that 19.99 was no multiple of 0.01. */
function isMultiple(step: number, value: number): boolean {
  return value / step === Number.parseInt(String(value / step), 10);
}

const NEVER_A_STOP = /\b(?:e\.g|i\.e|vs|cf|mr|mrs|ms|dr|prof|st)\.|^[ \t]*\d+\.(?=[ \t]+\S)/gim;

const COUNTERS: Record<string, (text: string) => number> = {
  words: (text) => text.match(/[\p{L}\p{N}_]+/gu)?.length ?? 0,
  sentences: (text) =>
    text
      .replace(NEVER_A_STOP, (found) => found.replaceAll(".", ""))
      .split(/[.!?]["'”’)\]*_]{0,3}(?:\s|$)|[。！？]|\n[ \t\r]*\n/)
      .filter((part) => /[\p{L}\p{N}]/u.test(part)).length,
};

const LEAD_IN =
  /^(?:thought process|solution|answer|reasoning|respuesta|解|かいせつ|let'?s (?:think|solve|work)[\w ]{0,30}step by step)\W*$/iu;

function saysNothing(text: string): boolean {
  return (
    LEAD_IN.test(text) ||
    !/[\p{L}\p{N}\p{Emoji_Presentation}]/u.test(text) ||
    /^[^\n\d]{0,60}:$/.test(text)
  );
}

export const RULES_1: Rules = {
  readHarness: RULES_2.readHarness,
  // A failed test was forgotten as soon as a change was accepted.
  readTries: (history) => ({
    ...history,
    recordOf(subject) {
      const record = history.recordOf(subject);
      return { ...record, tries: record.tries.filter(({ cleared }) => !cleared) };
    },
  }),
  grading: GRADING_1,
  deciding: {
    ...RULES_2.deciding,
    // Any failure of the base excused an optional test.
    testStatus: (situation, scores, at) =>
      !scores.suite.cases[at]?.mustPass && scores.baseline?.cases[at]?.pass === false
        ? "PASS"
        : RULES_2.deciding.testStatus(situation, scores, at),
    doubts: RULES_2.deciding.doubts.filter((doubt) => doubt !== withoutAPass),
  },
  expanding: {
    refusals: RULES_2.expanding.refusals.map((find) =>
      find === loweredSuccessors ? loweredSuccessorsWithoutExemptions : find,
    ),
    needsQuorum: () => false,
  },
  folding: FOLDING_1,
  history: {
    // They knew no agent files, and followed no imports.
    needsAccept: ({ path, zone, why }, harness) =>
      zoneOf(harness, path) === "governed" || (zone === "governed" && why === undefined),
    isShown: ({ zone }) => zone !== "ignored",
    comparesTries: false,
    spendsApprovals: false,
    excusesLaterFiles: true,
  },
};

/** A suite's new version had to keep even the cases that the same amendment retired. */
function loweredSuccessorsWithoutExemptions(current: Version, next: Version): string[] {
  const settings = { ...next.harness.settings, retired: [], relaxed: [] };
  return loweredSuccessors(current, { ...next, harness: { ...next.harness, settings } });
}
