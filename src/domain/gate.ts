import * as z from "zod";
import type { Problem } from "../errors.js";
import {
  duration,
  filledText,
  list,
  object,
  regexProblem,
  remark,
  share,
  slug,
  text,
  whole,
} from "../platform/formats/fields.js";
import { problemAt } from "../platform/formats/source.js";
import type { Source } from "../platform/formats/typed-text.js";
import { validate } from "../platform/formats/validate.js";
import { nearest, quote } from "../platform/words.js";

export const DIFF_PATTERN_FLAGS = "i";

const diffPattern = filledText.superRefine((pattern, context) => {
  const message = regexProblem(pattern, DIFF_PATTERN_FLAGS);
  if (message !== null) context.addIssue({ code: "custom", message });
});

const whenSchema = object({
  paths: list(filledText, 1).optional().describe("Globs for changed files."),
  diff_patterns: list(diffPattern, 1)
    .optional()
    .describe("Regular expressions for added or removed lines."),
  change_types: list(filledText, 1).optional().describe("Such as skills/delete or */add."),
  metric_movement: share
    .optional()
    .describe("The share of its baseline by which a metric may move."),
  usage_growth: z
    .number()
    .min(0)
    .optional()
    .describe("The share of its baseline by which tokens, cost or tool calls may grow."),
  judge: filledText
    .optional()
    .describe("A statement about the change. The gate fires unless the judge answers no."),
  objections: whole(1).optional().describe("How many distinct auditors must object."),
  signals: list(z.enum(["interface", "risk", "novelty"]), 1)
    .optional()
    .describe("Built-in detectors."),
});

/** A gate fires when any one of these holds. */
export type When = z.output<typeof whenSchema>;

const MANUAL = /^manual[ _-]review([ _-]required)?\.?$/i;

export const gateSchema = object({
  id: slug,
  name: remark,
  description: remark,
  trigger: text.optional().describe("A preset phrase, or a description when `when` is given."),
  when: whenSchema.optional(),
  action: remark,
  approvers: whole(1),
  timeout: duration,
  on_timeout: text
    .refine(
      (outcome) => /^reject(ed)?$/i.test(outcome.trim()) || MANUAL.test(outcome.trim()),
      'a time-out never accepts. Write "REJECT" or "Manual review required"',
    )
    .optional(),
});

/** What it takes to get past a gate. A review copies these when it opens. */
export interface GateTerms {
  id: string;
  approvers: number;
  timeout_ms: number;
  /** A time-out rejects either way. With this, the review also stays listed until someone looks. */
  manual: boolean;
}

export interface Gate extends GateTerms {
  file: string;
  trigger: string;
  when: When;
}

/** Why a gate fired. `line` counts in the file as it is on `side` of the change. */
export interface GateEvidence {
  text: string;
  path?: string;
  line?: number;
  side?: "before" | "after";
}

const HOUR = 3_600_000;
export const EVIDENCE_GATE: GateTerms = {
  id: "evidence-gate",
  approvers: 1,
  timeout_ms: 24 * HOUR,
  manual: false,
};
export const EXPANSION_GATE: GateTerms = {
  id: "expansion-gate",
  approvers: 1,
  timeout_ms: 48 * HOUR,
  manual: false,
};

const PRESET_PHRASES = [
  "Interface modification detected",
  "Security-related OR core logic change",
  "3+ auditors disagree on change",
  "First-time change type detected",
  "Metric movement > 10% (positive or negative)",
];

function presetFor(trigger: string): When | undefined {
  const phrase = trigger.trim().toLowerCase().replace(/\s+/g, " ");
  if (phrase === "interface modification detected") return { signals: ["interface"] };
  if (phrase === "security-related or core logic change") return { signals: ["risk"] };
  if (phrase === "first-time change type detected") return { signals: ["novelty"] };
  const auditors = /^([1-9]\d*)\+ auditors disagree on change$/.exec(phrase);
  if (auditors) return { objections: Number(auditors[1]) };
  const movement = /^metric movement > ?(\d+(?:\.\d+)?) ?%( \(positive or negative\))?$/.exec(
    phrase,
  );
  return movement ? { metric_movement: Number(movement[1]) / 100 } : undefined;
}

export function parseGate(source: Source, problems: Problem[]): Gate | undefined {
  const fields = validate(gateSchema, source, problems);
  if (fields === undefined) return undefined;
  const { id, trigger = "", approvers, timeout: timeout_ms } = fields;
  if (id === EVIDENCE_GATE.id || id === EXPANSION_GATE.id) {
    problems.push(problemAt(source, ["id"], `${id} is built in. Choose another id.`));
  }
  const preset = presetFor(trigger);
  const signals = [...(preset?.signals ?? []), ...(fields.when?.signals ?? [])];
  const when: When = { ...preset, ...fields.when, ...(signals.length > 0 && { signals }) };
  if (Object.keys(when).length === 0) {
    const meant = nearest(trigger, PRESET_PHRASES);
    const advice = meant
      ? `Did you mean "${meant}"?`
      : "Say when it fires under `when`, such as `when: { paths: [docs/**] }`.";
    problems.push(
      problemAt(
        source,
        ["trigger"],
        `the trigger ${quote(trigger)} cannot be evaluated. ${advice}`,
      ),
    );
  }
  const manual = MANUAL.test(fields.on_timeout?.trim() ?? "");
  return { id, file: source.file, trigger, when, approvers, timeout_ms, manual };
}

export function termsOf({ id, approvers, timeout_ms, manual }: GateTerms): GateTerms {
  return { id, approvers, timeout_ms, manual };
}
