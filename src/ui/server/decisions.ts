// What the server remembers of the approver's forms, since no page runs a script that could.

import { randomUUID } from "node:crypto";
import type { DecisionKind } from "../../domain/entry.js";
import { badUsage, HarnessError } from "../../errors.js";
import { sha256 } from "../../platform/digest.js";

export interface Draft {
  reason: string;
  /** The gates that are ticked. They limit only an approval. */
  gates: string[];
}

export interface DecisionForm extends Draft {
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

export function parseDraft(fields: URLSearchParams): Draft {
  // Browsers send line breaks as CRLF.
  const reason = (fields.get("reason") ?? "").replaceAll("\r\n", "\n");
  return { reason, gates: fields.getAll("gate") };
}

export function parseDecisionForm(fields: URLSearchParams): DecisionForm {
  const decision = fields.get("decision");
  if (decision !== "approve" && decision !== "reject" && decision !== "reopen")
    throw badUsage("A decision is approve, reject or reopen.");
  return { ...parseDraft(fields), decision, nonce: fields.get("nonce") ?? randomUUID() };
}

export class Decisions {
  /** What was typed and not yet recorded, by review id. */
  readonly drafts = new Map<string, Draft>();
  private readonly receipts = new Map<string, Promise<Receipt>>();

  /** A double click sends one form twice. It is recorded once, and both get the same receipt. */
  send(id: string, form: DecisionForm, record: () => Promise<unknown>): Promise<Receipt> {
    const key = keyOf(id, form);
    const earlier = this.receipts.get(key);
    const attempt = async (): Promise<Receipt> => {
      // A refusal may pass, as when the archive could not be reached, so that form is tried again.
      const first = await earlier?.catch(() => undefined);
      if (first?.refusal === null) return first;
      this.drafts.set(id, form);
      try {
        await record();
      } catch (error) {
        if (error instanceof HarnessError) return { key, form, refusal: error };
        throw error;
      }
      this.drafts.delete(id);
      return { key, form, refusal: null };
    };
    const receipt = attempt();
    this.receipts.set(key, receipt);
    return receipt;
  }

  /** Nothing for a key that was issued for another review. */
  async receipt(id: string, key: string = ""): Promise<Receipt | undefined> {
    const found = await this.receipts.get(key);
    return found !== undefined && keyOf(id, found.form) === key ? found : undefined;
  }
}

function keyOf(id: string, form: DecisionForm): string {
  return sha256(JSON.stringify([id, form])).slice(0, 16);
}
