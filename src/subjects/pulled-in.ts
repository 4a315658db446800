// Everything that one prompt, skill or configuration makes an agent load or run.
import { posix } from "node:path";
import { isText } from "../platform/formats/decode.js";
import { isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { unique } from "../platform/words.js";
import type { Reading, Reference } from "./agent-files/commands.js";
import { referencesIn } from "./agent-files/references.js";
import { type AgentFileKind, grantsPower, homeOf } from "./agent-files/table.js";
import { isAbsolute, listThrough, type Resolved, resolvePath } from "./paths.js";

export interface Pulled {
  /** Such as "imported by CLAUDE.md, line 12". */
  why: string;
  /** Whether it is the file itself or lies in the skill's folder, with no reference to follow. */
  isOwn: boolean;
  /** Whether it is run, or read as configuration. */
  runs: boolean;
}

export interface PulledIn {
  /** By real path: the files, and the links and submodules on the way to them. */
  files: Map<string, Pulled>;
  /** Where a new file would be pulled in too: folders, and paths that are named but absent. */
  awaited: Map<string, Pulled>;
  /** The links and imports that lead out of the repository. */
  outside: Map<string, Pulled>;
}

interface Step extends Pulled {
  /** As it was reached, links and all. */
  path: string;
  reading: Reading;
  /** What it takes of a folder. */
  takes: "nothing" | "text" | "everything";
  /** What to try if nothing is at that path. */
  otherwise?: Step[];
}

const TEXT_FILE = /(\.(md|mdc|mdx|markdown|txt|prompty?|j2|jinja2?|hbs|tmpl)|(^|\/)\.?[^/.]+)$/i;
/** In a skill, these say what gets installed, which is to say run. */
const DEPENDENCIES =
  /(^|\/)(package(-lock)?\.json|(yarn|uv|poetry)\.lock|pnpm-lock\.yaml|\.npmrc|requirements[\w.-]*\.txt|pyproject\.toml|gemfile|go\.mod|cargo\.toml)$/i;
const CONFIG_FILE = /\.(jsonc?|toml|ya?ml|code-workspace)$/i;

/** `resources` are the other files of a skill. */
export async function pulledIn(
  snapshot: Snapshot,
  root: string,
  kind: AgentFileKind | undefined,
  resources: readonly string[],
): Promise<PulledIn> {
  const found: PulledIn = { files: new Map(), awaited: new Map(), outside: new Map() };
  const own = { isOwn: true, runs: false };
  let steps: Step[] = [
    {
      ...own,
      path: root,
      why: kind === undefined ? "a target matches it" : `an agent loads it as ${kind}`,
      runs: grantsPower(kind),
      reading: readingOf(root, kind),
      takes: "nothing",
    },
    ...resources.map(
      (path): Step => ({
        ...own,
        path,
        why: `part of the skill ${root}`,
        runs: DEPENDENCIES.test(path),
        reading: "linked text",
        takes: "everything",
      }),
    ),
  ];
  const taken = new Set<string>();
  // Breadth first, so that each file is explained by the shortest way to it.
  while (steps.length > 0) {
    const ends = await Promise.all(steps.map(({ path }) => resolvePath(snapshot, path)));
    const next = steps.flatMap((step, at) => {
      const end = ends[at] as Resolved;
      record(found, step, end);
      if (end.entry === undefined) return Promise.resolve(step.otherwise ?? []);
      const key = `${step.reading} ${step.takes} ${step.isOwn} ${end.path}`;
      if (taken.has(key)) return [];
      taken.add(key);
      return stepsFrom(snapshot, step, end, root);
    });
    steps = (await Promise.all(next)).flat();
  }
  return found;
}

function readingOf(path: string, kind: AgentFileKind | undefined): Reading {
  if (grantsPower(kind)) return CONFIG_FILE.test(path) ? "config" : "script";
  if (kind === "a skill" || kind === "a prompt" || /copilot-instructions\.md$/i.test(path))
    return "linked text";
  return kind !== undefined || TEXT_FILE.test(path) ? "text" : "data";
}

function record(found: PulledIn, step: Step, { path, entry, links }: Resolved): void {
  const { runs } = step;
  const add = (to: Map<string, Pulled>, at: string): void => {
    const isOwn = step.isOwn && at === step.path;
    const why = step.isOwn && !isOwn ? `reached through the link ${links[0]}` : step.why;
    const known = to.get(at);
    if (known === undefined || (runs && !known.runs))
      to.set(at, { why, runs, isOwn: isOwn || Boolean(known?.isOwn) });
  };
  for (const link of links) add(found.files, link);
  if (path === null) add(found.outside, links.at(-1) ?? step.path);
  else if (entry !== undefined && entry.mode !== MODES.folder) add(found.files, path);
  else if (entry === undefined || step.takes !== "nothing") add(found.awaited, path);
}

const parsed = new WeakMap<Buffer, Map<Reading, Reference[]>>();

async function stepsFrom(
  snapshot: Snapshot,
  step: Step,
  { path: real, entry }: Resolved,
  root: string,
): Promise<Step[]> {
  if (real === null) return [];
  if (!isRegular(entry)) return stepsInto(snapshot, step);
  const isAsset = step.isOwn && step.path !== root && !TEXT_FILE.test(step.path);
  if (isAsset || step.reading === "data") return [];
  const bytes = await snapshot.objects.read(entry.oid);
  if (!isText(bytes) && !TEXT_FILE.test(real) && !step.runs) return [];
  const byReading = parsed.get(bytes) ?? new Map<Reading, Reference[]>();
  parsed.set(bytes, byReading);
  // Without its zero bytes, a script that Windows saved as UTF-16 still shows the paths it names.
  const references =
    byReading.get(step.reading) ?? referencesIn(fileText(bytes).replaceAll("\0", ""), step.reading);
  byReading.set(step.reading, references);
  // Tools differ on whether a path starts at a link or at the file that it leads to.
  const folders = unique([folderOf(real), folderOf(step.path)]);
  return references.flatMap((reference) => stepsFor(reference, real, folders, root));
}

async function stepsInto(snapshot: Snapshot, step: Step): Promise<Step[]> {
  if (step.takes === "nothing") return [];
  return (await listThrough(snapshot, step.path))
    .filter(([path]) => step.takes === "everything" || /\.(md|mdc|txt|toml)$/i.test(path))
    .map(([path]) => ({ ...step, path, otherwise: [] }));
}

/** `folders` are those of the file that holds the reference. */
function stepsFor(
  { paths, how, reading, line, within = [] }: Reference,
  file: string,
  folders: readonly string[],
  root: string,
): Step[] {
  const why = `${how} by ${file}, line ${line}`;
  const runs = reading === "script" || reading === "config";
  const from = (starts: readonly string[], written: string): Step[] =>
    unique(starts.map((start) => posix.join(start, written).replace(/^\.\/?$|\/$/g, ""))).map(
      (path) => {
        // A link to a folder around the skill would otherwise take in half the repository.
        const opens = (how === "linked to" || how === "named") && !isUnder(root, path);
        return { path, why, isOwn: false, runs, reading, takes: opens ? "text" : "nothing" };
      },
    );
  const projects = [homeOf(root), ""];
  if (how === "imported" || how === "linked to") {
    // Cursor, commands and GitHub's own links start at the project's root.
    return paths.flatMap((written) =>
      from(isAbsolute(written) ? [""] : folders, written).map((step) => ({
        ...step,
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
