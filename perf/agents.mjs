// What the sandbox and the relay add to an agent's own time. The bare CLI has no sandbox to keep it
// off the network, so all of this runs in a second process that has only loopback.
import { mkdtempSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startAgentModel } from "../test/support/agent-model.mjs";
import { build, OURS } from "./builds.mjs";
import { once, sideBySide } from "./measure.mjs";
import { createProject, SCRATCH, start, write } from "./project.mjs";
import { row, times } from "./table.mjs";

const SELF = fileURLToPath(import.meta.url);
const [ATTEMPTS, AT_ONCE, ROUNDS] = [20, 2, 5];
const CACHE = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");

/** Where .ci/run installs the pinned CLIs. */
const PATH = `${CACHE}/frostgate-ci/agents/node_modules/.bin:${process.env.PATH}`;

const SKILL = "---\nname: notes\ndescription: Takes notes.\n---\nWrite the note down.\n";

/** Five model calls. */
const STEPS = [
  { skill: "notes" },
  ...["ls", "echo note > note.txt", "cat note.txt"].map((shell) => ({ shell })),
  { say: "Done" },
];

/** How a user would call each CLI for the same work. */
const BARE = {
  "claude-code": (url) => ({
    skills: ".claude/skills",
    command: `claude -p --output-format stream-json --verbose --model test-model --allowedTools Skill Bash Write Edit --settings '{"disableBundledSkills":true}'`,
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "dummy",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    },
  }),
  codex: (url) => ({
    skills: ".agents/skills",
    command: `codex exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox --model test-model -c analytics.enabled=false -c skills.bundled.enabled=false -c model_provider=test -c 'model_providers.test={name="test", base_url="${url}/v1", wire_api="responses"}' -`,
    env: {},
  }),
};

/** GNU time reports the largest process, which is the CLI. */
const OWN_PEAK = `data:text/javascript,process.on("exit", () => console.error("own", process.resourceUsage().maxRSS))`;

export async function agents() {
  if (build !== OURS) return;
  const offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"];
  const env = { XDG_CACHE_HOME: CACHE };
  const { code, stdout, stderr } = await start(SCRATCH, [...offline, process.execPath, SELF], env)
    .done;
  if (code !== 0) throw new Error(`This needs what .ci/run installs. ${stderr.slice(-2000)}`);
  for (const { type, ours, bare } of JSON.parse(stdout)) {
    row(
      `${ATTEMPTS} sandboxed attempts of ${type}`,
      ours,
      [`${times(ours, bare)} the bare CLI's time`],
      "1.3 ×, 200 MB",
      ours.seconds <= 1.3 * bare.seconds && ours.megabytes < 200,
    );
  }
}

async function compare(type) {
  const model = await startAgentModel(() => STEPS);
  const runner = { type, model: "test-model", base_url: `${model.url}/v1`, concurrency: AT_ONCE };
  const dir = await createProject({
    tasks: Array.from({ length: ATTEMPTS / 2 }, (_, at) => ({
      id: `c${at}`,
      input: "Take a note.",
      checks: [{ skill_used: true }, { path: "note.txt", must_contain: ["note"] }],
    })),
    files: { "subjects/notes/SKILL.md": SKILL },
    settings: { runner, attempts: 1 },
  });
  write(dir, { "subjects/notes/SKILL.md": `${SKILL}Be brief.\n` });
  const counted = (measure) => async () => {
    const figure = await measure();
    const calls = model.calls.splice(0).length;
    if (calls !== ATTEMPTS * STEPS.length) throw new Error(`${type} made ${calls} model calls.`);
    return figure;
  };
  const [ours, bare] = await sideBySide(
    ROUNDS,
    counted(() => evaluated(dir)),
    counted(() => runBare(BARE[type](model.url))),
  );
  model.close();
  return { type, ours, bare };
}

async function evaluated(dir) {
  rmSync(join(dir, "archive/ledger"), { recursive: true, force: true });
  const argv = [process.execPath, "--import", OWN_PEAK, build.cli, "evaluate", "--all"];
  const { seconds, stderr } = await once(dir, argv, { PATH });
  return { seconds, megabytes: (Number(/own (\d+)/.exec(stderr)[1]) * 1024) / 1e6 };
}

async function runBare({ skills, command, env }) {
  const began = performance.now();
  const lane = async () => {
    for (let done = 0; done < ATTEMPTS / AT_ONCE; done += 1) {
      const [dir, HOME] = ["work-", "home-"].map((name) => mkdtempSync(join(SCRATCH, name)));
      write(dir, { [`${skills}/notes/SKILL.md`]: SKILL });
      await once(dir, ["sh", "-c", `echo Take a note. | ${command}`], { PATH, HOME, ...env });
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  return { seconds: (performance.now() - began) / 1000 };
}

if (process.argv[1] === SELF)
  console.log(JSON.stringify([await compare("claude-code"), await compare("codex")]));
