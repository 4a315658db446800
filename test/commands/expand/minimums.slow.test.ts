import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import {
  expectAudited,
  schoolProject,
  signedExpansion,
  teaching,
} from "../../support/expanding.js";
import { benchmark, PROMPT } from "../../support/harness.js";
import type { Sandbox } from "../../support/sandbox.js";
import { ANSWERS, answers, recorded, wantOk } from "../../support/stories.js";

async function reasonFor(project: Sandbox, files: Record<string, string>, lands = false) {
  const result = await project.write(files).evaluate("--all");
  project.git("checkout", "--", ".");
  if (lands) expect(await project.json(["apply", result.id])).toMatchObject({ exit: 0 });
  return result.reason;
}

const BELOW = "Benchmark below minimum threshold";
const NO_BETTER = "No measured improvement";
const NO_GATES = { "gates/threshold-gate.yaml": null };

describe("a recovery", () => {
  it("lets only better changes land, moves no minimum, and ends once that is met", async () => {
    const project = await recorded(10, 60, 0.9, { files: NO_GATES });
    const right = (count: number) => ({ [ANSWERS]: answers(count, 60) });
    const frozen = project.read("benchmarks/quality.yaml");
    const stuck = await project.write(right(25)).run(["evaluate"]);
    expect(stuck.stdout).toContain("frostgate expand --recovering");
    project.git("checkout", "--", ".");

    const { expansion } = await signedExpansion(project, ["--recovering"]);
    expect(expansion.loosenings).toEqual([expect.stringContaining("starts a recovery")]);
    expect(await reasonFor(project, right(9))).toBe(BELOW);
    expect(await reasonFor(project, right(11))).toBe(NO_BETTER);
    expect(await reasonFor(project, { "prompts/new.jsonl": answers(30, 60) })).toBe(BELOW);
    project.git("clean", "-fq", "prompts");
    expect(await reasonFor(project, right(25), true)).toBe("Shown better, and still recovering");
    expect(await reasonFor(project, right(55), true)).toBe("All checks passed");

    // A later fall is not what people signed for.
    project.write(right(20)).commit();
    expect(await reasonFor(project, right(40))).toBe(BELOW);
    await signedExpansion(project, ["--recovering"]);
    expect(await reasonFor(project, right(40))).toBe("Shown better, and still recovering");
    expect(project.read("benchmarks/quality.yaml")).toBe(frozen);
  });

  it("does not take a smaller prompt that fails as much for a way back", async () => {
    const { project, server } = await schoolProject("new", 40, 0.9, {
      settings: { attempts: undefined },
    });
    server.answer = () => "no";
    await signedExpansion(project, ["--recovering"]);
    expect(await reasonFor(project, { [PROMPT]: "{{input}}\n" })).toBe(NO_BETTER);
  });

  it("excuses no minimum that the base meets", async () => {
    const other = benchmark(wantOk(2), { id: "other", minimum_passing: { pass_rate: 1 } });
    const { project, server } = await schoolProject("new", 40, 0.9, {
      files: { "benchmarks/other.yaml": other },
    });
    await signedExpansion(project, [
      "--recovering",
      "--set",
      "targets.prompts.benchmarks=[quality, other]",
    ]);
    const { answer } = server;
    server.answer = (call) =>
      /c1\b.*Teach 020/s.test(`${call.user} ${call.system}`) ? "no" : answer(call);
    expect(await reasonFor(project, { [PROMPT]: teaching(20) })).toBe(BELOW);
  });

  it("works on noisy outputs, and ends with the model that it was signed for", async () => {
    const { project, server } = await schoolProject("new", 40, 0.95, {
      settings: { attempts: undefined },
    });
    const { answer } = server;
    server.answer = (call) => (call.number % 17 === 0 ? "no" : answer(call));
    await signedExpansion(project, ["--recovering"]);
    expect(await reasonFor(project, { [PROMPT]: `${teaching(0)}Be kind.\n` })).toBe(NO_BETTER);
    expect(await reasonFor(project, { [PROMPT]: teaching(14) }, true)).toBe(
      "Shown better, and still recovering",
    );
    const { expansion } = await signedExpansion(project, ["--set", "runner.model=newer"]);
    expect(expansion.changes).toContain("ends the recovery");
    expect(await reasonFor(project, { [PROMPT]: teaching(24) })).toBe(BELOW);
    await expectAudited(project);
  });

  it("is refused where the base meets every minimum", async () => {
    const result = await signedExpansion(await recorded(9, 10), ["--recovering"]);
    expect(JSON.stringify(result.problems)).toContain("nothing to recover from");
  });
});

describe("raising the minimums", () => {
  const minimums = (project: Sandbox) =>
    parse(project.read("benchmarks/quality.yaml")).benchmark.minimum_passing;

  it("lifts each to what the weakest subject holds, as no loosening", async () => {
    const project = await recorded(28, 30, 0.5, {
      files: { "prompts/weak.jsonl": answers(26, 30) },
    });
    const { expansion } = await signedExpansion(project, ["--raise-minimums"]);
    expect(expansion).toMatchObject({
      changes: ["raises the minimum of quality for pass_rate from 0.5 to 0.86"],
      loosenings: [],
    });
    expect(minimums(project)).toEqual({ pass_rate: 0.86 });
    expect(await reasonFor(project, { [ANSWERS]: answers(25, 30) })).toBe(BELOW);
    const again = await signedExpansion(project, ["--raise-minimums"]);
    expect(JSON.stringify(again.problems)).toContain("no minimum can rise");
    await expectAudited(project);
  });

  it("leaves room for noise, so that an edit which changes nothing still passes", async () => {
    const { project, server } = await schoolProject("old", 40, 0.5, {
      settings: { attempts: undefined },
    });
    server.answer = ({ number }) => (number % 11 === 0 ? "no" : "ok");
    expect(await signedExpansion(project, ["--raise-minimums"])).toMatchObject({
      error: "PAID_CALLS",
    });
    await signedExpansion(project, ["--raise-minimums", "--all"]);
    expect(minimums(project).pass_rate).toBeGreaterThan(0.75);
    expect(minimums(project).pass_rate).toBeLessThan(0.86);
    expect(await reasonFor(project, { [PROMPT]: teaching(1) })).toBe("All checks passed");
  });

  it("lowers none where the base is under one, and names the way forward", async () => {
    const result = await signedExpansion(await recorded(2, 10), ["--raise-minimums"]);
    expect(JSON.stringify(result.problems)).toContain("expand --recovering");
  });
});
