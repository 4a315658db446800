import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { git, tryGit, updateRef } from "../../../src/platform/git/git.js";
import { draftProject, frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { Sandbox } from "../../support/sandbox.js";
import { BETTER } from "../../support/stories.js";

const HAS_LFS = spawnSync("git", ["lfs", "version"]).status === 0;

describe("running git", () => {
  it("keeps the user's environment, and runs none of the repository's hooks", async () => {
    const project = Sandbox.repository({
      ".git/hooks/reference-transaction": "#!/bin/sh\ntouch ran\n",
    });
    const commit = project.commit().git("rev-parse", "HEAD");
    chmodSync(project.path(".git/hooks/reference-transaction"), 0o755);
    await updateRef(project.dir, "refs/heads/new", commit, { from: null });
    await expect(updateRef(project.dir, "refs/heads/new", commit, { from: null })).rejects.toThrow(
      /already exists/,
    );
    expect(project.exists("ran")).toBe(false);

    const env = {
      GIT_SSH_COMMAND: "ssh -v",
      GIT_CONFIG_PARAMETERS: "'http.proxy=one'",
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: "http.extraHeader",
      GIT_CONFIG_VALUE_0: "two",
    };
    const settings = await git(project.dir, ["config", "--get-regexp", "^http"], { env });
    expect(settings).toMatch(/proxy one/);
    expect(settings).toMatch(/extraheader two/);
  });

  it("returns a failure's code, takes empty input, and says when git is missing", async () => {
    const { dir } = Sandbox.repository();
    expect(await tryGit(dir, ["config", "no.such"])).toMatchObject({ code: 1, stderr: "" });
    expect(await git(dir, ["hash-object", "--stdin"], { input: "" })).toMatch(/^e69de29/);
    await expect(git(dir, ["status"], { env: { PATH: dir } })).rejects.toThrow("Cannot run git");
    const signal = AbortSignal.abort();
    await expect(git(dir, ["status"], { signal })).rejects.toMatchObject({ name: "AbortError" });
  });
});

it("signs the commits of freeze and apply when commit.gpgsign is set", async () => {
  const project = draftProject();
  const key = project.key("first");
  project.write({ "../signers": `* ${key.public}\n` });
  for (const setting of Object.entries({
    "commit.gpgsign": "true",
    "gpg.format": "ssh",
    "gpg.ssh.allowedSignersFile": project.path("../signers"),
    "user.signingKey": key.file,
  }))
    project.git("config", ...setting);
  await project.json(["freeze", "--commit"]);
  const { id } = await project
    .commit()
    .write({ [PROMPT]: BETTER })
    .evaluate();

  project.git("config", "user.signingKey", project.path("../lost.key"));
  expect(await project.json(["apply", id])).toMatchObject({
    exit: 2,
    hint: expect.stringContaining("commit.gpgsign"),
  });
  project.git("config", "user.signingKey", key.file);
  await project.json(["apply", id]);
  expect(project.git("log", "--format=%G?")).toBe("G\nG\nG");
});

describe.skipIf(!HAS_LFS)("a file in Git LFS", () => {
  async function tracking(pattern: string) {
    const project = await frozenProject({ files: { "docs/logo.bin": "old\n" } });
    project.git("lfs", "install", "--local", "--skip-repo");
    project.git("lfs", "track", pattern);
    project.git("add", "--renormalize", ".");
    return project.commit();
  }

  it("is refused if it is governed, with steps that get its content scored", async () => {
    const project = await tracking("prompts/**");
    project.branch("stored", { [PROMPT]: BETTER });
    const refusal = {
      exit: 2,
      message: expect.stringContaining(`Git LFS holds the content of ${PROMPT}`),
    };
    expect(await project.evaluate("--head", "stored")).toMatchObject(refusal);
    const { hint, ...refused } = await project.write({ [PROMPT]: BETTER }).evaluate();
    expect(refused).toMatchObject(refusal);

    const [line, command] = [...hint.matchAll(/`([^`]+)`/g)].map(([, code]) => code);
    project.git("checkout", "--quiet", "-b", "plain");
    project
      .edit(".gitattributes", (text) => `${text}${line}\n`)
      .git(...command.split(" ").slice(1));
    const { id, benchmarks } = await project.commit().evaluate();
    expect(benchmarks.quality).toMatchObject({ passed: 2, failed: 0 });
    await project.decide("approve", id, "first");
    project.git("checkout", "--quiet", "main");
    expect((await project.json(["apply", id])).exit).toBe(0);
    expect([project.read(PROMPT), project.git("status", "--porcelain")]).toEqual([BETTER, ""]);
  });

  it("lands as a pointer if it is ignored, and leaves its content in a clean tree", async () => {
    const project = await tracking("*.bin");
    const expectApplied = async (content: string, ...args: string[]) => {
      await project.json(["apply", (await project.evaluate(...args)).id]);
      expect(project.git("show", "main:docs/logo.bin")).toMatch(/^version .*\noid sha256:/);
      expect(project.git("status", "--porcelain")).toBe("");
      expect(project.read("docs/logo.bin")).toBe(content);
      expect(project.write({ "docs/logo.bin": null }).git("checkout", "docs")).toBe("");
      expect(project.read("docs/logo.bin")).toBe(content);
    };
    project.write({ "docs/logo.bin": "from the tree\n", [PROMPT]: BETTER });
    await expectApplied("from the tree\n");
    project.branch("logo", { "docs/logo.bin": "from a branch\n", [PROMPT]: `${GOOD}More.\n` });
    await expectApplied("from a branch\n", "--head", "logo");
  });
});
