// What an agent did on both sides: its steps, lined up, and the files that it changed.

import { cutAt, plural } from "../../../platform/words.js";
import type { Piece } from "../../report/differences.js";
import {
  type Actions,
  compareSteps,
  excerptOf,
  isNamedIn,
  type StepRow,
  type StepView,
} from "../../report/differences.js";
import { Badge } from "./atoms.js";
import { ChangedFiles } from "./changed-files.js";
import type { Html } from "./layout.js";
import { Folded, Marks, marked, plain, type SideName } from "./text.js";

/** A list of cases shows this many rows around the first difference, and this much of each text. */
const [ROWS, ROOM] = [12, 400];
/** And this many more on either side of those, folded away. */
const FOLDED_ROWS = 40;
const SIDES = ["baseline", "candidate"] as const;

interface StepsProps {
  /** Absent for a trial that is shown alone. */
  baseline: Actions | undefined;
  candidate: Actions;
  /** Why the candidate failed, if it did. */
  misses?: readonly string[];
  isWhole: boolean;
}

export function Steps({ baseline, candidate, misses = [], isWhole }: StepsProps): Html {
  const isAlone = baseline === undefined;
  const comparison = compareSteps(baseline ?? candidate, candidate);
  const { rows, firstDifference } = comparison;
  const failing = rows.map((row) => isNamedIn(misses, row.candidate));
  const focus = failing.includes(true) ? failing.indexOf(true) : undefined;
  const { start, end } = excerptOf(comparison, isWhole ? rows.length : ROWS, focus);
  const turns = rows.map(({ baseline, candidate }) => (candidate ?? baseline)?.turn);
  const hasTurns = new Set(turns).size > 1;
  const room = isWhole ? Infinity : ROOM;
  const listed = (from: number, to: number): Html[] =>
    rows.slice(from, to).map((row, at) => {
      const label = from + at === firstDifference?.row ? firstDifference.label : undefined;
      const turn = turns[from + at];
      return (
        <>
          {hasTurns && (at === 0 || turn !== turns[from + at - 1]) && (
            <li class="turn">{turn === null ? "Subagents" : `Turn ${turn}`}</li>
          )}
          <Row {...{ row, room, label }} isFailing={failing[from + at] === true} />
        </>
      );
    });
  const folded = (from: number, to: number, which: string): Html | false =>
    to > from && (
      <details>
        <summary>{plural(to - from, `${which} step`)}</summary>
        <ol class="steps">{listed(from, Math.min(to, from + FOLDED_ROWS))}</ol>
        {to - from > FOLDED_ROWS && <p class="dim">{`Only ${FOLDED_ROWS} are shown here.`}</p>}
      </details>
    );
  return (
    <>
      {rows.length > 0 && (
        <>
          <h4>
            {isAlone || firstDifference !== null || rows.some(outputsDiffer)
              ? "Steps"
              : "Steps, the same on both sides"}
          </h4>
          {folded(0, start, "earlier")}
          <ol class="steps">{listed(start, end)}</ol>
          {folded(end, rows.length, "later")}
        </>
      )}
      <ChangedFiles baseline={baseline} candidate={candidate} />
    </>
  );
}

function outputsDiffer({ isSame, baseline, candidate }: StepRow): boolean {
  return isSame && baseline?.output !== candidate?.output;
}

function Row(props: {
  row: StepRow;
  room: number;
  label: string | undefined;
  isFailing: boolean;
}): Html {
  const { row, room, label, isFailing } = props;
  const textOf = (side: SideName): string => {
    const text = row[side]?.text ?? "";
    return text.length > room ? cutAt(text, room) : text;
  };
  if (row.isSame && row.candidate !== undefined && !outputsDiffer(row)) {
    return (
      <li>
        <StepItem
          step={row.candidate}
          pieces={plain(textOf("candidate"))}
          {...{ room, isFailing }}
        />
      </li>
    );
  }
  const texts = row.baseline && row.candidate && marked(textOf("baseline"), textOf("candidate"));
  return (
    <li class={label === undefined ? "differs" : "differs first"}>
      {label !== undefined && <Badge mood="warn">{label}</Badge>}
      {outputsDiffer(row) && <Badge mood="plain">The same call, with different outputs</Badge>}
      {SIDES.map((side) => {
        const step = row[side];
        const pieces = texts?.[side] ?? plain(textOf(side));
        return (
          step !== undefined && (
            <StepItem
              {...{ step, pieces, room, side }}
              isFailing={isFailing && side === "candidate"}
            />
          )
        );
      })}
    </li>
  );
}

/** `side` is given where the sides differ. `pieces` may be only the start of the step's text. */
function StepItem(props: {
  step: StepView;
  pieces: Piece[];
  room: number;
  side?: SideName;
  isFailing: boolean;
}): Html {
  const { step, pieces, room, side, isFailing } = props;
  const leftOff = pieces.reduce((rest, { text }) => rest - text.length, step.text.length);
  return (
    <div class={`step ${step.kind} ${side ?? "both"}${isFailing ? " failing" : ""}`}>
      <small>
        {`${side ?? ""} step ${step.number} · `}
        {step.kind === "call" ? <b class="mono">{step.actor}</b> : step.actor}
        {step.source !== undefined && ` · ${step.source}`}{" "}
        {step.failed && <Badge mood="warn">returned an error</Badge>}{" "}
        {isFailing && <Badge mood="bad">named by a failed check</Badge>}
      </small>
      <p>
        <Marks pieces={pieces} side={side ?? "candidate"} />
      </p>
      {leftOff > 0 && <small>{`${leftOff} more characters follow.`}</small>}
      {step.output !== "" && (
        <Folded name="What it returned" text={step.output} room={room} open={step.failed} />
      )}
    </div>
  );
}
