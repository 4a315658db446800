// Evaluations that releases 1 and 2 made, of many kinds. If one of these fails after a change to
// the rules, the change has reached a step that legacy/ still shares: see docs/architecture.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { log, replay, verify } from "../../src/index.js";
import { FIXTURES, recordedProject } from "../support/stored.js";

describe.each([1, 2])("what was decided under rules %i", (rules) => {
  it("replays exactly, from the stored outputs", async () => {
    const options = { cwd: recordedProject(rules).dir };
    const reviews = await log(options);
    expect(reviews.length).toBeGreaterThan(50);
    const differences: string[] = [];
    for (const { id, type, paths } of reviews) {
      const replayed = await replay(id, options);
      expect(replayed.regraded).toBe(type === "proposal");
      differences.push(...replayed.differences.map((text) => `${id} (${paths}): ${text}`));
    }
    expect(differences).toEqual([]);
  });

  it("verifies, and lists the commits that its own release listed", async () => {
    const verified = await verify({ cwd: recordedProject(rules).dir, history: true });
    expect(verified.problems).toEqual([]);
    const listed = verified.unaccepted.map(
      ({ subject, paths, why }) => `${subject}: ${paths.join(", ")} ${why}\n`,
    );
    expect(listed.join("")).toBe(
      readFileSync(join(FIXTURES, `recorded-rules-${rules}/unaccepted.txt`), "utf8"),
    );
  });
});
