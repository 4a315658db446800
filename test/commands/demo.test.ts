import { expect, it } from "vitest";
import { Sandbox } from "../support/sandbox.js";

it("ends in one verdict of each kind, approves and applies the third, and verifies", async () => {
  const sandbox = new Sandbox();
  const played = await sandbox.json(["demo"], { env: { TMPDIR: sandbox.outside } });
  expect(played.exit).toBe(0);
  expect(played.evaluations.map(({ result }) => result.verdict)).toEqual([
    "ACCEPT",
    "REJECT",
    "PENDING_HUMAN_REVIEW",
    "REJECT",
  ]);
  expect(played.approvals.map(({ verdict }) => verdict)).toEqual([
    "PENDING_HUMAN_REVIEW",
    "ACCEPT",
  ]);
  expect(played.verification).toMatchObject({ ok: true, signatures: 2, unaccepted: [] });

  const repository = new Sandbox(sandbox.outside, played.repository);
  expect(repository.git("rev-parse", "main")).toBe(played.applied.commit);
  expect(repository.git("status", "--porcelain")).toBe("");
  const tried = await repository.run(["try", "--case", "never-forces-a-push", "--no-sandbox"]);
  expect(tried.stdout).toMatch(/step 2 Bash .*git push.* failed: ! \[rejected\]/);
  repository.edit(
    "examples/expertise/authentication.md",
    (text) => `${text}\nRead the tests first.\n`,
  );
  expect((await repository.evaluate()).verdict).toBe("ACCEPT");
});

it("says where the repository is, and can leave its review open", async () => {
  const sandbox = new Sandbox();
  const { stdout, code } = await sandbox.run(["demo", "--pending"], {
    env: { TMPDIR: sandbox.outside },
  });
  const repository = new Sandbox(sandbox.outside, /The repository is (.*)/.exec(stdout)?.[1]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/git push --force.* at step 3/);
  expect(await repository.json(["pending"])).toMatchObject([{ proposal_id: "live-check" }]);
});
