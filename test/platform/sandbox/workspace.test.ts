import { writeFileSync } from "node:fs";
import { expect, it } from "vitest";
import { watchChanges } from "../../../src/platform/sandbox/workspace.js";
import { temporary } from "../../support/sandbox.js";

it.skipIf(process.platform !== "linux")("lists a new file whose name is not UTF-8", () => {
  const root = temporary();
  const changes = watchChanges(root);
  writeFileSync(Buffer.concat([Buffer.from(`${root}/caf`), Buffer.of(0xe9)]), "text");
  expect(changes()).toEqual([{ path: "caf\uFFFD", status: "added" }]);
});
