// What `try`, `compare`, `stability`, `check` and the commit hook print.

import type { FixtureReport } from "../../commands/check.js";
import type { ComparedResults, StabilityReport } from "../../commands/compare.js";
import type { CommitCheck } from "../../commands/hooks.js";
import type { Practice, PracticeList } from "../../commands/try.js";
import type { PracticeRow } from "../../measure/practice.js";
import { unique } from "../../platform/collections.js";
import { figure, plural, shorten, someOf } from "../../platform/words.js";
import { describeSignificance } from "./scores.js";
import { type Actions, describeStep, listSteps } from "./steps.js";
import {
  aside,
  badge,
  type Line,
  list,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

const MOST_TRAJECTORIES = 3;
const MOST_FILES = 50;

/** `room` limits a cell's text. */
export function practiceView(practice: Practice, room: number): View {
  const { rows, passed, unknown, holdouts_skipped: skipped } = practice;
  const cells = (row: PracticeRow, at: number): Line[] => [
    String(at + 1),
    row.case,
    shorten(row.question, room),
    shorten(row.shown, room),
    row.pass ? badge("ok") : [row.pass === null && "unknown: ", row.reasons.join("; ")],
  ];
  // Steps are shown for a case that was tried alone, or for the first few that did not pass.
  const traced = rows.filter(({ transcript }) => transcript !== undefined);
  const shown = traced.filter(({ pass }) => rows.length === 1 || !pass).slice(0, MOST_TRAJECTORIES);
  const total = `${passed} of ${rows.length} right${unknown > 0 ? `, ${unknown} unknown` : ""}.`;
  return [
    unique(rows.map(({ subject }) => subject)).map((subject) => {
      const own = rows.flatMap((row, at) => (row.subject === subject ? [cells(row, at)] : []));
      return section(subject, table(["#", "case", "question", "shown", "verdict"], own));
    }),
    shown.map(({ case: id, subject, transcript = {} }) =>
      section(`${id} (${subject})`, stepsView(transcript, Math.max(room, 100))),
    ),
    shown.length < traced.length &&
      aside("`frostgate try --case ID` shows the steps of any one case."),
    skipped > 0 && aside(`${plural(skipped, "holdout suite was", "holdout suites were")} skipped.`),
    { kind: "summary", line: total },
  ];
}

export function caseListView({ rows }: PracticeList): View {
  return table(
    ["#", "subject", "case", "question"],
    rows.map((row, at) => [String(at + 1), row.subject, row.case, shorten(row.question, 80)]),
  );
}

/** An agent's steps and the files that it changed. `room` limits each step, in characters. */
export function stepsView(actions: Actions, room: number): View {
  const steps = listSteps(actions).map((step) => describeStep(step, room));
  const files = (actions.changed ?? []).map(({ path, status }) => `${path}: ${status}`).sort();
  return [
    steps.length > 0 && text(toned("strong", "Steps")),
    list(steps),
    files.length > 0 && text(toned("strong", `${plural(files.length, "file")} changed`)),
    list(files, MOST_FILES),
  ];
}

export function comparisonView(compared: ComparedResults): View {
  const { stable } = compared;
  const rows = (["baseline", "candidate"] as const).map((side) => {
    const { passed, failed, unknown, pass_rate } = compared[side];
    return [side, ...[passed, failed, unknown].map(String), figure(pass_rate)];
  });
  const groups = (["regressed", "fixed", "missing", "unmeasured", "added"] as const).filter(
    (group) => compared[group].length > 0,
  );
  const moves = groups.map((group) => `${compared[group].length} ${group}`).join(", ");
  const why = compared.significant ? "the pass rate fell" : "too few cases have a result";
  const still = stable ? "no case moved" : why;
  return [
    title(stable ? toned("good", "Stable") : toned("bad", "Not stable"), `: ${moves || still}`),
    table(["", "passed", "failed", "unknown", "pass rate"], rows),
    text(`The difference: ${describeSignificance(compared)}.`),
    groups.map((group) => section(group, text(someOf(compared[group], 50)))),
  ];
}

export function stabilityView(report: StabilityReport): View {
  const { cases, everPass, alwaysPass, unstable, passAtK = [], passHatK = [] } = report;
  const counts = `${everPass} ever pass, ${alwaysPass} always pass, ${unstable.length} unstable`;
  const rows = passAtK.map((any, at) => [String(at + 1), any.toFixed(3), passHatK[at]?.toFixed(3)]);
  return [
    title(`${plural(cases, "case")}: ${counts}`),
    table(["k", "pass@k (any of k)", "pass^k (all of k)"], rows),
    unstable.length > 0 && section("unstable", text(someOf(unstable, 100))),
  ];
}

export function fixturesView({ files, passed }: FixtureReport, verbose?: boolean): View {
  const misses = (exists: boolean): Line[] =>
    files
      .filter((file) => file.exists === exists)
      .flatMap(({ entity, reasons }) => reasons.map((reason) => `${entity}: ${reason}`));
  const status = (pass: boolean | null): Line =>
    badge({ true: "PASS", false: "FAIL", null: "UNKNOWN" }[`${pass}`]);
  const checked = files.map(({ entity, path, pass }) => [status(pass), ` ${entity}: ${path}`]);
  const count = `${passed} of ${plural(files.length, "file")}`;
  return [
    title(status(passed === files.length), `: ${count} as the fixtures expect`),
    section("Missing files", list(misses(false))),
    section("Content", list(misses(true))),
    verbose && section("Checked", list(checked)),
  ];
}

export function commitCheckView({ ok, frozen, fixtures }: CommitCheck): View {
  const also = fixtures && `, and ${plural(fixtures.passed, "fixture check")} pass`;
  if (ok) return text("Frostgate: no frozen file is edited", also, ".");
  return [
    frozen.length > 0 && [
      title(toned("bad", "Refused"), ": this commit edits frozen files by hand"),
      list(frozen),
      text(
        "Restore them with `git restore --staged --worktree FILE`, and ask for the change with `frostgate expand`.",
      ),
    ],
    fixtures !== null && fixtures.passed < fixtures.files.length && fixturesView(fixtures),
  ];
}
