// The targets and suites of a new harness: starter tests that today's files pass, and skills' evals.

import { readFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { parseDocument, type YAMLMap, type YAMLSeq } from "yaml";
import type * as z from "zod";
import type { RunnerConfig } from "../../domain/settings.js";
import { isPart, patternFor } from "../../domain/subject.js";
import { onlyForbids } from "../../domain/suite.js";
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
import { testSchema } from "../../harness/parse-suite.js";
import { checkLocally } from "../../measure/checks/grade.js";
import { isWithheld } from "../../measure/checks/kinds/endings.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { unique } from "../../platform/collections.js";
import { oneLine } from "../../platform/escape.js";
import { packagePath, readInput } from "../../platform/files.js";
import { asText, fileText, withLf } from "../../platform/formats/decode.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { folderOf, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { plural, someOf } from "../../platform/words.js";
import { agentFileKind } from "../../subjects/agent-files.js";
import { resourcesOf } from "../../subjects/loads.js";
import { readSubjectText } from "../../subjects/matching.js";
import { readThrough } from "../../subjects/paths.js";
import { isPromptYaml, readCaseFile } from "../../subjects/prompt/messages.js";
import { pulledIn } from "../../subjects/pulled-in.js";
import { ignoredAmong, type Setup } from "./files.js";
import { everythingIn, type Group, type Survey } from "./survey.js";

export interface DraftedSuites {
  /** Each has one regression suite. `origin` is the file of tests that a model or an agent runs. */
  targets: { name: string; match: string[]; subjects: string[]; suite: string; origin?: string }[];
  /** The suites, and the files of their cases, by their names in the suites' folder. */
  files: Map<string, string | Buffer>;
  /** The tests that one of today's files fails. */
  flaws: Flaw[];
  /** What the files of tests hold, and the harness does not run. `case` is null for a whole file. */
  todo: { file: string; case: string | null; why: string }[];
  /** Globs for the skills that those may belong to, and for those that have only a trigger set. */
  partlyTested: string[];
  needsJudge: boolean;
}

interface Flaw {
  path: string;
  test: string;
  reason: string;
}

export async function draftSuites(
  setup: Setup,
  survey: Survey,
  runner: RunnerConfig | undefined,
): Promise<DraftedSuites> {
  const empty = { targets: [], files: new Map(), flaws: [], todo: [], partlyTested: [] };
  const drafted: DraftedSuites = { ...empty, needsJudge: false };
  for (const name of ["skills", "prompts", "strings"] as const)
    if (survey[name].globs.length > 0)
      await addStarters(drafted, name, survey[name], setup.snapshot);
  const [triggered, evaluated]: [string[], string[]] = [[], []];
  for (const file of survey.importable) {
    let draft: Draft | undefined;
    try {
      draft = importFile(setup, file);
      await addEvals(drafted, setup, survey, { ...draft, file, runner });
    } catch (error) {
      if (!(error instanceof LeftOut)) throw error;
      drafted.todo.push({ file, case: null, why: error.message });
    }
    if (isPromptYaml(file)) continue;
    const skill = findSkill(file, draft?.title, survey);
    const globs = skill === undefined ? survey.skills.globs : [literal(skill)];
    if (draft?.format === "triggers") triggered.push(...globs);
    else (drafted.todo.at(-1)?.file === file ? drafted.partlyTested : evaluated).push(...globs);
  }
  // A trigger set tests only the description.
  drafted.partlyTested.push(...triggered.filter((glob) => !evaluated.includes(glob)));
  return drafted;
}

/**
 * A file that fails a test today gets a target of its own, where that test rejects only if it gets
 * worse. The other files, and all new ones, are held to every test.
 */
async function addStarters(
  drafted: DraftedSuites,
  name: string,
  { globs, subjects }: Group,
  snapshot: Snapshot,
): Promise<void> {
  const suite = parseDocument(readFileSync(packagePath("templates", "starter-suite.yaml"), "utf8"));
  const tests = suite.getIn(["regression_suite", "tests"]) as YAMLSeq<YAMLMap>;
  tests.items = tests.items.filter((test) => name === "skills" || test.get("id") !== "valid-skill");
  Object.assign(tests.items[0] ?? {}, { spaceBefore: false });
  const add = (target: string, match: string[], matched: string[]): void => {
    const id = `${target}-starter-v1`;
    suite.setIn(["regression_suite", "id"], id);
    drafted.targets.push({ name: target, match, subjects: matched, suite: id });
    drafted.files.set(`${id}.yaml`, suite.toString({ lineWidth: 0 }));
  };

  const all = testSchema.array().parse(tests.toJSON());
  const required = all.filter((test) => test.must_pass !== false);
  const found = await Promise.all(subjects.map((each) => findFlaws(required, each, snapshot)));
  const flawed = subjects.filter((_subject, at) => found[at]?.length);
  const sound = subjects.filter((subject) => !flawed.includes(subject));
  const exempt = flawed.map(patternFor);
  const own = globs.filter((glob) => !exempt.includes(glob));
  const excluded = exempt.filter((glob) => !globs.includes(glob)).map((glob) => `!${glob}`);
  if (own.some((glob) => !glob.startsWith("!"))) add(name, [...own, ...excluded], sound);
  for (const test of tests.items)
    if (found.flat().some((flaw) => flaw.test === test.get("id"))) test.set("must_pass", false);
  if (flawed.length > 0) add(`${name}-to-fix`, exempt, flawed);
  drafted.flaws.push(...found.flat());
}

type Test = z.output<typeof testSchema>;

/** What a subject fails, and what its resources and imports fail of the tests that read them. */
async function findFlaws(
  tests: readonly Test[],
  subject: string,
  snapshot: Snapshot,
): Promise<Flaw[]> {
  if (isPart(subject))
    return flawsIn(subject, (await readSubjectText(snapshot, subject)) ?? "", tests);
  const bytes = await readThrough(snapshot, subject);
  if (bytes === undefined) return [];
  const flaws = flawsIn(subject, fileText(bytes), tests);
  const root = { path: subject, kind: agentFileKind(subject), targets: [] };
  const { files } = await pulledIn(snapshot, subject, root.kind, await resourcesOf(root, snapshot));
  const forbidding = tests.filter(({ checks = [] }) => checks.every(onlyForbids));
  for (const path of files.keys()) {
    const content = await snapshot.read(path);
    const text = content === undefined || content === bytes ? null : asText(content);
    if (text?.trim()) flaws.push(...flawsIn(path, withLf(text), forbidding));
  }
  return flaws;
}

function flawsIn(path: string, text: string, tests: readonly Test[]): Flaw[] {
  const transcript = { ending: "answered", text } as const;
  return tests.flatMap(({ id: test, checks = [] }) => {
    if (isWithheld(transcript)) return [{ path, test, reason: "is empty" }];
    const misses = checks.flatMap((check) => checkLocally(check, transcript, path).notes ?? []);
    // A miss would quote the credential that it found.
    const reason = checks[0]?.comment ? `not met: ${checks[0].comment}` : misses.join("; ");
    return misses.length === 0 ? [] : [{ path, test, reason }];
  });
}

function importFile({ repository: { root } }: Setup, file: string): Draft {
  const path = join(root, file);
  const elsewhere = "only `frostgate import` reads this format";
  if (/promptfooconfig|case\.yaml$|\.md$/.test(file) || isPromptYaml(file)) leaveOut(elsewhere);
  try {
    const draft = translate(file, readInput(path, file), new Folder(dirname(path), root));
    return draft.format === "promptfoo" ? leaveOut(elsewhere) : draft;
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return leaveOut(error.problems.map(describeProblem).join(" ") || error.message);
  }
}

/** Adds what the runner can run of a skill's tests, and notes how much that is. */
async function addEvals(
  drafted: DraftedSuites,
  setup: Setup,
  survey: Survey,
  { file, runner, ...draft }: Draft & { file: string; runner: RunnerConfig | undefined },
): Promise<void> {
  const skill = findSkill(file, draft.title, survey) ?? leaveOut("it names no skill");
  const hasWorkspace =
    traitsOf(runner ?? leaveOut("it needs --model or --agent")).reads === "workspace";
  const fitted = await fitCases(setup.repository.root, draft.cases, hasWorkspace);
  const cases = fitted.filter(({ isRunnable }) => isRunnable).map(withTodoAsComment);
  if (cases.length === 0)
    leaveOut(someOf(unique(fitted.flatMap((each) => each.todo ?? []))) || "it has no case");
  for (const { id, todo: why } of fitted) if (why) drafted.todo.push({ file, case: id, why });

  const what = draft.format === "triggers" ? "triggers" : "evals";
  const stem = `${slugify(posix.basename(folderOf(skill))) || "skill"}-${what}`;
  const isTaken = drafted.targets.some((other) => other.name === stem);
  const name = isTaken ? `${stem}-${drafted.targets.length + 1}` : stem;
  const naming = { id: `${name}-v1`, kind: "regression", origin: file, hasWorkspace } as const;
  const { text, files } = renderSuite({ ...draft, cases }, naming);
  const unfinished = fitted.flatMap(({ id, todo, isRunnable }) =>
    isRunnable ? [] : `# todo: case ${oneLine(`${id} is left out, since ${todo}`)}.\n`,
  );
  const match = [literal(skill), ...testsIn(skill, survey.importable).map((glob) => `!${glob}`)];
  drafted.targets.push({ name, match, subjects: [skill], suite: naming.id, origin: file });
  drafted.files.set(`${naming.id}.yaml`, unfinished.join("") + text);
  for (const [path, bytes] of files) drafted.files.set(path, bytes);
  drafted.needsJudge ||= cases.some(({ checks }) => checks?.some((check) => "judge" in check));
  const lost = draft.untranslated.map((loss) => loss.what);
  const without = lost.length > 0 ? `, without ${someOf(lost, 10)}` : "";
  setup.notes.push(`${file} gave ${plural(cases.length, "test")}${without}.`);
}

/** Each case as far as it can be frozen and run. A chat model has no workspace. */
async function fitCases(
  root: string,
  cases: DraftCase[],
  hasWorkspace: boolean,
): Promise<DraftCase[]> {
  const filesOf = ({ files = [], fixture = new Map() }: DraftCase): [string, Buffer][] => [
    ...files.map((path): [string, Buffer] => [path, readInput(join(root, path), path)]),
    ...fixture,
  ];
  const paths = cases.flatMap((each) => filesOf(each).map(([path]) => path));
  const ignored = await ignoredAmong(root, unique(paths));
  return cases.map((draft) => {
    const { setup, checks: all = [], todo, isRunnable } = draft;
    const without = (why: string): DraftCase => ({ ...draft, todo: why, isRunnable: false });
    const files = filesOf(draft);
    const [unfrozen] = files.find(([path]) => ignored.includes(path)) ?? [];
    if (unfrozen !== undefined) return without(`git ignores its file ${unfrozen}`);
    if (hasWorkspace || !isRunnable) return draft;
    const checks = all.filter((check) => !isAgentCheck(check));
    // A chat model is always given the skill, so a prompt that should not load it tests nothing.
    const isOffTopic = all.some((check) => check.skill_used === false);
    const hasOtherFiles = files.some(([path, bytes]) => !readCaseFile(path, bytes));
    if (setup || hasOtherFiles || isOffTopic || checks.length === 0)
      return without("it needs --agent");
    const lost = checks.length < all.length ? "some of its checks need --agent" : undefined;
    return { ...draft, checks, todo: todo ?? lost };
  });
}

/** The key would stop the suite from loading, and the checks that are left are worth running. */
function withTodoAsComment({ todo, ...draft }: DraftCase): DraftCase {
  if (todo === undefined) return draft;
  return { ...draft, comment: [`todo: ${todo}.`, draft.comment ?? []].flat().join("\n") };
}

/** The skill whose folder holds the file, or else the nearest one that the file or its folder names. */
function findSkill(file: string, title: string | undefined, survey: Survey): string | undefined {
  const skills = survey.skills.subjects;
  const named = [title ?? "", posix.basename(folderOf(file))].flatMap((name) =>
    skills.filter((skill) => slugify(posix.basename(folderOf(skill))) === (slugify(name) || null)),
  );
  for (const folder of foldersAround(file)) {
    const [own, near] = [
      posix.join(folder, "SKILL.md"),
      named.find((each) => isUnder(each, folder)),
    ];
    // A skill at the root holds every file, also the tests of other skills.
    if (skills.includes(own) && (folder !== "" || !near)) return own;
    if (near) return near;
  }
  return skills.length === 1 && title === undefined ? skills[0] : undefined;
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
