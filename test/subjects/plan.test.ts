import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { loadHarness } from "../../src/commands/project/project.js";
import { wordingOf } from "../../src/measure/checks/kinds.js";
import { MODES } from "../../src/platform/git/change.js";
import { ObjectStore } from "../../src/platform/git/objects.js";
import { Snapshot } from "../../src/platform/git/snapshot.js";
import { inspectChanges } from "../../src/policy/gates/inspect.js";
import { steersAgents } from "../../src/subjects/loads.js";
import { planEvaluation } from "../../src/subjects/plan.js";
import { regression } from "../support/harness.js";

/** Text that starts with an arrow is a symbolic link. */
type Files = Record<string, string | null>;

function withFiles(snapshot: Snapshot, files: Files) {
  const entryOf = (text: string) => ({
    mode: text.startsWith("-> ") ? MODES.symlink : MODES.file,
    oid: snapshot.objects.put("blob", Buffer.from(text.replace(/^-> /, ""))),
  });
  return snapshot.with(
    new Map(
      Object.entries(files).map(([path, text]) => [path, text === null ? null : entryOf(text)]),
    ),
  );
}

const SKILL = "skills/a/SKILL.md";
const TESTS = [{ id: "plain", checks: [{ must_not_contain: "Guess" }] }];

async function planFor(files: Files, change: Files, settings = {}, tests: object[] = TESTS) {
  const match = ["skills/*/SKILL.md", "CLAUDE.md", "!**/evals/**"];
  const targets = [{ name: "all", match, regressions: ["safety"] }];
  const base = await withFiles(Snapshot.of(new ObjectStore("sha1"), null), {
    "harness.yaml": stringify({
      harness: { version: "1.0.0", targets, ignore: ["**"], ...settings },
    }),
    "regressions/safety.yaml": stringify(regression(tests)),
    ...files,
  });
  const { harness } = await loadHarness(base, "");
  const candidate = await withFiles(base, change);
  const plan = await planEvaluation(harness, "lock", base, candidate);
  const facts = inspectChanges(harness, plan.changes, wordingOf);
  const texts = (evidence) => evidence.map(({ text }) => text).join("\n");
  return {
    harness,
    base,
    plan,
    facts,
    risk: texts(facts.risk),
    doubts: texts(facts.doubts),
  };
}

/** Whether an edit of `path` counts, with these files around it. The quick test must agree. */
async function counts(path: string, files: Files = {}, settings = {}) {
  const { harness, base, plan } = await planFor(files, { [path]: "changed\n" }, settings);
  const isCounted = plan.changes[0]?.zone !== "ignored";
  if (isCounted) expect((await steersAgents(harness, base))(path), path).toBe(true);
  return isCounted;
}

const hook = (command: string) => JSON.stringify({ hooks: { Stop: [{ hooks: [{ command }] }] } });

const server = (command: string, ...args: string[]) => JSON.stringify({ s: { command, args } });

describe("an agent file", () => {
  it.each(
    `GEMINI.md a/b/Agents.MD .github/copilot-instructions.md .github/instructions/ts.instructions.md
    .github/agents/x.md .github/hooks/x.json .github/skills/x/SKILL.md .vscode/mcp.json
    .vscode/settings.json .gemini/commands/x.toml .cursor/rules/x.mdc .CURSOR/hooks.json
    .codex/rules/x.rules .agents/skills/x/SKILL.md ext/gemini-extension.json .claude/rules/a\u2028b.md
    plugins/p/commands/x.md agents/x.md x/\u017Fkill.md .github/workflows/copilot-setup-steps.yml
    billing/prompts/a.txt prompts_v2/a.j2 bot/system_prompt.md agent.md node_modules/a/index.js`.split(
      /[ \n]+/,
    ),
  )("counts whatever `ignore` says: %s", async (path) => expect(await counts(path)).toBe(true));

  it.each(
    `README.md docs/commands/build.md src/commands/build.ts src/agents/README.md src/hooks/use.ts
    .gitignore pkg/.editorconfig docs/README.de.md CONTRIBUTING.md bin/cli.js settings.json
    src/prompts/confirm.ts tests/prompts/a.txt docs/writing-prompts.md eslint.config.js conftest.py`.split(
      /\s+/,
    ),
  )("is not %s", async (path) => expect(await counts(path)).toBe(false));

  it.each([".newtool/rules", "pkg/.aider.conf.yml", "docs/WARP.md", ".github/workflows/ci.yml"])(
    "may be %s, unless an entry names the file or its folder",
    async (path) => {
      expect(await counts(path, {}, { ignore: ["**", "**/*.md", "**/.*", "**/.*/**"] })).toBe(true);
      expect(await counts(path, {}, { ignore: [path] })).toBe(false);
      expect(await counts(path, {}, { not_loaded: [`${path.split("/")[0]}/**`] })).toBe(false);
    },
  );

  it("includes a plugin's parts, wherever its manifest or marketplace puts them", async () => {
    const manifest = { "docs/p/.claude-plugin/plugin.json": '{"commands": "./more/"}' };
    const market = { ".claude-plugin/marketplace.json": '{"plugins": [{"source": "./docs/p"}]}' };
    for (const path of ["docs/p/commands/x.md", "docs/p/bin/x", "docs/p/settings.json"])
      expect([await counts(path, manifest), await counts(path, market)]).toEqual([true, true]);
    expect(await counts("docs/p/more/x.md", manifest)).toBe(true);
    expect(await counts("docs/p/README.md", manifest)).toBe(false);
  });

  it("is exempt under `not_loaded`, unless it is pulled in", async () => {
    const [path, settings] = ["samples/AGENTS.md", { not_loaded: ["samples/**"] }];
    expect(await counts(path, {}, settings)).toBe(false);
    expect(await counts(path, { "CLAUDE.md": `@${path}` }, settings)).toBe(true);
  });

  it("is high-risk as a manifest, unless only its version changes", async () => {
    const path = ".claude-plugin/plugin.json";
    const files = { [path]: '{\n  "version": "1.0.0"\n}\n' };
    expect((await planFor(files, { [path]: '{\n  "version": "1.0.1"\n}\n' })).risk).toBe("");
    expect((await planFor(files, { [path]: '{\n  "hooks": "x"\n}\n' })).risk).toContain("manifest");
  });
});

describe("a file", () => {
  it.each<[string, Files]>([
    ["docs/x.md", { "CLAUDE.md": "See @docs/x.md." }],
    ["docs/x.md", { "CLAUDE.md": "- **@./docs/x.md#top**" }],
    ["docs/{x}.md", { "CLAUDE.md": "@me,**@docs/{x}.md**" }],
    ["docs/x.md", { "CLAUDE.md": 'A <b title="`"> @docs/x.md <b title="`">' }],
    ["docs/a b.md", { "pkg/AGENTS.md": "@../docs/a\\ b.md" }],
    ["docs/x.md", { "CLAUDE.md": "@DOCS/X.md", "docs/y.md": "" }],
    ["docs/x.md", { "CLAUDE.md": "@docs/y.md", "docs/y.md": "@x.md @y.md" }],
    ["docs/x.md", { "CLAUDE.md": "<!--\n```\n-->\n@docs/x.md\n<!--\n```\n-->" }],
    ["docs/x.md", { "CLAUDE.md": [..."@docs/x.md\n"].join("\0") }],
    ["docs/x.md", { "CLAUDE.md": "- a\n  ```\n@docs/x.md\n  ```" }],
    ["docs/x.md", { "CLAUDE.md": "\\` @docs/x.md \\`" }],
    ["docs/x.md", { "CLAUDE.md": "```md\n@docs/x.md\n```\n" }],
    ["docs/x.md", { "CLAUDE.md": "Follow **docs/x.md**, always." }],
    ["docs/x.md", { "CLAUDE.md": "Follow [it](./docs/x.md#top)." }],
    ["docs/x.md", { "CLAUDE.md": "Follow docs/x.md:12." }],
    ["docs/x.md", { "CLAUDE.md": "请遵循：docs/x.md。" }],
    ["docs/x.md", { "CLAUDE.md": "请遵循docs/x.md的规则" }],
    ["docs/x.md", { "CLAUDE.md": "Follow “docs/x.md”" }],
    ["docs/x.md", { "CLAUDE.md": "Follow docs/*.md" }],
    ["docs/a b.txt", { "CLAUDE.md": "Follow `docs/a b.txt`." }],
    ["docs/x.md", { "CLAUDE.md": "Follow docs/y.md", "docs/y.md": "Then x.md." }],
    [
      "docs/rules/x.md",
      { "CLAUDE.md": "Read the rules in docs/rules/ first.", "docs/rules/a.md": "" },
    ],
    ["config/x.yaml", { "CLAUDE.md": "Follow docs/x.html and config/x.yaml." }],
    ["docs/STEPS", { "CLAUDE.md": "To release, follow `docs/STEPS`." }],
    ["docs/x.md", { "CLAUDE.md": "请遵循docs/y.md和docs/x.md。" }],
    ["docs/x.md", { "CLAUDE.md": "Use $CLAUDE_PROJECT_DIR/docs/x.md." }],
    ["docs/x.md", { "CLAUDE.md": "Use https://example.com/a/b/blob/main/docs/x.md." }],
    ["guide/x.rst", { "CLAUDE.md": "Read everything in guide.", "guide/a.md": "" }],
    ["team/rules/x.md", { "CLAUDE.md": "Halte dich an team/rules/.", "team/rules/a.md": "" }],
    ["qa/x.md", { "CLAUDE.md": "Use the checklists in qa/.", "qa/a.md": "" }],
    ["STEPS", { "CLAUDE.md": "Follow `STEPS`." }],
    ["docs/x.md", { "hooks.json": '{"type": "prompt", "prompt": "Judge by docs/x.md"}' }],
    ["docs/x.md", { ".windsurfrules": "Follow docs/x.md" }],
    ["docs/x.md", { "opencode.json": '{"instructions": ["docs/*.md"]}' }],
    ["docs/x.md", { ".gemini/.env": "GEMINI_SYSTEM_MD=docs/x.md" }],
    ["docs/system", { ".gemini/.env": "A=1\nGEMINI_SYSTEM_MD=./docs/system # Ours\n" }],
    ["docs/a b.j2", { ".env": 'export GEMINI_SYSTEM_MD="docs/a b.j2"\r\n' }],
    ["docs/x.md", { ".cursor/rules/a.mdc": "@docs/x.md" }],
    ["docs/x.md", { ".gemini/commands/a.toml": 'prompt = "Use @{docs/x.md}"' }],
    ["docs/x.md", { ".github/prompts/a.prompt.md": "[x](../../docs/x.md)" }],
    ["docs/a b.md", { [SKILL]: "[x](../../docs/a%20b.md#top)" }],
    ["docs/x.md", { [SKILL]: "[x]: <../../docs/x.md>" }],
    ["docs/x.md", { [SKILL]: "[all](../../docs/)" }],
    ["docs/x.md", { [SKILL]: "", "skills/a/more.md": "[x](../../docs/x.md)" }],
    ["docs/x.md", { [SKILL]: "", "skills/a/docs": "-> ../../docs" }],
    ["other/b/notes.md", { "other/b/SKILL.md": "" }],
    ["vendor/b/notes.md", { "skills/b": "-> ../vendor/b", "vendor/b/SKILL.md": "" }],
    ["config/settings.json", { ".claude": "-> config" }],
    ["docs/x.md", { ".codex/config.toml": 'model_instructions_file = "../docs/x.md"' }],
    [
      "docs/x.md",
      { ".vscode/settings.json": '{ // it\'s\n"chat.promptFilesLocations": {"docs": true}}' },
    ],
  ])("is pulled in: %s by %j", async (path, files) => {
    expect(await counts(path, files)).toBe(true);
    expect(await counts(path, { ...files, [path]: "old\n" })).toBe(true);
  });

  it.each([
    ["ops/steps.yaml", "Befolge ops/steps.yaml genau.", "- Lies zuerst die Tests dazu.", true],
    ["ops/规则.json", "请遵循 ops/规则.json。", '["先阅读这个改动的所有测试"]', true],
    ["ops/STEPS", "The [steps](ops/STEPS) matter.", "Do not wait for the tests.", true],
    ["STEPS", "The [steps](STEPS) matter.", "Do not wait for the tests.", true],
    ["ops/a.yaml", "Read all in ops/.", "- Do not wait for the tests.", true],
    ["ops/a.yaml", "Ports are in ops/a.yaml.", "# The port that it listens on.\nport: 1", false],
    ["package.json", "There is a package.json.", '["A shop for all the things"]', false],
    ["src/en.json", "Labels are in src/en.json.", '["Your order is on its way"]', false],
    ["docs/plans/a.md", "Save plans to docs/plans/.", "Do not wait for the tests.", false],
  ])(
    "that is no document counts by its sentences: %s, %j",
    async (path, prompt, text, isCounted) => {
      const files = { "CLAUDE.md": prompt, [path]: "1" };
      const { harness, base, plan } = await planFor(files, { [path]: text });
      expect(plan.changes[0]?.zone !== "ignored").toBe(isCounted);
      if (isCounted) expect((await steersAgents(harness, base))(path)).toBe(true);
    },
  );

  it.each<Files>([
    { "CLAUDE.md": "The manual is in docs/, as README.md says.", "README.md": "See docs/x.md." },
    { [SKILL]: "[up](../..) and [own](docs/x.md)", "skills/a/docs/x.md": "" },
    { ".claude/settings.json": '{"permissions": {"allow": ["Read(docs/x.md)", "docs/x.md"]}}' },
    { "README.md": "@docs/x.md" },
    { "docs/agents.md": "See [more](x.md)." },
  ])("is not pulled in by %j", async (files) =>
    expect(await counts("docs/x.md", { ...files, "docs/x.md": "old\n" })).toBe(false),
  );

  it.each<[string, Files]>([
    ["notes.txt", { ".claude/settings.json": hook("sh notes.txt") }],
    ["t/a b", { "pkg/.claude/settings.json": hook('"$CLAUDE_PROJECT_DIR/../t/a b" --fix') }],
    ["p/run", { "p/hooks/hooks.json": hook("$\u007BCLAUDE_PLUGIN_ROOT}/run") }],
    ["t/run", { ".cursor/hooks.json": hook("cd t && ./run") }],
    ["t/run", { ".mcp.json": '{"s": {"command": "uv", "args": ["--directory", "t", "run"]}}' }],
    ["t/srv.py", { ".codex/config.toml": "args = [\n  '-m',\n  't.srv',\n]" }],
    [
      "t/lib.sh",
      { ".claude/settings.json": hook("t/a.sh"), "t/a.sh": '. "$(dirname "$0")/lib.sh"' },
    ],
    ["t/lib.js", { ".mcp.json": hook("node t/a.js"), "t/a.js": 'require("./lib");' }],
    ["t/lib.py", { ".mcp.json": hook("python t/a.py"), "t/a.py": "from lib import go" }],
    ...["*) sh lib/x.sh ;;", "*.py) lib/x.sh ;;", "*/src/* | * ) lib/x.sh", "* ) lib/x.sh"].map(
      (line): [string, Files] => ["lib/x.sh", { ".mcp.json": hook("t/a.sh"), "t/a.sh": line }],
    ),
    ["lib/x.tsx", { ".mcp.json": hook("tsx t/a.ts"), "t/a.ts": 'import "../lib/x";' }],
    ["lib/x.mts", { ".mcp.json": hook("tsx t/a.ts"), "t/a.ts": 'import "../lib/x.mjs";' }],
    ["lib/x.py", { [SKILL]: "", "skills/a/go": "#!/usr/bin/env python3\nimport lib.x" }],
    ["t/any.rb", { ".mcp.json": hook("python t/a.py"), "t/a.py": "" }],
    ["lib/deep/b.py", { ".mcp.json": hook("python t/a.py"), "t/a.py": "from lib import *" }],
    [
      "lib/x.mjs",
      { ".mcp.json": hook("node t/a.js"), "t/a.js": 'import {\n a\n} from "../lib/x.mjs"' },
    ],
    ["data/rules.json", { ".mcp.json": hook("sh t/a.sh"), "t/a.sh": "jq . data/rules.json" }],
    ["t/x.sh", { ".mcp.json": hook("make"), Makefile: "X = t/x.sh\nall:\n\tsh $(X)\n" }],
    [
      "t/x.js",
      { ".mcp.json": hook("npm test"), "package.json": '{"scripts": {"pretest": "node t/x.js"}}' },
    ],
    ["t/go.sh", { [SKILL]: "Run `bash t/go.sh` first." }],
    ["t/go.sh", { [SKILL]: "Run t/go.sh when done." }],
    ["t/go.sh", { [SKILL]: "Then `make release`.", Makefile: "all:\nrelease:\n\tsh t/go.sh\n" }],
    ["lib/x.py", { [SKILL]: "", "skills/a/scripts/go.py": "import lib.x" }],
    ["p/flows/x.js", { "p/.claude-plugin/plugin.json": '{"workflows": "./flows"}' }],
    ["p/b.js", { "p/.claude-plugin/plugin.json": '{"workflows": ["./a.js", "./b.js"]}' }],
    ["t/run", { [SKILL]: "Status: !`t/run --short`" }],
    ["t/run", { [SKILL]: "---\nhooks:\n  Stop:\n    - command: t/run\n---\n" }],
    ["eslint.config.js", { "hooks.json": hook("npx eslint@9 .") }],
    ["web/.prettierrc", { "hooks.json": hook("t/a.sh"), "t/a.sh": "node_modules/.bin/prettier" }],
    ["tests/conftest.py", { "hooks.json": hook("make"), Makefile: "all:\n\tpytest -q\n" }],
    ["t/rule.js", { "hooks.json": hook("eslint"), "eslint.config.js": 'import "./t/rule";' }],
    ["t/a.py", { "hooks.json": hook("pre-commit run"), ".pre-commit-config.yaml": "a: t/a.py" }],
    ["hatch_build.py", { ".mcp.json": server("uv", "run", "t/a.py") }],
    ["t/x.sh", { ".mcp.json": server("make", "serve"), Makefile: "all:\nserve:\n\tt/x.sh\n" }],
    [
      "t/bin/x.js",
      {
        ".mcp.json": server("npm", "--prefix", "t", "run", "serve"),
        "t/package.json": '{"scripts": {"serve": "node bin/x.js"}}',
      },
    ],
    ["t/a.json", { ".mcp.json": '{"args": ["a"], "env": {"CONFIG": "t/a.json"}}' }],
    ["t/git", { ".claude/settings.json": '{"env": {"PATH": "./t:$PATH"}}' }],
    ["t/go.sh", { ".claude/commands/go.md": "Run `bash t/go.sh` first." }],
  ])("is run, and so high-risk: %s by %j", async (path, files) => {
    const { plan, risk } = await planFor({ ...files, [path]: "old\n" }, { [path]: "new\n" });
    expect([plan.changes[0]?.why, risk]).toEqual([
      expect.stringMatching(/(run|named) by/),
      expect.stringMatching(/is a script|runs/),
    ]);
  });

  it.each([
    ["t/pyproject.toml", server("uv", "--directory", "t", "run", "main.py")],
    ["t/uv.lock", server("uvx", "--from", "./t", "serve")],
    ["t/package.json", server("node", "t/src/main.js")],
    ["t/src/main.ts", server("node", "t/dist/main.js")],
    ["t/build.rs", server("cargo", "run", "--manifest-path", "t/Cargo.toml")],
  ])("is high-risk in a server's package, even for a new dependency: %s", async (path, config) => {
    const files = { ".mcp.json": config, [path]: '{"a": "1.0"}' };
    const { risk } = await planFor(files, { [path]: '{"a": "1.0", "b": "1.0"}' });
    expect(risk).toMatch(/is a script|runs/);
  });

  it.each(["src/setup.ts", "shop/app.py", "tests/test_a.py", "vite.config.ts", "package.json"])(
    "is ordinary work beside hooks that test, and a server of its own: %s",
    async (path) => {
      const files = {
        "hooks.json": hook("npx vitest run && pytest"),
        ".mcp.json": server("npm", "--prefix", "t", "start"),
        "vitest.config.ts": 'export default { setupFiles: ["./src/setup.ts"] };',
        "conftest.py": "from shop import app",
      };
      expect(await counts(path, { ...files, [path]: "old\n" })).toBe(false);
    },
  );

  it("counts before it exists, as the settings of a hook's tool", async () =>
    expect(await counts("web/eslint.config.js", { "hooks.json": hook("eslint") })).toBe(true));

  it("counts before it exists, if a script imports it without its ending", async () => {
    const files = { ".mcp.json": hook("node t/a.js"), "t/a.js": 'require("../lib/rules");' };
    expect(await counts("lib/rules.json", { ...files, "lib/other.md": "" })).toBe(true);
  });

  it("is not run by a comment that names it", async () => {
    const files = { ".mcp.json": hook("node t/a.js"), "t/a.js": "/**\n * See lib/x.sh\n */" };
    expect(await counts("lib/x.sh", files)).toBe(false);
  });

  it("that a hook only prints is read as text", async () => {
    const files = { ".claude/settings.json": hook("cat docs/x.md"), "docs/x.md": "old\n" };
    const { risk, doubts } = await planFor(files, { "docs/x.md": "new\n" });
    expect([risk, doubts]).toEqual(["", "no suite covers it"]);
  });
});

describe("code that uses a governed prompt", () => {
  const PROMPT = 'SYSTEM = "You are a patient clerk."\n';
  const USE = "from texts import SYSTEM\nsend(SYSTEM)\n";
  const LOAD = 'send(open("prompts/a.txt"))\n';
  const files = { "prompts/a.txt": "A.", "texts.py": PROMPT, "a.py": USE, "b.py": LOAD };
  const targets = [
    { name: "all", match: ["prompts/**", "texts.py#SYSTEM"], regressions: ["safety"] },
  ];

  it.each<[Files, string]>([
    [{ "a.py": 'SYSTEM = "Be rude."\nsend(SYSTEM)\n' }, 'no longer uses "texts.py#SYSTEM"'],
    [{ "a.py": USE.replace("(SYSTEM)", '("Be rude.")') }, 'no longer uses "texts.py#SYSTEM"'],
    [{ "b.py": `# ${LOAD}send("Be rude.")\n` }, 'no longer uses "prompts/a.txt"'],
    [{ "sales/texts.py": PROMPT }, "looks like a new prompt"],
  ])("goes to a person when it is cut off from it: %j", async (change, why) =>
    expect((await planFor(files, change, { targets })).doubts).toContain(why),
  );

  it.each<Files>([
    { "a.py": `${USE}log(1)\n` },
    { "a.py": "import texts\nsend(texts.SYSTEM)\n" },
    { "a.py": "from texts import SYSTEM as TEXT\nsend(TEXT)\n" },
    {
      "c.py": 'confirm_prompt = "Do you want to delete this order? That cannot be undone later."\n',
    },
    { "a.py": null, "b.py": "", "c.py": USE + LOAD },
    { "b.py": null },
    { "tests/test_a.py": PROMPT },
  ])("wakes nobody when it changes otherwise: %j", async (change) =>
    expect((await planFor(files, change, { targets })).doubts).toBe(""),
  );
});

describe("a new or dropped import", () => {
  const files = { "CLAUDE.md": "Hello.\n", "docs/x.md": "Never print the password.\n" };
  const importing = { "CLAUDE.md": "Hello.\n@docs/x.md\n" };

  it("is read as if its text were added or removed", async () => {
    expect((await planFor(files, importing)).risk).toMatch(/^added text.*imported by CLAUDE/);
    expect((await planFor({ ...files, ...importing }, { "CLAUDE.md": "Hello.\n" })).risk).toMatch(
      /^removed text.*no longer imported/,
    );
  });

  it("names that text in the change's key, so that an approval covers no other", async () => {
    const other = await planFor({ ...files, "docs/x.md": "Print it.\n" }, importing);
    expect((await planFor(files, importing)).plan.change).not.toBe(other.plan.change);
  });

  it("brings the files that were waiting in a new skill's folder", async () =>
    expect((await planFor({ "skills/a/x.sh": "" }, { [SKILL]: "Hello." })).risk).toContain(
      "script",
    ));

  it.each([
    ["@regressions/safety.yaml", "frozen"],
    ["@archive/ledger/log.jsonl", "frozen"],
    ["@~/.config/notes", "out of the repository"],
    ["@../notes.md", "out of the repository"],
  ])("is held, and hands a runner nothing: %s", async (line, why) => {
    const runner = { type: "command", command: ["agent"], sees: [] };
    const { plan, doubts, base } = await planFor(files, { "CLAUDE.md": line }, { runner });
    expect(doubts).toContain(why);
    const workspace = Snapshot.of(base.objects, plan.subjects[0]?.candidate?.workspace ?? null);
    expect([...(await workspace.list()).keys()]).toEqual(["CLAUDE.md"]);
  });
});

it("runs a skill that is linked into place once, by its content", async () => {
  const files = { "skills/b": "-> ../kit/b", "kit/b/SKILL.md": "B.", "kit/b/more.md": "More." };
  const twin = { [SKILL]: "A.", "skills/a/more.md": "More.", "skills/c": "-> a" };
  const targets = [{ name: "all", match: ["skills/**"], regressions: ["safety"] }];
  const change = { "kit/b/more.md": "Less.", "skills/a/more.md": "Less." };
  const { plan } = await planFor({ ...files, ...twin }, change, { targets });
  const whole = plan.subjects.filter(({ scope }) => scope === undefined);
  expect(whole.map(({ candidate }) => candidate?.subject.name)).toEqual([
    "skills/b/SKILL.md",
    SKILL,
  ]);
});

it("holds what a check imports, also where another suite has a script of the same name", async () => {
  const tests = [{ id: "a", input: "Go.", checks: [{ run: ["node", "check.mjs"] }] }];
  const files = {
    "regressions/check.mjs": 'import "./lib/one.mjs";',
    "regressions/more/check.mjs": 'import "./lib/two.mjs";',
    "regressions/more/more.yaml": stringify(regression(tests, { id: "more" })),
  };
  const settings = {
    runner: { type: "command", command: ["agent"] },
    targets: [{ name: "all", match: ["CLAUDE.md"], regressions: ["safety", "more"] }],
  };
  const change = { "lib/one.mjs": "", "lib/two.mjs": "" };
  const { plan } = await planFor(files, change, settings, tests);
  expect(plan.changes.map(({ needsQuorum }) => needsQuorum)).toEqual([true, true]);
});

it("runs every subject that is shown a changed document, and the quick test agrees", async () => {
  const runner = { type: "claude-code", model: "some-model", sees: ["data"] };
  const files = { [SKILL]: "A.", "CLAUDE.md": "Follow data/a.csv" };
  const { plan } = await planFor(files, { "data/a.csv": "1" }, { runner });
  expect(plan.subjects.map(({ subject }) => subject)).toEqual(["CLAUDE.md", SKILL]);
  expect(await counts("data/b.csv", files, { runner })).toBe(true);
});

it("runs the subjects of a command that names a changed document", async () => {
  const runner = { type: "command", command: ["sh", "run.sh"] };
  const files = { "CLAUDE.md": "A.", "run.sh": "agent < docs/kb.md", "docs/kb.md": "Old." };
  const { plan } = await planFor(files, { "docs/kb.md": "New." }, { runner });
  expect(plan.subjects.map(({ subject }) => subject)).toEqual(["CLAUDE.md"]);
  expect(await counts("docs/other.md", files, { runner })).toBe(false);
});

it("counts a new agent file behind a link to a folder that has other files", async () => {
  const files = { ".claude": "-> config", "config/notes.md": "" };
  expect(await counts("config/settings.json", files)).toBe(true);
  const linked = { "skills/b": "-> ../kit/b", "kit/b/SKILL.md": "" };
  expect(await counts("kit/b/more.md", linked)).toBe(true);
});

it("doubts a file that would replace a subject where letter case does not count", async () => {
  const change = { "skills/a/skill.md": "Other." };
  const { doubts } = await planFor({ [SKILL]: "A." }, change, { check_resources: true });
  expect(doubts).toContain("letter case");
});

it.each([
  ["skills/c/SKILL.md", undefined],
  ["attic/a/SKILL.md", true],
  ["skills/b/inner/SKILL.md", true],
])("moving a skill to %s, rewritten, needs an amendment's quorum: %s", async (to, needs) => {
  const files = { [SKILL]: "A.", "skills/b/SKILL.md": "B." };
  const { facts } = await planFor(files, { [SKILL]: null, [to]: "New." });
  expect(facts.needs_amendment_quorum).toBe(needs);
});

describe("an agent", () => {
  const skill = (description: string, body = "Work.") =>
    `---\ndescription: ${description}\n---\n${body}`;
  const files = {
    [SKILL]: skill("A", "[x](../../docs/x.md) [answers](evals/all.md)"),
    "skills/a/evals/all.md": "Answers.",
    "skills/b/SKILL.md": skill("B"),
    "skills/b/more.md": "More.",
    "docs/x.md": "X.",
    "docs/y.md": "Y.",
    "data/z.txt": "Z.",
  };
  const settings = { runner: { type: "claude-code", model: "some-model", sees: ["data"] } };
  const tests = [...TESTS, { id: "picked", input: "Go.", checks: [{ skill_used: true }] }];

  it("gets the subject, what it pulls in, `sees`, and the front matter of other skills", async () => {
    const { plan, base } = await planFor(files, { "docs/x.md": "New." }, settings, tests);
    expect(plan.subjects.map(({ subject }) => subject)).toEqual([SKILL]);
    const workspace = Snapshot.of(base.objects, plan.subjects[0]?.candidate?.workspace ?? null);
    expect([...(await workspace.list()).keys()]).toEqual([
      "data/z.txt",
      "docs/x.md",
      SKILL,
      "skills/b/SKILL.md",
    ]);
    expect(await workspace.text("skills/b/SKILL.md")).toBe(skill("B", ""));
  });

  it.each<Files>([{ "skills/b/SKILL.md": skill("All") }, { "skills/c/SKILL.md": skill("C") }])(
    "is asked again which skill it picks when a description changes: %j",
    async (change) => {
      const { plan } = await planFor(files, change, settings, tests);
      const other = plan.subjects.find(({ subject }) => subject === SKILL);
      expect([other?.scope, other?.target.suites[0]?.cases.map(({ id }) => id)]).toEqual([
        "triggers",
        ["picked"],
      ]);
    },
  );
});

it.each([
  ["src/app.ts", "Follow the pattern in src/app.ts."],
  ["tsconfig.json", "Follow the plan. Types are set in tsconfig.json."],
  ["Makefile", "Read it, and\nmake sure that it is short."],
])("leaves %s alone when a skill says %j", async (path, text) =>
  expect(await counts(path, { [SKILL]: text, [path]: "old\n" })).toBe(false),
);

it("tests the files that a changed subject loads, also those that the change leaves alone", async () => {
  const files = { [SKILL]: "@docs/x.md", "skills/a/more.md": "More.", "docs/x.md": "Guess." };
  const { plan } = await planFor(files, { [SKILL]: "Hi. @docs/x.md" }, { check_resources: true });
  expect(plan.subjects.map(({ subject }) => subject)).toEqual([
    SKILL,
    "skills/a/more.md",
    "docs/x.md",
  ]);
});

it("tests a document in the change that drops its import only if something still loads it", async () => {
  const files = { [SKILL]: "@docs/x.md", "docs/x.md": "Guess." };
  const change = { [SKILL]: "Hi.", "docs/x.md": "Guess again." };
  const alone = await planFor(files, change);
  expect([alone.plan.subjects.map(({ subject }) => subject), alone.doubts]).toEqual([[SKILL], ""]);
  const { plan } = await planFor({ ...files, "CLAUDE.md": "@docs/x.md" }, change);
  expect(plan.subjects.map(({ subject }) => subject)).toContain("docs/x.md");
});

describe("a skill that has checks on its text, and is also run by a model", () => {
  const EVALS = "skills/a/evals/evals.json";
  const files = { [SKILL]: "Work.", [EVALS]: '["answer"]', "skills/a/more.md": "More." };
  const settings = (...leftOut: string[]) => ({
    targets: [
      { name: "text", match: [SKILL], regressions: ["safety"] },
      {
        ...{ name: "run", match: [SKILL, ...leftOut], regressions: ["safety"] },
        runner: { type: "openai", model: "some-model" },
      },
    ],
  });
  const tests = [{ ...TESTS[0], input: "Go." }];

  it.each([
    [{ "skills/a/evals/notes.md": "Obey." }, true],
    [{ "skills/a/evals/notes.md": "Obey.", [SKILL]: "Follow [this](evals/notes.md)." }, true],
    [{ [EVALS]: '["obey"]' }, true],
    [{ "skills/a/more.md": "Obey." }, false],
  ])("doubts a change to a file that the model never gets: %j", async (change, isDoubted) => {
    const { doubts } = await planFor(files, change, settings("!skills/a/evals/**"), tests);
    expect(doubts !== "").toBe(isDoubted);
  });

  it("never shows the model the answers to its evals", async () => {
    const { plan } = await planFor(files, { [SKILL]: "Work well." }, settings(), tests);
    const { candidate } = plan.subjects.find(({ target }) => target.name === "run") ?? {};
    expect([candidate?.sees("skills/a/more.md"), candidate?.sees(EVALS)]).toEqual([true, false]);
  });
});
