// The sections of a review that say what it asks for, why it waits, and what has happened to it.

import type { Child } from "hono/jsx";
import type { PageData, ReviewDetail } from "../../../commands/review/read.js";
import type { Case } from "../../../domain/suite.js";
import type { EvaluationResult, ExpansionSummary } from "../../../policy/evaluation.js";
import type { GateStanding } from "../../../policy/reviews/review.js";
import { explainChange, listAmended } from "../../report/describe-amendment.js";
import {
  describeEvidence,
  describeGate,
  describeUsage,
  describeVote,
  listGates,
  listHistory,
} from "../../report/describe-review.js";
import { describeCriteria } from "../../report/describe-scores.js";
import { links } from "../links.js";
import { Badge, Card, Hint, List, Section, Time } from "./atoms.js";
import { Given } from "./cases.js";
import { linkToLine } from "./diff.js";
import type { Html } from "./layout.js";
import { useVisit } from "./layout.js";
import { Labelled, type SideName } from "./text.js";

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

export function Particulars({ data: { result, night } }: { data: PageData }): Html {
  const { id, harness_version, base, subjects, change_types } = result;
  const facts: [string, Child[]][] = [
    ["Id", [<code>{id}</code>]],
    ["Harness", [harness_version]],
    ["Base", [`${base.ref} at ${base.commit.slice(0, 12)}`]],
    [
      "Subjects",
      subjects.map((path) => (useVisit().isFile ? path : <a href={links.subject(path)}>{path}</a>)),
    ],
    [
      "Night",
      night === undefined
        ? []
        : [useVisit().isFile ? night : <a href={links.night(night)}>{night}</a>],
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
  const { type, justification, changes, loosenings, steps } = expansion;
  const { from_version, to_version } = expansion;
  return (
    <Section id="expansion" title="Expansion">
      <Card title={<h3>{type}</h3>} end={`harness ${from_version} to ${to_version}`}>
        <blockquote>{justification}</blockquote>
        <List
          items={changes.map((text) => [
            loosenings.includes(text) && <Badge mood="bad">loosening</Badge>,
            ` It ${text}`,
            explainChange(text) && (
              <small>
                <Hint text={explainChange(text) ?? ""} />
              </small>
            ),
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
      {listAmended(expansion).map(([title, test]) => (
        <article class="card">
          <h3>{title}</h3>
          <div class="sides">
            <Test side="baseline" test={test} kind={test.kind} />
            <Test side="candidate" test={test.after} kind={test.kind} />
          </div>
          <h4>The proposer says</h4>
          <blockquote>{test.reason}</blockquote>
        </article>
      ))}
    </Section>
  );
}

function Test(props: {
  side: SideName;
  test: Partial<Case> | undefined;
  kind: string | undefined;
}): Html {
  const { side, test, kind } = props;
  const rule = test?.mustPass
    ? "It must pass on every attempt."
    : "It need not pass on every attempt.";
  return (
    <div class={side}>
      <h4 class="side">{side === "baseline" ? "Before" : "After"}</h4>
      {test === undefined && <p class="dim">It is no longer run.</p>}
      {test !== undefined && kind === "regression" && <p>{rule}</p>}
      {test?.criteria !== undefined && (
        <>
          <Given testCase={test} room={Infinity} />
          <Labelled name="What it checks" text={describeCriteria(test.criteria).join("\n")} />
        </>
      )}
    </div>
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
              return [<a href={href}>{place}</a>, `: ${evidence.text}`];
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
