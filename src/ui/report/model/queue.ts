// One review as the queue lists it, in the terminal and on the page.

import type { PendingReview } from "../../../commands/review/read.js";
import { someOf } from "../../../platform/words.js";
import { type Line, toned } from "../view.js";
import { describeGate, type GateModel } from "./gates.js";
import { describeUncounted } from "./history.js";

export interface WaitingModel {
  /** Continues the proposer's name. */
  what: string;
  remarks: Line[];
  gates: (Pick<GateModel, "id" | "state" | "standing"> & { why: string })[];
}

export function waitingModel(review: PendingReview, now: number = nowOf(review)): WaitingModel {
  const { type, paths, loosenings, gates, why } = review;
  return {
    what: `${type === "expansion" ? "asks to expand the harness in" : "changes"} ${someOf(paths, 3)}`,
    remarks: [
      ...loosenings.map((change) => [toned("bad", "Loosening"), `: it ${change}`]),
      ...describeUncounted(review),
    ],
    gates: gates.map((gate) => {
      const { text = "", count = 1 } = why[gate.id] ?? {};
      return {
        id: gate.id,
        state: gate.state,
        standing: describeGate(gate, now),
        why: count > 1 ? `${text}, and ${count - 1} more` : text,
      };
    }),
  };
}

/** The archive's time when the queue was read. */
function nowOf({ deadline, time_left_ms }: PendingReview): number {
  return Date.parse(deadline ?? "") - time_left_ms;
}
