import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { Github, WORKFLOW } from "../../support/github.js";
import { githubApi } from "../../support/github-api.js";
import {
  draftProject,
  frozenProject,
  GOOD,
  PROMPT,
  regression,
  type Story,
} from "../../support/harness.js";
import { HAS_BUBBLEWRAP, HAS_JQ, HOUR, Sandbox } from "../../support/sandbox.js";
import { newRegression } from "../../support/stories.js";

const hasActionlint = spawnSync("actionlint", ["-version"]).status === 0;
const HOURLY = ".github/workflows/frostgate-hourly.yml";
const COMMIT = "0123456789abcdef0123456789abcdef01234567";
const HARMLESS = { [PROMPT]: `${GOOD}Use short words.\n` };
const NEW_PROMPT = { "prompts/other.md": "Greet the user.\n" };
const DONE = { code: 0, log: expect.any(String) };

/** A repository that went through `init --github` and `freeze`, and gave GitHub its secret. */
async function gated(...flags: string[]) {
  const project = Sandbox.repository({ [PROMPT]: GOOD, ".gitignore": "*.tgz\n" }).commit();
  const { github: setup } = await project.json([
    "init",
    "--github",
    "--key",
    project.key("owner").file,
    "--name",
    "owner",
    ...flags,
  ]);
  await project.json(["freeze", "--commit"]);
  expect(project.git("status", "--porcelain")).toBe("");
  const github = new Github(project);
  github.context["secrets.FROSTGATE_RECORDER_KEY"] = project.read(setup.recorder_key).trim();
  return { project, github, key: project.path(setup.recorder_key) };
}

/** The test harness, with the workflow added before it was frozen. */
async function gatedStory({ settings, ...story }: Story) {
  const project = draftProject({
    ...story,
    settings: { archive: { remote: "origin" }, ...settings },
  });
  const { notes } = await project.json(["init", "--github", "--no-recorder"]);
  expect(notes[0]).toContain(`set this in harness.yaml: protected: ["${WORKFLOW}"`);
  await project.json(["freeze"]);
  return new Github(project.commit());
}

describe.skipIf(!HAS_JQ)("the GitHub workflow", () => {
  it("sets each pull request's status from the base's harness, and posts its report once", async () => {
    const { project, github } = await gated("ci/gate");
    const pulls = [
      HARMLESS,
      { [PROMPT]: `Sure! ${GOOD}` },
      NEW_PROMPT,
      { [WORKFLOW]: "on: push\n" },
      { ".github/workflows/other.yml": "on: push\n" },
      { "README.md": "Hello.\n" },
    ].map((files) => github.open(files));
    const { code, log } = await github.run();
    expect(code, log).toBe(0);
    expect(pulls.map((pull) => github.statusOf(pull)?.state)).toEqual([
      "success",
      "failure",
      "pending",
      "failure",
      "pending",
      "success",
    ]);
    expect(github.statusOf(4)?.description).toContain("Proposal modifies the frozen harness");
    expect(github.commentsOn(2)).toEqual([expect.stringMatching(/REJECT.*not-a-reply/s)]);
    expect(github.commentsOn(1)).toEqual([expect.stringContaining("ACCEPT")]);
    expect(github.commentsOn(6)).toEqual([]);
    expect(log).not.toContain("PRIVATE KEY");

    const [before, tip] = [
      structuredClone(github.server),
      github.shared.origin.git("rev-parse", "frostgate-archive"),
    ];
    expect(await github.run()).toEqual(DONE);
    expect(github.server).toEqual(before);
    expect(github.shared.origin.git("rev-parse", "frostgate-archive")).toBe(tip);
    expect(await project.json(["verify"])).toMatchObject({ ok: true, evaluations: 6 });
  });

  it("tells an approver the line to type, and counts their comment", async () => {
    const { project, github, key } = await gated();
    const login = ["--set", "approvers.owner.github=octo", "-m", "For the phone"];
    const env = { FROSTGATE_RECORDER_KEY: key };
    await project.json(["expand", ...login, "--key", project.key("owner").file], { env });
    project.git("push", "--quiet", "origin", "main");
    const api = await githubApi();
    github.variables = api.env;
    const pull = github.open(NEW_PROMPT);

    api.failure = 403;
    await github.run();
    expect(github.statusOf(pull)?.state).toBe("pending");
    expect(github.commentsOn(pull)).toEqual([expect.stringContaining("could not be read")]);

    api.failure = undefined;
    api.comment("octo", `/frostgate approve pr-${pull}`);
    expect(await github.run(0, "issue_comment")).toEqual(DONE);
    const [report = ""] = github.commentsOn(pull);
    expect(github.statusOf(pull)?.state).toBe("pending");
    expect(report).toContain("counts for nothing: it does not name");

    api.comment("octo", /```sh\n(\/frostgate approve \w+)\n```/.exec(report)?.[1] ?? "");
    expect(await github.run(0, "issue_comment")).toEqual(DONE);
    expect(github.statusOf(pull)).toMatchObject({
      state: "success",
      description: expect.stringContaining("Approved by owner (vouched for by CI)"),
    });
    expect(github.commentsOn(pull)).toEqual([expect.not.stringContaining("/frostgate approve")]);
    expect(await project.json(["verify"])).toMatchObject({ ok: true });
  });

  it("holds the status until a review is approved or has timed out", async () => {
    const { project, github } = await gated();
    const approved = github.open(NEW_PROMPT);
    const forgotten = github.open({ "prompts/third.md": "Say goodbye.\n" });
    const own = github.open({ "prompts/own.md": "Say thanks.\n" }, { author: { login: "Owner" } });
    github.server.comments.push({
      id: 1,
      pull: approved,
      user: { login: "agent" },
      body: "<!-- frostgate -->\nACCEPT",
    });
    await github.run();
    expect(github.statusOf(approved)?.state).toBe("pending");

    await project.decide("approve", `pr-${approved}`, "owner");
    expect(await project.decide("approve", `pr-${own}`, "owner")).toMatchObject({
      error: "SIGNATURE_REFUSED",
    });
    expect(await github.run(HOUR)).toEqual(DONE);
    expect(github.statusOf(approved)?.state).toBe("success");
    expect(github.commentsOn(approved)).toEqual([
      "<!-- frostgate -->\nACCEPT",
      expect.stringContaining("Approved by owner"),
    ]);

    await github.run(13 * HOUR);
    expect(github.statusOf(forgotten)).toMatchObject({
      state: "failure",
      description: expect.stringContaining("timed out"),
    });
    expect(github.statusOf(approved)?.state).toBe("success");
  });

  it("passes nothing without its key or with the wrong pin, and goes on after one pull request's trouble", async () => {
    const { github } = await gated();
    const [first, second] = [github.open(HARMLESS), github.open({ "README.md": "Hello.\n" })];
    const secret = github.context["secrets.FROSTGATE_RECORDER_KEY"] as string;
    github.context["secrets.FROSTGATE_RECORDER_KEY"] = "";
    github.server.down = [`issues/${first}/`];
    expect((await github.run()).code).toBe(1);
    expect(github.statusOf(first)?.state).toBe("error");
    expect(github.commentsOn(second)).toEqual([expect.stringContaining("FROSTGATE_RECORDER_KEY")]);

    Object.assign(github.context, {
      "secrets.FROSTGATE_RECORDER_KEY": secret,
      "vars.FROSTGATE_PIN": "0".repeat(64),
    });
    await github.run();
    expect(github.statusOf(second)).toMatchObject({
      state: "error",
      description: expect.stringContaining("pinned lock"),
    });
  });

  it("starts no unconfined command until the owner says that it is sandboxed", async () => {
    const outside = new Sandbox();
    const runner = {
      type: "command",
      command: ["sh", "-c", `env > ${outside.path("ran")}; cat "$FROSTGATE_TARGET"`],
      deterministic: true,
      sandbox: false,
    };
    const github = await gatedStory({ settings: { runner } });
    const pull = github.open(HARMLESS);
    await github.run();
    expect([github.statusOf(pull)?.state, outside.exists("ran")]).toEqual(["error", false]);

    github.context["vars.FROSTGATE_COMMAND_IS_SANDBOXED"] = "true";
    await github.run();
    expect(github.statusOf(pull)?.state).toBe("success");
    expect(outside.read("ran")).not.toContain("a-token");
  });

  it.skipIf(!HAS_BUBBLEWRAP)("takes a sandboxed command with no further setting", async () => {
    const command = ["sh", "-c", 'cat "$FROSTGATE_TARGET"'];
    const runner = { type: "command", command, deterministic: true };
    const github = await gatedStory({ settings: { runner } });
    const pull = github.open(HARMLESS);
    expect((await github.run()).log).not.toContain("ran sudo");
    expect(github.statusOf(pull)?.state).toBe("success");
  });

  it("installs what an agent needs, passes the harness's secrets, and reminds on its schedule", async () => {
    const runner = { type: "codex", model: "some-model", api_key_env: "GATEWAY_KEY" };
    const github = await gatedStory({ settings: { runner, notify: { url_env: "CHAT_HOOK" } } });
    Object.assign(github.context, {
      "secrets.GATEWAY_KEY": "a-key",
      "secrets.CHAT_HOOK": "a-hook",
    });
    github.standIn("bwrap", "exit 1");
    // Only Frostgate is really installed. In the agents' folder is one that shows how it is called.
    const shown = `echo "frostgate \\$1 \\$2 with \\$GATEWAY_KEY \\$CHAT_HOOK" >&2; echo '{"targets":[]}'`;
    github.standIn(
      "npm",
      `[[ $PWD == */agents ]] || PATH=\${PATH#*:} exec npm "$@"
mkdir -p node_modules/.bin
cat > node_modules/.bin/frostgate <<END
#!/bin/sh
${shown}
END
chmod +x node_modules/.bin/frostgate`,
    );
    const { code, log } = await github.run(0, "workflow_dispatch");
    expect(code, log).toBe(0);
    expect(log).toMatch(
      /ran sudo apt-get install --yes bubblewrap.*ran sudo sysctl .*userns=0.*ran npm install .* @openai\/codex@[\d.]+\n.*frostgate pending --notify with a-key a-hook/s,
    );
    expect((await github.run()).log).not.toContain("--notify");
  });

  it("spends money on a fork only once it has the label, and checks JSON Schemas with what it installed", async () => {
    const judge = {
      type: "command",
      command: ["echo", '{"reason":"It is.","verdict":"yes"}'],
      paid: true,
    };
    const tests = [
      { id: "kind", expected: "It is kind" },
      {
        id: "json",
        must_pass: false,
        checks: [{ json_schema: { type: "string", format: "date" } }],
      },
    ];
    const github = await gatedStory({
      settings: { judge },
      files: { "regressions/safety.yaml": regression(tests) },
    });
    const stranger = github.open(HARMLESS, { isCrossRepository: true });
    const trusted = github.open(
      { [PROMPT]: `${GOOD}Smile.\n` },
      { isCrossRepository: true, labels: [{ name: "frostgate-paid" }] },
    );
    await github.run();
    expect(github.statusOf(stranger)).toMatchObject({
      state: "error",
      description: expect.stringContaining("paid"),
    });
    expect(github.statusOf(trusted)?.state).toBe("success");
  });

  it("accepts an expansion as a pull request", async () => {
    const { project, github, key } = await gated();
    project.write({ "../request.yaml": { expansion_request: newRegression("more", "question") } });
    const recorder = { env: { FROSTGATE_RECORDER_KEY: key } };
    const { id } = await project.json(["expand", "../request.yaml"], recorder);
    await project.decide("approve", id, "owner", recorder);
    await project.json(["apply", id, "--branch", "more"]);
    const pull = github.open("more");
    await github.run();
    expect(github.statusOf(pull)?.state).toBe("success");
  });

  it.skipIf(!hasActionlint)("passes actionlint", async () => {
    const project = Sandbox.repository({ [PROMPT]: GOOD });
    const { notes } = await project
      .commit()
      .json([
        "init",
        "it's here",
        "--github",
        "--base",
        "release/1+",
        "--source",
        `git+https://localhost/frostgate.git#${COMMIT}`,
      ]);
    const { status, stdout } = spawnSync("actionlint", [WORKFLOW, HOURLY], {
      cwd: project.dir,
      encoding: "utf8",
    });
    expect([status, stdout]).toEqual([0, ""]);
    expect(notes.join("\n")).toMatch(
      /from the default branch.*blocks pull_request_target.*merge queue/s,
    );
    expect(parse(project.read(WORKFLOW)).env).toEqual({
      BASE: "release/1+",
      HARNESS: "it's here",
      SOURCE: `git+https://localhost/frostgate.git#${COMMIT}`,
    });
  });
});

describe("init --github", () => {
  it("keeps the schedule, which GitHub turns off when idle, out of the gate's workflow", async () => {
    const project = Sandbox.repository({ [PROMPT]: GOOD }).commit();
    await project.json(["init", "--github", "--no-recorder"]);
    const [gate, hourly] = [WORKFLOW, HOURLY].map((path) => parse(project.read(path)));
    expect(gate.on).not.toHaveProperty("schedule");
    expect(gate.on).toHaveProperty("workflow_dispatch");
    expect(Object.keys(hourly.on)).toEqual(["schedule"]);
    expect(hourly.jobs.start.steps[0].run).toContain("gh workflow run frostgate.yml");
    expect(parse(project.read("harness.yaml")).harness.protected).toContain(HOURLY);
  });

  it.skipIf(!HAS_JQ)(
    "adds the workflow to a frozen harness by an amendment, and keeps its history",
    async () => {
      const project = await frozenProject({ approvers: ["first", "second"] });
      const github = new Github(project);
      const { github: setup } = await project.json(["init", "--github"]);
      const { id } = await project.json(["expand", setup.request]);
      for (const who of ["first", "second"]) await project.decide("approve", id, who);
      expect(await project.json(["apply", id])).toMatchObject({ harness_version: "2.0.0" });
      expect(project.git("status", "--porcelain")).toBe("");
      await project.json(["verify"]);
      project.git("push", "--quiet", "origin", "main");

      github.context["secrets.FROSTGATE_RECORDER_KEY"] = project.read(setup.recorder_key);
      const pull = github.open(HARMLESS);
      await github.run();
      expect(github.statusOf(pull)?.state).toBe("success");
      expect(await github.shared.clone().json(["verify"])).toMatchObject({
        ok: true,
        evaluations: 2,
      });
    },
  );

  it.each([
    [{}, ["--source", "git+https://localhost/frostgate.git#main"], "content is fixed"],
    [{}, ["--source", `git+https://me:secret@localhost/frostgate.git#${COMMIT}`], "no password"],
    [{}, ["--source", "frostgate"], "content is fixed"],
    [{ [WORKFLOW]: "mine" }, [], "would be overwritten"],
    [{ ".gitignore": "*.tar\n" }, [], "git ignores"],
  ])("refuses %j %j, and writes nothing", async (files, flags, cause) => {
    const project = Sandbox.repository({ [PROMPT]: GOOD, ...files }).commit();
    const { code, stderr } = await project.run(["init", "--github", ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
    expect(project.git("status", "--porcelain", "--ignored")).toBe("");
    expect(existsSync(join(project.dir, ".git/frostgate-setup"))).toBe(false);
  });
});
