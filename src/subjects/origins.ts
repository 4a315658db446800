// Where outputs vary, a new name would be a new chance to pass. So a subject is also known by its
// text, and a new one by the subjects that it is a copy or a renaming of.

import type { Harness } from "../domain/harness.js";
import { digestOf } from "../platform/digest.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { areAlike } from "./change-kinds.js";
import { readSubjectText } from "./content.js";
import { subjectsIn } from "./matching.js";
import type { Plan, PlannedSubject } from "./plan.js";
import type { Side } from "./side.js";

export async function withOrigins(
  harness: Harness,
  plan: Plan,
  base: Snapshot,
  next: Snapshot,
): Promise<Plan> {
  const gone = plan.subjects
    .filter(({ candidate }) => candidate === null)
    .map(({ subject }) => subject);
  const trace = async (planned: PlannedSubject): Promise<PlannedSubject> => {
    const { target, subject, scope, baseline, candidate } = planned;
    if (!target.varies || candidate === null || scope !== undefined) return planned;
    const text = await digestText(candidate, next);
    if (baseline !== null)
      return text === (await digestText(baseline, base)) ? planned : { ...planned, text };
    const [own, from] = [await readText(next, subject), [] as string[]];
    for (const other of await subjectsIn(harness, target, base))
      if (gone.includes(other) || areAlike(own, await readText(base, other))) from.push(other);
    return { ...planned, text, ...(from.length > 0 && { from }) };
  };
  return { ...plan, subjects: await Promise.all(plan.subjects.map(trace)) };
}

/** It leaves out whitespace, file names, and the name that a skill must share with its folder. */
async function digestText({ target, subject }: Side, snapshot: Snapshot): Promise<string> {
  const own = (await readText(snapshot, subject.name)).replace(/^name:.*/m, "");
  const others = [...subject.loads.keys()].filter((path) => path !== subject.path);
  const blobs = await Promise.all(
    others.map(async (path) => (await snapshot.entry(path))?.oid ?? ""),
  );
  return digestOf([target.name, own.normalize("NFKC").replace(/[\s\p{Cf}]+/gu, ""), blobs.sort()]);
}

async function readText(snapshot: Snapshot, subject: string): Promise<string> {
  return (await readSubjectText(snapshot, subject)) ?? "";
}
