// The files that an agent loads without being pointed to them: subjects and agent files.
import { posix } from "node:path";
import { type Harness, isSkill, type Target } from "../domain/harness.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { foldersAround, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import {
  AGENT_NAME,
  type AgentFileKind,
  agentFileKind,
  homeOf,
  mayHoldPluginParts,
  pluginPartKind,
  pluginsListedIn,
} from "./agent-files.js";
import { subjectsOf } from "./matching.js";
import { listThrough, possibleAgentFiles, readThrough, resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";

export interface Root {
  path: string;
  kind: AgentFileKind | undefined;
  /** Those under which it is a subject. */
  targets: Target[];
}

export interface Roots {
  roots: Root[];
  /** The folders that hold a plugin. */
  plugins: string[];
}

/** It includes the agent files that `not_loaded` exempts. */
export async function findRoots(harness: Harness, snapshot: Snapshot): Promise<Roots> {
  const targets = harness.targets.filter(({ traits }) => traits.reads !== "recording");
  const files = new Map([
    ...(await possibleAgentFiles(snapshot)),
    ...(await snapshot.list(targets.flatMap(foldersToList))),
  ]);
  const { aliases, sealed } = await lookBehindLinks(targets, snapshot, files);
  const paths = [...files.keys(), ...aliases.keys()];
  const { kinds, plugins } = await kindsOf(paths, snapshot);

  const roots = unique([...paths, ...kinds.keys()]).map(async (path): Promise<Root[]> => {
    const own = await targetsOf(path, targets, snapshot, aliases);
    const kind = kinds.get(path);
    if (own.length === 0 && kind === undefined && !sealed.has(path)) return [];
    return [{ path, kind, targets: own.length > 0 && isFrozenPath(harness, path) ? [] : own }];
  });
  return { roots: (await Promise.all(roots)).flat(), plugins };
}

/** The targets under which a file is a subject. */
async function targetsOf(
  path: string,
  targets: readonly Target[],
  snapshot: Snapshot,
  aliases: ReadonlyMap<string, string>,
): Promise<Target[]> {
  const matching = targets.filter(({ globs }) => globs.matches(path));
  const real = aliases.get(path);
  const subjectsIn = (some: readonly Target[], file: string): Promise<string[][]> =>
    Promise.all(some.map((target) => subjectsOf(target, file, [snapshot])));
  if (real === undefined) {
    const subjects = await subjectsIn(matching, path);
    return matching.filter((_target, at) => subjects[at]?.[0] === path);
  }
  // Behind a link, a second name for a governed file is no subject, and nor is a skill's resource.
  const isResource =
    !isSkill(path) && foldersAround(path).some((folder) => aliases.has(`${folder}/SKILL.md`));
  return isResource || (await subjectsIn(targets, real)).flat().length > 0 ? [] : matching;
}

/** A glob that ends in an agent file's name needs no listing, wherever it starts. */
export function foldersToList({ globs: { wanted, roots } }: Target): string[] {
  return roots.filter((_root, at) => {
    const name = posix.basename(wanted[at] ?? "");
    return /[*?{}[\]()|]/.test(name) || !AGENT_NAME.test(name);
  });
}

/**
 * A link to a folder hides the names below it. `aliases` gives each file there the name that an
 * agent sees. `sealed` holds the links and submodules that cannot be looked into.
 */
async function lookBehindLinks(
  targets: readonly Target[],
  snapshot: Snapshot,
  files: Iterable<[string, Entry]>,
): Promise<{ aliases: Map<string, string>; sealed: Set<string> }> {
  const [aliases, sealed, opened] = [
    new Map<string, string>(),
    new Set<string>(),
    new Set<string>(),
  ];
  const queue = [...files].filter(([, entry]) => !isRegular(entry));
  for (const [link] of queue) {
    if (!mayHoldRoots(targets, link)) continue;
    const { path: real, entry } = await resolvePath(snapshot, link);
    if (real === null || entry === undefined || entry.mode === MODES.submodule) sealed.add(link);
    if (real === null || entry?.mode !== MODES.folder) continue;
    for (const [alias, inner] of await listThrough(snapshot, link)) {
      const path = posix.join(real, alias.slice(link.length + 1));
      aliases.set(alias, path);
      if (isRegular(inner) || opened.has(path)) continue;
      opened.add(path);
      queue.push([alias, inner]);
    }
  }
  return { aliases, sealed };
}

function mayHoldRoots(targets: readonly Target[], folder: string): boolean {
  const inside = (...names: string[]): string[] => names.map((name) => `${folder}/${name}`);
  return (
    inside("x.md", "settings.json").some(agentFileKind) ||
    targets.some(
      ({ globs }) =>
        inside("x.md", "SKILL.md", "x/SKILL.md").some(globs.matches) ||
        globs.roots.some((root) => isUnder(root, folder)),
    )
  );
}

async function kindsOf(
  paths: readonly string[],
  snapshot: Snapshot,
): Promise<{ kinds: Map<string, AgentFileKind>; plugins: string[] }> {
  const kinds = new Map<string, AgentFileKind>();
  const plugins = new Set<string>();
  const textOf = async (path: string): Promise<string> =>
    fileText((await readThrough(snapshot, path)) ?? Buffer.alloc(0));
  for (const path of paths) {
    const kind = agentFileKind(path);
    if (kind !== undefined) kinds.set(path, kind);
    if (kind !== "a plugin manifest") continue;
    const folders = /marketplace\.json$/i.test(path) ? pluginsListedIn(await textOf(path)) : [""];
    for (const folder of folders)
      plugins.add(posix.join(homeOf(path), `./${folder}`).replace(/^\.\/?$|\/$/, ""));
  }
  for (const plugin of plugins) {
    const { entry } = await resolvePath(snapshot, plugin);
    for (const name of [...(await snapshot.children(entry)).keys()].filter(mayHoldPluginParts)) {
      const part = posix.join(plugin, name);
      for (const path of [part, ...(await listThrough(snapshot, part)).map(([inner]) => inner)]) {
        const kind = pluginPartKind(posix.relative(`/${plugin}`, `/${path}`));
        const isFolder = path === part && (await snapshot.entry(part))?.mode === MODES.folder;
        if (kind !== undefined && !isFolder && !kinds.has(path)) kinds.set(path, kind);
      }
    }
  }
  return { kinds, plugins: [...plugins] };
}
