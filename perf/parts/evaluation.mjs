// The cost of an evaluation, by the number of its cases and calls.
import { spawnSync } from "node:child_process";
import { once as event } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { build, OURS } from "../builds.mjs";
import { evaluateAfresh, once, run, sideBySide } from "../measure.mjs";
import { frostgate, SCRATCH, start as startProgram } from "../project.mjs";
import { row, shown, times } from "../table.mjs";
import { promptProject, recordedProject, slowModel } from "../workloads.mjs";

export async function start() {
  const [bare, ours] = await sideBySide(
    31,
    () => once(SCRATCH, [process.execPath, "-e", "0"]),
    () => run(SCRATCH, "--version"),
  );
  const beside = [`bare Node ${shown(bare)} (ours is ${times(ours, bare)})`];
  row("`--version`", ours, beside, "1.5 × bare Node", ours.seconds <= 1.5 * bare.seconds);
}

export async function small({ peers }) {
  const dir = await recordedProject(10);
  const [ours] = await sideBySide(21, () => evaluateAfresh(dir));
  const { beside, lead } = await againstPeers(peers, ours, 5, 10);
  row("10 cases", ours, beside, "10 × faster than promptfoo", lead && lead >= 10);
}

export async function large({ peers }) {
  const dir = await recordedProject(10_000);
  const [ours] = await sideBySide(5, () => evaluateAfresh(dir));
  const { beside, lead } = await againstPeers(peers, ours, 1, 10_000);
  const isMet = !(ours.megabytes > 170) && lead && lead >= 45;
  row("10,000 cases", ours, beside, "45 × faster than promptfoo, in 170 MB", isMet);
}

export async function huge() {
  const dirs = [await recordedProject(10_000), await recordedProject(100_000)];
  const [less, more] = await sideBySide(3, ...dirs.map((dir) => () => evaluateAfresh(dir)));
  const isMet = more.seconds <= 11 * less.seconds && !(more.megabytes > 1000);
  row("100,000 cases", more, [`${times(more, less)} the time of 10,000`], "11 ×, in 1 GB", isMet);
}

export async function calls({ peers }) {
  const [url, ideal] = [await slowModel(50), { seconds: 3.125 }];
  const dir = await chatProject(1000, url, 32);
  const [ours] = await sideBySide(3, () => evaluateAfresh(dir, "--all"));
  const { beside } = await againstPeers(peers, ours, 1, 2000, url);
  row(
    "2,000 calls of 50 ms, 32 at once",
    ours,
    [`${times(ours, ideal)} the ideal 3.125 s`, ...beside],
    "1.2 × the ideal",
    ours.seconds <= 1.2 * ideal.seconds,
  );
}

export async function workers() {
  const [work, target] = ["three workers, 480 calls of 200 ms, 4 at once each", "2.5 × one worker"];
  if (spawnSync("redis-server", ["--version"]).status !== 0)
    return row(work, "needs redis-server", [], target);
  const probe = createServer().listen(0, "127.0.0.1");
  await event(probe, "listening");
  const { port } = probe.address();
  await event(probe.close(), "close");
  const [queue, running] = [`redis://127.0.0.1:${port}`, []];
  const keep = async (started, stream, sign) => {
    running.push(started);
    while (!started.output[stream].includes(sign)) {
      if (started.child.exitCode !== null) throw new Error(started.output.stderr);
      await sleep(20);
    }
  };
  const addWorker = () =>
    keep(frostgate(SCRATCH, ["worker", "--queue", queue]), "stderr", "Taking ");
  try {
    const redis = ["redis-server", "--bind", "127.0.0.1", "--port", `${port}`, "--save", ""];
    await keep(startProgram(SCRATCH, redis), "stdout", "Ready to accept");
    const dir = await chatProject(240, await slowModel(200), 4);
    await addWorker();
    const one = await evaluateAfresh(dir, "--all", "--queue", queue);
    await Promise.all([addWorker(), addWorker()]);
    const three = await evaluateAfresh(dir, "--all", "--queue", queue);
    const beside = [`${times(one, three)} the throughput of one`];
    row(work, three, beside, target, one.seconds >= 2.5 * three.seconds);
  } finally {
    for (const { child } of running) child.kill("SIGKILL");
  }
}

function chatProject(count, base_url, concurrency) {
  return promptProject(count, {
    runner: { type: "openai", model: "model", base_url, concurrency },
    attempts: 1,
    max_calls: 3 * count,
  });
}

/** The peers' figures in words, and how many times faster than promptfoo ours is. */
async function againstPeers(peers, ours, ...work) {
  const beside = [];
  let lead;
  for (const { name, time } of build === OURS ? peers : []) {
    const theirs = await time(...work);
    const ratio = theirs.seconds ? ` (${times(theirs, ours)} ours)` : "";
    beside.push(`${name} ${shown(theirs)}${ratio}`);
    if (name === "promptfoo") lead = (theirs.seconds ?? Infinity) / ours.seconds;
  }
  return { beside, lead };
}
