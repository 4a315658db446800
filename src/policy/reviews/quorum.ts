import type { GateTerms } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Approver, Settings } from "../../domain/settings.js";
import type { Problem } from "../../errors.js";
import { plural, sameName } from "../../platform/words.js";
import { NAME_THE_PROPOSER } from "./review.js";

/** With nobody to sign an amendment, only a new lineage can enrol someone. */
const FIRST_APPROVER =
  'Add one to `approvers` in harness.yaml, and run `frostgate freeze --restart --commit -m "REASON"`';

/** The way forward for someone whose key is not an approver's. */
export function whoMaySign(approvers: readonly Approver[]): string {
  if (approvers.length === 0) return `The harness lists no approver. ${FIRST_APPROVER}.`;
  const names = approvers.map(({ name }) => name).join(", ");
  return `The harness's approvers are ${names}. They can enrol a key with \`frostgate expand --add-approver NAME=FILE\`.`;
}

/** Tells a proposer at once, and not at the deadline, that too few people could approve. */
export function quorumNotes(
  { approvers }: Settings,
  gates: readonly GateTerms[],
  proposer: string,
  authors: readonly string[] = [],
): string[] {
  if (authors.length > 0) {
    const who = authors.join(", ");
    return approvers.length === 1
      ? [
          `${who} is its git author, and may approve it only because the harness has no other approver.`,
        ]
      : [`No approval counts from ${who}, whom git names as its author. ${NAME_THE_PROPOSER}.`];
  }
  const eligible = approvers.filter(({ name }) => !sameName(name, proposer)).length;
  const gate = gates.find((each) => each.approvers > eligible);
  if (gate === undefined) return [];
  const why =
    approvers.length === 0
      ? `the harness lists no approver. ${FIRST_APPROVER}`
      : `${proposer}, as its proposer, does not count. Enrol another approver with \`frostgate expand --add-approver NAME=FILE\``;
  return [
    `It can only time out: ${gate.id} needs ${plural(gate.approvers, "approval")}, and ${why}.`,
  ];
}

/** Gates that the listed approvers could never pass. */
export function unreachableQuorums({ settings, gates }: Harness): Problem[] {
  const people = settings.approvers.length;
  return gates
    .filter((gate) => people > 0 && gate.approvers > people)
    .map(({ file, id, approvers }) => ({
      file,
      message: `${id} needs ${approvers} approvers, but harness.yaml lists ${people}. Enrol more people, or lower \`approvers\`.`,
    }));
}
