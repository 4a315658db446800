import type { EventOf, LedgerEntry } from "../domain/entry.js";
import { type Lock, readLock, type StoredLock } from "../domain/lock.js";
import type { Spent } from "../domain/trial.js";
import {
  type afterAcceptance,
  type afterEvaluation,
  type afterFailedTry,
  type afterLanding,
  blankRecord,
  inherit,
  type TrackRecord,
} from "../policy/retries/record.js";
import type { Review } from "../policy/reviews/review.js";
import type { Head } from "./chain.js";

/** Where the fold keeps its state: a map in memory, or a disposable index on disk. */
export interface Store {
  get(key: string): unknown;
  set(key: string, value: unknown): void;
  /** At least the keys of the reviews whose id starts so. */
  keys(idPrefix: string): Iterable<string>;
}

interface AdoptedLock {
  digest: string;
  version: string;
  time: string;
  /** Counts restarts. */
  epoch: number;
  /** Counts restarts and the coming of a recorder. Nobody vouches for what was learnt before either. */
  trust: number;
  moves: Lock["moves"];
}

/** A run of `improve`. */
export interface NightRecord {
  id: string;
  /** Its trials name this as the try that paid for them. */
  digest: string;
  time: string;
  start: EventOf<"night">;
  rounds: number;
  /** The time that those took. */
  ms: number;
  proposing: Spent;
  choosing: Spent;
  end: (EventOf<"night_ended"> & { time: string }) | null;
}

interface Tables {
  head: Head;
  archive: string;
  /** The text of the lock in force. */
  lock: string;
  lineage: AdoptedLock[];
  /** Locks announced by a restart, and not yet adopted. */
  announced: string[];
  /** Review id to deadline. Null marks one that timed out and still wants a person. */
  queue: Record<string, string | null>;
  unwitnessed: string[];
  /** By review id, the deadline of which its approvers were last reminded. */
  reminded: string;
  /** By review id, what the webhook has yet to be told. */
  outbox: Record<string, EventOf<"notification">["event"]>;
  review: Review;
  /** These lead to a review's id. `approved` goes by its patch. */
  approved: string;
  patch: string;
  proposal: string;
  try: string;
  change: string;
  gist: string;
  /** By the digest of a subject's text, the latest review in which it failed or a person rejected it. */
  text: string;
  /** A review whose evidence holds the harness. */
  harness: string;
  /** By try, what its runs had spent when the latest was cut off. */
  spent: Spent;
  /** The batches of one content, oldest first. */
  measurements: EventOf<"measurement">[];
  /** By target and subject, how often its stored trials were dropped. */
  drops: number;
  /** When each outputs file was last used by an entry. Null once it is pruned. */
  outputs: string | null;
  /** By outputs file, the models that answered and judged. */
  models: string[];
  subject: TrackRecord;
  /** The ids of the runs of `improve`, oldest first. */
  nights: string[];
  night: NightRecord;
  /** By a night's key, the id of the latest that has it. */
  "latest-night": string;
  /** By "night/number". */
  round: EventOf<"round">;
  "change-type": true;
}

/**
 * What a table's rows hold good for. Reusable work goes by the lock that was in force when it was
 * written, so that none can be planted under a weaker lock for a later one to find unchecked.
 */
const SCOPES: Partial<Record<keyof Tables, "trust" | "digest">> = {
  subject: "trust",
  "change-type": "trust",
  gist: "trust",
  text: "trust",
  approved: "trust",
  measurements: "digest",
  harness: "digest",
  try: "digest",
  change: "digest",
};

/** The steps by which a review changes the state. Each review is folded by the rules that it names. */
export interface FoldRules {
  openReview(state: LedgerState, entry: LedgerEntry, event: EventOf<"evaluation">): void;
  /** Whether a rejection of this review counts against its subjects. */
  counts(state: LedgerState, review: Review): boolean;
  afterEvaluation: typeof afterEvaluation;
  afterFailedTry: typeof afterFailedTry;
  afterAcceptance: typeof afterAcceptance;
  afterLanding: typeof afterLanding;
}

/** Typed access to what the entries so far add up to. Only the fold writes to it. */
export class LedgerState {
  private parsedLock: StoredLock | null = null;

  constructor(
    readonly rulesFor: (version: number) => FoldRules,
    private readonly store: Store = new Map(),
  ) {}

  /** With `lock`, a row that was written under that one, in a table that goes by the lock. */
  get<Table extends keyof Tables>(
    table: Table,
    key: string = "",
    lock?: string,
  ): Tables[Table] | undefined {
    return this.store.get(this.keyOf(table, key, lock)) as Tables[Table] | undefined;
  }

  set<Table extends keyof Tables>(table: Table, key: string, value: Tables[Table]): void {
    this.store.set(this.keyOf(table, key), value);
  }

  push(table: "announced" | "nights" | "unwitnessed", item: string): void {
    this.set(table, "", [...(this.get(table) ?? []), item]);
  }

  get head(): Head | null {
    return this.get("head") ?? null;
  }

  get lineage(): AdoptedLock[] {
    return this.get("lineage") ?? [];
  }

  /** The locks before the one in force, newest first, as far back as anybody vouches for. */
  get earlierLocks(): string[] {
    const [current, ...earlier] = this.lineage.toReversed();
    return earlier.filter(({ trust }) => trust === current?.trust).map(({ digest }) => digest);
  }

  /** The reviews that wait for a person. */
  get openReviews(): Review[] {
    return Object.keys(this.get("queue") ?? {}).flatMap((id) => this.get("review", id) ?? []);
  }

  /** The lock in force. */
  get lock(): StoredLock | null {
    const text = this.get("lock");
    if (text !== this.parsedLock?.text)
      this.parsedLock = text === undefined ? null : readLock(text);
    return this.parsedLock;
  }

  /** With `from`, it also holds what stands against those other subjects. */
  record(subject: string, from: readonly string[] = []): TrackRecord {
    const own = this.get("subject", subject) ?? blankRecord();
    return from.map((other) => this.record(other)).reduce(inherit, own);
  }

  /** The latest review with this proposal id, try, change, gist, text, patch or approved patch. */
  reviewBy(
    table: "proposal" | "try" | "change" | "gist" | "text" | "patch" | "approved",
    key: string,
  ): Review | undefined {
    return this.get("review", this.get(table, key));
  }

  reviewsStartingWith(prefix: string): Review[] {
    return [...this.store.keys(prefix)]
      .filter((key) => key.startsWith(`review/${prefix}`))
      .map((key) => this.store.get(key) as Review);
  }

  private keyOf(table: keyof Tables, key: string, lock?: string): string {
    const scope = SCOPES[table];
    return scope === undefined
      ? `${table}/${key}`
      : `${table}/${String(lock ?? this.lineage.at(-1)?.[scope]).slice(0, 32)}/${key}`;
  }
}

/** Why an entry or a signed decision counts for nothing. The message continues a sentence about it. */
export class Refusal extends Error {
  constructor(
    message: string,
    /** `unsealed`: the recorder did not sign it. `stale`: the harness has moved to another version. */
    readonly code: "unsealed" | "stale" | "invalid" = "invalid",
  ) {
    super(message);
  }
}

export function ensure(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new Refusal(otherwise);
}

/** What a step gives, or the refusal that it throws. */
export function orRefusal<T>(step: () => T): T | Refusal {
  try {
    return step();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}
