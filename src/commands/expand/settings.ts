// Drafts changes to single settings: of the harness, its model, its gates and its approvers.

import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { BUILT_IN_GATES, type Gate, type GateTerms, type When } from "../../domain/gate.js";
import type { Harness } from "../../domain/harness.js";
import type { Approver } from "../../domain/settings.js";
import { settingsSchema } from "../../harness/load.js";
import { gateSchema, withTrigger } from "../../harness/parse-gate.js";
import { unique } from "../../platform/collections.js";
import { packagePath } from "../../platform/files.js";
import { within } from "../../platform/formats/source.js";
import { parseSourceText } from "../../platform/formats/yaml.js";
import { isRecord } from "../../platform/json.js";
import { parsePublicKey } from "../../platform/signing.js";
import { plural, quote, sameName, someOf, suggest } from "../../platform/words.js";
import { addTo, type Draft, listIn, type Written } from "./draft.js";

type SettingChange = [path: string[], value: unknown];

const SETTABLE = [...Object.keys(settingsSchema.shape).filter((key) => key !== "version"), "gates"];
const GATE_KEYS = Object.keys(gateSchema.shape).filter((key) => key !== "id");

/** A list, a map, quoted text, a number, true, false or null. Anything else is text as typed. */
const YAML_VALUE = /^[[{"']|^(null|true|false|-?[\d.]+)$/;

/** Reads a value as harness.yaml would under that key, where `model: 4.10` is not 4.1. */
export function parseSetting(key: string, typed: string): unknown {
  if (!YAML_VALUE.test(typed)) return typed;
  const last = key.split(".").at(-1) ?? "";
  return within(parseSourceText(`--set ${key}`, `${JSON.stringify(last)}: ${typed}`), [last]).value;
}

/** Null removes a key. An item of a list is named by its `name`, as in `targets.skills.attempts`. */
export function draftSettings(draft: Draft, wanted: Readonly<Written>): void {
  const changes = Object.entries(wanted).map(
    ([key, value]): SettingChange => [key.split("."), value],
  );
  for (const [path, value] of spreadOverModel(draft, changes)) {
    const [first = "", ...rest] = path;
    if (first === "version") throw draft.refusal("the version rises by itself, and cannot be set.");
    if (!SETTABLE.includes(first) || path.includes(""))
      throw draft.refusal(
        `there is no setting ${quote(path.join("."))}. ${suggest(first, SETTABLE)}`,
      );
    if (first === "gates") draftGateSetting(draft, rest, value);
    else draft.settings = withValue(draft, draft.settings, [path, value]);
  }
}

function withValue(draft: Draft, whole: Written, [path, value]: SettingChange): Written {
  const updated = (holder: unknown, depth: number): unknown => {
    const step = path[depth];
    if (step === undefined) return value;
    if (Array.isArray(holder) || (isRecord(holder) && depth === 1 && holder.name === step)) {
      const items = [holder].flat();
      const names = items.flatMap((item) => (isRecord(item) ? [String(item.name)] : []));
      const list = path.slice(0, depth).join(".");
      if (!names.includes(step))
        throw draft.refusal(`${list} has no item named ${quote(step)}. ${suggest(step, names)}`);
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
  return updated(whole, 0) as Written;
}

/** A runner as it is written, with the path to it. */
interface Place {
  path: string[];
  type: unknown;
  model: unknown;
}

/** The keys that say which model answers. The others, such as `temperature`, tune one use of it. */
const NAMING = ["type", "model", "base_url", "api_key_env", "price"];

/** `runner.KEY` means the harness's model, in however many places that is written. Other keys come after. */
function spreadOverModel(draft: Draft, all: SettingChange[]): SettingChange[] {
  const shared = all.filter(([[first, key]]) => first === "runner" && key !== undefined);
  if (shared.length === 0) return all;
  const sets = (wanted: string): boolean => shared.some(([[, key]]) => key === wanted);
  const runners = placesOf(draft, ["runner"], "targets");
  const places = [...runners, ...placesOf(draft, ["judge", "proposer"], "auditors")];
  // The default runner if it has a model, and else the model that the targets have in common.
  const [main] = runners;
  if (main === undefined && sets("model") && !sets("type"))
    throw draft.refusal(
      "no runner of this harness has a model. To give it one, add a suite by a request whose `applies_to` is a new target, {name, match, runner}.",
    );
  if (main === undefined) return all;
  if (main.path.length > 1) {
    if (!sets("model") && draft.harness.settings.runner.type !== "template") return all;
    const models = unique(runners.map(({ model }) => String(model)));
    if (models.length > 1)
      throw draft.refusal(
        `the targets have different models (${someOf(models)}). Say whose is meant, as in --set ${main.path.join(".")}.model=MODEL.`,
      );
  }

  const follows = (place: Place, key: string): boolean => {
    if (place.model !== main.model) return false;
    // An agent's model may also be the judge, or another target's, by way of its provider's API.
    if (place.type !== main.type) return key === "model" && !sets("type");
    return runners.includes(place) || NAMING.includes(key);
  };
  const spread = shared.flatMap(([[, key = "", ...rest], value]) =>
    places
      .filter((place) => follows(place, key))
      .map(({ path }): SettingChange => [[...path, key, ...rest], value]),
  );
  return [...spread, ...all.filter((change) => !shared.includes(change))];
}

function placesOf({ settings }: Draft, keys: readonly string[], listKey: string): Place[] {
  const written = keys.map((key): SettingChange => [[key], settings[key]]);
  for (const { name, runner } of listIn(settings, listKey))
    written.push([[listKey, String(name), "runner"], runner]);
  return written.flatMap(([path, runner]) =>
    isRecord(runner) && runner.model !== undefined
      ? { path, type: runner.type, model: runner.model }
      : [],
  );
}

/** `path` is what follows `gates.` in a key such as `gates.threshold-gate.timeout`. */
function draftGateSetting(draft: Draft, [id = "", ...path]: string[], value: unknown): void {
  const [key = ""] = path;
  if (BUILT_IN_GATES.some((gate) => gate.id === id)) {
    if (path.join(".") !== "timeout")
      throw draft.refusal(`${id} is built in, and only gates.${id}.timeout can be set.`);
    draft.settings = withValue(draft, draft.settings, [["timeouts", id], value]);
    return;
  }
  const gate = draft.harness.gates.find((each) => each.id === id);
  const ids = [...draft.harness.gates, ...BUILT_IN_GATES].map((each) => each.id);
  if (gate === undefined) throw draft.refusal(`there is no gate ${quote(id)}. ${suggest(id, ids)}`);
  if (!GATE_KEYS.includes(key))
    throw draft.refusal(
      `a gate has no ${quote(key)} to set. Write gates.${id}.timeout, or a condition such as gates.${id}.when.paths.`,
    );
  draft.edit(gate.file, "gate", (written) => {
    // A phrase would add its own condition back, and no longer say what the gate does.
    const { trigger = "", ...others } = written;
    const spellsOut = key === "when" && Object.keys(withTrigger({}, String(trigger))).length > 0;
    const when = withTrigger((written.when ?? {}) as When, String(trigger));
    return withValue(draft, spellsOut ? { ...others, when } : written, [path, value]);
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
    throw draft.refusal("no quorum can rise: each is the usual one, or already needs everyone.");
  for (const { gate, to } of raisable) draftGateSetting(draft, [gate.id, "approvers"], to);
}

/** Adds a person, or more keys of one who is listed. */
export function addApprover({ settings }: Draft, { name, keys, github }: Approver): void {
  const listed = listIn(settings, "approvers").find((person) =>
    sameName(String(person.name), name),
  );
  const known = listIn<string>(listed ?? {}, "keys").map(parsePublicKey);
  const added = keys.filter((key) => !known.includes(parsePublicKey(key)));
  const login = github === undefined ? {} : { github };
  if (listed === undefined) addTo(settings, "approvers", { name, keys, ...login });
  else addTo(Object.assign(listed, login), "keys", ...added);
}
