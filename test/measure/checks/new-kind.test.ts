// A new kind is one file, and one line in the list. Here the file takes the line of another kind.
import { expect, it, vi } from "vitest";
import { parseCaseRows } from "../../../src/harness/parse-suite.js";
import { gradeOf } from "../../support/grading.js";
import { regression } from "../../support/harness.js";
import { harnessOf } from "../../support/memory.js";

vi.mock("../../../src/measure/checks/kinds/wording.js", async (original) => {
  const { filledText } = await import("../../../src/platform/formats/fields.js");
  const { failed, PASSED } = await import("../../../src/domain/result.js");
  const endsWith = {
    key: "ends_with",
    schema: filledText,
    reads: "text",
    run: (suffix, { text }) =>
      text.endsWith(suffix) ? PASSED : failed(`does not end in ${suffix}`),
  };
  return { ...(await original()), startsWith: endsWith };
});

it("a kind in the list loads from YAML and CSV, is suggested, takes modifiers and is graded", async () => {
  const load = (check: object) =>
    harnessOf({ "regressions/safety.yaml": regression([{ id: "a", checks: [check] }]) });
  const { suites } = await load({ ends_with: "!", field: "/a" });
  const { checks } = suites.get("safety").cases[0].criteria[0];
  expect((await gradeOf(checks, '{"a":"Hi!"}')).score).toBe(1);
  expect(await gradeOf(checks, '{"a":"Hi"}')).toEqual({
    score: 0,
    notes: ["/a does not end in !"],
  });

  await expect(load({ end_with: "!" })).rejects.toMatchObject({
    problems: [{ message: expect.stringContaining('Did you mean "ends_with"?') }],
  });
  const [row] = parseCaseRows("a.csv", Buffer.from("id,ends_with\na,!\n"));
  expect(row.value).toEqual({ id: "a", checks: [{ ends_with: "!" }] });
});
