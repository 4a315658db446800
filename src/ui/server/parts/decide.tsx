import { randomUUID } from "node:crypto";
import { raw } from "hono/html";
import type { PageData } from "../../../commands/review/read.js";
import type { DecisionKind } from "../../../domain/entry.js";
import { SIGNED } from "../../report/describe-review.js";
import { LAPSE, nextCommands } from "../../report/next.js";
import type { Receipt } from "../decisions.js";
import { KEEP_DRAFT } from "../keep-draft.js";
import { type CaseQuery, links } from "../links.js";
import { Commands, Hint, Section, VerdictBadge } from "./atoms.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";

const WORDS: Record<DecisionKind, { button: string; noun: string }> = {
  approve: { button: "Approve", noun: "approval" },
  reject: { button: "Reject", noun: "rejection" },
  reopen: { button: "Reopen", noun: "reopening" },
};

export interface DecideProps {
  data: PageData;
  query: CaseQuery;
  receipt?: Receipt | undefined;
}

function openDecisions({ choices }: PageData): DecisionKind[] {
  return choices.filter(({ obstacle }) => obstacle === null).map(({ decision }) => decision);
}

/** The form for an approver, and for anyone else the commands that the terminal would suggest. */
export function Decide(props: DecideProps): Html | null {
  const { data, receipt } = props;
  const { approver, flags, isFile } = useVisit();
  const next = nextCommands(data.result, data.cases, { flags, isFull: true });
  const waits = data.choices.length > 0 && !data.result.stale;
  const commands = approver !== undefined && waits ? [] : next;
  const hasForm = approver !== undefined && data.choices.length > 0;
  if (commands.length === 0 && !hasForm && receipt === undefined) return null;
  return (
    <Section id="decide" title={waits ? "Decide" : "Next"}>
      {receipt !== undefined && <ReceiptBanner receipt={receipt} data={data} />}
      {commands.length > 0 && (
        <div class="card">
          <Commands commands={commands} />
          {waits && !isFile && (
            <p class="dim">
              <Hint text="To decide here, start `frostgate serve` with `--key FILE`." />
            </p>
          )}
        </div>
      )}
      {hasForm && <Choices {...props} approver={approver} />}
    </Section>
  );
}

/** It stands where the button was, which on a phone is far below the verdict. */
function ReceiptBanner({ receipt, data }: { receipt: Receipt; data: PageData }): Html {
  const { form, refusal } = receipt;
  const { verdict, reason, decisions } = data.result;
  const standing = (
    <small>
      It stands as <VerdictBadge verdict={verdict} /> {reason}
    </small>
  );
  if (refusal !== null) {
    return (
      <div class="banner bad">
        <p role="alert">
          <b>Nothing was recorded.</b> {refusal.message} <Hint text={refusal.hint ?? ""} />
        </p>
        {!openDecisions(data).includes(form.decision) && <blockquote>{form.reason}</blockquote>}
        {standing}
      </div>
    );
  }
  const isUnseen = decisions.some(
    ({ approver, decision, counted }) =>
      approver === useVisit().approver && decision === form.decision && !counted,
  );
  return (
    <div class={isUnseen ? "banner warn" : "banner good"} role="status">
      <b>{isUnseen ? `${SIGNED}.` : `Your ${WORDS[form.decision].noun} is recorded.`}</b>
      {standing}
    </div>
  );
}

function Choices(props: DecideProps & { approver: string }): Html {
  const { data, receipt } = props;
  const open = openDecisions(data);
  return (
    <div class="card">
      {data.choices.map(
        ({ decision, obstacle }) =>
          obstacle !== null && <p class="dim">{`You cannot ${decision}: ${obstacle}.`}</p>,
      )}
      {open[0] === "reject" ? (
        // Alone, Reject would be where Approve was, for a second click or the same keys to hit.
        <details open={receipt?.form.decision === "reject"}>
          <summary>Close it with a rejection</summary>
          <Form {...props} />
        </details>
      ) : (
        open.length > 0 && <Form {...props} />
      )}
    </div>
  );
}

function Form({ data, approver, receipt, query }: DecideProps & { approver: string }): Html {
  const { result } = data;
  const open = openDecisions(data);
  const unseen = result.decisions.filter((each) => !each.counted && each.approver === approver);
  const gates = result.human_gates.details
    .filter(({ state, signed }) => state === "open" && !signed.includes(approver))
    .map(({ id }) => id)
    .filter((id) => !unseen.some((each) => each.decision === "approve" && each.gates.includes(id)));
  const draft = receipt?.refusal ? receipt.form : undefined;
  // Once this approver has decided, what they had typed is not offered again.
  const made = result.decisions.filter((each) => each.approver === approver).length;
  const ticked = draft?.gates ?? gates;
  const approvals = result.human_gates.details.flatMap(({ signed }) => signed);
  return (
    <form
      id="decision"
      method="post"
      action={links.decision(result.id, query)}
      data-draft={`${result.id} ${approver} ${made}`}
    >
      {/* Enter on a checkbox presses the form's first button. With no dialog, this one does nothing. */}
      <button type="submit" formmethod="dialog" formnovalidate hidden />
      <input type="hidden" name="nonce" value={randomUUID()} />
      {gates.length > 1 && open.includes("approve") ? (
        <fieldset>
          <legend>An approval covers</legend>
          {gates.map((id) => (
            <label>
              <input type="checkbox" name="gate" value={id} checked={ticked.includes(id)} /> {id}
            </label>
          ))}
        </fieldset>
      ) : (
        gates.map((id) => (
          <p hidden={!open.includes("approve")}>
            {`An approval covers ${id}.`}
            <input type="hidden" name="gate" value={id} />
          </p>
        ))
      )}
      {open.includes("reopen") && (
        <p class="banner warn">
          {`Reopening gives it new deadlines, and ${LAPSE}`}
          {approvals.length > 0 ? `: ${[...new Set(approvals)].join(", ")} must sign again.` : "."}
        </p>
      )}
      <label for="reason">Your reason</label>
      <textarea id="reason" name="reason" rows={3} dir="auto" required>
        {draft?.reason}
      </textarea>
      <div class="buttons">
        {/* Each button keeps its place, so that Reject never comes to be where Approve was. */}
        {data.choices.map(({ decision }) => (
          <button
            type="submit"
            name="decision"
            value={decision}
            class={decision}
            disabled={!open.includes(decision)}
          >
            {WORDS[decision].button}
          </button>
        ))}
      </div>
      <small>{`Signed as ${approver} and archived for good. The proposer can read it.`}</small>
      <script>{raw(KEEP_DRAFT)}</script>
    </form>
  );
}
