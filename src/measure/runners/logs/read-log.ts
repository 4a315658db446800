// Turns what an agent printed into its last message, its trajectory and its usage.
import { HarnessError } from "../../../errors.js";
import { logOf, parseTrajectory, readAtifLog } from "./atif.js";
import { readClaudeCodeLog } from "./claude-code.js";
import { readCodexLog } from "./codex.js";
import { type Log, type LogContext, UnreadableLog } from "./log.js";

export type { Log };

export const LOG_FORMATS = ["atif", "claude-code", "codex"] as const;

export type LogFormat = (typeof LOG_FORMATS)[number];

interface Reader {
  name: string;
  read(text: string, context: LogContext): Log;
  hint: string;
}

const READERS: Record<LogFormat, Reader> = {
  atif: {
    name: "The ATIF log",
    read: readAtifLog,
    hint: "A trajectory is one JSON object with `schema_version`, `agent: {name, version}` and `steps`.",
  },
  "claude-code": {
    name: "The log of Claude Code",
    read: readClaudeCodeLog,
    hint: "It must be what `claude -p --output-format stream-json --verbose` prints.",
  },
  codex: {
    name: "The log of Codex",
    read: readCodexLog,
    hint: "It must be what `codex exec --json` prints.",
  },
};

/** The logs of several turns may follow one another, and the last may be cut short. */
export function readLog(format: LogFormat, text: string, context: LogContext = {}): Log {
  const { name, read, hint } = READERS[format];
  return explained(name, hint, () => read(text, context));
}

/** For a trajectory that comes as a value. `name` says where from. */
export function readTrajectory(name: string, value: unknown): Log {
  return explained(name, READERS.atif.hint, () => logOf(parseTrajectory(value)));
}

/** Without its trajectory a trial cannot be graded, and that is no fault of the subject. */
function explained(name: string, hint: string, read: () => Log): Log {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UnreadableLog)) throw error;
    throw new HarnessError("RUNNER_FAILED", { message: `${name} ${error.message}.`, hint });
  }
}
