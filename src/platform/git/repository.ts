import { existsSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { badUsage, HarnessError } from "../../errors.js";
import { withScratch } from "../process.js";
import { addEnvFiles, redact, redactError } from "../redact.js";
import { quote, suggest } from "../words.js";
import { contentIds, MODES, type PathChange } from "./change.js";
import { CatFile, git, objectSizes, tryGit } from "./git.js";
import { type Algorithm, ObjectStore, parseTree } from "./objects.js";
import { Snapshot } from "./snapshot.js";

export interface Revision {
  name: string;
  commit: string;
  /** The local branch that it is the tip of. */
  branch: string | null;
  snapshot: Snapshot;
}

interface Layout {
  root: string;
  /** The folder that the command ran in, relative to the root. */
  prefix: string;
  commonDir: string;
  /** The main working tree. It holds the archive for all the others. */
  home: string;
}

const USUAL_BRANCHES = ["main", "master", "trunk"];

/** For a machine where git has no name to commit under, as is usual in CI. */
const FALLBACK_IDENTITY = {
  GIT_AUTHOR_NAME: "Frostgate",
  GIT_AUTHOR_EMAIL: "frostgate@localhost",
  GIT_COMMITTER_NAME: "Frostgate",
  GIT_COMMITTER_EMAIL: "frostgate@localhost",
};

export class Repository {
  readonly objects: ObjectStore;
  private readonly reader: CatFile;

  private constructor(
    readonly layout: Layout,
    algorithm: Algorithm,
    /** Every branch, with the ref that it stands for if it is symbolic. */
    private readonly refs: ReadonlyMap<string, string>,
  ) {
    this.reader = new CatFile(layout.root);
    this.objects = new ObjectStore(algorithm, (oid) => this.reader.find(oid));
  }

  /** Opens the repository around a folder. Close it afterwards. */
  static async open(cwd: string): Promise<Repository> {
    const asked = ["--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"];
    const format = "--format=%(refname) %(symref)";
    const [found, listed] = await Promise.all([
      tryGit(cwd, ["rev-parse", "--path-format=absolute", ...asked, "--show-prefix"]),
      tryGit(cwd, ["for-each-ref", format, "refs/heads", "refs/remotes"]),
    ]);
    if (found.code !== 0) {
      const message = /not a git repository/.test(found.stderr)
        ? `${cwd} is not in a git repository.`
        : `git cannot work in ${cwd}: ${found.stderr}`;
      const hint =
        "Run Frostgate in the working tree of a repository. `frostgate demo` makes one to try it in.";
      throw new HarnessError("GIT_FAILED", { message, hint });
    }
    const [root = "", gitDir, commonDir = "", hash, prefix = ""] = `${found.stdout}`.split("\n");
    const refs = `${listed.stdout}`.split("\n").map((line) => line.split(" "));
    const home = gitDir === commonDir ? root : await mainWorktree(root, commonDir);
    return new Repository(
      { root, prefix: prefix.replace(/\/$/, ""), commonDir, home },
      hash === "sha256" ? "sha256" : "sha1",
      new Map(refs.map(([name = "", target = ""]) => [name, target])),
    );
  }

  get root(): string {
    return this.layout.root;
  }

  close(): void {
    this.reader.close();
  }

  /** Finds a revision. Branches come first, so that a tag can never stand in for one. */
  async find(name: string): Promise<Revision | undefined> {
    const [, stem = "", suffix = ""] = /^(.*?)((?:[~^]|@\{).*)?$/s.exec(name) ?? [];
    const refs = [
      stem,
      `refs/remotes/${stem}`,
      `refs/heads/${stem}`,
      `refs/remotes/origin/${stem}`,
    ];
    const isBranch = !/^(HEAD|[0-9a-f]{40,64}|)$/.test(stem);
    const ref = isBranch ? refs.find((each) => this.refs.has(each)) : undefined;
    const found = await this.reader.find(`${ref ?? stem}${suffix}^{commit}`);
    if (found === undefined) return undefined;
    const branch = (suffix === "" && ref && localName(ref)) || null;
    return { name, commit: found.oid, branch, snapshot: await this.snapshotOf(found.oid) };
  }

  async resolve(name: string): Promise<Revision> {
    const revision = await this.find(name);
    if (revision !== undefined) return revision;
    throw badUsage(
      `${quote(name)} is not a branch or a commit here.`,
      suggest(name, this.localBranches()),
    );
  }

  /** The default branch's name. Undefined when there is no telling which that is. */
  defaultBranch(): string | undefined {
    const remote = this.refs.get("refs/remotes/origin/HEAD")?.replace("refs/remotes/origin/", "");
    const local = this.localBranches();
    const usual = [remote, ...USUAL_BRANCHES].find(
      (name) => name && (local.includes(name) || this.refs.has(`refs/remotes/origin/${name}`)),
    );
    return usual ?? (local.length === 1 ? local[0] : undefined);
  }

  async snapshotOf(commit: string): Promise<Snapshot> {
    const header = (await this.objects.read(commit)).toString("latin1", 0, 80);
    return Snapshot.of(this.objects, /^tree (\w+)/.exec(header)?.[1] ?? null);
  }

  async mergeBase(base: Revision, head: Revision): Promise<Snapshot> {
    if (base.commit === head.commit) return base.snapshot;
    const { code, stdout } = await tryGit(this.root, ["merge-base", base.commit, head.commit]);
    if (code === 0) return this.snapshotOf(stdout.toString().trim());
    throw new HarnessError("GIT_FAILED", {
      message: `${head.name} and ${base.name} share no history here.`,
      hint: this.isShallow
        ? "This clone is shallow. Run `git fetch --unshallow`."
        : `Start the change from ${base.name}.`,
    });
  }

  /** The size of each version of some files, in memory or in git. One that is in neither is left out. */
  async sizesOf(changes: readonly PathChange[]): Promise<Map<string, number>> {
    const { created } = this.objects;
    const oids = contentIds(changes.flatMap(({ before, after }) => [before, after]));
    const stored = oids.filter((oid) => !created.has(oid));
    const sizes = await objectSizes(this.root, stored);
    for (const oid of oids)
      if (created.has(oid)) sizes.set(oid, (await this.objects.read(oid)).length);
    return sizes;
  }

  /** Whether the clone was made with only the newest commits of some branch. */
  get isShallow(): boolean {
    return existsSync(join(this.layout.commonDir, "shallow"));
  }

  /**
   * Writes a commit, and whatever it needs that so far is only in memory. No ref moves. As with
   * `git commit`, it is signed if `commit.gpgsign` is set.
   */
  async commit(
    snapshot: Snapshot,
    parent: string | null,
    message: string,
    signing: "as configured" | "unsigned" = "as configured",
  ): Promise<string> {
    const signs = ["config", "--type=bool", "--default=false", "commit.gpgsign"];
    const [identity, isSigned] = await Promise.all([
      tryGit(this.root, ["var", "GIT_COMMITTER_IDENT"]),
      signing === "as configured" && git(this.root, signs).then((value) => value === "true"),
      this.store([snapshot.tree]),
    ]);
    const flags = [...(parent === null ? [] : ["-p", parent]), ...(isSigned ? ["-S"] : [])];
    const env = identity.code === 0 ? {} : FALLBACK_IDENTITY;
    const hint = isSigned
      ? "`commit.gpgsign` is set. Check that `git commit` can sign, and run the command again."
      : undefined;
    return git(this.root, ["commit-tree", ...flags, snapshot.tree], { input: message, env, hint });
  }

  /** Writes objects that so far are only in memory, and those that they hold. */
  async store(oids: readonly string[]): Promise<void> {
    const byType = { blob: new Map<string, Buffer>(), tree: new Map<string, Buffer>() };
    const gather = async (oid: string): Promise<void> => {
      if (!this.objects.created.delete(oid)) return;
      const { type, bytes } = await this.objects.get(oid);
      byType[type === "tree" ? type : "blob"].set(oid, bytes);
      if (type !== "tree") return;
      for (const child of parseTree(bytes, this.objects.algorithm).values())
        if (child.mode !== MODES.submodule) await gather(child.oid);
    };
    for (const oid of oids) await gather(oid);
    for (const [type, objects] of Object.entries(byType)) {
      if (objects.size === 0) continue;
      await withScratch(async (folder) => {
        for (const [oid, bytes] of objects) writeFileSync(join(folder, oid), bytes);
        const input = [...objects.keys()].map((oid) => `${join(folder, oid)}\n`).join("");
        const args = ["hash-object", "-w", "-t", type, "--no-filters", "--stdin-paths"];
        await git(this.root, args, { input });
      });
    }
  }

  private localBranches(): string[] {
    return [...this.refs.keys()].flatMap((ref) => localName(ref) ?? []);
  }
}

function localName(ref: string): string | undefined {
  return /^refs\/heads\/(.+)/.exec(ref)?.[1];
}

/** A bare repository has no main working tree, so its own folder serves. */
async function mainWorktree(root: string, commonDir: string): Promise<string> {
  if (basename(commonDir) === ".git") return dirname(commonDir);
  const asked = ["config", "--file", join(commonDir, "config"), "core.worktree"];
  const { stdout } = await tryGit(root, asked);
  return resolve(commonDir, stdout.toString().trim() || "frostgate");
}

/**
 * Every command works inside this, so whatever it returns or throws is redacted here, once, before
 * the terminal, the library, MCP or a page can give it a format.
 */
export async function withRepository<T>(
  cwd: string,
  work: (repository: Repository) => Promise<T>,
): Promise<T> {
  const repository = await Repository.open(cwd);
  try {
    addEnvFiles(repository.root);
    return redact(await work(repository));
  } catch (error) {
    throw redactError(error);
  } finally {
    repository.close();
  }
}
