import type { FileDiff } from "../../platform/git/diff.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { evaluationView } from "./evaluation.js";
import { evaluationTests, renderJunit } from "./junit.js";
import { renderMarkdown } from "./markdown.js";
import { renderTerminal } from "./terminal.js";

export type ReportFormat = "text" | "markdown" | "junit";

/** A result as the command line prints it. One from `show` includes its diff. */
export function renderResult(
  result: EvaluationResult & { diff?: FileDiff[] },
  format: ReportFormat = "text",
): string {
  if (format === "junit") return renderJunit(evaluationTests(result));
  const view = evaluationView(result, { now: Date.now(), flags: "", diff: result.diff });
  return format === "markdown" ? renderMarkdown(view) : renderTerminal(view, false);
}
