// Most harnesses need no parser for code and no template engine, so the build keeps each in a file
// of its own, which is read on first use.
import { createRequire } from "node:module";
import { packagePath } from "./files.js";

export type SchemaDraft = "draft-04" | "draft-07" | "2019-09" | "2020-12";

interface Parsers {
  ajv: Record<SchemaDraft, typeof import("ajv").Ajv> & { addFormats(ajv: unknown): void };
  babel: typeof import("@babel/parser");
  json: typeof import("jsonc-parser");
  toml: typeof import("toml-eslint-parser");
  "tree-sitter": typeof import("web-tree-sitter");
  jinja: typeof import("minijinja-js");
  mustache: typeof import("mustache").default;
}

const loaded: Partial<Parsers> = {};

export function loadParser<Name extends keyof Parsers>(name: Name): Parsers[Name] {
  loaded[name] ??= createRequire(import.meta.url)(parserFile(`${name}.cjs`));
  return loaded[name] as Parsers[Name];
}

/** The next `loadParser` starts it afresh. */
export function unloadParser(name: keyof Parsers): void {
  delete loaded[name];
  delete createRequire(import.meta.url).cache[parserFile(`${name}.cjs`)];
}

export function parserFile(name: string): string {
  return packagePath("dist", "parsers", name);
}
