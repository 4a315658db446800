// What `init --model` achieves on a noisy model. SIMULATION_RUNS=200 gives the table in docs/statistics.md.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { seededRandom } from "../../perf/random.mjs";
import { loadHarness } from "../../src/commands/project/project.js";
import { init } from "../../src/index.js";
import { withRepository } from "../../src/platform/git/repository.js";
import { readWorktree } from "../../src/platform/git/worktree.js";
import { DATA, Sandbox } from "../support/sandbox.js";
import { percentOf, Simulation } from "../support/simulation.js";
import { RIGHT, skillProject } from "../support/skill-model.js";
import { ADOPTERS, adoptedProject } from "../support/stored.js";

const RUNS = Number(process.env.SIMULATION_RUNS ?? 100);
vi.setConfig({ testTimeout: 2_000 * RUNS });

/** Fourteen such edits take a pass rate from 0.97 to 0.45. */
const SMALL_LOSS = 0.947;

async function harnessFor(project: Sandbox, name: string) {
  const { harness } = await withRepository(project.dir, async (repository) =>
    loadHarness(await readWorktree(repository), ""),
  );
  return { ...harness, targets: harness.targets.filter((target) => target.name === name) };
}

/** The real rules, with a coin for the model. Each call is paid for, under the default cap. */
async function expectRates(label: string, harness, rate: number) {
  const random = seededRandom(22);
  const rates = harness.targets[0].suites[0].cases.map(() => rate);
  const scaled = (factor: number) => rates.map((each) => each * factor);
  let calls = 0;
  const isAccepted = async (factor: number) => {
    const { verdict, paid } = await new Simulation(harness, { rates }, random).propose(
      scaled(factor),
    );
    calls += factor === 1 ? paid : 0;
    return verdict === "ACCEPT";
  };
  const harmless = await percentOf(RUNS, () => isAccepted(1));
  const worse = await percentOf(RUNS, () => isAccepted(0.8));
  // The proposer goes on after each hold, so a later try may still get through.
  let heldInTime = 0;
  const stillWhole = await percentOf(RUNS / 2, async () => {
    const simulation = new Simulation(harness, { rates }, random);
    const kept = () => (simulation.base?.rates[0] as number) / rate;
    let keptAtFirstHold: number | undefined;
    for (let edit = 0; edit < 14; edit += 1) {
      const { verdict } = await simulation.propose(scaled(kept() * SMALL_LOSS));
      if (verdict !== "ACCEPT") keptAtFirstHold ??= kept();
    }
    if ((keptAtFirstHold ?? 0) > 0.8) heldInTime += 200 / RUNS;
    return kept() > 0.8;
  });
  console.info(label, { rate, harmless, calls: calls / RUNS, worse, heldInTime, stillWhole });
  expect.soft(harmless).toBeGreaterThanOrEqual(93);
  expect.soft(worse).toBeLessThanOrEqual(5);
  expect.soft(heldInTime).toBeGreaterThanOrEqual(95);
  expect.soft(stillWhole).toBeGreaterThanOrEqual(90);
}

describe.each(ADOPTERS)("under the harness of %s", (by) => {
  it.each([
    ["tides-evals", 0.97],
    ["winds-evals", 0.85],
  ])(
    "%s at %d accepts what is harmless, and holds a loss, whole or in steps",
    async (name, rate) => {
      await expectRates(name, await harnessFor(await adoptedProject(by, "model"), name), rate);
    },
  );

  it("running the failed tests again does not flatter the pass rate", async () => {
    const harness = await harnessFor(await adoptedProject(by, "model"), "winds-evals");
    const [random, rates] = [seededRandom(22), Array(10).fill(0.7)];
    const better = await percentOf(RUNS / 2, async () => {
      const { improvement_delta } = await new Simulation(harness, { rates }, random).propose(rates);
      return improvement_delta.word === "better";
    });
    expect(better).toBeLessThanOrEqual(5);
  });

  it("a skill does not rot under edits that each cost a little", async () => {
    const random = seededRandom(22);
    const rateOf = (text: string) => 0.97 * SMALL_LOSS ** (text.split("Sloppy").length - 1);
    const model = await skillProject(by, "winds", ({ prompt }) =>
      random() < rateOf(prompt) ? RIGHT : "No idea.",
    );
    const harmless = await model.propose("Harmless.");
    expect(harmless.verdict).toBe("ACCEPT");
    for (let edit = 1; edit <= 14; edit += 1) {
      const { id, verdict } = await model.propose(`Sloppy ${edit}.`);
      if (verdict === "ACCEPT") await model.apply(id);
    }
    expect(rateOf(model.project.read("skills/winds/SKILL.md"))).toBeGreaterThan(0.8 * 0.97);
  });
});

describe.skipIf(!DATA || !process.env.SIMULATION_RUNS)("with real skills' evals", () => {
  const names = ["marketingskills-ab-testing", "cc-skills-golang-context", "diataxis-docs"];
  it.each(names.flatMap((name) => [0.97, 0.85].map((rate) => [name, rate] as const)))(
    "%s at %d accepts what is harmless, and holds a loss, whole or in steps",
    async (name, rate) => {
      const project = Sandbox.repository({ "skills/real/SKILL.md": "Answer well.\n" });
      const evals = join(DATA as string, "import/evals-json", name, "evals.json");
      cpSync(evals, project.path("skills/real/evals/evals.json"));
      await init({ cwd: project.dir, model: "openai:some-model", key: false });
      await expectRates(name, await harnessFor(project, "real-evals"), rate);
    },
  );
});
