// The library. Everything exported here keeps working in later releases.

export { type Checkpoint, checkpoint } from "./commands/audit/checkpoint.js";
export { type LogOptions, log } from "./commands/audit/log.js";
export { type Pruned, type PruneOptions, prune } from "./commands/audit/prune.js";
export { type Replay, replay } from "./commands/audit/replay.js";
export { type Verification, type VerifyOptions, verify } from "./commands/audit/verify.js";
export { type CheckOptions, check, type FixtureReport } from "./commands/check.js";
export {
  type ComparedResults,
  compare,
  type ResultRow,
  type Results,
  type StabilityReport,
  stability,
} from "./commands/compare.js";
export { type Demo, type DemoOptions, demo } from "./commands/demo.js";
export { type Diagnosis, type DoctorOptions, doctor } from "./commands/doctor/doctor.js";
export {
  type EvaluateOptions,
  evaluate,
  type RevertOptions,
  revert,
} from "./commands/evaluate/evaluate.js";
export {
  type ChoreOptions,
  chore,
  expand,
  type PreviewOptions,
  preview,
  type SigningOptions,
} from "./commands/expand/expand.js";
export type { ExpandOptions, ExpansionInput } from "./commands/expand/request.js";
export type { Chores } from "./commands/expand/shortcuts.js";
export { type FreezeOptions, type Frozen, freeze } from "./commands/freeze.js";
export {
  type CommitCheck,
  checkCommit,
  type InstalledHook,
  installHooks,
} from "./commands/hooks.js";
export {
  type Imported,
  type ImportedTarget,
  type ImportOptions,
  importSuite,
} from "./commands/import.js";
export { type Initialised, type InitOptions, init } from "./commands/init/init.js";
export type { Notification } from "./commands/project/notify.js";
export { type Applied, type ApplyOptions, apply } from "./commands/review/apply.js";
export {
  approve,
  type DecisionOptions,
  prepareDecision,
  reject,
  reopen,
  type SignedDecision,
  type StatementOptions,
  submitDecision,
} from "./commands/review/decide.js";
export {
  type PendingOptions,
  type PendingReview,
  pending,
  type ReviewDetail,
  type ShowOptions,
  show,
  status,
} from "./commands/review/read.js";
export { type Practice, type TryOptions, type TryRow, tryCases } from "./commands/try.js";
export { type HarnessSummary, validate } from "./commands/validate.js";
export type { DecisionKind, Verdict } from "./domain/entry.js";
export type { GateEvidence } from "./domain/gate.js";
export type { ProposalInput } from "./domain/proposal.js";
export type { Trajectory } from "./domain/trajectory.js";
export { type ErrorCode, HarnessError, type Problem } from "./errors.js";
export type { Untranslated } from "./harness/import/draft.js";
export type { ReviewSummary } from "./ledger/summary.js";
export type { Progress, ProjectOptions, RunOptions } from "./measure/options.js";
export { runWorker, type WorkerOptions } from "./measure/queue/worker.js";
export type {
  AuditorFunction,
  JudgeFunction,
  Judgement,
  RunnerCall,
  RunnerFunction,
} from "./measure/runners/function.js";
export type { Question } from "./measure/runners/runner.js";
export type { FileDiff, Hunk } from "./platform/git/diff.js";
export type {
  BenchmarkResult,
  CaseResult,
  EvaluationResult,
  ExpansionSummary,
  ImprovementDelta,
  MetricResult,
  RegressionResult,
  SideUsage,
  Usage,
} from "./policy/evaluation.js";
export type { GateStanding } from "./policy/reviews/review.js";
export type { JudgeAgreement, JudgedExample, JudgeExample } from "./policy/scoring/agreement.js";
export type { Comparison } from "./policy/scoring/compare.js";
export type { Interval } from "./policy/scoring/confidence.js";
export {
  type EvalCase,
  EvalHarness,
  type EvalRow,
  type EvalRun,
  type Scorer,
} from "./policy/scoring/eval-harness.js";
export type { Outcome, Stability, Tally } from "./policy/scoring/outcome.js";
export type { Audit } from "./policy/situation.js";
export type { AgentFile } from "./subjects/loads.js";
export { type ReportFormat, renderResult } from "./ui/report/render.js";
