// A new kind of runner is one file, and one line in the list.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, it } from "vitest";
import { draftProject, PROMPT } from "../../support/harness.js";
import { ROOT, temporary } from "../../support/sandbox.js";
import { only } from "../../support/stories.js";

const NEW_FILE = `
import * as z from "zod";
import { object } from "../../platform/formats/fields.js";
import { blobText, runnerKind } from "./runner.js";

export const shout = runnerKind({
  schema: object({ type: z.literal("shout"), suffix: z.string() }),
  traits: () => ({ reads: "prompt" }),
  create: ({ suffix }) => ({
    run: async ({ prompt }, context) => ({
      ending: "answered",
      text: (await blobText(prompt, context)).toUpperCase() + suffix,
    }),
  }),
});`;

/** The library, built from the source with that file added and listed. */
async function libraryWithShout() {
  const outfile = join(temporary(), "index.cjs");
  const resolveDir = join(ROOT, "src/measure/runners");
  const list = readFileSync(join(resolveDir, "kinds.ts"), "utf8").replace(
    "  template,\n",
    "  template,\n  shout,\n",
  );
  const setup = ({ onLoad, onResolve }) => {
    onResolve({ filter: /shout\.js$/ }, () => ({ path: join(resolveDir, "shout.ts") }));
    onLoad({ filter: /shout\.ts$/ }, () => ({ contents: NEW_FILE, loader: "ts" }));
    onLoad({ filter: /runners.kinds\.ts$/ }, () => ({
      contents: `import { shout } from "./shout.js";\n${list}`,
      loader: "ts",
    }));
  };
  await build({
    entryPoints: [join(ROOT, "src/index.ts")],
    outfile,
    bundle: true,
    platform: "node",
    mainFields: ["module", "main"],
    external: ["bullmq", "ioredis"],
    define: { FROSTGATE_VERSION: '"0.0.0"', "import.meta.url": "__filename" },
    plugins: [{ name: "shout", setup }],
  });
  return createRequire(import.meta.url)(outfile);
}

it("a new kind of runner is validated, frozen, run and replayed with no other change", async () => {
  const { evaluate, freeze, replay } = await libraryWithShout();
  const project = draftProject({
    ...only([{ id: "loud", checks: [{ must_match_regex: "BE BRIEF[^!]*!$" }] }]),
    settings: { runner: { type: "shout", suffix: "!" } },
  });
  const cwd = project.dir;
  await freeze({ cwd });
  project.commit().write({ [PROMPT]: "Be long. {{input}}\n" });
  const rejected = await evaluate({ cwd });
  project.git("checkout", PROMPT);
  project.edit(PROMPT, (text) => `${text}Use plain words.\n`);
  expect([rejected.verdict, (await evaluate({ cwd })).verdict]).toEqual(["REJECT", "ACCEPT"]);
  expect((await replay(rejected.id, { cwd })).matches).toBe(true);
});
