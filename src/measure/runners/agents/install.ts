// Puts a side's skills and instructions where an agent looks for them.
import { posix } from "node:path";
import { isSkill, SKILL_FILE } from "../../../domain/harness.js";
import { skillNameOf, type Trajectory } from "../../../domain/trajectory.js";
import { parseFrontMatter } from "../../../platform/formats/front-matter.js";
import { type Entry, MODES } from "../../../platform/git/change.js";
import type { Snapshot } from "../../../platform/git/snapshot.js";
import { folderOf, foldersAround } from "../../../platform/globs.js";
import type { Site } from "../../../platform/sandbox/site.js";
import type { Installed } from "../attempt.js";
import type { Agent } from "./agent.js";

interface Installation {
  agent: Agent;
  subject: string;
  side: Snapshot;
  skills: readonly Skill[];
}

/** `files` are the side's together with the case's. */
export async function install(
  { agent, subject, side, skills }: Installation,
  files: Snapshot,
  site: Site,
): Promise<Installed> {
  const edits = new Map<string, Entry>();
  for (const { file, name } of skills) {
    const [folder, place] = [folderOf(file), `${agent.skillsFolder}/${name}`];
    // A link keeps the skill's relative paths working. One to the root would be a loop.
    const target = Buffer.from(posix.relative(`/${agent.skillsFolder}`, `/${folder}`));
    if (folder === place) edits.delete(place);
    else if (folder === "") edits.set(place, { mode: MODES.folder, oid: side.tree });
    else edits.set(place, { mode: MODES.symlink, oid: files.objects.put("blob", target) });
  }
  // A subject that the agent never loaded would pass every case, whatever it said.
  const isLoaded = skills.some(({ file }) => file === subject) || agent.loadsItself(subject);
  const text = isLoaded ? "" : await side.text(subject);
  if (text !== "") {
    const instructions = agent.instructions(site.seen("workspace", subject), text);
    site.writeHome(instructions.file, instructions.text);
  }
  const folders = skills.map(({ file }) => folderOf(file) || file);
  return { files: await files.with(edits), hidden: [subject, ...folders, ...edits.keys()] };
}

/** A skill of one side, and the names by which an agent knows it. */
export interface Skill {
  /** The path of its SKILL.md. */
  file: string;
  /** That of its folder. A skill at the root has only its alias. */
  name: string;
  /** The `name` in its front matter. */
  alias: unknown;
}

/** The subject comes last, so that it wins a name that two skills have. */
export async function skillsIn(side: Snapshot, subject: string): Promise<Skill[]> {
  const found = new Set(await side.find([SKILL_FILE]));
  const isResource = (file: string): boolean =>
    foldersAround(folderOf(file)).some((folder) => found.has(`${folder}/${SKILL_FILE}`));
  const files = [...found].filter((file) => file !== subject && !isResource(file));
  if (isSkill(subject) && (await side.entry(subject))) files.push(subject);
  return Promise.all(
    files.map(async (file) => {
      const alias = parseFrontMatter(await side.text(file)).fields.name;
      const isUsable = typeof alias === "string" && /^\w[\w-]*$/.test(alias);
      return { file, name: skillNameOf(file) ?? (isUsable ? alias : "skill"), alias };
    }),
  );
}

/**
 * Claude Code also loads a skill that is called by its alias. Checks know a skill by one name, so
 * such a call is given that one, and keeps the other under `extra`.
 */
export function resolveAliases({ steps }: Trajectory, skills: readonly Skill[]): void {
  for (const call of steps.flatMap(({ tool_calls }) => tool_calls ?? [])) {
    const { skill: written } = call.arguments;
    if (call.function_name !== "Skill" || typeof written !== "string") continue;
    const called = written.trim().replace(/^\//, "");
    if (skills.some(({ name }) => name === called)) continue;
    const skill = skills.findLast(({ alias }) => alias === called);
    if (skill === undefined) continue;
    call.arguments = { ...call.arguments, skill: skill.name };
    call.extra = { ...call.extra, called_as: called };
  }
}
