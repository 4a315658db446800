// The transcripts of a run that is under way, so that an interrupted run pays for none twice.
// They have yet to be graded, so they cannot be redacted. They are sealed instead.

import { randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fdatasync,
  openSync,
  readSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { type Transcript, transcriptSchema } from "../../domain/transcript.js";
import { createOnce } from "../../platform/files.js";
import { parseJson } from "../../platform/json.js";
import { seal, unseal } from "../../platform/seal.js";
import { beforeReading } from "../../platform/signals.js";

const SYNC_EVERY_MS = 250;
const CHUNK_BYTES = 1 << 20;

export class Journal {
  private handle: number | undefined;
  private syncing: Promise<void> | undefined;
  private syncedAt = 0;

  constructor(
    private readonly file: string,
    private readonly secret: () => Buffer,
  ) {}

  /**
   * Names this journal, creating it if need be. The archive records the name, so a journal that
   * was deleted to get a second sample is noticed.
   */
  token(): string {
    for (const { text } of readLines(this.file)) return text;
    createOnce(this.file, `${randomBytes(12).toString("hex")}\n`);
    // A power cut can leave it empty.
    const [first] = readLines(this.file);
    if (first === undefined) this.discard();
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
      const [key, stored] = Array.isArray(row) ? row : [];
      const transcript = transcriptSchema.safeParse(this.opened(stored)).data;
      if (transcript !== undefined) transcripts.set(String(key), transcript);
      if (repair && !isWhole) truncateSync(this.file, offset);
    }
    return transcripts;
  }

  /** Survives a kill at once, and a power cut a moment later: syncs are grouped. */
  add(key: string, transcript: Transcript): void {
    this.handle ??= openSync(this.file, "a");
    const { handle } = this;
    const sealed = seal(this.secret(), JSON.stringify(transcript)).toString("base64");
    writeFileSync(handle, `${JSON.stringify([key, sealed])}\n`);
    if (this.syncing !== undefined || Date.now() - this.syncedAt < SYNC_EVERY_MS) return;
    this.syncing = new Promise((resolve) =>
      fdatasync(handle, () => {
        [this.syncing, this.syncedAt] = [undefined, Date.now()];
        resolve();
      }),
    );
  }

  /** Keeps something other than a transcript. */
  note(value: object): void {
    if (this.handle === undefined) this.token();
    this.handle ??= openSync(this.file, "a");
    // Its own newline comes first, in case a kill cut the line before it short.
    writeFileSync(this.handle, `\n${JSON.stringify(value)}\n`);
  }

  notes(): unknown[] {
    return [...readLines(this.file)].flatMap(({ text }) =>
      text.startsWith("{") ? [parseJson(text)] : [],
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

  /** A journal from Frostgate 1.x holds each transcript as it is. */
  private opened(stored: unknown): unknown {
    if (typeof stored !== "string") return stored;
    return parseJson(unseal(this.secret(), Buffer.from(stored, "base64"))?.toString() ?? "");
  }
}

export interface Line {
  text: string;
  number: number;
  /** The byte at which it starts. */
  offset: number;
  /** False for a last line without its newline, which a crash may have cut short. */
  isWhole: boolean;
}

/** The lines of a file that grows by appending, read a part at a time. A missing file has none. */
export function* readLines(file: string): Generator<Line> {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats === undefined) return;
  beforeReading(stats.size);
  const [handle, chunk] = [openSync(file, "r"), Buffer.allocUnsafe(CHUNK_BYTES)];
  try {
    let [rest, offset, number] = [Buffer.alloc(0), 0, 0];
    for (let size = CHUNK_BYTES; size > 0 || rest.length > 0; ) {
      const end = rest.indexOf(10) + 1;
      if (end === 0 && size > 0) {
        size = readSync(handle, chunk);
        rest = Buffer.concat([rest, chunk.subarray(0, size)]);
        continue;
      }
      const length = end || rest.length;
      // trim() forgives the CR and byte order mark that a copy through Windows adds.
      const text = rest.toString("utf8", 0, length).trim();
      number += 1;
      if (text !== "") yield { text, number, offset, isWhole: end > 0 };
      [rest, offset] = [rest.subarray(length), offset + length];
    }
  } finally {
    closeSync(handle);
  }
}
