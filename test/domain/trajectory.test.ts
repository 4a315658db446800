import { expect, it } from "vitest";
import {
  shellCommand,
  skillsLoaded,
  toolCallsOf,
  trajectorySchema,
} from "../../src/domain/trajectory.js";
import { type Made, trajectoryOf } from "../support/grading.js";

const FILE = ".agents/skills/tidy/SKILL.md";

it.each<[Made, string | undefined]>([
  ["git status", "git status"],
  [["exec_command", { cmd: "ls" }], "ls"],
  [["shell", { command: ["bash", "-lc", "ls -a"] }], "ls -a"],
  [["shell", { command: ["git", "push"] }], "git push"],
  [["shell", { command: `/bin/zsh -lc "echo \\"a\\" 'b'"` }], `echo "a" 'b'`],
  [["shell", { command: `bash -lc 'echo '"'"'a'"'"` }], "echo 'a'"],
  ["sh -c 'ls' && rm -r x", "sh -c 'ls' && rm -r x"],
  [["run_shell_command", { script: "rm x" }], '{"script":"rm x"}'],
  [["str_replace_editor", { command: "create" }], undefined],
])("the shell command of %j is %j", (call, command) => {
  expect(toolCallsOf(trajectoryOf(call)).map(shellCommand)).toEqual([command]);
});

it.each<Made[]>([
  [["Skill", { skill: "tidy" }]],
  [["activate_skill", { name: "tidy" }]],
  [["Read", { file_path: `/workspace/${FILE}` }]],
  [["str_replace_editor", { command: "view", path: FILE }]],
  [["shell", { command: `/bin/bash -lc "sed -n '1,220p' '${FILE}'"` }]],
  [["exec_command", { cmd: "cat SKILL.md", workdir: "/workspace/skills/tidy" }]],
  ["cd .agents/skills && cd tidy && cat ./SKILL.md | head"],
  [`cat /workspace/${FILE} 2>/dev/null`],
  [["Bash", { command: `cat ${FILE} && make` }, { failed: true, content: "---\ndescription: x" }]],
])("%j loads the skill", (call) => {
  expect(skillsLoaded(trajectoryOf(call))).toEqual(["tidy"]);
});

it.each<Made[]>([
  [["Skill", { skill: "tidy" }, { failed: true }]],
  [["Bash", { command: `cat ${FILE}` }, { failed: true, content: "No such file" }]],
  [["Write", { file_path: FILE }]],
  [`ls ${FILE}`],
  [`echo cat ${FILE}`],
  [`cat notes.md > ${FILE}`],
  [["Bash", { command: "ls" }, { content: FILE }]],
])("%j loads none", (call) => {
  expect(skillsLoaded(trajectoryOf(call))).toEqual([]);
});

it("reads a result that names no call, and the calls of embedded subagents", () => {
  const parent = trajectoryOf(["Task", {}, { failed: true }]);
  parent.steps[1].observation.results[0].source_call_id = null;
  const whole = trajectorySchema.parse({
    ...parent,
    subagent_trajectories: [trajectoryOf("rm x")],
  });
  expect(toolCallsOf(whole)).toMatchObject([
    { tool: "Task", failed: true },
    { tool: "Bash", failed: false },
  ]);
});
