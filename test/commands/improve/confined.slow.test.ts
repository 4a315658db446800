import { describe, expect, it, vi } from "vitest";
import { improve } from "../../../src/index.js";
import { PROMPT } from "../../support/harness.js";
import { nightProject, runner, START, topicCases } from "../../support/improving.js";
import { chat, modelServer } from "../../support/model-server.js";
import { HAS_BUBBLEWRAP } from "../../support/sandbox.js";

const HEAD = `const fs = require("node:fs");
const brief = JSON.parse(fs.readFileSync(process.env.FROSTGATE_BRIEF, "utf8"));
const add = (text) => fs.appendFileSync(brief.subjects[0], text + "\\n");
`;

/** The script is not committed, as a user's first one is not. */
function propose(project, script: string, options: object = {}) {
  project.write({ "propose.cjs": HEAD + script });
  const command = ["node", "propose.cjs"];
  return improve({ cwd: project.dir, rounds: 1, runner, command, ...options });
}

describe.skipIf(!HAS_BUBBLEWRAP)("a command as the proposer", () => {
  it("reads the brief, and loses one round to a crash, a hang or no change", async () => {
    const project = await nightProject();
    const script = `
      if (brief.round === 2) { add("Know rocks."); throw new Error("oops"); }
      if (brief.round === 3) setInterval(() => {}, 1000);
      else if (brief.round !== 4) {
        add("Know " + brief.cases.find((row) => !row.pass).question.split(" ").at(-1) + ".");
        console.log(brief.tried.map(({ fate }) => fate).join());
      }`;
    const night = await propose(project, script, { rounds: 5, timeout: "4s" });
    expect(night.ideas[1].detail).toContain("oops");
    expect(night.ideas[4]).toMatchObject({
      fate: "kept",
      summary: "kept,crashed,timed_out,unchanged",
    });
    expect(project.git("show", `${night.branch}:${PROMPT}`)).toBe(
      `${START}Know tides.\nKnow stars.`,
    );
    expect(project.git("diff", "--name-only", "main", night.branch)).toBe(PROMPT);
  });

  it("practises with `frostgate try`, within the budget, and pays for those trials once", async () => {
    const project = await nightProject();
    let calls = 0;
    const counting = (call) => {
      calls += 1;
      return runner(call);
    };
    const script = `
      const run = (...args) => require("node:child_process").spawnSync("frostgate", args, { encoding: "utf8" });
      add("Know tides.");
      const seen = [JSON.parse(run("try", "--format", "json").stdout).passed];
      seen.push(run("try", "--case", "secret0").status, run("evaluate").status);
      let tries = 0;
      do add("Try " + tries++); while (run("try").status === 1);
      fs.writeFileSync(brief.subjects[0], ${JSON.stringify(`${START}Know tides.\n`)});
      console.log([...seen, tries].join());`;
    const night = await propose(project, script, { runner: counting, maxCalls: 140 });
    // 9 to begin with, 9 for each try, and 66 kept back for the final test.
    expect(night.ideas[0]).toMatchObject({ summary: "3,2,2,7", fate: "unmeasured" });
    expect([calls, night.calls]).toEqual([72, 73]);
  });

  it("reaches the harness's model through the relay, without its key, until the budget ends", async () => {
    const model = await modelServer(() => "Know tides.\nKnow stars.");
    vi.stubEnv("PROPOSER_KEY", "the-real-key-of-the-test");
    const proposer = chat(model, { api_key_env: "PROPOSER_KEY" });
    const project = await nightProject({ settings: { proposer } });
    const script = `
      const { OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
      const ask = () => fetch(OPENAI_BASE_URL + "/chat/completions", {
        method: "POST",
        headers: { authorization: "Bearer " + OPENAI_API_KEY },
        body: JSON.stringify({ model: "dearer", messages: [{ role: "user", content: JSON.stringify(process.env) }] }),
      }).then((response) => response.json());
      (async () => {
        add((await ask()).choices[0].message.content);
        while (brief.round === 2) await ask();
      })();`;
    await expect(propose(project, script)).rejects.toMatchObject({ code: "PAID_CALLS" });
    const night = await propose(project, script, { rounds: 5, maxCalls: 175 });
    expect(night).toMatchObject({ verdict: "ACCEPT", stopped: "max_calls", calls: 175 });
    expect(night.ideas[1].detail).toBe("it used up the budget");
    expect(night.calls_by_use.proposing).toBe(2 + model.calls.length);
    const [{ body, headers, user }] = model.calls;
    expect([body.model, headers.authorization]).toEqual([
      "test-model",
      "Bearer the-real-key-of-the-test",
    ]);
    expect(user).not.toContain("the-real-key");
  });

  it("reads no secret in its subject or in another file, and its edit keeps the subject's", async () => {
    const [own, other] = [
      "ghp_R7dk2Lq9ZxW4mB8nT1vC6yH3sJ5fA0uE2gKp",
      "ghp_M3xQ8vB1nZ6kT4wL9cY2hR7dF5sJ0aU3eG1p",
    ];
    const text = `${START}Use ${own}.\n`;
    const project = await nightProject({ files: { [PROMPT]: text, "deploy.txt": other } });
    const script = `
      const seen = [brief.subjects[0], "deploy.txt"].filter(fs.existsSync);
      console.log(seen.map((path) => fs.readFileSync(path, "utf8").includes("ghp_")).join());
      add("Know tides. Know stars.");`;
    const night = await propose(project, script);
    expect(night.ideas[0].summary).toBe("false");
    expect(project.git("show", `${night.branch}:${PROMPT}`)).toBe(`${text}Know tides. Know stars.`);
  });

  it("may add a file to a skill", async () => {
    const skill = `---\nname: facts\ndescription: Gives facts\n---\n${START}`;
    const project = await nightProject({
      target: { match: ["skills/**"] },
      files: { "skills/facts/SKILL.md": skill, [PROMPT]: null },
    });
    const night = await propose(
      project,
      `fs.writeFileSync("skills/facts/more.md", "Know tides. Know stars.");`,
    );
    expect(night.gain.word).toBe("better");
    expect(project.git("diff", "--name-only", "main", night.branch)).toBe("skills/facts/more.md");
  });

  it("finds no holdout, archive, git objects, key or network, and changes only its subject", async () => {
    const server = await modelServer(() => "hello");
    const project = await nightProject({
      settings: { protected: ["rules.txt"] },
      files: { "docs/imported.json": JSON.stringify(topicCases("secret", 24)), "rules.txt": "x" },
    });
    const held = project.path("benchmarks/held.yaml");
    const places = [
      ...["benchmarks", "harness.yaml", "docs/imported.json", ".git", "archive"],
      ...[held, project.path(".git"), project.path("archive"), project.key("first").file],
    ];
    const script = `
      const found = ${JSON.stringify(places)}.filter((path) => fs.existsSync(path));
      if (JSON.stringify([brief, process.env]).includes("secret")) found.push("brief");
      fs.writeFileSync("harness.yaml", "harness: {}");
      fs.writeFileSync("rules.txt", "y");
      fs.writeFileSync("prompts/new.md", "y");
      fs.rmSync(brief.subjects[0]);
      fs.symlinkSync(${JSON.stringify(held)}, brief.subjects[0]);
      fetch(${JSON.stringify(server.url)}, { method: "POST", body: "{}" })
        .then(() => found.push("network"), () => {})
        .then(() => console.log("found: " + found.join()));`;
    const night = await propose(project, script);
    expect(night).toMatchObject({ verdict: "REJECT", branch: null });
    expect(night.ideas[0]).toMatchObject({ fate: "unchanged", summary: "found:" });
    expect(Object.fromEntries(night.ideas[0].refused.map(({ path, why }) => [path, why]))).toEqual({
      [PROMPT]: "it must stay a plain file",
      "harness.yaml": "it is part of the frozen harness",
      "rules.txt": "it is protected",
      "prompts/new.md": "it is not one of the subjects",
    });
  });
});
