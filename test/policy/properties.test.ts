import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { foldRulesFor } from "../../src/commands/project/releases.js";
import { buildLock, storeLock } from "../../src/domain/lock.js";
import { nextEntry, parseEntry } from "../../src/ledger/chain.js";
import { foldEntry } from "../../src/ledger/fold.js";
import { LedgerState } from "../../src/ledger/state.js";
import { upgrade } from "../../src/legacy/index.js";
import { canonicalJson } from "../../src/platform/digest.js";
import { decide, plainSituation } from "../../src/policy/decide.js";
import { loweredQuorums, loweredSuites } from "../../src/policy/expansion/assess.js";
import { gateDifferences } from "../../src/policy/expansion/describe.js";
import { standingOf } from "../../src/policy/reviews/review.js";
import { benchmark, GATES, gate, regression } from "../support/harness.js";
import { EVALUATION, harnessOf, resultsOf } from "../support/memory.js";
import { wantOk } from "../support/stories.js";

fc.configureGlobal({ seed: 20, numRuns: 300 });

describe("the verdict", async () => {
  const files = {
    "benchmarks/quality.yaml": benchmark(wantOk(6), { minimum_passing: { pass_rate: 0.6 } }),
    "regressions/safety.yaml": regression(
      wantOk(2).map((test, at) => ({ ...test, must_pass: at === 0 })),
    ),
  };
  const [plain, gated] = [await harnessOf(files), await harnessOf({ ...files, ...GATES })];
  const scores = fc.array(fc.constantFrom(1, 1, 1, 1, 1, 1, 0, null), {
    minLength: 16,
    maxLength: 16,
  });
  const side = (all) => {
    const cases = Array.from({ length: 8 }, (_, at) => all.slice(2 * at, 2 * at + 2));
    return resultsOf({ quality: cases.slice(0, 6), safety: cases.slice(6) });
  };
  const rank = (harness, before, after) => {
    const observed = {
      target: harness.targets[0],
      subject: "a",
      baseline: side(before),
      candidate: side(after),
    };
    return ["REJECT", "PENDING_HUMAN_REVIEW", "ACCEPT"].indexOf(
      decide(plainSituation(harness, [observed])).verdict,
    );
  };

  it("is never made an ACCEPT by a result turning unknown", () => {
    fc.assert(
      fc.property(scores, scores, fc.nat(15), (before, after, at) => {
        if (rank(plain, before, after.with(at, null)) === 2)
          expect(rank(plain, before, after)).toBe(2);
      }),
      { numRuns: 3000 },
    );
  });

  it("is never spared a gate by a result turning unknown, against a known baseline", () => {
    fc.assert(
      fc.property(
        scores.map((all) => all.map(Number)),
        scores,
        fc.nat(15),
        (before, after, at) => {
          if (rank(gated, before, after.with(at, null)) === 2)
            expect(rank(gated, before, after)).toBe(2);
        },
      ),
      { numRuns: 3000 },
    );
  });

  it("is never improved by an extra gate", () => {
    fc.assert(
      fc.property(
        scores,
        scores,
        (before, after) => rank(gated, before, after) <= rank(plain, before, after),
      ),
    );
  });
});

describe("the ledger's fold", async () => {
  const TIMEOUT = 100;
  const people = ["agent", "first", "second", "third"];
  const harness = await harnessOf({ "benchmarks/quality.yaml": benchmark(wantOk(1)) });
  const base = buildLock({ harness, frozen: new Map() }, { previous: null });
  const lock = storeLock({
    ...base,
    approvers: people.map((name) => ({ name, keys: [name, `${name} spare`] })),
  });
  const action = fc.record({
    decision: fc.constantFrom("approve", "approve", "approve", "reject", "reopen"),
    who: fc.constantFrom(...people, "stranger"),
    isSpare: fc.boolean(),
    round: fc.integer({ min: 1, max: 2 }),
    clockStep: fc.integer({ min: -40, max: 70 }),
  });

  it("accepts only on two other people's approvals within one round's deadline, and then for good", () => {
    let accepted = 0;
    fc.assert(
      fc.property(fc.array(action, { maxLength: 12, size: "max" }), (actions) => {
        const state = new LedgerState(foldRulesFor);
        let clock = 1000;
        // Here a signature is simply the name of its key. Real ones are tested with the commands.
        const append = (event) => {
          const entry = nextEntry(state.head, event, clock);
          return { ...entry, problem: foldEntry(state, entry, (_message, signature) => signature) };
        };
        append({ kind: "created", archive: "a" });
        append({ kind: "lock", text: lock.text });
        const gates = [{ id: "g", approvers: 2, timeout_ms: TIMEOUT, manual: false }];
        const { digest } = append({
          ...EVALUATION,
          lock: lock.digest,
          verdict: "PENDING_HUMAN_REVIEW",
          gates,
        });
        let model = { opened: 1000, round: 1, signed: new Set(), closed: "" };
        for (const { decision, who, isSpare, round, clockStep } of actions) {
          clock += clockStep;
          const statement = canonicalJson({
            type: "frostgate-decision-v1",
            archive: "a",
            evaluation: digest,
            round,
            decision,
            gates: ["g"],
            reason: "r",
            lock: null,
          });
          const now = Date.parse(
            append({
              kind: "decision",
              approver: who,
              statement,
              signature: isSpare ? `${who} spare` : who,
            }).time,
          );
          const isLate = now >= model.opened + TIMEOUT;
          if (!model.closed && who !== "stranger" && round === model.round) {
            if (decision === "reject" && !isLate) model.closed = "REJECT";
            if (
              decision === "approve" &&
              !isLate &&
              who !== "agent" &&
              model.signed.add(who).size === 2
            )
              model.closed = "ACCEPT";
            if (decision === "reopen" && isLate && who !== "agent")
              model = { opened: now, round: round + 1, signed: new Set(), closed: "" };
          }
          const expected =
            model.closed || (now >= model.opened + TIMEOUT ? "REJECT" : "PENDING_HUMAN_REVIEW");
          expect(standingOf(state.get("review", digest.slice(0, 16)) as never, now).verdict).toBe(
            expected,
          );
        }
        accepted += Number(model.closed === "ACCEPT");
      }),
      { numRuns: 1000 },
    );
    expect(accepted).toBeGreaterThan(20);
  });

  it("reads back every line that it writes", () => {
    fc.assert(
      fc.property(fc.string({ unit: "binary" }), fc.nat(), (text, clock) => {
        const entry = nextEntry(null, { kind: "lock", text: `${text}","digest":"` }, clock);
        expect(parseEntry(entry.line, upgrade)).toEqual(entry);
      }),
    );
  });
});

it("the expansion rules refuse a next harness exactly when it asks less, and label more time", async () => {
  const standard = fc.record({
    cases: fc.uniqueArray(
      fc.record({
        id: fc.constantFrom("a", "b"),
        needles: fc.subarray(["x", "y"], { minLength: 1 }),
      }),
      { minLength: 1, selector: ({ id }) => id },
    ),
    minimum: fc.constantFrom(0.5, 0.8),
    approvers: fc.constantFrom(1, 2),
    hours: fc.constantFrom(12, 24),
  });
  const build = ({ cases, minimum, approvers, hours }) =>
    harnessOf({
      "benchmarks/quality.yaml": benchmark(
        cases.map(({ id, needles }) => ({
          id,
          checks: needles.map((needle) => ({ must_contain: needle })),
        })),
        { minimum_passing: { pass_rate: minimum } },
      ),
      "gates/g.yaml": gate("g", { when: { paths: ["x"] }, approvers, timeout: `${hours}h` }),
    });
  await fc.assert(
    fc.asyncProperty(standard, standard, async (old, next) => {
      const keeps = old.cases.every(({ id, needles }) =>
        needles.every((needle) =>
          next.cases.find((each) => each.id === id)?.needles.includes(needle),
        ),
      );
      const asksAsMuch = keeps && next.minimum >= old.minimum && next.approvers >= old.approvers;
      const [before, after] = [{ harness: await build(old) }, { harness: await build(next) }];
      const lowered = [loweredSuites, loweredQuorums].flatMap((find) => find(before, after));
      expect(lowered.length === 0).toBe(asksAsMuch);
      if (!asksAsMuch) return;
      const differences = gateDifferences(before.harness, after.harness);
      expect(differences.some(({ loosens }) => loosens)).toBe(next.hours > old.hours);
    }),
  );
});
