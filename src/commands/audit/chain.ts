// Reads the log and the evidence that it names, and finds what is wrong with either.

import { evidenceOf, idOf, type LedgerEntry, parseStatement } from "../../domain/entry.js";
import { HarnessError } from "../../errors.js";
import type { Archive } from "../../ledger/archive/archive.js";
import { evidencePath } from "../../ledger/archive/evidence.js";
import { linkProblem } from "../../ledger/chain.js";
import { foldEntry } from "../../ledger/fold.js";
import { LedgerState } from "../../ledger/state.js";
import { isRecord, parseJson } from "../../platform/json.js";
import { shorten } from "../../platform/words.js";
import { reportOf } from "../project/lookup.js";
import { foldRulesFor } from "../project/releases.js";

export interface ArchiveProblem {
  /** The line of log.jsonl, where one is to blame. */
  entry: number | null;
  /** The file that is wrong, from the repository's root. */
  file: string | null;
  /** The id of the evaluation that it concerns. */
  review: string | null;
  message: string;
}

/** The entry that names a piece of evidence. An evaluation is preferred, as it names a review. */
interface Mention {
  line: number;
  label: string;
  review: string | null;
}

export class ChainAudit {
  readonly state = new LedgerState(foldRulesFor);
  readonly counts = { entries: 0, evaluations: 0, signatures: 0, evidence: 0 };
  readonly problems: ArchiveProblem[] = [];
  readonly restarts: (ArchiveProblem & { time: string })[] = [];
  readonly pruned: string[] = [];
  readonly notes: string[] = [];
  /** How many decisions were made by comment. */
  vouched = 0;
  readonly digests = new Set<string>();
  /**
   * The first line where the chain breaks. Later entries may rest on what is lost there, so they
   * are only checked for damage of their own. That way one edit is one problem.
   */
  brokenAt: number | undefined;
  /** The highest entry that the log holds or has a damaged line for. */
  end = 0;

  private isSinceFormat3 = false;
  /** By line number, the text of each bad line and the first thing that is wrong with it. */
  private readonly badLines = new Map<number, { text: string; problem: string }>();
  private readonly mentions = new Map<string, Mention>();
  private readonly readReports = new Set<string>();

  /** `folder` is the ledger's path as it is shown. */
  constructor(
    private readonly archive: Archive,
    private readonly folder: string,
  ) {
    this.checkLines();
    for (const [number, { text, problem }] of this.badLines) {
      const { label, review } = this.identify(text, number);
      const message = `${label}, on line ${number} of ${this.log}, ${problem}`;
      this.problems.push({ entry: number, file: this.log, review, message });
    }
    this.checkEvidence();
  }

  get log(): string {
    return `${this.folder}/log.jsonl`;
  }

  private checkLines(): void {
    let isAfterGap = false;
    for (const { entry, text, number, isWhole } of this.archive.log.lines()) {
      if (typeof entry !== "string") {
        const problem = this.checkEntry(entry, number, isAfterGap);
        if (problem !== null) this.badLines.set(number, { text, problem });
      } else if (isWhole) {
        this.badLines.set(number, { text, problem: entry });
        this.brokenAt ??= number;
        this.end += 1;
      } else
        this.notes.push(`Line ${number} was cut short, as by a crash. The next writer drops it.`);
      isAfterGap = typeof entry === "string";
    }
  }

  private checkEntry(entry: LedgerEntry, line: number, isAfterGap: boolean): string | null {
    const { head } = this.state;
    const unlinked = isAfterGap ? null : linkProblem(head, entry);
    // An entry that was edited and hashed again has been blamed already if its content gave it away.
    const isBlamed = this.badLines.has(line - 1) && entry.seq === (head?.seq ?? 0) + 1;
    if (unlinked !== null) this.brokenAt ??= line;
    const refusal = foldEntry(this.state, entry);
    this.count(entry, line);
    const contradiction = this.checkReport(entry);
    if (unlinked !== null && !isBlamed) return unlinked;
    return refusal !== null && this.brokenAt === undefined ? refusal.message : contradiction;
  }

  private count({ event, digest, seq, seal, time, format }: LedgerEntry, line: number): void {
    const review = event.kind === "evaluation" ? idOf(digest) : null;
    this.digests.add(digest);
    this.end = Math.max(this.end, seq);
    this.counts.entries += 1;
    this.counts.evaluations += Number(review !== null);
    this.counts.signatures += Number(event.kind === "decision") + Number(seal !== undefined);
    const label = labelEntry(seq, event.kind, review);
    for (const named of evidenceOf(event))
      if (review !== null || !this.mentions.has(named))
        this.mentions.set(named, { line, label, review });
    this.isSinceFormat3 ||= format >= 3;
    if (event.kind === "vouched") this.vouched += 1;
    if (event.kind !== "restart") return;
    const message = `${label} restarts the harness as ${event.version} without approvals: ${event.reason}`;
    // What earlier releases wrote verifies as it did for them.
    if (this.isSinceFormat3)
      this.restarts.push({ entry: line, file: null, review: null, message, time });
    else this.notes.push(message);
  }

  private checkReport({ event, digest }: LedgerEntry): string | null {
    if (event.kind !== "evaluation") return null;
    const { evidence } = this.archive;
    try {
      reportOf(evidence, { ...event, id: idOf(digest) });
      this.readReports.add(event.evidence.report);
      return null;
    } catch (error) {
      if (!(error instanceof HarnessError) || error.code !== "ARCHIVE_DAMAGED") throw error;
      // A report that is missing or altered is the file's fault, and is listed with the evidence.
      if (typeof evidence.inspect(event.evidence.report) === "string") return null;
      return "contradicts its own report, so it was forged";
    }
  }

  private checkEvidence(): void {
    for (const [digest, { line, label, review }] of this.mentions) {
      const stored = this.readReports.has(digest) ? null : this.archive.evidence.inspect(digest);
      if (typeof stored !== "string") {
        this.counts.evidence += 1;
        continue;
      }
      const lastUsed = this.state.get("outputs", digest);
      if (stored === "missing" && lastUsed === null) this.pruned.push(digest);
      // The entry that pruned these outputs may be the one that is damaged.
      else if (stored === "altered" || lastUsed === undefined || this.brokenAt === undefined) {
        const file = `${this.folder}/${evidencePath(digest)}`;
        const message = `${label} names ${file}, which is ${stored}`;
        this.problems.push({ entry: line, file, review, message });
      }
    }
  }

  /** A line is described by what it claims to be, as far as that can still be read. */
  identify(text: string, number: number): Pick<Mention, "label" | "review"> {
    const value = parseJson(text);
    const claims = isRecord(value) ? value : {};
    const named =
      (claims.kind === "evaluation" ? claims.digest : claims.evaluation) ??
      parseStatement(String(claims.statement))?.evaluation ??
      this.mentions.get(String(claims.results))?.review ??
      this.state.reviewBy("try", String(claims.try))?.id;
    const review = /^[0-9a-f]{16}/.exec(String(named))?.[0] ?? null;
    const seq = Number.isInteger(claims.seq) ? Number(claims.seq) : number;
    const kind = typeof claims.kind === "string" ? claims.kind : null;
    return { label: labelEntry(seq, kind, review), review };
  }
}

function labelEntry(seq: number, kind: string | null, review: string | null): string {
  if (kind === null) return `entry ${seq}`;
  const about = kind === "evaluation" ? ` ${review}` : `, review ${review}`;
  return `entry ${seq} (${shorten(kind, 20)}${review === null ? "" : about})`;
}
