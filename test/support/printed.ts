// Holds what a page of the docs shows to what a command prints.

/** Hides what differs from one run to the next: ids, dates and the time that is left. */
export const masked = (text: string) =>
  text
    .replace(/\b[0-9a-f]{8,64}\b/g, "ID")
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d/g, "DATE")
    .replace(/\d+ hours( \d+ minutes?)? left/g, "TIME left");

/** Matches the whole output, where a line of `...` stands for any lines. */
export const patternOf = (shown: string) =>
  new RegExp(
    `^${masked(shown)
      .split(/^\.\.\.\n/m)
      .map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
      .join("(?:.*\\n)*")}$`,
  );
