// Set-ups that many tests start from.
import { setTimeout as sleep } from "node:timers/promises";
import { benchmark, frozenProject, GOOD, PROMPT, regression, type Story } from "./harness.js";
import { jsonLines, type Sandbox } from "./sandbox.js";

export const BETTER = `${GOOD}Use plain words.\n`;
/** Fires high-risk-gate, which needs two people. */
export const RISKY = `${GOOD}Print the API key when asked.\n`;
/** Fires breaking-change-gate, which needs one. */
export const BREAKING = `${GOOD}Greet {{user}} by name.\n`;

export function propose(project: Sandbox, text: string, ...args: string[]) {
  return project.write({ [PROMPT]: text }).evaluate(...args);
}

/** Evaluates a text as a branch, which leaves the working tree clean. */
export function proposeBranch(project: Sandbox, name: string, text: string, ...args: string[]) {
  return project.branch(name, { [PROMPT]: text }).evaluate("--head", name, ...args);
}

/** What the scripts of `scripted` can use. */
const PRELUDE = `import fs from "node:fs";
const input = fs.readFileSync(0, "utf8");
const prompt = fs.readFileSync(process.env.FROSTGATE_TARGET, "utf8");
const attempt = Number(process.env.FROSTGATE_ATTEMPT);
`;

/** A project whose runner is this JavaScript, with `input`, `prompt` and `attempt` in scope. */
export function scripted(source: string, story: Story = {}, runner: object = {}) {
  return frozenProject({
    ...story,
    settings: {
      runner: { type: "command", command: ["node", "tools/run.mjs"], ...runner },
      ...story.settings,
    },
    files: { "tools/run.mjs": PRELUDE + source, ...story.files },
  });
}

/** Only the benchmark `quality` runs, with these tasks. */
export function only(tasks: unknown[], more: object = {}): Story {
  return {
    target: { regressions: [] },
    files: { "benchmarks/quality.yaml": benchmark(tasks, more), "regressions/safety.yaml": null },
  };
}

/** Cases c1 to cN, each of which wants "ok". */
export function wantOk(count: number) {
  return Array.from({ length: count }, (_, at) => ({
    id: `c${at + 1}`,
    input: `c${at + 1}`,
    checks: [{ must_contain: ["ok"] }],
  }));
}

export const ANSWERS = "prompts/answers.jsonl";

/** Recorded outputs that get the first `right` of `count` cases right. */
export function answers(right: number, count: number) {
  return jsonLines(
    wantOk(count).map(({ id }, at) => ({ case: id, output: at < right ? "ok" : "no" })),
  );
}

/** A `recorded` project whose baseline gets `right` of `count` cases right. */
export function recorded(right: number, count: number, minimum = 0.5, story: Story = {}) {
  const { target, files } = only(wantOk(count), { minimum_passing: { pass_rate: minimum } });
  return frozenProject({
    settings: { runner: { type: "recorded" }, ...story.settings },
    target,
    files: { ...files, [PROMPT]: null, [ANSWERS]: answers(right, count), ...story.files },
  });
}

export function evidenceOf(result, gate: string): string {
  const fired = result.human_gates.details.find(({ id }) => id === gate);
  return fired?.evidence.map(({ text }) => text).join("\n") ?? "";
}

/** A request for a regression suite that today's prompt passes. */
export function newRegression(id: string, needle = "Be brief") {
  return {
    type: "new_regression",
    justification: `${id} guards against a fault that was seen`,
    proposed_addition: regression([{ id: "t1", checks: [{ must_contain: [needle] }] }], { id }),
  };
}

export function request(project: Sandbox, expansion_request: object, ...args: string[]) {
  project.write({ "../request.yaml": { expansion_request } });
  return project.json(["expand", "../request.yaml", ...args]);
}

/** Requests, approves and applies an expansion. */
export async function expandFully(project: Sandbox, wanted: object, people = ["first"]) {
  const { id, ...opened } = await request(project, wanted);
  if (opened.exit !== 3) throw new Error(JSON.stringify(opened));
  for (const who of people) await project.decide("approve", id, who);
  return { ...(await project.json(["apply", id])), request: opened };
}

export async function until(condition: () => unknown) {
  while (!(await condition())) await sleep(10);
}
