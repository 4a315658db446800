// The GitHub Actions workflow, and the settings that make it enforcing.

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { parseDocument, stringify, type YAMLMap, type YAMLSeq } from "yaml";
import type { Settings } from "../../domain/settings.js";
import { badUsage, HarnessError } from "../../errors.js";
import { wasCommitted } from "../../harness/frozen.js";
import type { ProjectOptions } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { assertAbsent, packagePath, readInput, writeNew } from "../../platform/files.js";
import type { Repository } from "../../platform/git/repository.js";
import { withScratchSync } from "../../platform/process.js";
import { sshKeygen } from "../../platform/signing.js";
import { quote, someOf } from "../../platform/words.js";
import { loadHarness } from "../project/project.js";
import { publicKeysIn } from "./approvers.js";
import { ignoredAmong, type Setup } from "./files.js";

export interface GithubOptions extends Pick<ProjectOptions, "base"> {
  /** What the workflow installs: a tarball's file, or "git+URL#COMMIT". Default: this Frostgate. */
  source?: string | undefined;
  /** The recorder's key file, or false for none. Default: a new key. */
  recorder?: string | false | undefined;
}

export interface Github {
  /** The branch whose pull requests are gated. */
  base: string;
  /** The recorder's private key, if one was made. It belongs in the repository's secrets. */
  recorder_key: string | null;
  /** For a harness that is already frozen: the amendment that adds the workflow to it. */
  request: string | null;
}

interface GithubPlan {
  /** The workflow's files, which are frozen with the harness. */
  paths: string[];
  archive: NonNullable<Settings["archive"]>;
  summary: Github;
}

/** Another workflow could read the secrets, or post the status. */
export const WORKFLOWS = ".github/workflows/**";
const WORKFLOW = ".github/workflows/frostgate.yml";
const HOURLY = ".github/workflows/frostgate-hourly.yml";
// Not .tgz or .tar.gz, which many a .gitignore lists. npm tells the compression by the content.
const TARBALL = ".github/frostgate.tar";
const PINNED_COMMIT = /^git\+(https|ssh):\/\/[\w@.:/~-]+#[0-9a-f]{40}([0-9a-f]{24})?$/;

/** `settings` are those of a harness that exists. What they say of the archive stays. */
export async function planGithub(
  setup: Setup,
  dir: string,
  options: GithubOptions,
  settings?: Settings,
): Promise<GithubPlan> {
  const { repository, cwd, files } = setup;
  const shared = settings?.archive;
  const usual = repository.defaultBranch();
  const base = options.base ?? usual ?? "main";
  const tarball = tarballFor(options.source, cwd);
  const source = tarball ? TARBALL : `${options.source}`;
  const values = { BASE: base, HARNESS: dir || ".", SOURCE: source };
  files.set(WORKFLOW, renderWorkflow(values, settings ? secretNames(settings) : []));
  files.set(HOURLY, readFileSync(packagePath("templates", "github-hourly.yml")));
  if (tarball !== undefined) files.set(TARBALL, tarball);
  const paths = [WORKFLOW, HOURLY, ...(tarball ? [TARBALL] : [])];
  assertAbsent(repository.root, files);
  await assertNotIgnored(repository.root, paths);

  const made = shared?.recorder || options.recorder !== undefined ? null : newRecorderKey(setup);
  const keyFile = made ?? options.recorder;
  const recorder = shared?.recorder ?? (keyFile ? publicKeysIn(cwd, keyFile)[0] : undefined);
  const notes = [
    made &&
      `The recorder's private key is in ${made}. Give it to GitHub, keep a copy where no agent can read it, and delete that file. Only its holder can run \`evaluate\` and \`expand\`.`,
    recorder === undefined &&
      "There is no recorder, so anyone who can push to the archive's branch can forge a verdict.",
    usual !== undefined &&
      usual !== base &&
      `GitHub starts the workflow from the default branch. Commit the same ${WORKFLOW} and ${HOURLY} to ${usual} too, and let the environment be used from both ${usual} and ${base}.`,
    `In a public repository, GitHub blocks pull_request_target until you allow it for ${WORKFLOW} under Settings, Actions, Policies.`,
    `Leave the merge queue off for ${base}: the workflow sets no status on a queue's commits.`,
  ];
  setup.notes.push(...notes.filter((note) => typeof note === "string"));
  const { remote = "origin", branch = "frostgate-archive" } = shared ?? {};
  const summary = { base, recorder_key: made, request: null };
  return { paths, archive: { remote, branch, recorder }, summary };
}

/** For a harness that exists. Its settings are not edited: a frozen one changes by amendment. */
export async function addGithub(
  setup: Setup,
  dir: string,
  options: GithubOptions,
): Promise<Github> {
  const { repository, snapshot } = setup;
  const { settings, settingsFile } = (await loadHarness(snapshot, dir)).harness;
  const { paths, archive, summary } = await planGithub(setup, dir, options, settings);
  const changed = {
    protected: unique([...settings.protected, ...paths]),
    ignore: unique([...settings.ignore, `!${WORKFLOWS}`]),
    archive,
  };
  writeNew(repository.root, setup.files);
  if (!(await wasCommitted(repository, dir, options.base))) {
    const lines = Object.entries(changed).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
    setup.notes.unshift(
      ...lines.map((line) => `Before you freeze, set this in ${settingsFile}: ${line}`),
    );
    return summary;
  }
  const file = privatePath(repository, "github-amendment.yaml");
  const root = relative(dirname(file), repository.root);
  const request = {
    id: "github-workflow",
    type: "amendment",
    justification: "Gate pull requests with GitHub Actions, on a shared archive.",
    proposed_addition: changed,
    files: Object.fromEntries(paths.map((path) => [path, { from: join(root, path) }])),
  };
  writeFileSync(file, stringify({ expansion_request: request }, { lineWidth: 0 }));
  return { ...summary, request: relative(setup.cwd, file) };
}

/** The variables that hold the keys of a harness's models, and its webhook. */
function secretNames({ runner, judge, targets, auditors, notify }: Settings): string[] {
  const runners = [runner, judge, ...[...targets, ...auditors].map((each) => each.runner)];
  return [...runners.map((each) => each?.api_key_env), notify?.url_env].filter(
    (name) => typeof name === "string",
  );
}

function renderWorkflow(
  values: Record<"BASE" | "HARNESS" | "SOURCE", string>,
  secrets: readonly string[],
): Buffer {
  const expression = Object.values(values).find((value) => value.includes("${{"));
  if (expression !== undefined)
    throw badUsage(
      `GitHub would read ${quote(expression)} as an expression.`,
      "Choose another name.",
    );
  const workflow = parseDocument(
    readFileSync(packagePath("templates", "github-workflow.yml"), "utf8"),
  );
  for (const [name, value] of Object.entries(values)) workflow.setIn(["env", name], value);
  for (const event of ["pull_request_target", "push"])
    workflow.setIn(["on", event, "branches", 0], values.BASE.replace(/[+!]/g, "\\$&"));
  const steps = workflow.getIn(["jobs", "evaluate", "steps"]) as YAMLSeq<YAMLMap>;
  const env = steps.items.at(-1)?.get("env") as YAMLMap;
  for (const name of secrets) if (!env.has(name)) env.set(name, `\${{ secrets.${name} }}`);
  return Buffer.from(workflow.toString({ lineWidth: 0, flowCollectionPadding: false }));
}

/** Undefined for a source that the workflow fetches itself. */
function tarballFor(source: string | undefined, cwd: string): Buffer | undefined {
  if (source === undefined) return packRunningCopy();
  if (PINNED_COMMIT.test(source) && !/\/\/[^/]*:[^/]*@/.test(source)) return undefined;
  const isFile = /\.(tgz|tar\.gz)$/.test(source) && !source.includes("://");
  const bytes = isFile ? readInput(resolve(cwd, source), source) : undefined;
  if (bytes?.[0] === 0x1f && bytes[1] === 0x8b) return bytes;
  throw badUsage(
    "--source names nothing whose content is fixed.",
    "Give the file that `npm pack` wrote, or git+https://HOST/PATH#COMMIT with the whole commit id and no password.",
  );
}

function newRecorderKey({ repository, cwd }: Setup): string {
  const file = privatePath(repository, "recorder");
  if (!existsSync(file))
    sshKeygen(["-q", "-t", "ed25519", "-N", "", "-C", "frostgate recorder", "-f", file]);
  return relative(cwd, file);
}

/** In the git folder, from where nothing can be committed by mistake. */
function privatePath({ layout }: Repository, name: string): string {
  const folder = join(layout.commonDir, "frostgate-setup");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return join(folder, name);
}

async function assertNotIgnored(root: string, paths: readonly string[]): Promise<void> {
  const ignored = await ignoredAmong(root, paths);
  if (ignored.length === 0) return;
  throw new HarnessError("CONFLICT", {
    message: `git ignores ${someOf(ignored)}, so GitHub would never get it.`,
    hint: `Add the line !/${ignored[0]} to .gitignore, and run the command again.`,
  });
}

/** The library, which the command does not load, and compiled code that suits only this machine. */
const LEFT_OUT = /^(index\.js|chunks|types)$|\.cache/;

/** Frostgate is on no registry, so a workflow installs a tarball that is frozen with the harness. */
function packRunningCopy(): Buffer {
  return withScratchSync((scratch) => {
    const copy = join(scratch, "package");
    for (const file of readdirSync(packagePath("dist")).filter((name) => !LEFT_OUT.test(name)))
      cpSync(packagePath("dist", file), join(copy, "dist", file), { recursive: true });
    cpSync(packagePath("LICENSE"), join(copy, "LICENSE"));
    // The one dependency is for the library's types.
    const { name, version, license, type, bin } = JSON.parse(
      readFileSync(packagePath("package.json"), "utf8"),
    );
    const exports = { "./package.json": "./package.json" };
    const manifest = { name, version, license, type, bin, exports };
    writeFileSync(join(copy, "package.json"), JSON.stringify(manifest, null, 2));

    // macOS would otherwise add a hidden second file for every file.
    const env = { ...process.env, COPYFILE_DISABLE: "1" };
    const tar = spawnSync("tar", ["-czf", "frostgate.tgz", "package"], { cwd: scratch, env });
    if (tar.status === 0) return readFileSync(join(scratch, "frostgate.tgz"));
    throw new HarnessError("SYSTEM", {
      message: `tar could not pack Frostgate for the workflow: ${tar.error?.message ?? tar.stderr}`,
      hint: "Name the tarball that you installed it from with --source FILE.",
    });
  });
}
