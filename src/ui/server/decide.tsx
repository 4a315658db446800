// The form on which an approver decides, and what the server remembers of those that were sent.

import { randomUUID } from "node:crypto";
import { raw } from "hono/html";
import pLimit from "p-limit";
import type { PageData } from "../../commands/review/read.js";
import type { DecisionKind } from "../../domain/entry.js";
import { badUsage, expecting, type HarnessError } from "../../errors.js";
import { unique } from "../../platform/collections.js";
import { sha256 } from "../../platform/digest.js";
import { links } from "../report/links.js";
import { findWayForward, LAPSE, toCommands } from "../report/next.js";
import { SIGNED } from "../report/review.js";
import { aside, badge, commands, quotation, text, withCommands } from "../report/view.js";
import { KEEP_DRAFT } from "./assets.js";
import type { CaseQuery } from "./cases.js";
import { render, Section, useVisit } from "./layout.js";
import { fold, type Html, inline } from "./text.js";

interface Sent {
  decision: DecisionKind;
  reason: string;
  /** The gates that are ticked. They limit only an approval. */
  gates: string[];
}

/** What came of sending a form. */
export interface Receipt extends Sent {
  key: string;
  /** Why nothing was recorded. */
  refusal: HarnessError | null;
  /** How the review stood when this was first shown. */
  standing?: string;
}

export class Receipts {
  private readonly inTurn = pLimit(1);
  /** By review and nonce, which differs each time that the form is shown. */
  private readonly recorded = new Map<string, Receipt>();
  /** By review. */
  private readonly latest = new Map<string, Receipt>();

  /** One form records one decision at most. A double click gets the same receipt twice. */
  send(
    id: string,
    fields: URLSearchParams,
    record: (sent: Sent) => Promise<unknown>,
  ): Promise<Receipt> {
    const sent = parseForm(fields);
    const form = `${id} ${fields.get("nonce") ?? randomUUID()}`;
    const key = sha256(JSON.stringify([form, sent])).slice(0, 16);
    const attempt = async (): Promise<null> => {
      const { decision, reason, gates } = sent;
      const first = this.recorded.get(form);
      if (first?.key === key) return null;
      if (first)
        throw badUsage(`This form was already used to ${first.decision}, and that stands.`);
      // To `decideReview`, no gates means all of them.
      if (decision === "approve" && gates.length === 0)
        throw badUsage("Tick at least one gate to approve.");
      if (reason.trim() === "") throw badUsage("A decision carries a reason.");
      await record({ ...sent, gates: decision === "approve" ? gates : [] });
      return null;
    };
    return this.inTurn(async () => {
      const receipt = { ...sent, key, refusal: await attempt().catch(expecting()) };
      // A refusal may pass, as when the archive could not be reached, so that form can be sent again.
      if (receipt.refusal === null) this.recorded.set(form, receipt);
      this.latest.set(id, receipt);
      return receipt;
    });
  }

  /** A receipt holds until another form is sent, or the review's standing changes. */
  find(id: string, key: string | undefined, { result }: PageData): Receipt | undefined {
    const receipt = this.latest.get(id);
    if (receipt === undefined || receipt.key !== key) return undefined;
    const standing = JSON.stringify([result.verdict, result.stale, result.decisions]);
    receipt.standing ??= standing;
    return receipt.standing === standing ? receipt : undefined;
  }
}

function parseForm(fields: URLSearchParams): Sent {
  const decision = fields.get("decision");
  if (decision !== "approve" && decision !== "reject" && decision !== "reopen")
    throw badUsage("A decision is approve, reject or reopen.");
  // Browsers send line breaks as CRLF.
  const reason = (fields.get("reason") ?? "").replaceAll("\r\n", "\n");
  return { decision, reason, gates: fields.getAll("gate") };
}

const BUTTONS = { approve: "Approve", reject: "Reject", reopen: "Reopen" };
const NOUNS = { approve: "approval", reject: "rejection", reopen: "reopening" };

export interface DecideProps {
  data: PageData;
  query: CaseQuery;
  receipt?: Receipt | undefined;
}

/** The form for an approver, and for anyone else the commands that the terminal would suggest. */
export function Decide(props: DecideProps): Html | null {
  const { data, receipt } = props;
  const { result, choices } = data;
  const { approver, flags, isFile } = useVisit();
  const waits = choices.length > 0 && !result.stale;
  const hasForm = approver !== undefined && choices.length > 0;
  const next = hasForm && waits ? [] : findWayForward(result, data.cases).commands;
  if (next.length === 0 && !hasForm && receipt === undefined) return null;
  const hint = withCommands("To decide here, start `frostgate serve` with `--key FILE`.");
  const open = choices.filter(({ obstacle }) => obstacle === null).map(({ decision }) => decision);
  const obstacles = choices.map(
    ({ decision, obstacle }) => obstacle !== null && aside(`You cannot ${decision}: ${obstacle}.`),
  );
  const form = hasForm && open.length > 0 && <Form {...props} {...{ approver, open }} />;
  // Alone, Reject would be where Approve was, for a second click or the same keys to hit.
  const folded = fold("Close it with a rejection", form, receipt?.decision === "reject");
  return (
    <Section id="decide" heading={waits ? "Decide" : "Next"}>
      {receipt && renderReceipt(receipt, data, open)}
      {render(commands(...toCommands(next, flags)), waits && !hasForm && !isFile && text(hint))}
      {hasForm && (
        <div class="card">{[render(obstacles), open[0] === "reject" ? folded : form]}</div>
      )}
    </Section>
  );
}

/** It stands where the button was, which on a phone is far below the verdict. */
function renderReceipt(receipt: Receipt, { result }: PageData, open: DecisionKind[]): Html {
  const { decision, reason, refusal } = receipt;
  const standing = (
    <small>{inline("It stands as ", badge(result.verdict), ` ${result.reason}`)}</small>
  );
  if (refusal !== null) {
    return (
      <div class="banner bad">
        <p role="alert">
          <b>Nothing was recorded.</b> {refusal.message} {inline(withCommands(refusal.hint))}
        </p>
        {!open.includes(decision) && inline(quotation(reason))}
        {standing}
      </div>
    );
  }
  const isUnseen = result.decisions.some(
    (each) => each.approver === useVisit().approver && each.decision === decision && !each.counted,
  );
  return (
    <div class={isUnseen ? "banner warn" : "banner good"} role="status">
      <b>{isUnseen ? `${SIGNED}.` : `Your ${NOUNS[decision]} is recorded.`}</b>
      {standing}
    </div>
  );
}

function Form(props: DecideProps & { approver: string; open: DecisionKind[] }): Html {
  const { data, query, receipt, approver, open } = props;
  const { id, decisions, human_gates } = data.result;
  const own = decisions.filter((each) => each.approver === approver);
  const unseen = own.flatMap((each) =>
    each.decision === "approve" && !each.counted ? each.gates : [],
  );
  const draft = receipt?.refusal ? receipt : undefined;
  const waiting = human_gates.details.filter(({ state }) => state === "open");
  const boxes = waiting.map(({ id: gate, signed }) => {
    if (signed.includes(approver) || unseen.includes(gate)) return null;
    const checked = draft?.gates.includes(gate) ?? true;
    return (
      <label>
        <input type="checkbox" name="gate" value={gate} checked={checked} /> {gate}
      </label>
    );
  });
  const signers = unique(human_gates.details.flatMap(({ signed }) => signed));
  const lapse = signers.length > 0 ? `${LAPSE}: ${signers.join(", ")} must sign again` : LAPSE;
  // Each button keeps its place, so that Reject never comes to be where Approve was.
  const buttons = data.choices.map(({ decision, obstacle }) => (
    <button type="submit" name="decision" value={decision} disabled={obstacle !== null}>
      {BUTTONS[decision]}
    </button>
  ));
  // Once this approver has decided, what they had typed is not offered again.
  const draftKey = `${id} ${approver} ${own.length}`;
  return (
    <form id="decision" method="post" action={links.decision(id, query)} data-draft={draftKey}>
      {/* Enter on a checkbox presses the form's first button. With no dialog, this one does nothing. */}
      <button type="submit" formmethod="dialog" formnovalidate hidden />
      <input type="hidden" name="nonce" value={randomUUID()} />
      <fieldset hidden={!open.includes("approve")}>
        <legend>An approval covers</legend>
        {boxes}
      </fieldset>
      {open.includes("reopen") && (
        <p class="banner warn">Reopening gives it new deadlines, and {lapse}.</p>
      )}
      <label for="reason">Your reason</label>
      <textarea id="reason" name="reason" rows={3} dir="auto" required>
        {draft?.reason}
      </textarea>
      <div class="buttons">{buttons}</div>
      <small>Signed as {approver} and archived for good. The proposer can read it.</small>
      <script>{raw(KEEP_DRAFT)}</script>
    </form>
  );
}
