// The small things that every page is made of. A colour always comes with a sign and a word.

import type { Child } from "hono/jsx";
import type { Verdict } from "../../../domain/entry.js";
import { describeTime } from "../../report/describe-review.js";
import { type Block, type Command, type Line, spansOf, type View } from "../../report/view.js";
import type { Slice } from "../links.js";
import type { Html } from "./layout.js";

export type Mood = "good" | "bad" | "warn" | "plain";

const SIGNS: Record<Mood, string> = { good: "✓", bad: "✕", warn: "◆", plain: "–" };

export const VERDICT_MOODS: Record<Verdict, Mood> = {
  ACCEPT: "good",
  REJECT: "bad",
  PENDING_HUMAN_REVIEW: "warn",
};

export function Badge({ mood, children }: { mood: Mood; children: Child }): Html {
  return (
    <span class={`badge ${mood}`}>
      <span aria-hidden="true">{SIGNS[mood]}</span> {children}
    </span>
  );
}

export function VerdictBadge({ verdict }: { verdict: Verdict }): Html {
  return <Badge mood={VERDICT_MOODS[verdict]}>{verdict.replace(/_.*/, "")}</Badge>;
}

export function Time({ at }: { at: string | number }): Html {
  return <time datetime={new Date(at).toISOString()}>{describeTime(at)}</time>;
}

/** Frostgate's own sentences mark a command with backticks. */
export function Hint({ text }: { text: string }): Html {
  return <>{text.split("`").map((part, at) => (at % 2 === 0 ? part : <code>{part}</code>))}</>;
}

export function List({ items }: { items: readonly Child[] }): Html | null {
  if (items.length === 0) return null;
  return (
    <ul>
      {items.map((item) => (
        <li>{item}</li>
      ))}
    </ul>
  );
}

export function Section(props: { id: string; title: string; children: Child }): Html {
  return (
    <section id={props.id} aria-labelledby={`${props.id}-title`}>
      <h2 id={`${props.id}-title`}>{props.title}</h2>
      {props.children}
    </section>
  );
}

interface CardProps {
  /** The left of its header, and the right. */
  title: Child;
  end: Child;
  kind?: "flush" | "whole";
  children: Child;
}

export function Card({ title, end, kind, children }: CardProps): Html {
  return (
    <article class={kind === undefined ? "card" : `card ${kind}`}>
      <header>
        {title}
        <span class="end">{end}</span>
      </header>
      {children}
    </article>
  );
}

export function Head({ names }: { names: string[] }): Html {
  const cells = names.map((name) => <th scope="col">{name}</th>);
  return (
    <thead>
      <tr>{cells}</tr>
    </thead>
  );
}

export function Pager(props: { slice: Slice<unknown>; href(page: number): string }): Html | null {
  const { page, pages } = props.slice;
  if (pages === 1) return null;
  const step = (to: number, label: string): Html =>
    to === page || to < 1 || to > pages ? (
      <span class="dim">{label}</span>
    ) : (
      <a href={props.href(to)}>{label}</a>
    );
  return (
    <nav class="pager" aria-label="Pages">
      {step(1, "First")}
      {step(page - 1, "Previous")}
      <span>{`Page ${page} of ${pages}`}</span>
      {step(page + 1, "Next")}
      {step(pages, "Last")}
    </nav>
  );
}

/** For what the terminal and the page say in the same words. */
export function Blocks({ view }: { view: View }): Html {
  return <>{view.map(renderBlock)}</>;
}

export function Lines({ lines }: { lines: readonly Line[] }): Html | null {
  return <List items={lines.map(renderLine)} />;
}

export function Commands({ commands }: { commands: readonly Command[] }): Html {
  return (
    <>
      {commands.map(({ command, purpose }) => (
        <p class="command">
          <small>{purpose}</small>
          <code>{command}</code>
        </p>
      ))}
    </>
  );
}

function renderBlock(block: Block): Child {
  if (block.kind === "list") return <Lines lines={block.items} />;
  if (block.kind === "commands") return <Commands commands={block.commands} />;
  if (block.kind === "title") return <h1>{renderLine(block.line)}</h1>;
  return "line" in block && <p>{renderLine(block.line)}</p>;
}

function renderLine(line: Line): Child {
  return spansOf(line).map(({ text, tone }) => <span class={tone}>{text}</span>);
}
