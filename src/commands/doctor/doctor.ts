import type { Results } from "../../domain/result.js";
import { isInstant } from "../../domain/settings.js";
import { firstTrials } from "../../domain/trial.js";
import { readDraft } from "../../harness/draft.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-agreement.js";
import { loadHarness } from "../../harness/load.js";
import { assertAffordable } from "../../measure/budget.js";
import type { RunOptions } from "../../measure/options.js";
import { priceOfSides, sidesIn } from "../../measure/practice.js";
import { TrialRunner } from "../../measure/trial-runner.js";
import { withRepository } from "../../platform/git/repository.js";
import type { JudgeAgreement } from "../../policy/scoring/agreement.js";
import type { Side } from "../../subjects/side.js";
import { cwdOf } from "../project/project.js";
import { probeCoverage, type Symptom } from "./coverage.js";
import { agreementSymptoms, JUDGE_PROBES, probeJudge } from "./judge.js";
import { judgeRepeats, type Repeated } from "./repeat.js";
import {
  probeTrivialAnswer,
  probeWithoutSkill,
  trivialAnswers,
  withoutSkill,
} from "./trivial-answers.js";

export interface DoctorOptions extends RunOptions {
  /** How often to run each unchanged subject, where anything is run. Default: 5. */
  runs?: number | undefined;
}

export interface Diagnosis {
  ok: boolean;
  findings: Symptom[];
  subjects: Repeated[];
  /** Present when the harness has `judge_examples`. */
  judge_agreement?: JudgeAgreement;
}

/** Examines the harness in the working tree, frozen or not. It writes nothing. */
export function doctor(options: DoctorOptions = {}): Promise<Diagnosis> {
  return withRepository(cwdOf(options), async (repository) => {
    const { dir, snapshot } = await readDraft(repository, options.harness);
    const loaded = await loadHarness(snapshot, dir);
    const { harness } = loaded;
    const { judge } = harness.settings;
    const real = await sidesIn(harness, snapshot);
    const firsts = harness.targets.flatMap(
      (target) => real.find((side) => side.target === target) ?? [],
    );
    const trivial = (
      await Promise.all(firsts.map((side) => trivialAnswers(loaded, snapshot, side)))
    ).flat();
    const bare = (
      await Promise.all(real.map((side) => withoutSkill(side, snapshot.objects)))
    ).filter((side) => side !== null);
    const repeats = (side: Side): Side[] =>
      Array(isInstant(side.target.traits) && !side.target.varies ? 1 : (options.runs ?? 5)).fill(
        side,
      );

    const all = [...trivial.map(({ side }) => side), ...bare, ...real.flatMap(repeats)];
    const calls =
      priceOfSides(harness, all) +
      (harness.paysJudge ? JUDGE_PROBES.length : 0) +
      agreementCalls(loaded);
    assertAffordable(calls, undefined, options.all);
    const runner = new TrialRunner(loaded, options);
    runner.expect(all.flatMap(({ target }) => firstTrials(target)));

    const findings = await probeCoverage(harness, snapshot, real);
    const subjects: Repeated[] = [];
    for (const side of real) {
      const results: Results[] = [];
      for (const again of repeats(side)) results.push(await runner.run(again));
      const { repeated, symptoms } = await judgeRepeats(harness, side, results);
      subjects.push(repeated);
      findings.push(...symptoms);
      for (const each of trivial.filter(({ real: original }) => original === side))
        findings.push(await probeTrivialAnswer(harness, runner, each, results[0] ?? null));
    }
    for (const side of bare) findings.push(await probeWithoutSkill(runner, side));
    if (judge !== undefined) findings.push(...(await probeJudge(loaded, runner, judge)));
    const judge_agreement = await measureAgreement(loaded, runner.caller({}));
    findings.push(...agreementSymptoms(judge_agreement));
    const ok = findings.every(({ level }) => level !== "problem");
    return { ok, findings, subjects, ...(judge_agreement && { judge_agreement }) };
  });
}
