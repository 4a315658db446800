import { createHash } from "node:crypto";
import { raw } from "hono/html";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { printable } from "../../../platform/escape.js";
import { describeTime } from "../../report/describe-review.js";
import type { Visit } from "../site.js";
import { STYLE } from "../style.js";

export type Html = JSX.Element;

/** No script runs and nothing is fetched, even if some text were to escape its escaping. */
export const CONTENT_POLICY = [
  "default-src 'none'",
  `style-src 'sha256-${createHash("sha256").update(STYLE).digest("base64")}'`,
  "img-src data:",
  "form-action 'self'",
  "base-uri 'none'",
].join("; ");

const MARK = "M8 1v14M2 4.5l12 7M2 11.5l12-7";
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="${MARK}" stroke="#2f81d6" stroke-width="2" stroke-linecap="round"/></svg>`;

/** JSX escapes markup. This spells out, in one place, the characters that hide or reorder text. */
export function renderPage(page: Html): string {
  return printable(`<!doctype html>\n${page}\n`);
}

interface LayoutProps {
  title: string;
  visit: Visit;
  section?: "Queue" | "Archive";
  children: Child;
}

export function Layout({ title, visit, section, children }: LayoutProps): Html {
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
              <a href="/" aria-current={section === "Queue" ? "page" : undefined}>
                Queue
              </a>
              <a href="/archive" aria-current={section === "Archive" ? "page" : undefined}>
                Archive
              </a>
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
