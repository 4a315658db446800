import { chmodSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { compare } from "../../src/index.js";
import { draftProject, frozenProject, GOOD, PROMPT } from "../support/harness.js";
import { chat, completion, modelServer } from "../support/model-server.js";
import { jsonLines, Sandbox } from "../support/sandbox.js";
import { BETTER, expandFully, newRegression, only } from "../support/stories.js";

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

describe("stability", () => {
  const ledger = (...cases: [unknown, unknown][]) =>
    JSON.stringify({ cases: cases.map(([id, passes]) => ({ id, passes })) });

  it.each([
    [
      ledger(["C1", [true, true, true]], ["C2", [false, true, false]]),
      { cases: 2, everPass: 2, alwaysPass: 1, unstable: ["C2"] },
    ],
    [ledger(["C3", [false, false]]), { cases: 1, everPass: 0, alwaysPass: 0, unstable: [] }],
    [ledger(["C1", [true]], ["C1", [false]]), { error: "duplicate-case-id" }],
    [ledger(["C4", []]), { error: "attempt-label" }],
    [ledger(["C5", [true, null]]), { error: "attempt-label" }],
    [ledger(["C6", ["true"]]), { error: "attempt-label" }],
    [ledger([" ", []]), { error: "case-id" }],
  ])("reads %s", async (text, expected) => {
    const { code, json } = await new Sandbox()
      .write({ "l.json": text })
      .run(["stability", "l.json", "--format", "json"]);
    expect([json, code]).toEqual([expected, "error" in expected ? 2 : 0]);
  });

  it("adds pass@k and pass^k", async () => {
    const rows = jsonLines([true, false, false, true].map((pass) => ({ case: "a", pass })));
    const { passAtK, passHatK } = await new Sandbox()
      .write({ "r.jsonl": rows })
      .json(["stability", "r.jsonl", "--pass-k"]);
    expect(passAtK).toEqual([0.5, expect.closeTo(5 / 6), 1, 1]);
    expect(passHatK).toEqual([0.5, expect.closeTo(1 / 6), 0, 0]);
  });
});

it("compare reports every move and each side's rate, and exits 1 unless stable", async () => {
  const rows = (outcomes: object) =>
    jsonLines(Object.entries(outcomes).map(([id, pass]) => ({ case: id, pass })));
  const files = new Sandbox().write({
    a: rows({ r: null, f: false, m: true, u: false }),
    b: rows({ r: false, f: true, n: true, u: null }),
  });
  expect(await files.json(["compare", "a", "b"])).toMatchObject({
    ...{
      regressed: ["r"],
      fixed: ["f"],
      missing: ["m"],
      added: ["n"],
      stable: false,
      p_value: 1,
      exit: 1,
    },
    ...{ baseline: { pass_rate: 1 / 3 }, candidate: { pass_rate: 2 / 3, unknown: 1 } },
  });
  expect((await files.json(["compare", "a", "a"])).exit).toBe(0);
});

it("compare reads what evaluate and try print", async () => {
  const project = (await frozenProject()).write({ [PROMPT]: BETTER });
  const save = async (...args: string[]) => {
    const file = project.path(`../${args[0]}.json`);
    writeFileSync(file, (await project.run([...args, "--format", "json"])).stdout);
    return file;
  };
  const evaluated = await save("evaluate");
  project.write({ [PROMPT]: "Nothing.\n" });
  const { regressed, missing, added, baseline } = compare(evaluated, await save("try", "--all"));
  expect([missing, added, baseline.passed]).toEqual([[], [], 3]);
  expect(regressed).not.toEqual([]);
});

describe("check", () => {
  const entry = {
    path: "src/pump.ts",
    must_contain: ["@Guard("],
    must_not_contain: [],
    must_match_regex: ["^class.*\\}$"],
    comment: "It is guarded",
  };
  const fixtures = (assertions: unknown) =>
    Sandbox.repository({
      "src/pump.ts": "@Guard()\nclass Pump {\n}\n",
      "fixtures/pump/meta.json": '{"entity":"WaterPump","kebab":"pump"}',
      "fixtures/pump/backend.assertions.json": JSON.stringify(assertions),
    });

  it.each([
    [[entry]],
    [{ controller: entry }],
    [{ files: [entry] }],
    [{ entity: "WaterPump", files: { controller: entry } }],
  ])("takes its entries as a list or a map, at the top or under files: %#", async (assertions) =>
    expect(await fixtures(assertions).json(["check", "fixtures"])).toMatchObject({
      exit: 0,
      passed: 1,
    }),
  );

  it.each([
    ["fixtures/valve/meta.json", "has no *.assertions.json beside it"],
    ["fixtures/valve/assertions.json", "would not be run"],
    ["fixtures/pump/frontend.assertion.json", "would not be run"],
  ])("passes over no fixture in silence: %s", async (file, message) => {
    const project = fixtures([entry]).write({ [file]: "{}", "docs/meta.json": "{}" });
    expect(await project.json(["check"])).toMatchObject({
      exit: 2,
      problems: [{ file, message: expect.stringContaining(message) }],
    });
  });

  it("reports missing files first, then content, and can be kept to one entity", async () => {
    const project = fixtures([
      { ...entry, must_contain: ["@Other("] },
      { path: "src/gone.ts", must_not_contain: ["x"] },
    ]);
    project.write({ "fixtures/valve/a.assertions.json": JSON.stringify([entry]) });
    const { code, stdout } = await project.run(["check", "--entity", "waterpump"]);
    expect(stdout).toMatch(
      /Missing files.*src\/gone.ts does not exist.*Content.*It is guarded.*missing "@Other\("/s,
    );
    expect(code).toBe(1);
    expect((await project.run(["check", "--entity", "valve", "--verbose"])).stdout).toContain(
      "PASS valve: src/pump.ts",
    );
  });
});

describe("the pre-commit hook", () => {
  it("refuses a hand edit of a frozen file and a failing fixture, and lets the rest through", async () => {
    const project = await frozenProject({
      files: {
        "docs/f/a.assertions.json": JSON.stringify([{ path: PROMPT, must_contain: ["Be brief"] }]),
      },
    });
    await project.json(["hooks", "install"]);
    expect(() =>
      project.edit("benchmarks/quality.yaml", (text) => text.replace("0.8", "0.1")).commit(),
    ).toThrow(/edits frozen files by hand/);
    project.git("reset", "--hard");
    expect(() => project.write({ [PROMPT]: "Nothing.\n" }).commit()).toThrow(/missing "Be brief"/);
    project.write({ [PROMPT]: BETTER }).commit("Allowed");
    expect(project.git("log", "-1", "--format=%s")).toBe("Allowed");
    expect((await expandFully(project, newRegression("plain"))).harness_version).toBe("1.1.0");
  });

  it.each([
    ["a shell script", "#!/bin/sh\necho ran >> ../ran\nexit 0\n"],
    ["another program", '#!/usr/bin/env node\nrequire("fs").appendFileSync("../ran", "ran\\n");\n'],
  ])("keeps %s that was there, however often it is installed", async (_name, hook) => {
    const project = (await frozenProject()).write({ ".git/hooks/pre-commit": hook });
    chmodSync(project.path(".git/hooks/pre-commit"), 0o755);
    for (const _ of [1, 2])
      expect((await project.json(["hooks", "install"])).kept_existing).toBe(true);
    project.write({ [PROMPT]: `${GOOD}More.\n` }).commit();
    expect(project.read("../ran")).toBe("ran\n");
  });
});
