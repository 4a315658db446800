// Turns transcripts into results: first the checks that need nobody else, then those that do.
import {
  failed,
  type Grade,
  PASSED,
  requireAll,
  shareOf,
  TIMED_OUT_GRADE,
  unknown,
} from "../../domain/result.js";
import type { Traits } from "../../domain/settings.js";
import { type Case, type Check, type Criterion, checksOf } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import { parseJson, pointerKeys, unfenced } from "../../platform/json.js";
import { quote, shorten } from "../../platform/words.js";
import { hasReasoningTag, splitReasoning } from "../runners/reasoning.js";
import type { Question } from "../runners/runner.js";
import { prejudge, readJudgement } from "./judgement.js";
import type { CheckKind, Deferred, Graders, Seen } from "./kind.js";
import { isWithheld } from "./kinds/endings.js";
import { byAbsence } from "./kinds/tool-calls.js";
import { kindsIn } from "./kinds.js";
import { CONTINUED, ownRun } from "./own-run.js";
import { type Bounded, compile } from "./patterns.js";

/** A trial that has been run, and has yet to be graded. */
export interface Ungraded {
  testCase: Case;
  subject: string;
  traits: Traits;
  transcript: Transcript;
}

/** A trial as its checks read it. */
export interface Reading {
  /** Its `text` is the answer alone. */
  transcript: Transcript;
  subject: string;
  /** Set when the output also held reasoning. `whole` is the two as they came. */
  inline?: { reasoning: string; whole: string } | undefined;
  /** The subject ended without a word, which fails each check that reads its answer. */
  isSilent?: boolean | undefined;
}

const EMPTY_ANSWER = "gave an empty answer";

/** The steps of grading. A replay passes those of the rules that its entry names. */
export interface GradingRules {
  readTrial: typeof readTrial;
  runKind: typeof runKind;
  prejudge: typeof prejudge;
  readJudgement(question: Question, reply: Transcript): Grade;
}

/** A run that goes on elsewhere has not given its answer. Only what it has done so far is known. */
export function runKind(kind: CheckKind, expected: unknown, seen: Seen): Grade | Deferred {
  return seen.transcript.unseen === CONTINUED && kind.reads !== "trajectory"
    ? byAbsence(PASSED, seen.transcript)
    : kind.run(expected, seen);
}

function readOwnRun(trial: Ungraded): Reading | Grade {
  const transcript = ownRun(trial.transcript, trial.testCase);
  if (transcript.unseen !== CONTINUED)
    return readTrial(transcript === trial.transcript ? trial : { ...trial, transcript });
  const isJudged = trial.testCase.criteria.some(({ checks }) => checks.length === 0);
  return isJudged ? byAbsence(PASSED, transcript) : { transcript, subject: trial.subject };
}

export const GRADING: GradingRules = { readTrial: readOwnRun, runKind, prejudge, readJudgement };

export interface Grading<Each> {
  rules: GradingRules;
  bounded: Bounded;
  gradersFor(trial: Each): Graders;
}

/** One grade for each criterion of each trial. A trial that needs nobody else does not wait. */
export function grade<Each extends Ungraded>(
  trials: readonly Each[],
  { rules, bounded, gradersFor }: Grading<Each>,
): (Grade[] | Promise<Grade[]>)[] {
  const readings = trials.map((trial) => rules.readTrial(trial));
  const work: { reading: Reading; check: Check }[] = [];
  trials.forEach(({ testCase }, at) => {
    const reading = readings[at] as Reading | Grade;
    if ("transcript" in reading)
      for (const check of checksOf(testCase)) work.push({ reading, check });
  });
  const checked = bounded.map(
    work,
    ({ reading, check }) => runCheck(check, reading, rules.runKind),
    ({ check }) => labelled(check, TIMED_OUT_GRADE),
  );
  let taken = 0;
  return trials.map((trial, at) => {
    const { criteria } = trial.testCase;
    const reading = readings[at] as Reading | Grade;
    if (!("transcript" in reading))
      return criteria.map((_each, index) => (index === 0 ? reading : { score: reading.score }));
    const grades = criteria.map((criterion) => {
      const own = criterion.checks.map(() => checked[taken++] as Grade | Deferred);
      if (own.length === 0) return judgeByName(criterion, reading);
      return combine(own, criterion.kind === "dimension" ? shareOf : requireAll);
    });
    if (grades.every(isGrade)) return grades;
    return askAll(grades, gradersFor({ ...trial, transcript: reading.transcript }));
  });
}

/** What the checks read, or the grade of the whole case where the subject left them nothing. */
export function readTrial(trial: Ungraded): Reading | Grade {
  const { testCase, subject, traits, transcript: given } = trial;
  const { ending, text: whole, detail } = given;
  if (ending === "unsupported" || ending === "unclear") return unknown(detail ?? ending);
  const split = traits.chat && ending === "answered" ? splitReasoning(whole) : undefined;
  const transcript = split === undefined ? given : { ...given, text: split.answer };
  const inline = split && { reasoning: split.reasoning, whole };
  const reading: Reading = { transcript, subject, inline, isSilent: false };
  const withheld = isWithheld(transcript);
  if (ending === "answered" && !withheld) return reading;

  // No answer means no pass, even where every check only forbids something.
  const checks = checksOf(testCase);
  if (withheld && checks.some(({ refused }) => refused)) return reading;
  if (ending !== "answered") {
    const draft = whole.trim() === "" ? "" : ` (wrote: ${quote(whole, 200)})`;
    return failed(`${detail ?? ending}${draft}`);
  }
  const onlyFiles =
    testCase.criteria.every((criterion) => criterion.checks.length > 0) &&
    checks.every(({ path }) => path !== undefined);
  if (onlyFiles || checks.some(expectsSilence)) return reading;
  return transcript.trajectory !== undefined || checks.some(readsActions)
    ? { ...reading, isSilent: true }
    : failed(EMPTY_ANSWER);
}

/** Whether a check looks at what the subject did, as opposed to what it said. */
function readsActions(check: Check): boolean {
  return kindsIn(check).some(({ reads }) => reads !== "text" && reads !== "ending");
}

function expectsSilence({ equals, path, field }: Check): boolean {
  return equals === "" && path === undefined && field === undefined;
}

/** Joins grades at once, or when those that are deferred have been asked for. */
function combine(grades: (Grade | Deferred)[], join: (grades: Grade[]) => Grade): Grade | Deferred {
  return grades.every(isGrade) ? join(grades) : (graders) => askAll(grades, graders).then(join);
}

/** A quality or dimension that has no checks is put to the judge by its name. */
function judgeByName({ kind, name }: Criterion, { transcript, inline }: Reading): Deferred {
  const words = name.replaceAll("_", " ");
  const about = {
    text: transcript.ending === "answered" ? transcript.text : "",
    reasoning: inline?.reasoning,
  };
  return (graders) =>
    kind === "dimension"
      ? graders.judge("dimension", words, about)
      : graders.judge("statement", `The output shows this quality: ${words}`, about);
}

function askAll(grades: readonly (Grade | Deferred)[], graders: Graders): Promise<Grade[]> {
  return Promise.all(grades.map((each) => (isGrade(each) ? each : each(graders))));
}

/** The grade, or the way to get it if the check must ask the judge or a script. */
function runCheck(check: Check, reading: Reading, run: typeof runKind): Grade | Deferred {
  const { transcript, subject, inline, isSilent } = reading;
  const focus = focusOf(check, transcript);
  if ("missing" in focus) return labelled(check, failed(focus.missing));
  const { text, value } = focus;
  const isAnswer = check.path === undefined && check.field === undefined;
  const reasoning = isAnswer ? inline?.reasoning : undefined;
  const seen: Seen = { text, value, reasoning, transcript, subject, check, compile };
  const grades = kindsIn(check).map((kind) => {
    // The judge also sees what the subject did, so it may have something to go on.
    if (isSilent && isAnswer && kind.reads === "text" && kind.asks !== "judge")
      return failed(EMPTY_ANSWER);
    const expected = check[kind.key];
    return isAnswer && inline !== undefined
      ? runBesideReasoning(run, kind, expected, seen, inline.whole)
      : run(kind, expected, seen);
  });
  return combine(grades, (all) => labelled(check, requireAll(all)));
}

/** Like `runCheck` where there is nobody to ask. */
export function checkLocally(check: Check, transcript: Transcript, subject: string): Grade {
  const grade = runCheck(check, { transcript, subject }, runKind);
  return isGrade(grade) ? grade : unknown("needs a harness");
}

/** Reasoning meets no check, unless the check asks for its tag. It can still break one that forbids. */
function runBesideReasoning(
  run: typeof runKind,
  kind: CheckKind,
  expected: unknown,
  seen: Seen,
  whole: string,
): Grade | Deferred {
  const transcript = { ...seen.transcript, text: whole };
  const onWhole = (): Grade | Deferred =>
    run(kind, expected, { ...seen, transcript, text: whole, reasoning: undefined });
  if (hasReasoningTag(JSON.stringify(expected))) return onWhole();
  const onAnswer = run(kind, expected, seen);
  if (onAnswer !== PASSED || !kind.forbids?.(expected)) return onAnswer;
  const grade = onWhole();
  if (!isGrade(grade) || grade.notes === undefined) return grade;
  return { ...grade, notes: grade.notes.map((note) => `with its reasoning, ${note}`) };
}

function isGrade(grade: Grade | Deferred): grade is Grade {
  return typeof grade !== "function";
}

/** The part of an answer that a check is about. A refused draft is not shown to anyone. */
function focusOf(
  { path, field }: Check,
  { ending, text: answer, files }: Transcript,
): Pick<Seen, "text" | "value"> | { missing: string } {
  const text = path === undefined ? (ending === "answered" ? answer : "") : files?.[path];
  if (typeof text !== "string") return { missing: "does not exist" };
  if (field === undefined) return { text };
  const document = parseJson(unfenced(text));
  if (document === undefined) return { missing: "is not JSON" };
  const value = atPointer(document, field);
  if (value === undefined) return { missing: "is missing" };
  return { text: typeof value === "string" ? value : JSON.stringify(value), value };
}

/** Names the file or field that a miss is in, and adds the check's own comment. */
function labelled({ path, field, comment }: Check, grade: Grade): Grade {
  if (grade === PASSED || grade.notes === undefined) return grade;
  const place = [path, field]
    .filter((part) => part !== undefined && part !== "")
    .map((part) => `${part} `)
    .join("");
  const inWords = (note: string): string =>
    comment && grade.score === 0
      ? `not met: ${shorten(comment, 200)} (${place}${note})`
      : `${place}${note}`;
  return { ...grade, notes: grade.notes.map(inWords) };
}

function atPointer(document: unknown, pointer: string): unknown {
  return pointerKeys(pointer).reduce<unknown>((parent, key) => {
    const holds =
      typeof parent === "object" &&
      parent !== null &&
      Object.prototype.propertyIsEnumerable.call(parent, key);
    return holds ? (parent as Record<string, unknown>)[key] : undefined;
  }, document);
}
