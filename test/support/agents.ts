// The agents' real CLIs. They run only in the sandbox, which has no network, against a scripted model.
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { onTestFinished } from "vitest";
import { findProgram } from "../../src/platform/sandbox/bubblewrap.js";
import { startAgentModel } from "./agent-model.mjs";
import { ENV, HAS_BUBBLEWRAP } from "./sandbox.js";

export { TOKENS } from "./agent-model.mjs";

export const AGENTS = ["claude-code", "codex"] as const;

/** Where .ci/run installs the pinned versions. A developer's own CLIs are never picked up. */
const PINNED = join(
  process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"),
  "frostgate-ci/agents/node_modules/.bin",
);

export const HAS_AGENTS =
  HAS_BUBBLEWRAP && ["claude", "codex"].every((name) => findProgram(name, PINNED) !== undefined);

export const DUMMY_KEY = "dummy-key-of-the-test";

/** For the library in this process, and for the commands that tests start. */
for (const env of [process.env, ENV])
  Object.assign(env, { PATH: `${PINNED}${delimiter}${env.PATH}`, AGENT_TEST_KEY: DUMMY_KEY });

export async function agentModel(script) {
  const model = await startAgentModel(script);
  onTestFinished(() => model.close());
  return model;
}

/** Each CLI sends its real models another request than it sends one that it does not know. */
export const MODELS = { "claude-code": "claude-opus-5-5", codex: "gpt-6.1-sol" };

/** A runner's settings for that model. */
export function agent(type: string, model: { url: string }, more: object = {}) {
  const base_url = `${model.url}/v1`;
  return { type, model: MODELS[type], base_url, api_key_env: "AGENT_TEST_KEY", ...more };
}
