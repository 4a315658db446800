// A night of edits whose true effects are known, and the rules that might choose among them.
// A case's pass rate is the logistic of its difficulty plus the effects of the edits that are on.

import { seededRandom } from "../../perf/random.mjs";
import { harnessOf } from "./memory.js";
import { Simulation } from "./simulation.js";

export interface Shape {
  holdout: number;
  /** The mean and the standard deviation of a case's difficulty, in logits. */
  difficulty?: [number, number];
  /** Each attempt gets a score in tenths, in place of a pass or a failure. */
  graded?: boolean;
  edits?: number;
  /** No edit changes anything. */
  idle?: boolean;
  /** `none`: no edit helps. `small`: four in ten do, each by too little to show. */
  mix?: "none" | "small";
}

export const PRACTICE = 40;
/** Cases that no rule sees. The truth is the mean rate on them. */
const FURTHER = 2_000;

const logistic = (logit: number) => 1 / (1 + Math.exp(-logit));
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
export const withEdit = (logits: number[], effects: number[]) =>
  logits.map((logit, at) => logit + effects[at]);

function normal(random: () => number) {
  return Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
}

export function drawNight(seed: number, shape: Shape) {
  const { holdout, difficulty: [centre, spread] = [-0.5, 2], edits: count = 30 } = shape;
  const random = seededRandom(`night ${seed}`);
  const start = Array.from(
    { length: PRACTICE + holdout + FURTHER },
    () => centre + spread * normal(random),
  );
  const edits = Array.from({ length: count }, () => {
    if (shape.idle) return { kind: "neutral", effects: start.map(() => 0) };
    const [draw, size] = [random(), random()];
    const kind = kindOf(draw, shape);
    const mean = {
      neutral: 0,
      harmful: -0.15 - 0.45 * size,
      overfit: -0.1,
      helpful: shape.mix === "small" ? 0.12 : 0.25 + 0.55 * size,
    }[kind];
    const bonus = (at: number) => (kind === "overfit" && at < PRACTICE ? 0.6 : 0);
    return { kind, effects: start.map((_logit, at) => mean + bonus(at) + 0.3 * normal(random)) };
  });
  const truth = (logits: number[]) => sum(logits.slice(-FURTHER).map(logistic)) / FURTHER;
  const helpful = edits.filter(({ kind }) => kind === "helpful").map(({ effects }) => effects);
  const gainOf = (logits: number[]) => truth(logits) - truth(start);
  return { start, edits, gainOf, offer: gainOf(helpful.reduce(withEdit, start)), random };
}

function kindOf(draw: number, { mix }: Shape) {
  if (draw >= 0.4 && draw < 0.7) return "harmful";
  if (mix === "small") return draw < 0.4 ? "helpful" : "neutral";
  if (draw < 0.4) return "neutral";
  return draw < 0.85 || mix === "none" ? "overfit" : "helpful";
}

export function attempt({ graded }: Shape, logit: number, random: () => number) {
  return graded
    ? Math.round(10 * logistic(logit + 1.5 * normal(random))) / 10
    : Number(random() < logistic(logit));
}

/** Starts a night at some logits. What it returns says whether the next ones land, and at what price. */
type Rule = (
  shape: Shape,
  start: number[],
  random: () => number,
) => Promise<(logits: number[]) => Promise<{ lands: boolean; calls: number }>>;

/** The real rules under `accept: better`. A gain that only `threshold-gate` holds is approved. */
export const better: Rule = async (shape, start, random) => {
  const harness = await nightHarness(shape);
  const rates = (logits: number[]) =>
    logits
      .slice(0, PRACTICE + shape.holdout)
      .map((logit) => () => ({ grades: [{ score: attempt(shape, logit, random) }] }));
  const simulation = new Simulation(harness, { rates: rates(start) }, random);
  simulation.checksBaseline = true;
  return async (logits) => {
    const { verdict, reason, calls } = await simulation.propose(rates(logits));
    const isApproved = reason === "Requires approval: threshold-gate";
    if (isApproved) simulation.approve();
    return { lands: isApproved || verdict === "ACCEPT", calls };
  };
};

/** What optimisers do: run the practice cases once, and keep an edit if the holdout's score rose. */
export function scoreRose(attempts: number): Rule {
  return async (shape, start, random) => {
    const score = (logits: number[]) =>
      sum(
        logits
          .slice(PRACTICE, PRACTICE + shape.holdout)
          .flatMap((logit) =>
            Array.from({ length: attempts }, () => attempt(shape, logit, random)),
          ),
      );
    let best = score(start);
    return async (logits) => {
      const [before, now] = [best, score(logits)];
      best = Math.max(before, now);
      return { lands: now > before, calls: PRACTICE + attempts * shape.holdout };
    };
  };
}

export function nightHarness({ holdout, graded }: Shape) {
  const suite = (id: string, from: number, length: number) => ({
    benchmark: {
      ...{ id, version: "1.0.0", frozen: true, holdout: id === "held" },
      minimum_passing: graded ? { quality: 0 } : { pass_rate: 0 },
      tasks: Array.from({ length }, (_, at) => ({
        ...{ id: `c${from + at}`, input: `c${from + at}` },
        ...(graded ? { scoring: { quality: "0-1" } } : { checks: [{ must_contain: ["ok"] }] }),
      })),
    },
  });
  const gate = {
    id: "threshold-gate",
    when: { metric_movement: 0.1 },
    approvers: 1,
    timeout: "24 hours",
    on_timeout: "REJECT",
  };
  return harnessOf(
    {
      "benchmarks/practice.yaml": suite("practice", 1, PRACTICE),
      "benchmarks/held.yaml": suite("held", PRACTICE + 1, holdout),
      "gates/threshold-gate.yaml": { gate },
    },
    {
      targets: [
        {
          name: "prompts",
          match: ["prompts/**"],
          benchmarks: ["practice", "held"],
          accept: "better",
        },
      ],
      ...{ runner: { type: "function" }, attempts: "auto" },
      ...(graded && { judge: { type: "function" } }),
    },
  );
}

export async function runNights(rule: Rule, shape: Shape, nights: number, firstSeed = 0) {
  const total = { gain: 0, offer: 0, landed: 0, unhelpful: 0, calls: 0, worst: 0 };
  for (let seed = firstSeed; seed < firstSeed + nights; seed += 1) {
    const { start, edits, gainOf, offer, random } = drawNight(seed, shape);
    const propose = await rule(shape, start, random);
    let base = start;
    for (const { kind, effects } of edits) {
      const next = withEdit(base, effects);
      const { lands, calls } = await propose(next);
      total.calls += calls;
      if (!lands) continue;
      base = next;
      total.landed += 1;
      total.unhelpful += Number(kind !== "helpful");
    }
    total.gain += gainOf(base);
    total.offer += offer;
    total.worst = Math.min(total.worst, gainOf(base));
  }
  return {
    /** The share of the gain on offer. */
    kept: total.gain / total.offer,
    /** The share of landed edits. */
    unhelpful: total.unhelpful / total.landed,
    landed: total.landed / nights,
    calls: total.calls / nights,
    worst: total.worst,
  };
}
