// What an agent is told of each tool. The schemas are strict, so that an argument such as `base`
// is refused aloud and never seems to have been obeyed.
import * as z from "zod";
import { EXPANSION_TYPES } from "../../domain/expansion.js";

export const INSTRUCTIONS = `Frostgate decides whether a change to this repository's prompts and skills may land.
Call rules first. Edit the working tree and practise with try, which leaves no record. Then call evaluate, which is archived.
On REJECT, fix what it lists and evaluate again. On PENDING_HUMAN_REVIEW a person must decide: tell your user, and read status later.
Never edit the harness's files. Ask for a change to them with expand.`;

export const VERDICT_RULES = [
  "REJECT if the change touches the harness or a protected path.",
  "REJECT if a must-pass regression test fails on any attempt, or another gets worse.",
  "REJECT if a benchmark metric is below its minimum.",
  "REJECT if its target says `accept: better`, and it is not shown to score higher, to fix a must-pass test, or to be no worse and 10% smaller or cheaper.",
  "PENDING_HUMAN_REVIEW if a gate fires. A review that times out is REJECT.",
  "Otherwise ACCEPT. The first rule that applies decides, and the same change always gets the same answer.",
];

const offset = z
  .int()
  .min(0)
  .optional()
  .describe("The `next_offset` of an earlier answer, to read on.");

const proposal = z.strictObject({
  target: z.string().describe("The file to change, from the repository's root."),
  changes: z
    .array(
      z.strictObject({
        before: z
          .string()
          .optional()
          .describe("Text that occurs exactly once on the base. Leave it out to create the file."),
        after: z.string().describe("The text to put in its place."),
        target: z.string().optional().describe("Another file than the proposal's target."),
        rationale: z.string().optional(),
      }),
    )
    .min(1),
  rationale: z.string().optional().describe("Why. An approver reads this."),
  audits: z
    .array(
      z.strictObject({
        auditor: z.string(),
        vote: z.enum(["approve", "object", "abstain"]),
        reason: z.string().optional(),
      }),
    )
    .optional()
    .describe("What other agents said of the change. It can add a gate, never remove one."),
});

const READS = { readOnlyHint: true, openWorldHint: false };
const RECORDS = { readOnlyHint: false, destructiveHint: false, idempotentHint: true };

export const TOOLS = {
  rules: {
    title: "Describe the rules",
    description:
      "Describes the frozen harness: which files are governed or off limits, the suites and their minimums, and the gates that call for a person.",
    inputSchema: z.strictObject({}),
    annotations: READS,
  },
  try: {
    title: "Practise",
    description:
      "Runs cases against the working tree, and returns each miss with its input, output and reasons. It is never evidence, records nothing, and skips holdout suites.",
    inputSchema: z.strictObject({
      cases: z
        .array(z.string())
        .optional()
        .describe("Case ids. Default: every case. A short list is returned whole, passes too."),
      subject: z
        .string()
        .optional()
        .describe("A path or glob. Default: the prompts and skills that changed, or all."),
      offset,
    }),
    // It runs the harness's own commands and models, so it is not read-only.
    annotations: { readOnlyHint: false, destructiveHint: false },
  },
  evaluate: {
    title: "Evaluate a change",
    description:
      "Scores a change and archives the verdict: ACCEPT, REJECT with what to fix, or PENDING_HUMAN_REVIEW. The change is the working tree, unless `proposal`, `head` or `again` is given. Rejected tries are remembered, so practise first. If the call times out, repeat it: the run goes on meanwhile.",
    inputSchema: z.strictObject({
      proposal: proposal.optional().describe("Edits to the base. No file is touched."),
      head: z.string().optional().describe("A branch or commit that holds the change."),
      again: z
        .string()
        .optional()
        .describe("The id of an earlier evaluation, to score its change on today's base."),
      better: z.boolean().optional().describe("Reject it unless it is shown to help."),
      id: z.string().optional().describe("A name for the proposal."),
    }),
    annotations: RECORDS,
  },
  status: {
    title: "Read a status",
    description:
      "Returns where an evaluation or an expansion request stands now, with the reasons that approvers gave.",
    inputSchema: z.strictObject({
      id: z.string().describe("Its id, the start of that, or the proposal's name."),
      offset,
    }),
    annotations: READS,
  },
  expand: {
    title: "Request an expansion",
    description:
      "Asks people to add a suite or a gate to the harness, or to amend it. Whatever lowers a standard is rejected. Anything else waits for approvers.",
    inputSchema: z.strictObject({
      type: z.enum(EXPANSION_TYPES),
      justification: z.string().describe("Why. An approver reads this."),
      proposed_addition: z
        .record(z.string(), z.unknown())
        .optional()
        .describe(
          `The suite, gate or settings. For new_regression: {"regression_suite": {"id": "tone-v1", "version": "1.0.0", "frozen": true, "tests": [{"id": "t1", "input": "Hello", "checks": [{"must_not_contain": ["!"]}]}]}}. A "benchmark" has "tasks" and "minimum_passing": {"pass_rate": 0.8} in place of "tests". A new_version names the old suite in "supersedes".`,
        ),
      applies_to: z
        .array(
          z.union([z.string(), z.looseObject({ name: z.string(), match: z.array(z.string()) })]),
        )
        .optional()
        .describe("Target names, or a new target. Default: all."),
      retire: z
        .array(
          z.strictObject({ suite: z.string().optional(), case: z.string(), reason: z.string() }),
        )
        .optional()
        .describe("For an amendment: tests that are wrong."),
      files: z
        .record(z.string(), z.string())
        .optional()
        .describe("Files that the addition needs, as text by repository path."),
      id: z.string().optional().describe("A name for the request."),
    }),
    annotations: RECORDS,
  },
};
