// A request to change the harness, as its author writes it.
import * as z from "zod";
import {
  filledText,
  innerPath,
  label,
  list,
  object,
  remark,
  slug,
} from "../platform/formats/fields.js";
import { parseWith, type Source, within } from "../platform/formats/source.js";
import { isRecord } from "../platform/json.js";

export const EXPANSION_TYPES = [
  "new_benchmark",
  "new_regression",
  "new_gate",
  "new_version",
  "amendment",
] as const;
export type ExpansionType = (typeof EXPANSION_TYPES)[number];

/** A target's name, or a new target. The harness's own rules check the rest of a new one. */
const bindingSchema = z.preprocess(
  (value) => (isRecord(value) ? value : { name: value }),
  z.looseObject({ name: slug }),
);

export const retireSchema = list(
  object({ suite: slug.optional(), case: label, reason: filledText }),
);

/** Repository path to new content: text, `{from: PATH}` beside the request, or null to delete. */
export const filesSchema = z.record(
  innerPath,
  z.union([z.string(), z.null(), object({ from: filledText })]),
);

export const requestSchema = object({
  id: label.optional(),
  type: z.enum(EXPANSION_TYPES),
  justification: label,
  applies_to: list(bindingSchema, 1)
    .optional()
    .describe("Target names, or a new target {name, match}. Default: all."),
  proposed_addition: z
    .union([z.string(), z.record(z.string(), z.unknown())])
    .optional()
    .describe("A suite, a gate or settings, or the path of a file that holds them."),
  retire: retireSchema.optional().describe("For an amendment: tests that are wrong."),
  files: filesSchema.optional().describe("Frozen files to add or, in an amendment, to change."),
  approval_required: z.unknown().optional(),
  process: z.unknown().optional(),
  comment: remark,
});

export interface ExpansionRequest extends z.output<typeof requestSchema> {
  source: Source;
}

export function parseRequest(file: Source): ExpansionRequest {
  if (isRecord(file.value) && "type" in file.value)
    return { ...parseWith(requestSchema, file), source: file };
  const { expansion_request: request } = parseWith(
    object({ expansion_request: requestSchema }),
    file,
  );
  return { ...request, source: within(file, ["expansion_request"]) };
}
