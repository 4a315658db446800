import type { GateEvidence } from "../domain/gate.js";
import { type Harness, isTested, type Target, type Zone, zoneOf } from "../domain/harness.js";
import type { Engine } from "../domain/settings.js";
import { withinScope } from "../domain/trial.js";
import type { FileChange } from "../platform/git/change.js";

/** A changed file and its place in the harness. */
export interface PlacedChange extends FileChange {
  zone: Zone;
  targets: readonly Target[];
  /** Whether the runner of any suite can read it. */
  seen: boolean;
  /** Why an agent loads it, where no target says so. */
  why?: string | undefined;
  /** The targets under which it is itself a subject, and does not just belong to one. */
  subjectOf?: readonly Target[];
  /** Why an agent runs it or takes permissions from it, if one does. */
  power?: string | undefined;
  /** It counts only for its place, or for being within reach. No tool is known to load it. */
  isInferred?: boolean;
  /** It changes what the suites measure, so it takes as many approvers as an amendment. */
  needsQuorum?: boolean;
  /** Doubts that its place raises, such as a new import of a frozen file. */
  doubts?: GateEvidence[];
  /** Files that an agent starts or stops loading because of this one, as if added or deleted. */
  brings?: PlacedChange[];
  /** The governed strings inside it that change, each as a file of its own named `path#name`. */
  parts?: PlacedChange[];
  /** Set on each of those. */
  isPart?: boolean;
  /** Nothing else in it changes. */
  isOnlyParts?: boolean;
  /** It is governed only for its parts, and the gates read those in its place. */
  isUnread?: boolean;
  /** Why it can no longer be used: it does not parse or compile, or has lost a governed string. */
  broken?: string | undefined;
  /** As a model gets it: the strings of a JSON, YAML or TOML file, or a template rendered with no values. */
  decoded?: [before: string, after: string];
  template?: { engine: Engine; before: string; after: string };
}

/** The changes that gates are about: files that are not ignored, and strings inside files. */
export function gatedChanges(changes: readonly PlacedChange[]): PlacedChange[] {
  return changes.flatMap((change) => [
    ...(change.parts ?? []),
    ...(change.zone === "ignored" || change.isUnread ? [] : [change]),
  ]);
}

/** All that the gates read: those changes, and the files that they bring. */
export function readByGates(changes: readonly PlacedChange[]): PlacedChange[] {
  return gatedChanges(changes).flatMap((change) => [change, ...(change.brings ?? [])]);
}

export function brokenIn(changes: readonly PlacedChange[]): string[] {
  return changes
    .flatMap((change) => [change, ...(change.parts ?? [])])
    .flatMap(({ broken }) => broken ?? []);
}

export function isFrozen({ zone }: { zone: Zone }): boolean {
  return zone === "harness" || zone === "protected";
}

export function isFrozenPath(harness: Harness, path: string): boolean {
  return isFrozen({ zone: zoneOf(harness, path) });
}

/** Whether some test of this target is put to each file that a subject loads, by itself. */
export function checksResources(target: Target): boolean {
  return target.traits.reads === "file" && isTested(withinScope(target, "resource"));
}
