import { readdirSync } from "node:fs";
import { Redis } from "ioredis";
import { describe, expect, it, onTestFinished } from "vitest";
import { runWorker } from "../../../src/index.js";
import { Connection, QUEUE, resultKey } from "../../../src/measure/queue/connection.js";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import { freePort, HAS_REDIS, redisServer } from "../../support/redis.js";
import { Sandbox } from "../../support/sandbox.js";
import { BETTER, only, scripted, until, wantOk } from "../../support/stories.js";

/** A worker in an empty folder, with a key of its own. */
async function startWorker(url: string, name: string, args: string[] = [], env = {}) {
  const home = new Sandbox();
  const run = home.start(["worker", "--queue", url, ...args], {
    env: { MODEL_KEY: `key-of-${name}`, ...env },
  });
  onTestFinished(() => void run.child.kill("SIGKILL"));
  await new Promise((ready) =>
    run.child.stderr?.on("data", (text) => text.includes("Taking jobs") && ready(true)),
  );
  return { ...run, home };
}

async function withModel(cases: number) {
  const model = await modelServer(({ system, user }) =>
    Number(user.slice(1)) % (system === GOOD ? 7 : 9) ? "ok" : "no",
  );
  const runner = chat(model, { api_key_env: "MODEL_KEY", concurrency: 2 });
  const create = async () =>
    (await frozenProject({ ...only(wantOk(cases)), settings: { runner } })).write({
      [PROMPT]: BETTER,
    });
  const keys = () => new Set(model.calls.map(({ headers }) => headers.authorization));
  return { model, create, keys };
}

const outcome = ({ verdict, benchmarks, improvement_delta, usage }) => ({
  verdict,
  benchmarks,
  improvement_delta,
  usage,
});

describe.skipIf(!HAS_REDIS)("workers on Redis", () => {
  it("give the results of one process, with their own keys, also when one is killed mid-run", async () => {
    const [{ url }, { model, create, keys }] = [await redisServer(), await withModel(60)];
    const alone = await (await create()).json(["evaluate", "--all"], {
      env: { MODEL_KEY: "key-of-evaluator" },
    });
    const workers = await Promise.all(["a", "b", "c"].map((name) => startWorker(url, name)));
    const { answer } = model;
    model.calls.length = 0;
    model.answer = async (call) => {
      await until(() => keys().size === 3);
      if (call.headers.authorization !== "Bearer key-of-a") return answer(call);
      workers[0].child.kill("SIGKILL");
      return () => undefined;
    };
    const project = await create();
    expect(outcome(await project.evaluate("--all", "--queue", url))).toEqual(outcome(alone));
    expect([alone.verdict, alone.usage.calls]).toEqual(["ACCEPT", 120]);
    expect(model.calls.length).toBeGreaterThan(120);
    expect(model.calls.length).toBeLessThanOrEqual(122);
    expect((await project.json(["verify"])).exit).toBe(0);
    workers[1].child.kill("SIGTERM");
    expect([(await workers[1].done).code, readdirSync(workers[1].home.dir)]).toEqual([0, []]);
  });

  it("run the rounds of a change that must be better", async () => {
    const { url } = await redisServer();
    const model = await modelServer(({ system, user }) =>
      system === GOOD && Number(user.slice(1)) <= 8 ? "no" : "ok",
    );
    const project = await frozenProject({
      ...only(wantOk(12), { minimum_passing: { pass_rate: 0.2 } }),
      settings: { runner: chat(model, { api_key_env: "MODEL_KEY" }), attempts: "auto" },
    });
    await startWorker(url, "a");
    const result = await project
      .write({ [PROMPT]: BETTER })
      .evaluate("--better", "--all", "--queue", url);
    expect(result.improvement_delta.word).toBe("better");
    expect(result.benchmarks.quality.metrics[0].attempts.candidate).toBeGreaterThan(1);
    expect((await project.json(["replay", result.id])).differences).toEqual([]);
  });

  it("run a command, a check script and a judge on content that they get by digest", async () => {
    const { url } = await redisServer();
    const story = only([
      {
        id: "a",
        files: ["n.txt"],
        checks: [
          { must_contain: ["plain words", "seven"] },
          { command: ["sh", "c.sh"] },
          { judge: "Fine" },
        ],
      },
    ]);
    const project = await scripted(
      'console.log(prompt, fs.readFileSync("n.txt", "utf8"), process.env.MODEL_KEY === "key-of-a" ? "worker" : "")',
      {
        ...story,
        settings: { judge: { type: "command", command: ["sh", "judge.sh"] } },
        files: {
          ...story.files,
          "benchmarks/n.txt": "seven",
          "benchmarks/c.sh": "grep -q worker",
          "judge.sh": `echo '{"verdict":"yes"}'`,
        },
      },
      { env: ["MODEL_KEY"] },
    );
    await startWorker(url, "a");
    expect(
      (await project.write({ [PROMPT]: BETTER }).evaluate("--queue", url)).benchmarks.quality.cases,
    ).toMatchObject([{ baseline: false, pass: true }]);
  });

  it("give no verdict while Redis is down, and the run resumes afterwards", async () => {
    const [redis, { model, create }] = [await redisServer(), await withModel(60)];
    const [project, { answer }] = [await create(), model];
    const journals = "archive/ledger/.git/frostgate/journals";
    const journaled = () =>
      readdirSync(project.path(journals))
        .map((name) => project.read(`${journals}/${name}`))
        .join("")
        .match(/^\["/gm)?.length ?? 0;
    await startWorker(redis.url, "a");
    model.answer = async (call) => {
      if (call.number === 60) await until(() => journaled() >= 55).then(redis.stop);
      else if (call.number > 60 && journaled() < 55) await until(() => journaled() >= 55);
      return answer(call);
    };
    for (const _when of ["mid-run", "at the start"]) {
      expect(await project.evaluate("--all", "--queue", redis.url)).toMatchObject({
        exit: 2,
        error: "QUEUE_UNREACHABLE",
      });
    }
    const [before, kept] = [model.calls.length, journaled()];
    model.answer = answer;
    await redis.start();
    expect(await project.evaluate("--all", "--queue", redis.url)).toMatchObject({
      verdict: "ACCEPT",
      usage: { calls: 120 },
    });
    expect(model.calls.length - before).toBeLessThanOrEqual(120 - kept + 2);
  });

  it("report their own failure as no verdict, and go on working", async () => {
    const [{ url }, { model, create }] = [await redisServer(), await withModel(8)];
    const [project, { answer }] = [await create(), model];
    await startWorker(url, "a");
    model.answer = () => ({ status: 401, body: {} });
    expect(await project.evaluate("--all", "--queue", url)).toMatchObject({
      exit: 2,
      message: expect.stringMatching(/^On a worker: .* 401/),
    });
    model.answer = answer;
    expect((await project.evaluate("--all", "--queue", url)).benchmarks.quality.passed).toBe(8);
  });

  it("share one rate limit, whichever of them set it", async () => {
    const [{ url }, { model, create }] = [await redisServer(), await withModel(10)];
    await Promise.all([startWorker(url, "a", ["--rate-limit", "5/hour"]), startWorker(url, "b")]);
    const run = (await create()).start(["evaluate", "--all", "--queue", url]);
    // Starting a third worker gives a sixth call every chance to slip through.
    await until(() => model.calls.length >= 5);
    await startWorker(url, "c");
    run.child.kill("SIGINT");
    expect([(await run.done).code, model.calls.length]).toEqual([2, 5]);
  });

  it("leave nothing readable in Redis, and a result that someone else posts there is refused", async () => {
    const [{ url }, { model, create }] = [await redisServer(), await withModel(1)];
    const [project, redis] = [await create(), new Redis(url)];
    onTestFinished(() => redis.disconnect());
    const run = project.start(["evaluate", "--all", "--queue", url, "--format", "json"]);
    const waiting = () => redis.lrange(`bull:${QUEUE}:wait`, 0, -1);
    await until(async () => (await waiting()).length === 2);
    const dumps = await Promise.all(
      (await redis.keys("frostgate:object:*")).map((key) => redis.get(key)),
    );
    const [id] = await waiting();
    const job = await redis.hget(`bull:${QUEUE}:${id}`, "data");
    expect([dumps.length, [job, ...dumps].join()]).toEqual([
      2,
      expect.not.stringMatching(/Be brief|"input"/),
    ]);

    const forged = { transcript: { ending: "answered", text: "ok" }, secrets: [] };
    await redis.set(resultKey(id), new Connection(redis, "", "a guess").pack("result", id, forged));
    await redis.xadd(
      `bull:${QUEUE}:events`,
      "*",
      "event",
      "completed",
      "jobId",
      id,
      "returnvalue",
      "null",
    );
    expect((await run.done).json.message).toContain("not sealed");
    await startWorker(url, "a");
    expect((await project.evaluate("--all", "--queue", url)).verdict).toBe("ACCEPT");
    expect(model.calls).toHaveLength(2);
  });

  it("run no job that was sealed with another key", async () => {
    const [{ url }, { model, create }] = [await redisServer(), await withModel(1)];
    await startWorker(url, "a", [], { FROSTGATE_QUEUE_KEY: "a".repeat(32) });
    const evaluate = async (letter: string) =>
      (await create()).json(["evaluate", "--all", "--queue", url], {
        env: { FROSTGATE_QUEUE_KEY: letter.repeat(32) },
        built: true,
      });
    expect([(await evaluate("b")).hint, model.calls]).toEqual([
      expect.stringContaining("FROSTGATE_QUEUE_KEY"),
      [],
    ]);
    expect((await evaluate("a")).verdict).toBe("ACCEPT");
  });

  it("count what they spend on one proposal over all its runs", async () => {
    const [{ url }, model] = [await redisServer(), await modelServer(() => "ok")];
    // One call costs a dollar, and a verdict takes four.
    const runner = chat(model, { concurrency: 1, price: { input: 0, output: 1e6 / 3 } });
    const project = await frozenProject({
      ...only(wantOk(2)),
      settings: { runner, max_cost: 1.5 },
    });
    await startWorker(url, "a");
    project.write({ [PROMPT]: BETTER });
    for (const where of [["--queue", url], ["--queue", url], []])
      expect((await project.evaluate("--all", ...where)).error).toBe("PAID_CALLS");
    expect(model.calls).toHaveLength(2);
  });

  it("refuse a Redis Cluster, and say why", async () => {
    // Its second port would otherwise be 10,000 above the first, which may be no port at all.
    const { url } = await redisServer(
      "--cluster-enabled",
      "yes",
      "--cluster-port",
      `${await freePort()}`,
    );
    const signal = new AbortController().signal;
    await expect(runWorker({ queue: url, signal })).rejects.toThrow("is a Redis Cluster");
  });

  it("are asked for when none is connected, and need the password", async () => {
    const [{ url }, { create }] = [
      await redisServer("--requirepass", "open sesame"),
      await withModel(2),
    ];
    const [project, env] = [await create(), { FROSTGATE_QUEUE_PASSWORD: "open sesame" }];
    const refused = await project.run([
      "evaluate",
      "--all",
      "--queue",
      url.replace("//", "//:wrong-word@"),
    ]);
    expect([refused.code, refused.stderr.includes("wrong-word"), refused.stderr]).toEqual([
      2,
      false,
      expect.stringContaining("FROSTGATE_QUEUE_PASSWORD"),
    ]);
    const run = project.start(["evaluate", "--all", "--queue", url], { env });
    await new Promise((told) =>
      run.child.stderr?.on("data", (text) => text.includes("No worker is connected") && told(true)),
    );
    await startWorker(url, "a", [], env);
    expect((await run.done).code).toBe(0);
  });
});

it.each([
  [["--queue", "redis://redis.invalid:6379"], "FROSTGATE_QUEUE_PASSWORD"],
  [["--queue", "rediss://127.0.0.1.invalid"], "FROSTGATE_QUEUE_PASSWORD"],
  [["--queue", "redis://:a-password@redis.invalid"], "FROSTGATE_QUEUE_KEY"],
  [["--queue", "localhost"], "redis://HOST:PORT"],
  [["--queue", "redis://127.0.0.1", "--rate-limit", "fast"], "600/minute"],
])("worker refuses %j before it connects", async (args, advice) => {
  expect(await new Sandbox().run(["worker", ...args], { built: true })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(advice),
  });
});

it("evaluate refuses a Redis elsewhere that has no password, before it connects", async () => {
  const project = (await frozenProject()).write({ [PROMPT]: BETTER });
  const args = ["evaluate", "--queue", "redis://redis.invalid"];
  expect(await project.json(args, { built: true })).toMatchObject({
    error: "USAGE",
    message: expect.stringContaining("no password"),
  });
});
