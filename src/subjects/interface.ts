// What a prompt's caller relies on: the sections that say what goes in or comes out, however they
// are marked up, and the placeholders that the caller fills in.
import { lineFinder } from "../platform/words.js";
import { agentFileKind } from "./agent-files.js";

interface Section {
  line: number;
  words: string[];
}

interface Line {
  text: string;
  isCode: boolean;
  /** A heading's depth and title. */
  heading?: { depth: number; title: string } | undefined;
}

/** A title, and the test for the first line that is no longer under it. */
interface Opening {
  title: string;
  /** What follows a label on its own line. */
  rest?: string;
  endsAt(line: Line, previous: Line, section: Section): boolean;
}

const PART =
  "(?:inputs?|outputs?|parameters|arguments|returns?|return values?|i/o|interface|contract|deliverables?)";
const SHAPE =
  "(?:contract|format|formatting|schema|spec|specification|structure|template|fields|requirement|rule)s?";
const CONTRACT_TITLE = new RegExp(
  `^(?:(?:expected|required|optional|skill|final|json|structured) )?(?:${PART}(?:(?: and | ?[/&] ?)(?:${PART}|defaults))?(?: ${PART}|(?: ${SHAPE}){1,2})?|(?:response|request|reply|answer|report|result) ${SHAPE})$`,
);
const ENDS_IN_SHAPE = new RegExp(` ${SHAPE}$`);
const LABEL = /^(?:\*\*)?([A-Za-z][A-Za-z/& ]{0,60})(?::\*\*|\*\*:?|:)(.*)$/;
const CONTINUES = /^(?:\s|[-*+|{[]\s|[{[]|\d+[.)]\s|$)/;

/** By title. Layout and numbering do not count. */
export function contractsOf(text: string): Map<string, Section> {
  const sections = new Map<string, Section>();
  const lines = linesOf(text);
  let open: { opening: Opening; section: Section } | undefined;
  let inExample = false;
  for (const [index, line] of lines.entries()) {
    if (open?.opening.endsAt(line, lines[index - 1] as Line, open.section)) open = undefined;
    if (/^\s*<\/?examples?[ >]/.test(line.text)) inExample = !line.text.includes("</example");
    const opening = open || inExample ? undefined : openingAt(line);
    if (opening !== undefined) {
      const section = sections.get(opening.title) ?? { line: index + 1, words: [] };
      sections.set(opening.title, section);
      open = { opening, section };
    }
    const content = opening === undefined ? line.text : (opening.rest ?? "");
    for (const word of content.match(/\S+/g) ?? []) open?.section.words.push(word);
  }
  return sections;
}

function openingAt(line: Line): Opening | undefined {
  const opening = line.isCode ? undefined : (byHeading(line) ?? byTag(line) ?? byLabel(line));
  return opening && CONTRACT_TITLE.test(opening.title) ? opening : undefined;
}

function byHeading({ heading }: Line): Opening | undefined {
  if (heading === undefined) return undefined;
  const endsAt = (line: Line): boolean => (line.heading?.depth ?? Infinity) <= heading.depth;
  return { title: titleOf(heading.title), endsAt };
}

/** `<output_format>`, at the start of a line. A bare `<input>` with more beside it is HTML. */
function byTag({ text }: Line): Opening | undefined {
  const [, name, rest = ""] = /^\s*<([\w-]{1,60})>(.*)$/.exec(text) ?? [];
  if (name === undefined || (rest.trim() !== "" && !ENDS_IN_SHAPE.test(titleOf(name))))
    return undefined;
  return { title: titleOf(name), rest, endsAt: (_line, last) => last.text.includes(`</${name}>`) };
}

/** "Output format:" holds its paragraph, and the lists and code after it. "Output:" is an example. */
function byLabel({ text }: Line): Opening | undefined {
  const [, label = "", rest = ""] = LABEL.exec(text) ?? [];
  if (!ENDS_IN_SHAPE.test(titleOf(label))) return undefined;
  const endsAt: Opening["endsAt"] = ({ heading, isCode, text }, previous, { words }) =>
    heading !== undefined ||
    (words.length > 0 && previous.text.trim() === "" && !isCode && !CONTINUES.test(text));
  return { title: titleOf(label), rest, endsAt };
}

function linesOf(text: string): Line[] {
  let fence: string | undefined;
  const lines = text.split("\n").map((each): Line => {
    const marks = /^\s*(`{3,}|~{3,})/.exec(each)?.[1];
    if (marks !== undefined)
      fence = fence === undefined ? marks : marks.startsWith(fence) ? undefined : fence;
    const isCode = marks !== undefined || fence !== undefined;
    const [, hashes, title = ""] = isCode ? [] : (/^(#{1,6})\s+(.*)/.exec(each) ?? []);
    return { text: each, isCode, heading: hashes ? { depth: hashes.length, title } : undefined };
  });
  // A heading may also be a paragraph of one line, underlined.
  for (const [index, line] of lines.entries()) {
    const [above, below] = [lines[index - 1], lines[index + 1]];
    const underline = /^(=|-)\1{2,}\s*$/.exec(below?.text ?? "")?.[1];
    if (!below || !underline || line.isCode || !/^\w/.test(line.text) || above?.text.trim())
      continue;
    line.heading = { depth: underline === "=" ? 1 : 2, title: line.text };
    below.text = "";
  }
  return lines;
}

function titleOf(heading: string): string {
  return heading
    .slice(0, 200)
    .toLowerCase()
    .replace(/\([^)]*\)|[^a-z0-9/& ]/g, " ")
    .replace(/^\s*(?:(?:step|phase) )?[\d ]*/, "")
    .replace(/\s+/g, " ")
    .trim();
}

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
  const lineAt = lineFinder(text);
  for (const { 0: whole, 1: name, index } of text.matchAll(VARIABLE)) {
    const variable = name ? `{{${name}}}` : whole;
    if (!found.has(variable)) found.set(variable, lineAt(index));
  }
  if (IN_SKILL.test(path)) return found;
  for (const [index, { text: content, isCode }] of linesOf(text).entries()) {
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
