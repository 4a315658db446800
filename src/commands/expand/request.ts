import { dirname, resolve } from "node:path";
import { type ExpansionType, parseRequest } from "../../domain/expansion.js";
import { readInput } from "../../platform/files.js";
import { type Source, valueSource, within } from "../../platform/formats/source.js";
import { parseSource } from "../../platform/formats/yaml.js";
import type { EvaluationResult } from "../../policy/evaluation.js";
import { withProject } from "../project/open.js";
import { cwdOf } from "../project/project.js";
import { draftAddition } from "./additions.js";
import { draftAmendment, draftFiles } from "./amend.js";
import type { Draft } from "./draft.js";
import { startDraft } from "./draft.js";
import { readNamed } from "./named-files.js";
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
    });

    const isAmendment = request.type === "amendment";
    if (!isAmendment && request.retire !== undefined)
      draft.conflicts.push("it retires a test, which only an amendment may do");
    await draftFiles(draft, request.files);
    const { source, bytes } = await additionOf(draft);
    await (isAmendment ? draftAmendment(draft, source) : draftAddition(draft, source, bytes));
    return submitDraft(project, draft, options);
  });
}

/** What the request proposes, whether written in it or in a file of its own. */
async function additionOf(draft: Draft): Promise<{ source: Source; bytes?: Buffer }> {
  const { proposed_addition: addition, source } = draft.request;
  if (typeof addition !== "string") return { source: within(source, ["proposed_addition"]) };
  const { path, bytes } = await readNamed(draft, addition, "proposed_addition");
  draft.lookIn.unshift(dirname(path));
  return { source: parseSource(addition, bytes), bytes };
}

export type { ExpandOptions } from "./submit.js";
