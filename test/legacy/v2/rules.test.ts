import { expect, it } from "vitest";
import { evaluate, log, replay } from "../../../src/index.js";
import { storedProject } from "../../support/stored.js";

it("replays a revert that restored a file untested, and tests it when it is evaluated again", async () => {
  const options = { cwd: storedProject("release-2-reverts").dir };
  const reverts = (await log(options)).slice(-2);
  const verdicts: string[] = [];
  for (const { id } of reverts) expect((await replay(id, options)).differences).toEqual([]);
  for (const { id } of reverts) verdicts.push((await evaluate({ ...options, again: id })).verdict);
  expect(verdicts).toEqual(["REJECT", "PENDING_HUMAN_REVIEW"]);
});
