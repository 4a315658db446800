import type { Child } from "hono/jsx";
import type { ReviewDetail } from "../../../commands/review/read.js";
import type { GateEvidence } from "../../../domain/gate.js";
import { hidesSecret } from "../../../ledger/archive/records.js";
import { type DiffLine, type FileDiff, linesOf } from "../../../platform/git/diff.js";
import { REDACTED } from "../../../platform/redact.js";
import { plural } from "../../../platform/words.js";
import { links } from "../links.js";
import { Badge, Card } from "./atoms.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";
import { Marks, marked } from "./text.js";

/** A longer diff gets a page of its own. It is never cut short, because it is what gets signed. */
const MOST_CHARACTERS = 60_000;

const KINDS = { "+": "added", "-": "removed", " ": "kept" } as const;

interface FileProps {
  result: ReviewDetail;
  file: FileDiff;
}

/** `isWhole` shows it here however long it is. */
export function FileDiffCard({ result, file, isWhole }: FileProps & { isWhole?: boolean }): Html {
  const lines = file.hunks.flatMap((hunk) => hunk.lines);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  const size = lines.length === 0 ? "" : ` · +${count("+")} −${count("-")}`;
  const why = result.changes.find(({ path }) => path === file.path)?.why;
  return (
    <Card kind="flush" title={<h3 class="mono">{file.path}</h3>} end={file.status + size}>
      {why !== undefined && <p class="dim">{`Why it counts: ${why}.`}</p>}
      {hidesSecret(file) ? (
        <p class="hidden-text bad">
          <b>You are not seeing all of this change.</b> {`${file.note}.`}
        </p>
      ) : (
        file.note !== undefined && <p class="dim">{`Note: ${file.note}.`}</p>
      )}
      {isWhole || !needsOwnPage(file) ? (
        <DiffTable result={result} file={file} />
      ) : (
        <p>
          <a href={links.diff(result.id, file.path)}>
            {`Read this long diff, of ${plural(lines.length, "line")}`}
          </a>
        </p>
      )}
    </Card>
  );
}

/** The address of the line that a piece of evidence is about, if the diff shows that line. */
export function linkToLine(result: ReviewDetail, evidence: GateEvidence): string | undefined {
  const file = result.diff.find(({ path }) => path === evidence.path);
  const line = file?.hunks.flatMap(linesOf).find((each) => isAbout(evidence, each));
  if (file === undefined || line === undefined) return undefined;
  const page = needsOwnPage(file) ? links.diff(result.id, file.path) : "";
  return `${page}#${anchorOf(result, file, line)}`;
}

/** With no `result`, no line is marked as having fired a gate. */
export function DiffTable({ result, file }: Partial<FileProps> & { file: FileDiff }): Html | null {
  if (file.hunks.length === 0) return null;
  const firedBy = (line: DiffLine): string[] =>
    (result?.human_gates.details ?? [])
      .filter(({ evidence }) =>
        evidence.some((each) => each.path === file.path && isAbout(each, line)),
      )
      .map(({ id }) => id);
  const row = (line: DiffLine, text: Child): Html => {
    const fired = firedBy(line).map((id) => <Badge mood="warn">{`fired ${id}`}</Badge>);
    const id = result && fired.length > 0 ? anchorOf(result, file, line) : undefined;
    return (
      <tr class={`${KINDS[line.sign]}${id ? " fired" : ""}`} id={id}>
        <td>{line.before}</td>
        <td>{line.after}</td>
        <td>{line.sign}</td>
        <td>
          {text}
          {id && <div>{fired}</div>}
          {hidesSecret(file) && line.text.includes(REDACTED) && (
            <div>
              <Badge mood="bad">text is hidden here</Badge>
            </div>
          )}
        </td>
      </tr>
    );
  };
  return (
    <div class="scrolls">
      <table class="diff" aria-label={`The changes to ${file.path}`}>
        {file.hunks.map(linesOf).map((lines) => (
          <tbody>
            {withChangedWords(lines).map((text, at) => row(lines[at] as DiffLine, text))}
          </tbody>
        ))}
      </table>
    </div>
  );
}

/** A prompt's lines are whole paragraphs, so where lines replace as many others, words are marked. */
function withChangedWords(lines: readonly DiffLine[]): Child[] {
  const texts: Child[] = lines.map(({ text }) => text);
  const signs = lines.map(({ sign }) => sign).join("");
  for (const { index, 1: removed = "", 2: added = "" } of signs.matchAll(/(-+)(\+*)/g)) {
    if (removed.length !== added.length) continue;
    for (let old = index; old < index + removed.length; old += 1) {
      const now = old + removed.length;
      const { baseline, candidate } = marked(lines[old]?.text ?? "", lines[now]?.text ?? "");
      texts[old] = <Marks pieces={baseline} side="baseline" />;
      texts[now] = <Marks pieces={candidate} side="candidate" />;
    }
  }
  return texts;
}

function isAbout({ line, side = "after" }: GateEvidence, shown: DiffLine): boolean {
  return line !== undefined && shown[side] === line;
}

function needsOwnPage({ hunks }: FileDiff): boolean {
  if (useVisit().isFile) return false;
  const lines = hunks.flatMap((hunk) => hunk.lines);
  // A row takes room on the page however little it holds.
  return lines.reduce((sum, { length }) => sum + Math.max(length, 80), 0) > MOST_CHARACTERS;
}

function anchorOf({ diff }: ReviewDetail, file: FileDiff, { before, after }: DiffLine): string {
  return `file${diff.indexOf(file) + 1}-${after === null ? `old${before}` : `new${after}`}`;
}
