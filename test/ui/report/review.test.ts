// What the terminal, Markdown and the page say of one result.

import { describe, expect, it } from "vitest";
import { listCases } from "../../../src/commands/review/cases.js";
import { figure, quoteApart } from "../../../src/platform/words.js";
import { findWayForward } from "../../../src/ui/report/next.js";
import { renderMarkdown, renderTerminal } from "../../../src/ui/report/render.js";
import { evaluationView } from "../../../src/ui/report/review.js";
import { table } from "../../../src/ui/report/view.js";
import { renderPage } from "../../../src/ui/server/layout.js";
import { reviewPage } from "../../../src/ui/server/review.js";

const TIME = "2026-01-05T09:00:00.000Z";
const now = Date.parse(TIME);

const suite = (cases: object[], more: object = {}) => ({
  status: "PASS",
  holdout: false,
  passed: 7,
  failed: 2,
  unknown: 0,
  pass_rate: 7 / 9,
  stability: { everPass: 8, alwaysPass: 7 },
  cases: cases.map((each) => ({ subject: "a.md", pass: true, baseline: true, ...each })),
  ...more,
});
const metric = (more: object) => ({
  metric: "depth",
  subject: "a.md",
  minimum: 0.7,
  status: "PASS",
  ...more,
});
const gate = (more: object) => ({
  id: "risk",
  trigger: "",
  evidence: [],
  state: "open",
  approvers: 2,
  signed: [],
  deadline: "2026-01-06T09:00:00.000Z",
  ...more,
});
const approval = (approver: string, counted: boolean) => ({
  decision: "approve",
  approver,
  counted,
  gates: ["risk"],
  reason: "Fine",
  round: 1,
  time: TIME,
});

const resultWith = (more: object) => ({
  id: "abc",
  type: "proposal",
  proposal_id: "tidy",
  proposer: "agent",
  timestamp: TIME,
  harness_version: "1.0.0",
  verdict: "ACCEPT",
  reason: "All checks passed",
  base: { ref: "main", commit: "0".repeat(40) },
  subjects: ["a.md"],
  ...{ problems: [], notes: [], changes: [], change_types: [], rationale: [], audits: [] },
  ...{ decisions: [], resubmissions: [], timeouts: [], diff: [], stale: false, timed_out: false },
  ...{ applied: null, replaced_by: null, expansion: null, deadline: null },
  benchmarks: {},
  regressions: {},
  human_gates: { details: [] },
  improvement_delta: { candidate: null },
  usage: { calls: 0, input_tokens: 0, output_tokens: 0 },
  ...more,
});

function shown(more: object) {
  const result = resultWith(more);
  const view = evaluationView({ ...result, diff: undefined }, " --pin 12");
  const data = { result, now, cases: listCases(result), details: [], choices: [] };
  const html = renderPage(reviewPage({ data, query: {} }), { flags: " --pin 12" });
  return {
    result,
    html,
    terminal: renderTerminal(view, false),
    markdown: renderMarkdown(view),
    page: html.replace(/<head>.*<\/head>|<[^>]*>/gs, " ").replace(/\s+/g, " "),
  };
}

describe("scores", () => {
  it("come with their intervals and attempts, and each side with its usage", () => {
    const intervals = {
      baseline: { low: 0.8, high: 0.9 },
      candidate: { low: 0.75, high: 0.88 },
      difference: { low: -0.1, high: 0.04 },
    };
    const attempts = { baseline: 16, candidate: 9.25 };
    const metrics = [metric({ baseline: 0.85, candidate: 0.82, intervals, attempts })];
    const { terminal, markdown, page, html } = shown({
      benchmarks: { quality: suite([], { metrics }) },
      usage_by_side: {
        baseline: { input_tokens: 900, output_tokens: 50.4, cost: 0.0031 },
        candidate: { input_tokens: 2700, output_tokens: 80, cost: 1.5 },
      },
    });
    expect(terminal).toMatch(
      /depth +0.85 \[0.8, 0.9\] +0.82 \[0.75, 0.88\] +0.7 +-0.03 \[-0.1, \+0.04\] +16 \/ 9.3\n/,
    );
    expect(markdown).toContain("| 0.82 \\[0.75, 0.88\\] |");
    expect(page).toContain("difference -0.03 [-0.1, +0.04] attempts 16 / 9.3");
    expect(html).toContain('class="interval" x1="75.00%" x2="88.00%"');
    for (const text of [terminal, page]) {
      expect(text).toContain("Baseline: 900 tokens in and 50 out, $0.0031");
      expect(text).toContain("Candidate: 2700 tokens in and 80 out, $1.50");
    }
  });

  it("never look equal when they are not", () => {
    const metrics = [metric({ baseline: 0.80004, candidate: 0.80001 })];
    expect(shown({ benchmarks: { quality: suite([], { metrics }) } }).terminal).toMatch(
      /depth +0.80004 +0.80001/,
    );
    expect([0.9997, 0.00002, 2 / 3, 1, 10].map(figure).join(" ")).toBe("0.9997 0.00002 0.667 1 10");
    const start = "All the same. ".repeat(20);
    expect(quoteApart(`${start}a  b`, `${start}a b`, 20)).toEqual(['"…e. a  b"', '"…e. a b"']);
    expect(quoteApart("yes", "no")).toEqual(['"yes"', '"no"']);
  });
});

it("lists worse and unknown cases first, and calls a flaky one flaky", () => {
  const attempts = Array.from({ length: 32 }, (_, at) => at > 2);
  const cases = [
    { case: "fine", scores: { style: { baseline: null, candidate: null } } },
    { case: "coin", pass: false, flaky: true, attempts, baseline_attempts: [true, true] },
    { case: "unread", scores: { depth: { baseline: 1, candidate: null } } },
    { case: "thin", scores: { depth: { baseline: 1, candidate: 2 / 3 } } },
  ];
  const { terminal, page } = shown({ benchmarks: { quality: suite(cases, { metrics: [] }) } });
  expect(
    terminal,
  ).toContain(`(pass rate 0.977, baseline 1; 1 worse, 1 with an unknown score, 1 flaky)
  - thin is worse: depth went from 1 to 0.667
  - unread is unknown: depth went from 1 to unknown
  - coin is flaky: passed 29 of 32 attempts, and the baseline passed 2 of 2 attempts
`);
  expect(page).toContain("all 4 regressed 0 worse 1 fixed 0 failing 0 unknown 1 flaky 1");
});

it("gives the same caveats and the same order of suites everywhere, past any number of problems", () => {
  const stale = {
    stale: true,
    sandbox: false,
    problems: Array.from({ length: 30 }, () => "a problem"),
    benchmarks: { quality: suite([], { metrics: [], holdout: true }) },
    regressions: { safety: suite([]) },
  };
  const closed = { ...stale, verdict: "REJECT", human_gates: { details: [gate({})] } };
  for (const format of ["terminal", "markdown", "page"]) {
    expect(shown(stale)[format]).toMatch(
      /newer version.*sandbox: false.*safety.*quality.*holdout/s,
    );
    expect(shown(closed)[format]).not.toContain("newer version");
  }
});

it("offers a way forward that works, and none that was just taken", () => {
  const pending = (signed: string[], ...decisions: object[]) => ({
    deadline: "2026-01-06T09:00:00.000Z",
    verdict: "PENDING_HUMAN_REVIEW",
    human_gates: { details: [gate({ signed })] },
    decisions,
  });
  const next = (more: object) => shown(more).terminal.split("Next\n")[1] ?? "";
  expect(next({})).toContain("frostgate apply abc --pin 12");
  for (const moved of [{ outdated: true }, { stale: true }]) {
    expect(next(moved)).toMatch(/^ +frostgate evaluate --again abc --pin 12 .*\n$/);
    expect(shown(moved).page).toContain("frostgate evaluate --again abc");
    expect(findWayForward(shown(moved).result).advice).toContain("`again` set to abc");
  }
  expect(next({ applied: { branch: "main", commit: "1", time: TIME } })).toContain("revert abc");
  expect(next(pending([]))).toMatch(/-m "YOUR REASON" --pin 12 +# an approver fills in/);
  expect(next(pending(["first"], approval("first", true)))).toContain("another approver");
  expect(next(pending(["first"], approval("first", true), approval("second", false)))).toBe("");

  const hidden = suite([{ case: "hush", pass: false }], { status: "FAIL", holdout: true });
  expect(next({ verdict: "REJECT", regressions: { hidden } })).not.toContain("try");
  const open = suite([{ case: "miss", pass: false }], { status: "FAIL" });
  expect(next({ verdict: "REJECT", regressions: { open } })).toContain("try --case miss");
  expect(next({ verdict: "REJECT", regressions: { open }, reverts: "def" })).not.toContain("try");
});

it("rates a suite of tests by the attempts that every case had", () => {
  const [good, bad] = [
    [true, true],
    [false, false],
  ];
  const further = { attempts: [...bad, ...good], baseline_attempts: [...good, ...bad] };
  const cases = [
    { case: "lucky", attempts: good, baseline_attempts: bad },
    { case: "unlucky", pass: false, flaky: true, ...further },
  ];
  expect(shown({ regressions: { evals: suite(cases) } }).terminal).toContain(
    "pass rate 0.5, baseline 0.5",
  );
});

it("names the subject of a miss, unless that is the one file that changed", () => {
  const cases = ["a.md", "b.md"].map((subject) => ({ case: "miss", pass: false, subject }));
  const { terminal } = shown({
    subjects: ["a.md", "b.md"],
    changes: [{ path: "a.md", status: "modified", zone: "governed" }],
    regressions: { safety: suite(cases) },
  });
  expect(terminal).toContain("miss (b.md)");
  expect(terminal).not.toContain("miss (a.md)");
});

it("lines up columns of wide characters", () => {
  const view = table(
    ["id", "x"],
    [
      ["天気", "1"],
      ["e\u0301", "2"],
    ],
  );
  expect(renderTerminal(view, false)).toBe("id    x\n天気  1\ne\u0301     2\n");
});
