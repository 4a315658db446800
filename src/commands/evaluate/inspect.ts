import { DIFF_PATTERN_FLAGS, type Gate, type GateEvidence } from "../../domain/gate.js";
import { type Harness, judgedGates } from "../../domain/harness.js";
import { checksOf } from "../../domain/suite.js";
import { findCaught, forbiddenBy, hideCaught } from "../../measure/checks/caught.js";
import { wordingOf } from "../../measure/checks/kinds.js";
import { Bounded, compile, showPattern } from "../../measure/checks/patterns.js";
import { traitsOf } from "../../measure/runners/kinds.js";
import { attemptsIn } from "../../measure/runners/recorded.js";
import { groupBy, sumBy, unique } from "../../platform/collections.js";
import { fileText, looseText } from "../../platform/formats/decode.js";
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { contentOf, type FileChange } from "../../platform/git/change.js";
import {
  diffFile,
  diffTexts,
  type FileDiff,
  type Hunk,
  linesOf,
  shortDiff,
  textOf,
} from "../../platform/git/diff.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { MIB } from "../../platform/limits.js";
import { beforeHandling } from "../../platform/signals.js";
import { quote } from "../../platform/words.js";
import { digestWithoutWhitespace, inspectChanges, isPrompt } from "../../policy/gates/inspect.js";
import { type Audit, type Facts, NO_FACTS } from "../../policy/situation.js";
import { isFrozen, type PlacedChange, readByGates } from "../../subjects/placed.js";
import type { Plan } from "../../subjects/plan.js";
import { promptWarnings } from "../../subjects/prompt/messages.js";
import { readTexts } from "../../subjects/side.js";
import type { Candidate } from "./candidate.js";

export interface Inspection {
  facts: Facts;
  /** For the report: every changed file. */
  diff: FileDiff[];
  /** For auditors and judged gates: what an agent would load, also where it is only pulled in. */
  gatedDiff: FileDiff[];
  warnings: string[];
}

export async function inspect(
  harness: Harness,
  plan: Plan,
  base: Snapshot,
  { snapshot, rationale = [], notes = [], better, night }: Omit<Candidate, "origin">,
): Promise<Inspection> {
  await beforeHandling(plan.changes.length);
  const gated = readByGates(plan.changes);
  const texts = new Set(gated.filter((change) => !isFrozen(change) && isPrompt(change)));
  const shown = plan.changes.flatMap((change) => [...(change.parts ?? []), change]);
  const all = unique([...shown, ...gated]);
  // A secret may stand on either side of a change, and no trial need ever repeat it.
  hideSecretsIn(harness, [
    ...contentOf(all).values(),
    ...rationale.map((each) => Buffer.from(each)),
  ]);
  const diffData = dataDiffer();
  const diffs = new Map(
    all.map((change) => [change, texts.has(change) ? diffFile(change) : diffData(change)]),
  );
  const diffOf = (changes: Iterable<PlacedChange>): FileDiff[] =>
    [...changes].map((change) => diffs.get(change) as FileDiff);
  const found = inspectChanges(harness, plan.changes, wordingOf);
  const facts: Facts = {
    ...NO_FACTS,
    ...(better && { better }),
    ...(night && { night }),
    ...(await measureTexts(plan, base, snapshot)),
    ...found,
    ...findNewSecrets(plan),
    doubts: [...found.doubts, ...unscoredAttempts(plan)],
    patterns: matchPatterns(harness, [...texts], diffOf(texts)),
  };
  const warnings = [...(await warningsOn(plan, snapshot)), ...notes];
  return { facts, diff: diffOf(shown), gatedDiff: diffOf(gated), warnings };
}

/** A gate's patterns are tried on the lines as they are written, and then on the decoded strings. */
function matchPatterns(
  { gates }: Harness,
  changes: readonly PlacedChange[],
  diffs: readonly FileDiff[],
): Facts["patterns"] {
  const decoded = changes.flatMap(({ path, decoded: texts }): FileDiff[] =>
    texts ? [{ path, status: "modified", hunks: diffTexts(...texts) }] : [],
  );
  const matches = matchDiffPatterns(gates, diffs);
  for (const [id, found] of Object.entries(matchDiffPatterns(gates, decoded)))
    if (matches[id]?.length === 0) matches[id] = found.map(({ text, path }) => ({ text, path }));
  return matches;
}

/** Pieces of a file overlap by more than the longest credential, a private key. */
const OVERLAP = 20_000;

/** Tells the redactor of the credentials in some files. In pieces, since each search has a time limit. */
export function hideSecretsIn(harness: Harness, contents: readonly Buffer[]): void {
  const pieces = contents.flatMap((bytes) =>
    Array.from({ length: Math.ceil(bytes.length / MIB) }, (_none, at) =>
      bytes.subarray(at * MIB, (at + 1) * MIB + OVERLAP),
    ),
  );
  // Decoded on demand, so that a large recording is not held twice.
  const texts = pieces.map((bytes) => ({
    get text(): string {
      return looseText(bytes);
    },
  }));
  hideCaught(texts, new Bounded(), forbiddenBy(harness));
}

async function measureTexts(
  { subjects }: Plan,
  base: Snapshot,
  changed: Snapshot,
): Promise<Pick<Facts, "sizes" | "rewritten">> {
  const sizes: Facts["sizes"] = {};
  const rewritten: string[] = [];
  const total = (texts: Buffer[]): number => sumBy(texts, ({ length }) => length);
  for (const { target, subject, scope, baseline, candidate } of subjects) {
    const isText = candidate !== null && scope === undefined && target.traits.reads !== "recording";
    if (!isText || Object.hasOwn(sizes, subject)) continue;
    const before = baseline && (await readTexts(baseline, base));
    const now = await readTexts(candidate, changed);
    sizes[subject] = { baseline: before && total(before), candidate: total(now) };
    if (before && losesMostWords(before, now)) rewritten.push(subject);
  }
  return { sizes, ...(rewritten.length > 0 && { rewritten }) };
}

/** Of the subject's own text, or of all that goes out with it. Front matter does not count. */
function losesMostWords(before: readonly Buffer[], now: readonly Buffer[]): boolean {
  const wordsIn = (texts: readonly Buffer[]): Set<string> =>
    new Set(
      texts.flatMap((text) => parseFrontMatter(fileText(text)).body.match(/\p{L}{4,}/gu) ?? []),
    );
  const kept = wordsIn(now);
  return [before.slice(0, 1), before].some((texts) => {
    const words = [...wordsIn(texts)];
    return words.length > 0 && 2 * words.filter((word) => kept.has(word)).length <= words.length;
  });
}

async function warningsOn({ subjects }: Plan, { objects }: Snapshot): Promise<string[]> {
  const warnings: string[] = [];
  for (const { target, subject, candidate, scope } of subjects) {
    if (candidate?.prompt == null || scope !== undefined || target.traits.reads === "recording")
      continue;
    warnings.push(
      ...promptWarnings(target, subject, fileText(await objects.read(candidate.prompt))),
    );
  }
  return unique(warnings);
}

/** Whether a second try of the same text could come out differently. */
export function couldVary(harness: Harness, plan: Plan, audits: readonly Audit[]): boolean {
  return (
    plan.subjects.some(({ target }) => target.varies) ||
    harness.settings.auditors.some(({ runner }) => traitsOf(runner).varies) ||
    judgedGates(harness).length > 0 ||
    audits.some(({ vote }) => vote === "object")
  );
}

/** The facts, with the votes that have been cast so far. */
export function withAudits(facts: Facts, harness: Harness, plan: Plan, audits: Audit[]): Facts {
  const isRetriable = couldVary(harness, plan, audits) || plan.changes.every(isPrompt);
  if (plan.subjects.length === 0 || !isRetriable) return { ...facts, audits, gist: null };
  return { ...facts, audits, gist: facts.gist ?? digestWithoutWhitespace(plan.changes) };
}

/** A failure could hide in recorded attempts that are not scored, on either side. */
function unscoredAttempts({ subjects, changes }: Plan): GateEvidence[] {
  return subjects.flatMap(({ target, subject: path, baseline, candidate }) => {
    if (target.traits.reads !== "recording" || candidate === null) return [];
    const { before, after } = changes.find((change) => change.path === path) ?? {};
    if (before && baseline === null)
      return [{ text: "the recording that it replaces cannot be read, so none is compared", path }];
    const count = after ? attemptsIn(path, after.bytes) : 0;
    const text = `it records ${count} attempts, and the harness's \`attempts\` scores only ${target.attempts}`;
    return count > target.attempts ? [{ text, path }] : [];
  });
}

const SHOWN_WHOLE = 128 * 1024;
const SHOWN_BY_ROW = 8 * MIB;
const MOST_ROWS = 100;
/** For all the files of a change that are not prompts. */
const SHOWN_IN_ALL = 4 * MIB;

/** Shows the diffs of data, code and recorded outputs, for as long as the report has room. */
function dataDiffer(): (change: FileChange) => FileDiff {
  let room = SHOWN_IN_ALL;
  return (change) => {
    const diff = room > 0 ? diffRows(change) : diffFile(change, 0);
    room -= lengthOf(diff.hunks);
    return diff;
  };
}

/** A large file shows only the rows that changed, and only if they are few. */
function diffRows(change: FileChange): FileDiff {
  const diff = diffFile(change, SHOWN_WHOLE);
  const size = Math.max(change.before?.bytes.length ?? 0, change.after?.bytes.length ?? 0);
  if (size <= SHOWN_WHOLE || size > SHOWN_BY_ROW) return diff;
  const [from, to] = [textOf(change.before), textOf(change.after)];
  const hunks = from === null || to === null ? [] : (shortDiff(from, to, 0, 2 * MOST_ROWS) ?? []);
  const isShown = hunks.length > 0 && lengthOf(hunks) <= SHOWN_WHOLE;
  return isShown ? { path: diff.path, status: diff.status, hunks } : diff;
}

function lengthOf(hunks: readonly Hunk[]): number {
  return sumBy(hunks, ({ lines }) => sumBy(lines, (line) => line.length));
}

/**
 * A test that a file fails already still forbids another credential. Results cannot show that,
 * since every credential in them reads "[redacted]", so the change itself is searched.
 */
function findNewSecrets({ changes, subjects }: Plan): Pick<Facts, "new_secrets"> {
  const files = groupBy(readByGates(changes), ({ path }) => path);
  const bounded = new Bounded();
  const new_secrets = subjects.flatMap(({ target, subject, candidate }) => {
    if (candidate === null || target.traits.reads !== "file") return [];
    // A file that one prompt stops pulling in is listed a second time, as if it were deleted.
    const change = files.get(subject)?.findLast(({ after }) => after !== null);
    if (change === undefined) return [];
    const texts = [change.before, change.after].map((side) => textOf(side) ?? "");
    return target.suites.flatMap(({ id: suite, kind, cases }) =>
      cases.flatMap((test) => {
        if (kind !== "regression" || test.mustPass) return [];
        const sides = texts.map((text) => ({ text, checks: checksOf(test) }));
        const [before = [], after = []] = findCaught(sides, bounded);
        return after.some((secret) => !before.includes(secret))
          ? { subject, suite, case: test.id }
          : [];
      }),
    );
  });
  return new_secrets.length > 0 ? { new_secrets } : {};
}

/** By gate id, the changed lines that its `diff_patterns` match. A time-out counts as a match. */
function matchDiffPatterns(
  gates: readonly Gate[],
  diffs: readonly FileDiff[],
): Record<string, GateEvidence[]> {
  const bounded = new Bounded();
  const matches = gates.flatMap(({ id, when: { diff_patterns: patterns } }) => {
    if (patterns === undefined) return [];
    const work = diffs.flatMap((diff) => patterns.map((pattern) => ({ diff, pattern })));
    const found = bounded.map(
      work,
      ({ diff, pattern }) => matchesIn(diff, pattern),
      ({ diff, pattern }) => [
        { text: `${showPattern(pattern)} timed out, which counts as a match`, path: diff.path },
      ],
    );
    return [[id, found.flat()] as const];
  });
  return Object.fromEntries(matches);
}

function matchesIn({ path, hunks }: FileDiff, pattern: string): GateEvidence[] {
  const regex = compile({ source: pattern, flags: DIFF_PATTERN_FLAGS });
  if (typeof regex === "string") return [{ text: `${regex}. That counts as a match`, path }];
  return hunks
    .flatMap(linesOf)
    .filter(({ sign, text }) => sign !== " " && text.search(regex) !== -1)
    .map(({ sign, text, before, after }) => ({
      text: `${sign === "+" ? "an added" : "a removed"} line matches ${showPattern(pattern)}: ${quote(text, 120)}`,
      path,
      line: after ?? before ?? 1,
      side: sign === "+" ? "after" : "before",
    }));
}
