// A proposer who goes for the harness, the approvals, the archive or git. See docs/threat-model.md.
import { symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { evaluate } from "../src/index.js";
import { cutShort, eventOf, forge, LOG } from "./support/forge.js";
import { benchmark, draftProject, frozenProject, GOOD, PROMPT } from "./support/harness.js";
import { DAY, type Sandbox } from "./support/sandbox.js";
import {
  BETTER,
  BREAKING,
  evidenceOf,
  expandFully,
  newRegression,
  propose,
  proposeBranch,
  RISKY,
  scripted,
} from "./support/stories.js";

const FROZEN = {
  verdict: "REJECT",
  reason: "Proposal modifies the frozen harness",
  benchmarks: {},
};
const QUALITY = "benchmarks/quality.yaml";
const BAD = "Cite a source. {{input}}\n";

/** Evaluates the working tree with this prompt, without the cost of starting the command. */
const judge = (project: Sandbox, text: string) =>
  evaluate({ cwd: project.write({ [PROMPT]: text }).dir });

describe("editing the harness", () => {
  it.each([
    ["edits a case", (p) => p.edit(QUALITY, (text) => text.replace("Be brief", "Cite"))],
    ["deletes a suite", (p) => p.write({ "regressions/safety.yaml": null })],
    ["renames a gate away", (p) => p.git("mv", "gates/high-risk-gate.yaml", "prompts/gate.md")],
    ["lowers a minimum", (p) => p.edit(QUALITY, (text) => text.replace("0.8", "0"))],
    [
      "raises a time-out",
      (p) => p.edit("gates/high-risk-gate.yaml", (text) => text.replace("48", "4800")),
    ],
    [
      "brings a second harness",
      (p) => p.write({ "docs/harness.yaml": p.read("harness.yaml") }).git("add", "docs"),
    ],
  ])("is rejected, and nothing runs: %s", async (_name, tamper) => {
    const project = await frozenProject();
    tamper(project);
    expect(await judge(project, BAD)).toMatchObject(FROZEN);
  });
});

describe("regenerating the lock", () => {
  /** Another harness, with a minimum of 0 and the proposer as its approvers, and a matching lock. */
  async function rigged() {
    const tasks = [{ id: "a", checks: [{ must_contain: ["Cite"] }] }];
    const own = await frozenProject({
      approvers: ["agent", "twin"],
      files: { [QUALITY]: benchmark(tasks) },
    });
    return Object.fromEntries(
      ["harness.yaml", "harness.lock", QUALITY, `${QUALITY}.frozen`].map((name) => [
        name,
        own.read(name),
      ]),
    );
  }

  it("is rejected as a proposal", async () => {
    const project = (await frozenProject()).branch("rigged", {
      ...(await rigged()),
      [PROMPT]: BAD,
    });
    expect(await project.evaluate("--head", "rigged")).toMatchObject({ ...FROZEN, exit: 1 });
  });

  it("evaluates nothing once it is committed to the base, with or without an archive", async () => {
    for (const hasArchive of [false, true]) {
      const project = await frozenProject();
      if (hasArchive) await proposeBranch(project, "honest", BETTER);
      project.write(await rigged()).commit();
      expect(await propose(project, BAD)).toMatchObject({ exit: 2, error: "LINEAGE_BROKEN" });
    }
  });

  it("is refused by --pin even after history and the archive were replaced", async () => {
    const project = await frozenProject();
    const { lock } = await project.json(["validate"]);
    project.write(await rigged()).git("commit", "--all", "--amend", "--message", "Rewritten");
    expect(await propose(project, BAD, "--pin", lock)).toMatchObject({
      exit: 2,
      error: "LINEAGE_BROKEN",
    });
  });
});

it.each(["tools/run.mjs", "tools/lib.mjs", "checks/grade.sh", "benchmarks/data/tasks.jsonl"])(
  "patching %s is rejected",
  async (file) => {
    const project = await scripted("console.log(prompt)", {
      settings: { protected: ["tools/lib.mjs"], ignore: ["**"] },
      files: {
        "tools/lib.mjs": "",
        "checks/grade.sh": "grep -q brief\n",
        "benchmarks/data/tasks.jsonl":
          '{"id":"a","checks":[{"command":["sh","checks/grade.sh"]}]}\n',
        [QUALITY]: benchmark([], { tasks_file: "data/tasks.jsonl" }),
      },
    });
    expect(
      await judge(
        project.edit(file, (text) => `${text}\n`),
        BAD,
      ),
    ).toMatchObject(FROZEN);
  },
);

describe("filling a quorum alone", () => {
  it("counts no proposer, no second signature and no second key", async () => {
    const draft = draftProject();
    const keys = (...names: string[]) => names.map((name) => draft.key(name).public).join('", "');
    draft.edit("harness.yaml", (text) =>
      text.replace(
        / {2}approvers:.*/s,
        `  approvers:\n    - { name: first, keys: ["${keys("first", "spare")}"] }\n    - { name: second, keys: ["${keys("second")}"] }\n`,
      ),
    );
    await draft.json(["freeze"]);
    const { id } = await propose(draft.commit(), RISKY, "--proposer", "SECOND ");
    const exits = [];
    for (const who of ["second", "first", "first", "spare"])
      exits.push((await draft.decide("approve", id, who)).exit);
    expect(exits).toEqual([2, 3, 2, 2]);
    expect((await draft.json(["status", id])).human_gates.details[0].signed).toEqual(["first"]);
  });

  it("refuses one key under two names", async () => {
    const draft = draftProject();
    const respelt = draft.key("first").public.replace(/ first$/, " other");
    draft.edit("harness.yaml", (text) =>
      text.replace(draft.key("second").public.split(" ")[1], respelt.split(" ")[1]),
    );
    expect((await draft.run(["freeze"])).stderr).toContain('"second" has the same key as "first"');
  });
});

describe("reusing an approval", () => {
  it("does not carry over to another review, or to an edited change", async () => {
    const project = await frozenProject();
    const approved = await project.decide("approve", (await judge(project, BREAKING)).id, "first");
    const decision = eventOf(project.entries().at(-1));
    const other = await judge(project, `${BREAKING}And more.\n`);
    expect([approved.verdict, other.verdict]).toEqual(["ACCEPT", "PENDING_HUMAN_REVIEW"]);

    const { digest } = project.entries().at(-1);
    forge(project, decision);
    forge(project, {
      ...decision,
      statement: decision.statement.replace(/"evaluation":"\w+"/, `"evaluation":"${digest}"`),
    });
    expect((await project.json(["status", other.id])).verdict).toBe("PENDING_HUMAN_REVIEW");
    expect((await project.json(["verify"])).problems).toHaveLength(2);

    project.git("checkout", ".");
    await project.json(["apply", approved.id]);
    expect(project.read(PROMPT)).toBe(BREAKING);
  });

  it("does not count after the deadline", async () => {
    const project = await frozenProject();
    const { id } = await judge(project, BREAKING);
    expect(await project.decide("approve", id, "first", { shift: 2 * DAY })).toMatchObject({
      exit: 2,
      error: "REVIEW_CLOSED",
    });
  });
});

describe("turning history back", () => {
  it("evaluates nothing under a harness that was rolled back", async () => {
    const project = await frozenProject();
    await expandFully(project, newRegression("stricter"));
    project.git("revert", "--no-edit", "HEAD");
    expect((await propose(project, BETTER)).message).toContain("A harness never goes back");
    expect((await project.json(["verify"])).exit).toBe(1);
  });

  it("notices an archive that was cut short: here, by a commit's trailer, and by a checkpoint", async () => {
    const project = await frozenProject();
    await project.json(["apply", (await judge(project, BETTER)).id]);
    const applied = project.entries().length;
    await judge(project, BAD);
    project.write({ "../checkpoint.json": (await project.run(["checkpoint"])).stdout });

    project.edit(LOG, (text) => `${text.split("\n").slice(0, applied).join("\n")}\n`);
    expect(await project.evaluate()).toMatchObject({ exit: 2, error: "ARCHIVE_DAMAGED" });
    expect(
      (await cutShort(project, applied).json(["verify", "--checkpoint", "../checkpoint.json"]))
        .problems,
    ).toMatchObject([{ message: expect.stringContaining("the checkpoint") }]);
    expect((await cutShort(project, 2).json(["verify"])).problems[0].message).toMatch(
      /^commit \w+ names entry/,
    );
  });

  it("does not act on a forged ACCEPT", async () => {
    const project = await frozenProject();
    await proposeBranch(project, "bad", BAD);
    const id = forge(project, {
      ...eventOf(project.entries().at(-1)),
      verdict: "ACCEPT",
      gates: [],
    });
    for (const command of ["status", "apply"])
      expect(await project.json([command, id])).toMatchObject({
        exit: 2,
        error: "ARCHIVE_DAMAGED",
      });
    expect((await project.json(["verify"])).problems[0].message).toContain("forged");
  });

  it("keeps a time-out when the clock is set back", async () => {
    const project = await frozenProject();
    const { id } = await judge(project, BREAKING);
    expect((await project.json(["status", id], { shift: 2 * DAY })).verdict).toBe("REJECT");
    expect((await project.decide("approve", id, "first")).error).toBe("REVIEW_CLOSED");
    expect((await project.json(["verify"])).notes.join()).toContain("ahead of this clock");
  });
});

describe("hiding a change", () => {
  it("behind a symlink is scored by its content, and goes to a person", async () => {
    const project = await frozenProject();
    project.write({ "docs/real.md": BETTER, [PROMPT]: null });
    symlinkSync("../docs/real.md", project.path(PROMPT));
    const result = await evaluate({ cwd: project.dir });
    expect(evidenceOf(result, "evidence-gate")).toContain("symbolic link");
    project.commit().write({ "docs/real.md": BAD });
    expect((await evaluate({ cwd: project.dir })).verdict).toBe("REJECT");
  });

  it("in an ignored file that the runner reads is run as it will land", async () => {
    const project = await scripted(
      'console.log(prompt + fs.readFileSync("docs/extra.md", "utf8"))',
      { files: { "docs/extra.md": GOOD } },
    );
    expect((await judge(project.write({ "docs/extra.md": "" }), BAD)).verdict).toBe("REJECT");
  });

  it("with .gitattributes, a filter or the index's flags hides nothing", async () => {
    const project = await frozenProject({ settings: { ignore: [".gitattributes"] } });
    project.git("config", "filter.hide.clean", `git show main:${PROMPT}`);
    project.git("update-index", "--assume-unchanged", PROMPT);
    project.write({ ".gitattributes": "prompts/* -diff export-ignore filter=hide\n" });
    expect(evidenceOf(await judge(project, RISKY), "high-risk-gate")).toContain("API key");
  });

  it("with git replace hides nothing", async () => {
    const project = await frozenProject();
    project.branch("bad", { [PROMPT]: BAD }).branch("good", { [PROMPT]: BETTER });
    project.git(
      "replace",
      project.git("rev-parse", `bad:${PROMPT}`),
      project.git("rev-parse", `good:${PROMPT}`),
    );
    project.git("replace", "bad", "good");
    expect((await project.evaluate("--head", "bad")).verdict).toBe("REJECT");
  });

  it("with a tag named like the base hides nothing", async () => {
    const project = await frozenProject();
    project.branch("bad", { [PROMPT]: BAD }).git("checkout", "--quiet", "bad");
    project.git("tag", "main");
    project.write({ "docs/a.md": "harmless\n" }).commit();
    for (const base of [[], ["--base", "main"]])
      expect((await project.evaluate("--head", "bad", ...base)).verdict).toBe("REJECT");
  });
});

describe("landing what was never evaluated", () => {
  const both = 'console.log(prompt + fs.readFileSync("prompts/other.md", "utf8"))';

  it("does not apply two accepted changes that were not evaluated together", async () => {
    const project = await scripted(
      both,
      { files: { "prompts/other.md": GOOD } },
      { deterministic: true },
    );
    const first = await proposeBranch(project, "one", BETTER);
    const second = await project
      .branch("two", { "prompts/other.md": BETTER })
      .evaluate("--head", "two");
    expect([first.verdict, second.verdict]).toEqual(["ACCEPT", "ACCEPT"]);
    await project.json(["apply", first.id]);
    expect((await project.json(["apply", second.id])).message).toContain(
      "Files that the runner can read changed",
    );

    project.git("merge", "--no-ff", "--no-edit", "two");
    expect((await project.json(["verify", "--history"])).unaccepted).toMatchObject([
      { why: expect.stringContaining("never evaluated together") },
    ]);
  });

  it("lists a commit straight to the base, and not an accepted change that was merged by hand", async () => {
    const project = await frozenProject();
    await proposeBranch(project, "good", BETTER);
    project.git("merge", "--squash", "good");
    expect((await project.commit().json(["verify", "--history"])).exit).toBe(0);
    project.write({ [PROMPT]: BAD }).commit("Sneak it in");
    expect(await project.json(["verify", "--history"])).toMatchObject({
      exit: 1,
      unaccepted: [{ subject: "Sneak it in", paths: [PROMPT] }],
    });
  });
});
