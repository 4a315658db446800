// Drafts an amendment: settings, approvers, quorums, changed frozen files and retired tests.

import { readdirSync, readFileSync } from "node:fs";
import { parse, parseDocument } from "yaml";
import * as z from "zod";
import { type ExpansionRequest, filesSchema, retireSchema } from "../../domain/expansion.js";
import type { Gate, GateTerms } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Approver } from "../../domain/settings.js";
import { WRAPPERS } from "../../harness/definitions.js";
import { approverSchema, settingsSchema } from "../../harness/settings-schema.js";
import { isRecord } from "../../platform/digest.js";
import { packagePath } from "../../platform/files.js";
import { decodeFile } from "../../platform/formats/decode.js";
import { list, object } from "../../platform/formats/fields.js";
import { type Source, within } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { parsePublicKey } from "../../platform/ssh-key.js";
import { plural, quote, sameName, suggest } from "../../platform/words.js";
import { draftAddition } from "./additions.js";
import { retire } from "./cases.js";
import { addTo, type Draft, frozenBytes, listIn, refuseRequest, writtenSettings } from "./draft.js";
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
export function addApprover({ settings }: Draft, { name, keys }: Approver): void {
  const listed = listIn<Record<string, unknown>>(settings, "approvers").find((person) =>
    sameName(String(person.name), name),
  );
  const known = listIn<string>(listed ?? {}, "keys").map(parsePublicKey);
  const added = keys.filter((key) => !known.includes(parsePublicKey(key)));
  if (listed === undefined) addTo(settings, "approvers", { name, keys });
  else addTo(listed, "keys", ...added);
}

const SETTABLE = Object.keys(settingsSchema.shape).filter((key) => key !== "version");

/** A list, a map, quoted text, a number, true, false or null. Anything else is text as typed. */
const YAML_VALUE = /^[[{"']|^(null|true|false|-?[\d.]+)$/;

/** Reads a value as harness.yaml would under that key, where `model: 4.10` is not 4.1. */
export function parseSetting(key: string, typed: string): unknown {
  if (!YAML_VALUE.test(typed)) return typed;
  const last = key.split(".").at(-1) ?? "";
  return within(parseSourceText(`--set ${key}`, `${JSON.stringify(last)}: ${typed}`), [last]).value;
}

/** Null removes the key. An item of a list is named by its `name`, as in `targets.skills.attempts`. */
export function draftSetting(draft: Draft, key: string, value: unknown): void {
  const path = key.split(".");
  const [first = ""] = path;
  if (first === "version")
    throw refuseRequest(draft, "the version rises by itself, and cannot be set.");
  if (!SETTABLE.includes(first) || path.includes(""))
    throw refuseRequest(draft, `there is no setting ${quote(key)}. ${suggest(first, SETTABLE)}`);

  const updated = (holder: unknown, depth: number): unknown => {
    const step = path[depth];
    if (step === undefined) return value;
    const above = path.slice(0, depth).join(".");
    if (Array.isArray(holder) || (isRecord(holder) && depth === 1 && holder.name === step)) {
      const items = [holder].flat();
      const names = items.flatMap((item) => (isRecord(item) ? [String(item.name)] : []));
      if (!names.includes(step))
        throw refuseRequest(
          draft,
          `${above} has no item named ${quote(step)}. ${suggest(step, names)}`,
        );
      return items
        .map((item, at) => (names[at] === step ? updated(item, depth + 1) : item))
        .filter((item) => item !== null);
    }
    const fields = new Map(Object.entries(isRecord(holder) ? holder : {}));
    const next = updated(fields.get(step), depth + 1);
    if (next === null) fields.delete(step);
    else fields.set(step, next);
    return Object.fromEntries(fields);
  };
  draft.settings = updated(draft.settings, 0) as Draft["settings"];
}

/** `init` fits each quorum to the people who are enrolled. With more people, it can rise again. */
function raisableQuorums(gates: readonly Gate[], people: number): { gate: Gate; to: number }[] {
  const usual: GateTerms[] = readdirSync(packagePath("templates", "gates")).map(
    (name) => parse(readFileSync(packagePath("templates", "gates", name), "utf8")).gate,
  );
  return gates.flatMap((gate) => {
    const to = Math.min(people, usual.find(({ id }) => id === gate.id)?.approvers ?? 0);
    return to > gate.approvers ? [{ gate, to }] : [];
  });
}

/** What to tell someone who adds an approver. */
export function quorumOffers(before: Harness, { settings, gates }: Harness): string[] {
  if (settings.approvers.length <= before.settings.approvers.length) return [];
  return raisableQuorums(gates, settings.approvers.length).map(
    ({ gate, to }) =>
      `${gate.id} needs ${plural(gate.approvers, "approver")}, and could now need ${to}. \`frostgate expand --raise-quorums -m "YOUR REASON"\` asks for that.`,
  );
}

export function draftQuorums(draft: Draft): void {
  const raisable = raisableQuorums(draft.harness.gates, listIn(draft.settings, "approvers").length);
  if (raisable.length === 0)
    throw refuseRequest(
      draft,
      "no quorum can rise: each is the usual one, or already needs everyone.",
    );
  for (const { gate, to } of raisable) {
    const document = parseDocument(decodeFile(gate.file, frozenBytes(draft, gate.file)));
    document.setIn(["gate", "approvers"], to);
    const text = gate.file.endsWith(".json")
      ? `${JSON.stringify(document, null, 2)}\n`
      : document.toString({ lineWidth: 0 });
    draft.files.set(gate.file, Buffer.from(text));
  }
}
