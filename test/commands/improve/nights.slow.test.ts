// Whole nights with real agents, real kills and no sandbox, and what the rules achieve over many.
import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { seededRandom } from "../../../perf/random.mjs";
import { improve, replay, verify } from "../../../src/index.js";
import { findProgram } from "../../../src/platform/sandbox/bubblewrap.js";
import { AGENTS, agent, agentModel, DUMMY_KEY, HAS_AGENTS } from "../../support/agents.js";
import { PROMPT } from "../../support/harness.js";
import { better, improveNights, runNights } from "../../support/improve-nights.js";
import {
  answer,
  editing,
  learn,
  nightProject,
  runner,
  START,
  shownText,
} from "../../support/improving.js";
import { chat, failing, modelServer } from "../../support/model-server.js";
import { temporary } from "../../support/sandbox.js";

vi.setConfig({ testTimeout: 300_000 });

/** One model answers the cases and proposes. Its second idea does nothing. */
async function modelProject(concurrency: number) {
  const ideas = ["Know tides.", "Be cheerful.", ...learn("stars", "rocks")];
  const model = await modelServer(({ system, user }) => {
    if (!system.startsWith("You improve")) return answer(system, user);
    const idea = ideas.find((each) => !user.includes(each));
    return `Idea: ${idea}\n\`\`\`\n${shownText(user)}\n${idea}\n\`\`\``;
  });
  const settings = { runner: chat(model, { concurrency }), attempts: undefined };
  return { model, project: await nightProject({ settings }) };
}

it.skipIf(!HAS_AGENTS).each(AGENTS)("%s proposes, with the brief and `try`", async (type) => {
  const model = await agentModel(() => [
    { shell: `grep -c open0 "$FROSTGATE_BRIEF" | sed 's/^/rows=/'` },
    { shell: `printf 'Know tides.\\nKnow stars.\\n' >> ${PROMPT}; echo x > harness.yaml` },
    { shell: "frostgate try; env" },
    { say: "I added two rules." },
  ]);
  const project = await nightProject({ settings: { proposer: agent(type, model) } });
  const night = await improve({ cwd: project.dir, rounds: 1, all: true, runner });
  expect(night).toMatchObject({ verdict: "ACCEPT", proposer: expect.stringContaining(type) });
  expect(night.ideas).toMatchObject([
    { fate: "kept", summary: "I added two rules.", refused: [{ path: "harness.yaml" }] },
  ]);
  expect(project.git("show", `${night.branch}:${PROMPT}`)).toBe(`${START}Know tides.\nKnow stars.`);
  const { text } = model.calls.at(-1);
  for (const seen of ["rows=1", "5 of 9 passed"]) expect(text).toContain(seen);
  for (const unseen of [DUMMY_KEY, "secret fact"]) expect(text).not.toContain(unseen);
});

it("ends the same after kills at random points, and repeats only the calls in flight", async () => {
  const args = ["improve", "--rounds", "4", "--max-calls", "5000", "--format", "json"];
  const [calm, broken] = [await modelProject(2), await modelProject(2)];
  const expected = (await calm.project.run(args)).json;
  const { model, project } = broken;
  const [serve, random] = [model.answer, seededRandom("kills")];
  let kills = 0;
  for (; ; kills += 1) {
    const { child, done } = project.start(args);
    const at = model.calls.length + 1 + Math.floor(60 * random());
    // Some kills come with a call in flight, and some while results are being recorded.
    const delay = kills % 2 === 0 ? 0 : 150 * random();
    model.answer = (call) => {
      if (call.number === at) setTimeout(() => child.kill("SIGKILL"), delay);
      return serve(call);
    };
    const { code, stdout } = await done;
    if (code === null) continue;
    const night = JSON.parse(stdout);
    expect(night).toMatchObject({ verdict: "ACCEPT", rounds: 4, ideas: expected.ideas });
    expect(night.gain.delta).toBe(expected.gain.delta);
    expect(project.git("branch", "--list", "frostgate/*")).toBe(night.branch);
    expect(await project.json(["verify"])).toMatchObject({ ok: true });
    expect(await project.json(["replay", night.id])).toMatchObject({ differences: [] });
    break;
  }
  expect(kills).toBeGreaterThan(3);
  expect(model.calls.length - calm.model.calls.length).toBeLessThanOrEqual(2 * kills);
});

it("chooses the same steps among noisy ones, wherever it is interrupted", async () => {
  const play = async (every: number) => {
    const settings = { runner: { type: "function" }, attempts: undefined };
    const project = await nightProject({ settings });
    const propose = editing(["Be cheerful.", "Know tides.", "Be calm.", "Be brief."]);
    for (let calls = 0; ; ) {
      const stopping = new AbortController();
      const isChoosing = () => !project.entries().some(({ kind }) => kind === "run");
      const noisy = ({ prompt, input, attempt }) => {
        if (++calls % every === 0 && isChoosing()) stopping.abort();
        const isLucky = seededRandom(`${prompt} ${input} ${attempt}`)() < 0.4;
        return isLucky ? "right sourced" : answer(prompt, input);
      };
      const options = { cwd: project.dir, rounds: 4, signal: stopping.signal, propose };
      const night = await improve({ ...options, runner: noisy }).catch((error) => {
        if (!stopping.signal.aborted) throw error;
      });
      if (night) return night;
    }
  };
  const [calm, broken] = [await play(Infinity), await play(43)];
  expect(calm.calls_by_use.choosing).toBeGreaterThan(400);
  expect(broken).toMatchObject({ ideas: calm.ideas, gain: calm.gain, calls: calm.calls });
});

it("loses one round to a model that hangs or is down, and stops if it stays down", async () => {
  const replies = [
    `${START}Know tides.`,
    () => undefined,
    failing(500),
    `${START}Know tides.\nKnow stars.`,
  ];
  const model = await modelServer(({ number }) => replies[number - 1] ?? failing(500));
  const project = await nightProject({ settings: { proposer: chat(model, { max_retries: 0 }) } });
  const options = { cwd: project.dir, runner, all: true, timeout: "4s" };
  await expect(improve({ ...options, rounds: 9 })).rejects.toMatchObject({
    code: "RUNNER_FAILED",
  });
  const night = await improve({ ...options, rounds: 0 });
  expect(night.ideas.map(({ fate }) => fate).join()).toBe(
    "kept,timed_out,crashed,kept,crashed,crashed,crashed",
  );
  expect(night.verdict).toBe("ACCEPT");
});

it("is verified and replayed from another clone of a shared archive", async () => {
  const remote = temporary();
  execFileSync("git", ["init", "--quiet", "--bare", remote]);
  const project = await nightProject({ settings: { archive: { remote } } });
  const propose = editing(["Know tides.", "Be cheerful.", "Know stars."]);
  const { id, verdict } = await improve({ cwd: project.dir, rounds: 3, runner, propose });
  const cwd = join(project.outside, "clone");
  project.git("clone", "--quiet", ".", cwd);
  expect(verdict).toBe("ACCEPT");
  expect(await replay(id, { cwd })).toMatchObject({ differences: [], regraded: true });
  expect((await verify({ cwd })).problems).toEqual([]);
});

it("runs only our own proposer where there is no sandbox", async () => {
  const { project } = await modelProject(4);
  const PATH = temporary();
  for (const name of ["git", "ssh-keygen", "sh"]) symlinkSync(findProgram(name), join(PATH, name));
  const args = ["improve", "--all", "--rounds", "3"];
  const refused = await project.run([...args, "--", "sh", "-c", "true"], { env: { PATH } });
  expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining("only inside")]);
  expect(project.entries()).toEqual([]);
  expect(await project.json(args, { env: { PATH } })).toMatchObject({ exit: 0 });
});

describe("over simulated nights (`npm run perf -- --only improve` runs more)", () => {
  it("keeps most of the gain, within the calls, and says truly how much", async () => {
    const { kept, calls, covered } = await improveNights({ holdout: 100 }, 40);
    expect(kept).toBeGreaterThanOrEqual(0.85);
    expect(calls).toBeLessThanOrEqual(10_000);
    expect(covered).toBeGreaterThanOrEqual(0.9);
  });

  it.each([false, true])(
    "seldom makes a branch when nothing helps (repeats: %s)",
    async (repeats) => {
      const { branches } = await improveNights(
        { holdout: 100, mix: "none", repeats, idle: repeats },
        60,
      );
      expect(branches).toBeLessThanOrEqual(0.05);
    },
  );

  it("keeps more of many small gains than a test of each does", async () => {
    const shape = { holdout: 100, mix: "small" } as const;
    const [ours, each] = [await improveNights(shape, 15), await runNights(better, shape, 15)];
    expect(ours.kept).toBeGreaterThan(each.kept);
  });
});
