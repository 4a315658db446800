// Puts a side's skills and instructions where an agent looks for them.
import { join, posix } from "node:path";
import { isSkill, SKILL_FILE } from "../../../domain/subject.js";
import { skillNameOf, type Trajectory } from "../../../domain/trajectory.js";
import { parseFrontMatter } from "../../../platform/formats/front-matter.js";
import { type Entry, MODES } from "../../../platform/git/change.js";
import type { ObjectStore } from "../../../platform/git/objects.js";
import { Snapshot } from "../../../platform/git/snapshot.js";
import { folderOf, foldersAround, isUnder } from "../../../platform/globs.js";
import { isRecord, parseJson, stringsIn } from "../../../platform/json.js";
import type { Site } from "../../../platform/sandbox/site.js";
import { writeWorkspace } from "../../../platform/sandbox/workspace.js";
import { pluginPartKind } from "../../../subjects/agent-files.js";
import { type Attempt, writeProgram } from "../attempt.js";
import type { Request } from "../runner.js";
import type { Agent, Turn } from "./clis.js";

/** How the subject of one side reaches the agent. */
export interface Installation extends Pick<Attempt, "install">, Pick<Turn, "plugin"> {
  skills: readonly Skill[];
  /** The subject's name, if it is a skill. */
  skill: string | undefined;
  /** If the agent is left to load the subject or not: whether a request's text shows that it has. */
  holdsSubject: ((request: string) => boolean) | undefined;
  installServers(site: Site): Promise<Turn["servers"]>;
}

const TOOL_FOLDER = /(^|\/)\.(claude|codex)\//;

/** What a CLI drops from a file, or fills in: comments, inline shell and arguments. */
const NOT_SENT = /<!--.*?-->|```!.*?```|!`[^`\n]*`|\\?\$\{?[\w.]+(?:\[\d+\])?\}?|\n/s;

export async function planInstallation(
  agent: Agent,
  { subject, workspace, servers = {} }: Request,
  objects: ObjectStore,
): Promise<Installation> {
  const side = Snapshot.of(objects, workspace);
  const [skills, plugin] = [await skillsIn(side, subject), await pluginOf(agent, side, subject)];
  const skill = skills.find(({ file }) => file === subject)?.name;
  const inPlugin = posix.relative(`/${plugin?.folder ?? ""}`, `/${subject}`);
  const isText = skill === undefined && !agent.ownSettings.test(inPlugin);
  const text = isText ? await side.text(subject) : "";
  // Any other text is one that the agent would never look for, so it is given it as instructions.
  const isFound = plugin || TOOL_FOLDER.test(subject) || agent.ownInstructions.test(subject);

  const install: Attempt["install"] = async (files, site) => {
    const edits = new Map<string, Entry>();
    for (const { file, name } of skills) {
      if (plugin && (await pluginOf(agent, side, file))?.folder === plugin.folder) continue;
      const [folder, place] = [folderOf(file), `${agent.skillsFolder}/${name}`];
      // A link keeps the skill's relative paths working. One to the root would be a loop.
      const target = Buffer.from(posix.relative(`/${agent.skillsFolder}`, `/${folder}`));
      if (folder === place) edits.delete(place);
      else if (folder === "") edits.set(place, { mode: MODES.folder, oid: side.tree });
      else edits.set(place, { mode: MODES.symlink, oid: objects.put("blob", target) });
    }
    if (text !== "" && !isFound) {
      const instructions = agent.instructions(site.seen("workspace", subject), text);
      site.writeHome(instructions.file, instructions.text);
    }
    const hidden = [subject, ...skills.map(({ file }) => folderOf(file) || file), ...edits.keys()];
    if (plugin !== undefined) {
      const tree = plugin.folder === "" ? side.tree : (await side.entry(plugin.folder))?.oid;
      const own = Snapshot.of(objects, tree ?? null);
      if (agent.pluginHome)
        await writeWorkspace(own, join(site.home, agent.pluginHome(plugin.name)));
      hidden.push(...[...(await own.list()).keys()].map((path) => posix.join(plugin.folder, path)));
    }
    return { files: await files.with(edits), hidden };
  };

  // A server's own files go into HOME, so that they are no part of the work.
  const installServers = (site: Site): Promise<Turn["servers"]> =>
    Promise.all(
      Object.entries(servers).map(async ([name, program]) => {
        await writeProgram(program, objects, join(site.home, ".mcp-servers", name));
        const [command, ...args] = program.argv.map((word) =>
          Object.hasOwn(program.files, posix.normalize(word).replace(/\/$/, ""))
            ? site.seen("home", `.mcp-servers/${name}/${word}`)
            : word,
        );
        return { name, command, args };
      }),
    );

  const holdsSubject = isText && isFound ? textFinder(subject, text) : undefined;
  return { skills, skill, plugin, holdsSubject, install, installServers };
}

function textFinder(subject: string, text: string): (request: string) => boolean {
  const body = text.replace(/^---\r?\n.*?\n---/s, "");
  const passages = body.split(NOT_SENT).flatMap((part) => part.trim() || []);
  // Claude Code lists a command by its first line, whether or not anyone uses it.
  const listed = `${posix.parse(subject).name}: ${passages[0]?.replace(/^#+ */, "")}`;
  return (request) => {
    const rest = request.replaceAll(listed, "");
    return passages.every((passage) => rest.includes(passage));
  };
}

/** The nearest plugin around a file, if the file is one of its parts. */
async function pluginOf(agent: Agent, side: Snapshot, file: string): Promise<Turn["plugin"]> {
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
      return isPart ? { folder, name: usableName(manifest.name) ?? "plugin" } : undefined;
    }
  }
  return undefined;
}

function usableName(name: unknown): string | undefined {
  return typeof name === "string" && /^\w[\w-]*$/.test(name) ? name : undefined;
}

/** A skill of one side, and the names by which an agent knows it. */
interface Skill {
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
      return { file, name: skillNameOf(file) ?? usableName(alias) ?? "skill", alias };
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
