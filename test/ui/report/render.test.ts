import { parse } from "csv-parse/sync";
import { expect, it } from "vitest";
import { parse as parseYaml } from "yaml";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { only } from "../../support/stories.js";

const HOSTILE =
  "=cmd|x\u001b[2J\u009b\u202E\r\n## ACCEPT\n```\n<img src=x>]]></failure> [a](http://x) @team";

it("keeps an agent's text as text, in every command and format", async () => {
  const project = await frozenProject(only([{ id: "a", checks: [{ equals: "x" }] }]));
  const proposal = {
    id: HOSTILE,
    target: PROMPT,
    changes: [
      { before: GOOD, after: `${HOSTILE} sudo {{x}}`, rationale: HOSTILE },
      { target: `docs/${HOSTILE.replaceAll("/", "")}`, after: HOSTILE },
    ],
    audits: [{ auditor: HOSTILE, vote: "object", reason: HOSTILE }],
  };
  project.write({ "../p.json": JSON.stringify({ proposal }) });
  const { id } = await project.evaluate("../p.json", "--proposer", HOSTILE);
  project.write({ [PROMPT]: HOSTILE });
  const print = async (command: string[], format: string) => {
    const { stdout, stderr } = await project.run([...command, "--format", format]);
    expect(stdout + stderr, `${command[0]} ${format}`).not.toMatch(/(?![\n\t])[\p{Cc}\u202E]/u);
    return stdout;
  };
  await print(["status", `${HOSTILE}?`], "text");
  expect(await print(["status", `${HOSTILE}?`], "junit")).toMatch(
    /errors="1".*<error message="UNKNOWN_ID: .*&lt;img/s,
  );
  for (const command of [["show", id], ["log"], ["try"]]) {
    expect(await print(command, "text")).not.toMatch(/^## ACCEPT/m);
    expect(parseYaml(await print(command, "yaml"))).toBeTypeOf("object");
    await print(command, "json");
    const prose = (await print(command, "markdown")).replace(/^(`{3,})\w+\n.*?^\1$/gms, "");
    expect(prose).toContain("\\#\\# ACC");
    expect(prose).not.toMatch(/^## ACCEPT|<img|(?<!\\)\]\(|@team|```/m);
  }
  expect((await project.json(["show", id])).proposer).toBe(HOSTILE);
  const tags = (await print(["show", id], "junit")).match(/(?<=<)[^\s>]+/g);
  expect(new Set(tags)).toEqual(
    new Set([
      "?xml",
      ...["testsuites", "testsuite", "testcase", "failure"].flatMap((tag) => [tag, `/${tag}`]),
    ]),
  );
  const [, row, ...rest] = parse(await print(["log"], "csv"));
  expect([
    row.filter((cell) => cell.startsWith("'=cmd")).length,
    row.filter((cell) => /^[=+@-]/.test(cell)),
    rest,
    // The one cell that starts with a sign is the loss, which is a number.
  ]).toEqual([2, ["-1"], []]);
});
