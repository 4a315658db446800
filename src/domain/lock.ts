import * as z from "zod";
import { HarnessError } from "../errors.js";
import { byCodeUnit, canonicalJson, digestOf, sha256 } from "../platform/digest.js";
import { withLf } from "../platform/formats/decode.js";
import { isRecord, parseJson } from "../platform/json.js";
import type { Harness } from "./harness.js";

const LOCK_FORMAT = 1;

export const digestSchema = z.string().regex(/^[0-9a-f]{64}$/);

const signedSchema = z.strictObject({
  approver: z.string(),
  statement: z.string(),
  signature: z.string(),
});

const lockSchema = z.strictObject({
  format: z.literal(LOCK_FORMAT),
  version: z.string().regex(/^\d+\.\d+\.\d+$/),
  /** The digest of the lock that this one descends from. Null starts a lineage. */
  previous: digestSchema.nullable(),
  restarted_from: digestSchema.optional(),
  /** Subjects that this version moves. What the archive remembers of them moves along. */
  moves: z.array(z.strictObject({ from: z.string(), to: z.string() })).optional(),
  settings_file: z.string(),
  files: z.record(z.string(), digestSchema),
  // The next four repeat the harness, so that locks alone can prove a lineage.
  approvers: z.array(
    z.strictObject({ name: z.string(), keys: z.array(z.string()), github: z.string().optional() }),
  ),
  recorder: z.string().nullable(),
  amendment_quorum: z.int().min(1),
  /** Covers the settings that only an amendment may change. */
  settings: digestSchema,
  approvals: z.array(signedSchema),
});

export type Lock = z.output<typeof lockSchema>;

/** A lock with the text that its digest is taken from. */
export interface StoredLock {
  lock: Lock;
  text: string;
  digest: string;
}

type Ancestry = Pick<Lock, "previous" | "restarted_from" | "moves">;

export function buildLock(
  { harness, frozen }: { harness: Harness; frozen: ReadonlyMap<string, { bytes: Buffer }> },
  ancestry: Ancestry,
): Lock {
  const files = [...frozen]
    .sort(([a], [b]) => byCodeUnit(a, b))
    .map(([path, { bytes }]) => [path, sha256(bytes)] as const);
  return {
    format: LOCK_FORMAT,
    version: harness.settings.version,
    ...ancestry,
    settings_file: harness.settingsFile,
    files: Object.fromEntries(files),
    approvers: harness.settings.approvers,
    recorder: harness.settings.archive?.recorder ?? null,
    amendment_quorum: Math.max(1, ...harness.gates.map((gate) => gate.approvers)),
    settings: harness.amendable,
    approvals: [],
  };
}

export function storeLock(lock: Lock): StoredLock {
  const text = `${JSON.stringify(lock, null, 2)}\n`;
  return { lock, text, digest: sha256(text) };
}

/** Null if the text is not a lock. Line endings and a byte order mark do not change its digest. */
export function readLock(saved: string): StoredLock | null {
  const text = withLf(saved).replace(/^\uFEFF/, "");
  const { data: lock } = lockSchema.safeParse(parseJson(text));
  return lock === undefined ? null : { lock, text, digest: sha256(text) };
}

export function parseLock(file: string, text: string): StoredLock {
  const stored = readLock(text);
  if (stored !== null) return stored;
  const value = parseJson(text);
  const isNewer = isRecord(value) && Number(value.format) > LOCK_FORMAT;
  throw new HarnessError("HARNESS_CHANGED", {
    message: isNewer ? `${file} was written by a newer Frostgate.` : `${file} is not a valid lock.`,
    hint: isNewer
      ? "Upgrade Frostgate."
      : "Restore it from git history. It is never edited by hand.",
  });
}

/** What approvers sign for the next version: all of its lock but their own signatures. */
export function bodyDigest(lock: Lock): string {
  return digestOf({ ...lock, approvals: [] });
}

export function isMajorStep(from: string, to: string): boolean {
  return from.split(".")[0] !== to.split(".")[0];
}

export function onlyAdds(before: Lock, after: Lock): boolean {
  const authority = ({ settings, approvers, recorder }: Lock): string =>
    canonicalJson([settings, approvers, recorder]);
  const kept = Object.entries(before.files).every(
    ([path, digest]) => path === before.settings_file || after.files[path] === digest,
  );
  return (
    kept &&
    after.moves === undefined &&
    authority(before) === authority(after) &&
    after.amendment_quorum >= before.amendment_quorum
  );
}
