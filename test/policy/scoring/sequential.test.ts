import { expect, it } from "vitest";
import { seededRandom } from "../../../perf/random.mjs";
import {
  deepest,
  detectableGain,
  isPromising,
  judge,
  nextLook,
  settledCases,
} from "../../../src/policy/scoring/sequential.js";

const ONE_LOOK = { most: 1, failures: 0 };
const cases = (count: number, baseline: (number | null)[], candidate: (number | null)[]) =>
  Array(count).fill({ baseline, candidate });
const times = (count: number, score: number) => Array(count).fill(score);

/** Runs the test to its end, on a coin for each case and side. */
function play(rates: [number, number][], random: () => number) {
  const terms = { most: 32, failures: 0 };
  const pairs = rates.map(() => ({ baseline: [], candidate: [] }));
  const nextRound = () =>
    settledCases(pairs).map((isSettled) => (isSettled ? 0 : nextLook(deepest(pairs), terms.most)));
  for (let round = times(rates.length, 1); ; round = nextRound()) {
    for (const [at, { baseline, candidate }] of pairs.entries()) {
      while (candidate.length < round[at]) {
        baseline.push(Number(random() < rates[at][0]));
        candidate.push(Number(random() < rates[at][1]));
      }
    }
    const found = judge(pairs, terms);
    if (!isPromising(found, terms) || round.every((attempts) => attempts === 0)) return found;
  }
}

it("takes six cases that move one way to show a gain or a loss", () => {
  const word = (count: number, before: number, now: number) =>
    judge([...cases(count, [before], [now]), ...cases(20, [1], [1])], ONE_LOOK).word;
  expect([word(5, 0, 1), word(6, 0, 1)]).toEqual(["no measurable change", "better"]);
  expect([word(5, 1, 0), word(6, 1, 0)]).toEqual(["no measurable change", "worse"]);
});

it("asks that a gain holds across cases, and only that a loss is real", () => {
  const rest = cases(9, times(16, 1), times(16, 1));
  const terms = { most: 32, failures: 0 };
  expect(judge([...cases(1, times(16, 0), times(16, 1)), ...rest], terms).word).toBe(
    "no measurable change",
  );
  const { word, interval } = judge([...cases(1, times(16, 1), times(16, 0)), ...rest], terms);
  expect(word).toBe("worse");
  expect(interval.high).toBeLessThan(0);
});

it("finds no gain in unknowns, on either side", () => {
  const word = (baseline, candidate) =>
    judge(cases(20, baseline, candidate), { most: 2, failures: 0 }).word;
  expect(word([1, 0], [1, 1])).toBe("better");
  expect(word([1, 0], [1, null])).toBe("no measurable change");
  expect(word([1, null], [1, 1])).toBe("no measurable change");
  expect(judge(cases(20, [null], [1]), ONE_LOOK)).toBeNull();
});

it("takes no flawless attempt for a gain over a baseline that was run further", () => {
  const pairs = cases(30, [...times(19, 1), 0], [1]);
  expect(judge(pairs, { most: 32, failures: 0 }).word).toBe("no measurable change");
});

it("makes a gain harder to show after failed tries, and a loss no harder", () => {
  const after = { most: 1, failures: 20 };
  expect(judge(cases(7, [0], [1]), ONE_LOOK).word).toBe("better");
  expect(judge(cases(7, [0], [1]), after).word).toBe("no measurable change");
  expect(judge(cases(7, [1], [0]), after).word).toBe("worse");
});

it("settles steady cases only when few others have flipped just once", () => {
  const steady = cases(30, times(4, 1), times(4, 1));
  const count = (others) => settledCases([...steady, ...others]).filter(Boolean).length;
  expect(count(cases(10, [1, 0, 1, 0], [0, 1, 1, 0]))).toBe(30);
  expect(count(cases(10, [1, 1, 1, 0], times(4, 1)))).toBe(0);
});

it.each([0.05, 0.5, 0.95])("seldom finds a change where every case stays at %s", (rate) => {
  const random = seededRandom(rate);
  const words = Array.from({ length: 300 }, () => play(Array(20).fill([rate, rate]), random).word);
  expect(words.filter((word) => word === "better").length).toBeLessThanOrEqual(15);
  expect(words.filter((word) => word === "worse").length).toBeLessThanOrEqual(9);
});

it("shows most gains of the size that it says it can, and covers them with its interval", () => {
  const random = seededRandom(7);
  const gain = detectableGain(30, 0.5, { most: 32, failures: 0 });
  const rates = Array.from({ length: 30 }, (_, at) => [0.4, 0.4 + (at % 2) * 2 * gain]);
  const runs = Array.from({ length: 100 }, () => play(rates, random));
  expect(runs.filter(({ word }) => word === "better").length).toBeGreaterThanOrEqual(70);
  const covers = runs.filter(({ interval }) => interval.low <= gain && gain <= interval.high);
  expect(covers.length).toBeGreaterThanOrEqual(90);
});
