import type { Target } from "../../domain/harness.js";
import { looseText } from "../../platform/formats/decode.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { givenFiles, readCaseFile } from "./case-files.js";
import { valuesIn } from "./fill.js";
import { parseMessages } from "./messages.js";
import { isPromptYaml, isPrompty } from "./prompt-files.js";

/**
 * Whether a chat model is now sent other messages than under rules 1, which sent every subject
 * unfilled as a system prompt and every file as text. Outputs stored then answer something else.
 */
export async function requestChanged(
  target: Target,
  subject: string,
  prompt: string,
  snapshot: Snapshot,
): Promise<boolean> {
  const text = looseText(await snapshot.objects.read(prompt));
  if (parseMessages(subject, text) || valuesIn(text, { input: "" }).length > 0) return true;
  for (const [name, path] of target.suites.flatMap(givenFiles)) {
    const bytes = await snapshot.read(path);
    if (bytes !== undefined && typeof readCaseFile(name, bytes) !== "string") return true;
  }
  return false;
}

/** What else sets a request apart from the one that earlier releases made of the same text. */
export function renderingOf({ template }: Target, subject: string, text: Buffer): string[] {
  if (isPrompty(subject) || isPromptYaml(subject)) return ["as its tool does"];
  return template ? [template] : text.includes("{{{") ? ["three braces"] : [];
}
