// The files that the harness's own programs can import: a runner's command, and a case's `setup`
// and `run` checks. They run among the proposal's files, so whoever edits these edits the test.
import { posix } from "node:path";
import type { Harness, Target } from "../domain/harness.js";
import { runCommandsOf } from "../domain/suite.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { compileGlobs, folderOf, isUnder } from "../platform/globs.js";
import { inCommand, inScript, type Reference, SCRIPT_EXTENSION } from "./agent-files/scripts.js";
import { reachedFrom } from "./pulled-in.js";

/** Says why a program of the harness can import a file. */
export type Importers = (path: string) => string | undefined;

/** Python looks for every module, even its own library's, in the folder where it starts. */
const PYTHON_MODULE = /^[^/]+(\.(py[cw]?|pth|so)|\/__init__\.pyc?)$|(^|\/)conftest\.py$/;
/** Node looks for packages, and for how to read a file, in every folder around its script. */
const NODE_PACKAGE = /^(node_modules\/|package\.json$)/;

export async function importersIn(harness: Harness, snapshot: Snapshot): Promise<Importers> {
  const all = await Promise.all(harness.targets.map((target) => importersFor(target, snapshot)));
  return (path) =>
    all
      .flat()
      .map((importers) => importers(path))
      .find(Boolean);
}

async function importersFor(target: Target, snapshot: Snapshot): Promise<Importers[]> {
  const { reads, sees, picksSkills, command } = target.traits;
  if (reads !== "workspace") return [];
  const isShown =
    sees === undefined && !picksSkills ? () => true : compileGlobs(sees ?? []).matches;
  const programs = new Map<string, Program>();
  if (command !== undefined) programs.set("", { name: "the runner", argv: command });
  for (const { cases, resources } of target.suites) {
    for (const argv of cases.flatMap((each) => [
      each.setup ?? [],
      ...Object.values(each.servers ?? {}),
      ...runCommandsOf(each),
    ]))
      if (argv.length > 0)
        programs.set(argv.join(" "), { name: "a case's program", argv, resources });
  }
  const found = await Promise.all([...programs.values()].map((each) => reach(each, snapshot)));
  return found.map((importers) => (path) => (isShown(path) ? importers(path) : undefined));
}

interface Program {
  name: string;
  argv: readonly string[];
  /** Where its suite keeps the files that it names. */
  resources?: ReadonlyMap<string, string>;
}

async function reach({ name, argv, resources }: Program, snapshot: Snapshot): Promise<Importers> {
  const script = argv.find((word) => SCRIPT_EXTENSION.test(word) && !/\s/.test(word));
  const folder = folderOf(posix.normalize(script ?? "."));
  // A case's script is copied out of its suite, and runs under the name that the case gives it.
  const copied = script && (await snapshot.read(resources?.get(script) ?? ""));
  const references: Reference[] = [
    ...inCommand(argv.join(" "), 0),
    ...(copied ? inScript(fileText(copied)) : []),
  ];
  const { files } = await reachedFrom(snapshot, name, folder, references);
  const uses = (pattern: RegExp): boolean =>
    [...argv, ...files.keys()].some((word) => pattern.test(word));
  const [usesPython, usesNode] = [
    uses(/\bpy(thon|test)|\.py$/),
    uses(/\b(node|npx?|npm)\b|\.[cm]?[jt]s$/),
  ];
  return (path) => {
    const { runs, why } = files.get(path) ?? {};
    if (runs) return why;
    const names = [
      path,
      ...(folder !== "" && isUnder(path, folder) ? [path.slice(folder.length + 1)] : []),
    ];
    const isFound = names.some(
      (each) => (usesPython && PYTHON_MODULE.test(each)) || (usesNode && NODE_PACKAGE.test(each)),
    );
    return isFound ? `where ${name} looks for modules` : undefined;
  };
}
