import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { recentRepairs } from "../../../src/commands/audit/log.js";
import { storeLock } from "../../../src/domain/lock.js";
import { evaluate, improve, pending, verify } from "../../../src/index.js";
import { nextEntry } from "../../../src/ledger/chain.js";
import { cutShort, eventOf, forge, LOG } from "../../support/forge.js";
import { draftProject, frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { editing, nightProject, runner } from "../../support/improving.js";
import { CLI, DAY, ENV, HAS_BUBBLEWRAP, Sandbox } from "../../support/sandbox.js";
import {
  BETTER,
  BREAKING,
  expandFully,
  newRegression,
  propose,
  proposeBranch,
  RISKY,
} from "../../support/stories.js";

/** A history with every kind of verdict, decision and version in it. */
async function history() {
  const project = await frozenProject();
  await proposeBranch(project, "bad", "Nothing.\n", "--proposer", "=robot");
  await project.json(["apply", (await proposeBranch(project, "better", BETTER)).id]);
  await expandFully(project, newRegression("plain"));
  await project.decide("approve", (await proposeBranch(project, "risky", RISKY)).id, "second");
  return project;
}

const evidenceFiles = (project: Sandbox) =>
  (readdirSync(project.path("archive/ledger/evidence"), { recursive: true }) as string[])
    .filter((name) => name.endsWith(".gz"))
    .sort()
    .map((name) => `archive/ledger/evidence/${name}`);

describe("verify", () => {
  it("names whichever entry or piece of evidence was changed, removed or moved", async () => {
    const project = await history();
    const log = project.read(LOG);
    const [lines, files] = [log.trimEnd().split("\n"), evidenceFiles(project)];
    const damage = fc.record({
      how: fc.constantFrom("change", "remove", "move"),
      isEntry: fc.boolean(),
      which: fc.nat(),
      where: fc.nat(),
    });
    const flip = (bytes: Buffer, at: number) =>
      Buffer.from(bytes.map((byte, index) => (index === at % bytes.length ? byte ^ 1 : byte)));
    await fc.assert(
      fc.asyncProperty(damage, async ({ how, isEntry, which, where }) => {
        const items = isEntry ? lines : files;
        const at = which % items.length;
        const other = (at + 1 + (where % (items.length - 1))) % items.length;
        const bytes = (index: number) => readFileSync(project.path(files[index]));
        const original = isEntry
          ? { [LOG]: log }
          : { [files[at]]: bytes(at), [files[other]]: bytes(other) };
        if (isEntry) {
          const damaged = {
            // A higher format is taken for a newer release's, so that member is left alone.
            change: lines.with(
              at,
              lines[at].slice(0, 11) + flip(Buffer.from(lines[at].slice(11)), where),
            ),
            remove: lines.toSpliced(at, 1),
            move: lines.with(at, lines[other]).with(other, lines[at]),
          }[how];
          project.write({ [LOG]: `${damaged.join("\n")}\n` });
        } else {
          project.write(
            {
              change: { [files[at]]: flip(bytes(at), where) },
              remove: { [files[at]]: null },
              move: { [files[at]]: bytes(other), [files[other]]: bytes(at) },
            }[how],
          );
        }
        const { ok, problems } = await verify({ cwd: project.dir }).finally(() =>
          project.write(original),
        );
        expect(ok).toBe(false);
        if (how !== "move") {
          const file = isEntry ? LOG : files[at];
          expect(problems).toMatchObject([{ file, message: expect.stringContaining(file) }]);
        }
        if (isEntry) expect(problems.map(({ entry }) => entry)).toContain(at + 1);
        else
          expect(problems.map(({ message }) => message).join()).toContain(
            files[at].split("/").at(-1),
          );
      }),
      { seed: 7, numRuns: 60 },
    );
    expect((await project.json(["verify"])).exit).toBe(0);
  });

  it("names the review of an edited decision once, though later entries rest on it", async () => {
    const project = await frozenProject();
    const cwd = project.write({ [PROMPT]: BREAKING }).dir;
    const { id } = await evaluate({ cwd });
    await project.decide("approve", id, "first");
    await project.json(["apply", id]);
    const log = project.read(LOG);
    for (const [from, to] of [
      ["PENDING_HUMAN_REVIEW", "ACCEPT"],
      ["has read it", "never read it"],
      [/[^\n]*\n$/, ""],
    ]) {
      project.write({ [LOG]: log.replace(from, to) });
      const { problems, unaccepted } = await verify({ cwd, history: true });
      expect(problems).toMatchObject([
        { file: LOG, review: id, message: expect.stringContaining(id) },
      ]);
      expect(unaccepted ?? []).toEqual([]);
    }

    const notices: string[] = [];
    await pending({ cwd, onProgress: ({ text }) => notices.push(text) });
    expect(notices).toEqual([expect.stringMatching(/applied.*was removed.*put back/)]);
    expect(project.read(LOG)).toBe(log);
    expect(await recentRepairs({ cwd })).toMatchObject([{ message: notices[0] }]);
    expect(await verify({ cwd })).toMatchObject({
      ok: true,
      notes: [expect.stringContaining(notices[0])],
    });
  });

  it("asks for an upgrade, and mends nothing, when a newer release wrote the last entry", async () => {
    const project = await frozenProject();
    const cwd = project.write({ [PROMPT]: BETTER }).dir;
    await evaluate({ cwd });
    const [log, last] = [project.read(LOG), project.entries().at(-1)];
    const newer = [
      nextEntry(last, { kind: "from-the-future" } as never, Date.now()).line,
      nextEntry(last, { ...eventOf(last), rules: 99 } as never, Date.now()).line,
      '{"format":99}',
    ];
    for (const text of newer.flatMap((line) => [`${log}${line}\n`, `${log}${line}`])) {
      project.write({ [LOG]: text });
      for (const command of [verify, pending])
        await expect(command({ cwd })).rejects.toMatchObject({ code: "NEEDS_UPGRADE" });
      expect(project.read(LOG)).toBe(text);
    }
  });

  it("gives no answer on history in a shallow clone, and names the fetch that it needs", async () => {
    const project = await frozenProject();
    project.write({ [PROMPT]: BETTER }).commit("Ungated");
    project.write({ "docs/a.md": "a\n" }).commit();
    project.git("clone", "--quiet", "--depth=1", `file://${project.dir}`, "../shallow");
    const cwd = project.path("../shallow");
    expect(await project.json(["verify", "--history"], { cwd })).toMatchObject({
      exit: 2,
      message: expect.stringContaining("shallow"),
      hint: expect.stringContaining("git fetch --unshallow"),
    });
    expect((await verify({ cwd })).notes).toEqual([expect.stringContaining("shallow")]);
    project.git("-C", cwd, "fetch", "--quiet", "--unshallow");
    expect((await verify({ cwd, history: true })).unaccepted).toMatchObject([
      { subject: "Ungated" },
    ]);
  });

  it("fails in a clone that has no archive, and says why that may be", async () => {
    const project = await history();
    expect((await project.json(["verify"])).notes).toEqual([]);
    project.git("clone", "--quiet", ".", "../copy");
    expect(await project.json(["verify"], { cwd: "../copy" })).toMatchObject({
      exit: 1,
      notes: [expect.stringContaining("archive.remote")],
    });
  });

  it("stops every other command from building on a damaged log", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    project.edit(LOG, (text) => text.replace("PENDING_HUMAN_REVIEW", "ACCEPT"));
    for (const command of [["status", id], ["apply", id], ["evaluate"], ["pending"]])
      expect((await project.json(command)).error).toBe("ARCHIVE_DAMAGED");
  });
});

it("log filters by verdict, subject, proposer, approver, gate and date, also as CSV", async () => {
  const project = await history();
  const all = await project.json(["log"]);
  const found = async (...filter: string[]) =>
    (await project.json(["log", ...filter])).map(({ id }) =>
      all.findIndex((each) => each.id === id),
    );
  expect(await found("--verdict", "accept")).toEqual([1, 2]);
  expect(await found("--subject", "prompts")).toEqual([0, 1, 3]);
  expect(await found("--proposer", "=robot")).toEqual([0]);
  expect(await found("--approver", "second")).toEqual([3]);
  expect(await found("--gate", "expansion-gate")).toEqual([2]);
  expect(await found("--since", all[1].timestamp, "--until", all[2].timestamp)).toEqual([1, 2]);
  expect((await project.json(["log", "--since", "01/02/2026"])).exit).toBe(2);
  const rows = parse((await project.run(["log", "--format", "csv"])).stdout, { columns: true });
  expect(rows).toMatchObject([
    { verdict: "REJECT", proposer: "'=robot" },
    {},
    { type: "expansion" },
    { approvers: "second" },
  ]);
});

describe("replay", () => {
  it("gives the archived verdict for every evaluation, also after an expansion", async () => {
    const project = await history();
    for (const { digest, verdict } of project
      .entries()
      .filter(({ kind }) => kind === "evaluation")) {
      expect(await project.json(["replay", digest])).toMatchObject({
        exit: 0,
        matches: true,
        verdict,
      });
    }
  });

  it("shows up a verdict that does not follow from its observations", async () => {
    const project = await frozenProject();
    await proposeBranch(project, "bad", "Nothing.\n");
    const rejected = eventOf(project.entries().at(-1));
    await proposeBranch(project, "good", BETTER);
    const id = forge(project, {
      ...eventOf(project.entries().at(-1)),
      subjects: rejected.subjects,
    });
    expect(await project.json(["replay", id])).toMatchObject({
      exit: 1,
      verdict: "REJECT",
      archived: { verdict: "ACCEPT" },
    });
  });
});

describe("prune", () => {
  it("removes only outputs, after 90 days, on the record, and verify and replay still pass", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BETTER);
    expect((await project.json(["prune", "--days", "30"])).exit).toBe(2);
    expect((await project.json(["prune"], { shift: 89 * DAY })).pruned).toEqual([]);
    const { pruned } = await project.json(["prune"], { shift: 91 * DAY });
    const { baseline, candidate } = project.entries().find(({ kind }) => kind === "evaluation")
      .subjects[0];
    expect(pruned).toEqual([baseline, candidate].map(({ batches }) => batches[0].outputs));
    expect(evidenceFiles(project).join()).not.toContain(candidate.batches[0].outputs);
    expect(await project.json(["verify"])).toMatchObject({ exit: 0, pruned });
    expect(await project.json(["replay", id])).toMatchObject({ exit: 0, regraded: false });
    expect((await project.json(["show", id])).diff).toHaveLength(1);
    expect((await propose(project, `${GOOD}Later.\n`)).verdict).toBe("ACCEPT");
    expect((await project.json(["verify"])).exit).toBe(0);
  });

  it("removes the outputs that no review holds, such as those of a night's dropped ideas", async () => {
    const project = await nightProject();
    const propose = editing(["Be cheerful."]);
    const { id } = await improve({ cwd: project.dir, rounds: 1, propose, runner });
    const measured = project.entries().filter(({ kind }) => kind === "measurement");
    const { pruned } = await project.json(["prune"], { shift: 91 * DAY });
    expect(measured).not.toEqual([]);
    expect(new Set(pruned)).toEqual(new Set(measured.map(({ outputs }) => outputs)));
    expect((await project.json(["verify"])).exit).toBe(0);
    expect(await project.json(["replay", id])).toMatchObject({ exit: 0, regraded: false });
  });

  it("spares an open review, and a forged entry cannot excuse missing evidence", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    const { outputs } = project.entries().at(-1).subjects[0].candidate.batches[0];
    await project.decide("reopen", id, "first", { shift: 91 * DAY });
    expect((await project.json(["prune"])).pruned).toEqual([]);
    forge(project, { kind: "pruned", evidence: [outputs] });
    expect((await project.json(["verify"])).problems[0].message).toContain("had to be kept");
  });
});

it("keeps the archive through git clean, branch switches and a second worktree", async () => {
  const project = await frozenProject();
  const { id } = await proposeBranch(project, "greet", BREAKING);
  project.git("clean", "-fdx");
  project.git("checkout", "--quiet", "--orphan", "empty");
  project.git("rm", "-rfq", ".");
  project.git("clean", "-fdx");
  expect(project.git("status", "--porcelain")).toBe("");
  project.git("checkout", "--quiet", "main");
  project.git("worktree", "add", "--quiet", "../second", "greet");
  const second = new Sandbox(project.outside, project.path("../second"));
  expect((await second.decide("approve", id, "first")).verdict).toBe("ACCEPT");
  await second.json(["apply", id]);
  project.git("worktree", "remove", "../second");
  expect([project.read(PROMPT), project.git("status", "--porcelain")]).toEqual([BREAKING, ""]);
  expect(await project.json(["verify"])).toMatchObject({ exit: 0, signatures: 1 });
});

it.skipIf(!HAS_BUBBLEWRAP)(
  "can be read, time-outs included, on a disk that cannot be written",
  async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    const later = `data:text/javascript,const now=Date.now;Date.now=()=>now()+${2 * DAY}`;
    const run = (...args: string[]) =>
      spawnSync(
        "bwrap",
        ["--ro-bind", "/", "/", "--dev", "/dev", process.execPath, "--import", later, CLI, ...args],
        { cwd: project.dir, env: ENV, encoding: "utf8" },
      );
    expect(run("status", id)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("Review timed out"),
    });
    expect([run("log").status, run("verify").status, run("replay", id).status]).toEqual([0, 0, 0]);
    expect(run("evaluate")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("can be written"),
    });
  },
);

describe("with a recorder", () => {
  async function recorded() {
    const project = draftProject();
    const { file, public: recorder } = project.key("recorder");
    project.edit("harness.yaml", (text) => `${text}  archive: { recorder: "${recorder}" }\n`);
    await project.json(["freeze"]);
    return { project: project.commit(), env: { FROSTGATE_RECORDER_KEY: file } };
  }

  it("takes no evaluation without its key, and a forged one counts for nothing", async () => {
    const { project, env } = await recorded();
    project.write({ [PROMPT]: BETTER });
    for (const key of [undefined, project.key("first").file]) {
      expect(
        await project.json(["evaluate"], { env: { FROSTGATE_RECORDER_KEY: key } }),
      ).toMatchObject({ exit: 2, error: "SIGNATURE_REFUSED" });
    }
    expect((await project.json(["evaluate"], { env })).verdict).toBe("ACCEPT");
    const id = forge(project, eventOf(project.entries().at(-1)));
    expect((await project.json(["apply", id])).error).toBe("UNKNOWN_ID");
    expect((await project.json(["verify"])).problems[0].message).toContain(
      "not signed by the recorder",
    );
  });

  it.each(["a lock without a recorder", "no lock at all"])(
    "reuses nothing that was planted under %s",
    async (planted) => {
      const { project, env } = await recorded();
      await project.write({ [PROMPT]: BETTER }).json(["evaluate"], { env });
      const [, lock, ...work] = project.entries().map(eventOf);
      const [real, fake] = [
        JSON.parse(lock.text),
        { ...JSON.parse(lock.text), recorder: null },
      ].map(storeLock);
      const forged = work.map((event) =>
        event.kind === "evaluation" ? { ...event, lock: fake.digest, proposer: "forger" } : event,
      );
      const restart = { kind: "restart", lock: real.digest, version: "1.0.0", reason: "Routine" };
      cutShort(project, 1);
      for (const event of planted.startsWith("no")
        ? [...forged, lock]
        : [{ kind: "lock", text: fake.text }, ...forged, restart, lock])
        forge(project, event);
      expect((await project.json(["evaluate"], { env })).proposer).toBe("agent");
      const sealed = project.entries().filter(({ kind, seal }) => kind === "measurement" && seal);
      expect([sealed.length, (await project.json(["verify"])).exit]).toEqual([2, 1]);
    },
  );

  it.each([
    [0, "ACCEPT"],
    [2 * DAY, "REJECT"],
  ])(
    "counts an approval only once it has seen it in time: %i ms later is %s",
    async (shift, verdict) => {
      const { project, env } = await recorded();
      const { id } = await project.write({ [PROMPT]: BREAKING }).json(["evaluate"], { env });
      expect(await project.decide("approve", id, "first")).toMatchObject({
        exit: 3,
        decisions: [{ counted: false }],
      });
      expect((await project.json(["status", id], { env, shift })).verdict).toBe(verdict);
      expect((await project.json(["verify"])).exit).toBe(0);
    },
  );
});
