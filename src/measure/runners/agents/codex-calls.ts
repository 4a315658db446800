// Codex's current models call their tools from a script, so an answer holds the script and not the
// calls. Codex names those in its OpenTelemetry log, which it is told to send to the relay.

import { posix } from "node:path";
import * as z from "zod";
import { shellCommand, toolCallsOf } from "../../../domain/trajectory.js";
import { digestOf } from "../../../platform/digest.js";
import { parseJson } from "../../../platform/json.js";
import { type RelayedCall, type Unprinted, without } from "./traffic.js";
import { argumentsOf, qualified } from "./wire.js";

const attribute = z.object({ key: z.string(), value: z.record(z.string(), z.unknown()).nullish() });

const logRecord = z.object({ attributes: z.array(attribute).default([]) });

const logsSchema = z.object({
  resourceLogs: z.array(
    z.object({ scopeLogs: z.array(z.object({ logRecords: z.array(logRecord) })) }),
  ),
});

/** The tool calls in one batch of that log, as OTLP writes it in JSON. */
export function readToolResults(text: string): RelayedCall[] {
  const { resourceLogs = [] } = logsSchema.safeParse(parseJson(text)).data ?? {};
  const records = resourceLogs
    .flatMap(({ scopeLogs }) => scopeLogs)
    .flatMap((each) => each.logRecords);
  return records.flatMap(({ attributes }) => {
    const read = (name: string): string => {
      const value = attributes.find(({ key }) => key === name)?.value?.stringValue;
      return typeof value === "string" ? value : "";
    };
    if (read("event.name") !== "codex.tool_result") return [];
    const output = read("output");
    const hasFailed = /^(?:.*\n){0,2}(?:Process exited with code|Exit code:) (?!0\b)/.test(output);
    return {
      id: read("call_id"),
      tool: qualified(read("tool_namespace"), read("tool_name")),
      args: argumentsOf(read("arguments")),
      result: { output, failed: hasFailed || read("success") !== "true" },
    };
  });
}

/** These run or wait for a script, or keep a plan. Codex's log has no call for them either. */
const NOT_CALLS = ["exec", "wait", "update_plan"];
const PATCHED = /^\*\*\* (Add|Update|Delete) File: (.+)/gm;

export const unprintedByCodex: Unprinted = (relayed, { trajectory }, workspace) => {
  const calls = relayed
    .filter(({ tool, args }) => !NOT_CALLS.includes(tool) && (tool !== "write_stdin" || args.chars))
    .map((call) => ({ ...call, ...asPrinted(call, workspace) }));
  const open = relayed.filter(({ tool, result }) => tool === "exec" && result === undefined);
  const begun = without(open.flatMap(commandsIn), calls.map(identity), identity);
  return {
    calls: without([...calls, ...begun], toolCallsOf(trajectory).map(identity), identity),
    unseen: open.length > 0 ? "the calls of a script that Codex did not report on" : undefined,
  };
};

/** A script that Codex ends before it has reported may still spell out the commands that it runs. */
function commandsIn(script: RelayedCall): RelayedCall[] {
  const written = String(script.args.input).matchAll(/\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")/g);
  return [...written].map(([, literal = ""]) => ({
    ...script,
    tool: "shell",
    args: { command: parseJson(literal) ?? literal },
  }));
}

type Call = Pick<RelayedCall, "tool" | "args">;

/** The name and arguments that a call has in Codex's log, so that one check finds it in either. */
function asPrinted({ tool, args }: Call, workspace: string): Call {
  const command = shellCommand({ tool, args });
  if (command !== undefined) return { tool: "shell", args: { ...args, command } };
  const action = /^(?:collaboration|multi_agent\w*?)__(.+)/.exec(tool)?.[1];
  if (action !== undefined)
    return {
      tool: "collab_tool_call",
      args: { ...args, tool: action.replace(/^wait_.*/, "wait") },
    };
  if (tool !== "apply_patch") return { tool, args };
  const patch = typeof args.input === "string" ? args.input : "";
  const changes = [...patch.matchAll(PATCHED)].map(([, kind = "", path = ""]) => ({
    path: posix.resolve(workspace, path.trim()),
    kind: kind.toLowerCase(),
  }));
  return { tool: "file_change", args: { changes } };
}

/** The log gives calls ids of its own, so the same call is known by what it does. */
function identity({ tool, args }: Call): string {
  const changes = tool === "file_change" ? [args.changes].flat().map(digestOf).sort() : undefined;
  const action = tool === "collab_tool_call" ? args.tool : undefined;
  return digestOf([
    tool.replace(/\W/g, "_"),
    shellCommand({ tool, args }) ?? changes ?? action ?? args,
  ]);
}
