// Every address of the review page. What an agent can name goes in the query, where ".." means nothing.
import type { CaseRow } from "../../commands/review/cases.js";

export type Query = Partial<Record<string, string | number | undefined>>;

/** `query` says which cases the review lists, so that a reader comes back to the same ones. */
export const links = {
  review: (id: string, query: Query = {}): string => address(`/reviews/${id}`, query),
  decision: (id: string, query: Query): string => address(`/reviews/${id}/decision`, query),
  diff: (id: string, path: string): string => address(`/reviews/${id}/diff`, { path }),
  case: (id: string, row: CaseRow, query: Query = {}): string =>
    address(`/reviews/${id}/case`, { suite: row.suite, id: row.case, ...query }),
  night: (id: string): string => `/nights/${id}`,
  archive: (query: Query): string => address("/archive", query),
  subject: (path: string, page?: number): string => address("/subject", { path, page }),
};

function address(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, String(value));
  return search.size === 0 ? path : `${path}?${search}`;
}
