// The largest inputs, an interruption in the middle of them, and the size of an installation.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build, OURS, ROOT } from "../builds.mjs";
import { run, runWith } from "../measure.mjs";
import {
  benchmark,
  bytesUnder,
  createProject,
  draftProject,
  frostgate,
  SCRATCH,
  write,
} from "../project.mjs";
import { row } from "../table.mjs";
import { growArchive, prompt, promptProject, recordedProject, tasks } from "../workloads.mjs";

const MIB = 1024 * 1024;

export async function yaml() {
  const env = { NODE_OPTIONS: "--max-old-space-size=1024" };
  const figure = await runWith({ env }, await yamlProject(13 * MIB), "evaluate");
  row("a YAML suite of 13 MiB, with a 1 GB heap", figure, [], "a verdict", true);
}

export async function csv() {
  const rows = Array.from({ length: 1_000_001 }, (_, at) => `c${at},Question ${at},Source:\n`);
  const dir = draftProject({
    tasks: [],
    files: {
      ...prompt(""),
      "benchmarks/suite.yaml": benchmark({ tasks_file: "tasks.csv" }),
      "benchmarks/tasks.csv": `id,input,must_contain\n${rows.join("")}`,
      "benchmarks/tasks.jsonl": null,
    },
  });
  const figure = await runWith({ exit: 2 }, dir, "validate");
  if (!/1,?000,?000/.test(figure.stderr))
    throw new Error(`It was refused, but not for its length: ${figure.stderr}`);
  const isMet = figure.seconds <= 3 && !(figure.megabytes > 300);
  row("refusing 1,000,001 CSV rows", figure, [], "3 s, in 300 MB", isMet);
}

export async function signals() {
  const audited = await promptProject(10);
  await run(audited, "evaluate");
  growArchive(audited, 50_000);
  const commands = [
    [await yamlProject(4 * MIB), "evaluate"],
    [await recordedProject(50_000), "evaluate"],
    [audited, "verify"],
    [audited, "pending"],
  ];
  const waits = [];
  for (const [dir, command] of commands) {
    for (const [signal, afterMs] of [
      ["SIGINT", 500],
      ["SIGTERM", 1500],
      ["SIGTERM", 3500],
    ]) {
      rmSync(join(dir, "archive/ledger/.git/frostgate"), { recursive: true, force: true });
      const { child, done } = frostgate(dir, [command]);
      await sleep(afterMs);
      const began = performance.now();
      if (child.kill(signal)) waits.push(await done.then(() => performance.now() - began));
    }
  }
  const seconds = Math.max(...waits) / 1000;
  const beside = [`the slowest of ${waits.length} interruptions`];
  row("ending on Ctrl-C or SIGTERM", { seconds }, beside, "2 s", seconds <= 2);
}

/** Needs the npm registry. */
export async function install() {
  if (build !== OURS) return;
  const dir = write(mkdtempSync(join(SCRATCH, "install-")), { "package.json": "{}" });
  const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, stdio: "pipe" });
  npm(ROOT, "pack", "--pack-destination", dir);
  const tarball = readdirSync(dir).find((name) => name.endsWith(".tgz"));
  npm(dir, "install", "--no-audit", "--no-fund", `./${tarball}`);
  const modules = join(dir, "node_modules");
  const megabytes = bytesUnder(modules, ({ blocks }) => blocks * 512) / 1e6;
  const beside = [`${readdirSync(modules).length} folders`];
  row(
    "the installed package",
    `${Math.round(megabytes)} MB on disk`,
    beside,
    "30 MB",
    megabytes <= 30,
  );
}

/** A project whose one suite lists about `bytes` of cases inline. */
async function yamlProject(bytes) {
  const bytesPerCase = 265;
  const suite = benchmark({ tasks: tasks(Math.round(bytes / bytesPerCase)) });
  const files = { ...prompt(""), "benchmarks/suite.yaml": suite, "benchmarks/tasks.jsonl": null };
  return write(await createProject({ tasks: [], files }), prompt("Be brief."));
}
