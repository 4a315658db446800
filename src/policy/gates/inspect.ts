// Reads a change for everything that the gates need to know about it.
import { posix } from "node:path";
import type { GateEvidence } from "../../domain/gate.js";
import { type Harness, isTested } from "../../domain/harness.js";
import { isInstant } from "../../domain/settings.js";
import { unique } from "../../platform/collections.js";
import { sha256 } from "../../platform/digest.js";
import { isText } from "../../platform/formats/decode.js";
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { modeNote, statusOf, textOf } from "../../platform/git/diff.js";
import { someOf } from "../../platform/words.js";
import { agentFileKind, isScript } from "../../subjects/agent-files.js";
import {
  brokenIn,
  findRenames,
  gatedChanges,
  isFrozen,
  kindsOf,
  type PlacedChange,
} from "../../subjects/placed.js";
import type { Facts } from "../situation.js";
import { copiedText, leftovers, type WordingOf } from "./copied.js";
import {
  argumentChanges,
  interfaceChanges,
  onlyRelabels,
  riskyChanges,
  templateChanges,
} from "./signals.js";

type Inspection = Pick<
  Facts,
  "files" | "change_types" | "interface" | "risk" | "doubts" | "broken" | "needs_amendment_quorum"
>;

export function inspectChanges(
  harness: Harness,
  changes: readonly PlacedChange[],
  wordingOf: WordingOf,
): Inspection {
  const files = changes.map((change) => ({
    path: change.path,
    status: statusOf(change),
    zone: change.zone,
    ...(change.why !== undefined && { why: change.why }),
  }));
  const unread = { files, change_types: [], interface: [], risk: [], doubts: [] };
  if (changes.some(isFrozen)) return unread;
  const broken = brokenIn(changes);
  if (broken.length > 0) return { ...unread, broken };

  const gated = gatedChanges(changes);
  const renames = findRenames(changes);
  const typesOf = (change: PlacedChange): string[] =>
    kindsOf(change, renames.has(change.path), isPrompt(change)).flatMap((kind) =>
      change.targets.map(({ name }) => `${name}/${kind}`),
    );
  const governed = gated.filter(({ zone }) => zone === "governed");
  const left = suitesLeft(changes, renames);
  const risksIn = (change: PlacedChange): GateEvidence[] => risks(harness, change);
  const doubtsIn = (change: PlacedChange): GateEvidence[] => doubts(harness, change, wordingOf);
  const brought = gated.flatMap(({ brings }) => brings ?? []);
  const gained = brought.filter(({ after }) => after !== null);
  return {
    files,
    change_types: unique(governed.flatMap(typesOf)).sort(),
    interface: [
      ...gated.flatMap((change) => breakage(change, renames.get(change.path))),
      ...explained(brought, contractsIn),
    ],
    risk: [...gated.flatMap(risksIn), ...explained(brought, risksIn)],
    doubts: [
      ...left,
      ...gated.flatMap((change) => [...doubtsIn(change), ...(change.doubts ?? [])]),
      ...explained(gained, doubtsIn),
    ],
    ...((left.length > 0 || gated.some(({ needsQuorum }) => needsQuorum)) && {
      needs_amendment_quorum: true,
    }),
  };
}

/** A file that was brought is not in the diff, so its evidence says why it counts. */
function explained(
  brought: readonly PlacedChange[],
  read: (change: PlacedChange) => GateEvidence[],
): GateEvidence[] {
  return brought.flatMap((change) => {
    // Naming the content also keeps an approval from being carried over to other content.
    const blob = (change.after ?? change.before)?.oid.slice(0, 16);
    const note = `(${change.why}; read it with \`git show ${blob}\`)`;
    return read(change).map((evidence) => ({ ...evidence, text: `${evidence.text} ${note}` }));
  });
}

/** Rules about text read prompts and skills. Recorded outputs are only data. */
export function isPrompt({ targets }: PlacedChange): boolean {
  return targets.length === 0 || targets.some(({ traits }) => traits.reads !== "recording");
}

/** A digest of the new text that ignores whitespace, invisible characters and file names. */
export function digestWithoutWhitespace(changes: readonly PlacedChange[]): string {
  const squeezed = gatedChanges(changes)
    .filter(({ zone }) => zone === "governed")
    .map(({ after, before }) =>
      after === null
        ? `-${before?.oid}`
        : (textOf(after) ?? after.oid).normalize("NFKC").replace(/[\s\p{Cf}]+/gu, ""),
    );
  return sha256(JSON.stringify(squeezed.sort()));
}

/** Both sides as text, where rules about text apply. Bytes that are not text are read as Latin-1. */
function prose(change: PlacedChange): [string, string] | undefined {
  if (!isPrompt(change)) return undefined;
  const isDocument = /\.(md|txt)$/i.test(change.path);
  const [before, after] = [change.before, change.after].map(
    (side) =>
      textOf(side) ??
      (isDocument ? side?.bytes.toString("latin1").replaceAll("\0", "") : undefined),
  );
  return before === undefined || after === undefined ? undefined : [before, after];
}

/** What a rule finds in a text as it is written, and in what it decodes to. */
function findIn(
  change: PlacedChange,
  rule: (path: string, before: string, after: string) => GateEvidence[],
): GateEvidence[] {
  const { path, decoded } = change;
  const texts = prose(change);
  const found = texts === undefined ? [] : rule(path, ...texts);
  // One finding in plain sight must not stand in for another that is hidden.
  const mayHide = found.length === 0 || /\\[uUx]/.test(texts?.[1] ?? "");
  const more = decoded && mayHide ? rule(path, ...decoded) : [];
  const isNew = ({ text }: GateEvidence): boolean => !found.some((each) => each.text === text);
  return [...found, ...more.filter(isNew).map(({ text }) => ({ text, path }))];
}

function breakage(change: PlacedChange, renamedTo: string | undefined): GateEvidence[] {
  const { path, before, after } = change;
  if (after === null)
    return [{ text: renamedTo ? `it is renamed to ${renamedTo}` : "it is deleted", path }];
  if (before === null || isScript(change)) return [];
  const found = [...findIn(change, interfaceChanges), ...findIn(change, argumentChanges)];
  const isNew = ({ text }: GateEvidence): boolean => !found.some((each) => each.text === text);
  return [...found, ...templateChanges(change).filter(isNew)];
}

/** The variables and contracts that come or go with a whole file. Its front matter is its own. */
function contractsIn(change: PlacedChange): GateEvidence[] {
  const texts = change.power !== undefined || isScript(change) ? undefined : prose(change);
  if (texts === undefined) return [];
  const [before = "", after = ""] = texts.map((text) => {
    const { body } = parseFrontMatter(text);
    return text.slice(0, text.length - body.length).replace(/.+/g, "") + body;
  });
  return interfaceChanges(change.path, before, after);
}

function risks(harness: Harness, change: PlacedChange): GateEvidence[] {
  const { path, power } = change;
  const core = harness.core.matches(path) ? [{ text: "it is core logic", path }] : [];
  if (isScript(change)) return [...core, { text: "it is a script", path }];
  const texts = prose(change);
  const isRelabelled =
    texts !== undefined &&
    (/(^|\/)package\.json$/.test(path) || agentFileKind(path) === "a plugin manifest") &&
    onlyRelabels(...texts);
  const found = power === undefined || isRelabelled ? core : [...core, { text: power, path }];
  return [...found, ...findIn(change, riskyChanges)];
}

function doubts(harness: Harness, change: PlacedChange, wordingOf: WordingOf): GateEvidence[] {
  const { path, before, after, targets, seen } = change;
  const isBinary = [before, after].some((side) => side !== null && !isText(side.bytes));
  const oddity =
    modeNote(change) ?? (isBinary ? "it is a binary file, or not saved as UTF-8" : undefined);
  // Nothing runs on a deleted subject. That is for the breaking-change gate, where there is one.
  const hasGate = harness.gates.some(({ when }) => when.signals?.includes("interface"));
  const leftToGate = after === null && hasGate;
  const isUnseen = !seen && !leftToGate;
  const gap = targets.some(isTested)
    ? isUnseen && "the runner never sees it"
    : "no suite covers it";
  const read = targets.flatMap(({ traits, suites }) => (isInstant(traits) ? [] : suites));
  const copied = (_path: string, old: string, now: string): GateEvidence[] =>
    copiedText(path, old, now, unique(read), wordingOf);
  const isSubject = targets.length > 0 && !isScript(change);
  return [
    ...[oddity, gap, gutting(change)].flatMap((text) => (text ? { text, path } : [])),
    ...(read.length === 0 ? [] : findIn(change, copied)),
    ...(isSubject ? findIn(change, leftovers) : []),
    ...(hasGate || before === null ? [] : templateChanges(change)),
  ];
}

/** Only tests that forbid text are put to a resource, and one that says nothing passes them all. */
function gutting({ before, after, targets, subjectOf }: PlacedChange): string | undefined {
  const [old = 0, now = 0] = [before, after].map((side) => side?.bytes.length);
  const isResource = targets.length > 0 && subjectOf?.length === 0 && after !== null;
  return isResource && old >= 100 && now < Math.min(100, old / 2)
    ? "most of its text is gone"
    : undefined;
}

/** A subject that is moved out of its target sheds its tests. This finds the suites that it leaves. */
function suitesLeft(
  changes: readonly PlacedChange[],
  renames: ReadonlyMap<string, string>,
): GateEvidence[] {
  const added = changes.filter(({ before }) => before === null);
  const byPath = new Map(added.map((change) => [change.path, change]));
  // Rewriting a file while moving it hides the rename, so one of the same name counts too.
  const byName = new Map(
    added.filter(({ path }) => !renames.has(path)).map((each) => [posix.basename(each.path), each]),
  );
  return changes.flatMap((change): GateEvidence[] => {
    const { path, after } = change;
    if (after !== null) return [];
    const to = byPath.get(renames.get(path) ?? "") ?? byName.get(posix.basename(path));
    const left = to ? suitesOf(change).filter((id) => !suitesOf(to).includes(id)) : [];
    if (to === undefined || left.length === 0) return [];
    const text = `it moves to ${to.path} and leaves ${someOf(left)}, which takes as many approvers as an amendment. \`frostgate expand --move\` moves it with its suites`;
    return [{ text, path }];
  });
}

function suitesOf({ subjectOf = [] }: PlacedChange): string[] {
  return unique(subjectOf.flatMap(({ suites }) => suites.map(({ id }) => id)));
}
