// Tells the formats apart by what they hold, since their files go by any name.
import { basename } from "node:path";
import { badInput } from "../../errors.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { columnName, parseRows } from "../../platform/formats/rows.js";
import { type Source, valueSource } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { isRecord } from "../../platform/json.js";
import { isPromptYaml, parseTemplate } from "../../subjects/prompt/messages.js";
import { type Draft, Importer } from "./draft.js";
import { caseLists, isEvalCase, listedCases, translateEvals } from "./evals.js";
import type { Folder } from "./folder.js";
import { translateGithubPrompt } from "./github-prompt.js";
import { CASE_FILE, caseFolders, translatePluginEval } from "./plugin-eval.js";
import { translatePromptfoo } from "./promptfoo/config.js";
import { ANY_ROWS, asTests } from "./promptfoo/files.js";
import { asFields } from "./values.js";

const CONFIG_KEYS = ["prompts", "providers", "defaultTest"];
const WHAT_IS_READ =
  "Name a skill's evals.json or trigger set, whose cases each have a `prompt` or `query`, a promptfoo config with `tests`, a .prompt.yml with `testData`, or the folder that `claude plugin eval` reads.";

/** `input` names the promptfoo variables that make a case's input. */
export function translate(
  file: string,
  bytes: Buffer,
  folder: Folder,
  input: readonly string[] = [],
): Draft {
  const message = "is code, and imported code is never run. Save its config as YAML or JSON.";
  if (/\.[cm]?[jt]s$/i.test(file)) throw badInput([{ file, message }]);
  const importer = new Importer(folder);
  if (CASE_FILE.test(file)) return translatePluginEval(["."], importer);
  if (isPromptYaml(file))
    return translateGithubPrompt(
      parseTemplate(file, decodeFile(file, bytes)),
      importer,
      folder.read(basename(file))?.path,
    );
  const isRows = /\.(csv|tsv|jsonl|ndjson)$/i.test(file);
  const source = isRows ? readList(file, bytes, input) : parseSource(file, bytes);
  const top = asFields(source.value);
  const [lists, items] = [caseLists(source), listedCases(source)];
  if (items.some(({ value }) => isTest(value)) && lists.length === 0)
    return translatePromptfoo(valueSource(file, {}), importer, input, items);
  const isConfig =
    CONFIG_KEYS.some((key) => key in top && !lists.includes(key)) && !("evals" in top);
  const isEvals = ({ value }: Source): boolean => isEvalCase(value) && !isTest(value);
  if (!isConfig && items.some(isEvals)) return translateEvals(source, importer);
  if (isConfig || "tests" in top || "scenarios" in top)
    return translatePromptfoo(source, importer, input);
  throw badInput([{ file, message: "holds no cases that can be imported." }], WHAT_IS_READ);
}

export function translateFolder(name: string, folder: Folder): Draft {
  const cases = caseFolders(folder);
  if (cases.length > 0) return translatePluginEval(cases, new Importer(folder));
  const message = "is a folder, and holds no case.yaml or prompt.md.";
  throw badInput([{ file: name, message }], WHAT_IS_READ);
}

/** A table with a `should_trigger` column is a trigger set. Any other holds promptfoo's tests. */
function readList(file: string, bytes: Buffer, input: readonly string[]): Source {
  const read = parseRows(file, bytes, ANY_ROWS);
  const columns = read.header?.map(columnName) ?? [];
  const isTriggers =
    columns.includes("should_trigger") && !columns.some((name) => name.startsWith("__"));
  const rows = isTriggers ? [...read.rows] : asTests(read, input);
  const value = rows.map((row) => row.value);
  return { file, value, lineOf: ([at, ...rest]) => rows[Number(at)]?.lineOf(rest) };
}

function isTest(value: unknown): boolean {
  return isRecord(value) && ("vars" in value || "assert" in value);
}
