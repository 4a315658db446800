import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, statSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { LOG } from "../../support/forge.js";
import { frozenProject, GOOD, PROMPT } from "../../support/harness.js";
import { processesWith, uniqueSleep } from "../../support/processes.js";
import { CLI, ENV, ROOT } from "../../support/sandbox.js";
import {
  BETTER,
  BREAKING,
  only,
  propose,
  RISKY,
  scripted,
  until,
  wantOk,
} from "../../support/stories.js";

const LOCAL = "archive/ledger/.git/frostgate";

it("loses no reported verdict to random kills among many writers", () => {
  const { status, stdout } = spawnSync(
    process.execPath,
    ["perf/faults.mjs", "--kills", "12", "--writers", "4"],
    { cwd: ROOT, encoding: "utf8" },
  );
  expect(stdout).toMatch(/12 kills.* 0 missing.*verify: clean/s);
  expect(status).toBe(0);
});

describe("the log's last line", () => {
  it("is dropped when a crash tore it, with no repair by hand", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    project.edit(LOG, (text) => `${text}{"format":1,"seq":99,"pr`);
    expect(await project.json(["verify"])).toMatchObject({
      exit: 0,
      notes: [expect.stringContaining("cut short")],
    });
    expect((await project.decide("approve", id, "first")).verdict).toBe("ACCEPT");
    expect(await project.json(["verify"])).toMatchObject({ exit: 0, notes: [] });
  });

  it("is put back when it had been reported", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, BREAKING);
    const whole = project.read(LOG);
    expect((await project.write({ [LOG]: whole.slice(0, -40) }).json(["status", id])).exit).toBe(3);
    expect(project.read(LOG)).toBe(whole);
  });
});

it("rebuilds an index that is gone or garbled", async () => {
  const project = await frozenProject();
  const { id } = await propose(project, BREAKING);
  for (const damage of [
    { [`${LOCAL}/index/${id.slice(0, 2)}`]: "junk" },
    { [`${LOCAL}/head.json`]: "{" },
    { [LOCAL]: null },
  ]) {
    expect(await project.write(damage).json(["pending"])).toMatchObject([{ id }]);
  }
});

it("prints no verdict when the disk fills up, and goes on once there is room", async () => {
  const project = await frozenProject();
  await propose(project, BREAKING);
  project.write({ [PROMPT]: BETTER });
  // A limit on file size makes writes fail part-way, as a full disk does, and needs no privilege.
  const blocks = Math.ceil(statSync(project.path(LOG)).size / 512) + 1;
  const full = spawnSync(
    "sh",
    ["-c", `trap "" XFSZ; ulimit -f ${blocks}; exec "$@"`, "sh", process.execPath, CLI, "evaluate"],
    { cwd: project.dir, env: ENV, encoding: "utf8" },
  );
  expect(full).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining("Nothing that was reported is lost"),
  });
  expect(await project.json(["verify"])).toMatchObject({ exit: 0, evaluations: 1, notes: [] });
  expect((await project.evaluate()).verdict).toBe("ACCEPT");
});

it.each(["SIGINT", "SIGTERM", "SIGKILL"] as const)(
  "leaves no child, folder or lock in the way after %s",
  async (signal) => {
    const hang = `if (process.env.HANG) (await import("node:child_process")).execSync(process.env.HANG);
      console.log("ok");`;
    const project = await scripted(hang, only(wantOk(1)), { env: ["HANG"], deterministic: true });
    mkdirSync(project.write({ [PROMPT]: BETTER }).path("../tmp"));
    const HANG = uniqueSleep();
    const run = project.start(["evaluate"], { env: { HANG, TMPDIR: project.path("../tmp") } });
    await until(() => processesWith(HANG).length === 2);
    run.child.kill(signal);
    expect(await run.done).toMatchObject({ code: signal === "SIGKILL" ? null : 2, stdout: "" });
    await until(
      () => processesWith(HANG).length === 0 && readdirSync(project.path("../tmp")).length === 0,
    );
    expect((await project.evaluate()).verdict).toBe("ACCEPT");
  },
);

describe("writers at the same moment", () => {
  const BUILT = { built: true };

  it("evaluate one change once", async () => {
    const project = (await frozenProject()).write({ [PROMPT]: BETTER });
    const results = await Promise.all([1, 2, 3, 4].map(() => project.json(["evaluate"], BUILT)));
    expect(new Set(results.map(({ id }) => id)).size).toBe(1);
    expect(await project.json(["verify"])).toMatchObject({ exit: 0, evaluations: 1 });
  });

  it("both count as approvers, and apply a change once", async () => {
    const project = await frozenProject();
    const { id } = await propose(project, RISKY);
    const exits = async (runs) => (await Promise.all(runs)).map(({ exit }) => exit).sort();
    expect(
      await exits(["first", "second"].map((who) => project.decide("approve", id, who, BUILT))),
    ).toEqual([0, 3]);
    expect(await exits([1, 2].map(() => project.json(["apply", id], BUILT)))).toEqual([0, 2]);
    expect(project.git("rev-list", "--count", "main")).toBe("2");
  });
});

it("records a commit that apply made before it was stopped", async () => {
  const project = await frozenProject();
  const { id } = await propose(project, `${GOOD}More.\n`);
  const before = { [LOG]: project.read(LOG), [`${LOCAL}/head.json`]: null };
  const { commit } = await project.json(["apply", id]);
  expect(await project.write(before).json(["apply", id])).toMatchObject({ exit: 0, commit });
});
