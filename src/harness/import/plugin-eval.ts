// The cases of `claude plugin eval`: a folder each, with case.yaml, prompt.md or both, and graders.
import { posix } from "node:path";
import { lookUp, unique } from "../../platform/collections.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { asFlag } from "../../platform/formats/fields.js";
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { itemsOf, type Source, valueSource, within } from "../../platform/formats/source.js";
import { parseSource, parseSourceText } from "../../platform/formats/yaml.js";
import { isUnder } from "../../platform/globs.js";
import { isRecord } from "../../platform/json.js";
import { quote } from "../../platform/words.js";
import { calledTimes, loadable, readBounds, skillNotUsed, type WrittenCall } from "./assertions.js";
import type { Draft, DraftCase, Importer, WrittenCheck } from "./draft.js";
import type { Folder, InputFile } from "./folder.js";
import { asFields, type Fields, leaveOut, otherKeys, skip, textOf } from "./values.js";

export const CASE_FILE = /(^|\/)(case\.yaml|prompt\.md)$/;

/** These are carried over, or say only how the case is listed or repeated. */
const READ = [
  ...["schema_version", "name", "description", "expected_outcome", "tags", "plugins", "runs"],
  ...["execution", "context", "graders", "prompt", "scaffold_script", "add_dirs"],
];

/** For each key of a case, the map that it is written in. */
type CaseKeys = ReadonlyMap<string, Source>;

/** `dirs` are the folders of the cases. */
export function translatePluginEval(dirs: readonly string[], importer: Importer): Draft {
  const { folder } = importer;
  for (const dir of dirs) {
    const keys = readCase(dir, folder);
    const id = textUnder(keys, "name") || posix.basename(posix.resolve(folder.path, dir));
    importer.add(id, () => translateCase(dir, keys, importer));
  }
  return { format: "plugin-eval", ...importer.draft };
}

/** The folders of the cases at or under the imported one, which may be a plugin's root. */
export function caseFolders(folder: Folder): string[] {
  const inEvals = folder.expand("evals/**/{case.yaml,prompt.md}");
  const files = inEvals.length > 0 ? inEvals : folder.expand("**/{case.yaml,prompt.md}");
  const dirs = unique(files.map((file) => posix.dirname(file)));
  // A file of that name inside a case is one of its fixtures.
  const isInner = (dir: string): boolean =>
    dirs.some((outer) => outer !== dir && (outer === "." || isUnder(dir, outer)));
  return dirs.filter((dir) => !/(^|\/)(results|mocks)\//.test(dir) && !isInner(dir));
}

/** The keys of prompt.md win. */
function readCase(dir: string, folder: Folder): CaseKeys {
  const [yaml, markdown] = [folder.read(`${dir}/case.yaml`), folder.read(`${dir}/prompt.md`)];
  const top = yaml && parseSource(yaml.file, yaml.bytes);
  const holders = top ? [top, within(top, ["execution"]), within(top, ["context"])] : [];
  if (markdown) holders.push(parseMarkdown(markdown, "prompt"));
  return new Map(holders.flatMap((holder) => otherKeys(holder.value).map((key) => [key, holder])));
}

function textUnder(keys: CaseKeys, key: string): string {
  return textOf(asFields(keys.get(key)?.value)[key]).trim();
}

function translateCase(dir: string, keys: CaseKeys, importer: Importer): Omit<DraftCase, "id"> {
  const { folder } = importer;
  const readAll = (glob: string): InputFile[] => folder.readAll(posix.join(dir, glob));
  const itemsUnder = (key: string): Source[] =>
    [keys.get(key) ?? []].flat().flatMap((holder) => itemsOf(within(holder, [key])));
  const filesAt = (at: Source): string[] => {
    const find = (): string[] => folder.caseFiles(posix.join(dir, textOf(at.value)));
    return importer.carry(at, `the file ${quote(textOf(at.value))}`, find, "context");
  };
  for (const [key, holder] of keys) {
    const lack = key === "history_file" ? "context" : undefined;
    if (!READ.includes(key)) importer.loseKeys(holder, [key], "", lack);
  }
  const [mock] = ["mocks/**/*.md", "../mocks/**/*.md"].flatMap(readAll);
  if (mock) importer.lose(valueSource(mock.file, null, 1), "the mocks", "no MCP server is mocked");

  const [scaffold] = itemsUnder("scaffold_script");
  const [script] = scaffold ? filesAt(scaffold) : [];
  const why =
    "it became `setup`, which has no network and only the case's `files`. List there what it needs";
  if (scaffold && script) importer.lose(scaffold, "the files that a scaffold script reads", why);
  const graders = readAll("graders/*.md").map((file) => parseMarkdown(file, "body"));
  const remarks = ["description", "expected_outcome"].map((key) => textUnder(keys, key));
  const input = textUnder(keys, "prompt");
  return {
    comment: remarks.filter(Boolean).join("\n"),
    input,
    files: itemsUnder("add_dirs").flatMap(filesAt),
    setup: script === undefined ? undefined : ["bash", script],
    checks: [...itemsUnder("graders"), ...graders].flatMap((at) => carryGrader(at, importer)),
    todo: input === "" ? "it has no prompt" : undefined,
  };
}

/** A Markdown file's front matter, with its body as one more key. */
function parseMarkdown({ file, bytes }: InputFile, bodyKey: string): Source {
  const text = decodeFile(file, bytes);
  const { raw, body } = parseFrontMatter(text.trimStart());
  // The lines above the front matter are kept, blank, so that each key has its own line number.
  const source = parseSourceText(file, `${/^\s*/.exec(text)}\n${raw}`);
  const value = { ...asFields(source.value), ...(body.trim() && { [bodyKey]: body.trim() }) };
  return { ...source, value };
}

function carryGrader(at: Source, importer: Importer): WrittenCheck[] {
  const grader = asFields(at.value);
  const type = textOf(grader.type) || "untyped";
  const name = textOf(grader.name) || posix.basename(at.file, ".md");
  return importer.carryCheck(at, `the ${type} grader ${quote(name)}`, type, () => {
    if (grader.weight === 0) skip("with a weight of 0 it could never fail a case");
    if (Number(grader.weight ?? 1) !== 1) importer.loseKeys(at, ["weight"], " of a grader");
    const write = lookUp(GRADERS, type) ?? leaveOut("no check means the same. Use a `judge` check");
    return loadable(write(grader));
  });
}

/** How the tool's documentation has `input_match` name a skill, or else just the name. */
const SKILL_NAME =
  /^(?:"skill"(?:\\s\*|:| \??)+")?(?:\([^()|]*:\)\?|[\w-]+:|\\b)?([\w-]+)(?:"|\\b)?$/;

const GRADERS: Record<string, (grader: Fields) => WrittenCheck> = {
  regex: ({ body, pattern = body, flags = "", match = "contains", target }) => {
    if (!isRecord(target) && (target ?? "last_message") !== "last_message")
      leaveOut("a pattern reads the last message or one file. For calls, use `must_call`");
    const how = { flags, ...(isRecord(target) && { path: target.path }) };
    const times = /^count:\s*(\d+)$/.exec(textOf(match))?.[1];
    if (times !== undefined) return { count: { regex: pattern, min: +times, max: +times }, ...how };
    if (match === "contains") return { must_match_regex: [pattern], ...how };
    if (match === "not_contains") return { must_not_match_regex: [pattern], ...how };
    return leaveOut("its `match` is not contains, not_contains or count:N");
  },
  tool_used: (grader) => {
    const { min = 1, max } = readBounds(grader);
    const call = readCall(grader);
    const skill = call.tool === "Skill" ? SKILL_NAME.exec(call.matches ?? "")?.[1] : undefined;
    if (skill !== undefined && max === 0) return skillNotUsed(skill);
    if (skill !== undefined && max === undefined && min === 1) return { skill_used: skill };
    return calledTimes(call, min, max);
  },
  tool_order: ({ before, after }) => ({
    must_call: [readCall(before), readCall(after)],
    in_order: true,
    differs: "the calls need only come in this order once, and must succeed",
  }),
  file_exists: ({ path, exists }) => {
    if (asFlag(exists) === false) leaveOut("no check says that a file is absent. Use `run`");
    if (/[*?]/.test(textOf(path))) leaveOut("a check names one file. Use `run`");
    return { path, differs: "a file that the case was given counts too" };
  },
  // The judge always sees the tool calls and the files that changed.
  llm: ({ criteria, body, focus }) => ({
    judge: [textOf(criteria ?? body)],
    ...(isRecord(focus) && { path: focus.path }),
  }),
};

function readCall(written: unknown): WrittenCall {
  const matches = textOf(asFields(written).input_match);
  return { tool: textOf(isRecord(written) ? written.tool : written), ...(matches && { matches }) };
}
