// What every importer produces: cases, and an account of all that did not become one.
import { Document } from "yaml";
import type { RunnerConfig } from "../../domain/settings.js";
import { NOT_CARRIED_OVER, type Suite } from "../../domain/suite.js";
import { lookUp, unique } from "../../platform/collections.js";
import { oneLine } from "../../platform/escape.js";
import { type Source, within } from "../../platform/formats/source.js";
import { quote, someOf } from "../../platform/words.js";
import type { Folder } from "./folder.js";
import { LeftOut, Needless, otherKeys } from "./values.js";

/** A check as it is written in a suite. `differs` says how it is not quite what was imported. */
export type WrittenCheck = Record<string, unknown> & { differs?: string | undefined };

export interface DraftCase {
  id: string;
  name?: string | undefined;
  comment?: string | undefined;
  input?: string | undefined;
  vars?: Record<string, unknown> | undefined;
  files?: string[] | undefined;
  /** The files that its workspace starts with. They are written beside the suite. */
  fixture?: ReadonlyMap<string, Buffer> | undefined;
  setup?: string[] | undefined;
  checks?: WrittenCheck[] | undefined;
  todo?: string | undefined;
  /** Its `todo` is only about checks, and the others still test something. */
  isRunnable?: boolean | undefined;
}

export interface Untranslated {
  what: string;
  why: string;
  /** Where it first occurs. */
  file: string;
  line: number | null;
  /** The cases that lost it. Empty when it belongs to the whole file. */
  cases: string[];
}

export interface Draft {
  format: "evals.json" | "promptfoo" | "triggers" | "plugin-eval" | "github-prompt";
  /** What the file calls itself. */
  title?: string | undefined;
  description?: string | undefined;
  cases: DraftCase[];
  untranslated: Untranslated[];
  /** The subjects and the runner that the file was written for, as far as it says. */
  target?: { match: string[]; runner: RunnerConfig | undefined } | undefined;
}

/** A case that lacks a check tests less. One that lacks a part of its context may be unable to pass. */
type Lack = "check" | "context";

type Loss = [at: Source, what: string, why: string, lack?: Lack | undefined];

/** Why a key is not read, where there is more to say than that a suite has no place for it. */
const UNREAD_KEYS: Record<string, string> = {
  provider: "set `runner` and `judge` in harness.yaml",
  model: "set it on the runner, for all cases",
  modelParameters: "set them on the runner, for all cases",
  max_turns: "set it on the runner, for all cases",
  timeout_seconds: "set `timeout` on the runner, for all cases",
  allowed_tools: "in the sandbox an agent has all its tools. Forbid one with `must_not_call`",
  history_file: "an agent cannot be given a transcript. Write the conversation as `turns`",
  transform: "imported code is never run, so the checks read the output as it comes",
  threshold: "a check passes or fails, and every check must pass",
  weight: "every check must pass, so none weighs more",
  metric: "it names a score. A suite does that with `qualities`",
};

/** Collects a draft. The same loss in many cases is listed once. */
export class Importer {
  readonly cases: DraftCase[] = [];
  private readonly losses = new Map<string, Untranslated>();
  /** How often each id was asked for. */
  private readonly uses = new Map<string, number>();
  private held: Loss[] | undefined;

  constructor(readonly folder: Folder) {}

  get draft(): Pick<Draft, "cases" | "untranslated"> {
    return { cases: this.cases, untranslated: [...this.losses.values()] };
  }

  /** Records that something was not carried over, against the case that is being added if any. */
  lose(...loss: Loss): void {
    if (this.held === undefined) this.record(loss);
    else this.held.push(loss);
  }

  /** Loses these keys of a map. `of` says whose they are. */
  loseKeys(holder: Source, keys: readonly string[], of: string = "", lack?: Lack): void {
    for (const key of keys) {
      const why = lookUp(UNREAD_KEYS, key) ?? "a suite has no place for it";
      this.lose(within(holder, [key]), `the key ${quote(key)}${of}`, why, lack);
    }
  }

  /** Loses each key of a map that holds something, and is not among those that were `read`. */
  loseOthers(holder: Source, read: readonly unknown[], of?: string, lack?: Lack): void {
    this.loseKeys(holder, otherKeys(holder.value, read), of, lack);
  }

  /** What `translate` gives, or nothing if it leaves `what` out. */
  carry<T>(at: Source, what: string, translate: () => T[], lack: Lack = "check"): T[] {
    try {
      return translate();
    } catch (error) {
      if (!(error instanceof LeftOut)) throw error;
      this.lose(at, what, error.message, error instanceof Needless ? undefined : lack);
      return [];
    }
  }

  /** Like `carry`, and records how the check differs from the assertion of this `type`. */
  carryCheck(at: Source, what: string, type: unknown, write: () => WrittenCheck): WrittenCheck[] {
    return this.carry(at, what, () => {
      const { differs, ...check } = write();
      if (differs) this.lose(at, `the exact meaning of ${type}`, differs);
      return [check];
    });
  }

  /** What `work` gives, and what it loses, which is not recorded yet. */
  holding<T>(work: () => T): [T, Loss[]] {
    const losses: Loss[] = [];
    this.held = losses;
    const result = work();
    this.held = undefined;
    return [result, losses];
  }

  /** Adds a case. One that lacks something is marked, so that it is not frozen unseen. */
  add(wantedId: string, build: () => Omit<DraftCase, "id">): void {
    const id = this.freeId(wantedId.normalize());
    const [{ name, comment, checks = [], todo, ...given }, losses] = this.holding(build);
    for (const listed of new Set(losses.map((loss) => this.record(loss)))) listed.cases.push(id);
    const lost = unique(losses.map(([, what]) => what)).join("; ");
    const remarks = [comment, lost && `${NOT_CARRIED_OVER} ${lost}.`].filter(Boolean);
    const lacking = (lack: Lack): string | undefined => {
      const all = unique(losses.flatMap(([, what, , kind]) => (kind === lack ? what : [])));
      return all.length > 0 ? `it lacks ${someOf(all)}` : undefined;
    };
    const fatal = todo ?? lacking("context") ?? (checks.length > 0 ? undefined : "it has no check");
    this.cases.push({
      id,
      name: name || undefined,
      comment: remarks.join("\n") || undefined,
      ...given,
      files: given.files?.length ? given.files : undefined,
      checks: checks.length > 0 ? checks : undefined,
      todo: fatal ?? lacking("check"),
      isRunnable: fatal === undefined,
    });
  }

  private freeId(wanted: string): string {
    let [id, count] = [wanted, this.uses.get(wanted) ?? 1];
    while (this.uses.has(id)) id = `${wanted}-${++count}`;
    this.uses.set(id, 1).set(wanted, count);
    return id;
  }

  private record([{ file, lineOf }, what, why]: Loss): Untranslated {
    const key = JSON.stringify([what, why]);
    const loss = this.losses.get(key) ?? { what, why, file, line: lineOf([]) ?? null, cases: [] };
    this.losses.set(key, loss);
    return loss;
  }
}

const GUIDANCE: Record<Suite["kind"], string> = {
  benchmark:
    "A frozen minimum can never be lowered. Measure with `frostgate try --all`, then set it.",
  regression:
    "With `must_pass: false`, a test rejects only a change that makes it worse. The pass rate is guarded too.",
};

interface Naming {
  id: string;
  kind: Suite["kind"];
  /** The file that it was imported from. */
  origin: string;
  /** False for a runner with no workspace, which is handed a case's fixture as `files`. */
  hasWorkspace?: boolean | undefined;
}

/** The text of a draft's suite file, and the files that go beside it, by their names. */
export function renderSuite(
  { cases: drafts, description, untranslated }: Draft,
  { id, kind, origin, hasWorkspace = true }: Naming,
): { text: string; files: Map<string, Buffer> } {
  const files = new Map<string, Buffer>();
  const cases = drafts.map(({ fixture, isRunnable: _isRunnable, ...each }, at) => {
    if (fixture === undefined) return each;
    const workspace = `${id}-files/${at + 1}`;
    for (const [name, bytes] of fixture) files.set(`${workspace}/${name}`, bytes);
    const names = [...fixture.keys()].map((name) => `${workspace}/${name}`);
    return {
      ...each,
      ...(hasWorkspace ? { workspace } : { files: [...(each.files ?? []), ...names] }),
    };
  });
  const head = { id, version: "1.0.0", description, frozen: true };
  const tests = cases.map((each) => ({ ...each, must_pass: false }));
  const suite =
    kind === "benchmark"
      ? { benchmark: { ...head, minimum_passing: { pass_rate: 1 }, tasks: cases } }
      : { regression_suite: { ...head, tests } };
  // A case's own losses are in its `comment`.
  const losses = untranslated
    .filter((loss) => loss.cases.length === 0)
    .map(({ what, why }) => `${NOT_CARRIED_OVER} ${what}: ${why}.`);
  const remarks = [`Imported from ${origin}.`, GUIDANCE[kind], ...losses];
  const body = new Document(suite, { aliasDuplicateObjects: false }).toString({ lineWidth: 0 });
  return { text: `${remarks.map((remark) => `# ${oneLine(remark)}\n`).join("")}${body}`, files };
}

/** Whether a check reads tool calls or files, which a chat model has none of. */
export function isAgentCheck(check: WrittenCheck): boolean {
  return ["skill_used", "must_call", "must_not_call", "usage", "path"].some((key) => key in check);
}
