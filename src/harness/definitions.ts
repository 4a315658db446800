// Finds and parses the suites and gates in a harness's folders.

import type { Gate } from "../domain/gate.js";
import { copyPath, FOLDERS, inHarness } from "../domain/harness.js";
import type { Suite } from "../domain/suite.js";
import { badInput, type Problem } from "../errors.js";
import { isRecord } from "../platform/digest.js";
import { asText } from "../platform/formats/decode.js";
import { READER, type Reader } from "../platform/formats/rows.js";
import { problemAt, type Source, within } from "../platform/formats/source.js";
import { collecting } from "../platform/formats/validate.js";
import { isRegular } from "../platform/git/change.js";
import { isUnder } from "../platform/globs.js";
import { quote, suggest } from "../platform/words.js";
import { type Readers, renderCopy } from "./copies.js";
import { parseGate } from "./parse-gate.js";
import { parseCaseRows, parseSuite, parseSuiteHead, type SuiteHead } from "./parse-suite.js";
import { findResource, notFound, resolveResources, type Search } from "./resources.js";

/** The key that each kind of file starts with. */
export const WRAPPERS = {
  benchmark: "benchmark",
  regression_suite: "regression",
  gate: "gate",
} as const;
export type Wrapper = keyof typeof WRAPPERS;

const DEFINITION =
  /^["']?(benchmark|regression_suite|gate)["']?[ \t]*:|^\s*\{\s*("\$schema"\s*:\s*"[^"]*",\s*)?["']?(benchmark|regression_suite|gate)["']?\s*:/m;

/** A harness while it is being read. */
export interface Loading extends Search {
  readers: Readers;
  suites: Map<string, Suite>;
  /** Every suite that has an id, also those with problems of their own. */
  kinds: Map<string, Suite["kind"]>;
  gates: Gate[];
  /** Files that hold cases or gates. No script or judge is given them. */
  questions: Set<string>;
  /** The JSON copy of each suite that was read from its YAML. */
  copies: Map<string, Buffer>;
}

/** Returns what is wrong with each YAML file that defines nothing, unless it is used as data. */
export async function loadDefinitions(loading: Loading): Promise<Problem[]> {
  const { snapshot, dir, problems } = loading;
  const files = await snapshot.list(Object.values(FOLDERS).map((folder) => inHarness(dir, folder)));
  const documents = [...files]
    .filter(([path, entry]) => /\.(ya?ml|json)$/i.test(path) && isRegular(entry))
    .map(async ([path, { oid }]) => [path, await snapshot.objects.read(oid)] as const);
  const owners = new Map<string, string>();
  const strays: Problem[] = [];
  for (const [file, bytes] of await Promise.all(documents)) {
    // A gate in the wrong encoding must be refused, not passed over, so its ASCII is looked at.
    const text = asText(bytes) ?? bytes.toString("latin1").replace(/[^\t-~]/g, "");
    if (!DEFINITION.test(text)) {
      if (!/\.json$/i.test(file)) strays.push(strayProblem(file, text));
      continue;
    }
    loading.questions.add(file).add(copyPath(file));
    await collecting(problems, async () => {
      const reader = loading.readers(file, bytes);
      const whole = reader.document(file, bytes);
      const wrapper = findWrapper(whole, dir, problems);
      const source = within(whole, [wrapper]);
      const id = isRecord(source.value) ? String(source.value.id).trim() : "";
      const key = `${wrapper === "gate"} ${id.toLowerCase()}`;
      const message = `the id ${quote(id)} is already used by ${owners.get(key)}. Choose another.`;
      if (owners.has(key)) problems.push(problemAt(source, ["id"], message));
      owners.set(key, file);
      if (wrapper === "gate")
        return loading.gates.push(...[parseGate(source, problems) ?? []].flat());
      loading.kinds.set(id, WRAPPERS[wrapper]);
      return loadSuite(loading, parseSuiteHead(WRAPPERS[wrapper], source, problems), whole, reader);
    });
  }
  return strays;
}

function findWrapper(file: Source, dir: string, problems: Problem[]): Wrapper {
  const keys = isRecord(file.value) ? Object.keys(file.value) : [];
  const wrapper = (keys.find((key) => key in WRAPPERS) ?? "benchmark") as Wrapper;
  for (const key of keys.filter((other) => other !== wrapper && other !== "$schema")) {
    const advice =
      key in WRAPPERS
        ? "Keep one suite or gate per file."
        : `Indent it under \`${wrapper}:\`, or remove it.`;
    problems.push(problemAt(file, [key], `unknown key ${quote(key)} at the top. ${advice}`));
  }
  const folder = inHarness(dir, FOLDERS[WRAPPERS[wrapper]]);
  const message = `a \`${wrapper}\` belongs in ${folder}/. Move the file there.`;
  if (!isUnder(file.file, folder)) problems.push(problemAt(file, [wrapper], message));
  return wrapper;
}

function strayProblem(file: string, text: string): Problem {
  const key = /^([\w-]+):/m.exec(text)?.[1];
  const advice =
    key === undefined
      ? "Start it with `benchmark:`, `regression_suite:` or `gate:`."
      : `It starts with ${quote(key)}. ${suggest(key, Object.keys(WRAPPERS))}`;
  const message = `is neither a suite nor a gate, and no suite names it. ${advice}`;
  return { file, line: 1, message };
}

async function loadSuite(
  loading: Loading,
  head: SuiteHead,
  whole: Source,
  reader: Reader,
): Promise<void> {
  const { snapshot, problems } = loading;
  const { kind, source, casesFile: name } = head;
  const path = name && (await findResource(loading, source.file, name));
  if (name && !path) {
    const key = kind === "benchmark" ? "tasks_file" : "tests_file";
    throw badInput([problemAt(source, [key], notFound(name, source.file))]);
  }
  if (path) loading.questions.add(path);
  const rows = path ? parseCaseRows(path, (await snapshot.read(path)) as Buffer, reader) : [];
  const parsed = parseSuite(head, rows, problems);
  if (parsed === undefined) return;
  const resources = await resolveResources(loading, parsed.suite, parsed.sources);
  loading.suites.set(parsed.suite.id, { ...parsed.suite, resources });
  if (reader === READER) loading.copies.set(copyPath(source.file), renderCopy(whole, path, rows));
}
