// A skill's own evals and trigger sets, as suites that a model or an agent runs.

import { dirname, join, posix } from "node:path";
import type { RunnerConfig } from "../../domain/settings.js";
import { describeProblem, HarnessError } from "../../errors.js";
import type { Draft } from "../../harness/import/draft.js";
import { type DraftCase, isAgentCheck, renderSuite } from "../../harness/import/draft.js";
import { Folder } from "../../harness/import/folder.js";
import { translate } from "../../harness/import/translate.js";
import { slugify } from "../../harness/import/values.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { readInput } from "../../platform/files.js";
import { folderOf, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { plural, someOf, unique } from "../../platform/words.js";

import type { Setup } from "./place.js";
import type { Starter } from "./starter.js";
import { everythingIn, type Survey } from "./survey.js";

/** One starter for each file of tests that belongs to a skill, and that `runner` can run. */
export function evalStarters(setup: Setup, survey: Survey, runner: RunnerConfig): Starter[] {
  const starters: Starter[] = [];
  const files = survey.importable.filter((path) => !/promptfooconfig|case\.yaml$|\.md$/.test(path));
  for (const file of files) {
    const draft = importFile(setup, file);
    if (draft === undefined || draft.format === "promptfoo") continue;
    const skill = findSkill(file, draft, survey.skills.subjects);
    const cases = draft.cases.flatMap((each) => runnable(each, runner) ?? []);
    if (skill === undefined || cases.length === 0) continue;

    const what = draft.format === "triggers" ? "triggers" : "evals";
    const stem = `${slugify(posix.basename(folderOf(skill))) || "skill"}-${what}`;
    const isTaken = starters.some((other) => other.name === stem);
    const name = isTaken ? `${stem}-${starters.length + 1}` : stem;
    const id = `${name}-v1`;
    const text = renderSuite({ ...draft, cases }, { id, kind: "regression", origin: file });
    const match = [literal(skill), ...testsIn(skill, survey.importable).map((glob) => `!${glob}`)];
    const needsJudge = cases.some(({ checks }) => checks?.some((check) => "judge" in check));
    const suite = { id, text, origin: file, needsJudge };
    starters.push({ name, match, subjects: [skill], runner, suite });
    setup.notes.push(describeImport(file, draft, cases));
  }
  return starters;
}

function importFile({ repository: { root }, notes }: Setup, file: string): Draft | undefined {
  const path = join(root, file);
  try {
    return translate(file, readInput(path, file), new Folder(dirname(path), root));
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    notes.push(...error.problems.map(describeProblem));
    return undefined;
  }
}

/** A finished case, less the checks that the runner gives nothing to read. */
function runnable(draft: DraftCase, runner: RunnerConfig): DraftCase | undefined {
  const isAgent = traitsOf(runner).picksSkills;
  // A chat model is always given the skill, so a prompt that should not load it tests nothing.
  const isOffTopic = !isAgent && draft.checks?.some((check) => check.skill_used === false);
  const checks = draft.checks?.filter((check) => isAgent || !isAgentCheck(check));
  return draft.todo === undefined && !isOffTopic && checks?.length
    ? { ...draft, checks }
    : undefined;
}

/** The skill whose folder holds the file, or else the one that the file or its folder names. */
function findSkill(file: string, { title }: Draft, skills: readonly string[]): string | undefined {
  const around = foldersAround(file).map((folder) => posix.join(folder, "SKILL.md"));
  const names = [title, posix.basename(folderOf(file))];
  return (
    around.find((skill) => skills.includes(skill)) ??
    skills.find((skill) => names.includes(posix.basename(folderOf(skill)))) ??
    (skills.length === 1 && title === undefined ? skills[0] : undefined)
  );
}

/** Globs for the tests inside a skill. They hold the answers, so its runner must not get them. */
function testsIn(skill: string, files: readonly string[]): string[] {
  const home = folderOf(skill);
  return unique(
    files
      .filter((file) => home === "" || isUnder(file, home))
      .map((file) => (folderOf(file) === home ? literal(file) : everythingIn(folderOf(file)))),
  );
}

function describeImport(file: string, draft: Draft, kept: readonly DraftCase[]): string {
  const checkCounts = new Map(kept.map(({ id, checks }) => [id, checks?.length]));
  const lost = [
    ...draft.cases.flatMap(({ id, checks }) => {
      if (!checkCounts.has(id)) return `case ${id}`;
      return checkCounts.get(id) === checks?.length
        ? []
        : `the checks of case ${id} that need an agent`;
    }),
    ...draft.untranslated.map(({ what }) => what),
  ];
  const without = lost.length > 0 ? `, without ${someOf(lost, 10)}` : "";
  return `${file} gave ${plural(kept.length, "test")}${without}.`;
}
