// Calls that are made only to learn whether trials can be trusted. They count against the limits,
// and their transcripts are stored nowhere.

import type { Harness } from "../domain/harness.js";
import type { Results } from "../domain/result.js";
import { callLimit } from "../domain/settings.js";
import type { Transcript } from "../domain/transcript.js";
import { countPaidCalls, type Trial, type TrialRange } from "../domain/trial.js";
import type { Usage } from "../policy/evaluation.js";
import type { Side } from "../subjects/side.js";
import { addUsage, assertAffordable, NO_USAGE } from "./budget.js";
import type { Recording, TrialRunner } from "./trial-runner.js";

export class ExtraCalls {
  usage: Usage = NO_USAGE;

  private readonly recording: Recording = {
    isExtra: true,
    onCall: (transcript, call) => {
      this.usage = addUsage(this.usage, transcript, call);
    },
  };

  /** `agreed` is whether paid calls were asked for. */
  constructor(
    private readonly harness: Harness,
    private readonly runner: TrialRunner,
    private readonly agreed: boolean | undefined,
  ) {}

  /** Makes a trial's call once more, and leaves it ungraded. */
  repeat(side: Side, trial: Trial): Promise<Transcript> {
    this.assertAffordable(side.target.traits.paid ? (trial.testCase.turns?.length ?? 1) : 0);
    return this.runner.runUngraded(side, trial, this.recording);
  }

  run(
    side: Side,
    ranges: readonly TrialRange[],
    onOutput: Recording["onOutput"],
  ): Promise<Results> {
    this.assertAffordable(countPaidCalls(this.harness, side.target, ranges));
    this.runner.expect(ranges);
    return this.runner.run(side, ranges, { ...this.recording, onOutput });
  }

  /** Whether all these runs would fit within `max_calls`. */
  fits({ target }: Side, ...runs: readonly TrialRange[][]): boolean {
    const calls = runs.reduce((sum, each) => sum + countPaidCalls(this.harness, target, each), 0);
    return this.runner.budget.spent.calls + calls <= callLimit(this.harness.settings);
  }

  private assertAffordable(calls: number): void {
    const made = this.runner.budget.spent.calls;
    assertAffordable(calls, callLimit(this.harness.settings), this.agreed, made);
  }
}
