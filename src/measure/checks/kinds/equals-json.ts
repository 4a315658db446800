import { quoteApart } from "../../../platform/words.js";

/** Two values as JSON, each shown from shortly before where they differ. */
export function jsonApart(got: unknown, wanted: unknown): string[] {
  const quoted = quoteApart(JSON.stringify(got) ?? "missing", JSON.stringify(wanted));
  return quoted.map((text) => JSON.parse(text));
}
