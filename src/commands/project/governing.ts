import type { Loaded } from "../../domain/loaded.js";
import { lockCommits } from "../../harness/frozen.js";
import { compileGlobs, literal } from "../../platform/globs.js";
import { agentFileKind, FIXTURES_FOLDER, unknownPlace } from "../../subjects/agent-files/table.js";
import { loadFrozen } from "./harness.js";
import type { Project } from "./project.js";

/**
 * The base's harness, as it governs a change. Nobody chose the folders that `init` put under
 * `not_loaded`, so each stands for the files that it held when the harness was first frozen.
 */
export async function loadGoverning({ base, dir, lock, repository }: Project): Promise<Loaded> {
  const loaded = await loadFrozen(base.snapshot, dir, lock);
  const { settings, settingsFile } = loaded.harness;
  const found = settings.not_loaded.filter(
    (glob) => `${FIXTURES_FOLDER.exec(glob)?.[0]}**` === glob,
  );
  if (found.length === 0) return loaded;
  const [first = base.commit] = await lockCommits(repository, base.commit, dir);
  const then = await repository.snapshotOf(first);
  const written = (await then.text(settingsFile)) ?? "";
  const drafted = found.filter((glob) => written.includes(glob));
  const { roots, matches } = compileGlobs(drafted);
  const held = [...(await then.list(roots)).keys()].filter(
    (path) => matches(path) && (agentFileKind(path) ?? unknownPlace(path)) !== undefined,
  );
  const not_loaded = [
    ...settings.not_loaded.filter((glob) => !drafted.includes(glob)),
    ...held.map(literal),
  ];
  return { ...loaded, harness: { ...loaded.harness, settings: { ...settings, not_loaded } } };
}
