import { randomBytes } from "node:crypto";
import {
  accessSync,
  appendFileSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import { evidenceOf, type LedgerEntry, type LedgerEvent } from "../../domain/entry.js";
import type { Upgrade } from "../../domain/rules.js";
import { HarnessError, systemCode } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";
import { attempt, createOnce, syncFolder } from "../../platform/files.js";
import { isHeld, type Waiting, withMutex } from "../../platform/mutex.js";
import { sign, verifySignature } from "../../platform/signing.js";
import { VERSION } from "../../version.js";
import type { ParseEntry } from "../chain.js";
import { archiveTime, nextEntry, parseEntry } from "../chain.js";
import { foldEntry } from "../fold.js";
import { LedgerState, type Refusal } from "../state.js";
import { EvidenceStore, prunedBy } from "./evidence.js";
import { Journal } from "./journal.js";
import { appendDurably, fingerprint, startsWith } from "./log.js";
import { type Repair, readRepairs, recordRepair, refold } from "./recover.js";
import { readMarker, StaleIndex, StateIndex } from "./state-index.js";

/** A view of the archive that nobody else can move. Its entries are written when it ends. */
export interface Transaction {
  state: LedgerState;
  /** Read once, so that every deadline sees one instant. */
  now: number;
  /** The digest of the newest entry that is already on disk. */
  recordedHead: string | undefined;
  /** False for a reader that cannot write. What it appends then lasts only for this view. */
  isDurable: boolean;
  /** Whether this process holds the key that the harness names as its recorder. */
  canSeal: boolean;
  append(event: LedgerEvent): LedgerEntry;
}

/** The copy of the archive that every clone appends to. */
export interface SharedArchive {
  pull(archive: Archive): Promise<void>;
  isRefusal(error: unknown): boolean;
  /** False if another clone got there first. */
  push(archive: Archive, text: string, digests: readonly string[]): Promise<boolean>;
}

export interface ArchiveOptions extends Waiting {
  ledger: string;
  /** The outer repository's main working tree and git folder, which are told to ignore it. */
  outer: { home: string; commonDir: string };
  remote?: SharedArchive | undefined;
  recorderKey?: string | undefined;
  clock: () => number;
  /** How to read and fold the entries of every release. */
  upgrade: Upgrade;
  foldRulesFor: LedgerState["rulesFor"];
  /** Told whenever the log is mended. */
  onNotice?: ((text: string) => void) | undefined;
  /** Called as a transaction begins. What it returns is called last, and may still append. */
  watch?: ((transaction: Transaction) => () => void) | undefined;
}

type Work<T> = (transaction: Transaction) => T | Promise<T>;

const CANNOT_WRITE = ["EACCES", "EPERM", "EROFS", "ENOSPC", "EDQUOT", "EFBIG"];
const MOST_RACES = 50;
const KEY_FILE = "frostgate-sealing.key";

export class Archive {
  readonly log: string;
  readonly evidence: EvidenceStore;
  /** Locks, journals and the index: nothing that an audit needs. */
  private readonly local: string;
  private key: Buffer | undefined;

  constructor(private readonly options: ArchiveOptions) {
    this.log = join(options.ledger, "log.jsonl");
    this.local = join(options.ledger, ".git", "frostgate");
    this.evidence = new EvidenceStore(
      options.ledger,
      join(this.local, "drafts"),
      options.upgrade,
      () => this.sealingKey(),
    );
  }

  readonly parse: ParseEntry = (line) => parseEntry(line, this.options.upgrade);

  get isShared(): boolean {
    return this.options.remote !== undefined;
  }

  /** The newest line that was reported on this machine. */
  get reported(): string | undefined {
    return readMarker(this.local)?.last;
  }

  /** The last line of the log, if nothing but Frostgate has written to the file since. */
  get intactEnd(): string | undefined {
    const marker = readMarker(this.local);
    return marker?.log === fingerprint(this.log) ? marker.last : undefined;
  }

  get repairs(): Repair[] {
    return readRepairs(this.local);
  }

  /** Runs `work` and writes its entries. If another clone got there first, it runs again. */
  async write<T>(work: Work<T>): Promise<T> {
    return this.exclusively("log", async () => {
      for (let races = 0; races < MOST_RACES; races += 1) {
        await this.options.remote?.pull(this);
        const done = await this.transact(work, true);
        if (done !== undefined) return done.result;
      }
      throw new HarnessError("ARCHIVE_UNREACHABLE", {
        message: "The shared archive kept moving, so nothing was recorded.",
        hint: "Run the command again.",
      });
    });
  }

  /** Like `write` where that is possible. It creates no archive, and needs no right to write. */
  async read<T>(work: Work<T>): Promise<T> {
    try {
      if (existsSync(this.log) || this.options.remote !== undefined) return await this.write(work);
    } catch (error) {
      const wasRefused =
        this.options.remote?.isRefusal(error) ?? CANNOT_WRITE.includes(systemCode(error) ?? "");
      if (!wasRefused) throw error;
    }
    return ((await this.transact(work, false)) as { result: T }).result;
  }

  /** Brings the log up to date for a reader of its lines, and changes nothing else. */
  async refresh(): Promise<void> {
    const { remote } = this.options;
    if (remote !== undefined) await this.exclusively("log", () => remote.pull(this));
  }

  async exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    this.create();
    return withMutex(join(this.local, "locks", name), this.options, work);
  }

  isBusy(name: string): boolean {
    return isHeld(join(this.local, "locks", name));
  }

  journal(key: string): Journal {
    return new Journal(join(this.local, "journals", key), () => this.sealingKey());
  }

  /**
   * Seals what must be kept whole and may hold a secret. It is this clone's alone, and lies outside
   * the ledger, so that a copy of that folder gives nothing away. Only a read-only `.git` puts it inside.
   */
  private sealingKey(): Buffer {
    const [outside, inside] = [
      join(this.options.outer.commonDir, KEY_FILE),
      join(this.local, KEY_FILE),
    ];
    const keyIn = (file: string): Buffer => {
      if (!existsSync(file)) createOnce(file, randomBytes(32));
      return readFileSync(file);
    };
    this.key ??= (existsSync(inside) ? undefined : attempt(() => keyIn(outside))) ?? keyIn(inside);
    return this.key;
  }

  /** Adds the entries that other clones wrote to the shared archive. */
  async extend(entries: readonly LedgerEntry[]): Promise<void> {
    await this.withState(true, (state, index) => {
      for (const entry of entries) foldEntry(state, entry, verifySignature);
      markShared(index, entries);
      this.store(index, entries);
      this.removePruned(state, prunedBy(entries));
    });
  }

  /** Makes the log a copy of the shared archive's. A log that differed from it is kept aside. */
  async replace(shared: Buffer, pruned: readonly string[]): Promise<void> {
    const own = attempt(() => readFileSync(this.log));
    const hidden = join(this.options.ledger, ".git");
    if (own !== undefined && !startsWith(shared, own)) {
      const kept = join(hidden, `replaced-${sha256(own).slice(0, 12)}.jsonl`);
      writeFileSync(kept, own);
      this.reportRepair(
        `${this.log} differed from the shared archive, and was fetched again. The file as it was is ${kept}.`,
      );
    } else if (own?.includes(this.reported ?? "") === false)
      this.reportRepair(
        `${this.log} was cut short, and was fetched again from the shared archive.`,
      );
    if (!own?.equals(shared)) {
      writeFileSync(join(hidden, "log.jsonl"), shared);
      renameSync(join(hidden, "log.jsonl"), this.log);
    }
    await this.withState(true, (state) => this.removePruned(state, pruned));
  }

  /** Undefined when the shared archive moved first. */
  private transact<T>(work: Work<T>, isDurable: boolean): Promise<{ result: T } | undefined> {
    return this.withState(isDurable, async (state, index) => {
      const { remote, watch } = this.options;
      const entries: LedgerEntry[] = [];
      const transaction = this.begin(state, entries, isDurable);
      const onEnd = isDurable ? watch?.(transaction) : undefined;
      const result = await work(transaction);
      onEnd?.();
      if (!isDurable || entries.length === 0) return { result };
      if (remote && !(await remote.push(this, formatLines(entries), markShared(index, entries))))
        return undefined;
      this.store(index, entries);
      return { result };
    });
  }

  /** The state comes from the index if that is in step with the log, and else from the whole log. */
  private async withState<T>(
    mayWrite: boolean,
    work: (state: LedgerState, index: StateIndex) => T | Promise<T>,
  ): Promise<T> {
    const marker = readMarker(this.local);
    if (marker?.version === VERSION && marker.log === fingerprint(this.log)) {
      try {
        const index = new StateIndex(this.local, marker.shards);
        return await work(new LedgerState(this.options.foldRulesFor, index), index);
      } catch (error) {
        if (!(error instanceof StaleIndex)) throw error;
      }
    }
    const index = new StateIndex(this.local);
    const state = new LedgerState(this.options.foldRulesFor, index);
    const last = refold(state, {
      parse: this.parse,
      log: this.log,
      reported: marker?.last,
      markerFile: join(this.local, "head.json"),
      mayWrite,
      onRepair: (message, isRestored) =>
        isRestored ? this.reportRepair(message) : this.options.onNotice?.(message),
    });
    if (mayWrite) attempt(() => index.save(fingerprint(this.log), last));
    return work(state, index);
  }

  private store(index: StateIndex, entries: readonly LedgerEntry[]): void {
    const last = entries.at(-1);
    if (last === undefined) return;
    appendDurably(this.log, formatLines(entries));
    if (entries[0]?.seq === 1) syncFolder(dirname(this.log));
    attempt(() => index.save(fingerprint(this.log), last.line));
  }

  /** The fold has the last word, since anyone can write an entry that claims to prune. */
  private removePruned(state: LedgerState, digests: readonly string[]): void {
    for (const digest of digests)
      if (state.get("outputs", digest) === null) this.evidence.remove(digest);
  }

  private reportRepair(message: string): void {
    recordRepair(this.local, { time: new Date(this.options.clock()).toISOString(), message });
    this.options.onNotice?.(message);
  }

  private begin(state: LedgerState, entries: LedgerEntry[], isDurable: boolean): Transaction {
    const { recorderKey, clock } = this.options;
    const now = archiveTime(state.head, clock());
    const canSeal = (): boolean =>
      isDurable && recorderKey !== undefined && Boolean(state.lock?.lock.recorder);
    const append = (event: LedgerEvent): LedgerEntry => {
      const entry = nextEntry(
        state.head,
        event,
        now,
        canSeal() ? (message) => sign(message, recorderKey as string) : undefined,
      );
      const problem = foldEntry(state, entry, verifySignature);
      if (problem !== null) throw refusedEntry(event, problem);
      entries.push(entry);
      return entry;
    };
    return {
      state,
      now,
      recordedHead: state.head?.digest,
      isDurable,
      append,
      get canSeal(): boolean {
        return canSeal();
      },
    };
  }

  /** The ledger is a git repository of its own, which is what makes `git clean -fdx` spare it. */
  private create(): void {
    const { ledger, outer } = this.options;
    // Asked first, because a recursive mkdir reports a read-only disk as a missing folder.
    if (existsSync(ledger)) accessSync(ledger, constants.W_OK);
    if (existsSync(join(ledger, ".git", "HEAD")) && existsSync(join(this.local, "locks"))) return;
    for (const folder of ["objects", "refs", "frostgate/locks"])
      mkdirSync(join(ledger, ".git", folder), { recursive: true });
    const exclude = join(outer.commonDir, "info", "exclude");
    const pattern = `/${relative(outer.home, ledger).replace(/[\\*?[]/g, "\\$&")}/`;
    attempt(() => {
      mkdirSync(dirname(exclude), { recursive: true });
      if (
        !attempt(() => readFileSync(exclude, "utf8"))
          ?.split("\n")
          .includes(pattern)
      )
        appendFileSync(exclude, `\n${pattern}\n`);
    });
    writeFileSync(join(ledger, ".git", "HEAD"), "ref: refs/heads/main\n");
  }
}

function formatLines(entries: readonly LedgerEntry[]): string {
  return entries.map(({ line }) => `${line}\n`).join("");
}

/**
 * Notes that the shared archive has the evidence of these entries, and returns what is new to it.
 * An index that is built again forgets this, which only means that some files are sent twice.
 */
function markShared(index: StateIndex, entries: readonly LedgerEntry[]): string[] {
  const named = entries.flatMap(({ event }) => evidenceOf(event));
  const fresh = named.filter((digest) => index.get(`shared/${digest}`) !== true);
  for (const digest of fresh) index.set(`shared/${digest}`, true);
  for (const digest of prunedBy(entries)) index.set(`shared/${digest}`, false);
  return fresh;
}

function refusedEntry({ kind }: LedgerEvent, { code, message }: Refusal): HarnessError {
  if (code === "unsealed") {
    return new HarnessError("SIGNATURE_REFUSED", {
      message: "This harness has a recorder, and only the holder of its key can record this.",
      hint: "Run this where FROSTGATE_RECORDER_KEY names the private key of `archive.recorder`. Elsewhere, practise with `frostgate try`.",
    });
  }
  return new HarnessError("ARCHIVE_DAMAGED", {
    message: `The archive takes no ${kind} entry that ${message}.`,
    hint: "Run the command again. If that does not help, run `frostgate verify`.",
  });
}
