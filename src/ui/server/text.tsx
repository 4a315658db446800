// Lines of a view as HTML, and someone else's text as it is. A colour comes with a sign and a word.
import { diffArrays } from "diff";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { cutAt } from "../../platform/words.js";
import { type Line, plainText, type Span, spansOf } from "../report/view.js";

export type Html = JSX.Element;

const SIGNS = { good: "✓", bad: "✕", warn: "◆", dim: "○", strong: "" };
const TAGS = {
  small: "small",
  code: "code",
  quotation: "q",
  added: "ins",
  removed: "del",
} as const;

/** How much of a shared start is shown before the first difference. */
const LEAD_IN = 200;
/** Past this many changed words, all from the first difference to the last is marked. */
const MOST_EDITS = 120;
/** Chinese and Japanese have no spaces, so there each character is compared. */
const WORDS = /(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}\p{N}_])+|\s+|./gsu;

export function inline(...line: Line[]): Child {
  return spansOf(line).map(({ text, tone, role, href }) => {
    if (href !== undefined) return <a href={href}>{text}</a>;
    if (role === "badge") {
      return (
        <span class={`badge ${tone}`}>
          <span aria-hidden="true">{SIGNS[tone ?? "dim"]}</span> {text}
        </span>
      );
    }
    const Tag = role ? TAGS[role] : "span";
    return role || tone ? <Tag class={tone}>{text}</Tag> : text;
  });
}

/** Both texts, with the words that differ marked. Between unrelated texts that is noise, so none is. */
export function markDifferences(before: string, after: string): [Line, Line] {
  const [left, right] = [before.match(WORDS) ?? [], after.match(WORDS) ?? []];
  const head = countShared(left, right);
  const tail = countShared(left.slice(head).reverse(), right.slice(head).reverse());
  const parts = diffArrays(left, right, { maxEditLength: MOST_EDITS }) ?? [
    { value: left.slice(0, head) },
    { value: left.slice(head, left.length - tail), removed: true },
    { value: right.slice(head, right.length - tail), added: true },
    { value: left.slice(left.length - tail) },
  ];
  const side = (role: "added" | "removed", other: "added" | "removed"): Line[] =>
    parts
      .filter((part) => !part[other] && part.value.length > 0)
      .map((part) => (part[role] ? { text: part.value.join(""), role } : part.value.join("")));
  const shared = parts.flatMap(({ value, added, removed }) => (added || removed ? [] : value));
  const areAlike = shared.join("").trim().length * 2 > Math.min(before.length, after.length);
  return areAlike ? [side("removed", "added"), side("added", "removed")] : [before, after];
}

/** At most `room` characters. A long start that it shares with the text `beside` it is folded away. */
export function excerpt(line: Line, room: number = Infinity, beside: string = ""): Html {
  const whole = plainText(line);
  if (whole === "") return <p class="dim">(empty)</p>;
  const shared = beside === whole ? 0 : countShared(whole, beside);
  const start = shared > 4 * LEAD_IN ? cutAt(whole, shared - LEAD_IN).length : 0;
  const end = whole.length > start + room ? cutAt(whole, start + room).length : whole.length;
  const folded = `The first ${start} characters, the same on both sides`;
  return (
    <>
      {start > 0 && fold(folded, excerpt(whole.slice(0, start), room))}
      {/* A browser drops a newline that comes straight after <pre>, but not after <samp>. */}
      <pre>
        <samp>{inline(sliceLine(line, start, end))}</samp>
      </pre>
      {end < whole.length && <small>{whole.length - end} more characters follow.</small>}
    </>
  );
}

export function fold(summary: Line, content: Child, isOpen?: boolean): Html {
  return (
    <details open={isOpen}>
      <summary>{inline(summary)}</summary>
      {content}
    </details>
  );
}

function countShared(left: ArrayLike<string>, right: ArrayLike<string>): number {
  let count = 0;
  while (count < left.length && left[count] === right[count]) count += 1;
  return count;
}

function sliceLine(line: Line, start: number, end: number): Span[] {
  let offset = 0;
  return spansOf(line).flatMap((span) => {
    const text = span.text.slice(Math.max(0, start - offset), Math.max(0, end - offset));
    offset += span.text.length;
    return text === "" ? [] : { ...span, text };
  });
}
