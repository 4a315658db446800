// What a request does to the harness's tests and settings, for an approver who does not know the files.
import type { Case } from "../../domain/suite.js";
import { settingsSchema, targetSchema } from "../../harness/load.js";
import { gateSchema } from "../../harness/parse-gate.js";
import { shellWord } from "../../platform/escape.js";
import type { AmendedTest, ExpansionSummary } from "../../policy/evaluation.js";
import { GATE_CONDITIONS } from "../../policy/gates/conditions.js";
import {
  aside,
  badge,
  card,
  type Line,
  list,
  quotation,
  section,
  small,
  text,
  toned,
  type View,
  verbatim,
} from "./view.js";

export function expansionView(expansion: ExpansionSummary): View {
  const { type, from_version, to_version, loosenings, retired = [], relaxed = [] } = expansion;
  const changes = expansion.changes.map((change) => [
    loosenings.includes(change) ? describeLoosening(change) : `It ${change}`,
    explainChange(change),
  ]);
  return [
    card(
      `${type}: harness ${from_version} to ${to_version}`,
      "",
      text("Justification: ", quotation(expansion.justification)),
      list(changes),
    ),
    retired.map((test) => amendedView(test.after ? "Replaces" : "Retires", test)),
    relaxed.map((test) => amendedView("Relaxes", test)),
  ];
}

export function describeLoosening(change: string): Line {
  return [badge("Loosening:", "bad"), ` it ${change}`];
}

/** What the setting that a change names is for, as the reference says it. */
function explainChange(change: string): Line {
  const [, changed, listed] =
    /^changes (?:the )?(\w+) (?:of|from) |^(?:adds|removes) .* (?:to|from) (\w+)(?: of .*)?$/s.exec(
      change,
    ) ?? [];
  const key = changed ?? listed;
  const settings = [settingsSchema, targetSchema, gateSchema].flatMap(({ shape }) =>
    Object.entries(shape).map(([name, schema]) => ({ key: name, schema })),
  );
  const meaning = [...settings, ...GATE_CONDITIONS].find((each) => each.key === key)?.schema;
  return meaning?.description && small(` (${key}: ${meaning.description})`);
}

function amendedView(verb: string, test: AmendedTest): View {
  const testView = ({ mustPass, criteria, ...given }: Partial<Case>): View => [
    test.kind === "regression" &&
      text(`It ${mustPass ? "must" : "need not"} pass on every attempt.`),
    describeGiven(given).map(([name, value]) => verbatim(name, value)),
    criteria && [text(toned("strong", "What is checked")), list(describeCriteria(criteria))],
  ];
  return card(
    [`${verb} ${test.case} of ${test.suite}`, test.name && `: ${test.name}`],
    "",
    text("The proposer says: ", quotation(test.reason)),
    section("Before", testView(test)),
    section("After", test.after ? testView(test.after) : aside("It is no longer run.")),
  );
}

/** All that a case gives its subject, part by part. */
export function describeGiven(testCase: Partial<Case>): [name: string, text: string][] {
  const { input, turns, history = [], vars = {}, files = [], servers = {}, setup } = testCase;
  const command = (words: readonly string[]): string => words.map(shellWord).join(" ");
  const parts = {
    Variables: Object.entries(vars).map(([name, value]) => `${name}: ${JSON.stringify(value)}`),
    Files: files,
    Workspace: [testCase.workspace],
    Setup: [setup && command(setup)],
    "MCP servers": Object.entries(servers).map(([name, words]) => `${name}: ${command(words)}`),
    "Earlier conversation": history.map(({ role, content }) => `${role}: ${content}`),
    Input: turns === undefined ? [input] : [],
    ...Object.fromEntries((turns ?? []).map((text, at) => [`Turn ${at + 1}`, [text]])),
  };
  return Object.entries(parts)
    .filter(([, lines]) => lines[0] !== undefined)
    .map(([name, lines]) => [name, lines.join("\n")]);
}

/** One line for each check, with the keys that the suite gives it. */
export function describeCriteria(criteria: Case["criteria"]): string[] {
  return criteria.flatMap(({ kind, name, checks }) => {
    const start = kind === "checks" ? "" : `${kind} ${name}: `;
    if (checks.length === 0) return [`${start}left to the judge`];
    return checks.map((check) => {
      const keys = Object.entries(check).filter(([, value]) => value !== undefined);
      return start + keys.map(([key, value]) => `${key}: ${asWritten(key, value)}`).join(", ");
    });
  });
}

/** Loading turns each text to look for into a list of alternatives, most often of one. */
function asWritten(key: string, value: unknown): string {
  if (!key.endsWith("_contain") || !Array.isArray(value)) return JSON.stringify(value);
  return JSON.stringify(
    value.map((item) => (Array.isArray(item) && item.length === 1 ? item[0] : item)),
  );
}
