import type { PendingReview } from "../../../commands/review/read.js";
import { describeProblem, type HarnessError } from "../../../errors.js";
import { plural, shorten } from "../../../platform/words.js";
import {
  describeGate,
  describeWaiting,
  describeWhyFired,
  timeLeft,
} from "../../report/describe-review.js";
import { links } from "../links.js";
import { Hint, Lines, List, VerdictBadge } from "../parts/atoms.js";
import { GateBadge } from "../parts/background.js";
import { type Html, Layout } from "../parts/layout.js";

export function QueuePage({ reviews }: { reviews: PendingReview[] }): Html {
  const count = reviews.length;
  return (
    <Layout title={`Queue (${count})`} section="Queue">
      <h1>{count === 0 ? "Nothing is" : plural(count, "review is", "reviews are")} waiting</h1>
      <p class="dim">
        {count > 0 && "The soonest deadline comes first. "}A review that times out is{" "}
        <a href={links.archive({ verdict: "reject" })}>rejected</a>.
      </p>
      {reviews.map((review) => (
        <Waiting review={review} />
      ))}
    </Layout>
  );
}

function Waiting({ review }: { review: PendingReview }): Html {
  const { id, proposal_id, proposer } = review;
  const { what, remarks } = describeWaiting(review);
  const now = Date.parse(review.deadline ?? "") - review.time_left_ms;
  return (
    <article class="card">
      <header>
        <h2>
          <a href={links.review(id)}>{shorten(proposal_id, 120)}</a>
        </h2>
        <code class="dim">{id}</code>
        <b class="end">
          {review.manual_review_required
            ? [<VerdictBadge verdict={review.verdict} />, " Timed out: reject it or reopen it"]
            : timeLeft(review.time_left_ms)}
        </b>
      </header>
      <p class="dim">{`${proposer} ${what}`}</p>
      <Lines lines={remarks} />
      {review.gates.map((gate) => (
        <p>
          <GateBadge state={gate.state} /> <b>{gate.id}</b> · {describeGate(gate, now)}
          <small>{describeWhyFired(review, gate.id)}</small>
        </p>
      ))}
    </article>
  );
}

export function ErrorPage({ error }: { error: HarnessError }): Html {
  return (
    <Layout title="No answer">
      <h1>{error.message}</h1>
      <List items={error.problems.map(describeProblem)} />
      <p>
        <Hint text={error.hint ?? ""} />
      </p>
      <p>
        {error.code === "ARCHIVE_DAMAGED" ? (
          <a href="/verify">Verify the archive</a>
        ) : (
          <a href="/">Go to the queue</a>
        )}
      </p>
    </Layout>
  );
}
