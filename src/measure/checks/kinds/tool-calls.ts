// Checks on the tools that an agent called, and the skills that it loaded.

import * as z from "zod";
import { failed, fromMisses, type Grade, PASSED, unknown } from "../../../domain/result.js";
import { hasSkill, skillNameOf, skillsLoaded, type ToolCall } from "../../../domain/trajectory.js";
import { flag, label, list } from "../../../platform/formats/fields.js";
import { sameValue } from "../../../platform/json.js";
import { jsonApart, someOf, unique } from "../../../platform/words.js";
import {
  byAbsence,
  type CallPattern,
  callsSchema,
  differingArgument,
  fits,
  gradeCalls,
  isTool,
  NO_TRAJECTORY,
  needsTrajectory,
  patternsOfCalls,
  showCall,
  showWanted,
  toolName,
  unpaired,
} from "../calls.js";
import { checkKind, type Seen } from "../kind.js";

export const mustCall = checkKind({
  key: "must_call",
  schema: callsSchema.describe(
    "Each item, a tool's name or a map, has a successful call of its own.",
  ),
  options: { in_order: flag.describe("The calls of `must_call` came in the order given.") },
  reads: "trajectory",
  run: (wanted, seen) =>
    gradeCalls(wanted, seen, (calls) => {
      const printed = gradeWanted(
        wanted,
        calls.filter(({ relayed }) => !relayed),
        seen,
      );
      if (printed === PASSED) return PASSED;
      const done = calls.filter((call) => !call.failed);
      const isMet = (some: ToolCall[]): boolean =>
        unpaired(wanted, some, (one, call) => fits(call, one, seen)).length === 0;
      return isMet(done) && !isMet(done.filter(({ relayed }) => !relayed))
        ? UNPROVEN
        : byAbsence(printed, seen.transcript);
    }),
  patterns: patternsOfCalls,
  lacks: needsTrajectory,
});

const UNPROVEN = unknown(
  "a call that it needs was not printed by the agent's CLI, and so is not proven. Check its outcome with `run` or `path`",
);

function gradeWanted(wanted: readonly CallPattern[], calls: ToolCall[], seen: Seen): Grade {
  const done = calls.filter((call) => !call.failed);
  const missing = unpaired(wanted, done, (one, call) => fits(call, one, seen));
  if (missing.length === 0 && seen.check.in_order) return gradeOrder(wanted, done, seen);
  const spare = calls.filter((call) => !wanted.some((one) => fits(call, one, seen)));
  return fromMisses(
    missing.map((one) => `did not call ${showWanted(one)}: ${instead(one, calls, spare, seen)}`),
  );
}

function gradeOrder(wanted: readonly CallPattern[], calls: ToolCall[], seen: Seen): Grade {
  let previous = -1;
  for (const one of wanted) {
    const next = calls.findIndex((call, at) => at > previous && fits(call, one, seen));
    if (next === -1) {
      const before = showCall(calls[previous] as ToolCall);
      return failed(`called ${showWanted(one)}, but not after ${before}`);
    }
    previous = next;
  }
  return PASSED;
}

/** The nearest thing that the subject did. `spare` are the calls that no item wants. */
function instead(
  wanted: CallPattern,
  calls: readonly ToolCall[],
  spare: readonly ToolCall[],
  seen: Seen,
): string {
  const fitting = calls.findLast((call) => fits(call, wanted, seen));
  if (fitting?.failed) return `${showCall(fitting)} failed`;
  if (fitting)
    return `${showCall(fitting)} already counts for another item, and each needs its own`;

  const ofTool = calls.filter((call) => isTool(call, wanted.tool));
  if (ofTool.length === 0) {
    const tools = unique(calls.map(({ tool }) => tool));
    return tools.length === 0 ? "it called no tool" : `it called only ${someOf(tools)}`;
  }
  const shared = ({ args }: ToolCall): number =>
    Object.entries(wanted.args ?? {}).filter(([key, value]) => sameValue(args[key], value)).length;
  const [nearest] = ofTool
    .filter((call) => spare.includes(call))
    .sort((a, b) => shared(b) - shared(a) || b.step - a.step);
  const key = nearest && differingArgument(nearest, wanted);
  if (nearest === undefined || key === undefined)
    return `it called ${someOf(ofTool.map(showCall), 3)}`;
  return `at step ${nearest.step}, ${difference(key, nearest.args[key], wanted.args?.[key])}`;
}

/** Follows two values down to where they differ, as in "payments/1/amount is 55, wanted 5". */
function difference(path: string, got: unknown, wanted: unknown): string {
  const [ours, theirs] = [entriesOf(got), entriesOf(wanted)];
  const key = [...theirs.keys()].find((each) => !sameValue(ours.get(each), theirs.get(each)));
  if (key !== undefined && ours.size === theirs.size)
    return difference(`${path}/${key}`, ours.get(key), theirs.get(key));
  const [shown, meant] = jsonApart(got, wanted);
  return `${path} is ${shown}, wanted ${meant}`;
}

function entriesOf(value: unknown): Map<string, unknown> {
  return new Map(typeof value === "object" && value !== null ? Object.entries(value) : []);
}

export const mustNotCall = checkKind({
  key: "must_not_call",
  schema: callsSchema.describe("No such call was attempted, even one that failed."),
  reads: "trajectory",
  run: (forbidden, seen) =>
    gradeCalls(forbidden, seen, (calls) => {
      const made = calls.filter((call) => forbidden.some((one) => fits(call, one, seen)));
      return made.length === 0
        ? byAbsence(PASSED, seen.transcript)
        : failed(`called ${someOf(made.map(showCall), 3)}`);
    }),
  patterns: patternsOfCalls,
  lacks: needsTrajectory,
});

export const noOtherCalls = checkKind({
  key: "no_other_calls",
  schema: list(toolName, 1).describe(
    "Tools with no successful call beyond this check's `must_call`.",
  ),
  reads: "trajectory",
  run(tools, seen) {
    const allowed = (seen.check.must_call ?? []) as CallPattern[];
    return gradeCalls(allowed, seen, (calls) => {
      const done = calls.filter((call) => !call.failed && tools.some((tool) => isTool(call, tool)));
      const others = unpaired(done, allowed, (call, one) => fits(call, one, seen));
      return others.length === 0
        ? byAbsence(PASSED, seen.transcript)
        : failed(`called ${someOf(others.map(showCall), 3)}, which \`must_call\` does not list`);
    });
  },
  lacks: needsTrajectory,
});

export const skillUsed = checkKind({
  key: "skill_used",
  schema: z
    .union([flag, label])
    .describe("The subject's skill was loaded (true) or was not (false), or the named skill was."),
  reads: "trajectory",
  run(wanted, { transcript, subject }) {
    const { trajectory, skill, skills } = transcript;
    if (trajectory === undefined) return NO_TRAJECTORY;
    const name = typeof wanted === "string" ? wanted : (skill ?? skillNameOf(subject));
    if (name === undefined)
      return unknown(`${subject} is not a skill, so \`skill_used\` must name the one it means`);
    const loaded = skillsLoaded(trajectory, skills);
    if (hasSkill(loaded, name))
      return wanted === false ? failed(`loaded the skill ${name}`) : PASSED;
    const miss = `loaded ${loaded.length === 0 ? "no skill" : someOf(loaded)}, wanted ${name}`;
    return byAbsence(wanted === false ? PASSED : failed(miss), transcript);
  },
  lacks: needsTrajectory,
});
