// What someone who can write the archive's files, and holds no key, is able to do.
import { nextEntry } from "../../src/ledger/chain.js";
import type { Sandbox } from "./sandbox.js";

export const LOG = "archive/ledger/log.jsonl";

export function eventOf({ format, seq, prev, time, seal, digest, ...event }) {
  return event;
}

/** Appends a well-formed, correctly chained entry. Returns the id that it would have. */
export function forge(project: Sandbox, event: object, time = Date.now()) {
  const { line, digest } = nextEntry(project.entries().at(-1), event as never, time);
  project.edit(LOG, (text) => `${text}${line}\n`);
  return digest.slice(0, 16);
}

/** Keeps the first entries of the log, and removes what this machine remembers of the rest. */
export function cutShort(project: Sandbox, kept: number) {
  project.edit(LOG, (text) => `${text.split("\n").slice(0, kept).join("\n")}\n`);
  return project.write({ "archive/ledger/.git/frostgate/head.json": null });
}
