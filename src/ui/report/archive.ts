// What the commands that read the archive print, and `apply` and `prune`.
import { approvalsIn, type LogEntry, type LogFilter } from "../../commands/audit/log.js";
import type { Pruned } from "../../commands/audit/prune.js";
import type { Replay } from "../../commands/audit/replay.js";
import type { Verification } from "../../commands/audit/verify.js";
import type { Applied } from "../../commands/review/apply.js";
import type { Comments } from "../../commands/review/decide.js";
import type { PendingReview } from "../../commands/review/read.js";
import type { ReviewSummary } from "../../ledger/summary.js";
import { csvCell } from "../../platform/escape.js";
import { plural, shorten, someOf } from "../../platform/words.js";
import { credit } from "../../policy/reviews/review.js";
import { describeLoosening } from "./amendment.js";
import { links } from "./links.js";
import { DONE, describeGate, describeTime, describeUncounted, timeLeft } from "./review.js";
import { bracketed } from "./scores.js";
import {
  aside,
  badge,
  card,
  commands,
  link,
  list,
  section,
  small,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

const MOST_ANSWERS = 10;

export function pendingView(reviews: readonly PendingReview[]): View {
  if (reviews.length === 0) return title("Nothing is waiting for review.");
  const count = plural(reviews.length, "review is", "reviews are");
  return [title(`${count} waiting`), reviews.map(waitingView)];
}

function waitingView(review: PendingReview): View {
  const { id, type, paths, proposal_id, proposer, time_left_ms: left } = review;
  const now = Date.parse(review.deadline ?? "") - left;
  const gates = review.gates.map((gate) => {
    const { text: why = "", count = 1 } = review.why[gate.id] ?? {};
    const more = count > 1 ? `, and ${count - 1} more` : "";
    return [toned("strong", gate.id), ` (${describeGate(gate, now)})`, small(` ${why}${more}`)];
  });
  const what = type === "expansion" ? "asks to expand the harness in" : "changes";
  return card(
    [link(shorten(proposal_id, 120), links.review(id)), toned("dim", ` ${id}`)],
    review.manual_review_required ? "timed out" : timeLeft(left),
    aside(`${shorten(proposer, 80)} ${what} ${someOf(paths, 3)}`),
    review.manual_review_required &&
      text(badge("REJECT"), " by time-out. Manual review required: reject it or reopen it."),
    list([...review.loosenings.map(describeLoosening), ...describeUncounted(review), ...gates]),
  );
}

/** The end of a pull request's report: the line to type, and why an answer did not count. */
export function commentsView({ id, open, logins, answers }: Comments): View {
  const lines = answers.map(({ login, time, refused }) => {
    const outcome = refused === null ? "counts" : `counts for nothing: ${refused}`;
    return `The comment by ${login} at ${describeTime(time)} ${outcome}.`;
  });
  const how = `${logins.join(", ")} can answer with a new comment that starts with one of these lines, and may add a reason. It is recorded as vouched for by CI, not as signed.`;
  // One block for each, since GitHub's button copies a whole block.
  const verbs = ["approve", "reject"].map((verb) =>
    commands({ command: `/frostgate ${verb} ${id}` }),
  );
  return section(
    "Answers by comment",
    list(lines.reverse(), MOST_ANSWERS),
    open && [text(how), verbs],
  );
}

/** A review that gave way to a later one cannot land, so its verdict is REJECT. Nobody rejected it. */
export function listedVerdict({ verdict, replaced_by }: ReviewSummary): string {
  return replaced_by === null ? verdict : "REPLACED";
}

export function describeReason({ reason, applied }: ReviewSummary, room: number): string {
  return shorten(reason, room) + (applied === null ? "" : `; applied as ${applied.slice(0, 12)}`);
}

export function logView(reviews: readonly ReviewSummary[], filter: LogFilter): View {
  const rows = reviews.map((review) => {
    const { id, timestamp, harness_version, proposer, subjects, paths, type } = review;
    const [approval] = approvalsIn(review, filter);
    const changed = someOf(subjects.length > 0 ? subjects : paths, 1);
    return [
      id,
      (approval?.time ?? timestamp).slice(0, 19).replace("T", " "),
      badge(listedVerdict(review)),
      harness_version,
      shorten(proposer, 20),
      type === "expansion" ? "(the harness)" : shorten(changed, 50),
      describeReason(review, 80),
    ];
  });
  const time = `${filter.approvedBy === undefined ? "submitted" : "approved"} (UTC)`;
  const head = ["id", time, "verdict", "harness", "proposer", "subject", "reason"];
  return table(head, rows) || text("No evaluation matches.");
}

const CSV_HEADER =
  "id,timestamp,type,proposal_id,proposer,harness_version,verdict,reason,subjects,gates,approvers,applied,decisions,scores,word,baseline,candidate,delta,delta_low,delta_high,calls,cost,replaced_by";

export function logCsv(reviews: readonly LogEntry[]): string {
  const rows = reviews.map((review) => {
    const values: Record<string, unknown> = {
      ...review.improvement_delta,
      ...review.usage,
      ...review,
      gates: review.gates.map(({ id }) => id),
      decisions: review.decisions
        .filter(({ counted }) => counted)
        .map((each) => `${each.time} ${credit(each)} ${DONE[each.decision]}`),
      scores: review.scores.map(describeScore),
      delta_low: review.improvement_delta?.interval?.low,
      delta_high: review.improvement_delta?.interval?.high,
    };
    // A number is no formula, and a spreadsheet must read a loss as one.
    return CSV_HEADER.split(",")
      .map((column) => values[column])
      .map((value) => (typeof value === "number" ? value : csvCell([value].flat().join(" | "))));
  });
  return [CSV_HEADER, ...rows].map((row) => `${row}\n`).join("");
}

function describeScore(score: LogEntry["scores"][number]): string {
  const side = (name: "baseline" | "candidate"): string =>
    `${score[name] ?? "none"}${bracketed(score.intervals?.[name], String)}`;
  return `${score.subject} (${score.target}) ${score.metric}: ${side("baseline")} to ${side("candidate")}`;
}

export function appliedView({ id, branch, commit, paths, harness_version, notes }: Applied): View {
  return [
    title(toned("good", "Applied"), ` ${id} to ${branch} as ${commit.slice(0, 12)}`),
    list(paths, 20),
    aside(`The harness there is version ${harness_version}.`),
    notes?.map((note) => text(note)),
  ];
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
  const faults = plural(problems.length + commits.length, "problem");
  const gone = plural(pruned.length, "evidence file was", "evidence files were");
  return [
    ok
      ? title(toned("good", "Verified"), ": the archive is whole")
      : title(toned("bad", "Not verified"), `: ${faults}`),
    list(problems, 100, ", in --format json"),
    aside(`Checked ${counts.join(", ")}.${known}`),
    pruned.length > 0 && text(`${gone} pruned, on the record.`),
    notes.map((note) => text(note)),
    unaccepted?.length === 0 && text("Every governed change that was checked matches an ACCEPT."),
    section("Commits that did not pass the gate", list(commits)),
  ];
}

export function replayView(replay: Replay): View {
  const { id, verdict, reason, archived, current, harness_version } = replay;
  const stored = replay.regraded ? "outputs" : "results";
  const before = `${archived.verdict} (${archived.reason})`;
  return [
    replay.matches
      ? title(toned("good", "Reproduced"), ` ${id}: `, badge(verdict), ` (${reason})`)
      : title(toned("bad", "Not reproduced"), `: ${id} is archived as ${before}`),
    list(replay.differences),
    aside(
      `Decided again under harness ${harness_version}, from the stored ${stored}, with no model call.`,
    ),
    current.reason !== archived.reason &&
      text("It now stands as ", badge(current.verdict), ` (${current.reason}).`),
  ];
}

export function prunedView({ pruned, bytes, days, dry_run }: Pruned): View {
  if (pruned.length === 0)
    return text(`Nothing to prune: no outputs have gone unused for ${days} days.`);
  const what = `${plural(pruned.length, "file")} of outputs, ${Math.ceil(bytes / 1024)} KiB`;
  return text(`${dry_run ? "Would prune" : "Pruned"} ${what}. Diffs and per-case results stay.`);
}
