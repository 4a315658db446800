import type { Runner } from "../runner.js";
import type { Agent, AgentConfig } from "./agent.js";

export async function createAgentRunner(config: AgentConfig, agent: Agent): Promise<Runner> {
  return (await import("./run-agent.js")).agentRunner(config, agent);
}
