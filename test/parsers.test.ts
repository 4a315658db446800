// Each parser gives back what was written, and meets anything else with a refusal, never a crash.

import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { parseAssertions } from "../src/commands/check.js";
import { applyEdit, proposalSchema } from "../src/commands/evaluate/proposal.js";
import { parseStatement } from "../src/domain/entry.js";
import { readLock } from "../src/domain/lock.js";
import { HarnessError } from "../src/errors.js";
import { parseResults } from "../src/harness/import/results.js";
import { parseCaseRows } from "../src/harness/parse-suite.js";
import { parseEntry } from "../src/ledger/chain.js";
import { upgrade } from "../src/legacy/index.js";
import { finalObject } from "../src/measure/checks/judgement.js";
import { shellWord } from "../src/platform/escape.js";
import { asText } from "../src/platform/formats/decode.js";
import { parseFrontMatter, toolSet } from "../src/platform/formats/front-matter.js";
import { parseCsv, parseRows } from "../src/platform/formats/rows.js";
import { parseWith } from "../src/platform/formats/source.js";
import { parseSource, parseSourceText } from "../src/platform/formats/yaml.js";
import { parseTree, serialiseTree } from "../src/platform/git/objects.js";
import { parsePublicKey, sign, verifySignature, wireStrings } from "../src/platform/signing.js";
import { describeDuration, parseDuration } from "../src/platform/words.js";
import { changedSentences } from "../src/policy/gates/signals.js";
import { ENV, Sandbox } from "./support/sandbox.js";

fc.configureGlobal({ seed: 30, numRuns: 200 });

const SYNTAX = [
  ..."{}[]:,;\"'\\-*&!|>#\t\n\r 0é",
  "id",
  "case",
  "pass",
  "true",
  "---\n",
  "checks",
  "path",
];
const noise = fc.oneof(fc.string({ unit: fc.constantFrom(...SYNTAX), maxLength: 40 }), fc.json());
const word = fc.stringMatching(/^[a-zé][a-z]{0,7}$/);
const SHAPE = { columns: ["id", "input"], wrappers: ["tasks"] };

describe("given noise", () => {
  it.each(
    Object.entries({
      source: (bytes) => parseSource("a.yaml", bytes),
      proposal: (bytes) => parseWith(proposalSchema, parseSource("a.yaml", bytes)),
      fixture: (bytes) => parseAssertions(parseSource("a.json", bytes), []),
      labels: (bytes) => parseResults("a", bytes, { allowsUnknown: true }),
      table: (bytes) =>
        parseCaseRows("a.csv", Buffer.concat([Buffer.from("id,checks,must_contain\n"), bytes])),
      tree: (bytes) => parseTree(bytes, "sha1"),
      "front matter": (bytes) => parseFrontMatter(`---\n${bytes}\n---\n`),
      "key, lock, entry, statement, signature and duration": (bytes) =>
        [
          parsePublicKey,
          readLock,
          (line: string) => parseEntry(line, upgrade),
          parseStatement,
          parseDuration,
          (text) => verifySignature("m", text),
        ].map((parse) => parse(String(bytes))),
    }),
  )("the %s parser reads it or refuses it in words", (_name, parse) => {
    fc.assert(
      fc.property(fc.oneof(noise.map(Buffer.from), fc.uint8Array().map(Buffer.from)), (bytes) => {
        try {
          parse(bytes);
        } catch (error) {
          expect(error).toBeInstanceOf(HarnessError);
        }
      }),
      { numRuns: 500 },
    );
  });
});

it("reads the same text with or without a byte order mark, and takes UTF-16 for no text", () => {
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), (tail) => {
      const text = `id${tail}`;
      for (const saved of [text, `\uFEFF${text}`]) {
        expect(asText(Buffer.from(saved))).toBe(text);
        expect(asText(Buffer.from(saved, "utf16le"))).toBeNull();
      }
    }),
  );
});

it("reads the same rows from JSON Lines, JSON, YAML and CSV", () => {
  const cell = fc
    .tuple(word, fc.string({ unit: fc.constantFrom(...',;"\n|\t é') }))
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(
      fc.array(fc.record({ id: word, input: cell }, { noNullPrototype: true }), { minLength: 1 }),
      fc.constantFrom(...",\t"),
      (rows, delimiter) => {
        const table = [
          ["ID", "Input"],
          ...rows.map(({ id, input }) => [id, `"${input.replaceAll('"', '""')}"`]),
        ];
        const saved = {
          "a.jsonl": rows.map((row) => JSON.stringify(row)).join("\n\n"),
          "a.json": JSON.stringify({ tasks: rows }, null, 2),
          "a.yml": stringify(rows),
          [delimiter === "," ? "a.csv" : "a.tsv"]:
            `\n\n${table.map((row) => row.join(delimiter)).join("\n")}`,
        };
        for (const [file, text] of Object.entries(saved)) {
          expect(
            [...parseRows(file, Buffer.from(text.replaceAll("\n", "\r\n")), SHAPE).rows].map(
              ({ value }) => value,
            ),
            file,
          ).toEqual(rows);
        }
      },
    ),
  );
});

it("keeps line numbers, however long the rows", () => {
  const rows = fc
    .array(fc.constantFrom(1, 30_000, 70_000), { minLength: 1, maxLength: 6 })
    .map((sizes) => sizes.map((size, at) => ({ id: `c${at}`, input: "é".repeat(size) })));
  fc.assert(
    fc.property(rows, fc.constantFrom("\n", "\r\n", "\r"), (all, ending) => {
      const read = (text: string) => [
        ...parseRows("a.jsonl", Buffer.from(text.replaceAll("\n", ending)), SHAPE).rows,
      ];
      const lines = read(all.map((row) => `${JSON.stringify(row)}\n\n`).join(""));
      expect(lines.map((row) => [row.value, row.lineOf([]) ?? 1])).toEqual(
        all.map((row, at) => [row, 2 * at + 1]),
      );
    }),
    { numRuns: 30 },
  );
});

it("reads back a duration that it describes", () => {
  fc.assert(
    fc.property(fc.nat(47), fc.integer({ min: 1, max: 59 }), (hours, minutes) => {
      const ms = parseDuration(`${hours}h ${minutes} min`) as number;
      expect([ms, parseDuration(describeDuration(ms))]).toEqual([
        (hours * 60 + minutes) * 60_000,
        ms,
      ]);
    }),
  );
});

it("reads front matter as YAML wrote it, and a set of tools however it is spelled", () => {
  fc.assert(
    fc.property(
      fc.dictionary(word, fc.string(), { minKeys: 1, noNullPrototype: true }),
      fc.string(),
      fc.uniqueArray(word),
      (fields, body, tools) => {
        expect(parseFrontMatter(`---\n${stringify(fields)}---\n${body}`)).toMatchObject({
          state: "readable",
          fields,
          body,
        });
        for (const spelled of [tools, tools.join(" "), tools.toReversed().join(", ")])
          expect(toolSet(spelled)).toEqual(tools.toSorted());
      },
    ),
  );
});

it("finds no changed sentence in rewrapped text", () => {
  fc.assert(
    fc.property(
      fc.array(fc.tuple(word, fc.constantFrom("", "."), fc.constantFrom(" ", "\n", "  "))),
      (words) => {
        const wrap = (gap?: string) =>
          words.map(([text, stop, own]) => text + stop + (gap ?? own)).join("");
        expect(changedSentences(wrap(" "), wrap())).toEqual([]);
      },
    ),
  );
});

it("applies an edit across line endings, and keeps the file's own", () => {
  fc.assert(
    fc.property(
      fc.array(word),
      fc.constantFrom("\n", "\r\n"),
      fc.constantFrom("\n", "\r\n"),
      (lines, ours, theirs) => {
        const file = (...middle: string[]) =>
          Buffer.from([...lines, ...middle, ...lines].join(ours));
        expect(applyEdit("a", file("1", "2"), `1${theirs}2`, `$&${theirs}3`)).toEqual(
          file("$&", "3"),
        );
      },
    ),
  );
});

it("finds the object that ends a reply, after any prose", () => {
  fc.assert(
    fc.property(fc.string(), fc.string(), fc.boolean(), (prose, reason, isFenced) => {
      const json = JSON.stringify({ reason, verdict: "no" });
      expect(
        finalObject(
          `${prose}\n${isFenced ? `\`\`\`json\n${json}\n\`\`\`` : json}\n`,
          ["verdict"],
          "",
        ),
      ).toEqual({ reason, verdict: "no" });
    }),
  );
});

it("splits SSH's wire format, and takes no signature over other text or with a changed byte", () => {
  const { file, public: line } = new Sandbox().key("first");
  const signature = sign("message", file);
  expect(verifySignature("message", signature)).toBe(parsePublicKey(line));
  const blob = Buffer.from(signature.split("\n").slice(1, -2).join(""), "base64");
  fc.assert(
    fc.property(
      fc.array(fc.uint8Array().map(Buffer.from)),
      fc.nat(blob.length - 1),
      (parts, at) => {
        expect(
          wireStrings(
            Buffer.concat(parts.flatMap((part) => [Buffer.of(0, 0, 0, part.length), part])),
          ),
        ).toEqual(parts);
        const changed = Buffer.from(
          blob.map((byte, index) => (index === at ? byte ^ 1 : byte)),
        ).toString("base64");
        expect(verifySignature(`message${at}`, signature)).toBeNull();
        expect(
          verifySignature(
            "message",
            `-----BEGIN SSH SIGNATURE-----\n${changed}\n-----END SSH SIGNATURE-----\n`,
          ),
        ).toBeNull();
      },
    ),
  );
});

it("writes a tree byte for byte as git does", () => {
  const { dir } = Sandbox.repository();
  const git = (input: string, ...args: string[]) =>
    execFileSync("git", args, { cwd: dir, env: ENV, input });
  const entry = fc.record({
    name: fc.stringMatching(/^a[.0 é-]{0,2}$/),
    mode: fc.constantFrom("100644", "100755", "40000"),
  });
  fc.assert(
    fc.property(fc.uniqueArray(entry, { selector: ({ name }) => name }), (entries) => {
      const oid = "1".repeat(40);
      const listed = entries
        .map(({ name, mode }) => `${mode} ${mode === "40000" ? "tree" : "blob"} ${oid}\t${name}\0`)
        .join("");
      const bytes = git(
        "",
        "cat-file",
        "tree",
        git(listed, "mktree", "-z", "--missing").toString().trim(),
      );
      const tree = new Map(entries.map(({ name, mode }) => [name, { mode, oid }]));
      expect([serialiseTree(tree), parseTree(bytes, "sha1")]).toEqual([bytes, tree]);
    }),
    { numRuns: 40 },
  );
});

it("quotes any text as one word of a shell command", () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(..."a '\"$`\\;*~#!\n()") }), 200);
  expect(
    execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`])
      .toString()
      .split("\0"),
  ).toEqual([...words, ""]);
});

it("keeps a variable as it was typed, and a tool's arguments as numbers", () => {
  expect(
    parseSourceText(
      "a.yaml",
      "{vars: {zip: 01234, id: 7}, args: {id: 7}, price: {input: 3}, qualities: {args: {must_contain: 1.10}}}",
    ).value,
  ).toEqual({
    vars: { zip: "01234", id: 7 },
    args: { id: 7 },
    price: { input: 3 },
    qualities: { args: { must_contain: "1.10" } },
  });
});

it("reads a quoted header that holds the delimiter or a line break as one column", () => {
  const { header, rows } = parseCsv(
    "a.csv",
    ',\n"question, in\nfull",__expected\n"a\nb",c\n\nd,e\n',
    ["__expected"],
  );
  expect(header).toEqual(["question, in\nfull", "__expected"]);
  expect(rows.map((row) => [row.lineOf([]), row.value])).toEqual([
    [4, { "question,_in_full": "a\nb", __expected: "c" }],
    [7, { "question,_in_full": "d", __expected: "e" }],
  ]);
});

it("knows the line of each part of a document, and of each row in a JSON file", () => {
  const { lineOf } = parseSourceText("a.yaml", "s:\n  tasks:\n    - id: a\n\n    - id: b");
  expect([lineOf(["s", "tasks", 0]), lineOf(["s", "tasks", 1, "id"])]).toEqual([3, 5]);
  const { rows } = parseRows("a.json", Buffer.from('[\n{"id": 1},\n\n{"id": 2}]'), SHAPE);
  expect(rows.map((row) => row.lineOf([]))).toEqual([2, 4]);
});
