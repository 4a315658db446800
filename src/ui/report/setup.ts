import { stringify } from "yaml";
import type { Demo } from "../../commands/demo.js";
import type { Imported, ImportedTarget } from "../../commands/import.js";
import type { Initialised } from "../../commands/init/init.js";
import { FOLDERS } from "../../domain/harness.js";
import type { Untranslated } from "../../harness/import/draft.js";
import { shellWord } from "../../platform/escape.js";
import { plural, someOf, unique } from "../../platform/words.js";
import { appliedView, verificationView } from "./archive.js";
import { evaluationView } from "./evaluation.js";
import { agentFileBlocks } from "./harness.js";
import {
  type Block,
  badge,
  type Command,
  heading,
  type Line,
  list,
  next,
  table,
  text,
  title,
  toned,
  type View,
} from "./view.js";

export function initView(result: Initialised, flags: string): View {
  const { created, written, targets, notes } = result;
  const subjects = unique(targets.flatMap((target) => target.subjects));
  return [
    title(
      toned("good", "Drafted"),
      created
        ? `: a harness for ${plural(subjects.length, "file")}, not frozen yet`
        : ": a GitHub workflow",
    ),
    text(
      toned(
        "dim",
        `Wrote ${unique(written.map((path) => path.replace(/(regressions|gates|\.schemas)\/[^/]+$/, "$1/"))).join(", ")}`,
      ),
    ),
    ...(created ? [heading("Targets")] : []),
    ...table(
      ["name", "files", "suite"],
      targets.map(({ name, subjects: own, suite }) => [
        name,
        own.length === 1 ? own : String(own.length),
        suite,
      ]),
    ),
    ...agentFileBlocks(result.agent_files),
    ...flawBlocks(result),
    ...importBlocks(result),
    ...(notes.length > 0 ? [heading("Notes"), ...list(notes)] : []),
    ...next(commandsFor(result, flags)),
  ];
}

function flawBlocks({ flaws }: Initialised): Block[] {
  if (flaws.length === 0) return [];
  return [
    heading(toned("warn", "Failing today")),
    text("These do not block a change. Once one is fixed, it must stay fixed."),
    ...list(
      unique(flaws.map(({ path, reason }) => `${path}: ${reason}`)),
      20,
      ", which --format json lists",
    ),
  ];
}

function importBlocks({ importable }: Initialised): Block[] {
  if (importable.length === 0) return [];
  return [
    heading("Not imported"),
    text(
      `${someOf(importable)}: these tests need a model or an agent. \`frostgate import FILE\` drafts a suite from one.`,
    ),
  ];
}

function commandsFor({ github }: Initialised, flags: string): Command[] {
  const freeze = {
    command: `frostgate freeze --commit${flags}`,
    purpose: "when you have read it; after that, changing it takes a signature",
  };
  if (github === null)
    return [
      freeze,
      { command: `frostgate evaluate${flags}`, purpose: "after editing a governed file" },
    ];
  const { request, recorder_key: key, base } = github;
  const amend = (file: string): Command[] => [
    {
      command: `frostgate expand ${shellWord(file)}${flags}`,
      purpose: "with --key FILE, an approver also signs and applies it",
    },
    { command: `frostgate verify${flags}`, purpose: "sends the archive so far to origin" },
  ];
  return [
    ...(request === null ? [freeze] : amend(request)),
    {
      command: "gh api --method PUT 'repos/{owner}/{repo}/environments/frostgate'",
      purpose: `then limit it to ${base} in the settings. A private repository needs a paid plan`,
    },
    ...(key === null
      ? []
      : [{ command: `gh secret set FROSTGATE_RECORDER_KEY --env frostgate < ${shellWord(key)}` }]),
    {
      command: `git push origin ${shellWord(base)}`,
      purpose: 'then require the status "frostgate" on it',
    },
  ];
}

export function importedView(result: Imported): View {
  const { imported, untranslated, todo, id, kind, file, target } = result;
  const folder = FOLDERS[kind];
  return [
    title(toned("good", "Imported"), `: ${plural(imported, "case")}, written to ${file}`),
    ...(untranslated.length === 0
      ? []
      : [
          heading(toned("warn", "Not carried over")),
          ...list(untranslated.map(lossLine), 50, ", which --format json lists"),
        ]),
    ...(todo.length === 0
      ? []
      : [
          heading(toned("warn", "Unfinished")),
          text(
            `Marked \`todo\`: ${someOf(todo, 10)}. The suite does not load until each is finished or removed.`,
          ),
        ]),
    ...(target === null ? [] : targetBlocks(target)),
    heading("Next"),
    ...list([
      `Before the harness is frozen: move it into ${folder}/, and ${target ? "add that target to harness.yaml" : `add ${id} to a target's \`${folder}\``}.`,
      `Afterwards: name it as the \`proposed_addition\` of a \`new_${kind}\` request, for \`frostgate expand\`.`,
    ]),
  ];
}

function targetBlocks(target: ImportedTarget): View {
  const lines = stringify([target], { lineWidth: 0 }).trimEnd().split("\n");
  const blanks = unique(lines.flatMap((line) => line.match(/ (MODEL|PATH|PROGRAM)$/)?.[1] ?? []));
  return [
    heading("Target"),
    text(
      `To run these tests as their own tool did${blanks.length > 0 ? `, fill in ${blanks.join(" and ")}` : ""}:`,
    ),
    { kind: "commands", commands: lines.map((command) => ({ command })) },
  ];
}

function lossLine({ what, why, file, line, cases }: Untranslated): Line {
  const count = cases.length > 1 ? `, ${cases.length} cases` : "";
  return [`${what}: ${why}. `, toned("dim", `(${file}${line === null ? "" : `:${line}`}${count})`)];
}

/** `program` is how to start this Frostgate from a shell. */
export function demoView(
  { repository, keys, evaluations, approvals, applied, verification }: Demo,
  program: string,
  now: number,
): View {
  const step = (number: number, story: string): Block =>
    title(toned("dim", `── ${number}. `), story);
  const waiting = evaluations.find(({ result }) => result.verdict === "PENDING_HUMAN_REVIEW")
    ?.result.id;
  const [first] = Object.values(keys);
  const signatures = approvals.map(({ decisions, verdict, reason }) => [
    `${decisions.at(-1)?.approver} signs: `,
    badge(verdict),
    ` (${reason})`,
  ]);
  return [
    text(
      "An agent proposes four changes to its own prompts and skills. Each is scored against a frozen harness.",
    ),
    ...evaluations.flatMap(({ story, result }, at) => {
      const view = evaluationView(result, { now, flags: "" });
      // The suggested commands, and their heading, are for someone who is at that point.
      return [
        step(at + 1, story),
        ...view.slice(0, view.findIndex(({ kind }) => kind === "commands") - 1),
      ];
    }),
    ...(first === undefined
      ? [title("Approvals need ssh-keygen, which the openssh-client package has.")]
      : []),
    ...(applied === null
      ? []
      : [
          step(evaluations.length + 1, "Two people approve the third with their SSH keys."),
          ...list(signatures),
          ...appliedView(applied),
        ]),
    step(evaluations.length + (applied === null ? 1 : 2), "An auditor checks the archive."),
    ...verificationView(verification),
    { kind: "summary", line: `The repository is ${repository}` },
    ...next([
      { command: `cd ${shellWord(repository)}` },
      ...(program === "frostgate" ? [] : [{ command: `frostgate() { ${program} "$@"; }` }]),
      { command: "frostgate log", purpose: "every verdict so far" },
      ...(applied === null && first !== undefined
        ? [{ command: `frostgate approve ${waiting} --key ../first.key -m "Looks right"` }]
        : []),
      { command: "frostgate evaluate", purpose: "after editing a file in examples/" },
      {
        command: `frostgate serve${first === undefined ? "" : " --key ../first.key"}`,
        purpose: "the review page",
      },
    ]),
  ];
}
