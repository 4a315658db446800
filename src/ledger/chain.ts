// The two chains: each entry names the one before it, and each lock the one whose approvers signed it.
import {
  envelopeSchema,
  eventSchema,
  type LedgerEntry,
  type LedgerEvent,
  needsUpgrade,
  ownerOf,
  parseStatement,
  RULES_VERSION,
  type Upgrade,
  type Verifier,
} from "../domain/entry.js";
import { bodyDigest, isMajorStep, type Lock, onlyAdds, type StoredLock } from "../domain/lock.js";
import { sha256 } from "../platform/digest.js";
import { isRecord, parseJson } from "../platform/json.js";
import { quote } from "../platform/words.js";

/** The format of every new entry. An earlier release that meets it asks to be upgraded. */
const FORMAT = 3;

const KINDS = new Set<string>(eventSchema.options.map(({ shape }) => shape.kind.value));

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
    format: FORMAT,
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
export function parseEntry(line: string, upgrade: Upgrade): LedgerEntry | string {
  const value = parseJson(line);
  if (!isRecord(value)) return "is not a JSON object";
  if (Number(value.format) > FORMAT)
    throw needsUpgrade(`The archive holds an entry of format ${Number(value.format)}`);
  const { format, seq, prev, time, seal, digest, ...rest } = value;
  if (sha256(withoutMember(line, "digest", String(digest))) !== digest)
    return "was altered: it does not match its digest";
  const envelope = envelopeSchema.safeParse({ format, seq, prev, time, seal, digest });
  if (!envelope.success) return "is not a valid entry";
  if (typeof rest.kind === "string" && !KINDS.has(rest.kind))
    throw needsUpgrade(`The archive holds an entry of the kind ${quote(rest.kind)}`);
  if (Number(rest.rules) > RULES_VERSION)
    throw needsUpgrade(`The archive uses rules ${Number(rest.rules)}`);
  const event = eventSchema.safeParse(upgrade("entry", envelope.data.format, rest)).data;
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

/** An expansion raises the minor version, and an amendment or a restart the major one. */
export function bump(version: string, step: "minor" | "major"): string {
  const [major = 0, minor = 0] = version.split(".").map(Number);
  return step === "major" ? `${major + 1}.0.0` : `${major}.${minor + 1}.0`;
}

/** Why `child` is not an approved successor of `parent`, or null if it is one. */
export function descentProblem(parent: StoredLock, child: Lock, verify: Verifier): string | null {
  const before = parent.lock;
  if (child.previous !== parent.digest)
    return `does not name ${before.version} as its previous lock`;
  const isAmendment = isMajorStep(before.version, child.version);
  if (child.version !== bump(before.version, isAmendment ? "major" : "minor"))
    return `does not follow ${before.version}`;
  if (!isAmendment && !onlyAdds(before, child)) return "changes what only an amendment may change";

  const body = bodyDigest(child);
  const people = child.approvals.flatMap(({ statement, signature }) => {
    const signed = parseStatement(statement);
    if (signed?.decision !== "approve" || signed.lock !== body) return [];
    return ownerOf(verify(statement, signature), before.approvers) ?? [];
  });
  const [have, need] = [new Set(people).size, isAmendment ? before.amendment_quorum : 1];
  return have >= need
    ? null
    : `has ${have} of the ${need} approvals that it needs from the approvers of ${before.version}`;
}

type Descent = { steps: StoredLock[] } | { problem: string };

/** The approved steps from the lock with digest `from` to `to`, oldest first. */
export function traceDescent(
  from: string,
  to: StoredLock,
  older: readonly StoredLock[],
  verify: Verifier,
): Descent {
  const steps: StoredLock[] = [];
  for (let child = to; child.digest !== from; ) {
    const { previous, version } = child.lock;
    if (previous === null)
      return { problem: `its lineage starts at ${version} without passing through that lock` };
    const parent = older.find(({ digest }) => digest === previous);
    if (parent === undefined)
      return { problem: `the lock before ${version} is missing from archive/locks` };
    const problem = descentProblem(parent, child.lock, verify);
    if (problem !== null) return { problem: `the lock of ${version} ${problem}` };
    steps.unshift(child);
    child = parent;
  }
  return { steps };
}
