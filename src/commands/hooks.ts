// Git's pre-commit hook, and Claude Code's Stop hook, which keeps a turn from ending on a change that
// the gate rejects. They catch honest mistakes early, and can always be skipped.

import fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { LOCK_FILE } from "../domain/harness.js";
import { badUsage, describeProblem, HarnessError } from "../errors.js";
import { lockIn, olderLocks, wasCommitted } from "../harness/frozen.js";
import { traceDescent } from "../ledger/chain.js";
import { cwdOf, type ProjectOptions, type RunOptions } from "../measure/options.js";
import { shellWord } from "../platform/escape.js";
import { attempt, packagePath, readInput } from "../platform/files.js";
import { parseWith } from "../platform/formats/source.js";
import { parseSource } from "../platform/formats/yaml.js";
import { git } from "../platform/git/git.js";
import { withRepository } from "../platform/git/repository.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { folderOf } from "../platform/globs.js";
import { verifySignature } from "../platform/signing.js";
import { type EvaluationResult, sealHoldouts } from "../policy/evaluation.js";
import { placeChanges } from "../subjects/place.js";
import { readByGates } from "../subjects/placed.js";
import { checkFixtures, type FixtureReport, isAssertionsFile } from "./check.js";
import { readCandidate } from "./evaluate/candidate.js";
import { evaluateCandidate } from "./evaluate/evaluate.js";
import { withProject } from "./project/open.js";
import { loadFrozen, loadGoverning } from "./project/project.js";

const [BEGIN, END] = ["# frostgate: begin", "# frostgate: end"];
const OWN_BLOCK = new RegExp(`^${BEGIN}\\n.*?^${END}\\n`, "ms");
const SET_ASIDE = "pre-commit.before-frostgate";

/** The hook names this machine's paths, so it goes in the file that is not shared. */
const SETTINGS = ".claude/settings.local.json";

/** Claude Code's own limit of 10 minutes would cut a long evaluation short. */
const TIMEOUT_SECONDS = 3600;

const handlers = z.array(z.looseObject({ command: z.string().optional() }));
const settingsSchema = z.looseObject({
  hooks: z.looseObject({ Stop: z.array(z.looseObject({ hooks: handlers })).optional() }).optional(),
});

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
    const stats = attempt(() => fs.lstatSync(path));
    const existing = stats?.isFile() ? fs.readFileSync(path, "latin1").replace(OWN_BLOCK, "") : "";
    const isShell =
      /^#![^\n]*\b(ba|da|z|k)?sh\b/.test(existing) && Boolean((stats?.mode ?? 0) & 0o100);
    fs.mkdirSync(folder, { recursive: true });
    // A shell hook keeps its name, because hook managers go by that. Any other is called afterwards.
    if (stats !== undefined && !isShell) {
      if (fs.existsSync(join(folder, SET_ASIDE)))
        throw badUsage(`${join(folder, SET_ASIDE)} is in the way.`, "Move it, and install again.");
      fs.renameSync(path, join(folder, SET_ASIDE));
    }
    const chained =
      stats === undefined
        ? ""
        : `earlier="$(dirname "$0")/${SET_ASIDE}"\nif [ -x "$earlier" ]; then exec "$earlier" "$@"; fi\n`;
    const [shebang = "", ...rest] = (isShell ? existing : `#!/bin/sh\n${chained}`).split("\n");
    // The hook that was there may be in any encoding, so its bytes are kept as they are.
    const block = Buffer.from(
      `${BEGIN}\n${callFrostgate("hooks run")} || exit 1\n${END}\n`,
    ).toString("latin1");
    fs.writeFileSync(path, `${shebang}\n${block}${rest.join("\n")}`, "latin1");
    fs.chmodSync(path, 0o755);
    return { path, kept_existing: rest.join("").trim() !== "" };
  });
}

/** A graphical client has no PATH to speak of, so a hook names this installation first. */
function callFrostgate(args: string): string {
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

/** `flags` are passed to every run of the hook. Installing it again replaces it. */
export function installStopHook(options: ProjectOptions, flags: string): Promise<InstalledHook> {
  return withRepository(cwdOf(options), async ({ root, layout }) => {
    const path = join(root, SETTINGS);
    const source = fs.existsSync(path) ? parseSource(SETTINGS, readInput(path)) : undefined;
    const settings = source?.value ? parseWith(settingsSchema, source) : {};
    const others = (settings.hooks?.Stop ?? [])
      .map((group) => ({
        ...group,
        hooks: group.hooks.filter(({ command }) => !command?.includes("frostgate hooks stop")),
      }))
      .filter(({ hooks }) => hooks.length > 0);
    const command = callFrostgate(`hooks stop${flags}`);
    const Stop = [...others, { hooks: [{ type: "command", command, timeout: TIMEOUT_SECONDS }] }];
    fs.mkdirSync(dirname(path), { recursive: true });
    const next = { ...settings, hooks: { ...settings.hooks, Stop } };
    fs.writeFileSync(path, `${JSON.stringify(next, null, 2)}\n`);
    // Agents load this file, so it would be part of every change unless git ignored it.
    const exclude = join(layout.commonDir, "info", "exclude");
    fs.mkdirSync(dirname(exclude), { recursive: true });
    if (!attempt(() => fs.readFileSync(exclude, "utf8"))?.includes(`\n/${SETTINGS}\n`))
      fs.appendFileSync(exclude, `\n/${SETTINGS}\n`);
    return { path, kept_existing: others.length > 0 };
  });
}

export const stopEventSchema = z.looseObject({ stop_hook_active: z.boolean().default(false) });

/**
 * For Claude Code's Stop hook, whose event is on standard input. It says whether the agent is sent
 * back to work, and tells no more of a holdout than MCP does.
 */
export function checkStop(
  options: RunOptions,
): Promise<{ result: EvaluationResult | null; blocks: boolean }> {
  const event = process.stdin.isTTY ? undefined : parseSource("-", readInput("-"));
  const wasSentBack = Boolean(event?.value && parseWith(stopEventSchema, event).stop_hook_active);
  const began = Date.now();
  return withProject(options, async (project) => {
    const loaded = await loadGoverning(project);
    const candidate = await readCandidate(project, loaded.harness, {});
    // Most turns change nothing that is governed, and those leave no entry in the archive.
    const { changes } = await placeChanges(
      loaded.harness,
      project.base.snapshot,
      candidate.snapshot,
    );
    if (readByGates(changes).length === 0) return { result: null, blocks: false };
    const result = sealHoldouts(await evaluateCandidate(project, loaded, candidate, options));
    // An agent that was told, and has nothing new to show, would only be told again without end.
    const wasTold = wasSentBack && Date.parse(result.timestamp) < began;
    return { result, blocks: result.verdict === "REJECT" && !wasTold };
  });
}
