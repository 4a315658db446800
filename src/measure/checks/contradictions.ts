// Whether a judge's reply says both yes and no. Such a reply has no verdict.

import { isRecord } from "../../platform/digest.js";
import { splitReasoning } from "../runners/reasoning.js";

/** Keys, with spaces between their words, whose value could be a second verdict. */
const RESULT_KEY =
  /\b(?:pass|correct|result|answer|decision|grade|verdict|score|met\b|meets|satisf|fulfil|holds|true|valid|success|accept|complian|complie|ok\b|status|outcome|conclusion|judge?ment|assessment)/;
/** Keys for which true means that the statement does not hold. */
const FAILURE_KEY = /\b(?:fail(?:s|ed)?|unmet|incorrect|not (?:met|satisfied))$/;

const YES = /^(?:yes|true|pass(?:e[sd])?|met|satisfied|correct)$/i;
const NO = /^(?:no|false|fail(?:s|ed)?|incorrect|(?:not[ _-]|un)(?:met|satisfied))$/i;

const ASKED = "(?:the|this) (?:rubric|statement|criteri(?:on|a)|requirements?)";
const SAYS_NO = new RegExp(
  [
    `${ASKED} (?:(?:is|are|was|were)(?: not|n't) (?:met|satisfied|fulfilled|true)|is (?:false|unmet)|does(?: not|n't) hold)\\b`,
    `(?:(?:does|did|do)(?: not|n't)|fail(?:s|ed)? to) (?:meet|satisfy|fulfil+) ${ASKED}\\b`,
    `fails ${ASKED}\\b`,
  ].join("|"),
  "i",
);
const SAYS_YES = new RegExp(`(?<!whether |if |that )${ASKED} (?:is true|holds)\\b`, "i");

/** A line of its own, such as "**Verdict:** no". */
const LABELLED = /^\W*(?:final )?(?:verdict|answer|result|conclusion)\W{1,6}(\w+(?: met)?)\W*$/gim;
const CLOSING_WORD = /\b(?:yes|no|true|false|pass|fail)(?=\W*(?:$|[.,!]))/gi;

/** `object` holds the verdict under `key`, and `closing` is the text after it. */
export function contradictsItself(
  reply: string,
  object: Record<string, unknown>,
  key: string,
  closing: string,
): boolean {
  const given = leaningOf(object[key]);
  if (given === undefined) return false;
  const { answer = reply, reasoning = "" } = splitReasoning(reply) ?? {};
  // A model weighs both sides while it thinks, so only where it ends up counts.
  const lastThought = reasoning.split(/[.!?]\s+(?=\w)/).at(-1);
  // Parts that fail can add up to a no or to a part score, and never to a full pass.
  const isFullPass = given && !(Number(object[key]) < 1);
  const words = [
    ...[...answer.matchAll(LABELLED)].map(([, word]) => word),
    ...(closing.match(CLOSING_WORD) ?? []),
  ];
  const prose = given ? SAYS_NO : SAYS_YES;
  return (
    [...leaningsIn(object, isFullPass), ...words.map(leaningOf)].includes(!given) ||
    prose.test(`${lastThought}\n${answer}`)
  );
}

function leaningsIn(object: Record<string, unknown>, isDeep: boolean): (boolean | undefined)[] {
  return Object.entries(object).flatMap(([name, value]) => {
    if (typeof value === "object" && value !== null)
      return isDeep
        ? [value]
            .flat()
            .filter(isRecord)
            .flatMap((part) => leaningsIn(part, true))
        : [];
    const words = name.replace(/[_-]|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
    if (FAILURE_KEY.test(words)) return value === true ? false : [];
    // "confidence_score" is about the judge, and not about the statement.
    return RESULT_KEY.test(words) && !words.includes("confiden") ? [leaningOf(value)] : [];
  });
}

function leaningOf(value: unknown): boolean | undefined {
  if (typeof value === "number") return value >= 0.5;
  const word = String(value).trim();
  return YES.test(word) ? true : NO.test(word) ? false : undefined;
}
