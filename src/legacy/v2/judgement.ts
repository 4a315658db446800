// How rules 2 read a judge: only a few keys and the closing line could contradict its verdict.

import { type FindVerdict, finalObject, wordyObject } from "../../measure/checks/judgement.js";

/** A key whose value could be a second verdict. */
const RESULT_KEY =
  /^(?:is_?|final_?)?(?:pass(?:e[sd])?|correct|result|answer|decision|grade|verdict|score)$/i;

/** The judge's object, unless another of its keys or the closing line says the opposite. */
export const consistentObject: FindVerdict = (reply, kind, quoted) => {
  const key = kind === "statement" ? "verdict" : "score";
  const found = wordyObject(reply, key, quoted);
  // A dimension may also be answered with "cannot_tell".
  if (found === undefined)
    return key === "score" ? finalObject(reply, ["verdict"], quoted) : undefined;
  const { object, closing } = found;
  const others = [
    ...Object.entries(object).flatMap(([name, value]) => (RESULT_KEY.test(name) ? [value] : [])),
    ...(closing.match(/\b(?:yes|no|true|false|pass|fail)(?=\W*(?:$|[.,!]))/gi) ?? []),
  ].map(leaningOf);
  if (others.includes("yes") && others.includes("no")) return undefined;
  return { reason: object.reason, [key]: object[key] };
};

function leaningOf(value: unknown): "yes" | "no" | undefined {
  if (typeof value === "number") return value >= 0.5 ? "yes" : "no";
  if (/^(?:yes|true|pass(?:ed)?)$/i.test(String(value))) return "yes";
  return /^(?:no|false|fail(?:ed)?)$/i.test(String(value)) ? "no" : undefined;
}
