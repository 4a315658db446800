// Checks that run a program. Others start it, and these read only how it ended.

import { failed, type Grade, PASSED, unknown } from "../../../domain/result.js";
import type { Transcript } from "../../../domain/transcript.js";
import { argv } from "../../../platform/formats/fields.js";
import { shorten } from "../../../platform/words.js";
import { checkKind } from "../kind.js";

const SHOWN = 300;

export const run = checkKind({
  key: "run",
  schema: argv.describe(
    "A frozen program exits 0 in the workspace as the subject left it. Any other ending fails.",
  ),
  reads: "workspace",
  run(words, { transcript }) {
    const name = `\`${shorten(words.join(" "), 60)}\``;
    const ended = transcript.runs?.[JSON.stringify(words)];
    if (ended === undefined) return unknown(`${name} was not run`);
    if (ended.exit === 0) return PASSED;
    // The subject's own code can make a test hang or crash, so every other ending is a failure.
    const how = ended.exit === null ? "timed out or was killed" : `exited ${ended.exit}`;
    const output = ended.output.trim();
    const end = output.length > SHOWN ? `…${output.slice(1 - SHOWN)}` : output;
    return failed(`fails ${name}, which ${how}${end === "" ? "" : `: ${shorten(end, SHOWN)}`}`);
  },
});

export const command = checkKind({
  key: "command",
  schema: argv.describe(
    "A frozen script gets the output on stdin. Exit 0 passes, 1 fails, and the rest is unknown.",
  ),
  reads: "text",
  asks: "script",
  run:
    (words, { text }) =>
    (graders) =>
      graders.script(words, text),
  command: (words) => words,
});

/** Exit 0 passes and exit 1 fails. Anything else is the script's trouble, and says nothing. */
export function readScriptResult(argv: readonly string[], reply: Transcript): Grade {
  if (reply.ending === "answered") return PASSED;
  const name = `\`${shorten(argv.join(" "), 60)}\``;
  if (reply.exit !== 1)
    return unknown(`${name} gave no result: it ${reply.detail ?? reply.ending}`);
  return failed(
    reply.text.trim() === ""
      ? `fails ${name}, which ${reply.detail}`
      : `fails ${name}: ${shorten(reply.text, 300)}`,
  );
}
