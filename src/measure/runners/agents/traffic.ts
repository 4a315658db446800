// What the relay learns of one attempt. It sees every call that the model asks for, also those that
// the CLI does not print. An agent's tools can call the relay too, so none of it proves a success.
import { posix } from "node:path";
import * as z from "zod";
import { type Step, shellCommand, skillNameOf, toolCallsOf } from "../../../domain/trajectory.js";
import { digestOf } from "../../../platform/digest.js";
import { parseJson, stringsIn } from "../../../platform/json.js";
import { LIMITS } from "../../../platform/limits.js";
import { cutAt } from "../../../platform/words.js";
import { type Log, outputText } from "../logs.js";
import { type Api, type Json, type ModelCall, modelCall, records } from "../models/apis.js";
import { renumbered, StepWriter } from "../trajectories.js";

interface RelayedCall extends ModelCall {
  /** Undefined for a call that never came to an end. */
  result?: { output: string; failed: boolean } | undefined;
}

const OUTPUT_KEPT = 2000;
/** Past this many, a burst could have overrun the queue in which Codex holds its reports. */
const MOST_CALLS = 2000;

/** How Claude Code and Codex begin the text of a skill that they give to the model. */
const SKILL_FOLDER = /^Base directory for this skill: (.+)/;
const SKILL_COMMAND = /^<command-message>.*\n<command-name>\/?(.+)<\/command-name>/;
const SKILL_BLOCK = /^<skill>\n<name>(.+)<\/name>\n<path>(.+)<\/path>/;

/** The members under which a request holds its messages and their parts. */
const HOLDERS = ["system", "messages", "input", "content", "output", "source", "tools"];

const attribute = z.object({ key: z.string(), value: z.record(z.string(), z.unknown()).nullish() });
const scope = z.object({
  logRecords: z.array(z.object({ attributes: z.array(attribute).default([]) })),
});
/** One batch of an OpenTelemetry log, as OTLP writes it in JSON. */
const batchSchema = z.object({ resourceLogs: z.array(z.object({ scopeLogs: z.array(scope) })) });

export class Traffic {
  readonly calls: RelayedCall[] = [];
  /** The skills whose text a CLI put into a request. */
  readonly skills = new Set<string>();
  /** Whether one request held the subject's text. */
  hasSubject = false;
  /** Whether something could not be read, or there were more calls than can be kept. */
  hasGaps = false;
  private readonly latestById = new Map<unknown, RelayedCall>();
  private bytes = 0;

  constructor(private readonly holdsSubject?: (request: string) => boolean) {}

  readRequest(body: Json): void {
    this.guarded(() => {
      for (const { text, tool_use_id, content, is_error } of allParts(body)) {
        if (typeof text === "string") this.readSkill(text);
        const call = this.latestById.get(tool_use_id);
        if (call !== undefined) end(call, outputText(content), is_error === true);
      }
      this.hasSubject ||= this.holdsSubject?.(stringsIn(body).join("\n")) ?? true;
    });
  }

  readAnswer(api: Api, events: readonly Json[]): void {
    this.guarded(() => api.readCalls?.(events).map((call) => this.keep(call)));
  }

  /**
   * Codex's current models call their tools from a script, so an answer holds the script and not the
   * calls. Codex names those in its OpenTelemetry log, which it is told to send to the relay.
   */
  readLog(text: string | undefined): void {
    this.hasGaps ||= text === undefined;
    const { resourceLogs = [] } = batchSchema.safeParse(parseJson(text ?? "")).data ?? {};
    const scopes = resourceLogs.flatMap(({ scopeLogs }) => scopeLogs);
    for (const { attributes } of scopes.flatMap(({ logRecords }) => logRecords)) {
      const read = (name: string): string => {
        const value = attributes.find(({ key }) => key === name)?.value?.stringValue;
        return typeof value === "string" ? value : "";
      };
      if (read("event.name") === "codex.tool_result") this.guarded(() => this.readResult(read));
    }
  }

  /** It is the end of the same call without a result, where the model asked for that. */
  private readResult(read: (name: string) => string): void {
    const call = modelCall(
      read("call_id"),
      read("tool_namespace"),
      read("tool_name"),
      read("arguments"),
    );
    const written = JSON.stringify(call.args);
    const asked = this.calls.find(
      ({ id, args, result }) => id === call.id && !result && JSON.stringify(args) === written,
    );
    const output = read("output");
    const hasFailed = /^(?:.*\n){0,2}(?:Process exited with code|Exit code:) (?!0\b)/.test(output);
    end(asked ?? this.keep(call), output, hasFailed || read("success") !== "true");
  }

  private readSkill(text: string): void {
    const [, name, path = ""] = SKILL_BLOCK.exec(text) ?? SKILL_COMMAND.exec(text) ?? [];
    const folder = SKILL_FOLDER.exec(text)?.[1];
    for (const each of [name, folder ? posix.basename(folder) : skillNameOf(path)])
      if (each !== undefined) this.skills.add(each);
  }

  private keep(call: RelayedCall): RelayedCall {
    this.bytes += JSON.stringify(call).length;
    if (this.bytes > LIMITS.outputBytes || this.calls.length >= MOST_CALLS) {
      this.hasGaps = true;
    } else {
      this.calls.push(call);
      this.latestById.set(call.id, call);
    }
    return call;
  }

  /** An error here would stop the evaluation, and so spare the subject its result. */
  private guarded(read: () => void): void {
    try {
      read();
    } catch {
      this.hasGaps = true;
    }
  }
}

/** A report of failure cannot take back one of success, or it would hide the call from a check. */
function end(call: RelayedCall, output: string, failed: boolean): void {
  if (call.result?.failed !== false) call.result = { output: cutAt(output, OUTPUT_KEPT), failed };
}

/** A tool call's arguments are the model's own data, and no part of the request's structure. */
export function allParts(body: Json): Json[] {
  const parts = [body];
  for (const part of parts) {
    if (part.type === "tool_use") continue;
    for (const name of HOLDERS) for (const child of records(part[name])) parts.push(child);
  }
  return parts;
}

/** The steps, with one more in front of the answer for the calls that the CLI did not print. */
export function withCalls(steps: Step[], calls: readonly RelayedCall[]): Step[] {
  if (calls.length === 0) return steps;
  const writer = new StepWriter([], "relayed");
  const step = writer.add();
  for (const { id, tool, args, result } of calls) {
    writer.call(step, id, tool, args, { relayed: true });
    if (result !== undefined) writer.result(id, result.output, result.failed);
  }
  const last = steps.at(-1);
  const at = last?.source === "agent" && !last.tool_calls ? -1 : steps.length;
  return renumbered(steps.toSpliced(at, 0, step));
}

/** Picks the calls that the CLI did not print, and says if some may be missing from both. */
type Unprinted = (
  relayed: readonly RelayedCall[],
  log: Log,
  workspace: string,
) => { calls: RelayedCall[]; unseen?: string | undefined };

export const unprintedByClaude: Unprinted = (relayed, { callIds = [] }) => ({
  calls: without(relayed, callIds, ({ id }) => id),
});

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
function commandsIn({ id, args }: RelayedCall): RelayedCall[] {
  const written = String(args.input).matchAll(/\bcmd"?\s*:\s*("(?:[^"\\]|\\.)*")/g);
  const commands = [...written].map(([, literal = ""]) => parseJson(literal) ?? literal);
  return commands.map((command) => ({ id, tool: "shell", args: { command } }));
}

type ToolUse = Pick<RelayedCall, "tool" | "args">;

/** The name and arguments that a call has in Codex's log, so that one check finds it in either. */
function asPrinted({ tool, args }: ToolUse, workspace: string): ToolUse {
  const command = shellCommand({ tool, args });
  if (command !== undefined) return { tool: "shell", args: { ...args, command } };
  const action = /^(?:collaboration|multi_agent\w*?)__(.+)/
    .exec(tool)?.[1]
    ?.replace(/^wait_.*/, "wait");
  if (action !== undefined) return { tool: "collab_tool_call", args: { ...args, tool: action } };
  if (tool !== "apply_patch") return { tool, args };
  const patch = typeof args.input === "string" ? args.input : "";
  const changes = [...patch.matchAll(PATCHED)].map(([, kind = "", path = ""]) => ({
    path: posix.resolve(workspace, path.trim()),
    kind: kind.toLowerCase(),
  }));
  return { tool: "file_change", args: { changes } };
}

/** The log gives calls ids of its own, so the same call is known by what it does. */
function identity({ tool, args }: ToolUse): string {
  const changes = tool === "file_change" ? [args.changes].flat().map(digestOf).sort() : undefined;
  const action = tool === "collab_tool_call" ? args.tool : undefined;
  const what = shellCommand({ tool, args }) ?? changes ?? action ?? args;
  return digestOf([tool.replace(/\W/g, "_"), what]);
}

/** The calls that are left when each of `keys` has taken one away. */
function without(
  calls: readonly RelayedCall[],
  keys: readonly string[],
  keyOf: (call: RelayedCall) => string,
): RelayedCall[] {
  const left = new Map<string, number>();
  for (const key of keys) left.set(key, (left.get(key) ?? 0) + 1);
  return calls.filter((call) => {
    const [key, count = 0] = [keyOf(call), left.get(keyOf(call))];
    left.set(key, count - 1);
    return count <= 0;
  });
}
