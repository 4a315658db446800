import { dirname, resolve } from "node:path";
import { type ExpansionType, parseRequest } from "../../domain/expansion.js";
import { readInput } from "../../platform/files.js";
import { parseSource, valueSource } from "../../platform/formats/source.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { withProject } from "../project/open.js";
import { cwdOf } from "../project/project.js";
import { draftAddition } from "./additions.js";
import { draftAmendment, draftFiles } from "./amend.js";
import { additionOf, startDraft } from "./draft.js";
import { type RequestOptions, submitDraft } from "./submit.js";

/** What goes under `expansion_request:` in a file. */
export interface ExpansionInput {
  type: ExpansionType;
  justification: string;
  [key: string]: unknown;
}

/** Asks for the harness to grow. The request is refused, or waits for approvers like any review. */
export function expand(
  input: string | ExpansionInput,
  options: RequestOptions = {},
): Promise<EvaluationResult> {
  return withProject(options, async (project) => {
    const cwd = cwdOf(options);
    const isFile = typeof input === "string";
    const request = parseRequest(
      isFile
        ? parseSource(input, readInput(resolve(cwd, input), input))
        : valueSource("the request", input),
    );
    const draft = await startDraft(project, {
      request,
      lookIn: isFile ? [dirname(resolve(cwd, input)), cwd] : [cwd],
      confinedTo: isFile ? undefined : project.repository.root,
    });

    const isAmendment = request.type === "amendment";
    if (!isAmendment && request.retire !== undefined)
      draft.conflicts.push("it retires a test, which only an amendment may do");
    draftFiles(draft, request.files);
    const { source, bytes } = additionOf(draft);
    await (isAmendment ? draftAmendment(draft, source) : draftAddition(draft, source, bytes));
    return submitDraft(project, draft, options);
  });
}

export type { ExpandOptions } from "./submit.js";
