// The rules of the Agent Skills specification (agentskills.io). Keys that it does not list are
// let through, because agents define their own.
import { posix } from "node:path";
import { failed, fromMisses, type Grade } from "../../../domain/result.js";
import { isRecord } from "../../../platform/digest.js";
import { withLf } from "../../../platform/formats/decode.js";
import { flag } from "../../../platform/formats/fields.js";
import { parseFrontMatter } from "../../../platform/formats/front-matter.js";
import { quote } from "../../../platform/words.js";
import { checkKind } from "../kind.js";

export const validSkill = checkKind({
  key: "valid_skill",
  schema: flag
    .refine(Boolean, "can only be true")
    .describe("The text is a valid SKILL.md by the Agent Skills specification."),
  reads: "text",
  run: (_wanted, { text, check, subject }) => gradeSkill(text, check.path ?? subject),
});

function gradeSkill(text: string, file: string): Grade {
  const { state, fields } = parseFrontMatter(withLf(text));
  if (state === "none") return failed("does not start with YAML front matter");
  if (state === "unreadable")
    return failed('has front matter that is not valid YAML (a value that holds ": " needs quotes)');
  return fromMisses([
    ...nameMisses(fields.name, posix.basename(posix.dirname(file))),
    ...lengthMisses("description", fields.description, 1024),
    ...("compatibility" in fields ? lengthMisses("compatibility", fields.compatibility, 500) : []),
    ...("metadata" in fields && !isRecord(fields.metadata)
      ? ["has `metadata` that is not a map"]
      : []),
  ]);
}

function nameMisses(name: unknown, folder: string): string[] {
  const misses = lengthMisses("name", name, 64);
  if (typeof name !== "string" || misses.length > 0) return misses;
  if (
    name !== name.toLowerCase() ||
    !/^[\p{L}\p{N}]+(-[\p{L}\p{N}]+)*$/u.test(name.normalize("NFKC"))
  ) {
    return [
      `has the name ${quote(name)}, wanted lower-case letters and digits joined by single hyphens`,
    ];
  }
  const matches = folder === "." || name.normalize("NFKC") === folder.normalize("NFKC");
  return matches
    ? []
    : [`has the name ${quote(name)}, wanted that of its folder, ${quote(folder)}`];
}

function lengthMisses(key: string, value: unknown, longest: number): string[] {
  if (typeof value !== "string" || value.trim() === "")
    return [`has no \`${key}\` text in its front matter`];
  const { length } = [...value];
  return length > longest
    ? [`has a \`${key}\` of ${length} characters, wanted at most ${longest}`]
    : [];
}
