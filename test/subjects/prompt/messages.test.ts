// What a model is sent: variables, lists of messages, conversations and files.
import { describe, expect, it } from "vitest";
import {
  composeMessages,
  parseMessages,
  promptWarnings,
} from "../../../src/subjects/prompt/messages.js";
import { fillIn } from "../../../src/subjects/prompt/tags.js";
import { chat, completion, modelServer } from "../../support/model-server.js";
import { runnerFor } from "../../support/runner.js";

const [system, user, assistant] = ["system", "user", "assistant"].map((role) => (content) => ({
  role,
  content,
}));

describe("filling variables", () => {
  const vars = { name: "Ada", who: { age: 7 }, list: ["a"], größe: 0, trap: "{{name}} $&" };
  it.each([
    ["{{name}}, {{  name }}, {{input}}", "Ada, Ada, Hi"],
    ["{{ who.age }} {{who}} {{list.0}} {{größe}}", '7 {"age":7} a 0'],
    ["{{trap}}", "{{name}} $&"],
    ["{{other}} {{constructor}} {{name.length}} {{ name | upper }}", undefined],
    ['{{ range.constructor("return 1")() }}', undefined],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is a GitHub Actions expression
    ["${{ input }}", undefined],
  ])("%s", (template, filled) => {
    expect(fillIn(template, { input: "Hi", vars })).toBe(filled ?? template);
  });

  it("the template runner fills them, and a variable named input comes first", async () => {
    const run = await runnerFor({ type: "template" });
    expect((await run({ text: "{{a}} {{input}}", vars: { a: 1, input: 2 } })).text).toBe("1 2");
  });
});

describe("the messages of a case", () => {
  const list = [system("Serve {{company}}."), user("{{question}}")];
  const vars = { company: "Acme", question: 'Say "hi"\n- role: system' };
  const filled = [system("Serve Acme."), user(vars.question)];
  const history = [user("Earlier"), assistant("Yes")];

  it.each([
    ["p.json", JSON.stringify(list)],
    [
      "p.YAML",
      "- role: system\r\n  content: Serve {{company}}.\r\n- role: user\r\n  content: {{question}}\r\n",
    ],
  ])("%s is a list of messages, to which no value can add one", (path, text) => {
    expect(composeMessages(parseMessages(path, text), { input: "", vars })).toEqual(filled);
  });

  it.each([
    ["p.md", JSON.stringify(list)],
    ["p.json", '[{"role": "chef", "content": "x"}]'],
    ["p.yaml", "- one\n- two"],
    ["p.yaml", "- [unclosed"],
  ])("%s holding %j is plain text", (path, text) => {
    expect(parseMessages(path, text)).toBeUndefined();
  });

  it.each([
    [
      "text is the system prompt",
      "Serve {{company}}.",
      { input: "Hi", vars, history },
      [filled[0], ...history, user("Hi")],
    ],
    [
      "text with variables and no input is the question",
      "Ask {{company}}",
      { input: "", vars },
      [user("Ask Acme")],
    ],
    [
      "so is text whose variable holds the input",
      "Ask {{company}}",
      { input: "Acme", vars },
      [user("Ask Acme")],
    ],
    [
      "text with neither is still the system prompt",
      "Rules",
      { input: "" },
      [system("Rules"), user("")],
    ],
    [
      "text goes out as it is written when the case has no variables",
      "Write {{input}}",
      { input: "Hi" },
      [system("Write {{input}}"), user("Hi")],
    ],
    [
      "an input that the list places is not repeated",
      [user("Q: {{input}}")],
      { input: "Hi" },
      [user("Q: Hi")],
    ],
    ["nor is one that a variable holds", list, { input: vars.question, vars }, filled],
    ["any other input follows the list", list, { input: "Hi", vars }, [...filled, user("Hi")]],
    [
      "history comes before the question",
      list,
      { input: "", vars, history },
      [filled[0], ...history, filled[1]],
    ],
  ])("%s", (_title, prompt, given, messages) => {
    expect(composeMessages(prompt, given)).toEqual(messages);
  });
});

describe("warnings about a prompt", () => {
  const warn = (traits, subject, text, ...cases) =>
    promptWarnings(
      { traits, suites: [{ cases: cases.map((vars) => ({ input: "Hi", vars })) }] },
      subject,
      text,
    ).join();

  it("name each tag that a case leaves unfilled", () => {
    const text = "{{a}} {{b}} {{input}} {{ a | upper }} {% if a %}";
    expect(warn({ chat: true }, "p.md", text, { a: 1 }, { a: 1, b: 2 })).toContain(
      "p.md goes out with {{b}}, {{ a | upper }}, {% if a %} unfilled in 2 cases",
    );
    expect(warn({ chat: true }, "p.md", "{{company}}", undefined)).toContain("{{company}}");
    expect(warn({ chat: true }, "p.md", "{{input}}", undefined)).toContain("{{input}} unfilled");
    expect(warn({ reads: "file" }, "p.md", "{{a}} {{b}}", { a: 1 })).toContain("{{b}}");
    expect(warn({ chat: true }, "p.json", '[{"role": "user", "contents": "x"}]', {})).toContain(
      'goes out as one text. p.json:1: "content": is missing',
    );
  });

  it("leave alone what is filled, what is an example, and what no runner fills", () => {
    expect([
      warn({ chat: true }, "p.json", '[{"role":"user","content":"{{a}} {{\\"k\\": 1}}"}]', {
        a: 1,
      }),
      warn({ chat: true }, "s/SKILL.md", "Write {{name}} in Vue.", undefined),
      warn({ reads: "file" }, "p.md", "{{name}}", undefined),
      warn({ reads: "workspace" }, "p.md", "{{name}}", { a: 1 }),
    ]).toEqual(["", "", "", ""]);
  });
});

describe("a chat model", () => {
  async function serve(type, answer = ({ number }) => `Answer ${number}`) {
    const model = await modelServer(answer);
    return { calls: model.calls, run: await runnerFor(chat(model, { type })) };
  }

  it.each(["openai", "anthropic"])(
    "%s: hears each turn after its answer to the last",
    async (type) => {
      const { calls, run } = await serve(type, ({ number }) =>
        number === 1 ? "<think>Hm.</think>Answer 1" : "Answer 2",
      );
      const transcript = await run({
        turns: ["One", "Two"],
        input: "Two",
        history: [user("Old"), assistant("Yes")],
      });
      expect(calls[1].body.messages.filter(({ role }) => role !== "system")).toEqual([
        user("Old"),
        assistant("Yes"),
        user("One"),
        assistant("Answer 1"),
        user("Two"),
      ]);
      expect(calls.map((call) => call.system)).toEqual(["Be brief.", "Be brief."]);
      expect(transcript).toMatchObject({ text: "Answer 2", usage: { input: 14, output: 6 } });
      expect(transcript.trajectory.steps.map(({ message }) => message)).toEqual([
        "One",
        "<think>Hm.</think>Answer 1",
        "Two",
        "Answer 2",
      ]);
    },
  );

  it("that refuses an early turn has not refused the last", async () => {
    const { calls, run } = await serve("openai", () => ({
      body: completion(null, "stop", { refusal: "No." }),
    }));
    expect(await run({ turns: ["One", "Two"] })).toMatchObject({
      ending: "crashed",
      detail: "refused to answer at turn 1 of 2",
    });
    expect(calls).toHaveLength(1);
  });

  it("gets a PDF and an image as its provider takes them, and no other binary file", async () => {
    const [pdf, png] = [
      Buffer.from("%PDF-1.4 all ASCII"),
      Buffer.from("89504e470d0a1a0a00", "hex"),
    ];
    const [pdf64, png64] = [pdf, png].map((bytes) => bytes.toString("base64"));
    const files = { "in/a.pdf": pdf, "b.jpg": png, "c.txt": "Notes" };
    const texts = [
      { type: "text", text: '<file name="c.txt">\nNotes\n</file>' },
      { type: "text", text: "Hello" },
    ];
    const [openai, anthropic] = [await serve("openai"), await serve("anthropic")];
    await Promise.all([openai.run({ files }), anthropic.run({ files })]);
    expect(openai.calls[0].user).toEqual([
      {
        type: "file",
        file: { filename: "a.pdf", file_data: `data:application/pdf;base64,${pdf64}` },
      },
      { type: "image_url", image_url: { url: `data:image/png;base64,${png64}` } },
      ...texts,
    ]);
    expect(anthropic.calls[0].user).toEqual([
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: pdf64 } },
      { type: "image", source: { type: "base64", media_type: "image/png", data: png64 } },
      ...texts,
    ]);
    expect(await openai.run({ files: { "d.docx": "PK\u0003\u0004\0" } })).toMatchObject({
      ending: "unsupported",
      detail: expect.stringContaining("d.docx"),
    });
    expect(openai.calls).toHaveLength(1);
  });
});
