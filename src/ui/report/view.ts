// What a command has to say, before any format is chosen. Every string in a view is plain text:
// the renderers escape all of it, so nothing that builds a view has to.
import type { FileDiff } from "../../platform/git/diff.js";

export type Tone = "good" | "bad" | "warn" | "dim" | "strong";
export type Span = string | { text: string; tone: Tone };
export type Line = Span | readonly Span[];

export interface Command {
  command: string;
  /** What it is for. */
  purpose?: string;
}

export type Block =
  | { kind: "title" | "heading" | "text" | "summary"; line: Line }
  | { kind: "list"; items: readonly Line[] }
  | { kind: "table"; head: readonly string[]; rows: readonly (readonly Line[])[] }
  | { kind: "commands"; commands: readonly Command[] }
  | { kind: "diff"; file: FileDiff };

export type View = readonly Block[];

/** A piece of a view. One that does not apply is written as `condition && part`. */
type Part = Block | false | null | undefined | readonly Part[];

export function blocks(...parts: Part[]): View {
  return parts.flatMap((part) => (!part ? [] : "kind" in part ? part : blocks(...part)));
}

export const title = (...line: Span[]): Block => ({ kind: "title", line });
export const heading = (...line: Span[]): Block => ({ kind: "heading", line });
export const text = (...line: Span[]): Block => ({ kind: "text", line });
export const toned = (tone: Tone, content: string): Span => ({ text: content, tone });
export const aside = (content: string): Block => text(toned("dim", content));

/** Nothing, if there are no items. Past `limit`, it says how many were left off. */
export function list(items: readonly Line[], limit: number = Infinity, where: string = ""): View {
  const rest =
    items.length > limit ? [toned("dim", `and ${items.length - limit} more${where}`)] : [];
  return items.length === 0 ? [] : [{ kind: "list", items: [...items.slice(0, limit), ...rest] }];
}

export function table(head: readonly string[], rows: readonly (readonly Line[])[]): View {
  return rows.length === 0 ? [] : [{ kind: "table", head, rows }];
}

/** Nothing, if there is nothing under the heading. */
export function section(name: Span, ...parts: Part[]): View {
  const body = blocks(parts);
  return body.length === 0 ? [] : [heading(name), ...body];
}

export function next(...given: (Command | false)[]): View {
  const commands = given.filter((command) => command !== false);
  return section("Next", commands.length > 0 && { kind: "commands", commands });
}

export function spansOf(line: Line): { text: string; tone?: Tone }[] {
  return [line].flat().map((span) => (typeof span === "string" ? { text: span } : span));
}

const TONES: Record<string, Tone> = { ACCEPT: "good", PASS: "good", REJECT: "bad", FAIL: "bad" };

/** A verdict or a status, in its colour. The word always says it too. */
export function badge(word: string): Span {
  return toned(TONES[word] ?? "warn", word);
}
