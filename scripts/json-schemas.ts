// The formats as JSON Schemas. zod describes a value after it was tidied, so the other spellings
// that the readers take are added here: an editor should not underline a file that loads.
import * as z from "zod";
import { proposalSchema } from "../src/commands/evaluate/proposal.js";
import { requestSchema } from "../src/domain/expansion.js";
import { settingsSchema, targetSchema } from "../src/harness/load.js";
import { gateSchema } from "../src/harness/parse-gate.js";
import {
  benchmarkSchema,
  regressionSuiteSchema,
  taskSchema,
  testSchema,
} from "../src/harness/parse-suite.js";
import { checkSchema } from "../src/measure/checks/kinds.js";
import { runnerSchema } from "../src/measure/runners/kinds.js";
import { LENIENT_LISTS, list, object } from "../src/platform/formats/fields.js";

type Json = Record<string, unknown>;

/** A reader takes a spelling if it turns the example into the type that the format wants. */
const SPELLINGS: { example: unknown; becomes: string[]; schema: Json }[] = [
  { example: 1, becomes: ["string"], schema: { type: ["number", "boolean"] } },
  {
    example: "yes",
    becomes: ["boolean"],
    schema: { enum: ["yes", "no", "Yes", "No", "true", "false"] },
  },
  {
    example: "80%",
    becomes: ["number", "integer"],
    schema: { type: "string", pattern: "^\\d*\\.?\\d+ ?%?$" },
  },
  { example: "a b", becomes: ["array", "object"], schema: { type: "string" } },
  { example: [0, 1], becomes: ["string"], schema: { type: "array", items: { type: "number" } } },
];

const FILES = {
  harness: ["harness", settingsSchema],
  benchmark: ["benchmark", benchmarkSchema.extend({ tasks: list(taskSchema).optional() })],
  regression: [
    "regression_suite",
    regressionSuiteSchema.extend({ tests: list(testSchema).optional() }),
  ],
  gate: ["gate", gateSchema],
  proposal: ["proposal", proposalSchema],
  expansion: ["expansion_request", requestSchema],
} as const;

/** Written once under `definitions`, wherever they are used. */
const NAMED = {
  check: checkSchema,
  runner: runnerSchema,
  target: targetSchema,
  task: taskSchema,
  test: testSchema,
};

export function jsonSchemas(): Record<string, Json> {
  for (const [id, schema] of Object.entries(NAMED)) z.globalRegistry.add(schema, { id });
  return Object.fromEntries(
    Object.entries(FILES).map(([name, [wrapper, schema]]) => {
      const file = object({ [wrapper]: schema }).meta({ title: `Frostgate ${name}` });
      return [name, z.toJSONSchema(file, { target: "draft-7", io: "input", override })];
    }),
  );
}

function override({
  zodSchema,
  jsonSchema,
}: {
  zodSchema: z.core.$ZodTypes;
  jsonSchema: Json;
}): void {
  const { def } = zodSchema._zod;
  // Editors compile a pattern without the u flag, under which \p{L} would match no letter.
  if (String(jsonSchema.pattern).includes("\\p{")) delete jsonSchema.pattern;
  if (def.type === "object") jsonSchema.required = requiredKeys(def.shape);
  if (def.type !== "pipe" || !(def.in instanceof z.core.$ZodTransform)) return;
  const read = def.in._zod.def.transform as (value: unknown) => unknown;
  const fits = (example: unknown): boolean => z.safeParse(zodSchema, example).success;
  const others = LENIENT_LISTS.has(def.out)
    ? [jsonSchema.items, ...(jsonSchema.minItems ? [] : [{ type: "null" }])]
    : SPELLINGS.filter(
        ({ example, becomes }) =>
          becomes.includes(String(jsonSchema.type)) &&
          becomes.includes(typeOf(read(example))) &&
          (jsonSchema.pattern === undefined || fits(example)),
      ).map(({ schema }) => schema);
  if (others.length === 0) return;
  const { description, ...usual } = jsonSchema;
  for (const key of Object.keys(usual)) delete jsonSchema[key];
  Object.assign(jsonSchema, { description, anyOf: [usual, ...others] });
}

/** zod takes any field that is tidied first to be optional, so each is asked. */
function requiredKeys(shape: z.core.$ZodShape): string[] | undefined {
  const keys = Object.keys(shape).filter(
    (key) => !z.safeParse(shape[key] as z.core.$ZodType, undefined).success,
  );
  return keys.length > 0 ? keys : undefined;
}

function typeOf(value: unknown): string {
  return Array.isArray(value) ? "array" : typeof value;
}
