// The edits that a new version makes: to the settings, the changelog and moved subjects.
import { posix } from "node:path";
import { type Document, isMap, isNode, isScalar, isSeq, parseDocument } from "yaml";
import { isSkill, type Move, movedPath, rootOf } from "../domain/subject.js";
import { canonicalJson } from "../platform/digest.js";
import { decodeFile } from "../platform/formats/decode.js";
import type { Entry } from "../platform/git/change.js";
import type { Snapshot } from "../platform/git/snapshot.js";
import { isRecord } from "../platform/json.js";

/** Edits what a YAML or JSON file has under `wrapper`. It keeps its comments, and all that is equal. */
export function editFile(
  file: string,
  bytes: Buffer,
  wrapper: string,
  edit: (written: Record<string, unknown>) => Record<string, unknown>,
): Buffer {
  const document = parseDocument(decodeFile(file, bytes), { merge: true });
  assign(document, [wrapper], edit(document.toJS({ maxAliasCount: -1 })?.[wrapper]));
  return Buffer.from(
    file.endsWith(".json")
      ? `${JSON.stringify(document, null, 2)}\n`
      : document.toString({ lineWidth: 0, flowCollectionPadding: false }),
  );
}

function assign(document: Document, path: readonly unknown[], value: unknown): void {
  const node = document.getIn(path, true);
  if (isNode(node) && canonicalJson(node.toJS(document)) === canonicalJson(value)) return;
  if (isMap(node) && isRecord(value)) {
    node.items = node.items.filter(({ key }) => Object.hasOwn(value, String(key)));
    for (const [key, item] of Object.entries(value)) assign(document, [...path, key], item);
  } else if (
    isSeq(node) &&
    Array.isArray(value) &&
    value.length >= node.items.length &&
    node.items.length > 0
  ) {
    for (const [at, item] of value.entries()) assign(document, [...path, at], item);
  } else if (isScalar(node) && typeof node.value === "string" && typeof value === "string") {
    node.value = value;
  } else {
    const flow = Array.isArray(value) && value.every((item) => typeof item === "string");
    const { anchor, comment } = isNode(node) ? (node as { anchor?: string; comment?: string }) : {};
    document.setIn(path, Object.assign(document.createNode(value, { flow }), { anchor, comment }));
  }
}

const TITLE = "# Harness changelog\n";

interface Release {
  version: string;
  /** ISO 8601. */
  time: string;
  lines: readonly string[];
}

/** Puts a version's entry above the older ones, replacing an entry that it already has. */
export function withRelease(changelog: string, { version, time, lines }: Release): string {
  const [head = "", ...sections] = (changelog.trim() ? changelog : TITLE).split(/^(?=## )/m);
  const parts = head.startsWith("## ") ? [TITLE, head, ...sections] : [head, ...sections];
  const isOwn = (section: string): boolean => section.startsWith(`## ${version} (harness, `);
  const entry = `## ${version} (harness, ${time.slice(0, 10)})\n\n${lines.map((line) => `- ${line}`).join("\n")}`;
  const [title = "", ...older] = parts.filter((section) => !isOwn(section));
  return `${[title, entry, ...older].map((section) => section.trimEnd()).join("\n\n")}\n`;
}

/** What moving subjects does to the files. `expand` and the audit of history must agree on it. */
export async function withMoves(snapshot: Snapshot, moves: readonly Move[]): Promise<Snapshot> {
  const edits = new Map<string, Entry | null>();
  for (const [path, entry] of await snapshot.list(moves.map(({ from }) => rootOf(from))))
    edits.set(path, null).set(movedPath(moves, path), entry);

  const renamed = new Map<string, Buffer>();
  for (const move of moves.filter(({ from }) => isSkill(from))) {
    const bytes = await snapshot.read(move.from);
    if (bytes !== undefined) renamed.set(move.to, withFolderName(bytes, move));
  }
  return (await snapshot.with(edits)).withFiles(renamed);
}

/** A skill's `name` must be that of its folder, so one that was follows the folder. */
function withFolderName(bytes: Buffer, { from, to }: Move): Buffer {
  // Latin-1 maps bytes to characters one to one, so every other byte stays as it is.
  const [old, next] = [from, to].map((subject) =>
    Buffer.from(posix.basename(rootOf(subject))).toString("latin1"),
  );
  const text = bytes
    .toString("latin1")
    .replace(/^[^\n]*---[ \t]*\r?\n[\s\S]*?\n---/, (frontMatter) =>
      frontMatter.replace(/(?<=^name:[ \t]+["']?)[^\s"']+/m, (name) =>
        name === old ? `${next}` : name,
      ),
    );
  return Buffer.from(text, "latin1");
}
