// Problems that no single file shows: what one part of a harness says about another.

import { decidingSuites, type Harness, isTested } from "../domain/harness.js";
import type { Settings } from "../domain/settings.js";
import { judgeQuestions, metricsOf, type Suite } from "../domain/suite.js";
import type { Problem } from "../errors.js";
import { problemAt, type Source } from "../platform/formats/source.js";
import { CHANGE_KINDS } from "../platform/git/change.js";
import { nameKey, plural, quote, suggest } from "../platform/words.js";

export interface Declared {
  settings: Settings;
  /** The `harness:` part of harness.yaml. */
  source: Source;
  /** Every suite that has an id, also those with problems of their own. */
  kinds: ReadonlyMap<string, Suite["kind"]>;
  suites: ReadonlyMap<string, Suite>;
}

export function findIncoherence(declared: Declared): Problem[] {
  return [
    ...bindingProblems(declared),
    ...metricProblems(declared),
    ...nameProblems(declared),
    ...changeTypeProblems(declared),
    ...retirementProblems(declared),
    ...supersessionProblems(declared),
  ];
}

function bindingProblems({ settings, source, kinds }: Declared): Problem[] {
  const lists = [
    ["benchmarks", "benchmark"],
    ["regressions", "regression"],
  ] as const;
  return settings.targets.flatMap((target, at) =>
    lists.flatMap(([key, kind]) =>
      target[key].flatMap((id, index) => {
        if (kinds.get(id) === kind) return [];
        const known = [...kinds.keys()].filter((other) => kinds.get(other) === kind);
        const message = kinds.has(id)
          ? `${quote(id)} is not a ${kind} suite. List it under \`${kinds.get(id)}s\`.`
          : `no suite in ${key}/ has the id ${quote(id)}. ${suggest(id, known)}`;
        return [problemAt(source, ["targets", at, key, index], message)];
      }),
    ),
  );
}

function metricProblems({ settings, source, suites }: Declared): Problem[] {
  return settings.targets.flatMap(({ improve, benchmarks, regressions }, at) => {
    const bound = [...benchmarks, ...regressions].flatMap((id) => suites.get(id) ?? []);
    const deciding = decidingSuites({ suites: bound });
    const metrics = metricsOf(deciding.flatMap(({ cases }) => cases));
    if (improve === undefined || metrics.includes(improve)) return [];
    const where = deciding.map(({ id }) => id).join(", ") || "this target";
    const message = `no case of ${where} is scored on ${quote(improve)}. ${suggest(improve, metrics)}`;
    return [problemAt(source, ["targets", at, "improve"], message)];
  });
}

function nameProblems({ settings, source }: Declared): Problem[] {
  const twice = (["targets", "approvers", "auditors"] as const).flatMap((key) => {
    const names = settings[key].map(({ name }) => nameKey(name));
    return settings[key].flatMap(({ name }, at) =>
      names.indexOf(nameKey(name)) === at
        ? []
        : [problemAt(source, [key, at], `${quote(name)} is listed twice. Merge the two.`)],
    );
  });
  // One key under two names would verify as both, and let one person fill a quorum of two.
  const shared = settings.approvers.flatMap(({ name, keys }, at) => {
    const other = settings.approvers
      .slice(0, at)
      .find((earlier) => earlier.keys.some((key) => keys.includes(key)));
    const message = `${quote(name)} has the same key as ${quote(other?.name ?? "")}. Give each person their own.`;
    return other ? [problemAt(source, ["approvers", at, "keys"], message)] : [];
  });
  return [...twice, ...shared, ...loginProblems({ settings, source })];
}

function loginProblems({ settings, source }: Pick<Declared, "settings" | "source">): Problem[] {
  return settings.approvers.flatMap(({ name, github }, at) => {
    if (github === undefined) return [];
    const other = settings.approvers.find(
      (each) =>
        each.name !== name &&
        [each.name, each.github ?? ""].some((known) => nameKey(known) === nameKey(github)),
    );
    const message = other
      ? `${quote(github)} also stands for ${quote(other.name)}. Give each person their own login.`
      : settings.archive?.recorder
        ? undefined
        : "a comment counts only under a recorder's seal, and there is no `archive.recorder`. `frostgate init --github` sets one up.";
    return message === undefined ? [] : [problemAt(source, ["approvers", at, "github"], message)];
  });
}

function changeTypeProblems({ settings, source }: Declared): Problem[] {
  const possible = settings.targets.flatMap(({ name }) =>
    CHANGE_KINDS.map((kind) => `${name}/${kind}`),
  );
  return settings.known_change_types.flatMap((type, at) =>
    possible.includes(type)
      ? []
      : [
          problemAt(
            source,
            ["known_change_types", at],
            `${quote(type)} is not a change type. ${suggest(type, possible)}`,
          ),
        ],
  );
}

function retirementProblems({ settings, source, kinds, suites }: Declared): Problem[] {
  return settings.retired.flatMap((retired, at) => {
    const cases = suites.get(retired.suite)?.cases;
    if (cases === undefined && kinds.has(retired.suite)) return [];
    const gone = settings.retired
      .filter(({ suite }) => suite === retired.suite)
      .map((each) => each.case);
    const message = !cases?.some(({ id }) => id === retired.case)
      ? `${retired.suite} has no case ${quote(retired.case)} to retire.`
      : cases.every(({ id }) => gone.includes(id)) &&
          suites.get(retired.suite)?.kind === "benchmark"
        ? `retiring ${quote(retired.case)} leaves ${retired.suite} empty. A benchmark must keep a case.`
        : undefined;
    return message === undefined ? [] : [problemAt(source, ["retired", at], message)];
  });
}

function supersessionProblems({ kinds, suites }: Declared): Problem[] {
  return [...suites.values()].flatMap(({ id, kind, file, supersedes }) => {
    if (supersedes === undefined || (supersedes !== id && kinds.get(supersedes) === kind))
      return [];
    const others = [...kinds.keys()].filter((other) => other !== id && kinds.get(other) === kind);
    return [
      {
        file,
        message: `\`supersedes\` names no other ${kind} suite. ${suggest(supersedes, others)}`,
      },
    ];
  });
}

/** What loads, but is probably not what its owner wants. */
export function findWarnings({ settings, suites, targets }: Harness): string[] {
  const warnings: string[] = [];
  if (settings.approvers.length === 0) {
    warnings.push(
      "No approvers are listed, so every gate can only time out, and the harness can change only by `freeze --restart`.",
    );
  }
  for (const { name } of targets.filter((target) => !isTested(target))) {
    warnings.push(
      `The target ${name} has no test to run, so every change to it goes to evidence-gate.`,
    );
  }
  for (const suite of suites.values()) {
    if (!targets.some((target) => target.suites.includes(suite))) {
      warnings.push(`No target lists ${suite.id}, so it never runs.`);
    }
    const judged = settings.judge === undefined ? suite.cases.filter(judgeQuestions).length : 0;
    if (judged > 0)
      warnings.push(
        `${suite.id} has ${plural(judged, "case")} for a judge, and no judge is set. What it would be asked is unknown.`,
      );
  }
  return warnings;
}
