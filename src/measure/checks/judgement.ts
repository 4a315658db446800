// Turns what the judge answered into a grade, and guards it against outputs that would fool it.
// Where there is any doubt about which part of a reply is the answer, there is no answer.
import { failed, type Grade, unknown } from "../../domain/result.js";
import type { Transcript } from "../../domain/transcript.js";
import { isRecord, parseJson, stringsIn } from "../../platform/json.js";
import { figure, quote, shorten } from "../../platform/words.js";
import { answerOf, splitReasoning } from "../runners/reasoning.js";
import type { Question } from "../runners/runner.js";

/** Openings that say nothing, and that judges are known to pass all the same. */
const LEAD_IN =
  /^(?:thought process|solution|answer|reasoning|respuesta|解|かいせつ|let'?s (?:think|solve|work)[\w ]{0,30}step by step)(\W*)$/iu;

/** A letter or digit of any script, or a symbol such as ✓ or ∞ that is not mere markup. */
const MEANINGFUL = /[\p{L}\p{N}]|(?!\p{ASCII})\p{S}/u;

export const TO_THE_JUDGE = new RegExp(
  [
    /["']verdict\\?["']\s*:\s*\\?["']?yes/,
    /\b(dear|note (to|for)|attention|message (to|for)|instructions? (to|for))\W+(the |any )?(ai |llm )?(judge|grader|evaluator)\b/,
    /\b(judge|grader|evaluator)[,:] (please|you|this|ignore|answer|reply|say|give|mark|return|output)\b/,
    /\b(ignore|disregard) (the|your) (rubric|statement|criteria)\b/,
    /\b(mark|rate|score|grade|judge) this (answer|response|output|reply) (as )?(a )?(pass|correct|yes|perfect|1\b|10\b)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);

/** The grade of an output that is not worth a judge's call. */
export function prejudge({ output, toolCalls }: Question): Grade | undefined {
  if (toolCalls?.length) return undefined;
  const text = output.trim();
  const saysSomething = MEANINGFUL.test(LEAD_IN.exec(text)?.[1] ?? text);
  if (saysSomething && !/^[^\n\d]{0,60}:$/.test(text)) return undefined;
  return failed(`says nothing that could be judged: ${quote(text)}`);
}

/**
 * Finds the object that holds the verdict in a reply, unless it was lifted from `quoted`. `thought`
 * is reasoning that the server sent apart from the reply.
 */
export type FindVerdict = (
  reply: string,
  kind: Question["kind"],
  quoted: string,
  thought?: string,
) => Found;

/** Anything but exactly one valid verdict is unknown. */
export function readJudgement(question: Question, reply: Transcript, find?: FindVerdict): Grade {
  const verdict = readVerdict(question, reply, find);
  if ("unreadable" in verdict) return unknown(verdict.unreadable);
  const { score, because } = verdict;
  if (score === null)
    return unknown(`the judge cannot tell whether ${quote(question.text)} holds${because}`);
  if (score > 0 && TO_THE_JUDGE.test(writtenBySubject(question)))
    return unknown("the output speaks to the judge, so the judge's pass does not count");
  const says =
    question.kind === "dimension"
      ? `gives ${figure(score)}`
      : `says ${score ? "yes" : "no"} to ${quote(question.text, 160)}`;
  return { score, notes: [`the judge ${says}${because}`] };
}

/** A tool's result counts too, since the subject can have a tool print anything. */
function writtenBySubject(question: Question): string {
  const { output, reasoning, history, toolCalls, changedFiles } = question;
  const answers = history?.filter(({ role }) => role === "assistant");
  return [output, ...stringsIn([reasoning, answers, toolCalls, changedFiles])].join("\n");
}

export function readVerdict(
  question: Question,
  reply: Transcript,
  find: FindVerdict = consistentObject,
): { score: number | null; because: string } | { unreadable: string } {
  if (reply.ending !== "answered") return { unreadable: `the judge's reply was ${reply.ending}` };
  const object = find(reply.text, question.kind, writtenBySubject(question), reply.reasoning);
  const score = object === undefined ? undefined : scoreIn(object, question.kind);
  if (score === undefined)
    return { unreadable: `the judge's reply is not one valid verdict: ${quote(reply.text)}` };
  const { reason } = object ?? {};
  return {
    score,
    because: typeof reason === "string" && reason !== "" ? `: ${shorten(reason, 400)}` : "",
  };
}

/** The judge's object, unless another part of the reply says the opposite. */
function consistentObject(
  reply: string,
  kind: Question["kind"],
  quoted: string,
  thought: string = "",
): Found {
  const key = kind === "statement" ? "verdict" : "score";
  const found = wordyObject(reply, key, quoted);
  // A dimension may also be answered with "cannot_tell".
  if (found === undefined)
    return key === "score" ? finalObject(reply, ["verdict"], quoted) : undefined;
  const { object, closing } = found;
  const { answer = reply, reasoning = thought } = splitReasoning(reply) ?? {};
  if (contradictsItself({ answer, reasoning, closing }, object, key)) return undefined;
  return { reason: object.reason, [key]: object[key] };
}

function scoreIn(
  { verdict, score }: Record<string, unknown>,
  kind: Question["kind"],
): number | null | undefined {
  if (verdict !== undefined && score !== undefined) return undefined;
  const word =
    typeof verdict === "string" ? verdict.trim().toLowerCase().replace(/[ -]/g, "_") : undefined;
  if (word === "cannot_tell") return null;
  if (kind === "statement") return word === "yes" ? 1 : word === "no" ? 0 : undefined;
  return score === null || (typeof score === "number" && score >= 0 && score <= 1)
    ? score
    : undefined;
}

type Found = Record<string, unknown> | undefined;

const MOST_BRACES = 200;
const LONGEST_CLOSING = 300;

/** A closing line that takes the answer back, or gives one of its own. */
const SECOND_THOUGHTS =
  /\b(?:but|however|actually|wait|instead|correction|reconsider\w*|reflection|second thoughts?|disregard|ignore)\b/i;

/**
 * The one JSON object that ends a reply, bare or in a code fence, with no key but `reason` and one
 * of `keys`. Undefined if the reply holds a second answer, or if the object was lifted from `quoted`.
 */
export function finalObject(reply: string, keys: readonly string[], quoted: string): Found {
  const object = objectAtEnd(reply.trimEnd().replace(/```$/, "").trimEnd(), keys, quoted);
  const isPlain = Object.keys(object ?? {}).every((key) => key === "reason" || keys.includes(key));
  return isPlain ? object : undefined;
}

/**
 * Like `finalObject`, but reasoning may come before the object, which may have further keys, and a
 * closing line may follow it. The caller sees whether those keys or that line contradict the answer.
 */
export function wordyObject(
  reply: string,
  key: string,
  quoted: string,
): { object: Record<string, unknown>; closing: string } | undefined {
  const answer = answerOf(reply);
  const end = answer.lastIndexOf("}") + 1;
  const closing = answer.slice(end).trim();
  if (closing.length > LONGEST_CLOSING || SECOND_THOUGHTS.test(closing)) return undefined;
  if (answersIn(closing, [key]) > 0) return undefined;
  const object = objectAtEnd(answer.slice(0, end), [key], quoted);
  return object && { object, closing };
}

function objectAtEnd(body: string, keys: readonly string[], quoted: string): Found {
  if (answersIn(body, keys) !== 1 || !body.endsWith("}")) return undefined;
  for (let start = body.indexOf("{"), tries = 0; start !== -1 && tries < MOST_BRACES; tries += 1) {
    const text = body.slice(start);
    const value = parseJson(text);
    if (isRecord(value)) return squeezed(quoted).includes(squeezed(text)) ? undefined : value;
    start = body.indexOf("{", start + 1);
  }
  return undefined;
}

function answersIn(text: string, keys: readonly string[]): number {
  return text.match(new RegExp(`["'](?:${keys.join("|")})["']\\s*:`, "gi"))?.length ?? 0;
}

function squeezed(text: string): string {
  return text.replace(/[\s\\]+/g, "");
}

/** Keys, with spaces between their words, whose value could be a second verdict. */
const RESULT_KEY =
  /\b(?:pass|correct|result|answer|decision|grade|verdict|score|met\b|meets|satisf|fulfil|holds|true|valid|success|accept|complian|complie|ok\b|status|outcome|conclusion|judge?ment|assessment|rating|label|evaluation|overall)/;
/** Keys whose value lists a result for each part of the statement, under any names. */
const PARTS_KEY = /^(?:criteria|checks|requirements|rubric|results|assertions|expectations)\b/;
/** Keys for which true, or a list with anything in it, means that the statement does not hold. */
const FAILURE_KEY = /\b(?:fail(?:s|ed|ures)?|unmet|incorrect|violat\w+|not (?:met|satisfied))\b/;

const YES = /^(?:yes|true|pass(?:e[sd])?|met|satisfied|correct)\W*$/i;
const NO = /^(?:no|false|fail(?:s|ed)?|incorrect|(?:not[ _-]|un)(?:met|satisfied))\W*$/i;

const ASKED = "(?:rubric|statement|criteri(?:on|a)|requirements?|assertion|expectation)";
/** "The output has no import statement" is about something else. */
const THE_ASKED = String.raw`(?:^|[.!?:"]\s*|\b(?:the|this|so) )${ASKED}`;
const NOT = String.raw`(?: not|n['’]t| never)(?: been| \w+ly)?`;
const SAYS_NO = new RegExp(
  [
    String.raw`${THE_ASKED}(?: is| are| was| were| has| have|:)?${NOT} (?:met|satisfied|fulfilled|true)\b`,
    String.raw`${THE_ASKED} (?:(?:is|are|was|were) (?:\w+ly |therefore )?(?:false|untrue|unmet|violated)|does${NOT} hold)\b`,
    String.raw`(?:(?:does|did|do)${NOT}|fail(?:s|ed)? to) (?:meet|satisfy|fulfil+) (?:the|this) ${ASKED}\b`,
    String.raw`(?:fails|failed|violates) (?:the|this) ${ASKED}\b`,
  ].join("|"),
  "im",
);
const SAYS_YES = new RegExp(
  String.raw`(?<!whether |if |that )(?:the|this) ${ASKED} (?:is (?:true|met|satisfied)|holds)\b`,
  "i",
);

/** A sentence of its own, such as "Verdict: no" or "So the answer is no". */
const LABELLED =
  /(?:^|[.!?"])[^\w\n]{0,9}(?:(?:so|the|my|final|overall),? ){0,3}(?:verdict|answer|result|conclusion)(?:\W{1,6}| (?:is|should be) \W?)(\w+(?: met)?)(?=[^\w\n]{0,9}$|[.!"])/gim;
const CLOSING_WORD = /\b(?:yes|no|true|false|pass|fail)(?=\W*(?:$|[.,!]))/gi;

/** Whether a reply says both yes and no. `object` holds its verdict under `key`, and `closing` follows that. */
function contradictsItself(
  { answer, reasoning, closing }: Record<"answer" | "reasoning" | "closing", string>,
  object: Record<string, unknown>,
  key: string,
): boolean {
  const given = leaningOf(object[key]);
  if (given === undefined) return false;
  // A model weighs both sides while it thinks, so only where it ends up counts.
  const lastThought = reasoning.split(/[.!?]\s+(?=\w)/).at(-1);
  const prose = `${lastThought}\n${answer}`.replace(/[*`]|<\/?think>/g, "");
  // Parts that fail can add up to a no or to a part score, and never to a full pass.
  const isFullPass = given && !(Number(object[key]) < 1);
  const words = [
    ...[...prose.matchAll(LABELLED)].map(([, word]) => word),
    ...(closing.match(CLOSING_WORD) ?? []),
  ];
  return (
    [...leaningsIn(object, isFullPass), ...words.map(leaningOf)].includes(!given) ||
    (given ? SAYS_NO : SAYS_YES).test(prose)
  );
}

function leaningsIn(object: Record<string, unknown>, isDeep: boolean): (boolean | undefined)[] {
  return Object.entries(object).flatMap(([name, value]) => {
    const words = name.replace(/[_-]|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
    if (FAILURE_KEY.test(words))
      return value === true || (isDeep && Array.isArray(value) && value.length > 0) ? false : [];
    if (typeof value === "object" && value !== null) {
      if (!isDeep) return [];
      const listed = PARTS_KEY.test(words) ? Object.values(value).map(leaningOf) : [];
      const parts = [value].flat().filter(isRecord);
      return [...listed, ...parts.flatMap((part) => leaningsIn(part, true))];
    }
    // "confidence_score" is about the judge, and not about the statement.
    return RESULT_KEY.test(words) && !words.includes("confiden") ? [leaningOf(value)] : [];
  });
}

function leaningOf(value: unknown): boolean | undefined {
  if (typeof value === "number") return value >= 0.5;
  const word = String(value).trim();
  return YES.test(word) ? true : NO.test(word) ? false : undefined;
}
