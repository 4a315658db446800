// Bundles the command and the library. Loading hundreds of small modules would cost more than a
// small evaluation does, and installing every package whole would take twice the disk.
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));

/** Optional peers of BullMQ. */
const external = ["bullmq-otel", "msgpackr-extract", "pg", "redis"];

/** Large and seldom needed, so the command reads them from files of their own. */
const SEPARATE = ["bullmq", "ioredis"];

/** Parsers and template engines, which `loadParser` reads for the command and the library alike. */
const PARSERS = {
  ajv: "./scripts/ajv.cjs",
  babel: "@babel/parser",
  json: "jsonc-parser",
  toml: "toml-eslint-parser",
  "tree-sitter": "./node_modules/web-tree-sitter/web-tree-sitter.cjs",
  jinja: "./node_modules/minijinja-js/dist/node/minijinja_js.js",
  mustache: "./node_modules/mustache/mustache.js",
};

/** What those read from beside themselves. */
const WASM = [
  "node_modules/web-tree-sitter/web-tree-sitter.wasm",
  "node_modules/tree-sitter-python/tree-sitter-python.wasm",
  "node_modules/minijinja-js/dist/node/minijinja_js_bg.wasm",
];

const separately = {
  name: "separately",
  setup: ({ onResolve }) =>
    onResolve({ filter: new RegExp(`^(${SEPARATE.join("|")})$`) }, ({ path, kind }) =>
      kind === "entry-point" ? undefined : { path: `./${path}.cjs`, external: true },
    ),
};

const common = {
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  mainFields: ["module", "main"],
  external,
  define: { FROSTGATE_VERSION: JSON.stringify(manifest.version) },
  // Names are kept, so that a stack trace still reads.
  minifyWhitespace: true,
  lineLimit: 200,
  metafile: true,
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
const builds = await Promise.all([
  // One CommonJS file starts faster than many modules, and still runs only the parts that are used.
  build({
    ...common,
    entryPoints: {
      frostgate: "src/frostgate.ts",
      cli: "src/ui/cli/main.ts",
      ...Object.fromEntries(SEPARATE.map((name) => [name, name])),
    },
    plugins: [separately],
    format: "cjs",
    // The bundle runs as a cached script (src/platform/compile-cache.ts), which has require() but no import().
    supported: { "dynamic-import": false },
    outExtension: { ".js": ".cjs" },
    define: { ...common.define, "import.meta.url": "__filename" },
  }),

  build({
    ...common,
    entryPoints: ["src/index.ts"],
    format: "esm",
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    // Bundled CommonJS packages still call require() for Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  }),

  build({
    ...common,
    entryPoints: PARSERS,
    outdir: "dist/parsers",
    format: "cjs",
    outExtension: { ".js": ".cjs" },
  }),
]);
for (const file of WASM) copyFileSync(file, `dist/parsers/${basename(file)}`);
// The command reads its bundle as ASCII, which is faster and takes half the memory. esbuild escapes
// other characters everywhere but in regular expressions.
const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
const bundle = readFileSync("dist/cli.cjs", "utf8");
writeFileSync("dist/cli.cjs", bundle.replace(/[\u0080-\uffff]/g, escaped));
chmodSync("dist/frostgate.cjs", 0o755);

const bundled = builds
  .flatMap(({ metafile }) => Object.keys(metafile.inputs))
  .concat(WASM)
  .flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []);
const notices = [...new Set(bundled)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : ""}`;
});
writeFileSync("dist/THIRD-PARTY-NOTICES.txt", notices.join("\n\n"));
