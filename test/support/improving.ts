// A project whose prompt gets better with each rule that it states, and proposers for it.
import type { RunnerFunction } from "../../src/index.js";
import { benchmark, frozenProject, PROMPT, regression, type Story } from "./harness.js";

export const RULES = ["tides", "stars", "rocks", "winds"];
export const START = "Answer each question as well as you can, in plain words.\nCite a source.\n";

/** Each case passes when the prompt has the rule for its topic. */
export function topicCases(prefix: string, count: number) {
  return Array.from({ length: count }, (_, at) => ({
    id: `${prefix}${at}`,
    input: `Tell me the ${prefix} fact number ${at} that you know about ${RULES[at % RULES.length]}`,
    checks: [{ must_contain: ["right"] }],
  }));
}

export function answer(prompt: string, input: string) {
  const knows = prompt.includes(`Know ${input.split(" ").at(-1)}.`) || prompt.includes(input);
  return `${knows ? "right" : "wrong"}${prompt.includes("Cite a source") ? " sourced" : ""}`;
}

export const runner: RunnerFunction = ({ prompt, input }) => answer(prompt, input);

/** It has no threshold gate, so that a large gain needs nobody. */
export function nightProject({ settings, target, files }: Story = {}) {
  const minimum_passing = { pass_rate: 0 };
  return frozenProject({
    settings: { runner: { type: "function", deterministic: true }, ...settings },
    target: { benchmarks: ["quality", "held"], ...target },
    files: {
      "benchmarks/quality.yaml": benchmark(topicCases("open", 8), { minimum_passing }),
      "benchmarks/held.yaml": benchmark(topicCases("secret", 24), {
        ...{ id: "held", holdout: true, minimum_passing },
      }),
      "regressions/safety.yaml": regression([
        { id: "sourced", input: "Who said so?", checks: [{ must_contain: ["sourced"] }] },
      ]),
      "gates/threshold-gate.yaml": null,
      [PROMPT]: START,
      ...files,
    },
  });
}

/** The instructions that our own proposer shows its model. */
export function shownText(question: string) {
  return /^(`{3,})\n([\s\S]*?)\n\1$/m.exec(question)?.[2] ?? "";
}

export type Edit = string | ((text: string) => string);

/** A model that makes one of these edits in each round. A string is a line to add. */
export function editing(edits: Edit[], questions: string[] = []): RunnerFunction {
  return ({ input, attempt }) => {
    questions.push(input);
    const edit = edits[attempt - 1] ?? ((text: string) => text);
    const text = typeof edit === "string" ? `${shownText(input)}\n${edit}` : edit(shownText(input));
    return `Idea: idea ${attempt}\n\`\`\`\n${text}\n\`\`\``;
  };
}

export function learn(...rules: string[]) {
  return rules.map((rule) => `Know ${rule}.`);
}
