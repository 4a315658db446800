// The archive as commands use it: transactions on its log, its evidence, its locks and its journals.

import { randomBytes } from "node:crypto";
import {
  accessSync,
  appendFileSync,
  constants,
  existsSync,
  mkdirSync,
  readFileSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, relative } from "node:path";
import type { LedgerEntry, LedgerEvent } from "../../domain/entry.js";
import { HarnessError, systemCode } from "../../errors.js";
import { ignoreLine } from "../../platform/escape.js";
import { attempt, createOnce } from "../../platform/files.js";
import { isHeld, type Waiting, withMutex } from "../../platform/mutex.js";
import { sign } from "../../platform/signing.js";
import { archiveTime, nextEntry } from "../chain.js";
import { foldEntry } from "../fold.js";
import type { LedgerState, Refusal } from "../state.js";
import { EvidenceStore } from "./evidence.js";
import { Journal } from "./journal.js";
import { Log, type LogOptions } from "./log.js";
import { PushRefused, Remote, type RemoteOptions } from "./remote.js";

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

export interface ArchiveOptions extends Waiting, LogOptions, RemoteOptions {
  ledger: string;
  shared: { remote?: string | undefined; branch: string } | undefined;
  recorderKey: string | undefined;
  /** Called as a transaction begins. What it returns is called last, and may still append. */
  watch?: ((transaction: Transaction) => () => void) | undefined;
}

type Work<T> = (transaction: Transaction) => T | Promise<T>;

const CANNOT_WRITE = ["EACCES", "EPERM", "EROFS", "ENOSPC", "EDQUOT", "EFBIG"];
const MOST_RACES = 50;
const KEY_FILE = "frostgate-sealing.key";

export class Archive {
  readonly log: Log;
  readonly evidence: EvidenceStore;
  private readonly remote: Remote | undefined;
  /** Locks, journals and the index: nothing that an audit needs. */
  private readonly local: string;
  private key: Buffer | undefined;

  constructor(private readonly options: ArchiveOptions) {
    const { ledger, shared, upgrade } = options;
    this.local = join(ledger, ".git", "frostgate");
    this.log = new Log(join(ledger, "log.jsonl"), this.local, options);
    this.evidence = new EvidenceStore(ledger, join(this.local, "drafts"), upgrade, this.sealingKey);
    if (shared?.remote) this.remote = new Remote(shared.remote, shared.branch, this, options);
  }

  get isShared(): boolean {
    return this.remote !== undefined;
  }

  /** Runs `work` and writes its entries. If another clone got there first, it runs again. */
  async write<T>(work: Work<T>): Promise<T> {
    return this.exclusively("log", async () => {
      for (let races = 0; races < MOST_RACES; races += 1) {
        await this.remote?.pull();
        const done = await this.transact(work, true);
        if (done.isRecorded) return done.result;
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
      if (this.isShared || existsSync(this.log.file)) return await this.write(work);
    } catch (error) {
      const isReadOnly = !this.isShared && CANNOT_WRITE.includes(systemCode(error) ?? "");
      if (!isReadOnly && !(error instanceof PushRefused)) throw error;
    }
    return (await this.transact(work, false)).result;
  }

  /** Brings the log up to date for a reader of its lines, and changes nothing else. */
  async refresh(): Promise<void> {
    const { remote } = this;
    if (remote !== undefined) await this.exclusively("log", () => remote.pull());
  }

  async exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
    this.create();
    return withMutex(join(this.local, "locks", name), this.options, work);
  }

  isBusy(name: string): boolean {
    return isHeld(join(this.local, "locks", name));
  }

  journal(key: string): Journal {
    return new Journal(join(this.local, "journals", key), this.sealingKey);
  }

  /**
   * Seals what must be kept whole and may hold a secret. It is this clone's alone, and lies outside
   * the ledger, so that a copy of that folder gives nothing away. Only a read-only `.git` puts it inside.
   */
  private readonly sealingKey = (): Buffer => {
    const outside = join(this.options.repository.layout.commonDir, KEY_FILE);
    const inside = join(this.local, KEY_FILE);
    const keyIn = (file: string): Buffer => {
      if (!existsSync(file)) createOnce(file, randomBytes(32));
      return readFileSync(file);
    };
    this.key ??= (existsSync(inside) ? undefined : attempt(() => keyIn(outside))) ?? keyIn(inside);
    return this.key;
  };

  private transact<T>(
    work: Work<T>,
    isDurable: boolean,
  ): Promise<{ result: T; isRecorded: boolean }> {
    const { recorderKey, watch } = this.options;
    return this.log.withState(isDurable, async (state, index) => {
      const [now, entries] = [archiveTime(state.head, Date.now()), [] as LedgerEntry[]];
      const seal = (message: string): string => sign(message, recorderKey as string);
      const transaction: Transaction = {
        state,
        now,
        recordedHead: state.head?.digest,
        isDurable,
        get canSeal(): boolean {
          return isDurable && recorderKey !== undefined && Boolean(state.lock?.lock.recorder);
        },
        append(event) {
          const entry = nextEntry(state.head, event, now, transaction.canSeal ? seal : undefined);
          const refusal = foldEntry(state, entry);
          if (refusal !== null) throw refusedEntry(event, refusal);
          entries.push(entry);
          return entry;
        },
      };
      const onEnd = isDurable ? watch?.(transaction) : undefined;
      const result = await work(transaction);
      onEnd?.();
      if (!isDurable || entries.length === 0) return { result, isRecorded: true };
      const isRecorded = (await this.remote?.push(entries, index)) ?? true;
      if (isRecorded) this.log.append(index, entries);
      return { result, isRecorded };
    });
  }

  /** The ledger is a git repository of its own, which is what makes `git clean -fdx` spare it. */
  private create(): void {
    const { ledger, repository } = this.options;
    // Asked first, because a recursive mkdir reports a read-only disk as a missing folder.
    if (existsSync(ledger)) accessSync(ledger, constants.W_OK);
    if (existsSync(join(ledger, ".git", "HEAD")) && existsSync(join(this.local, "locks"))) return;
    for (const folder of ["objects", "refs", "frostgate/locks"])
      mkdirSync(join(ledger, ".git", folder), { recursive: true });
    const { home, commonDir } = repository.layout;
    const exclude = join(commonDir, "info", "exclude");
    const pattern = `${ignoreLine(relative(home, ledger))}/`;
    attempt(() => {
      mkdirSync(dirname(exclude), { recursive: true });
      const known = readFileSync(exclude, { encoding: "utf8", flag: "a+" }).split("\n");
      if (!known.includes(pattern)) appendFileSync(exclude, `\n${pattern}\n`);
    });
    writeFileSync(join(ledger, ".git", "HEAD"), "ref: refs/heads/main\n");
  }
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
