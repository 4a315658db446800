// Writes schemas/ and docs/reference.md from the formats that Frostgate itself reads with. Given a
// folder, writes both under that.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const outfile = fileURLToPath(new URL("../node_modules/.cache/json-schemas.mjs", import.meta.url));
await build({
  stdin: {
    contents: 'export * from "./json-schemas.js"; export * from "./reference.js";',
    resolveDir: fileURLToPath(new URL(".", import.meta.url)),
  },
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
  outfile,
});
const { jsonSchemas, reference } = await import(outfile);

const [schemas, root] = [jsonSchemas(), process.argv[2] ?? "."];
for (const folder of ["schemas", "docs"]) mkdirSync(join(root, folder), { recursive: true });
for (const [name, schema] of Object.entries(schemas))
  writeFileSync(join(root, `schemas/${name}.schema.json`), `${JSON.stringify(schema, null, 2)}\n`);
writeFileSync(join(root, "docs/reference.md"), reference(schemas));
