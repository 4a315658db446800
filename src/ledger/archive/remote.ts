// The shared archive: a branch that every clone fetches, appends to, and pushes without force. It
// goes through the user's own repository, so that their remotes and credentials just work.
// A commit holds only what it adds: new lines of the log, and the evidence that they name. So a push or
// a fetch costs the same however long the archive is, and only a forced push can take an entry away.

import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { evidenceOf, type LedgerEntry } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { shellWord } from "../../platform/escape.js";
import { type GitResult, git, tryGit, updateRef } from "../../platform/git/git.js";
import type { Repository, Revision } from "../../platform/git/repository.js";
import { Snapshot } from "../../platform/git/snapshot.js";
import { MIB } from "../../platform/limits.js";
import { type Head, linkProblem } from "../chain.js";
import { foldEntry } from "../fold.js";
import type { Store } from "../state.js";
import type { EvidenceStore } from "./evidence.js";
import { formatLines, type Log, startsWith } from "./log.js";

export interface RemoteOptions {
  repository: Repository;
  signal?: AbortSignal | undefined;
  /** For the commits that have no entries.jsonl. */
  earlierLayout: {
    readLog(snapshot: Snapshot): Promise<Buffer>;
    /** The files that tell the releases which use that layout to upgrade. */
    retire(snapshot: Snapshot): Promise<[path: string, content: Buffer][]>;
  };
}

type Commit = Pick<Revision, "commit" | "snapshot">;

/** What some commits add to the archive. */
interface Added {
  lines: Buffer;
  /** Each file's digest and git object. */
  evidence: [digest: string, oid: string][];
  pruned: string[];
}

/** This clone may read the archive, but not add to it. */
export class PushRefused extends HarnessError {}

const ENTRIES = "entries.jsonl";
const EMPTY: Buffer = Buffer.alloc(0);
const COMMIT_BYTES = 4 * MIB;
const READ_AHEAD = 256;
const NETWORK_MS = 120_000;
const FLAGS = {
  fetch: "--verbose --no-tags --no-write-fetch-head --no-recurse-submodules --no-auto-gc --refmap=",
  push: "--porcelain --no-follow-tags --recurse-submodules=no",
};
/** Git's own number for "all of the history". */
const FULL_DEPTH = "--depth=2147483647";
/** What `fetch --verbose` says on its way, before any error. */
const VERBOSE_LINE = /^(POST |Looking up |Connecting to )/;

export class Remote {
  private tip: Commit | undefined;
  /** The newest commit that this clone had taken in before the latest fetch. */
  private seen: Commit | undefined;
  /** Where the part of the local log starts that was written before the archive was shared. */
  private unsharedFrom: number | undefined;
  private readonly refs: string;
  private readonly name: string;

  constructor(
    private readonly remote: string,
    private readonly branch: string,
    private readonly local: { log: Log; evidence: EvidenceStore },
    private readonly options: RemoteOptions,
  ) {
    this.refs = `refs/frostgate/${sha256(`${remote} ${branch}`).slice(0, 12)}`;
    this.name = `${withoutCredentials(remote)} (branch ${branch})`;
  }

  /** Makes the local ledger a copy of the branch, which may only have grown. */
  async pull(): Promise<void> {
    const { repository } = this.options;
    this.seen = await repository.find(`${this.refs}/seen`);
    // A shallow clone of every branch holds only the newest commit of this one.
    this.tip = await this.fetch(!this.seen && repository.isShallow ? [FULL_DEPTH] : []);
    this.unsharedFrom = undefined;
    if (!(await this.pullNew())) await this.pullAll();
  }

  /** False if someone else pushed first. */
  async push(entries: readonly LedgerEntry[], index: Store = new Map()): Promise<boolean> {
    const { log, evidence } = this.local;
    const [isFirst, fresh] = [this.unsharedFrom !== undefined, markShared(index, entries)];
    const files = (isFirst ? evidence.digests() : fresh).flatMap((digest): [string, Buffer][] => {
      const stored = evidence.inspect(digest);
      return typeof stored === "string" ? [] : [[`evidence/${digest}.gz`, stored]];
    });
    const earlier = isFirst ? log.read().subarray(this.unsharedFrom) : EMPTY;
    const lines = Buffer.concat([earlier, Buffer.from(formatLines(entries))]);
    const next = await this.commit(this.tip, lines, files);
    const pushed = await this.network("push", `${next.commit}:refs/heads/${this.branch}`);
    // The push may have arrived even though its answer did not, and others may have followed it.
    const now = pushed.code === 0 ? next : await this.fetch();
    if (now !== undefined && (await this.descends(now, next))) {
      [this.tip, this.unsharedFrom] = [next, undefined];
      await this.remember(next);
      return true;
    }
    const said = `${pushed.stderr}\n${/^!\t.*\t(.*)$/m.exec(pushed.stdout.toString())?.[1] ?? ""}`;
    if (now?.commit === this.tip?.commit && !/cannot lock ref|failed to (lock|update)/.test(said)) {
      throw new PushRefused("ARCHIVE_UNREACHABLE", {
        message: `Cannot push to the shared archive ${this.name}, so nothing was decided: ${withoutCredentials(said.trim())}`,
        hint: "Check that you may push to that branch, and run the command again.",
      });
    }
    await sleep(Math.random() * 200);
    return false;
  }

  /** The usual case: the ledger is as this clone left it and the branch has only grown, so only its new commits are read. */
  private async pullNew(): Promise<boolean> {
    const [{ tip, seen }, { log }] = [this, this.local];
    const head = log.isIntact ? log.reported : undefined;
    if (!tip || !seen || !head) return false;
    const known = await this.linesAt(seen.snapshot);
    if (String(lastLine(known)) !== `${head.line}\n`) return false;
    if (tip.commit === seen.commit) return true;
    const commits = await this.list(`${seen.commit}..${tip.commit}`);
    if (commits[0]?.[1] !== seen.commit || !(await seen.snapshot.entry(ENTRIES))) return false;
    const added = await this.read(commits, head, known);
    const entries = this.parse(added.lines, head) as LedgerEntry[];
    await this.takeIn(tip, added, () =>
      log.withState(true, (state, index) => {
        for (const entry of entries) foldEntry(state, entry);
        markShared(index, entries);
        log.append(index, entries);
      }),
    );
    return true;
  }

  private async pullAll(): Promise<void> {
    const [{ tip, seen }, { log }] = [this, this.local];
    const commits = tip ? await this.list(tip.commit) : [];
    // In the earlier layout each commit holds the whole log, so only the last of those is read.
    let earlier = 0;
    for await (const snapshot of this.snapshots(commits)) {
      if (await snapshot.entry(ENTRIES)) break;
      earlier += 1;
    }
    const added = await this.read(commits.slice(Math.max(earlier - 1, 0)), null, EMPTY);
    const [theirs, ours] = [added.lines, log.read()];
    // Each line names the one before by its digest, so the last that was seen stands for them all.
    if (seen && !theirs.includes(lastLine(await this.linesAt(seen.snapshot))))
      throw this.damaged(
        "no longer holds entries that this clone has seen. It was cut short or rewritten",
      );
    if (!seen && !startsWith(theirs, ours)) return this.share(ours, theirs);
    if (tip) await this.takeIn(tip, added, () => log.replace(theirs));
  }

  /** Evidence is on disk before the entries that name it. */
  private async takeIn(tip: Commit, added: Added, writeLog: () => unknown): Promise<void> {
    const { log, evidence } = this.local;
    for (const [digest, oid] of added.evidence) {
      if (typeof evidence.inspect(digest) === "string")
        await evidence.putStored((await this.options.repository.objects.getUncached(oid)).bytes);
    }
    await writeLog();
    // The fold has the last word, since anyone can write an entry that claims to prune.
    await log.withState(true, (state) => {
      for (const digest of added.pruned)
        if (state.get("outputs", digest) === null) evidence.remove(digest);
    });
    await this.remember(tip);
  }

  /** Sends up the entries from before the archive was shared, ahead of any clone that has none. */
  private async share(ours: Buffer, theirs: Buffer): Promise<void> {
    if (!startsWith(ours, theirs)) {
      throw new HarnessError("ARCHIVE_DAMAGED", {
        message: `This clone has an archive of its own, which the shared archive ${this.name} does not continue.`,
        hint: `Move ${dirname(this.local.log.file)} somewhere safe. The next command then fetches the shared one.`,
      });
    }
    this.unsharedFrom = theirs.length;
    // A torn last line is mended by the next transaction, and goes up with that.
    if (typeof this.parse(ours, null) === "string") return;
    await this.push([]).catch((error: unknown) => {
      if (!(error instanceof PushRefused)) throw error;
    });
  }

  /**
   * Reads the commits after one that holds the lines `known`. One that does not continue the chain adds
   * nothing. It is an error only as the newest, so that `git revert` can mend a branch that takes no forced push.
   */
  private async read(commits: string[][], head: Head | null, known: Buffer): Promise<Added> {
    const parts: Buffer[] = [];
    const added: Omit<Added, "lines"> = { evidence: [], pruned: [] };
    let entries: LedgerEntry[] | string = [];
    for await (const snapshot of this.snapshots(commits)) {
      const held = await this.linesAt(snapshot);
      const lines = startsWith(held, known) ? held.subarray(known.length) : held;
      const isGone = held.length === 0 && known.length > 0;
      entries = isGone ? "its newest commit holds no log" : this.parse(lines, head);
      if (typeof entries === "string") continue;
      [head, known] = [entries.at(-1) ?? head, held];
      parts.push(lines);
      for (const digest of prunedBy(entries)) added.pruned.push(digest);
      for (const [path, { oid }] of await snapshot.list(["evidence"])) {
        const digest = /([0-9a-f]{64})\.gz$/.exec(path)?.[1];
        if (digest !== undefined) added.evidence.push([digest, oid]);
      }
    }
    if (typeof entries === "string") throw this.damaged(`is damaged: ${entries}`);
    return { ...added, lines: Buffer.concat(parts) };
  }

  /** The entries in some lines, if each follows the one before. Otherwise, what is wrong. */
  private parse(lines: Buffer, start: Head | null): LedgerEntry[] | string {
    const entries: LedgerEntry[] = [];
    for (let at = 0, head = start; at < lines.length; ) {
      const end = lines.indexOf("\n", at);
      const entry =
        end === -1 ? "is cut short" : this.local.log.parse(lines.toString("utf8", at, end));
      const problem = typeof entry === "string" ? entry : linkProblem(head, entry);
      if (typeof entry === "string" || problem !== null)
        return `line ${(head?.seq ?? 0) + 1} of its log ${problem}`;
      entries.push(entry);
      [at, head] = [end + 1, entry];
    }
    return entries;
  }

  private async linesAt(snapshot: Snapshot): Promise<Buffer> {
    return (await snapshot.read(ENTRIES)) ?? this.options.earlierLayout.readLog(snapshot);
  }

  /** Each commit with its parents, oldest first. */
  private async list(range: string): Promise<string[][]> {
    const args = ["rev-list", "--first-parent", "--reverse", "--parents", range, "--"];
    return (await git(this.options.repository.root, args)).split("\n").map((row) => row.split(" "));
  }

  private async *snapshots(commits: string[][]): AsyncGenerator<Snapshot> {
    for (let at = 0; at < commits.length; at += READ_AHEAD) {
      const next = commits.slice(at, at + READ_AHEAD);
      yield* await Promise.all(next.map(([id = ""]) => this.options.repository.snapshotOf(id)));
    }
  }

  /** Commits lines of the log and their evidence. No ref moves. */
  private async commit(
    parent: Commit | undefined,
    lines: Buffer,
    evidence: [string, Buffer][],
  ): Promise<Commit> {
    const { repository, earlierLayout } = this.options;
    const before = parent?.snapshot ?? Snapshot.of(repository.objects, null);
    // A long history that is shared for the first time goes up in parts that are quick to read.
    const end = lines.indexOf("\n", COMMIT_BYTES) + 1 || lines.length;
    const retired = (await before.entry(ENTRIES)) ? [] : await earlierLayout.retire(before);
    const snapshot = await before.withFiles(
      new Map([[ENTRIES, lines.subarray(0, end)], ["evidence", null], ...evidence, ...retired]),
    );
    const message = "Append to the Frostgate archive\n";
    const commit = await repository.commit(snapshot, parent?.commit ?? null, message, "unsigned");
    const next = { commit, snapshot };
    return end === lines.length ? next : this.commit(next, lines.subarray(end), []);
  }

  private async fetch(flags: readonly string[] = []): Promise<Commit | undefined> {
    const ref = `${this.refs}/fetched`;
    const { code, stderr } = await this.network(
      "fetch",
      `+refs/heads/${this.branch}:${ref}`,
      flags,
    );
    if (code === 0) return this.options.repository.find(ref);
    if (/couldn't find remote ref/.test(stderr)) return undefined;
    const cause = stderr.split("\n").find((line) => !VERBOSE_LINE.test(line)) ?? "";
    throw new HarnessError("ARCHIVE_UNREACHABLE", {
      message: `Cannot reach the shared archive ${this.name}, so nothing was decided: ${withoutCredentials(cause)}`,
      hint: "Run the command again when the remote can be reached.",
    });
  }

  private network(
    command: "fetch" | "push",
    refspec: string,
    flags: readonly string[] = [],
  ): Promise<GitResult> {
    const { repository, signal: stop } = this.options;
    const deadline = AbortSignal.timeout(NETWORK_MS);
    // A push is left to finish, so that what it recorded is also reported.
    const signal = command === "fetch" && stop ? AbortSignal.any([deadline, stop]) : deadline;
    const args = [command, ...FLAGS[command].split(" "), ...flags, "--", this.remote, refspec];
    return tryGit(repository.root, args, { signal }).catch((error: unknown) => {
      if (!deadline.aborted) throw error;
      return { code: null, stdout: EMPTY, stderr: "it did not answer in time" };
    });
  }

  private async descends({ commit }: Commit, ancestor: Commit): Promise<boolean> {
    const args = ["merge-base", "--is-ancestor", ancestor.commit, commit];
    return (
      commit === ancestor.commit || (await tryGit(this.options.repository.root, args)).code === 0
    );
  }

  private remember({ commit }: Commit): Promise<void> {
    return updateRef(this.options.repository.root, `${this.refs}/seen`, commit);
  }

  private damaged(how: string): HarnessError {
    const remote = shellWord(withoutCredentials(this.remote));
    return new HarnessError("ARCHIVE_DAMAGED", {
      message: `The shared archive ${this.name} ${how}.`,
      hint: this.seen
        ? `Find out who did it. The clone that saw the most can put it back, as this one would with \`git push --force ${remote} ${this.seen.commit}:refs/heads/${this.branch}\`. To take the branch as it is, clone the repository again.`
        : "Find out who did it, and revert that commit on the branch.",
    });
  }
}

/**
 * Notes that the branch has the evidence of these entries, and returns what is new to it. An index
 * that is built again forgets this, which only means that some files are sent twice.
 */
function markShared(index: Store, entries: readonly LedgerEntry[]): string[] {
  const named = entries.flatMap(({ event }) => evidenceOf(event));
  const fresh = named.filter((digest) => index.get(`shared/${digest}`) !== true);
  for (const digest of fresh) index.set(`shared/${digest}`, true);
  for (const digest of prunedBy(entries)) index.set(`shared/${digest}`, false);
  return fresh;
}

function prunedBy(entries: readonly LedgerEntry[]): string[] {
  return entries.flatMap(({ event }) => (event.kind === "pruned" ? event.evidence : []));
}

function lastLine(lines: Buffer): Buffer {
  return lines.subarray(lines.lastIndexOf("\n", -2) + 1);
}

function withoutCredentials(text: string): string {
  return text.replace(/\/\/[^/@\s]*@/g, "//");
}
