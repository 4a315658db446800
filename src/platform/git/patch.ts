import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { badInput } from "../../errors.js";
import { asText, withLf } from "../formats/decode.js";
import { withScratch } from "../scratch.js";
import { type Entry, MODES } from "./change.js";
import { fieldsOf, git, tryGit } from "./git.js";
import { parseRawChange } from "./history.js";
import type { Repository, Revision } from "./repository.js";
import type { Snapshot } from "./snapshot.js";

export function isPatch(file: string, bytes: Buffer): boolean {
  if (/\.(ya?ml|json)$/i.test(file)) return false;
  return (
    /\.(patch|diff)$/i.test(file) ||
    /^(diff --git |@@ -\d)/m.test(asText(bytes) ?? bytes.toString("latin1"))
  );
}

/**
 * Has git apply a patch in an index and an object folder of its own, and reads the result back.
 * A patch can copy a file or guess at its lines, so git is not given the `hidden` ones. A patch
 * that needs one counts as overwriting it.
 */
export function applyPatch(
  repository: Repository,
  base: Revision,
  file: string,
  patch: Buffer,
  hidden: readonly string[] = [],
): Promise<Snapshot> {
  const { root, objects, layout } = repository;
  return withScratch(async (folder) => {
    const env = {
      GIT_INDEX_FILE: join(folder, "index"),
      GIT_OBJECT_DIRECTORY: join(folder, "objects"),
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(layout.commonDir, "objects")),
    };
    mkdirSync(env.GIT_OBJECT_DIRECTORY);
    await git(root, ["-c", "core.splitIndex=false", "read-tree", base.commit], { env });
    if (hidden.length > 0) {
      const removal = ["update-index", "--no-split-index", "--force-remove", "-z", "--stdin"];
      await git(root, removal, { env, input: hidden.join("\0") });
    }
    const complaint = await firstThatApplies(root, env, spellingsOf(patch));
    const needed = hidden.find((path) => complaint?.includes(`${path}: `));
    if (needed !== undefined) return base.snapshot.withFiles(new Map([[needed, patch]]));
    if (complaint !== null) {
      throw badInput(
        [{ file, message: `does not apply to ${base.name}: ${complaint}` }],
        `Make it again with \`git diff ${base.name}\`.`,
      );
    }
    const fields = fieldsOf(
      await git(
        root,
        ["diff-index", "-z", "--cached", "--no-renames", "--no-abbrev", base.commit],
        { env },
      ),
    );
    const edits = new Map<string, Entry | null>();
    for (let at = 0; at < fields.length; at += 2) {
      const { path, after } = parseRawChange(fields[at] ?? "", fields[at + 1] ?? "");
      if (after !== null && after.mode !== MODES.submodule)
        objects.put("blob", (await tryGit(root, ["cat-file", "blob", after.oid], { env })).stdout);
      if (after !== null || !hidden.includes(path)) edits.set(path, after);
    }
    return base.snapshot.with(edits);
  });
}

/** An editor or a shell may have saved the patch with other line endings, or in UTF-16. */
function spellingsOf(patch: Buffer): Buffer[] {
  const text = asText(patch);
  if (text === null) return [patch];
  const plain = Buffer.from(withLf(text).replace(/\n?$/, "\n"));
  return /^@@ .*\r$/m.test(text) ? [plain, Buffer.from(text)] : [Buffer.from(text), plain];
}

/** Null once one applies. Otherwise, what git said of the first. */
async function firstThatApplies(
  root: string,
  env: NodeJS.ProcessEnv,
  patches: readonly Buffer[],
): Promise<string | null> {
  let complaint: string | undefined;
  for (const input of patches) {
    const { code, stderr } = await tryGit(
      root,
      ["-c", "core.splitIndex=false", "apply", "--cached", "--whitespace=nowarn"],
      { env, input },
    );
    if (code === 0) return null;
    complaint ??= stderr.replaceAll("error: ", "").split("\n").join("; ");
  }
  return complaint ?? null;
}
