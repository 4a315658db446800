// What a runner is asked for one trial, and which frozen files belong to a case's programs:
// `setup`, MCP servers and `run` checks.
import { posix } from "node:path";
import type { Loaded } from "../domain/loaded.js";
import {
  awaitedSkill,
  type Case,
  inspectedPaths,
  runCommandsOf,
  type Suite,
} from "../domain/suite.js";
import type { Trial } from "../domain/trial.js";
import { type Entry, MODES } from "../platform/git/change.js";
import { folderOf } from "../platform/globs.js";
import type { Side } from "../subjects/side.js";
import type { Program, Request } from "./runners/runner.js";

const INTERPRETER = /^(sh|bash|dash|zsh|node|python[\d.]*|ruby|perl)$/;

/** As much of a side as its requests are made from. */
export type Runnable = Pick<Side, "target" | "prompt" | "workspace"> & {
  subject: { name: string };
};

export function requestFor(loaded: Loaded, side: Runnable, trial: Trial): Request {
  const { suite, testCase, attempt } = trial;
  const { input, turns, history, vars } = testCase;
  return {
    input,
    turns,
    history,
    vars,
    case: testCase.id,
    attempt,
    subject: side.subject.name,
    prompt: side.prompt,
    template: side.target.template,
    workspace: side.workspace,
    files: testCase.files.map((name) => ({
      name,
      blob: loaded.frozen.get(suite.resources.get(name) ?? "")?.oid ?? "",
    })),
    collect: inspectedPaths(testCase),
    ...(side.workspace !== null && workspaceParts(loaded, trial)),
  };
}

function workspaceParts(loaded: Loaded, trial: Trial): Partial<Request> {
  const { suite, testCase } = trial;
  const { workspace, setup, servers } = testCase;
  const programs = (named: [string, readonly string[]][]): Record<string, Program> =>
    Object.fromEntries(named.map(([name, argv]) => [name, programFor(loaded, trial, argv)]));
  const runs = runCommandsOf(testCase);
  return {
    fixture: workspace && loaded.folders.get(suite.resources.get(workspace) ?? ""),
    setup: setup && programFor(loaded, trial, setup),
    servers: servers && programs(Object.entries(servers)),
    runs:
      runs.length === 0 ? undefined : programs(runs.map((argv) => [JSON.stringify(argv), argv])),
    awaitedSkill: awaitedSkill(testCase),
  };
}

function programFor(
  { frozen, folders }: Loaded,
  { suite, testCase }: Trial,
  written: readonly string[],
): Program {
  const files: Record<string, Entry> = {};
  const argv = written.map((word) => {
    const path = ownFile(suite, testCase, written, word);
    if (path === undefined) return word;
    // A name that leads out of the workspace gives way to the file's path in the repository.
    const leaves = word.split("/").includes("..");
    const [tree, blob] = [folders.get(path), frozen.get(path)?.oid ?? ""];
    files[leaves ? path : posix.normalize(word).replace(/\/$/, "")] =
      tree === undefined
        ? { mode: MODES.executable, oid: blob }
        : { mode: MODES.folder, oid: tree };
    return leaves ? `./${path}` : word;
  });
  return { argv, files };
}

export function programsOf(testCase: Case): (readonly string[])[] {
  const { setup, servers = {} } = testCase;
  return [...(setup ? [setup] : []), ...Object.values(servers), ...runCommandsOf(testCase)];
}

/** The word that names the script itself, which must be frozen. */
export function scriptOf([program = "", first]: readonly string[]): string | undefined {
  const script = INTERPRETER.test(posix.basename(program)) ? first : undefined;
  if (script !== undefined) return /^[-/]/.test(script) ? undefined : script;
  return program.includes("/") && !program.startsWith("/") ? program : undefined;
}

/** The name that a file of a case's workspace has among its suite's resources. */
export function inWorkspace({ workspace }: Case, word: string): string | undefined {
  return workspace === undefined ? undefined : posix.join(workspace, word);
}

/**
 * Where a word other than the script would have to be, to count as the program's own file. It is
 * only looked for beside the suite: in `test -f README.md`, the file is the subject's work.
 */
export function besideSuite({ file }: Suite, testCase: Case, word: string): string | undefined {
  const path = posix.join(folderOf(file), word).replace(/\/$/, "");
  const isInside = !word.startsWith("/") && path.startsWith(`${folderOf(file)}/`);
  return isInside && !testCase.files.includes(posix.normalize(word)) ? path : undefined;
}

/** The repository path of a word that names one of the program's own files. */
function ownFile(
  suite: Suite,
  testCase: Case,
  argv: readonly string[],
  word: string,
): string | undefined {
  const path = suite.resources.get(word);
  if (word === scriptOf(argv))
    return suite.resources.get(inWorkspace(testCase, word) ?? word) ?? path;
  return path === besideSuite(suite, testCase, word) ? path : undefined;
}
