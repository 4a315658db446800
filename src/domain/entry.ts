import * as z from "zod";
import { HarnessError } from "../errors.js";
import { sumBy, uniqueBy } from "../platform/collections.js";
import { canonicalJson } from "../platform/digest.js";
import { parseJson } from "../platform/json.js";
import { digestSchema } from "./lock.js";
import type { Approver } from "./settings.js";
import { SCOPES } from "./suite.js";
import type { Spent } from "./trial.js";

export const VERDICTS = ["ACCEPT", "REJECT", "PENDING_HUMAN_REVIEW"] as const;
export type Verdict = (typeof VERDICTS)[number];

const names = z.array(z.string());
const score = z.number().nullable();

/** Some trials of one content, run and stored together. */
const stored = { results: digestSchema, outputs: digestSchema };
const spent = { calls: z.int().min(0), cost: z.number().min(0) };

/** `round` is 0 for a batch that the archive held already. `calls` and `cost` are this try's. */
const batchSchema = z.strictObject({ ...stored, round: z.int().min(0), ...spent });

/** `key` names the content that was run. */
const sideSchema = z.strictObject({ key: digestSchema, batches: z.array(batchSchema) });

const levels = z.record(z.string(), z.strictObject({ baseline: score, candidate: score }));

const sidesSchema = z.strictObject({
  subject: z.string(),
  target: z.string(),
  scope: z.enum(SCOPES).optional(),
  baseline: sideSchema.nullable(),
  candidate: sideSchema.nullable(),
});

const subjectSchema = sidesSchema.extend({
  varies: z.boolean(),
  /** A digest of its new text, by which that is known under another name. */
  text: digestSchema.optional(),
  /** The subjects that it is a copy or a renaming of. What stands against them stands against it. */
  from: names.optional(),
  journal: z.string().nullable(),
  /** The rest are keyed "suite/metric" and "suite/case". */
  scores: levels,
  /** For noisy scores, the level that each side was shown to reach. */
  sure: levels.optional(),
  missed: names,
  failed: names,
  /** The bytes of text that each side gives a model. */
  size: z.strictObject({ baseline: z.int().nullable(), candidate: z.int() }).optional(),
  /** Set when the change was rejected only as no better: the cases on which this subject was not. */
  unimproved: z.int().min(0).optional(),
  /** It had to be better, and was shown to be. */
  improved: z.literal(true).optional(),
  /** The side that meets every minimum, in the recovery that began with the version `since`. */
  recovered: z
    .strictObject({ since: z.string(), by: z.enum(["baseline", "candidate"]) })
    .optional(),
});

const evaluationSchema = z.strictObject({
  kind: z.literal("evaluation"),
  type: z.enum(["proposal", "expansion"]),
  proposal_id: z.string(),
  proposer: z.string(),
  /** Where no proposer was named, the approvers who wrote it. Their approval does not count either. */
  authors: names.optional(),
  lock: digestSchema,
  harness_version: z.string(),
  rules: z.int().min(1),
  verdict: z.enum(VERDICTS),
  reason: z.string(),
  /** The governed content and the harness. */
  try: digestSchema,
  /** The try and every other changed file: exactly what an approval is for. */
  change: digestSchema,
  /** The new text without its whitespace, where a second try could come out differently. */
  gist: digestSchema.nullable(),
  /** Held because, as a retry, it could have passed by chance. */
  luck: z.boolean(),
  /** The changed files with their content before and after, whatever else the base holds. */
  patch: digestSchema.optional(),
  /** The gates for which an earlier review's approvals still count. */
  keeps: z.strictObject({ review: z.string(), gates: names }).optional(),
  /** The open review that it takes over from an earlier version, and the gates that fire as they did. */
  carries: z.strictObject({ review: z.string(), gates: names }).optional(),
  /** The review whose change this one undoes. */
  reverts: z.string().optional(),
  paths: names,
  change_types: names,
  subjects: z.array(subjectSchema),
  gates: z.array(
    z.strictObject({
      id: z.string(),
      approvers: z.int().min(1),
      timeout_ms: z.int().min(1),
      manual: z.boolean(),
    }),
  ),
  /** For an expansion, the body of the lock that approvers sign. */
  next_lock: digestSchema.nullable(),
  evidence: z.strictObject({ report: digestSchema, change: digestSchema, harness: digestSchema }),
});

/** A run of `improve`: its start, each round, and its end. */
const nightSchemas = [
  z.strictObject({
    kind: z.literal("night"),
    /** Names its harness, subjects and proposer, by which an interrupted one is found. */
    key: digestSchema,
    lock: digestSchema,
    harness_version: z.string(),
    rules: z.int().min(1),
    harness: digestSchema,
    base: z.strictObject({ ref: z.string(), commit: z.string() }),
    subjects: names,
    proposer: z.string(),
    cases: z.strictObject({ practice: z.int(), holdout: z.int(), split: z.boolean() }),
  }),
  z.strictObject({
    kind: z.literal("round"),
    night: z.string(),
    round: z.int().min(1),
    fate: z.string(),
    /** The budget ended its measuring. */
    cut: z.boolean(),
    /** Names the text that was proposed, whitespace aside. */
    version: digestSchema.nullable(),
    subjects: z.array(sidesSchema),
    /** Null unless it was run on the holdout. The final test's level follows from these. */
    spread: z.strictObject({ total: z.number(), repeated: z.number() }).nullable(),
    ms: z.int().min(0),
    /** By the proposer. */
    ...spent,
    evidence: z.strictObject({ idea: digestSchema, change: digestSchema }),
  }),
  z.strictObject({
    kind: z.literal("night_ended"),
    night: z.string(),
    stopped: z.string(),
    /** Names the limits that it was given. */
    budget: digestSchema,
    evaluation: z.string().nullable(),
    branch: z.string().nullable(),
    commit: z.string().nullable(),
    notes: names,
    /** On the final test. */
    ...spent,
  }),
] as const;

/** A comment on a pull request, as GitHub showed it to the recorder. */
const commentSchema = z.strictObject({
  login: z.string(),
  url: z.string(),
  time: z.iso.datetime(),
  pull_author: z.string(),
  /** The pull request's last commit, and when it was pushed. */
  head: z.string(),
  pushed: z.iso.datetime(),
});

export const eventSchema = z.discriminatedUnion("kind", [
  z.strictObject({ kind: z.literal("created"), archive: z.string() }),
  z.strictObject({ kind: z.literal("lock"), text: z.string() }),
  z.strictObject({
    kind: z.literal("restart"),
    lock: digestSchema,
    version: z.string(),
    reason: z.string(),
  }),
  z.strictObject({
    kind: z.literal("run"),
    try: digestSchema,
    proposal_id: z.string(),
    proposer: z.string(),
    subjects: z.array(z.strictObject({ subject: z.string(), journal: z.string().nullable() })),
  }),
  z.strictObject({
    kind: z.literal("withdrawn"),
    try: digestSchema,
    /** The harness failed, as opposed to someone stopping the run. */
    outage: z.boolean(),
    subjects: z.array(z.strictObject({ subject: z.string(), journal: z.string() })),
  }),
  z.strictObject({
    /** All that a try had spent when a run of it was cut off, for the clones that run it next. */
    kind: z.literal("spent"),
    try: digestSchema,
    calls: z.number().min(0),
    cost: z.number().min(0),
  }),
  z.strictObject({
    kind: z.literal("measurement"),
    key: digestSchema,
    /** Its place among the batches of that content. */
    batch: z.int().min(0),
    /** The rules that graded it. */
    rules: z.int().min(1),
    ...stored,
    journal: z.string().nullable(),
    /** The try that paid for it. */
    try: digestSchema.nullable(),
    ...spent,
    /** The models that answered and judged, where their services name them. */
    models: names.optional(),
  }),
  z.strictObject({
    /** The trials that are stored for a subject no longer hold, and are not reused. */
    kind: z.literal("dropped"),
    target: z.string(),
    subject: z.string(),
    reason: z.string(),
  }),
  evaluationSchema,
  ...nightSchemas,
  z.strictObject({
    kind: z.literal("resubmitted"),
    evaluation: z.string(),
    proposal_id: z.string(),
    proposer: z.string(),
  }),
  z.strictObject({
    kind: z.literal("decision"),
    approver: z.string(),
    statement: z.string(),
    signature: z.string(),
  }),
  z.strictObject({
    /** A decision by comment. The approver signed nothing, so only its seal makes it count. */
    kind: z.literal("vouched"),
    approver: z.string(),
    statement: z.string(),
    comment: commentSchema,
  }),
  z.strictObject({ kind: z.literal("witness") }),
  z.strictObject({ kind: z.literal("timeout"), evaluation: z.string() }),
  z.strictObject({
    kind: z.literal("applied"),
    evaluation: z.string(),
    branch: z.string(),
    commit: z.string(),
  }),
  z.strictObject({ kind: z.literal("landed"), evaluation: z.string(), commit: z.string() }),
  z.strictObject({ kind: z.literal("reminded"), evaluation: z.string(), deadline: z.string() }),
  z.strictObject({
    kind: z.literal("notification"),
    evaluation: z.string(),
    event: z.enum(["opened", "reopened", "reminder", "decided", "timed_out"]),
    /** It is recorded as due together with its cause, and again once the webhook has taken it. */
    due: z.boolean(),
  }),
  z.strictObject({ kind: z.literal("pruned"), evidence: z.array(digestSchema) }),
]);

export const envelopeSchema = z.strictObject({
  format: z.int().min(1),
  seq: z.int().min(1),
  prev: digestSchema.nullable(),
  time: z.iso.datetime({ precision: 3 }),
  /** The recorder's signature, where there is a recorder. */
  seal: z.string().optional(),
  digest: digestSchema,
});

export type LedgerEvent = z.output<typeof eventSchema>;
export type EventOf<Kind extends LedgerEvent["kind"]> = Extract<LedgerEvent, { kind: Kind }>;
type Envelope = z.output<typeof envelopeSchema>;
export type Comment = z.output<typeof commentSchema>;
export type Batch = z.output<typeof batchSchema>;
export type StoredSide = z.output<typeof sideSchema>;
export type StoredSides = z.output<typeof sidesSchema>;
export type SubjectRecord = z.output<typeof subjectSchema>;

export interface LedgerEntry extends Envelope {
  event: LedgerEvent;
  /** The line as it is stored, without its newline. */
  line: string;
}

/** An evaluation is known by the start of its entry's digest. */
export function idOf(digest: string): string {
  return digest.slice(0, 16);
}

/** Every piece of evidence that an entry names. */
export function evidenceOf(event: LedgerEvent): string[] {
  if (event.kind === "measurement") return [event.results, event.outputs];
  if (event.kind === "night") return [event.harness];
  if (event.kind !== "evaluation" && event.kind !== "round") return [];
  return [
    ...Object.values(event.evidence),
    ...batchesOf(event).flatMap(({ results, outputs }) => [results, outputs]),
  ];
}

/** What a try paid for these sides. A sample that is on both sides counts once. */
export function spentOn(sides: readonly StoredSide[]): Spent {
  const batches = uniqueBy(sides, ({ key }) => key).flatMap((side) => side.batches);
  const total = (key: keyof Spent): number => sumBy(batches, (batch) => batch[key]);
  return { calls: total("calls"), cost: total("cost") };
}

export function batchesOf({ subjects }: { subjects: readonly StoredSides[] }): Batch[] {
  return subjects.flatMap(({ baseline, candidate }) => [
    ...(baseline?.batches ?? []),
    ...(candidate?.batches ?? []),
  ]);
}

const statementSchema = z.strictObject({
  type: z.literal("frostgate-decision-v1"),
  archive: z.string(),
  evaluation: digestSchema,
  /** Counts reopenings, so that an approval from before a time-out cannot be used again. */
  round: z.int().min(1),
  decision: z.enum(["approve", "reject", "reopen"]),
  gates: z.array(z.string()).min(1),
  reason: z.string().regex(/\S/),
  /** For an expansion, the digest of the next lock's body. */
  lock: digestSchema.nullable(),
});

/** What an approver signs. */
export type Statement = z.output<typeof statementSchema>;
export type DecisionKind = Statement["decision"];

/** The public key that made an SSH signature over a message, or null if it does not verify. */
export type Verifier = (message: string, signature: string) => string | null;

/** Takes only the canonical text, so that no two readers can see two meanings in it. */
export function parseStatement(text: string): Statement | null {
  const { data } = statementSchema.safeParse(parseJson(text));
  return data !== undefined && canonicalJson(data) === text ? data : null;
}

/** The person whose key this is. Quorum counts people, so two keys can be one approver. */
export function ownerOf(key: string | null, approvers: readonly Approver[]): string | null {
  return approvers.find(({ keys }) => key !== null && keys.includes(key))?.name ?? null;
}

/** The version of the rules that every new entry names. Earlier ones are in legacy/. */
export const RULES_VERSION = 3;

/** Gives an entry's event, a report or a row of results today's shape. The caller then checks it. */
export type Upgrade = (
  kind: "entry" | "report" | "results",
  format: number,
  stored: unknown,
) => unknown;

/** For stored data that this release cannot know, and that is not damaged for all that. */
export function needsUpgrade(what: string): HarnessError {
  return new HarnessError("NEEDS_UPGRADE", {
    message: `${what}, which a newer Frostgate wrote.`,
    hint: "Upgrade Frostgate.",
  });
}
