// One side of one subject, cut down to what its runner can read.
import { posix } from "node:path";
import { type Harness, ownPaths, type Target, zoneOf } from "../domain/harness.js";
import { isInstant, type Traits } from "../domain/settings.js";
import { isSkill, matchesName, splitName } from "../domain/subject.js";
import { inspectedPaths, type Scope } from "../domain/suite.js";
import { memoize, unique } from "../platform/collections.js";
import { digestOf } from "../platform/digest.js";
import { asText, fileText, isText, looseText } from "../platform/formats/decode.js";
import { parseFrontMatter } from "../platform/formats/front-matter.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { compileGlobs, folderOf, isUnder } from "../platform/globs.js";
import { loadsOf, pluginAround } from "./loads.js";
import { readSubjectText } from "./matching.js";
import { readThrough, resolvePath } from "./paths.js";
import { isFrozenPath, seesAll } from "./placed.js";
import {
  attachment,
  givenFiles,
  isPromptYaml,
  isPrompty,
  parseMessages,
  readCaseFile,
} from "./prompt/messages.js";
import { valuesIn } from "./prompt/tags.js";
import type { Pulled } from "./pulled-in.js";

/** What is governed and scored: one prompt, one skill, or one string inside a file. */
export interface Subject {
  /** As its target matches it. The archive and the reports know it by this. */
  name: string;
  kind: "prompt" | "skill";
  /** The file that holds it, past any links. */
  path: string;
  /** Set when it is one string of that file: the constant or key path that names it. */
  part?: string | undefined;
  /** The git object of its text. */
  blob: string;
  /** Its own file, a skill's resources, and whatever they pull in that a runner may be shown. */
  loads: ReadonlyMap<string, Pulled>;
}

export interface Side {
  target: Target;
  subject: Subject;
  /** Set when `target` holds only some of its cases. */
  scope?: Scope | undefined;
  /** Identifies everything that the runner and the checks can read. */
  readable: string;
  prompt: string | null;
  workspace: string | null;
  /** The files that `path` checks read, where the runner has no workspace of its own. */
  files: Record<string, string | null>;
  sees(path: string): boolean;
}

const EVALS_FILE = /(^|\/)(evals\.jsonl?|evals?\.ya?ml)$/;

const inspectedBy = memoize(({ suites }: Target): string[] =>
  unique(suites.flatMap(({ cases }) => cases.flatMap(inspectedPaths))),
);

/** Null when there is nothing to run: the subject is absent, leads to no file, or is not text. */
export async function sideOf(
  harness: Harness,
  target: Target,
  name: string,
  snapshot: Snapshot,
): Promise<Side | null> {
  const { objects } = snapshot;
  const subject = await readSubject(harness, target, name, snapshot);
  if (subject === null) return null;
  const { reads } = target.traits;
  if (reads === "workspace") {
    const { tree, sees } = await buildWorkspace(harness, target, subject, snapshot);
    return { target, subject, readable: tree, prompt: null, workspace: tree, files: {}, sees };
  }
  const bytes = await objects.read(subject.blob);
  // Text in the wrong encoding is still run, or one stray byte would excuse it from every suite.
  if (reads !== "recording" && !isText(bytes) && !/\.(md|txt)$/i.test(name)) return null;

  const resources = reads === "prompt" ? await readAttachments(subject, snapshot) : [];
  const attached = resources.map(([path, text]) =>
    attachment(posix.relative(`/${folderOf(name)}`, `/${path}`), text),
  );
  const prompt =
    attached.length === 0
      ? subject.blob
      : objects.put("blob", Buffer.from([fileText(bytes), ...attached].join("\n\n")));

  const paths = inspectedBy(target);
  const contents = await Promise.all(paths.map((path) => snapshot.read(path)));
  const files = Object.fromEntries(
    contents.map((each, at) => [paths[at], each ? fileText(each) : null]),
  );
  const seen = new Set([name, subject.path, ...resources.map(([path]) => path), ...paths]);
  const sees = (path: string): boolean => seen.has(path);
  const isMessages = target.traits.chat && (await sendsMessages(target, name, prompt, snapshot));
  const sending = [...(isMessages ? ["messages"] : []), ...renderingOf(target, name, bytes)];
  const readable = digestOf([prompt, files, ...sending]);
  return { target, subject, readable, prompt, workspace: null, files, sees };
}

/** Null if the name leads to no file or string, or by a link to a frozen one. */
async function readSubject(
  harness: Harness,
  target: Target,
  name: string,
  snapshot: Snapshot,
): Promise<Subject | null> {
  const { path: file, part } = splitName(name);
  if (part !== undefined) {
    const text = matchesName(target, name) ? await readSubjectText(snapshot, name) : undefined;
    if (text === undefined) return null;
    const named = (await loadsOf(harness, snapshot)).roots.get(name)?.files ?? [];
    const loads = new Map([...named].filter(([path]) => !isFrozenPath(harness, path)));
    loads.set(file, { why: `it holds ${part}`, isOwn: true, runs: false, isInferred: false });
    const blob = snapshot.objects.put("blob", Buffer.from(text));
    return { name, kind: "prompt", path: file, part, blob, loads };
  }
  const { path, entry } = await resolvePath(snapshot, name);
  if (path === null || !isRegular(entry) || (path !== name && isFrozenPath(harness, path)))
    return null;
  const kind = isSkill(name) ? "skill" : "prompt";
  // No link brings back a file that the target leaves out of a skill's folder, or the answers of evals.
  const isLeftOut = (file: string): boolean =>
    (!isInstant(target.traits) && EVALS_FILE.test(file)) ||
    (isUnder(file, folderOf(name)) && target.globs.excludes(file));
  const isWithheld = ([file, { isOwn }]: [string, Pulled]): boolean =>
    (isOwn ? zoneOf(harness, file) === "harness" : isFrozenPath(harness, file)) ||
    (kind === "skill" && isLeftOut(file));
  const files = (await loadsOf(harness, snapshot)).roots.get(name)?.files ?? [];
  const loads = new Map([...files].filter((file) => !isWithheld(file)));
  return { name, kind, path, blob: entry.oid, loads };
}

/** A subject's own bytes, then the texts that go out with it, so that moving text changes nothing. */
export async function readTexts({ subject }: Side, snapshot: Snapshot): Promise<Buffer[]> {
  const attached = (await readAttachments(subject, snapshot)).map(([, text]) => Buffer.from(text));
  return [await snapshot.objects.read(subject.blob), ...attached];
}

/** The texts that go out with a prompt: a skill's resources, then whatever is pulled in. */
async function readAttachments(subject: Subject, snapshot: Snapshot): Promise<[string, string][]> {
  const texts: [string, string][] = [];
  for (const [path, { isOwn, runs, isInferred, isFollowed }] of subject.loads) {
    // A chat model opens nothing. For a skill it stands in for an agent, which opens what it must follow.
    const isOpened = !isInferred || (isFollowed && subject.kind === "skill");
    if (path === subject.path || (!isOwn && (runs || !isOpened))) continue;
    const bytes = await snapshot.read(path);
    const text = bytes === undefined ? null : asText(bytes);
    if (text !== null) texts.push([path, text]);
  }
  return texts;
}

/** The files that a command or an agent is given, as a git tree. */
async function buildWorkspace(
  harness: Harness,
  { traits, globs }: Target,
  subject: Subject,
  snapshot: Snapshot,
): Promise<{ tree: string; sees(path: string): boolean }> {
  const shared = await sharedTree(snapshot, traits, harness);
  const own = new Map<string, Entry>();
  // So a program finds any subject's text at its name.
  if (subject.part !== undefined) own.set(subject.name, { mode: MODES.file, oid: subject.blob });
  if (seesAll(traits)) return { tree: (await shared.with(own)).tree, sees: () => true };

  const loads = await loadsOf(harness, snapshot);
  const plugin = traits.picksSkills ? pluginAround(subject.name, loads) : [];
  for (const path of [...subject.loads.keys(), ...plugin.filter((each) => !globs.excludes(each))]) {
    const [entry, end] = await Promise.all([snapshot.entry(path), resolvePath(snapshot, path)]);
    if (entry === undefined || end.path === null || isFrozenPath(harness, end.path)) continue;
    // A link to a file arrives as that file, so that it survives being installed elsewhere.
    own.set(path, isRegular(end.entry) ? end.entry : entry);
  }
  const { matches } = compileGlobs(traits.sees ?? []);
  return { tree: (await shared.with(own)).tree, sees: (path) => own.has(path) || matches(path) };
}

/**
 * What all subjects of a target get: the whole side less the harness, or else the protected files,
 * those that `sees` names and the skills that compete. The runner's own scripts are in either.
 */
const sharedTree = memoize(async (snapshot: Snapshot, traits: Traits, harness: Harness) => {
  const scripts = [...(await snapshot.list([...harness.scripts]))].filter(([path]) =>
    harness.scripts.has(path),
  );
  if (seesAll(traits)) {
    const hidden = [...ownPaths(harness.dir), ...harness.resources];
    const bare = await snapshot.with(new Map(hidden.map((path) => [path, null])));
    return bare.with(new Map(scripts));
  }
  const files = new Map<string, Entry>();
  const roots = traits.picksSkills ? (await loadsOf(harness, snapshot)).roots.values() : [];
  for (const { path, targets } of roots) {
    const bytes = isSkill(path) && targets.length > 0 && (await readThrough(snapshot, path));
    // Its front matter is all that an agent picks a skill by.
    const stub = bytes && Buffer.from(`---\n${parseFrontMatter(fileText(bytes)).raw}---\n`);
    if (stub) files.set(path, { mode: MODES.file, oid: snapshot.objects.put("blob", stub) });
  }
  for (const globs of [harness.protected, compileGlobs(traits.sees ?? [])]) {
    for (const [path, entry] of await snapshot.list(globs.roots))
      if (globs.matches(path) && zoneOf(harness, path) !== "harness") files.set(path, entry);
  }
  return Snapshot.of(snapshot.objects, null).with(new Map([...files, ...scripts]));
});

/**
 * Whether a chat model is sent more than the unfilled subject as its system prompt and each file
 * as text. Rules 1 sent only that, so outputs that were stored under them answer something else.
 */
async function sendsMessages(
  target: Target,
  subject: string,
  prompt: string,
  snapshot: Snapshot,
): Promise<boolean> {
  const text = looseText(await snapshot.objects.read(prompt));
  if (parseMessages(subject, text) || valuesIn(text, { input: "" }).length > 0) return true;
  for (const [name, path] of target.suites.flatMap(givenFiles)) {
    const bytes = await snapshot.read(path);
    if (bytes !== undefined && typeof readCaseFile(name, bytes) !== "string") return true;
  }
  return false;
}

/** What else makes another request of the same text, and so needs trials of its own. */
function renderingOf({ template }: Target, subject: string, text: Buffer): string[] {
  if (isPrompty(subject) || isPromptYaml(subject)) return ["as its tool does"];
  if (template !== undefined) return [template];
  return text.includes("{{{") ? ["three braces"] : [];
}
