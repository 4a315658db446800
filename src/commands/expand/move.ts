// Drafts the move of a subject. Every pattern that watched its files goes on watching them.

import { posix } from "node:path";
import { type Move, movedPath, rootOf } from "../../domain/expansion.js";
import { isSkill, zoneOf } from "../../domain/harness.js";
import { isPart, splitName } from "../../domain/part.js";
import { withMoves } from "../../harness/edit.js";
import { isRecord } from "../../platform/digest.js";
import { MODES } from "../../platform/git/change.js";
import { splitFields, tryGit } from "../../platform/git/git.js";
import { compileGlobs, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { quote, someOf, suggest, unique } from "../../platform/words.js";
import { SCRIPT_EXTENSION } from "../../subjects/agent-files.js";
import { loadsOf } from "../../subjects/loads.js";
import { subjectsIn } from "../../subjects/matching.js";
import { pulledIn } from "../../subjects/pulled-in.js";
import {
  type Draft,
  editDefinition,
  listIn,
  refuseRequest,
  withValue,
  writtenTargets,
} from "./draft.js";

interface Moving {
  asked: Move;
  /** One for each subject. */
  moves: readonly Move[];
  /** Their files, where they are today. */
  files: readonly string[];
}

/** `from` is a subject, a skill's folder or a folder of subjects, from the repository's root. */
export async function draftMove(draft: Draft, named: Move): Promise<void> {
  const asked = {
    from: rootOf(named.from),
    to: isSkill(named.from) ? rootOf(named.to) : named.to,
  };
  const moves = await movesFor(draft, asked);
  const files = [...(await draft.base.list(moves.map(({ from }) => rootOf(from)))).keys()];
  const moving = { asked, moves, files };
  await checkDestinations(draft, moving);
  draft.moves.push(...moves);

  const follow = (holder: unknown, key: string): void => {
    if (!isRecord(holder) || holder[key] == null) return;
    const patterns = listIn(holder, key).map(String);
    const next = followed(draft, patterns, moving);
    if (next.join("\n") !== patterns.join("\n")) holder[key] = next;
  };
  const targets = writtenTargets(draft);
  for (const target of targets) follow(target, "match");
  for (const { runner } of [draft.settings, ...targets]) follow(runner, "sees");
  for (const key of ["core", "protected"]) follow(draft.settings, key);

  for (const gate of draft.harness.gates) {
    const watched = gate.when.paths ?? [];
    if (lostPaths(watched, watched, moving).length === 0) continue;
    editDefinition(draft, gate.file, "gate", (written) => {
      const paths = listIn<string>(written.when as Record<string, unknown>, "paths");
      // The old place stays watched, for whatever is put there later.
      const added = patternsFor(lostPaths(paths, paths, moving), moving);
      const wider = [...paths, ...added];
      assertNoneLost(draft, paths, wider, moving);
      return withValue(draft, written, ["when", "paths"], wider);
    });
  }
}

async function movesFor(draft: Draft, asked: Move): Promise<Move[]> {
  const { harness, base } = draft;
  const subjects = unique(
    (await Promise.all(harness.targets.map((target) => subjectsIn(harness, target, base)))).flat(),
  );
  const roots = subjects.map(rootOf);
  const moved = subjects.filter((each) => asked.from !== "" && isUnder(rootOf(each), asked.from));
  const owner = roots.find((root) => root !== "" && asked.from.startsWith(`${root}/`));
  if (owner !== undefined)
    throw refuseRequest(
      draft,
      `${asked.from} is part of the skill ${owner}. Move the whole skill, or propose this change with \`frostgate evaluate\`.`,
    );
  const inside = subjects.find(
    (name) => isPart(name) && (moved.includes(name) || splitName(name).path === asked.from),
  );
  if (inside !== undefined)
    throw refuseRequest(
      draft,
      `${inside} is a string inside a file. Put its new name in the target's \`match\` with --set, then propose the move with \`frostgate evaluate\`.`,
    );
  if (moved.length === 0)
    throw refuseRequest(
      draft,
      `the base has no subject at ${quote(asked.from)}. ${suggest(asked.from, roots)}`,
    );
  if (isUnder(asked.to, asked.from))
    throw refuseRequest(draft, `${asked.from} cannot move into itself.`);
  if (moved.some((subject) => draft.moves.some(({ from }) => from === subject)))
    throw refuseRequest(draft, `${asked.from} is moved twice.`);
  return moved.map((from) => ({ from, to: asked.to + from.slice(asked.from.length) }));
}

async function checkDestinations(draft: Draft, { moves, files }: Moving): Promise<void> {
  const { harness, base } = draft;
  const advice = "Propose that with `frostgate evaluate`.";
  for (const { from, to } of moves) {
    const root = rootOf(to);
    const overlaps = (other: Move): boolean =>
      isUnder(root, rootOf(other.to)) || isUnder(rootOf(other.to), root);
    if ((await base.entry(root)) !== undefined || draft.moves.some(overlaps))
      throw refuseRequest(draft, `${root} already exists. Give the whole new path, name included.`);
    if (isSkill(from) !== isSkill(to))
      throw refuseRequest(draft, `${from} would become a skill. ${advice}`);
    for (const folder of foldersAround(root).filter(Boolean)) {
      const entry = await base.entry(folder);
      if (entry !== undefined && entry.mode !== MODES.folder)
        throw refuseRequest(draft, `${folder} is not a folder.`);
      if ((await base.entry(posix.join(folder, "SKILL.md"))) !== undefined)
        throw refuseRequest(draft, `${root} would become part of the skill ${folder}. ${advice}`);
    }
  }
  const isFrozen = (path: string): boolean =>
    ["harness", "protected"].includes(zoneOf(harness, path));
  const captured = files.find((path) => !isFrozen(path) && isFrozen(movedPath(moves, path)));
  if (captured !== undefined)
    throw refuseRequest(
      draft,
      `${movedPath(moves, captured)} belongs to the frozen harness. Choose another place.`,
    );
}

/** Patterns that name the old place name the new one, and what else would be lost is added. */
function followed(draft: Draft, patterns: readonly string[], moving: Moving): string[] {
  const { asked, moves, files } = moving;
  const renamed = patterns.map((pattern) => {
    const [, sign = "", path = ""] = /^(!?)(?:\.?\/)*(.*)$/s.exec(pattern) ?? [];
    return isUnder(path, asked.from)
      ? sign + literal(asked.to) + path.slice(asked.from.length)
      : pattern;
  });
  const [old, now] = [compileGlobs(patterns), compileGlobs(renamed)];
  // What a pattern keeps from the runner, such as a skill's own evals, is kept from it there too.
  const exposed = files.filter(
    (path) => old.excludes(path) && !now.excludes(movedPath(moves, path)),
  );
  const next = [
    ...renamed,
    ...patternsFor(lostPaths(patterns, renamed, moving), moving),
    ...patternsFor(exposed, moving).map((pattern) => `!${pattern}`),
  ];
  assertNoneLost(draft, patterns, next, moving);
  return next;
}

function assertNoneLost(
  draft: Draft,
  before: readonly string[],
  after: readonly string[],
  moving: Moving,
): void {
  const [excluded] = lostPaths(before, after, moving);
  if (excluded === undefined) return;
  throw refuseRequest(
    draft,
    `a pattern in ${JSON.stringify(before)} rules out ${movedPath(moving.moves, excluded)}. Choose another place.`,
  );
}

/** The files that `before` matches where they are, and that `after` misses where they go. */
function lostPaths(
  before: readonly string[],
  after: readonly string[],
  { moves, files }: Moving,
): string[] {
  const [old, next] = [compileGlobs(before), compileGlobs(after)];
  return files.filter((path) => old.matches(path) && !next.matches(movedPath(moves, path)));
}

/** A skill that was matched whole is matched by its folder, so that later files are too. */
function patternsFor(lost: readonly string[], { moves, files }: Moving): string[] {
  return unique(
    moves.flatMap(({ from, to }) => {
      const own = files.filter((path) => isUnder(path, rootOf(from)));
      const missed = own.filter((path) => lost.includes(path));
      return isSkill(from) && missed.length === own.length
        ? [`${literal(rootOf(to))}/**`]
        : missed.map((path) => literal(movedPath(moves, path)));
    }),
  );
}

/** Refuses moves after which a prompt, a skill or a program would no longer find what it names. */
export async function assertNothingDangles(draft: Draft): Promise<void> {
  const { harness, base, moves } = draft;
  const moved = await withMoves(base, moves);
  const broken = await findInPrograms(draft);
  for (const { path, kind, files } of (await loadsOf(harness, base)).roots.values()) {
    const own = [...files].filter(([file, { isOwn }]) => isOwn && file !== path);
    const resources = own.map(([file]) => movedPath(moves, file));
    const after = await pulledIn(moved, movedPath(moves, path), kind, resources);
    for (const [file, { why }] of files) {
      const now = movedPath(moves, file);
      const dangling = now === file ? undefined : after.awaited.get(file);
      if (dangling || !after.files.has(now)) broken.push(`${file} is ${dangling?.why ?? why}`);
    }
  }
  if (broken.length === 0) return;
  throw refuseRequest(
    draft,
    `after the move, a reference would lead nowhere: ${someOf(unique(broken))}. Move it with \`git mv\`, correct each reference, and propose all that with \`frostgate evaluate\`.`,
  );
}

/** Source code that spells out a path which moves. */
async function findInPrograms({ project, moves }: Draft): Promise<string[]> {
  const { repository, base } = project;
  const found: string[] = [];
  for (const root of unique(moves.map(({ from }) => rootOf(from)))) {
    // The name must stand alone, or `skills/review` would be found in `skills/review-notes`.
    const pattern = `(^|[^[:alnum:]_-])${root.replace(/[.*+?^$(){}|[\]\\]/g, "\\$&")}($|[^[:alnum:]_-])`;
    const { stdout } = await tryGit(repository.root, ["grep", "-lzIE", "-e", pattern, base.commit]);
    for (const hit of splitFields(stdout.toString()).filter((each) => SCRIPT_EXTENSION.test(each)))
      found.push(`${root} is named by ${hit.slice(base.commit.length + 1)}`);
  }
  return found;
}
