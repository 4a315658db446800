// Runs a workflow's own steps against a bare repository, as a runner would: in a fresh clone.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { parse } from "yaml";
import { publish } from "./remote.js";
import { ENV, type Files, ROOT, type Sandbox } from "./sandbox.js";

export const WORKFLOW = ".github/workflows/frostgate.yml";

interface Server {
  pulls: Record<string, unknown>[];
  statuses: { sha: string; state: string; description: string; context: string }[];
  comments: { id: number; pull: number; body: string; user: { login: string } }[];
  /** Calls that hold one of these fail. */
  down?: string[];
}

export class Github {
  readonly shared;
  server: Server = { pulls: [], statuses: [], comments: [] };
  /** The values of expressions. Like an unset secret, any other is empty. */
  readonly context: Record<string, string> = {
    "github.token": "a-token",
    "github.repository": "owner/skills",
  };
  /** More of the variables that GitHub gives every job. */
  variables: Record<string, string> = {};
  private readonly bin: string;
  /** What the first run installed and put on PATH. Later runs reuse it, to save time. */
  private installed: string | undefined;

  constructor(readonly project: Sandbox) {
    this.shared = publish(project);
    this.bin = join(project.outside, "bin");
    mkdirSync(this.bin);
    symlinkSync(join(ROOT, "test/support/gh.mjs"), join(this.bin, "gh"));
    this.standIn("sudo");
  }

  /** Replaces a program with one that only logs its arguments, and then runs `rest`. */
  standIn(name: string, rest = "") {
    const script = `#!/bin/bash\necho "ran ${name} $*" >&2\n${rest}\n`;
    writeFileSync(join(this.bin, name), script, { mode: 0o755 });
  }

  /** Opens a pull request for new files, or for a branch that exists. Returns its number. */
  open(change: Files | string, more: object = {}) {
    const number = this.server.pulls.length + 1;
    const branch = typeof change === "string" ? change : `pull-${number}`;
    if (typeof change !== "string") this.project.branch(branch, change);
    this.project.git("push", "--quiet", "origin", `${branch}:refs/pull/${number}/head`);
    const headRefOid = this.project.git("rev-parse", branch);
    this.server.pulls.push({
      number,
      headRefOid,
      author: { login: "agent" },
      isCrossRepository: false,
      labels: [],
      ...more,
    });
    return number;
  }

  statusOf(number: number) {
    return this.server.statuses.findLast(
      ({ sha }) => sha === this.server.pulls[number - 1]?.headRefOid,
    );
  }

  commentsOn(number: number) {
    return this.server.comments.filter(({ pull }) => pull === number).map(({ body }) => body);
  }

  /** `shift` moves the runner's clock, in milliseconds. */
  async run(shift = 0, event = "pull_request_target") {
    const checkout = this.shared.clone();
    const temp = mkdtempSync(join(this.project.outside, "runner-"));
    const [state, paths, clock] = ["server.json", "path", "clock.cjs"].map((name) =>
      join(temp, name),
    ) as [string, string, string];
    writeFileSync(state, JSON.stringify(this.server));
    writeFileSync(paths, this.installed ?? "");
    writeFileSync(clock, `const now = Date.now; Date.now = () => now() + ${shift};`);
    const { env, jobs } = parse(checkout.read(WORKFLOW));
    let [code, log]: [number | null, string] = [0, ""];
    const steps = jobs.evaluate.steps.filter((each: object) => "run" in each);
    for (const step of this.installed === undefined ? steps : steps.slice(-1)) {
      const declared = Object.entries({ ...env, ...step.env }).map(([name, value]) => [
        name,
        String(value).replace(/\$\{\{ (\S+) \}\}/g, (_all, key) => this.context[key] ?? ""),
      ]);
      const bash = ["--noprofile", "--norc", "-eo", "pipefail", "-c", step.run];
      const ran = await promisify(execFile)("bash", bash, {
        cwd: checkout.dir,
        encoding: "utf8",
        env: {
          PATH: [
            ...readFileSync(paths, "utf8").split("\n").filter(Boolean).reverse(),
            this.bin,
            ENV.PATH,
          ].join(":"),
          ...{ HOME: temp, RUNNER_TEMP: temp, GITHUB_PATH: paths, GH_STAND_IN: state },
          ...{
            GITHUB_EVENT_NAME: event,
            GIT_CONFIG_NOSYSTEM: "1",
            NODE_OPTIONS: `--require ${clock}`,
            npm_config_offline: "true",
          },
          ...this.variables,
          ...Object.fromEntries(declared),
        },
      }).catch((failed) => failed);
      [code, log] = [
        ran instanceof Error ? Number(Object(ran).code) : 0,
        `${log}${ran.stdout}${ran.stderr}`,
      ];
      if (code !== 0) break;
    }
    this.installed = readFileSync(paths, "utf8");
    this.server = JSON.parse(readFileSync(state, "utf8"));
    return { code, log };
  }
}
