// Reads and repairs a workspace that an untrusted program has worked in. No link is followed.
import { lstatSync, readdirSync, readFileSync, readlinkSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { byCodeUnit, sha256 } from "../digest.js";
import { attempt } from "../files.js";
import { asText } from "../formats/decode.js";
import { LIMITS } from "../limits.js";

interface Change {
  path: string;
  status: "added" | "modified" | "deleted";
  text?: string | undefined;
  digest?: string | undefined;
}

/** Notes what a workspace holds. The function that it returns lists what has changed since. */
export function watchChanges(root: string): () => Change[] {
  const before = new Map([...filesIn(root)].map((file) => [file.path, fingerprint(root, file)]));
  return () => {
    const after = new Map([...filesIn(root)].map((file) => [file.path, file]));
    const changes: Change[] = [];
    for (const path of before.keys())
      if (!after.has(path)) changes.push({ path, status: "deleted" });
    for (const [path, file] of after) {
      if (!before.has(path)) changes.push({ path, status: "added" });
      else if (before.get(path) !== fingerprint(root, file))
        changes.push({ path, status: "modified" });
    }
    // Packages that were installed or built can be thousands of files, and lie deep.
    const depth = ({ path }: Change): number => path.split("/").length;
    return changes
      .sort((a, b) => depth(a) - depth(b) || byCodeUnit(a.path, b.path))
      .slice(0, LIMITS.changedFiles)
      .map((change) => {
        const file = after.get(change.path);
        const bytes = file && readContent(root, file);
        if (bytes === undefined) return change;
        const text = asText(bytes)?.slice(0, LIMITS.changedText);
        const isWhole = text !== undefined && text.length < LIMITS.changedText;
        return {
          ...change,
          ...(text !== undefined && { text }),
          ...(!isWhole && { digest: sha256(bytes) }),
        };
      });
  };
}

/** Removes what is at a path, and any file or link that stands where a folder above it should. */
export function clearPath(root: string, path: string): void {
  let at = root;
  for (const name of path.split("/")) {
    at = join(at, name);
    if (!lstatSync(at, { throwIfNoEntry: false })?.isDirectory()) break;
  }
  rmSync(at, { recursive: true, force: true });
}

interface Found {
  path: string;
  stats: Stats;
}

function* filesIn(root: string, folder: string = ""): Generator<Found> {
  for (const name of attempt(() => readdirSync(join(root, folder))) ?? []) {
    const path = join(folder, name);
    const stats = name === ".git" ? undefined : attempt(() => lstatSync(join(root, path)));
    if (stats?.isDirectory()) yield* filesIn(root, path);
    else if (stats !== undefined) yield { path, stats };
  }
}

function readContent(root: string, { path, stats }: Found): Buffer | undefined {
  const isReadable = stats.isFile() && stats.size <= LIMITS.outputBytes;
  return isReadable ? attempt(() => readFileSync(join(root, path))) : undefined;
}

function fingerprint(root: string, file: Found): string {
  const { path, stats } = file;
  if (stats.isSymbolicLink()) return `link ${attempt(() => readlinkSync(join(root, path)))}`;
  const bytes = readContent(root, file);
  return `${stats.mode} ${bytes === undefined ? `${stats.size} ${stats.mtimeMs}` : sha256(bytes)}`;
}
