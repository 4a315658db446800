import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, Sandbox } from "../support/sandbox.js";

it("the lint lets one file import legacy/, and not a second", () => {
  const project = new Sandbox();
  const lint = () =>
    spawnSync(process.execPath, [join(ROOT, "scripts/check-imports.mjs"), project.path("src")], {
      encoding: "utf8",
    });
  const importer = 'import { old } from "../legacy/index.js";\n';
  project.write({
    "src/legacy/index.ts": "export const old = 1;\n",
    "src/commands/a.ts": importer,
  });
  expect(lint().status).toBe(0);
  project.write({ "src/commands/b.ts": importer });
  expect(lint()).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("commands/a, commands/b"),
  });
});
