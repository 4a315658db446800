// Everything that one prompt, skill, configuration or program makes an agent load or run.
import { posix } from "node:path";
import { isSkill } from "../domain/subject.js";
import { memoize, unique } from "../platform/collections.js";
import { fileText, isText } from "../platform/formats/decode.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import {
  type AgentFileKind,
  folded,
  grantsPower,
  homeOf,
  isInert,
  isManualPage,
  MANIFESTS,
  programFinding,
  SCRIPT_EXTENSION,
} from "./agent-files.js";
import {
  childrenOf,
  isAbsolute,
  listThrough,
  possibleAgentFiles,
  type Resolved,
  resolvePath,
} from "./paths.js";
import {
  DATA_FILE,
  DOCUMENT_FILE,
  type Reading,
  type Reference,
  referencesIn,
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
  /** Whether the agent is told to follow it. */
  isFollowed?: boolean | undefined;
  /** Whether it says what is installed with a server. */
  isInstalled?: boolean | undefined;
}

export interface PulledIn {
  /** By real path: the files, and the links and submodules on the way to them. */
  files: Map<string, Pulled>;
  /** Where a new file would be pulled in too: folders, and paths that are named but absent. */
  awaited: Map<string, Pulled>;
  /** The links and imports that lead out of the repository. */
  outside: Map<string, Pulled>;
  /** The words that may start a program, which then finds its settings by their names. */
  programs: Set<string>;
}

/** A path to look at. */
interface Visit
  extends Pulled,
    Pick<Reference, "reading" | "takes" | "isStarted" | "recipes" | "needsProse"> {
  /** As it was reached, links and all. */
  path: string;
  /** What to try if nothing is at that path. */
  otherwise?: Visit[];
}

/** Where a reference stands. */
interface Origin {
  file: string;
  /** The file's own folders, from which a relative path may start. */
  folders: readonly string[];
  /** The file that the walk started at. */
  root: string;
  isInferred: boolean;
}

export const TEXT_FILE =
  /(\.(md|mdc|mdx|markdown|txt|prompty?|j2|jinja2?|hbs|tmpl)|(^|\/)\.?[^/.]+)$/i;
/** Dot-files are held for their place, and a Makefile or a Dockerfile is code. */
const NO_PROSE = /(^|\/)\.|(^|\/)\w+file$/;
const LARGEST_PROSE = 256 * 1024;
/** Five words in a row, or as much in a script without spaces. A comment does not count. */
const SENTENCE = /^(?![ \t]*(#|\/\/)).*?(\p{L}(,? \p{L}+){4}|[^\0-\u2e7f]{10})/mu;
const PROJECT_SOURCE = /(^|\/)(src|app|lib|cmd|tests?)(\/|$)/;
const CONFIG_FILE = /\.(jsonc?|toml|ya?ml|code-workspace)$/i;

/** `resources` are the other files of a skill. */
export function pulledIn(
  snapshot: Snapshot,
  root: string,
  kind: AgentFileKind | undefined,
  resources: readonly string[],
): Promise<PulledIn> {
  const own = { isOwn: true, isInferred: false };
  const why = kind === undefined ? "a target matches it" : `an agent loads it as ${kind}`;
  const inSkill = { ...own, why: `part of the skill ${root}`, takes: "everything" } as const;
  return follow(snapshot, root, [
    { ...own, why, path: root, runs: grantsPower(kind), reading: rootReading(root, kind) },
    ...resources.map((path) => {
      return { ...inSkill, path, runs: isManifest(path), reading: resourceReading(path) };
    }),
  ]);
}

function isManifest(path: string): boolean {
  return MANIFESTS.includes(
    folded(posix.basename(path)).replace(/(?<=^requirements).*(?=\.txt)/, ""),
  );
}

function rootReading(path: string, kind: AgentFileKind | undefined): Reading {
  if (grantsPower(kind)) return CONFIG_FILE.test(path) ? "config" : "script";
  if (kind === "a skill" || kind === "a prompt" || /copilot-instructions\.md$/i.test(path))
    return "linked text";
  if (kind === "a command" || kind === "a subagent") return "task";
  return kind !== undefined || TEXT_FILE.test(path) ? "text" : "data";
}

function resourceReading(path: string): Reading {
  if (SCRIPT_EXTENSION.test(path)) return "script";
  return TEXT_FILE.test(path) ? "linked text" : "data";
}

/** What is pulled in by something that is no file of its own: a string inside one, or a command. */
export function reachedFrom(
  snapshot: Snapshot,
  references: readonly Reference[],
  origin: Omit<Origin, "isInferred">,
): Promise<PulledIn> {
  const visits = references.flatMap((each) => visitsFor(each, { ...origin, isInferred: true }));
  return follow(snapshot, origin.root, visits);
}

/** Two visits that agree in these find the same. */
const VISIT_KEYS = [
  "reading",
  "takes",
  "isOwn",
  "isInferred",
  "isFollowed",
  "isInstalled",
  "isStarted",
  "needsProse",
  "recipes",
  "path",
] as const;

async function follow(snapshot: Snapshot, root: string, first: Visit[]): Promise<PulledIn> {
  const found: PulledIn = {
    files: new Map(),
    awaited: new Map(),
    outside: new Map(),
    programs: new Set(),
  };
  const made = new Set<string>();
  const isNew = (visit: Visit): boolean =>
    made.size < made.add(VISIT_KEYS.map((key) => visit[key]).join()).size;
  // Breadth first, so that each file is explained by the shortest way to it.
  for (let asked = first; asked.length > 0; ) {
    const visits = await chooseVisits(snapshot, asked, found);
    const ends = await Promise.all(visits.map(({ path }) => resolvePath(snapshot, path)));
    const next = visits.map((visit, at) => {
      record(found, visit, ends[at] as Resolved);
      const { path, entry } = ends[at] as Resolved;
      if (entry === undefined || path === null) return visit.otherwise ?? [];
      // Links can give one file any number of names, and many ways lead to one file.
      const isFile = isRegular(entry);
      if (!isNew({ ...visit, path: `/${path}`, takes: isFile ? undefined : visit.takes }))
        return [];
      return isFile ? visitsFrom(snapshot, visit, path, entry, root) : visitsInto(snapshot, visit);
    });
    const modules = visits.filter(({ takes }) => takes === "scripts");
    for (const visit of modules) next.push(visitsAsModule(snapshot, visit));
    asked = (await Promise.all(next)).flat().filter(isNew);
  }
  return found;
}

/** Puts its settings in the place of a program, and leaves out the data that holds no sentence. */
async function chooseVisits(snapshot: Snapshot, asked: Visit[], found: PulledIn): Promise<Visit[]> {
  const visits: Visit[] = [];
  for (const visit of asked) {
    const { path, takes, needsProse } = visit;
    if (takes === "settings") {
      found.programs.add(path);
      for (const file of (await settingsByProgram(snapshot)).get(path) ?? []) {
        // What the tests' own settings import is the application.
        const reading = path === "pytest" ? "data" : "settings";
        const why = `read by ${path}, which is ${visit.why}`;
        visits.push({ ...visit, path: file, takes: undefined, reading, why });
      }
    } else if (needsProse && !DOCUMENT_FILE.test(path)) {
      if (PROJECT_SOURCE.test(path) || NO_PROSE.test(path) || isManifest(path)) continue;
      const { entry } = await resolvePath(snapshot, path);
      const bytes = isRegular(entry) && (await snapshot.objects.read(entry.oid));
      if (bytes ? isProse(path, bytes) : !entry || takes) visits.push(visit);
      else if (bytes && !found.awaited.has(path)) found.awaited.set(path, visit);
    } else visits.push(visit);
  }
  return visits;
}

const settingsByProgram = memoize(async ({ objects, tree }: Snapshot) => {
  const byProgram = new Map<string | undefined, string[]>();
  for (const [path] of await possibleAgentFiles(objects, tree)) {
    const program = programFinding(path);
    if (program) byProgram.set(program, [...(byProgram.get(program) ?? []), path]);
  }
  return byProgram;
});

function isProse(path: string, bytes: Buffer): boolean {
  const isPlain = bytes.length <= LARGEST_PROSE && isText(bytes) && !isProgram(path, bytes);
  return isPlain && SENTENCE.test(fileText(bytes));
}

function isProgram(path: string, bytes: Buffer): boolean {
  return SCRIPT_EXTENSION.test(path) || bytes.toString("latin1", 0, 2) === "#!";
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
      isFollowed: visit.isFollowed || known?.isFollowed,
      isInstalled: visit.isInstalled || known?.isInstalled,
    });
  };
  for (const link of links) add(found.files, link);
  if (path === null) add(found.outside, links.at(-1) ?? visit.path);
  else if (entry !== undefined && entry.mode !== MODES.folder) add(found.files, path);
  else if (entry === undefined || visit.takes) add(found.awaited, path);
}

async function visitsFrom(
  snapshot: Snapshot,
  visit: Visit,
  file: string,
  { oid }: Entry,
  root: string,
): Promise<Visit[]> {
  const { reading, recipes, isOwn, runs } = visit;
  if (reading === "data") return [];
  const bytes = await snapshot.objects.read(oid);
  if (!isText(bytes) && !TEXT_FILE.test(file) && !runs) return [];
  // Tools differ on whether a path starts at a link or at the file that it leads to.
  const folders = unique([folderOf(file), folderOf(visit.path)]);
  const isInferred =
    visit.isInferred || reading === "recipes" || (isOwn && !runs && reading === "script");
  const isScript = isProgram(file, bytes);
  // A README names most of a repository, so only what it says to follow counts.
  const isOverview = visit.isInferred && isInert(file);
  const isAboutProject = reading === "settings" || (reading === "recipes" && !visit.isStarted);
  const visits = readReferences(bytes, `${reading} ${recipes}`, visit)
    .filter(({ how }) =>
      isOverview ? how === "pointed to" : how !== "mentioned" || !isManualPage(file),
    )
    // Only a prompt itself names data and folders to have them read. A document describes them.
    .filter(({ needsProse }) => !needsProse || !visit.isInferred)
    .flatMap((reference) => visitsFor(reference, { file, folders, root, isInferred }))
    // To build, lint or test the project does not make all its source a script.
    .filter(
      ({ path, takes }) => !isAboutProject || !(takes === "settings" || PROJECT_SOURCE.test(path)),
    );
  // Without an ending, only its first line tells a skill's script from a text.
  if (isScript && isOwn && reading === "linked text") visits.push({ ...visit, reading: "script" });
  return visits.concat(
    isScript && visit.isStarted && !isManifest(file)
      ? await visitsAround(snapshot, visit, file)
      : [],
  );
}

/** `_way` tells apart the readings of one file. */
const readReferences = memoize((bytes: Buffer, _way: string, visit: Visit): Reference[] => {
  // Without its zero bytes, a script that Windows saved as UTF-16 still shows the paths it names.
  const text = fileText(bytes).replaceAll("\0", "");
  // A script names the same few things on line after line.
  const seen = new Set<string>();
  return referencesIn(text, visit.reading, visit.recipes).flatMap((reference) => {
    const way = JSON.stringify({ ...reference, paths: [], line: 0 });
    const paths = reference.paths.filter((path) => seen.size < seen.add(way + path).size);
    return paths.length === 0 ? [] : [{ ...reference, paths }];
  });
});

/** The scripts beside and below one that is started. At the root, that would be all of them. */
async function visitsAround(snapshot: Snapshot, visit: Visit, script: string): Promise<Visit[]> {
  const why = `beside ${script}, which is ${visit.why}`;
  const pulled = { why, isOwn: false, runs: true, isInferred: true };
  const at = (path: string): Visit => ({ ...pulled, path, reading: "script", takes: "scripts" });
  if (folderOf(script) !== "") return [at(folderOf(script))];
  const language = (name: string): string => posix.extname(name).replace(/^\.[cm]?[jt]s$/, ".js");
  return [...(await childrenOf(snapshot, ""))]
    .filter(([name, { mode }]) => mode !== MODES.folder && name.includes(".", 1))
    .flatMap(([name]) => (language(name) === language(script) ? at(name) : []));
}

export const MODULE_ENDINGS = "py js mjs cjs jsx ts mts cts tsx json rb pm lua php sh".split(" ");

/** A module's name may stand for a file, as well as a folder. */
async function visitsAsModule(snapshot: Snapshot, visit: Visit): Promise<Visit[]> {
  const beside = await childrenOf(snapshot, folderOf(visit.path));
  const name = posix.basename(visit.path);
  const endings = MODULE_ENDINGS.filter((ending) => beside.has(`${name}.${ending}`));
  return endings.map((ending) => ({ ...visit, path: `${visit.path}.${ending}`, takes: undefined }));
}

const TAKEN = {
  texts: (path: string): boolean => /\.(md|mdc|txt|toml)$/i.test(path),
  documents: (path: string): boolean => DOCUMENT_FILE.test(path) || DATA_FILE.test(path),
  scripts: (path: string, { mode }: Entry): boolean =>
    SCRIPT_EXTENSION.test(path) ||
    mode === MODES.executable ||
    /(^|\/)([a-z][^/.]*|package\.json)$/.test(path),
  everything: (): boolean => true,
};

async function visitsInto(snapshot: Snapshot, visit: Visit): Promise<Visit[]> {
  const { takes, isInferred, runs } = visit;
  if (takes === undefined || takes === "settings") return [];
  return (await listThrough(snapshot, visit.path))
    .filter(([path, entry]) => TAKEN[takes](path, entry))
    .map(([path]) => ({
      ...visit,
      path,
      otherwise: [],
      needsProse: takes === "documents" && !TAKEN.texts(path),
      isInferred: isInferred || runs,
    }));
}

function visitsFor(reference: Reference, origin: Origin): Visit[] {
  const { paths, how, line, within = [], takes, ...way } = reference;
  const { file, folders, root } = origin;
  const why = `${how} by ${file}${line ? `, line ${line}` : ""}`;
  const runs = ["script", "config", "recipes"].includes(way.reading);
  const isInferred = origin.isInferred || Boolean(way.isInferred);
  const visit = {
    ...way,
    why,
    isOwn: false,
    runs,
    isInferred,
    isFollowed: how === "pointed to",
    isInstalled: how === "installed",
  };
  if (takes === "settings") return paths.map((path) => ({ ...visit, path, takes }));
  const from = (starts: readonly string[], written: string): Visit[] =>
    unique(starts.map((start) => posix.join(start, written).replace(/^\.\/?$|\/$/g, ""))).map(
      // A link to a folder around the skill would otherwise take in half the repository.
      (path) => ({ ...visit, path, takes: isUnder(root, path) ? undefined : takes }),
    );
  const projects = [homeOf(root), ""];
  const isNamed = how === "mentioned" || visit.isFollowed;
  if (isNamed || how === "imported" || how === "linked to") {
    // Cursor, commands and GitHub's own links start at the project's root.
    const starts = isNamed && !isSkill(root) ? [...folders, ...projects] : folders;
    return paths.flatMap((written) =>
      from(isAbsolute(written) ? [""] : starts, written).map((each) => ({
        ...each,
        otherwise: written.startsWith("..") ? [] : from(projects, written.replace(/^\/+/, "")),
      })),
    );
  }
  // A command starts in the project, the plugin or the skill, and its text does not tell which.
  const plugin = root.replace(/(^|\/)(skills|commands|agents)\/.*/, "");
  const starts = unique([...folders, homeOf(file), plugin, ...projects]);
  const entered = starts.flatMap((start) => within.map((inner) => posix.join(start, inner)));
  return paths
    .filter((written) => !isAbsolute(written))
    .flatMap((written) => from([...starts, ...entered], written))
    .filter(({ path }) => !path.startsWith(".."));
}
