import { createHash } from "node:crypto";
import { raw } from "hono/html";
import { type Child, createContext, useContext } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { printable } from "../../../platform/escape.js";
import { describeTime } from "../../report/describe-review.js";
import { KEEP_DRAFT } from "../keep-draft.js";
import { STYLE } from "../style.js";

export type Html = JSX.Element;

/** Who is looking, and through what. Any part of a page may ask. */
export interface Visit {
  /** What a suggested command must repeat to reach the same harness. */
  flags: string;
  /** Whose key the server signs with. */
  approver?: string | undefined;
  /** A file that stands alone has no other page to link to, and takes no form. */
  isFile?: boolean;
  /** What was lately repaired in the archive's log. */
  repairs?: readonly { time: string; message: string }[];
}

const Visiting = createContext<Visit>({ flags: "" });
export const useVisit = (): Visit => useContext(Visiting);

const allow = (source: string): string =>
  `'sha256-${createHash("sha256").update(source).digest("base64")}'`;

/** No other script runs and nothing is fetched, even if some text were to escape its escaping. */
export const CONTENT_POLICY = [
  "default-src 'none'",
  `style-src ${allow(STYLE)}`,
  `script-src ${allow(KEEP_DRAFT)}`,
  "img-src data:",
  "form-action 'self'",
  "base-uri 'none'",
].join("; ");

const MARK = "M8 1v14M2 4.5l12 7M2 11.5l12-7";
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="${MARK}" stroke="#2f81d6" stroke-width="2" stroke-linecap="round"/></svg>`;

/** JSX escapes markup. This spells out, in one place, the characters that hide or reorder text. */
export function renderPage(page: Html, visit: Visit): string {
  const html = <Visiting.Provider value={visit}>{page}</Visiting.Provider>;
  return printable(`<!doctype html>\n${html}\n`);
}

export function Layout(props: { title: string; section?: string; children: Child }): Html {
  const { title, section, children } = props;
  const visit = useVisit();
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content={CONTENT_POLICY} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${title} · Frostgate`}</title>
        <link rel="icon" href={`data:image/svg+xml,${encodeURIComponent(ICON)}`} />
        <style>{raw(STYLE)}</style>
      </head>
      <body>
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <header class="top">
          <span class="brand">
            <svg viewBox="0 0 16 16" width="18" height="18" aria-hidden="true">
              <path d={MARK} />
            </svg>
            Frostgate
          </span>
          {!visit.isFile && (
            <nav aria-label="Site">
              {Object.entries({ Queue: "/", Nights: "/nights", Archive: "/archive" }).map(
                ([name, href]) => (
                  <a href={href} aria-current={section === name ? "page" : undefined}>
                    {name}
                  </a>
                ),
              )}
            </nav>
          )}
          <span class="who">
            {visit.approver === undefined ? "Read-only" : `Signing as ${visit.approver}`}
          </span>
        </header>
        <main id="main">
          {visit.repairs?.map(({ time, message }) => (
            <p class="banner warn" role="status">
              <b>The archive was repaired.</b> {`${describeTime(time)}: ${message}`}{" "}
              <a href="/verify">Verify it</a>
            </p>
          ))}
          {children}
        </main>
      </body>
    </html>
  );
}
