// Opens what earlier releases stored. test/fixtures/README.md says what each fixture holds.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { ROOT, Sandbox } from "./sandbox.js";

export const FIXTURES = join(ROOT, "test/fixtures");

/** A repository with a local archive, all of whose reviews are decided. */
export function storedProject(folder = "release-1.0.0") {
  const [project, stored] = [new Sandbox(), join(FIXTURES, folder)];
  project.git("clone", "--quiet", "--branch", "main", join(stored, "repository.bundle"), ".");
  cpSync(join(stored, "ledger"), project.path("archive/ledger"), { recursive: true });
  return project;
}

/** A long history under one version of the rules. Its archive is on the bundle's branch `ledger`. */
export function recordedProject(rules: number) {
  const project = new Sandbox();
  const bundle = join(FIXTURES, `recorded-rules-${rules}/repository.bundle`);
  project.git("clone", "--quiet", "--branch", "main", bundle, ".");
  project.git("clone", "--quiet", "--branch", "ledger", bundle, "archive/ledger");
  return project;
}

/** A clone of a remote with a shared archive, and with work under way. For use in this process. */
export function liveProject(folder = "release-1.0.0-live") {
  const [project, stored] = [new Sandbox(), join(FIXTURES, folder)];
  project.git("clone", "--quiet", "--bare", join(stored, "repository.bundle"), "../origin.git");
  project.git("clone", "--quiet", "../origin.git", ".");
  const journals = project.path("archive/ledger/.git/frostgate/journals");
  cpSync(join(stored, "journals"), journals, { recursive: true });

  const log = join(project.outside, "calls");
  writeFileSync(log, "");
  vi.stubEnv("CALL_LOG", log);
  onTestFinished(() => void vi.unstubAllEnvs());
  const key = (name: KeyName) => fixtureKey(project, name);
  return {
    project,
    key,
    options: { cwd: project.dir, recorderKey: key("recorder") },
    /** The calls since this was last asked: "run SUBJECT CHECKSUM INPUT ATTEMPT", or "judge". */
    takeCalls() {
      const lines = readFileSync(log, "utf8").split("\n").filter(Boolean);
      writeFileSync(log, "");
      return lines;
    },
  };
}

type KeyName = "first" | "second" | "recorder";

export function fixtureKey(project: Sandbox, name: KeyName) {
  const file = join(project.outside, `${name}.key`);
  // ssh-keygen refuses a key that others can read, and git does not keep that mode.
  writeFileSync(file, readFileSync(join(FIXTURES, "release-1.0.0-live/keys", name)), {
    mode: 0o600,
  });
  return file;
}
