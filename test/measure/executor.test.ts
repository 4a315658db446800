import { expect, it } from "vitest";
import { runnerPools } from "../../src/measure/executor.js";
import { plainRequest } from "../../src/measure/runners/runner.js";
import { ObjectStore } from "../../src/platform/git/objects.js";

it("serves a prompt that was missing the last time it was asked for", async () => {
  const [pools, whole] = [runnerPools(), new ObjectStore("sha1")];
  const request = { ...plainRequest("", null), prompt: whole.put("blob", Buffer.from("Hello")) };
  const call = { key: "", role: "subject", runner: { type: "template" }, request } as const;
  const runWith = (objects) => pools(call, (runner) => runner.run(request, { objects }));
  await expect(runWith(new ObjectStore("sha1"))).rejects.toThrow("is missing");
  expect((await runWith(whole)).text).toBe("Hello");
});
