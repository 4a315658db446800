// What an agent did on both sides: its steps, lined up, and the files that it changed.
import { diffTexts } from "../../platform/git/diff.js";
import { LIMITS } from "../../platform/limits.js";
import { REDACTED } from "../../platform/redact.js";
import { plural } from "../../platform/words.js";
import {
  type Actions,
  type AgentStep,
  type ChangedFile,
  compareSteps,
  findExcerpt,
  findFile,
  findFirstDifference,
  isListFull,
  isNamedIn,
  listChangedPaths,
  type StepRow,
} from "../report/steps.js";
import { aside, badge, code, type Line, type View, verbatim } from "../report/view.js";
import { render } from "./layout.js";
import { excerpt, fold, type Html, inline, markDifferences } from "./text.js";

/** A list of cases shows this many rows around the first difference, and this much of each text. */
const [ROWS, ROOM] = [12, 400];
/** And this many more on either side of those, folded away. */
const FOLDED_ROWS = 40;

interface StepsProps {
  /** Absent for a trial that is shown alone. */
  baseline?: Actions | undefined;
  candidate: Actions;
  /** Why the candidate failed, if it did. */
  misses?: readonly string[];
  isWhole: boolean;
}

export function Steps({ baseline, candidate, misses = [], isWhole }: StepsProps): Html {
  const rows = compareSteps(baseline ?? candidate, candidate);
  const first = findFirstDifference(rows);
  const failing = rows.map((row) => isNamedIn(misses, row.candidate));
  const count = isWhole ? rows.length : ROWS;
  const start = findExcerpt(rows, count, failing.includes(true) ? failing.indexOf(true) : first);
  const turns = rows.map((row) => (row.candidate ?? row.baseline)?.turn);
  const hasTurns = new Set(turns).size > 1;
  const listed = (from: number, to: number): Html => {
    const items = rows.slice(from, to).map((row, offset) => {
      const at = from + offset;
      const startsTurn = hasTurns && (offset === 0 || turns[at] !== turns[at - 1]);
      return [
        startsTurn && <li class="turn">{turns[at] ? `Turn ${turns[at]}` : "Subagents"}</li>,
        renderRow(row, isWhole ? Infinity : ROOM, {
          isFirst: at === first,
          isFailing: failing[at],
        }),
      ];
    });
    return <ol class="steps">{items}</ol>;
  };
  const folded = (from: number, to: number, which: string): Html | false =>
    to > from &&
    fold(plural(to - from, `${which} step`), [
      listed(from, Math.min(to, from + FOLDED_ROWS)),
      to - from > FOLDED_ROWS && <small>Only {FOLDED_ROWS} are shown here.</small>,
    ]);
  const paths = listChangedPaths(baseline, candidate);
  return (
    <>
      {rows.length > 0 && [
        <h4>Steps{baseline && rows.every(isIdentical) && ", the same on both sides"}</h4>,
        folded(0, start, "earlier"),
        listed(start, start + count),
        folded(start + count, rows.length, "later"),
      ]}
      {paths.length > 0 && <h4>Files that changed</h4>}
      {[baseline, candidate].some(isListFull) && (
        <small>
          Only {LIMITS.changedFiles} files of a side are kept, so more may have changed.
        </small>
      )}
      {paths.map((path) => renderFile(path, baseline, candidate))}
    </>
  );
}

function isIdentical({ isSame, baseline, candidate }: StepRow): boolean {
  return isSame && baseline?.call?.output === candidate?.call?.output;
}

function renderRow(
  row: StepRow,
  room: number,
  marks: { isFirst: boolean; isFailing?: boolean },
): Html {
  const [{ baseline, candidate }, { isFirst, isFailing }] = [row, marks];
  const item = (step: AgentStep, side: string, text: Line): Html => {
    const { number, actor, call, isSubagent } = step;
    const isNamed = isFailing && side !== "baseline";
    const caption = [
      [`${side} step ${number} · `, call ? code(actor) : actor],
      isSubagent ? " · subagent" : call?.relayed && " · seen only by the relay",
      call?.failed && [" ", badge("returned an error")],
      isNamed && [" ", badge("named by a failed check", "bad")],
    ];
    return (
      <div class={`step ${side}${call ? " call" : ""}${isNamed ? " failing" : ""}`}>
        <small>{inline(caption)}</small>
        {excerpt(text, room)}
        {call?.output && fold("What it returned", excerpt(call.output, room), call.failed)}
      </div>
    );
  };
  if (candidate && isIdentical(row)) return <li>{item(candidate, "", candidate.text)}</li>;
  const [before, after] = markDifferences(baseline?.text ?? "", candidate?.text ?? "");
  const label = (candidate ?? baseline)?.call ? "First different call" : "First difference";
  return (
    <li class={isFirst ? "sides first" : "sides"}>
      {inline(
        isFirst && badge(label),
        row.isSame && badge("The same call, with different outputs", "dim"),
      )}
      {baseline && item(baseline, "baseline", before)}
      {candidate && item(candidate, "candidate", after)}
    </li>
  );
}

/** It claims no more than what was kept can show. */
function renderFile(path: string, baseline: Actions | undefined, candidate: Actions): Html {
  const [before, after] = [findFile(baseline, path), findFile(candidate, path)];
  const fate = (side: Actions, file: ChangedFile | undefined): string =>
    file?.status ?? (side.changed === undefined || isListFull(side) ? "not kept" : "not changed");
  let summary = fate(candidate, after);
  if (before && before.status === after?.status)
    summary += ` on both sides: ${compareContent(before, after)}`;
  else if (baseline) summary = `baseline: ${fate(baseline, before)}, candidate: ${summary}`;
  const content = render(contentView(path, before, after));
  return <div class="file">{fold([code(path), ` ${summary}`], content)}</div>;
}

function compareContent(one: ChangedFile, other: ChangedFile): string {
  if (one.text !== other.text) return "differs";
  if (one.digest && other.digest) return one.digest === other.digest ? "identical" : "differs";
  return isCut(one) ? "not kept in full, so it may differ" : "identical";
}

/** Whether `text` is less than all of its new content. */
function isCut(file: ChangedFile | undefined): boolean {
  if (file === undefined || file.status === "deleted") return false;
  const { text } = file;
  return text === undefined || text.length >= LIMITS.changedText || text.includes(REDACTED);
}

function contentView(path: string, before?: ChangedFile, after?: ChangedFile): View {
  const [from, to, isPart] = [before?.text, after?.text, isCut(before) || isCut(after)];
  const rest = `The rest is not kept: only a text's first ${LIMITS.changedText} characters are, without secrets.`;
  if (from !== undefined && to !== undefined && from !== to) {
    return [
      aside("From the baseline's file (−) to the candidate's (+)"),
      { kind: "diff", file: { path, status: "modified", hunks: diffTexts(from, to) } },
      isPart && aside(rest),
    ];
  }
  const text = to ?? from;
  if (text === undefined)
    return aside(
      isPart ? "It is binary or too large, so its content is not kept." : "It was deleted.",
    );
  const whose = to === undefined ? "Baseline" : "Candidate";
  return [verbatim(from === to ? "Both sides" : whose, text), isPart && aside(rest)];
}
