import { realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { FOLDERS } from "../domain/harness.js";
import type { RunnerConfig } from "../domain/settings.js";
import { badUsage, HarnessError } from "../errors.js";
import {
  type Draft,
  isAgentCheck,
  renderSuite,
  type Untranslated,
} from "../harness/import/draft.js";
import { Folder } from "../harness/import/folder.js";
import { readSession, renderCase } from "../harness/import/session.js";
import { translate, translateFolder } from "../harness/import/translate.js";
import { slugify } from "../harness/import/values.js";
import { isFolder, readInput, writeNew } from "../platform/files.js";
import { decodeFile } from "../platform/formats/decode.js";
import { slug } from "../platform/formats/fields.js";
import { rootAround } from "../platform/git/git.js";
import { literal } from "../platform/globs.js";
import { quote } from "../platform/words.js";

export interface ImportOptions {
  cwd?: string | undefined;
  /** Where to write the suite. Default: its id and ".yaml", in `cwd`. */
  out?: string | undefined;
  /** Default: made from the file's own title, or its folder's name. */
  id?: string | undefined;
  /** The promptfoo variables that make a case's input. Default: those that the prompts use. */
  input?: readonly string[] | undefined;
  /** Writes a regression suite whose tests reject only when they get worse. */
  regression?: boolean | undefined;
}

export interface Imported {
  /** The number of cases. */
  imported: number;
  untranslated: Untranslated[];
  /** The cases that are marked `todo`. The suite does not load until they are finished. */
  todo: string[];
  format: Draft["format"];
  id: string;
  kind: "benchmark" | "regression";
  file: string;
  /** The files that its cases start with. It must stay beside the suite. */
  folder: string | null;
  /** For harness.yaml: the target that runs the suite as its tool did. Null if the file does not say. */
  target: ImportedTarget | null;
}

/** A word in capitals, such as MODEL, is for the user to fill in. */
export interface ImportedTarget {
  name: string;
  match: string[];
  benchmarks?: string[];
  regressions?: string[];
  runner: RunnerConfig;
  attempts: "auto";
}

const AGENT: RunnerConfig = { type: "claude-code", model: "MODEL" };

/** Writes a draft suite from another tool's tests. Nothing in them is run. */
export async function importSuite(file: string, options: ImportOptions = {}): Promise<Imported> {
  const cwd = realpathSync(options.cwd ?? ".");
  const path = resolve(cwd, file);
  const root = (await rootAround(cwd).catch(() => undefined)) ?? cwd;
  const isGivenFolder = isFolder(path);
  const folder = isGivenFolder ? path : dirname(path);
  const around = new Folder(folder, cwd, root);
  const draft = isGivenFolder
    ? translateFolder(file, around)
    : translate(file, readInput(path, file), around, options.input);
  assertCases(file, draft);

  const id = options.id ?? suiteIdFor(draft, folder);
  if (!slug.safeParse(id).success)
    throw badUsage(
      `${quote(id)} cannot be a suite's id.`,
      "Use letters, digits, '.', '_' and '-'.",
    );
  const kind = options.regression ? "regression" : "benchmark";
  const out = options.out ?? `${id}.yaml`;
  const { text, files } = renderSuite(draft, { id, kind, origin: relative(cwd, path) });
  const beside = [...files].map(([name, bytes]) => [join(dirname(out), name), bytes] as const);
  writeNew(cwd, new Map([[out, Buffer.from(text)], ...beside]));
  const { cases, untranslated, format } = draft;
  return {
    imported: cases.length,
    untranslated,
    todo: cases.flatMap((each) => (each.todo === undefined ? [] : [each.id])),
    format,
    id,
    kind,
    file: out,
    folder: files.size > 0 ? join(dirname(out), `${id}-files`) : null,
    target: targetFor(draft, id, kind),
  };
}

export interface ImportedSession extends Pick<Imported, "imported" | "id" | "todo" | "file"> {
  /** How many messages of the person it holds. A printed stream has none. */
  messages: number;
}

/** Writes a draft case from the log of an agent's session, for `expand --add-cases`. */
export async function importSession(
  file: string,
  options: Pick<ImportOptions, "cwd" | "out" | "id"> = {},
): Promise<ImportedSession> {
  const cwd = options.cwd ?? ".";
  const session = readSession(file, decodeFile(file, readInput(resolve(cwd, file), file)));
  const [first = ""] = session.asked;
  const id = options.id ?? (slugify(first.split(/\s+/, 6).join(" ")) || "from-a-session");
  const out = options.out ?? `${slugify(id) || "case"}.yaml`;
  writeNew(cwd, new Map([[out, Buffer.from(renderCase(id, session))]]));
  return { imported: 1, id, todo: [id], file: out, messages: session.asked.length };
}

function targetFor(draft: Draft, id: string, kind: Imported["kind"]): ImportedTarget | null {
  const needsAgent =
    draft.format === "plugin-eval" ||
    draft.cases.some(
      ({ checks, fixture, setup }) => fixture ?? setup ?? checks?.some(isAgentCheck),
    );
  const { match = [], runner = needsAgent ? AGENT : undefined } = draft.target ?? {};
  if (runner === undefined && match.length === 0) return null;
  return {
    name: id.replace(/-v\d+$/, ""),
    match: match.length > 0 ? match.map(literal) : ["PATH"],
    [FOLDERS[kind]]: [id],
    runner: runner ?? { type: "command", command: ["PROGRAM"] },
    attempts: "auto",
  };
}

function suiteIdFor({ title = "", format }: Draft, folder: string): string {
  const name = slugify(title) || slugify(basename(folder.replace(/\/evals$/, ""))) || "imported";
  // A skill's trigger set lies beside its evals.json.
  return `${name}${format === "triggers" ? "-triggers" : ""}-v1`;
}

function assertCases(file: string, { cases, untranslated }: Draft): void {
  if (cases.length > 0) return;
  throw new HarnessError("BAD_INPUT", {
    message: `${file} holds no case that can be imported, so nothing was written.`,
    problems: untranslated.map(({ file: where, line, what, why }) => ({
      file: where,
      line: line ?? undefined,
      message: `${what}: ${why}.`,
    })),
    hint: "Give it tests that are written out in YAML, JSON, JSON Lines or CSV.",
  });
}
