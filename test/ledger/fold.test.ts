import { expect, it } from "vitest";
import { foldRulesFor } from "../../src/commands/project/releases.js";
import { buildLock, storeLock } from "../../src/domain/lock.js";
import { nextEntry } from "../../src/ledger/chain.js";
import { foldEntry } from "../../src/ledger/fold.js";
import { LedgerState } from "../../src/ledger/state.js";
import { benchmark } from "../support/harness.js";
import { EVALUATION, harnessOf } from "../support/memory.js";
import { wantOk } from "../support/stories.js";

it.each([
  ["has gates that contradict", { verdict: "PENDING_HUMAN_REVIEW" }],
  ["accepts an expansion", { verdict: "ACCEPT", type: "expansion" }],
  ["keeps approvals", { verdict: "ACCEPT", keeps: { review: "none", gates: [] } }],
  ["carries over a review", { verdict: "ACCEPT", carries: { review: "none", gates: [] } }],
])("moves only the head for an evaluation that is refused since it %s", async (why, fields) => {
  const harness = await harnessOf({ "benchmarks/quality.yaml": benchmark(wantOk(1)) });
  const lock = storeLock(buildLock({ harness, frozen: new Map() }, { previous: null }));
  const rows = new Map();
  const state = new LedgerState(foldRulesFor, rows);
  const append = (event) => foldEntry(state, nextEntry(state.head, event, 1000));
  append({ kind: "created", archive: "a" });
  append({ kind: "lock", text: lock.text });
  const before = structuredClone(rows);

  const subjects = [{ subject: "a.md", candidate: { batches: [{ outputs: "digest" }] } }];
  const refusal = append({ ...EVALUATION, lock: lock.digest, subjects, ...fields });
  expect(refusal?.message).toContain(why);
  expect(rows).toEqual(before.set("head/", state.head));
});
