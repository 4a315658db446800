import { existsSync, realpathSync } from "node:fs";
import { dirname, posix, relative, resolve } from "node:path";
import { inHarness, SETTINGS_FILES } from "../../domain/harness.js";
import type { RunnerConfig } from "../../domain/settings.js";
import { splitName } from "../../domain/subject.js";
import { badUsage, HarnessError } from "../../errors.js";
import { cwdOf, type ProjectOptions } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { writeNew } from "../../platform/files.js";
import { withRepository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { readWorktree } from "../../platform/git/worktree.js";
import { folderOf } from "../../platform/globs.js";
import { plural, quote, someOf } from "../../platform/words.js";
import { type AgentFile, listAgentFiles } from "../../subjects/loads.js";
import { loadHarness } from "../project/project.js";
import { type ApproverOptions, findApprovers } from "./approvers.js";
import { chooseFolder, draftFiles, SCHEMAS_FOLDER, type Setup } from "./files.js";
import { addGithub, type Github, type GithubOptions, planGithub, WORKFLOWS } from "./github.js";
import { type DraftedSuites, draftSuites } from "./suites.js";
import { everythingIn, surveyRepository } from "./survey.js";

export interface InitOptions
  extends Pick<ProjectOptions, "cwd" | "base" | "harness">,
    ApproverOptions,
    GithubOptions {
  /** The harness's folder. Default: the repository's root, or a subfolder if that is taken. */
  dir?: string | undefined;
  /** Globs for more prompts to govern, from the repository's root. */
  match?: readonly string[] | undefined;
  /** "anthropic:MODEL" or "openai:MODEL": the judge, which also runs each skill's evals. */
  model?: string | undefined;
  /** "claude-code:MODEL" or "codex:MODEL", to run each skill's evals and trigger sets instead. */
  agent?: string | undefined;
  /** Also writes a GitHub Actions workflow. A harness that exists gets only that. */
  github?: boolean | undefined;
}

export interface Initialised extends Pick<DraftedSuites, "targets" | "flaws" | "todo"> {
  /** The harness's folder in the repository. Empty at the root. */
  dir: string;
  /** False when the harness was already there. */
  created: boolean;
  /** From the repository's root, as are all paths here. */
  written: string[];
  /** What an agent loads, and what happens to a change of each. */
  agent_files: AgentFile[];
  approvers: string[];
  /** Tests in other formats, which `import` can read. */
  importable: string[];
  notes: string[];
  github: Github | null;
}

/** Drafts a harness for the skills and prompts in a repository. It freezes and overwrites nothing. */
export async function init(options: InitOptions = {}): Promise<Initialised> {
  if (!options.github) refuseUnused(options, ["source", "recorder"], "without --github");
  const named = options.dir ?? options.harness;
  const place = resolve(cwdOf(options), named ?? ".");
  let folder = place;
  while (!existsSync(folder)) folder = dirname(folder);
  return withRepository(realpathSync(folder), async (repository) => {
    const snapshot = await readWorktree(repository);
    const setup: Setup = { repository, snapshot, cwd: cwdOf(options), files: new Map(), notes: [] };
    const wanted = named
      ? posix.join(repository.layout.prefix, relative(folder, place)).replace(/^\.$/, "")
      : "";
    const existing = await existingHarness(snapshot, wanted);
    const result =
      existing === undefined
        ? await createHarness(setup, await chooseFolder(setup, wanted), options)
        : await extendHarness(setup, existing, options);
    return { ...result, written: [...setup.files.keys()], notes: setup.notes };
  });
}

type Outcome = Omit<Initialised, "written" | "notes">;

async function extendHarness(setup: Setup, dir: string, options: InitOptions): Promise<Outcome> {
  if (!options.github)
    throw new HarnessError("CONFLICT", {
      message: `There is already a harness in ${dir || "the repository's root"}, and it was left as it is.`,
      hint: "`frostgate validate` shows it, and `frostgate init --github` adds a workflow for it. For a second one, name a new folder. To draft it again before it is frozen, delete its files.",
    });
  const forNew = ["match", "model", "agent", "key", "name", "approver"] as const;
  refuseUnused(options, forNew, "on a harness that exists");
  const empty = {
    targets: [],
    agent_files: [],
    approvers: [],
    flaws: [],
    importable: [],
    todo: [],
  };
  return { dir, created: false, ...empty, github: await addGithub(setup, dir, options) };
}

async function createHarness(setup: Setup, dir: string, options: InitOptions): Promise<Outcome> {
  const { repository, snapshot, notes } = setup;
  const model = parseModel(options.model, "model", Object.values(PROVIDERS));
  const agent = parseModel(options.agent, "agent", Object.keys(PROVIDERS));
  const runner = agent ?? model;
  // Without a model of its own, the judge is the agent's.
  const judge = model ?? (agent && { ...agent, type: PROVIDERS[agent.type] });
  const approvers = await findApprovers(setup, options);
  const survey = await surveyRepository(setup, options.match ?? []);
  const { targets, files, flaws, todo, partlyTested, needsJudge } = await draftSuites(
    setup,
    survey,
    runner,
  );
  const imported = targets.flatMap(({ origin }) => origin ?? []);
  if (runner && imported.length === 0)
    notes.push(
      `No skill has tests that ${options.agent ?? options.model} can run. Before you freeze, write a suite and add a target for it.`,
    );
  if (model || imported.length > 0)
    notes.push(
      "high-risk-gate also asks the model about each change, so `evaluate` needs --all and the model's key.",
    );
  const github = options.github ? await planGithub(setup, dir, options) : undefined;

  const settings = {
    version: "1.0.0",
    runner: runner ?? TEMPLATE,
    judge: model || needsJudge ? judge : undefined,
    targets: targets.map(({ name, match, suite, origin }) => ({
      name,
      match,
      regressions: [suite],
      runner: runner && origin === undefined ? TEMPLATE : undefined,
    })),
    core: survey.core.length > 0 ? survey.core : undefined,
    protected: [everythingIn(inHarness(dir, SCHEMAS_FOLDER)), ...(github?.paths ?? [])],
    ignore: [
      "**",
      ...[...survey.watched, ...(github ? [WORKFLOWS] : [])].map((glob) => `!${glob}`),
    ],
    partly_tested: partlyTested.length > 0 ? unique(partlyTested) : undefined,
    not_loaded: survey.notLoaded.length > 0 ? survey.notLoaded : undefined,
    known_change_types: targets.map(({ name }) => `${name}/edit`),
    approvers,
    keep_approvals: true,
    notify: { url_env: "FROSTGATE_WEBHOOK_URL" },
    archive: github?.archive,
  };
  draftFiles(setup, dir, settings, files);
  const drafted = await snapshot.withFiles(setup.files);
  const agentFiles = await listAgentFiles((await loadHarness(drafted, dir)).harness, drafted);
  writeNew(repository.root, setup.files);
  const governed = targets.flatMap(({ subjects }) => subjects.map((name) => splitName(name).path));
  await noteSurprises(setup, unique(governed), options);
  return {
    dir,
    created: true,
    targets,
    agent_files: agentFiles,
    approvers: approvers.map(({ name }) => name),
    flaws,
    importable: survey.importable.filter((path) => !imported.includes(path)),
    todo,
    github: github?.summary ?? null,
  };
}

const TEMPLATE: RunnerConfig = { type: "template" };

/** The API that each agent's models answer on. */
const PROVIDERS: Record<string, string> = { "claude-code": "anthropic", codex: "openai" };

function parseModel(
  spelled: string | undefined,
  noun: string,
  types: readonly string[],
): RunnerConfig | undefined {
  if (spelled === undefined) return undefined;
  const [, type = "", model] = /^([\w-]+):\s*(.+)$/.exec(spelled.trim()) ?? [];
  if (types.includes(type)) return { type, model };
  throw badUsage(
    `${quote(spelled)} names no ${noun}.`,
    `Write --${noun} ${types.map((each) => `${each}:MODEL`).join(" or ")}.`,
  );
}

/** Any harness, unless the user named a folder for another. */
async function existingHarness(snapshot: Snapshot, wanted: string): Promise<string | undefined> {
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
  throw badUsage(`--${given} has no effect ${when}.`, "Leave it out.");
}

/** What would make the first verdict a surprise. */
async function noteSurprises(
  { repository, notes }: Setup,
  subjects: readonly string[],
  options: InitOptions,
): Promise<void> {
  if (subjects.length === 0)
    return void notes.push(
      "No skill or prompt was found. Before you freeze, put globs for yours in the targets' `match`.",
    );
  const name = options.base ?? repository.defaultBranch();
  const base = name === undefined ? undefined : await repository.find(name);
  if (base && (await repository.find("HEAD"))?.commit !== base.commit)
    notes.push(
      `A harness is read from ${base.name}. Freeze it there, or merge it before you evaluate.`,
    );
  const committed = await base?.snapshot.list(subjects);
  const absent = subjects.filter((path) => !committed?.has(path));
  if (absent.length > 0)
    notes.push(
      `Commit ${plural(absent.length, "file")} first, or the first evaluation takes them for new ones: ${someOf(absent)}.`,
    );
}
