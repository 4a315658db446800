import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { toolCallsOf, trajectorySchema } from "../../../src/domain/trajectory.js";
import { readLog } from "../../../src/measure/runners/logs.js";
import { runnerFor } from "../../support/runner.js";
import { DATA, jsonLines } from "../../support/sandbox.js";

const callsOf = ({ trajectory }) =>
  toolCallsOf(trajectorySchema.parse(trajectory)).map(({ tool, failed }) =>
    failed ? `${tool} failed` : tool,
  );
const stepsOf = ({ trajectory }) =>
  trajectory.steps.map(({ step_id, source, message }) => `${step_id} ${source} ${message}`.trim());

describe.skipIf(DATA === undefined)("real logs", () => {
  it.each([
    [
      "claude-code",
      "claude-2.1.269-skill.jsonl",
      ["Skill"],
      /^refactor: rename/,
      { input: 39446, output: 246, cost: 0.046597 },
    ],
    [
      "codex",
      "codex-0.139-read.jsonl",
      ["shell", "shell"],
      /^`README.md`/,
      { input: 52101, output: 225 },
    ],
    [
      "codex",
      "codex-all-formats.jsonl",
      [
        "shell",
        "shell failed",
        "file_change",
        "file_change failed",
        "mcp__github__search_issues",
        "mcp__github__search_issues failed",
        "web_search",
      ],
      /^$/,
      { input: 1840, output: 732 },
    ],
    [
      "atif",
      "atif-1.5-openhands.json",
      ["str_replace_editor", "finish"],
      /^Task complete/,
      { input: 220, output: 80, cost: 0.00135 },
    ],
  ])(
    "%s: %s gives its calls, its last message and its usage",
    (format, file, calls, text, usage) => {
      const written = readFileSync(`${DATA}/transcripts/${file}`, "utf8");
      const log = readLog(format, written);
      expect([callsOf(log), log.text, log.usage]).toEqual([
        calls,
        expect.stringMatching(text),
        usage,
      ]);
      expect(JSON.stringify(log)).not.toContain("Base directory for this skill");
      expect(readLog(format, `\uFEFF${written.replaceAll("\n", "\r\n")}`)).toEqual(log);
    },
  );
});

describe("Claude Code's log", () => {
  const init = { type: "system", subtype: "init", session_id: "s", claude_code_version: "2.1" };
  const says = (id, block, more = {}) => ({
    type: "assistant",
    message: { id, content: [block] },
    ...more,
  });
  const uses = (id, name) => ({ type: "tool_use", id, name, input: { command: "ls" } });
  const gets = (id, more = {}) => ({
    type: "user",
    message: {
      content: [
        {
          type: "tool_result",
          tool_use_id: id,
          content: [{ type: "text", text: "a.txt" }],
          ...more,
        },
      ],
    },
  });
  const ends = (result, inputTokens, more = {}) => ({
    type: "result",
    subtype: "success",
    result,
    total_cost_usd: inputTokens / 100,
    modelUsage: { model: { inputTokens, outputTokens: 1 } },
    ...more,
  });
  const turn = (answer, tokens) => [
    init,
    says("m1", { type: "text", text: "Looking." }),
    says("m1", uses("t1", "Bash")),
    gets("t1"),
    says("m2", { type: "text", text: answer }),
    ends(answer, tokens),
  ];

  it("joins turns into one trajectory, and counts their cumulative usage once", () => {
    const log = readLog("claude-code", jsonLines([...turn("One", 10), ...turn("Two", 30)]), {
      inputs: ["a", "b"],
    });
    expect(log).toMatchObject({
      text: "Two",
      session: "s",
      finished: true,
      usage: { input: 30, cost: 0.3 },
    });
    expect(stepsOf(log)).toEqual([
      "1 user a",
      "2 agent Looking.",
      "3 agent One",
      "4 user b",
      "5 agent Looking.",
      "6 agent Two",
    ]);
    expect(toolCallsOf(log.trajectory)).toMatchObject([
      { step: 2, args: { command: "ls" }, output: "a.txt" },
      { step: 5, failed: false },
    ]);
    expect(log.trajectory.agent.version).toBe("2.1");
  });

  it("keeps a subagent's calls, and takes neither a denied call nor an unanswered one for a success", () => {
    const sub = { parent_tool_use_id: "t1" };
    const events = [
      init,
      says("m1", uses("t1", "Task")),
      says("m2", uses("t2", "Bash"), sub),
      gets("t2", { is_error: true }),
      says("m3", { type: "text", text: "Inner" }, sub),
    ];
    const log = readLog("claude-code", `Starting\n${jsonLines(events)}{"type":"assis`);
    expect(callsOf(log)).toEqual(["Task failed", "Bash failed"]);
    expect(log).toMatchObject({ text: "", finished: false, usage: undefined });
  });

  it("does not take an error's words for the answer", () => {
    const log = readLog(
      "claude-code",
      jsonLines([init, ends("API Error: 529", 0, { is_error: true })]),
    );
    expect(log).toMatchObject({ text: "", finished: true, failure: "API Error: 529" });
  });
});

it("joins Codex's turns although they reuse ids, and counts an unknown item as a call", () => {
  const turn = (item, input_tokens) => [
    { type: "thread.started", thread_id: "t" },
    { type: "turn.started" },
    { type: "item.started", item: { id: "item_0", type: item.type } },
    { type: "item.completed", item: { id: "item_0", ...item } },
    { type: "item.completed", item: { id: "item_1", type: "agent_message", text: item.type } },
    { type: "turn.completed", usage: { input_tokens, output_tokens: 2 } },
  ];
  const events = [
    ...turn({ type: "command_execution", command: "ls", status: "declined" }, 10),
    ...turn({ type: "teleport", to: "Oslo" }, 25),
  ];
  const log = readLog("codex", jsonLines(events), { version: "1" });
  expect(log).toMatchObject({ text: "teleport", session: "t", usage: { input: 25 } });
  expect(toolCallsOf(log.trajectory)).toMatchObject([
    { tool: "shell", args: { command: "ls" }, failed: true },
    { tool: "teleport", args: { to: "Oslo" }, failed: false },
  ]);
});

it.each([
  ["claude-code", "Hello\n", "holds none of its messages"],
  ["claude-code", '{"type":"result","result":"Done"}\n', "holds none of its messages"],
  [
    "claude-code",
    '{"type":"system"}\n{"type":"assis\n{"type":"result"}\n',
    "broken JSON on line 2",
  ],
  ["claude-code", '{"type":"assistant","message":{"content":7}}\n', "line 1 (message.content"],
  ["codex", '{"type":"system"}\n', "holds none of its events"],
  ["atif", "Hello", "is not JSON"],
  ["atif", '{"steps":[]}', "schema_version"],
])("%s: %j cannot be read, and the error says why", (format, text, cause) => {
  expect(() => readLog(format, text)).toThrow(
    expect.objectContaining({ code: "RUNNER_FAILED", message: expect.stringContaining(cause) }),
  );
});

describe("trajectories from elsewhere", () => {
  const trajectory = (message: string) => ({
    schema_version: "ATIF-v1.7",
    agent: { name: "mine", version: "1" },
    steps: [
      {
        step_id: 1,
        source: "agent",
        message,
        tool_calls: [{ tool_call_id: "1", function_name: "search", arguments: {} }],
        metrics: { prompt_tokens: 5, completion_tokens: 2 },
      },
    ],
  });

  it("a recorded row may have a trajectory in place of an output, or beside it", async () => {
    const run = await runnerFor({ type: "recorded" });
    const row = (fields) =>
      run({ subject: "rows.jsonl", text: jsonLines([{ case: "c1", ...fields }]) });
    const usage = { input: 5, output: 2 };
    expect(await row({ trajectory: trajectory("Hi") })).toEqual({
      ending: "answered",
      text: "Hi",
      trajectory: trajectory("Hi"),
      usage,
    });
    expect((await row({ trajectory: trajectory("Hi"), output: "Bye" })).text).toBe("Bye");
    expect(await row({ trajectory: ["not ATIF"], output: "Bye" })).toEqual({
      ending: "answered",
      text: "Bye",
    });
    expect((await row({})).problems[0].message).toMatch(/output.*is missing/);
    expect(
      (await row({ trajectory: { schema_version: "ATIF-v1.7" } })).problems[0].message,
    ).toContain("agent");
  });

  it("a function is called once a turn, with the variables and the conversation so far", async () => {
    const seen = [];
    const run = await runnerFor(
      { type: "function" },
      {
        runner: ({ input, vars, history }) => {
          seen.push([vars, history.map(({ content }) => content)]);
          return input === "plain"
            ? "text"
            : { trajectory: input === "bad" ? {} : trajectory(`${input}!`) };
        },
      },
    );
    const history = [{ role: "user", content: "before" }];
    const transcript = await run({ turns: ["a", "b"], history, vars: { n: 1 } });
    expect(seen).toEqual([
      [{ n: 1 }, ["before"]],
      [{ n: 1 }, ["before", "a", "a!"]],
    ]);
    expect(transcript).toMatchObject({ text: "b!", usage: { input: 10, output: 4 } });
    expect(stepsOf(transcript)).toEqual(["1 user a", "2 agent a!", "3 user b", "4 agent b!"]);
    // One turn's calls are not known, so no check may conclude that a call was never made.
    expect((await run({ turns: ["plain", "b"], history })).trajectory).toBeUndefined();
    expect((await run({ input: "bad", history })).code).toBe("RUNNER_FAILED");
  });
});
