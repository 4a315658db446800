import { writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { compare } from "../../src/index.js";
import { frozenProject, PROMPT } from "../support/harness.js";
import { jsonLines, Sandbox } from "../support/sandbox.js";
import { BETTER } from "../support/stories.js";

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

it("compare calls no run stable whose flaky cases fail more, or that skips most cases as before", () => {
  const flaky = (...passes: boolean[]) => [..."abcdefgh"].map((id) => ({ id, passes }));
  const [often, never] = [flaky(true, true, true, false), flaky(false, false, false, false)];
  expect(compare(often, never)).toMatchObject({ stable: false, regressed: [], significant: true });
  expect(compare(never, often)).toMatchObject({ stable: true, significant: true });
  const skipping = [true, null, null].map((pass, at) => ({ case: at, pass }));
  expect(compare(skipping, skipping).stable).toBe(false);
});
