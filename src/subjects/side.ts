// One side of one subject, cut down to what its runner can read.
import { posix } from "node:path";
import { type Harness, isSkill, ownPaths, type Target, zoneOf } from "../domain/harness.js";
import { matchesName, splitName } from "../domain/part.js";
import { inspectedPaths } from "../domain/suite.js";
import type { Scope } from "../domain/trial.js";
import { digestOf } from "../platform/digest.js";
import { asText, isText, looseText } from "../platform/formats/decode.js";
import { parseFrontMatter } from "../platform/formats/front-matter.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { compileGlobs, folderOf, type Globs, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import { readSubjectText } from "./content.js";
import { type Loads, loadsOf, pluginAround } from "./loads.js";
import { readThrough, resolvePath } from "./paths.js";
import { isFrozenPath } from "./placed.js";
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

// What is governed and scored: one prompt, one skill, or one string inside a file.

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

/** Null if the name leads to no file or string, or by a link to a frozen one. */
export async function readSubject(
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
  // No link brings back a file that the target leaves out of a skill's folder, such as its evals.
  const isWithheld = ([file, { isOwn }]: [string, Pulled]): boolean =>
    (isOwn ? zoneOf(harness, file) === "harness" : isFrozenPath(harness, file)) ||
    (kind === "skill" && isUnder(file, folderOf(name)) && target.globs.excludes(file));
  const files = (await loadsOf(harness, snapshot)).roots.get(name)?.files ?? [];
  const loads = new Map([...files].filter((file) => !isWithheld(file)));
  return { name, kind, path, blob: entry.oid, loads };
}

/**
 * Whether a chat model is now sent other messages than under rules 1, which sent every subject
 * unfilled as a system prompt and every file as text. Outputs stored then answer something else.
 */
export async function requestChanged(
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

/** What else sets a request apart from the one that earlier releases made of the same text. */
export function renderingOf({ template }: Target, subject: string, text: Buffer): string[] {
  if (isPrompty(subject) || isPromptYaml(subject)) return ["as its tool does"];
  return template ? [template] : text.includes("{{{") ? ["three braces"] : [];
}
