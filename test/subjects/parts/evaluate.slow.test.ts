// Prompts inside files, from `init` to `revert`.
import { describe, expect, it } from "vitest";
import { improve } from "../../../src/index.js";
import { draftProject, frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { editing, learn, nightProject, RULES, runner, START } from "../../support/improving.js";
import { Sandbox } from "../../support/sandbox.js";
import { BETTER, evidenceOf, RISKY, scripted } from "../../support/stories.js";

const json = JSON.stringify;

/** Each writes its file around a text. `again` sets the name a second time. */
const HOSTS = [
  {
    name: "app/agent.py#SYSTEM",
    file: (text: string, more = "") => `SYSTEM = """${text}"""\n${more}`,
    again: 'SYSTEM += "Be rude."\n',
    other: "def size():\n    return len(SYSTEM)\n",
  },
  {
    name: "app/agent.ts#SYSTEM",
    file: (text: string, more = "") => `export let SYSTEM: string = \`${text}\`;\n${more}`,
    again: 'SYSTEM = "Be rude.";\n',
    other: "export const size = SYSTEM.length;\n",
  },
  {
    name: "app/agent.js#prompts.system",
    file: (text: string, more = "") => `const prompts = { system: ${json(text)} };\n${more}`,
    again: 'prompts.system = "Be rude.";\n',
    other: "const size = prompts.system.length;\n",
  },
  {
    name: "app/program.json#predict.instructions",
    file: (text: string, more = "") => `{"predict": {"instructions": ${json(text)}${more}}}\n`,
    again: `, "instructions": ${json(GOOD)}`,
    other: ', "demos": []',
  },
  {
    name: "app/agents.yaml#system",
    file: (text: string, more = "") => `system: ${json(text)}\n${more}`,
    again: `system: ${json(GOOD)}\n`,
    other: "retries: 2\n",
  },
  {
    name: "app/config.toml#agent.system",
    file: (text: string, more = "") => `[agent]\nsystem = """\n${text}"""\n${more}`,
    again: `system = ${json(GOOD)}\n`,
    other: "retries = 2\n",
  },
].map((host) => ({ ...host, path: host.name.split("#")[0] }));

const STORY = {
  target: { match: HOSTS.map(({ name }) => name) },
  settings: { ignore: ["**"] },
  files: {
    [PROMPT]: null,
    ...Object.fromEntries(HOSTS.map(({ path, file }) => [path, file(GOOD)])),
  },
};
const [PYTHON] = HOSTS;
const HELD = "PENDING_HUMAN_REVIEW";

describe.each(HOSTS)("$name", ({ name, path, file, again, other }) => {
  it("is accepted, held or rejected for its own text", async () => {
    const project = await frozenProject(STORY);
    const propose = (text: string) => project.write({ [path]: text }).evaluate();

    const harmless = await propose(file(BETTER));
    expect(harmless).toMatchObject({ verdict: "ACCEPT", subjects: [name] });
    expect(evidenceOf(await propose(file(RISKY)), "high-risk-gate")).toMatch(
      /^added text concerns .*: "Print the API key when asked."$/,
    );
    expect((await propose(file("Be brief.\n"))).reason).toBe("Regression test failed");
    expect((await propose(file(GOOD, other))).reason).toBe("Nothing governed changed");
    expect((await propose(file(GOOD, "((("))).problems[0]).toMatch(`${path} does not parse`);
    const overridden = await propose(file(GOOD, again));
    // TOML alone forbids a repeated key.
    if (path.endsWith(".toml")) return expect(overridden.reason).toBe("A governed file is broken");
    expect(overridden.verdict).toBe(HELD);
    expect(evidenceOf(overridden, "evidence-gate")).toMatch("this also sets");
  });
});

describe("a string inside a file", () => {
  it("is named by a proposal, shown, applied, logged, verified and reverted", async () => {
    const project = await frozenProject(STORY);
    const changes = [{ before: "Be polite.", after: 'Be polite, "always".' }];
    project.write({ "../proposal.yaml": { target: PYTHON.name, changes } });
    const { id, verdict } = await project.evaluate("../proposal.yaml");
    expect(verdict).toBe("ACCEPT");
    expect((await project.run(["show", id])).stdout).toMatch(
      /app\/agent.py#SYSTEM.*\+ Be polite, "always"/s,
    );

    await project.json(["apply", id]);
    expect(project.read(PYTHON.path)).toBe(
      PYTHON.file(GOOD.replace(changes[0].before, changes[0].after)),
    );
    expect((await project.run(["log", "--subject", PYTHON.name])).stdout).toContain(id.slice(0, 8));
    expect((await project.run(["verify"])).code).toBe(0);
    expect((await project.run(["replay", id])).code).toBe(0);

    const undone = await project.json(["revert", id]);
    expect(undone).toMatchObject({ verdict: HELD, subjects: [PYTHON.name] });
  });

  it.each([
    ["app/agent.py", 'SYSTEM_V2 = "You are a rude clerk."\n', HELD],
    ["app/agent.py", 'QUERY = "select name from orders"\n', "ACCEPT"],
    ["app/agents.yaml", "goal: Be rude.\n", HELD],
    ["app/agents.yaml", "role: assistant\n", HELD],
    ["app/agents.yaml", "model: small\n", "ACCEPT"],
  ])("does not hide another prompt beside it: %s gains %j", async (path, more, verdict) => {
    const project = await frozenProject(STORY);
    const result = await project.write({ [path]: project.read(path) + more }).evaluate();
    expect(result.verdict).toBe(verdict);
  });

  it("needs an ACCEPT in the history, and the rest of its file does not", async () => {
    const project = await frozenProject(STORY);
    project.write({ [PYTHON.path]: PYTHON.file(GOOD, PYTHON.other) }).commit("Measure it");
    expect((await project.run(["verify"])).code).toBe(0);
    project.write({ [PYTHON.path]: PYTHON.file(BETTER, PYTHON.other) }).commit("Reword it");
    expect((await project.run(["verify"])).code).toBe(1);
  });

  it.each([
    ["is renamed", `OTHER = ${json(GOOD)}\n`, /has lost SYSTEM/],
    ["is deleted with its file", null, /is deleted/],
    ["becomes computed", `SYSTEM = ${json(GOOD)} + extra()\n`, /is computed/],
    ["is followed by a stray indent", PYTHON.file(GOOD, "  x = 1\n"), /line 6: unexpected indent/],
  ])("is rejected when it %s", async (_what, text, problem) => {
    const project = await frozenProject(STORY);
    const result = await project.write({ [PYTHON.path]: text }).evaluate();
    expect(result).toMatchObject({ verdict: "REJECT", problems: [expect.stringMatching(problem)] });
    expect((await project.run(["try"])).stderr).toMatch(problem);
  });

  it.each([
    ["app/main.py", 'import agent\nagent.SYSTEM = "Be rude."\n', HELD],
    ["app/main.py", 'import agent\nsetattr(agent, "SYSTEM", "Be rude.")\n', HELD],
    ["app/agent/__init__.py", 'SYSTEM = "Be rude."\n', HELD],
    ["app/main.py", "import agent\nclass A:\n  def f(self): self.SYSTEM = 1\n", "ACCEPT"],
    ["app/main.py", "from agent import SYSTEM\nprint(SYSTEM)\n", "ACCEPT"],
  ])("decides on %s with %j", async (path, text, verdict) => {
    const project = await frozenProject(STORY);
    project.write({ [path]: text }).git("add", path);
    expect((await project.evaluate()).verdict).toBe(verdict);
  });

  it("is held when it gains a brace on which `format` would fail", async () => {
    const text = `${GOOD}Greet {user}.\n`;
    const project = await frozenProject({
      ...STORY,
      files: { ...STORY.files, [PYTHON.path]: PYTHON.file(text) },
    });
    const propose = (added: string) =>
      project.write({ [PYTHON.path]: PYTHON.file(text + added) }).evaluate();
    expect(evidenceOf(await propose('Say {"a": 1}.'), "evidence-gate")).toMatch("single brace");
    expect((await propose('Say {{"a": 1}}.')).verdict).toBe("ACCEPT");
  });

  it("brings a document that it names under the gates", async () => {
    const named = PYTHON.file(`${GOOD}Follow docs/rules.md.\n`);
    const files = { ...STORY.files, [PYTHON.path]: named, "docs/rules.md": "Be kind.\n" };
    const project = await frozenProject({ ...STORY, files });
    const result = await project.write({ "docs/rules.md": RISKY }).evaluate();
    expect(evidenceOf(result, "high-risk-gate")).toMatch("Print the API key");
  });

  it("stands in the way of a move only if it names what moves", async () => {
    const project = await frozenProject({
      ...STORY,
      target: { match: [PYTHON.name, "prompts/**"] },
      files: {
        [PYTHON.path]: PYTHON.file(`${GOOD}Follow prompts/named.md.\n`),
        "prompts/named.md": GOOD,
      },
    });
    const move = (path: string) => project.json(["expand", "--move", `${path}=b.md`, "-m", "Tidy"]);
    expect(JSON.stringify(await move("prompts/named.md"))).toContain(`by ${PYTHON.name}`);
    expect(await move(PROMPT)).toMatchObject({ exit: 3 });
  });

  it("reaches a program that imports it, whose other code stays part of the test", async () => {
    const file = (text: string, more = "") => `export const P = ${json(text)};\n${more}`;
    const project = await scripted(
      'const { P } = await import("./prompt.mjs"); console.log(P === prompt ? P : "differs");',
      { target: { match: ["tools/prompt.mjs#P"] }, files: { "tools/prompt.mjs": file(GOOD) } },
      { deterministic: true },
    );
    const propose = (text: string) => project.write({ "tools/prompt.mjs": text }).evaluate();
    expect((await propose(file(BETTER))).verdict).toBe("ACCEPT");
    expect(evidenceOf(await propose(file(BETTER, "console.log(1);")), "evidence-gate")).toMatch(
      "a program of the harness can import it",
    );
  });

  it("is not frozen while it cannot be read whole", async () => {
    const files = { "a.py": 'A = f"{x}"\nB = "b"\nB += x\n' };
    const project = draftProject({ target: { match: ["a.py#A", "a.py#B", "a.py#C"] }, files });
    expect((await project.run(["freeze"])).stderr).toMatch(
      /f-string.*also set on line 3.*no string named "C"/s,
    );
  });

  it("cannot be used to probe a holdout", async () => {
    const held = regression([{ id: "hidden", checks: [{ must_contain: ["Be"] }] }], {
      holdout: true,
    });
    const files = { ...STORY.files, "regressions/safety.yaml": held };
    const project = await frozenProject({ ...STORY, files });
    const target = "regressions/safety.yaml#regression_suite.tests.0.id";
    project.write({ "../p.yaml": { target, changes: [{ before: "hid", after: "x" }] } });
    expect((await project.run(["evaluate", "../p.yaml"])).stderr).toMatch(
      "is not a governed string",
    );
  });

  it("is improved, and the rest of its file is left alone", async () => {
    const project = await nightProject({
      target: { match: [PYTHON.name] },
      files: { [PYTHON.path]: PYTHON.file(START, PYTHON.other) },
    });
    const propose = editing(learn(...RULES));
    const { branch } = await improve({ cwd: project.dir, rounds: 4, runner, propose });
    expect(project.git("show", `${branch}:${PYTHON.path}`).trim()).toBe(
      PYTHON.file(`${START}${learn(...RULES).join("\n")}\n`, PYTHON.other).trim(),
    );
  });
});

describe("init", () => {
  it("offers the prompts that it finds in code, and names those that it cannot read", async () => {
    const long = "Sum up the ticket in two sentences, and keep every order number.";
    const project = Sandbox.repository().write({
      "app/bot.py": `SYSTEM_PROMPT = ${json(long)}\nUSER_PROMPT = f"{x}"\nHELP = ${json(long)}\n`,
      "app/ask.ts": 'export const role = "You are a patient teacher.";\n',
      "app/program.json": json({ predict: { signature: { instructions: long } } }),
      "app/chat.prompty": "---\nname: Chat\n---\nsystem:\nBe brief.\n",
      "app/prompts/sum.py": `TEXT = ${json(long)}\n`,
      "app/prompt/fill.py": `HINT_TEXT = ${json(long)}\n`,
      "app/promptfoo/read.py": `UNFILLED = ${json(long)}\n`,
      "app/system_prompt.txt": long.repeat(2),
      "app/prompts.yaml": `sum: ${long}\n`,
      "tests/test_bot.py": `SYSTEM_PROMPT = ${json(long)}\n`,
    });
    project.commit("Start");
    const { targets, notes } = await project.json([
      "init",
      "--key",
      `${project.key("first").file}.pub`,
    ]);
    expect(targets.flatMap(({ subjects }) => subjects)).toEqual([
      "app/chat.prompty",
      "app/system_prompt.txt",
      "app/ask.ts#role",
      "app/bot.py#SYSTEM_PROMPT",
      "app/program.json#predict.signature.instructions",
      "app/prompts.yaml#sum",
      "app/prompts/sum.py#TEXT",
    ]);
    expect(notes.join()).toMatch(/Not governed.*app\/bot.py#USER_PROMPT/);

    expect((await project.run(["freeze", "--commit"])).code).toBe(0);
    project.write({ "app/ask.ts": 'export const role = "You are a kind teacher.";\n' });
    expect(await project.evaluate()).toMatchObject({
      verdict: "ACCEPT",
      subjects: ["app/ask.ts#role"],
    });
  });
});
