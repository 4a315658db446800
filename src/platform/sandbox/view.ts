// What a program in the sandbox sees of this machine's files. Each rule is about one path and all
// below it, and the rule of the longest path holds.
import { existsSync, mkdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir, userInfo } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { unique } from "../collections.js";
import { attempt, isFolder, namesIn } from "../files.js";
import type { Limits } from "./bubblewrap.js";

/** In a path, `~/` is the home folder, and a relative one starts at the repository. */
export interface Sandbox {
  /** It sees only the system's programs, as another user. Otherwise it sees most of the machine. */
  isStrict: boolean;
  hasNetwork: boolean;
  limits: Limits;
  repository: string;
  /** Folders of the repository that it sees, unless it is strict. */
  dependencies: readonly string[];
  hidden: readonly string[];
  read: readonly string[];
  write: readonly string[];
  /** The hosts that it can reach though it has no network. */
  hosts?: readonly string[];
}

type Rule = "hidden" | "read" | "write";

const PROGRAM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];

/** Not all of /usr, since containers often keep the repository in /usr/src. */
const SYSTEM = [
  ...["", "/usr", "/usr/local"].flatMap((prefix) =>
    PROGRAM_FOLDERS.map((folder) => `${prefix}/${folder}`),
  ),
  ...["alternatives", "ld.so.cache", "localtime", "os-release"].map((name) => `/etc/${name}`),
];

const CERTIFICATES = ["ssl/certs", "ssl/cert.pem", "pki/tls/certs", "pki/ca-trust"].map(
  (name) => `/etc/${name}`,
);

/** Other people's files, keys, and the sockets of Docker, D-Bus and SSH agents. */
const PRIVATE = [
  ...["/home", "/root", "/run", "/proc", "/dev", "/var/lib/docker"],
  ...["/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssh", "/etc/ssl/private"],
];

/** Dot-folders are hidden anyway. These stay so when they are links, or have a `bin` on PATH. */
const KEY_FOLDERS = [".ssh", ".gnupg", ".aws", ".config", ".local", ".cargo", ".docker"];

/** Where Python environments, and the interpreters that they link to, are usually kept. */
const TOOL_FOLDERS = [
  ...[".pyenv", ".virtualenvs", ".conda/envs", ".cache/pypoetry/virtualenvs"],
  ...[".local/lib", ".local/share/uv/python", ".local/share/virtualenvs"],
];

const LOOKS_PRIVATE = /^\.|^id_|\.(key|pem)$/;
const MOST_LINKS = 40;

/** Looking over the machine takes longer than a short program does, so a view serves for a while. */
const views = new Map<string, View>();
const VIEW_KEPT_MS = 2_000;

/** `needed` are the programs and paths that a launch names. */
export function viewFor(sandbox: Sandbox, needed: readonly string[]): View {
  const key = JSON.stringify([sandbox, needed]);
  const known = views.get(key);
  if (known !== undefined) return known;
  const view = new View();
  (sandbox.isStrict ? showSystem : showMachine)(view, sandbox, needed);
  const located = (paths: readonly string[]): string[] =>
    paths.map((path) => resolve(sandbox.repository, path.replace(/^~(?=\/|$)/, homedir())));
  for (const folder of located(sandbox.write))
    attempt(() => mkdirSync(folder, { recursive: true }));
  // What the harness itself names comes last, and so overrules the rest.
  for (const rule of ["hidden", "read", "write"] as const) view.set(rule, located(sandbox[rule]));
  views.set(key, view);
  setTimeout(() => views.delete(key), VIEW_KEPT_MS).unref();
  return view;
}

/** The system's programs and these, and no other file. */
function showSystem(view: View, { hosts }: Sandbox, programs: readonly string[]): void {
  const node = dirname(process.execPath);
  const ofNode = basename(node) === "bin" ? [node, join(node, "../lib")] : [process.execPath];
  view.set("read", [...SYSTEM, ...ofNode, ...programs.map((path) => packagesAround(path) ?? path)]);
  if (hosts?.length) view.set("read", CERTIFICATES);
}

/** The whole machine, less its private places. In those it has only what `needed` takes to run. */
function showMachine(view: View, { repository }: Sandbox, needed: readonly string[]): void {
  const homes = [homedir(), attempt(() => userInfo().homedir) ?? homedir()].filter(
    (home) => home !== "/",
  );
  const inHomes = (names: string[]): string[] =>
    homes.flatMap((home) => names.map((name) => join(home, name)));
  const temporary = ["/tmp", "/var/tmp", tmpdir(), process.env.RUNNER_TEMP ?? "/tmp"];
  const onPath = (process.env.PATH ?? "").split(delimiter).filter(isAbsolute);
  // Tools such as pipx put only links on PATH.
  const linked = inHomes([".local/bin"]).flatMap(entriesIn);
  const programs = [process.execPath, ...onPath, ...linked, ...needed];
  const keyFolders = inHomes(KEY_FOLDERS);
  // A tool that lives in a dot-folder keeps its login in a file at the top of it.
  const withoutLogin = (folder: string): string[] => {
    if (!homes.includes(dirname(folder)) || !basename(folder).startsWith(".")) return [folder];
    return keyFolders.includes(folder) ? [] : entriesIn(folder).filter(isPartOfTool);
  };
  const installations = unique(programs.flatMap(installation));
  const interpreters = installations.map((folder) => join(folder, "bin/python"));
  const neighbours = [repository, ...needed, ...onPath].flatMap((path) =>
    temporary.flatMap((folder) => childTowards(folder, path) ?? []),
  );
  view.set("read", [
    ...entriesIn("/"),
    ...homes.flatMap(entriesIn).filter((path) => !LOOKS_PRIVATE.test(basename(path))),
    ...inHomes(TOOL_FOLDERS),
    ...programs,
    ...interpreters,
    ...[...installations, ...interpreters.flatMap(installation)].flatMap(withoutLogin),
    ...neighbours,
    "/etc/resolv.conf",
  ]);
  view.set("hidden", [...PRIVATE, ...temporary, ...homes, ...keyFolders]);
}

export class View {
  /** By real path. */
  private readonly rules = new Map<string, Rule>();
  /** The links that lead to those paths. */
  private readonly links = new Map<string, string>();

  set(rule: Rule, paths: readonly string[]): void {
    for (const path of new Set(paths)) {
      const real = existsSync(path) ? this.follow(path) : "/";
      if (real !== "/") this.rules.set(real, rule);
    }
  }

  get writable(): string[] {
    return [...this.rules].flatMap(([path, rule]) => (rule === "write" ? path : []));
  }

  /** Whether a link can be made at this path: its folder is hidden, and nothing in it is shown. */
  isVacant(path: string): boolean {
    const taken = [...this.rules].flatMap(([each, rule]) => (rule === "hidden" ? [] : each));
    return (
      this.rules.get(dirname(path)) === "hidden" &&
      ![...taken, ...this.links.keys()].some((each) => `${each}/`.startsWith(`${path}/`))
    );
  }

  /** Bubblewrap's options. `covers` are the empty folders, to be made read-only at the very end. */
  mounts(): { options: string[]; covers: string[] } {
    const [options, covers]: [string[], string[]] = [[], []];
    const cover = (path: string): void => {
      options.push("--tmpfs", path);
      covers.push(path);
    };
    for (const [path, rule] of [...this.rules].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const above = this.ruleAbove(path);
      // A program owns its /tmp, and could swap a folder that the next program's mounts lie in.
      const top = above === "hidden" ? childTowards("/tmp", path) : undefined;
      if (top !== undefined && !covers.includes(top) && !this.isShown(top) && isFolder(top))
        cover(top);
      if (rule === above) continue;
      if (rule !== "hidden")
        options.push(rule === "read" ? "--ro-bind-try" : "--bind-try", path, path);
      else if (isFolder(path)) cover(path);
      else options.push("--ro-bind", "/dev/null", path);
    }
    for (const [path, target] of this.links)
      if (this.ruleAbove(path) === "hidden") options.push("--symlink", target, path);
    return { options, covers };
  }

  private isShown(path: string): boolean {
    return (this.rules.get(path) ?? this.ruleAbove(path)) !== "hidden";
  }

  private ruleAbove(path: string): Rule {
    const folder = dirname(path);
    return folder === "/" ? "hidden" : (this.rules.get(folder) ?? this.ruleAbove(folder));
  }

  /** The real path, noting each link on the way. The sandbox has its own /proc and /dev. */
  private follow(path: string, depth: number = 0): string {
    if (/^\/(proc|dev)(\/|$)/.test(path) || depth > MOST_LINKS) return "/";
    if (realpathSync.native(path) === path) return path;
    const at = join(this.follow(dirname(path), depth), basename(path));
    const target = attempt(() => readlinkSync(at));
    if (target === undefined) return existsSync(at) ? at : "/";
    this.links.set(at, target);
    return attempt(() => this.follow(resolve(dirname(at), target), depth + 1)) ?? "/";
  }
}

/** The folders that a program, or a folder of programs, may load its parts from. */
function installation(path: string): string[] {
  const real = attempt(() => realpathSync.native(path));
  return (real === undefined ? [] : [path, real]).map((each) => {
    const folder = statSync(each).isDirectory() ? each : dirname(each);
    return packagesAround(each) ?? folder.replace(/(?<=.)\/(s?bin|shims)\/?$/, "");
  });
}

function isPartOfTool(path: string): boolean {
  return isFolder(path) || ["version", "pyvenv.cfg"].includes(basename(path));
}

function packagesAround(program: string): string | undefined {
  return /^.*?\/node_modules(?=\/)/.exec(program)?.[0];
}

function childTowards(folder: string, path: string): string | undefined {
  if (!path.startsWith(`${folder}/`)) return undefined;
  return join(folder, path.slice(folder.length + 1).split("/", 1)[0] ?? "");
}

function entriesIn(folder: string): string[] {
  return namesIn(folder).map((name) => join(folder, name));
}
