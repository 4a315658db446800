// Tells a webhook about reviews. A post is recorded as due in the transaction that causes it, and
// stays due until the webhook takes it. So any later command, in any clone, makes up for a failure.

import type { EventOf, Verdict } from "../../domain/entry.js";
import { asHarnessError } from "../../errors.js";
import type { Archive, Transaction } from "../../ledger/archive/archive.js";
import type { LedgerState } from "../../ledger/state.js";
import { type ProjectOptions, sendNotice } from "../../measure/options.js";
import { oneLine } from "../../platform/escape.js";
import { redact } from "../../platform/redact.js";
import { describeDuration, shorten, someOf } from "../../platform/words.js";
import { type Review, type Standing, standingOf } from "../../policy/reviews/review.js";

const TIMEOUT_MS = 10_000;
const RETRIES = 2;
/** How long a process that serves many requests leaves a webhook alone after it has hung. */
const PAUSE_MS = 60_000;
let pausedUntil = 0;

type NotificationEvent = EventOf<"notification">["event"];

/** The body of a post. It quotes no evidence, case or output, so no holdout can leave this way. */
export interface Notification {
  text: string;
  event: NotificationEvent;
  id: string;
  verdict: Verdict;
  deadline: string | null;
}

export class Notifier {
  private readonly url: string;
  private hasUnsent = false;
  private hasNews = false;

  /** `variable` holds the webhook's address. */
  constructor(
    private readonly variable: string | undefined,
    private readonly options: ProjectOptions,
  ) {
    this.url = process.env[variable ?? ""]?.trim() ?? "";
  }

  get isSet(): boolean {
    return this.url !== "";
  }

  /** Call this as a transaction begins, and what it returns before the entries are written. */
  readonly watch = ({ state, now, append }: Transaction): (() => void) => {
    if (!this.isSet) return () => {};
    const before = phasesIn(state);
    return () => {
      const after = phasesIn(state);
      for (const id of new Set([...before.keys(), ...after.keys()])) {
        const { cause } = standingOf(state.get("review", id) as Review, now);
        const event = findEvent(before.get(id), after.get(id), cause);
        if (event === null) continue;
        append({ kind: "notification", evaluation: id, event, due: true });
        this.hasNews = true;
      }
      this.hasUnsent = Object.keys(state.get("outbox") ?? {}).length > 0;
    };
  };

  /** Posts whatever is due. A failure is only a warning. */
  async deliver(archive: Archive): Promise<void> {
    if (!this.hasUnsent || (!this.hasNews && performance.now() < pausedUntil)) return;
    if (!/^https?:\/\//i.test(this.url) || !URL.canParse(this.url))
      return this.warn("is not an http or https address");
    try {
      // One process at a time, so that commands which run together post nothing twice.
      await archive.exclusively("notify", () => this.postUnsent(archive));
    } catch (error) {
      // The address is a secret, and an error's own words may hold it.
      if (!this.options.signal?.aborted)
        this.warn(`may not have been told (${asHarnessError(error).code})`);
    }
  }

  private async postUnsent(archive: Archive): Promise<void> {
    for (const { isCurrent, ...notification } of await archive.write(unsentIn)) {
      const { id: evaluation, event } = notification;
      const status = isCurrent ? await this.post(notification) : 200;
      if (status >= 200 && status < 300) {
        const sent = { kind: "notification", evaluation, event, due: false } as const;
        await archive.write(({ append }) => append(sent));
        continue;
      }
      this.warn(status > 0 ? `answered with status ${status}` : "could not be reached");
      // A post that is refused for what it says must not hold up the others.
      if (status < 400 || status === 429 || status >= 500) return;
    }
  }

  /** The HTTP status, or 0 for no answer. */
  private async post(body: Notification | { text: string }): Promise<number> {
    const { postText } = await import("../../platform/http.js");
    const started = performance.now();
    const { status } = await postText({
      url: new URL(this.url),
      headers: {},
      body: JSON.stringify(redact(body)),
      timeoutMs: TIMEOUT_MS,
      maxRetries: this.hasNews ? RETRIES : 0,
      signal: this.options.signal,
    });
    if (performance.now() - started > TIMEOUT_MS / 2) pausedUntil = performance.now() + PAUSE_MS;
    // Google Chat refuses a post that has any field which it does not know.
    return status === 400 && "id" in body ? this.post({ text: body.text }) : status;
  }

  private warn(failure: string): void {
    const text = `Warning: the webhook in ${this.variable} ${failure}. The next command will post again.`;
    sendNotice(this.options, text);
  }
}

/** That a review waits is no longer news once it has left the queue. */
function unsentIn({ state, now }: Transaction): (Notification & { isCurrent: boolean })[] {
  return Object.entries(state.get("outbox") ?? {}).map(([id, event]) => {
    const review = state.get("review", id) as Review;
    const { verdict, deadline, cause } = standingOf(review, now);
    const waits = cause === "open" && state.get("queue")?.[id] !== undefined;
    const isCurrent = waits !== (event === "decided" || event === "timed_out");
    return { text: describe(event, review, now), event, id, verdict, deadline, isCurrent };
  });
}

/** Where a review in the queue is. `reminded` is the deadline that was last reminded of. */
type Phase = "timed-out" | { round: number; reminded: string | undefined };

function phasesIn(state: LedgerState): Map<string, Phase> {
  const queue = state.get("queue") ?? {};
  const phaseOf = (review: Review): Phase =>
    queue[review.id] === null
      ? "timed-out"
      : { round: standingOf(review, 0).round, reminded: state.get("reminded", review.id) };
  return new Map(state.openReviews.map((review) => [review.id, phaseOf(review)]));
}

function findEvent(
  before: Phase | undefined,
  after: Phase | undefined,
  cause: Standing["cause"],
): NotificationEvent | null {
  if (typeof after === "object") {
    if (typeof before !== "object" || before.round !== after.round)
      return after.round === 1 ? "opened" : "reopened";
    return before.reminded === after.reminded ? null : "reminder";
  }
  if (cause === "timed-out") return before === "timed-out" ? null : "timed_out";
  return ["approved", "may-run", "rejected"].includes(cause) ? "decided" : null;
}

function describe(event: NotificationEvent, review: Review, now: number): string {
  const { id, type, proposal_id, proposer, paths } = review;
  const { verdict, reason, deadline } = standingOf(review, now);
  const changed = type === "expansion" ? "the harness" : someOf(paths.map(literal), 3);
  const about = `${inert(reason)}. ${literal(proposal_id)} by ${literal(proposer)} changes ${changed}.`;
  if (event === "decided") return `Frostgate: ${id} is ${verdict}. ${about}`;
  if (event === "timed_out")
    return `Frostgate: ${id} is REJECT. ${about} \`frostgate reopen ${id}\` gives it more time.`;
  const left = describeDuration(Date.parse(deadline ?? "") - now);
  const waits = event === "reminder" ? "still waits" : "waits";
  return `Frostgate: ${id} ${waits} for review, and is rejected in ${left}. ${about} Read it with \`frostgate show ${id}\`.`;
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
