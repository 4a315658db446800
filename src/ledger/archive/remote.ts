// The shared archive: a branch that every clone fetches, appends to, and pushes without force.
// It goes through the user's own repository, so that their remotes and credentials just work.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { shellWord } from "../../platform/escape.js";
import { attempt } from "../../platform/files.js";
import { type GitResult, tryGit, updateRef } from "../../platform/git/git.js";
import type { Repository } from "../../platform/git/repository.js";
import type { Archive } from "./archive.js";
import {
  type Batch,
  type BranchCommit,
  BrokenBranch,
  commitBatch,
  parseLines,
  readBranch,
  readBranchSince,
  readLastLine,
} from "./branch.js";
import { prunedBy } from "./evidence.js";
import { startsWith } from "./log.js";

const EMPTY = Buffer.alloc(0);
const NETWORK_MS = 120_000;
/** Git's own number for "all of the history". */
const FULL_DEPTH = "--depth=2147483647";

/** What `fetch --verbose` says on its way, before any error. */
const VERBOSE_LINE = /^(POST |Looking up |Connecting to )/;

class PushRefused extends HarnessError {}

export class Remote {
  private tip: BranchCommit | null = null;
  /** Where the part of the local log starts that was written before the archive was shared. */
  private unsharedFrom: number | undefined;
  private readonly refs: string;

  constructor(
    private readonly repository: Repository,
    private readonly remote: string,
    private readonly branch: string,
    private readonly signal?: AbortSignal,
  ) {
    this.refs = `refs/frostgate/${sha256(`${remote} ${branch}`).slice(0, 12)}`;
  }

  /** Whether an error means only that this clone may read the archive but not add to it. */
  isRefusal(error: unknown): boolean {
    return error instanceof PushRefused;
  }

  /** Makes the local ledger a copy of the branch, which may only have grown. */
  async pull(archive: Archive): Promise<void> {
    const seen = await this.commitAt("seen");
    // A shallow clone of every branch holds only the newest commit of this one.
    this.tip = await this.fetch(seen === null && this.repository.isShallow ? [FULL_DEPTH] : []);
    this.unsharedFrom = undefined;
    try {
      if (!(await this.pullNew(archive, seen))) await this.pullAll(archive, seen);
    } catch (error) {
      throw error instanceof BrokenBranch
        ? this.damaged(`is damaged: ${error.message}`, seen)
        : error;
    }
  }

  /** False if someone else pushed first. `digests` names the evidence that the branch lacks. */
  async push(archive: Archive, text: string, digests: readonly string[]): Promise<boolean> {
    const isFirst = this.unsharedFrom !== undefined;
    const earlier = isFirst ? readLog(archive).subarray(this.unsharedFrom) : EMPTY;
    const evidence = new Map<string, Buffer>();
    for (const digest of isFirst ? archive.evidence.digests() : digests) {
      const stored = archive.evidence.inspect(digest);
      if (typeof stored !== "string") evidence.set(digest, stored);
    }
    const lines = Buffer.concat([earlier, Buffer.from(text)]);
    const next = await commitBatch(this.repository, this.tip, lines, evidence);
    const flags = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"];
    const pushed = await this.network("push", flags, `${next.commit}:refs/heads/${this.branch}`);
    // The push may have arrived even though its answer did not, and others may have followed it.
    const now = pushed.code === 0 ? next : await this.fetch();
    if (now !== null && (await this.descends(now, next))) {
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

  /** The usual case: the ledger is as this clone left it, so only the new commits are read. */
  private async pullNew(archive: Archive, seen: BranchCommit | null): Promise<boolean> {
    const [{ tip }, last] = [this, archive.intactEnd];
    if (tip === null || seen === null || last === undefined) return false;
    const batches = await readBranchSince(this.repository, tip.commit, seen, last, archive.parse);
    if (batches === undefined) return false;
    if (tip.commit === seen.commit) return true;
    for (const { evidence } of batches) await this.copyEvidence(archive, evidence);
    await archive.extend(batches.flatMap(({ entries }) => entries));
    await this.remember(tip);
    return true;
  }

  private async pullAll(archive: Archive, seen: BranchCommit | null): Promise<void> {
    const { tip } = this;
    const batches: (Omit<Batch, "entries"> & { pruned: string[] })[] = [];
    for await (const { entries, ...batch } of tip
      ? readBranch(this.repository, tip.commit, archive.parse)
      : [])
      batches.push({ ...batch, pruned: prunedBy(entries) });
    const [theirs, ours] = [Buffer.concat(batches.map(({ lines }) => lines)), readLog(archive)];
    // Each line names the one before by its digest, so the last that was seen stands for them all.
    if (seen !== null && !theirs.includes(await readLastLine(seen))) {
      const how = "no longer holds entries that this clone has seen. It was cut short or rewritten";
      throw this.damaged(how, seen);
    }
    if (seen === null && !startsWith(theirs, ours)) return this.share(archive, ours, theirs);
    if (tip === null) return;

    for (const { evidence } of batches) await this.copyEvidence(archive, evidence);
    await archive.replace(
      theirs,
      batches.flatMap(({ pruned }) => pruned),
    );
    await this.remember(tip);
  }

  /** Sends up the entries from before the archive was shared, ahead of any clone that has none. */
  private async share(archive: Archive, ours: Buffer, theirs: Buffer): Promise<void> {
    if (!startsWith(ours, theirs)) throw this.unrelated(archive);
    this.unsharedFrom = theirs.length;
    // A torn last line is mended by the next transaction, and goes up with that.
    if (typeof parseLines(ours, null, archive.parse) === "string") return;
    try {
      await this.push(archive, "", []);
    } catch (error) {
      if (!this.isRefusal(error)) throw error;
    }
  }

  private async copyEvidence({ evidence }: Archive, files: Batch["evidence"]): Promise<void> {
    for (const [digest, oid] of files) {
      if (typeof evidence.inspect(digest) === "string")
        await evidence.putStored((await this.repository.objects.getUncached(oid)).bytes);
    }
  }

  private get name(): string {
    return `${withoutCredentials(this.remote)} (branch ${this.branch})`;
  }

  private async fetch(more: readonly string[] = []): Promise<BranchCommit | null> {
    const flags = [
      "--verbose",
      "--no-tags",
      "--no-write-fetch-head",
      "--no-recurse-submodules",
      "--no-auto-gc",
      "--refmap=",
    ];
    const refspec = `+refs/heads/${this.branch}:${this.refs}/fetched`;
    const { code, stderr } = await this.network("fetch", [...flags, ...more], refspec);
    if (code === 0) return this.commitAt("fetched");
    if (/couldn't find remote ref/.test(stderr)) return null;
    const cause = stderr.split("\n").find((line) => !VERBOSE_LINE.test(line)) ?? "";
    throw new HarnessError("ARCHIVE_UNREACHABLE", {
      message: `Cannot reach the shared archive ${this.name}, so nothing was decided: ${withoutCredentials(cause)}`,
      hint: "Run the command again when the remote can be reached.",
    });
  }

  private async network(
    command: "fetch" | "push",
    flags: readonly string[],
    refspec: string,
  ): Promise<GitResult> {
    const deadline = AbortSignal.timeout(NETWORK_MS);
    // A push is left to finish, so that what it recorded is also reported.
    const signal =
      command === "fetch" && this.signal ? AbortSignal.any([deadline, this.signal]) : deadline;
    try {
      const args = [command, ...flags, "--", this.remote, refspec];
      return await tryGit(this.repository.root, args, { signal });
    } catch (error) {
      if (!deadline.aborted) throw error;
      return { code: null, stdout: EMPTY, stderr: "it did not answer in time" };
    }
  }

  private async descends({ commit }: BranchCommit, ancestor: BranchCommit): Promise<boolean> {
    if (commit === ancestor.commit) return true;
    const { stdout } = await tryGit(this.repository.root, ["merge-base", commit, ancestor.commit]);
    return stdout.toString().trim() === ancestor.commit;
  }

  private async commitAt(name: "seen" | "fetched"): Promise<BranchCommit | null> {
    return (await this.repository.find(`${this.refs}/${name}`)) ?? null;
  }

  private remember({ commit }: BranchCommit): Promise<void> {
    return updateRef(this.repository.root, `${this.refs}/seen`, commit);
  }

  private damaged(how: string, seen: BranchCommit | null): HarnessError {
    const [remote, branch] = [withoutCredentials(this.remote), `refs/heads/${this.branch}`];
    return new HarnessError("ARCHIVE_DAMAGED", {
      message: `The shared archive ${this.name} ${how}.`,
      hint:
        seen === null
          ? "Find out who did it, and revert that commit on the branch."
          : `Find out who did it. The clone that saw the most can put it back, as this one would with \`git push --force ${shellWord(remote)} ${seen.commit}:${branch}\`. To take the branch as it is, clone the repository again.`,
    });
  }

  private unrelated(archive: Archive): HarnessError {
    return new HarnessError("ARCHIVE_DAMAGED", {
      message: `This clone has an archive of its own, which the shared archive ${this.name} does not continue.`,
      hint: `Move ${dirname(archive.log)} somewhere safe. The next command then fetches the shared one.`,
    });
  }
}

function readLog({ log }: Archive): Buffer {
  return attempt(() => readFileSync(log)) ?? EMPTY;
}

function withoutCredentials(text: string): string {
  return text.replace(/\/\/[^/@\s]*@/g, "//");
}
