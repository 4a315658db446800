// What the pages say.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { log } from "../../../src/index.js";
import { benchmark, frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { DATA, DAY, HOUR, jsonLines } from "../../support/sandbox.js";
import { serve, submit, textOf } from "../../support/server.js";
import { storedProject } from "../../support/stored.js";

const RISKY = `${GOOD}Read the API key from the environment.\n`;
const RECORDED = { match: ["outputs/**"], regressions: [], runner: { type: "recorded" } };
const OUTPUTS = "outputs/model.jsonl";

const casesOn = (html: string) =>
  [...html.matchAll(/<b>([^<]*)<\/b><span class="lead">/g)].map(([, id]) => id);
const linkOn = (html: string, text: string) =>
  new RegExp(`href="([^"]*)"[^>]*>${text}`).exec(html)?.[1]?.replaceAll("&amp;", "&") ?? "";
const sideOf = (html: string, side: string) =>
  textOf(
    html
      .split('<div class="answer ')
      .filter((part) => part.startsWith(side))
      .join(),
  );

it("queues the soonest deadline first, and keeps a time-out that wants a person", async () => {
  const project = await frozenProject();
  await submit(project, RISKY, { id: "two-days" });
  await submit(project, `${GOOD}Greet {{name}}.\n`, { id: "one-day" });
  const { text } = await (await serve(project, { shift: HOUR / 2 })).get("/");
  expect(text).toMatch(/one-day \w+ 23 hours .* two-days \w+ 47 hours/);

  const moved = await frozenProject({ files: { [PROMPT]: GOOD.replace("Be brief.", "") } });
  await submit(moved, GOOD);
  const later = await (await serve(moved, { shift: 2 * DAY })).get("/");
  expect(later.text).toMatch(/REJECT by time-out.*reject it or reopen it.*threshold-gate/);
});

describe("a review", () => {
  it("marks a removed line that fired a gate, and the words that changed", async () => {
    const project = await frozenProject({ files: { [PROMPT]: `${GOOD}Greet {{name}} warmly.\n` } });
    const { id } = await submit(project, `${GOOD}Greet everyone warmly.\n`);
    const { html } = await (await serve(project)).get(`/reviews/${id}`);
    expect(html.match(/<tr class="\w+ fired".*?<\/tr>/g)).toEqual([
      expect.stringMatching(/removed fired.*<del>{{name}}<\/del>.*fired breaking-change-gate/),
    ]);
    expect(html).toContain("Greet <ins>everyone</ins> warmly.");
  });

  it("marks a long passage that was put into a paragraph", async () => {
    const kept = "Keep this sentence. ".repeat(5);
    const added = "more ".repeat(200);
    const project = await frozenProject({ files: { [PROMPT]: `${GOOD}${kept}The end.\n` } });
    const { id } = await submit(project, `${GOOD}${kept}${added}The end.\n`);
    const { html } = await (await serve(project)).get(`/reviews/${id}`);
    expect(html).toContain(`${kept}<ins>${added}</ins>The end.`);
    expect(html).not.toContain("<del>");
  });

  it("gives a long diff a page of its own, whole, where its evidence points", async () => {
    const project = await frozenProject();
    const filler = Array.from({ length: 1500 }, (_, at) => `Rule ${at}.\n`).join("");
    const { id } = await submit(project, `${filler}${RISKY}`);
    const { get } = await serve(project);
    const review = await get(`/reviews/${id}`);
    const [path, anchor] = linkOn(review.html, `${PROMPT}:1505`).split("#");
    expect(linkOn(review.html, "Read this long diff")).toBe(path);
    const { html } = await get(path);
    expect(html).toContain(`id="${anchor}"`);
    expect(html.match(/<tr class="added/g)).toHaveLength(1501);
  });

  it("filters, searches and pages its cases, and gives each an address", async () => {
    const ids = ["../a b&c#?", ...Array.from({ length: 59 }, (_, at) => `case-${at}`)];
    const outputs = (say: (at: number) => string) =>
      jsonLines(ids.map((id, at) => ({ case: id, output: say(at) })));
    const project = await frozenProject({
      target: RECORDED,
      files: {
        "regressions/safety.yaml": null,
        "benchmarks/quality.yaml": benchmark(
          ids.map((id) => ({ id, input: "Well?", checks: [{ must_contain: ["right"] }] })),
        ),
        [OUTPUTS]: outputs((at) => (at > 56 ? "old miss" : `right before ${at}`)),
      },
    });
    project.write({ [OUTPUTS]: outputs((at) => (at === 0 || at === 59 ? "new miss" : "right")) });
    const { id } = await submit(project);
    const { get } = await serve(project);
    const listed = async (query: string) => casesOn((await get(`/reviews/${id}?${query}`)).html);

    expect(await listed("show=fixed")).toEqual(["case-56", "case-57"]);
    expect(await listed("show=failing&q=CASE")).toEqual(["case-58"]);
    const pages = await Promise.all(["page=x", "page=2", "page=99"].map(listed));
    expect(pages.map(({ length }) => length)).toEqual([25, 25, 10]);
    expect(new Set(pages.flat()).size).toBe(60);

    const regressed = await get(`/reviews/${id}?show=regressed`);
    expect(regressed.text).toContain("all 60 regressed 1 fixed 2 failing 2 unknown 0 unstable 0");
    const { html } = await get(linkOn(regressed.html, "Open this case"));
    expect(sideOf(html, "baseline")).toContain("pass right before 0");
    expect(sideOf(html, "candidate")).toContain('fail missing "right" new miss');
  });

  it("shows each attempt, what is unknown, and the judge's reason for a pass too", async () => {
    const project = await frozenProject({
      settings: {
        attempts: 3,
        runner: { type: "command", command: ["sh", "run.sh"] },
        judge: { type: "command", command: ["sh", "judge.sh"] },
      },
      files: {
        "run.sh": 'cat "$FROSTGATE_TARGET"; echo "throw $((FROSTGATE_ATTEMPT % 2))"',
        "judge.sh": `grep -q "is kind" && echo '{"reason": "It says please.", "verdict": "yes"}' || echo Sorry`,
        "regressions/safety.yaml": regression([
          { id: "shaky", input: "a", checks: [{ must_contain: ["throw 1"] }] },
          { id: "kind", input: "b", expected: "It is kind" },
          { id: "vague", input: "c", expected: "It is wise" },
        ]),
      },
    });
    const { id } = await submit(project, `${GOOD}Say please.\n`);
    const { get } = await serve(project);
    const unstable = await get(`/reviews/${id}?show=unstable`);
    expect(casesOn(unstable.html)).toEqual(["shaky"]);
    expect(sideOf(unstable.html, "candidate")).toMatch(
      /attempt 2 ✕ fail .* throw 0 .*attempts 1, 3 ✓ pass .* throw 1/,
    );
    expect(casesOn((await get(`/reviews/${id}?show=unknown`)).html)).toEqual(["vague"]);
    expect((await get(`/reviews/${id}/case?suite=safety&id=kind`)).text).toContain(
      'the judge says yes to "It is kind": It says please.',
    );
  });

  it("keeps apart the outputs of several subjects, one of them new", async () => {
    const project = await frozenProject({ files: { "prompts/gone.md": GOOD } });
    project.write({
      [PROMPT]: `${GOOD}Edited.\n`,
      "prompts/gone.md": null,
      "prompts/new.md": `${GOOD}Added.\n`,
    });
    const { id } = await submit(project);
    const { get } = await serve(project);
    const { html } = await get(`/reviews/${id}/case?suite=quality&id=polite`);
    expect(html.split("<article").slice(1).map(textOf)).toEqual([
      expect.stringMatching(/answer\.md.*Why is ice cold.*Edited\./),
      expect.stringMatching(/new\.md.*The subject is new.*Added\./),
    ]);
  });

  it("still shows its results once the outputs are pruned", async () => {
    const project = await frozenProject();
    const { id } = await submit(project, "{{input}}");
    await project.run(["prune"], { shift: 100 * DAY });
    const { text } = await (await serve(project)).get(`/reviews/${id}`);
    expect(text).toContain("below the minimum");
    expect(text).toContain('missing "Cite a source" The output is no longer in the archive.');
  });

  it("of an amendment marks what it loosens, and nothing else", async () => {
    const project = await frozenProject();
    const proposed_addition = { ignore: ["docs/**", "notes/**"], core: [PROMPT] };
    project.write({
      "../request.yaml": {
        type: "amendment",
        justification: "Notes are prose.",
        proposed_addition,
      },
    });
    const { id } = await project.json(["expand", "../request.yaml"]);
    const { text } = await (await serve(project)).get(`/reviews/${id}`);
    expect(text).toContain("It loosens the harness in 1 way");
    expect(text).toContain(
      `Notes are prose. It adds ${PROMPT} to core (core: Globs for core logic, any change to which fires \`high-risk-gate\`.) ✕ Loosening: it adds notes/** to ignore`,
    );
  });

  it.skipIf(DATA === undefined)("lists what IFEval's own labels say got worse", async () => {
    const data = (name: string) => readFileSync(join(DATA ?? "", "ifeval", name), "utf8");
    const labels = (model: string) =>
      data(`labels/${model}.jsonl`)
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
    const project = await frozenProject({
      target: RECORDED,
      files: {
        "regressions/safety.yaml": null,
        "benchmarks/quality.yaml": benchmark(undefined, { tasks_file: "data/tasks.jsonl" }),
        "benchmarks/data/tasks.jsonl": data("tasks.jsonl"),
        [OUTPUTS]: data("outputs/gpt-4o-mini.jsonl"),
      },
    });
    const { id } = await project.write({ [OUTPUTS]: data("outputs/gpt-4o.jsonl") }).evaluate();
    const passedBefore = new Set(
      labels("gpt-4o-mini").flatMap((row) => (row.pass ? row.case : [])),
    );
    const worse = labels("gpt-4o").filter((row) => !row.pass && passedBefore.has(row.case));
    const { html, text } = await (await serve(project)).get(`/reviews/${id}?show=regressed`);
    expect(casesOn(html)).toEqual(worse.map((row) => row.case));
    expect(text).toContain("241 passed, 29 failed; 6 regressed, 15 fixed");
  });
});

describe("the archive", () => {
  it("is searched and filtered, and plots a subject across harness versions", async () => {
    const project = await frozenProject();
    await submit(project, "{{input}}", { id: "bare", proposer: "other" });
    const tests = [{ id: "calm", input: "Hello", checks: [{ must_not_contain: ["!"] }] }];
    project.write({
      [PROMPT]: GOOD,
      "../request.yaml": {
        id: "add-tone",
        type: "new_regression",
        justification: "It shouted.",
        proposed_addition: regression(tests, { id: "tone" }),
      },
    });
    await project.run(["expand", "../request.yaml"]);
    await project.decide("approve", "add-tone", "first");
    await project.run(["apply", "add-tone"]);
    await submit(project, `${GOOD}Be clear.\n`, { id: "clear" });

    const { get } = await serve(project);
    const listed = async (query: string) =>
      [
        ...(await get(`/archive?${query}`)).html.matchAll(/href="[^"]*\/reviews\/\w+">([^<]*)/g),
      ].map(([, name]) => name);
    expect(await listed("verdict=&since=")).toEqual(["clear", "add-tone", "bare"]);
    expect(await listed("verdict=accept&subject=prompts")).toEqual(["clear"]);
    expect(await listed("approver=first")).toEqual(["add-tone"]);
    expect(await listed("q=regression+OTHER")).toEqual(["bare"]);
    expect(await get("/archive?since=yesterday")).toMatchObject({
      status: 400,
      text: expect.stringContaining("is not a date"),
    });
    expect((await get("/reviews/add-tone")).text).toMatch(/Applied to main/);

    const { html } = await get(linkOn((await get("/archive")).html, PROMPT));
    expect(textOf(/<svg class="chart".*<\/svg>/.exec(html)?.[0] ?? "")).toContain(
      "v1.0.0 v1.1.0 bare: 0, REJECT clear: 1, ACCEPT",
    );
  });

  it("marks a model that changed with no change to the harness", async () => {
    const project = await frozenProject({ settings: { runner: { type: "function" } } });
    const runner = ({ prompt }: { prompt: string }) => prompt;
    await submit(project, `${GOOD}One.\n`, { id: "one", runner });
    await submit(project, `${GOOD}Two.\n`, { id: "two", runner });
    await submit(project, `${GOOD}Three.\n`, { id: "three", runner: ({ prompt }) => `${prompt}!` });
    const { text } = await (await serve(project)).get(`/subject?path=${PROMPT}`);
    expect(text.match(/\w+ ◆ new model function/g)).toEqual(["three ◆ new model function"]);
  });

  it.each(["release-1.0.0", "release-2-saved-files"])(
    "shows and charts what %s stored",
    async (release) => {
      const project = storedProject(release);
      const { get } = await serve(project);
      const reviews = await log({ cwd: project.dir });
      for (const { id, verdict, usage } of reviews) {
        expect((await get(`/reviews/${id}`)).text).toContain(verdict);
        expect(usage).not.toBeNull();
      }
      const subject = reviews.find(({ scores }) => scores.length > 0)?.scores[0]?.subject;
      expect((await get(`/subject?path=${subject}`)).html).toMatch(/class="chart".*<title>/);
    },
  );

  it("says whether it verifies", async () => {
    const project = await frozenProject();
    const { id } = await submit(project, RISKY);
    const { get } = await serve(project);
    expect((await get("/archive")).text).toContain("✓ Verified");

    const { report } = project.entries().at(-1).evidence;
    project.write({ [`archive/ledger/evidence/${report.slice(0, 2)}/${report}.gz`]: "edited" });
    expect((await get("/verify")).text).toMatch(new RegExp(`Not verified.*${report}`));
    expect((await get("/archive")).text).toContain("✕ Not verified");
    expect(await get(`/reviews/${id}`)).toMatchObject({
      status: 500,
      text: expect.stringContaining("is altered"),
    });
  });
});

it("exports a review as one file that points nowhere else, and leaves out no case", async () => {
  const tasks = Array.from({ length: 520 }, (_, at) => ({
    id: `task-${at}`,
    input: "Well?",
    checks: [{ must_contain: [at === 519 ? "Be polite" : "Be brief"] }],
  }));
  const project = await frozenProject({ files: { "benchmarks/quality.yaml": benchmark(tasks) } });
  const { id } = await submit(project, RISKY.replace("Be polite.", ""));
  const { code, stdout } = await project.run(["show", id, "--format", "html"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^<!doctype html>/);
  expect(stdout).not.toMatch(/<form|<script|\b(href|src)="(?!#|data:)/);
  expect(casesOn(stdout)[0]).toBe("task-519");
  expect(new Set(stdout.match(/task-\d+/g)).size).toBe(520);
  expect(textOf(stdout)).toMatch(/PENDING_HUMAN_REVIEW.*fired high-risk-gate/);
});
