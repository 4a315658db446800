import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { masked, patternOf } from "../support/printed.js";
import { ROOT, Sandbox } from "../support/sandbox.js";

it("plays a night whose branch two people approve, and that lands, verifies and replays", async () => {
  const sandbox = new Sandbox();
  const played = await sandbox.json(["demo"], { env: { TMPDIR: sandbox.outside } });
  expect(played.exit).toBe(0);
  expect(played.night.verdict).toBe("PENDING_HUMAN_REVIEW");
  // Three of four kinds of ticket go from 0.3 to 0.95.
  expect(played.night.gain.interval.low).toBeLessThan(0.4875);
  expect(played.night.gain.interval.high).toBeGreaterThan(0.4875);
  expect(played.approvals.map(({ verdict }) => verdict)).toEqual([
    "PENDING_HUMAN_REVIEW",
    "ACCEPT",
  ]);
  expect(played.verification).toMatchObject({ ok: true, signatures: 2, unaccepted: [] });

  const repository = new Sandbox(sandbox.outside, played.repository);
  expect(repository.git("rev-parse", "main")).toBe(played.applied.commit);
  expect(repository.git("status", "--porcelain")).toBe("");
  expect((await repository.run(["replay", played.night.id])).code).toBe(0);
  const { stdout } = await repository.run(["report"]);
  expect(stdout).toMatch(/^ACCEPT: better.*have landed on main/s);
  expect(stdout).not.toContain("Needs a person");
});

it("prints what the README shows, and can leave its review open", async () => {
  const sandbox = new Sandbox();
  const { stdout, code } = await sandbox.run(["demo", "--pending"], {
    env: { TMPDIR: sandbox.outside },
  });
  const [, shown] =
    /^```text\n(.*?)^```$/ms.exec(readFileSync(join(ROOT, "README.md"), "utf8")) ?? [];
  expect(code).toBe(0);
  expect(masked(stdout)).toMatch(patternOf(shown));
  const repository = new Sandbox(sandbox.outside, /The repository is (.*)/.exec(stdout)?.[1]);
  expect(await repository.json(["pending"])).toHaveLength(1);
});
