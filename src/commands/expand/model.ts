// `--set runner.model=...` means the harness's model, in however many places that is written.

import { isRecord } from "../../platform/digest.js";
import { someOf, unique } from "../../platform/words.js";
import { type Draft, listIn, refuseRequest } from "./draft.js";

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
