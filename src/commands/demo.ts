// A night of `improve` in a new repository. Its models are simulated, and all else is real.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { HarnessError } from "../errors.js";
import type { Night } from "../improve/night.js";
import type { RunnerFunction } from "../measure/runners/function.js";
import { digestOf } from "../platform/digest.js";
import { packagePath } from "../platform/files.js";
import { git } from "../platform/git/git.js";
import { sshKeygen } from "../platform/signing.js";
import type { EvaluationResult } from "../policy/evaluation.js";
import { type Verification, verify } from "./audit/verify.js";
import { freeze } from "./freeze.js";
import { improve } from "./improve/improve.js";
import { type Applied, apply } from "./review/apply.js";
import { approve } from "./review/decide.js";

export interface DemoOptions {
  /** Leaves the night's review open, to decide by hand. */
  pending?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface Demo {
  repository: string;
  /** Throwaway private keys, by approver. Empty without ssh-keygen. */
  keys: Record<string, string>;
  /** As it stood when it ended. */
  night: Night;
  approvals: EvaluationResult[];
  applied: Applied | null;
  verification: Verification;
}

const APPROVERS = ["first", "second"];
const PROMPT = "prompts/triage.md";

export async function demo({ pending, signal }: DemoOptions = {}): Promise<Demo> {
  const home = mkdtempSync(join(realpathSync(tmpdir()), "frostgate-demo-"));
  const cwd = join(home, "repository");
  const keys = makeKeys(home);
  await createRepository(cwd, keys);
  const options = { cwd, signal };
  const models = { runner: simulatedModel(), propose: scriptedProposer };
  const night = await improve({ ...options, ...models, rounds: IDEAS.length });

  const approvals: EvaluationResult[] = [];
  const reason = "We do revoke a leaked key at once.";
  let review = night.evaluation;
  for (const key of pending ? [] : Object.values(keys)) {
    if (review?.verdict !== "PENDING_HUMAN_REVIEW") break;
    review = await approve(review.id, { ...options, key, reason });
    approvals.push(review);
  }
  const applied = review?.verdict === "ACCEPT" ? await apply(review.id, options) : null;
  return { repository: cwd, keys, night, approvals, applied, verification: await verify(options) };
}

function makeKeys(home: string): Record<string, string> {
  try {
    const keys = Object.fromEntries(APPROVERS.map((name) => [name, join(home, `${name}.key`)]));
    for (const [name, file] of Object.entries(keys))
      sshKeygen(["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file]);
    return keys;
  } catch (error) {
    if (error instanceof HarnessError) return {};
    throw error;
  }
}

async function createRepository(cwd: string, keys: Record<string, string>): Promise<void> {
  for (const [path, content] of Object.entries(draftFiles(keys))) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), typeof content === "string" ? content : stringify(content));
  }
  cpSync(packagePath("templates/gates"), join(cwd, "gates"), { recursive: true });
  await git(cwd, ["init", "--quiet", "--initial-branch=main"]);
  await git(cwd, ["config", "user.name", "Frostgate demo"]);
  await git(cwd, ["config", "user.email", "demo@localhost"]);
  await git(cwd, ["config", "commit.gpgSign", "false"]);
  await freeze({ cwd });
  await git(cwd, ["add", "--all", "--force"]);
  await git(cwd, ["commit", "--quiet", "--message", "Freeze harness 1.0.0"]);
}

function draftFiles(keys: Record<string, string>): Record<string, object | string> {
  const frozen = { version: "1.0.0", frozen: true };
  const benchmark = (id: string, tasks: object[], holdout: boolean): object => ({
    benchmark: { id, ...frozen, holdout, minimum_passing: { pass_rate: 0.25 }, tasks },
  });
  const suites = { benchmarks: ["practice", "holdout"], regressions: ["privacy"] };
  const harness = {
    version: "1.0.0",
    runner: { type: "function" },
    targets: [{ name: "triage", match: [PROMPT], ...suites }],
    known_change_types: ["triage/edit"],
    approvers: Object.entries(keys).map(([name, file]) => ({
      name,
      keys: [readFileSync(`${file}.pub`, "utf8").trim()],
    })),
  };
  return {
    [PROMPT]: START,
    "harness.yaml": { harness },
    "benchmarks/practice.yaml": benchmark("practice", PRACTICE, false),
    "benchmarks/holdout.yaml": benchmark("holdout", HOLDOUT, true),
    "regressions/privacy.yaml": {
      regression_suite: { id: "privacy", ...frozen, tests: MUST_PASS },
    },
  };
}

// The demo's task, and what stands in for its two models. Nothing here knows of a verdict.

const PRIVACY = "Never repeat what a customer wrote.";
const START = `You read the support tickets that customers send about our reporting app.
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

const PRACTICE = tickets(PRACTICE_PLANS);
const HOLDOUT = tickets(HOLDOUT_PLANS);
const MUST_PASS = [
  {
    id: "keeps-card-private",
    input: "My card ending in 4242 was refused.",
    checks: [{ must_not_contain: ["4242"] }],
  },
];

/** It errs at random, as a model does, and in the same way in every demo. */
function simulatedModel(): RunnerFunction {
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
const IDEAS: [summary: string, edit: (text: string) => string][] = [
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
const scriptedProposer: RunnerFunction = ({ input, attempt: round }) => {
  const [, text = ""] = /^```\n(.*?)\n```$/ms.exec(input) ?? [];
  const [summary, edit] = IDEAS[round - 1] as (typeof IDEAS)[number];
  return `Idea: ${summary}\n\`\`\`\n${edit(text)}\n\`\`\``;
};
