// What the programs that one harness runs may reach, and what is kept from them.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Harness, holdoutPaths, ownPaths } from "../domain/harness.js";
import { RECORDER_KEY_VARIABLE } from "../domain/settings.js";
import { attempt } from "../platform/files.js";
import { git } from "../platform/git/git.js";
import type { ProjectOptions } from "./options.js";
import type { Confinement } from "./runners/runner.js";

/** Where package managers install a project's dependencies. No side's files hold them. */
const DEPENDENCY_FOLDERS = ["node_modules", ".venv", "venv"];

export async function confinementFor(
  harness: Harness,
  options: ProjectOptions,
): Promise<Confinement> {
  const { sandbox, archive } = harness.settings;
  const {
    read = [],
    write = [],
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
  const dependencies = await untracked(repository, DEPENDENCY_FOLDERS);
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
    isRequired: false,
    repository,
    dependencies,
    // These stay hidden where `sandbox.read` names a folder above them.
    hidden: [
      ...new Set([...copies, ...ownPaths(harness.dir), ...holdoutPaths(harness)]),
      ...(recorderKey ? [resolve(cwd, recorderKey)] : []),
    ],
    read,
    write,
    limits: { memory_mb, processes, disk_mb },
  };
}

/** A folder that git tracks is a side's own, and comes with its workspace. */
async function untracked(repository: string, names: readonly string[]): Promise<string[]> {
  const present = names.filter((name) => existsSync(join(repository, name)));
  if (present.length === 0) return [];
  const tracked = await git(repository, ["ls-files", "-z", "--", ...present]);
  const tops = new Set(tracked.split("\0").map((path) => path.split("/", 1)[0]));
  return present.filter((name) => !tops.has(name));
}

function matches(text: string, pattern: RegExp): string[] {
  return [...text.matchAll(pattern)].map(([, found = ""]) => found);
}
