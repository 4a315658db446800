import type { GateEvidence } from "../../domain/gate.js";
import { hidesSecret } from "../../ledger/archive/records.js";
import { sum } from "../../platform/collections.js";
import { sha256 } from "../../platform/digest.js";
import { type DiffLine, type FileDiff, linesOf } from "../../platform/git/diff.js";
import { REDACTED } from "../../platform/redact.js";
import type { Firing } from "../../policy/assessment.js";
import { badge, type Line } from "../report/view.js";
import { type Html, inline, markDifferences } from "./text.js";

const MOST_CHARACTERS = 60_000;
const KINDS = { "+": "added", "-": "removed", " ": "kept" };

/** Such a diff gets a page of its own. It is never cut short, because it is what gets signed. */
export function isLong({ hunks }: FileDiff, most: number = MOST_CHARACTERS): boolean {
  // A row takes room on the page however little it holds.
  const sizes = hunks.flatMap(({ lines }) => lines.map(({ length }) => Math.max(length, 80)));
  return sum(sizes) > most;
}

/** The id of the row that a piece of evidence is about, if the diff shows that line. */
export function findAnchor(file: FileDiff, evidence: GateEvidence): string | undefined {
  const line = file.hunks.flatMap(linesOf).find((each) => isAbout(evidence, file, each));
  return line && anchorOf(file, line);
}

export function DiffTable({
  file,
  gates = [],
}: {
  file: FileDiff;
  gates?: readonly Firing[];
}): Html {
  const row = (line: DiffLine, text: Line): Html => {
    const fired = gates
      .filter(({ evidence }) => evidence.some((each) => isAbout(each, file, line)))
      .map(({ id }) => badge(`fired ${id}`));
    const id = fired.length > 0 ? anchorOf(file, line) : undefined;
    const isHidden = hidesSecret(file) && line.text.includes(REDACTED);
    const marks = inline(fired, isHidden && badge("text is hidden here", "bad"));
    return (
      <tr class={`${KINDS[line.sign]}${id ? " fired" : ""}`} id={id}>
        <td>{line.before}</td>
        <td>{line.after}</td>
        <td>{line.sign}</td>
        <td>
          {inline(text)}
          {(id || isHidden) && <div>{marks}</div>}
        </td>
      </tr>
    );
  };
  const hunks = file.hunks.map(linesOf).map((lines) => {
    const texts = markWords(lines);
    return <tbody>{lines.map((line, at) => row(line, texts[at]))}</tbody>;
  });
  return (
    <div class="diff">
      <table aria-label={`The changes to ${file.path}`}>{hunks}</table>
    </div>
  );
}

/** A prompt's lines are whole paragraphs, so where lines replace as many others, words are marked. */
function markWords(lines: readonly DiffLine[]): Line[] {
  const texts: Line[] = lines.map(({ text }) => text);
  const signs = lines.map(({ sign }) => sign).join("");
  for (const { index, 1: removed = "", 2: added = "" } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let old = index; old < index + removed.length; old += 1) {
      const now = old + removed.length;
      [texts[old], texts[now]] = markDifferences(lines[old]?.text ?? "", lines[now]?.text ?? "");
    }
  }
  return texts;
}

function isAbout(evidence: GateEvidence, file: FileDiff, shown: DiffLine): boolean {
  return evidence.path === file.path && shown[evidence.side ?? "after"] === evidence.line;
}

function anchorOf({ path }: FileDiff, { before, after }: DiffLine): string {
  return `${sha256(path).slice(0, 8)}-${after === null ? `old${before}` : `new${after}`}`;
}
