// Another agent, plugged in through a command.
import { expect, it } from "vitest";
import { runnerFor } from "../../support/runner.js";

const log = (...events: object[]) => events.map((event) => `${JSON.stringify(event)}\n`).join("");

const BEGUN = log(
  { type: "thread.started", thread_id: "t" },
  { type: "turn.started" },
  { type: "item.completed", item: { id: "1", type: "agent_message", text: "Hi" } },
);
const DONE = log({ type: "turn.completed", usage: { input_tokens: 5, output_tokens: 2 } });
const FAILED = log({ type: "turn.failed", error: { message: "gave up" } });

it.each([
  [BEGUN + DONE, 0, { ending: "answered", text: "Hi", usage: { input: 5 }, changed: [] }],
  [BEGUN + FAILED, 0, { ending: "crashed", detail: "failed: gave up" }],
  [BEGUN, 0, { ending: "crashed", trajectory: { steps: { length: 2 } } }],
  ["Just words", 0, { code: "RUNNER_FAILED", hint: expect.stringContaining("codex exec --json") }],
  ["Just words", 3, { ending: "crashed", exit: 3 }],
])("reads the log %j of a command that exits with %i", async (text, exit, wanted) => {
  const command = ["sh", "-c", `cat prompt.md; exit ${exit}`];
  const run = await runnerFor({ type: "command", command, transcript: "codex" });
  expect(await run({ text })).toMatchObject(wanted);
});

it("gives a command a case's variables and conversation in a file", async () => {
  const run = await runnerFor({ type: "command", command: ["sh", "-c", 'cat "$FROSTGATE_CASE"'] });
  const given = { turns: ["a", "b"], history: [{ role: "user", content: "c" }], vars: { n: 1 } };
  expect(JSON.parse((await run(given)).text)).toEqual({ id: "c1", input: "Hello", ...given });
});

it("never hands an attempt what an earlier one did to a large workspace", async () => {
  const run = await runnerFor({ type: "command", command: ["sh", "-c", 'eval "$(cat)"'] });
  const files = Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`src/${at}`, "old"]));
  const look = async () =>
    (await run({ files, input: "ls -lA src/7 . | cut -c-10; cat src/7" })).text;
  const fresh = await look();
  for (const input of [
    "cp -p src/7 ~/was; printf new > src/7; touch -r ~/was src/7",
    "chmod +x src/7",
    "mkdir .hidden",
  ]) {
    expect((await run({ files, input })).ending).toBe("answered");
    expect(await look()).toBe(fresh);
  }
});
