// What `validate`, `freeze` and `doctor` print.
import type { Diagnosis, Finding } from "../../commands/doctor/doctor.js";
import type { Frozen } from "../../commands/freeze.js";
import type { HarnessSummary } from "../../commands/validate.js";
import { describeDuration, plural } from "../../platform/words.js";
import type { AgentFile } from "../../subjects/loads.js";
import {
  aside,
  blocks,
  type Command,
  heading,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export function validView(summary: HarnessSummary, flags: string): View {
  const { version, lock, targets, suites, gates, approvers } = summary;
  return blocks(
    title(
      toned("good", "Valid"),
      `: harness ${version}, ${lock === null ? "not frozen yet" : "frozen"}`,
    ),
    lock !== null && aside(`Lock ${lock}`),
    heading("Targets"),
    table(
      ["name", "match", "runner", "suites"],
      targets.map(({ name, match, runner, suites: ids }) => [
        name,
        match.join(", "),
        runner,
        ids.join(", ") || "none",
      ]),
    ),
    agentFilesView(summary.agent_files),
    heading("Suites"),
    table(
      ["id", "kind", "cases"],
      suites.map(({ id, kind, cases, holdout }) => [
        id,
        holdout ? `${kind}, holdout` : kind,
        String(cases),
      ]),
    ),
    heading("Gates"),
    table(
      ["id", "approvers", "time-out"],
      gates.map(({ id, approvers: quorum, timeout_ms }) => [
        id,
        String(quorum),
        describeDuration(timeout_ms),
      ]),
    ),
    text(`Approvers: ${approvers.join(", ") || "none"}`),
    summary.logins.length > 0 && text(`Comments count from: ${summary.logins.join(", ")}`),
    section(toned("warn", "Warnings"), list(summary.warnings)),
    lock === null &&
      next(
        { command: `frostgate doctor${flags}`, purpose: "can it fail?" },
        { command: `frostgate freeze --commit${flags}` },
      ),
  );
}

const GOVERNORS: Record<AgentFile["governed_by"], string> = {
  suites: "runs its suites",
  "evidence-gate": "goes to a person",
  "high-risk-gate": "is high-risk",
  frozen: "is rejected",
  not_loaded: "is exempt (not_loaded)",
};

export function agentFilesView(files: readonly AgentFile[]): View {
  const rows = files.map(({ path, why, governed_by }) => [path, why, GOVERNORS[governed_by]]);
  return section("Agent files", table(["file", "why it counts", "a change"], rows));
}

export function frozenView(frozen: Frozen, flags: string): View {
  const { version, files, lock, commit, restarted_from } = frozen;
  const committed = commit === null ? "" : `, committed as ${commit.slice(0, 12)}`;
  return blocks(
    title(
      toned("good", "Frozen"),
      `: harness ${version}, ${plural(files.length, "file")}${committed}`,
    ),
    aside(`Lock ${lock}`),
    restarted_from !== null &&
      text(
        `This begins a new lineage after ${restarted_from}. The archive and the CHANGELOG say so, and an old --pin refuses it.`,
      ),
    section(toned("warn", "Warnings"), list(frozen.warnings)),
    next(
      commit === null && {
        command: `git add -A && git commit -m "Freeze harness ${version}"`,
        purpose: "the harness is read from the base branch",
      },
      evaluateCommand(flags),
    ),
  );
}

export function evaluateCommand(flags: string): Command {
  return { command: `frostgate evaluate${flags}`, purpose: "after editing a governed file" };
}

const QUESTIONS: Record<Finding["probe"], string> = {
  coverage: "Is everything covered?",
  hollow: "Can it fail?",
  judge: "Can the judge be fooled?",
  repeat: "Are there false alarms?",
  power: "What can each suite detect?",
};

export function diagnosisView({ ok, findings }: Diagnosis): View {
  const count = (level: Finding["level"]): number =>
    findings.filter((each) => each.level === level).length;
  const tones = { problem: "bad", warning: "warn", ok: "good" } as const;
  return blocks(
    title(
      ok ? toned("good", "Healthy") : toned("bad", "Unhealthy"),
      `: ${plural(count("problem"), "problem")}, ${plural(count("warning"), "warning")}`,
    ),
    Object.entries(QUESTIONS).map(([probe, question]) => {
      const own = findings.filter((each) => each.probe === probe);
      const lines = own.map(({ level, text: what }) => [toned(tones[level], level), ` ${what}`]);
      return section(question, list(lines));
    }),
  );
}
