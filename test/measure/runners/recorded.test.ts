import { expect, it } from "vitest";
import { attemptsIn } from "../../../src/measure/runners/recorded.js";

it.each(["attempt", "\\u0061ttempt", "attemp\\u0074"])(
  "counts a recording's attempts under the key %s, so that none goes unscored unnoticed",
  (key) => {
    const rows = [1, 2, 3].map((number) => `{"case": "a", "output": "x", "${key}": ${number}}\n`);
    expect(attemptsIn("outputs.jsonl", Buffer.from(rows.join("")))).toBe(3);
  },
);
