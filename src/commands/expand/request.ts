// Drafts a new suite or gate: its file, the files that it names, and its place in harness.yaml.

import type { ExpansionType } from "../../domain/expansion.js";
import { FOLDERS, inHarness } from "../../domain/harness.js";
import type { Suite } from "../../domain/suite.js";
import { badInput, type Problem } from "../../errors.js";
import { WRAPPERS, type Wrapper } from "../../harness/definitions.js";
import { parseGate } from "../../harness/parse-gate.js";
import { parseCaseRows, parseSuite, parseSuiteHead } from "../../harness/parse-suite.js";
import { placesFor } from "../../harness/resources.js";
import { isRecord } from "../../platform/digest.js";
import { problemAt, type Source, within } from "../../platform/formats/source.js";
import { quote, suggest } from "../../platform/words.js";
import {
  addTo,
  asYaml,
  type Draft,
  freePath,
  refuseAt,
  refuseRequest,
  writtenTargets,
} from "./draft.js";
import { bringFile, bringNamed, findNamed } from "./named-files.js";

const FITTING: Record<ExpansionType, readonly Wrapper[]> = {
  new_benchmark: ["benchmark"],
  new_regression: ["regression_suite"],
  new_gate: ["gate"],
  new_version: ["benchmark", "regression_suite"],
  amendment: ["benchmark", "regression_suite", "gate"],
};

export async function draftAddition(
  draft: Draft,
  addition: Source,
  verbatim?: Buffer,
): Promise<void> {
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
  const file = namesake?.file ?? (await freePath(draft, stem, ".yaml"));
  draft.files.set(file, bytes);
  if (!("cases" in parsed)) return;
  const { tasks_file, tests_file } = source.value as Record<string, unknown>;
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

export function bindSuite(draft: Draft, name: string, { kind, id }: Suite): void {
  const target = writtenTargets(draft).find((each) => each.name === name);
  if (target !== undefined) addTo(target, FOLDERS[kind], id);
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
      throw refuseRequest(draft, message, "applies_to");
    }
    if (isKnown && isNew) draft.conflicts.push(`it reuses the name of the target ${name}`);
    if (!isKnown) addTo(draft.settings, "targets", { ...target });
    bindSuite(draft, name, suite);
  }
}
