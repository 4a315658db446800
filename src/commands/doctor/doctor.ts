import { joinResults } from "../../domain/result.js";
import { callLimit, DEFAULT_MAX_CALLS, isInstant } from "../../domain/settings.js";
import { agreementCalls, measureAgreement } from "../../harness/judge-agreement.js";
import { readDraft } from "../../harness/locate.js";
import { cwdOf, type RunOptions } from "../../measure/options.js";
import { practise, sidesIn } from "../../measure/practice.js";
import { withRepository } from "../../platform/git/repository.js";
import type { JudgeAgreement } from "../../policy/scoring/outcome.js";
import type { Side } from "../../subjects/side.js";
import { loadHarness } from "../project/project.js";
import { probeCoverage } from "./coverage.js";
import { agreementSymptoms, JUDGE_PROBES, probeJudge } from "./judge.js";
import { judgePower, type Power } from "./power.js";
import { judgeRepeats, type Repeated } from "./repeat.js";
import type { Symptom } from "./symptom.js";
import {
  judgeTrivialAnswer,
  judgeWithoutSkill,
  trivialAnswers,
  withoutSkill,
} from "./trivial-answers.js";
import { checkAgainstBase } from "./unapproved.js";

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
    // It runs each suite several times, so a `max_calls` that suits one proposal only raises its limit.
    const { judge } = harness.settings;
    const real = await sidesIn(harness, snapshot);
    const firsts = harness.targets.flatMap(
      (target) => real.find((side) => side.target === target) ?? [],
    );
    const trivial = (
      await Promise.all(firsts.map((side) => trivialAnswers(harness, snapshot, side)))
    ).flat();
    const bare = (
      await Promise.all(real.map((side) => withoutSkill(side, snapshot.objects)))
    ).filter((side) => side !== null);
    const repeats = (side: Side): Side[] =>
      Array(isInstant(side.target.traits) && !side.target.varies ? 1 : (options.runs ?? 5)).fill(
        side,
      );

    const sides = [...real.flatMap(repeats), ...trivial, ...bare];
    const otherCalls = (harness.paysJudge ? JUDGE_PROBES.length : 0) + agreementCalls(loaded);
    const { runs, call } = await practise(
      loaded,
      { sides, maxCalls: Math.max(callLimit(harness.settings), DEFAULT_MAX_CALLS), otherCalls },
      { ...options, needsSandbox },
    );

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
      for (const each of trivial.filter((each) => each.real === side)) {
        const symptom = judgeTrivialAnswer(harness, each, runs(side)[0], runs(each)[0]);
        note("hollow", [symptom], `${side.target.name}: ${each.label} `);
      }
    }
    for (const side of bare)
      note(
        "hollow",
        [judgeWithoutSkill(side, runs(side)[0])],
        `${side.subject.name}: without the skill, `,
      );
    if (judge !== undefined) note("judge", await probeJudge(loaded, call, judge));
    const judge_agreement = await measureAgreement(loaded, call);
    if (judge_agreement !== undefined) note("judge", agreementSymptoms(judge_agreement));
    const ok = findings.every(({ level }) => level !== "problem");
    return { ok, findings, subjects, ...(judge_agreement && { judge_agreement }) };
  });
}
