// The pure core with no repository: a harness loaded from memory, and results made by hand.

import { stringify } from "yaml";
import { loadHarness } from "../../src/commands/project/project.js";
import { RULES_VERSION } from "../../src/domain/entry.js";
import { ObjectStore } from "../../src/platform/git/objects.js";
import { Snapshot } from "../../src/platform/git/snapshot.js";

export async function harnessOf(files: Record<string, unknown>, settings = {}) {
  const listed = (folder: string, id: string) => (`${folder}/${id}.yaml` in files ? [id] : []);
  const targets = [
    {
      name: "prompts",
      match: ["prompts/**"],
      benchmarks: listed("benchmarks", "quality"),
      regressions: listed("regressions", "safety"),
    },
  ];
  // As in `draftProject`, `attempts: undefined` gives the real default.
  const harness = { version: "1.0.0", targets, attempts: 1, ...settings };
  const all = { "harness.yaml": { harness }, ...files };
  const bytes = Object.entries(all).map(
    ([path, content]) =>
      [path, Buffer.from(typeof content === "string" ? content : stringify(content))] as const,
  );
  return (
    await loadHarness(
      await Snapshot.of(new ObjectStore("sha1"), null).withFiles(new Map(bytes)),
      "",
    )
  ).harness;
}

/** By suite, the score of each attempt at c1, c2 and so on. */
export function resultsOf(scores: Record<string, (number | null)[][]>) {
  return new Map(
    Object.entries(scores).map(([suite, cases]) => [
      suite,
      new Map(
        cases.map((attempts, at) => [
          `c${at + 1}`,
          attempts.map((score) => ({ grades: [{ score }] })),
        ]),
      ),
    ]),
  );
}

/** An evaluation event with nothing in it. */
export const EVALUATION = {
  ...{
    kind: "evaluation",
    type: "proposal",
    proposal_id: "p",
    proposer: "agent",
    harness_version: "1.0.0",
    rules: RULES_VERSION,
  },
  ...{ lock: "", reason: "", try: "", change: "", gist: null, luck: false, next_lock: null },
  ...{
    paths: [],
    change_types: [],
    subjects: [],
    gates: [],
    evidence: { report: "", change: "", harness: "" },
  },
};
