import { posix, resolve } from "node:path";
import { inHarness, SETTINGS_FILES } from "../../domain/harness.js";
import { HarnessError } from "../../errors.js";
import type { ProjectOptions } from "../../measure/options.js";
import { type Repository, withRepository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { readWorktree } from "../../platform/git/worktree.js";
import { folderOf } from "../../platform/globs.js";
import { plural, someOf } from "../../platform/words.js";
import { type AgentFile, listAgentFiles } from "../../subjects/loads.js";
import { loadHarness } from "../project/harness.js";
import { cwdOf } from "../project/project.js";
import { type ApproverOptions, findApprovers } from "./approvers.js";
import { evalStarters, type ModelOptions, parseModels } from "./evals.js";
import { harnessFiles, writeNew } from "./files.js";
import { addGithub, type Github, type GithubOptions, planGithub } from "./github.js";
import { chooseFolder, existingPart, SCHEMAS_FOLDER } from "./place.js";
import { type Flaw, startersFor } from "./starter.js";
import { everythingIn, surveyPaths } from "./survey.js";

export interface InitOptions
  extends Pick<ProjectOptions, "cwd" | "base" | "harness">,
    ApproverOptions,
    ModelOptions,
    GithubOptions {
  /** The harness's folder. Default: the repository's root, or a subfolder if that is taken. */
  dir?: string | undefined;
  /** Globs for more prompts to govern, from the repository's root. */
  match?: readonly string[] | undefined;
  /** Also writes a GitHub Actions workflow. A harness that exists gets only that. */
  github?: boolean | undefined;
}

export interface Initialised {
  /** The harness's folder in the repository. Empty at the root. */
  dir: string;
  /** False when the harness was already there. */
  created: boolean;
  /** From the repository's root, as are all paths here. */
  written: string[];
  targets: { name: string; match: string[]; subjects: string[]; suite: string }[];
  /** What an agent loads, and what happens to a change of each. */
  agent_files: AgentFile[];
  approvers: string[];
  /** What today's files fail. These tests reject only a change that makes them worse. */
  flaws: Flaw[];
  /** Tests in other formats, which `import` can read. */
  importable: string[];
  notes: string[];
  github: Github | null;
}

/** Drafts a harness for the skills and prompts in a repository. It freezes and overwrites nothing. */
export async function init(options: InitOptions = {}): Promise<Initialised> {
  if (!options.github) refuseUnused(options, ["source", "recorder"], "without --github");
  const named = options.dir ?? options.harness;
  const { folder, rest } = existingPart(resolve(cwdOf(options), named ?? "."));
  return withRepository(folder, async (repository) => {
    const snapshot = await readWorktree(repository);
    const wanted =
      named === undefined
        ? undefined
        : posix.join(repository.layout.prefix, rest).replace(/^\.$/, "");
    const existing = await existingHarness(snapshot, wanted);
    if (existing === undefined) return createHarness(repository, snapshot, wanted ?? "", options);
    if (!options.github) throw alreadyThere(existing);
    refuseUnused(
      options,
      ["match", "model", "agent", "key", "name", "approver"],
      "on a harness that exists",
    );
    const added = await addGithub(repository, snapshot, existing, options);
    return {
      dir: existing,
      created: false,
      targets: [],
      agent_files: [],
      approvers: [],
      flaws: [],
      importable: [],
      ...added,
    };
  });
}

async function createHarness(
  repository: Repository,
  snapshot: Snapshot,
  wanted: string,
  options: InitOptions,
): Promise<Initialised> {
  const { root } = repository;
  const models = parseModels(options);
  const { dir, notes: placeNotes } = await chooseFolder(root, wanted);
  const survey = surveyPaths([...(await snapshot.list()).keys()], options.match ?? []);
  const skills = await startersFor("skills", survey.skills, snapshot);
  const prompts = await startersFor("prompts", survey.prompts, snapshot);
  const evals = models && evalStarters(root, survey, models.runner);
  const starters = [...skills.starters, ...prompts.starters, ...(evals?.starters ?? [])];
  const { approvers, notes: keyNotes } = await findApprovers(cwdOf(options), options);
  const github = options.github ? await planGithub(repository, dir, options) : undefined;

  const judgesRisk = options.model !== undefined;
  const settings = {
    version: "1.0.0",
    targets: starters.map(({ name, match, suite, runner }) => ({
      name,
      match,
      regressions: [suite.id],
      runner,
      attempts: runner && "auto",
    })),
    runner: { type: "template" },
    check_resources: true,
    judge: judgesRisk || evals?.needsJudge ? models?.judge : undefined,
    core: survey.core.length > 0 ? survey.core : undefined,
    protected: [everythingIn(inHarness(dir, SCHEMAS_FOLDER)), ...(github?.protected ?? [])],
    ignore: ["**", ...[...survey.watched, ...(github?.watched ?? [])].map((glob) => `!${glob}`)],
    not_loaded: survey.notLoaded.length > 0 ? survey.notLoaded : undefined,
    known_change_types: starters.map(({ name }) => `${name}/edit`),
    approvers,
    keep_approvals: true,
    notify: { url_env: "FROSTGATE_WEBHOOK_URL" },
    archive: github?.archive,
  };
  const own = harnessFiles(dir, settings, starters, { people: approvers.length, judgesRisk });
  const files = new Map([...own.files, ...(github?.files ?? [])]);
  const drafted = await snapshot.withFiles(files);
  const agentFiles = await listAgentFiles((await loadHarness(drafted, dir)).harness, drafted);
  writeNew(root, files);

  const subjects = [...survey.skills.subjects, ...survey.prompts.subjects];
  return {
    dir,
    created: true,
    written: [...files.keys()],
    targets: starters.map(({ name, match, subjects, suite }) => ({
      name,
      match,
      subjects,
      suite: suite.id,
    })),
    agent_files: agentFiles,
    approvers: approvers.map(({ name }) => name),
    flaws: [...skills.flaws, ...prompts.flaws],
    importable: survey.importable.filter((path) => !evals?.imported.includes(path)),
    notes: [
      ...placeNotes,
      ...keyNotes,
      ...own.notes,
      ...(evals?.notes ?? []),
      ...modelNotes(options, evals?.starters.length ?? 0),
      ...(github?.notes ?? []),
      ...(await baseNotes(repository, subjects, options)),
    ],
    github: github?.summary ?? null,
  };
}

function modelNotes({ model, agent }: ModelOptions, suites: number): string[] {
  const notes: string[] = [];
  if ((model ?? agent) !== undefined && suites === 0)
    notes.push(
      `No skill has tests that ${agent ?? model} can run. Before you freeze, write a suite and add a target with that runner.`,
    );
  if (model !== undefined)
    notes.push(
      "high-risk-gate also asks the judge about each change, so `evaluate` needs --all and the model's key.",
    );
  return notes;
}

/** Any harness, unless the user named a folder for another. */
async function existingHarness(
  snapshot: Snapshot,
  wanted: string | undefined,
): Promise<string | undefined> {
  const found: string[] = [];
  for (const file of await snapshot.find(SETTINGS_FILES)) {
    // Other tools use that name too.
    if (/^\W*harness\W*:/m.test(String(await snapshot.read(file)))) found.push(folderOf(file));
  }
  return wanted
    ? found.find((dir) => dir === wanted)
    : found.toSorted((a, b) => a.length - b.length)[0];
}

function refuseUnused(
  options: InitOptions,
  keys: readonly (keyof InitOptions)[],
  when: string,
): void {
  const given = keys.find((key) => options[key]);
  if (given === undefined) return;
  throw new HarnessError("USAGE", {
    message: `--${given} has no effect ${when}.`,
    hint: "Leave it out.",
  });
}

function alreadyThere(dir: string): HarnessError {
  return new HarnessError("CONFLICT", {
    message: `There is already a harness in ${dir || "the repository's root"}, and it was left as it is.`,
    hint: "`frostgate validate` shows it, and `frostgate init --github` adds a workflow for it. For a second one, name a new folder. To draft it again before it is frozen, delete its files.",
  });
}

/** What would make the first verdict a surprise. */
async function baseNotes(
  repository: Repository,
  subjects: readonly string[],
  options: InitOptions,
): Promise<string[]> {
  if (subjects.length === 0)
    return [
      "No skill or prompt was found. Before you freeze, put globs for yours in the targets' `match`.",
    ];
  const name = options.base ?? repository.defaultBranch();
  const [base, head] = await Promise.all([
    name === undefined ? undefined : repository.find(name),
    repository.find("HEAD"),
  ]);
  const committed = await base?.snapshot.list(subjects);
  const absent = subjects.filter((path) => !committed?.has(path));
  return [
    ...(base && head?.commit !== base.commit
      ? [`A harness is read from ${base.name}. Freeze it there, or merge it before you evaluate.`]
      : []),
    ...(absent.length > 0
      ? [
          `Commit ${plural(absent.length, "file")} first, or the first evaluation takes them for new ones: ${someOf(absent)}.`,
        ]
      : []),
  ];
}
