import { type Harness, isTested, zoneOf } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import { joinResults } from "../../domain/result.js";
import { callLimit, DEFAULT_MAX_CALLS, isInstant } from "../../domain/settings.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-examples.js";
import { readDraft } from "../../harness/load.js";
import { codeIn } from "../../measure/confinement.js";
import { cwdOf, type RunOptions } from "../../measure/options.js";
import { practise, sidesIn } from "../../measure/practice.js";
import { type Repository, withRepository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { someOf } from "../../platform/words.js";
import type { JudgeAgreement } from "../../policy/scoring/outcome.js";
import { governedFiles } from "../../subjects/matching.js";
import { placeChanges } from "../../subjects/place.js";
import { checksResources } from "../../subjects/placed.js";
import type { Side } from "../../subjects/side.js";
import { findFrozen, loadFrozen, loadHarness } from "../project/project.js";
import { assertAllowed, findRisks } from "../project/unapproved.js";
import { agreementSymptoms, JUDGE_PROBES, probeJudge } from "./judge.js";
import { judgePower, judgeRepeats, type Power, type Repeated } from "./noise.js";
import { ok, problem, type Symptom, warning } from "./symptom.js";
import { type TrivialSide, trivialAnswers, withoutSkill } from "./trivial-answers.js";

export interface DoctorOptions extends RunOptions {
  /** How often to run each unchanged subject, where anything is run. Default: 5. */
  runs?: number | undefined;
  /** The addresses and variables that the base's harness lacks, and "scripts" for other code. */
  allow?: readonly string[] | undefined;
}

export interface Finding extends Symptom {
  probe: "coverage" | "hollow" | "judge" | "repeat" | "power";
}

export interface Diagnosis {
  ok: boolean;
  findings: Finding[];
  subjects: (Repeated & { suites: Power[] })[];
  /** Present when the harness has `judge_examples`. */
  judge_agreement?: JudgeAgreement;
}

/** Examines the harness in the working tree, frozen or not. It writes nothing. */
export function doctor(options: DoctorOptions = {}): Promise<Diagnosis> {
  return withRepository(cwdOf(options), async (repository) => {
    const { dir, snapshot } = await readDraft(repository, options.harness);
    const loaded = await loadHarness(snapshot, dir);
    const { harness } = loaded;
    const needsSandbox = await checkAgainstBase(repository, snapshot, loaded, options);
    const real = await sidesIn(harness, snapshot);
    const unchanged = real.flatMap((side): Side[] => {
      const { traits, varies } = side.target;
      return Array(isInstant(traits) && !varies ? 1 : (options.runs ?? 5)).fill(side);
    });
    const trivial: TrivialSide[] = [];
    for (const side of real) {
      if (side === real.find(({ target }) => target === side.target))
        trivial.push(...(await trivialAnswers(harness, snapshot, side)));
      trivial.push(...(await withoutSkill(side, snapshot)));
    }
    // It runs each suite several times, so a `max_calls` that suits one proposal only raises its limit.
    const maxCalls = Math.max(callLimit(harness.settings), DEFAULT_MAX_CALLS);
    const otherCalls = (harness.paysJudge ? JUDGE_PROBES.length : 0) + agreementCalls(loaded);
    const plan = { sides: [...unchanged, ...trivial], maxCalls, otherCalls };
    const { runs, call } = await practise(loaded, plan, { ...options, needsSandbox });

    const findings: Finding[] = [];
    const note = (probe: Finding["probe"], symptoms: Symptom[], about: string = ""): void => {
      for (const { level, text } of symptoms) findings.push({ probe, level, text: about + text });
    };
    note("coverage", await probeCoverage(harness, snapshot, real));
    const subjects: Diagnosis["subjects"] = [];
    for (const side of real) {
      const { repeated, symptoms } = await judgeRepeats(harness, side, runs(side));
      const seen = runs(side).reduce(joinResults);
      const power = await judgePower(harness, side.target, seen, repeated.smallest_loss_caught);
      subjects.push({ ...repeated, suites: power.suites });
      note("power", power.symptoms, `${side.subject.name}: `);
      note("repeat", symptoms, `${side.subject.name}: `);
    }
    for (const side of trivial)
      note("hollow", [side.judge(runs(side)[0], runs(side.real)[0])], side.label);
    note("judge", await probeJudge(loaded, call));
    const judge_agreement = await measureAgreement(loaded, call);
    if (judge_agreement !== undefined) note("judge", agreementSymptoms(judge_agreement));
    const ok = findings.every(({ level }) => level !== "problem");
    return { ok, findings, subjects, ...(judge_agreement && { judge_agreement }) };
  });
}

/**
 * The working tree may be a proposer's branch, so a new address, variable or program is refused
 * until it is named. Says whether the subjects bring code.
 */
async function checkAgainstBase(
  repository: Repository,
  worktree: Snapshot,
  next: Loaded,
  options: DoctorOptions,
): Promise<boolean> {
  // The base's harness is looked for afresh, since a branch can put another in front of it.
  const frozen = await findFrozen(repository, options);
  if (frozen === undefined) return false;
  const { base, dir, lock } = frozen;
  const current = await loadFrozen(base.snapshot, dir, lock);
  const advice = `The working tree's harness is not the one that is frozen on ${base.name}: see \`git diff ${base.name}\`.`;
  assertAllowed(findRisks({ current, next }, next.harness.targets), options.allow, advice);
  const { changes } = await placeChanges(current.harness, base.snapshot, worktree);
  return codeIn(changes.filter(({ zone }) => zone === "governed")).length > 0;
}

/** Finds the governed files that no suite would vouch for. */
async function probeCoverage(
  harness: Harness,
  snapshot: Snapshot,
  sides: readonly Side[],
): Promise<Symptom[]> {
  const core = [...(await snapshot.list(harness.core.roots)).keys()];
  const governed = new Set(core.filter((path) => zoneOf(harness, path) === "governed"));
  const [covered, seen] = [new Set<string>(), new Set<string>()];
  const symptoms: Symptom[] = [];
  for (const target of harness.targets) {
    const files = await governedFiles(harness, target, snapshot);
    const own = sides.filter((side) => side.target === target);
    const bySubject = new Map(own.map((side) => [side.subject.name, side]));
    const readsAll = checksResources(target) && harness.settings.check_resources !== false;
    if (files.size === 0) symptoms.push(warning(`The target ${target.name} matches no file.`));
    for (const [path, subject] of files) {
      governed.add(path);
      if (isTested(target)) covered.add(path);
      const resource = readsAll ? await snapshot.text(path) : "";
      if (resource.trim() !== "" || bySubject.get(subject)?.sees(path)) seen.add(path);
    }
  }
  const bare = someOf(
    [...governed].filter((path) => !covered.has(path)),
    10,
  );
  const unseen = someOf(
    [...covered].filter((path) => !seen.has(path)),
    10,
  );
  const toPerson = "a change there goes to a person";
  if (bare) symptoms.push(problem(`No suite covers ${bare}. Until you bind one, ${toPerson}.`));
  if (unseen) symptoms.push(warning(`The runner never sees ${unseen}, so ${toPerson}.`));
  if (sides.length === 0) symptoms.push(problem("No suite has a subject to run on."));
  const fine = "Every governed file has a suite, and its runner sees it.";
  return symptoms.length > 0 ? symptoms : [ok(fine)];
}
