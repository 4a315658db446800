// Skills with imported evals, under the harness that `init --model` wrote, and a function for the model.
import { apply, evaluate } from "../../src/index.js";
import { type ADOPTERS, adoptedProject } from "./stored.js";

export const RIGHT = "It is 3 metres.";

/** `answer` is the model. The judge passes RIGHT alone, and finds no change risky. */
export async function skillProject(
  by: (typeof ADOPTERS)[number],
  skill: string,
  answer: (call) => string,
) {
  const project = await adoptedProject(by, "model");
  const path = `skills/${skill}/SKILL.md`;
  const model = {
    project,
    answer,
    options: {
      cwd: project.dir,
      all: true,
      runner: (call) => model.answer(call),
      judge: ({ output }) => output === RIGHT,
    },
    /** Proposes the base's skill with a line added, or as `edit` rewrites it. */
    propose(edit: string | ((text: string) => string)) {
      const before = project.git("show", `main:${path}`);
      const after = typeof edit === "string" ? `${before}\n${edit}` : edit(before);
      const proposal = { target: path, changes: [{ before, after }] };
      return evaluate({ ...model.options, proposal });
    },
    apply: (id: string) => apply(id, { cwd: project.dir }),
  };
  return model;
}
