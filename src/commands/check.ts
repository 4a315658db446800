// Runs fixture folders against files: first that each exists, then what it holds.

import { realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { TIMED_OUT, unknown } from "../domain/result.js";
import type { Check } from "../domain/suite.js";
import { badInput, badUsage, HarnessError, type Problem } from "../errors.js";
import { hideCaught } from "../measure/checks/caught.js";
import { checkLocally } from "../measure/checks/grade.js";
import { schemaProblem } from "../measure/checks/kinds/formats.js";
import { checkSchema, kindsIn } from "../measure/checks/kinds.js";
import { Bounded } from "../measure/checks/patterns.js";
import { cwdOf } from "../measure/options.js";
import { unique } from "../platform/collections.js";
import { attempt, filesUnder, isFile, isFolder, readInput } from "../platform/files.js";
import { fileText } from "../platform/formats/decode.js";
import {
  collecting,
  problemAt,
  type Source,
  validate,
  within,
} from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { rootAround } from "../platform/git/git.js";
import { folderOf, foldersAround } from "../platform/globs.js";
import { isRecord } from "../platform/json.js";
import { redact } from "../platform/redact.js";
import { quote, sameName, suggest } from "../platform/words.js";
import { type Outcome, type Tally, tally } from "../policy/scoring/outcome.js";

export interface CheckOptions {
  cwd?: string | undefined;
  /** Where to look for fixture folders. Default: everywhere under `cwd`. */
  dir?: string | undefined;
  entity?: string | undefined;
}

interface CheckedFile {
  entity: string;
  name: string;
  path: string;
  exists: boolean;
  pass: Outcome;
  reasons: readonly string[];
}

export interface FixtureReport extends Tally {
  /** Missing files come first. */
  files: CheckedFile[];
}

/** Reads a file by its path from the repository's root. Undefined if there is none. */
type FileReader = (path: string) => Promise<Buffer | undefined>;

export async function check(options: CheckOptions = {}): Promise<FixtureReport> {
  const cwd = realpathSync(cwdOf(options));
  const dir = attempt(() => realpathSync(resolve(cwd, options.dir ?? ".")));
  if (dir === undefined || !isFolder(dir)) {
    const message = "is not a folder. Name the one that holds the fixtures.";
    throw badInput([{ file: options.dir ?? ".", message }]);
  }
  const root = (await rootAround(dir)) ?? cwd;
  const paths = filesUnder(dir).map((path) => relative(root, path));
  if (!paths.some(isAssertionsFile)) {
    throw new HarnessError("BAD_INPUT", {
      message: `There is no *.assertions.json under ${options.dir ?? "this folder"}.`,
      hint: "Name the folder that holds the fixtures.",
    });
  }
  const read: FileReader = async (path) =>
    isFile(join(root, path)) ? readInput(join(root, path), path) : undefined;
  return checkFixtures(paths, read, options.entity);
}

/** Runs the fixtures that are among these files. */
export async function checkFixtures(
  paths: readonly string[],
  read: FileReader,
  entity?: string,
): Promise<FixtureReport> {
  const problems: Problem[] = entity === undefined ? overlookedFixtures(paths) : [];
  const assertions: (Assertion & { entity: string })[] = [];
  const known: string[] = [];
  for (const file of paths.filter(isAssertionsFile)) {
    await collecting(problems, async () => {
      const names = await readNames(dirname(file), read);
      known.push(...names);
      if (entity !== undefined && !names.some((name) => sameName(name, entity))) return;
      const source = parseSource(file, (await read(file)) ?? Buffer.alloc(0));
      for (const assertion of parseAssertions(source, problems)) {
        const message = schemaProblem(assertion.check.json_schema ?? true);
        if (message !== null) problems.push({ file, message });
        assertions.push({ ...assertion, entity: names[0] ?? "" });
      }
    });
  }
  if (problems.length > 0) throw badInput(problems);
  if (assertions.length === 0)
    throw badUsage(
      `No fixture is for the entity ${quote(entity ?? "")}.`,
      suggest(entity ?? "", unique(known)),
    );

  const work = [];
  for (const assertion of assertions) {
    const bytes = await read(assertion.check.path);
    work.push({ ...assertion, text: bytes === undefined ? null : fileText(bytes) });
  }
  const bounded = new Bounded();
  const texts = work.map(({ text, check }) => ({ text: text ?? "", checks: [check] }));
  hideCaught(texts, bounded);
  const findings = bounded.map(
    work,
    ({ check, text }) =>
      checkLocally(
        check,
        { ending: "answered", text: "", files: { [check.path]: text } },
        check.path,
      ),
    ({ check }) => unknown(`${check.path}: ${TIMED_OUT}`),
  );
  const files = work.map(({ entity, name, check: { path }, text }, at): CheckedFile => {
    const { score = null, notes: reasons = [] } = findings[at] ?? {};
    const pass = score === null ? null : score === 1;
    return { entity, name, path, exists: text !== null, pass, reasons };
  });
  files.sort((a, b) => Number(a.exists) - Number(b.exists));
  return redact({ ...tally(files.map(({ pass }) => pass)), files });
}

/** A fixture goes by its folder's name, and by the names in its meta.json. */
async function readNames(folder: string, read: FileReader): Promise<string[]> {
  const file = join(folder, "meta.json");
  const bytes = await read(file);
  const meta = bytes && parseSource(file, bytes).value;
  const given = isRecord(meta) ? [meta.entity, meta.kebab, meta.resource] : [];
  return [basename(folder), ...given.filter((name) => typeof name === "string")];
}

interface Assertion {
  name: string;
  check: Check & { path: string };
}

const NEARLY_ASSERTIONS = /(^|[/._-])assertions?\.(json[c5]?|ya?ml)(\.txt)?$/i;

export function isAssertionsFile(path: string): boolean {
  return /\.assertions\.(json|ya?ml)$/i.test(path);
}

/** What looks like a fixture, lies among real ones, and would be passed over in silence. */
function overlookedFixtures(paths: readonly string[]): Problem[] {
  const real = paths.filter(isAssertionsFile);
  const [folders, around] = [new Set(real.map(folderOf)), new Set(real.flatMap(foldersAround))];
  const metas = paths.filter((path) => /(^|\/)meta\.json$/.test(path));
  const shelfOf = (path: string): string => folderOf(folderOf(path));
  const shelves = new Set(real.map(shelfOf));
  const described = new Set(metas.filter((path) => folders.has(folderOf(path))).map(shelfOf));
  const misnamed = paths.filter(
    (path) => NEARLY_ASSERTIONS.test(path) && !isAssertionsFile(path) && shelves.has(shelfOf(path)),
  );
  const empty = metas.filter((path) => described.has(shelfOf(path)) && !around.has(folderOf(path)));
  const rename = "would not be run. Name it NAME.assertions.json.";
  const fill = "has no *.assertions.json beside it. Add one, or remove the folder.";
  return [
    ...misnamed.map((file) => ({ file, message: rename })),
    ...empty.map((file) => ({ file, message: fill })),
  ];
}

/** An assertions file holds checks on files, as a list or as a map by name. */
export function parseAssertions(file: Source, problems: Problem[]): Assertion[] {
  const holder = isRecord(file.value) && "files" in file.value ? within(file, ["files"]) : file;
  const entries = listEntries(holder, holder === file);
  if (entries.length === 0)
    problems.push(problemAt(holder, [], "asserts nothing. Add an entry with a `path`."));
  return entries.flatMap(([key, source]) => {
    const entry = isRecord(source.value) ? source.value : {};
    const { name = key, id: _id, description: _description, ...fields } = entry;
    // Generated fixtures often list every key, and leave the unused ones empty.
    const used = Object.entries(fields).filter(
      ([, value]) => !Array.isArray(value) || value.length > 0,
    );
    const check = validate(checkSchema, { ...source, value: Object.fromEntries(used) }, problems);
    if (check === undefined) return [];
    const { path } = check;
    const refuse = (message: string): void => void problems.push(problemAt(source, [], message));
    if (path === undefined) refuse("this entry has no `path`. Name the file that it is about.");
    for (const { key, reads, asks } of kindsIn(check))
      if (asks !== undefined || (reads !== "text" && reads !== "ending"))
        refuse(`\`${key}\` needs a harness. Move this check into a suite.`);
    return path === undefined ? [] : [{ name: String(name ?? path), check: { ...check, path } }];
  });
}

function listEntries(holder: Source, isTop: boolean): [string | undefined, Source][] {
  const { value } = holder;
  if (Array.isArray(value)) return value.map((_entry, at) => [undefined, within(holder, [at])]);
  if (!isRecord(value)) return [];
  if (typeof value.path === "string") return [[undefined, holder]];
  // At the top, plain text beside the entries only describes the file.
  const keys = Object.keys(value).filter((key) => !isTop || typeof value[key] === "object");
  return keys.map((key) => [key, within(holder, [key])]);
}
