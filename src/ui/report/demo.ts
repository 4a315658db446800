import type { Demo } from "../../commands/demo.js";
import { shellWord } from "../../platform/escape.js";
import { appliedView, verificationView } from "./archive.js";
import { nightView } from "./night.js";
import { badge, blocks, list, next, text, title, toned, type View } from "./view.js";

/** `program` is how to start this Frostgate from a shell. */
export function demoView(demo: Demo, program: string): View {
  const { repository, keys, night, approvals, applied, verification } = demo;
  const step = (story: string): View => [title(toned("dim", "── "), story)];
  const canSign = Object.keys(keys).length > 0;
  const signatures = approvals.map(({ decisions, verdict, reason }) => [
    `${decisions.at(-1)?.approver} signs: `,
    badge(verdict),
    ` (${reason})`,
  ]);
  return blocks(
    text("A night of `frostgate improve` on a prompt that routes support tickets."),
    text(
      "The model is simulated and the proposer is scripted. Every score and verdict is computed.",
    ),
    // The report ends in suggested commands and their heading, for someone who is at that point.
    nightView(night, "").slice(0, -2),
    !canSign && title("Approvals need ssh-keygen, which the openssh-client package has."),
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
      program !== "frostgate" && { command: `frostgate() { ${program} "$@"; }` },
      {
        command: `frostgate serve${canSign ? " --key ../first.key" : ""}`,
        purpose: "this report with its chart, under Nights",
      },
      applied === null &&
        canSign && {
          command: `frostgate approve ${night.evaluation?.id} --key ../first.key -m "Looks right"`,
        },
      {
        command: `frostgate replay ${night.id}`,
        purpose: "judge every round again, from the archive",
      },
    ),
  );
}
