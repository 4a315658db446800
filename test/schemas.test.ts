import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { benchmark, gate, regression } from "./support/harness.js";
import { ROOT, temporary } from "./support/sandbox.js";

const contents = (folder: string) =>
  Object.fromEntries(
    readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]),
  );

function meets(schema: string, value: unknown) {
  const ajv = new Ajv({ strictTypes: false, validateFormats: false });
  return ajv.validate(
    JSON.parse(readFileSync(join(ROOT, "schemas", `${schema}.schema.json`), "utf8")),
    value,
  );
}

const harness = (more: object) => ({
  harness: { version: "1.0.0", targets: [{ name: "a", match: "a/**" }], ...more },
});

it("ships the schemas and the reference that the formats generate (run `node scripts/schemas.mjs`)", () => {
  const fresh = temporary();
  execFileSync(process.execPath, ["scripts/schemas.mjs", fresh], { cwd: ROOT });
  expect(contents(join(ROOT, "schemas"))).toEqual(contents(join(fresh, "schemas")));
  const page = (root: string) => readFileSync(join(root, "docs/reference.md"), "utf8");
  expect(page(ROOT)).toBe(page(fresh));
});

it.each([
  ["benchmarks", "benchmark"],
  ["regressions", "regression"],
  ["gates", "gate"],
])("takes every file in the project's own %s", (folder, schema) => {
  const files = readdirSync(join(ROOT, folder)).filter((name) => name.endsWith(".yaml"));
  const met = files.filter((name) =>
    meets(schema, parse(readFileSync(join(ROOT, folder, name), "utf8"))),
  );
  expect(met).toEqual(files);
  expect(met).not.toEqual([]);
});

it.each<[string, unknown]>([
  ["harness", parse(readFileSync(join(ROOT, "harness.yaml"), "utf8"))],
  ["harness", harness({ runner: { type: "command", command: "node run.js" }, approvers: null })],
  [
    "benchmark",
    benchmark([{ id: 1, checks: { must_contain: 42, ignore_case: "yes" } }], {
      minimum_passing: { pass_rate: "80%" },
    }),
  ],
  [
    "regression",
    regression([{ id: "é", checks: [{ must_contain: ["a", ["b", "c"]] }] }], { id: "sécurité" }),
  ],
  ["proposal", { proposal: { target: "a.md", changes: [{ before: "a", after: "b" }] } }],
  [
    "expansion",
    {
      expansion_request: {
        type: "new_gate",
        justification: "why",
        applies_to: ["skills"],
        proposed_addition: "gate.yaml",
      },
    },
  ],
])("takes a %s as people write it", (schema, value) => {
  expect(meets(schema, value)).toBe(true);
});

it.each<[string, unknown]>([
  ["harness", harness({ runner: { type: "telepathy" } })],
  ["harness", harness({ version: 1 })],
  ["harness", harness({ targets: [{ name: "a" }] })],
  ["benchmark", benchmark([{ id: "a", check: [] }])],
  ["benchmark", benchmark([{ id: "a" }], { minimum_passing: { pass_rate: 80 } })],
  ["regression", regression([{ id: "a", checks: [{ must_contains: "a" }] }])],
  ["gate", gate("a", { approvers: 0 })],
])("finds the mistake in a %s", (schema, value) => {
  expect(meets(schema, value)).toBe(false);
});
