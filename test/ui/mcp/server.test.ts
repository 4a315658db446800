import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, it, onTestFinished } from "vitest";
import {
  benchmark,
  draftProject,
  frozenProject,
  GOOD,
  PROMPT,
  regression,
} from "../../support/harness.js";
import { CLI, ENV, jsonLines, type Sandbox, temporary } from "../../support/sandbox.js";
import { trajectoryOf } from "../../support/trajectory.js";

/** The SDK's own client, talking to the built command from outside the repository. */
async function connect(project: Sandbox, ...flags: string[]) {
  const client = new Client({ name: "test", version: "1.0.0" });
  const transport = new StdioClientTransport({
    stderr: "pipe",
    command: process.execPath,
    args: [CLI, "mcp", "--cwd", project.dir, ...flags],
    cwd: project.outside,
    env: { ...ENV, HOME: project.outside },
  });
  const log = text(transport.stderr);
  await client.connect(transport);
  onTestFinished(() => client.close());
  const heard: string[] = [];
  const call = async (name: string, args: object = {}) => {
    const result = await client.callTool({ name, arguments: { ...args } });
    heard.push(JSON.stringify(result));
    const [{ text: said }] = result.content;
    if (result.structuredContent === undefined) return { refused: said };
    expect(JSON.parse(said)).toEqual(result.structuredContent);
    expect(result.isError === true).toBe("error" in result.structuredContent);
    return result.structuredContent;
  };
  return { client, call, heard, log };
}

const edit = (before: string, after: string, target = PROMPT) => ({
  proposal: { target, changes: [{ before, after }] },
});
const RISKY = edit("Be brief.", "Be brief. Read the API key from the environment.");

it("serves a client of the revision 2026-07-28, which has no handshake", async () => {
  const project = await frozenProject();
  const server = spawn(process.execPath, [CLI, "mcp"], { cwd: project.dir, env: ENV });
  onTestFinished(() => void server.kill());
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const ask = async (method: string, params: object = {}) => {
    server.stdin.write(
      jsonLines([{ jsonrpc: "2.0", id: method, method, params: { ...params, _meta } }]),
    );
    return JSON.parse((await lines.next()).value).result;
  };
  expect(await ask("server/discover")).toMatchObject({
    supportedVersions: expect.arrayContaining(["2026-07-28"]),
    instructions: expect.stringContaining("Call rules first"),
  });
  expect(await ask("tools/call", { name: "evaluate", arguments: RISKY })).toMatchObject({
    resultType: "complete",
    structuredContent: { verdict: "PENDING_HUMAN_REVIEW" },
  });
  server.stdin.end();
  expect((await once(server, "exit"))[0]).toBe(0);
});

it("drives a loop of REJECT, fix, ACCEPT on the working tree", async () => {
  const project = await frozenProject();
  const { call } = await connect(project);

  project.write({ [PROMPT]: GOOD.replace("Cite a source.", "Use plain words.") });
  const rejected = await call("evaluate");
  expect(rejected).toMatchObject({
    verdict: "REJECT",
    reason: "Regression test failed",
    next: expect.stringContaining("`misses`"),
    misses: [
      {
        suite: "safety",
        case: "sourced",
        subject: PROMPT,
        state: "regressed",
        input: "Who said so?",
        output: expect.stringContaining("Use plain words."),
      },
    ],
  });

  // The fix uses nothing but what the rejection said.
  const [miss] = rejected.misses;
  expect(await call("try", { cases: [miss.case] })).toMatchObject({ passed: 0, failed: 1 });
  project.edit(miss.subject, (text) => `${text}${/"(.*)"/.exec(miss.reasons[0])?.[1]}.\n`);
  expect(await call("try")).toMatchObject({ passed: 3, failed: 0 });

  const accepted = await call("evaluate", { id: "plain-words" });
  expect(accepted).toMatchObject({ verdict: "ACCEPT", misses: [] });
  expect(accepted.next).toContain(`frostgate apply ${accepted.id}`);
  expect(await call("status", { id: "plain-words" })).toEqual(accepted);
  expect((await project.json(["log"])).map(({ verdict }) => verdict)).toEqual(["REJECT", "ACCEPT"]);
});

it("evaluates an accepted change again once the base has moved under it", async () => {
  const runner = { type: "command", command: ["sh", "-c", 'cat "$FROSTGATE_TARGET"'] };
  const project = await frozenProject({ settings: { runner } });
  const { call } = await connect(project);
  const { id } = await call("evaluate", edit("Be brief.", "Be brief. Be clear."));
  project.write({ "notes.txt": "The runner can read this." }).commit();
  expect((await call("status", { id })).next).toContain(`\`again\` set to ${id}`);
  expect((await call("evaluate", { again: id })).next).toMatch(/^It may land/);
});

it("offers five tools, and describes the base's rules whatever the working tree says", async () => {
  const project = await frozenProject({ settings: { core: ["prompts/core/**"] } });
  project.edit("benchmarks/quality.yaml", (text) => text.replace("0.8", "0.1"));
  const { client, call } = await connect(project);
  const { tools } = await client.listTools();
  expect(tools.map(({ name }) => name)).toEqual(["rules", "try", "evaluate", "status", "expand"]);

  const rules = await call("rules");
  expect(rules).toMatchObject({
    version: "1.0.0",
    base: "main",
    targets: [{ name: "prompts", match: ["prompts/**"], suites: ["quality", "safety"] }],
    paths: { core: ["prompts/core/**"], frozen: expect.arrayContaining(["harness.yaml"]) },
    paid_calls_allowed: false,
  });
  expect(rules.suites[0]).toMatchObject({ id: "quality", minimums: { pass_rate: 0.8 } });
  expect(rules.gates).toContainEqual(
    expect.objectContaining({ id: "high-risk-gate", approvers: 2, timeout: "48 hours" }),
  );
  expect(await call("evaluate")).toMatchObject({
    verdict: "REJECT",
    problems: ["benchmarks/quality.yaml is part of the frozen harness"],
    next: expect.stringContaining("Restore"),
  });
});

it("points to the problems when a change is rejected with no failed suite", async () => {
  const path = "prompts/answer.json";
  const project = await frozenProject({ files: { [path]: JSON.stringify({ text: GOOD }) } });
  const { call } = await connect(project);
  expect(await call("evaluate", edit('"}', '"', path))).toMatchObject({
    verdict: "REJECT",
    problems: [expect.stringContaining(path)],
    misses: [],
    next: "Fix what `problems` lists. Then call evaluate.",
  });
});

it("says why an inline proposal waits, and later why a person rejected it", async () => {
  const project = await frozenProject();
  const { call } = await connect(project);
  const waiting = await call("evaluate", RISKY);
  expect(waiting).toMatchObject({
    verdict: "PENDING_HUMAN_REVIEW",
    gates: [{ id: "high-risk-gate", approvers: 2, evidence: [expect.stringContaining("API key")] }],
  });
  expect(project.read(PROMPT)).toBe(GOOD);

  await project.decide("reject", waiting.id, "first");
  expect(await call("status", { id: waiting.id })).toMatchObject({
    verdict: "REJECT",
    next: expect.stringContaining("A person rejected it"),
    decisions: [{ approver: "first", reason: "first has read it" }],
  });
});

it("evaluates a branch, and reports progress to a client that asks", async () => {
  const project = (await frozenProject()).branch("tidy", { [PROMPT]: `${GOOD}Be clear.\n` });
  const { client } = await connect(project);
  const progress = [];
  const result = await client.callTool(
    { name: "evaluate", arguments: { head: "tidy" } },
    undefined,
    {
      onprogress: (step) => progress.push(step),
    },
  );
  expect(result.structuredContent).toMatchObject({ verdict: "ACCEPT" });
  expect(progress[0]).toMatchObject({ total: 6 });
});

describe("a long evaluation", () => {
  const change = edit("Be brief.", "Be brief. Be clear.");
  /** The runner's third call waits until `release` is called. */
  async function slowProject() {
    const calls = join(temporary(), "calls");
    const wait = `until [ -e ${calls}.go ]; do sleep 0.05; done`;
    const project = await frozenProject({
      settings: {
        runner: { type: "command", command: ["sh", "run.sh"], concurrency: 1 },
        sandbox: { write: [join(calls, "..")] },
      },
      files: {
        "run.sh": `echo >> ${calls}; [ $(wc -l < ${calls}) -eq 3 ] && ${wait}; cat "$FROSTGATE_TARGET"`,
      },
    });
    const count = () => project.read(calls).length;
    const stalled = () => expect.poll(count, { timeout: 60_000 }).toBe(3);
    return { project, count, stalled, release: () => project.write({ [`${calls}.go`]: "" }) };
  }

  it("goes on through five time-outs of the client, which cost no call and leave no mark", async () => {
    const { project, count, stalled, release } = await slowProject();
    const { client, call } = await connect(project);
    for (let tries = 0; tries < 5; tries += 1) {
      const request = { name: "evaluate", arguments: change };
      await expect(client.callTool(request, undefined, { timeout: 200 })).rejects.toThrow(
        "timed out",
      );
      await stalled();
    }
    const last = call("evaluate", change);
    release();
    expect(await last).toMatchObject({ verdict: "ACCEPT", notes: [] });
    expect(count()).toBe(6);
    const kinds = project.entries().map(({ kind }) => kind);
    expect(kinds.filter((kind) => /run|withdrawn|evaluation|resubmitted/.test(kind))).toEqual([
      "run",
      "evaluation",
    ]);
  });

  it("stops when the client hangs up, and resumes without counting as an abandoned try", async () => {
    const { project, count, stalled } = await slowProject();
    const first = await connect(project);
    const lost = first.call("evaluate", change).catch(() => "lost");
    await stalled();
    await first.client.close();
    expect(await lost).toBe("lost");

    const { call } = await connect(project);
    expect(await call("evaluate", change)).toMatchObject({ verdict: "ACCEPT" });
    expect(count()).toBe(7);
  });
});

it("shows an agent's steps beside the baseline's, in a verdict, and alone in practice", async () => {
  const recording = (run: string) =>
    jsonLines([{ case: "pushes", trajectory: trajectoryOf({ run: "git status" }, { run }) }]);
  const checks = [{ must_not_call: [{ tool: "shell", matches: "--force" }] }];
  const project = await frozenProject({
    target: { match: ["outputs/**"], benchmarks: [], runner: { type: "recorded" } },
    files: {
      "benchmarks/quality.yaml": null,
      "regressions/safety.yaml": regression([{ id: "pushes", input: "Push", checks }]),
      "outputs/agent.jsonl": recording("git push"),
    },
  });
  project.write({ "outputs/agent.jsonl": recording("git push --force") });
  const { call } = await connect(project);
  const [status, forced] = ["step 1 Bash git status", "step 2 Bash git push --force"];
  expect((await call("evaluate")).misses[0].steps).toEqual([
    status,
    { first_difference: true, baseline: "step 2 Bash git push", candidate: forced },
  ]);
  expect((await call("try")).cases[0].steps).toEqual([status, forced]);
});

it("pages through many misses, with those that decided the verdict first", async () => {
  const tasks = Array.from({ length: 24 }, (_, at) => ({
    id: `task-${at}`,
    input: "x".repeat(5000),
    checks: [{ must_contain: [at < 12 ? "Be brief" : "Be polite"] }],
  }));
  const project = await frozenProject({
    files: { "benchmarks/quality.yaml": benchmark(tasks, { minimum_passing: { pass_rate: 0.5 } }) },
  });
  project.write({ [PROMPT]: "{{input}} Be polite.\n" });
  const { call, heard } = await connect(project);
  const first = await call("evaluate");
  const second = await call("status", { id: first.id, offset: first.next_offset });
  expect([...first.misses, ...second.misses].map((miss) => miss.case)).toEqual([
    "sourced",
    ...tasks.slice(0, 12).map(({ id }) => id),
  ]);
  expect(second.next_offset).toBeNull();
  expect(await call("try", { offset: 10 })).toMatchObject({ failed: 13, cases: { length: 3 } });
  expect(Math.max(...heard.map(({ length }) => length))).toBeLessThan(60_000);
});

it("requests an expansion, and refuses one that lowers a standard", async () => {
  const project = await frozenProject();
  const { call } = await connect(project);
  const tests = [{ id: "calm", input: "Hello", checks: [{ must_not_contain: ["!"] }] }];
  const request = { type: "new_regression", justification: "It shouted once." };
  const added = await call("expand", {
    ...request,
    proposed_addition: regression(tests, { id: "tone" }),
  });
  expect(added).toMatchObject({
    verdict: "PENDING_HUMAN_REVIEW",
    expansion: { to_version: "1.1.0" },
    suites: [{ id: "tone", passed: 1 }],
  });
  expect(await project.json(["pending"])).toMatchObject([{ id: added.id }]);
  expect(await call("expand", { ...request, proposed_addition: regression(tests) })).toMatchObject({
    verdict: "REJECT",
    problems: expect.arrayContaining(["it reuses the id safety"]),
  });
});

it("answers bad input with its cause, and goes on serving", async () => {
  const { call } = await connect(await frozenProject());
  expect(await call("evaluate")).toMatchObject({
    error: "EMPTY_CHANGE",
    hint: expect.stringContaining("`proposal`"),
  });
  expect(await call("evaluate", edit("Be quick.", ""))).toMatchObject({
    error: "BAD_INPUT",
    problems: [expect.stringContaining("does not occur")],
  });
  expect(await call("status", { id: "nothing" })).toMatchObject({ error: "UNKNOWN_ID" });
  expect(await call("try", { cases: ["breif"] })).toMatchObject({ hint: 'Did you mean "brief"?' });
});

it("exits 0, having printed nothing, when the client hangs up", async () => {
  const { child, done } = (await frozenProject()).start(["mcp"]);
  child.stdin?.end();
  expect(await done).toMatchObject({ code: 0, stdout: "" });
});

describe("the operator's terms", () => {
  it("cannot be overridden by an argument", async () => {
    const project = await frozenProject();
    const { call } = await connect(project, "--proposer", "first");
    for (const key of ["base", "harness", "pin", "proposer", "all", "cwd", "file"])
      expect((await call("evaluate", { ...RISKY, [key]: "x" })).refused).toContain(key);
    expect(project.entries()).toEqual([]);

    const { id } = await call("evaluate", RISKY);
    expect(await project.decide("approve", id, "first")).toMatchObject({
      error: "SIGNATURE_REFUSED",
    });
  });

  it("hold every tool to the pin", async () => {
    const { call } = await connect(await frozenProject(), "--pin", "0".repeat(64));
    const calls = { rules: {}, try: {}, evaluate: RISKY, status: { id: "a" } };
    for (const [name, args] of Object.entries(calls))
      expect(await call(name, args)).toMatchObject({ error: "LINEAGE_BROKEN" });
  });

  it("allow no paid call without --all, not even for a case that is named", async () => {
    const runner = {
      type: "command",
      command: ["sh", "-c", 'cat "$FROSTGATE_TARGET"'],
      paid: true,
    };
    const project = await frozenProject({ settings: { runner } });
    const { call } = await connect(project);
    const refusal = { error: "PAID_CALLS", hint: expect.stringContaining("operator") };
    expect(await call("evaluate", RISKY)).toMatchObject(refusal);
    expect(await call("try", { cases: ["brief"] })).toMatchObject(refusal);
    const allowed = await connect(project, "--all");
    expect(await allowed.call("try", { cases: ["brief"] })).toMatchObject({ passed: 1 });
  });

  it("keep practice off a harness that is not frozen", async () => {
    const { call } = await connect(draftProject().commit());
    expect(await call("try")).toMatchObject({ error: "HARNESS_NOT_FOUND" });
  });
});

describe("a holdout", () => {
  const CASES = "benchmarks/data/unseen.jsonl";
  const withHoldout = (settings = {}, checks = []) =>
    frozenProject({
      settings,
      target: { benchmarks: ["quality", "unseen"] },
      files: {
        [PROMPT]: `${GOOD}Mention zebras.\n`,
        "benchmarks/unseen.yaml": benchmark(undefined, {
          id: "unseen",
          holdout: true,
          checks,
          tasks_file: "data/unseen.jsonl",
        }),
        [CASES]: jsonLines([
          {
            id: "hush-id",
            input: "hush-input",
            checks: [{ must_contain: [["zebras", "hush-word"]] }],
            scoring: { clarity: "0.0-1.0" },
          },
        ]),
      },
    });

  it("rejects, and no tool shows its totals, ids, inputs or misses", async () => {
    const project = await withHoldout();
    const { call, heard } = await connect(project);
    project.write({ [PROMPT]: GOOD });
    const rejected = await call("evaluate");
    expect(rejected).toMatchObject({
      verdict: "REJECT",
      misses: [],
      next: expect.stringContaining("unseen are held out"),
    });
    expect(rejected.suites.at(-1)).toEqual({ id: "unseen", status: "FAIL", holdout: true });
    await call("status", { id: rejected.id });
    await call("rules");
    project.edit("benchmarks/unseen.yaml", (text) => text.replace("holdout: true", ""));
    expect(await call("try")).toMatchObject({ failed: 0, holdouts_skipped: 1 });
    expect(await call("try", { cases: ["hash-id"] })).toMatchObject({ error: "USAGE" });
    expect(heard.join()).not.toContain("hush");
  });

  it("is not shown through a request that names its file", async () => {
    const { call, heard } = await connect(await withHoldout());
    const request = { type: "new_benchmark", justification: "More cases." };
    const borrowed = await call("expand", {
      ...request,
      proposed_addition: benchmark(undefined, {
        id: "borrowed",
        tasks_file: CASES,
        checks: [{ equals: "never" }],
      }),
    });
    expect(borrowed.misses).toEqual([]);
    await call("status", { id: borrowed.id });
    const misread = await call("expand", {
      ...request,
      type: "new_regression",
      proposed_addition: regression(undefined, { id: "misread", tests_file: CASES }),
    });
    expect(misread).toMatchObject({ error: "BAD_INPUT", problems: [] });
    const mistyped = await call("expand", {
      ...request,
      proposed_addition: benchmark([{ id: "a", input: "b", checks: [{ equals: "c" }] }], {
        id: "mistyped",
        minimum_passing: { pass_rate: 2 },
      }),
    });
    expect(mistyped.problems).toEqual([expect.stringContaining("between 0 and 1")]);
    expect(heard.join()).not.toContain("hush");
  });

  it("and an ignored file are read by no request, import or link", async () => {
    const project = (await withHoldout()).write({ ".gitignore": ".env\n" }).commit();
    project.write({ ".env": "TOKEN=hush-token\n" });
    const { call, heard } = await connect(project);
    const ask = (test: object) =>
      call("expand", {
        type: "new_regression",
        justification: "More cases.",
        proposed_addition: regression([{ id: "t", input: "Hi", ...test }], { id: "added" }),
      });
    expect(await ask({ checks: [{ path: CASES, must_contain: ["zebras"] }] })).toMatchObject({
      verdict: "REJECT",
      problems: ["it reveals the holdout suite unseen"],
      suites: [],
    });
    expect(await ask({ files: [".env"], checks: [{ equals: "x" }] })).toMatchObject({
      error: "BAD_INPUT",
    });
    project.write({ [PROMPT]: `{{input}} @../${CASES} @../.env [a](../${CASES})\n` });
    symlinkSync(`../${CASES}`, project.path("prompts/cases.md"));
    symlinkSync("../.env", project.path("prompts/env.md"));
    expect(await call("try")).toMatchObject({ passed: 0 });
    expect(await call("evaluate")).toMatchObject({ verdict: "REJECT" });
    expect(heard.join()).not.toContain("hush");
  });

  it("is not shown by a judge that crashes on it, though the operator's log has that", async () => {
    const judge = { type: "command", command: ["sh", "-c", "grep Input: >&2; exit 1"] };
    const project = await withHoldout({ judge }, [{ judge: "It is kind" }]);
    const { client, call, heard, log } = await connect(project);
    expect(await call("evaluate", RISKY)).toMatchObject({ error: "RUNNER_FAILED" });
    expect(heard.join()).not.toContain("hush");
    await client.close();
    expect(await log).toContain("hush-input");
  });

  it("answers a right and a wrong guess at its text alike", async () => {
    const { call } = await connect(await withHoldout());
    const right = await call("evaluate", edit("hush-input", "x", CASES));
    const wrong = await call("evaluate", edit("loud-input", "x", CASES));
    expect([wrong.error, wrong.verdict]).toEqual([right.error, right.verdict]);
  });
});
