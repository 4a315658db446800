// Content travels by its git object id, so workers share no disk with the evaluator.
import type { Redis } from "ioredis";
import { MODES } from "../../platform/git/change.js";
import { type Algorithm, ObjectStore, parseTree } from "../../platform/git/objects.js";
import type { Request } from "../runners/runner.js";
import { KEEP_SECONDS, objectKey } from "./protocol.js";

/** Puts what requests name into Redis, each object once. */
export class Uploader {
  private readonly sent = new Map<string, Promise<unknown>>();

  constructor(private readonly redis: Redis) {}

  upload(request: Request, objects: ObjectStore): Promise<unknown> {
    const { prompt, workspace, fixture, files, setup, runs = {} } = request;
    const ofPrograms = [setup, ...Object.values(runs)].flatMap((each) =>
      Object.values(each?.files ?? {}),
    );
    const named = [
      ...[prompt, workspace, fixture].flatMap((oid) => oid ?? []),
      ...files.map(({ blob }) => blob),
      ...ofPrograms.map(({ oid }) => oid),
    ];
    return Promise.all(named.map((oid) => this.once(oid, objects)));
  }

  private once(oid: string, objects: ObjectStore): Promise<unknown> {
    const sending = this.sent.get(oid) ?? this.send(oid, objects);
    this.sent.set(oid, sending);
    return sending;
  }

  private async send(oid: string, objects: ObjectStore): Promise<unknown> {
    const { type, bytes } = await objects.get(oid);
    const isThere = (await this.redis.expire(objectKey(oid), KEEP_SECONDS)) === 1;
    if (!isThere)
      await this.redis.set(
        objectKey(oid),
        Buffer.concat([Buffer.from(`${type} `), bytes]),
        "EX",
        KEEP_SECONDS,
      );
    const children = type === "tree" ? [...parseTree(bytes, objects.algorithm).values()] : [];
    return Promise.all(
      children
        .filter(({ mode }) => mode !== MODES.submodule)
        .map((child) => this.once(child.oid, objects)),
    );
  }
}

/** Reads objects from Redis. The store checks each against its id. */
export function downloads(redis: Redis, algorithm: Algorithm): ObjectStore {
  return new ObjectStore(algorithm, async (oid) => {
    const stored = await redis.getBuffer(objectKey(oid));
    const space = stored?.indexOf(32) ?? 0;
    return stored === null
      ? undefined
      : { type: stored.toString("latin1", 0, space), bytes: stored.subarray(space + 1) };
  });
}
