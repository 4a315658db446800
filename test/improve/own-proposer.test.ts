import { expect, it } from "vitest";
import { readReply, reflectionPrompt } from "../../src/improve/own-proposer.js";

const F = "```";
const WITH_BLOCK = `Reply so:\n${F}json\n{}\n${F}\nBe brief.`;

it.each([
  ["as asked", `Idea: shorter\n${F}\nNew.\n${F}`, "shorter", "New.\n"],
  [
    "with chatter",
    `Sure!\r\n**Idea:** shorter\r\n${F}md\r\nNew.\r\n${F}\r\nEnjoy.`,
    "shorter",
    "New.\n",
  ],
  ["after reasoning", `<think>${F}\nNo.\n${F}</think>Idea: a\n${F}\nNew.\n${F}`, "a", "New.\n"],
  ["without a block", "Idea: shorter\nNew.", "shorter", "New.\n"],
  ["with the text alone", "New.", "", "New.\n"],
  ["with nothing", `Idea: none\n${F}\n${F}`, "none", ""],
])("reads a reply %s", (_name, reply, summary, text) => {
  expect(readReply(reply, "Old.\n")).toEqual({ summary, text });
});

it.each([
  `Idea: a\n\`${F}\n${WITH_BLOCK}\n\`${F}`,
  `Idea: a\n${F}\n${WITH_BLOCK}\n${F}`,
  `Here it is.\nIdea: a\n${F}markdown\n${WITH_BLOCK}\n${F}`,
  `Idea: a\n${WITH_BLOCK}`,
  WITH_BLOCK,
])("keeps the blocks that the instructions hold themselves: %j", (reply) => {
  expect(readReply(reply, WITH_BLOCK).text).toBe(WITH_BLOCK);
});

it("shows the dropped versions that are best on different cases, and a failed must-pass test first", () => {
  const row = { subject: "a.md", suite: "s", question: "q", shown: "x\ny", reasons: [] };
  const cases = [..."abcdefgh"].map((id) => ({
    ...{ ...row, case: id, pass: false, score: 0, must_pass: id === "h" },
  }));
  const tried = [["a"], ["a", "b"], ["c"], ["z"]].map((fixed, at) => ({
    ...{ round: at + 1, fixed, broke: [], fate: "no_gain", diff: "+x", summary: "s", outcome: "" },
  }));
  const prompt = reflectionPrompt({ round: 5, subjects: ["a.md"], cases, tried }, "a.md", "Old.");
  expect(prompt.match(/^Round \d/gm)).toEqual(["Round 2", "Round 3"]);
  expect(/^Case .*/m.exec(prompt)?.[0]).toContain("Case h, which must pass");
  expect(prompt).toContain('Output: "x\\ny"');
});
