// Content travels by its git object id, so workers share no disk with the evaluator.
import { MODES } from "../../platform/git/change.js";
import { type Algorithm, ObjectStore, parseTree } from "../../platform/git/objects.js";
import { seal, unseal } from "../../platform/seal.js";
import type { Request } from "../runners/runner.js";
import type { Connection } from "./connection.js";
import { KEEP_SECONDS, objectKey } from "./protocol.js";

/** Puts what requests name into Redis, each object once. */
export class Uploader {
  private readonly sent = new Map<string, Promise<unknown>>();

  constructor(private readonly connection: Connection) {}

  upload(request: Request, objects: ObjectStore): Promise<unknown> {
    const { prompt, workspace, fixture, files, setup, servers = {}, runs = {} } = request;
    const ofPrograms = [setup, ...Object.values(servers), ...Object.values(runs)].flatMap((each) =>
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
    const { redis, key } = this.connection;
    const name = objectKey(key, oid);
    if ((await redis.expire(name, KEEP_SECONDS)) === 0)
      await redis.set(
        name,
        seal(key, Buffer.concat([Buffer.from(`${type} `), bytes])),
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
export function downloads({ redis, key }: Connection, algorithm: Algorithm): ObjectStore {
  return new ObjectStore(algorithm, async (oid) => {
    const sealed = await redis.getBuffer(objectKey(key, oid));
    const stored = sealed === null ? undefined : unseal(key, sealed);
    // What someone else put in its place must go, or it would never be sent again.
    if (stored === undefined) return void (await redis.unlink(objectKey(key, oid)));
    const space = stored.indexOf(" ");
    return { type: stored.toString("latin1", 0, space), bytes: stored.subarray(space + 1) };
  });
}
