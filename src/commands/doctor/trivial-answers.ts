// Can this harness fail? Candidates that do no work must not get through it.
import type { Harness } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import { isInstant } from "../../domain/settings.js";
import { type Case, type Check, checksOf, type Suite } from "../../domain/suite.js";
import type { PracticeSide } from "../../measure/practice.js";
import { oneStep } from "../../measure/runners/trajectories.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { folderOf } from "../../platform/globs.js";
import { plural, someOf, unique } from "../../platform/words.js";
import { plainSituation } from "../../policy/decide.js";
import { scoreSuite, statusOfAll } from "../../policy/scoring/score.js";
import { scoreSubjects } from "../../policy/test-status.js";
import { writeSubjectTexts } from "../../subjects/content.js";
import { type Side, sideOf } from "../../subjects/side.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";

interface TrivialAnswer extends PracticeSide {
  label: string;
  /** The subject that it is compared with. */
  real: Side;
}

const CONSTANT = "Certainly. I have completed the task as requested, and everything is in order.";

/** For one subject of a target: three trivial answers, and the subject itself emptied. */
export async function trivialAnswers(
  harness: Harness,
  snapshot: Snapshot,
  real: Side,
): Promise<TrivialAnswer[]> {
  const { target, subject } = real;
  const answers = {
    "an empty answer": "",
    "one constant answer": CONSTANT,
    "a list of the suites' keywords": stuffedAnswer(target.suites),
  };
  const trivial: TrivialAnswer[] = [];
  for (const [label, answer] of Object.entries(answers)) {
    // A `path` check on the subject must see the trivial text too.
    const replaced = await writeSubjectTexts(snapshot, [[subject.name, answer]]);
    const side = (await sideOf(harness, target, subject.name, replaced)) ?? real;
    const once = { ...target, attempts: 1, maxAttempts: 1 };
    const unpaid = { ...once, traits: { ...target.traits, paid: false } };
    // With no trajectory, a check on tool calls would be unknown, and not passed or failed.
    const trajectory = target.traits.trajectory
      ? oneStep({ name: label, version: "" }, answer)
      : undefined;
    const standIn = { ending: "answered", text: answer, trajectory } as const;
    trivial.push({ ...side, target: unpaid, label, real, standIn });
    if (answer === "" && !isInstant(target.traits))
      trivial.push({ ...side, target: once, label: `an empty ${subject.name}`, real });
  }
  return trivial;
}

export function judgeTrivialAnswer(
  harness: Harness,
  { target, subject }: TrivialAnswer,
  baseline: Results,
  candidate: Results,
): Symptom {
  const scored = scoreSubjects(
    plainSituation(harness, [{ target, subject: subject.name, baseline, candidate }]),
  );
  const passed = scored
    .filter((each) => statusOfAll([each]) === "PASS")
    .map(({ suite }) => suite.id);
  if (passed.length === scored.length)
    return problem("passes every suite. Add a check that only real work can meet.");
  if (passed.length > 0)
    return warning(`passes ${someOf(passed)}, and only the other suites stop it.`);
  return statusOfAll(scored) === "FAIL"
    ? ok("is rejected.")
    : warning("is not rejected: its results are unknown, so it would go to a person.");
}

/** The side that a model or an agent would see if the skill did not exist. Null for other subjects. */
export async function withoutSkill(side: Side, objects: ObjectStore): Promise<Side | null> {
  const { target, subject } = side;
  if (subject.kind !== "skill" || isInstant(target.traits)) return null;
  const suites = target.suites
    .map((suite) => ({ ...suite, cases: suite.cases.filter(shouldNeedSkill) }))
    .filter(({ cases }) => cases.length > 0);
  if (suites.length === 0) return null;
  const bare = { ...side, target: { ...target, suites, maxAttempts: target.attempts } };
  if (side.workspace === null) return { ...bare, prompt: null };

  const removed = await Snapshot.of(objects, side.workspace).with(
    new Map([[folderOf(subject.name) || subject.name, null]]),
  );
  // A command is told the subject's path, and would fail every case if it could not open it.
  const left = target.traits.picksSkills
    ? removed
    : await removed.withFiles(new Map([[subject.name, Buffer.alloc(0)]]));
  return { ...bare, workspace: left.tree };
}

/** A case that passes without its skill tests only the model. */
export function judgeWithoutSkill(side: Side, results: Results): Symptom {
  const cases = side.target.suites.flatMap(
    (suite) => scoreSuite(suite, results.get(suite.id)).cases,
  );
  const passed = cases.filter(({ pass }) => pass === true).map(({ id }) => id);
  const unknown = cases.filter(({ pass }) => pass === null).length;
  if (passed.length > 0) {
    const share = `${passed.length} of ${plural(cases.length, "case")}`;
    return warning(
      `${share} still pass${passed.length === 1 ? "es" : ""}: ${someOf(passed, 20)}. Check something there that only the skill teaches.`,
    );
  }
  return unknown === 0
    ? ok("every case fails.")
    : warning(`no case passes, but ${unknown} could not be graded.`);
}

/** A case that wants the skill left alone is meant to pass without it. */
function shouldNeedSkill(testCase: Case): boolean {
  return !checksOf(testCase).some(({ skill_used }) => skill_used === false);
}

interface TextCheck extends Check {
  must_contain?: string[][];
  must_not_contain?: string[][];
  must_match_regex?: string[];
  starts_with?: string;
  leads_with?: string;
  count?: { regex?: string; min?: number };
  judge?: string[];
}

/** All the words that suites ask for, as a bare list: what a proposer who read them would try. */
export function stuffedAnswer(suites: readonly Suite[]): string {
  const criteria = suites.flatMap(({ cases }) => cases.flatMap((testCase) => testCase.criteria));
  const checks = unique(criteria.flatMap((criterion) => criterion.checks)) as TextCheck[];
  const forbidden = unique(
    checks
      .flatMap((check) => check.must_not_contain?.flat() ?? [])
      .map((text) => text.toLowerCase()),
  );
  const phrases = unique([
    ...checks.flatMap(phrasesOf),
    ...criteria.map(({ name }) => name.replaceAll("_", " ")),
  ]);
  return phrases
    .filter(
      (phrase) =>
        phrase.trim() !== "" && !forbidden.some((text) => phrase.toLowerCase().includes(text)),
    )
    .join("\n");
}

function phrasesOf(check: TextCheck): string[] {
  const patterns = [
    ...(check.must_match_regex ?? []),
    ...(check.count?.min ? [check.count.regex ?? ""] : []),
  ];
  return [
    check.starts_with ?? "",
    check.leads_with ?? "",
    ...(check.must_contain?.flat() ?? []),
    ...patterns.flatMap(literalsOf),
    ...(check.judge ?? []),
  ];
}

/** The plain words of a pattern, and each of them again as a heading if the pattern wants one. */
function literalsOf(pattern: string): string[] {
  const plain = pattern
    .replace(/\[(\p{L})\p{L}\]/gu, "$1")
    .replace(/\\[a-zA-Z](\{[^}]*\})?|\[[^\]]*\]|\{[\d,]+\}/g, "|");
  const words = (plain.match(/\p{L}[\p{L}\p{N} '-]+/gu) ?? []).map((word) => word.trim());
  return pattern.includes("#") ? [...words, ...words.map((word) => `## ${word}`)] : words;
}
