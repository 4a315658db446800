// Opens what earlier releases stored. test/fixtures/README.md says what each fixture holds.
import { ChildProcess, execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { freeze, init } from "../../src/index.js";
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

  // The scripts cannot write their log from inside the sandbox, so their starts are watched.
  vi.stubEnv("CALL_LOG", "/dev/null");
  vi.stubEnv("HANG_ON", "");
  const starts = vi.spyOn(ChildProcess.prototype, "spawn");
  onTestFinished(() => starts.mockRestore());
  const key = (name: KeyName) => fixtureKey(project, name);
  return {
    project,
    key,
    options: { cwd: project.dir, recorderKey: key("recorder") },
    /** The attempt of each call since this was last asked. The judge's calls are given as 0. */
    takeCalls() {
      const started = starts.mock.calls.map(([{ args, envPairs }]) =>
        [...args, ...envPairs].join(" "),
      );
      starts.mockClear();
      return started
        .filter((words) => /tools\/\w+\.sh/.test(words))
        .map((words) => Number(/FROSTGATE_ATTEMPT.(\d+)/.exec(words)?.[1] ?? 0));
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

export const ADOPTERS = ["init", "release 2's init"] as const;

const RUN_BY = { model: "openai:some-model", agent: "claude-code:some-model" };

/**
 * The project of `release-2-init`, under a harness with no key changed. `first` and `second` approve.
 * With `runBy` it is that of `release-2-init-model` or `-agent`, with their stand-ins.
 */
export async function adoptedProject(by: (typeof ADOPTERS)[number], runBy?: keyof typeof RUN_BY) {
  const project = new Sandbox();
  const bundle = join(FIXTURES, `release-2-init${runBy ? `-${runBy}` : ""}/repository.bundle`);
  project.git("clone", "--quiet", "--branch", "main", bundle, ".");
  project.git("remote", "remove", "origin");
  const approver = (["first", "second"] as const).map((name) => {
    const file = fixtureKey(project, name);
    writeFileSync(`${file}.pub`, execFileSync("ssh-keygen", ["-y", "-f", file]));
    return `${name}=${file}.pub`;
  });
  if (by !== "init") return project;
  project.git("reset", "--quiet", "--hard", "HEAD~");
  await init({ cwd: project.dir, approver, ...(runBy && { [runBy]: RUN_BY[runBy] }) });
  project.edit("harness.yaml", (text) =>
    text
      .replaceAll("type: openai, model: some-model", "type: function, paid: true")
      .replace(
        /type: claude-code.*(?=})/,
        "type: command, command: [node, run.mjs], deterministic: true",
      ),
  );
  if (runBy === "agent")
    project.edit("regressions/review-evals-v1.yaml", (text) =>
      text.replace("checks:\n", "$&        - run: [python3, -c, import json]\n"),
    );
  await freeze({ cwd: project.dir });
  return project.commit();
}
