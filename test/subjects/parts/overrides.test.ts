import { describe, expect, it } from "vitest";
import { overridesOf } from "../../../src/subjects/parts/overrides.js";
import { findPart, parseFile } from "../../../src/subjects/parts/part.js";

/** Whether some added code sets the name, could change it, or leaves it alone. */
async function effect(path: string, name: string, source: string, added: string) {
  const [before, after] = await Promise.all(
    [source, `${source}\n${added}\n`].map(async (text) => {
      const file = await parseFile(path, Buffer.from(text));
      return overridesOf(file, findPart(file, name));
    }),
  );
  expect(before.filter(({ isCertain }) => isCertain)).toEqual([]);
  if (after.some(({ isCertain }) => isCertain)) return "sets";
  return after.length > before.length ? "could" : "none";
}

const FILES = [
  {
    ...{ path: "a.py", name: "P", source: 'P = "Hi"' },
    sets: [
      ...['P = "x"', "P += x", "P = P + x", "a, *P = x", "a = P = x", "(P := x)", "del P"],
      ...["if x:\n  P = x", "for P in x: pass", "with x as P: pass", "from x import P"],
      ...["import x as P", "def P(): pass", "class P: pass", "def f():\n  global P\n  P = x"],
      ...["try: pass\nexcept E as P: pass", "match x:\n  case [P]: pass", "Ｐ = x", "# a\rP = x"],
      ...["[(P := a) for a in x]", "type P = x"],
    ],
    could: [
      ...[
        'globals()["P"] = x',
        "exec(x)",
        "from x import *",
        "setattr(m, n, x)",
        "m = load()\nm.P = x",
      ],
      ...["vars().update(x)", "sys.modules[__name__] = x", "def f():\n  P = x", "def f(P=x): pass"],
    ],
    none: ["Q = P + x", "def f():\n  return len(P)", "f(P=1)", '__all__ = ["P"]', "# P = x"],
  },
  {
    ...{ path: "a.py", name: "A.p", source: 'class A:\n  p = "Hi"\n  q = 1' },
    sets: ["  p = x", "A.p = x", "A = x", "class A: pass", "  def p(self): pass"],
    could: ["  def f(self):\n    self.p = x", "change(A)"],
    none: ["class B:\n  p = x", "print(A.p)", "def f(p): pass", "A.q = 2"],
  },
  {
    ...{ path: "a.py", name: "D.p", source: 'D = {**base, "p": "Hi"}' },
    sets: ['D["p"] = x', "D |= x", "D[key] = x"],
    could: ["D.update(x)", "alias = D"],
    none: ['print(D["p"].upper())', 'D["q"] = x'],
  },
  {
    ...{ path: "a.ts", name: "P", source: 'export let P = "Hi";' },
    sets: [
      'P = "x";',
      "P += x;",
      "[P] = x;",
      "({ a: P = 1 } = x);",
      "for (P of x);",
      "(P as any) = x;",
      "function f() { P = x; }",
      "exports.P = x;",
      'export { P } from "./x";',
      "module.exports = { P: x };",
    ],
    could: [
      "eval(x);",
      'export * from "./x";',
      "module.exports = { P };",
      "function f(P) {}",
      "function f() { const P = x; }",
    ],
    none: ["const Q = P + x;", "f({ P });", "type T = typeof P;", "export const Q = 1;"],
  },
  {
    ...{ path: "a.js", name: "D.p", source: 'const D = { p: "Hi" };' },
    sets: ["D.p = x;", 'D["p"] += x;', "delete D.p;", "export { x as D };"],
    could: ["Object.assign(D, x);", "const alias = D;"],
    none: ["f(D.p.trim());", "const other = { p: 1 };"],
  },
  {
    ...{ path: "a.yaml", name: "a.p", source: "a:\n  p: Hi" },
    sets: ["  p: x", "a: {}", "a.p: x", "---\na: {p: x}"],
    could: [],
    none: ["  q: x", "b:\n  p: x"],
  },
];

describe.each(FILES)("code after $name in $path", ({ path, name, source, ...kinds }) => {
  const rows = Object.entries(kinds).flatMap(([kind, all]) => all.map((code) => [code, kind]));
  it.each(rows)("%j: %s", async (code, kind) => {
    expect(await effect(path, name, source, code)).toBe(kind);
  });
});
