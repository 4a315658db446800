// What `pending`, `log`, `apply`, `verify`, `replay` and `prune` print.
import { approvalsIn, type LogEntry, type LogFilter } from "../../commands/audit/log.js";
import type { Pruned } from "../../commands/audit/prune.js";
import type { Replay } from "../../commands/audit/replay.js";
import type { Verification } from "../../commands/audit/verify.js";
import type { Applied } from "../../commands/review/apply.js";
import type { PendingReview } from "../../commands/review/read.js";
import type { ReviewSummary } from "../../ledger/summary.js";
import { csvCell } from "../../platform/escape.js";
import { plural, shorten, someOf } from "../../platform/words.js";
import { credit } from "../../policy/reviews/review.js";
import { DONE, describeGate, describeWaiting, describeWhyFired } from "./describe-review.js";
import {
  aside,
  badge,
  blocks,
  heading,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export function pendingView(reviews: readonly PendingReview[], now: number, flags: string): View {
  const [first] = reviews;
  if (first === undefined) return [text("Nothing is waiting for review.")];
  return blocks(
    title(`${plural(reviews.length, "review is", "reviews are")} waiting`),
    reviews.map((review) => waitingView(review, now)),
    next({
      command: `frostgate show ${first.id}${flags}`,
      purpose: "read the one that is due first",
    }),
  );
}

function waitingView(review: PendingReview, now: number): View {
  const { what, remarks } = describeWaiting(review);
  const gates = review.gates.map((gate) => [
    gate.id,
    toned("dim", ` (${describeGate(gate, now)})`),
    ` ${describeWhyFired(review, gate.id)}`,
  ]);
  return blocks(
    heading(review.id, toned("dim", ` ${shorten(review.proposal_id, 60)}`)),
    text(`${shorten(review.proposer, 40)} ${what}`),
    review.manual_review_required &&
      text(toned("bad", "REJECT by time-out. Manual review required"), ": reject it or reopen it."),
    list([...remarks, ...gates]),
  );
}

export function logView(reviews: readonly ReviewSummary[], filter: LogFilter = {}): View {
  if (reviews.length === 0) return [text("No evaluation matches.")];
  const rows = reviews.map((review) => {
    const { id, timestamp, verdict, harness_version, proposer, subjects, paths, type } = review;
    const [approval] = approvalsIn(review, filter);
    return [
      id,
      (approval?.time ?? timestamp).slice(0, 19).replace("T", " "),
      badge(review.replaced_by === null ? verdict : "REPLACED"),
      harness_version,
      shorten(proposer, 20),
      type === "expansion"
        ? "(the harness)"
        : shorten(someOf(subjects.length > 0 ? subjects : paths, 1), 50),
      shorten(review.reason, 80) +
        (review.applied === null ? "" : `; applied as ${review.applied.slice(0, 12)}`),
    ];
  });
  const time = `${filter.approvedBy === undefined ? "submitted" : "approved"} (UTC)`;
  return table(["id", time, "verdict", "harness", "proposer", "subject", "reason"], rows);
}

export function logCsv(reviews: readonly LogEntry[]): string {
  const columns = [
    "id",
    "timestamp",
    "type",
    "proposal_id",
    "proposer",
    "harness_version",
    "verdict",
    "reason",
    "subjects",
    "gates",
    "approvers",
    "applied",
  ] as const;
  const rows = reviews.map((review) => {
    const cells = columns.map((column) =>
      column === "gates" ? review.gates.map(({ id }) => id) : (review[column] ?? ""),
    );
    const decisions = review.decisions
      .filter(({ counted }) => counted)
      .map((each) => `${each.time} ${credit(each)} ${DONE[each.decision]}`);
    const { improvement_delta: headline, usage } = review;
    const texts = [...cells, decisions, review.scores.map(describeScore), headline?.word ?? ""];
    const { baseline, candidate, delta, interval } = headline ?? {};
    const numbers = [
      baseline,
      candidate,
      delta,
      interval?.low,
      interval?.high,
      usage?.calls,
      usage?.cost,
    ];
    // A number is no formula, and a spreadsheet must read a loss as one.
    return [
      ...texts.map((cell) => csvCell([cell].flat().join(" | "))),
      ...numbers.map((number) => (typeof number === "number" ? number : "")),
      review.replaced_by ?? "",
    ];
  });
  const header = `${columns},decisions,scores,word,baseline,candidate,delta,delta_low,delta_high,calls,cost,replaced_by`;
  return [header, ...rows].map((row) => `${row}\n`).join("");
}

function describeScore(score: LogEntry["scores"][number]): string {
  const { subject, target, metric, intervals } = score;
  const side = (name: "baseline" | "candidate"): string => {
    const interval = intervals?.[name];
    return `${score[name] ?? "none"}${interval ? ` [${interval.low}, ${interval.high}]` : ""}`;
  };
  return `${subject} (${target}) ${metric}: ${side("baseline")} to ${side("candidate")}`;
}

export function appliedView({
  id,
  branch,
  commit,
  paths,
  harness_version,
  notes = [],
}: Applied): View {
  return blocks(
    title(toned("good", "Applied"), ` ${id} to ${branch} as ${commit.slice(0, 12)}`),
    list(paths, 20),
    aside(`The harness there is version ${harness_version}.`),
    notes.map((note) => text(note)),
  );
}

export function verificationView(verification: Verification): View {
  const { ok, pruned, versions, unaccepted, notes } = verification;
  const counts = [
    plural(verification.entries, "entry", "entries"),
    plural(verification.evaluations, "evaluation"),
    plural(verification.signatures, "signature"),
    plural(verification.evidence, "evidence file"),
  ];
  const problems = verification.problems.map(({ message }) => message);
  const commits = (unaccepted ?? []).map(
    ({ commit, author, subject, paths, why }) =>
      `${commit.slice(0, 12)} (${subject}, by ${author}) ${why}: ${someOf(paths)}`,
  );
  const known = versions.length > 0 ? ` Harness versions: ${versions.join(", ")}.` : "";
  return blocks(
    ok
      ? title(toned("good", "Verified"), ": the archive is whole")
      : title(
          toned("bad", "Not verified"),
          `: ${plural(problems.length + commits.length, "problem")}`,
        ),
    list(problems, 100, ", in --format json"),
    aside(`Checked ${counts.join(", ")}.${known}`),
    pruned.length > 0 &&
      text(
        `${plural(pruned.length, "evidence file was", "evidence files were")} pruned, on the record.`,
      ),
    notes.map((note) => text(note)),
    unaccepted?.length === 0 && text("Every governed change that was checked matches an ACCEPT."),
    section("Commits that did not pass the gate", list(commits)),
  );
}

export function replayView(replay: Replay): View {
  const { id, verdict, reason, archived, current, harness_version, regraded } = replay;
  return blocks(
    replay.matches
      ? title(toned("good", "Reproduced"), ` ${id}: `, badge(verdict), ` (${reason})`)
      : title(
          toned("bad", "Not reproduced"),
          `: ${id} is archived as ${archived.verdict} (${archived.reason})`,
        ),
    list(replay.differences),
    aside(
      `Decided again under harness ${harness_version}, from the stored ${regraded ? "outputs" : "results"}, with no model call.`,
    ),
    current.reason !== archived.reason &&
      text("It now stands as ", badge(current.verdict), ` (${current.reason}).`),
  );
}

export function prunedView({ pruned, bytes, days, dry_run }: Pruned): View {
  if (pruned.length === 0)
    return [text(`Nothing to prune: no outputs have gone unused for ${days} days.`)];
  return [
    text(
      `${dry_run ? "Would prune" : "Pruned"} ${plural(pruned.length, "file")} of outputs, ${Math.ceil(bytes / 1024)} KiB. Diffs and per-case results stay.`,
    ),
  ];
}
