import { createContext, Script } from "node:vm";
import { DIFF_PATTERN_FLAGS, type Gate, type GateEvidence } from "../../domain/gate.js";
import { systemCode } from "../../errors.js";
import { type FileDiff, linesOf } from "../../platform/git/diff.js";
import { quote } from "../../platform/words.js";
import { compile, showPattern } from "./patterns.js";

const FULL_MS = 1_000;
const REDUCED_MS = 50;
/** After this many time-outs a run is not innocent, and each further one gets less time. */
const PATIENCE = 3;

const script = new Script("work()");
let context: { work: () => void } | undefined;

/**
 * Maps over items whose regular expressions may never finish. Setting a time limit costs far more
 * than a match does, so one limit covers a batch, and an item is blamed only if it ran alone.
 */
export class Bounded {
  private timeouts = 0;

  map<Item, Result>(
    items: readonly Item[],
    work: (item: Item) => Result,
    timedOut: (item: Item) => Result,
  ): Result[] {
    const results: Result[] = [];
    while (results.length < items.length) {
      const first = results.length;
      const finished = this.attempt(() => {
        while (results.length < items.length) results.push(work(items[results.length] as Item));
      });
      if (finished || results.length > first) continue;
      this.timeouts += 1;
      results.push(timedOut(items[first] as Item));
    }
    return results;
  }

  private attempt(work: () => void): boolean {
    context ??= createContext({ work }) as { work: () => void };
    context.work = work;
    try {
      script.runInContext(context, { timeout: this.timeouts < PATIENCE ? FULL_MS : REDUCED_MS });
      return true;
    } catch (error) {
      // A stack that overflows on one output says as little as a match that never ends.
      if (systemCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT" || error instanceof RangeError)
        return false;
      throw error;
    } finally {
      context.work = () => undefined;
    }
  }
}

/** By gate id, the changed lines that its `diff_patterns` match. A time-out counts as a match. */
export function matchDiffPatterns(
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
