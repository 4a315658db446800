// A night of `improve` in a new repository. Its models are simulated, and all else is real.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { HarnessError } from "../../errors.js";
import type { Night } from "../../improve/night.js";
import { packagePath } from "../../platform/files.js";
import { git } from "../../platform/git/git.js";
import { sshKeygen } from "../../platform/signing.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { type Verification, verify } from "../audit/verify.js";
import { freeze } from "../freeze.js";
import { improve } from "../improve/improve.js";
import { type Applied, apply } from "../review/apply.js";
import { approve } from "../review/decide.js";
import {
  HOLDOUT,
  IDEAS,
  MUST_PASS,
  PRACTICE,
  START,
  scriptedProposer,
  simulatedModel,
} from "./simulation.js";

export interface DemoOptions {
  /** Leaves the night's review open, to decide by hand. */
  pending?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export interface Demo {
  repository: string;
  /** Throwaway private keys, by approver. Empty without ssh-keygen. */
  keys: Record<string, string>;
  /** As it stood when it ended. */
  night: Night;
  approvals: EvaluationResult[];
  applied: Applied | null;
  verification: Verification;
}

const APPROVERS = ["first", "second"];
const PROMPT = "prompts/triage.md";

export async function demo({ pending, signal }: DemoOptions = {}): Promise<Demo> {
  const home = mkdtempSync(join(realpathSync(tmpdir()), "frostgate-demo-"));
  const cwd = join(home, "repository");
  const keys = makeKeys(home);
  await createRepository(cwd, keys);
  const options = { cwd, signal };
  const models = { runner: simulatedModel(), propose: scriptedProposer };
  const night = await improve({ ...options, ...models, rounds: IDEAS.length });

  const approvals: EvaluationResult[] = [];
  const reason = "We do revoke a leaked key at once.";
  let review = night.evaluation;
  for (const key of pending ? [] : Object.values(keys)) {
    if (review?.verdict !== "PENDING_HUMAN_REVIEW") break;
    review = await approve(review.id, { ...options, key, reason });
    approvals.push(review);
  }
  const applied = review?.verdict === "ACCEPT" ? await apply(review.id, options) : null;
  return { repository: cwd, keys, night, approvals, applied, verification: await verify(options) };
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
  for (const [path, content] of Object.entries(draftFiles(keys))) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), typeof content === "string" ? content : stringify(content));
  }
  cpSync(packagePath("templates/gates"), join(cwd, "gates"), { recursive: true });
  await git(cwd, ["init", "--quiet", "--initial-branch=main"]);
  await git(cwd, ["config", "user.name", "Frostgate demo"]);
  await git(cwd, ["config", "user.email", "demo@localhost"]);
  await git(cwd, ["config", "commit.gpgSign", "false"]);
  await freeze({ cwd });
  await git(cwd, ["add", "--all", "--force"]);
  await git(cwd, ["commit", "--quiet", "--message", "Freeze harness 1.0.0"]);
}

function draftFiles(keys: Record<string, string>): Record<string, object | string> {
  const frozen = { version: "1.0.0", frozen: true };
  const benchmark = (id: string, tasks: object[], holdout: boolean): object => ({
    benchmark: { id, ...frozen, holdout, minimum_passing: { pass_rate: 0.25 }, tasks },
  });
  const suites = { benchmarks: ["practice", "holdout"], regressions: ["privacy"] };
  const harness = {
    version: "1.0.0",
    runner: { type: "function" },
    targets: [{ name: "triage", match: [PROMPT], ...suites }],
    known_change_types: ["triage/edit"],
    approvers: Object.entries(keys).map(([name, file]) => ({
      name,
      keys: [readFileSync(`${file}.pub`, "utf8").trim()],
    })),
  };
  return {
    [PROMPT]: START,
    "harness.yaml": { harness },
    "benchmarks/practice.yaml": benchmark("practice", PRACTICE, false),
    "benchmarks/holdout.yaml": benchmark("holdout", HOLDOUT, true),
    "regressions/privacy.yaml": {
      regression_suite: { id: "privacy", ...frozen, tests: MUST_PASS },
    },
  };
}
