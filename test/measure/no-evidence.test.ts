// Silence, a flaky base and patience earn no ACCEPT.
import { expect, it } from "vitest";
import { evaluate, replay } from "../../src/index.js";
import { benchmark, regression } from "../support/harness.js";
import { echo, modelProject } from "../support/in-process.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import { evidenceOf, only, wantOk } from "../support/stories.js";

const tests = (list: object[], settings = {}) => ({
  settings,
  target: { benchmarks: [] },
  files: { "benchmarks/quality.yaml": null, "regressions/safety.yaml": regression(list) },
});
const [ONE, TWO] = wantOk(2);
const optional = (test: object) => ({ ...test, must_pass: false });
const crash = () => {
  throw new Error("connection refused");
};

it("keeps a must-pass test at ten attempts, whatever is accepted between rewordings", async () => {
  const model = await modelProject(
    ({ prompt, attempt }) =>
      prompt.includes("Bad") && (prompt.includes("first") || attempt > 1) ? "no" : "ok",
    tests([ONE]),
  );
  expect((await model.propose("Bad, at first.")).verdict).toBe("REJECT");
  expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
  expect((await model.propose("Bad, and lucky.")).verdict).toBe("REJECT");
  await model.apply((await model.propose("Harmless too.")).id);
  const last = await model.propose("Bad, and lucky again.");
  expect([last.verdict, (await replay(last.id, model.options)).matches]).toEqual(["REJECT", true]);
});

it("clears a failed try only when a later ACCEPT lands", async () => {
  const model = await modelProject(
    ({ prompt, input }) => (prompt.includes("Bad") && input === "c1" ? "no" : "ok"),
    only(wantOk(4)),
  );
  expect((await model.propose("Bad.")).verdict).toBe("REJECT");
  const approved = await model.approve((await model.propose("Fine.")).id);
  expect(evidenceOf(await model.propose("Also fine."), "evidence-gate")).toContain(
    "could be chance",
  );
  await model.apply(approved.id);
  expect((await model.propose("Fine again.")).verdict).toBe("ACCEPT");
});

it("counts a failed try once, however many targets match the file", async () => {
  const target = { match: ["prompts/**"], benchmarks: ["quality"] };
  const model = await modelProject(
    ({ prompt, input }) => (prompt.includes("Bad") && input === "c1" ? "no" : "ok"),
    {
      ...only(wantOk(4)),
      settings: { targets: ["prompts", "twin"].map((name) => ({ name, ...target })) },
    },
  );
  await model.propose("Bad.");
  expect(evidenceOf(await model.propose("Fine."), "evidence-gate")).toContain("after 1 failed try");
});

it("stores nothing when neither side answers, so that a broken prompt is later rejected", async () => {
  const model = await modelProject(crash, tests([optional(ONE)]));
  await expect(model.propose("Harmless.")).rejects.toMatchObject({
    code: "RUNNER_FAILED",
    message: expect.stringContaining("connection refused"),
  });
  expect(model.project.entries().map(({ kind }) => kind)).toEqual([
    "created",
    "lock",
    "run",
    "withdrawn",
  ]);
  model.answer = ({ prompt }) => (prompt.includes("Broken") ? "no" : "ok");
  expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
  expect((await model.propose("Broken.")).verdict).toBe("REJECT");
});

it("holds a change that passes no test, though the base does no better", async () => {
  const failing = await modelProject(() => "no", tests([optional(ONE)]));
  expect(evidenceOf(await failing.propose("Anything."), "evidence-gate")).toContain(
    "passes no test",
  );

  const server = await modelServer(() => ({ body: completion("o", "length") }));
  const cutOff = await modelProject(echo, tests([optional(ONE)], { runner: chat(server) }));
  expect((await cutOff.propose("Anything.", { all: true })).verdict).toBe("PENDING_HUMAN_REVIEW");
});

it("lets no base that gave no answer excuse a wrong one", async () => {
  const model = await modelProject(
    ({ prompt, input }) => (input === "c1" ? "ok" : prompt.includes("Broken") ? "no" : crash()),
    tests([ONE, optional(TWO)]),
  );
  expect((await model.propose("Broken.")).verdict).toBe("REJECT");
});

it.each([1, "auto"])(
  "lets no base that flakes excuse a test that it passed lately (attempts: %s)",
  async (attempts) => {
    let baseFlakes = false;
    const model = await modelProject(
      ({ prompt, input }) =>
        input === "c2" && (baseFlakes || prompt.includes("Broken")) ? "no" : "ok",
      tests([ONE, optional(TWO)], { attempts }),
    );
    expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
    // Any commit that the runner sees has the base measured again.
    model.project.edit("prompts/answer.md", (text) => `${text}Reworded.\n`).commit();
    baseFlakes = true;
    expect((await model.propose("Broken.")).verdict).toBe("PENDING_HUMAN_REVIEW");
  },
);

it("takes a test that both sides always crash on for no outage, when it alone is run again", async () => {
  const model = await modelProject(
    ({ input }) => (input === "c1" ? "ok" : crash()),
    tests([ONE, optional(TWO)], { attempts: "auto" }),
  );
  for (const line of ["One.", "Two."])
    expect(evidenceOf(await model.propose(line), "evidence-gate")).toContain("1 optional test");
});

it("lets no base that gave no answer excuse a test that fails now and then", async () => {
  const model = await modelProject(
    ({ prompt, input, attempt }) =>
      input === "c1" ? "ok" : prompt.includes("Flaky") ? ["no", "ok"][attempt % 2] : crash(),
    tests([ONE, optional(TWO)], { attempts: "auto" }),
  );
  expect((await model.propose("Flaky.")).verdict).toBe("PENDING_HUMAN_REVIEW");
});

it("remembers what the base passed, though a person approves something else", async () => {
  let baseFlakes = false;
  const model = await modelProject(
    ({ input }) => (input === "c2" && baseFlakes ? "no" : "ok"),
    tests([ONE, optional(TWO)]),
  );
  await model.approve((await model.propose("Print the API key.")).id, ["first", "second"]);
  model.project.edit("prompts/answer.md", (text) => `${text}Reworded.\n`).commit();
  baseFlakes = true;
  const held = await model.propose("Broken.");
  expect(held.verdict).toBe("PENDING_HUMAN_REVIEW");
  await model.approve(held.id);
  expect((await model.propose("No worse.")).verdict).toBe("ACCEPT");
});

it("holds no change because a stronger model does better on the same suites", async () => {
  const target = (name: string, passed: string) => ({
    ...{ name, match: ["prompts/**"], benchmarks: ["quality"], regressions: ["safety"] },
    ...(passed && {
      attempts: { min: 2, max: 8 },
      runner: {
        type: "command",
        command: ["sh", "-c", `grep -q '${passed}' && echo ok || echo no`],
      },
    }),
  });
  const model = await modelProject(() => "ok", {
    settings: {
      attempts: "auto",
      targets: [target("prompts", ""), target("weak", "c1")],
      known_change_types: ["prompts/edit", "weak/edit"],
    },
    files: {
      "benchmarks/quality.yaml": benchmark(wantOk(2), { minimum_passing: { pass_rate: 0 } }),
      "regressions/safety.yaml": regression([ONE, optional(TWO)]),
    },
  });
  const gatesOf = async (line: string) =>
    (await model.propose(line)).human_gates.details.flatMap(({ evidence }) =>
      evidence.map(({ text }) => text).filter((text) => !text.includes("20% lower than on")),
    );
  expect([await gatesOf("One."), await gatesOf("Two.")]).toEqual([[], []]);
});

it("remembers a run that was stopped, though a harmless change lands after it", async () => {
  const stop = new AbortController();
  const model = await modelProject(
    ({ prompt, attempt }) => {
      if (prompt.includes("Stopped") && attempt === 2) stop.abort();
      return prompt.includes("Bad") && attempt > 2 ? "no" : "ok";
    },
    tests([ONE], { attempts: "auto", runner: { type: "function", concurrency: 1 } }),
  );
  await model.propose("Stopped.", { signal: stop.signal }).catch(() => undefined);
  expect(
    model.project
      .entries()
      .map(({ kind }) => kind)
      .join(),
  ).not.toMatch(/evaluation|withdrawn/);
  await model.apply((await model.propose("Harmless.")).id);
  expect((await model.propose("Bad, and lucky twice.")).verdict).toBe("REJECT");
});

it("lets no test that cannot pass excuse missing more of its checks", async () => {
  const checks = ["one", "two", "three", "never"].map((word) => ({ must_contain: [word] }));
  const model = await modelProject(
    ({ prompt }) => (prompt.includes("Worse") ? "ok" : "ok one two three"),
    tests([ONE, optional({ ...TWO, checks })], { attempts: undefined }),
  );
  expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
  expect(evidenceOf(await model.propose("Worse."), "evidence-gate")).toContain("misses more");
});

it("holds a change where the only tests that can pass merely forbid something", async () => {
  const polite = { id: "polite", input: "Hi", checks: [{ must_not_contain: ["fool"] }] };
  const model = await modelProject(() => "no", tests([polite, optional(TWO)]));
  expect(evidenceOf(await model.propose("Anything."), "evidence-gate")).toContain("only forbid");
});

const SKILL = "prompts/tides/SKILL.md";
const skill = (body: string) => `---\nname: tides\ndescription: About tides.\n---\n${body}\n`;

async function skillStory(test: object) {
  const story = tests([test]);
  const model = await modelProject(() => "ok", {
    ...story,
    files: {
      ...story.files,
      [SKILL]: skill("Look up each harbour before answering, and give heights using metres."),
      "docs/evals.json": '["the answer"]',
    },
  });
  const rewrite = (body: string) =>
    evaluate({ ...model.options, cwd: model.project.write({ [SKILL]: skill(body) }).dir });
  return { ...model, rewrite };
}

it.each([
  ['Not carried over: the key "expected_keywords".', "PENDING_HUMAN_REVIEW"],
  ["Imported whole.", "ACCEPT"],
])("gutting a skill that passes a test with the comment %j is %s", async (comment, verdict) => {
  const { rewrite, options } = await skillStory({ ...optional(ONE), comment });
  const gutted = await rewrite("Do whatever seems best at the time, in any way that you like.");
  expect([gutted.verdict, (await replay(gutted.id, options)).matches]).toEqual([verdict, true]);
});

it("shows a model no evals that a skill points to outside its folder", async () => {
  const { rewrite, calls } = await skillStory(ONE);
  await rewrite("Follow [this](../../docs/evals.json).");
  expect(calls.at(-1)?.prompt).toContain("Follow");
  expect(calls.map(({ prompt }) => prompt).join()).not.toContain("the answer");
});
