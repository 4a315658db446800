// What the server remembers of the forms that the approver has sent.

import { randomUUID } from "node:crypto";
import type { DecisionKind } from "../../domain/entry.js";
import { badUsage, HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";

export interface DecisionForm {
  reason: string;
  /** The gates that are ticked. They limit only an approval. */
  gates: string[];
  decision: DecisionKind;
  /** Differs each time that the form is shown. */
  nonce: string;
}

/** What came of sending a form. */
export interface Receipt {
  key: string;
  form: DecisionForm;
  /** Why nothing was recorded. */
  refusal: HarnessError | null;
}

export function parseDecisionForm(fields: URLSearchParams): DecisionForm {
  const decision = fields.get("decision");
  if (decision !== "approve" && decision !== "reject" && decision !== "reopen")
    throw badUsage("A decision is approve, reject or reopen.");
  // Browsers send line breaks as CRLF.
  const reason = (fields.get("reason") ?? "").replaceAll("\r\n", "\n");
  const nonce = fields.get("nonce") ?? randomUUID();
  return { decision, reason, gates: fields.getAll("gate"), nonce };
}

export class Decisions {
  /** By review and nonce, the decision that a form has recorded, once its sending has ended. */
  private readonly recorded = new Map<string, Promise<Receipt | undefined>>();
  /** By review, the latest receipt, and how the review stood when that was first shown. */
  private readonly latest = new Map<string, { receipt: Receipt; standing?: string }>();

  /** One form records one decision at most. A double click gets the same receipt twice. */
  async send(id: string, form: DecisionForm, record: () => Promise<unknown>): Promise<Receipt> {
    const [key, name] = [keyOf(id, form), `${id} ${form.nonce}`];
    const earlier = this.recorded.get(name);
    const attempt = async (): Promise<Receipt> => {
      const first = await earlier;
      if (first?.key === key) return first;
      try {
        if (first !== undefined)
          throw badUsage(`This form was already used to ${first.form.decision}, and that stands.`);
        await record();
        return { key, form, refusal: null };
      } catch (error) {
        if (error instanceof HarnessError) return { key, form, refusal: error };
        throw error;
      }
    };
    const sending = attempt();
    // A refusal may pass, as when the archive could not be reached, so that form is tried again.
    const outcome = sending.then(
      (receipt) => (receipt.refusal === null ? receipt : earlier),
      () => earlier,
    );
    this.recorded.set(name, outcome);
    const receipt = await sending;
    this.latest.set(id, { receipt });
    return receipt;
  }

  /** A receipt holds until another form is sent, or the review's `standing` changes. */
  receipt(id: string, key: string | undefined, standing: string): Receipt | undefined {
    const latest = this.latest.get(id);
    if (latest === undefined || latest.receipt.key !== key) return undefined;
    latest.standing ??= standing;
    return latest.standing === standing ? latest.receipt : undefined;
  }
}

function keyOf(id: string, form: DecisionForm): string {
  return sha256(JSON.stringify([id, form])).slice(0, 16);
}
