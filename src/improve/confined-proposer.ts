// Runs a command or an agent on a copy of the files, with no network, and takes what it left there.

import fs from "node:fs";
import { join, relative, resolve } from "node:path";
import { type Harness, holdoutPaths, zoneOf } from "../domain/harness.js";
import type { Case } from "../domain/suite.js";
import { badUsage, runnerFailed } from "../errors.js";
import { confinementFor } from "../measure/confinement.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { plainRequest, type RunContext } from "../measure/runners/runner.js";
import { unique } from "../platform/collections.js";
import { findUnmistakable, isCredentialsFile } from "../platform/credentials.js";
import { attempt, isFile } from "../platform/files.js";
import { asText } from "../platform/formats/decode.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { stringsIn } from "../platform/json.js";
import { LIMITS } from "../platform/limits.js";
import { secretsIn } from "../platform/redact.js";
import { sandboxFailure } from "../platform/sandbox/bubblewrap.js";
import type { Site } from "../platform/sandbox/site.js";
import { watchChanges } from "../platform/sandbox/workspace.js";
import { quote } from "../platform/words.js";
import type { Brief } from "./brief.js";
import type { Proposal } from "./proposer.js";
import { belongsTo, callProposer, findFailure, type Propose, type Setting } from "./proposer.js";
import { withModel, withTry } from "./relay.js";

type Left = Pick<Proposal, "edits" | "refused">;

const [MOST_PASSAGES, SHORTEST_PASSAGE] = [32, 20];

const taskFor = ({ subjects }: Brief): string => `Improve ${subjects.join(", ")} in this folder.
The JSON file that $FROSTGATE_BRIEF names has the practice cases with their latest outputs and failed checks, and what was tried before.
Find what the failures have in common, and make one focused change. It is kept only if it helps on other cases, which you cannot see.
State general rules. A change that copies cases is dropped, and so is a change to any other file.
\`frostgate try\` runs the practice cases on your edit, and \`frostgate try --case ID\` runs one. Both cost calls.
End with one sentence that says what you changed.
`;

export async function confinedProposer(setting: Setting, base: Snapshot): Promise<Propose> {
  const { harness, sides, options, proposer } = setting;
  const noSandbox = sandboxFailure();
  if (noSandbox !== undefined)
    throw runnerFailed(
      `A command or an agent may propose only inside the sandbox, or it could read the holdout. ${noSandbox.message}`,
      "Run this on Linux with bubblewrap, or let a model propose: set `proposer` to an openai or anthropic runner.",
    );
  const mayChange = (path: string): boolean =>
    sides.some(({ subject }) => belongsTo(harness, subject, path));
  const isSecret = secretFinder(harness);
  // What the copy lacks or gains, as against the repository.
  const overlay = new Map<string, Entry | null>();
  for (const [path, entry] of await base.list()) {
    if (!isRegular(entry) || mayChange(path)) continue;
    const bytes = await base.objects.read(entry.oid);
    const text = asText(bytes) ?? "";
    const holdsKey = findUnmistakable(text).length + secretsIn(text).length > 0;
    if (holdsKey || isSecret(path, bytes)) overlay.set(path, null);
  }

  const usual = await confinementFor(harness, options, true);
  const { repository, dependencies } = usual;
  const read = [...usual.read, ...dependencies.map((folder) => join(repository, folder))];
  const { command, files } = locateCommand(setting, repository);
  // They are taken from the working tree, so that a script need not be committed.
  for (const file of files) {
    const path = relative(repository, file);
    if (mayChange(path) || dependencies.includes(path.split("/", 1)[0] ?? "")) continue;
    const bytes = fs.readFileSync(file);
    if (/(^|\/)\.git\//.test(path) || isSecret(path, bytes)) continue;
    const mode = fs.statSync(file).mode & 0o100 ? MODES.executable : MODES.file;
    if (path.startsWith("../")) read.push(file);
    else overlay.set(path, { mode, oid: base.objects.put("blob", bytes) });
  }
  // A folder or a host that subjects may write to could carry held-out cases back in.
  const confinement = { ...usual, isOn: true, read, write: [], hosts: [] };
  const runner = { ...proposer.runner, ...(command && { command, sandbox: true }) };
  const strict = { ...setting, proposer: { ...proposer, runner } };

  return async (task) => {
    const { brief, snapshot, timeoutMs, budget } = task;
    const { model } = proposer;
    const ending = new AbortController();
    const stop = (reason: unknown): void => ending.abort(reason);
    let left: Left = { edits: {}, refused: [] };
    const around: RunContext["around"] = (site, work) => {
      site.link(repository, dependencies);
      site.env.FROSTGATE_BRIEF = site.writeHome("brief.json", JSON.stringify(brief, null, 1));
      const changes = watchChanges(site.workspace);
      const take = (): Left => takeEdits(setting, site, changes(), mayChange);
      const cases = {
        all: brief.cases,
        run: (ids: readonly string[]) => task.practise(take().edits, ids),
      };
      const access = model && { model, budget, timeoutMs: 2 * timeoutMs, stop };
      return withTry(site, cases, access ? () => withModel(site, access, work) : work).finally(
        () => {
          left = take();
        },
      );
    };
    const { tree } = await snapshot.with(overlay);
    const request = { ...plainRequest(taskFor(brief), tree), confinement };
    const reply = await callProposer(strict, task, request, { around, signal: ending.signal });
    // One that ran out of turns, or printed too much, has still left its edits.
    const failure = reply.ending === "truncated" ? undefined : findFailure(reply);
    return { ...left, summary: reply.text.trim().split("\n").at(-1) ?? "", failure };
  };
}

/** The program and its script are the only files of this machine that a command brings along. */
function locateCommand(
  { proposer, options }: Setting,
  repository: string,
): { command: string[] | undefined; files: string[] } {
  const words = traitsOf(proposer.runner).command;
  const cwd = options.command?.length ? fs.realpathSync(options.cwd ?? ".") : repository;
  const script = words?.findIndex((word, at) => at > 0 && !word.startsWith("-"));
  const files: string[] = [];
  const command = words?.map((word, at) => {
    if (at === 0 ? !word.includes("/") : at !== script) return word;
    const file = resolve(cwd, word);
    if (!isFile(file)) {
      if (at > 0) return word;
      throw badUsage(`The proposer ${quote(word)} is not a file.`, "Check its path.");
    }
    const path = relative(repository, file);
    const isOutside = path.startsWith("../");
    // The sandbox shows a program that is installed elsewhere by itself.
    if (at > 0 || !isOutside) files.push(file);
    return isOutside ? file : `./${path}`;
  });
  return { command, files };
}

function takeEdits(
  { harness, sides }: Setting,
  { workspace }: Site,
  changes: readonly { path: string; status: string }[],
  mayChange: (path: string) => boolean,
): Left {
  const roots = sides.map(({ subject }) => subject.path);
  const deleted = changes.flatMap(({ path, status }) => (status === "deleted" ? path : []));
  const { edits, refused }: Left = { edits: {}, refused: [] };
  // The list of changes has a limit, which other files may have used up.
  for (const path of unique([...roots, ...changes.map((change) => change.path)])) {
    const text = mayChange(path) ? readLeft(workspace, path) : undefined;
    if (text === undefined) refused.push({ path, why: whyRefused(harness, path) });
    else if (text !== null || (deleted.includes(path) && !roots.includes(path))) edits[path] = text;
    else refused.push({ path, why: "it must stay a plain file" });
  }
  return { edits, refused };
}

function whyRefused(harness: Harness, path: string): string {
  const zone = zoneOf(harness, path);
  if (zone === "harness") return "it is part of the frozen harness";
  return zone === "protected" ? "it is protected" : "it is not one of the subjects";
}

/**
 * Says which files a proposer may not read: the harness, its scripts, keys, and whatever repeats a
 * held-out case, as the file that a suite was imported from does.
 */
function secretFinder(harness: Harness): (path: string, bytes: Buffer) => boolean {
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

/**
 * A plain file's bytes, or null. The proposer may still be running, and could swap any folder for
 * a link to the holdout, so it is the open file that is asked where it lies.
 */
function readLeft(root: string, path: string): string | null {
  const file = join(root, path);
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const handle = attempt(() => fs.openSync(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  if (handle === undefined) return null;
  try {
    const stats = fs.fstatSync(handle);
    const isPlain = stats.isFile() && stats.size <= LIMITS.outputBytes;
    return isPlain && fs.readlinkSync(`/proc/self/fd/${handle}`) === file
      ? fs.readFileSync(handle, "latin1")
      : null;
  } finally {
    fs.closeSync(handle);
  }
}
