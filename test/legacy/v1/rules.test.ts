import { expect, it } from "vitest";
import { rulesFor } from "../../../src/commands/project/releases.js";
import { decide, plainSituation } from "../../../src/policy/decide.js";
import { regression } from "../../support/harness.js";
import { harnessOf, resultsOf } from "../../support/memory.js";

it("a base that crashed excuses an optional test under rules 1, and under no later rules", async () => {
  const checks = [{ must_contain: ["ok"] }];
  const harness = await harnessOf({
    "regressions/safety.yaml": regression([
      { id: "c1", input: "a", checks },
      { id: "c2", input: "b", checks, must_pass: false },
    ]),
  });
  const [baseline, candidate] = [1, 2].map(() => resultsOf({ safety: [[1], [0]] }));
  baseline.get("safety").get("c2")[0].unanswered = "crashed";
  const subjects = [{ target: harness.targets[0], subject: "prompts/a.md", baseline, candidate }];
  const verdicts = [1, 2, 3].map(
    (rules) =>
      decide({ ...plainSituation(harness, subjects), rules: rulesFor(rules).deciding }).verdict,
  );
  expect(verdicts).toEqual(["ACCEPT", "REJECT", "REJECT"]);
});
