import { type Harness, isTested, zoneOf } from "../../domain/harness.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";
import { governedFiles } from "../../subjects/matching.js";
import { checksResources } from "../../subjects/placed.js";
import type { Side } from "../../subjects/side.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";

/** Finds the governed files that no suite would vouch for. */
export async function probeCoverage(
  harness: Harness,
  snapshot: Snapshot,
  sides: readonly Side[],
): Promise<Symptom[]> {
  const governed = new Set(
    [...(await snapshot.list(harness.core.roots)).keys()].filter(
      (path) => zoneOf(harness, path) === "governed",
    ),
  );
  const [covered, seen] = [new Set<string>(), new Set<string>()];
  const symptoms: Symptom[] = [];
  for (const target of harness.targets) {
    const files = await governedFiles(harness, target, snapshot);
    const bySubject = new Map(
      sides
        .filter((side) => side.target.name === target.name)
        .map((side) => [side.subject.name, side]),
    );
    const readsAll = checksResources(target) && harness.settings.check_resources !== false;
    if (files.size === 0) symptoms.push(warning(`The target ${target.name} matches no file.`));
    for (const [path, subject] of files) {
      governed.add(path);
      if (isTested(target)) covered.add(path);
      const resource = readsAll ? await snapshot.text(path) : "";
      if (resource.trim() !== "" || bySubject.get(subject)?.sees(path)) seen.add(path);
    }
  }
  const bare = [...governed].filter((path) => !covered.has(path));
  const unseen = [...covered].filter((path) => !seen.has(path));
  if (bare.length > 0)
    symptoms.push(
      problem(
        `No suite covers ${someOf(bare, 10)}. Bind one, or every change there goes to a person.`,
      ),
    );
  if (unseen.length > 0)
    symptoms.push(
      warning(`The runner never sees ${someOf(unseen, 10)}, so a change there goes to a person.`),
    );
  if (sides.length === 0) symptoms.push(problem("No suite has a subject to run on."));
  return symptoms.length > 0
    ? symptoms
    : [ok("Every governed file has a suite, and its runner sees it.")];
}
