// The transcripts of a run that is under way, so that an interrupted run pays for none twice.
import { randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fdatasync,
  linkSync,
  mkdirSync,
  openSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { type Transcript, transcriptSchema } from "../../domain/transcript.js";
import { systemCode } from "../../errors.js";
import { parseJson } from "../../platform/json.js";
import { ownedName } from "../../platform/owner.js";
import { readLines } from "./log.js";

const SYNC_EVERY_MS = 250;

export class Journal {
  private handle: number | undefined;
  private syncing: Promise<void> | undefined;
  private syncedAt = 0;

  constructor(private readonly file: string) {}

  /**
   * Names this journal, creating it if need be. The archive records the name, so a journal that
   * was deleted to get a second sample is noticed.
   */
  token(): string {
    for (const { text } of readLines(this.file)) return text;
    const draft = `${this.file}.${ownedName()}`;
    mkdirSync(dirname(this.file), { recursive: true });
    try {
      writeFileSync(draft, `${randomBytes(12).toString("hex")}\n`);
      linkSync(draft, this.file);
    } catch (error) {
      if (systemCode(error) !== "EEXIST") throw error;
      // Either another process just made it, or a power cut left it empty.
      const [first] = readLines(this.file);
      if (first === undefined) this.discard();
    } finally {
      rmSync(draft, { force: true });
    }
    return this.token();
  }

  /** Whether this is still the journal with that token, and holds no transcript. */
  isUnused(token: string): boolean {
    const [first, second] = readLines(this.file);
    return first?.text === token && second === undefined;
  }

  /** The transcripts so far. With `repair`, a line that was cut short is dropped from the file too. */
  transcripts(repair: boolean = false): Map<string, Transcript> {
    const transcripts = new Map<string, Transcript>();
    for (const { text, offset, isWhole } of readLines(this.file)) {
      const row = isWhole ? parseJson(text) : undefined;
      const transcript = Array.isArray(row) ? transcriptSchema.safeParse(row[1]).data : undefined;
      if (transcript !== undefined) transcripts.set(String((row as unknown[])[0]), transcript);
      if (repair && !isWhole) truncateSync(this.file, offset);
    }
    return transcripts;
  }

  /** Survives a kill at once, and a power cut a moment later: syncs are grouped. */
  add(key: string, transcript: Transcript): void {
    this.handle ??= openSync(this.file, "a");
    const { handle } = this;
    writeFileSync(handle, `${JSON.stringify([key, transcript])}\n`);
    if (this.syncing !== undefined || Date.now() - this.syncedAt < SYNC_EVERY_MS) return;
    this.syncing = new Promise((resolve) =>
      fdatasync(handle, () => {
        [this.syncing, this.syncedAt] = [undefined, Date.now()];
        resolve();
      }),
    );
  }

  async close(): Promise<void> {
    await this.syncing;
    if (this.handle !== undefined) closeSync(this.handle);
    this.handle = undefined;
  }

  /** Forgets every transcript, and keeps the token. */
  clear(): void {
    truncateSync(this.file, this.token().length + 1);
  }

  get exists(): boolean {
    return existsSync(this.file);
  }

  discard(): void {
    rmSync(this.file, { force: true });
  }
}
