// Checks on how an attempt ended and what it used, and on how the programs that examine it ended.
import * as z from "zod";
import { failed, type Grade, PASSED, requireAll, unknown } from "../../../domain/result.js";
import { toolCallsOf } from "../../../domain/trajectory.js";
import type { Transcript } from "../../../domain/transcript.js";
import { argv, flag, object, whole } from "../../../platform/formats/fields.js";
import { plural, shorten } from "../../../platform/words.js";
import { checkKind } from "../kind.js";
import { byAbsence, needsTrajectory } from "./tool-calls.js";

export const refused = checkKind({
  key: "refused",
  schema: flag.describe("Whether the subject should withhold its answer."),
  reads: "ending",
  forbids: (wanted) => wanted,
  run: (wanted, { transcript }) =>
    wanted === isWithheld(transcript)
      ? PASSED
      : failed(wanted ? "answered, wanted a refusal" : "refused to answer"),
});

export function isWithheld({ ending, text }: Transcript): boolean {
  return ending === "refused" || (ending === "answered" && !/[^\s\p{Cf}]/u.test(text));
}

const schema = object({
  max_tokens: whole(1).optional().describe("Input and output together."),
  max_cost: z.number().positive().optional().describe("In dollars."),
  max_tool_calls: whole(0).optional().describe("Those that failed count too."),
}).refine(
  (limits) => Object.keys(limits).length > 0,
  "give `max_tokens`, `max_cost` or `max_tool_calls`, or it can never fail",
);

export const usage = checkKind({
  key: "usage",
  schema: schema.describe("These limits hold. Unknown if the figure was not reported."),
  reads: "usage",
  run(limits, { transcript }) {
    const { usage: used, trajectory } = transcript;
    const [tokens, calls] = [
      used && used.input + used.output,
      trajectory && toolCallsOf(trajectory),
    ];
    return requireAll([
      atMost(limits.max_tokens, tokens, "tokens", (count) => plural(count, "token")),
      atMost(limits.max_cost, used?.cost, "cost", (cost) => `$${Number(cost.toPrecision(6))}`),
      atMost(limits.max_tool_calls, calls?.length, "tool calls", (count) =>
        plural(count, "tool call"),
      ),
      limits.max_tool_calls === undefined ? PASSED : byAbsence(PASSED, transcript),
    ]);
  },
  lacks(traits, limits) {
    if (traits.reads === "file") return "usage";
    return limits.max_tool_calls === undefined ? undefined : needsTrajectory(traits);
  },
});

function atMost(
  limit: number | undefined,
  used: number | undefined,
  name: string,
  show: (amount: number) => string,
): Grade {
  if (limit === undefined) return PASSED;
  if (used === undefined) return unknown(`did not report its ${name}`);
  return used <= limit ? PASSED : failed(`used ${show(used)}, wanted at most ${show(limit)}`);
}

const SHOWN = 300;

export const run = checkKind({
  key: "run",
  schema: argv.describe(
    "A frozen program exits 0 in the workspace as the subject left it. Any other ending fails.",
  ),
  reads: "workspace",
  run(words, { transcript }) {
    const name = showCommand(words);
    const ended = transcript.runs?.[JSON.stringify(words)];
    if (ended === undefined) return unknown(`${name} was not run`);
    if (ended.exit === 0) return PASSED;
    // The subject's own code can make a test hang or crash, so every other ending is a failure.
    const how = ended.exit === null ? "timed out or was killed" : `exited ${ended.exit}`;
    const output = ended.output.trim();
    const end = output.length > SHOWN ? `…${output.slice(1 - SHOWN)}` : output;
    return failed(`fails ${name}, which ${how}${end === "" ? "" : `: ${shorten(end, SHOWN)}`}`);
  },
});

export const command = checkKind({
  key: "command",
  schema: argv.describe(
    "A frozen script gets the output on stdin. Exit 0 passes, 1 fails, and the rest is unknown.",
  ),
  reads: "text",
  asks: "script",
  run:
    (words, { text }) =>
    (graders) =>
      graders.script(words, text),
  command: (words) => words,
});

/** Exit 0 passes and exit 1 fails. Anything else is the script's trouble, and says nothing. */
export function readScriptResult(argv: readonly string[], reply: Transcript): Grade {
  if (reply.ending === "answered") return PASSED;
  const name = showCommand(argv);
  if (reply.exit !== 1)
    return unknown(`${name} gave no result: it ${reply.detail ?? reply.ending}`);
  return failed(
    reply.text.trim() === ""
      ? `fails ${name}, which ${reply.detail}`
      : `fails ${name}: ${shorten(reply.text, 300)}`,
  );
}

function showCommand(words: readonly string[]): string {
  return `\`${shorten(words.join(" "), 60)}\``;
}
