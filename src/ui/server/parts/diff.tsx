import type { Child } from "hono/jsx";
import type { ReviewDetail } from "../../../commands/review/read.js";
import type { GateEvidence } from "../../../domain/gate.js";
import { type DiffLine, type FileDiff, linesOf } from "../../../platform/git/diff.js";
import { plural, unique } from "../../../platform/words.js";
import { links } from "../links.js";
import type { Visit } from "../site.js";
import { Badge, Link } from "./atoms.js";
import type { Html } from "./layout.js";
import { Marks, marked } from "./text.js";

/** A longer diff gets a page of its own. It is never cut short, because it is what gets signed. */
const MOST_CHARACTERS = 60_000;

const KINDS = { "+": "added", "-": "removed", " ": "kept" } as const;

interface FileProps {
  result: ReviewDetail;
  file: FileDiff;
  /** Shows it here however long it is. */
  isWhole: boolean;
  visit: Visit;
}

export function FileDiffCard({ result, file, isWhole, visit }: FileProps): Html {
  const lines = file.hunks.flatMap((hunk) => hunk.lines);
  const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  const gates = result.human_gates.details.filter(({ evidence }) =>
    evidence.some(({ path }) => path === file.path),
  );
  const why = result.changes.find(({ path }) => path === file.path)?.why;
  return (
    <article class="card flush">
      <header>
        <h3 class="mono">{file.path}</h3>
        <span class="end">
          {file.status}
          {lines.length > 0 && ` · +${count("+")} −${count("-")}`}
        </span>
      </header>
      {why !== undefined && <p class="dim">{`Why it counts: ${why}.`}</p>}
      {file.note !== undefined && <p class="dim">{`Note: ${file.note}.`}</p>}
      {isWhole || !isLong(file) ? (
        <Lines result={result} file={file} gates={gates} />
      ) : (
        <p>
          <Link href={links.diff(result.id, file.path)} visit={visit}>
            {`Read this long diff, of ${plural(lines.length, "line")}`}
          </Link>
        </p>
      )}
    </article>
  );
}

/** The address of the line that a piece of evidence is about, if the diff shows that line. */
export function linkToLine(
  result: ReviewDetail,
  evidence: GateEvidence,
  { isFile }: Visit,
): string | undefined {
  const file = result.diff.find(({ path }) => path === evidence.path);
  const line = file?.hunks.flatMap(linesOf).find((each) => isAbout(evidence, each));
  if (file === undefined || line === undefined) return undefined;
  const page = isFile || !isLong(file) ? "" : links.diff(result.id, file.path);
  return `${page}#${anchorOf(result, file, line)}`;
}

function Lines(
  props: Pick<FileProps, "result" | "file"> & { gates: ReviewDetail["human_gates"]["details"] },
): Html | null {
  const { result, file, gates } = props;
  if (file.hunks.length === 0) return null;
  const firedBy = (line: DiffLine): string[] =>
    unique(
      gates.flatMap(({ id, evidence }) =>
        evidence.some((each) => each.path === file.path && isAbout(each, line)) ? [id] : [],
      ),
    );
  return (
    <div class="scrolls">
      <table class="diff" aria-label={`The changes to ${file.path}`}>
        {file.hunks.map(linesOf).map((lines) => {
          const texts = withChangedWords(lines);
          return (
            <tbody>
              {lines.map((line, at) => {
                const fired = firedBy(line);
                const isFired = fired.length > 0;
                return (
                  <tr
                    class={`${KINDS[line.sign]}${isFired ? " fired" : ""}`}
                    id={isFired ? anchorOf(result, file, line) : undefined}
                  >
                    <td>{line.before}</td>
                    <td>{line.after}</td>
                    <td>{line.sign}</td>
                    <td>
                      {texts[at]}
                      {isFired && (
                        <div>
                          {fired.map((id) => (
                            <Badge mood="warn">{`fired ${id}`}</Badge>
                          ))}
                        </div>
                      )}
                    </td>
                  </tr>
                );
              })}
            </tbody>
          );
        })}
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

function isLong({ hunks }: FileDiff): boolean {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  // A row takes room on the page however little it holds.
  return lines.reduce((sum, { length }) => sum + Math.max(length, 80), 0) > MOST_CHARACTERS;
}

function anchorOf({ diff }: ReviewDetail, file: FileDiff, { before, after }: DiffLine): string {
  return `file${diff.indexOf(file) + 1}-${after === null ? `old${before}` : `new${after}`}`;
}
