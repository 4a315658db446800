// The pre-commit hook. It catches honest mistakes early; whoever commits can always skip it.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";
import { LOCK_FILE } from "../domain/harness.js";
import { describeProblem, HarnessError } from "../errors.js";
import { lockIn, olderLocks, wasCommitted } from "../harness/frozen.js";
import { traceDescent } from "../ledger/chain.js";
import { cwdOf, type ProjectOptions } from "../measure/options.js";
import { shellWord } from "../platform/escape.js";
import { attempt, packagePath } from "../platform/files.js";
import { git } from "../platform/git/git.js";
import { withRepository } from "../platform/git/repository.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { folderOf } from "../platform/globs.js";
import { verifySignature } from "../platform/signing.js";
import { checkFixtures, type FixtureReport, isAssertionsFile } from "./check.js";
import { loadFrozen } from "./project/project.js";

const [BEGIN, END] = ["# frostgate: begin", "# frostgate: end"];
const OWN_BLOCK = new RegExp(`^${BEGIN}\\n.*?^${END}\\n`, "ms");
const SET_ASIDE = "pre-commit.before-frostgate";

export interface InstalledHook {
  path: string;
  /** Whether there was a hook already. It still runs. */
  kept_existing: boolean;
}

export interface CommitCheck {
  ok: boolean;
  /** Hand edits of frozen files. */
  frozen: string[];
  fixtures: FixtureReport | null;
}

export function installHooks(options: ProjectOptions = {}): Promise<InstalledHook> {
  return withRepository(cwdOf(options), async ({ root, layout }) => {
    // The last value is the one by which Frostgate turns hooks off for its own git commands.
    const configured = (await git(root, ["config", "--type=path", "--get-all", "core.hooksPath"]))
      .split("\n")
      .at(-2);
    const folder = configured ? resolve(root, configured) : join(layout.commonDir, "hooks");
    const path = join(folder, "pre-commit");
    const stats = attempt(() => lstatSync(path));
    const existing = stats?.isFile() ? readFileSync(path, "latin1").replace(OWN_BLOCK, "") : "";
    const isShell =
      /^#![^\n]*\b(ba|da|z|k)?sh\b/.test(existing) && Boolean((stats?.mode ?? 0) & 0o100);
    mkdirSync(folder, { recursive: true });
    // A shell hook keeps its name, because hook managers go by that. Any other is called afterwards.
    if (stats !== undefined && !isShell) {
      if (existsSync(join(folder, SET_ASIDE)))
        throw new HarnessError("USAGE", {
          message: `${join(folder, SET_ASIDE)} is in the way.`,
          hint: "Move it, and install again.",
        });
      renameSync(path, join(folder, SET_ASIDE));
    }
    const chained =
      stats === undefined
        ? ""
        : `earlier="$(dirname "$0")/${SET_ASIDE}"\nif [ -x "$earlier" ]; then exec "$earlier" "$@"; fi\n`;
    const [shebang = "", ...rest] = (isShell ? existing : `#!/bin/sh\n${chained}`).split("\n");
    // The hook that was there may be in any encoding, so its bytes are kept as they are.
    const block = Buffer.from(ownBlock()).toString("latin1");
    writeFileSync(path, `${shebang}\n${block}${rest.join("\n")}`, "latin1");
    chmodSync(path, 0o755);
    return { path, kept_existing: rest.join("").trim() !== "" };
  });
}

function ownBlock(): string {
  return `${BEGIN}\n${callFrostgate("hooks run")} || exit 1\n${END}\n`;
}

/** A graphical client has no PATH to speak of, so a hook names this installation first. */
export function callFrostgate(args: string): string {
  const [node, script] = [process.execPath, packagePath("dist", "frostgate.cjs")].map(shellWord);
  return `if [ -x ${node} ] && [ -f ${script} ]; then ${node} ${script} ${args}; else frostgate ${args}; fi`;
}

/** What the hook does. It looks at what is staged, since that is what will be committed. */
export function checkCommit(options: ProjectOptions = {}): Promise<CommitCheck> {
  return withRepository(cwdOf(options), async (repository) => {
    const staged = Snapshot.of(repository.objects, await git(repository.root, ["write-tree"]));
    const head = (await repository.find("HEAD"))?.snapshot;
    const dirs = head === undefined ? [] : (await head.find([LOCK_FILE])).map(folderOf);
    const frozen: string[] = [];
    for (const dir of dirs)
      if (await wasCommitted(repository, dir, options.base))
        frozen.push(...(await handEdits(head as Snapshot, staged, dir)));
    const paths = [...(await staged.list()).keys()];
    const fixtures = paths.some(isAssertionsFile)
      ? await checkFixtures(paths, (path) => staged.read(path))
      : null;
    const ok = frozen.length === 0 && fixtures?.passed === fixtures?.files.length;
    return { ok, frozen, fixtures };
  });
}

async function handEdits(head: Snapshot, staged: Snapshot, dir: string): Promise<string[]> {
  try {
    const before = await lockIn(head, dir).catch(() => undefined);
    const now = await lockIn(staged, dir);
    if (now === undefined) return [`${join(dir, LOCK_FILE)} is deleted.`];
    await loadFrozen(staged, dir, now);
    if (before === undefined || now.lock.restarted_from === before.digest) return [];
    const older = await olderLocks(staged, dir);
    const descent = traceDescent(before.digest, now, older, verifySignature);
    return "problem" in descent
      ? [`${join(dir, LOCK_FILE)} was not written by an approved expansion: ${descent.problem}.`]
      : [];
  } catch (error) {
    if (!(error instanceof HarnessError) || !error.code.startsWith("HARNESS_")) throw error;
    return error.problems.length > 0 ? error.problems.map(describeProblem) : [error.message];
  }
}
