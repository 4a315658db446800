import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { HarnessError } from "../../errors.js";
import { quote } from "../words.js";
import { type Entry, MODES } from "./change.js";

export type Algorithm = "sha1" | "sha256";

export interface GitObject {
  type: string;
  bytes: Buffer;
}

type ObjectSource = (oid: string) => Promise<GitObject | undefined>;

export function algorithmOf(oid: string): Algorithm {
  return oid.length === 64 ? "sha256" : "sha1";
}

/**
 * Content by git object id. New objects stay in memory, so evaluating writes nothing to the
 * user's repository. Every object read is hashed again, because git does not check that.
 */
export class ObjectStore {
  private readonly cache = new Map<string, Promise<GitObject>>();
  /** Objects made here, which the source may not have. */
  readonly created = new Set<string>();

  constructor(
    readonly algorithm: Algorithm,
    private readonly source: ObjectSource = async () => undefined,
  ) {}

  hash(type: string, bytes: Buffer): string {
    return createHash(this.algorithm)
      .update(`${type} ${bytes.length}\0`)
      .update(bytes)
      .digest("hex");
  }

  /** `oid` is for a caller that has hashed the bytes already. */
  put(type: string, bytes: Buffer, oid: string = this.hash(type, bytes)): string {
    if (!this.cache.has(oid)) this.cache.set(oid, Promise.resolve({ type, bytes }));
    this.created.add(oid);
    return oid;
  }

  get(oid: string): Promise<GitObject> {
    const object = this.cache.get(oid) ?? this.getUncached(oid);
    this.cache.set(oid, object);
    return object;
  }

  async read(oid: string): Promise<Buffer> {
    return (await this.get(oid)).bytes;
  }

  /** For content that is only passed on, and would otherwise stay in memory. */
  async getUncached(oid: string): Promise<GitObject> {
    const object = await this.source(oid);
    if (object !== undefined && this.hash(object.type, object.bytes) === oid) return object;
    throw new HarnessError("GIT_FAILED", {
      message: `The git object ${oid} ${object === undefined ? "is missing" : "does not match its id"}.`,
      hint: "Check the repository with `git fsck`, or work in a fresh clone.",
    });
  }
}

/** `raw` keeps a name that is not UTF-8, so that writing the tree again does not change it. */
export type Tree = ReadonlyMap<string, Entry & { raw?: Buffer }>;

/** Git's tree format: for each entry its mode, a space, its name, a NUL and its binary id. */
export function parseTree(bytes: Buffer, algorithm: Algorithm): Tree {
  const idLength = algorithm === "sha1" ? 20 : 32;
  const tree = new Map<string, Entry & { raw?: Buffer }>();
  for (let at = 0; at < bytes.length; ) {
    const space = bytes.indexOf(32, at);
    const end = bytes.indexOf(0, space);
    if (space === -1 || end === -1) throw unsafeName("");
    const entry = {
      mode: canonicalMode(bytes.toString("latin1", at, space)),
      oid: bytes.toString("hex", end + 1, end + 1 + idLength),
    };
    const name = bytes.toString("utf8", space + 1, end);
    const raw = name.includes("\uFFFD") ? bytes.subarray(space + 1, end) : undefined;
    if (raw !== undefined && !isUtf8(raw))
      tree.set(`${name}\uFFFD${raw.toString("hex")}`, { ...entry, raw });
    else if (tree.has(name) || !isSafeName(name)) throw unsafeName(name);
    else tree.set(name, entry);
    at = end + 1 + idLength;
  }
  return tree;
}

export function serialiseTree(tree: Tree): Buffer {
  const entries = [...tree].map(([name, { mode, oid, raw = Buffer.from(name) }]) => ({
    // Git sorts a folder as if its name ended in a slash.
    order: raw.toString("latin1") + (mode === MODES.folder ? "/" : ""),
    text: `${mode} ${raw.toString("latin1")}\0${Buffer.from(oid, "hex").toString("latin1")}`,
  }));
  entries.sort((a, b) => (a.order < b.order ? -1 : 1));
  return Buffer.from(entries.map(({ text }) => text).join(""), "latin1");
}

/** Git itself refuses to check these out, but a crafted commit can hold them. */
export function isSafeName(name: string): boolean {
  return !/^(\.{0,2}|\.git)$|[/\0]/i.test(name);
}

export function unsafeName(name: string): HarnessError {
  return new HarnessError("BAD_INPUT", {
    message: `${quote(name)} cannot be used as a path in a repository.`,
    hint: "Rename or remove it.",
  });
}

function canonicalMode(mode: string): string {
  if (/^0?40000$/.test(mode)) return MODES.folder;
  if (mode === MODES.symlink || mode === MODES.submodule) return mode;
  return Number.parseInt(mode, 8) & 0o100 ? MODES.executable : MODES.file;
}
