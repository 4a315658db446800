// Microsoft's `.prompty` files, and GitHub's `.prompt.yml`.
import type { Engine } from "../../domain/settings.js";
import { isRecord } from "../../platform/digest.js";
import { withLf } from "../../platform/formats/decode.js";
import { parseFrontMatter } from "../../platform/formats/front-matter.js";
import { memberOf } from "./fill.js";

export function isPromptYaml(path: string): boolean {
  return /\.prompt\.ya?ml$/i.test(path);
}

export function isPrompty(path: string): boolean {
  return /\.prompty$/i.test(path);
}

export interface Prompty {
  /** Undefined if its front matter cannot be read. */
  body: string | undefined;
  engine: Engine;
  /** The values of the variables that a case does not give. */
  sample: Record<string, unknown>;
}

export function parsePrompty(text: string): Prompty {
  const { state, fields, body } = parseFrontMatter(withLf(text).replace(/^\s+(?=---)/, ""));
  const { template, sample, inputs } = fields;
  // Later versions of the format list their inputs by name, each with its default.
  const declared = Array.isArray(inputs)
    ? inputs.map((input) => [memberOf(input, "name"), input])
    : Object.entries(isRecord(inputs) ? inputs : {});
  const defaults = declared.map(([name, input]) => [
    name,
    isRecord(input) ? (input.sample ?? input.default) : input,
  ]);
  return {
    body: state === "unreadable" ? undefined : body,
    engine: JSON.stringify(template ?? "").includes("mustache") ? "mustache" : "jinja",
    sample: { ...Object.fromEntries(defaults), ...(isRecord(sample) && sample) },
  };
}

const ROLE_LINE = /^[ \t]*#?[ \t]*(system|developer|user|assistant)[ \t]*:[ \t]*$/im;

type Turn = {
  role: "system" | "developer" | "user" | "assistant";
  content: string;
};

/** Cuts a rendered body at its `system:` and `user:` lines. What precedes the first is the system's. */
export function splitRoles(rendered: string): Turn[] {
  const pieces = ["system", ...rendered.split(ROLE_LINE)];
  return pieces.flatMap((role, at): Turn[] => {
    const content = pieces[at + 1]?.trim();
    return at % 2 === 0 && content ? [{ role: role.toLowerCase() as Turn["role"], content }] : [];
  });
}
