// Every address of the page, and which rows its query selects.
// What an agent can name goes in the query, where ".." means nothing.
import { CASE_FILTERS, type CaseFilter, type CaseRow } from "../../commands/review/cases.js";

export type Query = Partial<Record<string, string | number | undefined>>;

/** `query` says which cases the review lists, so that a reader comes back to the same ones. */
export const links = {
  review: (id: string, query: Query = {}): string => address(`/reviews/${id}`, query),
  decision: (id: string, query: Query): string => address(`/reviews/${id}/decision`, query),
  diff: (id: string, path: string): string => address(`/reviews/${id}/diff`, { path }),
  case: (id: string, row: CaseRow, query: Query): string =>
    address(`/reviews/${id}/case`, { suite: row.suite, id: row.case, ...query }),
  night: (id: string): string => `/nights/${id}`,
  archive: (query: Query = {}): string => address("/archive", query),
  subject: (path: string): string => address("/subject", { path }),
};

function address(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query))
    if (value !== undefined && value !== "") search.set(name, String(value));
  return search.size === 0 ? path : `${path}?${search}`;
}

export interface Slice<T> {
  items: T[];
  /** From 1. */
  page: number;
  pages: number;
  total: number;
}

/** A page past either end gives the nearest one. */
export function sliceOf<T>(all: readonly T[], wanted: string | undefined, size: number): Slice<T> {
  const pages = Math.max(1, Math.ceil(all.length / size));
  const page = Math.min(Math.max(Number.parseInt(wanted ?? "", 10) || 1, 1), pages);
  return { items: all.slice((page - 1) * size, page * size), page, pages, total: all.length };
}

/** Whether every word of a search is somewhere in the fields. */
export function searchFor(search: string = ""): (fields: readonly string[]) => boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (fields) => {
    const text = words.length === 0 ? "" : fields.join("\n").toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

const CASES_A_PAGE = 25;

/** Which of a review's cases its address asks for. */
export type CaseQuery = Partial<Record<"show" | "q" | "page", string | undefined>>;

export function caseQueryOf({ show, q, page }: Record<string, string>): CaseQuery {
  return { show, q: q || undefined, page };
}

export function filterOf({ show = "" }: CaseQuery): CaseFilter {
  return Object.hasOwn(CASE_FILTERS, show) ? (show as CaseFilter) : "all";
}

export function searchCases(cases: readonly CaseRow[], { q }: CaseQuery): readonly CaseRow[] {
  if (q === undefined) return cases;
  const matches = searchFor(q);
  return cases.filter(({ case: id, suite, subject, given = "", reasons = [] }) =>
    matches([id, suite, subject, given, ...reasons]),
  );
}

export function selectCases(cases: readonly CaseRow[], query: CaseQuery): Slice<CaseRow> {
  const found = searchCases(cases, query).filter(CASE_FILTERS[filterOf(query)]);
  return sliceOf(found, query.page, CASES_A_PAGE);
}
