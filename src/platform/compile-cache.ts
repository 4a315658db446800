// Compiling the bundle takes a third of a small evaluation, and Node 20 has no compile cache of its
// own. So V8's compiled code is kept beside the bundle, where only those who could edit the bundle
// can edit it. Where that folder cannot be written, the command only starts more slowly.

import { existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import Module, { createRequire } from "node:module";
import { dirname } from "node:path";
import { cachedDataVersionTag } from "node:v8";
import { Script } from "node:vm";

/** Loads CommonJS in ASCII. V8 compiles functions when used, so each new `use` adds to the cache. */
export function requireCompiled(file: string, use: string): unknown {
  const cacheFile = `${file}.cache`;
  const { size, ino, ctimeMs } = statSync(file);
  const key = [process.version, process.arch, size, ino, ctimeMs].join(":");
  const { uses, cachedData } = readCache(cacheFile, key);
  const script = new Script(Module.wrap(readFileSync(file, "latin1")), {
    filename: file,
    cachedData,
  });

  const name = /^[a-z]{1,20}$/.test(use) ? use : "other";
  const known = script.cachedDataRejected ? [] : uses;
  if (!known.includes(name)) {
    const flags = cachedDataVersionTag();
    process.on("exit", () => {
      // Code that is saved after a V8 flag was changed would be refused on the next start.
      if (cachedDataVersionTag() === flags)
        writeCache(cacheFile, [key, ...known, name].join(" "), script);
    });
  }
  const loaded = { exports: {} };
  script.runInThisContext()(loaded.exports, createRequire(file), loaded, file, dirname(file));
  // Loading is most of the cost, and the run to come may not get to save anything.
  if (known.length === 0) writeCache(cacheFile, `${key} load`, script);
  return loaded.exports;
}

/** The file is a line with the key and the uses, and then the code. */
function readCache(file: string, key: string): { uses: string[]; cachedData?: Buffer } {
  try {
    const bytes = readFileSync(file);
    const end = bytes.indexOf("\n");
    const [storedKey, ...uses] = bytes.toString("latin1", 0, end).split(" ");
    if (storedKey === key) return { uses, cachedData: bytes.subarray(end + 1) };
  } catch {
    // There is none yet.
  }
  return { uses: [] };
}

function writeCache(file: string, header: string, script: Script): void {
  const draft = `${file}.${Math.random().toString(36).slice(2)}`;
  try {
    const bytes = Buffer.concat([Buffer.from(`${header}\n`), script.createCachedData()]);
    // V8 does not check the code for damage, so it is on disk before it gets its name.
    writeFileSync(draft, bytes, { flush: true });
    renameSync(draft, file);
  } catch {
    if (existsSync(draft)) rmSync(draft);
  }
}
