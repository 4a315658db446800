// How today's base fares under the harness that a request asks for. It informs, and decides nothing.

import type { Target } from "../../domain/harness.js";
import { copyPath, holdoutPaths, suitePaths } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { RunnerConfig } from "../../domain/settings.js";
import { isInstant } from "../../domain/settings.js";
import type { Suite } from "../../domain/suite.js";
import { checksOf } from "../../domain/suite.js";
import { HarnessError } from "../../errors.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-agreement.js";
import { judgeExamplesOf } from "../../harness/judge-examples.js";
import { readFiles } from "../../ledger/archive/records.js";
import { commandWordsOf } from "../../measure/checks/kinds.js";
import type { RunOptions } from "../../measure/options.js";
import { practise, sidesIn } from "../../measure/practice.js";
import { programsOf } from "../../measure/programs.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { canonicalJson } from "../../platform/digest.js";
import { shellWord } from "../../platform/escape.js";
import { editsOf, type Snapshot } from "../../platform/git/snapshot.js";
import { someOf, unique } from "../../platform/words.js";
import { plainSituation } from "../../policy/rules.js";
import { describeAgreement, type JudgeExample } from "../../policy/scoring/agreement.js";
import { summarise } from "../../policy/summarise.js";
import { scoreSubjects } from "../../policy/test-status.js";
import type { Side } from "../../subjects/side.js";
import { loadFrozen, loadHarness } from "../project/harness.js";
import { readArchive } from "../project/lineage.js";
import { findReview } from "../project/lookup.js";
import { withProject } from "../project/open.js";

type Preview = ReturnType<typeof summarise> & { notes: string[] };

interface Request {
  current: Loaded;
  next: Loaded;
  /** The base as the request would leave it. */
  snapshot: Snapshot;
}

export function noPreview(...notes: string[]): Preview {
  return { ...summarise([]), notes };
}

/** The preview that comes with a request. Whatever keeps it from running is only a note. */
export async function previewIfAllowed(
  request: Request,
  options: RunOptions & { isApprover?: boolean | undefined },
): Promise<Preview> {
  const sides = await sidesToTry(request);
  if (sides.length === 0) return noPreview();
  const risks = findRisks(request, sides);
  if (risks.length > 0 || (!options.isApprover && needsApprover(request, sides))) {
    return noPreview(
      "Today's base was not tried, because that would run something that nobody has approved yet. An approver can ask for it with `frostgate preview`.",
      ...risks.map(({ text }) => text),
    );
  }
  return run(request, sides, options).catch((error: unknown) => {
    if (!(error instanceof HarnessError)) throw error;
    const agree = error.code === "PAID_CALLS" && !options.all ? " That takes --all." : "";
    return noPreview(`Today's base was not tried. ${error.message}${agree}`);
  });
}

/** Runs what a request in the archive brings along, so the caller must have checked an approver's key. */
export function previewRequest(
  id: string,
  options: RunOptions & { allow?: readonly string[] | undefined },
): Promise<Preview & { id: string }> {
  return withProject(options, async (project) => {
    const { base, dir, lock, archive } = project;
    const review = await readArchive(project, ({ state }) => findReview(state, id));
    if (review.type !== "expansion" || review.verdict === "REJECT" || review.lock !== lock.digest) {
      throw new HarnessError("USAGE", {
        message: `${review.id} is not a request that could change the current harness, so there is nothing to preview.`,
        hint: `\`frostgate show ${review.id}\` gives its results.`,
      });
    }
    const changes = readFiles(archive.evidence, review.evidence.change, base.snapshot.objects);
    const snapshot = await base.snapshot.with(editsOf(changes));
    const current = await loadFrozen(base.snapshot, dir, lock);
    const request = { current, next: await loadHarness(snapshot, dir), snapshot };
    const sides = await sidesToTry(request);
    assertAllowed(review.id, sides.length === 0 ? [] : findRisks(request, sides), options.allow);
    const preview =
      sides.length === 0
        ? noPreview("It changes nothing about how the base is measured, so nothing was run.")
        : await run(request, sides, options);
    return { ...preview, id: review.id };
  });
}

/** Every suite where a target is measured in a new way, and elsewhere only the new suites. */
function sidesToTry(request: Request): Promise<Side[]> {
  return sidesIn(request.next.harness, request.snapshot, (target) => {
    const old = request.current.harness.targets.find(({ name }) => name === target.name);
    const isAsBefore = old !== undefined && sameRunner(old, target) && sameTools(request);
    return target.suites.filter(
      ({ id }) => !isAsBefore || !old.suites.some((suite) => suite.id === id),
    );
  });
}

function sameRunner(a: Target, b: Target): boolean {
  return canonicalJson(a.runner) === canonicalJson(b.runner);
}

/** Whether the judge, the limits on a run and every frozen script are those that were approved. */
function sameTools(request: Request): boolean {
  const [before, after] = [request.current, request.next].map(({ harness }) => {
    const { judge, sandbox, max_cost, check_resources } = harness.settings;
    return canonicalJson({ judge, sandbox, max_cost, check_resources });
  });
  return before === after && sameFiles(request);
}

/** New suites and their files aside. No runner or script is given the settings or a gate. */
function sameFiles({ current, next }: Request): boolean {
  const { settingsFile, gates, scripts } = next.harness;
  const unread = [settingsFile, ...gates.map(({ file }) => file)];
  return [...next.frozen].every(([path, { oid }]) => {
    const old = current.frozen.get(path);
    if (old !== undefined) return old.oid === oid || unread.includes(path);
    return !scripts.has(path) && !next.harness.protected.matches(path);
  });
}

/** Another model or judge may cost more, and new checks on a holdout's cases would give them away. */
function needsApprover(request: Request, sides: readonly Side[]): boolean {
  const { harness } = request.current;
  const secret = new Set(holdoutPaths(harness));
  const isUsual = ({ target }: Side): boolean =>
    (isInstant(target.traits) || harness.targets.some((old) => sameRunner(old, target))) &&
    !target.suites.some(
      (suite) => suite.holdout && suitePaths(suite).some((path) => secret.has(path)),
    ) &&
    programsIn(target.suites).length === 0;
  return !sameTools(request) || !sides.every(isUsual);
}

/** Something that the proposer chose, and that a preview would do with the approver's rights. */
interface Risk {
  text: string;
  /** What the approver must repeat in --allow. So no command can say yes without showing them. */
  names: string[];
}

/** A runner's keys that say nothing of where it connects, or of what it reads or runs. */
const TUNING = new Set(
  "model temperature max_tokens max_turns max_retries timeout concurrency price".split(" "),
);

function findRisks({ current, next }: Request, sides: readonly Side[]): Risk[] {
  const { targets, settings, suites } = current.harness;
  const reachOf = (runner: RunnerConfig): string =>
    canonicalJson(Object.fromEntries(Object.entries(runner).filter(([key]) => !TUNING.has(key))));
  const approved = [...targets, ...settings.auditors].map(({ runner }) => runner);
  const known = new Set(approved.concat(settings.judge ?? []).map(reachOf));
  const used = sides.map(({ target }) => target.runner).concat(next.harness.settings.judge ?? []);

  const risks = [...new Map(used.map((runner) => [reachOf(runner), runner]))].flatMap(
    ([reach, runner]): Risk[] => {
      const traits = traitsOf(runner);
      if (known.has(reach) || isInstant(traits)) return [];
      const [to, { variables = [] }] = [String(runner.base_url ?? runner.type), traits];
      const given = variables.length === 0 ? "" : `, and give it ${variables.join(", ")}`;
      return [
        { text: `A preview would use the runner ${reach}${given}.`, names: [to, ...variables] },
      ];
    },
  );

  const frozenPrograms = new Set(programsIn([...suites.values()]));
  const programs = programsIn(sides.flatMap(({ target }) => target.suites));
  const runsPrograms =
    programs.length > 0 || used.some((each) => traitsOf(each).reads === "workspace");
  // Any file that lands beside a program can be one that it loads.
  const code = [
    ...programs.filter((program) => !frozenPrograms.has(program)),
    ...(runsPrograms ? broughtFiles(current, next) : []),
    ...(runsPrograms && settings.sandbox !== next.harness.settings.sandbox
      ? ["the setting `sandbox`"]
      : []),
  ];
  if (code.length > 0)
    risks.push({
      text: `A preview would run programs with what the request brings: ${someOf(code, 20)}.`,
      names: ["scripts"],
    });
  return risks;
}

function programsIn(suites: readonly Suite[]): string[] {
  const programs = suites
    .flatMap(({ cases }) => cases)
    .flatMap((each) => [
      ...programsOf(each).map((argv) => `run ${JSON.stringify(argv)}`),
      ...checksOf(each)
        .map(commandWordsOf)
        .flatMap((argv) => (argv.length === 0 ? [] : `command ${JSON.stringify(argv)}`)),
    ]);
  return unique(programs);
}

/** The frozen files that are new or changed, less those that only Frostgate reads. */
function broughtFiles(current: Loaded, { harness, frozen }: Loaded): string[] {
  const definitions = [...harness.gates, ...harness.suites.values()].flatMap(({ file }) => [
    file,
    copyPath(file),
  ]);
  const named = [...harness.suites.values()].flatMap(({ resources }) => [...resources.values()]);
  const tables = [...harness.suites.values()].map(({ casesFile }) => casesFile);
  const unread = new Set([harness.settingsFile, ...definitions, ...tables]);
  for (const path of [...named, ...harness.scripts]) unread.delete(path);
  return [...frozen]
    .filter(([path, { oid }]) => !unread.has(path) && current.frozen.get(path)?.oid !== oid)
    .map(([path]) => path);
}

function assertAllowed(id: string, risks: readonly Risk[], allowed: readonly string[] = []): void {
  const names = unique(risks.flatMap((risk) => risk.names));
  if (names.every((name) => allowed.includes(name))) return;
  throw new HarnessError("USAGE", {
    message: `Nothing was run or sent. ${risks.map(({ text }) => text).join(" ")}`,
    hint: `Read the request with \`frostgate show ${id}\`. If you trust it with these, add ${names.map((name) => `--allow ${shellWord(name)}`).join(" ")}`,
  });
}

async function run(
  request: Request,
  sides: readonly Side[],
  options: RunOptions,
): Promise<Preview> {
  const { current, next } = request;
  const examples = examplesForNewJudge(request);
  const otherCalls = agreementCalls(current, examples) + agreementCalls(next, examples);
  const maxCalls = current.harness.settings.max_calls;
  const { runs } = await practise(next, { sides, maxCalls, otherCalls }, options);
  const subjects = sides.map((side) => {
    const { target, subject } = side;
    return { target, subject, baseline: null, candidate: runs(side)[0] };
  });
  return {
    ...summarise(scoreSubjects(plainSituation(next.harness, subjects))),
    notes: [
      "The scores are those of today's base under the new version. They decide nothing.",
      ...(await agreementNote("Today's judge", current, examples, options)),
      ...(await agreementNote("The new judge", next, examples, options)),
    ],
  };
}

/** The frozen examples come first, so that a request cannot choose those that suit its judge. */
function examplesForNewJudge(request: Request): JudgeExample[] {
  const { current, next } = request;
  const [before, after] = [current, next].map(({ harness }) =>
    canonicalJson(harness.settings.judge ?? null),
  );
  if (before === after && sameFiles(request)) return [];
  const frozen = judgeExamplesOf(current);
  return frozen.length > 0 ? frozen : judgeExamplesOf(next);
}

/** A judge is often replaced because it no longer answers, so its failure is only a note. */
async function agreementNote(
  name: string,
  loaded: Loaded,
  examples: readonly JudgeExample[],
  options: RunOptions,
): Promise<string[]> {
  try {
    const { call } = await practise(loaded, { sides: [], maxCalls: undefined }, options);
    const measured = await measureAgreement(loaded, call, examples);
    return measured === undefined ? [] : [`${name}: ${describeAgreement(measured)}.`];
  } catch (error) {
    if (!(error instanceof HarnessError)) throw error;
    return [`${name} could not be measured. ${error.message}`];
  }
}
