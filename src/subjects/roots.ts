// The files that an agent loads without being pointed to them: subjects and agent files.
import { posix } from "node:path";
import type { Harness, Target } from "../domain/harness.js";
import { isSkill } from "../domain/subject.js";
import { unique } from "../platform/collections.js";
import { fileText } from "../platform/formats/decode.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { below, foldersAround, isUnder } from "../platform/globs.js";
import {
  AGENT_NAME,
  type AgentFileKind,
  agentFileKind,
  homeOf,
  mayHoldPluginParts,
  pluginPartKind,
} from "./agent-files.js";
import { subjectsOf } from "./matching.js";
import { childrenOf, listThrough, possibleAgentFiles, readThrough, resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";

export interface Root {
  path: string;
  kind: AgentFileKind | undefined;
  /** Those under which it is a subject. */
  targets: Target[];
}

export interface Roots {
  /** It includes the agent files that `not_loaded` exempts. */
  roots: Root[];
  /** The folders that hold a plugin. */
  plugins: string[];
  /** The links to folders that may hold roots, each with the folder that it leads to. */
  links: Map<string, string>;
}

export async function findRoots(harness: Harness, snapshot: Snapshot): Promise<Roots> {
  const targets = harness.targets.filter(({ traits }) => traits.reads !== "recording");
  const files = new Map([
    ...(await possibleAgentFiles(snapshot.objects, snapshot.tree)),
    ...(await snapshot.list(targets.flatMap(foldersToList))),
  ]);
  const { aliases, sealed, links } = await lookBehindLinks(targets, snapshot, files);
  const paths = [...files.keys(), ...aliases.keys()];
  const plugins = await findPlugins(paths, snapshot);
  const parts = await pluginParts(plugins, snapshot);

  const targetsOf = async (path: string): Promise<Target[]> => {
    const matching = targets.filter(({ globs }) => globs.matches(path));
    const subjectsIn = (some: readonly Target[], file: string): Promise<string[][]> =>
      Promise.all(some.map((target) => subjectsOf(target, file, [snapshot])));
    const real = aliases.get(path);
    if (real === undefined) {
      const subjects = await subjectsIn(matching, path);
      return matching.filter((_target, at) => subjects[at]?.[0] === path);
    }
    // Behind a link, a second name for a governed file is no subject, and nor is a skill's resource.
    const isResource =
      !isSkill(path) && foldersAround(path).some((folder) => aliases.has(`${folder}/SKILL.md`));
    return isResource || (await subjectsIn(targets, real)).flat().length > 0 ? [] : matching;
  };
  const roots = unique([...paths, ...parts.keys()]).map(async (path): Promise<Root[]> => {
    const [own, kind] = [await targetsOf(path), agentFileKind(path) ?? parts.get(path)];
    if (own.length === 0 && kind === undefined && !sealed.has(path)) return [];
    return [{ path, kind, targets: own.length > 0 && isFrozenPath(harness, path) ? [] : own }];
  });
  return { roots: (await Promise.all(roots)).flat(), plugins, links };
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
): Promise<{ aliases: Map<string, string>; sealed: Set<string>; links: Roots["links"] }> {
  const [aliases, links] = [new Map<string, string>(), new Map<string, string>()];
  const [sealed, opened] = [new Set<string>(), new Set<string>()];
  const queue = [...files].filter(([, entry]) => !isRegular(entry));
  for (const [link] of queue) {
    if (!mayHoldRoots(targets, link)) continue;
    const { path: real, entry } = await resolvePath(snapshot, link);
    if (real === null || entry === undefined || entry.mode === MODES.submodule) sealed.add(link);
    if (real === null || entry?.mode !== MODES.folder) continue;
    links.set(link, real);
    for (const [alias, inner] of await listThrough(snapshot, link)) {
      const path = posix.join(real, below(link, alias));
      aliases.set(alias, path);
      if (isRegular(inner) || opened.has(path)) continue;
      opened.add(path);
      queue.push([alias, inner]);
    }
  }
  return { aliases, sealed, links };
}

function mayHoldRoots(targets: readonly Target[], folder: string): boolean {
  const inside = (...names: string[]): string[] => names.map((name) => `${folder}/${name}`);
  const mayMatch = ({ globs }: Target): boolean =>
    inside("x.md", "SKILL.md", "x/SKILL.md").some(globs.matches) ||
    globs.roots.some((root) => isUnder(root, folder));
  return inside("x.md", "settings.json").some(agentFileKind) || targets.some(mayMatch);
}

/** The folders that hold a manifest, and those in which a marketplace says its plugins are. */
async function findPlugins(paths: readonly string[], snapshot: Snapshot): Promise<string[]> {
  const plugins = new Set<string>();
  for (const path of paths.filter((each) => agentFileKind(each) === "a plugin manifest")) {
    const isMarketplace = /marketplace\.json$/i.test(path);
    const text = isMarketplace ? fileText((await readThrough(snapshot, path)) ?? Buffer.of()) : "";
    const root = /"pluginRoot"\s*:\s*"([^"]+)"/.exec(text)?.[1] ?? "";
    const listed = [...text.matchAll(/"(?:source|path)"\s*:\s*"([^"]+)"/g)].map((each) => each[1]);
    for (const folder of isMarketplace ? listed.flatMap((each) => [each, `${root}/${each}`]) : [""])
      plugins.add(posix.join(homeOf(path), `./${folder}`).replace(/^\.\/?$|\/$/, ""));
  }
  return [...plugins];
}

async function pluginParts(
  plugins: string[],
  snapshot: Snapshot,
): Promise<Map<string, AgentFileKind>> {
  const kinds = new Map<string, AgentFileKind>();
  for (const plugin of plugins) {
    for (const name of [...(await childrenOf(snapshot, plugin)).keys()].filter(
      mayHoldPluginParts,
    )) {
      const part = posix.join(plugin, name);
      const inner = (await listThrough(snapshot, part)).map(([path]) => path);
      const isFolder = (await snapshot.entry(part))?.mode === MODES.folder;
      for (const path of isFolder ? inner : [part, ...inner]) {
        const kind = pluginPartKind(posix.relative(`/${plugin}`, `/${path}`));
        if (kind !== undefined && !kinds.has(path)) kinds.set(path, kind);
      }
    }
  }
  return kinds;
}
