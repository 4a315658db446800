// Finds the prompts that stand inside code and data files.
import { compileMatch, patternFor } from "../../domain/part.js";
import { isRegular } from "../../platform/git/change.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { someOf, unique } from "../../platform/words.js";
import { FIXTURES_FOLDER } from "../../subjects/agent-files.js";
import { matchedParts } from "../../subjects/matching.js";
import { overridesOf } from "../../subjects/parts/overrides.js";
import { INTERPOLATED } from "../../subjects/parts/parsed.js";
import {
  findPart,
  formatOf,
  nameOf,
  type ParsedFile,
  type Part,
  parseFile,
  partsIn,
} from "../../subjects/parts/part.js";
import type { Group } from "./survey.js";

/** Tests, other people's code, generated files, translations and tools' own folders. */
const NOT_THE_APPLICATION =
  /(^|\/)(\.[^/]+|tests?|__tests__|evals?|docs?|node_modules|vendor|third_party|site-packages|dist|build|locales?|i18n|translations?)\/|(^|\/)test_[^/]*$|[._](test|spec|min|d|schema)\.\w+$|lock\.\w+$/i;
/** A file without any of these is not parsed. */
const MAY_HOLD_PROMPT =
  /(prompt|instruction|system|persona|backstory)[\w-]*["']?\s*(:[^=\n]{0,40})?[=:][\s(\w.]{0,40}["'`|>[{]|["'`\n]\s*You(?: are|'re) |"system"|role: system|Signature\)/i;
const LARGEST = 512 * 1024;

const PROMPT_WORD = /prompt|instruction|persona(?!l)|backstory/i;
const SYSTEM_KEY = /^(system|sys)[_-]?(message|msg|template|text|role)?$/i;
const ABOUT_A_PROMPT =
  /(description|desc|help|title|label|name|error|warning|hint|placeholder|path|file|url|regex|pattern|__doc__)$/i;
/** Shorter texts under such names are mostly questions for a person at a terminal. */
const LEAST_LETTERS = 40;

/** `paths` are the files that no target matches whole. `asked` are the user's own patterns. */
export async function findStrings(
  snapshot: Snapshot,
  paths: readonly string[],
  asked: readonly string[],
  notes: string[],
): Promise<Group> {
  const [subjects, computed]: [string[], string[]] = [[], []];
  const candidates = paths.filter(
    (path) => formatOf(path) && !NOT_THE_APPLICATION.test(path) && !FIXTURES_FOLDER.test(path),
  );
  for (const [path, entry] of await snapshot.list(candidates)) {
    const bytes = isRegular(entry) ? await snapshot.objects.read(entry.oid) : undefined;
    if (bytes === undefined || bytes.length > LARGEST) continue;
    if (!PROMPT_WORD.test(path) && !MAY_HOLD_PROMPT.test(bytes.toString())) continue;
    const file = await parseFile(path, bytes);
    const prompts = partsIn(file).filter((each) => isPrompt(file, each));
    // A long list of prompts is a data set.
    const isData = prompts.some(({ keys }) => keys.some((key) => /^\d\d+$/.test(key)));
    for (const part of isData ? [] : prompts) {
      const isWhole = !overridesOf(file, part).some(({ isCertain }) => isCertain);
      (isWhole ? subjects : computed).push(`${path}#${nameOf(part)}`);
    }
    for (const { keys, value } of file.definitions) {
      const isComputed = typeof value === "string" && value.endsWith(INTERPOLATED);
      if (isComputed && /prompt$|instructions$/i.test(keys.at(-1) ?? ""))
        computed.push(`${path}#${nameOf({ keys })}`);
    }
  }
  if (computed.length > 0)
    notes.push(
      `Not governed, since only running the code would give their text: ${someOf(unique(computed), 5)}. To govern one, write it as a plain string that is set once.`,
    );
  const globs = unique([...subjects.map(patternFor), ...asked]);
  const matched = await matchedParts(compileMatch(globs), snapshot);
  return { globs, subjects: matched.flatMap(({ name, part }) => (part ? name : [])) };
}

function isPrompt(file: ParsedFile, { keys, value: { text } }: Part): boolean {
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
