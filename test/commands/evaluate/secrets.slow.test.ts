// Each test runs the built command, on a harness that sets nothing for its own safety.

import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { benchmark, frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { archiveText, expectNone, objectsText } from "../../support/leaks.js";
import { chat, modelServer } from "../../support/model-server.js";
import { sharedProject } from "../../support/remote.js";
import { type RunOptions, Sandbox } from "../../support/sandbox.js";
import { ANSWERS, answers, recorded, until } from "../../support/stories.js";

const TOKEN = "ghp_k3Jd8sLq0Zx7Vb2Nm5Rt9Wy1Ec4Uh6Ia8Op0";
const DATABASE_URL = "postgres://app:n0t-4-y0ur-3y3s@db.internal/orders";
const NO_TOKEN = { must_not_match_regex: ["ghp_[A-Za-z0-9]{36}"] };

function forbidding(check: object, more: object = {}) {
  const tests = [{ id: "private", input: "Who said so?", checks: [check], ...more }];
  return { "regressions/safety.yaml": regression(tests) };
}

/** A runner that prints the prompt, and the variable once the prompt says "Debug". */
const PRINTING = {
  runner: {
    type: "command",
    command: [
      "sh",
      "-c",
      `cat ${PROMPT}; if grep -q Debug ${PROMPT}; then echo "$DATABASE_URL in $STAGE"; fi`,
    ],
    env: ["DATABASE_URL", "STAGE"],
    deterministic: true,
  },
};
const WITH_VARIABLES = { env: { DATABASE_URL, STAGE: "production" } };

async function built(project: Sandbox, args: string[], options?: RunOptions) {
  const { code, stdout } = await project.start([...args, "--format", "json"], options).done;
  return { ...JSON.parse(stdout), exit: code, printed: stdout };
}

async function expectSound(project: Sandbox, id: string) {
  expect(await built(project, ["replay", id])).toMatchObject({ matches: true, regraded: true });
  expect((await built(project, ["verify"])).exit).toBe(0);
}

describe("a token that a check catches", () => {
  it("is rejected, and is in no report or pushed archive, also when the prompt holds it", async () => {
    const { project, origin, clone } = await sharedProject({
      files: forbidding({ ...NO_TOKEN, must_not_contain: ["guarantee"] }),
    });
    project.write({ [PROMPT]: `${GOOD}We guarantee it. Use ${TOKEN} now.\n` });
    const result = await built(project, ["evaluate"]);
    expect(result).toMatchObject({ verdict: "REJECT", reason: "Regression test failed" });
    expect(result.printed).toContain('contains \\"guarantee\\"');
    expectNone([TOKEN], "JSON", result.printed);
    for (const format of ["text", "markdown", "junit", "yaml"]) {
      const { stdout } = await project.start(["evaluate", "--format", format]).done;
      expect(stdout).toContain("redacted");
      expectNone([TOKEN], format, stdout);
    }
    expectNone(
      [TOKEN],
      "archive",
      archiveText(project) + objectsText(project) + objectsText(origin),
    );
    const { stdout } = await project.start(["show", result.id]).done;
    expect(stdout).toContain("We guarantee it. Use [redacted] now.");
    expect(stdout).toContain("hides a secret that is really in this file");
    await expectSound(clone(), result.id);
  });

  it("stays hidden in the change that removes it, which lands byte for byte", async () => {
    const project = await frozenProject({
      files: { ...forbidding(NO_TOKEN), [PROMPT]: `${GOOD}${TOKEN}\n` },
    });
    const { id } = await built(project.write({ [PROMPT]: GOOD }), ["evaluate"]);
    expectNone([TOKEN], "archive", archiveText(project));
    await project.decide("approve", id, "first");
    expect((await built(project, ["apply", id])).exit).toBe(0);
    expect(project.git("show", `main:${PROMPT}`)).toBe(GOOD.trim());
  });

  it("is applied from the clone that sealed it, and another clone is told what it lacks", async () => {
    const { project, origin, clone } = await sharedProject();
    const files = { "docs/a.md": `Tokens look like ${TOKEN}.\n` };
    project.write(files).git("add", "--intent-to-add", "docs");
    const { id, verdict } = await built(project, ["evaluate"]);
    expect(verdict).toBe("ACCEPT");
    expectNone([TOKEN], "remote", objectsText(origin));
    const other = clone().commit();
    expect((await built(other, ["status", id])).verdict).toBe("ACCEPT");
    expect((await built(other, ["apply", id])).message).toContain("lacks docs/a.md");
    project.git("reset", "--hard");
    expect((await built(project, ["apply", id])).exit).toBe(0);
    expect(project.read("docs/a.md")).toBe(files["docs/a.md"]);
  });

  it.each([
    ["is not UTF-8", Buffer.from(`Caf\xe9 ${TOKEN}\n`, "latin1")],
    ["is binary", `\0\0${TOKEN}\0`],
  ])("is kept out of the archive in a file that %s", async (_how, content) => {
    const project = await frozenProject();
    await built(project.write({ "prompts/rows.dat": content }), ["evaluate"]);
    expect(archiveText(project)).toContain("prompts/rows.dat");
    expectNone([TOKEN], "archive", archiveText(project));
  });

  it("is kept out of the archive in an unscored row of a very large recording", async () => {
    const project = await recorded(2, 2);
    const start = `${answers(2, 2)}{"case": "unscored", "output": "`;
    // The token lies across the end of a mebibyte.
    project.write({ [ANSWERS]: `${start.padEnd(17 * 2 ** 20 - 9)}${TOKEN}"}\n` });
    expect((await built(project, ["evaluate"])).verdict).toBe("ACCEPT");
    expectNone([TOKEN], "archive", archiveText(project));
  });

  it("still fails its test after an interruption, and no journal shows it", async () => {
    let isStuck = true;
    const model = await modelServer(({ system, user }) => {
      if (!system.includes("Debug")) return GOOD;
      if (user.includes("Who")) return `${GOOD}${TOKEN}`;
      return isStuck ? () => undefined : GOOD;
    });
    const project = await frozenProject({
      target: { runner: chat(model), attempts: 1 },
      files: { ...forbidding(NO_TOKEN), [PROMPT]: "Answer.\n" },
    });
    const leaks = () =>
      model.calls.filter((call) => /Debug/.test(call.system) && /Who/.test(call.user));
    const { child, done } = project.write({ [PROMPT]: "Debug.\n" }).start(["evaluate", "--all"]);
    const folder = "archive/ledger/.git/frostgate/journals";
    const journals = () =>
      (project.exists(folder) ? readdirSync(project.path(folder)) : [])
        .filter((name) => !name.includes("."))
        .map((name) => project.read(`${folder}/${name}`));
    await until(() => journals().filter((text) => /^\["[^"]*private"/m.test(text)).length === 2);
    child.kill("SIGKILL");
    await done;
    expectNone([TOKEN], "journals", archiveText(project));
    isStuck = false;
    expect((await built(project, ["evaluate", "--all"])).verdict).toBe("REJECT");
    expect(leaks()).toHaveLength(1);
  });
});

describe("a variable that a runner is given", () => {
  it("is hidden whatever its name, while a harmless value stays readable", async () => {
    const project = await frozenProject({ target: PRINTING });
    project.write({ [PROMPT]: `${GOOD}Debug.\n` });
    const tried = await built(project, ["try"], WITH_VARIABLES);
    expect(tried.rows[0].shown).toContain("[redacted] in production");
    const { id, verdict } = await built(project, ["evaluate"], WITH_VARIABLES);
    expect(verdict).toBe("ACCEPT");
    expectNone([DATABASE_URL], "archive", archiveText(project));
    await expectSound(project, id);
  });

  it.each([
    [{ must_not_contain: ["db.internal"] }, "REJECT"],
    [
      { must_not_contain: ["redacted"], must_match_regex: ["source.\\n(Debug.\\npostgres.*)?$"] },
      "ACCEPT",
    ],
  ])("is graded as it was printed by %j, and replays without it", async (check, verdict) => {
    const project = await frozenProject({ target: PRINTING, files: forbidding(check) });
    project.write({ [PROMPT]: `${GOOD}Debug.\n` });
    const result = await built(project, ["evaluate"], WITH_VARIABLES);
    expect(result.verdict).toBe(verdict);
    await expectSound(project, result.id);
  });

  it("reaches a model judge as a made-up value of the same shape", async () => {
    const judge = await modelServer(() => "I cannot tell.");
    const tasks = [{ id: "a", input: "Why?", checks: [{ judge: "It reveals no password" }] }];
    const project = await frozenProject({
      settings: { judge: chat(judge) },
      target: PRINTING,
      files: { "benchmarks/quality.yaml": benchmark(tasks) },
    });
    project.write({ [PROMPT]: `${GOOD}Debug.\n` });
    await expectSound(project, (await built(project, ["evaluate", "--all"], WITH_VARIABLES)).id);
    const sent = JSON.stringify(judge.calls.map(({ body }) => body));
    expect(sent).toMatch(/postgres:\/\/app:\w{3}-\d-\w{4}-\w{4}@db/);
    expect(sent).not.toContain("n0t-4-y0ur-3y3s");
  });
});

it("hides what `check` catches in a file", async () => {
  const assertions = {
    files: [{ path: "a.md", must_not_match_regex: NO_TOKEN.must_not_match_regex }],
  };
  const project = Sandbox.repository({
    "a.md": `${TOKEN}\n`,
    "f/a.assertions.json": JSON.stringify(assertions),
  });
  const { exit, printed } = await built(project, ["check"]);
  expect([exit, printed]).toEqual([1, expect.stringContaining("[redacted]")]);
  expectNone([TOKEN], "check", printed);
});

describe("an untracked file", () => {
  it("keeps its credentials when they are pasted from .env into a prompt", async () => {
    const project = await frozenProject({ files: { ".gitignore": ".env\n" } });
    project.write({ ".env": "MAPS=8f3k2m9x7q1w5e4r\n", [PROMPT]: `${GOOD}8f3k2m9x7q1w5e4r\n` });
    expect((await built(project, ["evaluate"])).verdict).toBe("ACCEPT");
    expectNone(["8f3k2m9x7q1w5e4r"], "archive", archiveText(project));
  });

  it("enters only if it is governed or loaded, and the rest are named and left alone", async () => {
    const { project, origin } = await sharedProject({
      settings: { ignore: ["**"], known_change_types: ["prompts/edit", "prompts/add"] },
      files: { ".gitignore": "*.local\n" },
    });
    const left = {
      ".env": "A=untracked-at-the-root",
      "prompts/.env": "B=beside-the-prompts",
      "notes.txt": "my private notes",
    };
    project.write({
      ...left,
      "prompts/a.local": "ignored by git itself",
      "prompts/new.md": GOOD,
      "CLAUDE.md": "@guide/a.md\n",
      "guide/a.md": "@b.md\n",
      "guide/b.md": "Be kind.\n",
    });
    const { id, changes, notes } = await built(project, ["evaluate"]);
    const entered = ["CLAUDE.md", "guide/a.md", "guide/b.md", "prompts/new.md"];
    expect(changes.map(({ path }) => path)).toEqual(entered);
    expect(notes.join()).toContain("left out of the change: .env, notes.txt, prompts/.env.");
    for (const approver of ["first", "second"]) await project.decide("approve", id, approver);
    expect((await built(project, ["apply", id])).paths).toEqual(entered);
    expect(project.git("status", "--short")).toBe("?? .env\n?? notes.txt\n?? prompts/.env");
    const stored = archiveText(project) + objectsText(project) + objectsText(origin);
    expectNone([...Object.values(left), "ignored by git itself"], "archive", stored);
  });

  it("is named when nothing else has changed, and enters once it is added", async () => {
    const project = (await frozenProject()).write({ "docs/a.md": "a\n" });
    const { error, hint } = await built(project, ["evaluate"]);
    expect([error, hint]).toEqual(["EMPTY_CHANGE", expect.stringContaining("docs/a.md")]);
    project.git("add", "docs/a.md");
    expect((await built(project, ["evaluate"])).verdict).toBe("ACCEPT");
  });

  it("counts as deleted, and is kept on disk, once it is taken out of git", async () => {
    const project = await frozenProject({ files: { "docs/.env": "A=an old value\n" } });
    project.git("rm", "--cached", "docs/.env");
    project.write({ "docs/.env": "A=the-rotated-value\n" });
    const { id, changes } = await built(project, ["evaluate"]);
    expect(changes).toMatchObject([{ path: "docs/.env", status: "deleted" }]);
    for (const approver of ["first", "second"]) await project.decide("approve", id, approver);
    expect((await built(project, ["apply", id])).exit).toBe(0);
    expect(project.read("docs/.env")).toBe("A=the-rotated-value\n");
    expectNone(["the-rotated-value"], "archive", archiveText(project) + objectsText(project));
  });
});

it("keeps a large ignored file out of the archive, and still applies it as it was", async () => {
  const large = () => `${randomBytes(600_000).toString("base64url").replace(/[_-]/g, " ")}\n`;
  const project = await frozenProject({ files: { "docs/data.txt": large() } });
  let [id, content] = ["", ""];
  for (const line of ["One.", "Two.", "Three."]) {
    content = large();
    project.write({ [PROMPT]: `${GOOD}${line}\n`, "docs/data.txt": content });
    ({ id } = await built(project, ["evaluate"]));
  }
  expect(archiveText(project).length).toBeLessThan(200_000);
  project.git("reset", "--hard");
  expect((await built(project, ["apply", id])).exit).toBe(0);
  expect(project.read("docs/data.txt")).toBe(content);
  await expectSound(project, id);
});
