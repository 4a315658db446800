// A promptfoo config. Its tests become cases. Its prompts and providers are what a harness calls
// subjects and runners, so they become a target.
import type { RunnerConfig } from "../../../domain/settings.js";
import { badUsage } from "../../../errors.js";
import { lookUp, unique } from "../../../platform/collections.js";
import { asText } from "../../../platform/formats/decode.js";
import { columnName } from "../../../platform/formats/rows.js";
import { itemsOf, type Source, within } from "../../../platform/formats/source.js";
import { isRecord, stringsIn } from "../../../platform/json.js";
import { quote, suggest } from "../../../platform/words.js";
import { type Prompt, parseMessages } from "../../../subjects/prompt/messages.js";
import type { Draft, Importer } from "../draft.js";
import type { Folder } from "../folder.js";
import { asFields, type Fields, LeftOut, textOf } from "../values.js";
import { type Context, filesNamed, isFileReference, itemsIn } from "./files.js";
import { addTest, loseUnread, namesIn, otherTags } from "./tests.js";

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

/** `tests` stands in for the config's own list when a file of tests is imported without one. */
export function translatePromptfoo(
  config: Source,
  importer: Importer,
  chosen: readonly string[],
  tests?: readonly Source[],
): Draft {
  const { variables, templates, paths } = readPrompts(within(config, ["prompts"]), importer);
  const runner = readProviders(within(config, ["providers"]), importer);
  const context = { config, importer, chosen, named: [...variables, ...chosen], templates };
  importer.loseOthers(config, CONFIG_KEYS);
  const defaults = itemsIn(within(config, ["defaultTest"]), "default test", context);
  for (const layer of defaults) loseUnread(layer, importer);

  const listed = tests ?? itemsIn(within(config, ["tests"]), "tests", context);
  const all = [...listed.map((test) => [test]), ...scenarioTests(context)];
  const seen = unique(all.flatMap((test) => addTest(test, defaults, context)));
  const unknown = chosen.find((name) => !seen.map(columnName).includes(columnName(name)));
  if (unknown !== undefined) {
    const message = `No test has the variable ${quote(unknown)}.`;
    throw badUsage(message, suggest(unknown, seen));
  }
  const title = textOf(asFields(config.value).description) || undefined;
  const target = { match: paths, runner };
  return { format: "promptfoo", title, description: title, ...importer.draft, target };
}

/** Each scenario runs each of its tests under each of its configs. */
function scenarioTests(context: Context): Source[][] {
  const scenarios = itemsIn(within(context.config, ["scenarios"]), "scenarios", context);
  return scenarios.flatMap((scenario) => {
    context.importer.loseOthers(scenario, ["config", "tests"], " of a scenario");
    const configs = itemsIn(within(scenario, ["config"]), "tests", context);
    const tests = itemsIn(within(scenario, ["tests"]), "tests", context);
    const pairs = configs.flatMap((config) => tests.map((test) => [config, test]));
    return pairs.length > 0 ? pairs : [...configs, ...tests].map((only) => [only]);
  });
}

interface Prompts extends Pick<Context, "templates"> {
  /** The variables that they use. None, if a prompt is code or cannot be read. */
  variables: string[];
  /** Their files, from the repository's root. */
  paths: string[];
}

function readPrompts(at: Source, importer: Importer): Prompts {
  const lose = (what: string, why: string): void => importer.lose(at, what, why);
  const prompts = itemsOf(at).flatMap(({ value }) => promptsIn(value, importer.folder));
  const readable = prompts.flatMap(({ prompt }) => (prompt === undefined ? [] : [prompt]));
  const templates = readable.filter((prompt) => !/^\s*\{\{[^{}]*\}\}\s*$/.test(textOf(prompt)));
  const paths = prompts.flatMap(({ path }) => path ?? []);
  const isKnown = readable.length === prompts.length;

  let why = "a prompt is a subject, not a part of a suite. The printed target governs its file";
  if (!isKnown) why = "one is code or cannot be read. Let a `command` runner build the prompt";
  else if (templates.length === 0) why = "they only pass a variable on, and that is the input";
  else if (paths.length < prompts.length)
    why = "a prompt is what a harness governs. Save each in a file that a target matches";
  if (prompts.length > 0) lose('the key "prompts"', why);

  const texts = stringsIn(readable);
  for (const tag of unique(texts.flatMap(otherTags)))
    lose(`${quote(tag)} in a prompt`, "a runner fills only {{name}} and {{name.part}}");
  if (prompts.some(({ path, prompt }) => path?.endsWith(".txt") && /^---$/m.test(textOf(prompt))))
    lose("the prompts that share a file", "a file is one subject. Split it at each ---");
  return { variables: isKnown ? namesIn(texts.join("\n")) : [], templates, paths };
}

function promptsIn(value: unknown, folder: Folder): { prompt?: Prompt; path?: string }[] {
  const written = textOf(
    isRecord(value) ? (value.raw ?? value.id ?? Object.keys(value)[0]) : value,
  );
  if (!isFileReference(written) && !/^[^\s{]+\.\w+(:[\w.]+)?$/.test(written))
    return [{ prompt: parseMessages("inline.json", written) ?? written }];
  try {
    return filesNamed(written, folder).map(({ file, bytes, path }) => {
      const text = asText(bytes);
      return text === null ? {} : { prompt: parseMessages(file, text) ?? text, path };
    });
  } catch (error) {
    if (!(error instanceof LeftOut)) throw error;
    return [{}];
  }
}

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
const SETTINGS = { model: "model", apiBaseUrl: "base_url", apiKeyEnvar: "api_key_env" };
const AGENT_SETTINGS = { ...SETTINGS, max_turns: "max_turns" };
const CHAT_SETTINGS = {
  ...SETTINGS,
  temperature: "temperature",
  max_tokens: "max_tokens",
  max_completion_tokens: "max_tokens",
};

/** Settings that promptfoo passes to the API under their own names. */
const PASSED_ON = [
  "top_p",
  "top_k",
  "seed",
  "stop",
  "stop_sequences",
  "frequency_penalty",
  "presence_penalty",
  "thinking",
  "reasoning_effort",
  "response_format",
  "tools",
  "tool_choice",
];

/** The runner that stands for the first provider. Undefined if only a `command` could. */
function readProviders(at: Source, importer: Importer): RunnerConfig | undefined {
  const [first, ...others] = itemsOf(at);
  if (first === undefined) return undefined;
  const { id, settings } = parseProvider(first.value);
  const [pattern, kind] = PROVIDERS.find(([each]) => each.test(id)) ?? [];
  const why = kind
    ? `a provider is a runner, not a part of a suite. The printed target has ${others.length > 0 ? "the first. Add a target for each other one" : "it"}`
    : "no runner speaks to this one. Call it from a `command` runner, or give an `openai` runner its `base_url`";
  importer.lose(at, 'the key "providers"', why);
  if (pattern === undefined || kind === undefined) return undefined;

  const isChat = kind.type === "openai" || kind.type === "anthropic";
  const runner: Fields = { ...kind, model: id.replace(pattern, "") || "MODEL" };
  const body: Fields = {};
  for (const [key, value] of Object.entries(settings)) {
    const ours = lookUp(isChat ? CHAT_SETTINGS : AGENT_SETTINGS, key);
    // A file or a template is filled in by promptfoo, and a template may stand for a secret.
    const isPlain = !/file:\/\/|\{\{|\/\/[^/"]*@/.test(textOf(value));
    if (isPlain && ours !== undefined) runner[ours] = value;
    else if (isPlain && isChat && PASSED_ON.includes(key)) body[key] = value;
    else if (isPlain && isChat && key === "passthrough") Object.assign(body, value);
    else importer.lose(first, `the provider's ${quote(key)}`, "the runner was not given it");
  }
  return { ...kind, ...runner, ...(Object.keys(body).length > 0 && { extra_body: body }) };
}

/** A provider is written as its id, as {id, config}, or as a map from its id to {config}. */
function parseProvider(value: unknown): { id: string; settings: Fields } {
  if (!isRecord(value)) return { id: textOf(value), settings: {} };
  const [id, options] = "id" in value ? [value.id, value] : (Object.entries(value)[0] ?? []);
  return { id: textOf(id), settings: asFields(asFields(options).config) };
}
