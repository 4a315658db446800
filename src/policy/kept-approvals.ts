// With `keep_approvals`, people need not sign the same thing twice because the base has moved.
import { EVIDENCE_GATE, type Gate } from "../domain/gate.js";
import type { Harness } from "../domain/harness.js";
import { canonicalJson } from "../platform/digest.js";
import type { Assessment, Ruling } from "./assessment.js";
import { conditionsIn } from "./gates/conditions.js";

/** The gates of a ruling that the approvals of an earlier review of the same bytes still cover. */
export function gatesCovered(harness: Harness, ruling: Ruling, earlier: Assessment): string[] {
  const { suites, firings, luck } = ruling;
  if (!harness.settings.keep_approvals || suites.some(({ status }) => status !== "PASS")) return [];
  const scoreGates = [
    ...harness.gates.filter(readsResults).map(({ id }) => id),
    ...(luck ? [EVIDENCE_GATE.id] : []),
  ];
  const others = firings.filter(({ id }) => !scoreGates.includes(id));
  const seen = new Set(earlier.firings.map(canonicalJson));
  return others.every((firing) => seen.has(canonicalJson(firing)))
    ? others.map(({ id }) => id)
    : [];
}

/** The gates that fire on exactly the evidence that an earlier review showed. */
export function gatesUnchanged({ verdict, firings }: Ruling, earlier: Assessment): string[] {
  const seen = new Set(earlier.firings.map(canonicalJson));
  const same = firings.filter((firing) => seen.has(canonicalJson(firing)));
  return verdict === "REJECT" ? [] : same.map(({ id }) => id);
}

function readsResults(gate: Gate): boolean {
  return conditionsIn(gate).some(({ reads }) => reads === "results");
}
