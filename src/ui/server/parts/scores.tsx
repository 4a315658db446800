import type { PageData } from "../../../commands/review/read.js";
import type { MetricResult } from "../../../policy/assessment.js";
import { suitesOf } from "../../../policy/evaluation.js";
import type { Interval } from "../../../policy/scoring/confidence.js";
import {
  describeCounts,
  describeMetric,
  type Figure,
  LEGEND,
} from "../../report/describe-scores.js";
import { Badge, Card, Head, type Mood, Section } from "./atoms.js";
import type { Html } from "./layout.js";

const MOODS: Record<MetricResult["status"], Mood> = { PASS: "good", FAIL: "bad", UNKNOWN: "warn" };

export function Scores({ data: { result, cases } }: { data: PageData }): Html {
  return (
    <Section id="scores" title="Scores">
      {suitesOf(result).map(([id, suite]) => {
        const metrics = "metrics" in suite ? suite.metrics : [];
        const rows = cases.filter((row) => row.suite === id);
        const title = [<Badge mood={MOODS[suite.status]}>{suite.status}</Badge>, <h3>{id}</h3>];
        return (
          <Card kind="flush" title={title} end={describeCounts(suite, rows).flat().join(" · ")}>
            {metrics.length > 0 && (
              <Metrics metrics={metrics} namesSubjects={result.subjects.length > 1} />
            )}
            {metrics.some(({ intervals }) => intervals) && (
              <p>
                <small>{LEGEND}</small>
              </p>
            )}
          </Card>
        );
      })}
    </Section>
  );
}

function Metrics(props: { metrics: MetricResult[]; namesSubjects: boolean }): Html {
  const { metrics, namesSubjects } = props;
  return (
    <table class="metrics">
      <Head names={["Metric", "From 0 to 1", "○ Baseline", "● Candidate", "│ Minimum"]} />
      <tbody>
        {metrics.map((values) => {
          const { remark, difference, attempts, ...figures } = describeMetric(values);
          return (
            <tr>
              <th scope="row">
                {values.metric}{" "}
                {remark !== null && <Badge mood={MOODS[values.status]}>{remark}</Badge>}
                {namesSubjects && <small>{`worst: ${values.subject}`}</small>}
                {difference !== null && (
                  <small>
                    {`difference ${difference.value} `}
                    <span class="range">{difference.interval}</span>
                  </small>
                )}
                {attempts !== null && <small>{`attempts ${attempts}`}</small>}
              </th>
              <td>
                <MetricPlot {...values} />
              </td>
              <FigureCell {...figures.baseline} />
              <FigureCell {...figures.candidate} />
              <td>{figures.minimum}</td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

function FigureCell({ value, interval }: Figure): Html {
  return (
    <td>
      {value}
      {interval !== null && <small class="range">{interval}</small>}
    </td>
  );
}

/** The figures beside it say the same, so a screen reader skips it. */
function MetricPlot({ baseline, candidate, minimum, status, intervals }: MetricResult): Html {
  // With intervals, each side has a lane of its own, so that they do not cover each other.
  const height = intervals === undefined ? 24 : 40;
  const [upper, middle, lower] = [12, height / 2, height - 12];
  const at = (value: number): string => `${(Math.min(Math.max(value, 0), 1) * 100).toFixed(2)}%`;
  const across = (name: string, { low, high }: Interval, y: number): Html => (
    <line class={name} x1={at(low)} x2={at(high)} y1={y} y2={y} />
  );
  return (
    <svg class={`plot ${MOODS[status]}`} height={height} aria-hidden="true">
      {across("track", { low: 0, high: 1 }, middle)}
      {minimum !== null && across("allowed", { low: minimum, high: 1 }, middle)}
      {intervals?.baseline && across("interval of-baseline", intervals.baseline, upper)}
      {intervals?.candidate && across("interval", intervals.candidate, lower)}
      {intervals === undefined &&
        baseline !== null &&
        candidate !== null &&
        across("move", { low: baseline, high: candidate }, middle)}
      {baseline !== null && (
        <circle class="before" cx={at(baseline)} cy={upper} r={intervals ? 4.5 : 6.5} />
      )}
      {candidate !== null && <circle class="after" cx={at(candidate)} cy={lower} r="4.5" />}
      {minimum !== null && (
        <line class="bar" x1={at(minimum)} x2={at(minimum)} y1="1" y2={height - 1} />
      )}
    </svg>
  );
}
