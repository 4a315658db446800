// All that agents load from one snapshot: each root, with what it pulls in.

import { posix } from "node:path";
import {
  type Harness,
  holdsParts,
  isSkill,
  isTested,
  type Target,
  zoneOf,
} from "../domain/harness.js";
import { runCommandsOf } from "../domain/suite.js";
import { byCodeUnit } from "../platform/digest.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { compileGlobs, folderOf, foldersAround, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import {
  agentFileKind,
  folded,
  mayHoldPluginParts,
  pluginPartKind,
  SCRIPT_EXTENSION,
  unknownPlace,
} from "./agent-files.js";
import { matchedParts, SKILL_FOLDERS, subjectsOf } from "./matching.js";
import { formatOf } from "./parts/part.js";
import { listThrough } from "./paths.js";
import { checksResources, isFrozenPath } from "./placed.js";
import { type Pulled, type PulledIn, pulledIn, pulledInByText, reachedFrom } from "./pulled-in.js";
import { inCommand, inScript, type Reference } from "./references.js";
import { findRoots, foldersToList, type Root } from "./roots.js";

// The files that the harness's own programs can import: a runner's command, and a case's `setup`
// and `run` checks. They run among the proposal's files, so whoever edits these edits the test.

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

export type LoadedRoot = Root & PulledIn;

export interface Use extends Pulled {
  /** As the loaded file is spelled. */
  path: string;
  root: LoadedRoot;
}

export interface Loads {
  roots: ReadonlyMap<string, LoadedRoot>;
  /** The agent files that `not_loaded` exempts. */
  exempt: readonly Root[];
  plugins: readonly string[];
  /** Every way in which a file is loaded, in any letter case. */
  usesOf(path: string): readonly Use[];
}

const known = new WeakMap<Snapshot, WeakMap<Harness, Promise<Loads>>>();

export async function loadsOf(harness: Harness, snapshot: Snapshot): Promise<Loads> {
  const byHarness = known.get(snapshot) ?? new WeakMap<Harness, Promise<Loads>>();
  const loads = byHarness.get(harness) ?? findLoads(harness, snapshot);
  known.set(snapshot, byHarness.set(harness, loads));
  return loads;
}

async function findLoads(harness: Harness, snapshot: Snapshot): Promise<Loads> {
  const { roots: all, plugins } = await findRoots(harness, snapshot);
  const notLoaded = compileGlobs(harness.settings.not_loaded).matches;
  const isExempt = ({ path, targets }: Root): boolean => targets.length === 0 && notLoaded(path);
  const skills = new Set(all.filter(({ path }) => isSkill(path)).map(({ path }) => folderOf(path)));
  const isResource = ({ path, kind, targets }: Root): boolean =>
    kind === "part of a skill" &&
    targets.length === 0 &&
    foldersAround(path).some((folder) => folder !== "" && skills.has(folder));
  const roots = await Promise.all(
    all
      .filter((root) => !isExempt(root) && !isResource(root))
      .map(async (root): Promise<LoadedRoot> => {
        const resources = await resourcesOf(root, snapshot);
        return { ...root, ...(await pulledIn(snapshot, root.path, root.kind, resources)) };
      }),
  );
  roots.push(...(await partRoots(harness, snapshot)));
  const uses = new Map<string, Use[]>();
  for (const root of roots) {
    for (const [path, pulled] of root.files) {
      const list = uses.get(folded(path)) ?? [];
      list.push({ ...pulled, path, root });
      uses.set(folded(path), list);
    }
  }
  return {
    roots: new Map(roots.map((root) => [root.path, root])),
    exempt: all.filter(isExempt),
    plugins,
    usesOf: (path) => uses.get(folded(path)) ?? [],
  };
}

/** What is installed with an agent file that is in a plugin: the other parts, and what they run. */
export function pluginAround(file: string, { roots, plugins }: Loads): string[] {
  const folder = foldersAround(file).find((each) => plugins.includes(each));
  if (folder === undefined || roots.get(file)?.kind === undefined) return [];
  const isPart = ({ path }: Root): boolean => {
    const inner = folder === "" ? path : path.slice(folder.length + 1);
    return (
      isUnder(path, folder) && (PLUGIN_SETTINGS.test(inner) || pluginPartKind(inner) !== undefined)
    );
  };
  return [...roots.values()]
    .filter(isPart)
    .flatMap(({ path, files }) => [
      path,
      ...[...files].flatMap(([each, { runs }]) => (runs ? each : [])),
    ]);
}

const PLUGIN_SETTINGS = /^(\.\w+-plugin\/plugin|hooks\/hooks|\.mcp)\.json$/;

/** A string inside a file can name documents, as a prompt file can. */
async function partRoots(harness: Harness, snapshot: Snapshot): Promise<LoadedRoot[]> {
  const roots = new Map<string, LoadedRoot>();
  for (const target of harness.targets) {
    for (const { name, file, part } of await matchedParts(target, snapshot)) {
      if (part === undefined || isFrozenPath(harness, file.path)) continue;
      const root = roots.get(name) ?? {
        ...{ path: name, kind: undefined, targets: [] },
        ...(await pulledInByText(snapshot, file.path, name, part.value.text)),
      };
      roots.set(name, { ...root, targets: [...root.targets, target] });
    }
  }
  return [...roots.values()];
}

/** A skill's other files, less those that all its targets exclude. */
export async function resourcesOf(
  { path: skill, kind, targets }: Root,
  snapshot: Snapshot,
): Promise<string[]> {
  if (kind !== "a skill") return [];
  const listed = await Promise.all(foldersOf(skill).map((folder) => listThrough(snapshot, folder)));
  const paths = new Set(listed.flat().map(([path]) => path));
  // A skill at the root also owns whatever else its target matches.
  for (const target of folderOf(skill) === "" ? targets : []) {
    for (const path of (await snapshot.list(foldersToList(target))).keys())
      if ((await subjectsOf(target, path, [snapshot])).includes(skill)) paths.add(path);
  }
  return [...paths]
    .filter((path) => path !== skill)
    .filter((path) => targets.length === 0 || targets.some(({ globs }) => !globs.excludes(path)));
}

/** A skill at the root, or a page that is merely named skill.md, does not own all beside it. */
function foldersOf(skill: string): string[] {
  const folder = folderOf(skill);
  if (folder !== "" && isSkill(skill)) return [folder];
  return SKILL_FOLDERS.map((name) => (folder === "" ? name : `${folder}/${name}`));
}

/**
 * A quick test of whether a change to a path, existing or not, needs more than `ignore` to pass.
 * It may say yes to a path that a plan then ignores, and never the reverse, except for a new link.
 */
export async function steersAgents(
  harness: Harness,
  snapshot: Snapshot,
): Promise<(path: string) => boolean> {
  const { roots, plugins, usesOf } = await loadsOf(harness, snapshot);
  const importers = await importersIn(harness, snapshot);
  const awaited = new Set(
    [...roots.values()]
      .flatMap(({ path, kind, awaited }) => [
        ...awaited.keys(),
        ...(kind === "a skill" ? foldersOf(path) : []),
      ])
      .map(folded),
  );
  // Any code can set a constant that it imports.
  const hasParts = harness.targets.some(({ strings }) => strings.size > 0);
  return (path) =>
    zoneOf(harness, path) === "governed" ||
    (hasParts && (holdsParts(harness, path) || formatOf(path)?.isCode === true)) ||
    usesOf(path).length > 0 ||
    // A module is named without its ending.
    (SCRIPT_EXTENSION.test(path) && awaited.has(folded(path.replace(/\.\w+$/, "")))) ||
    (agentFileKind(path) ?? unknownPlace(path) ?? importers(path)) !== undefined ||
    [path, ...foldersAround(path)].some(
      (part) =>
        awaited.has(folded(part)) ||
        (plugins.includes(folderOf(part)) && mayHoldPluginParts(part.split("/").at(-1) ?? "")),
    );
}

export interface AgentFile {
  path: string;
  /** Such as "an agent loads it as hooks" or "imported by CLAUDE.md, line 12". */
  why: string;
  /**
   * What a change to it meets: its targets' suites, a person because no suite reads it, the two
   * people of the high-risk gate, a rejection, or nothing because `not_loaded` lists it.
   */
  governed_by: "suites" | "evidence-gate" | "high-risk-gate" | "frozen" | "not_loaded";
  targets: string[];
}

/** The agent files and what is pulled in. A skill's own resources go with the skill, unlisted. */
export async function listAgentFiles(harness: Harness, snapshot: Snapshot): Promise<AgentFile[]> {
  const { roots, exempt, usesOf } = await loadsOf(harness, snapshot);
  const isListed = (path: string): boolean => {
    const root = roots.get(path);
    return root === undefined ? !usesOf(path).some(({ isOwn }) => isOwn) : root.kind !== undefined;
  };
  const paths = new Set(
    [...roots.values()].flatMap(({ files }) => [...files.keys()].filter(isListed)),
  );
  const loaded = [...paths].map((path): AgentFile => {
    const uses = usesOf(path);
    const targets = unique(uses.flatMap(({ root }) => root.targets.map(({ name }) => name)));
    const { why = "" } = uses.find(({ root }) => root.path === path) ?? uses[0] ?? {};
    return { path, why, governed_by: governorOf(harness, path, uses), targets };
  });
  const listed = exempt
    .filter(({ path }) => !paths.has(path))
    .map(({ path, kind }): AgentFile => {
      return { path, why: `it is named like ${kind}`, governed_by: "not_loaded", targets: [] };
    });
  return [...loaded, ...listed].sort((a, b) => byCodeUnit(a.path, b.path));
}

function governorOf(
  harness: Harness,
  path: string,
  uses: readonly Use[],
): AgentFile["governed_by"] {
  if (isFrozenPath(harness, path)) return "frozen";
  if (uses.some(({ runs }) => runs) || harness.core.matches(path)) return "high-risk-gate";
  const isRead = uses.some(({ root }) =>
    root.targets.some((target) =>
      root.path === path || target.traits.reads !== "file"
        ? isTested(target)
        : checksResources(target) && harness.settings.check_resources !== false,
    ),
  );
  return isRead ? "suites" : "evidence-gate";
}
