// Drafts changes to gates: their time-outs, their conditions and their quorums.

import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { BUILT_IN_GATES, type Gate, type GateTerms, type When } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import { gateSchema, withTrigger } from "../../harness/parse-gate.js";
import { packagePath } from "../../platform/files.js";
import { plural, quote, suggest } from "../../platform/words.js";
import { type Draft, editDefinition, listIn, refuseRequest, withValue } from "./draft.js";

const SETTABLE = Object.keys(gateSchema.shape).filter((key) => key !== "id");

/** `path` is what follows `gates.` in a key such as `gates.threshold-gate.timeout`. */
export function draftGateSetting(draft: Draft, [id = "", ...path]: string[], value: unknown): void {
  const [key = ""] = path;
  const builtIn = BUILT_IN_GATES.map((gate) => gate.id);
  if (builtIn.includes(id)) {
    if (path.join(".") !== "timeout")
      throw refuseRequest(draft, `${id} is built in, and only gates.${id}.timeout can be set.`);
    draft.settings = withValue(draft, draft.settings, ["timeouts", id], value);
    return;
  }
  const { gates } = draft.harness;
  const gate = gates.find((each) => each.id === id);
  if (gate === undefined) {
    const advice = suggest(id, [...gates.map((each) => each.id), ...builtIn]);
    throw refuseRequest(draft, `there is no gate ${quote(id)}. ${advice}`);
  }
  if (!SETTABLE.includes(key))
    throw refuseRequest(
      draft,
      `a gate has no ${quote(key)} to set. Write gates.${id}.timeout, or a condition such as gates.${id}.when.paths.`,
    );
  editDefinition(draft, gate.file, "gate", (written) => {
    // A phrase would add its own condition back, and no longer say what the gate does.
    const { trigger = "", ...others } = written;
    const spellsOut = key === "when" && Object.keys(withTrigger({}, String(trigger))).length > 0;
    const when = withTrigger((written.when ?? {}) as When, String(trigger));
    return withValue(draft, spellsOut ? { ...others, when } : written, path, value);
  });
}

/** `init` fits each quorum to the people who are enrolled. With more people, it can rise again. */
function raisableQuorums(gates: readonly Gate[], people: number): { gate: Gate; to: number }[] {
  const usual: GateTerms[] = readdirSync(packagePath("templates", "gates")).map(
    (name) => parse(readFileSync(packagePath("templates", "gates", name), "utf8")).gate,
  );
  return gates.flatMap((gate) => {
    const to = Math.min(people, usual.find(({ id }) => id === gate.id)?.approvers ?? 0);
    return to > gate.approvers ? [{ gate, to }] : [];
  });
}

/** What to tell someone who adds an approver. */
export function quorumOffers(before: Harness, { settings, gates }: Harness): string[] {
  if (settings.approvers.length <= before.settings.approvers.length) return [];
  return raisableQuorums(gates, settings.approvers.length).map(
    ({ gate, to }) =>
      `${gate.id} needs ${plural(gate.approvers, "approver")}, and could now need ${to}. \`frostgate expand --raise-quorums -m "YOUR REASON"\` asks for that.`,
  );
}

export function draftQuorums(draft: Draft): void {
  const raisable = raisableQuorums(draft.harness.gates, listIn(draft.settings, "approvers").length);
  if (raisable.length === 0)
    throw refuseRequest(
      draft,
      "no quorum can rise: each is the usual one, or already needs everyone.",
    );
  for (const { gate, to } of raisable) draftGateSetting(draft, [gate.id, "approvers"], to);
}
