import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { withMutex } from "../../src/platform/mutex.js";
import { temporary } from "../support/sandbox.js";

it("serves one process's requests in order, past one that fails and one that gives up", async () => {
  const [folder, events, cancel] = [temporary(), [] as string[], new AbortController()];
  const request = (name: string, signal?: AbortSignal) =>
    withMutex(join(folder, "lock"), { signal }, async () => {
      events.push(`${name} in`);
      cancel.abort();
      await nextTurn();
      events.push(`${name} out`);
      if (name === "failing") throw new Error(name);
    });
  const ends = await Promise.allSettled([
    request("failing"),
    request("cancelled", cancel.signal),
    request("last"),
  ]);
  expect(events).toEqual(["failing in", "failing out", "last in", "last out"]);
  expect(ends.map(({ status }) => status)).toEqual(["rejected", "rejected", "fulfilled"]);
  expect(readdirSync(folder)).toEqual([]);
});
