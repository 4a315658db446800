import { describe, expect, it } from "vitest";
import { Sandbox } from "../support/sandbox.js";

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
