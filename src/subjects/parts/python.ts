// The string constants of a Python module and of its classes.
import type { Node, Parser } from "web-tree-sitter";
import { loadParser, parserFile } from "../../platform/files.js";
import { withLf } from "../../platform/formats/decode.js";
import {
  ANY_KEY,
  type Definition,
  escapeBlock,
  escapeLine,
  INTERPOLATED,
  type Literal,
  type Mention,
  NOT_A_STRING,
  type Parsed,
  type SyntaxFault,
} from "./parsed.js";

let started: Promise<Parser> | undefined;

async function startParser(): Promise<Parser> {
  const { Parser, Language } = loadParser("tree-sitter");
  await Parser.init();
  return new Parser().setLanguage(await Language.load(parserFile("tree-sitter-python.wasm")));
}

const ENCODING = /^(?:[ \t\f]*(?:#.*)?\r?\n)?[ \t\f]*#.*?coding[:=][ \t]*([\w.-]+)/;

export async function parsePython(source: string): Promise<Parsed | SyntaxFault> {
  // Python also ends a line at a lone carriage return.
  const code = source.replace(/\r(?!\n)/g, "\n");
  const encoding = ENCODING.exec(code)?.[1] ?? "utf-8";
  if (!/^(utf[-_]?8|ascii)$/i.test(encoding))
    return { at: 0, message: `it declares the encoding ${encoding}, and only UTF-8 is read` };
  started ??= startParser();
  const parser = await started;
  // A tree lives outside the garbage collector's reach, so none is kept.
  const withTree = <T>(read: (module: Node) => T): T => {
    const tree = parser.parse(code);
    try {
      return read(tree?.rootNode as Node);
    } finally {
      tree?.delete();
    }
  };
  return withTree((module) => {
    if (module.hasError) return { at: firstError(module).startIndex, message: "invalid syntax" };
    return {
      definitions: definitionsIn(module, []),
      flaw: findBadLayout(module),
      findMentions: (words) => withTree((again) => mentionsIn(again, words)),
    };
  });
}

function firstError(node: Node): Node {
  const inner = node.children.find((child) => child.hasError);
  return inner === undefined ? node : firstError(inner);
}

/** The grammar lets these pass, and Python does not. */
function findBadLayout(module: Node): SyntaxFault | undefined {
  for (const block of [module, ...module.descendantsOfType("block")]) {
    const statements = childrenOf(block);
    const column = block === module ? 0 : statements[0]?.startPosition.column;
    if (column === undefined) return { at: block.startIndex, message: "a block is not indented" };
    const stray = statements.find(
      ({ startPosition: start }, at) =>
        start.column !== column && start.row !== statements[at - 1]?.endPosition.row,
    );
    if (stray !== undefined) return { at: stray.startIndex, message: "unexpected indentation" };
  }
  const cut = module.descendantsOfType("assignment").find((assignment) => {
    const end = (field(assignment, "right")?.startIndex ?? 0) - assignment.startIndex;
    return /=[ \t]*(#.*)?\r?\n\s*$/.test(assignment.text.slice(0, Math.max(end, 0)));
  });
  return cut && { at: cut.startIndex, message: "the line ends inside a statement" };
}

function definitionsIn(block: Node, outer: string[]): Definition[] {
  const found: Definition[] = [];
  const names = new Set<string>();
  for (const [index, statement] of childrenOf(block).entries()) {
    const node = field(statement, "definition") ?? statement;
    const [first] = node.type === "expression_statement" ? childrenOf(node) : [];
    const [name, body] = [field(node, "name"), field(node, "body")];
    if (node.type === "class_definition" && name && body) {
      const keys = [...outer, nameOf(name)];
      const decorators = statement.text.slice(0, node.startIndex - statement.startIndex);
      const through = decorators + (field(node, "superclasses")?.text ?? "");
      found.push({ keys, at: name.startIndex, value: NOT_A_STRING, through });
      found.push(...definitionsIn(body, keys));
    }
    // DSPy takes a signature's instructions from its docstring.
    if (first?.type === "string" && index === 0)
      found.push(...define([...outer, "__doc__"], first, first));
    const [left, right] = ["left", "right"].map((side) => field(first, side));
    if (first?.type !== "assignment" || !left || !right) continue;
    const keys = keysOf(left);
    // A dictionary is often filled one statement at a time.
    if (left.type === "identifier") names.add(nameOf(left));
    if (names.has(keys[0] ?? "")) found.push(...define([...outer, ...keys], left, right));
  }
  return found;
}

function define(keys: string[], name: Node, value: Node): Definition[] {
  const through = field(value, "function")?.text;
  return [
    { keys, at: name.startIndex, value: readString(value), through },
    ...membersOf(value).flatMap(([key, member]) => define([...keys, key], member, member)),
  ];
}

/** The items of a dictionary or a list, or the arguments of a call. */
function membersOf(node: Node): [key: string, value: Node][] {
  const isCollection = ["dictionary", "list", "tuple"].includes(node.type);
  const items = isCollection ? childrenOf(node) : argumentsOf(node);
  const spread = items.findIndex(({ type }) => type === "list_splat");
  return items.map((item, index) => {
    if (item.type === "dictionary_splat" || (spread !== -1 && index >= spread))
      return [ANY_KEY, item];
    const [key, name, value] = ["key", "name", "value"].map((each) => field(item, each));
    if (item.type === "pair") return [keyOf(key), value ?? item];
    return item.type === "keyword_argument" && name
      ? [nameOf(name), value ?? item]
      : [String(index), item];
  });
}

function keyOf(node: Node | undefined): string {
  if (node?.type === "integer") return node.text;
  const literal = node && readString(node);
  return typeof literal === "object" ? literal.text : ANY_KEY;
}

function field(node: Node | null | undefined, name: string): Node | undefined {
  return node?.childForFieldName(name) ?? undefined;
}

/** Without comments. */
function childrenOf(node: Node): Node[] {
  return node.namedChildren.filter(({ type }) => !/^(comment|line_continuation)$/.test(type));
}

function argumentsOf(node: Node): Node[] {
  const list = field(node, "arguments");
  return list?.type === "argument_list" ? childrenOf(list) : [];
}

/** Python takes names that look alike for one. */
function nameOf({ text }: Node): string {
  return text.normalize("NFKC");
}

/** The text that an expression stands for where that takes no running, or else what it is. */
function readString(node: Node): Literal | string {
  if (node.type === "call") return readCall(node);
  const pieces = piecesOf(node);
  const isOther = /^(dictionary|list|tuple|integer|float|true|false|none)$/.test(node.type);
  if (pieces === undefined) return isOther ? NOT_A_STRING : "computed";
  const read = pieces.map(readPiece);
  const refusal = read.find((piece) => typeof piece === "string");
  if (refusal !== undefined) return refusal;
  const literals = read as [Literal, ...Literal[]];
  const text = literals.map((piece) => piece.text).join("");
  // Parentheses that open before the first piece and close between two belong to the string.
  const inner = node.type === "parenthesized_expression" && childrenOf(node)[0];
  if (inner) return readString(inner);
  return { ...literals[0], text, start: node.startIndex, end: node.endIndex };
}

/** The literals that are joined by standing side by side, or by `+`. */
function piecesOf(node: Node): Node[] | undefined {
  if (node.type === "string") return [node];
  const isJoin =
    /^(concatenated_string|parenthesized_expression)$/.test(node.type) ||
    (node.type === "binary_operator" && field(node, "operator")?.text === "+");
  const pieces = isJoin ? childrenOf(node).map(piecesOf) : [undefined];
  return pieces.every((each) => each !== undefined) ? pieces.flat() : undefined;
}

const ESCAPE =
  /\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|[0-7]{1,3}|.)/gs;
const ESCAPED: Record<string, string> = {
  ...{ a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" },
  ...{ "\n": "", "\\": "\\", "'": "'", '"': '"' },
};

function readPiece(node: Node): Literal | string {
  const [opening = "", prefix = "", quote = ""] = /^(\w*)("""|'''|.)/.exec(node.text) ?? [];
  const [isRaw, isFormat] = [/r/i.test(prefix), /f/i.test(prefix)];
  if (!/^(u|r|f|rf|fr)?$/i.test(prefix) || quote === "`") return NOT_A_STRING;
  const body = withLf(node.text.slice(opening.length, -quote.length));
  if (isFormat && /[{}]/.test(body.replace(/\{\{|\}\}/g, ""))) return `an f-string ${INTERPOLATED}`;
  const unread =
    !isRaw && [...body.matchAll(ESCAPE)].find(([, code]) => /^[NxuU]$/.test(`${code}`));
  if (unread) return `written with ${unread[0]}, an escape that is not read`;

  const single = isFormat ? body.replace(/([{}])\1/g, "$1") : body;
  const escapePiece = (piece: string): string => {
    const doubled = isFormat ? piece.replace(/[{}]/g, "$&$&") : piece;
    if (isRaw) return doubled;
    return quote.length === 3 ? escapeBlock(doubled, quote.charAt(0)) : escapeLine(doubled, quote);
  };
  return {
    text: isRaw ? single : single.replace(ESCAPE, decodeEscape),
    start: node.startIndex,
    end: node.endIndex,
    escape: escapePiece,
    spell: (text) => [opening + escapePiece(text) + quote, `"${escapeLine(text)}"`],
  };
}

function decodeEscape(whole: string, code: string): string {
  if (/^[0-7]/.test(code)) return String.fromCodePoint(Number.parseInt(code, 8));
  if (/^[xuU]/.test(code)) return String.fromCodePoint(Number.parseInt(code.slice(1), 16));
  return ESCAPED[code] ?? whole;
}

const SPACE = String.raw`[\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]`;
const [LEADING, TRAILING] = [`^${SPACE}+`, `(?<!${SPACE})${SPACE}+$`];
const STRIPS = new Map([
  ["strip", new RegExp(`${LEADING}|${TRAILING}`, "g")],
  ["lstrip", new RegExp(LEADING)],
  ["rstrip", new RegExp(TRAILING)],
]);
/** How each spelling of the function must have been imported. */
const DEDENTS = new Map([
  ["dedent", /^from textwrap import (\w+, )*dedent(?! as)\b/],
  ["textwrap.dedent", /^import (\w+, )*textwrap(?! as)\b/],
]);

/** Only `.strip()` and `textwrap.dedent()` are understood. */
function readCall(call: Node): Literal | string {
  const callee = field(call, "function") as Node;
  const [first, ...others] = argumentsOf(call);
  const strip = STRIPS.get(field(callee, "attribute")?.text ?? "");
  const imported = DEDENTS.get(callee.text);
  const isDedent =
    imported !== undefined && call.tree.rootNode.children.some(({ text }) => imported.test(text));
  const inner = strip && !first ? field(callee, "object") : isDedent && !others.length && first;
  if (!inner) return "computed by a call";
  const literal = readString(inner);
  if (typeof literal === "string") return literal;
  const wrapper = { start: call.startIndex, end: call.endIndex };
  if (strip) return { ...literal, wrapper, text: literal.text.replace(strip, "") };

  const lines = literal.text.split("\n").map((line) => (/^[ \t]+$/.test(line) ? "" : line));
  const indents = lines.filter(Boolean).map((line) => /^[ \t]*/.exec(line)?.[0] ?? "");
  let [margin = ""] = indents;
  while (!indents.every((indent) => indent.startsWith(margin))) margin = margin.slice(0, -1);
  return {
    ...literal,
    wrapper,
    text: lines.map((line) => line.slice(margin.length)).join("\n"),
    escape: (piece) => literal.escape(piece.replace(/\n(?=[^\n])/g, `\n${margin}`)),
  };
}

function mentionsIn(module: Node, words: ReadonlySet<string>): Mention[] {
  return module
    .descendantsOfType(["identifier", "wildcard_import"])
    .filter((word) => words.has(nameOf(word)))
    .map(mentionOf);
}

function mentionOf(node: Node): Mention {
  const parent = node.parent as Node;
  if (isLink(node)) return mentionOf(parent);
  const around = ancestorsOf(node);
  const statement = around.find((each) => /^(block|module)$/.test(`${each.parent?.type}`)) ?? node;
  const length = (field(statement, "body")?.startIndex ?? Infinity) - statement.startIndex;
  const found = { keys: keysOf(node), at: node.startIndex, code: statement.text.slice(0, length) };
  if (!isTarget(node))
    return { ...found, role: field(parent, "function")?.equals(node) ? "calls" : "reads" };
  if (node.type !== "identifier" || parent.type === "global_statement")
    return { ...found, role: "sets" };
  const scopes = around.filter(
    (each) => SCOPE.test(each.type) && !field(each, "name")?.equals(node),
  );
  if (scopes.some(({ type }) => type !== "class_definition")) return { ...found, role: "shadows" };
  const classes = scopes.reverse().flatMap((scope) => keysOf(field(scope, "name")));
  return { ...found, keys: [...classes, ...found.keys], role: "sets" };
}

const SCOPE = /^(class_definition|function_definition|lambda|for_in_clause)$/;

function ancestorsOf(node: Node | null): Node[] {
  return node === null ? [] : [node, ...ancestorsOf(node.parent)];
}

function isLink(node: Node): boolean {
  const parent = node.parent as Node;
  if (parent.type === "subscript") return field(parent, "value")?.equals(node) === true;
  return parent.type === "attribute";
}

function keysOf(node: Node | undefined): string[] {
  if (node?.type === "attribute")
    return [...keysOf(field(node, "object")), ...keysOf(field(node, "attribute"))];
  if (node?.type === "subscript")
    return [...keysOf(field(node, "value")), keyOf(field(node, "subscript"))];
  return [node && /^(identifier|wildcard_import)$/.test(node.type) ? nameOf(node) : ANY_KEY];
}

/** What only groups the names that a statement binds. */
const GROUP =
  /^(pattern_list|(tuple|list|list_splat|dictionary_splat)_pattern|tuple|list|list_splat|parenthesized_expression|expression_list|dotted_name|type)$/;
/** What binds each name that it holds. */
const BINDS =
  /^(as_pattern_target|(case|splat|keyword)_pattern|(delete|global|import)_statement|(lambda_)?parameters)$/;
/** What binds the name in one of its fields. */
const BINDS_FIELD = [
  ["left", /^((augmented_)?assignment|for_statement|for_in_clause|type_alias_statement)$/],
  ["name", /^(named_expression|(function|class)_definition|(typed_)?default_parameter)$/],
  ["alias", /^aliased_import$/],
] as const;

function isTarget(node: Node): boolean {
  const parent = node.parent as Node;
  if (GROUP.test(parent.type)) return isTarget(parent);
  if (parent.type === "import_from_statement") return !field(parent, "module_name")?.equals(node);
  if (parent.type === "typed_parameter") return node.type !== "type";
  if (parent.type === "as_pattern") return parent.startIndex !== node.startIndex;
  // An annotation alone assigns nothing.
  if (parent.type === "assignment" && field(parent, "right") === undefined) return false;
  const [bound] = BINDS_FIELD.find(([, types]) => types.test(parent.type)) ?? [];
  return bound ? field(parent, bound)?.equals(node) === true : BINDS.test(parent.type);
}
