// Finds the paths in a file that make an agent load or run another. Where tools differ, or the
// syntax is unclear, it errs on the side of finding one.
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { unique } from "../../platform/words.js";
import { inlineCommands, POWER_KEYS } from "./powers.js";
import {
  inCommand,
  inRecipes,
  inScript,
  type LineAt,
  lineFinder,
  MOST_FOLDERS,
  type Reading,
  type Reference,
  SCRIPT_EXTENSION,
  type Takes,
  withoutVariables,
} from "./scripts.js";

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
