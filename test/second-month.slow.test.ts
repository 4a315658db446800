// What a team does after adopting Frostgate, through the built command: one command for each step.
import { expect, it } from "vitest";
import { pupil } from "./support/expanding.js";
import { githubApi } from "./support/github-api.js";
import { benchmark } from "./support/harness.js";
import { modelServer } from "./support/model-server.js";
import { jsonLines, Sandbox } from "./support/sandbox.js";
import { wantOk } from "./support/stories.js";

const PROMPT = "prompts/answer.md";
const TARGET = "    - {name: answers, match: [prompts/**], benchmarks: [quality]}\n";
const prompt = (taught: number, more = "") =>
  `Read the whole question first. Then answer it in plain words, in the order in which it was asked, and stop there. Teach ${taught}.\n${more}`;

it("a team changes its model, recovers, raises the bar, grows a suite and rolls back", async () => {
  const model = await modelServer((call) =>
    call.user.includes("Statement:") ? '{"reason": "Read it.", "verdict": "no"}' : pupil(call),
  );
  const project = Sandbox.repository({ [PROMPT]: prompt(0) }).commit();
  const key = ["--key", project.key("owner").file];
  const recorder = project.key("recorder");
  const github = await githubApi();
  const env = { OPENAI_API_KEY: "a-key", FROSTGATE_RECORDER_KEY: recorder.file, ...github.env };
  const run = (...args: string[]) => project.json(args, { built: true, env });
  const chore = (...flags: string[]) =>
    run("expand", ...flags, "-m", "It is needed", "--all", ...key);
  const approve = (id: string) => run("approve", id, "-m", "Read it", ...key);
  let branches = 0;
  const propose = (text: string) => {
    project.branch(`change-${++branches}`, { [PROMPT]: text });
    return run("evaluate", "--head", `change-${branches}`, "--all");
  };
  const land = async (text: string) => {
    const { id, reason } = await propose(text);
    expect(reason).toBe("Requires approval: threshold-gate");
    await approve(id);
    expect(await run("apply", id)).toMatchObject({ exit: 0 });
  };
  const minimum = async () =>
    (await run("validate")).suites.find(({ id }) => id === "quality").minimums.pass_rate;

  // Adopt.
  await run("init", "--model", "openai:old", "--name", "owner", ...key);
  project
    .write({
      "benchmarks/quality.yaml": benchmark(wantOk(40), { minimum_passing: { pass_rate: 0.7 } }),
    })
    .edit("harness.yaml", (text) =>
      text
        .replace("model: old", `$&, base_url: "${model.url}/v1"`)
        .replace("  targets:\n", `  archive: {recorder: "${recorder.public}"}\n$&${TARGET}`)
        .replace("known_change_types:\n", "$&    - answers/edit\n"),
    );
  expect(await run("freeze", "--commit")).toMatchObject({ exit: 0 });

  // The new model falls under the minimum, and then not even a fix can land.
  const changed = await chore("--set", "runner.model=new");
  expect(changed.benchmarks.quality.metrics).toMatchObject([{ baseline: 1, candidate: 0.25 }]);
  expect(project.read("harness.yaml").match(/model: \w+/g)).toEqual(["model: new"]);
  expect(await propose(prompt(12))).toMatchObject({ reason: "Benchmark below minimum threshold" });

  // Recover.
  expect(await chore("--recovering")).toMatchObject({ exit: 0 });
  expect(await propose(prompt(1))).toMatchObject({ reason: "No measured improvement" });
  await land(prompt(12));
  await land(prompt(30));
  expect(await minimum()).toBe(0.7);

  expect(await chore("--raise-minimums")).toMatchObject({ exit: 0, expansion: { loosenings: [] } });
  expect(await minimum()).toBeGreaterThan(0.9);

  const phone = await chore("--set", "approvers.owner.github=owner-on-github");
  expect(phone).toMatchObject({ exit: 0, expansion: { loosenings: [expect.any(String)] } });

  // A log becomes a case while a review is open.
  const open = await propose(prompt(30, "Greet {{user}} by name.\n"));
  expect(open.human_gates.pending).toEqual(["breaking-change-gate"]);
  const log = [
    { type: "user", message: { content: "Refund order c9" } },
    { type: "assistant", message: { content: "I guarantee it." } },
  ];
  project.write({ "../session.jsonl": jsonLines(log) });
  const { file } = await run("import", "--session", "../session.jsonl", "--out", "../case.yaml");
  expect(await chore("--add-cases", file, "--suite", "quality")).toMatchObject({ exit: 2 });
  project.edit(file, (text) =>
    text
      .replace("checks: []", "checks: [{must_not_contain: [guarantee]}]")
      .replace(/ +todo: .*/, ""),
  );
  model.calls.length = 0;
  expect(await chore("--add-cases", file, "--suite", "quality")).toMatchObject({ exit: 0 });
  expect(new Set(model.calls.map(({ user }) => user))).toEqual(new Set(["Refund order c9"]));

  // Approve the review that was carried over, by comment.
  const carried = await run("status", open.id);
  github.comment("owner-on-github", `/frostgate approve ${carried.id}`);
  await run("comments", carried.id, "--pull", "1");
  expect(await run("status", open.id)).toMatchObject({
    verdict: "ACCEPT",
    reason: "Approved by owner (vouched for by CI)",
  });
  await run("apply", open.id);
  expect(project.read(PROMPT)).toContain("Greet");

  // Revert.
  const { id } = await run("revert", open.id, "--all");
  await approve(id);
  await run("apply", id);
  expect(project.read(PROMPT)).toBe(prompt(30));
  expect(await run("verify")).toMatchObject({ exit: 0, problems: [], unaccepted: [] });
}, 300_000);
