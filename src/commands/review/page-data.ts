// All that one reader needs of a review, read at one instant.

import type { DecisionKind } from "../../domain/entry.js";
import type { ProjectOptions } from "../../measure/options.js";
import { closure, objection, type Review, standingOf } from "../../policy/reviews/review.js";
import { readArchive } from "../project/lineage.js";
import { findReview } from "../project/lookup.js";
import { withProject } from "../project/open.js";
import { type CaseDetail, CaseReader, type CaseRow, listCases } from "./cases.js";
import { detailOf, type ReviewDetail } from "./read.js";

export interface PageDataOptions extends ProjectOptions {
  /** The approver who reads it, once `approverWith` has proved that. Reveals holdout cases. */
  reader?: string | undefined;
  /** Picks the cases to read in full. Default: none. */
  choose?: ((cases: CaseRow[], result: ReviewDetail) => CaseRow[]) | undefined;
  /** Whether each row gets what its case gives the subject, which a search needs. */
  withGiven?: boolean | undefined;
  /** Given by a caller that reads one review again and again. */
  caseReader?: CaseReader | undefined;
}

export interface PageData {
  result: ReviewDetail;
  /** The archive's time. */
  now: number;
  /** Whether holdout cases are included. */
  revealed: boolean;
  cases: CaseRow[];
  /** The cases that `choose` picked. */
  details: CaseDetail[];
  /** The decisions that the review takes from anyone, each with why not from this reader. */
  choices: { decision: DecisionKind; obstacle: string | null }[];
}

export function readPageData(id: string, options: PageDataOptions = {}): Promise<PageData> {
  return withProject(options, async (project) => {
    // An amendment may have removed the reader since the key was proved.
    const reader = project.lock.lock.approvers.find(({ name }) => name === options.reader)?.name;
    const revealed = reader !== undefined;
    const { review, result, now } = await readArchive(project, (view) => {
      const found = findReview(view.state, id);
      return { review: found, result: detailOf(view, project, found, revealed), now: view.now };
    });
    if (result.verdict === "ACCEPT") {
      const { standingOnBase } = await import("../project/outdated.js");
      Object.assign(result, await standingOnBase(project, review));
    }
    const { caseReader = new CaseReader() } = options;
    const rows = listCases(result);
    const cases = options.withGiven ? await caseReader.withGiven(project, review, rows) : rows;
    const details = await caseReader.read(project, review, options.choose?.(cases, result) ?? []);
    const choices = choicesOf(review, now, reader).filter(
      ({ decision }) => decision === "reject" || !result.stale,
    );
    return { result, now, revealed, cases, details, choices };
  });
}

/** Only a forecast, to spare a signature. The archive decides when one is submitted. */
function choicesOf(review: Review, now: number, reader: string | undefined): PageData["choices"] {
  const standing = standingOf(review, now);
  const draft = {
    type: "frostgate-decision-v1" as const,
    archive: "",
    evaluation: review.digest,
    round: standing.round,
    gates: standing.gates.map(({ id }) => id),
    reason: "",
    lock: review.next_lock,
  };
  return (["approve", "reopen", "reject"] as const)
    .filter((decision) => closure(standing, decision) === null)
    .map((decision) => ({
      decision,
      obstacle:
        reader === undefined
          ? "it needs the key of one of the harness's approvers"
          : objection(review, { ...draft, decision }, reader, now),
    }));
}
