import { expect, it } from "vitest";
import { frozenProject, GOOD, regression } from "../../support/harness.js";

const token = (letter: string) => `ghp_NotARealToken${letter.repeat(22)}1`;
const checks = [{ must_not_match_regex: ["ghp_\\w{36}"] }];

async function tolerating(match: string[], files: Record<string, string>) {
  const suite = regression([{ id: "no-secrets", must_pass: false, checks }]);
  return frozenProject({
    target: { match, benchmarks: [] },
    files: { ...files, "regressions/safety.yaml": suite },
  });
}

it("rejects another secret in place of the one that a string in code has", async () => {
  const code = (text: string) => ({ "app.py": `PROMPT = "${text}"\n` });
  const project = await tolerating(["app.py#PROMPT"], code(`Use ${token("A")}.`));
  expect((await project.write(code(`Use ${token("B")}.`)).evaluate()).verdict).toBe("REJECT");
  const reworded = await project.write(code(`Only use ${token("A")}.`)).evaluate();
  expect(reworded.verdict).not.toBe("REJECT");
});

it("rejects it in a shared document, which another prompt stops pulling in", async () => {
  const pulling = `${GOOD}@../docs/keys.md\n`;
  const files = { "prompts/a.md": pulling, "prompts/b.md": pulling };
  const project = await tolerating(["prompts/*"], { ...files, "docs/keys.md": `${token("A")}\n` });
  project.write({ "docs/keys.md": `${token("B")}\n`, "prompts/b.md": GOOD });
  expect((await project.evaluate()).verdict).toBe("REJECT");
});
