import { expect, it } from "vitest";
import { definitionPaths } from "../../src/domain/harness.js";
import { benchmark } from "../support/harness.js";
import { harnessOf } from "../support/memory.js";

const SUITE = "benchmarks/quality.yaml";

it("takes no file that a command names for one that only Frostgate reads", async () => {
  const files = {
    [SUITE]: benchmark([{ id: "c1", input: "Hi", checks: [{ must_contain: ["ok"] }] }]),
    "run.mjs": "",
  };
  const pathsWith = async (...words: string[]) => {
    const runner = { type: "command", command: ["node", "run.mjs", ...words] };
    return [...definitionPaths(await harnessOf(files, { runner }))];
  };
  expect(await pathsWith()).toEqual(["harness.yaml", SUITE, `${SUITE}.frozen`]);
  expect(await pathsWith("harness.yaml")).toEqual([SUITE, `${SUITE}.frozen`]);
});
