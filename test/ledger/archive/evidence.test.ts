import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { Packer } from "../../../src/ledger/archive/evidence.js";

it("packs any mix of small and large writes in order, while it reuses its buffers", async () => {
  const sizes = [0, 10, 300_000, 300_000, 1_100_000, 5, 340_000, 340_000, 340_000, 340_000, 1];
  const parts = [...sizes, ...sizes].map((size, at) => String.fromCharCode(97 + at).repeat(size));
  const packer = new Packer();
  for (const [at, part] of parts.entries()) {
    packer.write(at % 2 ? part : Buffer.from(part));
    if (at % 3 === 0) await sleep(5);
  }
  const unpacked = async (each: Packer) => String(gunzipSync(Buffer.concat(await each.finish())));
  expect((await unpacked(packer)) === parts.join("")).toBe(true);
  expect(await unpacked(new Packer())).toBe("");
});
