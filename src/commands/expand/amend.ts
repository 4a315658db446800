// Drafts an amendment: settings, approvers, changed frozen files and retired tests.

import * as z from "zod";
import { type ExpansionRequest, filesSchema, retireSchema } from "../../domain/expansion.js";
import type { Approver } from "../../domain/settings.js";
import { WRAPPERS } from "../../harness/definitions.js";
import { approverSchema, settingsSchema } from "../../harness/settings-schema.js";
import { isRecord } from "../../platform/digest.js";
import { list, object } from "../../platform/formats/fields.js";
import { type Source, within } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { parsePublicKey } from "../../platform/ssh-key.js";
import { quote, sameName, suggest } from "../../platform/words.js";
import { draftAddition } from "./additions.js";
import { retire } from "./cases.js";
import { addTo, type Draft, listIn, refuseRequest, withValue, writtenSettings } from "./draft.js";
import { draftGateSetting } from "./gates.js";
import { spreadOverModel } from "./model.js";
import { readNamed } from "./named-files.js";

const { version: _version, ...amendable } = settingsSchema.shape;
const anything = z.unknown().optional();

/** Each setting that is given replaces the old one whole, and null removes it. */
export const amendmentSchema = object({
  ...Object.fromEntries(Object.entries(amendable).map(([key, schema]) => [key, schema.nullish()])),
  add_approvers: list(approverSchema)
    .optional()
    .describe("People, or keys of people, to add to those listed."),
  retire: retireSchema.optional(),
  files: filesSchema.optional(),
  version: anything,
  benchmark: anything,
  regression_suite: anything,
  gate: anything,
});

export async function draftAmendment(draft: Draft, addition: Source): Promise<void> {
  const { harness: nested, ...flat } = isRecord(addition.value) ? addition.value : {};
  const written = { ...flat, ...(isRecord(nested) ? nested : {}) };
  const source = {
    ...(nested === undefined ? addition : within(addition, ["harness"])),
    value: written,
  };
  const { add_approvers = [], retire: wrong = [], files } = parseWith(amendmentSchema, source);
  await draftFiles(draft, files);
  for (const [key, value] of Object.entries(written).filter(([key]) => key in amendable)) {
    if (value === null) delete draft.settings[key];
    else draft.settings[key] = structuredClone(value);
  }
  for (const person of add_approvers) addApprover(draft, person);
  for (const each of [...wrong, ...(draft.request.retire ?? [])])
    retire(draft, each.case, each.suite, each.reason);
  if (Object.keys(written).some((key) => key in WRAPPERS)) await draftAddition(draft, source);
}

export async function draftFiles(draft: Draft, files: ExpansionRequest["files"]): Promise<void> {
  for (const [path, content] of Object.entries(files ?? {})) {
    const written = isRecord(content)
      ? (await readNamed(draft, content.from, "files")).bytes
      : content;
    const bytes = written === null ? null : Buffer.from(written);
    draft.files.set(path, bytes);
    if (path === draft.harness.settingsFile && bytes !== null)
      draft.settings = writtenSettings(path, bytes);
  }
}

/** Adds a person, or more keys of one who is listed. */
export function addApprover({ settings }: Draft, { name, keys, github }: Approver): void {
  const listed = listIn<Record<string, unknown>>(settings, "approvers").find((person) =>
    sameName(String(person.name), name),
  );
  const known = listIn<string>(listed ?? {}, "keys").map(parsePublicKey);
  const added = keys.filter((key) => !known.includes(parsePublicKey(key)));
  const login = github === undefined ? {} : { github };
  if (listed === undefined) addTo(settings, "approvers", { name, keys, ...login });
  else addTo(Object.assign(listed, login), "keys", ...added);
}

const SETTABLE = [...Object.keys(amendable), "gates"];

/** A list, a map, quoted text, a number, true, false or null. Anything else is text as typed. */
const YAML_VALUE = /^[[{"']|^(null|true|false|-?[\d.]+)$/;

/** Reads a value as harness.yaml would under that key, where `model: 4.10` is not 4.1. */
export function parseSetting(key: string, typed: string): unknown {
  if (!YAML_VALUE.test(typed)) return typed;
  const last = key.split(".").at(-1) ?? "";
  return within(parseSourceText(`--set ${key}`, `${JSON.stringify(last)}: ${typed}`), [last]).value;
}

/** Null removes a key. An item of a list is named by its `name`, as in `targets.skills.attempts`. */
export function draftSettings(draft: Draft, changes: Readonly<Record<string, unknown>>): void {
  for (const [path, value] of spreadOverModel(draft, Object.entries(changes))) {
    const [first = "", ...rest] = path;
    if (first === "version")
      throw refuseRequest(draft, "the version rises by itself, and cannot be set.");
    if (!SETTABLE.includes(first) || path.includes("")) {
      const advice = suggest(first, SETTABLE);
      throw refuseRequest(draft, `there is no setting ${quote(path.join("."))}. ${advice}`);
    }
    if (first === "gates") draftGateSetting(draft, rest, value);
    else draft.settings = withValue(draft, draft.settings, path, value);
  }
}
