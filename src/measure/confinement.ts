// What the programs that one harness runs may reach, and what is kept from them.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Harness, holdoutPaths, ownPaths, type Target } from "../domain/harness.js";
import { RECORDER_KEY_VARIABLE } from "../domain/settings.js";
import { checksIn } from "../domain/suite.js";
import { attempt } from "../platform/files.js";
import { textOf } from "../platform/git/diff.js";
import { git } from "../platform/git/git.js";
import { powerChanges } from "../policy/gates/signals.js";
import { isScript } from "../subjects/agent-files.js";
import type { PlacedChange } from "../subjects/placed.js";
import { kindsIn } from "./checks/kinds.js";
import type { ProjectOptions } from "./options.js";
import type { Confinement } from "./runners/runner.js";

/** Where package managers install a project's dependencies. No side's files hold them. */
const DEPENDENCY_FOLDERS = ["node_modules", ".venv", "venv"];

/** Prose and data. A file of any other name may be code. */
const TEXT_FILE = /\.(mdc?|txt|rst|prompty?|jsonl?|ya?ml|toml|[ct]sv)$/i;
/** Data by their endings, though they name commands to run. */
const MANIFEST =
  /(^|\/)(package\.json|deno\.json|composer\.json|pyproject\.toml|cargo\.toml|taskfile\.ya?ml)$/i;

/** Whether its trials start a program that runs unconfined where the sandbox cannot start. */
export function startsPrograms({ traits, suites }: Target): boolean {
  if (traits.sandbox === "strict" || traits.sandbox === "off") return false;
  const kinds = suites.flatMap((suite) => [...checksIn(suite).keys()].flatMap(kindsIn));
  return traits.sandbox === "default" || kinds.some(({ asks }) => asks === "script");
}

/** The paths of the code that a change brings. An ignored file counts, since workspaces hold it. */
export function codeIn(changes: readonly PlacedChange[]): string[] {
  const isCode = (change: PlacedChange): boolean => {
    const { path, before, after, power } = change;
    if (after === null || (change.isOnlyParts && change.isUnread)) return false;
    if (!TEXT_FILE.test(path) || MANIFEST.test(path) || power !== undefined) return true;
    return isScript(change) || powerChanges(textOf(before) ?? "", textOf(after) ?? "").length > 0;
  };
  return changes.filter(isCode).map(({ path }) => path);
}

export async function confinementFor(
  harness: Harness,
  options: ProjectOptions,
  isRequired: boolean,
): Promise<Confinement> {
  const { sandbox, archive } = harness.settings;
  const {
    read = [],
    write = [],
    allow_hosts: hosts = [],
    memory_mb = 4096,
    processes = 1024,
    disk_mb = 2048,
  } = typeof sandbox === "object" ? sandbox : {};
  const cwd = resolve(options.cwd ?? ".");
  const [layout, trees, config] = await Promise.all([
    git(cwd, ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]),
    git(cwd, ["worktree", "list", "--porcelain"]),
    git(cwd, ["config", "--list"]),
  ]);
  const [repository = cwd, gitFolder = cwd] = layout.split("\n");
  const dependencies = await untrackedDependencies(repository);
  const alternates = attempt(() =>
    readFileSync(join(gitFolder, "objects/info/alternates"), "utf8"),
  );
  // Every copy of the repository that git knows of holds the holdouts too.
  const copies = [
    ...[repository, gitFolder, ...matches(trees, /^worktree (.+)/gm)],
    ...matches(config, /^remote\..+\.(?:push)?url=(?:file:\/\/)?([^:\n]+)$/gm),
    ...matches(archive?.remote ?? "", /^(?:file:\/\/)?([./][^:]*)$/g),
    ...matches(alternates ?? "", /^(\/.+)/gm).map(dirname),
  ];
  const recorderKey = options.recorderKey ?? process.env[RECORDER_KEY_VARIABLE];
  return {
    isOn: sandbox !== false,
    isRequired,
    repository,
    dependencies,
    // These stay hidden where `sandbox.read` names a folder above them.
    hidden: [
      ...new Set([...copies, ...ownPaths(harness.dir), ...holdoutPaths(harness)]),
      ...(recorderKey ? [resolve(cwd, recorderKey)] : []),
    ],
    read,
    write,
    hosts,
    limits: { memory_mb, processes, disk_mb },
  };
}

/** A folder that git tracks is a side's own, and comes with its workspace. */
async function untrackedDependencies(repository: string): Promise<string[]> {
  const present = DEPENDENCY_FOLDERS.filter((name) => existsSync(join(repository, name)));
  if (present.length === 0) return [];
  const tracked = await git(repository, ["ls-files", "-z", "--", ...present]);
  const tops = new Set(tracked.split("\0").map((path) => path.split("/", 1)[0]));
  return present.filter((name) => !tops.has(name));
}

function matches(text: string, pattern: RegExp): string[] {
  return [...text.matchAll(pattern)].map(([, found = ""]) => found);
}
