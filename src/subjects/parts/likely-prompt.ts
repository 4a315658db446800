// Tells a prompt from the other strings in a file, by its name and its first words.
import { findPart, nameOf, type ParsedFile, type Part } from "./part.js";

export const PROMPT_WORD = /prompt|instruction|persona(?!l)|backstory/i;
const SYSTEM_KEY = /^(system|sys)[_-]?(message|msg|template|text|role)?$/i;
const ABOUT_A_PROMPT =
  /(description|desc|help|title|label|name|error|warning|hint|placeholder|path|file|url|regex|pattern|__doc__)$/i;
/** Shorter texts under such names are mostly questions for a person at a terminal. */
const LEAST_LETTERS = 40;

export function isLikelyPrompt(file: ParsedFile, { keys, value: { text } }: Part): boolean {
  const [last = "", holder] = [keys.at(-1), keys.at(-2)];
  if (/^\s*You(?: are|'re) an? \S+ \S/.test(text) && keys.join() !== "__doc__") return true;
  // Scripts without spaces say as much in fewer letters.
  const letters = text.replace(/[^\p{L}]/gu, "").replace(/[^\0-\u2e7f]/g, "...").length;
  if (letters < LEAST_LETTERS || !/\s|[^\0-\u2e7f]/.test(text)) return false;
  if (last === "__doc__")
    return (
      /^\w+$/.test(`${holder}`) &&
      new RegExp(`class ${holder}\\((dspy\\.)?Signature\\)`).test(file.source)
    );
  if (ABOUT_A_PROMPT.test(last)) return false;
  const role = nameOf({ keys: [...keys.slice(0, -1), "role"] });
  return (
    SYSTEM_KEY.test(last) ||
    keys.some((key) => PROMPT_WORD.test(key)) ||
    /prompt/i.test(file.path) ||
    (last === "content" && findPart(file, role)?.value.text === "system")
  );
}
