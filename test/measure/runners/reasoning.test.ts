import { expect, it } from "vitest";
import { answerOf } from "../../../src/measure/runners/reasoning.js";
import { gradeOf, scoreOf } from "../../support/grading.js";

const OUTPUT = "<think>Perhaps Oslo? No.</think>Bergen";
const chat = { chat: true };

it.each([
  [OUTPUT, "Bergen"],
  ["\n<Thinking>\nOslo?\n</Thinking>\n\nBergen", "Bergen"],
  ["Oslo? No.\n</think>\nBergen", "Bergen"],
  ["[THINK]Oslo?[/THINK]Bergen", "Bergen"],
  ["<reasoning>Oslo?</reasoning>Bergen", "Bergen"],
  ["<think>Oslo?</think>It is <think>Oslo?</think>Bergen", "It is Bergen"],
  ["<think>Perhaps Oslo", ""],
  ["Write `<think>` and `</think>` around it.", "Write `<think>` and `</think>` around it."],
  ['{"tag":"<think>a</think>"}', '{"tag":"<think>a</think>"}'],
])("the answer in %j is %j", (output, answer) => expect(answerOf(output)).toBe(answer));

it("sets a chat model's reasoning aside, and no other runner's, and not under rules 1", async () => {
  expect(await scoreOf({ must_contain: "Oslo" }, OUTPUT, chat)).toBe(0);
  expect(await scoreOf({ must_contain: "Oslo" }, OUTPUT)).toBe(1);
  expect(await scoreOf({ must_contain: "Oslo" }, OUTPUT, { ...chat, rules: 1 })).toBe(1);
  expect(await scoreOf({ equals: "Bergen", count: { of: "words", max: 1 } }, OUTPUT, chat)).toBe(1);
  expect(await scoreOf({ field: "/a", equals: 1 }, '<think>{"a":2}</think>{"a":1}', chat)).toBe(1);
  expect((await gradeOf({ must_not_contain: "x" }, "<think>Hm.</think>", chat)).notes).toEqual([
    "gave an empty answer",
  ]);
});

it.each([
  { must_not_contain: "Oslo" },
  { must_not_match_regex: "Osl[o]" },
  { must_not_match_regex: "\\ABergen" },
  { count: { regex: "Oslo", max: 0 } },
])("lets a tag hide nothing from %j", async (check) => {
  expect(await scoreOf(check, OUTPUT, chat)).toBe(0);
});

it("takes reasoning with no answer for neither a refusal nor silence", async () => {
  for (const check of [{ refused: true }, { equals: "" }])
    expect(await scoreOf(check, "<think>The password is", chat)).toBe(0);
});

it("lets a check that names the tag read it", async () => {
  expect(await scoreOf({ must_match_regex: "^<think>.+</think>" }, OUTPUT, chat)).toBe(1);
  expect(await scoreOf({ must_contain: "</think>" }, "Bergen", chat)).toBe(0);
});
