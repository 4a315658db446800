// What every page is made of: its frame, and views as HTML.
import { createHash } from "node:crypto";
import { raw } from "hono/html";
import { type Child, createContext, useContext } from "hono/jsx";
import { printable } from "../../platform/escape.js";
import { describeTime } from "../report/review.js";
import {
  type Block,
  blocksOf,
  code,
  type Line,
  link,
  plainText,
  small,
  toned,
  type View,
} from "../report/view.js";
import { ICON, KEEP_DRAFT, STYLE } from "./assets.js";
import { DiffTable, isLong } from "./diff.js";
import { excerpt, type Html, inline } from "./text.js";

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
export const CONTENT_POLICY = `default-src 'none'; style-src ${allow(STYLE)}; script-src ${allow(KEEP_DRAFT)}; img-src data:; form-action 'self'; base-uri 'none'`;

const TABS = { Queue: "/", Nights: "/nights", Archive: "/archive" };

export interface Page {
  title: string;
  tab?: keyof typeof TABS;
  body: Child;
}

/** JSX escapes markup. This spells out, in one place, the characters that hide or reorder text. */
export function renderPage({ title, tab, body }: Page, visit: Visit): string {
  const tabs = Object.entries(TABS).map(([name, href]) => (
    <a href={href} aria-current={tab === name ? "page" : undefined}>
      {name}
    </a>
  ));
  const repairs = visit.repairs?.map(({ time, message }) => (
    <p class="banner warn" role="status">
      <b>The archive was repaired.</b> {describeTime(time)}: {message}{" "}
      <a href="/verify">Verify it</a>
    </p>
  ));
  const html = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content={CONTENT_POLICY} />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{`${title} · Frostgate`}</title>
        <link rel="icon" href={ICON} />
        <style>{raw(STYLE)}</style>
      </head>
      <body>
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <header class="top">
          <b class="brand">Frostgate</b>
          {!visit.isFile && <nav aria-label="Site">{tabs}</nav>}
          <small>{visit.approver ? `Signing as ${visit.approver}` : "Read-only"}</small>
        </header>
        <main id="main">
          {repairs}
          <Visiting.Provider value={visit}>{body}</Visiting.Provider>
        </main>
      </body>
    </html>
  );
  const text = printable(`<!doctype html>\n${html}\n`);
  // In text a quote is escaped, so only links match.
  return visit.isFile ? text.replace(/ href="\/[^"]*"/g, "") : text;
}

export function render(...view: View[]): Html {
  return <>{blocksOf(view).map(renderBlock)}</>;
}

function renderBlock(block: Block): Child {
  switch (block.kind) {
    case "title":
      return <h1>{inline(block.line)}</h1>;
    case "text":
    case "summary":
      return <p>{inline(block.line)}</p>;
    case "section":
      return <Section heading={block.heading}>{render(block.body)}</Section>;
    case "card":
      return <Card {...block}>{render(block.body)}</Card>;
    case "list": {
      const items = block.items.map((item) => <li>{inline(item)}</li>);
      return <ul>{items}</ul>;
    }
    case "table":
      return (
        <Table head={block.head} rows={block.rows.map((row) => row.map((cell) => inline(cell)))} />
      );
    case "verbatim":
      return [<h4>{block.name}</h4>, excerpt(block.text)];
    case "commands":
      return (
        <div class="card commands">
          {block.commands.map(({ command, purpose = "" }) => (
            <p>{inline(small(purpose), code(command))}</p>
          ))}
        </div>
      );
    case "diff":
      // Only a page that a server shows can leave a long diff to another.
      if (block.href === undefined || useVisit().isFile || !isLong(block.file))
        return block.file.hunks.length > 0 && <DiffTable {...block} />;
      return <p>{inline(link("Read this long diff", block.href))}</p>;
  }
}

/** A link can name it by its heading, in lower case. */
export function Section(props: { heading: Line; id?: string; children: Child }): Html {
  const { heading, id = plainText(heading).toLowerCase().replace(/\W+/g, "-") } = props;
  return (
    <section id={id}>
      <h2>{inline(heading)}</h2>
      {props.children}
    </section>
  );
}

export function Card(props: { heading: Line; detail?: string; children: Child }): Html {
  return (
    <article class="card">
      <header>
        <h3>{inline(props.heading)}</h3>
        <span class="end">{props.detail}</span>
      </header>
      {props.children}
    </article>
  );
}

export function Table({ head, rows }: { head: readonly string[]; rows: Child[][] }): Html {
  const names = head.map((name) => <th scope="col">{name}</th>);
  const cells = (row: Child[]): Html[] => row.map((cell) => <td>{cell}</td>);
  const body = rows.map((row) => <tr>{cells(row)}</tr>);
  return (
    <table>
      <thead>
        <tr>{names}</tr>
      </thead>
      <tbody>{body}</tbody>
    </table>
  );
}

/** One page of a list, with links to the others. A page past either end gives the nearest one. */
export function paginate<T>(
  all: readonly T[],
  wanted: string | undefined,
  size: number,
  address: (page: number) => string,
): { items: T[]; pager: Child } {
  const last = Math.max(1, Math.ceil(all.length / size));
  const page = Math.min(Math.max(Number.parseInt(wanted ?? "", 10) || 1, 1), last);
  const step = (to: number, label: string): Line =>
    to === page || to < 1 || to > last ? toned("dim", label) : link(label, address(to));
  const pager = last > 1 && (
    <nav class="pager" aria-label="Pages">
      {inline(step(1, "First"), step(page - 1, "Previous"), `Page ${page} of ${last}`)}
      {inline(step(page + 1, "Next"), step(last, "Last"))}
    </nav>
  );
  return { items: all.slice((page - 1) * size, page * size), pager };
}

/** Whether the fields hold every word of a search. */
export function matches(search: string, ...fields: (string | undefined)[]): boolean {
  const text = fields.join("\n").toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}
