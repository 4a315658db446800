import {
  mkdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, posix } from "node:path";
import { attempt } from "../files.js";
import { looseText, withLf } from "../formats/decode.js";
import { LIMITS } from "../limits.js";
import { isRegular, MODES } from "./change.js";
import type { Snapshot } from "./snapshot.js";

/** Writes a snapshot's raw blobs into a folder, and returns how many there were. */
export async function writeWorkspace(snapshot: Snapshot, root: string): Promise<number> {
  const entries = [...(await snapshot.list())].filter(([, { mode }]) => mode !== MODES.submodule);
  const files = await Promise.all(
    entries.map(async ([path, entry]) => ({
      path,
      entry,
      bytes: await snapshot.objects.read(entry.oid),
    })),
  );
  for (const folder of new Set([root, ...files.map(({ path }) => dirname(join(root, path)))]))
    mkdirSync(folder, { recursive: true });
  for (const { path, entry, bytes } of files.filter((file) => isRegular(file.entry))) {
    writeFileSync(join(root, path), bytes, {
      mode: entry.mode === MODES.executable ? 0o755 : 0o644,
    });
  }
  // Links come last, so that nothing is written through one, and only if they stay inside.
  for (const { path, bytes } of files.filter(({ entry }) => entry.mode === MODES.symlink)) {
    const target = linkTarget(path, bytes);
    if (target !== null)
      attempt(() =>
        symlinkSync(
          posix.relative(`/${posix.dirname(path)}`, `/${target}`) || ".",
          join(root, path),
        ),
      );
  }
  return files.length;
}

/** The repository path that a symbolic link points to. Null if it leaves the repository. */
function linkTarget(path: string, content: Buffer): string | null {
  const written = content.toString();
  const target = posix.join(posix.dirname(path), written).replace(/\/$/, "");
  return written.startsWith("/") || target === ".." || target.startsWith("../") ? null : target;
}

/** A file that a program left in its workspace, as text. Null if there is none that can be read. */
export function readBack(root: string, path: string): string | null {
  const bytes = attempt(() => {
    const real = realpathSync(join(root, path));
    const stats = statSync(real);
    return real.startsWith(`${root}/`) && stats.isFile() && stats.size <= LIMITS.outputBytes
      ? readFileSync(real)
      : undefined;
  });
  return bytes === undefined ? null : fileText(bytes);
}

/** A file as checks see it. */
export function fileText(bytes: Buffer): string {
  return withLf(looseText(bytes));
}
