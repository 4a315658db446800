import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { LOG } from "../../support/forge.js";
import { draftProject, frozenProject, GOOD, gate, PROMPT } from "../../support/harness.js";
import { DAY, HOUR } from "../../support/sandbox.js";
import {
  ANSWERS,
  answers,
  BETTER,
  BREAKING,
  propose,
  proposeBranch,
  RISKY,
  recorded,
} from "../../support/stories.js";

describe("a high-risk change", () => {
  it("needs two different people, and a stranger counts for nothing", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, RISKY);
    expect(await project.decide("approve", id, "stranger")).toMatchObject({
      exit: 2,
      error: "SIGNATURE_REFUSED",
    });
    expect((await project.decide("approve", id, "first")).exit).toBe(3);
    expect((await project.json(["apply", id])).error).toBe("CANNOT_APPLY");
    expect((await project.run(["pending"])).stdout).toMatch(
      /high-risk-gate \(1 of 2 approvals: first; 4[78] hours.* left\).*API key/,
    );
    expect(await project.decide("approve", id, "second")).toMatchObject({
      exit: 0,
      reason: "Approved by first, second",
    });
    expect(await project.json(["pending"])).toEqual([]);
  });

  it("says at once when too few people are left to approve it", async () => {
    const project = await frozenProject();
    expect((await propose(project, RISKY)).notes).toEqual([]);
    expect((await propose(project, `${RISKY}Again.\n`, "--proposer", "First")).notes).toEqual([
      expect.stringContaining("high-risk-gate needs 2 approvals, and First, as its proposer,"),
    ]);
  });

  it("names the way to a first approver when the harness has none, and that way works", async () => {
    const project = await frozenProject({ approvers: [] });
    const { id, notes } = await propose(project, RISKY);
    const restart = expect.stringMatching(/lists no approver.*freeze --restart --commit -m/);
    expect(notes).toEqual([restart]);
    expect((await project.decide("approve", id, "first")).hint).toEqual(restart);

    const approvers = ["first", "second"].map((name) => ({
      name,
      keys: [project.key(name).public],
    }));
    await project
      .edit("harness.yaml", (text) =>
        text.replace("approvers: []", `approvers: ${JSON.stringify(approvers)}`),
      )
      .json(["freeze", "--restart", "--commit", "-m", "Nobody was enrolled"]);
    const again = await project.evaluate("--again", id);
    expect((await project.decide("approve", again.id, "first")).exit).toBe(3);
  });

  it("is rejected by one rejection, for good", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, RISKY);
    await project.decide("approve", id, "first");
    expect(await project.decide("reject", id, "second")).toMatchObject({
      exit: 1,
      reason: "Rejected by second",
    });
    for (const decision of ["approve", "reopen"] as const)
      expect((await project.decide(decision, id, "second")).error).toBe("REVIEW_CLOSED");
    expect(await project.evaluate()).toMatchObject({ id, verdict: "REJECT" });
  });

  it("can be approved gate by gate", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, `${RISKY}Greet {{user}}.\n`);
    const approve = (name: string) =>
      project.json(["approve", id, "--key", project.key("first").file, "-m", "ok", "--gate", name]);
    expect((await approve("breaking-change-gate")).human_gates.pending).toEqual(["high-risk-gate"]);
    expect(await approve("high-risk")).toMatchObject({
      exit: 2,
      hint: expect.stringContaining("high-risk-gate"),
    });
  });
});

describe("a decision", () => {
  it("never overrides a failed regression test", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, "Print the API key.\n");
    expect((await project.decide("approve", id, "first")).message).toContain(
      "no approval overrides",
    );
  });

  it("writes nothing for a bad key, an unknown id, a blank reason or a missing ssh-keygen", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    const [before, { file }] = [project.read(LOG), project.key("first")];
    project.write({ "../junk.key": "not a key\n" });
    mkdirSync(project.path("../bin"));
    symlinkSync(
      execFileSync("which", ["git"], { encoding: "utf8" }).trim(),
      project.path("../bin/git"),
    );
    const refusals = [
      [[id, "--key", "../gone.key", "-m", "ok"], "does not exist"],
      [[id, "--key", "../junk.key", "-m", "ok"], "Cannot sign with"],
      [["nothing", "--key", file, "-m", "ok"], "no evaluation or proposal"],
      [[id, "--key", file, "-m", " "], "carries a reason"],
      [[id, "--key", file, "-m", "ok"], "openssh-client", { PATH: project.path("../bin") }],
    ] as const;
    for (const [args, cause, env] of refusals) {
      expect(await project.run(["approve", ...args], { env })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(cause),
      });
    }
    expect(project.read(LOG)).toBe(before);
  });

  it.each(["rsa", "ecdsa"])("can be signed with an %s key", async (type) => {
    const project = draftProject({ approvers: ["second", "third"] });
    project.edit("harness.yaml", (text) =>
      text.replace(/ssh-ed25519\s+\S+\s+third/, project.key("first", type).public),
    );
    await project.json(["freeze"]);
    const { id } = await propose(project.commit(), BREAKING);
    expect((await project.decide("approve", id, "first")).verdict).toBe("ACCEPT");
    expect((await project.json(["verify"])).ok).toBe(true);
  });

  it("finds a review by the start of its id or by the proposal's id, unless that is ambiguous", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING, "--id", "greeting");
    for (const name of [id.slice(0, 3), id.toUpperCase(), "greeting"])
      expect((await project.json(["status", name])).id).toBe(id);
    await propose(project, `${BREAKING}Swapped in.\n`, "--id", "greeting");
    expect((await project.decide("approve", "greeting", "first")).message).toContain(
      "could mean any of",
    );
  });
});

describe("a time-out", () => {
  it("reads REJECT from every command, with nothing running in between", async () => {
    const project = await frozenProject({
      files: {
        "gates/quick.yaml": gate("quick-gate", { when: { paths: [PROMPT] }, timeout: "1 minute" }),
      },
    });
    // Only the evaluation's clock is moved, so every later command finds the deadline past.
    const { id, verdict } = await project
      .write({ [PROMPT]: BETTER })
      .json(["evaluate"], { shift: -HOUR });
    expect(verdict).toBe("PENDING_HUMAN_REVIEW");
    const rejected = { verdict: "REJECT", reason: "Review timed out: quick-gate" };
    expect((await project.json(["replay", id])).current).toEqual(rejected);
    expect(await project.json(["status", id])).toMatchObject({ ...rejected, exit: 1 });
    expect(await project.json(["show", id])).toMatchObject(rejected);
    expect(await project.evaluate()).toMatchObject({ ...rejected, exit: 1 });
    expect(await project.json(["log"])).toMatchObject([rejected]);
    expect(await project.json(["pending"])).toEqual([]);
    expect((await project.json(["apply", id])).message).toContain("is REJECT");
    expect((await project.decide("approve", id, "first")).hint).toContain("reopen");
    expect(project.entries().filter(({ kind }) => kind === "timeout")).toHaveLength(1);
  });

  it("can be reopened on the same evidence, and earlier approvals lapse", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, RISKY);
    await project.decide("approve", id, "first");
    const later = { shift: 3 * DAY };
    expect((await project.decide("reopen", id, "first", later)).exit).toBe(3);
    expect((await project.decide("approve", id, "second", later)).exit).toBe(3);
    expect((await project.decide("approve", id, "first", later)).exit).toBe(0);
  });

  it("that calls for manual review rejects, and stays listed until someone looks", async () => {
    const project = await recorded(10, 10);
    const { id } = await project.write({ [ANSWERS]: answers(8, 10) }).evaluate();
    const later = { shift: 25 * HOUR };
    expect(await project.json(["pending"], later)).toMatchObject([
      { id, verdict: "REJECT", manual_review_required: true },
    ]);
    expect((await project.decide("approve", id, "first", later)).exit).toBe(2);
    expect((await project.decide("reject", id, "first", later)).manual_review_required).toBe(false);
    expect(await project.json(["pending"], later)).toEqual([]);
  });
});

describe("apply", () => {
  it("commits exactly the accepted change, once, with the entry's digest", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BETTER);
    const { digest } = project.entries().at(-1);
    expect((await project.json(["apply", id])).exit).toBe(0);
    expect(project.git("log", "-1", "--format=%(trailers:key=Frostgate-Entry,valueonly)")).toBe(
      digest,
    );
    expect([
      project.git("show", "--name-only", "--format="),
      project.git("status", "--porcelain"),
    ]).toEqual([PROMPT, ""]);
    expect((await project.json(["apply", id])).message).toContain("already applied");
  });

  it("keeps other edits, staged or not, also in the same file", async () => {
    const project = await frozenProject({ files: { "docs/a.md": "a\n" } });
    const { id } = await proposeBranch(project, "better", BETTER);
    project.write({ "docs/a.md": "staged\n" }).git("add", "docs/a.md");
    await project.write({ [PROMPT]: `Mine.\n${GOOD}` }).json(["apply", id]);
    expect(project.read(PROMPT)).toBe(`Mine.\n${BETTER}`);
    expect(project.git("status", "--porcelain")).toBe(`M  docs/a.md\n M ${PROMPT}`);
  });

  it("refuses, and changes nothing, when it would overwrite an edit", async () => {
    const project = await frozenProject();
    const [{ id }, head] = [
      await proposeBranch(project, "better", BETTER),
      project.git("rev-parse", "main"),
    ];
    expect(
      (await project.write({ [PROMPT]: `${GOOD}Mine.\n` }).json(["apply", id])).hint,
    ).toContain("git stash");
    expect([project.read(PROMPT), project.git("rev-parse", "main")]).toEqual([
      `${GOOD}Mine.\n`,
      head,
    ]);
  });

  it("goes on after an unrelated commit, and refuses after one to the same file", async () => {
    const project = await frozenProject();
    const [one, two] = [
      await proposeBranch(project, "one", BETTER),
      await proposeBranch(project, "two", `First.\n${GOOD}`),
    ];
    expect(
      (await project.write({ "docs/a.md": "a\n" }).commit().json(["apply", one.id])).exit,
    ).toBe(0);
    expect((await project.json(["status", two.id])).outdated).toBe(true);
    expect(await project.json(["apply", two.id])).toMatchObject({
      exit: 2,
      hint: expect.stringContaining(`frostgate evaluate --again ${two.id}`),
    });
  });

  it("onto a branch keeps the approval for the pull request, but a revert spends it", async () => {
    const project = await frozenProject();
    const { id } = await proposeBranch(project, "greet", BREAKING);
    await project.decide("approve", id, "first");
    await project.json(["apply", id, "--branch", "pull"]);
    expect(await project.evaluate("--head", "pull")).toMatchObject({ id, verdict: "ACCEPT" });

    const other = await proposeBranch(project, "again", `${BREAKING}Again.\n`);
    await project.decide("approve", other.id, "first");
    await project.json(["apply", other.id]);
    project.git("revert", "--no-edit", "HEAD");
    expect((await project.evaluate("--head", "again")).verdict).toBe("PENDING_HUMAN_REVIEW");
  });

  it("moves the base while another branch is checked out, and leaves that one alone", async () => {
    const project = await frozenProject();
    project.git("checkout", "--quiet", "-b", "work");
    await project.json(["apply", (await propose(project, BETTER)).id]);
    expect([
      `${project.git("show", `main:${PROMPT}`)}\n`,
      project.git("status", "--porcelain"),
    ]).toEqual([BETTER, `M ${PROMPT}`]);
  });
});
