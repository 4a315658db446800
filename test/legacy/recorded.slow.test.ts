// Evaluations that Frostgate 1.0 and 1.1 made, of many kinds. If one of these fails after a change to
// the rules, the change has reached a step that legacy/ still shares: see docs/architecture.md.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { apply, log, replay, verify } from "../../src/index.js";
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

// Rules 1 kept a changed ignored file from the runner, so today's plan gives this change other keys.
describe("an ACCEPT whose keys were made in another way", () => {
  function accepted() {
    const project = recordedProject(1);
    project.git("reset", "--quiet", "--hard", "HEAD^{/Land a prompt with its notes}~1");
    const lines = project.read("archive/ledger/log.jsonl").split("\n");
    const at = lines.findIndex((line) => line.includes('"paths":["notes.txt","tree/a.md"]'));
    project.write({ "archive/ledger/log.jsonl": `${lines.slice(0, at + 1).join("\n")}\n` });
    return { project, id: JSON.parse(lines[at]).digest.slice(0, 16) };
  }

  it("is applied to the base that it was evaluated on", async () => {
    const { project, id } = accepted();
    await apply(id, { cwd: project.dir });
    expect(project.read("notes.txt")).toContain("More.");
  });

  it("is refused once a file that the runner reads has changed", async () => {
    const { project, id } = accepted();
    project.write({ "docs/other.md": "Changed again.\n" });
    project.git("commit", "--quiet", "--all", "--message", "Edit a page");
    await expect(apply(id, { cwd: project.dir })).rejects.toThrow(/the runner can read changed/);
  });
});
