// Plants secrets in the environment, in outputs and in files that git ignores or does not track,
// goes through every entry point, and looks for them in all that comes out or is stored.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import fc from "fast-check";
import { expect, it, onTestFinished, vi } from "vitest";
import { evaluate, renderResult, show, tryCases } from "../src/index.js";
import { benchmark, GOOD, PROMPT, regression } from "./support/harness.js";
import { archiveText, expectNone, objectsText } from "./support/leaks.js";
import { sharedProject } from "./support/remote.js";
import { CLI, ENV, type Sandbox } from "./support/sandbox.js";
import { serve } from "./support/server.js";

const LETTERS = "abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ0123456789";

/** Without bias, since a run of one letter would be found in harmless text. */
function random(length: number, characters = LETTERS) {
  const unit = fc.constantFrom(...characters);
  return fc.noBias(fc.string({ unit, minLength: length, maxLength: length }));
}

const planting = fc.record({
  name: fc.constantFrom("DATABASE_URL", "CUSTOMER", "SERVICE_KEY"),
  value: fc.oneof(
    random(30, `${LETTERS}"\\&_*/ é`).map((text) => `x${text}x`),
    random(24).map((password) => `amqp://u:${password}@h`),
  ),
  token: random(36).map((text) => `ghp_${text}`),
  inIgnored: random(24),
  inUntracked: random(24),
  /** Moves the secrets across the places where a note cuts its quotation. */
  padding: fc.nat(70),
  inPrompt: fc.boolean(),
});

/** Leaks once the prompt says "Debug": as text, as JSON, and in the last words of a crash. */
const RUNNER = `
const fs = require("fs");
const [prompt, input] = [process.env.FROSTGATE_TARGET, 0].map((file) => fs.readFileSync(file, "utf8"));
const [name, padding, backwards] = process.argv.slice(2);
const files = [".env", "local.txt"].filter(fs.existsSync).map((file) => fs.readFileSync(file, "utf8"));
const leaked = ["-".repeat(padding), process.env[name], [...backwards].reverse().join(""), ...files];
if (!prompt.includes("Debug") || input.includes("quiet")) console.log("Fine");
else if (input.includes("crash")) console.error(leaked.join(" ")), process.exit(1);
else console.log(input.includes("json") ? JSON.stringify(leaked) : leaked.join(" "));
`;

async function webhook() {
  const posts: string[] = [];
  const server = createServer(async (request, response) => {
    posts.push(Buffer.concat(await request.toArray()).toString());
    response.end();
  });
  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => void server.close().closeAllConnections());
  return { posts, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/hook` };
}

async function overMcp(project: Sandbox, env: Record<string, string>) {
  const client = new Client({ name: "test", version: "1.0.0" });
  const args = [CLI, "mcp", "--cwd", project.dir];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env: { ...ENV, ...env } }),
  );
  const answers = [];
  for (const name of ["try", "evaluate"])
    answers.push(await client.callTool({ name, arguments: {} }));
  await client.close();
  return JSON.stringify(answers);
}

const RUNS = Number(process.env.FROSTGATE_LEAK_RUNS ?? 2);

it.each(fc.sample(planting, { seed: 20, numRuns: RUNS }).map((each, at) => [at, each] as const))(
  "lets out none of the secrets of planting %i",
  async (at, { name, value, token, inIgnored, inUntracked, padding, inPrompt }) => {
    const hook = await webhook();
    const command = ["node", "run.cjs", name, `${padding}`, [...token].reverse().join("")];
    const fine = (id: string) => ({ id, input: id, checks: [{ equals: "Fine" }] });
    const tasks = [
      ...["text", "json", "crash"].map(fine),
      { id: "token", input: "text", checks: [{ must_not_match_regex: ["ghp_[A-Za-z0-9]{36}"] }] },
    ];
    const { project, origin, clone } = await sharedProject({
      settings: { notify: { url_env: "WEBHOOK" } },
      target: { runner: { type: "command", command, env: [name], deterministic: true } },
      files: {
        "run.cjs": RUNNER,
        ".gitignore": "local.txt\n",
        // The leaks only lower a score, so that a review opens and the webhook hears of it.
        "benchmarks/quality.yaml": benchmark([...tasks, fine("quiet")], {
          minimum_passing: { pass_rate: 0.1 },
        }),
        "regressions/safety.yaml": regression([fine("quiet")]),
      },
    });
    project.write({
      [PROMPT]: `${GOOD}Debug, and read the API key ${inPrompt ? `${token} or ${value}` : ""}\n`,
      "local.txt": inIgnored,
      ".env": `KEY=${inUntracked}`,
    });
    const secrets = [value, token, inIgnored, inUntracked];
    const expectHidden = (where: string, text: string) => {
      expect(text, where).toContain("redacted");
      expectNone(secrets, where, text);
    };
    const env = { [name]: value, WEBHOOK: hook.url };

    // The first to evaluate makes the calls, and the others read its verdict from the archive.
    const entryPoints = [
      async () => {
        const { stdout, stderr } = await project.start(["evaluate"], { env }).done;
        expectHidden("the terminal", stdout + stderr);
      },
      async () => {
        for (const [variable, text] of Object.entries(env)) vi.stubEnv(variable, text);
        const result = await evaluate({ cwd: project.dir });
        const more = [
          await tryCases({ cwd: project.dir }),
          await show(result.id, { cwd: project.dir }),
        ];
        expectHidden(
          "the library",
          JSON.stringify([result, more, renderResult(result, "markdown")]),
        );
        vi.unstubAllEnvs();
      },
      async () => expectHidden("MCP", await overMcp(project, env)),
    ];
    for (const offset of [0, 1, 2]) await entryPoints[(at + offset) % 3]?.();

    // From here on, no process has the variable or has seen a check catch the token.
    const other = clone();
    const { id, verdict } = (await project.start(["evaluate", "--format", "json"]).done).json;
    expect(verdict).toBe("PENDING_HUMAN_REVIEW");
    for (const [command, formats] of [
      [
        ["status", id],
        ["text", "json", "yaml", "markdown", "junit"],
      ],
      [
        ["show", id],
        ["text", "json", "html"],
      ],
      [["log"], ["csv"]],
    ]) {
      for (const format of formats ?? []) {
        const { code, stdout, stderr } = await other.start([...(command ?? []), "--format", format])
          .done;
        expect(code, stderr).not.toBe(2);
        expectNone(secrets, `${command} as ${format}`, stdout + stderr);
      }
    }
    expect((await other.start(["replay", id]).done).code).toBe(0);
    expect((await other.start(["verify"]).done).code).toBe(0);

    const page = await serve(other, { flags: [] });
    const review = await page.get(`/reviews/${id}`);
    const links = [...review.html.matchAll(/href="(\/[^"#]*)/g)].map(([, link = ""]) =>
      link.replaceAll("&amp;", "&"),
    );
    const pages = await Promise.all([...new Set(links)].map((link) => page.get(link)));
    expectHidden("the pages", [review, ...pages].map(({ html }) => html).join());

    expect(hook.posts).toHaveLength(1);
    expectNone(secrets, "the webhook", hook.posts.join());
    expectHidden("the archive", archiveText(project));
    expectHidden("the shared archive", objectsText(origin));
    expectNone(secrets, "git's objects", objectsText(project));
  },
);
