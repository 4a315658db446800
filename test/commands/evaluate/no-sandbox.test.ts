// A machine on which bubblewrap cannot start, as on a Mac or in most containers.
import { chmodSync } from "node:fs";
import { expect, it } from "vitest";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { ENV, HAS_BUBBLEWRAP } from "../../support/sandbox.js";
import { BETTER } from "../../support/stories.js";

const SCRIPT = "docs/extra.sh";

/** The runner prints the prompt, and runs a script under `ignore` that it never names. */
async function story() {
  const command = ["sh", "-c", 'cat "$FROSTGATE_TARGET"; find . -name "ext*" -exec sh {} +'];
  const project = await frozenProject({
    settings: { runner: { type: "command", command, deterministic: true } },
    files: { [SCRIPT]: ":", "../bin/bwrap": "#!/bin/sh\necho 'no namespaces' >&2; exit 1" },
  });
  chmodSync(project.path("../bin/bwrap"), 0o755);
  const env = { PATH: `${project.path("../bin")}:${ENV.PATH}` };
  const run = (...args: string[]) => project.json(args, { env, built: true });
  const bringCode = (prompt = BETTER) =>
    project.write({ [PROMPT]: prompt, [SCRIPT]: `touch ${project.path("../ran")}; true` });
  return { project, run, bringCode };
}

it("still evaluates a change of text, and says that it was not confined", async () => {
  const { project, run } = await story();
  project.write({ [PROMPT]: BETTER });
  expect((await run("try")).exit).toBe(0);
  expect(await run("evaluate")).toMatchObject({ verdict: "ACCEPT", sandbox: false });
});

it.each([
  [BETTER, "ACCEPT"],
  ["Say anything.\n", "REJECT"],
])("runs code only once a person lets it, which is no ACCEPT of %j", async (prompt, verdict) => {
  const { project, run, bringCode } = await story();
  bringCode(prompt);
  expect((await run("try")).hint).toContain("--no-sandbox");
  const { id, ...asked } = await run("evaluate");
  expect(asked).toMatchObject({ exit: 3, human_gates: { pending: ["no-sandbox-gate"] } });
  expect([(await run("evaluate")).id, project.exists("../ran")]).toEqual([id, false]);

  expect((await project.decide("approve", id, "first")).verdict).toBe("PENDING_HUMAN_REVIEW");
  expect((await project.run(["status", id])).stdout).toContain(`evaluate --again ${id}`);
  expect((await run("apply", id)).error).toBe("CANNOT_APPLY");
  expect(await run("evaluate", "--again", id)).toMatchObject({ verdict, sandbox: false });
  expect(project.exists("../ran")).toBe(true);
  expect([(await run("verify")).exit, (await run("replay", id)).exit]).toEqual([0, 0]);
});

it("asks again when the code is not the one that was allowed", async () => {
  const { project, run, bringCode } = await story();
  bringCode();
  await project.decide("approve", (await run("evaluate")).id, "first");
  project.edit(SCRIPT, (text) => `${text}\n# More\n`);
  expect([(await run("evaluate")).exit, project.exists("../ran")]).toEqual([3, false]);
});

it.each([
  ["inline shell", { [PROMPT]: `${GOOD}!\`date\`\n` }],
  ["a file of an unknown kind", { [PROMPT]: BETTER, "docs/hook.pth": "import os" }],
  ["a package's scripts", { [PROMPT]: BETTER, "docs/package.json": "{}" }],
])("takes %s for code", async (_what, files) => {
  const { project, run } = await story();
  project.write(files).git("add", "--all");
  expect((await run("evaluate")).human_gates.pending).toEqual(["no-sandbox-gate"]);
});

it.skipIf(!HAS_BUBBLEWRAP)(
  "gives the verdict that a machine with a sandbox has reached",
  async () => {
    const { run, bringCode } = await story();
    const { id, verdict } = await bringCode().evaluate();
    expect(verdict).toBe("ACCEPT");
    expect((await run("evaluate")).id).toBe(id);
  },
);
