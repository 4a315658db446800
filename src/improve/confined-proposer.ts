// Runs a command or an agent on a copy of the files, with no network, and takes what it left there.
import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join, relative, resolve } from "node:path";
import { type Harness, holdoutPaths, zoneOf } from "../domain/harness.js";
import type { Case } from "../domain/suite.js";
import type { Transcript } from "../domain/transcript.js";
import { badUsage, HarnessError } from "../errors.js";
import { confinementFor } from "../measure/confinement.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { type Confinement, plainRequest, type RunContext } from "../measure/runners/runner.js";
import { isCredentialsFile } from "../platform/credentials.js";
import { attempt } from "../platform/files.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { stringsIn } from "../platform/json.js";
import { LIMITS } from "../platform/limits.js";
import { sandboxFailure } from "../platform/sandbox/bubblewrap.js";
import type { Site } from "../platform/sandbox/site.js";
import { clearPath, watchChanges } from "../platform/sandbox/workspace.js";
import { quote, unique } from "../platform/words.js";
import type { Subject } from "../subjects/side.js";
import type { Brief, Proposal } from "./brief.js";
import { callProposer, type Propose, type Setting } from "./proposer.js";
import { withModel, withTry } from "./relay.js";

// What a confined proposer is given, and what is taken back from it.

const [MOST_PASSAGES, SHORTEST_PASSAGE] = [32, 20];

/** Whether a file is the subject's own, or a governed one that it loads. */
export function belongsTo(harness: Harness, subject: Subject, path: string): boolean {
  if (path === subject.path) return true;
  const isInSkill = subject.kind === "skill" && isUnder(path, folderOf(subject.path));
  return (isInSkill || subject.loads.has(path)) && zoneOf(harness, path) === "governed";
}

export function whyRefused(harness: Harness, path: string): string {
  const zone = zoneOf(harness, path);
  if (zone === "harness") return "it is part of the frozen harness";
  return zone === "protected" ? "it is protected" : "it is not one of the subjects";
}

/**
 * Says which files a proposer may not read: the harness, its scripts, keys, and whatever repeats a
 * held-out case, as the file that a suite was imported from does.
 */
export function secretFinder(harness: Harness): (path: string, bytes: Buffer) => boolean {
  const holdouts = new Set(holdoutPaths(harness));
  const passages = [...heldPassages(harness), "PRIVATE KEY-----"];
  return (path, bytes) =>
    zoneOf(harness, path) === "harness" ||
    harness.scripts.has(path) ||
    holdouts.has(path) ||
    isCredentialsFile(path) ||
    passages.some((passage) => bytes.includes(passage));
}

/** From cases spread over the holdouts, a passage that any format would write as it is. */
function heldPassages({ targets }: Harness): string[] {
  const suites = targets.flatMap((target) => target.suites);
  const textsOf = (holdout: boolean): string[] =>
    unique(suites.filter((suite) => suite.holdout === holdout).flatMap(({ cases }) => cases)).map(
      ({ input, vars }: Case) => stringsIn([input, vars]).join("\n"),
    );
  const [held, open] = [textsOf(true), textsOf(false).join("\n")];
  const stride = Math.ceil(held.length / MOST_PASSAGES);
  return held
    .filter((_text, at) => at % stride === 0)
    .flatMap(
      (text) =>
        text
          .match(/[\p{L}\p{N} ,.?-]{1,60}/gu)
          ?.find((run) => Buffer.byteLength(run) >= SHORTEST_PASSAGE && !open.includes(run)) ?? [],
    );
}

export async function findFiles(
  snapshot: Snapshot,
  test: (path: string, bytes: Buffer) => boolean,
): Promise<string[]> {
  const found: string[] = [];
  for (const [path, entry] of await snapshot.list())
    if (isRegular(entry) && test(path, await snapshot.objects.read(entry.oid))) found.push(path);
  return found;
}

/**
 * A plain file's bytes, or null. The proposer may still be running, and could swap any folder for
 * a link to the holdout, so it is the open file that is asked where it lies.
 */
export function readLeft(root: string, path: string): Buffer | null {
  const file = join(root, path);
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = constants;
  const handle = attempt(() => openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  if (handle === undefined) return null;
  try {
    const stats = fstatSync(handle);
    const isPlain = stats.isFile() && stats.size <= LIMITS.outputBytes;
    return isPlain && readlinkSync(`/proc/self/fd/${handle}`) === file
      ? readFileSync(handle)
      : null;
  } finally {
    closeSync(handle);
  }
}

const taskFor = ({ subjects }: Brief): string => `Improve ${subjects.join(", ")} in this folder.
The JSON file that $FROSTGATE_BRIEF names has the practice cases with their latest outputs and failed checks, and what was tried before.
Find what the failures have in common, and make one focused change. It is kept only if it helps on other cases, which you cannot see.
State general rules. A change that copies cases is dropped, and so is a change to any other file.
\`frostgate try\` runs the practice cases on your edit, and \`frostgate try --case ID\` runs one. Both cost calls.
End with one sentence that says what you changed.
`;

export async function confinedProposer(setting: Setting, base: Snapshot): Promise<Propose> {
  const { harness, sides, options, proposer } = setting;
  assertSandbox();
  const subjects = sides.map(({ subject }) => subject);
  const mayChange = (path: string): boolean =>
    subjects.some((subject) => belongsTo(harness, subject, path));
  const isSecret = secretFinder(harness);
  const secrets = await findFiles(base, (path, bytes) => !mayChange(path) && isSecret(path, bytes));
  const usual = await confinementFor(harness, options, true);
  const { command, copied, shown } = locateScripts(setting, usual, base, mayChange, isSecret);
  const installed = usual.dependencies.map((folder) => join(usual.repository, folder));
  // A folder or a host that subjects may write to could carry held-out cases back in.
  const confinement = {
    ...usual,
    isOn: true,
    read: [...usual.read, ...installed, ...shown],
    write: [],
    hosts: [],
  };

  return async (task, budget) => {
    const { brief, snapshot, timeoutMs } = task;
    const ending = new AbortController();
    const stop = (reason: unknown): void => ending.abort(reason);
    const given = await snapshot.with(
      new Map<string, Entry | null>([...secrets.map((path) => [path, null] as const), ...copied]),
    );
    let left: Pick<Proposal, "files" | "refused"> = { files: {}, refused: [] };
    const around: RunContext["around"] = async (site, work) => {
      linkDependencies(site, usual);
      site.env.FROSTGATE_BRIEF = site.writeHome("brief.json", JSON.stringify(brief, null, 1));
      const changes = watchChanges(site.workspace);
      const take = (): { edits: Map<string, Buffer | null>; refused: Proposal["refused"] } =>
        takeEdits(setting, site, changes(), mayChange);
      const run = async (ids: readonly string[]): ReturnType<typeof task.practise> =>
        task.practise(await snapshot.withFiles(take().edits), ids);
      const { model } = proposer;
      return withTry(site, { all: brief.cases, run }, () =>
        model ? withModel(site, { model, budget, timeoutMs: 2 * timeoutMs, stop }, work) : work(),
      ).finally(() => {
        const { edits, refused } = take();
        const files = [...edits].map(([path, bytes]) => [path, bytes?.toString("base64") ?? null]);
        left = { files: Object.fromEntries(files), refused };
      });
    };
    const request = { ...plainRequest(taskFor(brief), given.tree), confinement };
    const strict = command && { command, sandbox: true };
    const transcript = await callProposer(
      setting,
      task,
      request,
      { budget, around, signal: ending.signal },
      strict,
    );
    return { ...left, ...readOutcome(transcript) };
  };
}

function assertSandbox(): void {
  const failure = sandboxFailure();
  if (failure === undefined) return;
  throw new HarnessError("RUNNER_FAILED", {
    message: `A command or an agent may propose only inside the sandbox, or it could read the holdout. ${failure.message}`,
    hint: "Run this on Linux with bubblewrap, or let a model propose: set `proposer` to an openai or anthropic runner.",
  });
}

interface Scripts {
  command: string[] | undefined;
  /** From the working tree, so that a script need not be committed. */
  copied: Map<string, Entry>;
  /** Outside the repository. */
  shown: string[];
}

/** The program and its script are the only files of this machine that a command brings along. */
function locateScripts(
  { proposer, options }: Setting,
  { repository, dependencies }: Confinement,
  { objects }: Snapshot,
  mayChange: (path: string) => boolean,
  isSecret: (path: string, bytes: Buffer) => boolean,
): Scripts {
  const words = traitsOf(proposer.runner).command;
  const found: Scripts = { command: words && [...words], copied: new Map(), shown: [] };
  const cwd = options.command?.length ? realpathSync(options.cwd ?? ".") : repository;
  const script = words?.findIndex((word, at) => at > 0 && !word.startsWith("-")) ?? -1;
  for (const at of words?.[0]?.includes("/") ? [0, script] : [script]) {
    const file = resolve(cwd, words?.[at] ?? "");
    const [path, stats] = [relative(repository, file), attempt(() => statSync(file))];
    if (at === 0 && !stats?.isFile())
      throw badUsage(`The proposer ${quote(words?.[0] ?? "")} is not a file.`, "Check its path.");
    if (found.command === undefined || !stats?.isFile()) continue;
    const isOutside = path.startsWith("../");
    const isOwn = !mayChange(path) && !dependencies.includes(path.split("/", 1)[0] ?? "");
    found.command[at] = isOutside ? file : `./${path}`;
    if (!isOwn || (isOutside && at === 0)) continue;
    const bytes = readFileSync(file);
    if (/(^|\/)\.git\//.test(path) || isSecret(path, bytes)) continue;
    const mode = stats.mode & 0o100 ? MODES.executable : MODES.file;
    if (isOutside) found.shown.push(file);
    else found.copied.set(path, { mode, oid: objects.put("blob", bytes) });
  }
  return found;
}

function linkDependencies(site: Site, { repository, dependencies }: Confinement): void {
  for (const name of dependencies) {
    clearPath(site.workspace, name);
    symlinkSync(join(repository, name), join(site.workspace, name));
  }
}

function takeEdits(
  { harness, sides }: Setting,
  { workspace }: Site,
  changes: readonly { path: string; status: string }[],
  mayChange: (path: string) => boolean,
): { edits: Map<string, Buffer | null>; refused: Proposal["refused"] } {
  const roots = sides.map(({ subject }) => subject.path);
  const deleted = new Set(
    changes.flatMap(({ path, status }) => (status === "deleted" ? path : [])),
  );
  const [edits, refused] = [new Map<string, Buffer | null>(), [] as Proposal["refused"]];
  // The list of changes has a limit, which other files may have used up.
  for (const path of unique([...roots, ...changes.map((change) => change.path)])) {
    const bytes = mayChange(path) ? readLeft(workspace, path) : undefined;
    if (bytes === undefined) refused.push({ path, why: whyRefused(harness, path) });
    else if (bytes !== null || (deleted.has(path) && !roots.includes(path))) edits.set(path, bytes);
    else refused.push({ path, why: "it must stay a plain file" });
  }
  return { edits, refused };
}

/** One that ran out of turns, or printed too much, has still left its edits. */
function readOutcome({
  ending,
  text,
  detail = "",
}: Transcript): Omit<Proposal, "files" | "refused"> {
  const summary = text.trim().split("\n").at(-1) ?? "";
  return { ending: ending === "truncated" ? "answered" : ending, summary, detail };
}
