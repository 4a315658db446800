// The fold's state on disk, so that a command reads a few small files and not the whole log.
// It is disposable: whenever it disagrees with the log or with itself, it is built again.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { sha256 } from "../../platform/digest.js";
import { attempt } from "../../platform/files.js";
import { parseJson } from "../../platform/json.js";
import { VERSION } from "../../version.js";
import type { Store } from "../state.js";

const markerSchema = z.object({
  version: z.string(),
  /** The log's fingerprint when the index was last in step with it. */
  log: z.string(),
  /** The newest line that was ever reported. It shows a log that has been cut short. */
  last: z.string(),
  shards: z.record(z.string(), z.string()),
});

type Marker = z.output<typeof markerSchema>;

export class StaleIndex extends Error {}

/** A value is kept as JSON text until someone asks for it. */
type Shard = Map<string, string | { value: unknown }>;

export function readMarker(folder: string): Marker | undefined {
  return markerSchema.safeParse(
    parseJson(attempt(() => readFileSync(join(folder, "head.json"), "utf8")) ?? ""),
  ).data;
}

export class StateIndex implements Store {
  private readonly shards = new Map<string, Shard>();
  private readonly dirty = new Set<string>();

  /** `digests` is what the marker says of each shard. Without any, the index starts empty. */
  constructor(
    private readonly folder: string,
    private readonly digests: Record<string, string> = {},
  ) {}

  get(key: string): unknown {
    const shard = this.load(shardName(key));
    const found = shard.get(key);
    if (typeof found !== "string") return found?.value;
    const value: unknown = JSON.parse(found);
    shard.set(key, { value });
    return value;
  }

  set(key: string, value: unknown): void {
    const name = shardName(key);
    this.load(name).set(key, { value });
    this.dirty.add(name);
  }

  keys(idPrefix: string): string[] {
    const names = new Set([...Object.keys(this.digests), ...this.shards.keys()]);
    const wanted = [...names].filter((name) => name.startsWith(idPrefix.slice(0, 2)));
    return wanted.flatMap((name) => [...this.load(name).keys()]);
  }

  /** The marker goes last, and vouches for every shard by digest, so no write here needs a sync. */
  save(log: string, last: string): void {
    mkdirSync(join(this.folder, "index"), { recursive: true });
    for (const name of this.dirty) {
      const lines = [...this.load(name)].map(
        ([key, item]) =>
          `${JSON.stringify(key)}\t${typeof item === "string" ? item : JSON.stringify(item.value)}`,
      );
      const text = lines.join("\n");
      writeFileSync(join(this.folder, "index", name), text);
      this.digests[name] = sha256(text).slice(0, 16);
    }
    this.dirty.clear();
    const marker: Marker = { version: VERSION, log, last, shards: this.digests };
    writeFileSync(join(this.folder, "head.json.new"), JSON.stringify(marker));
    renameSync(join(this.folder, "head.json.new"), join(this.folder, "head.json"));
  }

  private load(name: string): Shard {
    let shard = this.shards.get(name);
    if (shard !== undefined) return shard;
    shard = new Map();
    if (this.digests[name] !== undefined) {
      const bytes = attempt(() => readFileSync(join(this.folder, "index", name)));
      if (bytes === undefined || !sha256(bytes).startsWith(this.digests[name]))
        throw new StaleIndex();
      for (const line of bytes.toString().split("\n")) {
        const tab = line.indexOf("\t");
        shard.set(JSON.parse(line.slice(0, tab)) as string, line.slice(tab + 1));
      }
    }
    this.shards.set(name, shard);
    return shard;
  }
}

/** Tables with one row share a small shard. Reviews go by their id, so that a prefix finds them. */
function shardName(key: string): string {
  if (key.indexOf("/") === key.length - 1) return "top";
  if (/^review\/[0-9a-f]{2}/.test(key)) return key.slice(7, 9);
  let hash = 0;
  for (let at = 0; at < key.length; at += 1) hash = (hash * 31 + key.charCodeAt(at)) % 251;
  return `k${hash}`;
}
