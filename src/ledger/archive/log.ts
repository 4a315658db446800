// log.jsonl on this machine, which only ever grows by whole lines, and the state that it adds up to.
import {
  appendFileSync,
  closeSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { idOf, type LedgerEntry, type Upgrade } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { attempt, syncFolder } from "../../platform/files.js";
import { parseJson } from "../../platform/json.js";
import { VERSION } from "../../version.js";
import { linkProblem, parseEntry } from "../chain.js";
import { foldEntry } from "../fold.js";
import { LedgerState, type Store } from "../state.js";
import { type Line, readLines } from "./journal.js";

export interface LogOptions {
  /** How to read and fold the entries of every release. */
  upgrade: Upgrade;
  foldRulesFor: LedgerState["rulesFor"];
  /** Told whenever the log is mended. */
  onNotice(text: string): void;
}

const repairSchema = z.object({ time: z.string(), message: z.string() });

export type Repair = z.output<typeof repairSchema>;

const RESTORE =
  "Run `frostgate verify` for the full picture, and restore the log from a backup or another clone.";

export class Log {
  /** `local` is the folder for what only this machine knows of the log. */
  constructor(
    readonly file: string,
    private readonly local: string,
    private readonly options: LogOptions,
  ) {}

  /** Reads one line, or says what is wrong with it. */
  parse(line: string): LedgerEntry | string {
    return parseEntry(line, this.options.upgrade);
  }

  *lines(): Generator<Line & { entry: LedgerEntry | string }> {
    for (const line of readLines(this.file)) yield { ...line, entry: this.parse(line.text) };
  }

  read(): Buffer {
    return attempt(() => readFileSync(this.file)) ?? Buffer.alloc(0);
  }

  /** The newest entry that was reported on this machine. */
  get reported(): LedgerEntry | undefined {
    const entry = this.parse(readMarker(this.local)?.last ?? "");
    return typeof entry === "string" ? undefined : entry;
  }

  /** Whether nothing but Frostgate has written to the file since then. */
  get isIntact(): boolean {
    return readMarker(this.local)?.log === this.fingerprint;
  }

  /** What was put back into the log. No crash removes a line that was reported, so `verify` lists these. */
  get repairs(): Repair[] {
    return [...readLines(join(this.local, "repairs.jsonl"))].flatMap(
      ({ text }) => repairSchema.safeParse(parseJson(text)).data ?? [],
    );
  }

  /** The state comes from the index if that is in step with the log, and else from the whole log. */
  async withState<T>(
    mayWrite: boolean,
    work: (state: LedgerState, index: StateIndex) => T | Promise<T>,
  ): Promise<T> {
    const marker = readMarker(this.local);
    if (marker?.version === VERSION && marker.log === this.fingerprint) {
      try {
        const index = new StateIndex(this.local, marker.shards);
        return await work(new LedgerState(this.options.foldRulesFor, index), index);
      } catch (error) {
        if (!(error instanceof StaleIndex)) throw error;
      }
    }
    const index = new StateIndex(this.local);
    const state = new LedgerState(this.options.foldRulesFor, index);
    const last = this.refold(state, mayWrite);
    if (mayWrite) attempt(() => index.save(this.fingerprint, last));
    return work(state, index);
  }

  /** Writes entries that have been folded into the index. */
  append(index: StateIndex, entries: readonly LedgerEntry[]): void {
    const last = entries.at(-1);
    if (last === undefined) return;
    appendDurably(this.file, formatLines(entries));
    if (entries[0]?.seq === 1) syncFolder(dirname(this.file));
    attempt(() => index.save(this.fingerprint, last.line));
  }

  /** Makes the log a copy of the shared archive's. A log that differed from it is kept aside. */
  replace(shared: Buffer): void {
    const [own, hidden] = [attempt(() => readFileSync(this.file)), dirname(this.local)];
    if (own !== undefined && !startsWith(shared, own)) {
      const kept = join(hidden, `replaced-${sha256(own).slice(0, 12)}.jsonl`);
      writeFileSync(kept, own);
      this.reportRepair(
        `${this.file} differed from the shared archive, and was fetched again. The file as it was is ${kept}.`,
      );
    } else if (own?.includes(this.reported?.line ?? "") === false)
      this.reportRepair(
        `${this.file} was cut short, and was fetched again from the shared archive.`,
      );
    if (own?.equals(shared)) return;
    writeFileSync(join(hidden, "log.jsonl"), shared);
    renameSync(join(hidden, "log.jsonl"), this.file);
  }

  /** Folds the whole log into `state`, mends what a crash can do to its end, and returns its last line. */
  private refold(state: LedgerState, mayWrite: boolean): string {
    const { file, reported } = this;
    const damaged = (message: string, hint: string = RESTORE): HarnessError =>
      new HarnessError("ARCHIVE_DAMAGED", { message, hint });
    const orGoOn = `${RESTORE} To go on without the lost entries, delete ${join(this.local, "head.json")}.`;
    let last = "";
    let torn: number | undefined;
    for (const { entry, number, offset, isWhole } of this.lines()) {
      if (typeof entry === "string") {
        if (isWhole) throw damaged(`Line ${number} of ${file} ${entry}.`);
        if (mayWrite) truncateSync(file, offset);
        torn = number;
        break;
      }
      if (!isWhole && mayWrite) appendDurably(file, "\n");
      const problem = linkProblem(state.head, entry);
      if (problem !== null) throw damaged(`Line ${number} of ${file} ${problem}.`);
      if (entry.seq === reported?.seq && entry.digest !== reported.digest) {
        const message = `Entry ${entry.seq} of ${file} is not the one that was written here. The log was rewritten.`;
        throw damaged(message, orGoOn);
      }
      foldEntry(state, entry);
      last = entry.line;
    }
    const end = state.head?.seq ?? 0;
    if (reported === undefined || reported.seq <= end) {
      const message = `Line ${torn} of ${file} was cut short, as a crash can leave it, and was dropped.`;
      if (torn !== undefined && mayWrite) this.options.onNotice(message);
      return last;
    }
    const { seq, event, digest, line } = reported;
    if (linkProblem(state.head, reported) !== null)
      throw damaged(
        `${file} ends at entry ${end}, but it had ${seq} entries. It was cut short.`,
        orGoOn,
      );
    // Only the last line is gone, and the marker holds a copy of it.
    const lost = `Entry ${seq} (${event.kind} ${idOf(digest)}), the last line of ${file}, was ${torn ? "damaged" : "removed"}.`;
    if (mayWrite) {
      appendDurably(file, `${line}\n`);
      this.reportRepair(`${lost} It was put back from this machine's copy.`);
    } else this.options.onNotice(`${lost} It is read from this machine's copy.`);
    foldEntry(state, reported);
    return line;
  }

  private reportRepair(message: string): void {
    const repair: Repair = { time: new Date(Date.now()).toISOString(), message };
    appendFileSync(join(this.local, "repairs.jsonl"), `${JSON.stringify(repair)}\n`);
    this.options.onNotice(message);
  }

  /** Changes whenever anything writes to the file, so that the chain need not be read each time. */
  private get fingerprint(): string {
    const stats = statSync(this.file, { bigint: true, throwIfNoEntry: false });
    return stats ? [stats.size, stats.ino, stats.mtimeNs, stats.ctimeNs].join(":") : "";
  }
}

export function formatLines(entries: readonly LedgerEntry[]): string {
  return entries.map(({ line }) => `${line}\n`).join("");
}

/** Appends durably, or not at all: a full disk leaves the file as it was. */
function appendDurably(file: string, text: string): void {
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

export function startsWith(whole: Buffer, prefix: Buffer): boolean {
  return whole.subarray(0, prefix.length).equals(prefix);
}

const markerSchema = z.object({
  version: z.string(),
  /** The log's fingerprint when the index was last in step with it. */
  log: z.string(),
  /** The newest line that was ever reported. It shows a log that has been cut short. */
  last: z.string(),
  shards: z.record(z.string(), z.string()),
});

type Marker = z.output<typeof markerSchema>;

class StaleIndex extends Error {}

/** A value is kept as JSON text until someone asks for it. */
type Shard = Map<string, string | { value: unknown }>;

function readMarker(folder: string): Marker | undefined {
  return markerSchema.safeParse(
    parseJson(attempt(() => readFileSync(join(folder, "head.json"), "utf8")) ?? ""),
  ).data;
}

/**
 * The fold's state on disk, so that a command reads a few small files and not the whole log. It is
 * disposable: whenever it disagrees with the log or with itself, it is built again.
 */
class StateIndex implements Store {
  private readonly shards = new Map<string, Shard>();
  private readonly dirty = new Set<string>();

  /** `digests` is what the marker says of each shard. Without any, the index starts empty. */
  constructor(
    private readonly folder: string,
    private readonly digests: Record<string, string> = {},
  ) {}

  get(key: string): unknown {
    const shard = this.load(shardName(key));
    const found = shard.get(key);
    if (typeof found !== "string") return found?.value;
    const value: unknown = JSON.parse(found);
    shard.set(key, { value });
    return value;
  }

  set(key: string, value: unknown): void {
    const name = shardName(key);
    this.load(name).set(key, { value });
    this.dirty.add(name);
  }

  keys(idPrefix: string): string[] {
    const names = new Set([...Object.keys(this.digests), ...this.shards.keys()]);
    const wanted = [...names].filter((name) => name.startsWith(idPrefix.slice(0, 2)));
    return wanted.flatMap((name) => [...this.load(name).keys()]);
  }

  /** The marker goes last, and vouches for every shard by digest, so no write here needs a sync. */
  save(log: string, last: string): void {
    mkdirSync(join(this.folder, "index"), { recursive: true });
    for (const name of this.dirty) {
      const lines = [...this.load(name)].map(
        ([key, item]) =>
          `${JSON.stringify(key)}\t${typeof item === "string" ? item : JSON.stringify(item.value)}`,
      );
      const text = lines.join("\n");
      writeFileSync(join(this.folder, "index", name), text);
      this.digests[name] = sha256(text).slice(0, 16);
    }
    this.dirty.clear();
    const marker: Marker = { version: VERSION, log, last, shards: this.digests };
    writeFileSync(join(this.folder, "head.json.new"), JSON.stringify(marker));
    renameSync(join(this.folder, "head.json.new"), join(this.folder, "head.json"));
  }

  private load(name: string): Shard {
    let shard = this.shards.get(name);
    if (shard !== undefined) return shard;
    shard = new Map();
    if (this.digests[name] !== undefined) {
      const bytes = attempt(() => readFileSync(join(this.folder, "index", name)));
      if (bytes === undefined || !sha256(bytes).startsWith(this.digests[name]))
        throw new StaleIndex();
      for (const line of bytes.toString().split("\n")) {
        const tab = line.indexOf("\t");
        shard.set(JSON.parse(line.slice(0, tab)) as string, line.slice(tab + 1));
      }
    }
    this.shards.set(name, shard);
    return shard;
  }
}

/** Tables with one row share a small shard. Reviews go by their id, so that a prefix finds them. */
function shardName(key: string): string {
  if (key.indexOf("/") === key.length - 1) return "top";
  if (/^review\/[0-9a-f]{2}/.test(key)) return key.slice(7, 9);
  let hash = 0;
  for (let at = 0; at < key.length; at += 1) hash = (hash * 31 + key.charCodeAt(at)) % 251;
  return `k${hash}`;
}
