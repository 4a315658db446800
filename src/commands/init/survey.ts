// Finds the files, and the strings inside files, that tell an agent what to do.

import { posix } from "node:path";
import { compileMatch, isPart, isSkill, patternFor } from "../../domain/subject.js";
import { unique } from "../../platform/collections.js";
import { isRegular } from "../../platform/git/change.js";
import { compileGlobs, folderOf, foldersAround, isUnder, literal } from "../../platform/globs.js";
import { someOf } from "../../platform/words.js";
import {
  agentFileKind,
  FIXTURES_FOLDER,
  grantsPower,
  isNamedAsPrompt,
  NOT_THE_APPLICATION,
  PROMPT_TEXT,
} from "../../subjects/agent-files.js";
import { matchedParts } from "../../subjects/matching.js";
import { overridesOf } from "../../subjects/parts/overrides.js";
import { INTERPOLATED } from "../../subjects/parts/parsed.js";
import {
  formatOf,
  isLikelyPrompt,
  MAY_HOLD_PROMPT,
  nameOf,
  PROMPT_WORD,
  parseFile,
  partsIn,
} from "../../subjects/parts/part.js";
import { isPromptYaml, isPrompty } from "../../subjects/prompt/messages.js";
import type { Setup } from "./files.js";

export interface Group {
  globs: string[];
  subjects: string[];
}

export interface Survey {
  skills: Group;
  prompts: Group;
  /** Prompts that stand inside code and data files. */
  strings: Group;
  /** Files that grant an agent permissions, or that it runs. */
  core: string[];
  /** Where a new file must go to a person, even though no target matches it. */
  watched: string[];
  /** The folders of fixtures and packages that hold files named like an agent's. */
  notLoaded: string[];
  /** Tests in a format that `import` reads. */
  importable: string[];
}

const AGENT_FOLDERS = [".claude", ".cursor/rules", ".github/instructions", ".github/prompts"];
const CORE = [".claude/settings.json", ".claude/hooks/**"];
const PLACEHOLDER = /(^|\/)(\.gitkeep|\.keep|\.gitignore|__init__\.py)$/;
const IMPORTABLE =
  /(^|\/)(evals\.jsonl?|evals?\.ya?ml|(trigger[-_]?(evals?|tests?|set)|eval[-_]set|evals\/triggers?)\.(json|ya?ml)|promptfooconfig[\w.-]*\.(ya?ml|json)|evals\/.+\/(case\.yaml|prompt\.md))$/;

/** `asked` are the user's own patterns for prompts. */
export async function surveyRepository(setup: Setup, asked: readonly string[]): Promise<Survey> {
  const all = [...(await setup.snapshot.list()).keys()];
  const paths = all.filter((path) => !FIXTURES_FOLDER.test(path));
  const skills = paths.filter(isSkill);
  const skillFolders = skills.map(folderOf).filter(Boolean);
  const loose = paths.filter((path) => !skillFolders.some((folder) => isUnder(path, folder)));
  const folders = promptFolders(loose);
  const found = [
    ...loose
      .filter((path) => isInstructions(path) && !folders.some((folder) => isUnder(path, folder)))
      .map(literal),
    ...folders.map(everythingIn),
    ...asked.filter((pattern) => !isPart(pattern)),
  ];
  // With nothing to go by, the usual places are governed, for the files that are yet to come.
  const isBare = skills.length === 0 && found.length === 0;
  const prompts = promptGroup(isBare ? ["prompts/**"] : found, all, skills);
  const governed = new Set(prompts.subjects);
  const others = loose.filter((path) => !governed.has(path) && !IMPORTABLE.test(path));
  return {
    skills: {
      globs: isBare ? ["skills/*/SKILL.md"] : unique(skills.flatMap(skillGlobs)),
      subjects: skills,
    },
    prompts,
    strings: await findStrings(setup, others, asked.filter(isPart)),
    core: folders.includes(".claude") ? CORE : [],
    watched: unique(skillFolders.map(skillsHome).map(everythingIn)),
    notLoaded: unique(all.flatMap((path) => fixturesAround(path, skillFolders) ?? [])),
    importable: findTests(paths, skillFolders),
  };
}

/** Beside a file of a usual name, the other data in a skill's evals/ is what its cases read. */
function findTests(paths: readonly string[], skillFolders: readonly string[]): string[] {
  const usual = paths.filter((path) => IMPORTABLE.test(path) || isPromptYaml(path));
  const others = paths.filter((path) => {
    const [, skill] = /^(.+)\/eval(?:uation)?s\/[^/]+\.(?:jsonl?|ya?ml)$/.exec(path) ?? [];
    if (skill === undefined || !skillFolders.includes(skill)) return false;
    return !usual.some((each) => isUnder(each, folderOf(path)) && !/trigger/.test(each));
  });
  return unique([...usual, ...others]);
}

/** A text that an agent loads. The starter's tests say nothing about settings. */
function isInstructions(path: string): boolean {
  if (isPrompty(path) || isPromptYaml(path)) return true;
  // In a data file, each string is a prompt of its own.
  if (isNamedAsPrompt(path) && !formatOf(path)) return true;
  const kind = agentFileKind(path);
  return (
    kind !== undefined &&
    kind !== "another tool's rules" &&
    !grantsPower(kind) &&
    !path.endsWith(".toml")
  );
}

/** Inside a skill or a tool's own folder, even a folder named fixtures is loaded. */
function fixturesAround(path: string, skillFolders: readonly string[]): string | undefined {
  const folder = FIXTURES_FOLDER.exec(path)?.[0].slice(0, -1);
  if (folder === undefined || agentFileKind(path) === undefined) return undefined;
  const isLoaded =
    agentFileKind(`${folder}/x.md`) !== undefined ||
    skillFolders.some((skill) => isUnder(folder, skill));
  return isLoaded ? undefined : everythingIn(folder);
}

/** A skill owns its folder. One at the root owns only the folders that the specification names. */
function skillGlobs(skill: string): string[] {
  if (folderOf(skill) === "") return [skill, "references/**", "scripts/**", "assets/**"];
  return [posix.join(literal(folderOf(folderOf(skill))), "*/SKILL.md")];
}

/** A folder named skills is all about them. Any other may hold unrelated files too. */
function skillsHome(skillFolder: string): string {
  return posix.basename(folderOf(skillFolder)) === "skills" ? folderOf(skillFolder) : skillFolder;
}

function promptFolders(paths: readonly string[]): string[] {
  const named = paths
    .filter((path) => PROMPT_TEXT.test(path))
    .flatMap(
      (path) => foldersAround(path).findLast((folder) => /(^|\/)prompts$/i.test(folder)) ?? [],
    );
  const used = AGENT_FOLDERS.filter((folder) => paths.some((path) => isUnder(path, folder)));
  return unique([
    ...used,
    ...named.filter((folder) => !used.some((outer) => isUnder(folder, outer))),
  ]);
}

/** The globs, less the skills and the empty placeholders that they would take for prompts. */
function promptGroup(
  wanted: readonly string[],
  paths: readonly string[],
  skills: readonly string[],
): Group {
  const isWanted = compileGlobs(wanted).matches;
  const inner = skills
    .filter(isWanted)
    .map((skill) => (folderOf(skill) === "" ? skill : everythingIn(skillsHome(folderOf(skill)))));
  const placeholders = paths
    .filter((path) => PLACEHOLDER.test(path) && isWanted(path))
    .map(literal);
  const globs = unique([...wanted, ...[...inner, ...placeholders].map((glob) => `!${glob}`)]);
  return { globs, subjects: paths.filter(compileGlobs(globs).matches) };
}

export function everythingIn(folder: string): string {
  return posix.join(literal(folder), "**");
}

const LARGEST = 512 * 1024;

/** `paths` are the files that no target matches whole. */
async function findStrings(
  { snapshot, notes }: Setup,
  paths: string[],
  asked: string[],
): Promise<Group> {
  const [subjects, computed]: [string[], string[]] = [[], []];
  const candidates = paths.filter((path) => formatOf(path) && !NOT_THE_APPLICATION.test(path));
  for (const [path, entry] of await snapshot.list(candidates)) {
    const bytes = isRegular(entry) ? await snapshot.objects.read(entry.oid) : undefined;
    if (bytes === undefined || bytes.length > LARGEST) continue;
    if (!PROMPT_WORD.test(path) && !MAY_HOLD_PROMPT.test(bytes.toString())) continue;
    const file = await parseFile(path, bytes);
    const prompts = partsIn(file).filter((each) => isLikelyPrompt(file, each));
    // A long list of prompts is a data set.
    const isData = prompts.some(({ keys }) => keys.some((key) => /^\d\d+$/.test(key)));
    for (const part of isData ? [] : prompts) {
      const isWhole = !overridesOf(file, part).some(({ isCertain }) => isCertain);
      (isWhole ? subjects : computed).push(`${path}#${nameOf(part)}`);
    }
    for (const { keys, value } of file.definitions) {
      const isComputed = typeof value === "string" && value.endsWith(INTERPOLATED);
      if (isComputed && /prompt$|instructions$/i.test(keys.at(-1) ?? ""))
        computed.push(`${path}#${nameOf({ keys })}`);
    }
  }
  if (computed.length > 0)
    notes.push(
      `Not governed, since only running the code would give their text: ${someOf(unique(computed), 5)}. To govern one, write it as a plain string that is set once.`,
    );
  const globs = unique([...subjects.map(patternFor), ...asked]);
  const matched = await matchedParts(compileMatch(globs), snapshot);
  return { globs, subjects: matched.flatMap(({ name, part }) => (part ? name : [])) };
}
