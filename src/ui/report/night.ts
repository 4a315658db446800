import { FATES, type Night, STOPS } from "../../improve/night.js";
import { figure, plural, signed } from "../../platform/words.js";
import {
  aside,
  badge,
  blocks,
  list,
  next,
  section,
  table,
  text,
  title,
  type View,
} from "./view.js";

export function nightView(night: Night, flags: string): View {
  const { verdict, reason, branch, gain, ideas, evaluation, stopped } = night;
  const refused = ideas.flatMap(({ round, refused: files }) =>
    files.map(({ path, why }) => `Round ${round}: ${path}, since ${why}`),
  );
  const concerns = night.needs_person.flatMap(({ id, evidence, rounds }) =>
    evidence.map((each) => `${id}: ${each.text}${rounds.map((at) => ` (round ${at})`).join("")}`),
  );
  return blocks(
    title(badge(verdict), `  ${reason}`),
    gain?.interval &&
      text(
        `${figure(gain.baseline)} to ${figure(gain.candidate)} on fresh trials: ${signed(gain.delta ?? 0)} [${signed(gain.interval.low)}, ${signed(gain.interval.high)}]`,
      ),
    list([...(evaluation?.problems ?? []), ...night.notes]),
    table(
      ["round", "practice", "holdout", "fate", "idea"],
      ideas.map(({ round, practice, holdout, fate, detail, summary }) => [
        ...[String(round), figure(practice), figure(holdout)],
        ...[`${FATES[fate]}${detail && `: ${detail}`}`, summary],
      ]),
    ),
    section("Changes that were left out", list(refused, 20)),
    section("Needs a person", list(concerns, 20)),
    branch !== null && night.diff.map((file) => ({ kind: "diff", file })),
    aside(
      `Night ${night.id}: ${plural(night.rounds, "round")}, ${plural(night.calls, "call")}.${stopped ? ` It stopped because ${STOPS[stopped]}.` : ""}`,
    ),
    next(
      verdict === "ACCEPT" && { command: `git merge ${branch}` },
      verdict === "PENDING_HUMAN_REVIEW" && { command: `frostgate show ${evaluation?.id}${flags}` },
    ),
  );
}
