// What the docs show is run here, so that it stays true.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { parse } from "yaml";
import { eventOf, forge, LOG } from "./support/forge.js";
import { draftProject, frozenProject, GOOD } from "./support/harness.js";
import { ENV, HAS_BUBBLEWRAP, HAS_JQ, ROOT, Sandbox } from "./support/sandbox.js";
import { BETTER, BREAKING, expandFully, only, propose } from "./support/stories.js";

const page = (name: string) => readFileSync(join(ROOT, "docs", name), "utf8");
const blocks = (name: string, language = "yaml") =>
  [...page(name).matchAll(/^```(\w+)\n(.*?)^```$/gms)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]);
const node = (...args: string[]) =>
  execFileSync(process.execPath, args, { cwd: ROOT, env: ENV, encoding: "utf8" });

it("the command reference is the help that the commands print", () => {
  expect(page("commands.md")).toBe(node("scripts/commands.mjs"));
});

it("the help has every command in a group, the everyday ones first", async () => {
  const { stdout } = await new Sandbox().run(["--help"]);
  expect(stdout).toMatch(/help for command\n\nEvery day:\n {2}evaluate /);
  expect(stdout).not.toContain("Commands:");
});

it("every link leads to a file, and to a heading in it", () => {
  const pages = [
    "README.md",
    ...readdirSync(join(ROOT, "docs"))
      .filter((name) => name.endsWith(".md"))
      .map((name) => `docs/${name}`),
  ];
  const broken = pages.flatMap((from) =>
    [
      ...readFileSync(join(ROOT, from), "utf8").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g),
    ].flatMap(([link, path, anchor]) => {
      const file = join(ROOT, path === "" ? from : join(dirname(from), path));
      const anchors = () =>
        readFileSync(file, "utf8")
          .match(/(?<=^#+ ).*/gm)
          ?.map((title) =>
            title
              .toLowerCase()
              .replace(/[^\w -]/g, "")
              .replaceAll(" ", "-"),
          );
      return existsSync(file) && (anchor === undefined || anchors()?.includes(anchor))
        ? []
        : [`${from}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});

it("the harness, suites, gate, proposal and requests in the docs work together", async () => {
  const [[benchmark, regression], [proposal, gate]] = [
    blocks("suites.md"),
    blocks("harness.md").slice(2),
  ];
  const project = Sandbox.repository({
    "benchmarks/answers.yaml": benchmark,
    "regressions/safety.yaml": regression,
    "gates/billing.yaml": gate,
    "skills/answer/SKILL.md": "Stop, then yield, as in section 4: old text.\n",
    "../proposal.yaml": proposal,
  });
  const [live, ...recipes] = blocks("agents.md")
    .map((text) => parse(text))
    .filter((block) => !Array.isArray(block));
  for (const recipe of [{}, ...recipes]) {
    expect(
      (
        await project
          .write({ "harness.yaml": { harness: { ...live.harness, ...recipe } } })
          .json(["validate"])
      ).exit,
    ).toBe(0);
  }
  const approvers = ["first", "second"].map((name) => ({ name, keys: [project.key(name).public] }));
  await project
    .write({
      "harness.yaml": { harness: { ...parse(blocks("harness.md")[0]).harness, approvers } },
    })
    .json(["freeze"]);
  expect((await project.commit().evaluate("../proposal.yaml")).verdict).toBe("ACCEPT");
  const versions = [];
  for (const text of blocks("upkeep.md"))
    versions.push(
      (await expandFully(project, parse(text).expansion_request, ["first", "second"]))
        .harness_version,
    );
  expect(versions).toEqual(["1.1.0", "2.0.0"]);
});

it.skipIf(!HAS_JQ)("stock tools check the chain and the signatures", async () => {
  const project = draftProject();
  await project
    .edit("harness.yaml", (text) => text.replace("name: first", "name: The first, signer"))
    .json(["freeze"]);
  await project.decide("approve", (await propose(project.commit(), BREAKING)).id, "first");
  const check = () =>
    spawnSync("sh", ["-c", blocks("formats.md", "sh")[0]], {
      cwd: project.path("archive/ledger"),
      encoding: "utf8",
    });
  expect(check()).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Good "frostgate" signature.*\nwhole, up to/),
  });
  forge(project, { ...eventOf(project.entries().at(-1)), approver: "second" });
  expect(check().status).not.toBe(0);
  project.edit(LOG, (text) => text.replace("PENDING_HUMAN_REVIEW", "ACCEPT"));
  expect(check().stdout).toMatch(/^entry \d+ is broken/);
});

it.skipIf(!HAS_BUBBLEWRAP)("the sandbox's settings show a command an ignored folder", async () => {
  const story = only([{ id: "a", checks: [{ must_contain: ["shown"] }] }]);
  const runner = { type: "command", command: ["sh", "tools/agent.sh"] };
  const project = draftProject({
    ...story,
    settings: { runner, ...parse(blocks("agents.md").at(-1)) },
  });
  await project
    .write({
      ".gitignore": "data\n",
      "data/embeddings/word": "shown",
      "tools/agent.sh": `cat ${project.path("data/embeddings/word")}\n`,
    })
    .json(["freeze"]);
  expect((await propose(project.commit(), BETTER)).benchmarks.quality.passed).toBe(1);
});

it("the library's examples run", async () => {
  const [gated, inMemory] = blocks("integrations.md", "js");
  const project = await frozenProject();
  node(
    "--input-type=module",
    "--eval",
    gated
      .replaceAll("path/to/repository", project.dir)
      .replace("prompt.md", "prompts/answer.md")
      .replace("Be brief and", "Be brief. Be"),
  );
  expect(project.read("prompts/answer.md")).toBe(GOOD.replace("Be brief.", "Be brief. Be kind."));
  expect(node("--input-type=module", "--eval", inMemory)).toBe("[ 'doubles' ]\n");
  expect(node("examples/improvement-loop.mjs")).toMatch(
    /Hurry.": REJECT.*words.": ACCEPT.*source.": PENDING.*polite.": ACCEPT.*source.\nBe polite.*4 evaluations, and verifies/s,
  );
});
