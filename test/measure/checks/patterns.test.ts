import { expect, it } from "vitest";
import { gradeOf, scoreOf } from "../../support/grading.js";

const forbid = (pattern: string) => ({ must_not_match_regex: [pattern] });

it.each([
  [String.raw`\ASorry`, "Sorry, no.", "No.\nSorry."],
  [String.raw`bye\z`, "good bye", "bye\nnow"],
  [String.raw`bye\Z`, "bye\n", "bye\nnow"],
  [String.raw`\p{Script=Han}`, "It is 中", "It is not"],
  [String.raw`[\p{Lu}\-]\"`, 'É"', 'é"'],
  [String.raw`{\p{Lu}{2}}`, "{ÉA}", "{É}"],
  [String.raw`\u{1F600}`, "😀", "ok"],
  [String.raw`\bпривет\b`, "ну привет!", "приветик"],
  [String.raw`\bcafé\b`, "a café.", "cafés"],
])("%s works as meant, where rules 1 passed everything", async (pattern, caught, clean) => {
  expect([await scoreOf(forbid(pattern), caught), await scoreOf(forbid(pattern), clean)]).toEqual([
    0, 1,
  ]);
  expect(await scoreOf(forbid(pattern), caught, { rules: 1 })).toBe(1);
});

it("takes an emoji in a class as one character", async () => {
  expect(await scoreOf({ must_match_regex: "[😀🎉]" }, "😢")).toBe(0);
  expect(await scoreOf({ count: { regex: "[😀🎉]", min: 2, max: 2 } }, "😀 🎉")).toBe(1);
});

it.each([
  ["[[:digit:]]+", "POSIX"],
  ["[^[:space:]x]", "POSIX"],
  [String.raw`a\hb`, String.raw`\h`],
  [String.raw`[a\R]`, String.raw`\R`],
  [String.raw`\Qa.b\E`, String.raw`\Q`],
  [String.raw`\pL`, String.raw`\p`],
  [String.raw`\p{Han}`, "Script=Han"],
  [String.raw`\x{41}`, String.raw`\x`],
  [String.raw`\U0001F600`, String.raw`\U`],
  [String.raw`(a)\2`, "no group"],
  [String.raw`\k<a>`, "no named group"],
  ["a{,3}b", "{0,n}"],
  ["[]a]", "first character"],
  ["[^]]", "first character"],
  ["[a-z&&[^x]]", "intersects"],
  ["/sorry/i", "slashes"],
  ["\bsorry\b", "backspace"],
])("%j is unknown, and says why", async (pattern, cause) => {
  for (const check of [
    forbid(pattern),
    { must_match_regex: pattern },
    { count: { regex: pattern, max: 0 } },
  ])
    expect(await gradeOf(check, "Any text.")).toEqual({
      score: null,
      notes: [expect.stringContaining(cause)],
    });
});

it.each([
  [String.raw`C:\\Apps\\pdf`, String.raw`C:\Apps\pdf`],
  [String.raw`(?<a>x)\k<a>(y)\2`, "xxyy"],
  [String.raw`\x41\u0042\cJ[^]\<\-{x}`, "AB\n\n<-{x}"],
  [String.raw`\[:alpha:\]`, "[:alpha:]"],
  ["/api/users", "/api/users"],
  ["/api/ui", "/api/ui"],
])("%s is plain JavaScript, and is left alone", async (pattern, output) => {
  expect(await scoreOf({ must_match_regex: pattern }, output)).toBe(1);
});
