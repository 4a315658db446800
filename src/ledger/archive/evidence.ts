// Evidence is gzip, named by the SHA-256 of the stored bytes, so `sha256sum` can check it.

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { gunzipSync, gzip } from "node:zlib";
import type { Upgrade } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { attempt, filesUnder, syncFolder } from "../../platform/files.js";
import { ownedName, sweepOrphans } from "../../platform/mutex.js";
import { beforeReading } from "../../platform/signals.js";

const compress = promisify(gzip);
const MEMBER_BYTES = 1 << 20;
const SLICE_BYTES = 4 << 20;
const MOST_SPARE = 16;

/** Buffers that are done with. A new one for every small file would keep the collector busy. */
const spare: Buffer[] = [];

export function evidencePath(digest: string): string {
  return `evidence/${digest.slice(0, 2)}/${digest}.gz`;
}

/** Compresses as it is written to, on other threads. Joined gzip members are one valid file. */
export class Packer {
  private readonly members: Promise<Buffer>[] = [];
  private pending: Buffer | undefined;
  private size = 0;

  write(content: string | Buffer): this {
    // Measuring text costs as much as writing it, and no character takes over three bytes.
    const most = typeof content === "string" ? 3 * content.length : content.length;
    if (this.size + most > MEMBER_BYTES) this.flush();
    if (most > MEMBER_BYTES) {
      this.addLarge(typeof content === "string" ? Buffer.from(content) : content);
      return this;
    }
    this.pending ??= spare.pop() ?? Buffer.allocUnsafe(MEMBER_BYTES);
    this.size +=
      typeof content === "string"
        ? this.pending.write(content, this.size)
        : content.copy(this.pending, this.size);
    return this;
  }

  finish(): Promise<Buffer[]> {
    this.flush();
    return Promise.all(this.members.length > 0 ? this.members : [member(Buffer.alloc(0))]);
  }

  private flush(): void {
    const { pending, size } = this;
    if (pending === undefined || size === 0) return;
    const giveBack = (): unknown => spare.length < MOST_SPARE && spare.push(pending);
    this.members.push(member(pending.subarray(0, size)).finally(giveBack));
    [this.pending, this.size] = [undefined, 0];
  }

  /** Compressed where it lies, a slice at a time, so that it costs little memory. */
  private addLarge(bytes: Buffer): void {
    let turn: Promise<unknown> = Promise.resolve();
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
      const next = turn.then(() => member(bytes.subarray(at, at + SLICE_BYTES)));
      this.members.push(next);
      turn = next;
    }
  }
}

/** One large chunk spares round trips to a busy main thread. The copy lets go of its unused rest. */
async function member(input: Buffer): Promise<Buffer> {
  return Buffer.from(
    await compress(input, { level: 1, chunkSize: Math.max(input.length >> 1, 1024) }),
  );
}

export class EvidenceStore {
  constructor(
    private readonly ledger: string,
    private readonly drafts: string,
    readonly upgrade: Upgrade,
    /** Seals the files of a change that hold a secret. */
    readonly key: () => Buffer,
  ) {}

  /** Returns its digest once it is safely on disk. */
  async put(packer: Packer): Promise<string> {
    return this.putStored(...(await packer.finish()));
  }

  async putStored(...parts: Buffer[]): Promise<string> {
    const digest = parts
      .reduce((hash, part) => hash.update(part), createHash("sha256"))
      .digest("hex");
    const [file, draft] = [this.fileOf(digest), join(this.drafts, ownedName())];
    if (typeof this.inspect(digest) !== "string") return digest;
    for (const folder of [this.drafts, dirname(file)]) mkdirSync(folder, { recursive: true });
    sweepOrphans(this.drafts);
    try {
      await writeFile(draft, parts, { flush: true });
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
    syncFolder(dirname(file));
    return digest;
  }

  has(digest: string): boolean {
    return existsSync(this.fileOf(digest));
  }

  /** Every file that is stored. */
  digests(): string[] {
    const files = filesUnder(join(this.ledger, "evidence"));
    return files.flatMap((file) => /([0-9a-f]{64})\.gz$/.exec(file)?.[1] ?? []);
  }

  sizeOf(digest: string): number {
    return attempt(() => statSync(this.fileOf(digest)).size) ?? 0;
  }

  /** The stored bytes, or what is wrong with them. */
  inspect(digest: string): Buffer | "missing" | "altered" {
    const bytes = attempt(() => readFileSync(this.fileOf(digest)));
    return bytes === undefined ? "missing" : sha256(bytes) === digest ? bytes : "altered";
  }

  /** The content, checked against its digest. */
  read(digest: string): Buffer {
    const stored = this.inspect(digest);
    const content = typeof stored === "string" ? undefined : attempt(() => gunzipSync(stored));
    beforeReading(content?.length ?? 0);
    if (content !== undefined) return content;
    throw new HarnessError("ARCHIVE_DAMAGED", {
      message: `The archive's ${evidencePath(digest)} is ${typeof stored === "string" ? stored : "not gzip"}.`,
      hint: "Run `frostgate verify` to see what else is affected, and restore the file from a backup or another clone.",
    });
  }

  remove(digest: string): void {
    rmSync(this.fileOf(digest), { force: true });
  }

  private fileOf(digest: string): string {
    return join(this.ledger, evidencePath(digest));
  }
}
