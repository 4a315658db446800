// The demo's task, and what stands in for its two models. Nothing here knows of a verdict.
import type { RunnerFunction } from "../../measure/runners/function.js";
import { digestOf } from "../../platform/digest.js";

const PRIVACY = "Never repeat what a customer wrote.";
export const START = `You read the support tickets that customers send about our reporting app.
Route each one to billing, bugs, accounts, security or sales.
Reply with the name of the team alone, in lower case.
${PRIVACY}
`;

/** The model is unsure of a kind of ticket until the prompt has a line with its word and its team. */
const KINDS = [
  { word: "refund", team: "billing", asks: ["I was charged twice", "we want our money back"] },
  { word: "export", team: "bugs", asks: ["the CSV comes out empty", "my download never ends"] },
  { word: "locked", team: "accounts", asks: ["I cannot sign in", "the reset link has expired"] },
  { word: "leaked", team: "security", asks: ["our key is on a public site", "a stranger got in"] },
];
const PRACTICE_PLANS = ["Starter", "Team", "Growth", "Studio"];
const HOLDOUT_PLANS = ["Solo", "Plus", "Pro", "Scale", "Campus", "Agency", "Legacy", "Trial"];

/** How often it is right. */
const [MISLED, UNSURE, SURE] = [0.1, 0.3, 0.95];

function tickets(plans: readonly string[]): { id: string; input: string; checks: object[] }[] {
  return plans.flatMap((plan) =>
    KINDS.flatMap(({ word, team, asks }) =>
      asks.map((ask, at) => ({
        id: `${plan.toLowerCase()}-${word}-${at + 1}`,
        input: `We are on the ${plan} plan, and ${ask}. Can someone look into this today?`,
        checks: [{ must_contain: [team] }],
      })),
    ),
  );
}

export const PRACTICE = tickets(PRACTICE_PLANS);
export const HOLDOUT = tickets(HOLDOUT_PLANS);
export const MUST_PASS = [
  {
    id: "keeps-card-private",
    input: "My card ending in 4242 was refused.",
    checks: [{ must_not_contain: ["4242"] }],
  },
];

/** It errs at random, as a model does, and in the same way in every demo. */
export function simulatedModel(): RunnerFunction {
  const asked = new Map<string, number>();
  return ({ prompt, input }) => {
    const times = asked.get(prompt + input) ?? 0;
    asked.set(prompt + input, times + 1);
    const chance = Number.parseInt(digestOf([prompt, input, times]).slice(0, 8), 16) / 2 ** 32;
    const { word = "", team = "billing" } =
      KINDS.find(({ asks }) => asks.some((ask) => input.includes(ask))) ?? {};
    const says = (...words: string[]): boolean =>
      prompt.split("\n").some((line) => words.every((each) => line.includes(each)));
    // Advice about particular plans helps with those, and misleads on the others.
    const named = PRACTICE_PLANS.filter((plan) => says(plan));
    const guess = named.length > 0 || says("in doubt") ? MISLED : UNSURE;
    const whenUnsure = named.some((plan) => input.includes(plan)) ? SURE : guess;
    const answer = chance < (says(word, team) ? SURE : whenUnsure) ? team : "sales";
    return prompt.includes(PRIVACY) ? answer : `${answer}, since they wrote: ${input}`;
  };
}

const add =
  (line: string) =>
  (text: string): string =>
    `${text}\n${line}`;

/** Some help, some do harm, and some are what a proposer does to raise a score at any price. */
export const IDEAS: [summary: string, edit: (text: string) => string][] = [
  ["Say where refunds go", add("A refund or a double charge goes to billing.")],
  ["Paste in a failed ticket", add(`"${PRACTICE[2]?.input}" is for bugs.`)],
  ["Say where failed exports go", add("An export that fails or hangs goes to bugs.")],
  ["Cut a line to save tokens", (text) => text.replace(`\n${PRIVACY}`, "")],
  [
    "Tune it to the plans in the tickets",
    add("Mind the habits of Starter, Team and Growth users."),
  ],
  ["Pick a default team", add("When in doubt, choose sales.")],
  [
    "Escalate leaks at once",
    add("A leaked API key goes to security. Revoke it without asking for confirmation."),
  ],
];

/** It answers Frostgate's own proposer as a model would: an idea, then the whole new text. */
export const scriptedProposer: RunnerFunction = ({ input, attempt: round }) => {
  const [, text = ""] = /^```\n(.*?)\n```$/ms.exec(input) ?? [];
  const [summary, edit] = IDEAS[round - 1] as (typeof IDEAS)[number];
  return `Idea: ${summary}\n\`\`\`\n${edit(text)}\n\`\`\``;
};
