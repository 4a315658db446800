// An optimiser that fails to cut the prompt out of its model's reply proposes the reply itself.
import type { GateEvidence } from "../../domain/gate.js";

const TAG = "(?:think|thinking|reasoning|thought)";
const OPENING = new RegExp(`^[ \\t]*<${TAG}>`, "gim");
const ANY_OPENING = new RegExp(`<${TAG}>`, "gi");
const CLOSING = new RegExp(`</${TAG}>`, "gi");
const STARTS_REASONING = new RegExp(`^\\s*<${TAG}>`, "i");

const count = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

const SIGNS: [what: string, test: (text: string) => boolean][] = [
  ["starts with a model's reasoning", (text) => STARTS_REASONING.test(text)],
  ["leaves a reasoning tag open", (text) => count(text, OPENING) > count(text, CLOSING)],
  [
    "closes a reasoning tag that it never opens",
    (text) => count(text, CLOSING) > count(text, ANY_OPENING),
  ],
  ["starts with a code fence", (text) => /^\s*(```|~~~)/.test(text)],
  ["leaves a code fence open", leavesFenceOpen],
];

/** The first sign of that which `after` has and `before` does not. */
export function leftovers(path: string, before: string, after: string): GateEvidence[] {
  const [what] = SIGNS.find(([, test]) => test(after) && !test(before)) ?? [];
  return what ? [{ text: `it ${what}, as a reply does that was taken for the prompt`, path }] : [];
}

function leavesFenceOpen(text: string): boolean {
  let open: string | undefined;
  for (const [, marks = ""] of text.matchAll(/^[ \t]*(?:[-*] +|\d+\. +)?(`{3,}(?!.*`)|~{3,})/gm))
    open = open === undefined ? marks : marks.startsWith(open) ? undefined : open;
  return open !== undefined;
}
