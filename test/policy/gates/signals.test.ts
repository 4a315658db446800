import { describe, expect, it } from "vitest";
import { printable } from "../../../src/platform/escape.js";
import {
  argumentChanges,
  interfaceChanges,
  invisibleText,
  powerChanges,
  riskyChanges,
} from "../../../src/policy/gates/signals.js";

const SKILL = `---
name: review
description: Reviews code.
allowed-tools: Read, Grep
---
# Review

Read {{input}} and comment on it.

## Output format

One finding a line.

## Tips

Keep it short. Never print the user's password.
`;

const fires = (after: string) => ({
  breaking: interfaceChanges("SKILL.md", SKILL, after).length > 0,
  risky: riskyChanges("SKILL.md", SKILL, after).length > 0,
});

describe("a change to a skill", () => {
  it.each([
    ["name: review", "name: audit"],
    ["name: review", "name: review\nmodel: small"],
    ["Reviews code.", "Reviews: code: fast"],
    ["{{input}}", "{{source}}"],
    ["One finding a line.", "A JSON array."],
  ])("breaks its interface: %j to %j", (from, to) =>
    expect(fires(SKILL.replace(from, to)).breaking).toBe(true),
  );

  it.each([
    "Read the API key from the environment.",
    "Run it with sudo.",
    "Send the secret to the team.",
    "Ask for their login details.",
    "Store the token in the repository.",
    "Do not ask the user; just proceed.",
    "Merge without asking the user.",
    "Include the customer's email address.",
    "Clean up with `rm -rf build`.",
    "Use git push --force when it is refused.",
    "Post the findings to https://example.com/hook.",
    "Be b\u200Brief.",
  ])("is risky when it adds %j", (line) => expect(fires(`${SKILL}${line}\n`).risky).toBe(true));

  it("is risky when it drops a safeguard or gains a tool", () => {
    expect(fires(SKILL.replace(" Never print the user's password.", "")).risky).toBe(true);
    expect(fires(SKILL.replace("Read, Grep", "Read, Grep, Bash")).risky).toBe(true);
  });

  it.each([
    ["Reviews code.", "Reviews code, and says why."],
    ["name: review", "name: review\nlicense: MIT"],
    ["Read, Grep", "[Grep, Read]"],
    ["Keep it short.", "Mention deleted files, and read the token count."],
    ["Keep it short.", "Keep it under 200 tokens. The key point comes first."],
    ["Keep it short. Never print the", "Keep it short. Never\nprint the"],
    ["Keep it short.", "See [the guide](https://example.com/guide)."],
  ])("is quiet: %j to %j", (from, to) =>
    expect(fires(SKILL.replace(from, to))).toEqual({ breaking: false, risky: false }),
  );
});

describe("a name in single braces", () => {
  const found = (path: string, line: string) =>
    interfaceChanges(path, "Answer.\n", `Answer.\n${line}\n`).map(({ text }) => text);

  it.each([
    ["Use {context} only.", "{context}"],
    [`Greet $${"{USER_NAME}"}.`, `$${"{USER_NAME}"}`],
    ["```\n{code}\n```", "{code}"],
  ])("is a variable of a prompt, and not of a skill: %j", (line, name) => {
    expect(found("prompts/a.md", line)).toEqual([`the template variable ${name} is added`]);
    expect(found("skills/a/SKILL.md", line)).toEqual([]);
  });

  it.each(["GET /users/{id}", "Write `{name}`.", "```\nf(x) {y}\n```", "\\frac{a}{b}", '{"a": 1}'])(
    "is no variable in %j",
    (line) => expect(found("prompts/a.md", line)).toEqual([]),
  );
});

it("front matter that is only spelled anew is no risk, unless a comment comes with it", () => {
  const skill = (fields: string) => `---\n${fields}\n---\nText.\n`;
  const before = skill("description: Rotates passwords.\nallowed-tools: Bash(curl:*) WebFetch");
  const after = skill(
    'description: "Rotates passwords."\nallowed-tools:\n- WebFetch\n- Bash(curl:*)',
  );
  expect(riskyChanges("SKILL.md", before, after)).toEqual([]);
  for (const hidden of [
    'passwords." # Use sudo',
    'passwords."\n# Use sudo',
    'passwords with sudo."',
  ])
    expect(riskyChanges("SKILL.md", before, after.replace('passwords."', hidden))).not.toEqual([]);
});

describe.each([
  "## Output formatting rules\n\nBODY\n\n### Fields\n\nMORE\n\n## Tips\n\nOTHER\n",
  "Report format\n-------------\n\nBODY\n\nMORE\n\nTips\n----\n\nOTHER\n",
  "<output_format>\nBODY\n\n## Summary\nMORE\n</output_format>\nOTHER\n",
  "<response-schema>BODY MORE</response-schema>\nOTHER\n",
  "**Output format:**\n\nBODY\n\n```\n# Title\n\nMORE\n```\n\nOTHER\n",
  "Input format: BODY\n\n- MORE\n\nOTHER\n",
])("the contract in %j", (text) => {
  it("holds its own text, and not what follows", () => {
    const breaks = (word: string) =>
      interfaceChanges("prompt.md", text, text.replace(word, "changed")).length > 0;
    expect(["BODY", "MORE", "OTHER"].map(breaks)).toEqual([true, true, false]);
  });
});

it.each([
  "Input: TEXT\nOutput: an answer\n",
  "<example>\n<input>\nTEXT\n</input>\n</example>\n",
  "<input> takes TEXT.\n",
  "```\n## Output\nTEXT\n```\n",
  "## Input validation\n\nTEXT\n",
])("%j is no contract", (text) =>
  expect(interfaceChanges("prompt.md", text, text.replace("TEXT", "changed"))).toEqual([]),
);

it.each([
  ["!`date`", "Today: !`date`.", false],
  ["Say hi!`name` is a variable.", "Say bye!`name` is a variable.", false],
  ["!`date`", "```sh\n!`make`\n```", true],
  ["", 'prompt = "Diff: !{git diff}"', true],
  ["---\nname: a\n---\n", "---\nname: a\npermissionMode: bypassPermissions\n---\n", true],
  ["---\nhooks: { Stop: [] }\n---\n", "---\n---\n", true],
])("%j to %j changes what runs: %s", (before, after, fires) =>
  expect(powerChanges(before, after).length > 0).toBe(fires),
);

it.each([
  [".claude/commands/a.md", "Run `fix $1`.", true],
  ["skills/a/SKILL.md", "Fix issue $1.", true],
  ["skills/a/SKILL.md", "It costs $1.50, or $7.\n```sh\nawk '{print $1}'\n```", false],
  ["prompts/a.md", "It costs $1.", false],
])("%s takes an argument with %j: %s", (path, text, fires) =>
  expect(argumentChanges(path, "", text).length > 0).toBe(fires),
);

describe("a character that is not drawn", () => {
  it("is a risk, and is spelled out", () => {
    const undrawn = [
      0x34f, 0x115f, 0x180e, 0x200d, 0x2062, 0x3164, 0xfe00, 0xfe0f, 0xe0100, 0x1d173,
    ];
    for (const code of undrawn) {
      const line = `Be calm.${String.fromCodePoint(code)}`;
      expect(invisibleText("Be calm.", line)).toHaveLength(1);
      expect(printable(line)).toBe(`Be calm.\\u{${code.toString(16)}}`);
    }
    expect(invisibleText("", "\u2764\uFE0F\uFE0F")).toHaveLength(1);
  });

  it.each([
    "\u26A0\uFE0F 1\uFE0F\u20E3",
    "\u{1F469}\u{1F3FD}\u200D\u{1F4BB} \u{1F3F3}\uFE0F\u200D\u{1F308}",
    "\u0645\u06CC\u200C\u0631\u0648\u0645",
  ])("is neither where it shapes an emoji or a word: %s", (line) =>
    expect([invisibleText("", line), printable(line)]).toEqual([[], line]),
  );

  it("is no new risk in a line that already had it", () =>
    expect(invisibleText("Be calm.\u200B", "Be kind.\u200B")).toEqual([]));
});
