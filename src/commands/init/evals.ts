// A skill's own evals and trigger sets, as suites that a model or an agent runs.
import { dirname, join, posix } from "node:path";
import type { RunnerConfig } from "../../domain/settings.js";
import { describeProblem, HarnessError } from "../../errors.js";
import {
  type Draft,
  type DraftCase,
  isAgentCheck,
  renderSuite,
} from "../../harness/import/draft.js";
import { Folder } from "../../harness/import/folder.js";
import { translate } from "../../harness/import/translate.js";
import { LeftOut, leaveOut, slugify } from "../../harness/import/values.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { oneLine } from "../../platform/escape.js";
import { readInput } from "../../platform/files.js";
import { folderOf, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { plural, someOf, unique } from "../../platform/words.js";
import { readCaseFile } from "../../subjects/prompt/messages.js";
import type { Setup } from "./place.js";
import type { Starter } from "./starter.js";
import { everythingIn, type Survey } from "./survey.js";

/** Something of a file of tests that the harness does not run. */
export interface Todo {
  file: string;
  /** Null for the whole file. */
  case: string | null;
  why: string;
}

/** One starter for each file of tests that belongs to a skill, and all that those leave undone. */
export function evalStarters(
  setup: Setup,
  survey: Survey,
  runner: RunnerConfig | undefined,
): { starters: Starter[]; todo: Todo[]; partlyTested: string[] } {
  const starters: Starter[] = [];
  const todo: Todo[] = [];
  const partlyTested = new Set<string>();
  for (const file of survey.importable) {
    try {
      const draft = importFile(setup, file);
      const skill = findSkill(file, draft, survey.skills.subjects) ?? leaveOut("it names no skill");
      const hasWorkspace = runner !== undefined && traitsOf(runner).reads === "workspace";
      const fitted = draft.cases.map((each) => (hasWorkspace ? each : withoutAgent(each)));
      // A trigger set tests only the description.
      if (draft.format !== "triggers" && (!runner || fitted.some((each) => each.todo)))
        partlyTested.add(skill);
      if (runner === undefined) leaveOut("it needs --model or --agent");
      const cases = fitted.filter(({ isRunnable }) => isRunnable).map(withTodoAsComment);
      if (cases.length === 0)
        leaveOut(someOf(unique(fitted.flatMap((each) => each.todo ?? []))) || "it has no case");
      for (const { id, todo: why } of fitted) if (why) todo.push({ file, case: id, why });

      const what = draft.format === "triggers" ? "triggers" : "evals";
      const stem = `${slugify(posix.basename(folderOf(skill))) || "skill"}-${what}`;
      const isTaken = starters.some((other) => other.name === stem);
      const name = isTaken ? `${stem}-${starters.length + 1}` : stem;
      const id = `${name}-v1`;
      const naming = { id, kind: "regression", origin: file, hasWorkspace } as const;
      const { text, files } = renderSuite({ ...draft, cases }, naming);
      const unfinished = fitted.flatMap(({ id, todo, isRunnable }) =>
        isRunnable ? [] : `# todo: case ${oneLine(`${id} is left out, since ${todo}`)}.\n`,
      );
      const match = [
        literal(skill),
        ...testsIn(skill, survey.importable).map((glob) => `!${glob}`),
      ];
      const needsJudge = cases.some(({ checks }) => checks?.some((check) => "judge" in check));
      const suite = { id, text: unfinished.join("") + text, files, origin: file, needsJudge };
      starters.push({ name, match, subjects: [skill], runner, suite });
      setup.notes.push(describeImport(file, draft, cases));
    } catch (error) {
      if (!(error instanceof LeftOut)) throw error;
      todo.push({ file, case: null, why: error.message });
    }
  }
  return { starters, todo, partlyTested: [...partlyTested] };
}

function importFile({ repository: { root } }: Setup, file: string): Draft {
  const path = join(root, file);
  const elsewhere = "only `frostgate import` reads this format";
  if (/promptfooconfig|case\.yaml$|\.md$/.test(file)) leaveOut(elsewhere);
  try {
    const draft = translate(file, readInput(path, file), new Folder(dirname(path), root));
    return draft.format === "promptfoo" ? leaveOut(elsewhere) : draft;
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return leaveOut(error.problems.map(describeProblem).join(" ") || error.message);
  }
}

/** The case as far as a chat model can run it. */
function withoutAgent(draft: DraftCase): DraftCase {
  const { setup, fixture, checks: all = [], todo, isRunnable } = draft;
  const checks = all.filter((check) => !isAgentCheck(check));
  // A chat model is always given the skill, so a prompt that should not load it tests nothing.
  const isOffTopic = all.some((check) => check.skill_used === false);
  const hasOtherFiles = [...(fixture ?? [])].some(([name, bytes]) => !readCaseFile(name, bytes));
  if (isRunnable && (setup || hasOtherFiles || isOffTopic || checks.length === 0))
    return { ...draft, todo: "it needs --agent", isRunnable: false };
  const lost = checks.length < all.length ? "some of its checks need --agent" : undefined;
  return { ...draft, checks, todo: todo ?? lost };
}

/** The key would stop the suite from loading, and the checks that are left are worth running. */
function withTodoAsComment({ todo, ...draft }: DraftCase): DraftCase {
  if (todo === undefined) return draft;
  return { ...draft, comment: [`todo: ${todo}.`, draft.comment ?? []].flat().join("\n") };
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

function describeImport(file: string, { untranslated }: Draft, kept: readonly DraftCase[]): string {
  const lost = untranslated.map(({ what }) => what);
  const without = lost.length > 0 ? `, without ${someOf(lost, 10)}` : "";
  return `${file} gave ${plural(kept.length, "test")}${without}.`;
}
