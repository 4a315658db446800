// What the reader of each language finds in a file. Offsets count UTF-16 code units.
import { unicodeEscape } from "../../platform/escape.js";

export interface Parsed {
  /** In the order of the file. */
  definitions: Definition[];
  /** Something that the language's own parser refuses, and that does not hinder reading. */
  flaw?: SyntaxFault | undefined;
  /** Each place where code uses one of these words. */
  findMentions?(words: ReadonlySet<string>): Mention[];
}

export interface SyntaxFault {
  at: number;
  message: string;
}

/** A constant, or a key at any depth. */
export interface Definition {
  /** `ANY_KEY` stands for keys that only running the code would tell. */
  keys: string[];
  at: number;
  /** The string, or else what is there in its place, such as "an f-string". */
  value: Literal | string;
  /** What its members are passed through, such as a call or a YAML tag. */
  through?: string | undefined;
}

export const ANY_KEY = "\0";

export interface Span {
  start: number;
  end: number;
}

/** Its span holds nothing but the string. */
export interface Literal extends Span {
  text: string;
  /** Writes a piece of text as it would stand inside the string. */
  escape(piece: string): string;
  /** Ways to write a whole text in its span, the likest first. */
  spell(text: string): string[];
  /** The call around it, such as `.strip()`, which cannot give every text. */
  wrapper?: Span | undefined;
}

export interface Mention {
  /** The whole chain that it is part of: `a.b["c"]` gives a, b and c. */
  keys: string[];
  at: number;
  /** The statement around it. */
  code: string;
  /** `shadows` binds the name anew for one function or block. */
  role: "sets" | "shadows" | "calls" | "reads";
}

export const NOT_A_STRING = "not a string";
export const INTERPOLATED = "with values that only running it would give";

export const UNPRINTABLE = /[^\P{Cc}\n\t]|[\p{Cs}\u2028\u2029\uFEFF\uFFFE\uFFFF]/gu;

/** Writes what cannot be printed as `\uXXXX`, which all these languages read. */
export function escapeControls(text: string): string {
  return text.replace(UNPRINTABLE, unicodeEscape);
}

/** The inside of a string on one line, between two of `quote`. */
export function escapeLine(text: string, quote: string = '"'): string {
  const escaped = text.replaceAll("\\", "\\\\").replaceAll(quote, `\\${quote}`);
  return escapeControls(escaped).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
}

/** The inside of a string between triple quotes, in Python or TOML. */
export function escapeBlock(text: string, quote: string): string {
  const closing = new RegExp(`${quote}(?=${quote}${quote}|$)`, "g");
  return escapeControls(text.replaceAll("\\", "\\\\").replace(closing, `\\${quote}`));
}
