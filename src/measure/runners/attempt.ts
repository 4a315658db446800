// One attempt in a workspace, for agents and commands alike: write the files, run `setup`, let the
// subject work, read what it left, and run the `run` programs on that.
import { unlinkSync } from "node:fs";
import { join } from "node:path";
import type { Traits } from "../../domain/settings.js";
import { flooded, refusal, type Transcript, timedOut } from "../../domain/transcript.js";
import { HarnessError, messageOf, runnerFailed } from "../../errors.js";
import { ignoreLine } from "../../platform/escape.js";
import { attempt } from "../../platform/files.js";
import { MODES } from "../../platform/git/change.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { isUnder } from "../../platform/globs.js";
import { type Finished, withScratch } from "../../platform/process.js";
import { sandboxFailure } from "../../platform/sandbox/bubblewrap.js";
import { Site } from "../../platform/sandbox/site.js";
import type { Sandbox } from "../../platform/sandbox/view.js";
import {
  borrowWorkspace,
  clearPath,
  readBack,
  watchChanges,
  writeWorkspace,
} from "../../platform/sandbox/workspace.js";
import { describeDuration, shorten } from "../../platform/words.js";
import type { Log } from "./logs.js";
import { POLICY_REFUSAL } from "./models/endpoint.js";
import type { Program, Request, RunContext } from "./runner.js";

export interface Attempt {
  /** What the runner asks for. The harness can still turn the sandbox off. */
  sandbox: Traits["sandbox"];
  /** For the subject, and for each program by itself. */
  timeoutMs: number;
  listsChanges: boolean;
  /** Puts files where the subject looks for them. Git is told to overlook those that are `hidden`. */
  install?(files: Snapshot, site: Site): Promise<{ files: Snapshot; hidden: string[] }>;
  work(site: Site): Promise<Transcript>;
}

/** Git refuses to commit until it has an address, and HOME is empty. */
export const GIT_ADDRESS = { EMAIL: "agent@localhost" } as const;

const OUTPUT_KEPT = 4000;

export function runAttempt(
  request: Request,
  context: RunContext,
  plan: Attempt,
): Promise<Transcript> {
  const { objects, signal } = context;
  const { timeoutMs } = plan;
  const isStrict = plan.sandbox === "strict";
  return withScratch(async (scratch) => {
    const site = new Site(scratch, sandboxFor(request, plan.sandbox));
    const given = await filesFor(request, objects);
    const { files, hidden } = (await plan.install?.(given, site)) ?? { files: given, hidden: [] };
    const giveBack = await borrowWorkspace(files, site.workspace);
    // The installed ones stand, whatever a side holds under their names. A case's workspace has its own.
    const { repository = "", dependencies = [] } = request.confinement ?? {};
    const linked = isStrict || request.fixture ? [] : site.link(repository, dependencies);
    hideFromGit(site, [...hidden, ...linked]);

    /** Puts a program's own files in place, runs it, and takes away those that were not there before. */
    const runProgram = async (where: Site, program: Program): Promise<Finished> => {
      const paths = Object.keys(program.files);
      const entries = await Promise.all(paths.map((path) => files.entry(path)));
      const added = paths.filter((_path, at) => entries[at] === undefined);
      try {
        for (const path of paths) clearPath(where.workspace, path);
        await writeProgram(program, objects, where.workspace);
      } catch (error) {
        // A subject can lock a folder. That must fail its check, and not stop the evaluation.
        if (error instanceof HarnessError) throw error;
        const note = `could not be given its files: ${messageOf(error)}`;
        return { stopped: "limit", note, code: null, signal: null, stdout: "", stderr: "" };
      }
      hideFromGit(where, [...hidden, ...linked, ...added]);
      const finished = await where.run({ argv: program.argv, env: GIT_ADDRESS, timeoutMs, signal });
      for (const path of added) attempt(() => clearPath(where.workspace, path));
      return finished;
    };

    if (request.setup !== undefined) {
      const { ending, detail } = readEnding(await runProgram(site, request.setup), "", timeoutMs);
      // The subject has not run yet, so a failure is the case's own and says nothing about it.
      if (ending !== "answered")
        throw runnerFailed(
          `The setup of case ${request.case}, \`${request.setup.argv.join(" ")}\`, ${detail}`,
          "Under an agent it has only the system's programs, and no network but `sandbox.allow_hosts`. Install what it needs, or correct the case with `frostgate expand --replace-case`.",
        );
    }

    const changes = plan.listsChanges ? watchChanges(site.workspace) : undefined;
    const work = (): Promise<Transcript> => plan.work(site);
    const transcript = await (context.around?.(site, work) ?? work());
    const collected = request.collect.map((path) => [path, readBack(site.workspace, path)]);
    if (collected.length > 0) transcript.files = Object.fromEntries(collected);
    if (changes !== undefined) transcript.changed = changes();

    for (const [at, [name, program]] of Object.entries(request.runs ?? {}).entries()) {
      const sandbox = sandboxFor(request, isStrict ? "strict" : "default");
      // A HOME of its own, so that no settings that the subject left there steer the program.
      const checker = new Site(
        scratch,
        sandbox && { ...sandbox, hasNetwork: false, hosts: [] },
        `home-${at}`,
      );
      const { stopped, code, stdout, stderr, note } = await runProgram(checker, program);
      const why = stopped === "timeout" ? `timed out after ${describeDuration(timeoutMs)}` : note;
      const output = `${stdout}${stderr}${why ? `\nIt ${why}.` : ""}`.slice(-OUTPUT_KEPT);
      transcript.runs = { ...transcript.runs, [name]: { exit: stopped ? null : code, output } };
    }
    for (const name of linked) attempt(() => unlinkSync(join(site.workspace, name)));
    giveBack();
    return transcript;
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

/** The case's frozen files go over the side's, but never over the subject that is being tested. */
async function filesFor(request: Request, objects: ObjectStore): Promise<Snapshot> {
  const edits = await Snapshot.of(objects, request.fixture ?? null).list();
  const own = request.subject.replace(/\/SKILL\.md$/, "");
  for (const path of edits.keys()) if (isUnder(path, own)) edits.delete(path);
  for (const { name, blob } of request.files) edits.set(name, { mode: MODES.file, oid: blob });
  return Snapshot.of(objects, request.workspace).with(edits);
}

export async function writeProgram(
  { files }: Program,
  objects: ObjectStore,
  folder: string,
): Promise<void> {
  await writeWorkspace(
    await Snapshot.of(objects, null).with(new Map(Object.entries(files))),
    folder,
  );
}

/** Keeps our own files out of `git status` and `git add -A`, in any repository in the workspace. */
function hideFromGit(site: Site, paths: readonly string[]): void {
  const patterns = paths.map((path) => `${ignoreLine(path)}\n`);
  if (paths.length > 0) site.writeHome(".config/git/ignore", patterns.join(""));
}

/** How a program ended, as a transcript with that text. */
export function readEnding(finished: Finished, text: string, timeoutMs: number): Transcript {
  const { stopped, code, signal, stderr, note } = finished;
  if (stopped === "timeout") return timedOut(timeoutMs, text);
  if (stopped === "flood") return flooded(text);
  if (stopped === "limit") return { ending: "crashed", text, detail: note };
  if (code === 0) return { ending: "answered", text };
  const lines = stderr.trim().split("\n");
  const cause = lines.find((line) => /^\w*(error|exception)\b/i.test(line)) ?? lines.at(-1) ?? "";
  const how = code === null ? `was killed by ${signal}` : `exited with code ${code}`;
  const detail = `${note ? `${note}, and ` : ""}${how}${cause && `: ${shorten(cause, 200)}`}`;
  return { ending: "crashed", text, detail, ...(code !== null && { exit: code }) };
}

/** An agent can exit with 0 after a turn that failed, and its log then says so. */
export function withLog(ended: Transcript, log: Log): Transcript {
  const { text, trajectory, usage, finished, failure, refused } = log;
  const logged = { ...ended, text, trajectory, ...(usage && { usage }) };
  if (refused || POLICY_REFUSAL.test(failure ?? "")) return { ...logged, ...refusal(text) };
  if (failure === undefined && (finished || ended.ending !== "answered")) return logged;
  const detail = `failed: ${shorten(failure ?? "its turn did not come to an end", 200)}`;
  return { ...logged, ending: "crashed", detail };
}
