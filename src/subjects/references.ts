// Finds the names in a file that make an agent load or run another. No language is parsed: a word
// that could name a file or a module is taken for one, and counts if there is such a file.

import { unique } from "../platform/collections.js";
import { attempt } from "../platform/files.js";
import { parseFrontMatter } from "../platform/formats/front-matter.js";
import { foldersAround } from "../platform/globs.js";
import { parseJson } from "../platform/json.js";
import { lineFinder } from "../platform/words.js";
import {
  inlineCommands,
  MANIFESTS,
  POWER_KEYS,
  PYTHON_BUILD,
  SCRIPT_EXTENSION,
  SOURCE_CODE,
} from "./agent-files.js";

/**
 * How a file is read for the names in it. In a `task`, the scripts that it says to run count. In
 * `linked text` they do too, and a link of any kind.
 */
export type Reading =
  "text" | "task" | "linked text" | "config" | "script" | "settings" | "recipes" | "data";

export interface Reference {
  /** The spellings that it may stand for. Each one that exists counts. */
  paths: string[];
  /** Completes "it is ... by FILE". */
  how:
    | "imported"
    | "linked to"
    | "mentioned"
    | "pointed to"
    | "run"
    | "installed"
    | "read"
    | "named";
  reading: Reading;
  line?: number;
  /** What counts of a folder that is named. By default, nothing does. Of a program, its `settings` do. */
  takes?: "texts" | "documents" | "scripts" | "everything" | "settings" | undefined;
  /** It is data, which counts only if it holds a sentence. */
  needsProse?: boolean | undefined;
  /** No tool follows it of its own accord. */
  isInferred?: boolean;
  /** A command starts it, so it can reach the scripts around it by names that it computes. */
  isStarted?: boolean | undefined;
  /** The words of the command that asks for some of a file's recipes. */
  recipes?: string[];
  /** Folders that the command may run in, besides the usual ones. */
  within?: string[];
}

/** `recipes` are the words that ask for some of the file's recipes. */
export function referencesIn(text: string, reading: Reading, recipes: string[] = []): Reference[] {
  if (reading === "data") return [];
  if (reading === "config") return inConfig(text);
  if (reading === "settings") return inScript(text);
  if (reading === "recipes") return inRecipes(text, recipes);
  const lineAt = lineFinder(text);
  const each = (pattern: RegExp, read: (match: string[]) => Reference[]): Reference[] =>
    [...text.matchAll(pattern)].flatMap((match) => onLine(lineAt(match.index), read(match)));
  if (reading === "script") return [...inScript(text), ...each(SYSTEM_PROMPT, systemPrompt)];
  const isLinked = reading === "linked text";
  return [
    ...each(IMPORT, ([, written = ""]) => imported(written, reading)),
    ...(isLinked ? each(LINK, linked) : []),
    ...(reading !== "text" ? SCRIPT_CALLS.flatMap((pattern) => each(pattern, called)) : []),
    ...each(MENTION, mentioned),
    ...each(BARE_PATH, mentioned),
    ...each(DIRECTION, directed),
    ...inlineCommands(text).flatMap(({ command, at }) => onLine(lineAt(at), inCommand(command))),
    ...inFrontMatter(text),
  ];
}

function onLine(line: number, references: Reference[]): Reference[] {
  return references.map((reference) => ({ ...reference, line }));
}

/** `@path`, Gemini's `@{path}` and Copilot's `#file:path`. Tools differ on code, so it counts there too. */
const IMPORT = /(?:@(?<![\p{L}\p{N}]@)\{?|#file:)(?=((?:\\ |[^\s\\#]){1,4096}))/gu;
const END_PUNCTUATION = /(?<![.,;:!?)*_~"'])[.,;:!?)*_~"']+$/;

function imported(written: string, reading: Reading): Reference[] {
  const path = written.replaceAll("\\ ", " ");
  // Emphasis or the end of a sentence may follow the path.
  const paths = [path, path.replace(/!?[*`<[\]}].*/, ""), path.replace(END_PUNCTUATION, "")];
  return [{ paths: paths.filter(Boolean), how: "imported", reading }];
}

const LINK =
  /(?:\]\(\s*|^ {0,3}\[[^\]\n]{1,999}\]:\s*)(?:<([^<>\n]+)>|((?:[^\s()]|\([^\s()]*\))+))|\b(?:href|src)=["']([^"'\n]+)/gm;

function linked([, bracketed, plain, attribute = ""]: string[]): Reference[] {
  const written = (bracketed ?? plain ?? attribute).replace(/^file:\/*/i, "/");
  const path = withoutVariables(written.replace(/[#?].*/, "").replace(/\\(?=\W)/g, ""));
  if (path === "" || /^([a-z][\w+.-]+:|\/\/)/i.test(path)) return [];
  const paths = [path, percentDecoded(path)];
  return [{ paths, how: "linked to", reading: "linked text", takes: "texts" }];
}

function percentDecoded(path: string): string {
  return attempt(() => decodeURIComponent(path)) ?? path;
}

/** The scripts and recipes that a skill tells the agent to start. Each captures a command. */
const SCRIPT_CALLS = [
  /\b(?:(?:ba|z)?sh|source|python[\d.]*|node|tsx|bun|deno|ruby|perl|uv run) +(?:-\S+ +){0,9}([^\s`]*[./][^\s`]*\w)/g,
  /(?:(?<![^\s`])(?=\.\/)|\b(?:run|execute|call) +`?)([\w./-]+\.(?:sh|py|rb|[cm]?[jt]s)\b)/gi,
  /`([\w./-]+\.sh)\b/g,
  /(?:`|\b[Rr]un |^[ $]{0,9}(?=\S+ \S+$|npm))((?:make|just|(?:p?npm|yarn|bun)(?: run|(?= test\b))) [\w:.-]+)/gm,
];

function called([, command = ""]: string[]): Reference[] {
  return inCommand(command).map((each) => ({
    ...each,
    isInferred: true,
    isStarted: each.isStarted && !each.recipes,
  }));
}

const DOCUMENT = "md[cx]?|markdown|te?xt|rst|adoc|prompty?|j2|jinja2?|hbs|tmpl";
const DATA = "ya?ml|json|toml|xml|html?|csv";
export const DOCUMENT_FILE = new RegExp(`\\.(${DOCUMENT})$`, "i");
export const DATA_FILE = new RegExp(`(\\.(${DATA})|(^|/)[^/.]+)$`, "i");
const ENDING = String.raw`\.(?:${DOCUMENT}|${DATA})(?![\w-]|\.\w)`;
const PATH_CHARACTER = String.raw`[\p{L}\p{M}\p{N}_./\\*%+~-]`;
/** In a script without spaces, a name also starts where the last one ends. */
const NAME_START = String.raw`(?:(?<!${PATH_CHARACTER})|(?=\P{ASCII})(?<=\.\w{2,8}))`;
/** A name with such an ending, or a quoted one with spaces in it. */
const MENTION = new RegExp(
  `${NAME_START}${PATH_CHARACTER}{1,999}?${ENDING}|[\`"'](?=([^\`"'\\n]{1,200}${ENDING})[\`"'])`,
  "giu",
);
/** A path or a link with no ending. */
const BARE_PATH = /(?:(?<![\w./-])[\w./-]{1,999}\/[\w-]*|(?<=\]\()[\w-]+)(?![\w/-]|\.\w)/g;

const MENTIONED = { how: "mentioned", reading: "text", isInferred: true } as const;
const INSTRUCTIONS =
  "(?:rules|instructions|steps|conventions|guidelines|standards|policies|procedures|checklists|(?:play|run)books)";
const INSTRUCTIONS_FOLDER = new RegExp(`(^|/)${INSTRUCTIONS}/?$`, "i");

/** An agent that is told to "follow docs/release.md" opens that file, whatever the syntax or language. */
function mentioned([word = "", quoted]: string[]): Reference[] {
  const written = percentDecoded(quoted ?? word).replaceAll("\\", "/");
  const plain = written.replace(/^[*_~]+(?![/.])/, "");
  // Scripts without spaces run into the name. A pattern such as rules/*.md names its folder.
  const cut = [plain.replace(/^\P{ASCII}+/u, ""), plain.replace(/(?<=\w)\/\*.*/, "")];
  // A variable or the repository's own address may stand for its root.
  const rooted = plain.replace(/^[A-Z_]+_(DIR|ROOT)\/|^\/\/.*?\/blob\/[^/]+\//, "");
  const needsProse = !DOCUMENT_FILE.test(written);
  // Any other folder is mostly named to say where things are.
  const takes = needsProse && !INSTRUCTIONS_FOLDER.test(`${cut[1]}`) ? undefined : "documents";
  return [{ ...MENTIONED, paths: [written, plain, rooted, ...cut], takes, needsProse }];
}

const POINTERS = [
  /\b(follow|obey)|\b(?<!not |never |n't )(?:read|consult)|\{%-? *(?:include|extends)/,
  new RegExp(`\\b${INSTRUCTIONS} (?:are |live )?(?:in|under)`),
  // A folder, unless it is the whole manual.
  /\bsee(?= \W?(?!docs?\/\W)[\w./-]+\/\W)/,
].map(({ source }) => source);
const REST_OF_SENTENCE = String.raw`(?:(?!\.\s|\n\s*[\n#]|%\}).){1,500}`;
const DIRECTION = new RegExp(`(?:${POINTERS.join("|")})\\b(?=(${REST_OF_SENTENCE}))`, "gis");

/** A path, or a bare word that is plainly a name: `STEPS`, or "everything in handbook". */
const DIRECTED_NAME =
  /[\w.-]+[/.][\w./-]*[\w/]|[\w-]+\/|(?<=`)[A-Z_-]+(?=`)|(?<=\b(?:all|each|every\w*) (?:\w+ ){0,2}(?:in|under) (?:the )?`?)[\w-]+/g;

/** Where the agent is told to go by something, that is a document, whatever its ending. */
function directed([, order, sentence = ""]: string[]): Reference[] {
  const names = sentence.match(DIRECTED_NAME) ?? [];
  const paths = names.filter((name) => !SOURCE_CODE.test(name));
  return [{ ...MENTIONED, paths, takes: "documents", how: order ? "pointed to" : "mentioned" }];
}

/** Gemini CLI takes its system prompt from the file that this variable names, whatever that name is. */
const SYSTEM_PROMPT = /GEMINI_SYSTEM_MD *[=:] *(["'`]?)(.{1,999}?)\1 *(?:#|$)/gm;

function systemPrompt([, , path = ""]: string[]): Reference[] {
  return [{ paths: [path], how: "named", reading: "text", isInferred: true }];
}

function inFrontMatter(text: string): Reference[] {
  // Parsing YAML is the slowest step here. A key can be spelled with escapes.
  const head = text.startsWith("---") ? text.slice(0, text.indexOf("\n---")) : "";
  const fields = /hooks|servers|\\/i.test(head) ? parseFrontMatter(text).fields : {};
  const powers = Object.entries(fields).filter(([key]) => POWER_KEYS.test(key));
  return inConfig(JSON.stringify(Object.fromEntries(powers)));
}

/** A string in JSON or TOML, a bare key, or a comment, which may hold a stray quote. */
const TOKEN =
  /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w.-]+)(\s*[:=](?:\s*true\b)?)?|\/\/.*|#.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const COMMAND_KEY =
  /(command|helper|refresh|export)$|^(args|bash|powershell|windows|linux|osx|script|notify|install|start|envFile|NODE_OPTIONS|BASH_ENV|setup-worktree.*)$/i;
const NAMING_KEYS: readonly (readonly [RegExp, Reading, Reference["takes"]])[] = [
  [/^(hooks|mcpServers|lspServers|monitors|apps|config_file)$/, "config", "texts"],
  [/^workflows$/, "script", "scripts"],
  [
    /^(commands|agents|rules|instructions|outputStyles|file)$|file_?names?$|(instructions|prompt)_file$|Locations$/i,
    "text",
    "texts",
  ],
];

const MOST_FOLDERS = 40;

/** The values that a configuration runs or loads. A path in a list of permissions is neither. */
function inConfig(text: string): Reference[] {
  const values = [...valuesIn(text)];
  const nearby = values
    .flatMap(({ key, value }) => (/^(cwd|args)$/.test(key) ? withoutVariables(value) : []))
    .slice(0, MOST_FOLDERS);
  const argumentsOf = (at: number, step: number): string[] => {
    const words: string[] = [];
    for (let next = at + step; values[next]?.key === "args"; next += step)
      words.push(withoutVariables(values[next]?.value ?? ""));
    return words;
  };
  return values.flatMap(({ key, value, line }, at): Reference[] => {
    // In a list of arguments, the word before says what this one is.
    const isPackage = /^(-m|-y|run|node|npx|uvx)$/.test(values[at - 1]?.value ?? "");
    if (key === "cwd") return onLine(line, installed(withoutVariables(value)));
    if (key === "command") {
      const after = argumentsOf(at, 1);
      const args = after.length > 0 ? after : argumentsOf(at, -1).reverse();
      if (args.length > 0) return onLine(line, inServer(value, args, nearby));
    }
    if (COMMAND_KEY.test(key))
      return onLine(line, inCommand(isPackage ? `-m ${value}` : value, nearby));
    if (/^[A-Z][A-Z\d_]*$/.test(key) && !NAMING_KEYS.some(([keys]) => keys.test(key)))
      return onLine(line, inVariable(key, value, nearby.length > 0));
    if (/^prompt$|_instructions$/.test(key))
      return onLine(
        line,
        referencesIn(value, "text").map((each) => ({ ...each, isInferred: true })),
      );
    const [, reading, takes] = NAMING_KEYS.find(([keys]) => keys.test(key)) ?? [];
    const paths = [beforeGlob(withoutVariables(value))];
    return reading ? [{ paths, how: "named", reading, line, takes }] : [];
  });
}

/** A variable may name a file that a server reads, or folders in which programs and modules are found. */
function inVariable(name: string, value: string, hasServer: boolean): Reference[] {
  const paths = withoutVariables(value).split(":");
  const takes =
    name === "PATH" || (hasServer && /^(PYTHON|NODE_)PATH$/.test(name)) ? "scripts" : undefined;
  return hasServer || takes
    ? [{ paths, how: "named", reading: "script", takes, isInferred: true }]
    : [];
}

/** What a server's command and its arguments say together: which recipe it runs, and in which package. */
function inServer(command: string, args: string[], nearby: readonly string[]): Reference[] {
  const words = [withoutVariables(command), ...args];
  const [folder] = foldersEntered(words.join(" "));
  const recipes = recipesAskedBy(words.join(" "), folder ? [] : [...nearby]).map((each) => {
    return { ...each, paths: each.paths.map((path) => `${folder ?? "."}/${path}`) };
  });
  const others = inCommand(command, nearby).filter(({ reading }) => reading !== "recipes");
  return [...others, ...recipes, ...words.slice(0, MOST_FOLDERS).flatMap(installed)];
}

/**
 * A server is installed and built from the package that it lies in. The project's own manifest is
 * left out, since that changes with ordinary work.
 */
function installed(path: string): Reference[] {
  const folders = foldersAround(`${path.slice(0, 999)}/x`).filter((folder) =>
    /^(?![-@])[^\s]*\w\/?$/.test(folder),
  );
  const paths = folders.flatMap((folder) => MANIFESTS.map((name) => `${folder}/${name}`));
  const built = /^(.*\w)\/((dist|build|out|target)\/|Cargo\.toml$)/.exec(path)?.[1];
  const way = { how: "installed", isInferred: true } as const;
  return [
    { ...way, paths, reading: "recipes", recipes: ["install", "prepare"] },
    { ...way, paths: built ? [`${built}/src`] : [], reading: "script", takes: "scripts" },
  ];
}

/** Each string of a JSON or TOML file, with the key before it. It needs no valid syntax. */
function* valuesIn(text: string): Generator<{ key: string; value: string; line: number }> {
  const lineAt = lineFinder(text);
  let key = "";
  for (const { 1: token, 2: colon, index } of text.matchAll(TOKEN)) {
    // VS Code lists folders as { "docs/prompts": true }.
    const isKey = colon !== undefined && !(key.endsWith("Locations") && colon.endsWith("true"));
    if (token === undefined || !(isKey || /^["']/.test(token))) continue;
    const value = String(parseJson(token) ?? token.replace(/^["']{1,3}|["']{1,3}$/g, ""));
    if (isKey) key = value.split(".").at(-1) ?? "";
    else yield { key, value, line: lineAt(index) };
  }
}

/**
 * Any word of a command may name a file. It is taken to be run, unless it is plainly only shown.
 * `nearby` holds a server's other arguments and its `cwd`, any of which may be where it runs.
 */
export function inCommand(command: string, nearby: readonly string[] = []): Reference[] {
  const plain = withoutVariables(command);
  const [paths, within] = [wordsOf(plain), [...nearby, ...foldersEntered(plain)]];
  const read = { paths, how: "read", reading: "data", within } as const;
  if (/^\s*(cat|head|tail)\s[^|;&`(\n]*$/.test(plain.replace(/2>\S+|\|\| *true/g, "")))
    return [read, { ...read, paths: paths.map(beforeGlob), takes: "texts", isInferred: true }];
  const started = { paths, how: "run", reading: "script", within, isStarted: true } as const;
  return [started, ...inCode(plain, within)];
}

/** A star goes on with a block comment, unless it starts a pattern of the shell's `case`. */
const COMMENT = /^\s*(#|\/\/|\*\s+[^\s)|])/;

export function inScript(text: string): Reference[] {
  const within = foldersEntered(withoutVariables(text)).slice(0, MOST_FOLDERS);
  // A command may go on in the next line.
  const lines = text.replace(/\\\r?\n|(?<=(?:import|require)\()\r?\n/g, " ").split("\n");
  return lines.flatMap((code, at) =>
    COMMENT.test(code) ? [] : onLine(at + 1, inCode(withoutVariables(code), within)),
  );
}

/** On such a line, even a bare word may name a module or a folder of them. */
const LOADS_MODULES =
  /(?<![a-z])(import|require|source)(?![a-z])|^\s*(from|use|load)\b|\bfrom ["']|\.path\.(insert|append)|PATH=/;
/** A package that is started or imported by name, or a folder of shell scripts that are all run. */
const PACKAGE =
  /(?:(?<![\w.-])(?:-m|go run|run-parts|node|npx(?: -y)?|uvx|python3?) +|^\s*from (?=\w))(?!-)([\w./-]+)|^\s*["']([\w.]+):\w+["']$|(?<![\w./-])([\w./-]+)\/\*\.(?:ba)?sh\b/g;

const RECIPE_FILES: readonly (readonly [RegExp, string[]])[] = [
  [/\bg?make\b/i, ["Makefile", "GNUmakefile"]],
  [/\b(npm|pnpm|yarn|bun|node --run|lint-staged)\b/, ["package.json"]],
  [/(^|[;&|] *)\s*just\b/, ["justfile"]],
  [/(^|[;&|] *)\s*task \w/, ["Taskfile.yml", "Taskfile.yaml"]],
  [/\b(uv|poetry|pdm|hatch) (-\S+ \S+ )?run |\bpoe \w|\buvx --from \./, PYTHON_BUILD],
  [
    /\b(rake|tox|nox|lefthook|mise run|deno task)\b/,
    ["Rakefile", "tox.ini", "noxfile.py", "lefthook.yml", "mise.toml", "deno.json"],
  ],
];

/** The one rule for a line in any language: it reaches the files, modules and recipes that it names. */
function inCode(code: string, within: string[]): Reference[] {
  // A path may be joined from its parts, as in join("config", "deny.json").
  const words = unique([code, code.replace(/["'] *[,/] *["']/g, "/")].flatMap(wordsOf));
  const files = words.filter((word) => /\/|\.\w{1,5}$/.test(word) && !/\s/.test(word));
  const scripts = files.filter((word) => SCRIPT_EXTENSION.test(word));
  const documents = files.filter((word) => /\.md[cx]?$/i.test(word));
  const others = files.filter((word) => !SCRIPT_EXTENSION.test(word) && !/\.md[cx]?$/i.test(word));
  const named = [...code.matchAll(PACKAGE)].map((match) => match.slice(1).join(""));
  const packages = named.filter((name) => !scripts.includes(name)).flatMap(modulePaths);
  const modules = LOADS_MODULES.test(code) ? words.flatMap(modulePaths) : [];
  const programs = words.flatMap((word) => /(?:^|bin\/)([a-z][\w-]+)(?:@|$)/.exec(word)?.[1] ?? []);
  const run = { how: "run", reading: "script", within } as const;
  const inferred = { ...run, isInferred: true };
  const found: Reference[] = [
    { ...run, paths: scripts },
    { ...inferred, paths: others },
    { ...inferred, paths: documents, how: "read", reading: "data" },
    { ...run, paths: modules, takes: "scripts" },
    { ...inferred, paths: packages, takes: "scripts", within: [...within, "src"] },
    { ...inferred, paths: programs, takes: "settings" },
  ];
  return [...found.filter(({ paths }) => paths.length > 0), ...recipesAskedBy(code, within)];
}

function recipesAskedBy(code: string, within: string[]): Reference[] {
  const paths = RECIPE_FILES.flatMap(([tool, names]) => (tool.test(code) ? names : []));
  if (paths.length === 0) return [];
  const way = { how: "run", reading: "recipes", isInferred: true, isStarted: true } as const;
  return [{ ...way, paths, recipes: wordsOf(code), within }];
}

/** `a.b` may be the file a/b.py, and brings the whole package `a` with it. */
function modulePaths(word: string): string[] {
  if (!/^[\w./@-]*\w[\w./@-]*$/.test(word)) return [];
  // Python's `..a` is ../a, and `@/a` is the usual alias for src/a.
  const path = word
    .replace(/^\.(\.+)(\w+).*/, (_all, up, name) => "../".repeat(up.length) + name)
    .replace(/^@\//, "src/");
  const stem = path.includes("/") ? path.replace(/\.[cm]?js$/, "") : path.split(".").find(Boolean);
  return [path, stem ?? path];
}

/** What the recipes that some words ask for name, in a Makefile, a justfile or a package.json. */
function inRecipes(text: string, asked: readonly string[]): Reference[] {
  const [waiting, words] = [new Set(recipesIn(text)), new Set(asked)];
  const isAsked = ({ names }: Recipe): boolean =>
    names
      .flatMap((name) => [name, name.replace(/^(pre|post)/, ""), name.replace(/:.*/, ":*")])
      .some((name) => words.has(name));
  // With no target, make runs the first rule.
  const rules = [...waiting].filter(({ isRule }) => isRule);
  if (!rules.some(isAsked)) words.add(rules[0]?.names[0] ?? "");
  const found: Reference[] = [];
  for (let before = -1; before !== waiting.size; ) {
    before = waiting.size;
    for (const recipe of [...waiting].filter(isAsked)) {
      waiting.delete(recipe);
      for (const word of wordsOf(recipe.body)) words.add(word);
      for (const command of recipe.body.split("\n"))
        found.push(...onLine(recipe.line, inCommand(command.replace(/^\s*[@+-]*/, ""))));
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

/** A rule or a variable, with the indented lines below it. An `include` is always read. */
const RECIPE = /^(?:-?include|([^\s#:=][^:=\n]*)(:?=|:))(.*(?:\n[\t ].*|\n(?=\n*\t))*)/gm;

function recipesIn(written: string): Recipe[] {
  // A Taskfile's recipes stand one level in.
  const text = /^tasks:$/m.test(written) ? written.replace(/^ {2}/gm, "") : written;
  const lineAt = lineFinder(text);
  const manifest = parseJson(text) as { scripts?: object } | undefined;
  if (manifest !== undefined) {
    return Object.entries(manifest?.scripts ?? {}).map(([name, body]) => {
      return { names: [name], body: String(body), line: lineAt(text.indexOf(`"${name}"`)) };
    });
  }
  return [...text.matchAll(RECIPE)].map(({ 1: head = "make", 2: sign, 3: body = "", index }) => {
    const names = head.split(/[\s?+]+/).filter(Boolean);
    return { names, body, line: lineAt(index), isRule: sign === ":" && !head.startsWith(".") };
  });
}

function foldersEntered(command: string): string[] {
  const entered = command.matchAll(
    /(?:\bcd|-C|--dir\w*|--prefix|--project|--cwd|--from(?= \.)|(--filter|workspace| -w))[ =]+["']?([^\s"';&]+)/g,
  );
  const homes = (name: string): string[] =>
    ["packages", "apps"].map((home) => `${home}/${name.replace(/^@.*\//, "")}`);
  return unique(
    [...entered].flatMap(([, isNamed, folder = ""]) => [folder, ...(isNamed ? homes(folder) : [])]),
  );
}

function beforeGlob(path: string): string {
  return path.replace(/\/\*.*/, "");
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

/** `$CLAUDE_PROJECT_DIR/x`, `${workspaceFolder}/x`, `__dirname + "/x"` and the like become `./x`. */
function withoutVariables(text: string): string {
  return text
    .replace(/\$\{\/\}/g, "/")
    .replace(/(?<=[\w)] ?[.+] ?["'])\//g, "./")
    .replace(
      /(\$\{[^{}\n]*\}|\$\((?:[^()\n]|\([^()\n]*\)){0,999}\)|\$\w+|%\w+%|\{baseDir\})(?=["']?[/\\])/g,
      ".",
    );
}
