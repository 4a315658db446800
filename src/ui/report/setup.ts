// What the commands for getting started print: `demo`, `init`, `import`, `validate`, `doctor`, `freeze`.

import { basename } from "node:path";
import { stringify } from "yaml";
import type { Demo } from "../../commands/demo.js";
import type { Diagnosis, Finding } from "../../commands/doctor/doctor.js";
import type { FreezeResult } from "../../commands/freeze.js";
import type { Imported, ImportedSession, ImportedTarget } from "../../commands/import.js";
import type { Initialised } from "../../commands/init/init.js";
import type { HarnessSummary } from "../../commands/validate.js";
import { FOLDERS } from "../../domain/harness.js";
import { unique } from "../../platform/collections.js";
import { shellWord } from "../../platform/escape.js";
import { describeDuration, plural, someOf } from "../../platform/words.js";
import { agentFileKind, grantsPower } from "../../subjects/agent-files.js";
import type { AgentFile } from "../../subjects/loads.js";
import { appliedView, verificationView } from "./archive.js";
import { nightView } from "./night.js";
import {
  aside,
  badge,
  blocksOf,
  type Command,
  commands,
  list,
  next,
  section,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

const REST = ", which --format json lists";

export function initView(result: Initialised, flags: string): View {
  const { created, targets, todo } = result;
  const subjects = unique(targets.flatMap((target) => target.subjects));
  const written = result.written.map((path) =>
    path.replace(/(regressions|gates|\.schemas)\/[^/]+$/, "$1/"),
  );
  const harness = `a harness for ${plural(subjects.length, "file")}, not frozen yet`;
  const rows = targets.map(({ name, subjects: own, suite }) => [
    name,
    own.length === 1 ? own : String(own.length),
    suite,
  ]);
  const flaws = unique(result.flaws.map(({ path, reason }) => `${path}: ${reason}`));
  const warning = (heading: string, about: string, lines: string[]): View =>
    lines.length > 0 && section(toned("warn", heading), text(about), list(lines, 20, REST));
  return [
    title(toned("good", "Drafted"), `: ${created ? harness : "a GitHub workflow"}`),
    aside(`Wrote ${unique(written).join(", ")}`),
    section("Targets", table(["name", "files", "suite"], rows)),
    agentFilesView(result.agent_files),
    warning(
      "Failing today",
      "These do not block a change. Once one is fixed, it must stay fixed.",
      flaws,
    ),
    warning(
      "To do",
      "The harness does not run these. `frostgate import FILE` drafts them, to finish by hand.",
      listTodo(todo),
    ),
    section("Notes", list(result.notes)),
    created && section("What it catches", list(describeCoverage(subjects, targets))),
    afterInit(result, flags),
  ];
}

/** One line for all that lacks the same. */
function listTodo(todo: Initialised["todo"]): string[] {
  const lines = todo.map(({ file, case: id, why }) => {
    const alike = todo.filter((each) => each.why === why);
    const reason = `${why.replace(/\.$/, "")}.`;
    const files = alike.flatMap((each) => (each.case === null ? each.file : []));
    const ids = alike.flatMap((each) => (each.file === file && each.case) || []);
    if (id === null) return `Nothing was imported from ${someOf(files, 10)}: ${reason}`;
    return `${file}, ${ids.length > 1 ? "cases" : "case"} ${someOf(ids, 10)}: ${reason}`;
  });
  return unique(lines);
}

function describeCoverage(subjects: readonly string[], targets: Initialised["targets"]): string[] {
  const measured = targets.flatMap((target) => (target.origin ? target.subjects : []));
  const unmeasured = subjects.filter(
    (subject) => !measured.includes(subject) && !grantsPower(agentFileKind(subject)),
  );
  const hasEvals = measured.length > 0;
  return [
    `Rejected: a file that is broken or cut short, or that holds a secret or hidden text${hasEvals ? "; an eval that is shown to get worse" : ""}.`,
    `Sent to a person: a risky instruction, a changed interface, hooks and settings${hasEvals ? "; a pass rate that falls, at once or over many edits" : ""}.`,
    unmeasured.length > 0 || !hasEvals
      ? `Not caught: a well-formed edit that makes ${someOf(unmeasured) || "a prompt"} worse. Only evals that a model or an agent runs can show that.`
      : "Not caught: a loss on something that no eval asks about.",
  ];
}

function afterInit({ github }: Initialised, flags: string): View {
  const freeze = {
    command: `frostgate freeze --commit${flags}`,
    purpose: "when you have read it; after that, changing it takes a signature",
  };
  if (github === null) return next(freeze, evaluateCommand(flags));
  const { request, recorder_key: key, base } = github;
  return next(
    request === null && freeze,
    request !== null && {
      command: `frostgate expand ${shellWord(request)}${flags}`,
      purpose: "read what it prints, then approve and apply it",
    },
    request !== null && {
      command: `frostgate verify${flags}`,
      purpose: "sends the archive so far to origin",
    },
    {
      command: "gh api --method PUT 'repos/{owner}/{repo}/environments/frostgate'",
      purpose: `then limit it to ${base} in the settings. A private repository needs a paid plan`,
    },
    key !== null && {
      command: `gh secret set FROSTGATE_RECORDER_KEY --env frostgate < ${shellWord(key)}`,
    },
    {
      command: `git push origin ${shellWord(base)}`,
      purpose: 'then require the status "frostgate" on it',
    },
  );
}

function evaluateCommand(flags: string): Command {
  return { command: `frostgate evaluate${flags}`, purpose: "after editing a governed file" };
}

export function importedView(result: Imported): View {
  const { imported, todo, id, kind, target, folder } = result;
  const [file, them] = folder ? [`${result.file} and ${folder}/`, "both"] : [result.file, "it"];
  const losses = result.untranslated.map(({ what, why, file, line, cases }) => {
    const count = cases.length > 1 ? `, ${cases.length} cases` : "";
    return [
      `${what}: ${why}. `,
      toned("dim", `(${file}${line === null ? "" : `:${line}`}${count})`),
    ];
  });
  const unfinished = `Marked \`todo\`: ${someOf(todo, 10)}. The suite does not load until each is finished or removed.`;
  const steps = [
    `Before the harness is frozen: move ${them} into ${FOLDERS[kind]}/, and ${target ? "add that target to harness.yaml" : `add ${id} to a target's \`${FOLDERS[kind]}\``}.`,
    `Afterwards: name it as the \`proposed_addition\` of a \`new_${kind}\` request, for \`frostgate expand\`.`,
  ];
  return [
    title(toned("good", "Imported"), `: ${plural(imported, "case")}, written to ${file}`),
    section(toned("warn", "Not carried over"), list(losses, 50, REST)),
    todo.length > 0 && section(toned("warn", "Unfinished"), text(unfinished)),
    target && targetView(target),
    section("Next", list(steps)),
  ];
}

function targetView(target: ImportedTarget): View {
  const lines = stringify([target], { lineWidth: 0 }).trimEnd().split("\n");
  const blanks = unique(lines.flatMap((line) => line.match(/ (MODEL|PATH|PROGRAM)$/)?.[1] ?? []));
  const fill = blanks.length > 0 && `, fill in ${blanks.join(" and ")}`;
  const yaml = commands(...lines.map((command) => ({ command })));
  return section("Target", text("To run these tests as their own tool did", fill, ":"), yaml);
}

export function sessionView({ id, file, messages }: ImportedSession): View {
  const input = messages === 0 && "Write its `input`, which this log does not hold. ";
  const command = `frostgate expand --add-cases ${shellWord(file)} --suite SUITE -m "YOUR REASON"`;
  return [
    title(toned("good", "Imported"), `: the draft case ${id}, written to ${file}`),
    text(input, "Give it `checks` that what happened would fail, and remove its `todo`."),
    next({ command, purpose: "add it to a regression suite" }),
  ];
}

export function validView(summary: HarnessSummary, flags: string): View {
  const { version, lock, approvers, logins } = summary;
  const targets = summary.targets.map(({ name, match, runner, suites }) => [
    name,
    match.join(", "),
    runner,
    suites.join(", ") || "none",
  ]);
  const suites = summary.suites.map(({ id, kind, cases, holdout }) => [
    id,
    [kind, holdout && ", holdout"],
    String(cases),
  ]);
  const gates = summary.gates.map((gate) => [
    gate.id,
    String(gate.approvers),
    describeDuration(gate.timeout_ms),
  ]);
  return [
    title(toned("good", "Valid"), `: harness ${version}, ${lock ? "frozen" : "not frozen yet"}`),
    lock !== null && aside(`Lock ${lock}`),
    section("Targets", table(["name", "match", "runner", "suites"], targets)),
    agentFilesView(summary.agent_files),
    section("Suites", table(["id", "kind", "cases"], suites)),
    section(
      "Gates",
      table(["id", "approvers", "time-out"], gates),
      text(`Approvers: ${approvers.join(", ") || "none"}`),
      logins.length > 0 && text(`Comments count from: ${logins.join(", ")}`),
    ),
    section(toned("warn", "Warnings"), list(summary.warnings)),
    lock === null &&
      next(
        { command: `frostgate doctor${flags}`, purpose: "can it fail?" },
        { command: `frostgate freeze --commit${flags}` },
      ),
  ];
}

const GOVERNORS: Record<AgentFile["governed_by"], string> = {
  suites: "runs its suites",
  "evidence-gate": "goes to a person",
  "high-risk-gate": "is high-risk",
  frozen: "is rejected",
  not_loaded: "is exempt (not_loaded)",
};

function agentFilesView(files: readonly AgentFile[]): View {
  const rows = files.map(({ path, why, governed_by }) => [path, why, GOVERNORS[governed_by]]);
  return section("Agent files", table(["file", "why it counts", "a change"], rows));
}

const QUESTIONS: Record<Finding["probe"], string> = {
  coverage: "Is everything covered?",
  hollow: "Can it fail?",
  judge: "Can the judge be fooled?",
  repeat: "Are there false alarms?",
  power: "What can each suite detect?",
};

export function diagnosisView({ ok, findings }: Diagnosis): View {
  const count = (level: Finding["level"]): string =>
    plural(findings.filter((each) => each.level === level).length, level);
  const tones = { problem: "bad", warning: "warn", ok: "good" } as const;
  const health = ok ? toned("good", "Healthy") : toned("bad", "Unhealthy");
  return [
    title(health, `: ${count("problem")}, ${count("warning")}`),
    Object.entries(QUESTIONS).map(([probe, question]) => {
      const own = findings.filter((each) => each.probe === probe);
      const lines = own.map(({ level, text: what }) => [toned(tones[level], level), ` ${what}`]);
      return section(question, list(lines));
    }),
  ];
}

export function frozenView(frozen: FreezeResult, flags: string): View {
  const { version, files, lock, commit, restarted_from } = frozen;
  const committed = commit !== null && `, committed as ${commit.slice(0, 12)}`;
  const restart = `This begins a new lineage after ${restarted_from}. The archive and the CHANGELOG say so, and an old --pin refuses it.`;
  return [
    title(
      toned("good", "Frozen"),
      `: harness ${version}, ${plural(files.length, "file")}`,
      committed,
    ),
    aside(`Lock ${lock}`),
    restarted_from !== null && text(restart),
    section(toned("warn", "Warnings"), list(frozen.warnings)),
    next(
      commit === null && {
        command: `git add -A && git commit -m "Freeze harness ${version}"`,
        purpose: "the harness is read from the base branch",
      },
      evaluateCommand(flags),
    ),
  ];
}

export function demoView(demo: Demo): View {
  const { repository, keys, night, approvals, applied, verification } = demo;
  const step = (story: string): View => title(toned("dim", "── "), story);
  const key = Object.keys(keys).length > 0 ? " --key ../first.key" : "";
  const signatures = approvals.map(({ decisions, verdict, reason }) => [
    `${decisions.at(-1)?.approver} signs: `,
    badge(verdict),
    ` (${reason})`,
  ]);
  // From a clone or a project's node_modules, `frostgate` is not on PATH in another folder.
  const script = process.argv[1] ?? "";
  const isOnPath = basename(script) === "frostgate" && !script.includes("node_modules");
  const approve = `frostgate approve ${night.evaluation?.id}${key} -m "Looks right"`;
  return [
    text("A night of `frostgate improve` on a prompt that routes support tickets."),
    text(
      "The model is simulated and the proposer is scripted. Every score and verdict is computed.",
    ),
    // The report ends in suggested commands, for someone who is at that point.
    blocksOf(nightView(night, "")).slice(0, -1),
    key === "" && title("Approvals need ssh-keygen, which the openssh-client package has."),
    applied && [
      step("Two people approve it with their SSH keys."),
      list(signatures),
      appliedView(applied),
    ],
    step("An auditor checks the archive."),
    verificationView(verification),
    { kind: "summary", line: `The repository is ${repository}` },
    text("Its model ran only in the demo. `frostgate init` sets up a repository of your own."),
    next(
      { command: `cd ${shellWord(repository)}` },
      !isOnPath && { command: `frostgate() { node ${shellWord(script)} "$@"; }` },
      { command: `frostgate serve${key}`, purpose: "this report with its chart, under Nights" },
      applied === null && key !== "" && { command: approve },
      {
        command: `frostgate replay ${night.id}`,
        purpose: "judge every round again, from the archive",
      },
    ),
  ];
}
