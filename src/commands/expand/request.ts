// Drafts a request that was written out: a new suite or gate, or an amendment.

import { dirname, resolve } from "node:path";
import * as z from "zod";
import {
  type ExpansionRequest,
  type ExpansionType,
  filesSchema,
  parseRequest,
  retireSchema,
} from "../../domain/expansion.js";
import { FOLDERS, inHarness } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Suite } from "../../domain/suite.js";
import { badInput, type Problem } from "../../errors.js";
import { approverSchema, settingsSchema, WRAPPERS, type Wrapper } from "../../harness/load.js";
import { parseGate } from "../../harness/parse-gate.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "../../harness/parse-suite.js";
import { placesFor } from "../../harness/resources.js";
import { cwdOf } from "../../measure/options.js";
import { readInput } from "../../platform/files.js";
import { list, object } from "../../platform/formats/fields.js";
import {
  parseWith,
  problemAt,
  type Source,
  valueSource,
  within,
} from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import { isRecord } from "../../platform/json.js";
import { quote, suggest } from "../../platform/words.js";
import type { Project } from "../project/project.js";
import { retire } from "./cases.js";
import { addTo, asYaml, Draft, refuseAt, type Written } from "./draft.js";
import { bringFile, bringNamed, findNamed, readNamed } from "./named-files.js";
import { addApprover } from "./settings.js";

/** What goes under `expansion_request:` in a file. */
export interface ExpansionInput {
  type: ExpansionType;
  justification: string;
  [key: string]: unknown;
}

export async function draftRequest(
  project: Project,
  current: Loaded,
  input: string | ExpansionInput,
): Promise<Draft> {
  const isFile = typeof input === "string";
  const path = resolve(cwdOf(project.options), isFile ? input : "");
  const request = parseRequest(
    isFile ? parseSource(input, readInput(path, input)) : valueSource("the request", input),
  );
  const draft = new Draft(project, current, request);
  if (isFile) draft.lookIn.unshift(dirname(path));
  const { type, retire, files, proposed_addition: addition } = request;
  if (type !== "amendment" && retire !== undefined)
    draft.conflicts.push("it retires a test, which only an amendment may do");
  await draftFiles(draft, files);

  let source = within(request.source, ["proposed_addition"]);
  const named =
    typeof addition === "string" && (await readNamed(draft, addition, "proposed_addition"));
  if (named) {
    draft.lookIn.unshift(dirname(named.path));
    source = parseSource(String(addition), named.bytes);
  }
  if (type === "amendment") await draftAmendment(draft, source);
  else await draftAddition(draft, source, named ? named.bytes : undefined);
  return draft;
}

async function draftFiles(draft: Draft, files: ExpansionRequest["files"]): Promise<void> {
  for (const [path, content] of Object.entries(files ?? {})) {
    const written = isRecord(content)
      ? (await readNamed(draft, content.from, "files")).bytes
      : content;
    const bytes = written === null ? null : Buffer.from(written);
    draft.files.set(path, bytes);
    if (path === draft.harness.settingsFile && bytes !== null)
      draft.settings = draft.readSettings(bytes);
  }
}

const { version: _version, ...amendable } = settingsSchema.shape;
const anything = z.unknown().optional();

/** Each setting that is given replaces the old one whole, and null removes it. */
const amendmentSchema = object({
  ...Object.fromEntries(Object.entries(amendable).map(([key, schema]) => [key, schema.nullish()])),
  add_approvers: list(approverSchema).optional(),
  retire: retireSchema.optional(),
  files: filesSchema.optional(),
  version: anything,
  benchmark: anything,
  regression_suite: anything,
  gate: anything,
});

async function draftAmendment(draft: Draft, addition: Source): Promise<void> {
  const { harness: nested, ...flat } = isRecord(addition.value) ? addition.value : {};
  const written = { ...flat, ...(isRecord(nested) ? nested : {}) };
  const source = {
    ...(nested === undefined ? addition : within(addition, ["harness"])),
    value: written,
  };
  const { add_approvers = [], retire: wrong = [], files } = parseWith(amendmentSchema, source);
  await draftFiles(draft, files);
  for (const [key, value] of Object.entries(written).filter(([key]) => key in amendable)) {
    if (value === null) delete draft.settings[key];
    else draft.settings[key] = structuredClone(value);
  }
  for (const person of add_approvers) addApprover(draft, person);
  for (const each of [...wrong, ...(draft.request.retire ?? [])])
    retire(draft, each.case, each.suite, each.reason);
  if (Object.keys(written).some((key) => key in WRAPPERS)) await draftAddition(draft, source);
}

const FITTING: Record<ExpansionType, readonly Wrapper[]> = {
  new_benchmark: ["benchmark"],
  new_regression: ["regression_suite"],
  new_gate: ["gate"],
  new_version: ["benchmark", "regression_suite"],
  amendment: ["benchmark", "regression_suite", "gate"],
};

async function draftAddition(draft: Draft, addition: Source, verbatim?: Buffer): Promise<void> {
  const { type } = draft.request;
  const { wrapper, source } = unwrapAddition(addition, type);
  const bytes =
    source === addition || verbatim === undefined ? asYaml({ [wrapper]: source.value }) : verbatim;
  const problems: Problem[] = [];
  const parsed =
    wrapper === "gate"
      ? parseGate(source, problems)
      : await readSuite(draft, WRAPPERS[wrapper], source, problems);
  if (parsed === undefined || problems.length > 0) throw badInput(problems);

  const peers = wrapper === "gate" ? draft.harness.gates : [...draft.harness.suites.values()];
  const namesake = peers.find(({ id }) => id.toLowerCase() === parsed.id.toLowerCase());
  if (namesake !== undefined && type !== "amendment")
    draft.conflicts.push(`it reuses the id ${namesake.id}`);
  // A namesake is drafted over the old file, so that the refusal can say what it would lower.
  const stem = inHarness(draft.harness.dir, `${FOLDERS[WRAPPERS[wrapper]]}/${parsed.id}`);
  const file = namesake?.file ?? (await draft.freePath(stem, ".yaml"));
  draft.files.set(file, bytes);
  if (!("cases" in parsed)) return;
  const { tasks_file, tests_file } = source.value as Written;
  const casesFile = tasks_file ?? tests_file;
  if (casesFile !== undefined) await bringFile(draft, file, String(casesFile));
  await bringNamed(draft, file, parsed.cases);
  if (namesake === undefined) bind(draft, parsed, source);
}

function unwrapAddition(
  addition: Source,
  type: ExpansionType,
): { wrapper: Wrapper; source: Source } {
  const { value } = addition;
  const fitting = FITTING[type];
  if (!isRecord(value)) {
    const wanted = `a \`${fitting[0]}\`, or the path of its file`;
    throw refuseAt(addition, [], `a ${type} request needs \`proposed_addition\`: ${wanted}.`);
  }
  const [wrapper, ...others] = Object.keys(value).filter(
    (key) => key !== "$schema" && (type !== "amendment" || key in WRAPPERS),
  );
  if (wrapper === undefined || !(wrapper in WRAPPERS)) {
    const hasTests = type === "new_version" && ("tests" in value || "tests_file" in value);
    return { wrapper: hasTests ? "regression_suite" : (fitting[0] as Wrapper), source: addition };
  }
  if (others.length > 0) {
    const message = "a request adds one suite or gate. Make a second request for this.";
    throw refuseAt(addition, others.slice(0, 1), message);
  }
  if (!fitting.includes(wrapper as Wrapper)) {
    const message = `a ${type} request cannot add a \`${wrapper}\`. Change its \`type\`.`;
    throw refuseAt(addition, [wrapper], message);
  }
  return { wrapper: wrapper as Wrapper, source: within(addition, [wrapper]) };
}

/** Parses the suite where it was written, so that problems point into the request. */
async function readSuite(
  draft: Draft,
  kind: Suite["kind"],
  source: Source,
  problems: Problem[],
): Promise<Suite | undefined> {
  const head = parseSuiteHead(kind, source, problems);
  const { casesFile } = head;
  if (casesFile === undefined) return parseSuite(head, [], problems)?.suite;
  const home = inHarness(draft.harness.dir, `${FOLDERS[kind]}/suite.yaml`);
  const places = placesFor(casesFile, home, draft.harness.dir);
  const given = places.map((path) => draft.files.get(path)).find(Boolean);
  const bytes =
    given ??
    (await findNamed(draft, casesFile))?.bytes ??
    (await Promise.all(places.map((path) => draft.base.read(path)))).find(Boolean);
  if (bytes !== undefined)
    return parseSuite(head, parseCaseRows(casesFile, bytes), problems)?.suite;
  problems.push(
    problemAt(source, [], `${casesFile} was not found beside the request, nor in the harness.`),
  );
  return undefined;
}

function bind(draft: Draft, suite: Suite, source: Source): void {
  const { harness, request } = draft;
  const names = harness.targets.map(({ name }) => name);
  if (request.type === "new_version" && !harness.suites.has(suite.supersedes ?? "")) {
    const advice = suggest(suite.supersedes ?? suite.id, [...harness.suites.keys()]);
    const message = `a new version names the suite that it \`supersedes\`. ${advice}`;
    throw refuseAt(source, ["supersedes"], message);
  }
  const inherited = harness.targets
    .filter(({ suites }) => suites.some(({ id }) => id === suite.supersedes))
    .map(({ name }) => ({ name }));
  const wanted =
    request.applies_to ?? (inherited.length > 0 ? [] : names.map((name) => ({ name })));
  for (const target of [...inherited, ...wanted]) {
    const { name } = target;
    const [isKnown, isNew] = [names.includes(name), Object.keys(target).length > 1];
    if (!isKnown && !isNew) {
      const message = `there is no target ${quote(name)}. ${suggest(name, names)} A new one needs \`match\`.`;
      throw draft.refusal(message, "applies_to");
    }
    if (isKnown && isNew) draft.conflicts.push(`it reuses the name of the target ${name}`);
    if (!isKnown) addTo(draft.settings, "targets", { ...target });
    draft.bindSuite(name, suite);
  }
}
