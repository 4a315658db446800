// Writing thousands of files takes far longer than seeing that nobody has touched them, so a large
// workspace that one attempt left as it was goes to the next attempt with the same files.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, renameSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { attempt } from "../files.js";
import type { Snapshot } from "../git/snapshot.js";
import { writeWorkspace } from "../git/workspace.js";
import { createScratch, removeScratch } from "../scratch.js";

interface Spare {
  tree: string;
  scratch: string;
  stamp: string;
}

const FEWEST_FILES = 200;
const MOST_SPARES = 8;

/** Oldest first. */
const spares: Spare[] = [];

/** Puts a snapshot's files in a new folder. Call the result when nothing runs there any more. */
export async function borrowWorkspace(snapshot: Snapshot, root: string): Promise<() => void> {
  const { tree } = snapshot;
  const stamp = takeSpare(tree, root) ?? (await writeStamped(snapshot, root));
  return () => {
    if (stamp === undefined || attempt(() => readStamp(root).stamp) !== stamp) return;
    const scratch = createScratch();
    renameSync(root, join(scratch, "work"));
    if (!process.listeners("exit").includes(removeSpares)) process.on("exit", removeSpares);
    spares.push({ tree, scratch, stamp });
    for (const old of spares.splice(0, spares.length - MOST_SPARES)) removeScratch(old.scratch);
  };
}

function takeSpare(tree: string, root: string): string | undefined {
  const at = spares.findLastIndex((spare) => spare.tree === tree);
  const [spare] = at === -1 ? [] : spares.splice(at, 1);
  if (spare === undefined) return undefined;
  // A worker can keep one for days, while the system clears out old temporary files.
  const isWhole = attempt(() => readStamp(join(spare.scratch, "work")).stamp) === spare.stamp;
  if (isWhole) renameSync(join(spare.scratch, "work"), root);
  removeScratch(spare.scratch);
  return isWhole ? spare.stamp : undefined;
}

async function writeStamped(snapshot: Snapshot, root: string): Promise<string | undefined> {
  if ((await writeWorkspace(snapshot, root)) < FEWEST_FILES) return undefined;
  const { stamp, newest } = readStamp(root);
  // A change would not show if it came within the same tick of the file system's clock.
  utimesSync(root, new Date(), new Date());
  return lstatSync(root).ctimeMs > newest ? stamp : undefined;
}

/** Any change to a file moves its ctime, which no program can set back. */
function readStamp(root: string): { stamp: string; newest: number } {
  const hash = createHash("sha256").update(`${lstatSync(root).mode}`);
  let newest = 0;
  const walk = (folder: string): void => {
    for (const name of readdirSync(folder)) {
      const stats = lstatSync(`${folder}/${name}`);
      hash.update(`/${name}/${stats.ino} ${stats.ctimeMs}`);
      newest = Math.max(newest, stats.ctimeMs);
      if (stats.isDirectory()) walk(`${folder}/${name}`);
    }
  };
  walk(root);
  return { stamp: hash.digest("hex"), newest };
}

function removeSpares(): void {
  for (const { scratch } of spares.splice(0)) removeScratch(scratch);
}
