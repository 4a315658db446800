// The files that a command or a script reaches. No language is parsed: a word that could be the
// name of a file or a module is taken for one, and counts if there is such a file.
import { type FileChange, MODES } from "../../platform/git/change.js";
import { parseJson } from "../../platform/json.js";
import { unique } from "../../platform/words.js";

/** How a file is read for the names in it. In `linked text`, a link of any kind counts. */
export type Reading = "text" | "linked text" | "config" | "script" | "recipes" | "data";

/** What counts of a folder that is named. */
export type Takes = "nothing" | "texts" | "scripts" | "everything";

export interface Reference {
  /** The spellings that it may stand for. Each one that exists counts. */
  paths: string[];
  /** Completes "it is ... by FILE". */
  how: "imported" | "linked to" | "mentioned" | "run" | "read" | "named";
  reading: Reading;
  line: number;
  takes?: Takes;
  /** No tool follows it of its own accord. */
  isInferred?: boolean;
  /** A command starts it, so it can reach the scripts around it by names that it computes. */
  isStarted?: boolean;
  /** The words of the command that asks for some of a file's recipes. */
  recipes?: string[];
  /** Folders that the command may run in, besides the usual ones. */
  within?: string[];
}

/** A name that takes `scripts` may be a file with one of these endings, as well as a folder. */
export const MODULE_ENDINGS = [
  "py",
  "js",
  "mjs",
  "cjs",
  "ts",
  "json",
  "rb",
  "pm",
  "lua",
  "php",
  "sh",
];

export const SCRIPT_EXTENSION =
  /\.(sh|bash|zsh|fish|ps1|bat|cmd|py[cw]?|pth|so|rb|p[lm]|php|lua|[cm]?[jt]s|go|rs|exe)$/i;

/** On such a line, even a bare word may name a module or a folder of them. */
const LOADS_MODULES =
  /(?<![a-z])(import|require|source)(?![a-z])|^\s*(from|use|load)\b|\bfrom ["']|\.path\.(insert|append)|PATH=|(^|\s)-m\s/;

const RECIPE_FILES: readonly (readonly [RegExp, string[]])[] = [
  [/\bg?make\b/i, ["Makefile", "GNUmakefile"]],
  [/\b(npm|pnpm|yarn|bun|node --run)\b/, ["package.json"]],
  [/(^|[;&|] *)\s*just\b/, ["justfile"]],
];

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
  const within = [...nearby, ...foldersEntered(plain)];
  if (/^\s*(cat|head|tail)\s[^|;&`(\n]*$/.test(plain.replace(/2>\S+|\|\| *true/g, "")))
    return [{ paths: words, how: "read", reading: "data", line, within }];
  const run = { how: "run", reading: "script", line, within } as const;
  return [
    { ...run, paths: words, isStarted: true },
    ...namesIn([...(nearby.includes("-m") ? ["-m"] : []), plain].join(" "), run),
  ];
}

export function inScript(text: string): Reference[] {
  const within = foldersEntered(withoutVariables(text)).slice(0, MOST_FOLDERS);
  // A list of names in brackets, or a command, may go on in the next line.
  const lines = text.replace(/\\\r?\n/g, " ").split("\n");
  return lines.flatMap((content, index) =>
    /^\s*(#|\/\/|\*)/.test(content)
      ? []
      : namesIn(withoutVariables(content), {
          how: "run",
          reading: "script",
          line: index + 1,
          within,
        }),
  );
}

export const MOST_FOLDERS = 40;

function namesIn(text: string, run: Omit<Reference, "paths">): Reference[] {
  const words = wordsOf(text);
  const files = words.filter((word) => /\/|\.\w{1,5}$/.test(word) && !/\s/.test(word));
  const isDocument = (word: string): boolean => /\.md[cx]?$/i.test(word);
  const isCode = (word: string): boolean => SCRIPT_EXTENSION.test(word);
  const modules = LOADS_MODULES.test(text) ? words.flatMap(modulePaths) : [];
  const recipes = RECIPE_FILES.flatMap(([tool, names]) => (tool.test(text) ? names : []));
  const found: Reference[] = [
    { ...run, paths: files.filter(isCode) },
    { ...run, paths: files.filter((word) => !isCode(word) && !isDocument(word)), isInferred: true },
    { ...run, paths: files.filter(isDocument), how: "read", reading: "data", isInferred: true },
    { ...run, paths: unique(modules), takes: "scripts" },
    { ...run, paths: recipes, reading: "recipes", recipes: words, isInferred: true },
  ];
  return found.filter(({ paths }) => paths.length > 0);
}

/** `a.b` may be the file a/b.py, and brings the whole package `a` with it. */
function modulePaths(word: string): string[] {
  if (!/^[\w./@-]*\w[\w./@-]*$/.test(word)) return [];
  const stems = word.includes("/")
    ? [word.replace(/\.[cm]?js$/, "")]
    : word.split(".").filter(Boolean).slice(0, 1);
  return [word, ...stems];
}

/** What the recipes that some words ask for name, in a Makefile, a justfile or a package.json. */
export function inRecipes(text: string, asked: readonly string[]): Reference[] {
  const waiting = new Set(recipesIn(text));
  const words = new Set(asked);
  const isAsked = (name: string): boolean =>
    [name, name.replace(/^(pre|post)/, ""), name.replace(/:.*/, ":*")].some((each) =>
      words.has(each),
    );
  // With no target, make runs the first rule.
  const rules = [...waiting].filter(({ isRule }) => isRule);
  if (!rules.some(({ names }) => names.some(isAsked))) words.add(rules[0]?.names[0] ?? "");
  const found: Reference[] = [];
  for (let before = -1; before !== waiting.size; ) {
    before = waiting.size;
    for (const recipe of [...waiting].filter(({ names }) => names.some(isAsked))) {
      waiting.delete(recipe);
      for (const word of wordsOf(recipe.body)) words.add(word);
      const commands = recipe.body.split("\n").map((each) => each.replace(/^\s*[@+-]*/, ""));
      found.push(...commands.flatMap((command) => inCommand(command, recipe.line)));
    }
  }
  return found;
}

interface Recipe {
  names: string[];
  body: string;
  line: number;
  isRule?: boolean;
}

function recipesIn(text: string): Recipe[] {
  const lineAt = lineFinder(text);
  const manifest = parseJson(text) as { scripts?: object } | undefined;
  if (manifest !== undefined) {
    return Object.entries(manifest?.scripts ?? {}).map(([name, body]) => ({
      names: [name],
      body: String(body),
      line: lineAt(text.indexOf(`"${name}"`)),
    }));
  }
  // A rule or a variable, with the indented lines below it. An `include` is always read.
  return [
    ...text.matchAll(/^(?:-?include|([^\s#:=][^:=\n]*)(:?=|:))(.*(?:\n[\t ].*|\n(?=\n*\t))*)/gm),
  ].map(({ 1: head = "make", 2: sign, 3: body = "", index }) => ({
    names: head.split(/[\s?+]+/).filter(Boolean),
    body,
    line: lineAt(index),
    isRule: sign === ":" && !head.startsWith("."),
  }));
}

function foldersEntered(command: string): string[] {
  const entered = command.matchAll(/(?:\bcd|-C|--directory|--prefix)[ =]+["']?([^\s"';&]+)/g);
  return unique([...entered].map(([, folder = ""]) => folder));
}

/** Shell words, both as quoted and cut at every space, since `sh -c` quotes a whole command. */
function wordsOf(command: string): string[] {
  const quoted = command.match(/(?:"[^"]*"|'[^']*'|\\ |[^\s"';&|<>()])+/g) ?? [];
  return unique([
    command.trim(),
    ...quoted.map((word) => word.replace(/["']|\\(?= )/g, "")),
    ...command.replace(/["'](?=\/)/g, "").split(/[\s=;&|<>()[\]{}"'`,]+/),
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

const SCRIPT_PATH =
  /(^|\/)(scripts?|bin|hooks)\/(?!.*\.(md|txt)$)|(^|\/)(makefile|dockerfile|\.mcp\.json|hooks\.json)$/i;

export function isScript({
  path,
  before,
  after,
  isPart,
}: FileChange & { isPart?: boolean }): boolean {
  if (isPart) return false;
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
