// Reading and writing a string inside a file, held against each language's own parser.
import { execFileSync, spawnSync } from "node:child_process";
import { runInNewContext } from "node:vm";
import { transformSync } from "esbuild";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parse as parseYaml } from "yaml";
import {
  describeMissing,
  findPart,
  parseFile,
  writePart,
} from "../../../src/subjects/parts/part.js";

const HAS_PYTHON = spawnSync("python3", ["-c", "import tomllib"]).status === 0;

const sample = <T>(arbitrary: fc.Arbitrary<T>, numRuns = 150) =>
  fc.sample(arbitrary, { seed: 7, numRuns });
const joined = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 10 }).map((each) => each.join(""));
const between = (body: fc.Arbitrary<string>, ...quotes: [string, string][]) =>
  fc.tuple(fc.constantFrom(...quotes), body).map(([[open, close], text]) => open + text + close);

/** What each source gives the name, or null where Python refuses the file. */
function inPython(expression: string) {
  const program = `
import json, sys, tomllib, warnings
warnings.simplefilter("ignore")
def run(source):
    scope = {}
    exec(compile(source.encode(), "a.py", "exec"), scope)
    return scope
def read(source):
    try: return ${expression}
    except Exception: return None
print(json.dumps([read(each) for each in json.loads(sys.stdin.buffer.read())]))`;
  return (sources: string[]): unknown[] =>
    JSON.parse(
      String(execFileSync("python3", ["-c", program], { input: JSON.stringify(sources) })),
    );
}

function inNode(read: (source: string) => unknown) {
  return (sources: string[]) =>
    sources.map((source) => {
      try {
        return read(source.replace(/^\uFEFF/, ""));
      } catch {
        return null;
      }
    });
}

const PLAIN = [
  "Be brief.",
  " ",
  "é",
  "名",
  "😀",
  "#",
  ": ",
  "\\\\",
  "\\n",
  '\\"',
  "\\t",
  "\\u00e9",
];
const pythonLiteral = fc.oneof(
  between(
    joined(...PLAIN, "\\x41", "\\101", "\\q", "\\\n", "\\U0001F600", "{{", "}}", "\\'"),
    ...["", "u", "r", "f", "Rf"].flatMap((prefix): [string, string][] => [
      [`${prefix}"`, '"'],
      [`${prefix}'`, "'"],
    ]),
  ),
  between(joined(...PLAIN, "\n", "\n    ", "\n\t", "'", '" '), ['"""', '"""'], ["r'''", "'''"]),
);
const python = fc.oneof(
  pythonLiteral,
  fc
    .tuple(pythonLiteral, fc.constantFrom(" ", " + ", "  # why\n  "), pythonLiteral)
    .map((pieces) => `(\n  ${pieces.join("")}\n)`),
  between(pythonLiteral, ["", ".strip()"], ["dedent(", ")"], ["dedent(", ").lstrip()"]),
);

const scriptLiteral = fc.oneof(
  between(joined(...PLAIN, "\\x41", "\\u{1F600}", "\\\n", "\\q"), ['"', '"'], ["'", "'"]),
  between(joined(...PLAIN, "\n", "\\`", "\\${", "$", "'"), ["`", "`"], ["`", "`.trim()"]),
);
const script = fc.oneof(
  scriptLiteral,
  fc.tuple(scriptLiteral, scriptLiteral).map(([left, right]) => `(${left} +\n  ${right})`),
);

const LANGUAGES = [
  {
    path: "a.py",
    name: "P",
    around: ["from textwrap import dedent\n# é\nP: str = ", "  # kept\nQ = 1\n"],
    literal: python,
    own: inPython('run(source)["P"]'),
  },
  {
    path: "a.js",
    name: "P.system",
    around: ["// é\nconst P = { system: ", ", other: 1 }; // kept\n"],
    literal: script,
    own: inNode((source) => runInNewContext(`${source};P.system`)),
  },
  {
    path: "a.ts",
    name: "P",
    around: ["type T = string;\nconst P: T = ", " as T; // kept\n"],
    literal: script,
    own: inNode((source) => runInNewContext(`${transformSync(source, { loader: "ts" }).code};P`)),
  },
  {
    path: "a.json",
    name: "a.b.1",
    around: ['{\n  "a.b": ["é", ', '],\n  "z": 1.0\n}\n'],
    literal: between(joined(...PLAIN, "\\/", "\\ud83d\\ude00", "\\r"), ['"', '"']),
    own: inNode((source) => JSON.parse(source)["a.b"][1]),
  },
  {
    path: "a.yaml",
    name: "a.0.b",
    around: ["# é\na:\n  - b: ", "\n    c: 1.0 # kept\n"],
    literal: fc.oneof(
      between(joined(...PLAIN, "\\x41", "\n      "), ['"', '"'], ["'", "'"], ["Do it ", "."]),
      between(
        joined("Be brief.", "é # x", "\n      ", "\n\n      ", "\n        "),
        ...["|", "|-", "|+", ">", ">- # why"].map((head): [string, string] => [
          `${head}\n      Go`,
          ".",
        ]),
      ),
    ),
    own: inNode((source) => parseYaml(source, { version: "1.1" }).a[0].b),
  },
  {
    path: "a.toml",
    name: "a.0.b.c",
    around: ["# é\n[[a]]\nb.c = ", " # kept\nd = 1.0\n"],
    literal: fc.oneof(
      between(joined(...PLAIN), ['"', '"'], ["'", "'"]),
      between(joined(...PLAIN, "\n", "\\\n  ", '" '), ['"""', '"""'], ["'''\n", "'''"]),
    ),
    own: inPython('tomllib.loads(source.lstrip("\\ufeff"))["a"][0]["b"]["c"]'),
  },
];

const AWKWARD = [
  ..."\"'`\\\n\r\t\0 #{}$:-é😀\x85\u2028\uFEFF\x7f",
  '"""',
  "'''",
  "\\u",
  "yes",
  "\n  ",
];
const anyText = fc.oneof(
  joined(...AWKWARD, "Be brief."),
  fc.string({ unit: "binary", maxLength: 8 }),
);

async function read(path: string, source: string | Buffer, name: string) {
  const file = await parseFile(path, Buffer.from(source));
  return findPart(file, name)?.value.text ?? describeMissing(file, name);
}

describe.skipIf(!HAS_PYTHON).each(LANGUAGES)(
  "a string in $path",
  ({ path, name, around, literal, own }) => {
    const SAVED = [
      (text: string) => text,
      (text: string) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
    ] as const;
    const files = () => {
      const all = sample(fc.tuple(literal, fc.constantFrom(...SAVED))).map(([written, save]) => ({
        source: save(around.join(written)),
        ends: save(around.join("\0")).split("\0"),
      }));
      const texts = own(all.map(({ source }) => source));
      const valid = all.flatMap((file, at) =>
        typeof texts[at] === "string" ? { ...file, text: texts[at] } : [],
      );
      expect(valid.length).toBeGreaterThan(100);
      return valid;
    };

    it("reads as the language's own parser reads it", async () => {
      for (const { source, text } of files())
        expect(await read(path, source, name), source).toBe(text);
    });

    it("holds any text that is written to it, and no other byte changes", async () => {
      const changes = sample(fc.tuple(anyText, fc.nat(), fc.boolean()));
      const [written, wanted]: [string[], string[]] = [[], []];
      for (const [at, { source, text, ends }] of files().entries()) {
        const [added, place, isEdit] = changes[at];
        const next = isEdit
          ? [...text].toSpliced(place % (text.length + 1), 1, added).join("")
          : added;
        const after = String(await writePart(path, Buffer.from(source), name, next));
        expect(await read(path, after, name), after).toBe(next);
        expect([after.slice(0, ends[0].length), after.slice(-ends[1].length)]).toEqual(ends);
        written.push(after);
        wanted.push(next);
      }
      expect(own(written)).toEqual(wanted);
    });
  },
);

describe("writing a string", () => {
  it.each([
    ["a.py", 'P = (\n  "Be brief. "  # short\n  "Be kind."\n)\n'],
    ["a.py", 'from textwrap import dedent\nP = dedent("""\\\n  Be brief.\n  Be kind.\n  """)\n'],
    ["a.ts", "export const P = `\nBe brief.\nBe kind.\n`.trim();\n"],
    ["a.yaml", "P: >\n  Be brief.\n  Be kind.\nQ: 1\n"],
    ["a.json", '{"P": "\\u00e9 Be kind."}'],
  ])("keeps the layout of what it does not change, in %s", async (path, source) => {
    const text = (await read(path, source, "P")).replace("kind", "plain");
    const written = await writePart(path, Buffer.from(source), "P", text);
    expect(String(written)).toBe(source.replace("kind", "plain"));
  });
});

describe("a name", () => {
  it.each([
    ["a.py", "Qa.__doc__", 'class Qa(dspy.Signature):\n  """Hi"""\n'],
    ["a.py", "Bot.prompt", '@dataclass\nclass Bot:\n  prompt: str = "Hi"\n'],
    ["a.py", "bot.instructions", 'bot = Agent(name="b", instructions="Hi")\n'],
    ["a.py", "ALL.sum_up", 'ALL = {}\nALL["sum_up"] = "Hi"\n'],
    ["a.cjs", "P", 'const P = "Hi";\nmodule.exports = { P };'],
    ["a.py", "M.0.content", 'M = [{"role": "system", "content": "Hi"}]\n'],
    ["a.tsx", "bot.system", 'export const bot = new Agent({ system: "Hi" }), x = <p />;'],
    ["a.cjs", "P", 'module.exports = { P: "Hi" };'],
    ["a.mjs", "default", 'export default "Hi";'],
    ["a.jsonc", "a", '{ "a": "Hi", /* why */ }'],
  ])("in %s can be %s", async (path, name, source) => {
    expect(await read(path, source, name)).toBe("Hi");
  });

  it.each([
    ["a.py", 'P = f"Hi {user}"', /P in a.py is an f-string .* \(line 1\)/],
    ["a.py", 'P = "Hi " + rules()', /is computed/],
    ["a.py", 'P = "Hi %s" % user', /is computed/],
    ["a.py", 'P = "Hi" if short else "Hello"', /is computed/],
    ["a.py", 'P = "Hi {}".format(user)', /is computed by a call/],
    ["a.py", 'from mine import dedent\nP = dedent("Hi")', /is computed by a call/],
    ["a.py", 'P = "\\N{BULLET}"', /\\N, an escape that is not read/],
    ["a.py", 'P = b"Hi"', /is not a string/],
    ["a.py", '# coding: utf-7\nP = "Hi"', /declares the encoding utf-7/],
    ["a.ts", "const P = `Hi $\x7buser}`", /is a template literal with values/],
    ["a.ts", "const P = dedent`Hi`", /is computed/],
    ["a.js", 'const P = "Hi" + rules()', /is computed/],
    ["a.yaml", "a: &x Hi\nP: *x", /is an alias of &x/],
    ["a.yaml", "P: !env HI", /is tagged/],
    ["a.json", '{"Q": "Hi"}', /has no string named "P"/],
    ["a.toml", 'P = "Hi', /does not parse as TOML \(line 1/],
  ])("in %s is refused with the reason: %j", async (path, source, reason) => {
    expect(await read(path, source, "P")).toMatch(reason);
  });
});
