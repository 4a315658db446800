// Puts a side's skills and instructions where an agent looks for them.
import { join, posix } from "node:path";
import { isSkill, SKILL_FILE } from "../../../domain/harness.js";
import { skillNameOf, type Trajectory } from "../../../domain/trajectory.js";
import { isRecord } from "../../../platform/digest.js";
import { parseFrontMatter } from "../../../platform/formats/front-matter.js";
import { type Entry, MODES } from "../../../platform/git/change.js";
import { Snapshot } from "../../../platform/git/snapshot.js";
import { writeWorkspace } from "../../../platform/git/workspace.js";
import { folderOf, foldersAround, isUnder } from "../../../platform/globs.js";
import { parseJson, stringsIn } from "../../../platform/json.js";
import type { Site } from "../../../platform/sandbox/site.js";
import { pluginPartKind } from "../../../subjects/agent-files.js";
import type { Installed } from "../attempt.js";
import type { Program } from "../runner.js";
import type { Agent, Plugin, Turn } from "./agent.js";

/** How the subject of one side reaches the agent. */
export interface Installation {
  agent: Agent;
  subject: string;
  side: Snapshot;
  skills: readonly Skill[];
  plugin: Plugin | undefined;
  /** The subject's text, if the agent would never look for it and is given it as instructions. */
  instructions: string;
  /** If the agent is left to load the subject or not: whether a request's text shows that it has. */
  holdsSubject?: (request: string) => boolean;
}

const TOOL_FOLDER = /(^|\/)\.(claude|codex)\//;

/** What a CLI drops from a file, or fills in: comments, inline shell and arguments. */
const NOT_SENT = /<!--.*?-->|```!.*?```|!`[^`\n]*`|\\?\$\{?[\w.]+(?:\[\d+\])?\}?|\n/s;

export async function planInstallation(
  agent: Agent,
  side: Snapshot,
  subject: string,
): Promise<Installation> {
  const [skills, plugin] = [await skillsIn(side, subject), await pluginOf(agent, side, subject)];
  const plan = { agent, subject, side, skills, plugin, instructions: "" };
  const inPlugin = posix.relative(`/${plugin?.folder ?? ""}`, `/${subject}`);
  if (skills.some(({ file }) => file === subject) || agent.ownSettings.test(inPlugin)) return plan;
  const text = await side.text(subject);
  if (!plugin && !TOOL_FOLDER.test(subject) && !agent.ownInstructions.test(subject))
    return { ...plan, instructions: text };
  const body = text.replace(/^---\r?\n.*?\n---/s, "");
  const passages = body.split(NOT_SENT).flatMap((part) => part.trim() || []);
  // Claude Code lists a command by its first line, whether or not anyone uses it.
  const listed = `${posix.parse(subject).name}: ${passages[0]?.replace(/^#+ */, "")}`;
  const holdsSubject = (request: string): boolean => {
    const rest = request.replaceAll(listed, "");
    return passages.every((passage) => rest.includes(passage));
  };
  return { ...plan, holdsSubject };
}

/** The nearest plugin around a file, if the file is one of its parts. */
async function pluginOf(agent: Agent, side: Snapshot, file: string): Promise<Plugin | undefined> {
  for (const folder of foldersAround(file)) {
    for (const name of agent.manifests) {
      const path = posix.join(folder, name);
      if ((await side.entry(path)) === undefined) continue;
      const parsed = parseJson(await side.text(path));
      const manifest = isRecord(parsed) ? parsed : {};
      const inner = posix.relative(`/${folder}`, `/${file}`);
      const named = [manifest.skills, manifest.commands, manifest.agents].flatMap(stringsIn);
      const isPart =
        /^skills\/[^/]+\/SKILL\.md$/.test(inner) ||
        pluginPartKind(inner) !== undefined ||
        named.some((each) => isUnder(inner, posix.normalize(each).replace(/\/$/, "")));
      const isUsable = typeof manifest.name === "string" && /^\w[\w-]*$/.test(manifest.name);
      return isPart ? { folder, name: isUsable ? `${manifest.name}` : "plugin" } : undefined;
    }
  }
  return undefined;
}

/** `files` are the side's together with the case's. */
export async function install(
  { agent, subject, side, skills, plugin, instructions }: Installation,
  files: Snapshot,
  site: Site,
): Promise<Installed> {
  const edits = new Map<string, Entry>();
  for (const { file, name } of skills) {
    if (plugin && (await pluginOf(agent, side, file))?.folder === plugin.folder) continue;
    const [folder, place] = [folderOf(file), `${agent.skillsFolder}/${name}`];
    // A link keeps the skill's relative paths working. One to the root would be a loop.
    const target = Buffer.from(posix.relative(`/${agent.skillsFolder}`, `/${folder}`));
    if (folder === place) edits.delete(place);
    else if (folder === "") edits.set(place, { mode: MODES.folder, oid: side.tree });
    else edits.set(place, { mode: MODES.symlink, oid: files.objects.put("blob", target) });
  }
  if (instructions !== "") {
    const { file, text } = agent.instructions(site.seen("workspace", subject), instructions);
    site.writeHome(file, text);
  }
  const hidden = [subject, ...skills.map(({ file }) => folderOf(file) || file), ...edits.keys()];
  if (plugin !== undefined) {
    const tree = plugin.folder === "" ? side.tree : (await side.entry(plugin.folder))?.oid;
    const own = Snapshot.of(side.objects, tree ?? null);
    if (agent.pluginHome) await writeWorkspace(own, join(site.home, agent.pluginHome(plugin.name)));
    hidden.push(...[...(await own.list()).keys()].map((path) => posix.join(plugin.folder, path)));
  }
  return { files: await files.with(edits), hidden };
}

/** Gives the command of each. Its own files go into HOME, so that they are no part of the work. */
export async function installServers(
  servers: Readonly<Record<string, Program>>,
  { objects }: Snapshot,
  site: Site,
): Promise<Turn["servers"]> {
  const commands = Object.entries(servers).map(async ([name, { argv, files }]) => {
    const folder = `.mcp-servers/${name}`;
    const own = await Snapshot.of(objects, null).with(new Map(Object.entries(files)));
    await writeWorkspace(own, join(site.home, folder));
    const isOwn = (word: string): boolean =>
      Object.hasOwn(files, posix.normalize(word).replace(/\/$/, ""));
    return [
      name,
      argv.map((word) => (isOwn(word) ? site.seen("home", `${folder}/${word}`) : word)),
    ];
  });
  return Object.fromEntries(await Promise.all(commands));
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
async function skillsIn(side: Snapshot, subject: string): Promise<Skill[]> {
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
    const own = called.replace(/^.*:/, "");
    if (skills.some(({ name }) => name === own)) continue;
    const skill = skills.findLast(({ alias }) => alias === own);
    if (skill === undefined) continue;
    call.arguments = { ...call.arguments, skill: called.slice(0, -own.length) + skill.name };
    call.extra = { ...call.extra, called_as: called };
  }
}
