// One night of `improve` beside GEPA, on a live model: node test/live/ifeval.mjs TASKS.jsonl
// It needs a build, and what .ci/run installs. docs/statistics.md has the result.
//
// TASKS.jsonl has 270 of IFEval's prompts, as cases with `id`, `input` and `checks`. Those that fit a
// short answer are ordered by a digest of their ids. `improve` has the first 8 for practice and 16 as
// its holdout, GEPA has all 24, and the next 40 are unseen. The model, at 8 bits behind llama.cpp, both
// answers and proposes. Answers get one attempt at temperature 0, and one that is cut off fails, so
// the task is largely to be brief.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { freeze, improve, tryCases } from "../../dist/index.js";
import { MODEL, startModel, TOOLS } from "./server.mjs";

const [CALLS, PRACTICE, HOLDOUT, UNSEEN] = [150, 8, 16, 40];
const ANSWER_TOKENS = 48;
/** So small a model never ends a free proposal. This grammar holds it to one fenced line. */
const ONE_LINE = 'root ::= "```\\n" [^`\\n]{20,200} "\\n```"';
const [PROMPT, START] = ["prompt.md", "You are a helpful assistant.\n"];

const own = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const home = mkdtempSync(join(tmpdir(), "frostgate-live-"));
const digest = ({ id }) => createHash("sha256").update(id).digest("hex");

/** A short answer cannot repeat the request, or reach a length. */
const fitsShortAnswer = ({ input, checks }) =>
  input.length <= 200 &&
  !checks.some((each) => each.starts_with || (each.count?.of && each.count.min));

const tasks = readFileSync(process.argv[2], "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .filter(fitsShortAnswer)
  .sort((a, b) => digest(a).localeCompare(digest(b)));
const [practice, holdout, unseen] = [PRACTICE, HOLDOUT, UNSEEN].map((n) => tasks.splice(0, n));

const model = await startModel("--ctx-size", "4096");

// Both optimisers propose through this, so that both get the same grammar.
const proposing = createServer(async (request, response) => {
  const body = JSON.stringify({ ...(await json(request)), grammar: ONE_LINE });
  const reply = await fetch(`${model.url}/chat/completions`, { method: "POST", body });
  response.writeHead(reply.status, { "content-type": "application/json" }).end(await reply.text());
}).listen(0, "127.0.0.1");
await once(proposing, "listening");
const proposingUrl = `http://127.0.0.1:${proposing.address().port}/v1`;

const chat = { type: "openai", model: MODEL, base_url: model.url, concurrency: 1, timeout: "10m" };

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  const text = typeof content === "string" ? content : JSON.stringify(content);
  writeFileSync(path, text, { mode: 0o755 });
}

async function project(name, suites) {
  const cwd = join(home, name);
  const runner = { ...chat, max_tokens: ANSWER_TOKENS, temperature: 0 };
  const targets = [{ name: "prompt", match: [PROMPT], benchmarks: Object.keys(suites) }];
  const proposer = { ...chat, base_url: proposingUrl };
  const harness = { version: "1.0.0", runner, proposer, attempts: 1, targets };
  write(join(cwd, "harness.yaml"), { harness });
  write(join(cwd, PROMPT), START);
  for (const [id, cases] of Object.entries(suites)) {
    const suite = { id, version: "1.0.0", frozen: true, holdout: id === "holdout", tasks: cases };
    const benchmark = { ...suite, minimum_passing: { pass_rate: 0 } };
    write(join(cwd, "benchmarks", `${id}.yaml`), { benchmark });
  }
  const git = (line) => execFileSync("git", line.split(" "), { cwd });
  for (const line of ["init -qb main", "config user.name live", "config user.email live@localhost"])
    git(line);
  await freeze({ cwd });
  git("add --all");
  git("commit -qm Start");
  return cwd;
}

async function runNight() {
  const cwd = await project("night", { practice, holdout });
  const onProgress = ({ text }) => text && console.log(text);
  const { verdict, reason, stopped, branch } = await improve({ cwd, maxCalls: CALLS, onProgress });
  console.log(`${verdict}: ${reason}. Stopped: ${stopped}`);
  return branch === null
    ? START
    : String(execFileSync("git", ["show", `${branch}:${PROMPT}`], { cwd }));
}

/** The example as it stands, except that its result is taken as it is, with no gate. */
async function runGepa() {
  const cwd = await project("gepa", { practice: [...practice, ...holdout] });
  const command = `"${process.execPath}" "${own("dist/frostgate.cjs")}" "$@"`;
  const script = `#!/bin/sh\nif [ "$1" = evaluate ]; then cat > ../best.json; else ${command}; fi\n`;
  write(join(home, "bin/frostgate"), script);
  // Its limit leaves out its reflections, and it ends the step that passes the limit.
  const args = [own("examples/gepa/optimize.py"), PROMPT, `openai/${MODEL}`, `${CALLS - 20}`];
  const env = {
    PATH: `${home}/bin:${process.env.PATH}`,
    OPENAI_BASE_URL: proposingUrl,
    OPENAI_API_KEY: "no-key-is-needed",
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
  };
  await once(
    spawn(join(TOOLS, "gepa/bin/python"), ["-u", ...args], { cwd, env, stdio: "inherit" }),
    "exit",
  );
  return JSON.parse(readFileSync(join(home, "best.json"), "utf8")).files[PROMPT];
}

try {
  console.log(`The repositories are in ${home}`);
  const cwd = await project("unseen", { unseen });
  const scored = new Map();
  for (const [name, find] of Object.entries({
    improve: runNight,
    GEPA: runGepa,
    start: () => START,
  })) {
    const before = model.calls;
    const text = await find();
    const calls = model.calls - before;
    if (!scored.has(text))
      scored.set(text, await tryCases({ cwd, files: { [PROMPT]: text }, all: true }));
    const { rows } = scored.get(text);
    const passed = rows.filter(({ pass }) => pass).map((row) => row.case);
    const cutOff = rows.filter(({ reasons }) => reasons.join().includes("cut off")).length;
    console.log(JSON.stringify({ name, calls, text, passed, cutOff, of: rows.length }));
  }
} finally {
  model.stop();
  proposing.close().closeAllConnections();
}
