// The real GEPA, driven by examples/gepa, against a scripted model on loopback.
import { execFile } from "node:child_process";
import { chmodSync, existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, it } from "vitest";
import { PROMPT } from "./support/harness.js";
import { answer, learn, nightProject, RULES, START, shownText } from "./support/improving.js";
import { chat, modelServer } from "./support/model-server.js";
import { CLI, ENV, ROOT } from "./support/sandbox.js";

/** Where .ci/run installs it. */
const CACHE = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
const PYTHON = join(CACHE, "frostgate-ci/gepa/bin/python");

/** `lesson` is what the model that reflects adds to the prompt, given the inputs that it is shown. */
async function optimise(lesson: (inputs: string[]) => string[]) {
  const model = await modelServer(({ system, user, body }) => {
    if (body.model === "test-model") return answer(system, user);
    const inputs = user.match(/(?<=## Input\n).*/g) ?? [];
    return `\`\`\`\n${[shownText(user).trim(), ...lesson(inputs)].join("\n")}\n\`\`\``;
  });
  const project = await nightProject({ settings: { runner: chat(model) } });
  project.write({ "../bin/frostgate": `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
  chmodSync(project.path("../bin/frostgate"), 0o755);
  const env = {
    ...{ ...ENV, HOME: project.outside, PATH: `${project.path("../bin")}:${ENV.PATH}` },
    ...{ OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: "dummy-key-of-the-test" },
    // Otherwise LiteLLM downloads a price list.
    LITELLM_LOCAL_MODEL_COST_MAP: "True",
  };
  const args = [join(ROOT, "examples/gepa/optimize.py"), PROMPT, "openai/reflector", "30"];
  const ran = await new Promise<{ code: unknown; printed: string }>((done) =>
    execFile(PYTHON, args, { cwd: project.dir, env }, (error, stdout, stderr) =>
      done({ code: error?.code ?? 0, printed: stdout + stderr }),
    ),
  );
  const reflections = model.calls.filter(({ body }) => body.model === "reflector");
  return { ...ran, project, shown: reflections.map(({ user }) => user).join("\n") };
}

it.skipIf(!existsSync(PYTHON))(
  "accepts the rules that GEPA learns from failed checks",
  async () => {
    const { code, printed, project, shown } = await optimise((inputs) =>
      learn(...RULES.filter((rule) => inputs.some((input) => input.endsWith(rule)))),
    );
    expect(code, printed).toBe(0);
    expect(shown).toContain('missing "right"');
    expect(shown).not.toContain("secret");
    expect(project.read(PROMPT)).toBe(START);
    const [{ id }] = await project.json(["log"]);
    await project.json(["apply", id]);
    expect(project.read(PROMPT)).toMatch(/Know \w+\./);
  },
);

it.skipIf(!existsSync(PYTHON))("rejects a result that only has the cases by heart", async () => {
  const { code, printed } = await optimise((inputs) => inputs);
  expect(code, printed).toBe(1);
  expect(printed).toContain("REJECT: No measured improvement");
});
