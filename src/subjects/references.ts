// Finds the paths in a file that make an agent load or run another. Where tools differ, or the
// syntax is unclear, it errs on the side of finding one.

import { parseFrontMatter } from "../platform/formats/front-matter.js";
import { parseJson } from "../platform/json.js";
import { unique } from "../platform/words.js";
import { inlineCommands, POWER_KEYS, SCRIPT_EXTENSION } from "./agent-files.js";

// What a prompt or skill can make an agent run, or let it do, with no tool call to approve.

// The files that a command or a script reaches. No language is parsed: a word that could be the
// name of a file or a module is taken for one, and counts if there is such a file.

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

/** A string in JSON or TOML, a bare key, or a comment, which may hold a stray quote. */
const TOKEN =
  /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w.-]+)(\s*[:=](?:\s*true\b)?)?|\/\/.*|#.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const COMMAND_KEY =
  /(command|helper|refresh|export)$|^(args|bash|powershell|windows|linux|osx|script|notify|install|start|envFile|NODE_OPTIONS|BASH_ENV|setup-worktree.*)$/i;
const NAMING_KEYS: readonly (readonly [RegExp, Reading, Takes])[] = [
  [/^(hooks|mcpServers|lspServers|monitors|apps|config_file)$/, "config", "texts"],
  [/^workflows$/, "script", "scripts"],
  [
    /^(commands|agents|rules|instructions|outputStyles|file)$|file_?names?$|(instructions|prompt)_file$|Locations$/i,
    "text",
    "texts",
  ],
];

/** The values that a configuration runs or loads. A path in a list of permissions is neither. */
export function inConfig(text: string): Reference[] {
  const lineAt = lineFinder(text);
  const values = [...valuesIn(text)];
  const within = values
    .filter(({ key }) => /^(cwd|args)$/.test(key))
    .map(({ value }) => withoutVariables(value));
  return values.flatMap(({ key, value, at }): Reference[] => {
    const line = lineAt(at);
    if (COMMAND_KEY.test(key)) return inCommand(value, line, within.slice(0, MOST_FOLDERS));
    const [, reading, takes] = NAMING_KEYS.find(([keys]) => keys.test(key)) ?? [];
    const paths = [withoutVariables(value).replace(/\/\*.*/, "")];
    return reading && takes ? [{ paths, how: "named", reading, line, takes }] : [];
  });
}

/** Each string of a JSON or TOML file, with the key before it. It needs no valid syntax. */
function* valuesIn(text: string): Generator<{ key: string; value: string; at: number }> {
  let key = "";
  for (const { 1: token, 2: colon, index: at } of text.matchAll(TOKEN)) {
    if (token === undefined) continue;
    // VS Code lists folders as { "docs/prompts": true }.
    const isListed = key.endsWith("Locations") && colon?.endsWith("true");
    if (colon !== undefined && !isListed) key = unquoted(token).split(".").at(-1) ?? "";
    else if (/^["']/.test(token)) yield { key, value: unquoted(token), at };
  }
}

function unquoted(token: string): string {
  try {
    return String(JSON.parse(token));
  } catch {
    return token.replace(/^["']{1,3}|["']{1,3}$/g, "");
  }
}

export function referencesIn(
  text: string,
  reading: Reading,
  recipes: readonly string[] = [],
): Reference[] {
  if (reading === "data") return [];
  if (reading === "config") return inConfig(text);
  if (reading === "script") return [...inScript(text), ...systemPrompts(text)];
  if (reading === "recipes") return inRecipes(text, recipes);
  const lineAt = lineFinder(text);
  // Parsing YAML is the slowest step here. A key can be spelled with escapes.
  const head = text.startsWith("---") ? text.slice(0, text.indexOf("\n---")) : "";
  const { fields } = /hooks|servers|\\/i.test(head) ? parseFrontMatter(text) : { fields: {} };
  const powers = Object.entries(fields).filter(([key]) => POWER_KEYS.test(key));
  return [
    ...imports(text, reading, lineAt),
    ...(reading === "linked text" ? [...links(text, lineAt), ...scriptCalls(text, lineAt)] : []),
    ...mentions(text, lineAt),
    ...directions(text, lineAt),
    ...inlineCommands(text).flatMap(({ command, at }) => inCommand(command, lineAt(at))),
    ...inConfig(JSON.stringify(Object.fromEntries(powers))),
  ];
}

/** Gemini CLI takes its system prompt from the file that this variable names, whatever that name is. */
function systemPrompts(text: string): Reference[] {
  const lineAt = lineFinder(text);
  const named = { how: "named", reading: "text", isInferred: true } as const;
  return [...text.matchAll(/GEMINI_SYSTEM_MD *[=:] *(["'`]?)(.{1,999}?)\1 *(?:#|$)/gm)].map(
    ({ 2: path = "", index }) => ({ ...named, paths: [path], line: lineAt(index) }),
  );
}

/** Each captures a command. */
const SCRIPT_CALLS = [
  /\b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|bun|deno|ruby|perl|uv run) +(?:-\S+ +){0,9}([^\s`]*[./][^\s`]*\w)/g,
  /(?:(?<![^\s`])(?=\.\/)|\b(?:run|execute|call) +`?)([\w./-]+\.(?:sh|py|rb|[cm]?[jt]s)\b)/gi,
  /`([\w./-]+\.sh)\b/g,
  /(?:`|\b[Rr]un |^[ $]{0,9}(?=\S+ \S+$|npm))((?:make|just|(?:p?npm|yarn|bun)(?: run|(?= test\b))) [\w:.-]+)/gm,
];

/** The scripts and recipes that a skill tells the agent to start. */
function scriptCalls(text: string, lineAt: LineAt): Reference[] {
  return SCRIPT_CALLS.flatMap((pattern) => [...text.matchAll(pattern)])
    .flatMap(({ 1: command = "", index }) => inCommand(command, lineAt(index)))
    .map((reference) => ({ ...reference, isInferred: true }));
}

const MENTIONED = { how: "mentioned", reading: "text", takes: "texts", isInferred: true } as const;

/** Where the agent is told to go by something, that is a document, whatever its ending. */
function directions(text: string, lineAt: LineAt): Reference[] {
  const sentences = text.matchAll(
    /\b(?:follow|obey|(?:rules|instructions|steps) (?:are )?in)\b.{1,500}/gi,
  );
  return [...sentences].map(({ 0: sentence, index }) => {
    const names =
      sentence
        .split(/\. /, 1)
        .join()
        .match(/[\w.-]+[/.][\w./-]*[\w/]|[\w-]+\//g) ?? [];
    const paths = names.filter((name) => !SOURCE_CODE.test(name));
    return { ...MENTIONED, paths, line: lineAt(index) };
  });
}

const SOURCE_CODE = new RegExp(
  `${SCRIPT_EXTENSION.source}|\\.([jt]sx|java|kt|swift|c|cc|cpp|cs|h|css|vue|sql)$`,
  "i",
);

const DOCUMENT = String.raw`\.(?:md[cx]?|markdown|te?xt|rst|adoc|prompty?)(?![\w-]|\.\w)`;
const PATH_CHARACTER = String.raw`[\p{L}\p{M}\p{N}_./\\*%+~-]`;
/** A document's name, or a quoted one with spaces in it. */
const MENTION = new RegExp(
  `(?<!${PATH_CHARACTER})${PATH_CHARACTER}{1,999}?${DOCUMENT}|[\`"'](?=([^\`"'\\n]{1,200}${DOCUMENT})[\`"'])`,
  "giu",
);

/** An agent that is told to "follow docs/release.md" opens that file, whatever the syntax. */
function mentions(text: string, lineAt: LineAt): Reference[] {
  return [...text.matchAll(MENTION)].map(({ 0: word, 1: quoted, index }): Reference => {
    const written = percentDecoded(quoted ?? word).replaceAll("\\", "/");
    const plain = written.replace(/^[*_~]+(?![/.])/, "");
    // Scripts without spaces run into the name. A pattern such as rules/*.md names its folder.
    const paths = [
      written,
      plain,
      plain.replace(/^\P{ASCII}+/u, ""),
      plain.replace(/(?<=\w)\/\*.*/, ""),
    ];
    return { ...MENTIONED, paths: unique(paths), line: lineAt(index) };
  });
}

/** `@path`, Gemini's `@{path}` and Copilot's `#file:path`. Tools differ on code, so it counts there too. */
const IMPORT = /(?:@(?<![\p{L}\p{N}]@)\{?|#file:)(?=((?:\\ |[^\s\\#]){1,4096}))/gu;

function imports(text: string, reading: Reading, lineAt: LineAt): Reference[] {
  return [...text.matchAll(IMPORT)].map(({ 1: written = "", index }) => {
    const path = written.replaceAll("\\ ", " ");
    // Emphasis or the end of a sentence may follow the path.
    const paths = [path, path.replace(/!?[*`<[\]}].*/, ""), trimPunctuation(path)].filter(Boolean);
    return { paths: unique(paths), how: "imported", reading, line: lineAt(index) };
  });
}

function trimPunctuation(path: string): string {
  let end = path.length;
  while (end > 0 && `.,;:!?)*_~"'`.includes(path.charAt(end - 1))) end -= 1;
  return path.slice(0, end);
}

const LINK =
  /(?:\]\(\s*|^ {0,3}\[[^\]\n]{1,999}\]:\s*)(?:<([^<>\n]+)>|((?:[^\s()]|\([^\s()]*\))+))|\b(?:href|src)=["']([^"'\n]+)/gm;

function links(text: string, lineAt: LineAt): Reference[] {
  return [...text.matchAll(LINK)].flatMap((match): Reference[] => {
    const written = (match[1] ?? match[2] ?? match[3] ?? "").replace(/^file:\/*/i, "/");
    const path = withoutVariables(written.replace(/[#?].*/, "").replace(/\\(?=\W)/g, ""));
    if (path === "" || /^([a-z][\w+.-]+:|\/\/)/i.test(path)) return [];
    const paths = unique([path, percentDecoded(path)]);
    return [
      {
        paths,
        how: "linked to",
        reading: "linked text",
        line: lineAt(match.index),
        takes: "texts",
      },
    ];
  });
}

function percentDecoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
