// Works out what a change touches, and what must be run to judge it. Nothing is run here.
import { type Harness, isTested, type Target } from "../domain/harness.js";
import { isInstant } from "../domain/settings.js";
import { isSkill } from "../domain/subject.js";
import { type Scope, withinScope } from "../domain/suite.js";
import { unique } from "../platform/collections.js";
import { digestOf } from "../platform/digest.js";
import { asText, fileText } from "../platform/formats/decode.js";
import { fieldText, parseFrontMatter } from "../platform/formats/front-matter.js";
import { holdsRows } from "../platform/formats/rows.js";
import { outline } from "../platform/git/change.js";
import { textOf } from "../platform/git/diff.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { agentFileKind, grantsPower, isScript } from "./agent-files.js";
import { readFormat } from "./formats.js";
import { loadsOf } from "./loads.js";
import { readSubjectText, subjectsIn } from "./matching.js";
import { readThrough } from "./paths.js";
import { type Owner, type Placement, placeChanges } from "./place.js";
import {
  areAlike,
  brokenIn,
  checksResources,
  gatedChanges,
  isFrozen,
  isFrozenPath,
  type PlacedChange,
} from "./placed.js";
import { type Side, sideOf } from "./side.js";

/** One subject to run under one target. */
export interface PlannedSubject {
  target: Target;
  subject: string;
  /** Set when only some of the target's cases are run. `target` then holds only those. */
  scope?: Scope | undefined;
  baseline: Side | null;
  candidate: Side | null;
  /** A digest of its new text, and the subjects that a new one comes from. */
  text?: string;
  from?: string[];
}

export interface Plan extends Keys {
  lock: string;
  changes: PlacedChange[];
  subjects: PlannedSubject[];
}

interface Keys {
  /** The same for the same governed content and harness, whatever its id or commit. */
  try: string;
  /** The try, and the ignored files that go with it. */
  change: string;
}

/** Keys name content, whatever the rules, so that an upgrade finds what was stored before it. */
const KEY_FORMAT = 1;

export async function planEvaluation(
  harness: Harness,
  lock: string,
  base: Snapshot,
  candidate: Snapshot,
): Promise<Plan> {
  const placement = await placeChanges(harness, base, candidate);
  const { changes } = placement;
  const touchesHarness = changes.some(isFrozen);
  if (!touchesHarness) for (const change of gatedChanges(changes)) await readFormat(change);
  const isRun = !touchesHarness && brokenIn(changes).length === 0;
  const subjects = isRun ? await new Planner(harness, base, candidate).plan(placement) : [];
  return { lock, changes, subjects, ...keysOf(lock, { changes, subjects }) };
}

class Planner {
  private readonly planned = new Map<string, PlannedSubject>();

  constructor(
    private readonly harness: Harness,
    private readonly base: Snapshot,
    private readonly candidate: Snapshot,
  ) {}

  /** It also marks the files that some runner sees. */
  async plan({ owners }: Placement): Promise<PlannedSubject[]> {
    for (const [change, subjects] of owners) {
      for (const owner of subjects) {
        const { baseline, candidate } = await this.add(owner);
        if (candidate?.sees(change.path) || baseline?.sees(change.path)) change.seen = true;
      }
    }
    const touched = [...this.planned.values()];
    for (const change of owners.keys()) await this.addResource(change);
    for (const subject of touched) await this.addLoaded(subject);
    await this.addCompetitors(unique(touched.map(({ subject }) => subject)).filter(isSkill));
    return [...this.planned.values()];
  }

  private async add(owner: Owner, scope?: Scope, isNew: boolean = false): Promise<PlannedSubject> {
    const { target: whole, subject } = owner;
    const key = `${whole.name} ${subject}`;
    const known = this.planned.get(key);
    if (known !== undefined) return known;
    // A resource is no template, whatever its subject is.
    const plain = scope === "resource" ? { ...whole, template: undefined } : whole;
    const target = withinScope(plain, scope);
    const sideIn = async (snapshot: Snapshot): Promise<Side | null> => {
      if (target.suites.length === 0) return null;
      const side = await sideOf(this.harness, target, subject, snapshot);
      return side && { ...side, scope };
    };
    const candidate = await sideIn(this.candidate);
    const before = candidate === null || isNew ? null : await sideIn(this.base);
    // A recording that cannot be read must not block the change that repairs it.
    const recording = target.traits.reads === "recording" && (await this.base.read(subject));
    const baseline = recording && !holdsRows(subject, recording, ["case"]) ? null : before;
    const planned = { target, subject, ...(scope && { scope }), baseline, candidate };
    this.planned.set(key, planned);
    return planned;
  }

  /** The `template` runner reads one file, so a resource is put to it as a subject of its own. */
  private async addResource(change: PlacedChange): Promise<void> {
    const { path, before, after, targets, power, isInferred } = change;
    // Code that a script can reach is no prompt, and people read it in any case.
    if (power !== undefined && isInferred) return;
    // Where a model runs the subject, checks on text do not stand in for a file that it never gets.
    const standsIn =
      this.harness.settings.check_resources !== false &&
      targets.every((each) => isInstant(each.traits) || !isTested(each));
    for (const target of targets.filter((each) => checksResources(each))) {
      if (!textOf(after)?.trim() || change.subjectOf?.includes(target)) continue;
      if (await this.isDropped(path)) {
        change.seen ||= standsIn;
        continue;
      }
      const { candidate } = await this.add({ target, subject: path }, "resource", before === null);
      if (candidate !== null && standsIn) change.seen = true;
    }
  }

  /** Whether nothing loads a file any more. It is tested again when something does. */
  private async isDropped(path: string): Promise<boolean> {
    const isLoadedIn = async (snapshot: Snapshot): Promise<boolean> =>
      (await loadsOf(this.harness, snapshot)).usesOf(path).length > 0;
    return (await isLoadedIn(this.base)) && !(await isLoadedIn(this.candidate));
  }

  /** A subject is tested whole, so a test that is newer than a file that it loads reaches that too. */
  private async addLoaded({ target, candidate }: PlannedSubject): Promise<void> {
    if (candidate === null || !checksResources(target)) return;
    for (const [path, { isOwn, runs }] of candidate.subject.loads) {
      if (path === candidate.subject.path || (runs && !isOwn) || isFrozenPath(this.harness, path))
        continue;
      const bytes = await this.candidate.read(path);
      if (bytes && asText(bytes)?.trim()) await this.add({ target, subject: path }, "resource");
    }
  }

  /** Skills compete to be picked, so a new name or description can take requests from the others. */
  private async addCompetitors(skills: readonly string[]): Promise<void> {
    const targets = this.harness.targets.filter(
      (target) => target.traits.picksSkills && isTested(withinScope(target, "triggers")),
    );
    if (targets.length === 0) return;
    const triggersIn = async (snapshot: Snapshot): Promise<string> =>
      digestOf(await Promise.all(skills.map((skill) => triggerOf(snapshot, skill))));
    if ((await triggersIn(this.base)) === (await triggersIn(this.candidate))) return;
    const { roots } = await loadsOf(this.harness, this.candidate);
    for (const root of roots.values()) {
      for (const target of root.targets.filter((each) => targets.includes(each)))
        await this.add({ target, subject: root.path }, "triggers");
    }
  }
}

/** The front matter by which an agent picks a skill. */
const TRIGGER_KEYS = ["name", "description", "when_to_use", "disable-model-invocation"];

async function triggerOf(snapshot: Snapshot, skill: string): Promise<(string | null)[]> {
  const bytes = await readThrough(snapshot, skill);
  if (bytes === undefined) return [];
  const frontMatter = parseFrontMatter(fileText(bytes));
  return TRIGGER_KEYS.map((key) => fieldText(frontMatter, key) ?? null);
}

export function keysOf(lock: string, { changes, subjects }: Omit<Plan, "lock" | keyof Keys>): Keys {
  const gated = changes.filter(({ zone }) => zone !== "ignored").map(outline);
  const content = subjects.map(({ target, subject, baseline, candidate }) => {
    return [target.name, subject, baseline?.readable, candidate?.readable];
  });
  const key = digestOf([KEY_FORMAT, lock, gated, content, ...contextOf(gatedChanges(changes))]);
  return { try: key, change: digestOf([key, changes.map(outline)]) };
}

/** Names the trials of some content. It is measured once, on whichever side it turns up. */
export function sampleKey(lock: string, { target, subject, readable, scope }: Side): string {
  return digestOf([KEY_FORMAT, lock, target.name, subject.name, readable, scope ?? null]);
}

/**
 * What the gates read that depends on the rest of the base. If it differs later, a verdict no
 * longer holds. Most changes have none, and then it adds nothing to their key.
 */
function contextOf(gated: readonly PlacedChange[]): unknown[] {
  const brought = gated.flatMap(({ brings }) => brings ?? []);
  const isRunFromAfar = (change: PlacedChange): boolean =>
    change.power !== undefined && !isScript(change) && !grantsPower(agentFileKind(change.path));
  return [
    ...brought.map(outline),
    ...[...gated, ...brought].filter(isRunFromAfar).map(({ path }) => path),
    ...gated.flatMap(({ doubts }) => doubts ?? []),
  ];
}

/**
 * A new name would be a new chance to pass, or a way round suites or a person's rejection. So a
 * subject is also known by its text, and where outputs vary, a new one by the subjects that it is a
 * copy or a renaming of.
 */
export async function withOrigins(
  harness: Harness,
  plan: Plan,
  base: Snapshot,
  next: Snapshot,
): Promise<Plan> {
  const gone = plan.subjects.flatMap(({ subject, candidate }) => (candidate ? [] : subject));
  const trace = async (planned: PlannedSubject): Promise<PlannedSubject> => {
    const { target, subject, scope, baseline, candidate } = planned;
    const isData = target.traits.reads === "recording" && !target.varies;
    if (isData || candidate === null || scope !== undefined) return planned;
    const text = await digestText(candidate, next);
    if (baseline !== null && text === (await digestText(baseline, base))) return planned;
    if (baseline !== null || !target.varies) return { ...planned, text };
    const [own, from] = [await readText(next, subject), [] as string[]];
    for (const other of await subjectsIn(harness, target, base))
      if (gone.includes(other) || areAlike(own, await readText(base, other))) from.push(other);
    return { ...planned, text, ...(from.length > 0 && { from }) };
  };
  return { ...plan, subjects: await Promise.all(plan.subjects.map(trace)) };
}

/** It leaves out whitespace, file names, and the name that a skill must share with its folder. */
async function digestText({ subject }: Side, snapshot: Snapshot): Promise<string> {
  const own = (await readText(snapshot, subject.name)).replace(/^name:.*/m, "");
  const others = [...subject.loads.keys()].filter((path) => path !== subject.path);
  const blobs = await Promise.all(
    others.map(async (path) => (await snapshot.entry(path))?.oid ?? ""),
  );
  return digestOf([own.normalize("NFKC").replace(/[\s\p{Cf}]+/gu, ""), blobs.sort()]);
}

async function readText(snapshot: Snapshot, subject: string): Promise<string> {
  return (await readSubjectText(snapshot, subject)) ?? "";
}
