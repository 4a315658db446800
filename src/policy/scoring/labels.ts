// Reads results that another tool produced: one row an attempt, or one row a case with `passes`.
import { badInput, HarnessError, type Problem } from "../../errors.js";
import { asFlag } from "../../platform/formats/fields.js";
import { problemAt, type Source } from "../../platform/formats/source.js";
import { isRecord } from "../../platform/json.js";
import { accentNote, quote } from "../../platform/words.js";
import type { Attempted, Outcome } from "./outcome.js";

/** In the order that they are looked for. */
const FAULTS = ["case-id", "duplicate-case-id", "attempt-label"] as const;
type LabelFault = (typeof FAULTS)[number];

/** A results file that needs correcting. `fault` is what `stability --format json` prints. */
export class LabelError extends HarnessError {
  constructor(
    readonly fault: LabelFault,
    problems: readonly Problem[],
  ) {
    super("BAD_INPUT", { message: `Cannot use ${problems[0]?.file} (${fault}).`, problems });
  }
}

export interface LabelRules {
  /** Whether null, for "could not tell", is a label. If it is, so are 0 and 1 and quoted words. */
  allowsUnknown: boolean;
}

/** What a spreadsheet calls the row that sums up the others. */
const TOTAL = /^((grand |sub)?totals?|sum|summary|average|mean|overall|pass rate):?$/i;

export function groupLabels(
  file: string,
  rows: readonly Source[],
  isTable: boolean,
  { allowsUnknown }: LabelRules,
): Attempted[] {
  if (rows.length === 0)
    throw badInput([
      { file, message: 'holds no results. Each row is {"case": ID, "pass": true}.' },
    ]);
  const found = new Map<LabelFault, Problem[]>(FAULTS.map((fault) => [fault, []]));
  const cases = new Map<string, { attempts: Outcome[]; seen: Set<string> }>();
  // An empty cell is an unknown, but only in a column that is there.
  const hasColumn = isTable && rows.some(({ value }) => labelIn(value) !== undefined);
  const needed = allowsUnknown
    ? "`pass` to be true, false or null"
    : "at least one attempt, each true or false";
  for (const source of rows) {
    const note = (fault: LabelFault, message: string): void =>
      void found.get(fault)?.push(problemAt(source, [], message));
    const row = isRecord(source.value) ? source.value : {};
    const name = row.case ?? row.id;
    const id =
      typeof name === "string" || typeof name === "number" ? String(name).trim().normalize() : "";
    if (id === "") note("case-id", "this row has no case id. Give it `case` or `id`.");

    const label = hasColumn ? (labelIn(row) ?? null) : labelIn(row);
    // A case may have such a name, but then it has a word for a label, as no sum does.
    if (isTable && TOTAL.test(id) && !/\p{L}/u.test(String(label ?? row.passes ?? "")))
      note("case-id", `the row ${quote(id)} looks like a total, not a case. Remove it.`);

    const isList = "passes" in row || label === undefined;
    const { attempts, seen } = cases.get(id) ?? { attempts: [], seen: new Set<string>() };
    const number = row.attempt ?? row.trial ?? (allowsUnknown ? "all" : `#${attempts.length}`);
    const turn = isList ? "all" : String(number);
    if (seen.has(turn) || seen.has("all") || (turn === "all" && seen.size > 0)) {
      const fix = isList ? "Join its attempts in one list." : "Give each row its own `attempt`.";
      note("duplicate-case-id", `case ${quote(id)} appears twice.${accentNote(id)} ${fix}`);
    }

    const listed = isTable ? String(row.passes ?? "").match(/\w+/g) : row.passes;
    const written = isList ? listed : [label];
    const labels = (Array.isArray(written) ? written : []).map((each) =>
      readLabel(each, isTable || allowsUnknown),
    );
    if (
      labels.length === 0 ||
      labels.includes(undefined) ||
      (labels.includes(null) && !allowsUnknown)
    )
      note("attempt-label", `case ${quote(id)} needs ${needed}.`);
    cases.set(id, { attempts: [...attempts, ...(labels as Outcome[])], seen: seen.add(turn) });
  }
  for (const [fault, problems] of found)
    if (problems.length > 0) throw new LabelError(fault, problems);
  return [...cases].map(([id, { attempts }]) => ({ id, attempts }));
}

function labelIn(row: unknown): unknown {
  if (!isRecord(row)) return undefined;
  return "pass" in row ? row.pass : row.passed;
}

function readLabel(label: unknown, isLenient: boolean): Outcome | undefined {
  if (typeof label === "boolean" || label === null) return label;
  if (!isLenient || typeof label === "object") return undefined;
  const word = String(asFlag(label)).trim().toLowerCase();
  if (/^(true|pass(ed)?|1(\.0)?)$/.test(word)) return true;
  if (/^(false|fail(ed)?|0(\.0)?)$/.test(word)) return false;
  return /^(null|none|unknown|n\/?a)$/.test(word) ? null : undefined;
}
