// Reads everything that a project has stored or pushed, in every form that could hold a secret.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect } from "vitest";
import { ENV, type Sandbox } from "./sandbox.js";

function unpacked(bytes: Buffer) {
  return (bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes).toString();
}

/** The archive's folder, with its journals and index. Evidence is decompressed. */
export function archiveText(project: Sandbox) {
  const ledger = project.path("archive/ledger");
  if (!existsSync(ledger)) return "";
  return readdirSync(ledger, { recursive: true, encoding: "utf8" })
    .map((name) => join(ledger, name))
    .filter((file) => statSync(file).isFile())
    .map((file) => unpacked(readFileSync(file)))
    .join("\n");
}

/** Every object of a repository, whether or not a branch reaches it. Evidence is decompressed. */
export function objectsText({ dir }: Sandbox) {
  const all = execFileSync("git", ["cat-file", "--batch-all-objects", "--batch"], {
    cwd: dir,
    env: ENV,
    maxBuffer: 1 << 28,
  });
  const texts: string[] = [];
  for (let at = 0; at < all.length; ) {
    const start = all.indexOf(10, at) + 1;
    const end = start + Number(all.toString("latin1", at, start).split(" ")[2]);
    texts.push(unpacked(all.subarray(start, end)));
    at = end + 1;
  }
  return texts.join("\n");
}

/** Fails if a text holds any 12 characters of a secret, as they are or as a format escapes them. */
export function expectNone(secrets: readonly string[], where: string, text: string) {
  const plain = text
    .replace(/&#8288;|\\/g, "")
    .replace(/&quot;/g, '"')
    .replace(/&amp;/g, "&");
  const leaked = secrets.flatMap((secret) => {
    const whole = secret.replaceAll("\\", "");
    const parts = Array.from({ length: Math.max(whole.length - 11, 1) }, (_none, at) =>
      whole.slice(at, at + 12),
    );
    const at = parts.map((part) => plain.indexOf(part)).find((found) => found !== -1);
    return at === undefined ? [] : plain.slice(Math.max(at - 80, 0), at + 80);
  });
  expect(leaked, where).toEqual([]);
}
