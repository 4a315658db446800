// Finds the placeholders that a caller fills in.
import { agentFileKind } from "./agent-files/table.js";
import { linesOf } from "./sections.js";

/** `${{ ... }}` belongs to GitHub Actions, and is no variable of the prompt. */
const VARIABLE =
  /(?<!\$)\{\{\s*([\p{L}_][\p{L}\p{M}\p{N}_.-]*)\s*(?:\|[^{}]*)?\}\}|\$ARGUMENTS\b/gu;
/** `{name}` and `${NAME}`, but not a part of a route, of LaTeX or of `{{name}}`. */
const PLAIN_VARIABLE = /(?<![\w/\\{}^$])\$?\{[\p{L}_][\p{L}\p{M}\p{N}_]*\}(?![/}])/gu;
/** Nothing formats a skill, so there a name in single braces is only an example. */
const IN_SKILL = /(^|\/)(SKILL\.md$|skills\/)/i;

/** By name, the line that each is first on. */
export function variablesOf(path: string, text: string): Map<string, number> {
  const found = new Map<string, number>();
  let [line, counted] = [1, 0];
  for (const { 0: whole, 1: name, index } of text.matchAll(VARIABLE)) {
    line += text.slice(counted, index).split("\n").length - 1;
    counted = index;
    const variable = name ? `{{${name}}}` : whole;
    if (!found.has(variable)) found.set(variable, line);
  }
  for (const [index, { text: content, isCode }] of IN_SKILL.test(path)
    ? []
    : linesOf(text).entries()) {
    // Code has braces of its own, but a block that only holds the caller's text is common.
    for (const [variable] of content.replace(/`[^`]*`/g, "").matchAll(PLAIN_VARIABLE))
      if (!found.has(variable) && (!isCode || content.trim() === variable))
        found.set(variable, index + 1);
  }
  return found;
}

/** `$1`, but not a price or a longer number. Copilot writes `${input:name}`. */
const ARGUMENT = /\$\d(?!\w|[.,]\d)|\$ARGUMENTS\[\d+\]|\$\{input:\w+/g;

/** The single arguments that a command or skill takes, each with the line that it is first on. */
export function argumentsOf(path: string, text: string): Map<string, number> {
  const kind = agentFileKind(path);
  const takesArguments = kind === "a command" || /^(argument-hint|arguments):/m.test(text);
  const found = new Map<string, number>();
  if (!takesArguments && kind !== "a skill" && kind !== "a prompt") return found;
  for (const [index, { text: content, isCode }] of linesOf(text).entries()) {
    for (const [argument] of content.matchAll(ARGUMENT)) {
      // Elsewhere, $1 in code is the shell's or awk's own, and $5 is a price.
      const isOther = !takesArguments && (isCode || /^\$[4-9]/.test(argument));
      const name = argument.startsWith("${") ? `${argument}}` : argument;
      if (!isOther && !found.has(name)) found.set(name, index + 1);
    }
  }
  return found;
}
