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
import { isBlob, MODES } from "./change.js";
import type { Snapshot } from "./snapshot.js";

/** Writes a snapshot's raw blobs into a folder, and returns how many there were. */
export async function writeWorkspace(snapshot: Snapshot, root: string): Promise<number> {
  const entries = [...(await snapshot.list())].filter(([, entry]) => isBlob(entry));
  const read = (oid: string): Promise<Buffer> => snapshot.objects.read(oid);
  const files = await Promise.all(
    entries.map(async ([path, { mode, oid }]) => ({ path, mode, bytes: await read(oid) })),
  );
  for (const folder of new Set([root, ...files.map(({ path }) => dirname(join(root, path)))]))
    mkdirSync(folder, { recursive: true });
  for (const { path, mode, bytes } of files.filter((file) => file.mode !== MODES.symlink))
    writeFileSync(join(root, path), bytes, { mode: mode === MODES.executable ? 0o755 : 0o644 });
  // Links come last, so that nothing is written through one, and only if they stay inside.
  for (const { path, bytes } of files.filter(({ mode }) => mode === MODES.symlink)) {
    const [folder, written] = [posix.dirname(path), bytes.toString()];
    const target = posix.join(folder, written);
    if (written.startsWith("/") || `${target}/`.startsWith("../")) continue;
    const direct = posix.relative(`/${folder}`, `/${target}`) || ".";
    attempt(() => symlinkSync(direct, join(root, path)));
  }
  return files.length;
}

/** A file that a program left in its workspace, as text. Null if there is none that can be read. */
export function readBack(root: string, path: string): string | null {
  const bytes = attempt(() => {
    const real = realpathSync(join(root, path));
    const stats = statSync(real);
    const isFit = real.startsWith(`${root}/`) && stats.isFile() && stats.size <= LIMITS.outputBytes;
    return isFit ? readFileSync(real) : undefined;
  });
  return bytes === undefined ? null : fileText(bytes);
}

/** A file as checks see it. */
export function fileText(bytes: Buffer): string {
  return withLf(looseText(bytes));
}
