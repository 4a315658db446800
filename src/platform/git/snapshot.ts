import { memoize, unique } from "../collections.js";
import { byCodeUnit } from "../digest.js";
import { asText, withLf } from "../formats/decode.js";
import { inside } from "../globs.js";
import { assertWithin } from "../limits.js";
import { beforeHandling } from "../signals.js";
import {
  type Entry,
  type FileChange,
  isRegular,
  MODES,
  type PathChange,
  sameEntry,
  type Version,
} from "./change.js";
import {
  isSafeName,
  type ObjectStore,
  parseTree,
  serialiseTree,
  type Tree,
  unsafeName,
} from "./objects.js";

/** New content by path. Null removes a file or a whole folder. */
type Edits = ReadonlyMap<string, Entry | null>;

/** Asks that the limits on a change be kept. Old history is read without them. */
export type Limited = "as a change";

const parseOnce = memoize(parseTree);

/** An immutable set of files: a git tree. Only the folders that are asked about get read. */
export class Snapshot {
  private constructor(
    readonly objects: ObjectStore,
    readonly tree: string,
  ) {}

  /** Null gives the empty snapshot. */
  static of(objects: ObjectStore, tree: string | null): Snapshot {
    return new Snapshot(objects, tree ?? objects.put("tree", Buffer.alloc(0)));
  }

  get root(): Entry {
    return asFolder(this.tree);
  }

  /** The file or folder at a path. */
  async entry(path: string): Promise<Entry | undefined> {
    let entry: Entry | undefined = this.root;
    for (const name of path === "" ? [] : path.split("/"))
      entry = (await this.children(entry)).get(name);
    return entry;
  }

  /** The raw bytes of a plain file. */
  async read(path: string): Promise<Buffer | undefined> {
    const entry = await this.entry(path);
    return isRegular(entry) ? this.objects.read(entry.oid) : undefined;
  }

  /** A file's text with LF endings. Empty if it is absent or is not text. */
  async text(path: string): Promise<string> {
    const bytes = await this.read(path);
    return withLf((bytes && asText(bytes)) ?? "");
  }

  /** Every file at or under the given paths. */
  async list(roots: readonly string[] = [""]): Promise<Map<string, Entry>> {
    const files: [string, Entry][] = [];
    const visit = async (path: string, entry: Entry | undefined): Promise<unknown> => {
      if (entry !== undefined && entry.mode !== MODES.folder) return files.push([path, entry]);
      const children = [...(await this.children(entry))];
      return Promise.all(children.map(([name, child]) => visit(inside(path, name), child)));
    };
    await Promise.all(roots.map(async (root) => visit(root, await this.entry(root))));
    return new Map(files.sort(([a], [b]) => byCodeUnit(a, b)));
  }

  /** The paths of the files that have one of these names. */
  async find(names: readonly string[]): Promise<string[]> {
    const found: string[] = [];
    // Searching a tree's bytes is far cheaper than parsing it, and most hold only other files.
    const search = async (folder: string, oid: string): Promise<void> => {
      const bytes = await this.objects.read(oid);
      if (!bytes.includes(`${MODES.folder} `) && !names.some((name) => bytes.includes(name)))
        return;
      const folders: Promise<void>[] = [];
      for (const [name, entry] of await this.children(asFolder(oid))) {
        if (entry.mode === MODES.folder) folders.push(search(inside(folder, name), entry.oid));
        else if (names.includes(name) && isRegular(entry)) found.push(inside(folder, name));
      }
      await Promise.all(folders);
    };
    await search("", this.tree);
    return found.sort();
  }

  async with(edits: Edits): Promise<Snapshot> {
    if (edits.size === 0) return this;
    await beforeHandling(edits.size);
    const unsafe = [...edits.keys()].find((path) => !path.split("/").every(isSafeName));
    if (unsafe !== undefined) throw unsafeName(unsafe);
    return Snapshot.of(this.objects, await this.rewrite(this.root, edits));
  }

  /** Sets the content of plain files, keeping the mode of those that exist. */
  async withFiles(files: ReadonlyMap<string, Buffer | null>): Promise<Snapshot> {
    const edits = new Map<string, Entry | null>();
    for (const [path, bytes] of files) {
      const old = await this.entry(path);
      const mode = isRegular(old) ? old.mode : MODES.file;
      edits.set(path, bytes && { mode, oid: this.objects.put("blob", bytes) });
    }
    return this.with(edits);
  }

  /** What changes from this snapshot to another, by path. */
  async diff(other: Snapshot, limited?: Limited): Promise<PathChange[]> {
    const changes: PathChange[] = [];
    // Each name that differs stands for a file at least, so the limit shows before all are visited.
    let atLeast = 1;
    const assertFew = (): void => limited && assertWithin("changeFiles", atLeast);
    const compare = async (path: string, from?: Entry, to?: Entry): Promise<void> => {
      const [before, after] = [asFile(from), asFile(to)];
      if (before || after) changes.push({ path, before, after });
      if (from?.mode !== MODES.folder && to?.mode !== MODES.folder) return;
      const [old, now] = await Promise.all([this.children(from), this.children(to)]);
      assertFew();
      const names = unique([...old.keys(), ...now.keys()]).filter(
        (name) => !sameEntry(old.get(name), now.get(name)),
      );
      atLeast += Math.max(names.length - 1, 0);
      assertFew();
      const garbled = names.find((name) => (old.get(name) ?? now.get(name))?.raw !== undefined);
      if (garbled !== undefined) throw unsafeName(garbled);
      await Promise.all(
        names.map((name) => compare(inside(path, name), old.get(name), now.get(name))),
      );
    };
    await compare("", this.root, other.root);
    return changes.sort((a, b) => byCodeUnit(a.path, b.path));
  }

  /** What a folder holds, by name. Empty for anything else. */
  async children(entry: Entry | undefined): Promise<Tree> {
    if (entry?.mode !== MODES.folder) return new Map();
    return parseOnce(await this.objects.read(entry.oid), this.objects.algorithm);
  }

  /** The id of a folder after some edits inside it. Null if they leave it empty. */
  private async rewrite(folder: Entry | undefined, edits: Edits): Promise<string | null> {
    const tree = new Map(await this.children(folder));
    const deeper = new Map<string, Map<string, Entry | null>>();
    for (const [path, entry] of edits) {
      const [name = "", ...rest] = path.split("/");
      if (rest.length > 0)
        deeper.set(name, (deeper.get(name) ?? new Map()).set(rest.join("/"), entry));
      else if (entry === null) tree.delete(name);
      else tree.set(name, { mode: entry.mode, oid: entry.oid });
    }
    for (const [name, inner] of deeper) {
      const oid = await this.rewrite(tree.get(name), inner);
      if (oid !== null) tree.set(name, asFolder(oid));
      else if (tree.get(name)?.mode === MODES.folder) tree.delete(name);
    }
    return tree.size === 0 ? null : this.objects.put("tree", serialiseTree(tree));
  }
}

function asFolder(oid: string): Entry {
  return { mode: MODES.folder, oid };
}

/** Null for a folder, and where there is nothing. */
export function asFile(entry: Entry | undefined): Entry | null {
  return entry === undefined || entry.mode === MODES.folder ? null : entry;
}

export function editsOf(changes: readonly PathChange[]): Edits {
  return new Map(changes.map(({ path, after }) => [path, after]));
}

/** Adds both sides' bytes to a change. A submodule's content is the id of its commit. */
export async function withContent(
  { path, before, after }: PathChange,
  objects: ObjectStore,
): Promise<FileChange> {
  const bytesOf = async ({ mode, oid }: Entry): Promise<Buffer> =>
    mode === MODES.submodule ? Buffer.from(`${oid}\n`) : objects.read(oid);
  const load = async (entry: Entry | null): Promise<Version | null> =>
    entry && { ...entry, bytes: await bytesOf(entry) };
  const [from, to] = await Promise.all([load(before), load(after)]);
  return { path, before: from, after: to };
}
