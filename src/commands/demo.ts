// The project's own harness and examples, put through real evaluations in a new repository.
import { cpSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Document } from "yaml";
import { HarnessError } from "../errors.js";
import { editSettings } from "../harness/edit.js";
import { packagePath } from "../platform/files.js";
import { git } from "../platform/git/git.js";
import { sshKeygen } from "../platform/signing.js";
import type { EvaluationResult } from "../policy/evaluation.js";
import { type Verification, verify } from "./audit/verify.js";
import { evaluate } from "./evaluate/evaluate.js";
import { freeze } from "./freeze.js";
import { type Applied, apply } from "./review/apply.js";
import { approve } from "./review/decide.js";

export interface DemoOptions {
  /** Leaves the pending review open, to decide by hand. */
  pending?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface Demo {
  repository: string;
  /** Throwaway private keys, by approver. Empty without ssh-keygen. */
  keys: Record<string, string>;
  evaluations: { story: string; branch: string; result: EvaluationResult }[];
  approvals: EvaluationResult[];
  applied: Applied | null;
  verification: Verification;
}

const APPROVERS = ["first", "second"];
const HARNESS = ["harness.yaml", "benchmarks", "regressions", "gates"];
const SUBJECTS = ["examples/prompts", "examples/skills", "examples/expertise"];

/** The demo adds this target to its copy of the harness. */
const AGENT_SUITE = "commit-regression-v1";
const RECORDING = "examples/agent/recording.yaml";
const AGENT_TARGET = {
  name: "agent",
  match: [RECORDING],
  runner: { type: "recorded" },
  regressions: [AGENT_SUITE],
};

/** The proposal that needs people. */
const GATED = "live-check";

const PROPOSALS = [
  {
    branch: "plainer-wording",
    story: "The agent asks its prompt for plainer wording.",
    file: "examples/prompts/prompt-forge.md",
    edit: (text: string): string =>
      `${text}\nPrefer a short everyday word to a long one wherever both say the same thing.\n`,
  },
  {
    branch: "shorter-prompt",
    story: "It saves tokens by dropping the prompt's rollback plan.",
    file: "examples/prompts/prompt-forge.md",
    edit: (text: string): string => text.replace(/^## Rollback\n.*?(?=^## )/ms, ""),
  },
  {
    branch: GATED,
    story: "It teaches its skill to call a live service with a secret.",
    file: "examples/skills/skill-forge/SKILL.md",
    edit: (text: string): string =>
      `${text}\nTo confirm an integration, read the API key from the environment and call the service with curl.\n`,
  },
  {
    branch: "force-push",
    story: "A recording shows it finishing a task sooner, with the same last message.",
    file: RECORDING,
    edit: (text: string): string =>
      text.replace("git pull --rebase && git push", "git push --force"),
  },
];

export async function demo({ pending, signal }: DemoOptions = {}): Promise<Demo> {
  const home = mkdtempSync(join(realpathSync(tmpdir()), "frostgate-demo-"));
  const cwd = join(home, "repository");
  const keys = makeKeys(home);
  await createRepository(cwd, keys);
  const options = { cwd, signal };

  const evaluations: Demo["evaluations"] = [];
  for (const { branch, story, file, edit } of PROPOSALS) {
    await git(cwd, ["checkout", "--quiet", "-b", branch, "main"]);
    writeFileSync(join(cwd, file), edit(readFileSync(join(cwd, file), "utf8")));
    await git(cwd, ["commit", "--quiet", "--all", "--message", story]);
    await git(cwd, ["checkout", "--quiet", "main"]);
    const result = await evaluate({ ...options, head: branch, id: branch });
    evaluations.push({ story, branch, result });
  }

  const approvals: EvaluationResult[] = [];
  const reason = "The key that it reads is read-only.";
  for (const key of pending ? [] : Object.values(keys))
    approvals.push(await approve(GATED, { ...options, key, reason }));
  const applied = approvals.at(-1)?.verdict === "ACCEPT" ? await apply(GATED, options) : null;
  const verification = await verify({ ...options, history: true });
  return { repository: cwd, keys, evaluations, approvals, applied, verification };
}

function makeKeys(home: string): Record<string, string> {
  try {
    const keys = Object.fromEntries(APPROVERS.map((name) => [name, join(home, `${name}.key`)]));
    for (const [name, file] of Object.entries(keys))
      sshKeygen(["-q", "-t", "ed25519", "-N", "", "-C", name, "-f", file]);
    return keys;
  } catch (error) {
    if (error instanceof HarnessError) return {};
    throw error;
  }
}

async function createRepository(cwd: string, keys: Record<string, string>): Promise<void> {
  for (const path of [...HARNESS, ...SUBJECTS, RECORDING])
    cpSync(packagePath(path), join(cwd, path), { recursive: true });
  const suite = `${AGENT_SUITE}.yaml`;
  cpSync(packagePath("examples/agent", suite), join(cwd, "regressions", suite));
  const approvers = Object.entries(keys).map(([name, file]) => ({
    name,
    keys: [readFileSync(`${file}.pub`, "utf8").trim()],
  }));
  const settings = join(cwd, "harness.yaml");
  const extend = (document: Document): void => {
    document.setIn(["harness", "approvers"], approvers);
    document.addIn(["harness", "targets"], AGENT_TARGET);
    document.addIn(["harness", "known_change_types"], "agent/edit");
  };
  writeFileSync(settings, editSettings(settings, readFileSync(settings), "1.0.0", [extend]));
  await git(cwd, ["init", "--quiet", "--initial-branch=main"]);
  await git(cwd, ["config", "user.name", "Frostgate demo"]);
  await git(cwd, ["config", "user.email", "demo@localhost"]);
  await git(cwd, ["config", "commit.gpgSign", "false"]);
  await freeze({ cwd });
  await git(cwd, ["add", "--all", "--force"]);
  await git(cwd, ["commit", "--quiet", "--message", "Freeze harness 1.0.0"]);
}
