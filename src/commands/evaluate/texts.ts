// A change as an optimiser holds one: the whole new text of each subject, by its name.
import { posix } from "node:path";
import * as z from "zod";
import { type Harness, holdoutPaths } from "../../domain/harness.js";
import { splitName } from "../../domain/part.js";
import { badInput } from "../../errors.js";
import { innerPath, object, remark } from "../../platform/formats/fields.js";
import { problemAt, type Source } from "../../platform/formats/source.js";
import { parseWith } from "../../platform/formats/validate.js";
import { MODES } from "../../platform/git/change.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { assertWithin } from "../../platform/limits.js";
import { REDACTED, unredact } from "../../platform/redact.js";
import { readSubjectText, writeSubjectTexts } from "../../subjects/content.js";

const schema = object({ files: z.record(z.string(), z.string()), rationale: remark });

/** The base with the texts of `{"files": {NAME: TEXT}}` written into it. */
export async function applyTexts(
  harness: Harness,
  base: Snapshot,
  source: Source,
): Promise<{ snapshot: Snapshot; rationale: string[] }> {
  const { files, rationale } = parseWith(schema, source);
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
  return {
    snapshot: await writeSubjectTexts(base, texts),
    rationale: rationale ? [rationale] : [],
  };
}
