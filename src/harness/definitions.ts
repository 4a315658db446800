// Finds and parses the suites and gates in a harness's folders.

import { getHeapStatistics } from "node:v8";
import type { Gate } from "../domain/gate.js";
import { FOLDERS, inHarness } from "../domain/harness.js";
import type { Suite } from "../domain/suite.js";
import { badInput, HarnessError, type Problem } from "../errors.js";
import { isRecord } from "../platform/digest.js";
import { asText } from "../platform/formats/decode.js";
import { valuesIn } from "../platform/formats/large-yaml.js";
import { parseSource, problemAt, within } from "../platform/formats/source.js";
import type { Source } from "../platform/formats/typed-text.js";
import { isRegular } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { isUnder } from "../platform/globs.js";
import { MIB, mebibytes } from "../platform/limits.js";
import { quote, suggest } from "../platform/words.js";
import { parseGate } from "./parse-gate.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "./parse-suite.js";
import { findResource, notFound, resolveResources, type Search } from "./resources.js";

/** Measured on suites of short cases, where reading the file is the peak. */
const HEAP_BYTES_PER_VALUE = 400;

/** Node cannot recover from a full heap, so a YAML file that would fill it is refused unread. */
export function assertHeapHolds(file: string, bytes: Buffer): void {
  if (bytes.length < MIB || !/\.ya?ml$/i.test(file)) return;
  const needed = valuesIn(bytes.toString("latin1")) * HEAP_BYTES_PER_VALUE;
  const heap = getHeapStatistics().heap_size_limit;
  if (needed <= heap) return;
  const message = `needs about ${mebibytes(needed)} of memory as YAML, and Node's heap has ${mebibytes(heap)}. Move its cases to a JSON Lines file, or raise --max-old-space-size in NODE_OPTIONS.`;
  throw badInput([{ file, message }]);
}

/** The key that each kind of file starts with. */
export const WRAPPERS = {
  benchmark: "benchmark",
  regression_suite: "regression",
  gate: "gate",
} as const;
export type Wrapper = keyof typeof WRAPPERS;

const DEFINITION =
  /^["']?(benchmark|regression_suite|gate)["']?[ \t]*:|^\s*\{\s*("\$schema"\s*:\s*"[^"]*",\s*)?["']?(benchmark|regression_suite|gate)["']?\s*:/m;

export interface Definitions {
  suites: Map<string, Suite>;
  kinds: Map<string, Suite["kind"]>;
  gates: Gate[];
  /** Files and folders that the suites name, and the places that were looked in first. */
  resources: Set<string>;
  /** The folders among those. */
  folders: Set<string>;
  /** Files that hold cases or gates. No script or judge is given them. */
  questions: Set<string>;
  /** YAML files that define nothing, with what is wrong if nothing uses them as data either. */
  strays: Problem[];
}

/** Runs `parse`, and adds the problems of a file that cannot be read at all to the others. */
export async function collecting<T>(
  problems: Problem[],
  parse: () => T | Promise<T>,
): Promise<T | undefined> {
  try {
    return await parse();
  } catch (error) {
    if (!(error instanceof HarnessError) || error.problems.length === 0) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}

export async function loadDefinitions(
  snapshot: Snapshot,
  dir: string,
  problems: Problem[],
): Promise<Definitions> {
  const found: Definitions = {
    suites: new Map(),
    kinds: new Map(),
    gates: [],
    resources: new Set(),
    folders: new Set(),
    questions: new Set(),
    strays: [],
  };
  const files = await snapshot.list(Object.values(FOLDERS).map((folder) => inHarness(dir, folder)));
  const texts = [...files].filter(
    ([path, entry]) => /\.(ya?ml|json)$/i.test(path) && isRegular(entry),
  );
  const owners = new Map<string, string>();
  for (const [file, bytes] of await Promise.all(
    texts.map(async ([path, { oid }]) => [path, await snapshot.objects.read(oid)] as const),
  )) {
    if (!DEFINITION.test(asText(bytes) ?? bytes.toString("latin1"))) {
      if (!/\.json$/i.test(file)) found.strays.push(strayProblem(file, bytes));
      continue;
    }
    found.questions.add(file);
    await collecting(problems, async () => {
      assertHeapHolds(file, bytes);
      const { wrapper, source } = unwrap(parseSource(file, bytes), dir, problems);
      const id = isRecord(source.value) ? String(source.value.id).trim() : "";
      const twin = owners.get(`${wrapper === "gate"} ${id.toLowerCase()}`);
      if (twin !== undefined)
        problems.push(
          problemAt(
            source,
            ["id"],
            `the id ${quote(id)} is already used by ${twin}. Choose another.`,
          ),
        );
      owners.set(`${wrapper === "gate"} ${id.toLowerCase()}`, file);
      if (wrapper === "gate") found.gates.push(...[parseGate(source, problems) ?? []].flat());
      else await loadSuite({ snapshot, dir, found, problems }, WRAPPERS[wrapper], id, source);
    });
  }
  return found;
}

function unwrap(
  file: Source,
  dir: string,
  problems: Problem[],
): { wrapper: Wrapper; source: Source } {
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
  if (!isUnder(file.file, folder))
    problems.push(
      problemAt(file, [wrapper], `a \`${wrapper}\` belongs in ${folder}/. Move the file there.`),
    );
  return { wrapper, source: within(file, [wrapper]) };
}

function strayProblem(file: string, bytes: Buffer): Problem {
  const key = /^([\w-]+):/m.exec(asText(bytes) ?? "")?.[1];
  const advice =
    key === undefined
      ? "Start it with `benchmark:`, `regression_suite:` or `gate:`."
      : `It starts with ${quote(key)}. ${suggest(key, Object.keys(WRAPPERS))}`;
  return {
    file,
    line: 1,
    message: `is neither a suite nor a gate, and no suite names it. ${advice}`,
  };
}

interface Loading extends Search {
  found: Definitions;
}

async function loadSuite(
  loading: Loading,
  kind: Suite["kind"],
  id: string,
  source: Source,
): Promise<void> {
  const { snapshot, found, problems } = loading;
  found.kinds.set(id, kind);
  const head = parseSuiteHead(kind, source, problems);
  let rows: Source[] = [];
  if (head.casesFile !== undefined) {
    const path = await findResource(loading, source.file, head.casesFile);
    if (path === undefined) {
      problems.push(
        problemAt(
          source,
          [kind === "benchmark" ? "tasks_file" : "tests_file"],
          notFound(head.casesFile, source.file),
        ),
      );
      return;
    }
    found.questions.add(path);
    const bytes = (await snapshot.read(path)) as Buffer;
    assertHeapHolds(path, bytes);
    rows = parseCaseRows(path, bytes);
  }
  const parsed = parseSuite(head, rows, problems);
  if (parsed !== undefined)
    found.suites.set(parsed.suite.id, {
      ...parsed.suite,
      resources: await resolveResources(loading, parsed.suite, parsed.sources),
    });
}
