// What the evidence files hold. Each starts with one line of JSON that gives its kind and format.
import * as z from "zod";
import { needsUpgrade } from "../../domain/entry.js";
import { type Grade, type Result, type Results, UNANSWERED } from "../../domain/result.js";
import { type Transcript, transcriptSchema, trialUsageSchema } from "../../domain/transcript.js";
import { HarnessError } from "../../errors.js";
import { attempt } from "../../platform/files.js";
import { contentOf, type FileChange, outline, type PathChange } from "../../platform/git/change.js";
import type { FileDiff } from "../../platform/git/diff.js";
import type { ObjectStore } from "../../platform/git/objects.js";
import { isRecord, parseJson } from "../../platform/json.js";
import { REDACTED, redact } from "../../platform/redact.js";
import { seal, unseal } from "../../platform/seal.js";
import type { Ruling } from "../../policy/assessment.js";
import type { Report } from "../../policy/evaluation.js";
import { type EvidenceStore, evidencePath, Packer } from "./evidence.js";

/** The format in which each kind is written. legacy/ reads the older ones. */
const FORMATS = { report: 2, results: 2, outputs: 1, change: 2, harness: 1, idea: 1 } as const;
type Kind = keyof typeof FORMATS;

/** One that was redacted cannot be graded again, so it carries the grades that it was given. */
export type StoredTranscript = Transcript & { grades?: Grade[] | undefined };

/** One transcript of a trial. `question` tells a judge's or a script's from the subject's. */
export interface Output {
  suite: string;
  case: string;
  attempt: number;
  question?: string | undefined;
  transcript: StoredTranscript;
}

const formatSchema = z.int().min(1);
const names = z.array(z.string());
const items = z.array(z.looseObject({}));

/** The members that decide something or that every view reads. */
const reportSchema = z.looseObject({
  base: z.looseObject({ ref: z.string(), commit: z.string() }),
  rationale: names,
  facts: z.looseObject({
    files: z.array(z.looseObject({ path: z.string(), zone: z.string() })),
    change_types: names,
    interface: items,
    risk: items,
    doubts: items,
    audits: items,
    abandoned: z.record(z.string(), z.number()),
  }),
  assessment: z.looseObject({
    verdict: z.string(),
    problems: names,
    notes: names,
    firings: z.array(z.looseObject({ id: z.string(), evidence: items })),
    suites: z.array(z.looseObject({ id: z.string(), metrics: items, cases: items })),
  }),
  diff: items,
  secret_paths: names,
});

const grades = z.array(
  z.object({
    score: z.number().nullable(),
    notes: names.optional(),
    repeats: z.int().optional(),
    timedOut: z.boolean().optional(),
  }),
);

const resultSchema = z.object({
  grades,
  unanswered: z.enum(UNANSWERED).optional(),
  unread: z.literal(true).optional(),
  usage: trialUsageSchema.optional(),
});

const place = { suite: z.string(), case: z.string() };

const resultsSchema = z.object({ ...place, attempts: z.array(resultSchema) });

const outputSchema = z.object({
  ...place,
  attempt: z.int(),
  question: z.string().optional(),
  reply: transcriptSchema.extend({ grades: grades.optional() }),
});

const entrySchema = z.object({ mode: z.string(), oid: z.string() }).nullable();
const filesSchema = z.object({
  files: z.array(z.object({ path: z.string(), before: entrySchema, after: entrySchema })),
});

/** What a ruling adds to its assessment is stored in the entry instead. */
export function packReport(report: Report): Packer {
  const ruling: Partial<Ruling> = report.assessment;
  const { gates: _gates, mayBeChance: _mayBeChance, subjects: _subjects, ...assessment } = ruling;
  const diff = report.diff.map(withRedactionNoted);
  return start("report", redact({ ...report, assessment, diff }));
}

const HIDDEN = `${REDACTED} hides a secret that is really in this file: read it in the proposer's copy`;

/** The proposer can write "[redacted]" too, so an approver is told where it stands for something. */
export function withRedactionNoted(file: FileDiff): FileDiff {
  if (hidesSecret(file) || redact(file.hunks) === file.hunks) return file;
  return { ...file, note: file.note === undefined ? HIDDEN : `${file.note}; ${HIDDEN}` };
}

export function hidesSecret({ note }: FileDiff): boolean {
  return note?.includes(HIDDEN) === true;
}

export function readReport(evidence: EvidenceStore, digest: string): Report {
  const { header, format } = open(evidence, digest, ["report"]);
  const { kind: _kind, format: _format, ...stored } = header;
  const report = evidence.upgrade("report", format, stored);
  checked(reportSchema, report, digest);
  return report as Report;
}

/** What a round of a night tried. It is all in its first line. */
export function packIdea(fields: object): Packer {
  return start("idea", fields);
}

export function unpackIdea<T>(evidence: EvidenceStore, digest: string, schema: z.ZodType<T>): T {
  return checked(schema, open(evidence, digest, ["idea"]).header, digest);
}

export function packResults(key: string, results: Results): Packer {
  const packer = start("results", { key });
  for (const [suite, cases] of results) {
    for (const [id, attempts] of cases)
      packer.write(`${JSON.stringify({ suite, case: id, attempts })}\n`);
  }
  return packer;
}

export function readResults(evidence: EvidenceStore, digest: string): Results {
  const { format, body } = open(evidence, digest, ["results"]);
  const results = new Map<string, Map<string, Result[]>>();
  for (const stored of parseRows(body)) {
    const row = checked(resultsSchema, evidence.upgrade("results", format, stored), digest);
    const cases = results.get(row.suite) ?? new Map<string, Result[]>();
    results.set(row.suite, cases.set(row.case, row.attempts));
  }
  return results;
}

/** Collects every transcript of one batch as it arrives. */
export function startOutputs(key: string): { packer: Packer; add(output: Output): void } {
  const packer = start("outputs", { key });
  return {
    packer,
    add: ({ suite, case: id, attempt, question, transcript: reply }) =>
      void packer.write(`${JSON.stringify({ suite, case: id, attempt, question, reply })}\n`),
  };
}

export function* readOutputs(evidence: EvidenceStore, digest: string): Generator<Output> {
  const { body } = open(evidence, digest, ["outputs"]);
  for (const stored of parseRows(body)) {
    const { reply, ...row } = checked(outputSchema, stored, digest);
    yield { ...row, transcript: reply };
  }
}

/**
 * Files with their raw bytes: a header that lists them, then "<id> <size>", the bytes, a newline.
 * `apart` names the content that is left to git (null), or that is sealed with a key.
 */
export function packFiles(
  kind: "change" | "harness",
  changes: readonly FileChange[],
  apart: ReadonlyMap<string, Buffer | null> = new Map(),
): Packer {
  const packer = start(kind, { files: changes.map(outline) });
  for (const [oid, bytes] of contentOf(changes)) {
    const key = apart.get(oid);
    if (key === null) continue;
    const stored = key === undefined ? bytes : seal(key, bytes);
    packer
      .write(`${oid} ${stored.length}${key ? " sealed" : ""}\n`)
      .write(stored)
      .write("\n");
  }
  return packer;
}

/** Lists a bundle's files, and puts their content into `objects` if that is given. */
export function readFiles(
  evidence: EvidenceStore,
  digest: string,
  objects?: ObjectStore,
): PathChange[] {
  const { header, body } = open(evidence, digest, ["change", "harness"]);
  for (let at = 0; objects !== undefined && at < body.length; ) {
    const begin = body.indexOf(10, at) + 1;
    const [, length, sealed] = body.toString("latin1", at, begin).split(" ");
    const size = Number(length);
    if (begin === 0 || !(size >= 0)) break;
    const stored = body.subarray(begin, begin + size);
    // What another clone sealed stays closed, and is looked for in git.
    const bytes = sealed === undefined ? stored : attempt(() => unseal(evidence.key(), stored));
    if (bytes !== undefined) objects.put("blob", bytes);
    at = begin + size + 1;
  }
  return checked(filesSchema, header, digest).files;
}

function start(kind: Kind, fields: object): Packer {
  return new Packer().write(`${JSON.stringify({ kind, format: FORMATS[kind], ...fields })}\n`);
}

function open(
  evidence: EvidenceStore,
  digest: string,
  kinds: readonly Kind[],
): { header: Record<string, unknown>; format: number; body: Buffer } {
  const content = evidence.read(digest);
  const end = content.indexOf(10);
  const header = parseJson(content.toString("utf8", 0, end));
  const kind = kinds.find((each) => isRecord(header) && header.kind === each);
  if (kind === undefined || !isRecord(header)) throw malformed(digest);
  const format = checked(formatSchema, header.format, digest);
  if (format > FORMATS[kind]) throw needsUpgrade(`The archive holds ${evidencePath(digest)}`);
  return { header, format, body: content.subarray(end + 1) };
}

function* parseRows(body: Buffer): Generator<unknown> {
  for (let at = 0, end = body.indexOf(10); end !== -1; at = end + 1, end = body.indexOf(10, at))
    yield parseJson(body.toString("utf8", at, end));
}

function checked<T>(schema: z.ZodType<T>, value: unknown, digest: string): T {
  const { success, data } = schema.safeParse(value);
  if (success) return data;
  throw malformed(digest);
}

function malformed(digest: string): HarnessError {
  return new HarnessError("ARCHIVE_DAMAGED", {
    message: `The archive's ${evidencePath(digest)} does not hold what its entry says.`,
    hint: "Run `frostgate verify` to see what else is affected.",
  });
}
