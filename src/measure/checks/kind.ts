// The protocol that every kind of check follows.
import type * as z from "zod";
import type { Grade } from "../../domain/result.js";
import type { Traits } from "../../domain/settings.js";
import type { Check } from "../../domain/suite.js";
import type { Transcript } from "../../domain/transcript.js";
import type { Pattern } from "./patterns.js";

/** What a check looks at. */
export interface Seen {
  /** The answer, or the file or field of it that the check names. */
  text: string;
  /** Set when `text` is a JSON field. */
  value?: unknown;
  /** Reasoning that came inside the output, and was taken out of `text`. */
  reasoning?: string | undefined;
  transcript: Transcript;
  /** The path of the subject's file. */
  subject: string;
  /** The whole check, with its modifiers. */
  check: Check;
  /** Gives the expression, or says why the pattern cannot be used. */
  compile(pattern: Pattern): RegExp | string;
}

/** Those whom a check can ask about a text. */
export interface Graders {
  judge(
    kind: "statement" | "dimension",
    question: string,
    about: Pick<Seen, "text" | "reasoning">,
  ): Promise<Grade>;
  script(argv: readonly string[], text: string): Promise<Grade>;
}

/** A grade that must be asked of someone else. */
export type Deferred = (graders: Graders) => Promise<Grade>;

export interface CheckKind<Expected = unknown> {
  key: string;
  schema: z.ZodType<Expected>;
  /** Further keys of the check that only this kind reads. */
  options?: Record<string, z.ZodType>;
  /** The part of a transcript that it needs. */
  reads: "text" | "ending" | "trajectory" | "usage" | "workspace";
  /** Set when `run` defers to the judge or to a script. */
  asks?: "judge" | "script";
  run(expected: Expected, seen: Seen): Grade | Deferred;
  /** Whether it forbids some text. Then it also reads the reasoning that came inside the output. */
  forbids?(expected: Expected): boolean;
  /** The regular expressions that it uses. */
  patterns?(expected: Expected, check: Check): Pattern[];
  /** What it needs that such a runner never reports, such as "tool calls". */
  lacks?(traits: Traits, expected: Expected): string | undefined;
  /** The words that a passing answer holds. A prompt that repeats them may have copied its test. */
  wording?(expected: Expected): string[];
  /** The words of a command that it runs. Those that name files are frozen with the suite. */
  command?(expected: Expected): readonly string[];
}

/** Infers the type of `expected` from the schema. */
export function checkKind<Expected>(kind: CheckKind<Expected>): CheckKind<Expected> {
  return kind;
}
