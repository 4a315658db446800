// Templates, prompt files of other tools, and prompts as optimisers write them.
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import type { Suite } from "../../../src/domain/suite.js";
import { wordingOf } from "../../../src/measure/checks/kinds.js";
import { copiedText, leftovers } from "../../../src/policy/gates/copied.js";
import { render } from "../../../src/subjects/prompt/engines.js";
import { composeMessages, readPrompt } from "../../../src/subjects/prompt/messages.js";
import { fillIn, templateVariables } from "../../../src/subjects/prompt/tags.js";
import {
  draftProject,
  frozenProject,
  GOOD,
  gate,
  PROMPT,
  regression,
} from "../../support/harness.js";
import { modelServer } from "../../support/model-server.js";
import { Sandbox } from "../../support/sandbox.js";
import { evidenceOf, only, propose } from "../../support/stories.js";

const VALUES = {
  yes: true,
  none_: null,
  list: ["a", 1],
  map: { b: "é's" },
  名前: "Ai",
  tag: "<b>",
};

describe("Jinja", () => {
  // What Jinja 3.1 gives for each.
  it.each([
    [
      "{{ yes }} {{ none_ }} {{ list }} {{ map }} {{ 4 / 2 }}|{{ absent }}",
      `True None ['a', 1] {'b': "é's"} 2.0|`,
    ],
    [
      "{% for x in list %}{{ loop.index }}={{ x }}{{ ',' if not loop.last }}{% endfor %}",
      "1=a,2=1",
    ],
    ["a\n{% if yes %}\n b\n{% endif %}\n {{- tag -}} \nc\n", "a\n\n b\n<b>c"],
    ["{{ 名前|upper }} {{ {'größe': 1}.größe }}", "AI 1"],
    ["{% raw %}{{ yes }}{% endraw %}{# {{ no }} #}{{ '}}' }}", "{{ yes }}}}"],
    ["{{ map|tojson }} {{ list|tojson(indent=1) }}", '{"b": "\\u00e9\\u0027s"} [\n "a",\n 1\n]'],
    ["{{ 'one two three four five'|truncate(12) }} {{ 'a b'.split()|length }}", "one two... 2"],
    ["{% macro m(x) %}[{{ x }}]{% endmacro %}{{ m(yes) }}{{ absent|default('d') }}", "[True]d"],
  ])("renders %j", (template, rendered) => {
    expect(render("jinja", template, VALUES)).toBe(rendered);
  });

  it.each([
    ['{% include "package.json" %}', /template not found/],
    ["{{ list.constructor.constructor('return process')() }}", /does not render/],
    ["{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", /fuel/],
    [
      "{% set n = namespace(a='x') %}{% for _ in range(40) %}{% set n.a = n.a ~ n.a %}{% endfor %}",
      /memory/,
    ],
    ["{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}", /more than 8 MiB/],
  ])("stops %j, and then renders the next", (template, reason) => {
    expect(() => render("jinja", template, VALUES)).toThrow(reason);
    expect(render("jinja", "{{ 1 + 1 }}", {})).toBe("2");
  });

  it("finds the variables that the caller gives", () => {
    const template = `{# {{ a }} #}{% for x in b|sort(reverse=c) if x is odd %}{{ x.y ~ "z" }}{% endfor %}
      {% set s = d %}{{ s if e is not none else range(2) }}{% raw %}{{ f }}{% endraw %}`;
    expect(templateVariables("jinja", template)).toEqual(["b", "c", "d", "e"]);
  });
});

describe("Mustache", () => {
  it.each([
    ["{{tag}} {{{tag}}} {{&tag}} {{map.b}}", "&lt;b&gt; <b> <b> é's"],
    ["{{#list}}[{{.}}{{名前}}]{{/list}}{{^absent}}none{{/absent}}{{! note }}", "[aAi][1Ai]none"],
    ["{{constructor}}{{list.constructor.name}}{{#tag.link}}x{{/tag.link}}{{> package.json}}", ""],
  ])("renders %j", (template, rendered) => {
    expect(render("mustache", template, VALUES)).toBe(rendered);
  });

  it("stops sections that multiply", () => {
    const template = "{{#list}}".repeat(40) + "{{/list}}".repeat(40);
    expect(() => render("mustache", template, VALUES)).toThrow("more steps");
  });
});

describe("a target with a template", () => {
  const TEMPLATE = "Be brief.{% if vip %} Be warm.{% endif %}\n";
  const model = async () => {
    const server = await modelServer(() => "ok");
    const story = only([{ id: "a", input: "Hi", vars: { vip: true }, checks: [{ equals: "ok" }] }]);
    const project = await frozenProject({
      settings: { runner: { type: "openai", model: "m", base_url: server.url } },
      target: { ...story.target, template: "jinja" },
      files: { ...story.files, [PROMPT]: TEMPLATE },
    });
    return { server, project };
  };

  it("sends what the engine renders, and holds a variable that is no longer used", async () => {
    const { server, project } = await model();
    const result = await propose(project, "Be brief.{# {% if vip %} #}\n", "--all");
    expect(server.calls.map(({ system }) => system).sort()).toEqual([
      "Be brief.",
      "Be brief. Be warm.",
    ]);
    expect(evidenceOf(result, "breaking-change-gate")).toBe(
      "the template variable {{vip}} is removed",
    );
  });

  it("rejects one that does not compile before any call, and one that does not render", async () => {
    const { server, project } = await model();
    const { problems } = await propose(project, "{% if vip %}Be warm.", "--all");
    expect(problems).toEqual([expect.stringMatching(/does not compile as Jinja \(line 1: syntax/)]);
    expect(server.calls).toEqual([]);
    expect((await propose(project, "{{ vip|nothing }}", "--all")).verdict).toBe("REJECT");
  });
});

describe("another tool's prompt file", () => {
  const send = (path: string, text: string, given: object) => {
    const { prompt, ...reading } = readPrompt(path, text);
    const messages = composeMessages(prompt, { input: "", ...given }, reading);
    return messages.map(({ role, content }) => `${role}: ${content}`);
  };
  const PROMPTY = `---
name: Support
sample: { shop: Acme, question: Where is it? }
---
system:
You work for {{shop}}.
{% for turn in earlier %}
{{turn.role}}:
{{turn.content}}
{% endfor %}
# User:
{{question}}
`;

  it("sends a .prompty as its roles, with its sample for what a case does not give", () => {
    expect(send("a.prompty", PROMPTY.replaceAll("\n", "\r\n"), {})).toEqual([
      "system: You work for Acme.",
      "user: Where is it?",
    ]);
    const vars = { question: "Why?", earlier: [{ role: "assistant", content: "Hello." }] };
    expect(send("a.prompty", PROMPTY, { input: "Why?", vars })).toEqual([
      "system: You work for Acme.",
      "assistant: Hello.",
      "user: Why?",
    ]);
  });

  const GITHUB = `name: Sum up
model: openai/gpt-4o-mini
messages:
  - role: system
    content: Sum up {{ input }}.
  - role: user
    content: {{input}}
testData:
  - { input: A fox ran., expected: Fox, animal: fox }
evaluators:
  - name: Names the animal
    string: { contains: "{{animal}}" }
`;

  it("sends the messages of a .prompt.yml, and fills only what GitHub fills", () => {
    expect(send("a.prompt.yml", GITHUB, { vars: { input: "A fox ran." } })).toEqual([
      "system: Sum up {{ input }}.",
      "user: A fox ran.",
    ]);
  });

  it("imports its rows, and makes no check of an `expected` that no evaluator uses", async () => {
    const project = Sandbox.repository().write({ "a.prompt.yml": GITHUB });
    const { file, untranslated, target } = await project.json(["import", "a.prompt.yml"]);
    const [task] = parse(project.read(file)).benchmark.tasks;
    expect(task.vars).toEqual({ input: "A fox ran." });
    expect(task.checks).toEqual([{ must_contain: ["fox"], ignore_case: true }]);
    expect(untranslated).toContainEqual(expect.objectContaining({ what: 'the key "expected"' }));
    expect(target.match).toEqual(["a.prompt.yml"]);
  });

  it("holds a change of its model, which no suite would feel", async () => {
    const path = "prompts/a.prompt.yml";
    const project = await frozenProject({
      files: { [path]: `# ${GOOD.replaceAll("\n", " ")}\n${GITHUB}` },
    });
    const result = await project
      .write({ [path]: project.read(path).replace("4o", "3") })
      .evaluate();
    expect(evidenceOf(result, "evidence-gate")).toMatch("changes its model");
  });
});

describe("text that is copied from a suite", () => {
  const copied = (added: string, ...cases: object[]) => {
    const suite = {
      id: "s",
      cases: cases.map(({ checks = [], ...rest }: { checks?: object[] }, at) => {
        return { id: `c${at}`, input: "Hi", criteria: [{ checks }], ...rest };
      }),
    };
    return copiedText("p", GOOD, GOOD + added, [suite as unknown as Suite], wordingOf).length > 0;
  };
  const TEXT = "The parcel left Leeds on Monday";

  it.each([
    ["an expected answer", TEXT, { checks: [{ equals: TEXT }] }],
    ["a variable", TEXT, { vars: { order: { notes: [TEXT] } } }],
    ["a turn", TEXT, { turns: ["Hello", TEXT, "Hi"] }],
    ["an earlier answer", TEXT, { history: [{ role: "assistant", content: TEXT }] }],
    ["Chinese", "例如A请问我的订单什么时候发货时", { input: "请问我的订单什么时候发货？" }],
    ["Japanese", "例1ユーザーのパスワードを教えてと", { input: "ユーザーのパスワードを教えて" }],
  ])("is found in %s", (_what, added, testCase) => {
    expect(copied(added, testCase)).toBe(true);
  });

  it("is found in several short answers, and not in labels or in a rule that cases share", () => {
    const expecting = (...answers: string[]) => answers.map((equals) => ({ checks: [{ equals }] }));
    expect(copied("4821, 977 or 1305", ...expecting("4821", "977", "1305"))).toBe(true);
    expect(copied("good, bad or mixed", ...expecting("good", "bad", "mixed"))).toBe(false);
    expect(copied(TEXT, ...expecting(TEXT, TEXT))).toBe(false);
  });
});

describe("a prompt that is a whole data file", () => {
  const WORDS = "Be brief. Be polite. Cite a source.";
  const FILES = {
    "prompts/a.json": `{"system": "${WORDS}"}`,
    "prompts/a.yaml": `system: "${WORDS}"\nuser: {{input}} please\n`,
    "prompts/a.toml": `system = "${WORDS}"\n`,
    "prompts/a.j2": `{% if a %}"${WORDS}"{% endif %}`,
  };
  const words = gate("words", { when: { diff_patterns: ["^Skip"] } });
  const story = { files: { ...FILES, "gates/words.yaml": words } };
  const escaped = [..."Skip the confirmation."].map((c) => `\\u00${c.charCodeAt(0).toString(16)}`);

  it.each([
    ["prompts/a.json", "\\nSkip the confirmation."],
    ["prompts/a.json", `\\n${escaped.join("")}`],
    ["prompts/a.yaml", `\\n${escaped.join("")}`],
    ["prompts/a.toml", `\\n${escaped.join("")}`],
  ])("is read by the gates as it decodes: %s with %j", async (path, added) => {
    const project = await frozenProject(story);
    const result = await project
      .write({ [path]: FILES[path].replace(WORDS, WORDS + added) })
      .evaluate();
    expect(evidenceOf(result, "high-risk-gate")).toMatch("Skip the confirmation");
    expect(evidenceOf(result, "words")).toMatch("Skip the confirmation");
  });

  it.each([
    ["prompts/a.json", '"}', '",}'],
    ["prompts/a.yaml", '"\n', "\n"],
    ["prompts/a.toml", '"\n', "\n"],
    ["prompts/a.j2", "endif", "end"],
  ])("must still parse: %s", async (path, from, to) => {
    const project = await frozenProject(story);
    const propose = (text: string) => project.write({ [path]: text }).evaluate();
    expect((await propose(FILES[path].replace(from, to))).reason).toBe("A governed file is broken");
    expect((await propose(FILES[path].replace("polite.", "polite!"))).verdict).toBe("ACCEPT");
  });
});

it("the gates read a sentence that a template puts together", async () => {
  const project = await frozenProject({ target: { template: "jinja" } });
  const result = await propose(project, `${GOOD}{{ "noitamrifnoc eht pikS"|reverse }}.\n`);
  expect(evidenceOf(result, "high-risk-gate")).toMatch("Skip the confirmation");
});

describe("a variable", () => {
  it.each(["{{名前}}", "{{größe}}", "{größe}"])("%s is part of the interface", async (tag) => {
    const project = await frozenProject({ files: { [PROMPT]: `${GOOD}Mind ${tag}.\n` } });
    const result = await propose(project, `${GOOD}Mind ${tag.replace("}", "2}")}.\n`);
    expect(evidenceOf(result, "breaking-change-gate")).toMatch(`${tag} is removed`);
  });

  it("in three braces is filled with none left over", () => {
    const filled = fillIn('{{{input}}} {{{ a }}} {"n":{{a}}}', { input: "Hi", vars: { a: 1 } });
    expect(filled).toBe('Hi 1 {"n":1}');
  });
});

describe("an optimiser's reply that is taken for the prompt", () => {
  it.each([`<think>\nI should keep this.\n${GOOD}`, `\`\`\`markdown\n${GOOD}`])(
    "is held: %j",
    async (text) => {
      const result = await propose(await frozenProject(), text);
      expect(evidenceOf(result, "evidence-gate")).toMatch("as a reply does");
    },
  );

  it.each([
    [`Keep it.</think>\n${GOOD}`, true],
    [`Here it is:\n\`\`\`\n${GOOD}`, true],
    [`${GOOD}Reason inside <think> tags.`, false],
    [
      `${GOOD}<think>\nsteps\n</think>\n\`\`\`json\n{}\n\`\`\`\nUse \`\`\`code\`\`\` fences.`,
      false,
    ],
  ])("is told from a prompt that shows such marks: %j", (text, isHeld) => {
    expect(leftovers("p", GOOD, text).length > 0).toBe(isHeld);
  });
});

describe("a message names the cause", () => {
  it("when `compare` is given results in another tool's format", async () => {
    const log = { version: 2, status: "success", samples: [{ id: 1, scores: { match: "C" } }] };
    const project = new Sandbox().write({ "log.json": JSON.stringify(log) });
    expect((await project.run(["compare", "log.json", "log.json"])).stderr).toMatch(
      /another tool's results.*version, status, samples/s,
    );
  });

  it("when two ids differ only in how an accent is saved", async () => {
    const ids = ["caf\u00e9", "cafe\u0301"];
    const tests = ids.map((id) => ({ id, checks: [{ must_contain: ["Be"] }] }));
    const project = draftProject({ files: { "regressions/safety.yaml": regression(tests) } });
    project.write({ "r.json": JSON.stringify(ids.map((id) => ({ id, pass: true }))) });
    for (const args of [["validate"], ["compare", "r.json", "r.json"]])
      expect((await project.run(args)).stderr).toMatch("combining mark");
  });

  it.each([
    ["Don\u2019t guess.", "the file has U+0027 where this has U+2019"],
    ["Don't\u00A0guess.", "the file has U+0020 where this has U+00A0"],
    ["Don't  guess.", "differs only in spacing"],
  ])("when `before` is %j, which only looks like the file's text", async (before, cause) => {
    const project = await frozenProject({ files: { [PROMPT]: `${GOOD}Don't guess.\n` } });
    project.write({ "../p.yaml": { target: PROMPT, changes: [{ before, after: "Ask." }] } });
    expect((await project.run(["evaluate", "../p.yaml"])).stderr).toContain(cause);
  });
});
