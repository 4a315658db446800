// Finds a test's own processes inside a sandbox, where their ids mean nothing outside.
import { randomInt } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { attempt } from "../../src/platform/files.js";

/** A command that waits, and that no other process is running. */
export function uniqueSleep() {
  return `sleep 300.${randomInt(1e9)}`;
}

export function processesWith(command: string) {
  const wanted = `${command.replaceAll(" ", "\0")}\0`;
  return readdirSync("/proc").filter(
    (pid) => attempt(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) === wanted,
  );
}
