// What `improve` achieves over simulated nights on the real rules, and what a round of it costs.
import { pathToFileURL } from "node:url";
import { build } from "../builds.mjs";
import { createProject } from "../project.mjs";
import { row } from "../table.mjs";
import { loadSimulation } from "./nights.mjs";

const NIGHTS = 200;
const ROUNDS = 300;

const percent = (share) => `${(100 * share).toFixed(1)}%`;

export async function improve() {
  const { better, improveNights, runNights } = await loadSimulation("improve-nights");
  for (const holdout of [100, 30]) {
    const { kept, calls, covered, unhelpful } = await improveNights({ holdout }, NIGHTS);
    const figure = `${percent(kept)} kept, ${Math.round(calls)} calls, ${percent(covered)} covered`;
    const [target, isMet] =
      holdout === 100
        ? ["85% kept, 10,000 calls, 90% covered", kept >= 0.85 && calls <= 1e4 && covered >= 0.9]
        : [""];
    const beside = [`${percent(unhelpful)} of steps do not help`];
    row(`${NIGHTS} nights of \`improve\`, ${holdout} holdout cases`, figure, beside, target, isMet);
  }
  for (const repeats of [false, true]) {
    const shape = { holdout: 100, mix: "none", repeats, idle: repeats };
    const { branches } = await improveNights(shape, NIGHTS);
    const work = `no edit helps${repeats ? ", and outputs repeat" : ""}`;
    row(work, `${percent(branches)} end with a branch`, [], "5%", branches <= 0.05);
  }
  const small = { holdout: 100, mix: "small" };
  const [ours, each] = [await improveNights(small, 100), await runNights(better, small, 100)];
  const say = ({ kept, calls }) => `${percent(kept)} kept, ${Math.round(calls)} calls`;
  const beside = [`\`--better\` on each: ${say(each)}`];
  row("100 nights of small gains", say(ours), beside, "more", ours.kept > each.kept);
}

/** The subject and the proposer answer at once, so all the time is Frostgate's own. */
export async function rounds() {
  const tasks = Array.from({ length: 140 }, (_, at) => ({
    ...{ id: `c${at}`, input: `Question ${at}` },
    checks: [{ must_contain: ["yes"] }],
  }));
  const cwd = await createProject({
    tasks,
    files: { "subjects/prompt.md": "Answer.\n" },
    settings: { runner: { type: "function" } },
  });
  const library = await import(new URL("index.js", pathToFileURL(build.cli)));
  const [times, before] = [[], process.cpuUsage()];
  await library.improve({
    ...{ cwd, rounds: ROUNDS },
    runner: () => (Math.random() < 0.5 ? "yes" : "no"),
    propose: ({ attempt }) => {
      times.push(performance.now());
      return `Answer in way ${attempt}.`;
    },
  });
  const seconds = (from, to) => (times[to] - times[from]) / (to - from) / 1000;
  const [early, late] = [seconds(5, 35), seconds(ROUNDS - 31, ROUNDS - 1)];
  const { user, system } = process.cpuUsage(before);
  const beside = [
    `${early.toFixed(3)} s in the first 35`,
    `${((user + system) / 1e6 / ROUNDS).toFixed(3)} s of CPU`,
  ];
  const isMet = Math.max(early, late) < 0.5 && late < 1.5 * early;
  row(
    "a round of `improve`, 140 cases, the last 30 of 300",
    { seconds: late },
    beside,
    "0.5 s, level",
    isMet,
  );
}
