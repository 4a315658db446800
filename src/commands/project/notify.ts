// Tells a webhook about reviews. Only the process that wrote an entry posts about it, so each
// event is told once, however many commands run at the same time.

import type { Verdict } from "../../domain/entry.js";
import type { Settings } from "../../domain/settings.js";
import { systemCode } from "../../errors.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import type { LedgerState } from "../../ledger/state.js";
import type { ProjectOptions } from "../../measure/options.js";
import { oneLine } from "../../platform/escape.js";
import { send } from "../../platform/http/client.js";
import { describeDuration, shorten, someOf } from "../../platform/words.js";
import { type Review, type Standing, standingOf } from "../../policy/reviews/review.js";

const TIMEOUT_MS = 10_000;

/** The webhook's address, if the harness names a variable for one and that is set. */
export function webhookOf(notify: Settings["notify"]): string | undefined {
  return (notify && process.env[notify.url_env]?.trim()) || undefined;
}

export class Notifier {
  private posting: Promise<void> = Promise.resolve();
  private hasFailed = false;

  constructor(
    private readonly notify: Settings["notify"],
    private readonly options: ProjectOptions,
  ) {}

  /** Call this as a transaction begins, and what it returns once the entries are written. */
  readonly watch = (transaction: Transaction): (() => void) => {
    const url = webhookOf(this.notify);
    if (url === undefined) return () => {};
    const before = waitingReviews(transaction.state);
    return () => {
      for (const notification of notificationsSince(before, transaction.state, transaction.now))
        this.posting = this.posting.then(() => this.tell(url, notification));
    };
  };

  /** Waits for the posts that are under way. It never throws. */
  finish(): Promise<void> {
    return this.posting;
  }

  private async tell(url: string, notification: Notification): Promise<void> {
    // A webhook that hangs holds a command up once, and not once for every review.
    const failure = this.hasFailed ? "could not be reached" : await this.post(url, notification);
    if (failure === null) return;
    const text = `Warning: the webhook in ${this.notify?.url_env} ${failure}, so nobody was told about ${notification.id}.`;
    this.options.onProgress?.({ kind: "notice", text });
  }

  /** What went wrong, or null. The address is a secret, and an error's own words may hold it. */
  private async post(url: string, notification: Notification): Promise<string | null> {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) return "is not an http or https address";
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    try {
      const { statusCode, body } = await send({
        url: new URL(url),
        headers: { "content-type": "application/json" },
        body: JSON.stringify(notification),
        signal,
      });
      body.on("error", () => undefined).destroy();
      return statusCode < 300 ? null : `answered with status ${statusCode}`;
    } catch (error) {
      this.hasFailed = true;
      return signal.aborted
        ? "did not answer in time"
        : `could not be reached (${systemCode(error) ?? "no connection"})`;
    }
  }
}

// What a transaction did to the reviews that wait, in words for a chat. No evidence, case or
// output is quoted, so no holdout can leave this way.

/** The body of a post. */
export interface Notification {
  text: string;
  event: "opened" | "reopened" | "reminder" | "decided" | "timed_out";
  id: string;
  verdict: Verdict;
  deadline: string | null;
}

interface Waiting {
  round: number;
  /** It timed out, and stays listed until a person looks. */
  hasTimedOut: boolean;
  /** The deadline that was last reminded of. */
  reminded: string | undefined;
}

export function waitingReviews(state: LedgerState): Map<string, Waiting> {
  const queue = state.get("queue") ?? {};
  return new Map(
    state.openReviews.map((review) => [
      review.id,
      {
        round: standingOf(review, 0).round,
        hasTimedOut: queue[review.id] === null,
        reminded: state.get("reminded", review.id),
      },
    ]),
  );
}

export function notificationsSince(
  before: ReadonlyMap<string, Waiting>,
  state: LedgerState,
  now: number,
): Notification[] {
  const after = waitingReviews(state);
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((id) => {
    const review = state.get("review", id) as Review;
    const standing = standingOf(review, now);
    const event = eventOf(before.get(id), after.get(id), standing);
    if (event === null) return [];
    const { verdict, deadline } = standing;
    return [{ text: describe(event, review, standing, now), event, id, verdict, deadline }];
  });
}

function eventOf(
  before: Waiting | undefined,
  after: Waiting | undefined,
  { cause }: Standing,
): Notification["event"] | null {
  if (after !== undefined && !after.hasTimedOut) {
    if (before?.round !== after.round) return after.round === 1 ? "opened" : "reopened";
    return before.reminded === after.reminded ? null : "reminder";
  }
  if (cause === "timed-out") return before?.hasTimedOut ? null : "timed_out";
  return cause === "approved" || cause === "rejected" ? "decided" : null;
}

function describe(
  event: Notification["event"],
  { id, type, proposal_id, proposer, paths }: Review,
  { verdict, reason, deadline }: Standing,
  now: number,
): string {
  const changed = type === "expansion" ? "the harness" : someOf(paths.map(literal), 3);
  const about = `${literal(proposal_id)} by ${literal(proposer)} changes ${changed}.`;
  const outcome = `${inert(reason)}.`;
  if (event === "decided") return `Frostgate: ${id} is ${verdict}. ${outcome} ${about}`;
  if (event === "timed_out")
    return `Frostgate: ${id} is REJECT. ${outcome} ${about} \`frostgate reopen ${id}\` gives it more time.`;
  const left = describeDuration(Date.parse(deadline ?? "") - now);
  const waits = event === "reminder" ? "still waits" : "waits";
  return `Frostgate: ${id} ${waits} for review, and is rejected in ${left}. ${outcome} ${about} Read it with \`frostgate show ${id}\`.`;
}

/** A proposer's text as a code span, in which chats form no link and no emphasis. */
function literal(text: string): string {
  return `\`${inert(shorten(text, 80))}\``;
}

/** Chats differ in how these are escaped, so each gives way to a look-alike with no meaning. */
function inert(text: string): string {
  const lookAlikes: Record<string, string> = { "`": "'", "<": "‹", ">": "›", "@": "＠", "&": "＆" };
  return oneLine(text).replace(/[`<>@&]/g, (character) => lookAlikes[character] ?? "");
}
