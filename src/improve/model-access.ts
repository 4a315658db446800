// A command that proposes has no network. It reaches the harness's model through the relay, which
// holds the key and counts each call.
import type { RunnerConfig } from "../domain/settings.js";
import type { AgentConfig } from "../measure/runners/agents/agent.js";
import { Relay } from "../measure/runners/agents/relay.js";
import { type Api, CHAT_API, MESSAGES_API, RESPONSES_API } from "../measure/runners/agents/wire.js";
import { ANTHROPIC, Endpoint } from "../measure/runners/endpoint.js";
import type { Spending } from "../measure/runners/runner.js";
import type { Site } from "../platform/sandbox/site.js";

/** By the type of runner. */
const APIS: Record<string, Api> = {
  openai: CHAT_API,
  codex: RESPONSES_API,
  anthropic: MESSAGES_API,
  "claude-code": MESSAGES_API,
};

interface Access {
  model: RunnerConfig;
  budget: Spending;
  timeoutMs: number;
  /** Called with what ends the round: an outage, or the end of the budget. */
  stop(reason: unknown): void;
}

export function canBeRelayed({ type }: RunnerConfig): boolean {
  return type in APIS;
}

/** Sets the variables that the vendor's own libraries read. */
export async function withModel<T>(
  site: Site,
  { model, budget, timeoutMs, stop }: Access,
  work: () => Promise<T>,
): Promise<T> {
  const api = APIS[model.type] as Api;
  const config = { ...model, max_turns: undefined } as unknown as AgentConfig;
  const endpoint = new Endpoint(config, api.vendor, api.path);
  // The relay asks before each call, and tells of cost alone.
  const assertLeft = async (): Promise<void> => {
    await budget.assertLeft();
    await budget.add({ calls: 1 });
  };
  const relay = new Relay({ api, config, endpoint, timeoutMs }, { ...budget, assertLeft }, stop);
  const origin = await site.serve(relay.server);
  Object.assign(
    site.env,
    { FROSTGATE_MODEL: config.model, [api.vendor.keyVariable]: relay.token },
    api.vendor === ANTHROPIC ? { ANTHROPIC_BASE_URL: origin } : { OPENAI_BASE_URL: `${origin}/v1` },
  );
  return work().finally(() => relay.close());
}
