// Tells a webhook about reviews. A post is recorded as due in the transaction that causes it, and
// stays due until the webhook takes it. So any later command, in any clone, makes up for a failure.
import type { EventOf, Verdict } from "../../domain/entry.js";
import type { Settings } from "../../domain/settings.js";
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

/** The webhook's address, if the harness names a variable for one and that is set. */
export function webhookOf(notify: Settings["notify"]): string | undefined {
  return (notify && process.env[notify.url_env]?.trim()) || undefined;
}

export class Notifier {
  private hasUnsent = false;
  private hasNews = false;

  constructor(
    private readonly notify: Settings["notify"],
    private readonly options: ProjectOptions,
  ) {}

  /** Call this as a transaction begins, and what it returns before the entries are written. */
  readonly watch = ({ state, now, append }: Transaction): (() => void) => {
    if (webhookOf(this.notify) === undefined) return () => {};
    const before = waitingReviews(state);
    return () => {
      const after = waitingReviews(state);
      for (const id of new Set([...before.keys(), ...after.keys()])) {
        const standing = standingOf(state.get("review", id) as Review, now);
        const event = findEvent(before.get(id), after.get(id), standing);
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
    const url = webhookOf(this.notify) ?? "";
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
      return this.warn("is not an http or https address");
    // One process at a time, so that commands which run together post nothing twice.
    await archive
      .exclusively("notify", async () => {
        for (const { notification, isCurrent } of await archive.write(unsentIn)) {
          const { id, event } = notification;
          const status = isCurrent ? await this.post(new URL(url), notification) : 200;
          if (status >= 200 && status < 300) {
            await archive.write(({ append }) =>
              append({ kind: "notification", evaluation: id, event, due: false }),
            );
            continue;
          }
          this.warn(status > 0 ? `answered with status ${status}` : "could not be reached");
          // A post that is refused for what it says must not hold up the others.
          if (status < 400 || status === 429 || status >= 500) return;
        }
      })
      .catch((error: unknown) => {
        // The address is a secret, and an error's own words may hold it.
        if (!this.options.signal?.aborted)
          this.warn(`may not have been told (${asHarnessError(error).code})`);
      });
  }

  /** The HTTP status, or 0 for no answer. */
  private async post(url: URL, notification: Notification | { text: string }): Promise<number> {
    const { postText } = await import("../../platform/http/post.js");
    const started = performance.now();
    const { status } = await postText({
      url,
      headers: {},
      body: JSON.stringify(redact(notification)),
      timeoutMs: TIMEOUT_MS,
      maxRetries: this.hasNews ? RETRIES : 0,
      signal: this.options.signal,
    });
    if (performance.now() - started > TIMEOUT_MS / 2) pausedUntil = performance.now() + PAUSE_MS;
    // Google Chat refuses a post that has any field which it does not know.
    return status === 400 && "id" in notification
      ? this.post(url, { text: notification.text })
      : status;
  }

  private warn(failure: string): void {
    const text = `Warning: the webhook in ${this.notify?.url_env} ${failure}. The next command will post again.`;
    sendNotice(this.options, text);
  }
}

/** That a review waits is no longer news once it has left the queue. */
function unsentIn({
  state,
  now,
}: Transaction): { notification: Notification; isCurrent: boolean }[] {
  return Object.entries(state.get("outbox") ?? {}).map(([id, event]) => {
    const review = state.get("review", id) as Review;
    const standing = standingOf(review, now);
    const { verdict, deadline } = standing;
    const waits = standing.cause === "open" && state.get("queue")?.[id] !== undefined;
    return {
      notification: { text: describe(event, review, standing, now), event, id, verdict, deadline },
      isCurrent: waits !== (event === "decided" || event === "timed_out"),
    };
  });
}

interface Waiting {
  round: number;
  /** It timed out, and stays listed until a person looks. */
  hasTimedOut: boolean;
  /** The deadline that was last reminded of. */
  reminded: string | undefined;
}

function waitingReviews(state: LedgerState): Map<string, Waiting> {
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

function findEvent(
  before: Waiting | undefined,
  after: Waiting | undefined,
  { cause }: Standing,
): NotificationEvent | null {
  if (after !== undefined && !after.hasTimedOut) {
    if (before?.round !== after.round) return after.round === 1 ? "opened" : "reopened";
    return before.reminded === after.reminded ? null : "reminder";
  }
  if (cause === "timed-out") return before?.hasTimedOut ? null : "timed_out";
  return ["approved", "may-run", "rejected"].includes(cause) ? "decided" : null;
}

function describe(
  event: NotificationEvent,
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
