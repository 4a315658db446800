// What an agent did on both sides: its steps, lined up, and the files that it changed.

import { cutAt, plural } from "../../../platform/words.js";
import type { Piece } from "../../report/differences.js";
import {
  type Actions,
  compareFiles,
  compareSteps,
  excerptOf,
  type FileRow,
  type StepRow,
  type StepView,
} from "../../report/differences.js";
import { Badge } from "./atoms.js";
import type { Html } from "./layout.js";
import { Excerpt, Folded, Marks, marked, plain, type SideName } from "./text.js";

/** A list of cases shows this many rows around the first difference, and this much of each text. */
const [ROWS, ROOM] = [12, 400];
/** And this many more on either side of those, folded away. */
const FOLDED_ROWS = 40;
const SIDES = ["baseline", "candidate"] as const;

interface StepsProps {
  /** Absent for a trial that is shown alone. */
  baseline: Actions | undefined;
  candidate: Actions;
  isWhole: boolean;
}

export function Steps({ baseline, candidate, isWhole }: StepsProps): Html {
  const isAlone = baseline === undefined;
  const comparison = compareSteps(baseline ?? candidate, candidate);
  const { rows, firstDifference } = comparison;
  const { start, end } = excerptOf(comparison, isWhole ? rows.length : ROWS);
  const room = isWhole ? Infinity : ROOM;
  const files = compareFiles(baseline ?? candidate, candidate);
  const listed = (from: number, to: number): Html[] =>
    rows.slice(from, to).map((row, at) => {
      const label = from + at === firstDifference?.row ? firstDifference.label : undefined;
      return <Row row={row} room={room} label={label} />;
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
          <h4>{isAlone || firstDifference !== null ? "Steps" : "Steps, the same on both sides"}</h4>
          {folded(0, start, "earlier")}
          <ol class="steps">{listed(start, end)}</ol>
          {folded(end, rows.length, "later")}
        </>
      )}
      {files.length > 0 && <h4>Files that changed</h4>}
      {files.map((file) => (
        <ChangedFile file={file} room={room * 4} />
      ))}
    </>
  );
}

function Row(props: { row: StepRow; room: number; label: string | undefined }): Html {
  const { row, room, label } = props;
  const textOf = (side: SideName): string => {
    const text = row[side]?.text ?? "";
    return text.length > room ? `${cutAt(text, room)}…` : text;
  };
  if (row.isSame && row.candidate !== undefined) {
    return (
      <li>
        <StepItem step={row.candidate} pieces={plain(textOf("candidate"))} room={room} />
      </li>
    );
  }
  const texts = row.baseline && row.candidate && marked(textOf("baseline"), textOf("candidate"));
  return (
    <li class={label === undefined ? "differs" : "differs first"}>
      {label !== undefined && <Badge mood="warn">{label}</Badge>}
      {SIDES.map((side) => {
        const step = row[side];
        const pieces = texts?.[side] ?? plain(textOf(side));
        return step !== undefined && <StepItem {...{ step, pieces, room, side }} />;
      })}
    </li>
  );
}

/** `side` is given for a step that the other side did not take. */
function StepItem(props: { step: StepView; pieces: Piece[]; room: number; side?: SideName }): Html {
  const { step, pieces, room, side } = props;
  return (
    <div class={`step ${step.kind} ${side ?? "both"}`}>
      <small>
        {`${side ?? ""} step ${step.number} · `}
        {step.kind === "call" ? <b class="mono">{step.actor}</b> : step.actor}{" "}
        {step.failed && <Badge mood="bad">failed</Badge>}
      </small>
      <p>
        <Marks pieces={pieces} side={side ?? "candidate"} />
      </p>
      {step.output !== "" && (
        <Folded name="What it returned" text={step.output} room={room} open={step.failed} />
      )}
    </div>
  );
}

function ChangedFile({ file, room }: { file: FileRow; room: number }): Html {
  const { path, baseline, candidate } = file;
  const isSame = baseline?.status === candidate?.status && baseline?.text === candidate?.text;
  const statusOf = (side: SideName): string => file[side]?.status ?? "not changed";
  const texts = marked(baseline?.text ?? "", candidate?.text ?? "");
  return (
    <details>
      <summary>
        <span class="mono">{path}</span>{" "}
        {isSame
          ? statusOf("candidate")
          : SIDES.map((side) => `${side}: ${statusOf(side)}`).join(", ")}
      </summary>
      <div class={isSame ? undefined : "sides"}>
        {(isSame ? (["candidate"] as const) : SIDES).map((side) => (
          <div class={side}>
            {!isSame && <small>{side}</small>}
            {file[side]?.text === undefined ? (
              <p class="dim">There is no text to show.</p>
            ) : (
              <Excerpt pieces={texts[side]} side={side} room={room} />
            )}
          </div>
        ))}
      </div>
    </details>
  );
}
