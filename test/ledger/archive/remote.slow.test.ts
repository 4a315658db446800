import { chmodSync, renameSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { approve, evaluate, status, verify } from "../../../src/index.js";
import { LOG } from "../../support/forge.js";
import { draftProject, frozenProject, GOOD, gate, PROMPT } from "../../support/harness.js";
import { publish, sharedProject } from "../../support/remote.js";
import { CLI, DAY, HOUR, type Sandbox } from "../../support/sandbox.js";
import { liveProject } from "../../support/stored.js";
import { newRegression, request } from "../../support/stories.js";

const BRANCH = "frostgate-archive";
const HARMLESS = { [PROMPT]: `${GOOD}Use short words.\n` };
const GATED = { [PROMPT]: `${GOOD}Mention the pricing.\n` };
const TWO_MUST_APPROVE = {
  files: {
    "gates/pricing.yaml": gate("pricing", { approvers: 2, when: { diff_patterns: ["pricing"] } }),
  },
};

const kindsOn = (origin: Sandbox) =>
  origin
    .git("rev-list", "--reverse", BRANCH)
    .split("\n")
    .flatMap((commit) => origin.git("show", `${commit}:entries.jsonl`).split("\n"))
    .map((line) => JSON.parse(line).kind);

function script(sandbox: Sandbox, name: string, body: string) {
  sandbox.write({ [name]: `#!/bin/sh\n${body}\n` });
  chmodSync(sandbox.path(name), 0o755);
  return sandbox.path(name);
}

/** Commits other text as the log, on top of the archive's branch. */
function editLog(clone: Sandbox, change: (log: string) => string) {
  clone.git("checkout", "--quiet", BRANCH);
  clone.edit("entries.jsonl", change).commit().git("push", "--quiet", "origin", BRANCH);
}

describe("a shared archive", () => {
  it("takes two approvals at the same moment, and a fresh clone sees ACCEPT and verifies", async () => {
    const { project, origin, clone } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    // Holds each push until both clones have read the same tip, so one of them must lose.
    const barrier = script(
      project,
      "../barrier",
      `touch "${project.outside}/at-$$"
until [ "$(ls "${project.outside}" | grep -c '^at-')" -ge 2 ]; do sleep 0.05; done
exec git-receive-pack "$@"`,
    );
    const results = await Promise.all(
      ["first", "second"].map((who) => {
        const laptop = clone();
        laptop.git("config", "remote.origin.receivepack", barrier);
        return laptop.decide("approve", id, who);
      }),
    );
    expect(results.map(({ verdict }) => verdict).sort()).toEqual([
      "ACCEPT",
      "PENDING_HUMAN_REVIEW",
    ]);
    expect(kindsOn(origin).filter((kind) => kind === "decision")).toHaveLength(2);

    const fresh = clone();
    expect(await fresh.json(["status", id])).toMatchObject({ verdict: "ACCEPT", exit: 0 });
    expect(await fresh.json(["verify"])).toMatchObject({ ok: true, signatures: 2 });
    expect(await fresh.json(["replay", id])).toMatchObject({ exit: 0 });
    expect(fresh.git("status", "--porcelain")).toBe("");
  });

  it("keeps every evaluation when clones start it at once, and one review for one change", async () => {
    const { clone } = await sharedProject();
    const changes = [HARMLESS, HARMLESS, GATED];
    const results = await Promise.all(
      changes.map((files) => clone().write(files).json(["evaluate"], { built: true })),
    );
    expect(results.map(({ verdict }) => verdict)).toEqual(["ACCEPT", "ACCEPT", "ACCEPT"]);
    expect(results[0].id).toBe(results[1].id);
    expect(await clone().json(["verify"])).toMatchObject({ ok: true, evaluations: 2 });
  });

  it("records once a push whose answer was lost, even if another came right after it", async () => {
    const { project, origin, clone } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    const [one, other] = [clone(), clone()];
    const second = `cd "${other.dir}" && "${process.execPath}" "${CLI}" approve ${id} --key "${other.key("second").file}" -m Fine`;
    one.git(
      "config",
      "remote.origin.receivepack",
      script(project, "../lossy", `git-receive-pack "$@"\n(${second}) >/dev/null 2>&1\nexit 1`),
    );
    expect(await one.decide("approve", id, "first")).toMatchObject({ exit: 3 });
    expect(kindsOn(origin).slice(-3)).toEqual(["evaluation", "decision", "decision"]);
    expect(await one.json(["status", id])).toMatchObject({ verdict: "ACCEPT" });
  });

  it("decides nothing while the remote cannot be reached", async () => {
    const { project, origin } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    const before = project.entries();
    renameSync(origin.dir, `${origin.dir}.away`);
    const refused = { exit: 2, error: "ARCHIVE_UNREACHABLE" };
    expect(await project.write(HARMLESS).evaluate()).toMatchObject(refused);
    expect(await project.decide("approve", id, "first")).toMatchObject(refused);
    for (const args of [["status", id], ["apply", id], ["verify"]])
      expect(await project.json(args)).toMatchObject(refused);
    expect(project.entries()).toEqual(before);

    renameSync(`${origin.dir}.away`, origin.dir);
    expect(await project.evaluate()).toMatchObject({ verdict: "ACCEPT" });
  });

  it("lets a clone that may not push read, and see a time-out, but decide nothing", async () => {
    const { project, origin, clone } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    script(origin, "hooks/pre-receive", "exit 1");
    const reader = clone();
    expect(await reader.json(["status", id], { shift: 25 * HOUR })).toMatchObject({
      verdict: "REJECT",
      timed_out: true,
    });
    expect(await reader.decide("approve", id, "first")).toMatchObject({
      exit: 2,
      error: "ARCHIVE_UNREACHABLE",
    });
    expect(await reader.json(["status", id])).toMatchObject({ exit: 3, decisions: [] });
  });

  it("shares a time-out that one clone saw, whatever another's clock says", async () => {
    const { project, clone } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    await clone().json(["status", id], { shift: 25 * HOUR });
    expect(await project.decide("approve", id, "first")).toMatchObject({ error: "REVIEW_CLOSED" });
    expect(await clone().decide("reopen", id, "first")).toMatchObject({
      verdict: "PENDING_HUMAN_REVIEW",
    });
  });

  it("applies in one clone what another evaluated, once", async () => {
    const { project, clone } = await sharedProject();
    const { id } = await project.write(HARMLESS).evaluate();
    const [one, other] = [clone(), clone()];
    expect(await one.json(["apply", id])).toMatchObject({ exit: 0 });
    expect(one.read(PROMPT)).toBe(HARMLESS[PROMPT]);
    expect(await other.json(["apply", id])).toMatchObject({
      exit: 2,
      message: expect.stringContaining("already applied"),
    });
    one.git("push", "--quiet");
    expect(await clone().json(["verify", "--history"])).toMatchObject({ ok: true, unaccepted: [] });
  });

  it("carries an expansion from clone to clone, and holds back one that is behind", async () => {
    const { project, clone } = await sharedProject();
    const { id } = await request(project, newRegression("more", "question"));
    const laptop = clone();
    await laptop.decide("approve", id, "first");
    expect(await laptop.json(["apply", id])).toMatchObject({ harness_version: "1.1.0" });
    laptop.git("push", "--quiet");

    expect(await project.write(HARMLESS).evaluate()).toMatchObject({
      exit: 2,
      error: "LINEAGE_BROKEN",
    });
    project.git("pull", "--quiet", "origin", "main");
    expect(await project.evaluate()).toMatchObject({ verdict: "ACCEPT", harness_version: "1.1.0" });
    expect(await clone().json(["verify"])).toMatchObject({
      ok: true,
      versions: ["1.0.0", "1.1.0"],
    });
  });

  it("prunes on the branch and in every clone", async () => {
    const { project, origin, clone } = await sharedProject();
    await project.write(HARMLESS).evaluate();
    const { pruned } = await clone().json(["prune"], { shift: 91 * DAY });
    expect(pruned).not.toEqual([]);
    for (const reader of [project, clone()]) {
      expect(await reader.json(["verify"], { shift: 91 * DAY })).toMatchObject({
        ok: true,
        pruned: expect.arrayContaining(pruned),
      });
      expect(
        reader.exists(`archive/ledger/evidence/${pruned[0].slice(0, 2)}/${pruned[0]}.gz`),
      ).toBe(false);
    }
    expect(origin.git("ls-tree", "-r", "--name-only", BRANCH)).not.toContain(pruned[0]);
  });
});

describe("a shared archive that was tampered with", () => {
  it.each([
    [
      "cut short",
      (origin: Sandbox) => origin.git("update-ref", `refs/heads/${BRANCH}`, `${BRANCH}~`),
    ],
    ["deleted", (origin: Sandbox) => origin.git("branch", "-D", BRANCH)],
  ])(
    "is noticed when %s by each clone that saw more, and one can put it back",
    async (_how, damage) => {
      const { project, origin, clone } = await sharedProject(TWO_MUST_APPROVE);
      const { id } = await project.write(GATED).evaluate();
      await project.decide("reject", id, "first");
      const reader = clone();
      await reader.json(["status", id]);
      damage(origin);

      expect(await reader.json(["verify"])).toMatchObject({
        exit: 1,
        problems: [{ message: expect.stringContaining("cut short") }],
      });
      expect(await reader.write({ archive: null }).json(["status", id])).toMatchObject({
        error: "ARCHIVE_DAMAGED",
      });
      const { error, hint } = await project.decide("approve", id, "second");
      expect(error).toBe("ARCHIVE_DAMAGED");
      project.git(...(/`git (push [^`]+)`/.exec(hint)?.[1]?.split(" ") ?? []));
      expect(await reader.json(["status", id])).toMatchObject({ reason: "Rejected by first" });
    },
  );

  it.each([
    ["a line that is no entry", (log: string) => `${log}nonsense\n`],
    ["a line twice", (log: string) => `${log}${log.trim().split("\n").at(-1)}\n`],
    ["half a line", (log: string) => `${log}{"seq`],
  ])("is refused with %s, and works again once that is taken off", async (_what, change) => {
    const { project, clone } = await sharedProject();
    const { id } = await project.write(HARMLESS).evaluate();
    editLog(clone(), change);
    const line = `ine ${project.entries().length + 1} `;
    expect(await clone().json(["verify"])).toMatchObject({
      exit: 1,
      problems: expect.arrayContaining([
        expect.objectContaining({ message: expect.stringContaining(line) }),
      ]),
    });
    const { error, hint } = await project.json(["status", id]);
    expect(error).toBe("ARCHIVE_DAMAGED");
    project.git(...(/`git (push [^`]+)`/.exec(hint)?.[1]?.split(" ") ?? []));
    expect(await project.json(["status", id])).toMatchObject({ verdict: "ACCEPT" });
  });

  it("loses no entry to an ordinary push, and is mended by reverting that push", async () => {
    const { project, clone } = await sharedProject();
    const { id } = await evaluate({ cwd: project.write(HARMLESS).dir });
    const [editor, fresh] = [clone(), clone()];
    const revertNewest = () => {
      editor.git("revert", "--no-edit", "HEAD");
      editor.git("push", "--quiet", "origin", BRANCH);
    };
    editor.git("checkout", "--quiet", BRANCH);
    revertNewest();
    for (const { dir } of [project, fresh])
      await expect(status(id, { cwd: dir })).rejects.toMatchObject({ code: "ARCHIVE_DAMAGED" });
    revertNewest();
    for (const { dir } of [project, fresh])
      expect((await status(id, { cwd: dir })).verdict).toBe("ACCEPT");

    editLog(editor, () => '{"format":99}\n');
    await expect(verify({ cwd: fresh.dir })).rejects.toMatchObject({ code: "NEEDS_UPGRADE" });
  });

  it("counts for nothing in one clone's own copy, which is fetched again", async () => {
    const { project } = await sharedProject(TWO_MUST_APPROVE);
    const { id } = await project.write(GATED).evaluate();
    project.edit("archive/ledger/log.jsonl", (log) =>
      log.replace("PENDING_HUMAN_REVIEW", "ACCEPT"),
    );
    project.write({ "archive/ledger/evidence": null });
    expect(await project.json(["status", id])).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW" });
    expect(await project.json(["verify"])).toMatchObject({
      ok: true,
      notes: [expect.stringContaining("differed from the shared archive")],
    });
  });
});

describe("the branch of a shared archive", () => {
  it("gets only new entries and new evidence, and is read whole even by a shallow clone", async () => {
    const { project, origin } = await sharedProject();
    const { id } = await evaluate({ cwd: project.write(HARMLESS).dir });
    await evaluate({ cwd: project.write(GATED).dir });
    const commits = origin.git("rev-list", "--reverse", BRANCH).split("\n");
    const batches = commits.map((commit) => `${origin.git("show", `${commit}:entries.jsonl`)}\n`);
    expect(batches.join("")).toBe(project.read(LOG));
    const files = commits.flatMap(
      (commit) => origin.git("ls-tree", "-r", "--name-only", commit).match(/\w+\.gz/g) ?? [],
    );
    expect(files).toEqual([...new Set(files)]);

    const cwd = project.path("../shallow");
    project.git("clone", "--quiet", "--depth=1", "--no-single-branch", `file://${origin.dir}`, cwd);
    expect((await status(id, { cwd })).verdict).toBe("ACCEPT");
    expect(await verify({ cwd })).toMatchObject({ ok: true, evidence: files.length });
  });

  it("goes on from the layout of 1.0.0 with nothing lost, and tells 1.0.0 to upgrade", async () => {
    const { project, options, key } = liveProject();
    const origin = project.git("remote", "get-url", "origin");
    const onBranch = (file: string) => project.git("-C", origin, "show", `${BRANCH}:${file}`);
    const [old, before] = [onBranch("log.jsonl"), await verify(options)];
    await approve("open", { ...options, key: key("second"), reason: "Agreed" });
    expect(onBranch("log.jsonl")).toBe(`${old}\n${onBranch("log.jsonl").split("\n").at(-1)}`);
    expect(JSON.parse(onBranch("log.jsonl").slice(old.length)).format).toBeGreaterThan(1);

    const cwd = project.path("../fresh");
    project.git("clone", "--quiet", origin, cwd);
    expect(await verify({ cwd })).toMatchObject({ ok: true, evidence: before.evidence });
    expect(project.read(`../fresh/${LOG}`)).toBe(`${old}\n${onBranch("entries.jsonl")}\n`);
  });
});

describe("an archive that becomes shared", () => {
  async function amended() {
    const shared = publish(await frozenProject());
    const { project } = shared;
    const { id } = await request(project, {
      type: "amendment",
      justification: "Share",
      proposed_addition: { archive: { remote: "origin" } },
    });
    for (const who of ["first", "second"]) await project.decide("approve", id, who);
    await project.json(["apply", id]);
    return { ...shared, id };
  }

  it("goes up whole with the next command, even one that only reads", async () => {
    const { project, clone, id } = await amended();
    await project.json(["pending"]);
    project.git("push", "--quiet", "origin", "main");
    const fresh = clone();
    expect(await fresh.json(["status", id])).toMatchObject({ verdict: "ACCEPT" });
    expect(await fresh.json(["verify"])).toMatchObject({ ok: true, versions: ["1.0.0", "2.0.0"] });
  });

  it("is never replaced by another that got there first", async () => {
    const { project, clone } = await amended();
    project.git("push", "--quiet", "origin", "main");
    await clone().write(HARMLESS).evaluate();
    const before = project.entries();
    expect(await project.json(["pending"])).toMatchObject({
      error: "ARCHIVE_DAMAGED",
      hint: expect.stringContaining("somewhere safe"),
    });
    expect(project.entries()).toEqual(before);
  });
});

describe("a shared archive with a recorder", () => {
  async function recorded() {
    const draft = draftProject(TWO_MUST_APPROVE);
    const key = draft.key("recorder");
    draft.edit(
      "harness.yaml",
      (text) => `${text}  archive: { remote: origin, recorder: "${key.public}" }\n`,
    );
    await draft.json(["freeze"]);
    const shared = publish(draft.commit());
    const ci = (args: string[], shift?: number) =>
      draft.json(args, { env: { FROSTGATE_RECORDER_KEY: key.file }, shift });
    draft.write(GATED);
    return { ...shared, ci, id: (await ci(["evaluate"])).id };
  }

  it("takes no evaluation from anyone else", async () => {
    const { origin, clone } = await recorded();
    const before = kindsOn(origin);
    const other = clone().write(HARMLESS);
    for (const env of [{}, { FROSTGATE_RECORDER_KEY: other.key("first").file }])
      expect(await other.json(["evaluate"], { env })).toMatchObject({
        exit: 2,
        error: "SIGNATURE_REFUSED",
      });
    expect(kindsOn(origin)).toEqual(before);
  });

  it("counts approvals from other clones once the recorder has seen them", async () => {
    const { clone, ci, id } = await recorded();
    await clone().decide("approve", id, "first");
    const signed = await clone().decide("approve", id, "second");
    expect(signed).toMatchObject({ exit: 3, decisions: [{ counted: false }, { counted: false }] });
    expect(await ci(["status", id], 23 * HOUR)).toMatchObject({ verdict: "ACCEPT" });
    const fresh = clone();
    expect(await fresh.json(["status", id], { shift: 30 * HOUR })).toMatchObject({
      verdict: "ACCEPT",
    });
    expect(await fresh.json(["verify"], { shift: 30 * HOUR })).toMatchObject({ ok: true });
  });

  it("goes on with a new recorder after a restart, when the old key is lost", async () => {
    const { project, clone } = await recorded();
    const [lost, next] = [project.key("recorder"), project.key("next")];
    project.edit("harness.yaml", (text) => text.replace(lost.public, next.public));
    await project.json(["freeze", "--restart", "--commit", "-m", "The key is lost"]);
    project.git("push", "--quiet", "origin", "main");
    const ci = clone().write(HARMLESS);
    const result = await ci.json(["evaluate"], { env: { FROSTGATE_RECORDER_KEY: next.file } });
    expect(result).toMatchObject({ verdict: "ACCEPT", harness_version: "2.0.0" });
    expect(await ci.json(["verify", "--since", "main"])).toMatchObject({ ok: true });
  });

  it("does not count approvals that the recorder saw too late", async () => {
    const { clone, ci, id } = await recorded();
    for (const who of ["first", "second"]) await clone().decide("approve", id, who);
    expect(await ci(["status", id], 25 * HOUR)).toMatchObject({
      verdict: "REJECT",
      timed_out: true,
    });
  });
});
