import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { apply, approve, chore, evaluate, expand, preview, reject } from "../../../src/index.js";
import { expectAudited } from "../../support/expanding.js";
import {
  benchmark,
  frozenProject,
  GATES,
  GOOD,
  gate,
  PROMPT,
  regression,
  type Story,
} from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import type { Sandbox } from "../../support/sandbox.js";
import { newRegression, only, wantOk } from "../../support/stories.js";

/** One approver, and the usual gates with their quorums fitted to that, as `init` writes them. */
function alone(story: Story = {}) {
  const fitted = Object.entries(GATES).map(([file, text]) => [
    file,
    String(text).replace("approvers: 2", "approvers: 1"),
  ]);
  return frozenProject({
    ...story,
    approvers: ["first"],
    files: { ...Object.fromEntries(fitted), ...story.files },
  });
}

function as(project: Sandbox, who: string, message = "It is needed") {
  return { cwd: project.dir, key: project.key(who).file, message };
}

/** Evaluates a text, and leaves the working tree as it was. */
async function tryText(project: Sandbox, text: string, path = PROMPT) {
  const before = project.read(path);
  const result = await evaluate({ cwd: project.write({ [path]: text }).dir });
  project.write({ [path]: before });
  return result;
}

describe("the everyday changes", () => {
  it("take a sole approver one command each, and leave a history that verifies", async () => {
    const project = await alone();
    project.write({
      "../new.yaml": "id: plain\nchecks: [{ must_not_contain: [jargon] }]\n",
      "../fixed.csv": "id,input,must_contain\nsourced,Who said so?,Cite a\n",
    });
    const versions = [];
    for (const flags of [
      ["--add-cases", "../new.yaml", "--suite", "safety"],
      ["--replace-case", "../fixed.csv", "--suite", "safety"],
      ["--relax", "plain"],
      ["--set", "max_calls=50"],
      ["--move", `${PROMPT}=agents/reply.md`],
      ["--add-approver", `second=${project.key("second").file}.pub`],
    ]) {
      const done = await project.json([
        "expand",
        ...flags,
        "-m",
        `Because of ${flags[0]}`,
        "--key",
        project.key("first").file,
      ]);
      expect(done, JSON.stringify(done)).toMatchObject({
        exit: 0,
        reason: "Approved by first",
        applied: { branch: "main" },
      });
      expect(project.read("CHANGELOG.md")).toContain(`Because of ${flags[0]}`);
      versions.push(done.expansion.to_version);
    }
    expect(versions).toEqual(["1.1.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"]);
    expect(project.git("status", "--porcelain")).toBe("");
    for (const loosening of [
      "retires sourced of safety",
      "relaxes plain of safety-added-1",
      "adds the approver second",
    ])
      expect(project.read("CHANGELOG.md")).toContain(`**Loosening:** it ${loosening}`);

    const moved = "agents/reply.md";
    expect((await tryText(project, GOOD.replace("a source", "a book"), moved)).verdict).toBe(
      "ACCEPT",
    );
    expect((await tryText(project, GOOD.replace("Cite", "Hide"), moved)).reason).toBe(
      "Regression test failed",
    );
    const { regressions } = await tryText(project, `${GOOD}Use jargon.\n`, moved);
    expect(regressions["safety-added-1"]).toMatchObject({
      status: "FAIL",
      details: [{ must_pass: false }],
    });
    await expectAudited(project);
  });

  it("add and correct a benchmark's tasks without diluting its minimum, or opening a holdout", async () => {
    const project = await alone({
      files: {
        "benchmarks/quality.yaml": null,
        "benchmarks/own/quality.yaml": benchmark([], { holdout: true, tasks_file: "t.csv" }),
        "benchmarks/own/t.csv": "id,input,must_contain\n007,a,Be brief\npolite,b,Be polite\n",
      },
    });
    const easy = wantOk(20).map((task) => ({
      ...task,
      files: ["note.txt"],
      checks: [{ must_contain: ["Cite"] }],
    }));
    project.write({ "../cases/easy.yaml": easy, "../cases/note.txt": "A note.\n" });
    const added = await chore(
      { addCases: "../cases/easy.yaml", suite: "quality" },
      as(project, "first"),
    );
    expect(added.benchmarks["quality-v2"]).toMatchObject({ passed: 22, holdout: true, cases: [] });
    expect(project.read("benchmarks/own/note.txt")).toBe("A note.\n");
    expect((await tryText(project, GOOD.replace("Be brief.", ""))).benchmarks).toMatchObject({
      "quality-v2": { status: "PASS" },
      quality: { status: "FAIL" },
    });

    project.write({
      "../fix.yaml": "- { id: 007, input: a, checks: [{ must_contain: [Answer] }] }\n",
    });
    const fixed = await chore({ replaceCase: "../fix.yaml" }, as(project, "first"));
    expect(fixed.expansion?.loosenings).toEqual(
      expect.arrayContaining(["retires 007 of quality", "retires 007 of quality-v2"]),
    );
    expect((await tryText(project, GOOD.replace("Be brief.", ""))).benchmarks).toMatchObject({
      quality: { passed: 1, failed: 0 },
      "quality-v3": { passed: 22, failed: 0 },
    });
    await expectAudited(project);
  });

  it("move a skill with its target, its gates, its name and a person's rejection", async () => {
    const skill = `---\nname: old\ndescription: Answers.\n---\n${GOOD}`;
    const project = await alone({
      target: { match: ["skills/old/**", "!skills/*/evals/**"] },
      settings: { core: ["skills/*/scripts/**"], ignore: ["**"] },
      files: {
        "skills/old/SKILL.md": skill,
        "skills/old/scripts/go.sh": "true\n",
        "skills/old/evals/e.json": "{}",
        "gates/owner-gate.yaml": gate("owner-gate", { when: { paths: ["skills/**"] } }),
      },
    });
    const vetoed = await tryText(project, `${skill}Be odd.\n`, "skills/old/SKILL.md");
    await reject(vetoed.id, as(project, "first"));

    const { id } = await chore({ move: { "skills/old/": "team/new" } }, as(project, "first"));
    expect(project.git("ls-files", "skills", "team").split("\n")).toEqual([
      "team/new/SKILL.md",
      "team/new/evals/e.json",
      "team/new/scripts/go.sh",
    ]);
    expect(project.read("team/new/SKILL.md")).toBe(skill.replace("name: old", "name: new"));
    expect(parse(project.read("harness.yaml")).harness).toMatchObject({
      targets: [{ match: ["team/new/**", "!skills/*/evals/**", "!team/new/evals/e.json"] }],
      core: ["skills/*/scripts/**", "team/new/scripts/go.sh"],
    });
    expect(project.git("log", "-1", "--format=%B")).toContain(id);
    const next = await tryText(
      project,
      `${project.read("team/new/SKILL.md")}Be kind.\n`,
      "team/new/SKILL.md",
    );
    expect(next.human_gates.pending).toEqual(["owner-gate", "evidence-gate"]);
    expect(JSON.stringify(next.human_gates.details)).toContain(vetoed.id);
    await expectAudited(project);
  });

  it("land a move through a pull request, and leave no later file behind", async () => {
    const project = await alone({
      settings: { ignore: ["**"] },
      files: { "prompts/s/SKILL.md": GOOD },
    });
    const cwd = project.dir;
    const { id } = await chore({ move: { "prompts/s": "other/s" } }, { cwd, message: "Tidy" });
    await approve(id, as(project, "first"));
    project.branch("late", { "prompts/s/more.md": "More.\n" });
    await expect(apply(id, { cwd, base: "late" })).rejects.toThrow("would be left behind");

    await chore({ move: { [PROMPT]: "other/a.md" } }, { ...as(project, "first"), branch: "tidy" });
    expect((await evaluate({ cwd, head: "tidy" })).verdict).toBe("ACCEPT");
    project.git("merge", "--quiet", "--no-ff", "tidy");
    await expectAudited(project);
  });

  it("offer to raise quorums, and then wait for the second person", async () => {
    const project = await alone();
    const added = await chore(
      { addApprover: { second: [project.key("second").public] } },
      as(project, "first"),
    );
    expect(added.notes).toEqual([
      expect.stringMatching(/^high-risk-gate needs 1 .*--raise-quorums/),
    ]);
    const raised = await chore({ raiseQuorums: true }, as(project, "second"));
    expect(raised.expansion).toMatchObject({
      changes: expect.arrayContaining(["raises the quorum of high-risk-gate from 1 to 2"]),
      loosenings: [],
    });

    const wanted = { set: { "targets.prompts.attempts": 3 } };
    for (const who of ["first", "first"])
      expect((await chore(wanted, as(project, who))).verdict).toBe("PENDING_HUMAN_REVIEW");
    expect(await chore(wanted, as(project, "second"))).toMatchObject({
      reason: "Approved by first, second",
      applied: { branch: "main" },
    });
    const unbound = await chore(
      { set: { "targets.prompts.regressions": [] } },
      as(project, "first"),
    );
    expect(unbound.reason).toContain("unbinds the suite safety");
  });

  it("name what is wrong, and write nothing", async () => {
    const project = await alone({
      files: { "prompts/b.md": GOOD, "prompts/s/SKILL.md": GOOD, "prompts/s/r.md": "r" },
    });
    project.write({
      "../twin.yaml": regression([{ id: "sourced", checks: [{ must_contain: ["x"] }] }])
        .regression_suite.tests,
      "../typo.yaml": "- id: a\n  cheks: [{ must_contain: [x] }]\n",
      "../none.yaml": "",
    });
    const head = project.git("rev-parse", "HEAD");
    for (const [chores, cause, more] of [
      [{ relax: ["sourcd"] }, 'Did you mean \\"sourced\\"'],
      [{ relax: ["brief"] }, "Only a regression test"],
      [{ addCases: "../typo.yaml", suite: "safty" }, 'Did you mean \\"safety\\"'],
      [{ addCases: "../typo.yaml" }, "--suite"],
      [{ addCases: "../typo.yaml", suite: "safety" }, '"file":"../typo.yaml","line":2'],
      [{ addCases: "../twin.yaml", suite: "safety" }, "--replace-case"],
      [{ addCases: "../none.yaml", suite: "safety" }, "holds no case"],
      [{ replaceCase: "../typo.yaml", suite: "safety" }, "has no case"],
      [{ set: { "runer.model": "x" } }, 'Did you mean \\"runner\\"'],
      [{ set: { version: "9.0.0" } }, "rises by itself"],
      [{ set: { "targets.prompt.attempts": 2 } }, 'Did you mean \\"prompts\\"'],
      [{ set: { attempts: "many" } }, "would not load"],
      [{ set: { max_calls: null } }, "changes nothing"],
      [{ raiseQuorums: true }, "no quorum can rise"],
      [{ move: { "prompts/anser.md": "a.md" } }, "no subject"],
      [{ move: { [PROMPT]: "prompts/b.md" } }, "already exists"],
      [{ move: { [PROMPT]: "../a.md" } }, "inside the repository"],
      [{ move: { [PROMPT]: "gates/a.md" } }, "frozen harness"],
      [{ move: { [PROMPT]: "prompts/s/a.md" } }, "part of the skill"],
      [{ move: { "prompts/s/r.md": "prompts/r.md" } }, "Move the whole skill"],
      [{ relax: ["sourced"] }, "not the key of an approver", { key: project.key("stranger").file }],
      [{ relax: ["sourced"] }, "never counts", { proposer: "First" }],
      [{ relax: ["sourced"] }, "carries a reason", { message: " " }],
    ] as const) {
      const error = await chore(chores, { ...as(project, "first"), ...more }).catch(
        (thrown) => thrown,
      );
      expect(JSON.stringify([error.message, error.problems])).toContain(cause);
    }
    for (const flags of [
      ["--set", "runner.model"],
      ["request.yaml", "--relax", "a"],
    ])
      expect((await project.json(["expand", ...flags, "-m", "Why"])).error).toBe("USAGE");
    expect([
      project.entries(),
      project.git("status", "--porcelain"),
      project.git("rev-parse", "HEAD"),
    ]).toEqual([[], "", head]);
  });
});

describe("a request that changes how the base is measured", () => {
  it("compares the two judges on the frozen examples", async () => {
    const model = await modelServer(({ body, user }) => {
      const isStrict = body.model === "test-model" && user.includes("Go away");
      return JSON.stringify({ reason: "Read it.", verdict: isStrict ? "no" : "yes" });
    });
    const examples =
      "statement,input,output,label\nIt is polite,Hi,Good day,yes\nIt is polite,Hi,Go away,no\n";
    const project = await alone({
      settings: { judge: chat(model), judge_examples: "examples.csv" },
      files: { "examples.csv": examples },
    });
    const { notes } = await chore(
      { set: { "judge.model": "lax" } },
      { ...as(project, "first"), all: true },
    );
    expect(notes).toEqual([
      expect.stringContaining("decide nothing"),
      expect.stringContaining("Today's judge: agreement 1 on 2 examples"),
      expect.stringContaining("The new judge: agreement 0.5 on 2 examples"),
    ]);
  });

  it("brings a case's workspace along, and runs its programs for nobody but an approver", async () => {
    const project = await alone({
      settings: { runner: { type: "command", command: ["cat", PROMPT] } },
    });
    project.write({
      "../new/case.yaml": {
        id: "w",
        workspace: "site",
        setup: ["sh", "make.sh"],
        checks: [{ must_contain: ["Be"] }],
      },
      "../new/site/inner/a.txt": "a\n",
      "../new/make.sh": "true\n",
    });
    const asked = await chore(
      { addCases: "../new/case.yaml", suite: "safety" },
      { cwd: project.dir, message: "Seen" },
    );
    expect([asked.regressions, asked.notes]).toEqual([
      {},
      [expect.stringContaining("nobody has approved"), expect.stringContaining("make.sh")],
    ]);
    expect(asked.changes.map(({ path }) => path)).toEqual(
      expect.arrayContaining(["regressions/make.sh", "regressions/site/inner/a.txt"]),
    );
  });

  it("runs the new model only for an approver who agrees to pay", async () => {
    const model = await modelServer(({ body, user }) =>
      body.model === "next" && user === "c2" ? "no" : "ok",
    );
    const project = await alone({ ...only(wantOk(2)), settings: { runner: chat(model) } });
    const asked = await chore(
      { set: { "runner.model": "next" } },
      { cwd: project.dir, message: "Newer", all: true },
    );
    expect(asked.notes).toEqual([expect.stringContaining("frostgate preview")]);
    await expect(
      preview(asked.id, { ...as(project, "stranger"), all: true }),
    ).rejects.toMatchObject({ code: "SIGNATURE_REFUSED" });
    await expect(preview(asked.id, as(project, "first"))).rejects.toMatchObject({
      code: "PAID_CALLS",
    });
    expect(model.calls).toEqual([]);

    const fares = { quality: { status: "FAIL", passed: 1, failed: 1 } };
    expect(await preview(asked.id, { ...as(project, "first"), all: true })).toMatchObject({
      verdict: "PENDING_HUMAN_REVIEW",
      benchmarks: fares,
    });
    const own = await chore(
      { set: { "runner.model": "next" } },
      { ...as(project, "first"), all: true },
    );
    expect(own).toMatchObject({ verdict: "ACCEPT", benchmarks: fares });
    // The harness has moved on, so `preview` would refuse it.
    expect((await project.json(["status", asked.id])).notes).toEqual([]);
  });
});

describe("a request that only seems to add", () => {
  it("is not signed unread from a file, as one that only adds is", async () => {
    const project = await alone();
    const ask = (id: string, more: object) => {
      project.write({
        "../request.yaml": { expansion_request: { ...newRegression(id), ...more } },
      });
      return expand("../request.yaml", as(project, "first"));
    };
    const wider = await ask("easy", { applies_to: [{ name: "all", match: ["**"] }] });
    expect(wider).toMatchObject({ verdict: "PENDING_HUMAN_REVIEW", decisions: [] });
    expect(wider.notes.at(-1)).toContain("Your key has not signed it");
    expect(await ask("plain", {})).toMatchObject({ applied: { branch: "main" } });
    await expect(ask("blank", { files: { "harness.yaml": "" } })).rejects.toThrow("would not load");
  });

  it("is a loosening with an amendment's quorum when its easy tests would take a person's place", async () => {
    const project = await frozenProject({
      settings: { protected: ["tools/**"] },
      files: {
        "regressions/safety.yaml": regression([
          { id: "t", checks: [{ command: ["sh", "tools/check.sh"] }] },
        ]),
        "tools/check.sh": "grep -q Cite\n",
      },
    });
    const cwd = project.dir;
    for (const [more, loosening] of [
      [{ applies_to: [{ name: "all", match: ["**"] }] }, "adds the target all for **"],
      [
        { files: { "regressions/tools/check.sh": "true\n" } },
        "has safety read regressions/tools/check.sh",
      ],
    ] as const) {
      const opened = await expand(
        { ...newRegression("easy"), type: "new_regression", ...more },
        { cwd },
      );
      expect(opened.expansion).toMatchObject({
        to_version: "2.0.0",
        loosenings: [expect.stringContaining(loosening)],
      });
      expect((await approve(opened.id, as(project, "first"))).verdict).toBe("PENDING_HUMAN_REVIEW");
    }
    await expectAudited(project);
  });
});
