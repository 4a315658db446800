// One side of one subject, cut down to what its runner can read.
import { posix } from "node:path";
import { type Harness, isSkill, ownPaths, type Target, zoneOf } from "../domain/harness.js";
import { inspectedPaths } from "../domain/suite.js";
import type { Scope } from "../domain/trial.js";
import { digestOf } from "../platform/digest.js";
import { asText, isText } from "../platform/formats/decode.js";
import { parseFrontMatter } from "../platform/formats/front-matter.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { compileGlobs, folderOf, type Globs } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import { type Loads, loadsOf, pluginAround } from "./loads.js";
import { readThrough, resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";
import { attachment } from "./prompt/case-files.js";
import { renderingOf, requestChanged } from "./prompt/request-changed.js";
import { readSubject, type Subject } from "./subject.js";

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

const inspected = new WeakMap<Target, string[]>();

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

  const paths =
    inspected.get(target) ??
    unique(target.suites.flatMap(({ cases }) => cases.flatMap(inspectedPaths)));
  inspected.set(target, paths);
  const read = await Promise.all(
    paths.map(async (path) => [path, await snapshot.read(path)] as const),
  );
  const files = Object.fromEntries(
    read.map(([path, content]) => [path, content === undefined ? null : fileText(content)]),
  );
  const seen = new Set([name, subject.path, ...resources.map(([path]) => path), ...paths]);
  const isRenewed = target.traits.chat && (await requestChanged(target, name, prompt, snapshot));
  const rendering = renderingOf(target, name, bytes);
  return {
    target,
    subject,
    readable: digestOf([prompt, files, ...(isRenewed ? ["messages"] : []), ...rendering]),
    prompt,
    workspace: null,
    files,
    sees: (path) => seen.has(path),
  };
}

/** A subject's own bytes, then the texts that go out with it, so that moving text changes nothing. */
export async function readTexts({ subject }: Side, snapshot: Snapshot): Promise<Buffer[]> {
  const attached = await readAttachments(subject, snapshot);
  return [
    await snapshot.objects.read(subject.blob),
    ...attached.map(([, text]) => Buffer.from(text)),
  ];
}

/** The texts that go out with a prompt: a skill's resources, then whatever is pulled in. */
async function readAttachments(subject: Subject, snapshot: Snapshot): Promise<[string, string][]> {
  const texts: [string, string][] = [];
  for (const [path, { isOwn, runs, isInferred }] of subject.loads) {
    // A chat model cannot open a document that its prompt only mentions.
    if (path === subject.path || (!isOwn && (runs || isInferred))) continue;
    const bytes = await snapshot.read(path);
    const text = bytes === undefined ? null : asText(bytes);
    if (text !== null) texts.push([path, text]);
  }
  return texts;
}

/** What all subjects of a target get. It is built once for each side. */
const shared = new WeakMap<Snapshot, Map<Target["traits"], Promise<Snapshot>>>();

/** The files that a command or an agent is given, as a git tree. */
async function buildWorkspace(
  harness: Harness,
  { traits, globs }: Target,
  subject: Subject,
  snapshot: Snapshot,
): Promise<{ tree: string; sees(path: string): boolean }> {
  const loads = await loadsOf(harness, snapshot);
  const isWhole = traits.sees === undefined && !traits.picksSkills;
  const sees = compileGlobs(traits.sees ?? []);
  const byTarget = shared.get(snapshot) ?? new Map<Target["traits"], Promise<Snapshot>>();
  const common =
    byTarget.get(traits) ??
    (isWhole
      ? wholeTree(harness, snapshot)
      : partialTree(harness, snapshot, sees, traits.picksSkills ? loads : undefined));
  shared.set(snapshot, byTarget.set(traits, common));
  const own = new Map<string, Entry>();
  // So a program finds any subject's text at its name.
  if (subject.part !== undefined) own.set(subject.name, { mode: MODES.file, oid: subject.blob });
  if (isWhole) return { tree: (await (await common).with(own)).tree, sees: () => true };

  const plugin = traits.picksSkills ? pluginAround(subject.name, loads) : [];
  for (const path of [...subject.loads.keys(), ...plugin.filter((each) => !globs.excludes(each))]) {
    const [entry, end] = await Promise.all([snapshot.entry(path), resolvePath(snapshot, path)]);
    if (entry === undefined || end.path === null || isFrozenPath(harness, end.path)) continue;
    // A link to a file arrives as that file, so that it survives being installed elsewhere.
    own.set(path, isRegular(end.entry) ? end.entry : entry);
  }
  const { tree } = await (await common).with(own);
  return { tree, sees: (path) => own.has(path) || sees.matches(path) };
}

/** The whole side, less the suites and the rest of the harness. */
async function wholeTree(harness: Harness, snapshot: Snapshot): Promise<Snapshot> {
  const bare = await snapshot.with(
    new Map([...ownPaths(harness.dir), ...harness.resources].map((path) => [path, null])),
  );
  return bare.with(await scriptsOf(harness, snapshot));
}

/** The protected files and those that `sees` names. With `loads`, the skills that compete too. */
async function partialTree(
  harness: Harness,
  snapshot: Snapshot,
  sees: Globs,
  loads: Loads | undefined,
): Promise<Snapshot> {
  const files = new Map<string, Entry>();
  for (const { path, targets } of loads?.roots.values() ?? []) {
    const stub = isSkill(path) && targets.length > 0 ? await stubOf(snapshot, path) : undefined;
    if (stub !== undefined) files.set(...stub);
  }
  for (const globs of [harness.protected, sees]) {
    for (const [path, entry] of await snapshot.list(globs.roots))
      if (globs.matches(path) && zoneOf(harness, path) !== "harness") files.set(path, entry);
  }
  const scripts = await scriptsOf(harness, snapshot);
  return Snapshot.of(snapshot.objects, null).with(new Map([...files, ...scripts]));
}

/** A skill with its front matter only, which is all that an agent picks it by. */
async function stubOf(snapshot: Snapshot, skill: string): Promise<[string, Entry] | undefined> {
  const bytes = await readThrough(snapshot, skill);
  if (bytes === undefined) return undefined;
  const { raw } = parseFrontMatter(fileText(bytes));
  const oid = snapshot.objects.put("blob", Buffer.from(`---\n${raw}---\n`));
  return [skill, { mode: MODES.file, oid }];
}

async function scriptsOf(harness: Harness, snapshot: Snapshot): Promise<Map<string, Entry>> {
  const scripts = new Map<string, Entry>();
  for (const path of harness.scripts) {
    const entry = await snapshot.entry(path);
    if (entry !== undefined && entry.mode !== MODES.folder) scripts.set(path, entry);
  }
  return scripts;
}
