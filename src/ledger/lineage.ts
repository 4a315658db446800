import { ownerOf, parseStatement, type Verifier } from "../domain/entry.js";
import { bodyDigest, isMajorStep, type Lock, onlyAdds, type StoredLock } from "../domain/lock.js";

/** An expansion raises the minor version, and an amendment or a restart the major one. */
export function bump(version: string, step: "minor" | "major"): string {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return step === "major" ? `${major + 1}.0.0` : `${major}.${minor + 1}.0`;
}

/** Why `child` is not an approved successor of `parent`, or null if it is one. */
export function descentProblem(parent: StoredLock, child: Lock, verify: Verifier): string | null {
  const before = parent.lock;
  if (child.previous !== parent.digest)
    return `does not name ${before.version} as its previous lock`;
  const isAmendment = isMajorStep(before.version, child.version);
  if (child.version !== bump(before.version, isAmendment ? "major" : "minor"))
    return `does not follow ${before.version}`;
  if (!isAmendment && !onlyAdds(before, child)) return "changes what only an amendment may change";

  const body = bodyDigest(child);
  const people = child.approvals.flatMap(({ statement, signature }) => {
    const signed = parseStatement(statement);
    if (signed?.decision !== "approve" || signed.lock !== body) return [];
    return ownerOf(verify(statement, signature), before.approvers) ?? [];
  });
  const [have, need] = [new Set(people).size, isAmendment ? before.amendment_quorum : 1];
  return have >= need
    ? null
    : `has ${have} of the ${need} approvals that it needs from the approvers of ${before.version}`;
}

type Descent = { steps: StoredLock[] } | { problem: string };

/** The approved steps from the lock with digest `from` to `to`, oldest first. */
export function traceDescent(
  from: string,
  to: StoredLock,
  older: readonly StoredLock[],
  verify: Verifier,
): Descent {
  const steps: StoredLock[] = [];
  for (let child = to; child.digest !== from; ) {
    const { previous, version } = child.lock;
    if (previous === null)
      return { problem: `its lineage starts at ${version} without passing through that lock` };
    const parent = older.find(({ digest }) => digest === previous);
    if (parent === undefined)
      return { problem: `the lock before ${version} is missing from archive/locks` };
    const problem = descentProblem(parent, child.lock, verify);
    if (problem !== null) return { problem: `the lock of ${version} ${problem}` };
    steps.unshift(child);
    child = parent;
  }
  return { steps };
}
