// A test that a file fails already still forbids another credential. Results cannot show that,
// since every credential in them reads "[redacted]", so the change itself is searched.
import { checksOf } from "../../domain/suite.js";
import { findCaught } from "../../measure/checks/caught.js";
import { Bounded } from "../../measure/checks/patterns.js";
import { textOf } from "../../platform/git/diff.js";
import type { Facts } from "../../policy/situation.js";
import { readByGates } from "../../subjects/placed.js";
import type { Plan } from "../../subjects/plan.js";

export function findNewSecrets({ changes, subjects }: Plan): Pick<Facts, "new_secrets"> {
  const files = new Map(readByGates(changes).map((change) => [change.path, change]));
  const bounded = new Bounded();
  const new_secrets = subjects.flatMap(({ target, subject, candidate }) => {
    const change = candidate && files.get(candidate.subject.path);
    if (!change || target.traits.reads !== "file") return [];
    const texts = [change.before, change.after].map((side) => textOf(side) ?? "");
    return target.suites.flatMap(({ id: suite, kind, cases }) =>
      cases.flatMap((test) => {
        if (kind !== "regression" || test.mustPass) return [];
        const sides = texts.map((text) => ({ text, checks: checksOf(test) }));
        const [before = [], after = []] = findCaught(sides, [], bounded);
        return after.some((secret) => !before.includes(secret))
          ? { subject, suite, case: test.id }
          : [];
      }),
    );
  });
  return new_secrets.length > 0 ? { new_secrets } : {};
}
