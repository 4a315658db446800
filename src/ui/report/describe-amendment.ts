// What an amendment does to tests and settings, for an approver who does not know the files.
import type { Settings, TargetSettings } from "../../domain/settings.js";
import type { Case } from "../../domain/suite.js";
import { shellWord } from "../../platform/escape.js";
import type { AmendedTest, ExpansionSummary } from "../../policy/evaluation.js";
import { GATE_CONDITIONS } from "../../policy/gates/conditions.js";

type Worded =
  "version" | "approvers" | "targets" | "timeouts" | "recovering" | "retired" | "relaxed";
type Key = Exclude<
  keyof (Settings & TargetSettings),
  Worded | "name" | "benchmarks" | "regressions"
>;

/** Every setting that a change names by its key. The others are put into words already. */
const MEANINGS: Record<Key | "on_timeout", string> = {
  protected: "Files that no proposal may touch.",
  core: "Files whose changes count as high risk.",
  ignore: "Files that can change with no evaluation.",
  not_loaded: "Files that are named like an agent's, and that are taken to be loaded by none.",
  partly_tested: "Subjects from which a large removal goes to a person.",
  known_change_types: "Kinds of change that do not go to a person for being new.",
  auditors: "The models or programs that vote on each change.",
  runner: "The model or program that answers the cases, on which every score depends.",
  judge: "The model or program that grades what no check can.",
  proposer: "Who makes the changes in `frostgate improve`. They are gated like any other.",
  judge_risk: "Whether a model reads each change for risk.",
  judge_examples: "The labelled examples on which the judge is measured.",
  check_resources: "Whether tests that only read text vouch for a skill's other files too.",
  attempts: "How often each case is run. Fewer attempts leave more to chance.",
  max_calls: "The most paid calls that one proposal may make.",
  max_cost: "The most dollars that one proposal may cost.",
  sandbox: "What the programs under test can read, write and reach.",
  retries: "Whether a noisy change that passes after failed tries must prove that it is not luck.",
  keep_approvals: "Whether approvals still count when a change is evaluated again on a newer base.",
  notify: "The webhook that hears of reviews.",
  archive: "Where the archive is shared, and whose key must sign its verdicts.",
  match: "The files that a target's tests decide on.",
  template: "The engine that fills in a target's prompts.",
  accept: "Whether a change must be shown to help, and not only to pass.",
  improve: "The metric by which a change counts as better.",
  on_timeout: "What becomes of a review that nobody decides in time.",
};

/** What the setting that one of an expansion's `changes` names is for. */
export function explainChange(change: string): string | undefined {
  const [, changed, listed] =
    /^changes (?:the )?(\w+) (?:of|from) |^(?:adds|removes) .* (?:to|from) (\w+)(?: of .*)?$/s.exec(
      change,
    ) ?? [];
  const key = changed ?? listed ?? "";
  if (Object.hasOwn(MEANINGS, key)) return `${key}: ${MEANINGS[key as Key]}`;
  const meaning = GATE_CONDITIONS.find((condition) => condition.key === key)?.schema.description;
  return meaning && `${key} says when the gate fires. ${meaning}`;
}

export function listAmended(expansion: ExpansionSummary): [title: string, test: AmendedTest][] {
  const titled = (verb: string, test: AmendedTest): [string, AmendedTest] => [
    `${verb} ${test.case} of ${test.suite}${test.name === undefined ? "" : `: ${test.name}`}`,
    test,
  ];
  return [
    ...(expansion.retired ?? []).map((test) => titled(test.after ? "Replaces" : "Retires", test)),
    ...(expansion.relaxed ?? []).map((test) => titled("Relaxes", test)),
  ];
}

/** All that a case gives its subject, part by part. */
export function describeGiven(testCase: Partial<Case>): [name: string, text: string][] {
  const { input, turns, history = [], vars = {}, files = [], servers = {} } = testCase;
  const command = (words: readonly string[]): string => words.map(shellWord).join(" ");
  const parts: Record<string, readonly string[]> = {
    Variables: Object.entries(vars).map(([name, value]) => `${name}: ${JSON.stringify(value)}`),
    Files: files,
    Workspace: testCase.workspace === undefined ? [] : [testCase.workspace],
    Setup: testCase.setup === undefined ? [] : [command(testCase.setup)],
    "MCP servers": Object.entries(servers).map(([name, words]) => `${name}: ${command(words)}`),
    "Earlier conversation": history.map(({ role, content }) => `${role}: ${content}`),
    Input: turns === undefined && input !== undefined ? [input] : [],
    ...Object.fromEntries((turns ?? []).map((text, at) => [`Turn ${at + 1}`, [text]])),
  };
  return Object.entries(parts)
    .filter(([, lines]) => lines.length > 0)
    .map(([name, lines]) => [name, lines.join("\n")]);
}
