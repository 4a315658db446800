// Results go to stdout in the chosen format. The exit code never depends on the format.
import { Option } from "commander";
import { stringify } from "yaml";
import { describeProblem, type HarnessError } from "../../errors.js";
import { oneLine, safeJson } from "../../platform/escape.js";
import { LabelError } from "../../policy/scoring/labels.js";
import { errorTests, renderJunit, type TestSuites } from "../report/junit.js";
import { renderMarkdown } from "../report/markdown.js";
import { renderTerminal } from "../report/terminal.js";
import type { View } from "../report/view.js";

export const EXIT = { ok: 0, failed: 1, noAnswer: 2, pending: 3 } as const;

export const FORMATS = ["text", "json", "yaml", "markdown", "junit", "csv", "html"] as const;
export type Format = (typeof FORMATS)[number];

const ALIASES: Record<string, Format> = {
  terminal: "text",
  md: "markdown",
  yml: "yaml",
  xml: "junit",
};
const MOST_PROBLEMS = 100;

export function formatOption(): Option {
  return new Option(
    "--format <format>",
    "text, json, yaml or markdown; some commands also have junit, csv or html",
  ).default("text");
}

export function formatNamed(name: string): Format | undefined {
  return ALIASES[name.toLowerCase()] ?? FORMATS.find((format) => format === name.toLowerCase());
}

/** What a command has to say. Only the chosen format is ever built. */
export interface Output {
  data: unknown;
  view(): View;
  /** Default: 0. */
  exit?: number;
  /** The key that wraps the data in YAML. */
  wrapper?: string;
  junit?(): TestSuites;
  csv?(): string;
  html?(): Promise<string>;
}

export async function render(output: Output, format: Format): Promise<string> {
  const { data, wrapper } = output;
  if (format === "json")
    return `${safeJson(data, process.stdout.isTTY || !isLarge(data) ? 2 : undefined)}\n`;
  if (format === "yaml") return renderYaml(wrapper === undefined ? data : { [wrapper]: data });
  if (format === "markdown") return renderMarkdown(output.view());
  if (format === "junit" && output.junit) return renderJunit(output.junit());
  if (format === "csv" && output.csv) return output.csv();
  if (format === "html" && output.html) return output.html();
  return renderTerminal(output.view(), wantsColour(process.stdout));
}

export function printError(error: HarnessError, format: Format | undefined): void {
  const { message, hint, problems } = error;
  const rest =
    problems.length > MOST_PROBLEMS ? [`  and ${problems.length - MOST_PROBLEMS} more`] : [];
  const listed = problems
    .slice(0, MOST_PROBLEMS)
    .map((problem) => `  ${oneLine(describeProblem(problem))}`);
  const trace = process.env.FROSTGATE_DEBUG ? [((error.cause ?? error) as Error).stack] : [];
  process.stderr.write(
    `${[`frostgate: ${oneLine(message)}`, ...listed, ...rest, ...(hint ? [oneLine(hint)] : []), ...trace].join("\n")}\n`,
  );
  printErrorData(error, format ?? "text");
}

/** A program that asked for JSON or JUnit is owed that, also when there is no answer. */
export function printErrorData(error: HarnessError, format: Format | undefined = "json"): void {
  if (format === "junit") process.stdout.write(renderJunit(errorTests(error)));
  if (format !== "json") return;
  const { code, message, hint, problems } = error;
  process.stdout.write(
    `${safeJson(error instanceof LabelError ? { error: error.fault } : { error: code, message, hint, problems })}\n`,
  );
}

/** Quoted wherever YAML 1.1 or 1.2 would read text as something else, or a terminal would obey it. */
function renderYaml(data: unknown): string {
  const plain: unknown = JSON.parse(JSON.stringify(data));
  const text = stringify(plain, { lineWidth: 0, compat: "yaml-1.1", aliasDuplicateObjects: false });
  return /[\u2028-\u202E\u2066-\u2069]/.test(text) ? `${safeJson(plain, 2)}\n` : text;
}

/** Indenting a hundred thousand cases helps nobody, and triples the output. */
function isLarge(value: unknown, depth: number = 0): boolean {
  if (Array.isArray(value)) return value.length > 2_000;
  return (
    typeof value === "object" &&
    value !== null &&
    depth < 4 &&
    Object.values(value).some((item) => isLarge(item, depth + 1))
  );
}

function wantsColour({ isTTY }: NodeJS.WriteStream): boolean {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  return !NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== "0" : Boolean(isTTY) && TERM !== "dumb");
}
