// What a harness holds: checked for its owner, or summarised for a proposer.
import { builtInTerms, EVIDENCE_GATE, type When } from "../domain/gate.js";
import type { Harness, Target } from "../domain/harness.js";
import type { Loaded } from "../domain/loaded.js";
import { callLimit, type Settings, type Traits } from "../domain/settings.js";
import { checksOf } from "../domain/suite.js";
import { describeProblem, type Problem } from "../errors.js";
import { assertCopiesMatch, assertLockDescribes, lockIn, wasCommitted } from "../harness/frozen.js";
import { readDraft } from "../harness/load.js";
import { draftProblems, findWarnings, invalidHarness } from "../harness/problems.js";
import { cwdOf, type ProjectOptions } from "../measure/options.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { unique } from "../platform/collections.js";
import { isText, NOT_UTF_8, withLf } from "../platform/formats/decode.js";
import { withRepository } from "../platform/git/repository.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { describeDuration } from "../platform/words.js";
import { unreachableQuorums } from "../policy/reviews/review.js";
import { type AgentFile, listAgentFiles } from "../subjects/loads.js";
import { readSubjectText, subjectsIn, unreadableParts } from "../subjects/matching.js";
import { promptWarnings } from "../subjects/prompt/messages.js";
import { withProject } from "./project/open.js";
import { loadFrozen, loadHarness } from "./project/project.js";

export interface HarnessSummary {
  /** Its folder in the repository. Empty at the root. */
  dir: string;
  version: string;
  /** The lock's digest, for `--pin`. Null until it is frozen as it stands. */
  lock: string | null;
  targets: {
    name: string;
    match: string[];
    runner: string;
    attempts: number;
    accept?: "better" | undefined;
    improve?: string | undefined;
    suites: string[];
    /** Null for a runner that has no use for a sandbox. */
    sandboxed: boolean | null;
  }[];
  /** Whether a runner, the judge, an auditor or a `run` check needs bubblewrap. */
  sandbox: boolean;
  agent_files: AgentFile[];
  suites: {
    id: string;
    kind: "benchmark" | "regression";
    cases: number;
    holdout: boolean;
    minimums: Record<string, number>;
  }[];
  gates: { id: string; trigger: string; approvers: number; timeout_ms: number }[];
  approvers: string[];
  /** The GitHub logins whose comments count as approvers' decisions. */
  logins: string[];
  warnings: string[];
}

/** Checks the harness in the working tree. Throws with every problem that it has. */
export function validate(options: ProjectOptions = {}): Promise<HarnessSummary> {
  return withRepository(cwdOf(options), async (repository) => {
    const { dir, snapshot } = await readDraft(repository, options.harness);
    const loaded = await loadHarness(snapshot, dir);
    let lock = await lockIn(snapshot, dir);
    try {
      if (lock) await assertCopiesMatch(snapshot, dir, lock.lock);
      if (lock) assertLockDescribes(loaded, lock.lock);
    } catch (error) {
      // Until its lock is committed, a harness is still a draft, and may be frozen again.
      if (await wasCommitted(repository, dir, options.base)) throw error;
      lock = undefined;
    }
    if (lock === undefined) await assertFitToFreeze(loaded, snapshot);
    return summariseHarness(loaded, snapshot, lock?.digest ?? null);
  });
}

export async function assertFitToFreeze(loaded: Loaded, snapshot: Snapshot): Promise<void> {
  const problems = await freezeProblems(loaded, snapshot);
  if (problems.length > 0) throw invalidHarness(problems);
}

/** What a first freeze refuses. Later they are warnings: a string may be named before it arrives. */
async function freezeProblems(loaded: Loaded, snapshot: Snapshot): Promise<Problem[]> {
  const { targets, settingsFile: file } = loaded.harness;
  const unreadable = await Promise.all(targets.map((each) => unreadableParts(each, snapshot)));
  const strings = unique(unreadable.flat()).map((message) => ({ file, message }));
  return [...unreachableQuorums(loaded.harness), ...draftProblems(loaded), ...strings];
}

export async function summariseHarness(
  loaded: Loaded,
  snapshot: Snapshot,
  lock: string | null,
): Promise<HarnessSummary> {
  const { harness } = loaded;
  const { dir, settings, targets, gates } = harness;
  const problems = await freezeProblems(loaded, snapshot);
  const warnings = unique([...findWarnings(harness), ...problems.map(describeProblem)]);
  for (const target of targets)
    warnings.push(...(await subjectWarnings(harness, target, snapshot)));
  return {
    dir,
    lock,
    ...outline(harness),
    sandbox: needsSandbox(harness),
    agent_files: await listAgentFiles(harness, snapshot),
    gates: gates.map(({ id, trigger, approvers, timeout_ms }) => ({
      id,
      trigger,
      approvers,
      timeout_ms,
    })),
    approvers: settings.approvers.map(({ name }) => name),
    logins: settings.approvers.flatMap(({ github }) => github ?? []),
    warnings,
  };
}

type Outline = Pick<HarnessSummary, "version" | "targets" | "suites">;

function outline({ settings, targets, suites }: Harness): Outline {
  return {
    version: settings.version,
    targets: targets.map(({ name, runner, attempts, accept, improve, suites, traits }, at) => ({
      name,
      match: settings.targets[at]?.match ?? [],
      runner: runner.type,
      attempts,
      accept,
      improve,
      suites: suites.map(({ id }) => id),
      sandboxed: traits.sandbox ? traits.sandbox !== "off" && settings.sandbox !== false : null,
    })),
    suites: [...suites.values()].map(({ id, kind, cases, holdout, minimums }) => ({
      id,
      kind,
      cases: cases.length,
      holdout,
      minimums: Object.fromEntries(minimums),
    })),
  };
}

async function subjectWarnings(
  harness: Harness,
  target: Target,
  snapshot: Snapshot,
): Promise<string[]> {
  const subjects = await subjectsIn(harness, target, snapshot);
  if (subjects.length === 0)
    return [
      `The target ${target.name} matches no file yet. Its globs start at the repository's root.`,
    ];
  if (target.traits.reads === "recording") return [];
  const warnings = subjects.map(async (subject) => {
    const bytes = await snapshot.read(subject);
    if (bytes && !isText(bytes) && /\.(md|txt)$/i.test(subject)) return `${subject} ${NOT_UTF_8}`;
    return promptWarnings(
      target,
      subject,
      withLf((await readSubjectText(snapshot, subject)) ?? ""),
    );
  });
  return (await Promise.all(warnings)).flat();
}

function needsSandbox({ settings, targets }: Harness): boolean {
  if (settings.sandbox === false) return false;
  const isConfined = ({ sandbox = "off" }: Traits): boolean => sandbox !== "off";
  const graders = [settings.judge ?? [], ...settings.auditors.map(({ runner }) => runner)].flat();
  return (
    graders.some((runner) => isConfined(traitsOf(runner))) ||
    targets.some(
      ({ traits, suites }) =>
        isConfined(traits) ||
        suites.some(({ cases }) =>
          cases.some((each) => checksOf(each).some(({ run, command }) => run ?? command)),
        ),
    )
  );
}

/** What a proposer may know of the frozen harness: its shape and its bars, never a case. */
export interface PublicRules extends Outline, Pick<Settings, "known_change_types" | "retries"> {
  base: string;
  paths: Record<"frozen" | "protected" | "core" | "ignore" | "not_loaded", string[]>;
  gates: { id: string; trigger: string; when?: When; approvers: number; timeout: string }[];
  max_calls: number;
}

/** The rules on the base, which are the ones that an evaluation applies. */
export function rules(options: ProjectOptions = {}): Promise<PublicRules> {
  return withProject(options, async ({ base, dir, lock }) => {
    const { harness } = await loadFrozen(base.snapshot, dir, lock);
    const { settings } = harness;
    const builtIn = {
      ...builtInTerms(EVIDENCE_GATE, settings),
      trigger: "The harness cannot vouch for the change",
      when: undefined,
    };
    return {
      base: base.name,
      ...outline(harness),
      paths: {
        frozen: Object.keys(lock.lock.files),
        protected: settings.protected,
        core: settings.core,
        ignore: settings.ignore,
        not_loaded: settings.not_loaded,
      },
      gates: [...harness.gates, builtIn].map(({ id, trigger, when, approvers, timeout_ms }) => ({
        id,
        trigger,
        when,
        approvers,
        timeout: describeDuration(timeout_ms),
      })),
      known_change_types: settings.known_change_types,
      retries: settings.retries,
      max_calls: callLimit(settings),
    };
  });
}
