// Which frozen files belong to a case's programs: `setup`, MCP servers and `run` checks.
import { posix } from "node:path";
import { type Case, runCommandsOf, type Suite } from "../domain/suite.js";
import { folderOf } from "../platform/globs.js";

const INTERPRETER = /^(sh|bash|dash|zsh|node|python[\d.]*|ruby|perl)$/;

export function programsOf(testCase: Case): (readonly string[])[] {
  const { setup, servers = {} } = testCase;
  return [...(setup ? [setup] : []), ...Object.values(servers), ...runCommandsOf(testCase)];
}

/** The word that names the script itself, which must be frozen. */
export function scriptOf([program = "", first]: readonly string[]): string | undefined {
  const script = INTERPRETER.test(posix.basename(program)) ? first : undefined;
  if (script !== undefined) return /^[-/]/.test(script) ? undefined : script;
  return program.includes("/") && !program.startsWith("/") ? program : undefined;
}

/** The name that a file of a case's workspace has among its suite's resources. */
export function inWorkspace({ workspace }: Case, word: string): string | undefined {
  return workspace === undefined ? undefined : posix.join(workspace, word);
}

/**
 * Where a word other than the script would have to be, to count as the program's own file. It is
 * only looked for beside the suite: in `test -f README.md`, the file is the subject's work.
 */
export function besideSuite({ file }: Suite, testCase: Case, word: string): string | undefined {
  const path = posix.join(folderOf(file), word).replace(/\/$/, "");
  const isInside = !word.startsWith("/") && path.startsWith(`${folderOf(file)}/`);
  return isInside && !testCase.files.includes(posix.normalize(word)) ? path : undefined;
}

/** The repository path of a word that names one of the program's own files. */
export function ownFile(
  suite: Suite,
  testCase: Case,
  argv: readonly string[],
  word: string,
): string | undefined {
  const path = suite.resources.get(word);
  if (word === scriptOf(argv))
    return suite.resources.get(inWorkspace(testCase, word) ?? word) ?? path;
  return path === besideSuite(suite, testCase, word) ? path : undefined;
}
