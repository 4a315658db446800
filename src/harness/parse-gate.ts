import { BUILT_IN_GATES, type Gate, type When } from "../domain/gate.js";
import type { Problem } from "../errors.js";
import { duration, object, remark, slug, text, whole } from "../platform/formats/fields.js";
import { problemAt, type Source, validate } from "../platform/formats/source.js";
import { nearest, quote } from "../platform/words.js";
import { GATE_CONDITIONS } from "../policy/gates/conditions.js";

const whenSchema = object(
  Object.fromEntries(GATE_CONDITIONS.map(({ key, schema }) => [key, schema.optional()])),
);

const MANUAL = /^manual[ _-]review([ _-]required)?\.?$/i;

export const gateSchema = object({
  id: slug,
  name: remark,
  description: remark,
  trigger: text.optional().describe("A preset phrase, or a description when `when` is given."),
  when: whenSchema.optional().describe("The gate fires when any of these holds."),
  action: remark,
  approvers: whole(1).describe("The quorum: how many different people must approve."),
  timeout: duration.describe("How long they have, such as 48 hours."),
  on_timeout: text
    .refine(
      (outcome) => /^reject(ed)?$/i.test(outcome.trim()) || MANUAL.test(outcome.trim()),
      'a time-out never accepts. Write "REJECT" or "Manual review required"',
    )
    .optional()
    .describe(
      "`REJECT`, or `Manual review required`, which rejects too and keeps the review in `pending`.",
    ),
});

export function parseGate(source: Source, problems: Problem[]): Gate | undefined {
  const fields = validate(gateSchema, source, problems);
  if (fields === undefined) return undefined;
  const { id, trigger = "", approvers, timeout: timeout_ms } = fields;
  if (BUILT_IN_GATES.some((gate) => gate.id === id)) {
    problems.push(problemAt(source, ["id"], `${id} is built in. Choose another id.`));
  }
  const when = withTrigger(fields.when ?? {}, trigger);
  if (Object.keys(when).length === 0) {
    const meant = nearest(
      trigger,
      GATE_CONDITIONS.flatMap(({ phrases = [] }) => phrases),
    );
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
  const summary = trigger || String(fields.description ?? "");
  return { id, file: source.file, trigger: summary, when, approvers, timeout_ms, manual };
}

/** Adds what a trigger stands for. A list in `when` adds to it, and any other value replaces it. */
export function withTrigger(written: When, trigger: string): When {
  const phrase = trigger.trim().toLowerCase().replace(/\s+/g, " ");
  const when = { ...written };
  for (const { key, fromPhrase } of GATE_CONDITIONS) {
    const preset = fromPhrase?.(phrase);
    if (preset === undefined) continue;
    when[key] = Array.isArray(preset) ? preset.concat(when[key] ?? []) : (when[key] ?? preset);
  }
  return when;
}
