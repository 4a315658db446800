// Under rules 2, no request could give a gate more time or other conditions.

import type { Gate } from "../../domain/gate.js";
import { canonicalJson } from "../../platform/digest.js";
import type { Version } from "../../policy/expansion/describe.js";

export function loweredGates({ harness: current }: Version, { harness: next }: Version): string[] {
  return current.gates.flatMap((gate) =>
    gateLowerings(
      gate,
      next.gates.find(({ id }) => id === gate.id),
    ),
  );
}

function gateLowerings(older: Gate, newer: Gate | undefined): string[] {
  if (newer === undefined) return [`it removes the gate ${older.id}`];
  const ways = [
    newer.approvers < older.approvers &&
      `its approvers fall from ${older.approvers} to ${newer.approvers}`,
    newer.timeout_ms > older.timeout_ms && "its time-out grows",
    canonicalJson(newer.when) !== canonicalJson(older.when) && "it fires on other conditions",
    older.manual && !newer.manual && "a time-out no longer calls for manual review",
  ];
  return ways.flatMap((way) => (way ? [`it weakens the gate ${older.id}: ${way}`] : []));
}
