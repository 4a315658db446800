// Finds the credentials that a harness forbids, and tells the redactor of them. Every text is held
// against the patterns of all suites, so a token is also hidden where no check was looking for it.
import type { Harness } from "../../domain/harness.js";
import { type Check, checksIn } from "../../domain/suite.js";
import { memoize } from "../../platform/collections.js";
import { type Credential, findCredentials, findUnmistakable } from "../../platform/credentials.js";
import { regexText } from "../../platform/escape.js";
import { addSecrets } from "../../platform/redact.js";
import { kindsIn } from "./kinds.js";
import { type Bounded, compile, type Pattern, patternOf } from "./patterns.js";

/** A text, and the checks that are about that text in particular. */
export interface Checked {
  text: string;
  checks?: readonly Check[];
}

/** Where each of many cases has a pattern of its own, the later ones apply only to their case. */
const MOST_SHARED = 200;
const FEW = 20;
/** How far before a credential a match may start, as one that begins with its label does. */
const LABEL_LENGTH = 40;

/** The distinct patterns that a harness's checks forbid. */
export const forbiddenBy = memoize((harness: Harness): Pattern[] => {
  const patterns = new Map<string, Pattern>();
  for (const suite of new Set(harness.targets.flatMap(({ suites }) => suites))) {
    for (const check of checksIn(suite).keys()) {
      if (patterns.size >= MOST_SHARED) break;
      for (const pattern of forbiddenIn(check)) patterns.set(JSON.stringify(pattern), pattern);
    }
  }
  return [...patterns.values()];
});

/** What can be nothing but a credential is hidden whether or not a check forbids it. */
export function hideCaught(
  texts: readonly Checked[],
  bounded: Bounded,
  shared?: readonly Pattern[],
): void {
  addSecrets(findCaught(texts, bounded, shared).flat());
  for (const { text } of texts) addSecrets(findUnmistakable(text));
}

/** For each text, the credentials in it that its own checks forbid, or the patterns of its harness. */
export function findCaught(
  texts: readonly Checked[],
  bounded: Bounded,
  shared?: readonly Pattern[],
): string[][] {
  const isComplete = shared !== undefined && shared.length < MOST_SHARED;
  const common = compileAll(shared ?? []);
  return bounded.map(
    texts,
    ({ text, checks = [] }) => {
      const regexes = isComplete ? common : [...common, ...compileAll(checks.flatMap(forbiddenIn))];
      // Most texts have no match and no credential, so the cheaper search goes first.
      if (regexes.length <= FEW && regexes.every((regex) => text.search(regex) === -1)) return [];
      const credentials = findCredentials(text);
      if (credentials.length === 0) return [];
      return regexes.flatMap((regex) => caughtBy(regex, text, credentials));
    },
    ({ text }) => findCredentials(text).flatMap(({ secrets }) => secrets),
  );
}

function compileAll(patterns: readonly Pattern[]): RegExp[] {
  return patterns.map(compile).filter((each) => each instanceof RegExp);
}

function forbiddenIn(check: Check): Pattern[] {
  const words = [check.must_not_contain ?? []].flat(2) as string[];
  return [
    ...words.map((word) => patternOf(regexText(word), check, "")),
    ...kindsIn(check).flatMap(({ key, forbids, patterns }) =>
      forbids?.(check[key]) || key === "must_not_call" ? (patterns?.(check[key], check) ?? []) : [],
    ),
  ];
}

/** A match catches a credential by its start or by much of it. One that forbids digits does not. */
function caughtBy(regex: RegExp, text: string, credentials: readonly Credential[]): string[] {
  const caught: string[] = [];
  let next = 0;
  for (const { 0: match, index } of text.matchAll(regex)) {
    while ((credentials[next]?.end ?? Infinity) <= index) next += 1;
    const credential = credentials[next];
    if (credential === undefined) break;
    const { start, end, secrets } = credential;
    const from = Math.max(index, start);
    const overlap = Math.min(end, index + match.length) - from;
    const isAtStart = from === start || /[^a-z\d]/i.test(text.charAt(from - 1));
    if (start - index > LABEL_LENGTH || overlap < (isAtStart ? 3 : 12)) continue;
    // A check's note quotes from where its match starts, which may be inside a longer word.
    const parts = [text.slice(from, end), text.slice(from, from + overlap)];
    caught.push(...secrets, ...parts.flatMap(findCredentials).flatMap((part) => part.secrets));
  }
  return caught;
}
