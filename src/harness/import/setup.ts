// A case's `setup` in a skill's evals: files to start with, and commands to run on them.

import { posix } from "node:path";
import { isRecord } from "../../platform/digest.js";
import { asFlag, innerPath } from "../../platform/formats/fields.js";
import { itemsOf, type Source, within } from "../../platform/formats/source.js";
import { quote } from "../../platform/words.js";
import type { DraftCase, Importer } from "./draft.js";
import { asFields, leaveOut, otherKeys, textOf } from "./values.js";

const KEYS = { files: ["files"], commands: ["commands", "command", "script", "run"] };

/** The same key also holds sentences for a person, and a command does not start like one. */
const SENTENCE = /^\s*\p{Lu}[\p{L}']*\s/u;

/** `files` are those that the case itself spells out, beside its `setups`. */
export function translateSetup(
  setups: readonly Source[],
  files: readonly Source[],
  importer: Importer,
): Pick<DraftCase, "fixture" | "setup"> {
  const { folder } = importer;
  const maps = setups.filter(({ value }) => isRecord(value));
  const under = (keys: readonly string[]): Source[] =>
    maps.flatMap((map) => keys.flatMap((key) => itemsOf(within(map, [key]))));
  const need = <T>(at: Source, what: string, translate: () => T[]): T[] =>
    importer.carry(at, `${what} of the setup`, translate, "context");

  const copied = maps.flatMap((map) => {
    const read = [...KEYS.files, ...KEYS.commands, "copy_test_files"];
    for (const key of otherKeys(map.value, read))
      need(within(map, [key]), `the key ${quote(key)}`, () => leaveOut("a case has no such key"));
    const copies = asFlag(asFields(map.value).copy_test_files) === true;
    return copies ? need(map, "the test files", () => folder.readSiblings(map.file)) : [];
  });
  const written = [...under(KEYS.files), ...files].flatMap(oneFileEach).flatMap((at) => {
    const { path, name = path, content, source = name } = asFields(at.value);
    return need(at, `the file ${quote(textOf(name))}`, (): [string, Buffer][] => {
      const place = innerPath.safeParse(name).data ?? leaveOut("its path leaves the workspace");
      const bytes =
        content === undefined ? folder.readCaseFile(textOf(source)) : Buffer.from(textOf(content));
      return [[posix.normalize(place), bytes]];
    });
  });
  const lines = [...setups.filter((each) => !maps.includes(each)), ...under(KEYS.commands)];
  const commands = lines.flatMap((at) =>
    need(at, `the step ${quote(textOf(at.value))}`, () =>
      typeof at.value === "string" && !SENTENCE.test(at.value)
        ? [at.value]
        : leaveOut("it is not a command. Write it as `setup`, or into the input"),
    ),
  );
  const fixture = new Map([...copied, ...written]);
  return {
    fixture: fixture.size > 0 ? fixture : undefined,
    setup: commands.length > 0 ? ["bash", "-ec", commands.join("\n")] : undefined,
  };
}

/** A file is written as its path, as {path, content} or {path, source}, or as PATH: CONTENT. */
function oneFileEach(at: Source): Source[] {
  if (!isRecord(at.value)) return [{ ...at, value: { path: at.value } }];
  if ("path" in at.value || "name" in at.value) return [at];
  return Object.entries(at.value).map(([path, content]) => ({ ...at, value: { path, content } }));
}
