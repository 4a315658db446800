// Many servers send a model's reasoning inside its answer, between tags.
import { parseJson, unfenced } from "../../platform/json.js";

/** A block that opens the text. One that is never closed leaves no answer. */
const OPENING_BLOCK =
  /^\s*(?:<(think|thinking|thought|reasoning|seed:think)>.*?(?:<\/\1>|$)|\[THINK\].*?(?:\[\/THINK\]|$))/is;

// After a backtick, a tag is being talked about.
const OPENING_TAG = /(?<!`)<think(?:ing)?>/i;
const CLOSING_TAG = /(?<!`)<\/think(?:ing)?>/i;
const AFTER_CLOSING_TAG = new RegExp(`(?<=${CLOSING_TAG.source})`, "i");

const ANY_TAG = /[<[]\\?\/?(?:think|thinking|thought|reasoning|seed:think)\\?[>\]]/i;

export function hasReasoningTag(text: string): boolean {
  return ANY_TAG.test(text);
}

/** Undefined for a text that holds no reasoning. A tag inside a JSON answer is part of it. */
export function splitReasoning(text: string): { answer: string; reasoning: string } | undefined {
  if (!hasReasoningTag(text) || parseJson(unfenced(text)) !== undefined) return undefined;
  let reasoning = OPENING_BLOCK.exec(text)?.[0] ?? "";
  let answer = "";
  const parts = text.slice(reasoning.length).split(AFTER_CLOSING_TAG);
  for (const part of parts) {
    const opened = part.search(OPENING_TAG);
    if (!CLOSING_TAG.test(part)) answer += part;
    // With no opening tag, the server's template wrote it, so all up to here was reasoning.
    else if (opened === -1) [answer, reasoning] = ["", reasoning + answer + part];
    else [answer, reasoning] = [answer + part.slice(0, opened), reasoning + part.slice(opened)];
  }
  return reasoning === "" ? undefined : { answer: answer.trim(), reasoning: reasoning.trim() };
}

export function answerOf(text: string): string {
  return splitReasoning(text)?.answer ?? text;
}
