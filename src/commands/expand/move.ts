// Drafts the move of a subject. Every pattern that watched its files goes on watching them.

import { realpathSync } from "node:fs";
import { posix, relative, resolve } from "node:path";
import { isPart, isSkill, type Move, movedPath, rootOf, splitName } from "../../domain/subject.js";
import { withMoves } from "../../harness/edit.js";
import { cwdOf } from "../../measure/options.js";
import { unique } from "../../platform/collections.js";
import { regexText } from "../../platform/escape.js";
import { MODES } from "../../platform/git/change.js";
import { splitFields, tryGit } from "../../platform/git/git.js";
import { below, compileGlobs, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { isRecord } from "../../platform/json.js";
import { quote, someOf, suggest } from "../../platform/words.js";
import { SOURCE_CODE } from "../../subjects/agent-files.js";
import { loadsOf } from "../../subjects/loads.js";
import { subjectsIn } from "../../subjects/matching.js";
import { formatOf } from "../../subjects/parts/part.js";
import { isFrozenPath } from "../../subjects/placed.js";
import { pulledIn } from "../../subjects/pulled-in.js";
import { type Draft, listIn, type Written } from "./draft.js";

interface Moving {
  asked: Move;
  /** One for each subject. */
  moves: readonly Move[];
  /** Their files, where they are today. */
  files: readonly string[];
}

/** Each old path is a subject, a skill's folder or a folder of subjects, from the current folder. */
export async function draftMoves(
  draft: Draft,
  paths: Readonly<Record<string, string>>,
): Promise<void> {
  const { repository, options } = draft.project;
  const inRepository = (path: string): string => {
    const inner = relative(repository.root, resolve(realpathSync(cwdOf(options)), path));
    if (inner !== "" && !isUnder(inner, "..")) return inner;
    throw draft.refusal(`${quote(path)} is not a path inside the repository.`);
  };
  for (const [from = "", to = ""] of Object.entries(paths).map((pair) => pair.map(inRepository)))
    await draftMove(draft, { from: rootOf(from), to: isSkill(from) ? rootOf(to) : to });
  if (draft.moves.length > 0) await assertNothingDangles(draft);
}

async function draftMove(draft: Draft, asked: Move): Promise<void> {
  const moves = await movesFor(draft, asked);
  const files = [...(await draft.base.list(moves.map(({ from }) => rootOf(from)))).keys()];
  const moving = { asked, moves, files };
  await checkDestinations(draft, moving);
  draft.moves.push(...moves);

  const follow = (holder: unknown, key: string): void => {
    if (!isRecord(holder) || holder[key] == null) return;
    const patterns = listIn<unknown>(holder, key).map(String);
    const next = widened(draft, patterns, renamed(patterns, moving), moving);
    if (next.join("\n") !== patterns.join("\n")) holder[key] = next;
  };
  const targets = listIn(draft.settings, "targets");
  for (const target of targets) follow(target, "match");
  for (const { runner } of [draft.settings, ...targets]) follow(runner, "sees");
  for (const key of ["core", "protected"]) follow(draft.settings, key);

  for (const { file, when } of draft.harness.gates) {
    if (lostPaths(when.paths ?? [], when.paths ?? [], moving).length === 0) continue;
    draft.edit(file, "gate", (written) => {
      const when = written.when as Written;
      // The old place stays watched, for whatever is put there later.
      const paths = listIn<string>(when, "paths");
      return { ...written, when: { ...when, paths: widened(draft, paths, paths, moving) } };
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
    throw draft.refusal(
      `${asked.from} is part of the skill ${owner}. Move the whole skill, or propose this change with \`frostgate evaluate\`.`,
    );
  const inside = subjects.find(
    (name) => isPart(name) && (moved.includes(name) || splitName(name).path === asked.from),
  );
  if (inside !== undefined)
    throw draft.refusal(
      `${inside} is a string inside a file. Put its new name in the target's \`match\` with --set, then propose the move with \`frostgate evaluate\`.`,
    );
  if (moved.length === 0)
    throw draft.refusal(
      `the base has no subject at ${quote(asked.from)}. ${suggest(asked.from, roots)}`,
    );
  if (isUnder(asked.to, asked.from)) throw draft.refusal(`${asked.from} cannot move into itself.`);
  if (moved.some((subject) => draft.moves.some(({ from }) => from === subject)))
    throw draft.refusal(`${asked.from} is moved twice.`);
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
      throw draft.refusal(`${root} already exists. Give the whole new path, name included.`);
    if (isSkill(from) !== isSkill(to))
      throw draft.refusal(`${from} would become a skill. ${advice}`);
    for (const folder of foldersAround(root).filter(Boolean)) {
      const entry = await base.entry(folder);
      if (entry !== undefined && entry.mode !== MODES.folder)
        throw draft.refusal(`${folder} is not a folder.`);
      if ((await base.entry(posix.join(folder, "SKILL.md"))) !== undefined)
        throw draft.refusal(`${root} would become part of the skill ${folder}. ${advice}`);
    }
  }
  const isFrozen = (path: string): boolean => isFrozenPath(harness, path);
  for (const path of files.filter((each) => !isFrozen(each)).map((each) => movedPath(moves, each)))
    if (isFrozen(path))
      throw draft.refusal(`${path} belongs to the frozen harness. Choose another place.`);
}

/** Patterns that name the old place name the new one. */
function renamed(patterns: readonly string[], moving: Moving): string[] {
  const { asked, moves, files } = moving;
  const next = patterns.map((pattern) => {
    const [, sign = "", path = ""] = /^(!?)(?:\.?\/)*(.*)$/s.exec(pattern) ?? [];
    const rest = path.slice(asked.from.length);
    return isUnder(path, asked.from) ? sign + literal(asked.to) + rest : pattern;
  });
  const [old, now] = [compileGlobs(patterns), compileGlobs(next)];
  // What a pattern keeps from the runner, such as a skill's own evals, is kept from it there too.
  const exposed = files.filter(
    (path) => old.excludes(path) && !now.excludes(movedPath(moves, path)),
  );
  return [...next, ...patternsFor(exposed, moving).map((pattern) => `!${pattern}`)];
}

/** `after`, with whatever else it takes to go on matching the files that `before` matched. */
function widened(draft: Draft, before: string[], after: string[], moving: Moving): string[] {
  const next = [...after, ...patternsFor(lostPaths(before, after, moving), moving)];
  const [excluded] = lostPaths(before, next, moving);
  if (excluded === undefined) return next;
  throw draft.refusal(
    `a pattern in ${JSON.stringify(before)} rules out ${movedPath(moving.moves, excluded)}. Choose another place.`,
  );
}

/** The files that `before` matches where they are, and that `after` misses where they go. */
function lostPaths(before: string[], after: string[], { moves, files }: Moving): string[] {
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
async function assertNothingDangles(draft: Draft): Promise<void> {
  const { harness, base, moves } = draft;
  const moved = await withMoves(base, moves);
  const broken = await findInPrograms(draft);
  for (const { path, kind, files } of (await loadsOf(harness, base)).roots.values()) {
    if (isPart(path)) {
      for (const [file, { why }] of files)
        if (movedPath(moves, file) !== file) broken.push(`${file} is ${why}`);
      continue;
    }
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
  throw draft.refusal(
    `after the move, a reference would lead nowhere: ${someOf(unique(broken))}. Move it with \`git mv\`, correct each reference, and propose all that with \`frostgate evaluate\`.`,
  );
}

/** Source code and settings that spell out a path which moves, or the end of a file's path. */
async function findInPrograms({ project, harness, moves }: Draft): Promise<string[]> {
  const { repository, base } = project;
  const found: string[] = [];
  for (const root of unique(moves.map(({ from }) => rootOf(from)))) {
    // The name must stand alone, or `skills/review` would be found in `skills/review-notes`.
    const starts = [`(^|[^[:alnum:]_-])${regexText(root)}`];
    for (const folder of posix.extname(root) ? foldersAround(root) : [])
      starts.push(`["'\`}][./]*${regexText(below(folder, root))}`);
    const pattern = `(${starts.join("|")})($|[^[:alnum:]_-])`;
    const { stdout } = await tryGit(repository.root, ["grep", "-lzIE", "-e", pattern, base.commit]);
    for (const hit of splitFields(stdout.toString())) {
      const path = hit.slice(base.commit.length + 1);
      const isSettings = formatOf(path) && !isFrozenPath(harness, path) && !isUnder(path, root);
      if (SOURCE_CODE.test(path) || isSettings) found.push(`${root} is named by ${path}`);
    }
  }
  return found;
}
