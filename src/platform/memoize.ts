/** Computes each result once for its first two arguments, and keeps it while the first one lives. */
export function memoize<Args extends [object, ...unknown[]], Result>(
  compute: (...args: Args) => Result,
): (...args: Args) => Result {
  const known = new WeakMap<object, Map<unknown, Result>>();
  return (...args) => {
    const [owner, key] = args;
    const results = known.get(owner) ?? new Map<unknown, Result>();
    if (!results.has(key)) known.set(owner, results.set(key, compute(...args)));
    return results.get(key) as Result;
  };
}
