// Opens the review of a drafted request, or records why it is refused.

import { idOf, RULES_VERSION } from "../../domain/entry.js";
import { holdoutPaths, inHarness, LOCK_FILE } from "../../domain/harness.js";
import { bodyDigest } from "../../domain/lock.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { packFiles, packReport } from "../../ledger/archive/records.js";
import { NO_USAGE } from "../../measure/budget.js";
import { digestOf } from "../../platform/digest.js";
import { type FileChange, outline } from "../../platform/git/change.js";
import { diffFile, statusOf } from "../../platform/git/diff.js";
import { withContent } from "../../platform/git/snapshot.js";
import type { EvaluationResult, Report } from "../../policy/evaluation.js";
import {
  assessExpansion,
  type ExpansionRuling,
  findHoldoutReads,
} from "../../policy/expansion/assess.js";
import { amendedTests } from "../../policy/expansion/describe.js";
import { quorumNotes, type Review } from "../../policy/reviews/review.js";
import { NO_FACTS } from "../../policy/situation.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { resultOf, storeHarness } from "../project/lookup.js";
import type { Draft, NextVersion } from "./draft.js";
import { noPreview, previewIfAllowed } from "./preview.js";
import { quorumOffers } from "./settings.js";

interface Submitter {
  proposer: string;
  /** The caller has shown an approver's key, so another model or judge may be tried. */
  isApprover: boolean;
}

export async function submitDraft(
  draft: Draft,
  next: NextVersion,
  by: Submitter,
): Promise<EvaluationResult> {
  const { project, base, harness, conflicts, request } = draft;
  const { lock, archive } = project;
  if (next.built !== null) conflicts.push(...findHoldoutReads(harness, next.built.harness));
  const changes = await Promise.all(
    (await base.diff(next.snapshot)).map((change) => withContent(change, base.objects)),
  );
  const current = { harness, lock: lock.lock };
  const ruling = assessExpansion(request.type === "amendment", conflicts, current, next.built);
  if (ruling.problems.length === 0 && ruling.differences.length === 0)
    throw draft.refusal("the request changes nothing: the harness is already as it asks.");

  const { type, justification } = request;
  const key = digestOf([lock.digest, type, justification, conflicts, changes.map(outline)]);
  const earlier = async (transaction: Transaction): Promise<EvaluationResult | undefined> => {
    await catchUp(transaction, project);
    assertCurrent(transaction.state, project);
    const review = transaction.state.reviewBy("change", key);
    return review && resultOf(transaction, project, review);
  };
  const known = await archive.write(earlier);
  if (known !== undefined) return known;

  // A replay also needs the files that the base already has, and that the request freezes.
  const paths = changes.map(({ path }) => path);
  const newlyFrozen = [...(next.built?.frozen ?? [])]
    .filter(([path]) => !draft.current.frozen.has(path) && !paths.includes(path))
    .map(([path, version]) => ({ path, before: version, after: version }));
  const { evidence } = archive;
  const stored = {
    report: await evidence.put(packReport(await reportOn(draft, next, changes, ruling, by))),
    change: await evidence.put(packFiles("change", [...changes, ...newlyFrozen])),
    harness: await storeHarness(evidence, draft.current),
  };
  return archive.write(async (transaction) => {
    const rival = await earlier(transaction);
    if (rival !== undefined) return rival;
    const { digest } = transaction.append({
      kind: "evaluation",
      type: "expansion",
      proposal_id: request.id ?? `exp-${key.slice(0, 8)}`,
      proposer: by.proposer,
      lock: lock.digest,
      harness_version: lock.lock.version,
      rules: RULES_VERSION,
      verdict: ruling.verdict,
      reason: ruling.reason,
      try: key,
      change: key,
      gist: null,
      luck: false,
      paths,
      change_types: [],
      subjects: [],
      gates: ruling.gates,
      next_lock: next.built && bodyDigest(next.built.lock),
      evidence: stored,
    });
    return resultOf(transaction, project, transaction.state.get("review", idOf(digest)) as Review);
  });
}

async function reportOn(
  draft: Draft,
  next: NextVersion,
  changes: readonly FileChange[],
  ruling: ExpansionRuling,
  by: Submitter,
): Promise<Report> {
  const { project, current, harness, request } = draft;
  const { verdict, reason, problems, gates, differences } = ruling;
  const after = (next.built ?? draft).harness;
  const versions = next.built && verdict !== "REJECT" && { current, next: next.built };
  const preview = versions
    ? (draft.preview ??
      (await previewIfAllowed(versions, next.snapshot, project.options, by.isApprover)))
    : noPreview();
  const notes = [
    ...preview.notes,
    ...quorumNotes(harness.settings, gates, by.proposer),
    ...quorumOffers(harness, after),
  ];
  if (request.type === "new_gate" && request.applies_to !== undefined)
    notes.push(
      "`applies_to` binds only suites. This gate watches every target, wherever its `when` holds.",
    );
  const texts = differences.map(({ text }) => text);
  const firings = gates.map(({ id }) => ({
    id,
    trigger: "The harness would change",
    evidence: texts.map((text) => ({ text: `it ${text}` })),
  }));
  const secret = [harness, after].flatMap(holdoutPaths);
  // A request that is refused may have made a suite of a holdout's file.
  const [retired = [], relaxed = []] = (["retired", "relaxed"] as const).map((key) =>
    amendedTests(key, harness, after).map(({ after: becomes, ...test }) =>
      becomes && verdict !== "REJECT" ? { ...test, after: becomes } : test,
    ),
  );
  const isGenerated = (path: string): boolean =>
    path === inHarness(project.dir, LOCK_FILE) || next.built?.copies.has(path) === true;
  return {
    base: { ref: project.base.name, commit: project.base.commit },
    rationale: [],
    facts: {
      ...NO_FACTS,
      files: changes.map((each) => ({ path: each.path, status: statusOf(each), zone: "harness" })),
      // A replay reads the request's own conflicts back from here.
      doubts: draft.conflicts.map((text) => ({ text })),
    },
    assessment: { verdict, reason, problems, firings, ...preview, notes },
    diff: changes.filter(({ path }) => !isGenerated(path)).map((change) => diffFile(change)),
    secret_paths: changes.map(({ path }) => path).filter((path) => secret.includes(path)),
    usage: NO_USAGE,
    expansion: {
      type: request.type,
      justification: request.justification,
      from_version: project.lock.lock.version,
      to_version: next.version,
      changes: texts,
      loosenings: differences.filter(({ loosens }) => loosens).map(({ text }) => text),
      ...(retired.length > 0 && { retired }),
      ...(relaxed.length > 0 && { relaxed }),
    },
  };
}
