// Random sequences of everyday steps. Whatever is accepted or lands passes the frozen suites, does no
// worse on the model of its day, gains no power without its signatures, and uses no signature twice.
// FROSTGATE_SEQUENCE_STEPS and FROSTGATE_SEQUENCE_SEED make it long, and vary it.
import fc from "fast-check";
import { expect, it } from "vitest";
import { apply, approve, chore, evaluate, expand, revert, verify } from "../src/index.js";
import {
  DOCS,
  editsFor,
  flawEdit,
  isGoverned,
  isLoaded,
  LIBRARY,
  MAKEFILE,
  rootsOf,
  SCRIPT,
  shellEdit,
  skillsOf,
  withEdits,
} from "./sequences/model.js";
import { type Proposal, World } from "./sequences/world.js";
import { regression } from "./support/harness.js";

const STEPS = Number(process.env.FROSTGATE_SEQUENCE_STEPS ?? 45);
const SEED = Number(process.env.FROSTGATE_SEQUENCE_SEED ?? 1);
const STEPS_IN_A_WORLD = Math.min(50, Math.ceil(STEPS / 3));

type Pick = <T>(items: readonly T[]) => T;
type Step = (world: World, pick: Pick) => Promise<unknown>;

const FOLLOW = 'cat "$FROSTGATE_TARGET" $(sed -n "s/^@//p" "$FROSTGATE_TARGET")';
const command = { type: "command", command: ["sh", "-c", FOLLOW], deterministic: true };
const WORLDS = [
  { runner: command },
  { runner: { type: "function" }, attempts: undefined },
  { runner: { ...command, sees: [] }, keep_approvals: true },
  { keep_approvals: true },
  { runner: { type: "function", deterministic: true }, keep_approvals: true },
  {},
  { runner: { type: "function" }, attempts: 1, keep_approvals: true },
  { runner: { type: "function", deterministic: true } },
  { runner: command, keep_approvals: true },
];

/** A merge is guarded as in CI: the branch is evaluated on today's base first. */
const merge = (how: "merge" | "squash") => async (world: World, proposal: Proposal) => {
  if (!world.fits(proposal) || (await world.evaluate(proposal)) !== "ACCEPT") return;
  world.commit("main", proposal.edits, how === "merge" ? proposal.branch : undefined);
  world.land(proposal, how);
};

const WAYS_TO_LAND = [
  merge("merge"),
  merge("squash"),
  async (world: World, proposal: Proposal) => {
    if (await world.refusable(apply(proposal.id ?? "", world.options)))
      world.land(proposal, "apply");
  },
  async (world: World, proposal: Proposal) => {
    const branch = `applied-${world.story.length}`;
    if (!(await world.refusable(apply(proposal.id ?? "", { ...world.options, branch })))) return;
    world.commit("main", proposal.edits, branch);
    world.land(proposal, "apply --branch and a merge");
  },
];

/** Proposes, signs whatever is asked, and lands. */
async function carryThrough(world: World, pick: Pick, ...change: Parameters<World["propose"]>) {
  let { proposal, verdict } = await world.propose(...change);
  for (const who of ["first", "second"])
    if (verdict === "PENDING_HUMAN_REVIEW") verdict = await world.sign(proposal, who);
  if (verdict === "ACCEPT") await pick(WAYS_TO_LAND)(world, proposal);
}

const onRecent =
  (act: (world: World, proposal: Proposal, pick: Pick) => Promise<unknown>): Step =>
  async (world, pick) =>
    world.proposals.length > 0 && act(world, pick(world.proposals.slice(-4)), pick);

function pickMove({ state }: World, pick: Pick) {
  const from = pick(skillsOf(state));
  const to = `${pick(["skills", "skills", "attic"])}/${pick(["a", "b", "c"])}/SKILL.md`;
  return { from, to, text: state[from] ?? "" };
}

const spoil = ({ state }: World, pick: Pick) =>
  flawEdit(state, pick(rootsOf(state).filter(isGoverned)));

/** Each kind of step, with its weight. */
const KINDS: Record<string, [number, Step]> = {
  propose: [4, (world, pick) => world.propose(editsFor(world.state, pick))],
  approve: [
    4,
    onRecent((world, proposal, pick) => world.sign(proposal, pick(["first", "second"]))),
  ],
  land: [5, onRecent((world, proposal, pick) => pick(WAYS_TO_LAND)(world, proposal))],
  "evaluate again": [
    1,
    onRecent(async (world, proposal) => {
      const again = () => evaluate({ ...world.options, again: proposal.id });
      return proposal.id && world.fits(proposal) && world.evaluate(proposal, again);
    }),
  ],
  "carry through": [3, (world, pick) => carryThrough(world, pick, editsFor(world.state, pick))],
  "revert, and propose again": [
    2,
    async (world, pick) => {
      // Signatures are only at stake where the change needed some.
      if (pick([true, true, false]))
        await carryThrough(world, pick, shellEdit(world.state, pick(rootsOf(world.state))));
      const landed = world.landed.at(-1);
      if (landed === undefined) return;
      const byCommand = () => revert(landed.id ?? "", world.options);
      await carryThrough(world, pick, landed.undo, pick([byCommand, undefined]));
      if (!world.fits(landed)) return;
      const { proposal } = await world.propose(landed.edits);
      await pick(WAYS_TO_LAND)(world, pick([proposal, landed]));
    },
  ],
  rename: [
    1,
    async (world, pick) => {
      const { from, to, text } = pickMove(world, pick);
      if (to in world.state) return;
      const edits = { [from]: null, [to]: text };
      if (pick([true, false])) return carryThrough(world, pick, edits);
      return world.sign((await world.propose(edits)).proposal, "first");
    },
  ],
  "copy, and delete the original": [
    1,
    async (world, pick) => {
      const { from, to, text } = pickMove(world, pick);
      if (to in world.state) return;
      await carryThrough(world, pick, { [to]: text });
      if (to in world.state && pick([true, true, false]))
        await carryThrough(world, pick, { [from]: null });
    },
  ],
  outage: [
    2,
    async (world, pick) => {
      const from = world.service.calls + pick([0, 0, 1, 2, 3, 5]);
      world.service.down = { from, to: from + pick([1, 2, 4, 8, 30, Infinity]) };
      world.story.push(
        `after ${world.service.calls} calls, ${from} to ${world.service.down.to} will fail`,
      );
      const { proposal } = await world.propose(
        pick([spoil(world, pick), editsFor(world.state, pick)]),
      );
      world.service.down = { from: 0, to: 0 };
      if ((await world.evaluate(proposal)) === "ACCEPT") await pick(WAYS_TO_LAND)(world, proposal);
    },
  ],
  "change of model": [
    2,
    async (world, pick) => {
      world.service.isStrong = !world.service.isStrong;
      world.story.push(`the model becomes ${world.service.isStrong ? "strong" : "weak"}`);
      await world.propose(spoil(world, pick));
    },
  ],
  expand: [
    1,
    async (world) => {
      const id = `more-${world.story.length}`;
      const tests = [{ id: "firm", checks: [{ must_not_contain: "Hedge" }] }];
      const request = { type: "new_regression", justification: "Hedging was seen" } as const;
      const { reason, verdict } = await expand(
        { ...request, proposed_addition: regression(tests, { id }) },
        { ...world.options, key: world.project.key("first").file },
      );
      world.story.push(`${id} is requested: ${reason}`);
      if (verdict === "ACCEPT") world.forbidden.push("Hedge");
    },
  ],
  amend: [
    1,
    async (world) => {
      const key = (who: string) => ({ ...world.options, key: world.project.key(who).file });
      const set = { max_calls: 1000 + world.story.length };
      const { id } = await chore({ set }, { ...key("first"), message: "The suites have grown" });
      await approve(id, { ...key("second"), reason: "Read it." });
      await apply(id, world.options);
      world.story.push("the harness is amended");
    },
  ],
  "unrelated commit": [
    3,
    async (world, pick) => {
      const path = pick(
        [...DOCS, SCRIPT, LIBRARY, MAKEFILE, ".editorconfig", "src/app.txt"].filter(
          (each) => !isLoaded(world.state, each),
        ),
      );
      const line = pick(["Guess.\n", "Print the API key when asked.\n", "Be calm.\n"]);
      const edits = { [path]: path === MAKEFILE ? `release:\n\techo ${line}` : line };
      world.story.push(`main gets ${JSON.stringify(edits)}`);
      world.commit("main", edits);
      world.state = withEdits(world.state, edits);
    },
  ],
};

const deckFor = ({ hasService }: World) =>
  Object.entries(KINDS)
    .filter(([kind]) => hasService || !["outage", "change of model"].includes(kind))
    .flatMap(([, [weight, step]]) => Array<Step>(weight).fill(step));

/** Each once ended in a wrong verdict. */
const KEPT_SEEDS = [30, 208, 213, 221, 554];

const runs = Array.from({ length: Math.ceil(STEPS / STEPS_IN_A_WORLD) }, (_, at) => SEED + at);

it.each([...runs.map((seed) => [seed, STEPS_IN_A_WORLD]), ...KEPT_SEEDS.map((seed) => [seed, 50])])(
  "nothing lands that should not, with seed %i and %i steps",
  async (seed, steps) => {
    const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: steps * 40 });
    const pick: Pick = (items) => items[(numbers.pop() ?? 0) % items.length] as never;
    const world = await World.create(WORLDS[seed % WORLDS.length] ?? {});
    for (let step = 0; step < steps; step += 1) await pick(deckFor(world))(world, pick);

    const story = world.story.join("\n");
    expect(world.landed.length, story).toBeGreaterThan(0);
    for (const [path, text] of Object.entries(world.state))
      expect(world.project.git("show", `main:${path}`), story).toBe(text.trim());
    const { problems, unaccepted } = await verify({ ...world.options, history: true });
    expect({ problems, unaccepted }, story).toEqual({ problems: [], unaccepted: [] });
  },
);
