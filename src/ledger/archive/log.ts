// log.jsonl on disk. It only ever grows, by whole lines.
import {
  closeSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { attempt } from "../../platform/files.js";
import { beforeReading } from "../../platform/signals.js";

export interface LogLine {
  text: string;
  number: number;
  /** The byte at which it starts. */
  offset: number;
  /** False for a last line without its newline, which a crash may have cut short. */
  isWhole: boolean;
}

const CHUNK = 1 << 20;

/** The lines of a file, without holding all of it in memory. A missing file has none. */
export function* readLines(file: string): Generator<LogLine> {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats === undefined) return;
  beforeReading(stats.size);
  const handle = openSync(file, "r");
  try {
    let [rest, offset, number] = [Buffer.alloc(0), 0, 0];
    for (;;) {
      const chunk = Buffer.allocUnsafe(CHUNK);
      const size = readSync(handle, chunk);
      rest = Buffer.concat([rest, chunk.subarray(0, size)]);
      for (
        let end = rest.indexOf(10);
        end !== -1 || (size === 0 && rest.length > 0);
        end = rest.indexOf(10)
      ) {
        const length = end === -1 ? rest.length : end + 1;
        // trim() forgives the CR and byte order mark that a copy through Windows adds.
        const text = rest.toString("utf8", 0, length).trim();
        number += 1;
        if (text !== "") yield { text, number, offset, isWhole: end !== -1 };
        [rest, offset] = [rest.subarray(length), offset + length];
      }
      if (size === 0) return;
    }
  } finally {
    closeSync(handle);
  }
}

/** Appends durably, or not at all: a full disk leaves the file as it was. */
export function appendDurably(file: string, text: string): void {
  const handle = openSync(file, "a");
  const { size } = fstatSync(handle);
  try {
    writeFileSync(handle, text);
    fdatasyncSync(handle);
  } catch (error) {
    attempt(() => ftruncateSync(handle, size));
    throw error;
  } finally {
    closeSync(handle);
  }
}

/** Changes whenever anything writes to the file, so that the chain need not be read each time. */
export function fingerprint(file: string): string {
  const stats = statSync(file, { bigint: true, throwIfNoEntry: false });
  return stats === undefined ? "" : [stats.size, stats.ino, stats.mtimeNs, stats.ctimeNs].join(":");
}

export function startsWith(whole: Buffer, prefix: Buffer): boolean {
  return whole.subarray(0, prefix.length).equals(prefix);
}
