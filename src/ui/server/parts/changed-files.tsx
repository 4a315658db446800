// The files that an agent changed on each side. It claims no more than what was kept can show.

import { diffTexts } from "../../../platform/git/diff.js";
import { LIMITS } from "../../../platform/limits.js";
import {
  type Actions,
  areSame,
  compareFiles,
  describeFate,
  type FileRow,
  isKeptWhole,
  isListFull,
} from "../../report/differences.js";
import { DiffTable } from "./diff.js";
import type { Html } from "./layout.js";
import { Verbatim } from "./text.js";

interface Sides {
  /** Absent for a trial that is shown alone. */
  baseline: Actions | undefined;
  candidate: Actions;
}

export function ChangedFiles(sides: Sides): Html | null {
  const { baseline, candidate } = sides;
  const files = compareFiles(baseline ?? {}, candidate);
  if (files.length === 0) return null;
  return (
    <>
      <h4>Files that changed</h4>
      {[baseline, candidate].some((side) => isListFull(side?.changed)) && (
        <p class="dim">{`Only ${LIMITS.changedFiles} files of a side are kept, so more may have changed.`}</p>
      )}
      {files.map((file) => (
        <details class="file">
          <summary>
            <span class="mono">{file.path}</span> {describe(file, sides)}
          </summary>
          <Content {...file} />
        </details>
      ))}
    </>
  );
}

function describe({ baseline: before, candidate: after }: FileRow, sides: Sides): string {
  const fate = describeFate(sides.candidate, after);
  if (sides.baseline === undefined) return fate;
  if (before === undefined || after === undefined || before.status !== after.status)
    return `baseline: ${describeFate(sides.baseline, before)}, candidate: ${fate}`;
  const words = { true: "identical", false: "differs", null: "not kept in full, so it may differ" };
  return `${fate} on both sides: ${words[`${areSame(before, after)}`]}`;
}

function Content({ path, baseline, candidate }: FileRow): Html {
  const [from, to] = [baseline?.text, candidate?.text];
  const text = to ?? from;
  if (text === undefined) {
    const isGone = [baseline, candidate].every((file) => file === undefined || isKeptWhole(file));
    return (
      <p class="dim">
        {isGone ? "It was deleted." : "It is binary or too large, so its content is not kept."}
      </p>
    );
  }
  const isCut = [baseline, candidate].some((file) => file !== undefined && !isKeptWhole(file));
  return (
    <>
      {from !== undefined && to !== undefined && from !== to ? (
        <>
          <small>From the baseline's file (−) to the candidate's (+)</small>
          <DiffTable file={{ path, status: "modified", hunks: diffTexts(from, to) }} />
        </>
      ) : (
        <>
          {from !== to && <small>{to === undefined ? "baseline" : "candidate"}</small>}
          <Verbatim text={text} />
        </>
      )}
      {isCut && (
        <p class="dim">{`The rest is not kept: only a text's first ${LIMITS.changedText} characters are, without secrets.`}</p>
      )}
    </>
  );
}
