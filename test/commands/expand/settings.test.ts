import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { parseSetting } from "../../../src/commands/expand/settings.js";
import { rulesFor } from "../../../src/commands/project/releases.js";
import { buildLock } from "../../../src/domain/lock.js";
import { editFile } from "../../../src/harness/edit.js";
import { settingsSchema } from "../../../src/harness/load.js";
import { describeSettings } from "../../../src/policy/expansion/amendments.js";
import { assessExpansion } from "../../../src/policy/expansion/assess.js";
import { gate, regression } from "../../support/harness.js";
import { harnessOf } from "../../support/memory.js";

const TARGET = { name: "prompts", match: ["prompts/**"], regressions: ["safety"] };
const NOTE = { suite: "safety", case: "t", reason: "It is wrong" };

function loosens(before: object, after: object) {
  const [from, to] = [before, after].map((more) =>
    settingsSchema.parse({ version: "1.0.0", targets: [TARGET], ...more }),
  );
  const differences = describeSettings(from as never, to as never);
  expect(differences).not.toEqual([]);
  return differences.some((each) => each.loosens);
}

describe("a change of settings", () => {
  it.each([
    [{}, { not_loaded: ["fixtures/**"] }],
    [{ ignore: ["**", "!a/**"] }, { ignore: ["**"] }],
    [{ core: ["a"] }, {}],
    [{ partly_tested: ["a"] }, {}],
    [{ check_resources: false }, {}],
    [{}, { recovering: "2.0.0" }],
    [{}, { timeouts: { "evidence-gate": "3 days" } }],
    [{ attempts: 3 }, { attempts: 2 }],
    [{ attempts: { min: 2, max: 32 } }, { attempts: { min: 2, max: 8 } }],
    [{ max_cost: 5 }, { max_cost: 6 }],
    [{ max_calls: 5 }, {}],
    [{}, { max_calls: 5000 }],
    [{}, { sandbox: false }],
    [{}, { sandbox: { write: ["~/.cache"] } }],
    [{ judge_examples: "a.csv" }, {}],
    [{}, { keep_approvals: true }],
    [{ notify: { url_env: "HOOK" } }, {}],
    [{}, { retries: "free" }],
    [{}, { retired: [NOTE] }],
    [{}, { relaxed: [NOTE] }],
  ])("from %j to %j loosens, and the way back does not", (strict, loose) => {
    expect([loosens(strict, loose), loosens(loose, strict)]).toEqual([true, false]);
  });

  it("loosens when a target reaches further, and when it reaches less far", () => {
    const wider = { targets: [{ ...TARGET, match: ["prompts/**", "AGENTS.md"] }] };
    expect([loosens({}, wider), loosens(wider, {})]).toEqual([true, true]);
  });

  it("rewrites only what differs in harness.yaml", () => {
    const text = `# Ours
harness:
  version: 1.0.0 # rises
  runner: &model
    type: openai # local
    model: "a" # pinned
  judge: *model
  core: [a] # careful
  ignore: docs/**
`;
    const { harness } = parse(text);
    const wanted = {
      ...harness,
      runner: { type: "openai", model: "b" },
      core: ["a", "b"],
      ignore: ["docs/**", "*.txt"],
    };
    const edited = editFile("harness.yaml", Buffer.from(text), "harness", () => ({
      ...wanted,
      version: "2.0.0",
    })).toString();
    expect(parse(edited).harness).toEqual({ ...wanted, version: "2.0.0" });
    expect(edited.match(/#.*/g)).toEqual(text.match(/#.*/g));
  });

  it.each([
    ["runner.model", "4.10", "4.10"],
    ["runner.model", "llama3: 8b #2", "llama3: 8b #2"],
    ["runner.temperature", "0.5", 0.5],
    ["ignore", "**/*.txt", "**/*.txt"],
    ["ignore", '[a, "*.txt"]', ["a", "*.txt"]],
    ["attempts", "{min: 2, max: 8}", { min: 2, max: 8 }],
    ["judge", "null", null],
  ])("reads --set %s=%s as it is meant", (key, typed, value) => {
    expect(parseSetting(key, typed)).toEqual(value);
  });
});

it.each([
  ["a new target", [TARGET], [TARGET, { ...TARGET, name: "all", match: ["**"] }]],
  ["a target's first test", [{ ...TARGET, regressions: [] }], [TARGET]],
])("%s needs an amendment's quorum, as it did not under rules 1", async (_name, before, after) => {
  const files = {
    "regressions/safety.yaml": regression([{ id: "t", checks: [{ must_not_contain: ["zzz"] }] }]),
    "gates/two.yaml": gate("two", { when: { paths: ["x"] }, approvers: 2 }),
  };
  const versionOf = async (targets: object[]) => {
    const harness = await harnessOf(files, { targets });
    return { harness, lock: buildLock({ harness, frozen: new Map() }, { previous: null }) };
  };
  const [current, next] = [await versionOf(before), await versionOf(after)];
  const quorums = [1, 2].map(
    (rules) =>
      assessExpansion(false, [], current, next, rulesFor(rules).expanding).gates[0]?.approvers,
  );
  expect(quorums).toEqual([1, 2]);
});
