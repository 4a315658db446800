// Follows the tutorial as a reader would, and holds the page to what the commands print.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Github } from "./support/github.js";
import { masked, patternOf } from "./support/printed.js";
import { CLI, ENV, ROOT, Sandbox, temporary } from "./support/sandbox.js";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

const blocksOf = (page: string) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```$/gms)].map(([, language, text]) => ({
    language,
    text,
  }));

const EXIT_CODES = { ACCEPT: 0, REJECT: 1, PENDING_HUMAN_REVIEW: 3 };

it("the tutorial's commands print what it shows", async () => {
  const home = temporary();
  const project = new Sandbox(home, join(home, "my-skills"));
  let github: Github;

  const inShell = (commands: string) => {
    const script = `frostgate() { "$NODE" "$CLI" "$@"; }\n${commands}`;
    const { status, stdout, stderr } = spawnSync("sh", ["-ec", script], {
      cwd: project.exists(".git") ? project.dir : home,
      env: { ...ENV, HOME: home, NODE: process.execPath, CLI },
      encoding: "utf8",
    });
    const expected = /frostgate (evaluate|expand)/.test(commands)
      ? EXIT_CODES[stdout.split(":")[0]]
      : 0;
    expect(status, `${commands}${stdout}${stderr}`).toBe(expected);
    return stdout;
  };

  // What stands in for the blocks that need GitHub, by how each starts.
  const standIns = {
    "gh repo create": () => {
      github = new Github(project);
    },
    "gh api": (commands: string) => {
      const [, name, file] = commands.match(/gh secret set (\w+) .*< (\S+)/) ?? [];
      github.context[`secrets.${name}`] = project.read(file);
    },
    "gh pr create": async () => {
      const pull = github.open(project.git("branch", "--show-current"));
      const { code, log } = await github.run();
      expect([code, github.statusOf(pull)?.state], log).toEqual([0, "failure"]);
      return `${github.commentsOn(pull)[0]}\n`;
    },
  };

  const steps: { commands: string; printed: string }[] = [];
  for (const { language, text } of blocksOf("docs/tutorial.md")) {
    if (language === "sh") {
      const standIn = Object.entries(standIns).find(([start]) => text.startsWith(start))?.[1];
      steps.push({ commands: text, printed: masked((await (standIn ?? inShell)(text)) ?? "") });
    } else expect(steps.at(-1)?.printed, steps.at(-1)?.commands).toMatch(patternOf(text));
  }
  expect(steps.at(-1)?.printed).toContain("REJECT");
});
