// Finds things in a snapshot as an agent would in a checkout of it.
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Tree } from "../platform/git/objects.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { AGENT_NAME, folded } from "./agent-files.js";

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
  const root: Entry = { mode: MODES.folder, oid: snapshot.tree };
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
    const name = children.has(written) ? written : spellingIn(children, written);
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

const spellings = new WeakMap<Tree, Map<string, string>>();

function spellingIn(tree: Tree, name: string): string {
  const known = spellings.get(tree) ?? new Map([...tree.keys()].map((key) => [folded(key), key]));
  spellings.set(tree, known);
  return known.get(folded(name)) ?? name;
}

/** The bytes of the plain file that a path leads to. */
export async function readThrough(snapshot: Snapshot, path: string): Promise<Buffer | undefined> {
  const { entry } = await resolvePath(snapshot, path);
  return isRegular(entry) ? snapshot.objects.read(entry.oid) : undefined;
}

/** The files in the folder that a path leads to, under that path. */
export async function listThrough(snapshot: Snapshot, folder: string): Promise<[string, Entry][]> {
  const { path, entry } = await resolvePath(snapshot, folder);
  if (path === null || entry?.mode !== MODES.folder) return [];
  const start = path === "" ? 0 : path.length + 1;
  return [...(await snapshot.list([path]))].map(([inner, file]) => [
    folder === "" ? inner.slice(start) : `${folder}/${inner.slice(start)}`,
    file,
  ]);
}

/** In a tree's raw bytes: a folder, a link, a submodule, an agent's name, or a letter that folds to ASCII. */
const WORTH_PARSING = new RegExp(
  `(40|120|160)000 |${AGENT_NAME.source}|\xC5\xBF|\xE2\x84\xAA`,
  "i",
);

const searched = new WeakMap<Buffer, Promise<[string, Entry][]>>();

/**
 * The links, the submodules and the files that may be an agent's. A folder is searched once,
 * however many snapshots share it, and most are never parsed.
 */
export async function possibleAgentFiles(
  snapshot: Snapshot,
  tree: string = snapshot.tree,
  takesAll: boolean = false,
): Promise<[string, Entry][]> {
  const search = async (): Promise<[string, Entry][]> => {
    const found: ([string, Entry][] | Promise<[string, Entry][]>)[] = [];
    for (const [name, entry] of await snapshot.children({ mode: MODES.folder, oid: tree })) {
      const isNamed = takesAll || AGENT_NAME.test(folded(name));
      if (entry.mode === MODES.folder) {
        const inner = possibleAgentFiles(snapshot, entry.oid, isNamed);
        found.push(inner.then((files) => files.map(([path, file]) => [`${name}/${path}`, file])));
      } else if (isNamed || !isRegular(entry)) found.push([[name, entry]]);
    }
    return (await Promise.all(found)).flat();
  };
  if (takesAll) return search();
  const bytes = await snapshot.objects.read(tree);
  const found =
    searched.get(bytes) ??
    (WORTH_PARSING.test(bytes.toString("latin1")) ? search() : Promise.resolve([]));
  searched.set(bytes, found);
  return found;
}
