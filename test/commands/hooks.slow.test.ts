import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { DUMMY_KEY, HAS_AGENTS } from "../support/agents.js";
import { frozenProject, GOOD, PROMPT } from "../support/harness.js";
import { ENV, ROOT } from "../support/sandbox.js";

/** Starts the scripted model and Claude Code together, since they share a network of their own. */
const SESSION = `
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startAgentModel } from ${JSON.stringify(join(ROOT, "test/support/agent-model.mjs"))};
const turns = JSON.parse(process.argv[1]);
const model = await startAgentModel(({ turn }) => turns[turn] ?? [{ say: "I cannot." }]);
const args = ["-p", "Shorten the prompt.", "--model", "test-model", "--permission-mode", "bypassPermissions"];
const env = { ...process.env, ANTHROPIC_BASE_URL: model.url };
await once(spawn("claude", args, { env, stdio: ["ignore", "ignore", "inherit"] }), "exit");
model.close();
console.log(JSON.stringify(model.calls.map(({ turn, body }) => ({ turn, text: JSON.stringify(body.messages) }))));
`;

const edit = (script: string) => [{ shell: `sed -i '${script}' ${PROMPT}` }, { say: "Done." }];

async function session(turns: object[][]) {
  const project = await frozenProject();
  await project.json(["hooks", "install", "--claude-code"]);
  const sandbox =
    "--unshare-all --uid 1000 --die-with-parent --ro-bind / / --dev /dev --proc /proc";
  const node = [process.execPath, "--input-type=module", "-e", SESSION, JSON.stringify(turns)];
  const { outside } = project;
  const ran = spawnSync("bwrap", [...sandbox.split(" "), "--bind", outside, outside, ...node], {
    cwd: project.dir,
    encoding: "utf8",
    env: {
      ...{ ...ENV, HOME: outside, TMPDIR: outside, CLAUDE_CODE_TMPDIR: outside },
      ...{ ANTHROPIC_API_KEY: DUMMY_KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    },
  });
  expect(ran.status, ran.stderr).toBe(0);
  const verdicts = (await project.json(["log"])).map(({ verdict }) => verdict).sort();
  return { project, calls: JSON.parse(ran.stdout), verdicts };
}

it.skipIf(!HAS_AGENTS)(
  "Claude Code is told why its edit fails, and stops once it passes",
  async () => {
    const { project, calls, verdicts } = await session([
      edit("/Cite/d"),
      edit("$a Cite a source!"),
    ]);
    expect(calls.map(({ turn }) => turn)).toEqual([0, 0, 1, 1]);
    expect(calls[2].text).toMatch(/Frostgate rejects.*sourced regressed/);
    expect(project.read(PROMPT)).toBe(GOOD.replace("source.", "source!"));
    expect(verdicts).toEqual(["ACCEPT", "REJECT"]);
  },
);

it.skipIf(!HAS_AGENTS)("Claude Code may stop when it has been told and gives up", async () => {
  const { calls, verdicts } = await session([edit("/Cite/d")]);
  expect(calls.map(({ turn }) => turn)).toEqual([0, 0, 1]);
  expect(verdicts).toEqual(["REJECT"]);
});
