// Gives each changed file its place: its zone, its targets and the subjects that it is part of.
import type { GateEvidence } from "../domain/gate.js";
import { type Harness, type Target, zoneOf } from "../domain/harness.js";
import { unique } from "../platform/collections.js";
import { fileText } from "../platform/formats/decode.js";
import type { FileChange, PathChange } from "../platform/git/change.js";
import { textOf } from "../platform/git/diff.js";
import { type Snapshot, withContent } from "../platform/git/snapshot.js";
import { someOf } from "../platform/words.js";
import { type LoadedRoot, type Loads, loadsOf, whySuspected } from "./loads.js";
import { subjectsOf } from "./matching.js";
import { readThrough } from "./paths.js";
import { holdOutsideOverrides, holdReplacedPrompts, splitIntoParts } from "./place-parts.js";
import {
  addDoubts,
  areAlike,
  gatedChanges,
  isExcused,
  isFrozen,
  isFrozenPath,
  type PlacedChange,
  whyWatched,
} from "./placed.js";
import { type Pulled, TEXT_FILE } from "./pulled-in.js";

/** A subject under one target. */
export interface Owner {
  target: Target;
  subject: string;
}

/** The changed files and those that they bring, each with the subjects that it is part of. */
export interface Placement {
  changes: PlacedChange[];
  owners: Map<PlacedChange, Owner[]>;
}

interface Sides {
  harness: Harness;
  base: Snapshot;
  candidate: Snapshot;
  before: Loads;
  after: Loads;
}

const CASE_CLASH =
  "it differs only in letter case from a file that an agent loads, and replaces that file on some systems";

export async function placeChanges(
  harness: Harness,
  base: Snapshot,
  candidate: Snapshot,
): Promise<Placement> {
  const read = (changes: PathChange[]): Promise<FileChange[]> =>
    Promise.all(changes.map((change) => withContent(change, base.objects)));
  const [files, before, after] = await Promise.all([
    base.diff(candidate).then(read),
    loadsOf(harness, base),
    loadsOf(harness, candidate),
  ]);
  const sides = { harness, base, candidate, before, after };
  const owners = new Map<PlacedChange, Owner[]>();
  for (const file of files) owners.set(...(await place(sides, file)));
  const placement = { changes: [...owners.keys()], owners };
  if (placement.changes.some(isFrozen)) return placement;
  for (const change of placement.changes) {
    await splitIntoParts(harness, change, base.objects);
    for (const part of change.parts ?? []) owners.set(part, ownersOf(part));
  }
  await holdOutsideOverrides(harness, candidate, placement.changes);
  await holdReplacedPrompts(harness, after, placement.changes);
  await addBrought(sides, placement);
  holdImportable(sides, placement.changes);
  await holdLeftCopies(sides, placement.changes);
  for (const change of placement.changes) {
    if (!change.parts?.length && change.broken === undefined) continue;
    // What a tool is known to load, or what has raised a doubt, is read whole as well.
    const isPlain = change.isOnlyParts && change.isInferred && !change.doubts?.length;
    change.isUnread =
      change.zone === "ignored" || (change.zone === "uncovered" && isPlain === true);
    change.zone = "governed";
  }
  return placement;
}

async function place(sides: Sides, file: FileChange): Promise<[PlacedChange, Owner[]]> {
  const { harness, base, candidate, before, after } = sides;
  const { path } = file;
  const zone = zoneOf(harness, path);
  if (isFrozen({ zone })) return [{ ...file, zone, targets: [], seen: false }, []];
  const own: Owner[] = [];
  for (const target of harness.targets)
    for (const subject of await subjectsOf(target, path, [base, candidate]))
      own.push({ target, subject });
  const reached = [...after.usesOf(path), ...before.usesOf(path)];
  const uses = reached.filter(
    ({ isInferred, runs, isInstalled }) => isInstalled || !(isInferred && runs && isBump(file)),
  );
  const owners = [...own, ...uses.flatMap(({ root }) => ownersOf(root))];
  const suspected = zone === "governed" ? undefined : whySuspected(harness, path);
  // A file that is a subject's own, or goes to a person already, stays so.
  const isHeld = owners.length === 0 && (uses.length > 0 || suspected !== undefined);
  const readers =
    zone === "ignored" && own.length === 0 && !isHeld ? subjectsShown(sides, path) : [];
  owners.push(...readers);
  const watched = zone === "ignored" ? whyWatched(harness, path) : undefined;
  const shown = readers[0] && `the runner of ${readers[0].target.name} is pointed to it`;
  const why = (uses.find(({ isOwn }) => !isOwn) ?? uses[0])?.why ?? shown ?? suspected ?? watched;
  const isClash = file.after !== null && after.usesOf(path).some((use) => use.path !== path);
  const change: PlacedChange = {
    ...file,
    zone: zone === "ignored" && why !== undefined ? "uncovered" : zone,
    targets: unique(owners.map(({ target }) => target)),
    seen: false,
    why: own.length > 0 ? undefined : why,
    isInferred: zone !== "governed" && own.length === 0 && uses.every((use) => use.isInferred),
    subjectOf: own.filter(({ subject }) => subject === path).map(({ target }) => target),
    doubts: isClash ? [{ text: CASE_CLASH, path }] : [],
    power: powerOf(uses.find(({ runs }) => runs)),
  };
  if (owners.length > 0) change.zone = "governed";
  // Being named by a prompt must not turn a tool's settings into a text that the suites vouch for.
  if (suspected && owners.length > 0 && change.isInferred && !change.power && !TEXT_FILE.test(path))
    addDoubts(change, [{ text: suspected }]);
  return [change, owners];
}

/** `"zod": "^3.1.0"`, `zod = "3.1"` or `"zod>=3.1"`. An address or an alias in its place is no version. */
const PINNED =
  /\s{0,99}(?<![\w@./-])"?[\w@./[\]-]{1,99}(?:"? ?[:=] ?"[\^~>=]{0,2}|[=~>]=)\d+(?:\.\d+)+(?:,<[\d.]+)?",?/g;

/** Whether a manifest changes only in versions from a registry. A hook reaches it for its recipes. */
function isBump({ path, before, after }: FileChange): boolean {
  if (!/(^|\/)(package\.json|pyproject\.toml)$/.test(path) || before?.mode !== after?.mode)
    return false;
  const [old, now] = [before, after].map((side) => textOf(side)?.replace(PINNED, ""));
  return old !== undefined && old === now;
}

/** A document that a runner is pointed to decides its outputs on every subject of its target. */
function subjectsShown({ before, after }: Sides, path: string): Owner[] {
  const targets = [...before.readersOf(path), ...after.readersOf(path)];
  const all = targets.length > 0 ? [...after.roots.values()].flatMap(ownersOf) : [];
  return all.filter(({ target }) => targets.includes(target));
}

/** What the harness's programs import decides the scores as much as the suites do. */
function holdImportable({ harness, before, after }: Sides, changes: PlacedChange[]): void {
  const isScored = gatedChanges(changes).some(({ zone }) => zone === "governed");
  for (const change of changes) {
    const { path, isOnlyParts } = change;
    const isGoverned = change.zone === "governed";
    const why = before.whyImported(path, isGoverned) ?? after.whyImported(path, isGoverned);
    if (!why || isOnlyParts || harness.targets.some(({ globs }) => globs.matches(path))) continue;
    // Beside a change that is scored, it could hide what that change breaks.
    if (!isScored && isExcused(harness, path)) continue;
    change.why ??= why;
    change.needsQuorum = true;
    const text = `a program of the harness can import it (${why}), so it changes what the suites measure. That takes as many approvers as an amendment`;
    addDoubts(change, [{ text }]);
  }
}

/** Deleting a subject whose copy an agent loads elsewhere is a move in two steps. */
async function holdLeftCopies({ candidate, after }: Sides, changes: PlacedChange[]): Promise<void> {
  const suitesIn = (targets: readonly Target[] = []): string[] =>
    unique(targets.flatMap(({ suites }) => suites.map(({ id }) => id)));
  const deleted = changes.filter((each) => !each.after && suitesIn(each.subjectOf).length > 0);
  if (deleted.length === 0) return;
  const changed = new Set(changes.map(({ path }) => path));
  const others = [...after.roots.values(), ...after.exempt].filter(
    ({ path }) => !changed.has(path),
  );
  const texts = await Promise.all(others.map(({ path }) => readThrough(candidate, path)));
  for (const change of deleted) {
    const text = textOf(change.before) ?? "";
    for (const [at, copy] of others.entries()) {
      const left = suitesIn(change.subjectOf).filter((id) => !suitesIn(copy.targets).includes(id));
      const bytes = texts[at];
      if (left.length === 0 || !bytes || !areAlike(text, fileText(bytes))) continue;
      change.needsQuorum = true;
      const doubt = `its copy ${copy.path} stays, without ${someOf(left)}, which takes as many approvers as an amendment`;
      addDoubts(change, [{ text: doubt }]);
      break;
    }
  }
}

function ownersOf({ path, targets }: { path: string; targets: readonly Target[] }): Owner[] {
  return targets.map((target) => ({ target, subject: path }));
}

function powerOf(pulled: Pulled | undefined): string | undefined {
  return pulled?.runs ? `it says what an agent runs or may do: ${pulled.why}` : undefined;
}

/**
 * A new import makes a file count that the change does not touch, and a dropped import takes one
 * away. Each is hung on a changed file of that root, as if it had been added or deleted.
 */
async function addBrought(sides: Sides, { changes, owners }: Placement): Promise<void> {
  const { harness, base, candidate, before, after } = sides;
  const gated = gatedChanges(changes);
  const changed = new Map([...changes, ...gated].map((change) => [change.path, change]));
  const brought = new Map<string, PlacedChange>();
  for (const root of after.roots.values()) {
    const old = before.roots.get(root.path);
    const moves = [
      ...onlyIn(root.files, old?.files).map((each) => [...each, "after"] as const),
      ...onlyIn(old?.files, root.files).map((each) => [...each, "before"] as const),
    ].filter(([path]) => !isWhollyRead(changed.get(path)) && !isFrozenPath(harness, path));
    const barred = barredIn(harness, root, old);
    if (moves.length + barred.length === 0) continue;
    const paths = [...root.files.keys(), ...(old?.files.keys() ?? [])];
    const cause = paths.map((path) => changed.get(path)).find(Boolean) ?? gated[0] ?? changes[0];
    if (cause === undefined) return;
    if (cause.zone === "ignored") cause.zone = "uncovered";
    addDoubts(cause, barred);

    for (const [path, pulled, side] of moves) {
      let file = brought.get(`${side} ${path}`);
      if (file === undefined) {
        const entry = await (side === "after" ? candidate : base).entry(path);
        if (entry === undefined) continue;
        const change = { path, before: null, after: null, [side]: entry };
        const content = await withContent(change, base.objects);
        const { isInferred } = pulled;
        const why = side === "after" ? pulled.why : `no longer ${pulled.why}`;
        file = { ...content, zone: "uncovered", targets: [], seen: false, why, isInferred };
        brought.set(`${side} ${path}`, file);
        cause.brings ??= [];
        cause.brings.push(file);
      }
      file.power ??= powerOf(pulled);
      file.targets = unique([...file.targets, ...root.targets]);
      if (file.targets.length > 0) file.zone = "governed";
      owners.set(file, [...(owners.get(file) ?? []), ...ownersOf(root)]);
    }
  }
}

/** The gates read all of a file that is added or deleted, so it need not be brought. */
function isWhollyRead(change: FileChange | undefined): boolean {
  return change !== undefined && (change.before === null || change.after === null);
}

type Files = ReadonlyMap<string, Pulled> | undefined;

function onlyIn(these: Files, others: Files): [string, Pulled][] {
  return [...(these ?? [])].filter(([path]) => !others?.has(path));
}

/** New links and imports that lead to the harness, to its archive or out of the repository. */
function barredIn(harness: Harness, root: LoadedRoot, old?: LoadedRoot): GateEvidence[] {
  const named = (added: [string, Pulled][], what: string): GateEvidence[] =>
    added
      .filter(([, { runs, isInferred }]) => !runs && !isInferred)
      .map(([path, { why }]) => ({ text: `${path} ${what} (${why})`, path: root.path }));
  const frozen = [
    ...onlyIn(root.files, old?.files).filter(([path]) => isFrozenPath(harness, path)),
    ...onlyIn(root.awaited, old?.awaited).filter(([path]) => zoneOf(harness, path) === "harness"),
  ];
  return [
    ...named(frozen, "is frozen with the harness, and is not for an agent to load"),
    ...named(onlyIn(root.outside, old?.outside), "leads out of the repository"),
  ];
}
