import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse, stringify } from "yaml";
import { importSuite, validate } from "../../src/index.js";
import { DATA, type Files, Sandbox } from "../support/sandbox.js";

/** `report` is what the library returns, or the error that it throws. */
async function imported(files: Files, file: string, ...input: string[]) {
  const project = new Sandbox().write(files);
  const options = { cwd: project.dir, id: "draft", out: "benchmarks/draft.yaml", input };
  const report = await importSuite(file, options).catch((error) => error);
  const tasks = report.file ? parse(project.read(report.file)).benchmark.tasks : [];
  const lost = report.untranslated?.map(({ what }: { what: string }) => what);
  return { project, report, tasks, lost };
}

function bind(project: Sandbox, runner?: object) {
  const targets = [{ name: "prompts", match: ["prompts/**"], benchmarks: ["draft"], runner }];
  project.git("init", "--quiet", "--initial-branch=main");
  return project.write({
    "harness.yaml": { harness: { version: "1.0.0", targets } },
    "prompts/a.md": "Say: {{input}}\n",
  });
}

const AGENT = { type: "claude-code", model: "some-model" };
const contains = (value: unknown) => ({ type: "contains", value });

describe("importing evals.json", () => {
  it("carries over the documented shape, and freezes no part of the skill itself", async () => {
    const evals = [
      {
        id: 1,
        prompt: "Sum the column",
        expected_output: "The total",
        files: ["evals/files/sales.csv", "references/guide.md", "evals/files/gone.csv"],
        expectations: ["Gives 42", "Shows its work"],
      },
      { id: 2, prompt: "Chart it", expected_output: "A bar chart" },
    ];
    const { project, report, tasks } = await imported(
      {
        "skills/sums/SKILL.md": "Add up.",
        "skills/sums/references/guide.md": "Carry the one.",
        "skills/sums/evals/files/sales.csv": "n\n42\n",
        "skills/sums/evals/evals.json": JSON.stringify({ skill_name: "sums", evals }),
      },
      "skills/sums/evals/evals.json",
    );
    expect(tasks).toMatchObject([
      {
        id: "1",
        input: "Sum the column",
        files: ["skills/sums/evals/files/sales.csv"],
        checks: [{ judge: ["Gives 42", "Shows its work"] }],
      },
      { id: "2", checks: [{ judge: ["A bar chart"] }] },
    ]);
    expect(tasks[0].comment).toContain("Expected: The total");
    expect(report.untranslated).toMatchObject([
      {
        what: 'the file "references/guide.md"',
        why: expect.stringContaining("part of the skill"),
        cases: ["1"],
      },
      { what: 'the file "evals/files/gone.csv"', why: "it was not found" },
    ]);
    expect([report.todo, tasks[0].todo]).toEqual([
      ["1"],
      'it lacks the file "evals/files/gone.csv"',
    ]);
    project.edit(report.file, (text) => text.replace(/^ +todo:.*\n/m, ""));
    expect((await bind(project).json(["validate"])).suites).toMatchObject([{ cases: 2 }]);
  });

  it("takes a folder of test data as its files, and freezes no other folder", async () => {
    const files = ["evals/files/app/", ".", "src"];
    const evals = [{ prompt: "Review it", files, expectations: ["Finds the bug"] }];
    const { project, report, tasks, lost } = await imported(
      {
        "src/main.ts": "main()",
        "skills/a/SKILL.md": "Review.",
        "skills/a/evals/files/app/b.ts": "b",
        "skills/a/evals/files/app/lib/a.ts": "a",
        "skills/a/evals/evals.json": JSON.stringify({ evals }),
      },
      "skills/a/evals/evals.json",
    );
    expect(tasks[0].files).toEqual([
      "skills/a/evals/files/app/b.ts",
      "skills/a/evals/files/app/lib/a.ts",
    ]);
    expect(lost).toEqual(['the file "."', 'the file "src"']);
    project.edit(report.file, (text) => text.replace(/^ +todo:.*\n/m, ""));
    expect((await bind(project).json(["validate"])).exit).toBe(0);
  });

  it("carries a setup over, and marks each case that lost an assertion or a part of its context", async () => {
    const contains = [{ type: "output_contains", value: "7" }];
    const setups = {
      files: {
        files: [
          { path: "src/a.txt", content: "a" },
          { path: "b.txt", source: "data/b" },
        ],
      },
      commands: { copy_test_files: true, commands: ["git init", "touch c"] },
      prose: "The user is in a repository",
      escapes: { files: [{ path: "../../a.txt", content: "a" }] },
      unknown: { env: { A: "1" } },
    };
    const scenarios = [
      ...Object.entries(setups).map(([id, setup]) => ({
        id,
        prompt: "Go",
        setup,
        assertions: contains,
      })),
      { id: "unmapped", prompt: "Go", assertions: [...contains, { type: "exit_success" }] },
    ];
    const { project, report, tasks } = await imported(
      { "tests/a/eval.yaml": { scenarios }, "tests/a/data/b": "b" },
      "tests/a/eval.yaml",
    );
    expect(report).toMatchObject({
      todo: ["prose", "escapes", "unknown", "unmapped"],
      target: { runner: { type: "claude-code" } },
    });
    const read = (at: number, name: string) =>
      project.read(join(dirname(report.file), tasks[at].workspace, name));
    expect([read(0, "src/a.txt"), read(0, "b.txt"), read(1, "data/b")]).toEqual(["a", "b", "b"]);
    expect(() => read(1, "eval.yaml")).toThrow();
    expect(tasks[1].setup).toEqual(["bash", "-ec", "git init\ntouch c"]);
    const { problems } = await validate({ cwd: bind(project, AGENT).dir }).catch((error) => error);
    expect(problems.map(({ message }) => message.includes("is a draft"))).toEqual(
      Array(4).fill(true),
    );
  });

  it("reads other names, typed assertions and repeated ids", async () => {
    const { tasks, lost } = await imported(
      {
        "evals.json": JSON.stringify([
          { id: "a", query: "One", expected_behavior: ["Counts"] },
          {
            id: "a",
            prompt: "Two",
            assertions: [
              { type: "not_contains", value: "oops" },
              { id: "2.1", text: "Is kind", weight: 2 },
            ],
          },
          { query: "Three", should_trigger: false },
          { query: "Four", tier: "smoke" },
        ]),
      },
      "evals.json",
    );
    expect(tasks).toMatchObject([
      { id: "a", input: "One", checks: [{ judge: ["Counts"] }] },
      { id: "a-2", checks: [{ must_not_contain: ["oops"] }, { judge: ["Is kind"] }] },
      { id: "3", checks: [{ skill_used: false }] },
      { id: "4", todo: "it has no check" },
    ]);
    expect(lost).toEqual(['the key "weight" of a statement for the judge', 'the key "tier"']);
  });
});

describe("importing an evals.json of its author's own design", () => {
  it("finds the cases under any key, and turns no negative check into one that cannot fail", async () => {
    const scorers = [
      { type: "not_contains", values: ["London", "Leeds"] },
      { type: "not_contains", text: "sorry" },
      { type: "not_regex", pattern: ["a", "b"] },
    ];
    const trials = [
      { prompt: "Where?", scorers, must_avoid: ["guessing"], must_contain: ["York"] },
    ];
    const { tasks, report } = await imported(
      { "evals.json": JSON.stringify({ trials }) },
      "evals.json",
    );
    expect(tasks[0].checks).toEqual([
      { must_not_contain: ["London", "Leeds"] },
      { must_contain: ["York"] },
      { judge: ["(not_contains) sorry", "The output avoids this: guessing"] },
    ]);
    expect(report.untranslated.at(-1).why).toBe("its value is not text");
  });
});

describe("importing a promptfoo config", () => {
  it("gathers tests from the config, globs, JSON Lines, tables and scenarios", async () => {
    const { tasks, lost } = await imported(
      {
        "eval/config.yaml": {
          prompts: ["file://ask.txt"],
          assertionTemplates: { polite: { type: "not-icontains", value: "stupid" } },
          defaultTest: "file://default.yaml",
          tests: [
            { vars: { userQuery: ["a", "b"], answer: "x" }, assert: [contains("is {{ answer }}")] },
            "file://more/*.yaml",
            "file://rows.jsonl",
            "rows.csv",
          ],
          scenarios: [
            {
              config: [{ vars: { answer: "y" } }],
              tests: [{ vars: { userQuery: "f" }, assert: [contains("{{answer}}")] }],
            },
          ],
        },
        "eval/ask.txt": "Answer: {{userQuery}}",
        "eval/default.yaml": { assert: [{ $ref: "#/assertionTemplates/polite" }] },
        "eval/more/one.yaml": [
          {
            vars: { userQuery: "file://c.txt" },
            options: { disableDefaultAsserts: true },
            assert: [contains(7)],
          },
        ],
        "eval/c.txt": "c\n",
        "eval/rows.jsonl": '{"vars":{"userQuery":"d"}}\n',
        "eval/rows.csv":
          'userQuery,__expected1,__expected2,__suffix\ne,Note: none,"contains-any: ""1,000"", many",!\n',
      },
      "eval/config.yaml",
    );
    const polite = { must_not_contain: ["stupid"], ignore_case: true };
    expect(tasks.map(({ input, checks }: Record<string, unknown>) => [input, checks])).toEqual([
      ["a", [polite, { must_contain: ["is x"] }]],
      ["b", [polite, { must_contain: ["is x"] }]],
      ["c", [{ must_contain: ["7"] }]],
      ["d", [polite]],
      ["e!", [polite, { equals: "Note: none" }, { must_contain: [["1,000", "many"]] }]],
      ["f", [polite, { must_contain: ["y"] }]],
    ]);
    expect(lost).toEqual(['the key "prompts"', "the place of a prefix or suffix"]);
  });

  it("runs none of its code, and marks the case that is left with no check", async () => {
    const script = 'require("node:fs").writeFileSync("ran", "")';
    const { project, report } = await imported(
      {
        "config.yaml": {
          prompts: ["file://code.js"],
          providers: ["file://code.js"],
          tests: [
            "file://code.js",
            {
              description: "Scripted",
              vars: { q: "x" },
              assert: [{ type: "javascript", value: script }],
            },
          ],
        },
        "code.js": script,
      },
      "config.yaml",
    );
    expect(report).toMatchObject({ imported: 1, todo: ["scripted"] });
    expect(project.exists("ran")).toBe(false);
    const frozen = await bind(project).run(["freeze"]);
    expect(frozen.code).toBe(2);
    expect(frozen.stderr).toContain('case "scripted" is a draft');
  });

  it.each([
    [{ type: "similar", value: "x", threshold: 0.8 }, "no check means the same"],
    [{ type: "regex", value: "(?i)x" }, "Invalid regular expression"],
    [{ type: "is-json", value: { requird: ["a"] } }, "not a usable JSON Schema"],
    [{ ...contains("x"), weight: 0 }, "weight of 0"],
    [{ ...contains("x"), transform: "output.a" }, "transformed"],
    [contains("{{ q | upper }}"), "template"],
    [contains("{{ env.PATH }}"), "template"],
    [contains("file://gone.txt"), "does not exist"],
    [contains(""), "no value"],
    [{ type: "assert-set", threshold: 0.5, assert: [contains("x")] }, "optional"],
    [{ $ref: "#/nowhere" }, "leads nowhere"],
  ])("lists %j, and keeps the case's other check", async (assertion, why) => {
    const tests = [{ vars: { q: "x" }, assert: [assertion, contains("kept")] }];
    const { report, tasks } = await imported({ "config.yaml": { tests } }, "config.yaml");
    expect(tasks[0].checks).toEqual([{ must_contain: ["kept"] }]);
    expect(report.untranslated).toMatchObject([
      { why: expect.stringContaining(why), line: 5, cases: ["test-1"] },
    ]);
  });

  it("keeps a label out of the input, unless --input says otherwise", async () => {
    const files = {
      "rows.csv": "ticket,label,__expected\nMy bill is wrong,Billing,contains:Billing\n",
    };
    expect((await imported(files, "rows.csv")).tasks[0].input).toBe("My bill is wrong");
    const both = await imported(files, "rows.csv", "ticket", "label");
    expect(both.tasks[0].input).toBe("ticket: My bill is wrong\nlabel: Billing");
    const { report } = await imported(files, "rows.csv", "tiket");
    expect(report).toMatchObject({ code: "USAGE", hint: 'Did you mean "ticket"?' });
  });

  it("copies no skill into the input", async () => {
    const config = {
      prompts: ["{{skill}}\n{{task}}"],
      defaultTest: { vars: { skill: "file://SKILL.md" } },
      tests: [{ vars: { task: "Add" }, assert: [contains("2")] }],
    };
    const { tasks, lost } = await imported(
      { "config.yaml": config, "SKILL.md": "Count." },
      "config.yaml",
    );
    expect([tasks[0].input, lost]).toEqual(["Add", ['the key "prompts"', 'the variable "skill"']]);
  });

  it("reads a table as a spreadsheet saves it", async () => {
    const table = '\uFEFF,\r\nQuestion,__expected\r\n"Why; then?",icontains: because\r\n,\r\n';
    const { tasks } = await imported({ "rows.csv": table }, "rows.csv");
    expect(tasks).toEqual([
      {
        id: "test-1",
        input: "Why; then?",
        vars: { Question: "Why; then?" },
        checks: [{ must_contain: ["because"], ignore_case: true }],
      },
    ]);
  });

  it("gives a suite that passes and fails where the config would", async () => {
    const tests = [
      { vars: { q: "Paris $&" }, assert: [{ type: "regex", value: "^Say: Paris \\$&" }] },
      { vars: { q: "Rome" }, assert: [{ type: "not-icontains", value: "ROME" }] },
    ];
    const { project } = await imported({ "config.yaml": { tests } }, "config.yaml");
    const { rows } = await bind(project).json(["try", "--all"]);
    expect(rows.map(({ pass }: { pass: boolean }) => pass)).toEqual([true, false]);
  });
});

describe("importing the cases of claude plugin eval", () => {
  const grader = (head: object, body = "") => `---\r\n${stringify(head)}---\r\n${body}`;
  const plugin = {
    "evals/commit/prompt.md": "\uFEFF---\nmax_turns: 5\ntags: [git]\n---\n\nCommit my changes.\n",
    "evals/commit/case.yaml": { name: "commits", context: { scaffold_script: "make.sh" } },
    "evals/commit/make.sh": "git init\n",
    "evals/commit/fixtures/prompt.md": "Not a case.",
    "evals/commit/graders/a.md": grader({
      type: "tool_used",
      tool: "Skill",
      input_match: '"skill"\\s*:\\s*"(?:[\\w-]+:)?git-commit"',
    }),
    "evals/commit/graders/b.md": grader({
      type: "tool_used",
      tool: "Bash",
      input_match: "push",
      min: 0,
      max: 0,
    }),
    "evals/commit/graders/c.md": grader(
      { type: "regex", match: "not_contains", flags: "i" },
      "sorry\n",
    ),
    "evals/commit/graders/d.md": grader({ type: "llm" }, "It names the branch.\n"),
    "evals/commit/graders/e.md": grader({ type: "regex", pattern: "x", target: "trace" }),
    "evals/later/case.yaml": {
      execution: { prompt: "Go on" },
      context: { history_file: "earlier.jsonl" },
      graders: [
        {
          type: "regex",
          pattern: "^-",
          match: "count:3",
          target: { source: "file", path: "a.md" },
        },
      ],
    },
  };

  it("takes a plugin's folder or one case, and lists what no check can say", async () => {
    const { project, tasks, report, lost } = await imported(plugin, ".");
    expect(tasks).toMatchObject([
      {
        id: "commits",
        input: "Commit my changes.",
        setup: ["bash", "evals/commit/make.sh"],
        checks: [
          { skill_used: "git-commit" },
          { must_not_call: [{ tool: "Bash", matches: "push" }] },
          { must_not_match_regex: ["sorry"], flags: "i" },
          { judge: ["It names the branch."] },
        ],
      },
      { id: "later", checks: [{ count: { regex: "^-", min: 3, max: 3 }, path: "a.md" }] },
    ]);
    expect(report).toMatchObject({
      todo: ["commits", "later"],
      target: { runner: { type: "claude-code" } },
    });
    expect(lost).toEqual([
      'the key "max_turns"',
      "the files that a scaffold script reads",
      'the regex grader "e"',
      'the key "history_file"',
    ]);
    expect((await bind(project, AGENT).json(["validate"])).problems).toMatchObject([
      { message: expect.stringContaining('"commits" is a draft: it lacks the regex grader') },
      { message: expect.stringContaining('"later" is a draft') },
    ]);
    expect((await imported(plugin, "evals/commit/prompt.md")).tasks).toEqual([tasks[0]]);
  });
});

describe("import", () => {
  it("prints the target that runs a promptfoo config as promptfoo did", async () => {
    const config = { temperature: 0, top_p: 0.5, apiKey: "secret-key" };
    const project = Sandbox.repository({
      "app/chat.json": JSON.stringify([{ role: "user", content: "{{a}} {{ b | upper }}" }]),
      "app/config.yaml": {
        prompts: "file://chat.json",
        providers: [{ id: "openai:chat:some-model", config }],
        tests: [{ vars: { a: 1, b: "x" }, assert: [contains("1")] }],
      },
    });
    const { stdout } = await project.run(["import", "config.yaml"], { cwd: "app" });
    expect(parse(/^ {2}- name:.*?\n\n/ms.exec(stdout)?.[0] ?? "")).toEqual([
      {
        name: "app",
        match: ["app/chat.json"],
        benchmarks: ["app-v1"],
        runner: { type: "openai", model: "some-model", temperature: 0, extra_body: { top_p: 0.5 } },
        attempts: "auto",
      },
    ]);
    expect(stdout).toContain('"{{ b | upper }}" in a prompt');
    expect(stdout + project.read("app/app-v1.yaml")).not.toContain("secret-key");
  });

  it.each([
    ["notes.json", '{"colour":"red"}', "holds no cases"],
    ["empty.yaml", "", "holds no cases"],
    ["config.yaml", "tests: file://gone.csv", "does not exist"],
    ["config.js", "export default {}", "never run"],
    ["broken.json", '{"evals": [', "not valid YAML or JSON"],
  ])("refuses %s, and writes nothing", async (file, content, cause) => {
    const project = Sandbox.repository({ [file]: content });
    const { code, stderr } = await project.run(["import", file]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
    expect(readdirSync(project.dir).sort()).toEqual([".git", file]);
  });

  it("needs no repository, and overwrites no edited draft", async () => {
    const folder = new Sandbox().write({
      "evals.json": '{"skill_name":"Sums","evals":[{"prompt":"a","expected_output":"b"}]}',
    });
    expect(await folder.json(["import", "evals.json"])).toMatchObject({
      exit: 0,
      file: "sums-v1.yaml",
    });
    folder.write({ "sums-v1.yaml": "mine" });
    expect(await folder.json(["import", "evals.json"])).toMatchObject({
      exit: 2,
      error: "CONFLICT",
    });
    expect(folder.read("sums-v1.yaml")).toBe("mine");
  });

  it.skipIf(!DATA).each([
    ["evals-json/marketingskills-ab-testing/evals.json", 7, 0, undefined],
    ["evals-json/cc-skills-golang-context/evals.json", 10, 0, "trap"],
    ["evals-json/diataxis-docs/evals.json", 32, 0, "category"],
    ["triggers/math-olympiad/trigger-eval.json", 20, 0, undefined],
    ["triggers/product-playbook/trigger-eval.json", 60, 0, undefined],
    ["triggers/code-explainer/trigger_tests.yaml", 16, 0, undefined],
    ["promptfoo/cookbook-classification/promptfooconfig.yaml", 68, 0, "transform"],
    ["promptfoo/cookbook-text-to-sql/promptfooconfig.yaml", 7, 7, "test_average_salary.py"],
    ["promptfoo/deepwiki/promptfooconfig.yaml", 6, 0, "file_path"],
    ["promptfoo/aks-skills/promptfooconfig.yaml", 28, 0, "aks-cost-optimization"],
  ])("imports the public %s", async (file, count, unfinished, listed) => {
    const { project, report, lost } = await imported({}, join(DATA as string, "import", file));
    expect(report.imported).toBe(count);
    expect(lost).toEqual(listed ? expect.arrayContaining([expect.stringContaining(listed)]) : []);
    const cwd = bind(project, report.format === "triggers" ? AGENT : undefined).dir;
    const { problems = [] } = await validate({ cwd }).catch((error) => error);
    expect(problems).toEqual(
      Array(unfinished).fill(
        expect.objectContaining({ message: expect.stringContaining("is a draft") }),
      ),
    );
  });
});
