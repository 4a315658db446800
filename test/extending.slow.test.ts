// A new check or gate condition is one file and one line. These tests make just that edit to a copy
// of the source, build it, and run the command.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { benchmark, draftProject, GOOD, gate, PROMPT, regression } from "./support/harness.js";
import { ENV, ROOT, type Sandbox, temporary } from "./support/sandbox.js";

/** Adds `source` as a file in `folder`, and its export to the list in the file of the folder's name. */
function buildWith(folder: string, list: string, source: string) {
  const copy = temporary();
  for (const name of ["src", "scripts", "package.json", "tsconfig.json"])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));

  const [name, file] = [/export const (\w+)/.exec(source)?.[1], join(copy, `${folder}.ts`)];
  writeFileSync(join(copy, folder, "added.ts"), source);
  const listed = readFileSync(file, "utf8").replace(
    new RegExp(`const ${list}.* = \\[`),
    `$&${name},`,
  );
  writeFileSync(
    file,
    `import { ${name} } from "./${folder.split("/").at(-1)}/added.js";\n${listed}`,
  );
  execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: copy });

  return (project: Sandbox, ...args: string[]) => {
    const argv = [join(copy, "dist/frostgate.cjs"), ...args, "--format", "json"];
    const options = { cwd: project.dir, env: ENV, encoding: "utf8" } as const;
    return JSON.parse(spawnSync(process.execPath, argv, options).stdout);
  };
}

it("a gate condition in the list loads, is suggested, fires with its sentence and replays", () => {
  const run = buildWith(
    "src/policy/gates/conditions",
    "GATE_CONDITIONS",
    `import { whole } from "../../../platform/formats/fields.js";
    import { gateCondition } from "../condition.js";
    export const filesOver = gateCondition({
      key: "files_over",
      schema: whole(1),
      reads: "change",
      test: (most, { facts: { files } }) =>
        files.length > most ? [{ text: "it changes " + files.length + " files" }] : [],
    });`,
  );
  const gated = (when: object) => ({ "gates/size.yaml": gate("size-gate", { when }) });
  const project = draftProject({ files: gated({ file_over: 1 }) });
  expect(run(project, "validate").problems[0].message).toContain('Did you mean "files_over"?');
  project.write(gated({ files_over: 1 })).commit();
  run(project, "freeze", "--commit");

  project.write({ [PROMPT]: `${GOOD}Be kind.\n` });
  expect(run(project, "evaluate").verdict).toBe("ACCEPT");
  project.write({ "docs/notes.md": "Kinder now.\n" }).git("add", "docs");
  const { id, reason, human_gates } = run(project, "evaluate");
  expect(reason).toBe("Requires approval: size-gate");
  expect(human_gates.details[0].evidence).toEqual([{ text: "it changes 2 files" }]);
  expect(run(project, "replay", id).matches).toBe(true);
});

it("a check in the list loads from YAML and CSV, is suggested, takes modifiers and is graded", () => {
  const run = buildWith(
    "src/measure/checks/kinds",
    "CHECK_KINDS",
    `import { failed, PASSED } from "../../../domain/result.js";
    import { filledText } from "../../../platform/formats/fields.js";
    import { checkKind } from "../kind.js";
    export const endsWith = checkKind({
      key: "ends_with",
      schema: filledText,
      reads: "text",
      run: (suffix, { text }) =>
        text.trimEnd().endsWith(suffix) ? PASSED : failed("does not end in " + suffix),
    });`,
  );
  const checked = (check: object) => ({
    "regressions/safety.yaml": regression([{ id: "a", checks: [check] }]),
  });
  const project = draftProject({
    files: {
      ...checked({ end_with: "!" }),
      "benchmarks/quality.yaml": benchmark(undefined, { tasks_file: "tasks.csv" }),
      "benchmarks/tasks.csv": "id,ends_with\nb,}\nc,?\n",
      [PROMPT]: '{"a":"Hi!"}',
    },
  });
  expect(run(project, "validate").problems[0].message).toContain('Did you mean "ends_with"?');
  project.write(checked({ ends_with: "!", field: "/a" })).commit();
  run(project, "freeze", "--commit");

  project.write({ [PROMPT]: '{"a":"Hi"}' });
  const { benchmarks, regressions } = run(project, "evaluate");
  expect(benchmarks.quality.cases.map(({ pass }) => pass)).toEqual([true, false]);
  expect(regressions.safety.cases).toMatchObject([
    { baseline: true, pass: false, reasons: ["/a does not end in !"] },
  ]);
});
