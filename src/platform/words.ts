import { distance } from "fastest-levenshtein";

export function plural(count: number, one: string, many: string = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** The start of a text, without half of a surrogate pair at its end. */
export function cutAt(text: string, length: number): string {
  return text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "");
}

/** One line of at most `length` characters. */
export function shorten(text: string, length: number): string {
  const line = text
    .slice(0, length * 8)
    .replace(/\s+/g, " ")
    .trim();
  if (line.length <= length && text.length <= length * 8) return line;
  return `${cutAt(line, length - 1)}…`;
}

/** Quotes someone's text inside a message. */
export function quote(text: string, length: number = 80): string {
  return JSON.stringify(text.length > length ? shorten(text, length) : text);
}

/** Quotes two texts so that a reader sees how they differ, however alike they start. */
export function quoteApart(one: string, other: string, length: number = 80): [string, string] {
  let same = 0;
  while (same < one.length && one[same] === other[same]) same += 1;
  const isLate = same > length / 2 && Math.max(one.length, other.length) > length;
  const start = isLate ? cutAt(one, same - Math.floor(length / 4)).length : 0;
  const excerpt = (text: string): string => {
    const rest = text.slice(start);
    const kept = rest.length > length ? `${cutAt(rest, length - 1)}…` : rest;
    return JSON.stringify(isLate ? `…${kept}` : kept);
  };
  return [excerpt(one), excerpt(other)];
}

/** For two ids that count as one, though a search for one of them may not find the other. */
export function accentNote(id: string): string {
  return id.normalize("NFD") === id && !/\p{M}/u.test(id)
    ? ""
    : " A letter with a combining mark counts as the accented letter.";
}

/** Such as U+00A0. */
export function codePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** The first few items, and how many were left off. */
export function someOf(items: readonly string[], limit: number = 5): string {
  const shown = items.slice(0, limit).join(", ");
  return items.length > limit ? `${shown} and ${items.length - limit} more` : shown;
}

/** A score as people read it: three decimals, or more where those would round it to 0 or 1. */
export function figure(value: number | null): string {
  return figureBeside(value);
}

/** A difference between two scores, with its sign. */
export function signed(delta: number): string {
  const size = figure(Math.abs(delta));
  return `${delta < 0 && size !== "0" ? "-" : "+"}${size}`;
}

/** A score with as many decimals as it takes not to look equal to any of `others`, 0 or 1. */
export function figureBeside(value: number | null, ...others: (number | null)[]): string {
  if (value === null) return "unknown";
  const isBlurred = (decimals: number): boolean =>
    [0, 1, -1, ...others].some(
      (other) =>
        other !== null &&
        Math.abs(value - other) >= 1e-9 &&
        Number(value.toFixed(decimals)) === Number(other.toFixed(decimals)),
    );
  let decimals = 3;
  while (decimals < 9 && isBlurred(decimals)) decimals += 1;
  return value
    .toFixed(decimals)
    .replace(/\.?0+$/, "")
    .replace(/^-0$/, "0");
}

export function nearest(word: string, known: Iterable<string>): string | undefined {
  const typed = word.slice(0, 200).toLowerCase();
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of known) {
    const apart = distance(typed, candidate.toLowerCase());
    if (apart < bestDistance && apart < candidate.length) [best, bestDistance] = [candidate, apart];
  }
  return best;
}

/** The sentence that follows "X is unknown": the nearest known word, or the choices. */
export function suggest(word: string, known: readonly string[]): string {
  const guess = nearest(word, known);
  if (guess !== undefined) return `Did you mean "${guess}"?`;
  return known.length === 0 ? "There are none." : `Choose from: ${someOf(known, 20)}.`;
}

/** Turns offsets into line numbers. It is quickest when asked in order. */
export function lineFinder(text: string): (offset: number) => number {
  let [line, counted] = [1, 0];
  return (offset) => {
    if (offset < counted) [line, counted] = [1, 0];
    for (; counted < offset; counted += 1) if (text.charCodeAt(counted) === 10) line += 1;
    return line;
  };
}

/** Whether two names mean one person, however each was typed. */
export function sameName(a: string, b: string): boolean {
  return nameKey(a) === nameKey(b);
}

export function nameKey(name: string): string {
  return name
    .normalize("NFKC")
    .replace(/[\s\p{Cf}]+/gu, "")
    .toLowerCase();
}

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const UNITS: readonly { name: string; ms: number; spelled: RegExp }[] = [
  { name: "week", ms: 7 * DAY_MS, spelled: /^(w|wks?|weeks?)$/ },
  { name: "day", ms: DAY_MS, spelled: /^(d|days?)$/ },
  { name: "hour", ms: HOUR_MS, spelled: /^(h|hrs?|hours?)$/ },
  { name: "minute", ms: MINUTE_MS, spelled: /^(m|mins?|minutes?)$/ },
  { name: "second", ms: 1_000, spelled: /^(s|secs?|seconds?)$/ },
  { name: "millisecond", ms: 1, spelled: /^(ms|msecs?|milliseconds?)$/ },
];
const TEN_YEARS = 3650 * DAY_MS;

/** Milliseconds in "24 hours", "24h", "1 day" or "1h 30m". A bare number has no unit, so is null. */
export function parseDuration(text: string): number | null {
  const part = /\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*(?:,|and\b)?/y;
  const rest = text.trim().toLowerCase();
  let total = 0;
  while (part.lastIndex < rest.length) {
    const [, amount, spelling = ""] = part.exec(rest) ?? [];
    const unit = UNITS.find(({ spelled }) => spelled.test(spelling));
    if (unit === undefined) return null;
    total += Number(amount) * unit.ms;
  }
  return total >= 1 && total <= TEN_YEARS ? Math.round(total) : null;
}

/** The two largest units of a duration, such as "23 hours 59 minutes". */
export function describeDuration(ms: number): string {
  if (ms < 1000) return plural(Math.max(0, Math.round(ms)), "millisecond");
  const units = UNITS.slice(ms > 2 * DAY_MS ? 1 : 2, -1);
  const first = units.findIndex((unit) => ms >= unit.ms);
  let rest = ms;
  const parts = units.slice(first, first + 2).flatMap((unit) => {
    const count = Math.floor(rest / unit.ms);
    rest -= count * unit.ms;
    return count === 0 ? [] : [plural(count, unit.name)];
  });
  return parts.join(" ");
}

/** Two values as JSON, each shown from shortly before where they differ. */
export function jsonApart(got: unknown, wanted: unknown): string[] {
  const quoted = quoteApart(JSON.stringify(got) ?? "missing", JSON.stringify(wanted));
  return quoted.map((text) => JSON.parse(text));
}
