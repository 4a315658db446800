// What Node 20 lacks for lists and tables.

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** The last item with each key, in the place of the first. */
export function uniqueBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}

export function sum(values: readonly number[] | Float64Array): number {
  return (values as number[]).reduce((total, value) => total + value, 0);
}

export function sumBy<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** What a table has under a key that a file chose, which may well be "constructor". */
export function lookUp<T>(table: Record<string, T> | undefined, key: string): T | undefined {
  return table !== undefined && Object.hasOwn(table, key) ? table[key] : undefined;
}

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
