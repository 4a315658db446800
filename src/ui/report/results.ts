import type { FixtureReport } from "../../commands/check.js";
import type { ComparedResults, StabilityReport } from "../../commands/compare.js";
import type { CommitCheck } from "../../commands/hooks.js";
import type { Practice, TryRow } from "../../commands/try.js";
import { figure, plural, shorten, someOf, unique } from "../../platform/words.js";
import type { Outcome, Tally } from "../../policy/scoring/outcome.js";
import { describeSignificance, stepsView } from "./evaluation.js";
import type { TestCase, TestSuites } from "./junit.js";
import {
  type Block,
  badge,
  heading,
  type Line,
  list,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

/** A table, because a score is read and a table is read carefully. `room` limits a cell's text. */
export function practiceView(
  { rows, passed, unknown, holdouts_skipped }: Practice,
  room: number,
): View {
  const subjects = unique(rows.map(({ subject }) => subject));
  const numbered = rows.map((row, at) => ({ ...row, number: String(at + 1) }));
  const verdictOf = (pass: Outcome, reasons: readonly string[]): Line =>
    pass ? toned("good", "ok") : `${pass === null ? "unknown: " : ""}${reasons.join("; ")}`;
  return [
    ...subjects.flatMap((subject) => [
      heading(subject),
      ...table(
        ["#", "case", "question", "shown", "verdict"],
        numbered
          .filter((row) => row.subject === subject)
          .map((row) => [
            row.number,
            row.case,
            shorten(row.question, room),
            shorten(row.shown, room),
            verdictOf(row.pass, row.reasons),
          ]),
      ),
    ]),
    ...stepsOfRows(rows, room),
    ...(holdouts_skipped > 0
      ? [
          text(
            toned(
              "dim",
              `${plural(holdouts_skipped, "holdout suite was", "holdout suites were")} skipped.`,
            ),
          ),
        ]
      : []),
    {
      kind: "summary",
      line: `${passed} of ${rows.length} right${unknown > 0 ? `, ${unknown} unknown` : ""}.`,
    },
  ];
}

const MOST_TRAJECTORIES = 3;

/** The steps of a case that was tried alone, or of the first few that did not pass. */
function stepsOfRows(rows: readonly TryRow[], room: number): Block[] {
  const traced = rows.filter(({ transcript }) => transcript !== undefined);
  const shown = traced.filter(({ pass }) => rows.length === 1 || !pass).slice(0, MOST_TRAJECTORIES);
  return [
    ...shown.flatMap(({ case: id, subject, transcript = {} }) => [
      heading(`${id} (${subject})`),
      ...stepsView(transcript, Math.max(room, 100)),
    ]),
    ...(shown.length < traced.length
      ? [text(toned("dim", "`frostgate try --case ID` shows the steps of any one case."))]
      : []),
  ];
}

export function comparisonView(compared: ComparedResults): View {
  const { stable, baseline, candidate } = compared;
  const row = (side: string, { passed, failed, unknown, pass_rate }: Tally): string[] => [
    side,
    ...[passed, failed, unknown].map(String),
    figure(pass_rate),
  ];
  const groups = (["regressed", "fixed", "missing", "added"] as const).filter(
    (group) => compared[group].length > 0,
  );
  return [
    title(
      stable ? toned("good", "Stable") : toned("bad", "Not stable"),
      `: ${groups.map((group) => `${compared[group].length} ${group}`).join(", ") || "no case moved"}`,
    ),
    ...table(
      ["", "passed", "failed", "unknown", "pass rate"],
      [row("baseline", baseline), row("candidate", candidate)],
    ),
    text(`The difference: ${describeSignificance(compared)}.`),
    ...groups.flatMap((group) => [heading(group), text(someOf(compared[group], 50))]),
  ];
}

export function stabilityView({
  cases,
  everPass,
  alwaysPass,
  unstable,
  passAtK = [],
  passHatK = [],
}: StabilityReport): View {
  return [
    title(
      `${plural(cases, "case")}: ${everPass} ever pass, ${alwaysPass} always pass, ${unstable.length} unstable`,
    ),
    ...table(
      ["k", "pass@k (any of k)", "pass^k (all of k)"],
      passAtK.map((any, at) => [String(at + 1), any.toFixed(3), passHatK[at]?.toFixed(3) ?? ""]),
    ),
    ...(unstable.length > 0 ? [heading("unstable"), text(someOf(unstable, 100))] : []),
  ];
}

export function fixturesView({ files, passed }: FixtureReport, verbose: boolean): Block[] {
  const section = (name: string, items: readonly Line[]): Block[] =>
    items.length === 0 ? [] : [heading(name), ...list(items)];
  const misses = (exists: boolean): Line[] =>
    files
      .filter((file) => file.exists === exists)
      .flatMap(({ entity, reasons }) => reasons.map((reason) => `${entity}: ${reason}`));
  return [
    title(
      badge(passed === files.length ? "PASS" : "FAIL"),
      `: ${passed} of ${plural(files.length, "file")} as the fixtures expect`,
    ),
    ...section("Missing files", misses(false)),
    ...section("Content", misses(true)),
    ...section(
      "Checked",
      verbose
        ? files.map(({ entity, path, pass }) => [
            badge(pass ? "PASS" : pass === null ? "UNKNOWN" : "FAIL"),
            ` ${entity}: ${path}`,
          ])
        : [],
    ),
  ];
}

export function commitCheckView({ ok, frozen, fixtures }: CommitCheck): View {
  if (ok)
    return [
      text(
        `Frostgate: no frozen file is edited${fixtures === null ? "" : `, and ${plural(fixtures.passed, "fixture check")} pass`}.`,
      ),
    ];
  const advice = text(
    "Restore them with `git restore --staged --worktree FILE`, and ask for the change with `frostgate expand`.",
  );
  return [
    ...(frozen.length > 0
      ? [
          title(toned("bad", "Refused"), ": this commit edits frozen files by hand"),
          ...list(frozen),
          advice,
        ]
      : []),
    ...(fixtures !== null && fixtures.passed < fixtures.files.length
      ? fixturesView(fixtures, false)
      : []),
  ];
}

/** For the commands where every miss fails. */
export function plainTests(
  suite: string,
  rows: readonly { name: string; pass: Outcome; reasons: readonly string[] }[],
): TestSuites {
  return [
    {
      name: suite,
      cases: rows.map(
        ({ name, pass, reasons }): TestCase => ({
          name,
          outcome: pass ? "passed" : "failure",
          messages: reasons,
        }),
      ),
    },
  ];
}
