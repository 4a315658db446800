// A promptfoo config. Its tests become cases. Its prompts and providers are what a harness calls
// subjects and runners, so they become a target.

import type { RunnerConfig } from "../../../domain/settings.js";
import { HarnessError } from "../../../errors.js";
import { isRecord } from "../../../platform/digest.js";
import { columnName } from "../../../platform/formats/csv.js";
import { asText } from "../../../platform/formats/decode.js";
import { itemsOf, type Source, within } from "../../../platform/formats/source.js";
import { stringsIn } from "../../../platform/json.js";
import { quote, suggest, unique } from "../../../platform/words.js";
import { type Prompt, parseMessages } from "../../../subjects/prompt/messages.js";
import {
  type Draft,
  DraftBuilder,
  isBlank,
  type Lose,
  type Surroundings,
  slugOf,
  textOf,
} from "../draft.js";
import { assertionsIn, checkFor } from "./checks.js";
import { filesNamed, isFileReference } from "./files.js";
import { type Context, givenOf, itemsIn, type Layers, lastOf, variableSets } from "./tests.js";
import { namesIn, otherTags, type Prompts, resolveVariables } from "./variables.js";

// A config's providers, which a harness calls runners.

/** The first that matches a provider's id wins. What the match leaves of the id is the model. */
const PROVIDERS: [RegExp, RunnerConfig | undefined][] = [
  [/^anthropic:claude-(agent-sdk|code)(:|$)/, { type: "claude-code" }],
  [/^openai:codex(-sdk|-app-server)?(:|$)/, { type: "codex" }],
  [/^openai:(assistant|agents|completion|embeddings?|image|realtime)(:|$)/, undefined],
  [/^anthropic:(messages(:|$))?/, { type: "anthropic" }],
  [/^openai:((chat|responses)(:|$))?/, { type: "openai" }],
  [/^ollama:chat:/, { type: "openai", base_url: "http://localhost:11434/v1" }],
  [
    /^openrouter:/,
    { type: "openai", base_url: "https://openrouter.ai/api/v1", api_key_env: "OPENROUTER_API_KEY" },
  ],
];

/** Settings that the runner has too, by promptfoo's names. */
const SETTINGS = new Map([
  ["model", "model"],
  ["apiBaseUrl", "base_url"],
  ["apiKeyEnvar", "api_key_env"],
]);
const CHAT_SETTINGS = new Map([
  ...SETTINGS,
  ["temperature", "temperature"],
  ["max_tokens", "max_tokens"],
  ["max_completion_tokens", "max_tokens"],
]);
const AGENT_SETTINGS = new Map([...SETTINGS, ["max_turns", "max_turns"]]);

/** Settings that promptfoo passes to the API under their own names. */
const PASSED_ON = [
  ...["top_p", "top_k", "seed", "stop", "stop_sequences", "frequency_penalty", "presence_penalty"],
  ...["thinking", "reasoning_effort", "response_format", "tools", "tool_choice"],
];

/** The runner that stands for the first provider. Undefined if only a `command` could. */
export function runnerFor(config: Source, lose: Lose): RunnerConfig | undefined {
  const at = within(config, ["providers"]);
  const [first, ...others] = itemsOf(at);
  if (first === undefined) return undefined;
  const { id, settings } = providerOf(first.value);
  const [pattern, kind] = PROVIDERS.find(([each]) => each.test(id)) ?? [];
  const why = kind
    ? `a provider is a runner, not a part of a suite. The printed target has ${others.length > 0 ? "the first. Add a target for each other one" : "it"}`
    : "no runner speaks to this one. Call it from a `command` runner, or give an `openai` runner its `base_url`";
  lose(at, 'the key "providers"', why);
  if (pattern === undefined || kind === undefined) return undefined;

  const isChat = kind.type === "openai" || kind.type === "anthropic";
  const runner: Record<string, unknown> = { ...kind, model: id.replace(pattern, "") || "MODEL" };
  const body: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(settings)) {
    const ours = (isChat ? CHAT_SETTINGS : AGENT_SETTINGS).get(key);
    // A file or a template is filled in by promptfoo, and a template may stand for a secret.
    const isPlain = !/file:\/\/|\{\{|\/\/[^/"]*@/.test(textOf(value));
    if (isPlain && ours !== undefined) runner[ours] = value;
    else if (isPlain && isChat && PASSED_ON.includes(key)) body[key] = value;
    else if (isPlain && isChat && key === "passthrough") Object.assign(body, value);
    else lose(first, `the provider's ${quote(key)}`, "the runner was not given it");
  }
  return { ...kind, ...runner, ...(Object.keys(body).length > 0 && { extra_body: body }) };
}

/** A provider is written as its id, as {id, config}, or as a map from its id to {config}. */
function providerOf(value: unknown): { id: string; settings: Record<string, unknown> } {
  if (!isRecord(value)) return { id: textOf(value), settings: {} };
  const [id, options] = "id" in value ? [value.id, value] : (Object.entries(value)[0] ?? []);
  const settings = isRecord(options) && isRecord(options.config) ? options.config : {};
  return { id: textOf(id), settings };
}

const CONFIG_KEYS = [
  "description",
  "prompts",
  "providers",
  "tests",
  "scenarios",
  "defaultTest",
  "assertionTemplates",
  "$schema",
];
const TEST_KEYS = ["description", "vars", "assert", "options"];
const OPTION_KEYS = ["prefix", "suffix", "disableDefaultAsserts", "disableVarExpansion"];
const REASONS = new Map([
  ["provider", "set `runner` and `judge` in harness.yaml"],
  ["transform", "imported code is never run, so the checks read the output as it comes"],
  ["threshold", "every check must pass"],
]);
const UNFILLED = "it needs more than the test's own variables filled in";

/** `tests` stands in for the config's own list when a file of tests is imported without one. */
export function translatePromptfoo(
  config: Source,
  around: Surroundings,
  { input, tests }: { input: readonly string[]; tests?: readonly Source[] },
): Draft {
  const builder = new DraftBuilder();
  const prompts = readPrompts(config, around, builder.lose);
  const runner = runnerFor(config, builder.lose);
  const variables = [...prompts.variables, ...input];
  const context: Context = { config, around, variables, lose: builder.lose };
  loseOthers(config, CONFIG_KEYS, "", builder.lose);
  const defaults = itemsIn(within(config, ["defaultTest"]), "default test", context);
  for (const layer of defaults) loseUnread(layer, builder.lose);

  const all = [
    ...(tests ?? itemsIn(within(config, ["tests"]), "tests", context)).map((test) => [test]),
    ...scenarioTests(context),
  ];
  const seen = new Set<string>();
  for (const own of all) {
    const layers = [...defaults, ...own];
    const description = textOf(lastOf(own, ["description"])).trim();
    const { sets, unread } = variableSets(layers, context);
    for (const name of Object.keys(sets[0] ?? {})) seen.add(name);
    const option = (key: string): unknown => lastOf(layers, ["options", key]);
    const asserting = option("disableDefaultAsserts") === true ? own : layers;
    const test = own.at(-1) as Source;
    for (const set of sets) {
      builder.add(slugOf(description) || `test-${builder.cases.length + 1}`, (lose) => {
        for (const layer of own) loseUnread(layer, lose);
        for (const loss of unread) lose(...loss);
        const { variables, unfilled } = resolveVariables(set);
        for (const name of unfilled)
          lose(test, `the template in the variable ${quote(name)}`, UNFILLED);
        const assertions = asserting.flatMap((layer) =>
          assertionsIn(within(layer, ["assert"]), { ...context, lose }),
        );
        const asserted = assertions.map((each) => textOf(within(each, ["value"]).value));
        const [prefix, suffix] = [textOf(option("prefix")), textOf(option("suffix"))];
        return {
          name: description || undefined,
          ...givenOf({ variables, asserted, prefix, suffix }, prompts, input, (what, why) =>
            lose(test, what, why),
          ),
          checks: assertions
            .map((each) => checkFor(each, variables, { ...context, lose }))
            .filter((check) => check !== undefined),
          todo: unread.length + unfilled.length > 0 ? "a variable could not be read" : undefined,
        };
      });
    }
  }
  assertKnown(input, [...seen]);
  const title = textOf(within(config, ["description"]).value) || undefined;
  return {
    format: "promptfoo",
    title,
    description: title,
    cases: builder.cases,
    untranslated: builder.untranslated,
    target: { match: prompts.paths, runner },
  };
}

function assertKnown(wanted: readonly string[], known: readonly string[]): void {
  const stranger = wanted.find((name) => !known.map(columnName).includes(columnName(name)));
  if (stranger === undefined) return;
  throw new HarnessError("USAGE", {
    message: `No test has the variable ${quote(stranger)}.`,
    hint: suggest(stranger, known),
  });
}

/** Each scenario runs each of its tests under each of its configs. */
function scenarioTests(context: Context): Layers[] {
  return itemsIn(within(context.config, ["scenarios"]), "scenarios", context).flatMap(
    (scenario) => {
      loseOthers(scenario, ["config", "tests"], " of a scenario", context.lose);
      const [configs = [], tests = []] = ["config", "tests"].map((key) =>
        itemsIn(within(scenario, [key]), "tests", context),
      );
      if (configs.length === 0 || tests.length === 0)
        return [...configs, ...tests].map((only) => [only]);
      return configs.flatMap((config) => tests.map((test) => [config, test]));
    },
  );
}

function loseUnread(test: Source, lose: Lose): void {
  loseOthers(test, TEST_KEYS, " of a test", lose);
  loseOthers(within(test, ["options"]), OPTION_KEYS, " in options", lose);
}

function loseOthers(holder: Source, read: readonly string[], where: string, lose: Lose): void {
  for (const [key, value] of isRecord(holder.value) ? Object.entries(holder.value) : []) {
    if (!read.includes(key) && !isBlank(value))
      lose(
        within(holder, [key]),
        `the key ${quote(key)}${where}`,
        REASONS.get(key) ?? "a suite has no place for it",
      );
  }
}

// A config's prompts, which a harness calls subjects.

export function readPrompts(config: Source, around: Surroundings, lose: Lose): Prompts {
  const at = within(config, ["prompts"]);
  const prompts = itemsOf(at).flatMap(({ value }) => promptsIn(value, around));
  const readable = prompts.flatMap(({ prompt }) => (prompt === undefined ? [] : [prompt]));
  const templates = readable.filter((prompt) => !/^\s*\{\{[^{}]*\}\}\s*$/.test(textOf(prompt)));
  const paths = prompts.flatMap(({ path }) => path ?? []);
  const isKnown = readable.length === prompts.length;

  let why = "a prompt is a subject, not a part of a suite. The printed target governs its file";
  if (!isKnown) why = "one is code or cannot be read. Let a `command` runner build the prompt";
  else if (templates.length === 0) why = "they only pass a variable on, and that is the input";
  else if (paths.length < prompts.length)
    why = "a prompt is what a harness governs. Save each in a file that a target matches";
  if (prompts.length > 0) lose(at, 'the key "prompts"', why);

  const texts = stringsIn(readable);
  for (const tag of unique(texts.flatMap(otherTags)))
    lose(at, `${quote(tag)} in a prompt`, "a runner fills only {{name}} and {{name.part}}");
  if (prompts.some(({ path, prompt }) => path?.endsWith(".txt") && /^---$/m.test(textOf(prompt))))
    lose(at, "the prompts that share a file", "a file is one subject. Split it at each ---");
  return { variables: isKnown ? namesIn(texts.join("\n")) : [], templates, paths };
}

function promptsIn(value: unknown, around: Surroundings): { prompt?: Prompt; path?: string }[] {
  const written = textOf(
    isRecord(value) ? (value.raw ?? value.id ?? Object.keys(value)[0]) : value,
  );
  if (!isFileReference(written) && !/^[^\s{]+\.\w+(:[\w.]+)?$/.test(written))
    return [{ prompt: parseMessages("inline.json", written) ?? written }];
  const files = filesNamed(written, around);
  if ("problem" in files) return [{}];
  return files.value.map(({ file, bytes }) => {
    const text = asText(bytes);
    if (text === null) return {};
    return { prompt: parseMessages(file, text) ?? text, path: around.inRepository(file) };
  });
}
