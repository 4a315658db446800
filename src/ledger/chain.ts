// A line is one JSON object whose last member is the SHA-256 of the line without that member.
// Hashing bytes, not values, lets sed and sha256sum check the chain.
import * as z from "zod";
import {
  type Batch,
  envelopeSchema,
  evaluationSchema,
  eventSchema,
  type LedgerEntry,
  type LedgerEvent,
  subjectSchema,
} from "../domain/entry.js";
import { digestSchema } from "../domain/lock.js";
import { needsUpgrade, rulesOf } from "../domain/rules.js";
import { isRecord, sha256 } from "../platform/digest.js";
import { parseJson } from "../platform/json.js";
import { quote } from "../platform/words.js";

export interface Head {
  seq: number;
  digest: string;
  time: string;
}

/** Archive time never runs backwards, whatever the clock says. */
export function archiveTime(head: Head | null, clock: number): number {
  return head === null ? clock : Math.max(clock, Date.parse(head.time));
}

/** The entry that follows `head`. `seal` signs it, where there is a recorder. */
export function nextEntry(
  head: Head | null,
  event: LedgerEvent,
  clock: number,
  seal?: (message: string) => string,
): LedgerEntry {
  const time = new Date(archiveTime(head, clock)).toISOString();
  const envelope = {
    format: formatFor(event),
    seq: (head?.seq ?? 0) + 1,
    prev: head?.digest ?? null,
    time,
  } as const;
  const body = JSON.stringify({ ...envelope, ...event });
  const signature = seal?.(sealMessage(body));
  const sealed = signature === undefined ? body : withMember(body, "seal", signature);
  const digest = sha256(sealed);
  return {
    ...envelope,
    seal: signature,
    digest,
    event,
    line: withMember(sealed, "digest", digest),
  };
}

/** What the recorder signed for an entry. */
export function sealedMessage({ line, digest, seal }: LedgerEntry): string {
  return sealMessage(withoutMember(withoutMember(line, "digest", digest), "seal", seal ?? ""));
}

/** Reads one line, or says what is wrong with it. Throws if it takes a newer Frostgate. */
export function parseEntry(line: string): LedgerEntry | string {
  const value = parseJson(line);
  if (!isRecord(value)) return "is not a JSON object";
  if (Number(value.format) > NEWEST_FORMAT)
    throw needsUpgrade(`The archive holds an entry of format ${Number(value.format)}`);
  const { format, seq, prev, time, seal, digest, ...rest } = value;
  if (sha256(withoutMember(line, "digest", String(digest))) !== digest)
    return "was altered: it does not match its digest";
  const envelope = envelopeSchema.safeParse({ format, seq, prev, time, seal, digest });
  if (!envelope.success) return "is not a valid entry";
  if (typeof rest.kind === "string" && !isKnownKind(rest.kind))
    throw needsUpgrade(`The archive holds an entry of the kind ${quote(rest.kind)}`);
  if (typeof rest.rules === "number") rulesOf({ rules: rest.rules });
  const event = readEvent(envelope.data.format, rest);
  return event === undefined ? "is not a valid entry" : { ...envelope.data, event, line };
}

/** Why an entry cannot follow `head`, or null if it does. */
export function linkProblem(head: Head | null, entry: LedgerEntry): string | null {
  const expected = (head?.seq ?? 0) + 1;
  if (entry.seq !== expected)
    return `stands where entry ${expected} should be: entries were removed or reordered`;
  if (entry.prev !== (head?.digest ?? null))
    return `does not link to entry ${expected - 1}: one of the two was replaced`;
  return head !== null && entry.time < head.time ? "is dated before the entry above it" : null;
}

/** The type is signed with the content, so a seal can never pass for an approval. */
function sealMessage(body: string): string {
  return `frostgate-entry-v1 ${sha256(body)}\n`;
}

function withMember(json: string, key: string, value: string): string {
  return `${json.slice(0, -1)},"${key}":${JSON.stringify(value)}}`;
}

function withoutMember(json: string, key: string, value: string): string {
  const suffix = `,"${key}":${JSON.stringify(value)}}`;
  return json.endsWith(suffix) ? `${json.slice(0, -suffix.length)}}` : json;
}

// One reader for each format of entry. Each gives an event in today's shape.

export const NEWEST_FORMAT = 2;

const measurement1 = z.strictObject({
  key: digestSchema,
  results: digestSchema,
  outputs: digestSchema,
});

/** Format 1 ran each side once, and kept the retry guard's extra attempts as a third side. */
const subject1 = subjectSchema
  .pick({ subject: true, target: true, varies: true, journal: true })
  .extend(subjectSchema.pick({ scores: true, missed: true, failed: true }).shape)
  .extend({
    baseline: measurement1.nullable(),
    candidate: measurement1.nullable(),
    confirmation: measurement1.nullable(),
  })
  .transform(({ baseline, candidate, confirmation, ...rest }) => ({
    ...rest,
    baseline: baseline && { key: baseline.key, batches: asBatches([baseline]) },
    candidate: candidate && { key: candidate.key, batches: asBatches([candidate, confirmation]) },
  }));

/** The kinds whose shape has changed since. */
const FORMAT_1: Partial<Record<string, z.ZodType<LedgerEvent>>> = {
  measurement: measurement1
    .extend({ kind: z.literal("measurement"), journal: z.string().nullable() })
    .transform((event) => ({ ...event, batch: 0, rules: 1, try: null, calls: 0, cost: 0 })),
  evaluation: evaluationSchema.extend({ subjects: z.array(subject1) }),
};

const NEW_IN_FORMAT_2: readonly string[] = ["landed", "reminded", "notification"];

export function readEvent(format: number, value: Record<string, unknown>): LedgerEvent | undefined {
  const schema = format === 1 ? FORMAT_1[String(value.kind)] : undefined;
  return (schema ?? eventSchema).safeParse(value).data;
}

/** The oldest format that can hold an event, so that an older release reads all that it can. */
export function formatFor({ kind }: LedgerEvent): number {
  return kind in FORMAT_1 || NEW_IN_FORMAT_2.includes(kind) ? 2 : 1;
}

export function isKnownKind(kind: unknown): boolean {
  return eventSchema.options.some(({ shape }) => shape.kind.value === kind);
}

function asBatches(stored: readonly (z.output<typeof measurement1> | null)[]): Batch[] {
  return stored.flatMap((each) =>
    each === null
      ? []
      : [{ results: each.results, outputs: each.outputs, round: 0, calls: 0, cost: 0 }],
  );
}
