import { expect, it } from "vitest";
import { answer, nightProject, shownText } from "../../support/improving.js";
import { chat, completion, modelServer } from "../../support/model-server.js";

it("a runner's limit on answers does not cut off its proposals, and a proposer's own limit does", async () => {
  const model = await modelServer(({ system, user, body }) => {
    if (!user.includes("# Your reply")) return answer(system, user);
    const reply = `${shownText(user)}\nKnow tides.`;
    return { body: completion(reply, body.max_tokens === 5 ? "length" : "stop") };
  });
  const runner = chat(model, { max_tokens: 5 });
  const progress = async (settings: object) =>
    (await (await nightProject({ settings })).run(["improve", "--rounds", "1", "--all"])).stderr;
  expect(await progress({ runner })).toContain("Round 1 of 1: kept");
  expect(await progress({ runner, proposer: runner })).toContain("failed: it was cut off");
});
