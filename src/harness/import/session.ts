// Drafts a case from a log of Claude Code or Codex: what a person asked, and what the agent did.
// Each has two formats: the session file that it keeps, and the stream that it prints.

import { Document } from "yaml";
import * as z from "zod";
import { contentText } from "../../domain/trajectory.js";
import { badInput } from "../../errors.js";
import {
  type Log,
  logLines,
  readClaudeCodeLog,
  readCodexLog,
  UnreadableLog,
} from "../../measure/runners/logs.js";
import { unique } from "../../platform/collections.js";
import { findCredentials } from "../../platform/credentials.js";
import { oneLine } from "../../platform/escape.js";
import { isRecord } from "../../platform/json.js";
import { REDACTED } from "../../platform/redact.js";
import { shorten } from "../../platform/words.js";

export interface Session {
  agent: "claude-code" | "codex";
  /** The person's own messages. */
  asked: string[];
  /** Each tool's name, and its arguments as JSON. */
  calls: string[];
  answer: string;
}

type Event = Record<string, unknown>;

/** Both tools also write as the user: a skill's text, the environment, a local command's output. */
const INJECTED =
  /^\s*(<(system-reminder|local-command-\w+|bash-\w+|task-notification|ide_\w+|environment_context|user_instructions|user_shell_command|turn_aborted|skill)>|# AGENTS\.md instructions|\[Request interrupted by user)/;

const parts = z.string().or(z.array(z.object({ text: z.string().optional() })));

/** A case gets committed, so whatever only looks like a credential is taken out too. */
export function readSession(file: string, text: string): Session {
  const { agent, asked, calls, answer } = parseSession(file, text);
  const hide = (words: string): string =>
    unique(findCredentials(words).flatMap(({ secrets }) => secrets)).reduce(
      (left, secret) => left.replaceAll(secret, REDACTED),
      words,
    );
  return { agent, asked: asked.map(hide), calls: calls.map(hide), answer: hide(answer) };
}

function parseSession(file: string, text: string): Session {
  try {
    const events = [...logLines(text)].map(({ event }) => event);
    const has = (pattern: RegExp): boolean => events.some(({ type }) => pattern.test(String(type)));
    if (has(/^response_item$/)) return readCodexSession(events);
    if (has(/^(thread|turn|item)\./))
      return { agent: "codex", asked: [], ...whatHappened(readCodexLog(text, {})) };
    if (has(/^assistant$/)) return readClaudeCodeSession(events, text);
    throw new UnreadableLog("holds no message from Claude Code or Codex");
  } catch (error) {
    if (!(error instanceof UnreadableLog)) throw error;
    const where =
      "Their sessions are the .jsonl files under ~/.claude/projects and ~/.codex/sessions.";
    throw badInput([{ file, message: `${error.message}. ${where}` }]);
  }
}

function readClaudeCodeSession(events: readonly Event[], text: string): Session {
  const isOthers = (event: Event): boolean =>
    ["isMeta", "isSynthetic", "isSidechain", "isCompactSummary", "parent_tool_use_id"].some(
      (key) => event[key],
    );
  const asked = events
    .filter((event) => event.type === "user" && !isOthers(event))
    .flatMap(({ message }) => ownWords(isRecord(message) ? message.content : undefined))
    // A stream does not always mark a skill's text.
    .filter((words) => !words.startsWith("Base directory for this skill:"))
    .map(asTyped);
  return { agent: "claude-code", asked, ...whatHappened(readClaudeCodeLog(text, {})) };
}

/** A slash command is logged as tags. */
function asTyped(words: string): string {
  const [name, args] = ["name", "args"].map(
    (tag) => new RegExp(`<command-${tag}>([^]*?)</command-${tag}>`).exec(words)?.[1],
  );
  return name !== undefined && words.startsWith("<command-")
    ? `${name} ${args ?? ""}`.trim()
    : words;
}

function readCodexSession(events: readonly Event[]): Session {
  const items = events.flatMap(({ type, payload }): Event[] =>
    type === "response_item" && isRecord(payload) ? [payload] : [],
  );
  const said = (by: string): string[] =>
    items.filter(({ role }) => role === by).flatMap(({ content }) => ownWords(content));
  const calls = items
    .filter(({ type }) => String(type).endsWith("_call"))
    .map(({ name, type, arguments: args, input, action }) => {
      const given = args ?? input ?? action ?? {};
      return `${name ?? type} ${typeof given === "string" ? given : JSON.stringify(given)}`;
    });
  return { agent: "codex", asked: said("user"), calls, answer: said("assistant").at(-1) ?? "" };
}

/** A message's text, if any is left without what the tool added. */
function ownWords(content: unknown): string[] {
  const { data = [] } = parts.safeParse(content);
  const texts = typeof data === "string" ? [data] : data.flatMap(({ text }) => text ?? []);
  const words = texts
    .filter((text) => !INJECTED.test(text))
    .join("\n\n")
    .trim();
  return words === "" ? [] : [words];
}

function whatHappened({ text, trajectory }: Log): Pick<Session, "calls" | "answer"> {
  const calls = trajectory.steps
    .flatMap(({ tool_calls }) => tool_calls ?? [])
    .map((call) => `${call.function_name} ${JSON.stringify(call.arguments)}`);
  const said = trajectory.steps.map(({ message }) => contentText(message)).filter(Boolean);
  return { calls, answer: text || (said.at(-1) ?? "") };
}

const MOST_CALLS = 30;

/** A file of one draft test. The log cannot say what should have happened, so that is left to do. */
export function renderCase(id: string, { asked, calls, answer }: Session): string {
  const lacks = asked.length === 0 ? "write its `input`, which this log does not hold, and " : "";
  const test = {
    id,
    ...(asked.length > 1 ? { turns: asked } : { input: asked[0] ?? "" }),
    checks: [],
    must_pass: false,
    todo: `${lacks}give it \`checks\` that what happened would fail`,
  };
  const brief = (text: string, length: number): string => shorten(oneLine(text), length);
  const earlier = calls.length - MOST_CALLS;
  const remarks = [
    "What happened:",
    ...(earlier > 0 ? [`  (${earlier} earlier calls)`] : []),
    ...calls.slice(-MOST_CALLS).map((call) => `  called ${brief(call, 200)}`),
    `  answered: ${brief(answer, 1000)}`,
    "With `must_pass: false`, the test blocks no other change until one has made it pass.",
  ];
  const body = new Document({ tests: [test] }).toString({ lineWidth: 0 });
  return `${remarks.map((remark) => `# ${remark}\n`).join("")}${body}`;
}
