// YAML reads `id: 1.10` as 1.1 and `must_contain: [007]` as 7. Where text is meant, it may not.

const TEXT_KEYS = new Set([
  ...["id", "case", "version", "name", "supersedes", "benchmarks", "regressions", "model"],
  ...["input", "action", "expected", "output", "before", "after", "reason", "auditor", "command"],
  ...["must_contain", "must_not_contain", "must_match_regex", "must_not_match_regex"],
  ...["starts_with", "leads_with", "regex", "diff_patterns"],
  ...["turns", "content", "setup", "run", "matches", "statement"],
]);

/** Below these, a key such as `id` or `input` says nothing about its value. */
const DATA_KEYS = new Set(["equals", "json_schema", "args", "extra_body", "trajectory", "price"]);

/** The keys just below these are names that the user chose. */
const NAMING_KEYS = new Set<unknown>(["qualities", "dimensions", "minimum_passing"]);

/** Whether a number or a Boolean, typed as `source` below `keys`, stands for that text. */
export function isMeantAsText(keys: readonly string[], source: string, value: unknown): boolean {
  const ours = keys.filter((_key, at) => !NAMING_KEYS.has(keys[at - 1]));
  if (ours.some((key) => DATA_KEYS.has(key))) return false;
  // A variable may be a number, but it must reach a prompt as it was typed.
  if (ours.includes("vars")) return String(value) !== source;
  return TEXT_KEYS.has(ours.at(-1) ?? "");
}

export type Path = readonly PropertyKey[];

/** A value read from a file, which remembers the line that each part came from. */
export interface Source {
  file: string;
  value: unknown;
  lineOf(path: Path): number | undefined;
}
