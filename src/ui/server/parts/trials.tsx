// A case's trials. One of each side is compared in full, and the other attempts are folded away.

import {
  type CaseDetail,
  type TrialDetail,
  trialsToCompare,
} from "../../../commands/review/cases.js";
import { plural, someOf } from "../../../platform/words.js";
import { describePasses } from "../../report/describe-scores.js";
import { Badge, List } from "./atoms.js";
import type { Html } from "./layout.js";
import { Steps } from "./steps.js";
import {
  Excerpt,
  Folded,
  marked,
  plain,
  roomFor,
  type SideName,
  sharedStart,
  Verbatim,
} from "./text.js";

const NAMES = { baseline: "Baseline", candidate: "Candidate" };
const OUTCOMES = {
  true: ["good", "pass"],
  false: ["bad", "fail"],
  null: ["warn", "unknown"],
} as const;
/** A list of cases shows this many of a side's different trials. */
const MOST_IN_A_LIST = 3;

/** Attempts that came out the same, which are shown once. */
interface Group {
  trial: TrialDetail;
  attempts: number[];
}

export function Trials({ detail, isWhole }: { detail: CaseDetail; isWhole: boolean }): Html {
  const pair = trialsToCompare(detail);
  const room = roomFor(isWhole);
  const [before, after] = [pair.baseline?.transcript, pair.candidate?.transcript];
  const texts = before && after && marked(before.text, after.text);
  const shared = before && after ? sharedStart(before.text, after.text) : 0;
  const column = (side: SideName): Html => {
    const [trials, shown] = [detail.trials[side], pair[side]];
    if (shown === undefined) {
      return (
        <div class={`answer ${side}`}>
          <h4>{NAMES[side]}</h4>
          <p class="dim">The subject is new, so there is none.</p>
        </div>
      );
    }
    const groups = groupsOf(trials);
    const own = groups.find(({ attempts }) => attempts.includes(shown.attempt));
    const pieces = texts?.[side] ?? plain(shown.transcript?.text ?? "");
    return (
      <div class={`answer ${side}`}>
        <div>
          <Heading name={NAMES[side]} trial={shown} attempts={own?.attempts ?? []} of={trials} />
        </div>
        <div>
          <Output trial={shown} room={room}>
            <Excerpt pieces={pieces} side={side} room={room} shared={shared} />
          </Output>
          <Others groups={groups.filter((group) => group !== own)} of={trials} isWhole={isWhole} />
        </div>
      </div>
    );
  };
  return (
    <>
      <div class="sides">
        {column("baseline")}
        {column("candidate")}
      </div>
      {after && (
        <Steps
          baseline={before ?? undefined}
          candidate={after}
          misses={pair.candidate?.pass ? [] : (pair.candidate?.notes ?? [])}
          isWhole={isWhole}
        />
      )}
      {after?.unseen && <p class="dim">{`The steps leave out ${after.unseen}.`}</p>}
    </>
  );
}

function Others(props: { groups: Group[]; of: TrialDetail[]; isWhole: boolean }): Html | null {
  const { groups, of, isWhole } = props;
  if (groups.length === 0) return null;
  const shown = isWhole ? groups : groups.slice(0, MOST_IN_A_LIST - 1);
  const count = (some: Group[]): number => some.flatMap(({ attempts }) => attempts).length;
  const leftOff = count(groups) - count(shown);
  const room = roomFor(isWhole) / 4;
  return (
    <details class="others">
      <summary>{`${plural(count(groups), "other attempt")}; it ${describePasses(of.map(({ pass }) => pass))}`}</summary>
      {shown.map(({ trial, attempts }) => (
        <>
          <Heading trial={trial} attempts={attempts} of={of} />
          <Output trial={trial} room={room}>
            <Verbatim text={trial.transcript?.text ?? ""} room={room} />
          </Output>
          {isWhole && trial.transcript?.trajectory && (
            <details>
              <summary>What it did</summary>
              <Steps baseline={undefined} candidate={trial.transcript} isWhole />
            </details>
          )}
        </>
      ))}
      {leftOff > 0 && <p class="dim">{`${leftOff} more are not shown here.`}</p>}
    </details>
  );
}

function Heading(props: Group & { name?: string; of: TrialDetail[] }): Html {
  const { name, trial, attempts, of } = props;
  const [mood, word] = OUTCOMES[`${trial.pass}`];
  const which =
    attempts.length === of.length
      ? `all ${of.length} attempts`
      : `attempt${attempts.length > 1 ? "s" : ""} ${someOf(attempts.map(String))}`;
  return (
    <>
      <h4>
        {[name, of.length > 1 && which].filter(Boolean).join(", ")}{" "}
        <Badge mood={mood}>{word}</Badge>
      </h4>
      <List items={trial.notes} />
    </>
  );
}

/** `children` is its final text. */
function Output(props: { trial: TrialDetail; room: number; children: Html }): Html {
  const { trial, room, children } = props;
  if (trial.transcript === null) return <p class="dim">The output is no longer in the archive.</p>;
  const { ending, text, reasoning, files = {}, runs = {} } = trial.transcript;
  const folded = (name: string, text: string): Html => <Folded {...{ name, text, room }} />;
  return (
    <>
      {ending !== "answered" && text !== "" && (
        <p class="dim">{`A draft that nobody would have seen (${ending}):`}</p>
      )}
      {children}
      {reasoning ? folded("Its reasoning", reasoning) : null}
      {Object.entries(files).map(([path, content]) =>
        folded(content === null ? `${path} is missing` : path, content ?? ""),
      )}
      {Object.entries(runs).map(([command, { exit, output }]) =>
        folded(`${command} ${exit === null ? "did not finish" : `exited ${exit}`}`, output),
      )}
    </>
  );
}

function groupsOf(trials: readonly TrialDetail[]): Group[] {
  const groups = new Map<string, Group>();
  for (const trial of trials) {
    const key = JSON.stringify([trial.pass, trial.notes, { ...trial.transcript, usage: null }]);
    const group = groups.get(key) ?? { trial, attempts: [] };
    group.attempts.push(trial.attempt);
    groups.set(key, group);
  }
  return [...groups.values()];
}
