// The sections of a review that say what it asks for, why it waits, and what has happened to it.

import type { Child } from "hono/jsx";
import type { ReviewDetail } from "../../../commands/review/read.js";
import type { EvaluationResult, ExpansionSummary } from "../../../policy/evaluation.js";
import type { GateStanding } from "../../../policy/reviews/review.js";
import {
  describeEvidence,
  describeGate,
  describeUsage,
  describeVote,
  listGates,
  listHistory,
} from "../../report/describe-review.js";
import { describeCriteria, describeRetired } from "../../report/describe-scores.js";
import { links } from "../links.js";
import { Badge, Card, Link, List, Section, Time } from "./atoms.js";
import { linkToLine } from "./diff.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";
import { Labelled } from "./text.js";

export function History({ result }: { result: EvaluationResult }): Html {
  return (
    <Section id="history" title="History">
      <ol class="history">
        {listHistory(result).map(({ time, what, quoted }) => (
          <li>
            {what}
            {quoted !== undefined && <blockquote>{quoted}</blockquote>}
            <small>
              <Time at={time} />
            </small>
          </li>
        ))}
      </ol>
    </Section>
  );
}

export function Particulars({ result }: { result: EvaluationResult }): Html {
  const { id, harness_version, base, subjects, change_types } = result;
  const facts: [string, Child[]][] = [
    ["Id", [<code>{id}</code>]],
    ["Harness", [harness_version]],
    ["Base", [`${base.ref} at ${base.commit.slice(0, 12)}`]],
    [
      "Subjects",
      subjects.map((path) => (useVisit().isFile ? path : <a href={links.subject(path)}>{path}</a>)),
    ],
    ["Change", change_types],
    ["Usage", describeUsage(result)],
  ];
  return (
    <Section id="particulars" title="Particulars">
      <dl>
        {facts
          .filter(([, values]) => values.length > 0)
          .map(([name, values]) => [<dt>{name}</dt>, values.map((value) => <dd>{value}</dd>)])}
      </dl>
    </Section>
  );
}

/** The proposer's words are set apart as such, since they decide nothing. */
export function Claims({ result: { rationale, audits } }: { result: EvaluationResult }): Html {
  return (
    <>
      {rationale.length > 0 && (
        <Section id="rationale" title="The proposer says">
          {rationale.map((said) => (
            <blockquote>{said}</blockquote>
          ))}
        </Section>
      )}
      {audits.length > 0 && (
        <Section id="auditors" title="Auditors">
          <List items={audits.map(describeVote)} />
        </Section>
      )}
    </>
  );
}

const MOODS = { done: "good", failed: "bad", waiting: "plain" } as const;

export function Expansion({ expansion }: { expansion: ExpansionSummary }): Html {
  const { type, justification, changes, loosenings, retired = [], steps } = expansion;
  const { from_version, to_version } = expansion;
  return (
    <Section id="expansion" title="Expansion">
      <Card title={<h3>{type}</h3>} end={`harness ${from_version} to ${to_version}`}>
        <blockquote>{justification}</blockquote>
        <List
          items={changes.map((text) => [
            loosenings.includes(text) && <Badge mood="bad">loosening</Badge>,
            ` It ${text}`,
          ])}
        />
        <details>
          <summary>Steps</summary>
          <ol>
            {steps.map(({ step, state }) => (
              <li>
                {step} <Badge mood={MOODS[state]}>{state}</Badge>
              </li>
            ))}
          </ol>
        </details>
      </Card>
      {retired.map((test) => (
        <article class="card">
          <h3>{describeRetired(test)}</h3>
          {test.input !== undefined && (
            <>
              <Labelled name="Input" text={test.input} />
              <Labelled
                name="What it checks"
                text={describeCriteria(test.criteria ?? []).join("\n")}
              />
            </>
          )}
          <h4>The proposer says</h4>
          <blockquote>{test.reason}</blockquote>
        </article>
      ))}
    </Section>
  );
}

export function Gates({ result, now }: { result: ReviewDetail; now: number }): Html {
  return (
    <Section id="gates" title="Gates">
      {listGates(result).map((gate) => (
        <Card title={[<GateBadge {...gate} />, <h3>{gate.id}</h3>]} end={describeGate(gate, now)}>
          {gate.trigger !== "" && <p class="dim">{gate.trigger}</p>}
          <List
            items={gate.evidence.map((evidence) => {
              const href = linkToLine(result, evidence);
              if (href === undefined) return describeEvidence(evidence);
              const place = `${evidence.path}:${evidence.line}`;
              return [<Link href={href}>{place}</Link>, `: ${evidence.text}`];
            })}
          />
        </Card>
      ))}
    </Section>
  );
}

export function GateBadge({ state }: Pick<GateStanding, "state">): Html {
  const moods = { open: "warn", approved: "good", "timed-out": "bad", closed: "plain" } as const;
  return <Badge mood={moods[state]}>{state.replace("-", " ")}</Badge>;
}
