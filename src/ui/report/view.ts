// What a command has to say, before any format is chosen. Every string in a view is plain text:
// the terminal, Markdown and the page each escape all of it, so nothing that builds a view has to.
import type { FileDiff } from "../../platform/git/diff.js";
import type { Firing } from "../../policy/assessment.js";

export type Tone = "good" | "bad" | "warn" | "dim" | "strong";

export interface Span {
  text: string;
  tone?: Tone;
  /** How the page sets it apart. Only the page shows this, and `href`. */
  role?: "badge" | "small" | "code" | "quotation" | "added" | "removed";
  href?: string | undefined;
}

/** What does not apply is written as `condition && part`. */
type Nested<T> = T | false | null | undefined | readonly Nested<T>[];

export type Line = Nested<string | Span>;
export type View = Nested<Block>;

export interface Command {
  command: string;
  purpose?: string;
}

export type Block =
  | { kind: "title" | "text" | "summary"; line: Line }
  | { kind: "section" | "card"; heading: Line; detail?: string; body: View }
  | { kind: "list"; items: readonly Line[] }
  | { kind: "table"; head: readonly string[]; rows: readonly (readonly Line[])[] }
  | { kind: "verbatim"; name: string; text: string }
  | { kind: "commands"; commands: readonly Command[] }
  /** The page marks the lines that fired `gates`, and puts a long diff at `href`. */
  | { kind: "diff"; file: FileDiff; gates?: readonly Firing[]; href?: string | undefined };

export function blocksOf(view: View): Block[] {
  if (!view) return [];
  return "kind" in view ? [view] : view.flatMap(blocksOf);
}

export function spansOf(line: Line): Span[] {
  if (!line) return [];
  if (typeof line === "string") return [{ text: line }];
  return "text" in line ? [line] : line.flatMap(spansOf);
}

export function plainText(line: Line): string {
  return spansOf(line).reduce((all, { text }) => all + text, "");
}

export const toned = (tone: Tone, text: string): Span => ({ text, tone });
export const link = (text: string, href: string | undefined): Span => ({ text, href });
export const small = (text: string): Span => ({ text, tone: "dim", role: "small" });
export const code = (text: string): Span => ({ text, role: "code" });
export const quotation = (text: string): Span => ({ text, role: "quotation" });

/** Frostgate's own sentences mark a command with backticks, which the page shows as code. */
export function withCommands(sentence: string = ""): Line {
  return sentence.split("`").map((part, at) => (at % 2 === 0 ? part : code(part)));
}

const GOOD = ["accept", "pass", "passes", "fixed", "better", "approved", "kept", "ok"];
const BAD = [
  "reject",
  "fail",
  "fails",
  "still fails",
  "regressed",
  "worse",
  "too low",
  "timed-out",
];
const NEUTRAL = ["replaced", "closed", "no measurable change"];

/** The colour of a verdict or a state. Any word that is not listed is a warning. */
export function toneOf(word: string): Tone {
  const key = word.toLowerCase();
  if (GOOD.includes(key)) return "good";
  if (BAD.includes(key)) return "bad";
  return NEUTRAL.includes(key) ? "dim" : "warn";
}

export function badge(word: string, tone: Tone = toneOf(word)): Span {
  return { text: word, tone, role: "badge" };
}

export const title = (...line: Line[]): Block => ({ kind: "title", line });
export const text = (...line: Line[]): Block => ({ kind: "text", line });
export const aside = (content: string): Block => text(toned("dim", content));
export const verbatim = (name: string, text: string): Block => ({ kind: "verbatim", name, text });

/** Nothing, if there are no items. Past `limit`, it says how many were left off. */
export function list(given: readonly Line[], limit: number = Infinity, where: string = ""): View {
  const items = given.filter(Boolean);
  const rest = items.length > limit ? [small(`and ${items.length - limit} more${where}`)] : [];
  return items.length > 0 && { kind: "list", items: [...items.slice(0, limit), ...rest] };
}

export function table(head: readonly string[], rows: readonly (readonly Line[])[]): View {
  return rows.length > 0 && { kind: "table", head, rows };
}

/** Nothing, if there is nothing under the heading. */
export function section(heading: Line, ...body: View[]): View {
  return blocksOf(body).length > 0 && { kind: "section", heading, body };
}

/** One of several things of a kind, such as a suite, a gate or a file. */
export function card(heading: Line, detail: string, ...body: View[]): Block {
  return { kind: "card", heading, detail, body };
}

export function commands(...given: (Command | false)[]): View {
  const kept = given.filter((command) => command !== false);
  return kept.length > 0 && { kind: "commands", commands: kept };
}

export function next(...given: (Command | false)[]): View {
  return section("Next", commands(...given));
}
