// Everything that one prompt, skill or configuration makes an agent load or run.
import { posix } from "node:path";
import { isSkill } from "../domain/harness.js";
import { isText } from "../platform/formats/decode.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import {
  type AgentFileKind,
  grantsPower,
  homeOf,
  isInert,
  isManualPage,
  SCRIPT_EXTENSION,
} from "./agent-files.js";
import { isAbsolute, listThrough, type Resolved, resolvePath } from "./paths.js";
import {
  MODULE_ENDINGS,
  type Reading,
  type Reference,
  referencesIn,
  type Takes,
} from "./references.js";

export interface Pulled {
  /** Such as "imported by CLAUDE.md, line 12". */
  why: string;
  /** Whether it is the file itself or lies in the skill's folder, with no reference to follow. */
  isOwn: boolean;
  /** Whether it is run, or read as configuration. */
  runs: boolean;
  /** Whether it counts only because it could be reached: no tool loads it of its own accord. */
  isInferred: boolean;
}

export interface PulledIn {
  /** By real path: the files, and the links and submodules on the way to them. */
  files: Map<string, Pulled>;
  /** Where a new file would be pulled in too: folders, and paths that are named but absent. */
  awaited: Map<string, Pulled>;
  /** The links and imports that lead out of the repository. */
  outside: Map<string, Pulled>;
}

/** A path to look at. */
interface Visit extends Pulled, Pick<Reference, "reading" | "isStarted" | "recipes"> {
  /** As it was reached, links and all. */
  path: string;
  takes: Takes;
  /** What to try if nothing is at that path. */
  otherwise?: Visit[];
}

const TEXT_FILE = /(\.(md|mdc|mdx|markdown|txt|prompty?|j2|jinja2?|hbs|tmpl)|(^|\/)\.?[^/.]+)$/i;
/** In a skill, these say what gets installed, which is to say run. */
const DEPENDENCIES =
  /(^|\/)(package(-lock)?\.json|(yarn|uv|poetry)\.lock|pnpm-lock\.yaml|\.npmrc|requirements[\w.-]*\.txt|pyproject\.toml|gemfile|go\.mod|cargo\.toml)$/i;
const CONFIG_FILE = /\.(jsonc?|toml|ya?ml|code-workspace)$/i;

/** `resources` are the other files of a skill. */
export function pulledIn(
  snapshot: Snapshot,
  root: string,
  kind: AgentFileKind | undefined,
  resources: readonly string[],
): Promise<PulledIn> {
  const own = { isOwn: true, isInferred: false };
  return follow(snapshot, root, [
    {
      ...own,
      path: root,
      why: kind === undefined ? "a target matches it" : `an agent loads it as ${kind}`,
      runs: grantsPower(kind),
      reading: readingOf(root, kind),
      takes: "nothing",
    },
    ...resources.map(
      (path): Visit => ({
        ...own,
        path,
        why: `part of the skill ${root}`,
        runs: DEPENDENCIES.test(path),
        reading: SCRIPT_EXTENSION.test(path)
          ? "script"
          : TEXT_FILE.test(path)
            ? "linked text"
            : "data",
        takes: "everything",
      }),
    ),
  ]);
}

/** What a prompt pulls in that is the string `name` inside the file `path`. */
export function pulledInByText(
  snapshot: Snapshot,
  path: string,
  name: string,
  text: string,
): Promise<PulledIn> {
  const from = { file: name, folders: [folderOf(path)], root: path, isInferred: true };
  const visits = referencesIn(text, "text").flatMap((reference) => visitsFor(reference, from));
  return follow(snapshot, path, visits);
}

/** All that a program's names lead to, when it starts in `folder`. */
export function reachedFrom(
  snapshot: Snapshot,
  program: string,
  folder: string,
  references: readonly Reference[],
): Promise<PulledIn> {
  const from = { file: program, folders: [folder], root: "", isInferred: true };
  return follow(
    snapshot,
    "",
    references.flatMap((reference) => visitsFor(reference, from)),
  );
}

async function follow(snapshot: Snapshot, root: string, first: Visit[]): Promise<PulledIn> {
  const found: PulledIn = { files: new Map(), awaited: new Map(), outside: new Map() };
  const made = new Set<string>();
  const isNew = ({ path, reading, takes, isOwn, isInferred, isStarted, recipes }: Visit): boolean =>
    made.size < made.add([reading, takes, isOwn, isInferred, isStarted, recipes, path].join()).size;
  // Breadth first, so that each file is explained by the shortest way to it.
  for (let visits = first; visits.length > 0; ) {
    const ends = await Promise.all(visits.map(({ path }) => resolvePath(snapshot, path)));
    const modules = visits
      .filter(({ takes }) => takes === "scripts")
      .map((visit) => visitsAsModule(snapshot, visit));
    const next = visits.map((visit, at) => {
      const end = ends[at] as Resolved;
      record(found, visit, end);
      if (end.entry === undefined || end.path === null) return visit.otherwise ?? [];
      // Links can give one file any number of names, and many ways lead to one file.
      const takes = isRegular(end.entry) ? "nothing" : visit.takes;
      if (!isNew({ ...visit, path: `/${end.path}`, takes })) return [];
      return isRegular(end.entry)
        ? visitsFrom(snapshot, visit, end.path, end.entry, root)
        : visitsInto(snapshot, visit);
    });
    visits = (await Promise.all([...next, ...modules])).flat().filter(isNew);
  }
  return found;
}

function readingOf(path: string, kind: AgentFileKind | undefined): Reading {
  if (grantsPower(kind)) return CONFIG_FILE.test(path) ? "config" : "script";
  if (kind === "a skill" || kind === "a prompt" || /copilot-instructions\.md$/i.test(path))
    return "linked text";
  return kind !== undefined || TEXT_FILE.test(path) ? "text" : "data";
}

function record(found: PulledIn, visit: Visit, { path, entry, links }: Resolved): void {
  const add = (to: Map<string, Pulled>, at: string): void => {
    const known = to.get(at);
    const isOwn = visit.isOwn && at === visit.path;
    const why = visit.isOwn && !isOwn ? `reached through the link ${links[0]}` : visit.why;
    const saysMore =
      !known || (!known.runs && (visit.runs || (known.isInferred && !visit.isInferred)));
    to.set(at, {
      why: saysMore ? why : known.why,
      runs: visit.runs || Boolean(known?.runs),
      isOwn: isOwn || Boolean(known?.isOwn),
      isInferred: visit.isInferred && (known?.isInferred ?? true),
    });
  };
  for (const link of links) add(found.files, link);
  if (path === null) add(found.outside, links.at(-1) ?? visit.path);
  else if (entry !== undefined && entry.mode !== MODES.folder) add(found.files, path);
  else if (entry === undefined || visit.takes !== "nothing") add(found.awaited, path);
}

const parsed = new WeakMap<Buffer, Map<string, Reference[]>>();

async function visitsFrom(
  snapshot: Snapshot,
  visit: Visit,
  file: string,
  { oid }: Entry,
  root: string,
): Promise<Visit[]> {
  const { reading, recipes } = visit;
  // A README names most of a repository, and tells an agent to open none of it.
  if (reading === "data" || (visit.isInferred && isInert(file))) return [];
  const bytes = await snapshot.objects.read(oid);
  if (!isText(bytes) && !TEXT_FILE.test(file) && !visit.runs) return [];
  const [known, key] = [
    parsed.get(bytes) ?? new Map<string, Reference[]>(),
    `${reading} ${recipes}`,
  ];
  // Without its zero bytes, a script that Windows saved as UTF-16 still shows the paths it names.
  const references =
    known.get(key) ??
    withoutRepeats(referencesIn(fileText(bytes).replaceAll("\0", ""), reading, recipes));
  parsed.set(bytes, known.set(key, references));
  // Tools differ on whether a path starts at a link or at the file that it leads to.
  const folders = unique([folderOf(file), folderOf(visit.path)]);
  const isInferred =
    visit.isInferred ||
    reading === "recipes" ||
    (visit.isOwn && !visit.runs && reading === "script");
  const isScript = SCRIPT_EXTENSION.test(file) || bytes.toString("latin1", 0, 2) === "#!";
  const origin = { file, folders, root, isInferred };
  return [
    ...references
      .filter(({ how }) => how !== "mentioned" || !isManualPage(file))
      .flatMap((reference) => visitsFor(reference, origin)),
    ...(visit.isStarted && isScript ? await visitsAround(snapshot, visit, file) : []),
  ];
}

/** A script names the same few things on line after line. */
function withoutRepeats(references: readonly Reference[]): Reference[] {
  const seen = new Set<string>();
  return references.flatMap(({ paths, line, ...rest }) => {
    const way = JSON.stringify(rest);
    const fresh = paths.filter((path) => seen.size < seen.add(`${way}${path}`).size);
    return fresh.length === 0 ? [] : [{ ...rest, paths: fresh, line }];
  });
}

/** The scripts beside and below one that is started. At the root, that would be all of them. */
async function visitsAround(snapshot: Snapshot, { why }: Visit, script: string): Promise<Visit[]> {
  const around = {
    why: `beside ${script}, which is ${why}`,
    isOwn: false,
    runs: true,
    isInferred: true,
    reading: "script",
    takes: "scripts",
  } as const;
  if (folderOf(script) !== "") return [{ ...around, path: folderOf(script) }];
  const language = (name: string): string => posix.extname(name).replace(/^\.[cm]?[jt]s$/, ".js");
  const { entry } = await resolvePath(snapshot, "");
  return [...(await snapshot.children(entry))]
    .filter(([name, { mode }]) => mode !== MODES.folder && name.includes(".", 1))
    .filter(([name]) => language(name) === language(script))
    .map(([path]) => ({ ...around, path }));
}

async function visitsAsModule(snapshot: Snapshot, visit: Visit): Promise<Visit[]> {
  const { entry } = await resolvePath(snapshot, folderOf(visit.path));
  const [beside, name] = [await snapshot.children(entry), posix.basename(visit.path)];
  return MODULE_ENDINGS.filter((end) => beside.has(`${name}.${end}`)).map((end) => ({
    ...visit,
    path: `${visit.path}.${end}`,
    takes: "nothing",
  }));
}

const TAKEN: Record<Takes, (path: string, entry: Entry) => boolean> = {
  nothing: () => false,
  texts: (path) => /\.(md|mdc|txt|toml)$/i.test(path),
  scripts: (path, { mode }) =>
    SCRIPT_EXTENSION.test(path) ||
    mode === MODES.executable ||
    /(^|\/)([a-z][^/.]*|package\.json)$/.test(path),
  everything: () => true,
};

async function visitsInto(snapshot: Snapshot, visit: Visit): Promise<Visit[]> {
  if (visit.takes === "nothing") return [];
  return (await listThrough(snapshot, visit.path))
    .filter((file) => TAKEN[visit.takes](...file))
    .map(([path]) => ({
      ...visit,
      path,
      otherwise: [],
      isInferred: visit.isInferred || visit.runs,
    }));
}

/** Where a reference stands. */
interface Origin {
  file: string;
  /** The file's own folders, from which a relative path may start. */
  folders: readonly string[];
  root: string;
  isInferred: boolean;
}

function visitsFor(reference: Reference, origin: Origin): Visit[] {
  const {
    paths,
    how,
    reading,
    line,
    takes = "nothing",
    isStarted,
    recipes,
    within = [],
  } = reference;
  const { file, folders, root } = origin;
  const why = `${how} by ${file}${line > 0 ? `, line ${line}` : ""}`;
  const runs = reading === "script" || reading === "config" || reading === "recipes";
  const isInferred = origin.isInferred || Boolean(reference.isInferred);
  const visit = { why, isOwn: false, runs, isInferred, reading, isStarted, recipes };
  const from = (starts: readonly string[], written: string): Visit[] =>
    unique(starts.map((start) => posix.join(start, written).replace(/^\.\/?$|\/$/g, ""))).map(
      // A link to a folder around the skill would otherwise take in half the repository.
      (path) => ({ ...visit, path, takes: isUnder(root, path) ? "nothing" : takes }),
    );
  const projects = [homeOf(root), ""];
  if (how === "imported" || how === "linked to" || how === "mentioned") {
    // Cursor, commands and GitHub's own links start at the project's root.
    const starts = how === "mentioned" && !isSkill(root) ? [...folders, ...projects] : folders;
    return paths.flatMap((written) =>
      from(isAbsolute(written) ? [""] : starts, written).map((each) => ({
        ...each,
        otherwise: written.startsWith("..") ? [] : from(projects, written.replace(/^\/+/, "")),
      })),
    );
  }
  // A command starts in the project, the plugin or the skill, and its text does not tell which.
  const starts = unique([...folders, homeOf(file), pluginAround(root), ...projects]);
  const entered = starts.flatMap((start) => within.map((inner) => posix.join(start, inner)));
  return paths
    .filter((written) => !isAbsolute(written))
    .flatMap((written) => from([...starts, ...entered], written))
    .filter(({ path }) => !path.startsWith(".."));
}

/** The folder that would be the plugin of a skill, command or subagent. */
function pluginAround(path: string): string {
  return path.replace(/(^|\/)(skills|commands|agents)\/.*/, "");
}
