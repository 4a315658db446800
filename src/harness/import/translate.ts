// Tells the formats apart by what they hold, since their files go by any name.

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import picomatch from "picomatch";
import { badInput } from "../../errors.js";
import { schemaProblem } from "../../measure/checks/kinds/json-schema.js";
import { isRecord } from "../../platform/digest.js";
import { attempt, filesUnder, readInput } from "../../platform/files.js";
import { columnName, parseCsv } from "../../platform/formats/csv.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { itemsOf, type Source, valueSource, within } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import type { Draft, Surroundings } from "./draft.js";
import { caseLists, isEvalCase, translateEvals } from "./evals-json.js";
import { CASE_FILE, caseFolders, translatePluginEval } from "./plugin-eval.js";
import { translatePromptfoo } from "./promptfoo/config.js";
import { rowsOf } from "./promptfoo/files.js";

const CONFIG_KEYS = ["prompts", "providers", "defaultTest"];
const WHAT_IS_READ =
  "Name a skill's evals.json or trigger set, whose cases each have a `prompt` or `query`, a promptfoo config with `tests`, or the folder that `claude plugin eval` reads.";

/** `input` names the promptfoo variables that make a case's input. */
export function translate(
  file: string,
  bytes: Buffer,
  around: Surroundings,
  input: readonly string[] = [],
): Draft {
  if (/\.[cm]?[jt]s$/i.test(file))
    throw badInput([
      {
        file,
        message: "is code, and imported code is never run. Save its config as YAML or JSON.",
      },
    ]);
  if (CASE_FILE.test(file)) return translatePluginEval(["."], around);
  const isRows = /\.(csv|tsv|jsonl|ndjson)$/i.test(file);
  const source = isRows ? listOf(file, casesIn(file, bytes, input)) : parseSource(file, bytes);
  const top = isRecord(source.value) ? source.value : {};
  const lists = caseLists(top);
  const items =
    lists.length > 0 ? lists.flatMap((key) => itemsOf(within(source, [key]))) : itemsOf(source);

  if (items.some(({ value }) => isTest(value)) && lists.length === 0)
    return translatePromptfoo(valueSource(file, {}), around, { input, tests: items });
  const isConfig =
    CONFIG_KEYS.some((key) => key in top && !lists.includes(key)) && !("evals" in top);
  // A trigger set may list bare prompts.
  const isEvals = ({ value }: Source): boolean =>
    typeof value === "string" ? lists.length > 0 : isEvalCase(value) && !isTest(value);
  if (!isConfig && items.some(isEvals)) return translateEvals(source, around);
  if (isConfig || "tests" in top || "scenarios" in top)
    return translatePromptfoo(source, around, { input });
  throw badInput([{ file, message: "holds no cases that can be imported." }], WHAT_IS_READ);
}

/** `around` is the folder itself. */
export function translateFolder(folder: string, around: Surroundings): Draft {
  const cases = caseFolders(around);
  if (cases.length > 0) return translatePluginEval(cases, around);
  const message = "is a folder, and holds no case.yaml or prompt.md.";
  throw badInput([{ file: folder, message }], WHAT_IS_READ);
}

/** A table with a `should_trigger` column is a trigger set. Any other holds promptfoo's tests. */
function casesIn(file: string, bytes: Buffer, input: readonly string[]): Source[] {
  if (!/\.[ct]sv$/i.test(file)) return rowsOf(file, bytes, input);
  const { header, rows } = parseCsv(file, decodeFile(file, bytes), []);
  const columns = header.map(columnName);
  const isTriggers =
    columns.includes("should_trigger") && !columns.some((name) => name.startsWith("__"));
  return isTriggers ? rows : rowsOf(file, bytes, input);
}

function isTest(value: unknown): boolean {
  return isRecord(value) && ("vars" in value || "assert" in value);
}

function listOf(file: string, rows: readonly Source[]): Source {
  return {
    file,
    value: rows.map(({ value }) => value),
    lineOf: ([at, ...rest]) => rows[Number(at)]?.lineOf(rest),
  };
}

// The folder of an imported file, as its importer may see it.

const OUTSIDE = /^\.\.(\/|$)/;
const TEST_DATA = /(^|\/)([\w.]+-evals|evals?|tests?|fixtures?|test[-_]?data)\//;

/** Files are shown relative to `cwd`. A suite names its input files relative to `root`. */
export function surroundingsOf(folder: string, cwd: string, root: string): Surroundings {
  const skill = basename(folder) === "evals" ? dirname(folder) : folder;
  return {
    schemaProblem,
    nameOf: (name) => basename(resolve(folder, name)),
    inRepository: (file) => {
      const path = relative(root, resolve(cwd, file));
      return OUTSIDE.test(path) ? undefined : path;
    },
    read: (name) => {
      const path = resolve(folder, name);
      const shown = relative(cwd, path);
      return isFile(path) ? { file: shown, bytes: readInput(path, shown) } : undefined;
    },
    expand: (pattern) => {
      const { base, glob } = picomatch.scan(pattern);
      if (glob === "") return [];
      const options = { recursive: /\/|\*\*/.test(glob), encoding: "utf8" } as const;
      const names = attempt(() => readdirSync(resolve(folder, base), options)) ?? [];
      return names
        .filter((name) => picomatch.isMatch(name, glob))
        .sort()
        .map((name) => join(base, name));
    },
    inputFiles: (name) => {
      const path = [skill, folder, root].map((place) => resolve(place, name)).find(existsSync);
      if (path === undefined) return { problem: "it was not found" };
      if (OUTSIDE.test(relative(root, path))) return { problem: "it is outside the repository" };
      // A case's files are frozen with its suite, so nobody could ever edit that part of the skill.
      const inSkill = `${relative(skill, path)}/`;
      if (
        existsSync(join(skill, "SKILL.md")) &&
        !/^\.\.\//.test(inSkill) &&
        !TEST_DATA.test(inSkill)
      )
        return { problem: "it is part of the skill, which the runner is given anyway" };
      if (isFile(path)) return { paths: [relative(root, path)] };
      if (!TEST_DATA.test(`${relative(root, path)}/`))
        return { problem: "it is a folder outside the tests, and would be frozen. Name its files" };
      const paths = filesUnder(path)
        .filter(isFile)
        .map((each) => relative(root, each));
      return paths.length > 0 ? { paths } : { problem: "it is an empty folder" };
    },
  };
}

function isFile(path: string): boolean {
  return attempt(() => statSync(path).isFile()) ?? false;
}
