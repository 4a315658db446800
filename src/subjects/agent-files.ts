// The files that coding agents load by their name or place: those of Claude Code, Codex, Cursor,
// Gemini CLI, Copilot and VS Code. Other tools' files are held by their place: see `unknownPlace`.

import { posix } from "node:path";
import picomatch from "picomatch";
import { memoize, unique } from "../platform/collections.js";
import { type FileChange, MODES, type Version } from "../platform/git/change.js";

export type AgentFileKind = (typeof AGENT_FILES)[number][0];
type Table = readonly (readonly [AgentFileKind, readonly string[]])[];

/** Globs in lower case, at any depth. The first row that matches counts. */
export const AGENT_FILES = [
  ["a skill", ["skill.md"]],
  [
    "instructions",
    [
      "claude.md",
      "claude.local.md",
      "agents.md",
      "agents.override.md",
      "gemini.md",
      "copilot-instructions.md",
      ".cursorrules",
    ],
  ],
  [
    "another tool's rules",
    [".windsurfrules", ".clinerules", ".roorules", ".goosehints", "qwen.md", ".clinerules/**"],
  ],
  // Copilot follows the Markdown links in these.
  ["a prompt", ["*.instructions.md", "*.prompt.md", "*.agent.md", "*.chatmode.md"]],
  ["a command", inToolFolders("{commands,prompts}/**/*.{md,toml}")],
  ["a subagent", [...inToolFolders("agents/**/*.md"), ".github/agents/**/*.md"]],
  ["hooks", ["hooks.json", ".github/hooks/**/*.json"]],
  ["MCP configuration", [".mcp.json", "mcp.json"]],
  [
    "a plugin manifest",
    [
      ".claude-plugin/*.json",
      ".codex-plugin/*.json",
      ".cursor-plugin/*.json",
      ".github/plugin/*.json",
      ".plugin/*.json",
      ".agents/plugins/*.json",
      "gemini-extension.json",
      "plugin.json",
    ],
  ],
  ["settings", ["agents/openai.yaml"]],
  ["part of a skill", inToolFolders("skills/**")],
  // Rules, output styles, memories and system prompts.
  ["instructions", inToolFolders("**/*.{md,mdc,txt}")],
  [
    "settings",
    [
      ...inToolFolders("**"),
      ".claude.json",
      // Gemini CLI takes its system prompt from the file that GEMINI_SYSTEM_MD names there.
      ".env",
      "opencode.json",
      "opencode.jsonc",
      ".lsp.json",
      ".cursorignore",
      ".cursorindexingignore",
      ".geminiignore",
      ".vscode/settings.json",
      "*.code-workspace",
      ".github/{copilot,extensions}/**",
      ".github/lsp.json",
      ".github/workflows/copilot-setup-steps.{yml,yaml}",
    ],
  ],
] as const;

/** Everything in these folders is the tool's own. */
function inToolFolders(glob: string): string[] {
  return [".claude", ".codex", ".cursor", ".gemini", ".agents"].map((name) => `${name}/${glob}`);
}

/** What a plugin holds, from its own folder. */
export const PLUGIN_PARTS: Table = [
  ["a command", ["commands/**/*.{md,toml}"]],
  ["a subagent", ["agents/**/*.md"]],
  ["instructions", ["{rules,output-styles}/**/*.{md,mdc}"]],
  ["MCP configuration", [".app.json"]],
  ["settings", ["settings.json", "{bin,monitors}/**", "workflows/**/*.js", "policies/**/*.toml"]],
];

/** A plugin needs no manifest, so these count in any folder that is not plainly documentation. */
const LIKELY_PARTS = PLUGIN_PARTS.slice(0, 2);
const DOCUMENTATION =
  /(^|\/)(docs?|documentation|website|site|content|wiki|man|manual)\/|(^|\/)readme\.md$/;

const matcherFor = memoize((globs: readonly string[], prefix: string) => {
  const patterns = globs.map((glob) => prefix + glob);
  return picomatch(patterns, { dot: true });
});

function kindIn(table: Table, prefix: "" | "**/", path: string): AgentFileKind | undefined {
  return table.find(([, globs]) => matcherFor(globs, prefix)(path))?.[0];
}

const FIRST_NAMES = [...AGENT_FILES, ...LIKELY_PARTS]
  .flatMap(([, globs]) => globs)
  .map((glob) => glob.replace(/^\*|\/.*/g, "").replaceAll(".", "\\."));

/** Finds a part of a name that every agent file has, itself or in a folder around it. */
export const AGENT_NAME = new RegExp(unique(FIRST_NAMES).join("|"), "i");

/** A path as a file system that ignores letter case sees it. */
export function folded(path: string): string {
  // A line break in a name would slip past every glob.
  return path
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\n\r\u2028\u2029]/g, "_");
}

/** What an agent takes a file for, going by its path alone. */
export function agentFileKind(path: string): AgentFileKind | undefined {
  const name = folded(path);
  if (!AGENT_NAME.test(name)) return undefined;
  const likely = DOCUMENTATION.test(name) ? [] : LIKELY_PARTS;
  return kindIn([...AGENT_FILES, ...likely], "**/", name);
}

/** The same, for a path from the folder of a plugin. */
export function pluginPartKind(path: string): AgentFileKind | undefined {
  return kindIn(PLUGIN_PARTS, "", folded(path));
}

/** Whether a name in a plugin's folder may be one of its parts, or hold some. */
export function mayHoldPluginParts(name: string): boolean {
  return PLUGIN_NAMES.has(folded(name));
}

const PLUGIN_NAMES = new Set(
  PLUGIN_PARTS.flatMap(([, globs]) => globs).flatMap((glob) =>
    glob.replace(/[{}]|\/.*/g, "").split(","),
  ),
);

/** Whether such a file says what an agent runs, or what it may do without asking. */
export function grantsPower(kind: AgentFileKind | undefined): boolean {
  return ["hooks", "MCP configuration", "a plugin manifest", "settings"].includes(kind ?? "");
}

/** The folder that a tool's file speaks for: `pkg` for `pkg/.claude/settings.json`. */
export function homeOf(path: string): string {
  return path.replace(
    /(^|\/)(\.(claude|codex|cursor|gemini|agents|github|vscode|(\w+-)?plugin)\/.*|(hooks\/|monitors\/)?[^/]*)$/i,
    "",
  );
}

/** No agent loads or runs these of its own accord. */
const INERT =
  /(^|\/)(\.(git(ignore|attributes|keep|-blame-ignore-revs)|keep|editorconfig|mailmap|nvmrc|(node|python|ruby)-version|(npm|docker|prettier|eslint)ignore|(prettierrc|eslintrc|stylelintrc|babelrc|markdownlint|yamllint|golangci|rubocop|readthedocs)(\.json|\.ya?ml)?|flake8|(pylint|coverage|browserslist)rc|clang-format|env\.(example|sample)|changeset\/[a-z-]+\.md)|(README([._-][\w-]+)?|LICEN[CS]E|NOTICE|AUTHORS|CHANGE(LOG|S)|HISTORY|API|FAQ|CONTRIBUT(ING|ORS)|CODE_OF_CONDUCT|SECURITY)\.md)$|^\.github\/(ISSUE_TEMPLATE\/[^/]*|(pull_request_template|PULL_REQUEST_TEMPLATE)\.md|FUNDING\.yml|dependabot\.ya?ml)$/;

/** A page such as docs/agents.md, which an agent would load only where letter case does not count. */
export function isManualPage(path: string): boolean {
  return DOCUMENTATION.test(path) && /\/(agents|claude|gemini|qwen)\.md$/.test(path);
}

export function isInert(path: string): boolean {
  return INERT.test(path);
}

const TOOL_FILE =
  /\.(mdc|prompty|prompt\.ya?ml)$|(^|\/)(memory-bank\/|replit\.md$|(crush|kilo|claude_desktop_config|mcp[_.-]\w+|\w+[_.-]mcp)\.jsonc?$)|^((agent|warp|conventions|best_practices)\.md|greptile\.json)$/i;

/** Tests, other people's code, generated files, translations and tools' own folders. */
export const NOT_THE_APPLICATION =
  /(^|\/)(\.[^/]+|tests?|__tests__|evals?|docs?|node_modules|vendor|third_party|site-packages|dist|build|locales?|i18n|translations?|(__)?fixtures(__)?|testdata)\/|(^|\/)test_[^/]*$|[._](test|spec|min|d|schema)\.\w+$|lock\.\w+$/i;

export const PROMPT_TEXT = /\.(mdc?|txt|prompty?|j2|jinja2?|hbs|tmpl|xml|ya?ml)$/i;
const PROMPT_NAME =
  /(^|\/)(prompts([_-]v?\d+)?\/|(\w+[_.-])?prompts?([_-]v?\d+)?\.\w+$)|\.prompt$/i;

/** Such as `billing/prompts/refund.txt` or `bot/system_prompt.md`, which an application loads. */
export function isNamedAsPrompt(path: string): boolean {
  const isText = PROMPT_TEXT.test(path) && !isInert(path);
  return isText && PROMPT_NAME.test(path) && !NOT_THE_APPLICATION.test(path);
}

/** Why some agent may load a file, going by where new tools put theirs. */
export function unknownPlace(path: string): string | undefined {
  const rest = path.replace(INERT, "");
  if (/(^|\/)\./.test(rest)) return "agents keep their rules and settings in dot-files";
  if (TOOL_FILE.test(path)) return "it is named like an agent's rules, prompt or settings";
  if (/^node_modules\//.test(path))
    return "an agent's hooks and servers run what is installed here";
  const isShouted = /(^|\/)[^\p{Ll}/.]*\p{Lu}[^\p{Ll}/.]*(\.local)?\.(md|MD)$/u.test(rest);
  return isShouted ? "agents load Markdown files with upper-case names" : undefined;
}

/** A part of each name that `programFinding` knows. */
export const SETTINGS_NAME = /conf|rc\b|\.ini|compose|gulpfile/;

/** Such as `.prettierrc`, `.pre-commit-config.yaml`, `eslint.config.js` and `mypy.ini`. */
const SETTINGS =
  /^\.([\w-]+)(?:rc\b|-config\.)|^([\w-]+)\.(?:conf(?:ig)?\.\w+|ini)$|^(?:docker-)?(compose)\b.*\.ya?ml$|^(gulp)file\./;

/** The program that finds a file by its name alone, in any folder, and runs what it says. */
export function programFinding(path: string): string | undefined {
  const name = posix.basename(path).toLowerCase();
  return name === "conftest.py" ? "pytest" : SETTINGS.exec(name)?.slice(1).join("");
}

/** What a Python package runs when it is built. */
export const PYTHON_BUILD = ["pyproject.toml", "uv.toml", "setup.py", "hatch_build.py"];

/** These say what gets installed with a package, which is to say run. */
export const MANIFESTS = [
  ...["package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", ".npmrc"],
  ...[...PYTHON_BUILD, "requirements.txt", "uv.lock", "poetry.lock"],
  ...["gemfile", "go.mod", "cargo.toml", "build.rs"],
];

/** The outermost folder of fixtures or packages. `init` lists those with agent files as `not_loaded`. */
export const FIXTURES_FOLDER =
  /^(?:.*?\/)??(?:node_modules|\.venv|site-packages|fixtures|__fixtures__|testdata)\//;

export const SCRIPT_EXTENSION =
  /\.(sh|bash|zsh|fish|ps1|bat|cmd|py[cw]?|pth|so|rb|p[lm]|php|lua|[cm]?[jt]s|go|rs|exe)$/i;

export const SOURCE_CODE = new RegExp(
  `${SCRIPT_EXTENSION.source}|\\.([jt]sx|java|kt|swift|c|cc|cpp|cs|h|css|vue|sql)$`,
  "i",
);

const SCRIPT_PATH =
  /(^|\/)(scripts?|bin|hooks)\/(?!.*\.(md|txt)$)|(^|\/)(makefile|dockerfile|\.mcp\.json|hooks\.json)$/i;

export function isScript(change: FileChange & { isPart?: boolean }): boolean {
  const { path, before, after, isPart } = change;
  const runs = (side: Version | null): boolean =>
    (side?.mode === MODES.executable && !/\.(md|txt)$/i.test(path)) ||
    side?.bytes.toString("latin1", 0, 2) === "#!";
  const isNamedSo = SCRIPT_PATH.test(path) || SCRIPT_EXTENSION.test(path);
  return !isPart && (isNamedSo || runs(before) || runs(after));
}

/** Front matter keys that start programs or lift permission checks. */
export const POWER_KEYS =
  /^(hooks|(mcp|lsp)[-_]?servers|permissions?|permission[-_]?mode|sandbox[-_]?mode|shell)$/i;

/**
 * Shell that is run while the text is loaded: !`command`, a block that opens with ```!, and
 * Gemini's !{command}. A code fence around one does not stop it.
 */
export function inlineCommands(text: string): { command: string; at: number }[] {
  const matches = text.matchAll(/!`(?<=(?:^|\s|---|\$\w{1,9})..)(?=([^`]+)`)|```!([\s\S]*?)```/g);
  const inline = [...matches].map(({ 1: line, 2: block = "", index }) => {
    return { command: (line ?? block).trim(), at: index };
  });
  // Braces nest, so all up to the last one counts as the command.
  const at = /^["']?prompt["']?\s*=/m.test(text) ? text.indexOf("!{") : -1;
  const braced = at === -1 ? [] : [{ command: text.slice(at + 2, text.lastIndexOf("}")), at }];
  return [...inline, ...braced].filter(({ command }) => command !== "");
}
