// What the relay learns of one attempt. It sees every call that the model asks for, also those that
// the CLI does not print. An agent's tools can call the relay too, so none of it proves a success.

import { posix } from "node:path";
import { type Step, skillNameOf } from "../../../domain/trajectory.js";
import { stringsIn } from "../../../platform/json.js";
import { LIMITS } from "../../../platform/limits.js";
import { cutAt } from "../../../platform/words.js";
import { outputText } from "../logs/claude-code.js";
import type { Log } from "../logs/log.js";
import { allParts, type Json, type ModelCall } from "./wire.js";

export interface RelayedCall extends ModelCall {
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

export class Traffic {
  /** The skills whose text a CLI put into a request. */
  readonly skills = new Set<string>();
  /** Whether one request held the subject's text. */
  hasSubject = false;
  /** Whether something could not be read, or there were more calls than can be kept. */
  hasGaps = false;
  private readonly byId = new Map<string, RelayedCall[]>();
  private bytes = 0;
  private count = 0;

  constructor(private readonly holdsSubject?: (request: string) => boolean) {}

  get calls(): RelayedCall[] {
    return [...this.byId.values()].flat();
  }

  readRequest(body: Json): void {
    for (const part of allParts(body)) {
      if (typeof part.text === "string") this.readSkill(part.text);
      const call = this.byId.get(part.tool_use_id as string)?.at(-1);
      if (call !== undefined)
        this.end(call, { output: outputText(part.content), failed: part.is_error === true });
    }
    this.hasSubject ||= this.holdsSubject?.(stringsIn(body).join("\n")) ?? true;
  }

  add(calls: readonly RelayedCall[]): void {
    for (const call of calls) this.addOne(call);
  }

  /** A call with a result is the end of the same one without, where the model asked for that. */
  private addOne({ result, ...call }: RelayedCall): void {
    const [written, same] = [JSON.stringify(call.args), this.byId.get(call.id) ?? []];
    const asked = same.find((each) => !each.result && JSON.stringify(each.args) === written);
    const known = (result && asked) ?? this.keep(call, written.length);
    if (result !== undefined) this.end(known, result);
  }

  private keep(call: RelayedCall, size: number): RelayedCall {
    this.bytes += size + call.id.length + call.tool.length;
    const isFull = this.bytes > LIMITS.outputBytes || ++this.count > MOST_CALLS;
    this.hasGaps ||= isFull;
    if (!isFull) this.byId.set(call.id, [...(this.byId.get(call.id) ?? []), call]);
    return call;
  }

  /** A report of failure cannot take back one of success, or it would hide the call from a check. */
  private end(call: RelayedCall, { output, failed }: NonNullable<RelayedCall["result"]>): void {
    if (call.result?.failed !== false) call.result = { output: cutAt(output, OUTPUT_KEPT), failed };
  }

  private readSkill(text: string): void {
    const [, name, path = ""] = SKILL_BLOCK.exec(text) ?? SKILL_COMMAND.exec(text) ?? [];
    const folder = SKILL_FOLDER.exec(text)?.[1];
    for (const each of [name, folder ? posix.basename(folder) : skillNameOf(path)])
      if (each !== undefined) this.skills.add(each);
  }
}

/** Picks the calls that the CLI did not print, and says if some may be missing from both. */
export type Unprinted = (
  relayed: readonly RelayedCall[],
  log: Log,
  workspace: string,
) => { calls: RelayedCall[]; unseen?: string | undefined };

export const unprintedByClaude: Unprinted = (relayed, { callIds = [] }) => ({
  calls: without(relayed, callIds, ({ id }) => id),
});

/** The items of `all` that are left when each of `keys` has taken one away. */
export function without<Item>(
  all: readonly Item[],
  keys: readonly string[],
  keyOf: (item: Item) => string,
): Item[] {
  const left = new Map<string, number>();
  for (const key of keys) left.set(key, (left.get(key) ?? 0) + 1);
  return all.filter((item) => {
    const [key, count = 0] = [keyOf(item), left.get(keyOf(item))];
    left.set(key, count - 1);
    return count <= 0;
  });
}

/** The steps, with one more in front of the answer for the calls that the CLI did not print. */
export function withCalls(steps: Step[], calls: readonly RelayedCall[]): Step[] {
  if (calls.length === 0) return steps;
  const tool_calls = calls.map(({ tool, args }, at) => ({
    tool_call_id: `relayed_${at + 1}`,
    function_name: tool,
    arguments: args,
    extra: { relayed: true },
  }));
  const results = calls.map(({ result }, at) => ({
    source_call_id: tool_calls[at]?.tool_call_id,
    content: result?.output,
    ...(result?.failed !== false && { extra: { is_error: true } }),
  }));
  const step: Step = {
    step_id: 0,
    source: "agent",
    message: "",
    tool_calls,
    observation: { results },
  };
  const last = steps.at(-1);
  const at = last?.source === "agent" && !last.tool_calls ? -1 : steps.length;
  return steps.toSpliced(at, 0, step).map((each, index) => ({ ...each, step_id: index + 1 }));
}
