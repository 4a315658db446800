// Puts a change to the gates into words, and labels whatever could let more through.

import type { Gate } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import { plural, unique } from "../../platform/words.js";
import {
  changed,
  type Difference,
  listDifferences,
  neutral,
  timeoutDifferences,
} from "./amendments.js";

export function gateDifferences(before: Harness, after: Harness): Difference[] {
  return after.gates.flatMap((gate) => {
    const { id, approvers, manual } = gate;
    const old = before.gates.find((each) => each.id === id);
    if (old === undefined)
      return neutral(`adds the gate ${id}, for ${plural(approvers, "approver")}`);
    const outcome = (isManual: boolean): string => (isManual ? "manual review" : "REJECT");
    return [
      ...(approvers > old.approvers
        ? [neutral(`raises the quorum of ${id} from ${old.approvers} to ${approvers}`)]
        : []),
      ...timeoutDifferences(old, gate),
      ...changed(`on_timeout of ${id}`, outcome(old.manual), outcome(manual), !manual),
      ...conditionDifferences(old, gate),
    ];
  });
}

/** A gate fires when any condition holds. So one more tightens it, and so does a lower number. */
function conditionDifferences({ when: before }: Gate, { id, when: after }: Gate): Difference[] {
  return unique([...Object.keys(before), ...Object.keys(after)]).flatMap((key) => {
    const [name, from, to] = [`${key} of ${id}`, before[key], after[key]];
    if (Array.isArray(from) && Array.isArray(to)) {
      // Only in a list of globs does a leading ! exclude.
      const isPlain = key === "diff_patterns";
      const found = listDifferences(name, from, to, ["removed"]);
      return isPlain ? found.map(({ text }) => ({ text, loosens: /^removes/.test(text) })) : found;
    }
    const isLower = typeof from === "number" && typeof to === "number" && to < from;
    return changed(name, from, to, from !== undefined && !isLower);
  });
}
