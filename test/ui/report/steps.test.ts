import fc from "fast-check";
import { expect, it } from "vitest";
import { describeActions } from "../../../src/ui/mcp/feedback.js";
import { renderTerminal } from "../../../src/ui/report/render.js";
import { stepsView } from "../../../src/ui/report/results.js";
import { compareSteps, findFirstDifference, listSteps } from "../../../src/ui/report/steps.js";
import { blocksOf, plainText, spansOf } from "../../../src/ui/report/view.js";
import { markDifferences } from "../../../src/ui/server/text.js";
import { type Move, trajectoryOf } from "../../support/trajectory.js";

const did = (...moves: Move[]) => ({ trajectory: trajectoryOf(...moves) });

it("marks the first different call, not a message that is only worded otherwise", () => {
  const baseline = {
    ...did("Looking.", { run: "ls" }, { run: "make" }),
    changed: [{ path: "out.txt", status: "added" as const }],
  };
  const candidate = {
    ...did(
      "I look.",
      { run: "ls" },
      { run: "rm -r src", output: "denied", failed: true },
      { run: "make" },
    ),
    changed: [{ path: "notes.md", status: "deleted" as const }],
  };
  const rows = compareSteps(baseline, candidate);
  expect(rows.map((row) => [row.baseline?.text, row.candidate?.text, row.isSame])).toEqual([
    ["Looking.", "I look.", false],
    ["ls", "ls", true],
    [undefined, "rm -r src", false],
    ["make", "make", true],
  ]);
  expect(findFirstDifference(rows)).toBe(2);
  expect(describeActions(candidate, baseline, 8).changed_files).toEqual([
    { path: "notes.md", baseline: null, candidate: "deleted" },
    { path: "out.txt", baseline: "added", candidate: null },
  ]);
  expect(renderTerminal(stepsView(candidate, 80), false)).toBe(`Steps
- step 1 agent: I look.
- step 2 Bash ls
- step 3 Bash rm -r src failed: denied
- step 4 Bash make
1 file changed
- notes.md: deleted
`);
  expect(findFirstDifference(compareSteps(did("Yes."), did("No.")))).toBe(0);
  expect(findFirstDifference(compareSteps(baseline, baseline))).toBe(-1);
  expect(blocksOf(stepsView({}, 80))).toEqual([]);
});

it("puts calls of one tool side by side, though their arguments differ", () => {
  const calls = (...moves: Move[]) =>
    compareSteps(did({ tool: "think", run: "a" }, { run: "book 1" }), did(...moves));
  expect(calls({ run: "book 2" }).map((row) => [row.baseline?.text, row.candidate?.text])).toEqual([
    ["a", undefined],
    ["book 1", "book 2"],
  ]);
});

it("keeps the first difference in an excerpt of a long trajectory", () => {
  const calls = Array.from({ length: 90 }, (_, at) => ({ run: `cat ${at}` }));
  const excerpt = describeActions(did(...calls.with(60, { run: "rm 60" })), did(...calls), 8);
  expect(excerpt).toMatchObject({ steps_left_off: 82 });
  expect(excerpt.steps).toContainEqual({
    first_difference: true,
    baseline: "step 61 Bash cat 60",
    candidate: "step 61 Bash rm 60",
  });
});

it("loses and reorders no step of either side", () => {
  const word = fc.constantFrom("a", "b", "c");
  const moves = fc.array(fc.oneof(word, fc.record({ run: word, failed: fc.boolean() })));
  fc.assert(
    fc.property(moves, moves, (before, after) => {
      const rows = compareSteps(did(...before), did(...after));
      expect(rows.flatMap(({ baseline }) => baseline ?? [])).toEqual(listSteps(did(...before)));
      expect(rows.flatMap(({ candidate }) => candidate ?? [])).toEqual(listSteps(did(...after)));
      expect(findFirstDifference(rows) === -1).toBe(
        JSON.stringify(before) === JSON.stringify(after),
      );
    }),
    { seed: 1 },
  );
});

it("marks whole words, or characters where a script has no spaces, and changes no text", () => {
  const marks = (before: string, after: string) =>
    markDifferences(before, after).map((side) =>
      spansOf(side).flatMap((p) => (p.role ? p.text : [])),
    );
  expect(marks("ما هي عاصمة مصر", "ما هي عاصمة المغرب")).toEqual([["مصر"], ["المغرب"]]);
  expect(marks("今天下雨了", "今天下雪了")).toEqual([["雨"], ["雪"]]);
  const text = fc.string({
    unit: fc.constantFrom("a", "b", " ", "\n", "😀"),
    maxLength: 600,
    size: "max",
  });
  fc.assert(
    fc.property(text, text, (before, after) => {
      const joined = markDifferences(before, after).map(plainText);
      expect(joined).toEqual([before, after]);
    }),
    { seed: 1, numRuns: 30 },
  );
});
