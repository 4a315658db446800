// Simulated nights of edits on the real rules, beside the rules of optimisers. Nothing is timed.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { ROOT } from "../builds.mjs";
import { row } from "../table.mjs";

/** Each with the least share of the gain to keep, and the most that may land without helping. */
const SHAPES = [
  ["100 holdout cases", { holdout: 100 }, { kept: 0.9, unhelpful: 0.1, calls: 18_000 }],
  ["30 holdout cases", { holdout: 30 }, { kept: 0.68, unhelpful: 0.15 }],
  ["100 easy cases", { holdout: 100, difficulty: [1.5, 1] }],
  ["100 cases that seldom flip", { holdout: 100, difficulty: [0, 4] }],
  ["100 graded cases", { holdout: 100, graded: true }],
];

export async function nights() {
  const { better, runNights, scoreRose } = await loadSimulation("nights");
  for (const [name, shape, target] of SHAPES) {
    const count = target ? 100 : 40;
    const ours = await runNights(better, shape, count);
    const beside = [];
    for (const attempts of [1, 4]) {
      const theirs = await runNights(scoreRose(attempts), shape, count);
      beside.push(`the score rose, at ${attempts}: ${describe(theirs)}`);
    }
    const isMet =
      target &&
      ours.kept >= target.kept &&
      ours.unhelpful <= target.unhelpful &&
      ours.calls <= (target.calls ?? Infinity) &&
      ours.worst >= -0.02;
    const figure = `${describe(ours)}; worst night ${ours.worst.toFixed(3)}`;
    row(`${count} nights, ${name}`, figure, beside, target ? describe(target) : "", isMet);
  }
  const { landed } = await runNights(better, { holdout: 100, edits: 200, idle: true }, 20);
  row("200 proposals that change nothing, 20 times", `${landed} accepted`, [], "2", landed <= 2);
}

function describe({ kept, unhelpful, calls }) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const price = calls === undefined ? "" : `, ${Math.round(calls)} calls`;
  return `${percent(kept)} kept, ${percent(unhelpful)} not helpful${price}`;
}

/** The simulation is the tests' own, and calls the rules directly, so it is built from the source. */
export async function loadSimulation(name) {
  const outfile = join(ROOT, "dist", `${name}.mjs`);
  await build({
    entryPoints: [join(ROOT, `test/support/${name}.ts`)],
    ...{ bundle: true, platform: "node", format: "esm", packages: "external", outfile },
  });
  return import(pathToFileURL(outfile)).finally(() => rmSync(outfile));
}
