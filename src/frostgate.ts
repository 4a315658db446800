#!/usr/bin/env node
import { createRequire } from "node:module";
// Kept tiny, so that asking for the version loads nothing else.
import type * as Cli from "./ui/cli/main.js";
import { VERSION } from "./version.js";

if (process.argv.length === 3 && process.argv[2] === "--version")
  process.stdout.write(`${VERSION}\n`);
else void start();

async function start(): Promise<void> {
  const { requireCompiled } = await import("./platform/compile-cache.js");
  const bundle = createRequire(import.meta.url).resolve("./cli.cjs");
  await (requireCompiled(bundle, process.argv[2] ?? "") as typeof Cli).main(process.argv);
}
