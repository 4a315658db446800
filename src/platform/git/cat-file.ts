import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { HarnessError } from "../../errors.js";
import { LIMITS, mebibytes } from "../limits.js";
import { beforeReading } from "../signals.js";
import { git, spawnGit } from "./git.js";
import type { GitObject } from "./objects.js";

export type Found = GitObject & { oid: string };

interface Waiter {
  resolve(found: Found | undefined): void;
  reject(error: unknown): void;
}

/** Serves every read from one `git cat-file --batch`, since starting git costs more than a read. */
export class CatFile {
  private child: ChildProcessWithoutNullStreams | undefined;
  private waiting: Waiter[] = [];
  private served = 0;
  private header = "";
  private body: (Found & { filled: number }) | undefined;

  constructor(
    private readonly cwd: string,
    private readonly env?: NodeJS.ProcessEnv,
  ) {}

  /** `name` is an object id or a revision. */
  find(name: string): Promise<Found | undefined> {
    if (/[\n\r\0]/.test(name)) return Promise.resolve(undefined);
    this.child ??= this.start();
    const { stdin } = this.child;
    // Requests that are made together go out in one write.
    if (stdin.writableCorked === 0) {
      stdin.cork();
      process.nextTick(() => stdin.uncork());
    }
    stdin.write(`${name}\n`);
    return new Promise((resolve, reject) => this.waiting.push({ resolve, reject }));
  }

  close(): void {
    this.abandon(
      new HarnessError("INTERRUPTED", { message: "The repository was closed during a read." }),
    );
  }

  private start(): ChildProcessWithoutNullStreams {
    const child = spawnGit(this.cwd, ["cat-file", "--batch"], this.env);
    let stderr = "";
    const fail = (): void => {
      const message = `git stopped while reading the repository. ${stderr.trim()}`;
      if (this.child === child)
        this.abandon(
          new HarnessError("GIT_FAILED", {
            message,
            hint: "Check the repository with `git fsck`, and run the command again.",
          }),
        );
    };
    child.on("error", fail).on("close", fail);
    child.stderr.on("data", (chunk: Buffer) => {
      stderr += chunk.toString();
    });
    child.stdout.on("data", (chunk: Buffer) => {
      for (let at = 0; at < chunk.length && this.child === child; ) at = this.consume(chunk, at);
    });
    return child;
  }

  /** Takes in part of a header or a body, and returns where it got to. */
  private consume(chunk: Buffer, at: number): number {
    const { body } = this;
    if (body !== undefined) {
      const copied = chunk.copy(body.bytes, body.filled, at);
      body.filled += copied;
      // The newline that ends an object may arrive in the next chunk.
      if (at + copied === chunk.length) return chunk.length;
      this.body = undefined;
      beforeReading(body.bytes.length);
      this.serve({ oid: body.oid, type: body.type, bytes: body.bytes });
      return at + copied + 1;
    }
    const end = chunk.indexOf(10, at);
    this.header += chunk.toString("latin1", at, end === -1 ? undefined : end);
    if (end === -1) return chunk.length;
    const [, oid, type = "", size] = /^([0-9a-f]{40,64}) (\w+) (\d+)$/.exec(this.header) ?? [];
    this.header = "";
    if (oid === undefined) this.serve(undefined);
    else if (Number(size) > LIMITS.fileBytes) this.abandon(tooLarge(oid, Number(size)));
    else this.body = { oid, type, bytes: Buffer.allocUnsafe(Number(size)), filled: 0 };
    return end + 1;
  }

  private serve(found: Found | undefined): void {
    this.waiting[this.served++]?.resolve(found);
    if (this.served === this.waiting.length) [this.waiting, this.served] = [[], 0];
  }

  private abandon(error: HarnessError): void {
    const unserved = this.waiting.slice(this.served);
    this.child?.stdin.end();
    this.child?.stdout.destroy();
    [this.child, this.waiting, this.served, this.header, this.body] = [
      undefined,
      [],
      0,
      "",
      undefined,
    ];
    for (const { reject } of unserved) reject(error);
  }
}

/** The size of each of these objects that the repository has. None of them is read. */
export async function objectSizes(
  cwd: string,
  oids: readonly string[],
  env?: NodeJS.ProcessEnv,
): Promise<Map<string, number>> {
  if (oids.length === 0) return new Map();
  const input = `${oids.join("\n")}\n`;
  const listed = await git(cwd, ["cat-file", "--batch-check", "--buffer"], { input, env });
  const found = [...listed.matchAll(/^(\w+) blob (\d+)$/gm)];
  return new Map(found.map(([, oid = "", size]) => [oid, Number(size)]));
}

function tooLarge(oid: string, size: number): HarnessError {
  return new HarnessError("BAD_INPUT", {
    message: `A file in the repository is ${mebibytes(size)}, and the limit is ${mebibytes(LIMITS.fileBytes)}.`,
    hint: `Split or remove it. \`git log --stat --find-object=${oid}\` shows which it is.`,
  });
}
