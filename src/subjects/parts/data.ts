// The strings in JSON, YAML and TOML, each under its key path.
import type { Node as JsonNode, ParseError } from "jsonc-parser";
import type { AST } from "toml-eslint-parser";
import { isAlias, isMap, isNode, isScalar, isSeq, parseAllDocuments, type Scalar } from "yaml";
import { messageOf } from "../../errors.js";
import { loadParser } from "../../platform/files.js";
import {
  type Definition,
  escapeBlock,
  escapeLine,
  type Literal,
  NOT_A_STRING,
  type Parsed,
  type SyntaxFault,
} from "./parsed.js";

function quoted(text: string, start: number, end: number): Literal {
  return { text, start, end, escape: escapeLine, spell: (next) => [`"${escapeLine(next)}"`] };
}

/** The tools that read these take comments and trailing commas. */
const WITH_COMMENTS = /\.jsonc$|(^|\/)(\.vscode\/|[jt]sconfig[^/]*$|\.?devcontainer\.json$)/i;

export function parseJsonStrings(source: string, path: string): Parsed | SyntaxFault {
  const { parseTree, printParseErrorCode } = loadParser("json");
  const read = (isStrict: boolean): [JsonNode | undefined, SyntaxFault | undefined] => {
    const errors: ParseError[] = [];
    const options = { allowTrailingComma: !isStrict, disallowComments: isStrict };
    const tree = parseTree(source, errors, options);
    const [first] = errors;
    const words = first && printParseErrorCode(first.error).replace(/\B[A-Z]/g, " $&");
    return [tree, first && { at: first.offset, message: `${words?.toLowerCase()}` }];
  };
  const [tree, flaw] = read(true);
  const fault = flaw && read(false)[1];
  if (fault !== undefined) return fault;

  const definitions: Definition[] = [];
  const visit = (node: JsonNode | undefined, keys: string[]): void => {
    if (node === undefined) return;
    const { type, value, offset: at, length, children = [] } = node;
    const literal = type === "string" ? quoted(value, at, at + length) : NOT_A_STRING;
    definitions.push({ keys, at, value: literal });
    for (const [index, child] of children.entries()) {
      if (type === "array") visit(child, [...keys, String(index)]);
      else visit(child.children?.[1], [...keys, child.children?.[0]?.value]);
    }
  };
  visit(tree, []);
  return { definitions, flaw: WITH_COMMENTS.test(path) ? undefined : flaw };
}

export function parseYamlStrings(source: string): Parsed | SyntaxFault {
  // Many parsers let the later of two equal keys win, so both are listed.
  const documents = parseAllDocuments(source, { uniqueKeys: false, prettyErrors: false });
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error !== undefined) return { at: error.pos[0], message: error.message };

  const definitions: Definition[] = [];
  const anchors = new Map<string, unknown>();
  // YAML 1.1, as Python reads it, ends a line and so a comment at these too.
  const lineEnd = source.search(/[\x85\u2028\u2029]|\r(?!\n)/);
  let flaw: SyntaxFault | undefined =
    lineEnd === -1 ? undefined : { at: lineEnd, message: "parsers disagree on this line break" };
  const resolve = (node: unknown): unknown => {
    if (isAlias(node) && !anchors.has(node.source))
      flaw ??= { at: node.range?.[0] ?? 0, message: `*${node.source} has no anchor` };
    if (isNode(node) && node.anchor) anchors.set(node.anchor, node);
    return isAlias(node) ? anchors.get(node.source) : node;
  };
  const visit = (node: unknown, keys: string[], column: number): void => {
    if (!isNode(node)) return;
    resolve(node);
    const at = node.range?.[0] ?? 0;
    const isText = isScalar(node) && typeof node.value === "string";
    const other = isAlias(node) ? `an alias of &${node.source}` : NOT_A_STRING;
    const value = isText && !node.tag ? yamlLiteral(source, node, column) : other;
    definitions.push({ keys, at, value: isText && node.tag ? "tagged" : value, through: node.tag });
    const own = at - source.lastIndexOf("\n", at - 1) - 1;
    if (isSeq(node))
      for (const [index, item] of node.items.entries()) visit(item, [...keys, String(index)], own);
    if (isMap(node))
      for (const { key, value } of node.items) visit(value, [...keys, String(resolve(key))], own);
  };
  for (const { contents } of documents) visit(contents, [], 0);
  if (documents[1]) flaw ??= { at: documents[1].range[0], message: "a second document starts" };
  return { definitions, flaw };
}

/** `column` is that of the map or list that holds it. */
function yamlLiteral(source: string, { value, type, range }: Scalar, column: number): Literal {
  const [start = 0, end = 0] = range ?? [];
  const raw = source.slice(start, end).replace(/\r?\n$/, "");
  const plain = quoted(value as string, start, start + raw.length);
  if (type === "QUOTE_DOUBLE") return plain;
  const remark = /^\S*(.*)/.exec(raw)?.[1];
  const indent = /\n( +)\S/.exec(raw)?.[1] ?? " ".repeat(column + 2);
  const indented = (piece: string): string => piece.replace(/\n(?=[^\n])/g, `\n${indent}`);
  const isBlock = type === "BLOCK_LITERAL" || type === "BLOCK_FOLDED";
  const escapePiece = (piece: string): string =>
    type === "QUOTE_SINGLE" ? piece.replaceAll("'", "''") : indented(piece);
  const inOwnStyle = (text: string): string[] => {
    if (type === "QUOTE_SINGLE") return [`'${escapePiece(text)}'`];
    // YAML 1.1 reads some single words, and a date with its time, as other than text.
    if (!isBlock) return /^\p{L}.* /u.test(text) ? [text] : [];
    const ending = text.endsWith("\n\n") ? "+" : text.endsWith("\n") ? "" : "-";
    return [`|${ending}${remark}${indented(`\n${text.replace(/\n$/, "")}`)}`];
  };
  const inQuotes = (text: string): string => `"${escapeLine(text)}"${isBlock ? remark : ""}`;
  return { ...plain, escape: escapePiece, spell: (text) => [...inOwnStyle(text), inQuotes(text)] };
}

export function parseTomlStrings(source: string): Parsed | SyntaxFault {
  const read = (tomlVersion: "1.0" | "1.1"): AST.TOMLProgram | SyntaxFault => {
    try {
      return loadParser("toml").parseTOML(source, { tomlVersion });
    } catch (error) {
      return { at: (error as { index?: number }).index ?? 0, message: messageOf(error) };
    }
  };
  const strict = read("1.0");
  const program = "body" in strict ? strict : read("1.1");
  if (!("body" in program)) return program;

  const definitions: Definition[] = [];
  const visit = (node: AST.TOMLNode, keys: string[]): void => {
    if (node.type === "TOMLKeyValue")
      visit(node.value, [...keys, ...node.key.keys.map((k) => ("name" in k ? k.name : k.value))]);
    else if (node.type === "TOMLArray")
      for (const [index, item] of node.elements.entries()) visit(item, [...keys, String(index)]);
    else if ("body" in node)
      for (const item of node.body)
        visit(item, node.type === "TOMLTable" ? node.resolvedKey.map(String) : keys);
    else if (node.type === "TOMLValue") {
      const value = node.kind === "string" ? tomlLiteral(source, node) : NOT_A_STRING;
      definitions.push({ keys, at: node.range[0], value });
    }
  };
  visit(program, []);
  return { definitions, flaw: "body" in strict ? undefined : strict };
}

function tomlLiteral(source: string, { value, range, style }: AST.TOMLStringValue): Literal {
  const plain = quoted(value, ...range);
  const [, quote = "", lineBreak] = /^("""|'''|["'])(\r?\n)?/.exec(source.slice(...range)) ?? [];
  const escapePiece = (piece: string): string => {
    if (style === "literal") return piece;
    return quote.length === 3 ? escapeBlock(piece, '"') : escapeLine(piece);
  };
  const own = (text: string): string => quote + (lineBreak ? "\n" : "") + escapePiece(text) + quote;
  return { ...plain, escape: escapePiece, spell: (text) => [own(text), ...plain.spell(text)] };
}
