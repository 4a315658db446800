import { describe, expect, it, vi } from "vitest";
import { night as readNight } from "../../../src/commands/improve/read.js";
import { apply, improve, replay, verify } from "../../../src/index.js";
import { signedExpansion } from "../../support/expanding.js";
import { cutShort, eventOf, forge } from "../../support/forge.js";
import { benchmark, GATES, gate, PROMPT } from "../../support/harness.js";
import {
  answer,
  editing,
  learn,
  nightProject,
  runner,
  START,
  shownText,
  topicCases,
} from "../../support/improving.js";
import { chat, modelServer } from "../../support/model-server.js";

const fates = ({ ideas }) => ideas.map(({ fate }) => fate);

describe("a night with our own proposer", () => {
  it("keeps what helps, proves the sum, and leaves it on a branch", async () => {
    const project = (await nightProject()).write({ [PROMPT]: "My unsaved work\n" });
    const questions: string[] = [];
    const edits = [
      "Know tides.",
      "Be cheerful.",
      (text) => `${text}\n\n  Be   cheerful.`,
      (text) => text.replace("Cite a source.", "Know rocks."),
      topicCases("open", 2)[1].input,
      (text) => text,
      () => {
        throw new Error("no idea");
      },
      "Know stars.",
    ];
    const head = project.git("rev-parse", "HEAD");
    let calls = 0;
    const night = await improve({
      ...{ cwd: project.dir, rounds: edits.length, propose: editing(edits, questions) },
      runner: (call) => {
        calls += 1;
        return runner(call);
      },
    });

    expect(fates(night)).toEqual([
      ...["kept", "no_gain", "repeated", "broke_test"],
      ...["copied", "unchanged", "crashed", "kept"],
    ]);
    expect(night).toMatchObject({
      ...{ verdict: "ACCEPT", rounds: 8, stopped: "rounds", calls: calls + 8 },
      start: { practice: 0, holdout: 0 },
      gain: { word: "better", delta: 0.5, suites: ["held"] },
      calls_by_use: { proposing: 8, final_test: 2 * 33 },
    });
    expect(project.git("show", `${night.branch}:${PROMPT}`)).toBe(
      `${START}Know tides.\nKnow stars.`,
    );
    expect(project.git("rev-parse", "HEAD")).toBe(head);
    expect(project.git("status", "--short")).toBe(`M ${PROMPT}`);
    expect(questions[2]).toContain("idea 2 (no gain on the holdout)");
    expect(questions.join()).not.toContain("secret");

    const cwd = project.dir;
    expect(await readNight(night.id.slice(0, 6), { cwd })).toEqual(night);
    expect(await replay(night.id, { cwd })).toMatchObject({ differences: [], regraded: true });
    project.git("checkout", PROMPT);
    project.git("merge", night.branch);
    expect(await verify({ cwd, history: true })).toMatchObject({ ok: true, problems: [] });
  });

  it("makes no branch of a gain that is too small to show", async () => {
    const project = await nightProject();
    const propose = editing(learn("tides"));
    const night = await improve({ cwd: project.dir, rounds: 1, runner, propose });
    expect(night).toMatchObject({ verdict: "REJECT", branch: null, ideas: [{ fate: "kept" }] });
    expect(night.reason).toBe("No measured improvement");
    expect(project.git("branch", "--list", "frostgate/*")).toBe("");
  });

  it("goes on past a step that needs a person, and ends in one review that names it", async () => {
    const files = {
      "gates/threshold-gate.yaml": GATES["gates/threshold-gate.yaml"],
      "gates/stars.yaml": gate("stars", { when: { diff_patterns: ["stars"] } }),
    };
    const project = await nightProject({ files });
    const propose = editing(learn("tides", "stars", "rocks"));
    const night = await improve({ cwd: project.dir, rounds: 3, runner, propose });
    expect(night.verdict).toBe("PENDING_HUMAN_REVIEW");
    expect(night.needs_person.map(({ id, rounds }) => [id, rounds]).sort()).toEqual([
      ["stars", [2]],
      ["threshold-gate", []],
    ]);
    expect(night.evaluation.rationale[1]).toBe("Round 2, which fires stars: idea 2");
    expect(project.entries().filter(({ kind }) => kind === "evaluation")).toHaveLength(1);
    expect((await project.decide("approve", night.id, "first")).id).toBe(night.evaluation.id);
    expect((await readNight(undefined, { cwd: project.dir })).verdict).toBe("ACCEPT");
    await apply(night.id.slice(0, 8), { cwd: project.dir });
    expect(project.git("diff", "main", night.branch)).toBe("");
  });

  it("splits a target that has no holdout, and counts no gain on the cases that were shown", async () => {
    const tasks = topicCases("open", 60);
    const project = await nightProject({
      target: { benchmarks: ["quality"] },
      files: {
        "benchmarks/quality.yaml": benchmark(tasks, { minimum_passing: { pass_rate: 0 } }),
        "benchmarks/held.yaml": null,
      },
    });
    const questions: string[] = [];
    const propose = editing([...learn("tides", "stars"), "a", "b", "c"], questions);
    const night = await improve({ cwd: project.dir, rounds: 5, runner, propose });
    const { practice, holdout, split } = night.cases;
    const shown = tasks.filter(({ input }) => questions.join().includes(input));
    const learnt = (some) => some.filter(({ input }) => /tides|stars/.test(input)).length;
    const fixed = night.ideas.flatMap((idea) => idea.fixed).length;
    expect([split, practice + holdout, night.verdict]).toEqual([true, 61, "ACCEPT"]);
    expect(shown.length).toBeLessThan(practice);
    expect(night.gain.differing_cases).toBe(learnt(tasks) - fixed);
    expect(await replay(night.id, { cwd: project.dir })).toMatchObject({ differences: [] });
  });

  it("leaves out a subject whose steps are not shown better, and keeps the other's", async () => {
    const project = await nightProject({ files: { "prompts/other.md": START } });
    const propose = editing(["Know tides.\nKnow stars.", "Know rocks."]);
    const night = await improve({ cwd: project.dir, rounds: 2, runner, propose });
    expect([night.verdict, ...fates(night)]).toEqual(["ACCEPT", "kept", "kept"]);
    expect(project.git("diff", "--name-only", "main", night.branch)).toBe(PROMPT);
    expect(night.notes[0]).toContain("prompts/other.md");
  });

  it("improves two strings of one file, and keeps the one that is shown better", async () => {
    const code = (a: string, b: string) =>
      `A = """${START}${a}"""\nB = """${START}${b}"""\nprint(A, B)\n`;
    const project = await nightProject({
      target: { match: ["agent.py#A", "agent.py#B"] },
      files: { "agent.py": code("", ""), [PROMPT]: null },
    });
    const propose = editing(["Know rocks.", "Know tides. Know stars."]);
    const night = await improve({ cwd: project.dir, rounds: 2, runner, propose });
    expect([night.verdict, ...fates(night)]).toEqual(["ACCEPT", "kept", "kept"]);
    project.git("merge", night.branch);
    expect(project.read("agent.py")).toBe(code("", "Know tides. Know stars.\n"));
  });

  it("does not replay a round whose fate was forged, nor take a branch for a change that failed", async () => {
    const project = await nightProject();
    const cwd = project.dir;
    const { id } = await improve({ cwd, rounds: 1, runner, propose: editing(["Be cheerful."]) });
    const [round, end] = project.entries().slice(-2).map(eventOf);
    cutShort(project, project.entries().length - 2);
    forge(project, { ...round, fate: "kept" });
    forge(project, { ...end, branch: "forged" });
    expect((await replay(id, { cwd })).differences).toEqual([
      "round 1: the rules give the fate no_gain",
    ]);
    expect((await verify({ cwd })).problems).toMatchObject([
      { message: expect.stringContaining("gives a branch to a change that did not pass") },
    ]);
  });

  it("shows no secret to its model, nor in its progress", async () => {
    const secret = "ghp_R7dk2Lq9ZxW4mB8nT1vC6yH3sJ5fA0uE2gKp";
    vi.stubEnv("DESK_TOKEN", secret);
    const cases = topicCases("open", 4).map((each) => ({
      ...each,
      input: `${secret} ${each.input}`,
    }));
    const { dir: cwd } = await nightProject({
      files: { "benchmarks/quality.yaml": benchmark(cases, { minimum_passing: { pass_rate: 0 } }) },
    });
    const seen: string[] = [];
    const onProgress = (progress) => seen.push(JSON.stringify(progress));
    await improve({ cwd, rounds: 1, runner, propose: editing(["Know tides."], seen), onProgress });
    expect(seen.join()).toContain("[redacted] Tell me");
    expect(seen.join()).not.toContain(secret);
  });

  it("hides the secrets in a subject's own text from its model, and leaves them in the file", async () => {
    const secrets = [
      "ghp_R7dk2Lq9ZxW4mB8nT1vC6yH3sJ5fA0uE2gKp",
      "ghp_M3xQ8vB1nZ6kT4wL9cY2hR7dF5sJ0aU3eG1p",
    ];
    const text = `${START}Read with ${secrets[0]}, and write with ${secrets[1]}.\n`;
    const project = await nightProject({ files: { [PROMPT]: text } });
    const questions: string[] = [];
    const propose = editing(["Know tides.", (same) => same, "Know stars."], questions);
    const night = await improve({ cwd: project.dir, rounds: 3, runner, propose });
    expect(questions.join()).not.toContain("ghp_");
    expect(fates(night)).toEqual(["kept", "unchanged", "kept"]);
    expect(project.git("show", `${night.branch}:${PROMPT}`)).toBe(
      `${text}Know tides.\nKnow stars.`,
    );
  });

  it("counts a case once when a later version of its suite repeats it", async () => {
    const project = await nightProject();
    project.write({ "more.json": JSON.stringify(topicCases("more", 1)) });
    await signedExpansion(project, ["--add-cases", "more.json", "--suite", "held"]);
    const { cases } = await improve({ cwd: project.dir, rounds: 0, runner });
    expect(cases).toMatchObject({ practice: 9, holdout: 25 });
  });

  it("keeps a file's line endings and byte order mark", async () => {
    const saved = (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
    const project = await nightProject({ files: { [PROMPT]: saved(START) } });
    const propose = editing(["Know tides.\nKnow stars."]);
    const { branch } = await improve({ cwd: project.dir, rounds: 1, runner, propose });
    project.git("merge", branch);
    expect(project.read(PROMPT)).toBe(saved(`${START}Know tides.\nKnow stars.\n`));
  });
});

describe("a night's budget", () => {
  const lessons = learn("tides", "stars", "rocks", "winds");

  async function paidProject(more: object = {}) {
    const model = await modelServer(({ system, user }) => {
      if (!system.startsWith("You improve")) return answer(system, user);
      const text = shownText(user);
      return `Idea: learn\n\`\`\`\n${text}\n${lessons.find((each) => !text.includes(each))}\n\`\`\``;
    });
    const settings = { runner: chat(model, more), attempts: 1 };
    return { model, project: await nightProject({ settings }) };
  }

  it("makes no paid call without one, and keeps enough of it for the final test", async () => {
    const { model, project } = await paidProject();
    expect(await project.json(["improve"])).toMatchObject({ error: "PAID_CALLS", exit: 2 });
    expect((await project.json(["improve", "--max-cost", "5"])).message).toContain("`price`");
    const tooSmall = await project.json(["improve", "--max-calls", "100"]);
    expect(tooSmall).toMatchObject({ exit: 1, rounds: 0, stopped: "max_calls" });
    expect(tooSmall.notes).toEqual([expect.stringContaining("at least 133 calls")]);
    expect(model.calls).toEqual([]);

    const night = await project.json(["improve", "--max-calls", "180"]);
    expect(night).toMatchObject({ exit: 0, rounds: 2, stopped: "max_calls" });
    expect(night.calls).toBe(model.calls.length);
    expect(night.calls).toBeLessThanOrEqual(180);
  });

  it("counts the calls that each night made, and no stored trial that it reused", async () => {
    const settings = { runner: { type: "function" }, attempts: 2 };
    const { dir: cwd } = await nightProject({ settings });
    let budget = 1_000;
    for (const edit of ["Know tides.", "Know stars.\nKnow rocks.", "Know stars.\nKnow rocks."]) {
      const [counted, propose] = [vi.fn(runner), editing([edit])];
      const night = await improve({ cwd, runner: counted, propose, rounds: 1, maxCalls: ++budget });
      expect(night.calls).toBe(counted.mock.calls.length + 1);
    }
  });

  it("stays within a sum of money", async () => {
    const { model, project } = await paidProject({ price: { input: 1_000, output: 1_000 } });
    const whole = await project.json(["improve", "--all", "--rounds", "1"]);
    const limit = (whole.cost / model.calls.length) * 200;
    const night = await project.json(["improve", "--max-cost", limit.toFixed(4)]);
    expect(night).toMatchObject({ exit: 0, stopped: "max_cost" });
    expect(night.cost).toBeLessThanOrEqual(limit);
  });

  it("stops once every case passes, and when the proposer has no more ideas", async () => {
    const { dir: cwd } = await nightProject();
    const idle = await improve({ cwd, for: "1h", runner, propose: editing([]) });
    expect(idle).toMatchObject({ stopped: "no_ideas", rounds: 10, branch: null });
    const done = await improve({ cwd, runner, propose: editing([lessons.join("\n")]) });
    expect(done).toMatchObject({ stopped: "perfect", rounds: 1, verdict: "ACCEPT" });
    // With no function to call, any call would throw.
    expect(await improve({ cwd })).toMatchObject({ id: done.id, branch: done.branch });
  });

  it("goes on after an interruption, and makes only the call in flight again", async () => {
    const play = async (stops: number[]) => {
      const { dir: cwd } = await nightProject({
        settings: { runner: { type: "function", deterministic: true, concurrency: 1 } },
      });
      let calls = 0;
      for (;;) {
        const stopping = new AbortController();
        const counted = (serve) => (call) => {
          if (stops.includes(++calls)) stopping.abort();
          return serve(call);
        };
        const propose = counted(editing(["Know tides.", "Be cheerful.", "Know stars."]));
        const options = { cwd, rounds: 3, signal: stopping.signal, propose };
        const night = await improve({ ...options, runner: counted(runner) }).catch((error) => {
          if (!stopping.signal.aborted) throw error;
        });
        if (night) return { night, calls, cwd };
      }
    };
    const stops = [3, 11, 30, 71, 100, 150, 190];
    const [calm, broken] = [await play([]), await play(stops)];
    expect(broken.calls).toBe(calm.calls + stops.length);
    expect(broken.night.ideas).toEqual(calm.night.ideas);
    expect(broken.night).toMatchObject({ verdict: "ACCEPT", gain: calm.night.gain });
    expect((await replay(broken.night.id, { cwd: broken.cwd })).differences).toEqual([]);
  });

  it("holds no interruption of its final test against it, however many there are", async () => {
    const play = async (every: number) => {
      const settings = { runner: { type: "function", concurrency: 1 }, attempts: 1 };
      const project = await nightProject({ settings });
      const propose = editing(["Know tides.\nKnow stars."]);
      for (let [calls, stops] = [0, 0]; ; stops += 1) {
        const stopping = new AbortController();
        const stopped = (call) => {
          const isFinal = project.entries().some(({ kind }) => kind === "run");
          // The first stops come before any answer, and the later ones amid the trials.
          if (isFinal && (++calls % every === 0 || (every < Infinity && stops < 4)))
            stopping.abort();
          return runner(call);
        };
        const options = { cwd: project.dir, rounds: 1, signal: stopping.signal, propose };
        const night = await improve({ ...options, runner: stopped }).catch((error) => {
          if (!stopping.signal.aborted) throw error;
        });
        if (night) return { night, stops, cwd: project.dir };
      }
    };
    const [calm, { night, stops, cwd }] = [await play(Infinity), await play(12)];
    expect(stops).toBeGreaterThan(8);
    expect(night).toMatchObject({ verdict: "ACCEPT", gain: calm.night.gain });
    expect((await replay(night.id, { cwd })).differences).toEqual([]);
  });
});
