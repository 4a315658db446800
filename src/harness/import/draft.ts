// What every importer produces: cases, and an account of all that did not become one.

import { Document } from "yaml";
import type { RunnerConfig } from "../../domain/settings.js";
import type { Suite } from "../../domain/suite.js";
import { oneLine } from "../../platform/escape.js";
import type { Source } from "../../platform/formats/source.js";
import { unique } from "../../platform/words.js";

/** A check as it is written in a suite. */
export type WrittenCheck = Record<string, unknown>;

/** `differs` says how a check that was carried over is not quite the same. */
export type Translation =
  { check: WrittenCheck; differs?: string | undefined } | { problem: string };

export type Translator = (value: unknown, isNegated: boolean) => Translation;

export interface DraftCase {
  id: string;
  name?: string | undefined;
  comment?: string | undefined;
  input?: string | undefined;
  vars?: Record<string, unknown> | undefined;
  files?: string[] | undefined;
  setup?: string[] | undefined;
  checks?: WrittenCheck[] | undefined;
  todo?: string | undefined;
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
  format: "evals.json" | "promptfoo" | "triggers" | "plugin-eval";
  /** What the file calls itself. */
  title?: string | undefined;
  description?: string | undefined;
  cases: DraftCase[];
  untranslated: Untranslated[];
  /** The subjects and the runner that the file was written for, as far as it says. */
  target?: { match: string[]; runner: RunnerConfig | undefined } | undefined;
}

/** The world around the imported file. Names are relative to that file's folder. */
export interface Surroundings {
  /** Undefined for anything but a plain file. `file` is the name to show. */
  read(name: string): { file: string; bytes: Buffer } | undefined;
  /** The names that a glob matches, sorted. */
  expand(glob: string): string[];
  /** The names by which a suite finds an input file or a folder's files, or why it cannot. */
  inputFiles(name: string): { paths: string[] } | { problem: string };
  /** The path from the repository's root of a `file` that was read. Undefined if it is outside. */
  inRepository(file: string): string | undefined;
  /** A folder's own name, even if it is given as ".". */
  nameOf(folder: string): string;
  schemaProblem(schema: Record<string, unknown>): string | null;
}

/** Records that something was not carried over. */
export type Lose = (at: Source, what: string, why: string) => void;

/** Collects a draft. The same loss in many cases is listed once. */
export class DraftBuilder {
  readonly cases: DraftCase[] = [];
  private readonly losses = new Map<string, Untranslated>();
  /** How often each id was asked for. */
  private readonly uses = new Map<string, number>();

  readonly lose: Lose = (at, what, why) => void this.lossOf(at, what, why);

  get untranslated(): Untranslated[] {
    return [...this.losses.values()];
  }

  /** Adds a case. One that is left with nothing to check is marked, so that it cannot be frozen. */
  add(wantedId: string, build: (lose: Lose) => Omit<DraftCase, "id">): void {
    let id = wantedId;
    while (this.uses.has(id)) {
      const twin = (this.uses.get(wantedId) ?? 1) + 1;
      this.uses.set(wantedId, twin);
      id = `${wantedId}-${twin}`;
    }
    this.uses.set(id, 1);
    const lost: string[] = [];
    const { name, comment, input, vars, files, setup, checks, todo } = build((at, what, why) => {
      const { cases } = this.lossOf(at, what, why);
      if (cases.at(-1) !== id) cases.push(id);
      lost.push(what);
    });
    const missing = lost.length > 0 ? `Not carried over: ${unique(lost).join("; ")}.` : "";
    this.cases.push({
      id,
      name,
      comment: [comment, missing].filter(Boolean).join("\n") || undefined,
      input,
      vars,
      files: files?.length ? files : undefined,
      setup,
      checks: checks?.length ? checks : undefined,
      todo: todo ?? (checks?.length ? undefined : "it has no check"),
    });
  }

  private lossOf(at: Source, what: string, why: string): Untranslated {
    const key = JSON.stringify([what, why]);
    const loss = this.losses.get(key) ?? {
      what,
      why,
      file: at.file,
      line: at.lineOf([]) ?? null,
      cases: [],
    };
    this.losses.set(key, loss);
    return loss;
  }
}

/** Whether a check reads tool calls or files, which a chat model has none of. */
export function isAgentCheck(check: WrittenCheck): boolean {
  return ["skill_used", "must_call", "must_not_call", "usage", "path"].some((key) => key in check);
}

/** A value as a prompt would show it. */
export function textOf(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** Whether leaving a value out loses nothing. */
export function isBlank(value: unknown): boolean {
  return ["", "[]", "{}"].includes(textOf(value).trim());
}

/** Text as an id that can also name a file. Empty if nothing of it is left. */
export function slugOf(text: string): string {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return [...words.join("-")].slice(0, 48).join("").replace(/-$/, "");
}

/** Text as a regular expression that matches just it. */
export function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

const GUIDANCE: Record<Suite["kind"], string> = {
  benchmark:
    "A frozen minimum can never be lowered. Measure with `frostgate try --all`, then set it.",
  regression:
    "With `must_pass: false`, a test rejects a change only if it passed before that change.",
};

/** The text of a draft's suite file. `origin` is the file that it was imported from. */
export function renderSuite(
  { cases, description, untranslated }: Draft,
  { id, kind, origin }: { id: string; kind: Suite["kind"]; origin: string },
): string {
  const head = { id, version: "1.0.0", description, frozen: true };
  const suite =
    kind === "benchmark"
      ? { benchmark: { ...head, minimum_passing: { pass_rate: 1 }, tasks: cases } }
      : {
          regression_suite: {
            ...head,
            tests: cases.map((each) => ({ ...each, must_pass: false })),
          },
        };
  // A case's own losses are in its `comment`.
  const losses = untranslated.filter((loss) => loss.cases.length === 0);
  const remarks = [
    `Imported from ${origin}.`,
    GUIDANCE[kind],
    ...losses.map(({ what, why }) => `Not carried over: ${what}: ${why}.`),
  ];
  const body = new Document(suite, { aliasDuplicateObjects: false }).toString({ lineWidth: 0 });
  return `${remarks.map((remark) => `# ${oneLine(remark)}\n`).join("")}${body}`;
}
