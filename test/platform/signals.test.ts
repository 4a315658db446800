import { chmodSync } from "node:fs";
import { expect, it } from "vitest";
import { sharedProject } from "../support/remote.js";
import { Sandbox } from "../support/sandbox.js";
import { until } from "../support/stories.js";

it("ends on a signal while it is blocked on a large input", async () => {
  const { child, done } = new Sandbox().start(["stability", "-"]);
  // More than a pipe holds, so the command is in the middle of reading once this has been written.
  await new Promise((written) => child.stdin?.write(" ".repeat(4 << 20), written));
  child.kill("SIGTERM");
  await done;
  expect(child.signalCode).toBe("SIGTERM");
});

it.each(["uploadpack", "receivepack"])("ends on a signal while %s hangs", async (program) => {
  const { project } = await sharedProject();
  const hang = `#!/bin/sh\ntouch "${project.path("../hanging")}"\nwhile [ -d "${project.outside}" ]; do sleep 0.2; done\n`;
  chmodSync(project.write({ "../hang": hang, "prompts/a.md": "a\n" }).path("../hang"), 0o755);
  project.git("config", `remote.origin.${program}`, project.path("../hang"));
  const { child, done } = project.start(["evaluate", "--format", "json"]);
  await until(() => project.exists("../hanging"));
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 2, stdout: expect.stringContaining("INTERRUPTED") });
});
