// Approvals that carry over from an earlier review of the same bytes.
import type { EventOf } from "../../domain/entry.js";
import { EVIDENCE_GATE, type Gate } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import { isMajorStep } from "../../domain/lock.js";
import { canonicalJson } from "../../platform/digest.js";
import { sameName } from "../../platform/words.js";
import type { Assessment, Ruling } from "../assessment.js";
import { conditionsIn } from "../gates/conditions.js";
import { type Decision, type Review, standingOf } from "./review.js";

type Later = Pick<EventOf<"evaluation">, "patch" | "harness_version" | "proposer" | "authors">;

/** Whether a review's approvals are whole, unspent, and for what a later one proposes. */
export function canKeepApprovals(
  earlier: Review | undefined,
  later: Later,
  now: number,
): earlier is Review {
  return (
    earlier?.patch !== undefined &&
    earlier.patch === later.patch &&
    earlier.landed === null &&
    standingOf(earlier, now).cause === "approved" &&
    !isMajorStep(earlier.harness_version, later.harness_version)
  );
}

/** Whether a review of what a later one proposes is still open, and the harness has only gained since. */
export function canCarry(
  earlier: Review | undefined,
  later: Omit<Later, "proposer">,
  now: number,
): earlier is Review {
  return (
    earlier?.patch !== undefined &&
    earlier.patch === later.patch &&
    standingOf(earlier, now).cause === "open" &&
    !isMajorStep(earlier.harness_version, later.harness_version)
  );
}

/** A gate that fires as it did keeps its approvals and its deadline. */
export function carriedOver(
  earlier: Review,
  later: Later,
  gates: readonly string[],
): Pick<Review, "decisions" | "deadlines"> {
  const same = standingOf(earlier, 0).gates.filter(({ id }) => gates.includes(id));
  return {
    decisions: keptDecisions(earlier, later, gates),
    deadlines: Object.fromEntries(same.map(({ id, deadline }) => [id, deadline])),
  };
}

/** The earlier review's approvals of some gates, as decisions of the later review's first round. */
export function keptDecisions(earlier: Review, later: Later, gates: readonly string[]): Decision[] {
  const { round } = standingOf(earlier, 0);
  return earlier.decisions
    .filter((each) => each.decision === "approve" && each.round === round)
    .filter(
      ({ approver }) => !sameName(approver, later.proposer) && !later.authors?.includes(approver),
    )
    .map((each) => ({
      ...each,
      round: 1,
      gates: each.gates.filter((id) => gates.includes(id)),
      kept_from: each.kept_from ?? earlier.id,
    }))
    .filter((each) => each.gates.length > 0);
}

/** With `keep_approvals`, the gates that nobody need sign again just because the base has moved. */
export function gatesCovered(harness: Harness, ruling: Ruling, earlier: Assessment): string[] {
  const { suites, firings, mayBeChance } = ruling;
  if (!harness.settings.keep_approvals || suites.some(({ status }) => status !== "PASS")) return [];
  const scoreGates = [
    ...harness.gates.filter(readsResults).map(({ id }) => id),
    ...(mayBeChance ? [EVIDENCE_GATE.id] : []),
  ];
  const others = firings.map(({ id }) => id).filter((id) => !scoreGates.includes(id));
  const same = unchanged(ruling, earlier);
  return others.every((id) => same.includes(id)) ? others : [];
}

/** The gates that fire on exactly the evidence that an earlier review showed. */
export function gatesUnchanged(ruling: Ruling, earlier: Assessment): string[] {
  return ruling.verdict === "REJECT" ? [] : unchanged(ruling, earlier);
}

function unchanged({ firings }: Ruling, earlier: Assessment): string[] {
  const seen = new Set(earlier.firings.map(canonicalJson));
  return firings.filter((firing) => seen.has(canonicalJson(firing))).map(({ id }) => id);
}

function readsResults(gate: Gate): boolean {
  return conditionsIn(gate).some(({ reads }) => reads === "results");
}
