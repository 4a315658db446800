import type { Batch } from "../../domain/entry.js";
import type { Target } from "../../domain/harness.js";
import type { Loaded } from "../../domain/loaded.js";
import type { Transcript } from "../../domain/transcript.js";
import type { EvidenceStore } from "../../ledger/archive/evidence.js";
import { readResults } from "../../ledger/archive/records.js";
import { loadOutputs } from "../../measure/archived-trials.js";
import { runTrials } from "../../measure/run-trials.js";
import { rulesFor } from "../project/releases.js";

/** Runs the checks again on a batch's outputs, and counts the grades that differ or are missing. */
export async function countWrongGrades(
  { evidence, loaded, rules }: { evidence: EvidenceStore; loaded: Loaded; rules: number },
  target: Target,
  subject: string,
  batch: Batch,
): Promise<number> {
  const { ranges, find } = loadOutputs(evidence, batch.outputs, target);
  const side = { target, subject: { name: subject }, prompt: null, workspace: null };
  const absent: Transcript = { ending: "crashed", text: "", detail: "has no stored output" };
  const again = await runTrials(side, ranges, {
    loaded,
    rules: rulesFor(rules).grading,
    serve: async (_call, trial, question) => find(trial, question) ?? absent,
    width: 1,
  });
  const recorded = readResults(evidence, batch.results);
  const leftOut = [...again].flatMap(([suite, cases]) =>
    [...cases].flatMap(([id, results]) => results.slice(recorded.get(suite)?.get(id)?.length ?? 0)),
  );
  const pairs = [...recorded].flatMap(([suite, cases]) =>
    [...cases].flatMap(([id, results]) =>
      results.flatMap(({ grades }, at) =>
        grades.map((stored, index) => ({
          stored,
          now: again.get(suite)?.get(id)?.[at]?.grades[index],
        })),
      ),
    ),
  );
  return (
    leftOut.length +
    pairs.filter(
      ({ stored, now }) => stored.score !== now?.score && !stored.timedOut && !now?.timedOut,
    ).length
  );
}
