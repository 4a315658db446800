// Opens the review of a drafted request, or records why it is refused.

import { readdirSync, readFileSync } from "node:fs";
import { parse, parseDocument } from "yaml";
import { idOf } from "../../domain/entry.js";
import type { Gate, GateTerms } from "../../domain/gate.js";
import { FOLDERS, type Harness, holdoutPaths, inHarness, LOCK_FILE } from "../../domain/harness.js";
import { bodyDigest } from "../../domain/lock.js";
import { newestRules } from "../../domain/rules.js";
import type { Transaction } from "../../ledger/archive/archive.js";
import { packFiles, packReport } from "../../ledger/archive/records.js";
import { NO_USAGE } from "../../measure/budget.js";
import { proposerOf, type RunOptions } from "../../measure/options.js";
import { digestOf } from "../../platform/digest.js";
import { packagePath } from "../../platform/files.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { type FileChange, outline } from "../../platform/git/change.js";
import { diffFile, statusOf } from "../../platform/git/diff.js";
import { withContent } from "../../platform/git/snapshot.js";
import { plural } from "../../platform/words.js";
import type { EvaluationResult, Report } from "../../policy/evaluation.js";
import {
  assessExpansion,
  type ExpansionRuling,
  findHoldoutReads,
} from "../../policy/expansion/assess.js";
import { retiredCases } from "../../policy/expansion/describe.js";
import { quorumNotes } from "../../policy/reviews/quorum.js";
import type { Review } from "../../policy/reviews/review.js";
import { NO_FACTS } from "../../policy/situation.js";
import { assertCurrent, catchUp } from "../project/lineage.js";
import { resultOf, storeHarness } from "../project/lookup.js";
import type { Project } from "../project/project.js";
import {
  buildNextVersion,
  type Draft,
  frozenBytes,
  listIn,
  type NextVersion,
  refuseRequest,
} from "./draft.js";
import { noPreview, previewIfAllowed } from "./preview.js";

export interface ExpandOptions extends RunOptions {
  proposer?: string | undefined;
}

export interface RequestOptions extends ExpandOptions {
  /** The caller has shown an approver's key, so another model or judge may be tried. */
  isApprover?: boolean | undefined;
}

interface Submission {
  project: Project;
  draft: Draft;
  next: NextVersion;
  changes: FileChange[];
  ruling: ExpansionRuling;
}

export async function submitDraft(
  project: Project,
  draft: Draft,
  options: RequestOptions,
): Promise<EvaluationResult> {
  const { lock, archive } = project;
  const { base, harness, conflicts, request } = draft;
  const next = await buildNextVersion(draft, lock);
  if (next.built !== null) conflicts.push(...findHoldoutReads(harness, next.built.harness));
  const changes = await Promise.all(
    (await base.diff(next.snapshot)).map((change) => withContent(change, base.objects)),
  );
  const rules = newestRules();
  const ruling = assessExpansion(
    request.type === "amendment",
    conflicts,
    { harness, lock: lock.lock },
    next.built,
    rules,
  );
  if (ruling.problems.length === 0 && ruling.differences.length === 0)
    throw refuseRequest(draft, "the request changes nothing: the harness is already as it asks.");

  const key = digestOf([
    lock.digest,
    request.type,
    request.justification,
    conflicts,
    changes.map(outline),
  ]);
  const earlier = async (transaction: Transaction): Promise<EvaluationResult | undefined> => {
    await catchUp(transaction, project);
    assertCurrent(transaction.state, project);
    const review = transaction.state.reviewBy("change", key);
    return review && resultOf(transaction, project, review);
  };
  const known = await archive.write(earlier);
  if (known !== undefined) return known;

  const submission = { project, draft, next, changes, ruling };
  const { evidence } = archive;
  const stored = {
    report: await evidence.put(packReport(await reportOn(submission, options))),
    change: await evidence.put(packFiles("change", [...changes, ...newlyFrozen(submission)])),
    harness: await storeHarness(evidence, draft),
  };
  return archive.write(async (transaction) => {
    const rival = await earlier(transaction);
    if (rival !== undefined) return rival;
    const { digest } = transaction.append({
      kind: "evaluation",
      type: "expansion",
      proposal_id: request.id ?? `exp-${key.slice(0, 8)}`,
      proposer: proposerOf(options),
      lock: lock.digest,
      harness_version: lock.lock.version,
      rules: rules.version,
      verdict: ruling.verdict,
      reason: ruling.reason,
      try: key,
      change: key,
      gist: null,
      luck: false,
      paths: changes.map(({ path }) => path),
      change_types: [],
      subjects: [],
      gates: ruling.gates,
      next_lock: next.built && bodyDigest(next.built.lock),
      evidence: stored,
    });
    return resultOf(transaction, project, transaction.state.get("review", idOf(digest)) as Review);
  });
}

async function reportOn(submission: Submission, options: RequestOptions): Promise<Report> {
  const { project, draft, next, changes, ruling } = submission;
  const { harness, request } = draft;
  const { verdict, reason, problems, gates, differences } = ruling;
  const after = (next.built ?? draft).harness;
  const preview =
    next.built === null || verdict === "REJECT"
      ? noPreview()
      : await previewIfAllowed(
          { current: draft, next: next.built, snapshot: next.snapshot },
          options,
        );
  const notes = [
    ...preview.notes,
    ...unusedBinding(draft),
    ...quorumNotes(harness.settings, gates, proposerOf(options)),
    ...quorumOffers(harness, after),
  ];
  const texts = differences.map(({ text }) => text);
  const firings = gates.map(({ id }) => ({
    id,
    trigger: "The harness would change",
    evidence: texts.map((text) => ({ text: `it ${text}` })),
  }));
  const secret = [harness, after].flatMap(holdoutPaths);
  const retired = retiredCases(harness, after);
  return {
    base: { ref: project.base.name, commit: project.base.commit },
    rationale: [],
    facts: {
      ...NO_FACTS,
      files: changes.map((change) => ({
        path: change.path,
        status: statusOf(change),
        zone: "harness",
      })),
      // A replay reads the request's own conflicts back from here.
      doubts: draft.conflicts.map((text) => ({ text })),
    },
    assessment: { verdict, reason, problems, firings, ...preview, notes },
    diff: changes
      .filter(
        ({ path }) => path !== inHarness(project.dir, LOCK_FILE) && !next.built?.copies.has(path),
      )
      .map((change) => diffFile(change)),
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
    },
  };
}

function unusedBinding({ request: { type, applies_to } }: Draft): string[] {
  return type === "new_gate" && applies_to !== undefined
    ? ["`applies_to` binds only suites. This gate watches every target, wherever its `when` holds."]
    : [];
}

/** Files that the base already has, and that the request freezes. A replay needs them too. */
function newlyFrozen({ draft, next, changes }: Submission): FileChange[] {
  return [...(next.built?.frozen ?? [])]
    .filter(([path]) => !draft.frozen.has(path) && !changes.some((change) => change.path === path))
    .map(([path, version]) => ({ path, before: version, after: version }));
}

// `init` fits each quorum to the people who are enrolled. With more people, it can rise again.

/** The gates that ask for fewer people than is usual and possible, with what they could ask for. */
function raisableQuorums(gates: readonly Gate[], people: number): { gate: Gate; to: number }[] {
  const usual: GateTerms[] = readdirSync(packagePath(FOLDERS.gate)).map(
    (name) => parse(readFileSync(packagePath(FOLDERS.gate, name), "utf8")).gate,
  );
  return gates.flatMap((gate) => {
    const to = Math.min(people, usual.find(({ id }) => id === gate.id)?.approvers ?? 0);
    return to > gate.approvers ? [{ gate, to }] : [];
  });
}

/** What to tell someone who adds an approver. */
export function quorumOffers(before: Harness, { settings, gates }: Harness): string[] {
  if (settings.approvers.length <= before.settings.approvers.length) return [];
  return raisableQuorums(gates, settings.approvers.length).map(
    ({ gate, to }) =>
      `${gate.id} needs ${plural(gate.approvers, "approver")}, and could now need ${to}. \`frostgate expand --raise-quorums -m "YOUR REASON"\` asks for that.`,
  );
}

export function draftQuorums(draft: Draft): void {
  const raisable = raisableQuorums(draft.harness.gates, listIn(draft.settings, "approvers").length);
  if (raisable.length === 0)
    throw refuseRequest(
      draft,
      "no quorum can rise: each is the usual one, or already needs everyone.",
    );
  for (const { gate, to } of raisable) {
    const document = parseDocument(decodeFile(gate.file, frozenBytes(draft, gate.file)));
    document.setIn(["gate", "approvers"], to);
    const text = gate.file.endsWith(".json")
      ? `${JSON.stringify(document, null, 2)}\n`
      : document.toString({ lineWidth: 0 });
    draft.files.set(gate.file, Buffer.from(text));
  }
}
