// What `init` and `import` print.
import { stringify } from "yaml";
import type { Imported, ImportedSession, ImportedTarget } from "../../commands/import.js";
import type { Initialised } from "../../commands/init/init.js";
import { FOLDERS } from "../../domain/harness.js";
import type { Untranslated } from "../../harness/import/draft.js";
import { shellWord } from "../../platform/escape.js";
import { plural, someOf, unique } from "../../platform/words.js";
import { agentFilesView, evaluateCommand } from "./harness.js";
import {
  aside,
  blocks,
  heading,
  type Line,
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
  const { created, targets, flaws, todo } = result;
  const subjects = unique(targets.flatMap((target) => target.subjects));
  const written = result.written.map((path) =>
    path.replace(/(regressions|gates|\.schemas)\/[^/]+$/, "$1/"),
  );
  return blocks(
    title(
      toned("good", "Drafted"),
      created
        ? `: a harness for ${plural(subjects.length, "file")}, not frozen yet`
        : ": a GitHub workflow",
    ),
    aside(`Wrote ${unique(written).join(", ")}`),
    created && heading("Targets"),
    table(
      ["name", "files", "suite"],
      targets.map(({ name, subjects: own, suite }) => [
        name,
        own.length === 1 ? own : String(own.length),
        suite,
      ]),
    ),
    agentFilesView(result.agent_files),
    flaws.length > 0 && [
      heading(toned("warn", "Failing today")),
      text("These do not block a change. Once one is fixed, it must stay fixed."),
      list(unique(flaws.map(({ path, reason }) => `${path}: ${reason}`)), 20, REST),
    ],
    todo.length > 0 && [
      heading(toned("warn", "To do")),
      text(
        "The harness does not run these. `frostgate import FILE` drafts them, to finish by hand.",
      ),
      list(todoLines(todo), 20, REST),
    ],
    section("Notes", list(result.notes)),
    created && section("What it catches", list(coverage(subjects, targets))),
    afterInit(result, flags),
  );
}

/** One line for all that lacks the same. */
function todoLines(todo: Initialised["todo"]): string[] {
  return unique(
    todo.map(({ file, case: id, why }) => {
      const alike = todo.filter(
        (each) => each.why === why && (each.case === null) === (id === null),
      );
      const reason = `${why.replace(/\.$/, "")}.`;
      if (id === null)
        return `Nothing was imported from ${someOf(
          alike.map((each) => each.file),
          10,
        )}: ${reason}`;
      const ids = alike.flatMap((each) => (each.file === file && each.case) || []);
      return `${file}, ${ids.length > 1 ? "cases" : "case"} ${someOf(ids, 10)}: ${reason}`;
    }),
  );
}

function coverage(subjects: readonly string[], targets: Initialised["targets"]): string[] {
  const measured = targets.flatMap((target) => (target.origin ? target.subjects : []));
  const unmeasured = subjects.filter((subject) => !measured.includes(subject));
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
    request === null
      ? freeze
      : {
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

export function importedView(result: Imported): View {
  const { imported, untranslated, todo, id, kind, target } = result;
  const [file, them] = result.folder
    ? [`${result.file} and ${result.folder}/`, "both"]
    : [result.file, "it"];
  const folder = FOLDERS[kind];
  return blocks(
    title(toned("good", "Imported"), `: ${plural(imported, "case")}, written to ${file}`),
    section(toned("warn", "Not carried over"), list(untranslated.map(lossLine), 50, REST)),
    todo.length > 0 && [
      heading(toned("warn", "Unfinished")),
      text(
        `Marked \`todo\`: ${someOf(todo, 10)}. The suite does not load until each is finished or removed.`,
      ),
    ],
    target && targetView(target),
    heading("Next"),
    list([
      `Before the harness is frozen: move ${them} into ${folder}/, and ${target ? "add that target to harness.yaml" : `add ${id} to a target's \`${folder}\``}.`,
      `Afterwards: name it as the \`proposed_addition\` of a \`new_${kind}\` request, for \`frostgate expand\`.`,
    ]),
  );
}

export function sessionView({ id, file, messages }: ImportedSession): View {
  const input = messages === 0 ? "Write its `input`, which this log does not hold. " : "";
  const command = `frostgate expand --add-cases ${shellWord(file)} --suite SUITE -m "YOUR REASON"`;
  return blocks(
    title(toned("good", "Imported"), `: the draft case ${id}, written to ${file}`),
    text(`${input}Give it \`checks\` that what happened would fail, and remove its \`todo\`.`),
    heading("Next"),
    { kind: "commands", commands: [{ command, purpose: "add it to a regression suite" }] },
  );
}

function targetView(target: ImportedTarget): View {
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
