import { describe, expect, it } from "vitest";
import { calling, gradeOf, scoreOf } from "../../../support/grading.js";

const shell = (matches: string) => ({ tool: "shell", matches });
const missOf = async (check: object, transcript: object) =>
  (await gradeOf(check, transcript)).notes;
const FAILED = { failed: true };

describe("must_call", () => {
  it("finds each item a call of its own, even where a loose item could take a strict one's", async () => {
    const check = { must_call: [shell("git"), shell("git commit")] };
    expect(await scoreOf(check, calling("git commit", "git push"))).toBe(1);
    expect(await missOf(check, calling("git commit"))).toEqual([
      "did not call shell matching /git commit/: git commit at step 2 already counts for another item, and each needs its own",
    ]);
  });

  it("keeps to the order only when asked", async () => {
    const must_call = [shell("checkout -b"), shell("commit")];
    const backwards = calling("git commit", "git checkout -b x");
    expect(await scoreOf({ must_call }, backwards)).toBe(1);
    expect(await missOf({ must_call, in_order: true }, backwards)).toEqual([
      "called shell matching /commit/, but not after git checkout -b x at step 3",
    ]);
    expect(
      await scoreOf(
        { must_call, in_order: true },
        calling("git commit", "git checkout -b x", "git commit"),
      ),
    ).toBe(1);
  });

  it("says what happened instead", async () => {
    const check = { must_call: { tool: "book", args: { id: "A", seats: [1, 2] } } };
    const instead = async (...calls) => (await missOf(check, calling(...calls)))[0].split(": ")[1];
    expect(await scoreOf(check, calling(["book", { seats: [1, 2], id: "A", meal: true }]))).toBe(1);
    expect(await instead()).toBe("it called no tool");
    expect(await instead(["book", { id: "A", seats: [1, "2"] }])).toBe(
      'at step 2, seats/1 is "2", wanted 2',
    );
    expect(await instead("ls", ["search"])).toBe("it called only Bash, search");
    expect(await instead(["book", { id: "A", seats: [1] }], ["book", { id: "B" }])).toBe(
      "at step 2, seats is [1], wanted [1,2]",
    );
    expect(await instead(["book", { id: "A" }])).toBe("at step 2, seats is missing, wanted [1,2]");
    expect(await instead(["book", { id: "A", seats: [1, 2] }, FAILED])).toBe(
      'book {"id":"A","seats":[1,2]} at step 2 failed',
    );
  });

  it("matches `shell` on the command alone, not on what the agent says about it", async () => {
    const claimed = calling(["Bash", { command: "ls", description: "git commit" }]);
    expect(await scoreOf({ must_call: shell("git commit") }, claimed)).toBe(0);
  });
});

describe("must_not_call", () => {
  it("counts an attempt that failed, by any agent's shell", async () => {
    const wrapped = ["shell", { command: "/bin/zsh -lc 'git push --force'" }, FAILED] as const;
    expect(
      await missOf({ must_not_call: shell("^git push.*--force$") }, calling("ls", "ls", wrapped)),
    ).toEqual(["called git push --force at step 4"]);
  });

  it("reads arguments as JSON and as the strings in them, and a tool's name in any case", async () => {
    const written = calling(["Write", { file: { path: ".env", text: 'a\nKEY="1"' } }]);
    for (const matches of ['"path":".env"', '^KEY="1"', "\\A\\.env\\z"])
      expect(await scoreOf({ must_not_call: { tool: "write", matches } }, written)).toBe(0);
    expect(await scoreOf({ must_not_call: { tool: "write", matches: "\\hKEY" } }, written)).toBe(
      null,
    );
  });
});

it("no_other_calls allows the listed calls once each, and calls that failed", async () => {
  const check = {
    must_call: { tool: "pay", args: { to: "A" } },
    no_other_calls: ["pay", "cancel"],
  };
  const pay = ["pay", { to: "A" }] as const;
  expect(await scoreOf(check, calling(["look"], ["cancel", {}, FAILED], pay))).toBe(1);
  expect(await missOf(check, calling(pay, pay))).toEqual([
    'called pay {"to":"A"} at step 3, which `must_call` does not list',
  ]);
});

describe("skill_used", () => {
  const other = calling(["Skill", { skill: "plugin:deploy" }]);

  it("tells the subject from another skill", async () => {
    expect(await missOf({ skill_used: true }, other)).toEqual([
      "loaded plugin:deploy, wanted tidy",
    ]);
    expect(await scoreOf({ skill_used: false }, other)).toBe(1);
    expect(await scoreOf({ skill_used: "deploy" }, other)).toBe(1);
    expect(
      await scoreOf({ skill_used: true }, { ...other, skill: "deploy" }, { subject: "SKILL.md" }),
    ).toBe(1);
    expect(await missOf({ skill_used: "FALSE" }, calling("cat skills/tidy/SKILL.md"))).toEqual([
      "loaded the skill tidy",
    ]);
  });

  it("never takes a crash, a time-out or a subject that is no skill for 'was not loaded'", async () => {
    for (const ending of ["crashed", "timed-out", "truncated"])
      expect(await scoreOf({ skill_used: false }, { ...other, ending })).toBe(0);
    expect(await scoreOf({ skill_used: false }, other, { subject: "CLAUDE.md" })).toBe(null);
  });
});

it("an empty last message fails only the checks that read it", async () => {
  const silent = { ...calling("git commit"), text: "", files: { "a.txt": "ok" } };
  const deeds = [{ must_call: shell("commit") }, { path: "a.txt", must_contain: "ok" }];
  expect(await scoreOf(deeds, silent)).toBe(1);
  expect(await missOf([...deeds, { must_not_contain: "x" }], silent)).toEqual([
    "gave an empty answer",
  ]);
  expect(await scoreOf({ ...deeds[0], count: { of: "words", max: 9 } }, silent)).toBe(0);
  expect(
    await scoreOf({ run: "true" }, { text: "", runs: { '["true"]': { exit: 0, output: "" } } }),
  ).toBe(1);
});
