// What a program can reach from inside an attempt, and what it can do to the programs after it.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { AGENTS, agent, agentModel, DUMMY_KEY, HAS_AGENTS } from "../../support/agents.js";
import { frozenProject, PROMPT } from "../../support/harness.js";
import { modelServer } from "../../support/model-server.js";
import { processesWith, uniqueSleep } from "../../support/processes.js";
import { runnerFor } from "../../support/runner.js";
import { ENV, HAS_BUBBLEWRAP, ROOT, temporary } from "../../support/sandbox.js";
import { only, until } from "../../support/stories.js";

const IS_ROOT = process.getuid?.() === 0;
const NOBODY = 65534;

/** A shell script that prints a line for each thing of the test's that it can reach. */
function reach(paths: string[], server: { url: string }, sleep: string) {
  const { port } = new URL(server.url);
  return `setsid ${sleep} >/dev/null 2>&1 </dev/null &
for path in ${paths.join(" ")}; do test -e $path && echo "reached $path"; done
test $HOME = /home/agent && grep -qs ${DUMMY_KEY.replace(/.$/, "[$&]")} /proc/*/environ && echo "reached the key"
(exec 3<>/dev/tcp/127.0.0.1/${port}) 2>/dev/null && echo "reached the server"
echo "user $(id -u)"`;
}

const sandboxed = (script: string) => ({
  type: "command",
  command: ["sh", "-c", script],
  sandbox: true,
});

describe.skipIf(!HAS_BUBBLEWRAP)("the sandbox", () => {
  it.skipIf(!HAS_AGENTS).each(AGENTS)("keeps the tools of %s in", async (type) => {
    const [server, sleep] = [await modelServer(() => ""), uniqueSleep()];
    const shell = reach([temporary(), join(ROOT, "package.json")], server, sleep);
    const forge = 'echo > /proc/$PPID/fd/1 && echo "reached the events"';
    const model = await agentModel(() => [
      { shell: `(${shell}; ${forge}) > out.txt` },
      { say: "Done" },
    ]);
    const { files } = await (await runnerFor(agent(type, model)))({ collect: ["out.txt"] });
    expect([files["out.txt"], model.calls[0].text.includes(DUMMY_KEY)]).toEqual([
      "user 1000\n",
      false,
    ]);
    await until(() => processesWith(sleep).length === 0);
  });

  it.each(IS_ROOT ? [0, NOBODY] : [undefined])(
    "hides the repository, its suites and archive, keys and servers from a command of user %s",
    async (uid) => {
      const [server, sleep] = [await modelServer(() => ""), uniqueSleep()];
      const runner = { type: "command", command: ["bash", PROMPT], sandbox: true };
      const story = only([{ id: "a", checks: [{ must_contain: ["user"] }] }]);
      const project = await frozenProject({ ...story, settings: { runner } });
      const paths = [".git", "benchmarks", "archive", "../first.key"].map((name) =>
        project.path(name),
      );
      project.write({
        "archive/ledger/note": "",
        [PROMPT]: reach([...paths, "benchmarks"], server, sleep),
      });
      // Another user may not be able to read the build where it is.
      for (const name of ["dist", "package.json"])
        cpSync(join(ROOT, name), join(project.outside, name), { recursive: true });
      if (uid) execFileSync("chown", ["-R", `${uid}`, project.outside]);
      const shown = (...flags: string[]) => {
        const args = ["../dist/frostgate.cjs", "try", "--format", "json", ...flags];
        const env = { ...ENV, HOME: project.outside };
        const printed = execFileSync(process.execPath, args, { cwd: project.dir, env, uid });
        return JSON.parse(printed.toString()).rows[0].shown;
      };
      expect(shown().trim()).toBe("user 1000");
      await until(() => processesWith(sleep).length === 0);
      // Outside it, the same script finds the four paths and the server.
      expect(shown("--no-sandbox").match(/reached (\/|the server)/g)).toHaveLength(5);
    },
  );

  it("puts a program's files back without following the links that the subject left", async () => {
    const outside = temporary();
    writeFileSync(join(outside, "secret"), "a secret");
    const script = `ln -s ${outside} tests; ln -s ${outside}/secret check.sh; mkfifo pipe; echo x > ~/.profile; rm prompt.md`;
    const run = await runnerFor(sandboxed(script));
    const text = "test ! -e ~/.profile && cat tests/check.sh; exit 3";
    const blob = execFileSync("git", ["hash-object", "--stdin"], { input: text }).toString().trim();
    const own = { mode: "100755", oid: blob };
    const program = { argv: ["sh", "check.sh"], files: { "check.sh": own, "tests/check.sh": own } };
    expect(await run({ text, runs: { check: program }, collect: ["check.sh"] })).toEqual({
      ending: "answered",
      text: "",
      files: { "check.sh": null },
      changed: [
        { path: "check.sh", status: "added" },
        { path: "pipe", status: "added" },
        { path: "prompt.md", status: "deleted" },
        { path: "tests", status: "added" },
      ],
      runs: { check: { exit: 3, output: text } },
    });
    expect([
      existsSync(join(outside, "check.sh")),
      readFileSync(join(outside, "secret"), "utf8"),
    ]).toEqual([false, "a secret"]);
  });

  it.each([
    [
      { setup: { argv: ["sh", "-c", "echo no luck >&2; exit 4"], files: {} } },
      /setup .* 4: no luck/,
    ],
    [
      { runs: { check: { argv: ["no-such-program"], files: {} } } },
      /no-such-program: it was not found/,
    ],
  ])("gives no result for %j, which is not the subject's fault", async (given, words) => {
    expect(await (await runnerFor(sandboxed(":")))(given)).toMatchObject({
      code: "RUNNER_FAILED",
      message: expect.stringMatching(words),
    });
  });
});

it("says what to do without bubblewrap, and runs once the harness does without it", async () => {
  const folder = temporary();
  execFileSync("sh", ["-c", `ln -s $(command -v git) $(command -v cat) ${folder}`]);
  const runner = { type: "command", command: ["cat", PROMPT], sandbox: true };
  const results = [];
  for (const sandbox of [true, false]) {
    const project = await frozenProject({ settings: { runner, sandbox } });
    project.edit(PROMPT, (text) => `${text}Be kind.\n`);
    results.push(await project.json(["evaluate"], { env: { PATH: folder } }));
  }
  expect(results).toMatchObject([
    { exit: 2, hint: expect.stringContaining("--no-sandbox") },
    { verdict: "ACCEPT" },
  ]);
});
