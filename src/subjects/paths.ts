// Finds things in a snapshot as an agent would in a checkout of it.

import { memoize } from "../platform/collections.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { ObjectStore, Tree } from "../platform/git/objects.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { inside } from "../platform/globs.js";
import { AGENT_NAME, folded, programFinding, SETTINGS_NAME } from "./agent-files.js";

export interface Resolved {
  /** Where it ends: at a file, a folder, a submodule or the first missing name. Null if outside. */
  path: string | null;
  entry: Entry | undefined;
  /** The symbolic links on the way. */
  links: string[];
}

/** As many as Linux follows. */
const MOST_LINKS = 40;

/** Follows symbolic links, and matches a name in another letter case if none is spelled so. */
export async function resolvePath(snapshot: Snapshot, path: string): Promise<Resolved> {
  const { root } = snapshot;
  const trail: { name: string; entry: Entry }[] = [];
  const links: string[] = [];
  const pathTo = (...last: string[]): string =>
    [...trail.map(({ name }) => name), ...last].join("/");
  const outside = { path: null, entry: undefined, links };
  if (isAbsolute(path)) return outside;
  const names = path.split("/").reverse();
  for (let written = names.pop(); written !== undefined; written = names.pop()) {
    if (written === "" || written === ".") continue;
    if (written.toLowerCase() === ".git") return outside;
    if (written === "..") {
      if (trail.pop() === undefined) return outside;
      continue;
    }
    const children = await snapshot.children(trail.at(-1)?.entry ?? root);
    const name = children.has(written) ? written : spellingsIn(children)(written);
    const entry = children.get(name);
    if (entry === undefined || entry.mode === MODES.submodule)
      return { path: pathTo(name), entry, links };
    if (entry.mode !== MODES.symlink) {
      trail.push({ name, entry });
      continue;
    }
    links.push(pathTo(name));
    const target = (await snapshot.objects.read(entry.oid)).toString();
    if (isAbsolute(target) || links.length > MOST_LINKS) return outside;
    names.push(...target.split("/").reverse());
  }
  return { path: pathTo(), entry: trail.at(-1)?.entry ?? root, links };
}

export function isAbsolute(path: string): boolean {
  return /^(~?|[a-z]:)[/\\]/i.test(path);
}

const spellingsIn = memoize((tree: Tree): ((name: string) => string) => {
  const known = new Map([...tree.keys()].map((key) => [folded(key), key]));
  return (name) => known.get(folded(name)) ?? name;
});

/** The bytes of the plain file that a path leads to. */
export async function readThrough(snapshot: Snapshot, path: string): Promise<Buffer | undefined> {
  const { entry } = await resolvePath(snapshot, path);
  return isRegular(entry) ? snapshot.objects.read(entry.oid) : undefined;
}

/** The files in the folder that a path leads to, under that path. */
export async function listThrough(snapshot: Snapshot, folder: string): Promise<[string, Entry][]> {
  const { entry } = await resolvePath(snapshot, folder);
  if (entry?.mode !== MODES.folder) return [];
  const files = await Snapshot.of(snapshot.objects, entry.oid).list();
  return [...files].map(([inner, file]) => [inside(folder, inner), file]);
}

/** What the folder that a path leads to holds, by name. */
export async function childrenOf(snapshot: Snapshot, folder: string): Promise<Tree> {
  return snapshot.children((await resolvePath(snapshot, folder)).entry);
}

/** In a tree's raw bytes: a folder, a link, a submodule, a telling name, or a letter that folds to ASCII. */
const WORTH_PARSING = new RegExp(
  `(40|120|160)000 |${AGENT_NAME.source}|${SETTINGS_NAME.source}|\xC5\xBF|\xE2\x84\xAA`,
  "i",
);

/**
 * The links, the submodules, and the files that an agent or a program may find by their names. A
 * folder is searched once, however many snapshots share it, and most are never parsed.
 */
export const possibleAgentFiles = memoize(
  async (objects: ObjectStore, tree: string): Promise<[string, Entry][]> => {
    if (!WORTH_PARSING.test((await objects.read(tree)).toString("latin1"))) return [];
    const folder = Snapshot.of(objects, tree);
    const search = async ([name, entry]: [string, Entry]): Promise<[string, Entry][]> => {
      if (AGENT_NAME.test(folded(name))) return [...(await folder.list([name]))];
      if (entry.mode !== MODES.folder) return [[name, entry]];
      const inner = await possibleAgentFiles(objects, entry.oid);
      return inner.map(([path, file]) => [`${name}/${path}`, file]);
    };
    const names = [...(await folder.children(folder.root))].filter(
      ([name, entry]) => !isRegular(entry) || AGENT_NAME.test(folded(name)) || programFinding(name),
    );
    return (await Promise.all(names.map(search))).flat();
  },
);
