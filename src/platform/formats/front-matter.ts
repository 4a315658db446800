import { parseDocument } from "yaml";
import { unique } from "../collections.js";
import { canonicalJson } from "../digest.js";
import { isRecord } from "../json.js";

export interface FrontMatter {
  state: "none" | "readable" | "unreadable";
  /** When it is unreadable, a reading line by line, as lenient tools would make it. */
  fields: Record<string, unknown>;
  raw: string;
  body: string;
}

const LARGEST = 256 * 1024;

/** Splits a prompt with LF line endings into its YAML front matter and its body. */
export function parseFrontMatter(text: string): FrontMatter {
  const opening = /^---[ \t]*\n/.exec(text)?.[0];
  if (opening === undefined) return { state: "none", fields: {}, raw: "", body: text };
  const rest = text.slice(opening.length);
  const closing = /^---[ \t]*$\n?/m.exec(rest);
  const raw = rest.slice(0, closing?.index ?? 0);
  const body = closing === null ? text : rest.slice(closing.index + closing[0].length);
  const fields = closing === null ? undefined : readYaml(raw);
  return {
    state: fields ? "readable" : "unreadable",
    fields: fields ?? readLines(closing ? raw : (rest.split("\n\n", 1)[0] ?? "")),
    raw,
    body,
  };
}

function readYaml(raw: string): Record<string, unknown> | undefined {
  if (raw.length > LARGEST) return undefined;
  try {
    const document = parseDocument(raw, { logLevel: "error", merge: true });
    const value: unknown = document.errors.length === 0 ? (document.toJS() ?? {}) : undefined;
    // Throws on aliases that refer to themselves, which no tool can use.
    JSON.stringify(value);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function readLines(raw: string): Record<string, unknown> {
  const fields = new Map<string, unknown>();
  for (const block of raw.split(/^(?=["']?[\w-]+["']?[ \t]*:)/m)) {
    const [, key, value = ""] = /^["']?([\w-]+)["']?[ \t]*:(.*)$/s.exec(block) ?? [];
    if (key !== undefined) fields.set(key, readYaml(block)?.[key] ?? value.trim());
  }
  return Object.fromEntries(fields);
}

/** The front matter keys that grant tools. */
export const TOOL_KEYS: readonly string[] = [
  "allowed-tools",
  "allowed_tools",
  "allowedTools",
  "tools",
  "disallowed-tools",
  "disallowedTools",
];

/** A field's value as text that is the same however the value was spelled. */
export function fieldText({ fields }: FrontMatter, key: string): string | undefined {
  if (!Object.hasOwn(fields, key)) return undefined;
  return canonicalJson(TOOL_KEYS.includes(key) ? toolSet(fields[key]) : fields[key]);
}

/** A list of tools as a sorted set, whether written with spaces, with commas or as a list. */
export function toolSet(value: unknown): string[] {
  const written = [value ?? []]
    .flat()
    .map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
  const tools = written.join(" ").match(/[^\s,(]+(?:\([^)]*\)?)?|\([^)]*\)?/g) ?? [];
  return unique(tools).sort();
}
