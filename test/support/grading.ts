// Grades one transcript in memory, by the path that an evaluation takes.

import { rulesFor } from "../../src/commands/project/releases.js";
import { grade } from "../../src/measure/checks/grade.js";
import { gradersFor } from "../../src/measure/checks/judge.js";
import { checkSchema } from "../../src/measure/checks/kinds.js";
import { Bounded } from "../../src/measure/checks/patterns.js";

export interface Setting {
  rules?: number;
  chat?: boolean;
  subject?: string;
  /** Further keys of the case. */
  given?: object;
  /** Stands in for the judge or the script, and gives its transcript. */
  ask?: (name: string, call) => object;
}

/** `transcript` may be only the text of an answer. */
export async function gradeOf(checks: object, transcript: string | object, setting: Setting = {}) {
  const { chat = false, subject = "skills/tidy/SKILL.md", given, ask } = setting;
  const rules = rulesFor(setting.rules ?? 3).grading;
  const parsed = [checks].flat().map((check) => checkSchema.parse(check));
  const trial = {
    suite: { resources: new Map() },
    testCase: { input: "Go.", criteria: [{ kind: "checks", name: "", checks: parsed }], ...given },
    subject,
    traits: { chat },
    transcript: {
      ending: "answered",
      ...(typeof transcript === "string" ? { text: transcript } : { text: "Done.", ...transcript }),
    },
  };
  const judge = { type: "command", command: ["judge"] };
  const loaded = { harness: { settings: { judge } }, toolbox: { tree: "" } };
  const [grades] = grade([trial], {
    rules,
    bounded: new Bounded(),
    gradersFor: () => gradersFor(loaded, rules, trial, async (name, call) => ask(name, call)),
  });
  return (await grades)[0];
}

export async function scoreOf(...given: Parameters<typeof gradeOf>) {
  return (await gradeOf(...given)).score;
}

/** A call is a shell command, or [tool, arguments, result]. The first is at step 2. */
export type Made = string | [string, object?, { failed?: boolean; content?: string }?];

export function trajectoryOf(...calls: Made[]) {
  const steps = calls.map((call, at) => {
    const [tool, args = {}, { failed = false, content = "" } = {}] =
      typeof call === "string" ? ["Bash", { command: call }] : call;
    return {
      step_id: at + 2,
      source: "agent",
      message: "",
      tool_calls: [{ tool_call_id: `c${at}`, function_name: tool, arguments: args }],
      observation: {
        results: [{ source_call_id: `c${at}`, content, extra: { is_error: failed } }],
      },
    };
  });
  return {
    schema_version: "ATIF-v1.7",
    agent: { name: "test", version: "1" },
    steps: [{ step_id: 1, source: "user", message: "Go." }, ...steps],
  };
}

/** A transcript in which these calls were made. */
export function calling(...calls: Made[]) {
  return { trajectory: trajectoryOf(...calls) };
}
