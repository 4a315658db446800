// One attempt in a workspace, for agents and commands alike: write the files, run `setup`, let the
// subject work, read what it left, and run the `run` programs on that.

import { flooded, type Transcript, timedOut } from "../../../domain/transcript.js";
import { HarnessError, messageOf } from "../../../errors.js";
import { attempt } from "../../../platform/files.js";
import { MODES } from "../../../platform/git/change.js";
import { Snapshot } from "../../../platform/git/snapshot.js";
import { readBack, writeWorkspace } from "../../../platform/git/workspace.js";
import { isUnder } from "../../../platform/globs.js";
import type { Finished } from "../../../platform/process.js";
import { clearPath, watchChanges } from "../../../platform/sandbox/changes.js";
import { Site } from "../../../platform/sandbox/site.js";
import { borrowWorkspace } from "../../../platform/sandbox/spare-workspaces.js";
import { withScratch } from "../../../platform/scratch.js";
import { describeDuration, shorten } from "../../../platform/words.js";
import type { Log } from "../logs/read-log.js";
import type { Program, Request, RunContext } from "../runner.js";

export interface Installed {
  files: Snapshot;
  /** Paths that are there only for the subject to load, and that git is told to overlook. */
  hidden: string[];
}

export interface Attempt {
  request: Request;
  context: RunContext;
  /** Whether the runner asks for the sandbox. The harness can still turn it off. */
  sandboxed: boolean;
  /** For the subject, and for each program by itself. */
  timeoutMs: number;
  listsChanges: boolean;
  /** Puts files where the subject looks for them. */
  install?(files: Snapshot, site: Site): Promise<Installed>;
  /** Takes out of a text the secrets that the subject was given. */
  scrub?(text: string): string;
  work(site: Site): Promise<Transcript>;
}

type Runs = NonNullable<Transcript["runs"]>;

/** Git refuses to commit until it has an address, and HOME is empty. */
export const GIT_ADDRESS = { EMAIL: "agent@localhost" } as const;

const OUTPUT_KEPT = 4000;

export function runAttempt(plan: Attempt): Promise<Transcript> {
  const { request, scrub = String } = plan;
  return withScratch(async (scratch) => {
    const site = new Site(scratch, plan.sandboxed && !request.unsandboxed);
    const given = await filesFor(request, plan.context);
    const { files, hidden } = (await plan.install?.(given, site)) ?? { files: given, hidden: [] };
    const giveBack = await borrowWorkspace(files, site.workspace);
    hideFromGit(site, [...hidden, ...(await additions(request.setup, files))]);
    if (request.setup !== undefined) await setUp(plan, site, request.setup, files);

    const changes = plan.listsChanges ? watchChanges(site.workspace) : undefined;
    const transcript = await plan.work(site);
    if (request.collect.length > 0) {
      const texts = request.collect.map((path) => [path, readBack(site.workspace, path)] as const);
      transcript.files = Object.fromEntries(
        texts.map(([path, text]) => [path, text && scrub(text)]),
      );
    }
    if (changes !== undefined)
      transcript.changed = changes().map((change) =>
        change.text === undefined ? change : { ...change, text: scrub(change.text) },
      );

    const runs: Runs = {};
    for (const [at, [name, program]] of Object.entries(request.runs ?? {}).entries()) {
      // A HOME of its own, so that no settings that the subject left there steer the program.
      const checker = new Site(scratch, !request.unsandboxed, `home-${at}`);
      hideFromGit(checker, [...hidden, ...(await additions(program, files))]);
      runs[name] = await check(plan, checker, program, files);
    }
    giveBack();
    return request.runs === undefined ? transcript : { ...transcript, runs };
  });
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
  const { ending, detail } = transcriptOf(finished, "", plan.timeoutMs);
  if (ending === "answered") return;
  throw new HarnessError("RUNNER_FAILED", {
    message: `The setup of case ${plan.request.case}, \`${setup.argv.join(" ")}\`, ${detail}`,
    hint: "It has only the system's programs, and in the sandbox no network. Install what it needs, or correct the case with `frostgate expand --replace-case`.",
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
  const { stopped, code, stdout, stderr } = await runProgram(plan, site, program, given);
  const late =
    stopped === "timeout" ? `\nTimed out after ${describeDuration(plan.timeoutMs)}.` : "";
  return {
    exit: stopped === null ? code : null,
    output: (plan.scrub ?? String)(`${stdout}${stderr}${late}`).slice(-OUTPUT_KEPT),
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

// Turns the way in which a program ended, and the log that it left, into a transcript.

export function transcriptOf(finished: Finished, text: string, timeoutMs: number): Transcript {
  const { stopped, code, signal, stderr } = finished;
  if (stopped === "timeout") return timedOut(timeoutMs, text);
  if (stopped === "flood") return flooded(text);
  if (code === 0) return { ending: "answered", text };
  const lines = stderr.trim().split("\n");
  const cause = shorten(
    lines.find((line) => /^\w*(error|exception)\b/i.test(line)) ?? lines.at(-1) ?? "",
    200,
  );
  const detail = `${code === null ? `was killed by ${signal}` : `exited with code ${code}`}${cause && `: ${cause}`}`;
  return { ending: "crashed", text, detail, ...(code !== null && { exit: code }) };
}

/** An agent can exit with 0 after a turn that failed, and its log then says so. */
export function withLog(ended: Transcript, log: Log): Transcript {
  const { text, trajectory, usage, finished, failure } = log;
  const logged = { ...ended, text, trajectory, ...(usage && { usage }) };
  if (failure === undefined && (finished || ended.ending !== "answered")) return logged;
  const detail = `failed: ${shorten(failure ?? "its turn did not come to an end", 200)}`;
  return { ...logged, ending: "crashed", detail };
}
