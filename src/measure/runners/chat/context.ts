// Ollama drops the start of a prompt that is longer than its context, and says nothing. It does
// report the tokens that it read, and where it cut, more text at the start adds none to them.
import { HarnessError } from "../../../errors.js";
import type { Message } from "../../../subjects/prompt/messages.js";
import { contentParts } from "./provider.js";

interface Sent {
  messages: readonly Message[];
  /** Those that the server says it read. */
  tokens: number | undefined;
  isOllama: boolean;
  model: string;
}

/** No server is set to fewer tokens of context, and no token is shorter than a byte. */
const SMALLEST_CONTEXT = 1024;
/** Prose has about four. */
const MANY_BYTES_A_TOKEN = 6;
const FILLER = "1 2 3 4 5 6 7 8\n";

/** `count` sends other messages, and gives the tokens that the server read of them. */
export async function assertReadWhole(
  { messages, tokens, isOllama, model }: Sent,
  count: (messages: Message[]) => Promise<number | undefined>,
): Promise<void> {
  const texts = messages.flatMap(contentParts).map(({ text = "" }) => text);
  const bytes = Buffer.byteLength(texts.join(""));
  if (tokens === undefined || bytes < SMALLEST_CONTEXT) return;
  // A gateway in front of it hides its name.
  const seemsCut = tokens >= SMALLEST_CONTEXT - 1 && bytes > tokens * MANY_BYTES_A_TOKEN;
  if (!isOllama && !seemsCut) return;
  // It keeps system messages while it drops whole turns, so the filler goes into the first turn.
  const at = messages.findIndex(({ role }) => role !== "system");
  const first = messages.at(at) as Message;
  const content =
    typeof first.content === "string"
      ? FILLER + first.content
      : [{ type: "text", text: FILLER }, ...contentParts(first)];
  if (((await count(messages.with(at, { ...first, content }))) ?? Infinity) > tokens) return;
  throw wasCut(model, tokens, bytes);
}

/** For a request that is too dear to repeat: it has far too few tokens, and just a context's worth. */
export function assertNotCut(model: string, tokens: number, bytes: number): void {
  const context = 2 ** Math.round(Math.log2(tokens));
  const isFull = context >= SMALLEST_CONTEXT && Math.abs(tokens - context) <= 4;
  if (isFull && bytes > tokens * MANY_BYTES_A_TOKEN) throw wasCut(model, tokens, bytes);
}

function wasCut(model: string, tokens: number, bytes: number): HarnessError {
  return new HarnessError("RUNNER_FAILED", {
    message: `The server of ${model} read only ${tokens} tokens of a prompt of ${bytes} bytes, and dropped the rest.`,
    hint: "Shorten the prompt, or give the model a longer context (OLLAMA_CONTEXT_LENGTH for Ollama), and run the command again.",
  });
}
