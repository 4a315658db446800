// The end of a pull request's report: the line to type, and why an answer did not count.
import type { Comments } from "../../commands/review/decide.js";
import { describeTime } from "./describe-review.js";
import { blocks, heading, list, text, type View } from "./view.js";

const MOST_ANSWERS = 10;

export function commentsView({ id, open, logins, answers }: Comments): View {
  const lines = answers.map(({ login, time, refused }) => {
    const outcome = refused === null ? "counts" : `counts for nothing: ${refused}`;
    return `The comment by ${login} at ${describeTime(time)} ${outcome}.`;
  });
  return blocks(
    (open || lines.length > 0) && heading("Answers by comment"),
    list(lines.reverse(), MOST_ANSWERS),
    open && [
      text(
        `${logins.join(", ")} can answer with a new comment that starts with one of these lines, and may add a reason. It is recorded as vouched for by CI, not as signed.`,
      ),
      // One block for each, since GitHub's button copies a whole block.
      ["approve", "reject"].map((verb) => ({
        kind: "commands" as const,
        commands: [{ command: `/frostgate ${verb} ${id}` }],
      })),
    ],
  );
}
