import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import type { ExpansionInput } from "../../../src/commands/expand/request.js";
import { apply, approve, expand, replay } from "../../../src/index.js";
import { benchmark, frozenProject, GATES, GOOD, gate, PROMPT } from "../../support/harness.js";
import { chat, modelServer } from "../../support/model-server.js";
import { DAY, type Sandbox } from "../../support/sandbox.js";
import {
  BETTER,
  BREAKING,
  newRegression,
  only,
  propose,
  proposeBranch,
  request,
  wantOk,
} from "../../support/stories.js";

const BRIEF = { id: "brief", input: "What is a tide?", checks: [{ must_contain: ["Be brief"] }] };
const POLITE = {
  id: "polite",
  input: "Why is ice cold?",
  checks: [{ must_contain: ["Be polite"] }],
};
const asking = (type: string, proposed_addition: unknown, more = {}) => ({
  type,
  justification: "It is needed",
  proposed_addition,
  ...more,
});
const successor = (tasks: unknown[], more = {}) =>
  asking("new_version", benchmark(tasks, { id: "quality-v2", supersedes: "quality", ...more }));

/** The usual gates ask for up to two people, so a sole approver has none of them. */
const ALONE = {
  approvers: ["first"],
  files: Object.fromEntries(Object.keys(GATES).map((file) => [file, null])),
};

/** Requests, approves and applies an expansion, in this process. */
async function expandFully(project: Sandbox, expansion_request: object, people = ["first"]) {
  const cwd = project.write({ "../request.yaml": { expansion_request } }).dir;
  const { id } = await expand("../request.yaml", { cwd });
  for (const who of people)
    await approve(id, { cwd, key: project.key(who).file, message: "Read it" });
  return apply(id, { cwd });
}

describe("an expansion", () => {
  it("raises the minor version three times in a row, each in one commit with its lock and entry", async () => {
    const project = await frozenProject();
    const { lock: pin } = await project.json(["validate"]);
    const versions = [];
    for (const wanted of [
      newRegression("plain"),
      asking("new_benchmark", benchmark([BRIEF], { id: "extra" })),
      asking("new_gate", gate("wording-gate", { when: { diff_patterns: ["plain"] } })),
    ]) {
      versions.push((await expandFully(project, wanted)).harness_version);
    }
    expect(versions).toEqual(["1.1.0", "1.2.0", "1.3.0"]);
    expect(project.read("CHANGELOG.md").match(/^## \S+/gm)).toEqual([
      "## 1.3.0",
      "## 1.2.0",
      "## 1.1.0",
      "## 1.0.0",
    ]);
    expect(project.git("show", "--name-only", "--format=").split("\n")).toEqual([
      "CHANGELOG.md",
      "archive/locks/1.2.0.lock",
      "gates/wording-gate.yaml",
      "harness.lock",
      "harness.yaml",
    ]);
    const result = await propose(project, BETTER, "--pin", pin);
    expect(Object.keys({ ...result.benchmarks, ...result.regressions })).toEqual([
      "quality",
      "extra",
      "safety",
      "plain",
    ]);
    expect(result.human_gates.pending).toEqual(["wording-gate"]);
    expect(await project.json(["verify", "--history"])).toMatchObject({
      exit: 0,
      versions: ["1.0.0", ...versions],
    });
  });

  it("shows its six steps, and how today's base fares", async () => {
    const project = await frozenProject();
    const protocol = { approval_required: ["Human review"], process: ["Submit expansion request"] };
    const opened = await request(project, {
      ...newRegression("plain", "Use plain words"),
      ...protocol,
    });
    expect(opened).toMatchObject({
      exit: 3,
      reason: "Requires approval: expansion-gate",
      regressions: { plain: { failed: 1 } },
    });
    expect(Date.parse(opened.deadline) - Date.parse(opened.timestamp)).toBe(2 * DAY);
    expect(opened.expansion.steps.map(({ state }) => state)).toEqual([
      "done",
      "waiting",
      "done",
      "waiting",
      "waiting",
      "waiting",
    ]);
    expect((await project.json(["status", opened.id], { shift: 3 * DAY })).verdict).toBe("REJECT");
  });

  it.each([
    ["reuses the id safety", newRegression("safety")],
    ["drops polite from quality", successor([BRIEF])],
    [
      "alters polite of quality",
      successor([BRIEF, { ...POLITE, checks: [{ must_contain: ["Be"] }] }]),
    ],
    [
      "lowers the minimum of quality for pass_rate from 0.8 to 0.7",
      successor([BRIEF, POLITE], { minimum_passing: { pass_rate: 0.7 } }),
    ],
    [
      "lowers the minimum",
      asking("amendment", benchmark([BRIEF, POLITE], { minimum_passing: { pass_rate: 0.1 } })),
    ],
    [
      "weakens the gate high-risk-gate",
      asking("new_gate", {
        gate: { ...parse(GATES["gates/high-risk-gate.yaml"] as string).gate, approvers: 1 },
      }),
    ],
    [
      "removes the gate threshold-gate",
      asking("amendment", { files: { "gates/threshold-gate.yaml": null } }),
    ],
    [
      "unbinds the suite safety",
      asking("amendment", {
        targets: [{ name: "prompts", match: ["prompts/**"], benchmarks: ["quality"] }],
      }),
    ],
    [
      "only an amendment may do",
      { ...newRegression("x"), retire: [{ case: "brief", reason: "hard" }] },
    ],
    ["no approver", asking("amendment", { approvers: [] })],
  ])("is refused when it says: %s", async (cause, wanted) => {
    const project = await frozenProject();
    const options = { cwd: project.dir, key: project.key("first").file, reason: "Fine" };
    const refused = await expand(wanted as ExpansionInput, { cwd: project.dir });
    expect(refused.verdict).toBe("REJECT");
    expect(refused.problems.join()).toContain(cause);
    await expect(approve(refused.id, options)).rejects.toMatchObject({ code: "REVIEW_CLOSED" });
    expect((await replay(refused.id, options)).matches).toBe(true);
  });

  it("keeps the old minimums on the old cases, so easy additions dilute nothing", async () => {
    const project = await frozenProject();
    const easy = wantOk(20).map((task) => ({ ...task, checks: [{ must_contain: ["Cite"] }] }));
    await expandFully(project, successor([BRIEF, POLITE, ...easy]));
    expect((await propose(project, GOOD.replace("Be brief.", ""))).benchmarks).toMatchObject({
      "quality-v2": { status: "PASS" },
      quality: { status: "FAIL" },
    });
  });

  it("takes a suite from a file with its tasks, for a new target", async () => {
    const project = await frozenProject({
      settings: { ignore: ["**"] },
      files: { "guides/a.md": "ok\n" },
    });
    project.write({
      "../suite.yaml": benchmark([], { id: "guides", tasks_file: "t.csv" }),
      "../t.csv": "id,must_contain\n1,ok\n",
    });
    await expandFully(
      project,
      asking("new_benchmark", "suite.yaml", {
        applies_to: [{ name: "guides", match: ["guides/**"] }],
      }),
      ["first", "second"],
    );
    expect(
      (await project.write({ "guides/a.md": "no\n" }).evaluate()).benchmarks.guides.status,
    ).toBe("FAIL");
  });

  it("says that applies_to does not narrow a gate", async () => {
    const { notes } = await request(await frozenProject(), {
      ...asking("new_gate", gate("billing-gate", { when: { diff_patterns: ["refund"] } })),
      applies_to: ["prompts"],
    });
    expect(notes).toEqual([expect.stringContaining("watches every target")]);
  });

  it("makes an ACCEPT of the old version stale, and carries an open review over", async () => {
    const project = await frozenProject();
    const [accepted, waiting] = [
      await proposeBranch(project, "a", BETTER),
      await proposeBranch(project, "b", BREAKING),
    ];
    await expandFully(project, newRegression("plain"));
    expect((await project.json(["apply", accepted.id])).message).toContain(
      "under harness 1.0.0, and main now has 1.1.0",
    );
    expect(await project.decide("approve", waiting.id, "first")).toMatchObject({
      verdict: "ACCEPT",
      harness_version: "1.1.0",
    });
    expect(await project.evaluate("--head", "a")).toMatchObject({
      verdict: "ACCEPT",
      harness_version: "1.1.0",
    });
    for (const { id } of await project.json(["log"]))
      expect((await project.json(["replay", id])).exit, id).toBe(0);
  });

  it("is accepted when it arrives as a branch, but only to the byte", async () => {
    const project = await frozenProject();
    const { id } = await request(project, newRegression("plain"));
    await project.decide("approve", id, "first");
    await project.json(["apply", id, "--branch", "grow"]);
    expect(await project.evaluate("--head", "grow")).toMatchObject({
      exit: 0,
      notes: [expect.stringContaining(id)],
    });

    project.git("checkout", "--quiet", "-b", "rider", "grow");
    project
      .write({ [PROMPT]: "Nothing.\n" })
      .commit()
      .git("checkout", "--quiet", "main");
    expect((await project.evaluate("--head", "rider")).verdict).toBe("REJECT");

    project.git("merge", "--quiet", "grow");
    expect((await propose(project, BETTER)).harness_version).toBe("1.1.0");
    expect((await project.json(["verify", "--history"])).exit).toBe(0);
  });

  it("cannot be used to read a holdout, and neither can a proposal", async () => {
    const project = await frozenProject({
      files: {
        "benchmarks/quality.yaml": benchmark([], { holdout: true, tasks_file: "t.jsonl" }),
        "benchmarks/t.jsonl": '{"id":"secret","checks":[{"must_contain":["x"]}]}\n',
      },
    });
    const refused = await request(
      project,
      asking("new_benchmark", benchmark([], { id: "open", tasks_file: "t.jsonl" })),
    );
    expect([refused.exit, refused.problems, refused.benchmarks]).toEqual([
      1,
      ["it reveals the holdout suite quality"],
      {},
    ]);
    for (const before of ["secret", "sekret"]) {
      project.write({
        "../p.yaml": {
          proposal: { target: "benchmarks/t.jsonl", changes: [{ before, after: "x" }] },
        },
      });
      expect((await project.evaluate("../p.yaml")).reason).toBe(
        "Proposal modifies the frozen harness",
      );
    }
  });
});

describe("an amendment", () => {
  it("needs the largest quorum of any gate", async () => {
    const project = await frozenProject();
    const { id, expansion } = await request(project, asking("amendment", { ignore: ["**"] }));
    expect(expansion).toMatchObject({ to_version: "2.0.0", loosenings: ["adds ** to ignore"] });
    expect((await project.decide("approve", id, "first")).exit).toBe(3);
    expect((await project.decide("approve", id, "second")).exit).toBe(0);
  });

  it("lets a sole approver add a second one, replace a model and retire a test, on the record", async () => {
    const model = await modelServer(({ body, user }) =>
      body.model === "retired"
        ? { status: 404, body: { error: { message: "no such model" } } }
        : user === "c2"
          ? "no"
          : "ok",
    );
    const story = only(wantOk(2));
    const project = await frozenProject({
      ...ALONE,
      ...story,
      files: { ...ALONE.files, ...story.files },
      settings: { runner: chat(model, { model: "retired" }) },
    });
    project.branch("better", { [PROMPT]: BETTER });
    const evaluate = () => project.evaluate("--head", "better", "--all");
    expect((await evaluate()).hint).toContain("frostgate expand --set");

    await expandFully(
      project,
      asking("amendment", {
        add_approvers: [{ name: "second", keys: [project.key("second").public] }],
      }),
    );
    await expandFully(project, asking("amendment", { runner: chat(model) }), ["second"]);
    expect((await evaluate()).verdict).toBe("REJECT");
    await expandFully(
      project,
      asking("amendment", { retire: [{ case: "c2", reason: "Its answer is wrong" }] }),
    );
    expect(await evaluate()).toMatchObject({
      harness_version: "4.0.0",
      benchmarks: { quality: { status: "PASS", passed: 1, failed: 0 } },
    });

    const changelog = project.read("CHANGELOG.md");
    for (const change of [
      "adds the approver second",
      "changes runner from",
      "retires c2 of quality",
    ])
      expect(changelog).toContain(`**Loosening:** it ${change}`);
    expect((await project.json(["verify", "--history"])).exit).toBe(0);
  });

  it("replaces a protected script", async () => {
    const project = await frozenProject({
      ...ALONE,
      settings: { protected: ["tools/**"] },
      files: { ...ALONE.files, "tools/run.sh": "old\n" },
    });
    await expandFully(project, asking("amendment", { files: { "tools/run.sh": "new\n" } }));
    expect([project.read("tools/run.sh"), (await project.json(["validate"])).version]).toEqual([
      "new\n",
      "2.0.0",
    ]);
  });
});

it("freeze --restart begins a new lineage on the record, which an old pin refuses", async () => {
  const project = await frozenProject();
  const { lock: pin } = await project.json(["validate"]);
  await proposeBranch(project, "before", BETTER);
  project.edit("harness.yaml", (text) =>
    text.replace(
      project.key("first").public.split(" ")[1],
      project.key("new").public.split(" ")[1],
    ),
  );
  expect(
    await project.json(["freeze", "--restart", "--commit", "-m", "A laptop was lost"]),
  ).toMatchObject({ version: "2.0.0", restarted_from: "1.0.0" });
  expect(project.read("CHANGELOG.md")).toContain("without approvals: A laptop was lost");
  expect(
    (await project.decide("approve", (await propose(project, BREAKING)).id, "new")).verdict,
  ).toBe("ACCEPT");
  expect((await project.evaluate("--pin", pin)).error).toBe("LINEAGE_BROKEN");
  expect(await project.json(["verify"])).toMatchObject({
    ok: false,
    problems: [{ message: expect.stringContaining("A laptop was lost") }],
  });
  expect((await project.json(["verify", "--since", "main"])).ok).toBe(true);
});
