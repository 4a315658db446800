import { basename } from "node:path";
import type { Demo } from "../../commands/demo.js";
import { shellWord } from "../../platform/escape.js";
import { appliedView, verificationView } from "./archive.js";
import { nightView } from "./night.js";
import { badge, blocksOf, list, next, text, title, toned, type View } from "./view.js";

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
