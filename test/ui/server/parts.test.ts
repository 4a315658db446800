import { expect, it } from "vitest";
import { Case } from "../../../src/ui/server/cases.js";
import { Trend } from "../../../src/ui/server/charts.js";
import { Steps } from "../../../src/ui/server/steps.js";
import { trajectoryOf } from "../../support/trajectory.js";

const textOf = (html: unknown) => `${html}`.replace(/<[^>]*>/g, " ").replace(/\s+/g, " ");

it("shows the files that each side changed, and folds the steps far from the first difference", () => {
  const calls = Array.from({ length: 30 }, (_, at) => ({ run: `cat ${at}` }));
  const notes = (text: string) => ({ path: "notes.md", status: "added", text });
  const html = `${Steps({
    baseline: { trajectory: trajectoryOf(...calls), changed: [notes("Tests come first.")] },
    candidate: {
      trajectory: trajectoryOf(...calls.with(10, { run: "rm <b>" })),
      changed: [notes("Tests come last."), { path: "a.test.js", status: "deleted" }],
    },
    isWhole: false,
  })}`;
  expect(textOf(html)).toMatch(
    /7 earlier steps.*First different call.*rm &lt;b&gt;.*11 later steps/,
  );
  expect(textOf(html)).toContain("a.test.js baseline: not changed, candidate: deleted");
  expect(html).toContain("Tests come <ins>last</ins>.");
});

it("shows the one failure among 32 attempts, and lists the others only on the case's own page", () => {
  const candidate = Array.from({ length: 32 }, (_, at) => ({
    attempt: at + 1,
    pass: at !== 20,
    notes: [],
    transcript: { ending: "answered", text: `toss ${at + 1}`, reasoning: "Heads or tails?" },
  }));
  const testCase = { input: "Toss", criteria: [] };
  const detail = { pass: false, state: "fails", testCase, trials: { baseline: [], candidate } };
  const [listed, whole] = [false, true].map((isWhole) => textOf(Case({ detail, isWhole })));
  expect(listed).toMatch(
    /attempt 21 ✕ fail toss 21 Its reasoning .* 31 other attempts; it passed 31/,
  );
  expect([listed, whole].map((text) => text.match(/toss \d+/g)?.length)).toEqual([3, 32]);
});

it("labels only the harness versions that have room", () => {
  const steps = Array.from({ length: 12 }, (_, at) => ({
    review: {
      id: "a",
      verdict: "ACCEPT",
      replaced_by: null,
      timestamp: "2026-01-05",
      harness_version: `1.${at}.0`,
    },
    levels: [{ target: "prompts", baseline: 1, candidate: 1 }],
    newModels: new Map(),
  }));
  expect(
    textOf(Trend({ name: "depth", steps, allTargets: ["prompts"] })).match(/v[\d.]+/g),
  ).toHaveLength(4);
});
