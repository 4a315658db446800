// Finds the files, folders and scripts that a suite names, so that they are frozen with it.
import { posix } from "node:path";
import { type Case, checksIn, type Suite } from "../domain/suite.js";
import type { Problem } from "../errors.js";
import { schemaProblem } from "../measure/checks/kinds/formats.js";
import { commandWordsOf } from "../measure/checks/kinds.js";
import { besideSuite, inWorkspace, programsOf, scriptOf } from "../measure/request.js";
import { unique } from "../platform/collections.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { type Entry, isRegular, MODES } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { folderOf, isUnder } from "../platform/globs.js";
import { quote } from "../platform/words.js";
import type { CaseSources } from "./parse-suite.js";

/** A word of a command that can only be meant as a script in the repository. */
const SCRIPT_WORD = /^\.\/\S+$|^[\w@.-][\w@./ -]*\.([cm]?[jt]s|py|sh|bash|rb|pl)$/;

export interface Search {
  snapshot: Snapshot;
  dir: string;
  /** Files and folders that the suites name, and the places that were looked in first. */
  resources: Set<string>;
  /** The folders among those. */
  folders: Set<string>;
  problems: Problem[];
}

/** Finds the files and scripts that cases name, and makes sure that their schemas compile. */
export async function resolveResources(
  search: Search,
  suite: Suite,
  sources: CaseSources,
): Promise<Map<string, string>> {
  const wanted = new Map<string, { id: string; isRequired: boolean }>();
  const flawed = new Map<string, string>();
  for (const { id, files } of suite.cases)
    for (const name of files) wanted.set(name, { id, isRequired: true });
  for (const [check, { id }] of checksIn(suite)) {
    for (const word of commandWordsOf(check))
      if (!wanted.has(word)) wanted.set(word, { id, isRequired: SCRIPT_WORD.test(word) });
    const problem = check.json_schema === undefined ? null : schemaProblem(check.json_schema);
    if (problem !== null && !flawed.has(problem)) flawed.set(problem, id);
  }
  const resources = new Map<string, string>();
  for (const [name, { id, isRequired }] of wanted) {
    const path = await findResource(search, suite.file, name);
    if (path !== undefined) resources.set(name, path);
    else if (isRequired) flawed.set(notFound(name, suite.file), id);
  }
  for (const testCase of suite.cases) {
    if (testCase.workspace === undefined && programsOf(testCase).length === 0) continue;
    const problem = await resolveWorkspace(search, suite, testCase, resources);
    if (problem !== undefined && !flawed.has(problem)) flawed.set(problem, testCase.id);
  }
  for (const [message, id] of flawed)
    search.problems.push(problemAt(sources.get(id) as Source, [], message));
  return resources;
}

/** Adds a case's workspace and the files of its programs to `resources`, or says what is wrong. */
async function resolveWorkspace(
  search: Search,
  suite: Suite,
  testCase: Case,
  resources: Map<string, string>,
): Promise<string | undefined> {
  const { snapshot, dir } = search;
  const add = async (name: string, path: string): Promise<void> => {
    if (resources.get(name) === path) return;
    resources.set(name, path);
    search.resources.add(path);
    if (isRegular(await snapshot.entry(path))) return;
    search.folders.add(path);
    for (const file of (await snapshot.list([path])).keys()) {
      resources.set(posix.join(name, file.slice(path.length)), file);
      search.resources.add(file);
    }
  };
  const { workspace } = testCase;
  if (workspace !== undefined) {
    const path = await findResource(search, suite.file, workspace, isFolder);
    if (path === undefined) return `the folder ${notFound(workspace, suite.file)}`;
    if (isUnder(suite.file, path) || isUnder(dir, path))
      return `the workspace ${quote(workspace)} holds the suite itself. Give it a folder of its own.`;
    await add(workspace, path);
  }
  for (const argv of programsOf(testCase)) {
    const script = scriptOf(argv);
    if (script !== undefined && !resources.has(inWorkspace(testCase, script) ?? script)) {
      const path = await findResource(search, suite.file, script);
      if (path === undefined)
        return `${notFound(script, suite.file)} To run a file that the subject writes, call it from a frozen script.`;
      resources.set(script, path);
    }
    for (const word of argv.slice(1).filter((each) => each !== script)) {
      const path = besideSuite(suite, testCase, word);
      if (path !== undefined && (await snapshot.entry(path)) !== undefined) await add(word, path);
    }
  }
  return undefined;
}

function isFolder(entry: Entry | undefined): boolean {
  return entry?.mode === MODES.folder;
}

/** Where a name may be: beside the suite, in the harness's folder, or at the repository's root. */
export function placesFor(name: string, suiteFile: string, dir: string): string[] {
  const places = unique([folderOf(suiteFile), dir, ""]).map((folder) =>
    posix.join(folder, name).replace(/\/$/, ""),
  );
  return name.startsWith("/") ? [] : places.filter((path) => !path.startsWith(".."));
}

export async function findResource(
  { snapshot, dir, resources }: Search,
  suiteFile: string,
  name: string,
  isWanted: (entry: Entry | undefined) => boolean = isRegular,
): Promise<string | undefined> {
  const places = placesFor(name, suiteFile, dir);
  for (const [index, path] of places.entries()) {
    if (!isWanted(await snapshot.entry(path))) continue;
    // The earlier places are frozen too, or a new file there would take this one's part.
    for (const place of places.slice(0, index + 1)) resources.add(place);
    return path;
  }
  return undefined;
}

export function notFound(name: string, suiteFile: string): string {
  return `${quote(name)} was not found in ${folderOf(suiteFile)}/ or above it. Check the name, and that git does not ignore the file.`;
}
