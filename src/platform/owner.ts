// Names a process, so that another one can tell whether it is still alive. A pid alone is not
// enough: pids are reused, and mean nothing in another container.
import { randomBytes } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { systemCode } from "../errors.js";
import { sha256 } from "./digest.js";
import { attempt } from "./files.js";

const OWNER = /([0-9a-f]{8})-(\d+)-(\d+)-[0-9a-f]{8}$/;

let self: { machine: string; started: string } | undefined;

function identity(): { machine: string; started: string } {
  self ??= {
    machine: sha256(`${hostname()} ${attempt(() => readlinkSync("/proc/self/ns/pid"))}`).slice(
      0,
      8,
    ),
    started: processStatus(process.pid)?.started ?? "0",
  };
  return self;
}

/** A name that is unique, and says which process made it. */
export function ownedName(): string {
  const { machine, started } = identity();
  return `${machine}-${process.pid}-${started}-${randomBytes(4).toString("hex")}`;
}

/** Whether the process that made a name still runs. Null if that cannot be told from here. */
export function isOwnerAlive(name: string): boolean | null {
  const [, machine, pid, started] = OWNER.exec(name) ?? [];
  if (machine !== identity().machine) return null;
  const status = processStatus(Number(pid));
  if (status !== undefined) return status.started === started && status.state !== "Z";
  try {
    process.kill(Number(pid), 0);
    return true;
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

/** From /proc, so only on Linux. `terminal` is "0" for a process that has none. */
export function processStatus(
  pid: number,
): { state: string; terminal: string; started: string } | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  return (
    fields && { state: fields[0] ?? "", terminal: fields[4] ?? "", started: fields[19] ?? "0" }
  );
}
