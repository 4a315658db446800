// Drafts an amendment: settings, approvers, changed frozen files and retired tests.

import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import * as z from "zod";
import { type ExpansionRequest, filesSchema, retireSchema } from "../../domain/expansion.js";
import { BUILT_IN_GATES, type Gate, type GateTerms, type When } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Approver } from "../../domain/settings.js";
import { WRAPPERS } from "../../harness/definitions.js";
import { gateSchema, withTrigger } from "../../harness/parse-gate.js";
import { approverSchema, settingsSchema } from "../../harness/settings-schema.js";
import { isRecord } from "../../platform/digest.js";
import { packagePath } from "../../platform/files.js";
import { list, object } from "../../platform/formats/fields.js";
import { type Source, within } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { parsePublicKey } from "../../platform/ssh-key.js";
import { plural, quote, sameName, someOf, suggest, unique } from "../../platform/words.js";
import { retire } from "./cases.js";
import {
  addTo,
  type Draft,
  editDefinition,
  listIn,
  refuseRequest,
  withValue,
  writtenSettings,
} from "./draft.js";
import { readNamed } from "./named-files.js";
import { draftAddition } from "./request.js";

// Drafts changes to gates: their time-outs, their conditions and their quorums.

const GATE_KEYS = Object.keys(gateSchema.shape).filter((key) => key !== "id");

/** `path` is what follows `gates.` in a key such as `gates.threshold-gate.timeout`. */
export function draftGateSetting(draft: Draft, [id = "", ...path]: string[], value: unknown): void {
  const [key = ""] = path;
  const builtIn = BUILT_IN_GATES.map((gate) => gate.id);
  if (builtIn.includes(id)) {
    if (path.join(".") !== "timeout")
      throw refuseRequest(draft, `${id} is built in, and only gates.${id}.timeout can be set.`);
    draft.settings = withValue(draft, draft.settings, ["timeouts", id], value);
    return;
  }
  const { gates } = draft.harness;
  const gate = gates.find((each) => each.id === id);
  if (gate === undefined) {
    const advice = suggest(id, [...gates.map((each) => each.id), ...builtIn]);
    throw refuseRequest(draft, `there is no gate ${quote(id)}. ${advice}`);
  }
  if (!GATE_KEYS.includes(key))
    throw refuseRequest(
      draft,
      `a gate has no ${quote(key)} to set. Write gates.${id}.timeout, or a condition such as gates.${id}.when.paths.`,
    );
  editDefinition(draft, gate.file, "gate", (written) => {
    // A phrase would add its own condition back, and no longer say what the gate does.
    const { trigger = "", ...others } = written;
    const spellsOut = key === "when" && Object.keys(withTrigger({}, String(trigger))).length > 0;
    const when = withTrigger((written.when ?? {}) as When, String(trigger));
    return withValue(draft, spellsOut ? { ...others, when } : written, path, value);
  });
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
  for (const { gate, to } of raisable) draftGateSetting(draft, [gate.id, "approvers"], to);
}

// `--set runner.model=...` means the harness's model, in however many places that is written.

type Changes = [key: string, value: unknown][];

/** A runner as it is written, with the path to it. */
interface Place {
  path: string[];
  type: unknown;
  model: unknown;
}

/** The keys that say which model answers. The others, such as `temperature`, tune one use of it. */
const NAMING = ["type", "model", "base_url", "api_key_env", "price"];

/** Each `runner.KEY` as a change to every place that has the same model. Other keys come after. */
export function spreadOverModel(draft: Draft, changes: Changes): [string[], unknown][] {
  const all = changes.map(([key, value]): [string[], unknown] => [key.split("."), value]);
  const shared = all.filter(([[first, key]]) => first === "runner" && key !== undefined);
  if (shared.length === 0) return all;
  const keys = shared.map(([[, key]]) => key);
  const [runners, others] = [
    placesOf(draft, ["runner"], "targets"),
    placesOf(draft, ["judge", "proposer"], "auditors"),
  ];
  const main = findMain(draft, runners, keys.includes("model"));
  if (main === undefined && keys.includes("model") && !keys.includes("type"))
    throw refuseRequest(
      draft,
      "no runner of this harness has a model. Give a target one with --set 'targets.NAME.runner={type: openai, model: MODEL}'.",
    );
  if (main === undefined) return all;

  const follows = (place: Place, key: string): boolean => {
    if (place.model !== main.model) return false;
    // An agent's model may also be the judge, or another target's, by way of its provider's API.
    if (place.type !== main.type) return key === "model" && !keys.includes("type");
    return runners.includes(place) || NAMING.includes(key);
  };
  const spread = shared.flatMap(([[, ...rest], value]) =>
    [...runners, ...others]
      .filter((place) => follows(place, rest[0] ?? ""))
      .map(({ path }): [string[], unknown] => [[...path, ...rest], value]),
  );
  return [...spread, ...all.filter((change) => !shared.includes(change))];
}

/** The default runner if it has a model, and else the model that the targets have in common. */
function findMain(draft: Draft, runners: readonly Place[], setsModel: boolean): Place | undefined {
  const [first] = runners;
  if (first?.path.length === 1) return first;
  if (!setsModel && draft.harness.settings.runner.type !== "template") return undefined;
  const models = unique(runners.map(({ model }) => String(model)));
  if (models.length <= 1) return first;
  throw refuseRequest(
    draft,
    `the targets have different models (${someOf(models)}). Say whose is meant, as in --set ${first?.path.join(".")}.model=MODEL.`,
  );
}

function placesOf({ settings }: Draft, keys: readonly string[], listKey: string): Place[] {
  const written = keys.map((key): [string[], unknown] => [[key], settings[key]]);
  for (const { name, runner } of listIn<Record<string, unknown>>(settings, listKey))
    written.push([[listKey, String(name), "runner"], runner]);
  return written.flatMap(([path, runner]) =>
    isRecord(runner) && runner.model !== undefined
      ? { path, type: runner.type, model: runner.model }
      : [],
  );
}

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
