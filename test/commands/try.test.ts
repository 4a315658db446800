import { describe, expect, it, vi } from "vitest";
import { evaluate } from "../../src/commands/evaluate/evaluate.js";
import { tryCases } from "../../src/commands/try.js";
import { benchmark, draftProject, frozenProject, GOOD, PROMPT } from "../support/harness.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import type { Sandbox } from "../support/sandbox.js";
import { only } from "../support/stories.js";

const HELD = "benchmarks/held.yaml";
const withHoldout = () =>
  frozenProject({
    target: { benchmarks: ["quality", "held"] },
    files: {
      [HELD]: benchmark([{ id: "secret", input: "Hidden", checks: [{ must_contain: ["Be"] }] }], {
        ...{ id: "held", holdout: true },
      }),
    },
  });

async function piped(project: Sandbox, command: string, input: string) {
  const { child, done } = project.start([command, "-", "--format", "json"]);
  child.stdin?.end(input);
  const { code, json } = await done;
  return { ...json, exit: code };
}

it("lists the practice cases and each subject's text, and nothing of a holdout", async () => {
  const project = await withHoldout();
  const listed = await project.json(["try", "--list"]);
  expect(listed).toMatchObject({ exit: 0, files: { [PROMPT]: GOOD } });
  expect(listed.rows.map((row) => row.case).sort()).toEqual(["brief", "polite", "sourced"]);
  expect((await project.run(["try", "--list"])).stdout).toMatch(/brief +What is a tide\?/);
});

it("tries and evaluates texts from standard input, whatever the working tree holds", async () => {
  const project = (await withHoldout()).write({ [PROMPT]: "Unfinished work.\n" });
  const text = GOOD.replace("Be brief.", "Be calm 😀.");
  // As Python writes it.
  const input = JSON.stringify({ files: { [PROMPT]: text } }).replace("😀", "\\ud83d\\ude00");
  const tried = await piped(project, "try", input);
  expect(tried).toMatchObject({ exit: 1, passed: 2, holdouts_skipped: 1 });
  expect(tried.rows.find((row) => row.case === "brief")).toMatchObject({
    ...{
      shown: expect.stringContaining("Be calm 😀.\n"),
      score: 0,
      reasons: ['missing "Be brief"'],
    },
  });
  expect(project.entries()).toEqual([]);
  expect(await piped(project, "evaluate", input)).toMatchObject({ exit: 1, verdict: "REJECT" });

  const files = { [`./${PROMPT}`]: `${GOOD}Be kind.\n` };
  expect((await evaluate({ cwd: project.dir, files })).verdict).toBe("ACCEPT");
  expect(project.read(PROMPT)).toBe("Unfinished work.\n");
});

it("tries texts under a harness that is still a draft", async () => {
  const tried = await tryCases({ cwd: draftProject().dir, files: { [PROMPT]: "Be brief." } });
  expect(tried.passed).toBe(1);
});

it("refuses a name that is no subject, and never says whether a holdout was guessed", async () => {
  const project = await withHoldout();
  const cwd = project.dir;
  for (const name of ["promts/answer.md", "prompts", "../a.md", "/etc/a.md", ".git/config", ""])
    await expect(tryCases({ cwd, files: { [name]: "A" } }), name).rejects.toMatchObject({
      code: expect.stringMatching(/^(USAGE|BAD_INPUT)$/),
    });
  for (const files of [{ [HELD]: project.read(HELD) }, { [`${HELD}#benchmark.id`]: "held" }])
    expect((await evaluate({ cwd, files })).reason).toBe("Proposal modifies the frozen harness");
  await expect(evaluate({ cwd, files: { [PROMPT]: GOOD } })).rejects.toMatchObject({
    code: "EMPTY_CHANGE",
  });
});

it.each([
  [PROMPT, `${GOOD}{% if a %}`],
  ["app.py#SYSTEM", "x\0y"],
])("fails every case of a text for %s that cannot be run, and says why", async (name, text) => {
  const { dir: cwd } = await frozenProject({
    target: { match: [name], template: "jinja" },
    files: { "app.py": `SYSTEM = ${JSON.stringify(GOOD)}\n` },
  });
  expect(await tryCases({ cwd, files: { [name]: text }, cases: ["brief"] })).toMatchObject({
    ...{ passed: 0, failed: 1 },
    rows: [{ case: "brief", pass: false, score: 0, reasons: [expect.stringContaining(name)] }],
  });
});

it("hides a secret in a listed text, and puts it back when that text returns", async () => {
  const [name, other] = ["Northwind Traders Ltd", "Contoso Shipping Ltd"];
  const env = { SHOP: name, CARRIER: other };
  for (const [key, value] of Object.entries(env)) vi.stubEnv(key, value);
  const listedBy = async (text: string) => {
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["cat", PROMPT], env: ["SHOP", "CARRIER"] } },
      files: { [PROMPT]: `${GOOD}${text}` },
    });
    const { files } = await project.json(["try", "--list"], { built: true, env });
    expect(files[PROMPT]).toContain("You work for [redacted].");
    return { project, cwd: project.dir, files: { [PROMPT]: `${files[PROMPT]}Be kind.\n` } };
  };
  const { project, cwd, files } = await listedBy(`You work for ${name}.\n`);
  await project.json(["apply", (await evaluate({ cwd, files, all: true })).id]);
  expect(project.read(PROMPT)).toBe(`${GOOD}You work for ${name}.\nBe kind.\n`);

  const two = await listedBy(`You work for ${name}. Send with ${other}.\n`);
  await expect(evaluate({ cwd: two.cwd, files: two.files })).rejects.toMatchObject({
    code: "BAD_INPUT",
  });
});

it("hides a secret in a notice", async () => {
  const secret = "ghp_R7dk2Lq9ZxW4mB8nT1vC6yH3sJ5fA0uE2gKp";
  const project = (await frozenProject()).write({ [`${secret}.log`]: "A download.\n" });
  const { stderr } = await project.run(["try"], { env: { DESK_TOKEN: secret } });
  expect(stderr).toContain("[redacted].log");
});

describe("try", () => {
  async function roadCode() {
    const replies = {
      "Right | on red?": "Yes.\nStop first, then give way.",
      "Speed limit?": "It is 50. Really. Truly.",
      "Best pizza?": { body: completion("Margherita", "content_filter") },
      "Fine for parking?": { body: completion("It is 35 euros.", "content_filter") },
    };
    const model = await modelServer(({ user }) => replies[user]);
    const checks = [
      { leads_with: "yes", must_contain: ["STOP", ["yield", "give way"]], ignore_case: true },
      { must_contain: "50" },
      { refused: true },
      { must_contain: "35" },
    ];
    const tasks = Object.keys(replies).map((input, at) => ({
      id: `q${at + 1}`,
      input,
      checks: [checks[at]],
    }));
    return frozenProject({
      ...only(tasks, { checks: [{ count: { of: "sentences", max: 2 } }] }),
      settings: { runner: chat(model) },
    });
  }

  it("prints a table of what the user would have seen, with each miss in words, and exits 1", async () => {
    const project = await roadCode();
    const { code, stdout } = await project.run(["try", "--all", "--format", "markdown"]);
    expect(stdout.trim().split("\n").slice(2)).toEqual([
      "| \\# | case | question | shown | verdict |",
      "|---|---|---|---|---|",
      "| 1 | q1 | Right \\| on red? | Yes. Stop first, then give way. | ok |",
      "| 2 | q2 | Speed limit? | It is 50. Really. Truly. | has 3 sentences, wanted at most 2 |",
      "| 3 | q3 | Best pizza? |  | ok |",
      '| 4 | q4 | Fine for parking? |  | refused to answer (wrote: "It is 35 euros.") |',
      "",
      "2 of 4 right.",
    ]);
    expect([code, project.entries()]).toEqual([1, []]);
  });

  it("runs one case by id or by row number", async () => {
    const project = await roadCode();
    for (const name of ["q1", "1"])
      expect(await project.run(["try", "--case", name])).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("1 of 1 right."),
      });
  });

  it("works on a harness that is not frozen yet", async () => {
    expect((await draftProject().run(["try", "--all"])).stdout).toContain("3 of 3 right.");
  });
});
