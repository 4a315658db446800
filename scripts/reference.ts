// docs/reference.md: every key of every file, from the formats that Frostgate itself reads with.
import { LIMITS, mebibytes } from "../src/platform/limits.js";
import { AGENT_FILES, PLUGIN_PARTS } from "../src/subjects/agent-files.js";

/** The parts of a JSON Schema that the page shows. */
interface Schema {
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
}

type Row = readonly string[];

const code = (value: unknown): string =>
  `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;
const count = (amount: number): string => amount.toLocaleString("en");

/** Padded as the formatter would pad it. */
function table(head: Row, rows: readonly Row[]): string {
  const widths = head.map((_, at) =>
    Math.max(...[head, ...rows].map((row) => row[at]?.length ?? 0)),
  );
  return [head, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(" | ")} |`)
    .join("\n");
}

/** Keys that explain themselves, such as `name`, are only listed. */
function keyTable(head: Row, rows: readonly Row[]): string {
  const bare = rows.filter((row) => row.at(-1) === "");
  const others = bare.length > 0 ? `\n\nAlso ${bare.map(([key]) => key).join(", ")}.` : "";
  return (
    table(
      head,
      rows.filter((row) => !bare.includes(row)),
    ) + others
  );
}

/** A lenient format is a choice of spellings, of which the usual one comes first. */
function usual(schema: Schema): Schema {
  const inner = schema.anyOf?.find((each) => each.properties) ?? schema.anyOf?.[0] ?? schema.items;
  return inner === undefined ? schema : usual(inner);
}

/** A row for each key, and for each key inside it that has a description of its own. */
function keys(schema: Schema | undefined, prefix = ""): Row[] {
  const { properties = {}, required = [] } = usual(schema ?? {});
  return Object.entries(properties).flatMap(([key, field]) => {
    const choices = field.enum ?? (field.const === undefined ? undefined : [field.const]);
    const hasDefault = field.default !== undefined && JSON.stringify(field.default) !== "[]";
    const meaning = [
      required.includes(key) && "Required.",
      field.description,
      choices && `Takes ${choices.map(code).join(" or ")}.`,
      hasDefault && `Default: ${code(field.default)}.`,
    ];
    const row = [code(prefix + key), meaning.filter(Boolean).join(" ")];
    const isShown = prefix === "" || field.description !== undefined;
    return [...(isShown ? [row] : []), ...keys(field, `${prefix}${key}.`)];
  });
}

/** One table for several kinds. A key that means the same in some of them gets one row. */
function merged(kinds: Record<string, Row[]>, heading: string): string {
  const owners = new Map<string, string[]>();
  for (const [kind, rows] of Object.entries(kinds))
    for (const row of rows)
      owners.set(row.join("\n"), [...(owners.get(row.join("\n")) ?? []), kind]);
  const rows = [...owners].map(([row, names]) => {
    const [key = "", meaning = ""] = row.split("\n");
    return [key, names.length === Object.keys(kinds).length ? "any" : names.join(", "), meaning];
  });
  return keyTable(["key", heading, "meaning"], rows);
}

export function reference(schemas: Record<string, Schema>): string {
  const file = (name: string): Row[] => keys(Object.values(schemas[name]?.properties ?? {})[0]);
  const named = (name: string, id: string): Schema | undefined => schemas[name]?.definitions?.[id];
  const plain = (rows: Row[]): string => keyTable(["key", "meaning"], rows);
  const runners = (named("harness", "runner")?.oneOf ?? []).map((kind) => [
    code(kind.properties?.type?.const),
    keys(kind).filter(([key]) => key !== "`type`"),
  ]);
  const globs = (rows: typeof AGENT_FILES): string =>
    table(
      ["loaded as", "files"],
      rows.map(([kind, each]) => [kind, each.map(code).join(", ")]),
    );

  return `# Reference

Made by \`npm run schemas\`, from the formats that Frostgate reads with. [Commands](commands.md) has the flags.

## harness.yaml

Under \`harness:\`. See [The harness](harness.md).

${plain(file("harness"))}

## Targets

${plain(keys(named("harness", "target")))}

## Runners

For \`runner\`, \`judge\`, \`proposer\` and each auditor, by \`type\`. See [Models and agents](agents.md).

${merged(Object.fromEntries(runners), "type")}

## Suites

Under \`benchmark:\` or \`regression_suite:\`. See [Suites](suites.md).

${merged({ benchmark: file("benchmark"), regression: file("regression") }, "suite")}

## Cases

${merged({ benchmark: keys(named("benchmark", "task")), regression: keys(named("regression", "test")) }, "suite")}

## Checks

${plain(keys(named("benchmark", "check")).filter(([key]) => !key?.startsWith("`must_not_call.")))}

## Gates

Under \`gate:\`. See [Gates](harness.md#gates).

${plain(file("gate"))}

## Proposals

Under \`proposal:\`. See [Proposing a change](harness.md#proposing-a-change).

${plain(file("proposal"))}

## Requests

Under \`expansion_request:\`. See [Upkeep](upkeep.md#requests-in-a-file).

${plain(file("expansion"))}

## Agent files

These count at any depth and in any letter case. The first row that matches applies.

${globs(AGENT_FILES)}

And from the folder of a plugin:

${globs(PLUGIN_PARTS)}

## Limits

Past one of these the exit code is 2, except that an output which is too long fails its case.

${table(
  ["what", "limit"],
  [
    ["a file", mebibytes(LIMITS.fileBytes)],
    ["files in a change, where a moved one counts twice", count(LIMITS.changeFiles)],
    ["a change, before it and again after", mebibytes(LIMITS.changeBytes)],
    ["of that, text for the gates: not recordings or ignored files", mebibytes(LIMITS.changeText)],
    ["a patch, or a proposal from a program", mebibytes(LIMITS.proposalBytes)],
    ["a YAML file or a suite in JSON, if Node's memory holds it", mebibytes(LIMITS.yamlBytes)],
    ["levels of nesting", count(LIMITS.nesting)],
    ["YAML aliases, expanded", count(LIMITS.aliases)],
    ["cases in a suite, rows in a file", count(LIMITS.cases)],
    ["attempts", count(LIMITS.attempts)],
    ["one output", mebibytes(LIMITS.outputBytes)],
  ],
)}
`;
}
