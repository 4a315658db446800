import { expect, it } from "vitest";
import { frozenProject, GOOD, PROMPT } from "../support/harness.js";
import { chat, modelServer } from "../support/model-server.js";
import { BETTER, only, propose, scripted, wantOk } from "../support/stories.js";

async function paid(cases: number, settings = {}) {
  const model = await modelServer(() => "ok");
  const project = await frozenProject({
    ...only(wantOk(cases)),
    settings: { runner: chat(model, { concurrency: 8 }), ...settings },
  });
  return { model, project: project.write({ [PROMPT]: BETTER }) };
}

it("refuses paid calls without --all, and says how many they would be", async () => {
  const { model, project } = await paid(5, { attempts: 3 });
  expect(await project.evaluate()).toMatchObject({
    exit: 2,
    message: "This would make 30 paid calls.",
  });
  expect(await project.json(["try"])).toMatchObject({
    exit: 2,
    message: "This would make 15 paid calls.",
  });
  expect((await project.json(["doctor"])).error).toBe("PAID_CALLS");
  expect([model.calls, project.entries()]).toEqual([[], []]);
  expect([(await project.json(["try", "--case", "c2"])).exit, model.calls.length]).toEqual([0, 3]);
});

it("runs no paid command without its key, so that no such failure stands as a result", async () => {
  const project = await scripted('console.log("ok")', only(wantOk(1)), {
    paid: true,
    env: ["AGENT_KEY"],
  });
  expect((await propose(project, BETTER)).error).toBe("PAID_CALLS");
  expect((await project.evaluate("--all")).hint).toContain("Set AGENT_KEY");
  expect(
    (await project.json(["evaluate", "--all"], { env: { AGENT_KEY: "a-long-secret" } })).verdict,
  ).toBe("ACCEPT");
});

it("runs a free command without its key only when that is set to nothing", async () => {
  const project = await scripted('console.log("ok")', only(wantOk(1)), {
    env: ["AGENT_TOKEN", "MAX_TOKENS"],
  });
  expect((await propose(project, BETTER)).hint).toContain("Set AGENT_TOKEN");
  expect((await project.json(["evaluate"], { env: { AGENT_TOKEN: "" } })).verdict).toBe("ACCEPT");
});

it("never goes past max_calls", async () => {
  const { model, project } = await paid(5, { max_calls: 9 });
  expect((await project.evaluate("--all")).message).toContain("10 paid calls, and max_calls is 9");
  expect(model.calls).toEqual([]);
});

it("measures a baseline once and then only checks it, and an applied candidate is the next baseline", async () => {
  const { model, project } = await paid(30);
  await project.evaluate("--all");
  await project.json(["apply", (await propose(project, `${GOOD}Second.\n`, "--all")).id]);
  await propose(project, `${GOOD}Third.\n`, "--all");
  expect(model.calls).toHaveLength(4 * 30 + 2 * 10);
});
