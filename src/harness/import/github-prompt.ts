// The `testData` and `evaluators` of a GitHub `.prompt.yml`, as `gh models eval` reads them.

import { regexText } from "../../platform/escape.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { stringsIn } from "../../platform/json.js";
import { quote } from "../../platform/words.js";
import { renderGithub } from "../../subjects/prompt/engines.js";
import { templateVariables } from "../../subjects/prompt/tags.js";
import type { Draft, Importer, WrittenCheck } from "./draft.js";
import { asFields, type Fields, isBlank, leaveOut, otherKeys, textOf } from "./values.js";

const ignore_case = true;

/** In the order in which that tool looks. It uses only the first that an evaluator has. */
const STRING_TESTS: Record<string, (wanted: string) => WrittenCheck> = {
  equals: (wanted) => ({ must_match_regex: [`^\\s*${regexText(wanted)}\\s*$`], flags: "s" }),
  contains: (wanted) => ({ must_contain: [wanted], ignore_case }),
  startsWith: (wanted) => ({ starts_with: wanted, ignore_case }),
  endsWith: (wanted) => ({
    must_match_regex: [`${regexText(wanted)}\\s*$`],
    flags: "s",
    ignore_case,
  }),
};

const SIMILARITY = "github/similarity";

/** `path` is the file's own, from the repository's root. */
export function translateGithubPrompt(file: Source, importer: Importer, path?: string): Draft {
  const top = asFields(file.value);
  const evaluators = itemsOf(within(file, ["evaluators"]));
  const variablesIn = (value: unknown): string[] =>
    stringsIn(value).flatMap((text) => templateVariables("github", text));
  const sent = variablesIn(top.messages);
  const graded = variablesIn(top.evaluators);
  if (stringsIn(top.evaluators).includes(SIMILARITY)) graded.push("expected");
  const read = ["name", "description", "messages", "testData", "evaluators"];
  importer.loseOthers(file, read);

  for (const [index, source] of itemsOf(within(file, ["testData"])).entries()) {
    const row = asFields(source.value);
    importer.add(String(index + 1), () => {
      for (const key of otherKeys(row, [...sent, ...graded]))
        importer.lose(source, `the key ${quote(key)}`, "no message and no evaluator uses it");
      const checks = evaluators.flatMap((at) => {
        const evaluator = asFields(at.value);
        const what = `the evaluator ${quote(textOf(evaluator.name ?? evaluator.uses))}`;
        return importer.carryCheck(at, what, evaluator.uses, () => toCheck(evaluator, row));
      });
      const given = Object.entries(row).filter(([name]) => sent.includes(name));
      return { vars: Object.fromEntries(given), checks };
    });
  }
  return {
    format: "github-prompt",
    title: textOf(top.name) || undefined,
    description: textOf(top.description) || undefined,
    ...importer.draft,
    target: { match: path ? [path] : [], runner: { type: "openai", model: "MODEL" } },
  };
}

function toCheck({ string, uses }: Fields, row: Fields): WrittenCheck {
  const tests = asFields(string);
  const [key, write] = Object.entries(STRING_TESTS).find(([each]) => !isBlank(tests[each])) ?? [];
  if (key && write) {
    const wanted = renderGithub(textOf(tests[key]), row);
    return wanted === "" ? leaveOut("this row gives it nothing to look for") : write(wanted);
  }
  if (uses !== SIMILARITY || isBlank(row.expected))
    return leaveOut("a model scores it on a scale. Write what it asks for as a `judge` statement");
  return {
    judge: [`The output says the same as this: ${textOf(row.expected)}`],
    differs: "the judge answers yes or no, where GitHub gives a score",
  };
}
