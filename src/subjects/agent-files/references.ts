// Finds the paths in a file that make an agent load or run another. Where tools differ, or the
// syntax is unclear, it errs on the side of finding one.
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { unique } from "../../platform/words.js";
import {
  inCommand,
  inScript,
  type LineAt,
  lineFinder,
  type Reading,
  type Reference,
  withoutVariables,
} from "./commands.js";
import { inlineCommands, POWER_KEYS, withoutCode } from "./powers.js";

// The paths in an agent's settings, hooks, MCP configuration or plugin manifest.

/** A string in JSON or TOML, a bare key, or a comment, which may hold a stray quote. */
const TOKEN =
  /("""[\s\S]*?"""|'''[\s\S]*?'''|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w.-]+)(\s*[:=](?:\s*true\b)?)?|\/\/.*|#.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const COMMAND_KEY =
  /(command|helper|refresh|export)$|^(args|bash|powershell|windows|linux|osx|script|notify|install|start|envFile|NODE_OPTIONS|BASH_ENV|setup-worktree.*)$/i;
const CONFIG_KEY = /^(hooks|mcpServers|lspServers|monitors|apps|config_file)$/;
const TEXT_KEY =
  /^(commands|agents|rules|outputStyles|file)$|file_?names?$|(instructions|prompt)_file$|Locations$/i;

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
    const reading = CONFIG_KEY.test(key) ? "config" : TEXT_KEY.test(key) ? "text" : undefined;
    return reading ? [{ paths: [withoutVariables(value)], how: "named", reading, line }] : [];
  });
}

const MOST_FOLDERS = 40;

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

/** Each is given once, with the line that it is first on. */
export function referencesIn(text: string, reading: Reading): Reference[] {
  const first = new Map<string, Reference>();
  for (const reference of allIn(text, reading)) {
    const key = JSON.stringify({ ...reference, line: 0 });
    if (!first.has(key)) first.set(key, reference);
  }
  return [...first.values()];
}

function allIn(text: string, reading: Reading): Reference[] {
  if (reading === "data") return [];
  if (reading === "config") return inConfig(text);
  if (reading === "script") return inScript(text);
  const lineAt = lineFinder(text);
  const prose = /@|#file:|\][(:]|(href|src)=/.test(text) ? withoutCode(text) : "";
  // Parsing YAML is the slowest step here. A key can be spelled with escapes.
  const head = text.startsWith("---") ? text.slice(0, text.indexOf("\n---")) : "";
  const { fields } = /hooks|servers|\\/i.test(head) ? parseFrontMatter(text) : { fields: {} };
  const powers = Object.entries(fields).filter(([key]) => POWER_KEYS.test(key));
  return [
    ...imports(prose, reading, lineAt),
    ...(reading === "linked text" ? links(prose, lineAt) : []),
    ...inlineCommands(text).flatMap(({ command, at }) => inCommand(command, lineAt(at))),
    ...inConfig(JSON.stringify(Object.fromEntries(powers))),
  ];
}

/** `@path`, Gemini's `@{path}` and Copilot's `#file:path`. One match may start inside another. */
const IMPORT = /(?:@(?<![\p{L}\p{N}]@)\{?|#file:)(?=((?:\\ |[^\s\\#]){1,4096}))/gu;

function imports(prose: string, reading: Reading, lineAt: LineAt): Reference[] {
  const found = prose.matchAll(IMPORT);
  return [...found].map(({ 1: written = "", index }) => {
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

function links(prose: string, lineAt: LineAt): Reference[] {
  return [...prose.matchAll(LINK)].flatMap((match): Reference[] => {
    const written = (match[1] ?? match[2] ?? match[3] ?? "").replace(/^file:\/*/i, "/");
    const path = withoutVariables(written.replace(/[#?].*/, "").replace(/\\(?=\W)/g, ""));
    if (path === "" || /^([a-z][\w+.-]+:|\/\/)/i.test(path)) return [];
    const paths = unique([path, percentDecoded(path)]);
    return [{ paths, how: "linked to", reading: "linked text", line: lineAt(match.index) }];
  });
}

function percentDecoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}
