// All that agents load from one snapshot: each root, with what it pulls in. And all that the
// harness's own programs can import from it.

import { posix } from "node:path";
import { type Harness, holdsParts, isTested, type Target, zoneOf } from "../domain/harness.js";
import { isSkill } from "../domain/subject.js";
import { runCommandsOf } from "../domain/suite.js";
import { memoize, unique } from "../platform/collections.js";
import { byCodeUnit } from "../platform/digest.js";
import { fileText } from "../platform/formats/decode.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import {
  below,
  compileGlobs,
  folderOf,
  foldersAround,
  inside,
  isUnder,
} from "../platform/globs.js";
import {
  agentFileKind,
  folded,
  isInert,
  isNamedAsPrompt,
  mayHoldPluginParts,
  pluginPartKind,
  programFinding,
  SCRIPT_EXTENSION,
  SOURCE_CODE,
  unknownPlace,
} from "./agent-files.js";
import { matchedParts, SKILL_FOLDERS, subjectsOf } from "./matching.js";
import { formatOf } from "./parts/part.js";
import { listThrough } from "./paths.js";
import {
  checksResources,
  isExcused,
  isFrozenPath,
  isNamedIn,
  seesAll,
  whyWatched,
} from "./placed.js";
import { MODULE_ENDINGS, type Pulled, type PulledIn, pulledIn, reachedFrom } from "./pulled-in.js";
import { inCommand, inScript, referencesIn } from "./references.js";
import { findRoots, foldersToList, type Root, type Roots } from "./roots.js";

export type LoadedRoot = Root & PulledIn;

interface Use extends Pulled {
  /** As the loaded file is spelled. */
  path: string;
  root: LoadedRoot;
}

export interface Loads extends Omit<Roots, "roots"> {
  roots: ReadonlyMap<string, LoadedRoot>;
  /** The agent files that `not_loaded` exempts. */
  exempt: readonly Root[];
  /** Every way in which a file is loaded, in any letter case. */
  usesOf(path: string): readonly Use[];
  /** Why a program of the harness can import a file, if one can. It is meant to read what is governed. */
  whyImported(path: string, isGoverned?: boolean): string | undefined;
  /** The targets whose programs or `sees` name a document or a data file. */
  readersOf(path: string): Target[];
}

export function loadsOf(harness: Harness, snapshot: Snapshot): Promise<Loads> {
  return findOnce(snapshot, harness);
}

const findOnce = memoize(findLoads);

async function findLoads(snapshot: Snapshot, harness: Harness): Promise<Loads> {
  const { roots: all, ...folders } = await findRoots(harness, snapshot);
  const notLoaded = compileGlobs(harness.settings.not_loaded).matches;
  const isExempt = ({ path, targets }: Root): boolean => targets.length === 0 && notLoaded(path);
  const skills = new Set(all.filter(({ path }) => isSkill(path)).map(({ path }) => folderOf(path)));
  const isResource = ({ path, kind, targets }: Root): boolean =>
    kind === "part of a skill" &&
    targets.length === 0 &&
    foldersAround(path).some((folder) => folder !== "" && skills.has(folder));
  const load = async (root: Root): Promise<LoadedRoot> => {
    const resources = await resourcesOf(root, snapshot);
    return { ...root, ...(await pulledIn(snapshot, root.path, root.kind, resources)) };
  };
  const roots = [
    ...(await Promise.all(all.filter((root) => !isExempt(root) && !isResource(root)).map(load))),
    ...(await partRoots(harness, snapshot)),
  ];
  const uses = new Map<string, Use[]>();
  for (const root of roots) {
    for (const [path, pulled] of root.files) {
      const list = uses.get(folded(path)) ?? [];
      list.push({ ...pulled, path, root });
      uses.set(folded(path), list);
    }
  }
  const programs = await Promise.all(harness.targets.map((each) => programsOf(each, snapshot)));
  return {
    roots: new Map(roots.map((root) => [root.path, root])),
    exempt: all.filter(isExempt),
    ...folders,
    usesOf: (path) => uses.get(folded(path)) ?? [],
    whyImported: (...file) => programs.map((each) => each.whyImported(...file)).find(Boolean),
    readersOf: (path) =>
      SOURCE_CODE.test(path) || isInert(path) || isExcused(harness, path)
        ? []
        : harness.targets.filter((_target, at) => programs[at]?.isNamed(path)),
  };
}

/** What is installed with an agent file that is in a plugin: the other parts, and what they run. */
export function pluginAround(file: string, { roots, plugins }: Loads): string[] {
  const folder = foldersAround(file).find((each) => plugins.includes(each));
  if (folder === undefined || roots.get(file)?.kind === undefined) return [];
  return [...roots.values()].flatMap(({ path, files }) => {
    const inner = below(folder, path);
    if (!isUnder(path, folder) || !(PLUGIN_SETTINGS.test(inner) || pluginPartKind(inner)))
      return [];
    return [path, ...[...files].flatMap(([each, { runs }]) => (runs ? each : []))];
  });
}

const PLUGIN_SETTINGS = /^(\.\w+-plugin\/plugin|hooks\/hooks|\.mcp)\.json$/;

/** A string inside a file can name documents, as a prompt file can. */
async function partRoots(harness: Harness, snapshot: Snapshot): Promise<LoadedRoot[]> {
  const roots = new Map<string, LoadedRoot>();
  for (const target of harness.targets) {
    for (const { name, file, part } of await matchedParts(target, snapshot)) {
      if (part === undefined || isFrozenPath(harness, file.path)) continue;
      const origin = { file: name, folders: [folderOf(file.path)], root: file.path };
      const pulled = await reachedFrom(snapshot, referencesIn(part.value.text, "text"), origin);
      const targets = [...(roots.get(name)?.targets ?? []), target];
      roots.set(name, { path: name, kind: undefined, targets, ...pulled });
    }
  }
  return [...roots.values()];
}

/** A skill's other files, less those that all its targets exclude. */
export async function resourcesOf(root: Root, snapshot: Snapshot): Promise<string[]> {
  const { path: skill, kind, targets } = root;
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
  return SKILL_FOLDERS.map((name) => inside(folder, name));
}

/** Why an agent or an application may load a file that no target matches, unless that is excused. */
export function whySuspected(harness: Harness, path: string): string | undefined {
  if (isExcused(harness, path)) return undefined;
  const isPrompt =
    isNamedAsPrompt(path) &&
    !holdsParts(harness, path) &&
    !harness.targets.some(({ globs }) => globs.excludes(path));
  return unknownPlace(path) ?? (isPrompt ? "it is named like a prompt" : undefined);
}

/**
 * A quick test of whether a change to a path, existing or not, needs more than `ignore` to pass.
 * It may say yes to a path that a plan then ignores, and never the reverse, except for a new link
 * and for code that stops naming a prompt file.
 */
export async function steersAgents(
  harness: Harness,
  snapshot: Snapshot,
): Promise<(path: string) => boolean> {
  const loads = await loadsOf(harness, snapshot);
  const { roots, plugins, links, usesOf, whyImported, readersOf } = loads;
  const awaited = new Set<string>();
  for (const { path, kind, awaited: own } of roots.values())
    for (const each of [...own.keys(), ...(kind === "a skill" ? foldersOf(path) : [])])
      awaited.add(folded(each));
  const programs = new Set([...roots.values()].flatMap((root) => [...root.programs]));
  // Any code can set a constant that it imports.
  const hasParts = harness.targets.some(({ strings }) => strings.size > 0);
  const steers = (path: string): boolean =>
    zoneOf(harness, path) === "governed" ||
    whyWatched(harness, path) !== undefined ||
    (hasParts && (holdsParts(harness, path) || formatOf(path)?.isCode === true)) ||
    usesOf(path).length + readersOf(path).length > 0 ||
    programs.has(programFinding(path) ?? "") ||
    // A module is named without its ending.
    (MODULE_ENDINGS.includes(posix.extname(path).slice(1)) &&
      awaited.has(folded(path.replace(/\.\w+$/, "")))) ||
    (agentFileKind(path) ?? whySuspected(harness, path) ?? whyImported(path)) !== undefined ||
    [path, ...foldersAround(path)].some(
      (part) =>
        awaited.has(folded(part)) ||
        (plugins.includes(folderOf(part)) && mayHoldPluginParts(posix.basename(part))),
    );
  // Behind a link, a file goes by a second name.
  return (path) =>
    steers(path) ||
    [...links].some(
      ([link, folder]) => isUnder(path, folder) && steers(inside(link, below(folder, path))),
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

interface Programs extends Pick<Loads, "whyImported"> {
  /** Whether one of them, or `sees`, names a file. */
  isNamed(path: string): boolean;
}

/**
 * A runner's command, and each case's `setup`, servers and `run` checks. They run among the
 * proposal's files, so whoever edits what they import edits the test.
 */
async function programsOf({ traits, suites }: Target, snapshot: Snapshot): Promise<Programs> {
  if (traits.reads !== "workspace") return { whyImported: () => undefined, isNamed: () => false };
  const { command, sees = [] } = traits;
  const started = new Map<string, Promise<Programs>>();
  if (command !== undefined) started.set("", followProgram(snapshot, "the runner", command));
  for (const { cases, resources } of suites) {
    const commands = cases.flatMap((each) => {
      return [each.setup ?? [], ...Object.values(each.servers ?? {}), ...runCommandsOf(each)];
    });
    for (const argv of commands.filter(({ length }) => length > 0)) {
      const copied = resources.get(scriptIn(argv));
      const key = `${copied} ${argv}`;
      if (!started.has(key))
        started.set(key, followProgram(snapshot, "a case's program", argv, copied));
    }
  }
  const programs = await Promise.all(started.values());
  const isShown = compileGlobs(seesAll(traits) ? ["**"] : sees).matches;
  return {
    whyImported: (path, isGoverned) =>
      isShown(path)
        ? programs.map((each) => each.whyImported(path, isGoverned)).find(Boolean)
        : undefined,
    isNamed: (path) =>
      isNamedIn(sees, path) || (isShown(path) && programs.some((each) => each.isNamed(path))),
  };
}

function scriptIn(argv: readonly string[]): string {
  return argv.find((word) => SCRIPT_EXTENSION.test(word) && !/\s/.test(word)) ?? "";
}

/** Python looks for every module, even its own library's, in the folder where it starts. */
const PYTHON_MODULE = /^[^/]+(\.(py[cw]?|pth|so)|\/__init__\.pyc?)$|(^|\/)conftest\.py$/;
/** Node looks for packages, and for how to read a file, in every folder around its script. */
const NODE_PACKAGE = /^(node_modules\/|package\.json$)/;

/** `copied` is where its suite keeps the script that is copied in to run. */
async function followProgram(
  snapshot: Snapshot,
  name: string,
  argv: readonly string[],
  copied: string = "",
): Promise<Programs> {
  const folder = folderOf(posix.normalize(scriptIn(argv)));
  const script = await snapshot.read(copied);
  const references = [...inCommand(argv.join(" ")), ...(script ? inScript(fileText(script)) : [])];
  const origin = { file: name, folders: [folder], root: "" };
  const { files } = await reachedFrom(snapshot, references, origin);
  const words = [...argv, ...files.keys()];
  const usesPython = words.some((word) => /\bpy(thon|test)|\.py$/.test(word));
  const usesNode = words.some((word) => /\b(node|npx?|npm)\b|\.[cm]?[jt]s$/.test(word));
  const isModule = (path: string): boolean =>
    (usesPython && PYTHON_MODULE.test(path)) || (usesNode && NODE_PACKAGE.test(path));
  const folders = await quotedFolders(
    snapshot,
    [...files.keys()],
    [...argv, fileText(script ?? Buffer.of())].join("\n"),
  );
  const whyImported = (path: string, isGoverned?: boolean): string | undefined => {
    if (files.get(path)?.runs) return files.get(path)?.why;
    const isData = !isGoverned && !SOURCE_CODE.test(path) && !isInert(path) && !files.has(path);
    const named = isData && foldersAround(path).find((each) => folders.has(each));
    if (named) return `in ${named}/, which ${name} names`;
    const isBeside = isUnder(path, folder) && isModule(below(folder, path));
    return isModule(path) || isBeside ? `where ${name} looks for modules` : undefined;
  };
  return { whyImported, isNamed: (path) => files.has(path) };
}

/** The start of a string, or what follows a variable in it, as far as it could be a folder. */
const QUOTED_FOLDER =
  /(?:["'`]|(?<=\}|\$\w{1,99})\/)([\w.-]{1,99}(?:\/[\w.-]{1,99}){0,9})(?=["'`]|\/(?![\w.-]))/g;

/** A program can list a folder that it names, or compute the name of a file there. */
async function quotedFolders(
  snapshot: Snapshot,
  paths: readonly string[],
  inline: string,
): Promise<Set<string>> {
  const folders = new Set<string>();
  const add = (text: string, homes: readonly string[]): void => {
    for (const [, word = ""] of text.matchAll(QUOTED_FOLDER))
      if (/\w/.test(word)) for (const home of homes) folders.add(posix.join(home, word));
  };
  add(inline, [""]);
  for (const path of paths.filter((each) => SCRIPT_EXTENSION.test(each)))
    add(fileText((await snapshot.read(path)) ?? Buffer.of()), foldersAround(path));
  return folders;
}
