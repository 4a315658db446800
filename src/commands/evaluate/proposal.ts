// A change that is written as a document: edits of some passages, or the whole new text of subjects.

import { posix } from "node:path";
import * as z from "zod";
import { type Harness, holdoutPaths } from "../../domain/harness.js";
import { isPart, splitName } from "../../domain/subject.js";
import { badInput, type Problem } from "../../errors.js";
import { asText, withLf } from "../../platform/formats/decode.js";
import { innerPath, label, list, object, remark, text } from "../../platform/formats/fields.js";
import { parseWith, problemAt, type Source, within } from "../../platform/formats/source.js";
import { MODES } from "../../platform/git/change.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { isRecord } from "../../platform/json.js";
import { assertWithin } from "../../platform/limits.js";
import { REDACTED, unredact } from "../../platform/redact.js";
import { codePoint, quote } from "../../platform/words.js";
import type { Audit } from "../../policy/situation.js";
import { readPart, readSubjectText, writeSubjectTexts } from "../../subjects/matching.js";

const auditSchema = object({
  auditor: label,
  vote: z.preprocess(
    (vote) => (typeof vote === "string" ? vote.trim().toLowerCase() : vote),
    z.enum(["approve", "object", "abstain"]),
  ),
  reason: text.default(""),
});

const editSchema = object({
  target: innerPath.optional().describe("Another file than the proposal's target."),
  before: text.default("").describe("Must occur exactly once. Left out, it creates the file."),
  after: text,
  rationale: remark,
});

export const proposalSchema = object({
  id: label.optional(),
  target: innerPath,
  changes: list(editSchema, 1),
  audits: list(auditSchema).default([]),
  rationale: remark,
});

/** A proposal as a program writes it. */
export interface ProposalInput {
  id?: string | undefined;
  target: string;
  changes: {
    target?: string | undefined;
    before?: string | undefined;
    after: string;
    rationale?: string | undefined;
  }[];
  audits?:
    | { auditor: string; vote: "approve" | "object" | "abstain"; reason?: string | undefined }[]
    | undefined;
  rationale?: string | undefined;
}

/** The form in which an optimiser holds a change. */
const textsSchema = object({ files: z.record(z.string(), z.string()), rationale: remark });

interface Proposed {
  snapshot: Snapshot;
  rationale: string[];
  id?: string | undefined;
  audits?: Audit[];
}

/** The base, with a document of either form applied to it. */
export function readProposal(harness: Harness, base: Snapshot, file: Source): Promise<Proposed> {
  const has = (key: string): boolean => isRecord(file.value) && key in file.value;
  if (has("files")) return applyTexts(harness, base, file);
  if (has("expansion_request"))
    throw badInput(
      [problemAt(file, [], "is an expansion request, not a proposal.")],
      "Submit it with `frostgate expand`.",
    );
  if (!isRecord(file.value) || has("target") || has("changes"))
    return applyEdits(harness, base, file);
  parseWith(object({ proposal: proposalSchema }), file);
  return applyEdits(harness, base, within(file, ["proposal"]));
}

async function applyEdits(harness: Harness, base: Snapshot, source: Source): Promise<Proposed> {
  const { changes, ...proposal } = parseWith(proposalSchema, source);
  assertWithin("changeFiles", changes.length);
  assertWithin("proposalBytes", changes.map(({ after }) => after).join("").length);
  const said = {
    id: proposal.id,
    audits: proposal.audits.map((audit) => ({ ...audit, configured: false })),
    rationale: [proposal, ...changes].flatMap(({ rationale }) => rationale || []),
  };
  const names = changes.map(({ target = proposal.target }) => target);
  // Whether `before` matches would give a holdout away letter by letter, so it is never tried.
  const secret = holdoutPaths(harness).find((path) => names.includes(path));
  if (secret !== undefined)
    return {
      ...said,
      snapshot: await writeSubjectTexts(base, [[secret, JSON.stringify(changes)]]),
    };

  const edited = new Map<string, Buffer>();
  const problems: Problem[] = [];
  for (const [at, { target: name = proposal.target, before, after }] of changes.entries()) {
    const old =
      edited.get(name) ??
      (isPart(name) ? Buffer.from(await readPart(harness, base, name)) : await base.read(name));
    const result =
      old === undefined && (await base.entry(name)) !== undefined
        ? `${name} is a folder or a link. Name a file, such as a skill's SKILL.md.`
        : applyEdit(name, old, before, after);
    if (typeof result !== "string") edited.set(name, result);
    else problems.push(problemAt(source, ["changes", at, "before"], result));
  }
  if (problems.length > 0) throw badInput(problems);
  const files = await base.withFiles(new Map([...edited].filter(([name]) => !isPart(name))));
  const parts = [...edited].filter(([name]) => isPart(name));
  const texts = parts.map(([name, bytes]) => [name, String(bytes)] as const);
  return { ...said, snapshot: await writeSubjectTexts(files, texts) };
}

/** A file's new bytes, in its own encoding and line endings, or why the edit does not apply. */
export function applyEdit(
  path: string,
  bytes: Buffer | undefined,
  before: string,
  after: string,
): Buffer | string {
  if (bytes === undefined) {
    return before === ""
      ? Buffer.from(after)
      : `${path} does not exist on the base. Check \`target\`, or leave \`before\` out to create it.`;
  }
  const content = asText(bytes);
  if (content === null) return `${path} is not UTF-8 text. Propose the change as a branch.`;
  if (before === "" && content !== "")
    return `${path} already exists. Give the text to replace in \`before\`.`;
  const [flat, needle] = [content.replaceAll("\r\n", "\n"), before.replaceAll("\r\n", "\n")];
  const at = flat.indexOf(needle);
  if (at === -1)
    return `${quote(before)} does not occur in ${path}. ${describeNearMiss(flat, needle)}Copy it exactly from the base.`;
  if (needle !== "" && flat.includes(needle, at + 1)) {
    return `${quote(before)} occurs more than once in ${path}. Include more of the text around it.`;
  }
  const replacement = content.includes("\r\n")
    ? withLf(after).replaceAll("\n", "\r\n")
    : withLf(after);
  const [start, end] = [offsetIn(content, at), offsetIn(content, at + needle.length)];
  const mark = bytes.subarray(0, bytes.length - Buffer.byteLength(content));
  return Buffer.from(`${mark}${content.slice(0, start)}${replacement}${content.slice(end)}`);
}

/** Each stands for the plain character that it looks like. */
const LOOK_ALIKES: [RegExp, string][] = [
  [/[\u2018-\u201B\u2032\u02BC\u00B4]/g, "'"],
  [/[\u201C-\u201F\u2033]/g, '"'],
  [/[\u2010-\u2015\u2212]/g, "-"],
  [/[\p{Zs}\t]/gu, " "],
];

/** Says so if the text is there in other quotes, dashes or spaces, as models and editors put them. */
function describeNearMiss(content: string, needle: string): string {
  const plain = (each: string): string =>
    LOOK_ALIKES.reduce((folded, [alike, as]) => folded.replace(alike, as), each);
  const start = plain(content).indexOf(plain(needle));
  if (start !== -1) {
    const at = needle.split("").findIndex((unit, index) => unit !== content[start + index]);
    const [found, given] = [content.charAt(start + at), needle.charAt(at)].map(codePoint);
    return `It differs only in look-alike quotes, dashes or spaces: the file has ${found} where this has ${given}. `;
  }
  const squeezed = (each: string): string =>
    plain(each.normalize("NFKC")).replace(/[\s\p{Cf}]+/gu, "");
  return squeezed(needle) !== "" && squeezed(content).includes(squeezed(needle))
    ? "It differs only in spacing, or in invisible or look-alike characters. "
    : "";
}

/** Where an offset falls once each CRLF counts as two characters again. */
function offsetIn(content: string, flatOffset: number): number {
  let offset = 0;
  for (let seen = 0; seen < flatOffset; seen += 1)
    offset += content.startsWith("\r\n", offset) ? 2 : 1;
  return offset;
}

/** The base with the texts of `{"files": {NAME: TEXT}}` written into it. */
export async function applyTexts(
  harness: Harness,
  base: Snapshot,
  source: Source,
): Promise<Proposed> {
  const { files, rationale } = parseWith(textsSchema, source);
  const given = Object.entries(files);
  assertWithin("changeFiles", given.length);
  assertWithin("proposalBytes", Object.values(files).join("").length);
  const texts: [string, string][] = [];
  for (const [spelled, text] of given) {
    const refuse = (message: string): Error =>
      badInput([problemAt(source, ["files", spelled], message)]);
    const name = innerPath.safeParse(spelled).data;
    if (name === undefined) throw refuse('use a path from the repository\'s root, without "..".');
    const path = posix.normalize(splitName(name).path);
    // Whether a text is there already would give a holdout away, so it is never compared.
    if (holdoutPaths(harness).includes(path)) texts.push([path, JSON.stringify(given)]);
    else if ((await base.entry(path.replace(/\/$/, "")))?.mode === MODES.folder)
      throw refuse("is a folder. Name a file, such as a skill's SKILL.md.");
    else {
      const old = await readSubjectText(base, name);
      const whole = unredact(text, old ?? "");
      if (whole === undefined)
        throw refuse(
          `holds ${REDACTED}, and there is no telling for which secret. Start from the text in ${path}.`,
        );
      // A text that comes back as it was leaves its file as it is, byte order mark and all.
      if (whole !== old) texts.push([name, whole]);
    }
  }
  return { snapshot: await writeSubjectTexts(base, texts), rationale: [rationale || []].flat() };
}
