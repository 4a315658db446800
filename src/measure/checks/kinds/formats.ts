// Checks that a text is a valid document: JSON that meets a schema, or a skill.
import { posix } from "node:path";
import type { Ajv, KeywordDefinition, ValidateFunction } from "ajv";
import * as z from "zod";
import { failed, fromMisses, type Grade, PASSED } from "../../../domain/result.js";
import { messageOf } from "../../../errors.js";
import { loadParser, type SchemaDraft } from "../../../platform/files.js";
import { withLf } from "../../../platform/formats/decode.js";
import { flag } from "../../../platform/formats/fields.js";
import { parseFrontMatter } from "../../../platform/formats/front-matter.js";
import { isRecord, parseJson, unfenced } from "../../../platform/json.js";
import { quote, shorten } from "../../../platform/words.js";
import { checkKind, type Seen } from "../kind.js";

const schemaSchema = z.union([z.record(z.string(), z.unknown()), z.boolean()]);
export type Schema = z.output<typeof schemaSchema>;

const dialects = new Map<SchemaDraft, Ajv>();
const validators = new Map<string, ValidateFunction>();

const DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/;

/** Keys of OpenAPI, editors and vendors that describe a value, and ask nothing of it. */
const ANNOTATION =
  /"(x-[^"\\]*|examples?|xml|externalDocs|discriminator|markdownDescription|enumNames|propertyOrdering|deprecated|readOnly|writeOnly)":/gi;

interface Arithmetic {
  isMultiple(step: number, value: number): boolean;
}

const MULTIPLE_OF: KeywordDefinition = {
  keyword: "multipleOf",
  type: "number",
  validate(this: Arithmetic, step: number, value: number): boolean {
    return this.isMultiple(step, value);
  },
  errors: false,
  error: { message: ({ schema }) => `must be multiple of ${schema}` },
};

export const jsonSchema = checkKind({
  key: "json_schema",
  schema: schemaSchema.describe(
    "The output, or what one code fence around it holds, is JSON that meets this schema, of draft 4, 6, 7, 2019-09 or 2020-12.",
  ),
  reads: "text",
  run: (schema, seen) => checkSchemaWith(isMultiple, schema, seen),
});

/** `isMultiple` decides `multipleOf`. */
export function checkSchemaWith(
  isMultiple: Arithmetic["isMultiple"],
  schema: Schema,
  { text, value = parseJson(unfenced(text)) }: Seen,
): Grade {
  if (value === undefined) return failed("is not JSON");
  const validate = validatorFor(schema);
  if (validate === null || validate.call({ isMultiple }, value)) return PASSED;
  return fromMisses(
    (validate.errors?.slice(0, 3) ?? []).map(
      ({ instancePath, message }) =>
        `breaks the schema: ${shorten(instancePath, 80) || "the value"} ${message}`,
    ),
  );
}

/** Why ajv cannot use a schema, or null if it can. */
export function schemaProblem(schema: unknown): string | null {
  try {
    validatorFor(schema as Schema);
    return null;
  } catch (error) {
    return `\`json_schema\` is not a usable JSON Schema: ${messageOf(error)}.`;
  }
}

/** Null for a schema that any JSON meets. */
function validatorFor(schema: Schema): ValidateFunction | null {
  const json = JSON.stringify(schema);
  if (json === "{}" || json === "true") return null;
  const known = validators.get(json);
  if (known !== undefined) return known;
  // An asynchronous validator returns a promise, which would read as a pass.
  if (typeof schema === "object" && schema.$async) throw new Error("$async is not supported");
  const ajv = ajvFor(draftOf(schema, json));
  // Other unknown keywords stay errors: a misspelt `required` would let everything through.
  for (const [, keyword = ""] of json.matchAll(ANNOTATION)) ajv.RULES.keywords[keyword] = true;
  // The class stands for the draft, however its address is spelt.
  const namesDraft = typeof schema === "object" && DRAFT.test(String(schema.$schema));
  const validate = ajv.compile(namesDraft ? { ...schema, $schema: undefined } : schema);
  validators.set(json, validate);
  return validate;
}

function draftOf(schema: Schema, json: string): SchemaDraft {
  const { $schema = "", id } = typeof schema === "object" ? schema : {};
  const looksOld = id !== undefined || /"exclusiveM(in|ax)imum":(true|false)/.test(json);
  if ($schema === "" ? looksOld : String($schema).includes("draft-04")) return "draft-04";
  if (json.includes("draft/2019-09")) return "2019-09";
  return /draft\/2020-12|"(prefixItems|unevaluated\w+|dependentRequired|m(in|ax)Contains)"/.test(
    json,
  )
    ? "2020-12"
    : "draft-07";
}

function ajvFor(draft: SchemaDraft): Ajv {
  let ajv = dialects.get(draft);
  if (ajv === undefined) {
    const { [draft]: Dialect, addFormats } = loadParser("ajv");
    ajv = new Dialect({
      strictTypes: false,
      strictTuples: false,
      addUsedSchema: false,
      ownProperties: true,
      logger: false,
      passContext: true,
    });
    addFormats(ajv);
    ajv.removeKeyword("multipleOf").addKeyword(MULTIPLE_OF);
    dialects.set(draft, ajv);
  }
  return ajv;
}

/** Exact, where ajv's `multipleOfPrecision` is wrong for very large and very small numbers. */
function isMultiple(step: number, value: number): boolean {
  const [[stepDigits, stepPower], [digits, power]] = [decimalOf(step), decimalOf(value)];
  const scale = 10n ** BigInt(Math.abs(power - stepPower));
  return (power > stepPower ? (digits * scale) % stepDigits : digits % (stepDigits * scale)) === 0n;
}

/** 19.99 is 1999 times 10 to the -2. */
function decimalOf(value: number): [digits: bigint, power: number] {
  const [whole, fraction = "", power] =
    /(\d)\.?(\d*)e(.*)/.exec(value.toExponential())?.slice(1) ?? [];
  return [BigInt(`${whole}${fraction}`), Number(power) - fraction.length];
}

/** By agentskills.io. Keys that it does not list are let through, because agents define their own. */
export const validSkill = checkKind({
  key: "valid_skill",
  schema: flag
    .refine(Boolean, "can only be true")
    .describe("The text is a valid SKILL.md by the Agent Skills specification."),
  reads: "text",
  run: (_wanted, { text, check, subject }) => gradeSkill(text, check.path ?? subject),
});

function gradeSkill(text: string, file: string): Grade {
  const { state, fields } = parseFrontMatter(withLf(text));
  if (state === "none") return failed("does not start with YAML front matter");
  if (state === "unreadable")
    return failed('has front matter that is not valid YAML (a value that holds ": " needs quotes)');
  return fromMisses([
    ...nameMisses(fields.name, posix.basename(posix.dirname(file))),
    ...lengthMisses("description", fields.description, 1024),
    ...("compatibility" in fields ? lengthMisses("compatibility", fields.compatibility, 500) : []),
    ...("metadata" in fields && !isRecord(fields.metadata)
      ? ["has `metadata` that is not a map"]
      : []),
  ]);
}

function nameMisses(name: unknown, folder: string): string[] {
  const misses = lengthMisses("name", name, 64);
  if (typeof name !== "string" || misses.length > 0) return misses;
  if (
    name !== name.toLowerCase() ||
    !/^[\p{L}\p{N}]+(-[\p{L}\p{N}]+)*$/u.test(name.normalize("NFKC"))
  ) {
    return [
      `has the name ${quote(name)}, wanted lower-case letters and digits joined by single hyphens`,
    ];
  }
  const matches = folder === "." || name.normalize("NFKC") === folder.normalize("NFKC");
  return matches
    ? []
    : [`has the name ${quote(name)}, wanted that of its folder, ${quote(folder)}`];
}

function lengthMisses(key: string, value: unknown, longest: number): string[] {
  if (typeof value !== "string" || value.trim() === "")
    return [`has no \`${key}\` text in its front matter`];
  const { length } = [...value];
  return length > longest
    ? [`has a \`${key}\` of ${length} characters, wanted at most ${longest}`]
    : [];
}
