// The cases of `claude plugin eval`: a folder each, with case.yaml, prompt.md or both, and graders.
import { posix } from "node:path";
import { isRecord } from "../../platform/digest.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { asFlag } from "../../platform/formats/fields.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { parseSource, parseSourceText } from "../../platform/formats/yaml.js";
import { quote, unique } from "../../platform/words.js";
import { loadable } from "./assertions.js";
import { boundsOf, calledTimes, skillNotUsed, type WrittenCall } from "./calls.js";
import {
  type Draft,
  DraftBuilder,
  type DraftCase,
  isBlank,
  type Lose,
  type Surroundings,
  type Translation,
  textOf,
  type WrittenCheck,
} from "./draft.js";

// The graders of `claude plugin eval`, as checks.

type Grader = Record<string, unknown>;

/** How the tool's documentation has `input_match` name a skill, or else just the name. */
const SKILL_NAME =
  /^(?:"skill"(?:\\s\*|:| \??)+")?(?:\([^()|]*:\)\?|[\w-]+:|\\b)?([\w-]+)(?:"|\\b)?$/;

const GRADERS: Record<string, (grader: Grader) => Translation> = {
  regex,
  tool_used: toolUsed,
  tool_order: ({ before, after }) => ({
    check: { must_call: [callOf(before), callOf(after)], in_order: true },
    differs: "the calls need only come in this order once, and must succeed",
  }),
  file_exists: ({ path, exists }) => {
    if (asFlag(exists) === false)
      return { problem: "no check says that a file is absent. Use `run`" };
    if (/[*?]/.test(textOf(path))) return { problem: "a check names one file. Use `run`" };
    return { check: { path }, differs: "a file that the case was given counts too" };
  },
  llm: ({ criteria, body, focus }) => {
    // The judge always sees the tool calls and the files that changed.
    const file = isRecord(focus) && { path: focus.path };
    return { check: { judge: [textOf(criteria ?? body)], ...file } };
  },
};

export function translateGrader(grader: Grader): Translation {
  const type = textOf(grader.type);
  if (grader.weight === 0) return { problem: "with a weight of 0 it could never fail a case" };
  const translator = Object.hasOwn(GRADERS, type) ? GRADERS[type] : undefined;
  return translator?.(grader) ?? { problem: "no check means the same. Use a `judge` check" };
}

function regex({
  body,
  pattern = body,
  flags = "",
  match = "contains",
  target,
}: Grader): Translation {
  if (!isRecord(target) && (target ?? "last_message") !== "last_message")
    return { problem: "a pattern reads the last message or one file. For calls, use `must_call`" };
  const times = /^count:\s*(\d+)$/.exec(textOf(match))?.[1];
  let check: WrittenCheck;
  if (times !== undefined) check = { count: { regex: pattern, min: +times, max: +times } };
  else if (match === "contains") check = { must_match_regex: [pattern] };
  else if (match === "not_contains") check = { must_not_match_regex: [pattern] };
  else return { problem: "its `match` is not contains, not_contains or count:N" };
  return { check: { ...check, flags, ...(isRecord(target) && { path: target.path }) } };
}

function toolUsed(grader: Grader): Translation {
  const { min, max } = boundsOf(grader);
  const call = callOf(grader);
  const skill = call.tool === "Skill" ? SKILL_NAME.exec(call.matches ?? "")?.[1] : undefined;
  if (skill !== undefined && max === 0) return skillNotUsed(skill);
  if (skill !== undefined && max === undefined && (min ?? 1) === 1)
    return { check: { skill_used: skill } };
  return calledTimes(call, min, max);
}

function callOf(written: unknown): WrittenCall {
  const { tool, input_match: matches } = isRecord(written)
    ? written
    : { tool: written, input_match: "" };
  return { tool: textOf(tool), ...(textOf(matches) && { matches: textOf(matches) }) };
}

export const CASE_FILE = /(^|\/)(case\.yaml|prompt\.md)$/;

/** These say how the case is listed or repeated, and change nothing that it tests. */
const READ = [
  ...["schema_version", "name", "description", "expected_outcome", "tags", "plugins", "runs"],
  ...["execution", "context", "graders", "prompt", "scaffold_script", "add_dirs"],
];
const REASONS = new Map([
  ["model", "set it on the runner, for all cases"],
  ["max_turns", "set it on the runner, for all cases"],
  ["timeout_seconds", "set `timeout` on the runner, for all cases"],
  ["allowed_tools", "in the sandbox an agent has all its tools. Forbid one with `must_not_call`"],
  ["history_file", "an agent cannot be given a transcript. Write the conversation as `turns`"],
]);

/** `folders` are those of the cases, as `around` names them. */
export function translatePluginEval(folders: readonly string[], around: Surroundings): Draft {
  const builder = new DraftBuilder();
  for (const folder of folders) {
    const fields = fieldsOf(folder, around);
    const name = textOf(fields.get("name")?.value).trim() || around.nameOf(folder);
    builder.add(name, (lose) => translateCase(folder, fields, around, lose));
  }
  const { cases, untranslated } = builder;
  return { format: "plugin-eval", cases, untranslated };
}

/** The folders of the cases at or under the imported one, which may be a plugin's root. */
export function caseFolders(around: Surroundings): string[] {
  const inEvals = around.expand("evals/**/{case.yaml,prompt.md}");
  const files = inEvals.length > 0 ? inEvals : around.expand("**/{case.yaml,prompt.md}");
  const folders = unique(files.map((file) => posix.dirname(file)));
  // A file of that name inside a case is one of its fixtures.
  const isInside = (folder: string, outer: string): boolean =>
    outer !== folder && (outer === "." || folder.startsWith(`${outer}/`));
  return folders.filter(
    (folder) =>
      !/(^|\/)(results|mocks)\//.test(folder) && !folders.some((outer) => isInside(folder, outer)),
  );
}

/** Every key of a case, wherever it is written. Those of prompt.md win. */
function fieldsOf(folder: string, around: Surroundings): Map<string, Source> {
  const [yaml, markdown] = ["case.yaml", "prompt.md"].map((name) =>
    around.read(posix.join(folder, name)),
  );
  const top = yaml && parseSource(yaml.file, yaml.bytes);
  const holders = [
    ...(top ? [top, within(top, ["execution"]), within(top, ["context"])] : []),
    ...(markdown ? [parseMarkdown(markdown, "prompt")] : []),
  ];
  return new Map(
    holders.flatMap((holder) =>
      Object.entries(isRecord(holder.value) ? holder.value : {})
        .filter(([, value]) => !isBlank(value))
        .map(([key]) => [key, within(holder, [key])] as const),
    ),
  );
}

function translateCase(
  folder: string,
  fields: ReadonlyMap<string, Source>,
  around: Surroundings,
  lose: Lose,
): Omit<DraftCase, "id"> {
  for (const [key, at] of fields) {
    if (!READ.includes(key))
      lose(at, `the key ${quote(key)}`, REASONS.get(key) ?? "a case has no place for it");
  }
  const [mock] = ["mocks/**/*.md", "../mocks/**/*.md"]
    .flatMap((glob) => around.expand(posix.join(folder, glob)))
    .flatMap((name) => around.read(name) ?? []);
  if (mock !== undefined)
    lose({ ...mock, value: null, lineOf: () => 1 }, "the mocks", "no MCP server is mocked");

  let isWhole = !fields.has("history_file");
  const filesUnder = (key: string): string[] => {
    const listed = fields.get(key);
    return (listed ? itemsOf(listed) : []).flatMap((at) => {
      const found = around.inputFiles(posix.join(folder, textOf(at.value)));
      if ("paths" in found) return found.paths;
      lose(at, `${quote(textOf(at.value))} of ${key}`, found.problem);
      isWhole = false;
      return [];
    });
  };
  const [files, [script]] = [filesUnder("add_dirs"), filesUnder("scaffold_script")];
  if (script !== undefined)
    lose(
      fields.get("scaffold_script") as Source,
      "the files that a scaffold script reads",
      "it became `setup`, which has no network and only the case's `files`. List there what it needs",
    );
  const textUnder = (key: string): string => textOf(fields.get(key)?.value).trim();
  const input = textUnder("prompt");
  const unfinished = input === "" ? "it has no prompt" : "a part of its context is missing";
  return {
    comment: ["description", "expected_outcome"].map(textUnder).filter(Boolean).join("\n"),
    input,
    files,
    setup: script === undefined ? undefined : ["bash", script],
    checks: gradersOf(folder, fields.get("graders"), around)
      .map((grader) => checkFor(grader, around, lose))
      .filter((check) => check !== undefined),
    todo: input === "" || !isWhole ? unfinished : undefined,
  };
}

function gradersOf(folder: string, listed: Source | undefined, around: Surroundings): Source[] {
  const files = around.expand(posix.join(folder, "graders/*.md"));
  return [
    ...(listed ? itemsOf(listed) : []),
    ...files.flatMap((name) => around.read(name) ?? []).map((file) => parseMarkdown(file, "body")),
  ];
}

function checkFor(at: Source, around: Surroundings, lose: Lose): WrittenCheck | undefined {
  const grader = isRecord(at.value) ? at.value : {};
  const type = textOf(grader.type) || "untyped";
  const translation = loadable(translateGrader(grader), around);
  if ("problem" in translation) {
    const name = textOf(grader.name) || posix.basename(at.file, ".md");
    return void lose(at, `the ${type} grader ${quote(name)}`, translation.problem);
  }
  if (translation.differs) lose(at, `the exact meaning of ${type}`, translation.differs);
  if (Number(grader.weight ?? 1) !== 1)
    lose(at, "a grader's weight", "every check must pass, so none weighs more");
  return translation.check;
}

/** A Markdown file's front matter, with its body as one more key. */
function parseMarkdown({ file, bytes }: { file: string; bytes: Buffer }, bodyKey: string): Source {
  const text = decodeFile(file, bytes);
  const [whole = "", head = ""] = /^(\s*---[ \t]*\n.*?)^---[ \t]*$/ms.exec(text) ?? [];
  const hasHead = /^\s*---/.test(text) && text.startsWith(whole);
  const source = parseSourceText(file, hasHead ? head : "");
  const body = text.slice(hasHead ? whole.length : 0).trim();
  const value = { ...(isRecord(source.value) && source.value), ...(body && { [bodyKey]: body }) };
  return { ...source, value };
}
