// The library. docs/integrations.md lists all that is exported here.

export { log } from "./commands/audit/log.js";
export { prune } from "./commands/audit/prune.js";
export { replay } from "./commands/audit/replay.js";
export { checkpoint, verify } from "./commands/audit/verify.js";
export { check } from "./commands/check.js";
export { compare, stability } from "./commands/compare.js";
export { demo } from "./commands/demo.js";
export { doctor } from "./commands/doctor/doctor.js";
export { evaluate, revert } from "./commands/evaluate/evaluate.js";
export type { ProposalInput } from "./commands/evaluate/proposal.js";
export { chore, expand } from "./commands/expand/expand.js";
export { preview } from "./commands/expand/preview.js";
export { freeze } from "./commands/freeze.js";
export { checkCommit, installHooks } from "./commands/hooks.js";
export { importSession, importSuite } from "./commands/import.js";
export { improve } from "./commands/improve/improve.js";
export { init } from "./commands/init/init.js";
export { apply } from "./commands/review/apply.js";
export {
  approve,
  prepareDecision,
  reject,
  reopen,
  submitDecision,
} from "./commands/review/decide.js";
export { pending, show, status } from "./commands/review/read.js";
export { tryCases } from "./commands/try.js";
export { validate } from "./commands/validate.js";
export { HarnessError } from "./errors.js";
export type { Night } from "./improve/night.js";
export { runWorker } from "./measure/queue/worker.js";
export type { AuditorFunction, JudgeFunction, RunnerFunction } from "./measure/runners/function.js";
export type { EvaluationResult } from "./policy/evaluation.js";
export { EvalHarness } from "./policy/scoring/compare.js";
export { renderResult } from "./ui/report/render.js";
