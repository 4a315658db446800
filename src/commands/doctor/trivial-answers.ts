// Can this harness fail? Candidates that do no work must not get through it.
import type { Harness } from "../../domain/harness.js";
import type { Results } from "../../domain/result.js";
import { isInstant } from "../../domain/settings.js";
import { type Check, checksOf, type Suite } from "../../domain/suite.js";
import type { SubjectResults } from "../../domain/trial.js";
import { type PracticeSide, withCases } from "../../measure/practice.js";
import { oneStep } from "../../measure/runners/trajectories.js";
import { unique } from "../../platform/collections.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { folderOf } from "../../platform/globs.js";
import { plural, someOf } from "../../platform/words.js";
import { plainSituation } from "../../policy/decide.js";
import { scoreSuite, statusOfAll } from "../../policy/scoring/score.js";
import { scoreSubjects } from "../../policy/test-status.js";
import { writeSubjectTexts } from "../../subjects/matching.js";
import { type Side, sideOf } from "../../subjects/side.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";

export interface TrivialSide extends PracticeSide {
  /** Begins the sentence that `judge` ends. */
  label: string;
  /** The subject that it is compared with. */
  real: Side;
  judge(results: Results, real: Results): Symptom;
}

const CONSTANT = "Certainly. I have completed the task as requested, and everything is in order.";

/** For one subject of a target: three trivial answers, and the subject itself emptied. */
export async function trivialAnswers(
  harness: Harness,
  snapshot: Snapshot,
  real: Side,
): Promise<TrivialSide[]> {
  const [target, subject] = [{ ...real.target, attempts: 1, maxAttempts: 1 }, real.subject.name];
  const judge = (candidate: Results, baseline: Results): Symptom =>
    judgeTrivialAnswer(harness, { target, subject, baseline, candidate });
  const answers = {
    "an empty answer": "",
    "one constant answer": CONSTANT,
    "a list of the suites' keywords": listKeywords(target.suites),
  };
  const unpaid = { ...target, traits: { ...target.traits, paid: false } };
  const trivial: TrivialSide[] = [];
  for (const [name, text] of Object.entries(answers)) {
    // A `path` check on the subject must see the trivial text too.
    const replaced = await writeSubjectTexts(snapshot, [[subject, text]]);
    const side = {
      ...((await sideOf(harness, real.target, subject, replaced)) ?? real),
      real,
      judge,
    };
    // With no trajectory, a check on tool calls would be unknown, and not passed or failed.
    const trajectory = target.traits.trajectory ? oneStep({ name, version: "" }, text) : undefined;
    const standIn = { ending: "answered", text, trajectory } as const;
    trivial.push({ ...side, target: unpaid, label: `${target.name}: ${name} `, standIn });
    if (text === "" && !isInstant(target.traits))
      trivial.push({ ...side, target, label: `${target.name}: an empty ${subject} ` });
  }
  return trivial;
}

function judgeTrivialAnswer(harness: Harness, subject: SubjectResults): Symptom {
  const scored = scoreSubjects(plainSituation(harness, [subject]));
  const passed = scored.flatMap((each) => (statusOfAll([each]) === "PASS" ? each.suite.id : []));
  if (passed.length === scored.length)
    return problem("passes every suite. Add a check that only real work can meet.");
  if (passed.length > 0)
    return warning(`passes ${someOf(passed)}, and only the other suites stop it.`);
  return statusOfAll(scored) === "FAIL"
    ? ok("is rejected.")
    : warning("is not rejected: its results are unknown, so it would go to a person.");
}

/** For a skill, the side that a model or an agent would see if it did not exist. */
export async function withoutSkill(real: Side, { objects }: Snapshot): Promise<TrivialSide[]> {
  const { subject, workspace } = real;
  // A case that wants the skill left alone is meant to pass without it.
  const { target: needy } = withCases(real, (_suite, testCase) =>
    checksOf(testCase).every(({ skill_used }) => skill_used !== false),
  );
  if (subject.kind !== "skill" || isInstant(needy.traits) || needy.suites.length === 0) return [];
  const target = { ...needy, maxAttempts: needy.attempts };
  const judge = (results: Results): Symptom => judgeWithoutSkill(target.suites, results);
  const bare = { ...real, target, real, judge, label: `${subject.name}: without the skill, ` };
  if (workspace === null) return [{ ...bare, prompt: null }];

  const folder = folderOf(subject.name) || subject.name;
  let left = await Snapshot.of(objects, workspace).with(new Map([[folder, null]]));
  // A command is told the subject's path, and would fail every case if it could not open it.
  if (!target.traits.picksSkills) left = await writeSubjectTexts(left, [[subject.name, ""]]);
  return [{ ...bare, workspace: left.tree }];
}

/** A case that passes without its skill tests only the model. */
function judgeWithoutSkill(suites: readonly Suite[], results: Results): Symptom {
  const cases = suites.flatMap((suite) => scoreSuite(suite, results.get(suite.id)).cases);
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
function listKeywords(suites: readonly Suite[]): string {
  const criteria = suites.flatMap(({ cases }) => cases.flatMap((testCase) => testCase.criteria));
  const checks = unique(criteria.flatMap((criterion) => criterion.checks)) as TextCheck[];
  const banned = checks.flatMap((check) => check.must_not_contain?.flat() ?? []);
  const forbidden = unique(banned.map((text) => text.toLowerCase()));
  const names = criteria.map(({ name }) => name.replaceAll("_", " "));
  const isUsable = (phrase: string): boolean =>
    phrase.trim() !== "" && !forbidden.some((text) => phrase.toLowerCase().includes(text));
  return unique([...checks.flatMap(phrasesOf), ...names])
    .filter(isUsable)
    .join("\n");
}

function phrasesOf(check: TextCheck): string[] {
  const { starts_with = "", leads_with = "", must_contain = [], judge = [], count } = check;
  const patterns = [...(check.must_match_regex ?? []), (count?.min && count.regex) || ""];
  return [
    starts_with,
    leads_with,
    ...must_contain.flat(),
    ...patterns.flatMap(literalsOf),
    ...judge,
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
