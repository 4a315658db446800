// A file as people really save it gives the same result as a clean one.
import { truncateSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { describeProblem, type HarnessError } from "../../src/errors.js";
import { compare } from "../../src/index.js";
import { benchmark, draftProject, frozenProject, GOOD, gate, PROMPT } from "../support/harness.js";
import { jsonLines, Sandbox } from "../support/sandbox.js";
import {
  ANSWERS,
  answers,
  BETTER,
  evidenceOf,
  only,
  propose,
  recorded,
} from "../support/stories.js";

/** What `compare` says is wrong with a file. */
function refusal(files: Sandbox, file: string) {
  try {
    compare(files.path(file), files.path(file));
  } catch (error) {
    return (error as HarnessError).problems.map(describeProblem).join("\n");
  }
}

const crlf = (text: string) => text.replaceAll("\n", "\r\n");
const SAVED = Object.entries({
  "with a byte order mark": (text: string) => `\uFEFF${text}`,
  "with CRLF and blank rows": (text: string) => crlf(`\n${text}\n\n`),
});

describe.each(SAVED)("saved %s", (_name, save) => {
  it("a harness, its tasks, a prompt, a proposal and a patch all work", async () => {
    const project = draftProject({
      files: {
        "benchmarks/quality.yaml": benchmark([], { tasks_file: "tâches à faire.jsonl" }),
        "benchmarks/tâches à faire.jsonl": save(
          jsonLines([{ id: 1, checks: { must_match_regex: "^Be brief.\\nBe très polite.$" } }]),
        ),
        [PROMPT]: null,
        "prompts/ma réponse.md": save(GOOD),
      },
    });
    for (const file of ["harness.yaml", "benchmarks/quality.yaml", "gates/threshold-gate.yaml"])
      project.write({ [file]: save(project.read(file)) });
    await project.json(["freeze"]);
    const changes = { before: "brief.\nBe polite", after: "brief.\nBe très polite" };
    project.commit().write({
      "../p.yml": save(
        stringify({ proposal: { id: 7, target: "prompts/ma réponse.md", changes } }),
      ),
    });
    expect(await project.evaluate("../p.yml")).toMatchObject({
      proposal_id: "7",
      reason: "Requires approval: threshold-gate",
      benchmarks: { quality: { comparison: { fixed: ["1"] } } },
    });
    project.write({ "../c.patch": save("--- /dev/null\n+++ b/docs/a.md\n@@ -0,0 +1 @@\n+new\n") });
    expect((await project.evaluate("../c.patch")).changes).toMatchObject([{ path: "docs/a.md" }]);
  });

  it("results and ledgers give the same figures", async () => {
    const files = new Sandbox().write({
      "a.jsonl": save(
        jsonLines([
          { case: 1, pass: true },
          { case: "2", pass: true },
        ]),
      ),
      "b.csv": save("Case,PASS\n1,TRUE\n,\n2,FALSE\n"),
      "l.json": save('{"cases":[{"id":1,"passes":[true,false]}]}'),
    });
    expect(await files.json(["compare", "a.jsonl", "b.csv"])).toMatchObject({
      regressed: ["2"],
      missing: [],
      added: [],
    });
    expect((await files.json(["stability", "l.json"])).unstable).toEqual(["1"]);
  });
});

it("keeps ids and needles as they were typed, and takes .yml", async () => {
  const suite =
    "benchmark:\n  id: quality\n  version: 1.0.0\n  frozen: true\n  tasks:\n    - { id: 1.10, checks: { must_contain: 007 } }\n    - { id: 1.1, checks: { must_contain: 7 } }\n  minimum_passing: { pass_rate: 80% }\n";
  const project = await frozenProject({
    files: { "benchmarks/quality.yaml": null, "benchmarks/quality.yml": suite },
  });
  expect((await propose(project, `${GOOD}7\n`)).benchmarks.quality.cases).toMatchObject([
    { case: "1.10", pass: false },
    { case: "1.1", pass: true },
  ]);
});

it("takes an accent as one character or two, and an empty remark", async () => {
  const tasks = [{ id: "café", comment: null, checks: [{ must_contain: "Café" }] }];
  const story = only(tasks);
  const row = jsonLines([{ case: "café", output: "Café" }]).normalize("NFD");
  const project = await frozenProject({
    ...story,
    settings: { runner: { type: "recorded" } },
    files: { ...story.files, [PROMPT]: "" },
  });
  const proposal = {
    target: PROMPT,
    changes: [{ after: row, rationale: null }],
  };
  project.write({ "../p.yaml": stringify({ proposal }) });
  expect((await project.evaluate("../p.yaml")).benchmarks.quality.comparison.fixed).toEqual([
    "café",
  ]);
});

it("reads tasks from a spreadsheet", async () => {
  const story = only([], { tasks_file: "tasks.csv" });
  const table =
    '\uFEFF,,,\r\nID,Input,Must Contain,Ignore Case\r\na,"Hi, there",be BRIEF,TRUE\r\nb,Hi,be BRIEF,FALSE\r\n';
  const project = await frozenProject({
    ...story,
    files: { ...story.files, "benchmarks/tasks.csv": table },
  });
  expect((await propose(project, BETTER)).benchmarks.quality.cases.map(({ pass }) => pass)).toEqual(
    [true, false],
  );
});

it("reads a time-out however it is spelled", async () => {
  const spellings = ["24 hours", "24h", "1 day", "1d", "23h 60m", "24 HOURS"];
  const files = Object.fromEntries(
    spellings.map((timeout, at) => [
      `gates/x${at}.yaml`,
      gate(`x${at}`, { when: { paths: "x" }, timeout }),
    ]),
  );
  const { gates } = await draftProject({ files }).json(["validate"]);
  expect(gates.filter(({ id }) => id.startsWith("x")).map(({ timeout_ms }) => timeout_ms)).toEqual(
    spellings.map(() => 86_400_000),
  );
});

it("sees no change in a checkout whose line endings git converted", async () => {
  const project = await frozenProject();
  project.git("config", "core.autocrlf", "true");
  project
    .write({ benchmarks: null, "harness.yaml": null, "harness.lock": null, prompts: null })
    .git("checkout", ".");
  expect(project.read("harness.yaml")).toContain("\r\n");
  expect(await propose(project, crlf(BETTER))).toMatchObject({
    verdict: "ACCEPT",
    changes: [{ path: PROMPT }],
  });
});

it.each([
  ["a.csv", Buffer.from("case,pass\ncafé,true\n", "latin1"), "a.csv:2: is not UTF-8"],
  ["a.csv", Buffer.from("\uFEFFcase,pass\na,true\n", "utf16le"), "Save it as UTF-8"],
  ["a.csv", '"case";"pass"\n"a";true\n', 'a.csv:1: has ";" between its columns'],
  ["a.tsv", "case,pass\na,true\n", 'a.tsv:1: has "," between its columns'],
  ["a.csv", "Run of Monday, 9:00\ncase,pass\na,true\n", "remove the title above it"],
  ["a.yaml", "```yaml\n- {case: a, pass: true}\n```\n", "a.yaml:1: is inside a code fence"],
  ["a.json", '{"case":"a","pass":true}\n{"case":"b","pass":true}\n', "end its name in .jsonl"],
  ["a.txt", "case,pass\na,true\n", "end the file's name in .json, .yaml, .csv"],
  ["a.yaml", "a: 1\na: 2", "a.yaml:2: this key appears twice"],
  ["a.yaml", "a: !important", "starts with !"],
  ["a.csv", "case,pass\na,true,extra\n", 'a.csv:2: the cell "extra" is under no header'],
  ["a.yaml", "rows:\n  - case:\u00A0a\n    pass:\u00A0true\n    x: 1\n", "no-break space"],
  ["a.yaml", "rows:\n  - case: a\n\tpass: true\n", "a.yaml:3: is indented with a tab"],
  ["a.yaml", '// exported\n{"rows":[{"case":"a","pass":true}]}', "// comment"],
  ["a.csv", "case,pass,PASS\na,true,false\n", "appears twice"],
  ["a.csv", "case,pass\na,maybe\n", "true, false or null"],
  ["a.jsonl", '{"case":"a","pass":true}\n{"case":"b","pass":\n', "a.jsonl:2: is not JSON"],
  ["a.jsonl", '{"case":"a","pass":true}\n{"case":"a","pass":false}\n', "appears twice"],
  ["a.jsonl", '{"case":"a","pass":0.5}\n', "true, false or null"],
])("names the cause where %s is ambiguous: %#", (file, content, cause) => {
  expect(refusal(new Sandbox().write({ [file]: content }), file)).toContain(cause);
});

describe("a limit is refused in words", () => {
  it("on a YAML suite that the heap cannot hold", async () => {
    const tasks = "    - {id: a, checks: [{must_contain: [a]}]}\n".repeat(100_000);
    const project = draftProject({
      files: { "benchmarks/big.yaml": `benchmark:\n  tasks:\n${tasks}` },
    });
    const env = { NODE_OPTIONS: "--max-old-space-size=128" };
    const { code, stderr } = await project.run(["validate"], { env });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/Node's heap has .* JSON Lines/)]);
  });

  it("on file size", () => {
    const files = new Sandbox().write({ "big.jsonl": "" });
    truncateSync(files.path("big.jsonl"), 257 * 2 ** 20);
    expect(refusal(files, "big.jsonl")).toContain("the limit is 256 MiB");
  });

  const laughs = Array.from(
    { length: 12 },
    (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`,
  );
  it.each([
    ["nesting", "a.json", `${"[".repeat(50_000)}${"]".repeat(50_000)}`, "nested more than 100"],
    [
      "nesting in a row",
      "a.jsonl",
      `{"a":${"[".repeat(200)}${"]".repeat(200)}}\n{}`,
      "nested more than 100",
    ],
    ["aliases", "a.yaml", ["a0: &a0 [x]", ...laughs].join("\n"), "aliases"],
    ["an alias of itself", "a.yaml", "a: &a [*a]", "refers to itself"],
    ["YAML size", "a.yaml", `a: ${"x".repeat(17 * 2 ** 20)}`, "16 MiB for YAML"],
    ["case count", "a.jsonl", "{}\n".repeat(1_000_001), "the limit is 1000000"],
    ["row count", "a.csv", `case\n${"a\n".repeat(1_000_001)}`, "the limit is 1000000"],
  ])("on %s", (_name, file, content, cause) => {
    expect(refusal(new Sandbox().write({ [file]: content }), file)).toContain(cause);
  });
});

it("names a prompt that is not UTF-8, and accepts no change to it unread", async () => {
  const wide = (text: string) => Buffer.from(`\uFEFF${text}`, "utf16le");
  const story = only([{ id: "calm", checks: { must_not_contain: "shout" } }]);
  const project = await frozenProject({
    ...story,
    files: { ...story.files, [PROMPT]: wide(GOOD) },
  });
  expect((await project.json(["validate"])).warnings.join()).toContain(`${PROMPT} is not UTF-8`);
  const result = await project.write({ [PROMPT]: wide(`${GOOD}Now shout.`) }).evaluate();
  expect(result.verdict).toBe("PENDING_HUMAN_REVIEW");
});

it.each([
  ["UTF-16", Buffer.from(`\uFEFF${answers(2, 2)}`, "utf16le")],
  ["a code fence", `\`\`\`\n${answers(2, 2)}\`\`\`\n`],
])("lets a person approve the repair of a recording in %s", async (_name, saved) => {
  const project = await recorded(2, 2, 0.5, { files: { [ANSWERS]: saved } });
  const result = await project.write({ [ANSWERS]: answers(2, 2) }).evaluate();
  expect(evidenceOf(result, "evidence-gate")).toContain("cannot be read");
});
