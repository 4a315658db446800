// One attempt in a workspace, for agents and commands alike: write the files, run `setup`, let the
// subject work, read what it left, and run the `run` programs on that.

import { existsSync, symlinkSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import type { Traits } from "../../domain/settings.js";
import { flooded, refusal, type Transcript, timedOut } from "../../domain/transcript.js";
import { HarnessError, messageOf } from "../../errors.js";
import { attempt } from "../../platform/files.js";
import { MODES } from "../../platform/git/change.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { readBack, writeWorkspace } from "../../platform/git/workspace.js";
import { isUnder } from "../../platform/globs.js";
import type { Finished } from "../../platform/process.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { clearPath, watchChanges } from "../../platform/sandbox/changes.js";
import { type Sandbox, Site } from "../../platform/sandbox/site.js";
import { borrowWorkspace } from "../../platform/sandbox/spare-workspaces.js";
import { withScratch } from "../../platform/scratch.js";
import { describeDuration, shorten } from "../../platform/words.js";
import { isPolicyRefusal } from "./endpoint.js";
import type { Log } from "./logs/read-log.js";
import type { Program, Request, RunContext } from "./runner.js";

export interface Installed {
  files: Snapshot;
  /** Paths that are there only for the subject to load, and that git is told to overlook. */
  hidden: string[];
}

interface Attempt {
  request: Request;
  context: RunContext;
  /** What the runner asks for. The harness can still turn the sandbox off. */
  sandbox: Traits["sandbox"];
  /** For the subject, and for each program by itself. */
  timeoutMs: number;
  listsChanges: boolean;
  /** Puts files where the subject looks for them. */
  install?(files: Snapshot, site: Site): Promise<Installed>;
  work(site: Site): Promise<Transcript>;
}

type Runs = NonNullable<Transcript["runs"]>;

/** Git refuses to commit until it has an address, and HOME is empty. */
export const GIT_ADDRESS = { EMAIL: "agent@localhost" } as const;

const OUTPUT_KEPT = 4000;

export function runAttempt(plan: Attempt): Promise<Transcript> {
  const { request } = plan;
  return withScratch(async (scratch) => {
    const site = new Site(scratch, sandboxFor(request, plan.sandbox));
    const given = await filesFor(request, plan.context);
    const { files, hidden } = (await plan.install?.(given, site)) ?? { files: given, hidden: [] };
    const giveBack = await borrowWorkspace(files, site.workspace);
    const linked = linkDependencies(plan, site);
    hidden.push(...linked);
    hideFromGit(site, [...hidden, ...(await additions(request.setup, files))]);
    if (request.setup !== undefined) await setUp(plan, site, request.setup, files);

    const changes = plan.listsChanges ? watchChanges(site.workspace) : undefined;
    const transcript = await (plan.context.around?.(site, () => plan.work(site)) ??
      plan.work(site));
    if (request.collect.length > 0)
      transcript.files = Object.fromEntries(
        request.collect.map((path) => [path, readBack(site.workspace, path)]),
      );
    if (changes !== undefined) transcript.changed = changes();

    const runs: Runs = {};
    for (const [at, [name, program]] of Object.entries(request.runs ?? {}).entries()) {
      // A HOME of its own, so that no settings that the subject left there steer the program.
      const sandbox = sandboxFor(request, plan.sandbox === "strict" ? "strict" : "default");
      const checker = new Site(
        scratch,
        sandbox && { ...sandbox, hasNetwork: false, hosts: [] },
        `home-${at}`,
      );
      hideFromGit(checker, [...hidden, ...(await additions(program, files))]);
      runs[name] = await check(plan, checker, program, files);
    }
    for (const name of linked) attempt(() => unlinkSync(join(site.workspace, name)));
    giveBack();
    return request.runs === undefined ? transcript : { ...transcript, runs };
  });
}

/** Undefined where a program runs with this process's own rights. */
export function sandboxFor(
  { confinement }: Request,
  asked: Traits["sandbox"],
): Sandbox | undefined {
  if (confinement === undefined)
    throw new Error("A request that starts a program must say how it is confined.");
  if (!confinement.isOn || asked === "off") return undefined;
  const isStrict = asked === "strict";
  if (!isStrict && !confinement.isRequired && sandboxFailure() !== undefined) return undefined;
  return { ...confinement, isStrict, hasNetwork: !isStrict };
}

/** The installed ones stand, whatever a side holds under their names. A case's workspace has its own. */
function linkDependencies({ request, sandbox }: Attempt, site: Site): string[] {
  if (request.confinement === undefined || request.fixture || sandbox === "strict") return [];
  const { repository, dependencies } = request.confinement;
  const present = dependencies.filter((name) => existsSync(join(repository, name)));
  for (const name of present) {
    clearPath(site.workspace, name);
    symlinkSync(join(repository, name), join(site.workspace, name));
  }
  return present;
}

/** The case's frozen files go over the side's, but never over the subject that is being tested. */
async function filesFor(request: Request, { objects }: RunContext): Promise<Snapshot> {
  const side = Snapshot.of(objects, request.workspace);
  const edits = await Snapshot.of(objects, request.fixture ?? null).list();
  const own = request.subject.replace(/\/SKILL\.md$/, "");
  for (const path of edits.keys()) if (isUnder(path, own)) edits.delete(path);
  for (const { name, blob } of request.files) edits.set(name, { mode: MODES.file, oid: blob });
  return side.with(edits);
}

/** The program's own files that the workspace was not given. */
async function additions(program: Program | undefined, given: Snapshot): Promise<string[]> {
  const paths = Object.keys(program?.files ?? {});
  const entries = await Promise.all(paths.map((path) => given.entry(path)));
  return paths.filter((_path, at) => entries[at] === undefined);
}

/** Keeps our own files out of `git status` and `git add -A`, in any repository in the workspace. */
function hideFromGit(site: Site, paths: readonly string[]): void {
  if (paths.length === 0) return;
  const patterns = paths.map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}\n`);
  site.writeHome(".config/git/ignore", patterns.join(""));
}

/** The subject has not run yet, so a failure is the case's own and says nothing about it. */
async function setUp(plan: Attempt, site: Site, setup: Program, given: Snapshot): Promise<void> {
  await putFiles(site, setup, given);
  const finished = await runProgram(plan, site, setup, given);
  const { ending, detail } = readEnding(finished, "", plan.timeoutMs);
  if (ending === "answered") return;
  throw new HarnessError("RUNNER_FAILED", {
    message: `The setup of case ${plan.request.case}, \`${setup.argv.join(" ")}\`, ${detail}`,
    hint: "Under an agent it has only the system's programs, and no network but `sandbox.allow_hosts`. Install what it needs, or correct the case with `frostgate expand --replace-case`.",
  });
}

async function check(
  plan: Attempt,
  site: Site,
  program: Program,
  given: Snapshot,
): Promise<Runs[string]> {
  try {
    await putFiles(site, program, given);
  } catch (error) {
    // A subject can lock a folder. That must fail its check, and not stop the evaluation.
    if (error instanceof HarnessError) throw error;
    return { exit: null, output: `Its files could not be put back: ${messageOf(error)}` };
  }
  const { stopped, code, stdout, stderr, note } = await runProgram(plan, site, program, given);
  const why = stopped === "timeout" ? `timed out after ${describeDuration(plan.timeoutMs)}` : note;
  return {
    exit: stopped === null ? code : null,
    output: `${stdout}${stderr}${why ? `\nIt ${why}.` : ""}`.slice(-OUTPUT_KEPT),
  };
}

async function putFiles(site: Site, { files }: Program, { objects }: Snapshot): Promise<void> {
  const own = await Snapshot.of(objects, null).with(new Map(Object.entries(files)));
  for (const path of Object.keys(files)) clearPath(site.workspace, path);
  await writeWorkspace(own, site.workspace);
}

/** Runs a program whose files are in place, and then takes away those that were put there for it. */
async function runProgram(
  { timeoutMs, context }: Attempt,
  site: Site,
  program: Program,
  given: Snapshot,
): Promise<Finished> {
  const { argv } = program;
  const finished = await site.run({
    argv,
    env: GIT_ADDRESS,
    input: "",
    timeoutMs,
    signal: context.signal,
  });
  for (const path of await additions(program, given))
    attempt(() => clearPath(site.workspace, path));
  return finished;
}

/** How a program ended, as a transcript with that text. */
export function readEnding(finished: Finished, text: string, timeoutMs: number): Transcript {
  const { stopped, code, signal, stderr, note } = finished;
  if (stopped === "timeout") return timedOut(timeoutMs, text);
  if (stopped === "flood") return flooded(text);
  if (stopped === "limit") return { ending: "crashed", text, detail: note };
  if (code === 0) return { ending: "answered", text };
  const lines = stderr.trim().split("\n");
  const cause = shorten(
    lines.find((line) => /^\w*(error|exception)\b/i.test(line)) ?? lines.at(-1) ?? "",
    200,
  );
  const how = code === null ? `was killed by ${signal}` : `exited with code ${code}`;
  const detail = `${note ? `${note}, and ` : ""}${how}${cause && `: ${cause}`}`;
  return { ending: "crashed", text, detail, ...(code !== null && { exit: code }) };
}

/** An agent can exit with 0 after a turn that failed, and its log then says so. */
export function withLog(ended: Transcript, log: Log): Transcript {
  const { text, trajectory, usage, finished, failure, refused } = log;
  const logged = { ...ended, text, trajectory, ...(usage && { usage }) };
  if (refused || isPolicyRefusal(failure ?? "")) return { ...logged, ...refusal(text) };
  if (failure === undefined && (finished || ended.ending !== "answered")) return logged;
  const detail = `failed: ${shorten(failure ?? "its turn did not come to an end", 200)}`;
  return { ...logged, ending: "crashed", detail };
}
