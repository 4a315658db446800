// The text that a Python expression stands for, where that takes no running.
import type { Node } from "web-tree-sitter";
import { withLf } from "../../platform/formats/decode.js";
import { escapeBlock, escapeLine, INTERPOLATED, type Literal, NOT_A_STRING } from "./parsed.js";

export function field(node: Node | null, name: string): Node | undefined {
  return node?.childForFieldName(name) ?? undefined;
}

/** Without comments. */
export function childrenOf(node: Node): Node[] {
  return node.namedChildren.filter(({ type }) => !/^(comment|line_continuation)$/.test(type));
}

export function argumentsOf(node: Node): Node[] {
  const list = field(node, "arguments");
  return list?.type === "argument_list" ? childrenOf(list) : [];
}

/** Python takes names that look alike for one. */
export function nameOf({ text }: Node): string {
  return text.normalize("NFKC");
}

/** The string, or else what is there in its place. */
export function readString(node: Node): Literal | string {
  if (node.type === "call") return readCall(node);
  const pieces = piecesOf(node);
  if (pieces === undefined)
    return /^(dictionary|list|tuple|integer|float|true|false|none)$/.test(node.type)
      ? NOT_A_STRING
      : "computed";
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
