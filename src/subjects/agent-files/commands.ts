// The files that a shell command or a script names.
import { type FileChange, MODES } from "../../platform/git/change.js";
import { unique } from "../../platform/words.js";

export const SCRIPT_EXTENSION =
  /\.(sh|bash|zsh|fish|ps1|bat|cmd|py|rb|pl|php|lua|[cm]?[jt]s|go|rs|exe)$/i;

/**
 * Any word of a command may name a file. It is taken to be run, unless it is plainly only shown.
 * `nearby` holds a server's other arguments and its `cwd`, any of which may be where it runs.
 */
export function inCommand(
  command: string,
  line: number,
  nearby: readonly string[] = [],
): Reference[] {
  const plain = withoutVariables(command);
  const words = wordsOf(plain);
  const entered = [...plain.matchAll(/(?:\bcd|-C|--directory|--prefix)[ =]+["']?([^\s"';&]+)/g)];
  const within = [...nearby, ...entered.map(([, folder = ""]) => folder)];
  const isShown = /^\s*(cat|head|tail)\s[^|;&`(\n]*$/.test(plain.replace(/2>\S+|\|\| *true/g, ""));
  const namesModule = [...words, ...nearby].includes("-m");
  return words.map((word) => {
    if (isShown) return { paths: [word], how: "read", reading: "data", line, within };
    const paths = [word, ...nodePaths(word), ...(namesModule ? pythonPaths(word) : [])];
    return { paths, how: "run", reading: "script", line, within };
  });
}

/** The other scripts that a script names. Its data files are not followed. */
export function inScript(text: string): Reference[] {
  const known = new Set<string>();
  return text.split("\n").flatMap((content, index): Reference[] => {
    if (/^\s*(#|\/\/|\*)/.test(content)) return [];
    const [, from, names = ""] = /^\s*(?:from ([\w.]+) )?import ([\w., ]+)/.exec(content) ?? [];
    const modules = names.split(/[, ]+/).map((name) => (from ? `${from}.${name}` : name));
    const words = wordsOf(withoutVariables(content)).filter(
      (word) => SCRIPT_EXTENSION.test(word) || /^\.\.?\//.test(word),
    );
    const paths = [
      ...words.flatMap((word) => [word, ...nodePaths(word)]),
      ...[from ?? "", ...modules].filter(Boolean).flatMap(pythonPaths),
    ].filter((path) => !/\.(md|txt|json|ya?ml|log)$/i.test(path) && !known.has(path));
    for (const path of paths) known.add(path);
    return paths.length === 0 ? [] : [{ paths, how: "run", reading: "script", line: index + 1 }];
  });
}

/** Shell words, both as quoted and cut at every space, since `sh -c` quotes a whole command. */
function wordsOf(command: string): string[] {
  const quoted = command.match(/(?:"[^"]*"|'[^']*'|\\ |[^\s"';&|<>()])+/g) ?? [];
  return unique([
    command.trim(),
    ...quoted.map((word) => word.replace(/["']|\\(?= )/g, "")),
    ...command.replace(/["'](?=\/)/g, "").split(/[\s=;&|<>()"'`,]+/),
  ])
    .filter((word) => /^.{1,999}$/.test(word))
    .map((word) => word.replaceAll("\\", "/"));
}

/** `$CLAUDE_PROJECT_DIR/x`, `${workspaceFolder}/x` and the like become `./x`. */
export function withoutVariables(text: string): string {
  return text
    .replace(/\$\{\/\}/g, "/")
    .replace(/(\$\{[^{}\n]*\}|\$\([^()\n]*\)|\$\w+|%\w+%|\{baseDir\})(?=["']?[/\\])/g, ".");
}

/** The other files that Node would find for a name. */
function nodePaths(word: string): string[] {
  if (SCRIPT_EXTENSION.test(word))
    return /\.[cm]?js$/.test(word) ? [word.replace(/js$/, "ts")] : [];
  if (!word.includes("/")) return [];
  return [".js", ".ts", "/index.js", "/index.ts"].map((end) => word + end);
}

function pythonPaths(name: string): string[] {
  const path = name.replace(/^\.+/, "").replaceAll(".", "/");
  return [".py", "/__init__.py", "/__main__.py"].map((end) => path + end);
}

export const SCRIPT_PATH =
  /(^|\/)(scripts?|bin|hooks)\/(?!.*\.(md|txt)$)|(^|\/)(makefile|dockerfile|\.mcp\.json|hooks\.json)$/i;

export function isScript({ path, before, after }: FileChange): boolean {
  const runs = [before, after].some(
    (side) => side?.mode === MODES.executable && !/\.(md|txt)$/i.test(path),
  );
  return (
    runs ||
    SCRIPT_PATH.test(path) ||
    SCRIPT_EXTENSION.test(path) ||
    [before, after].some((side) => side?.bytes.toString("latin1", 0, 2) === "#!")
  );
}

/** How an agent reads a file. In `linked text` it follows Markdown links as well as imports. */
export type Reading = "text" | "linked text" | "config" | "script" | "data";

export interface Reference {
  /** The spellings that it may stand for. Each one that exists counts. */
  paths: string[];
  /** Completes "it is ... by FILE". */
  how: "imported" | "linked to" | "run" | "read" | "named";
  reading: Reading;
  line: number;
  /** Folders that the command may run in, besides the usual ones. */
  within?: string[];
}

export type LineAt = (offset: number) => number;

/** Turns offsets into line numbers. It is quickest when asked in order. */
export function lineFinder(text: string): LineAt {
  let [line, counted] = [1, 0];
  return (offset) => {
    if (offset < counted) [line, counted] = [1, 0];
    for (; counted < offset; counted += 1) if (text.charCodeAt(counted) === 10) line += 1;
    return line;
  };
}
