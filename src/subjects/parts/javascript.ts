// The string constants at the top of a JavaScript or TypeScript module.
import type { ParserPlugin } from "@babel/parser";
import type { Node } from "@babel/types";
import { messageOf } from "../../errors.js";
import { loadParser } from "../../platform/files.js";
import {
  ANY_KEY,
  type Definition,
  escapeControls,
  escapeLine,
  INTERPOLATED,
  type Literal,
  type Mention,
  NOT_A_STRING,
  type Parsed,
  type Span,
  type SyntaxFault,
} from "./parsed.js";

export function parseJavaScript(source: string, path: string): Parsed | SyntaxFault {
  const plugins: ParserPlugin[] = ["decorators", "decoratorAutoAccessors"];
  if (/\.[cm]?tsx?$/i.test(path)) plugins.push("typescript");
  if (!/\.[cm]?ts$/i.test(path)) plugins.push("jsx");
  try {
    const { program, errors } = loadParser("babel").parse(source, {
      sourceType: "unambiguous",
      plugins,
      errorRecovery: true,
      attachComment: false,
      createParenthesizedExpressions: true,
      allowReturnOutsideFunction: true,
      allowUndeclaredExports: true,
    });
    return {
      definitions: program.body.flatMap((statement) => definitionsIn(statement, source)),
      flaw: errors?.map(faultOf)[0],
      findMentions: (words) => mentionsIn([program], words, source),
    };
  } catch (error) {
    return faultOf(error);
  }
}

function faultOf(error: unknown): SyntaxFault {
  const message = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
  return { at: (error as { pos?: number }).pos ?? 0, message };
}

function spanOf({ start, end }: Node): Span {
  return { start: start ?? 0, end: end ?? 0 };
}

function textOf(node: Node, source: string): string {
  return source.slice(spanOf(node).start, spanOf(node).end);
}

function definitionsIn(node: Node | null | undefined, source: string): Definition[] {
  switch (node?.type) {
    case "ExportNamedDeclaration": {
      const exported = definitionsIn(node.declaration, source);
      return exported.map((each) => ({ ...each, through: `export ${each.through}` }));
    }
    case "ExportDefaultDeclaration":
      return node.declaration.type === "ClassDeclaration"
        ? definitionsIn(node.declaration, source)
        : define(["default"], node, node.declaration, source);
    case "ClassDeclaration":
      return define([node.id?.name ?? "default"], node.id ?? node, node, source);
    case "VariableDeclaration":
      return node.declarations.flatMap(({ id, init }) =>
        id.type === "Identifier" && init ? define([id.name], id, init, source) : [],
      );
    case "ExpressionStatement": {
      // CommonJS
      const { expression: set } = node;
      if (set.type !== "AssignmentExpression" || set.operator !== "=") return [];
      const keys = keysOf(set.left);
      return /^(module,)?exports(,|$)/.test(keys.join())
        ? define(keys.slice(keys.indexOf("exports") + 1), set.left, set.right, source)
        : [];
    }
    default:
      return [];
  }
}

function define(keys: string[], name: Node, written: Node, source: string): Definition[] {
  const node = unwrapped(written);
  // `module.exports = { P }` passes a constant on, and defines none.
  if (node.type === "Identifier" && keys.join() === node.name) return [];
  const through = "callee" in node ? textOf(node.callee, source) : undefined;
  return [
    { keys, at: spanOf(name).start, value: readString(node, source), through },
    ...membersOf(node).flatMap(([key, member]) => define([...keys, key], member, member, source)),
  ];
}

const WRAPPER = /^(Parenthesized|TS(As|Satisfies|NonNull))Expression$|^TSTypeAssertion$/;

function unwrapped(node: Node): Node {
  return WRAPPER.test(node.type) ? unwrapped((node as { expression: Node }).expression) : node;
}

/** The members of an object, a class or an array, or the arguments of a call. */
function membersOf(node: Node): [key: string, value: Node][] {
  if (node.type === "ObjectExpression" || node.type === "ClassDeclaration") {
    const members = "properties" in node ? node.properties : node.body.body;
    return members.map((member) => [
      "key" in member ? keyOf(member.key, "computed" in member && member.computed) : ANY_KEY,
      ("value" in member && member.value) || member,
    ]);
  }
  const items = "elements" in node ? node.elements : "arguments" in node ? node.arguments : [];
  const only = "arguments" in node && items.length === 1 && unwrapped(items[0] as Node);
  if (only && only.type === "ObjectExpression") return membersOf(only);
  const spread = items.findIndex((item) => item?.type === "SpreadElement");
  return items.flatMap((item, index) =>
    item ? [[spread !== -1 && index >= spread ? ANY_KEY : String(index), item]] : [],
  );
}

function keyOf(node: Node, isComputed: boolean | undefined): string {
  if (node.type === "StringLiteral" || node.type === "NumericLiteral") return String(node.value);
  if (node.type === "PrivateName") return `#${node.id.name}`;
  return node.type === "Identifier" && !isComputed ? node.name : ANY_KEY;
}

/** The string, or else what is there in its place. */
function readString(written: Node, source: string): Literal | string {
  const node = unwrapped(written);
  const span = spanOf(node);
  const literal = (text: string, quote: string, write: Literal["escape"]): Literal => {
    return { ...span, text, escape: write, spell: (next) => [quote + write(next) + quote] };
  };
  switch (node.type) {
    case "StringLiteral": {
      const quote = source.charAt(span.start);
      return literal(node.value, quote, (piece) => escapeLine(piece, quote));
    }
    case "TemplateLiteral":
      return node.expressions.length > 0
        ? `a template literal ${INTERPOLATED}`
        : literal(node.quasis[0]?.value.cooked ?? "", "`", (piece) =>
            escapeControls(piece.replace(/[\\`]|\$(?=\{)/g, "\\$&")),
          );
    case "BinaryExpression": {
      const [left, right] = [readString(node.left, source), readString(node.right, source)];
      if (node.operator !== "+" || typeof left === "string" || typeof right === "string")
        return "computed";
      return { ...left, ...span, wrapper: undefined, text: left.text + right.text };
    }
    case "CallExpression": {
      const { callee, arguments: given } = node;
      if (callee.type !== "MemberExpression" || given.length > 0) return "computed by a call";
      const method = TRIMS.find((each) => each === keyOf(callee.property, callee.computed));
      const inner = method ? readString(callee.object, source) : "computed by a call";
      if (typeof inner === "string" || method === undefined) return inner;
      return { ...inner, wrapper: span, text: inner.text[method]() };
    }
    default:
      return /^(Object|Array|Class)|Literal$/.test(node.type) ? NOT_A_STRING : "computed";
  }
}

const TRIMS = ["trim", "trimStart", "trimEnd"] as const;

function keysOf(written: Node): string[] {
  const node = unwrapped(written);
  return node.type === "MemberExpression" || node.type === "OptionalMemberExpression"
    ? [...keysOf(node.object), keyOf(node.property, node.computed)]
    : [keyOf(node, false)];
}

/** A node, and then its ancestors from the inside out. */
type Trail = [Node, ...Node[]];

function mentionsIn(trail: Trail, words: ReadonlySet<string>, source: string): Mention[] {
  const [node, parent] = trail;
  const isWord = node.type === "Identifier" || (node.type === "StringLiteral" && isLink(trail));
  if (node.type === "ExportAllDeclaration")
    return [{ keys: ["*"], at: spanOf(node).start, code: textOf(node, source), role: "shadows" }];
  const children = Object.values(node).flat();
  return [
    ...(parent && isWord && words.has(keyOf(node, false)) ? [mentionOf(trail, source)] : []),
    ...children.flatMap((child) =>
      typeof child?.type === "string" ? mentionsIn([child, ...trail], words, source) : [],
    ),
  ];
}

function isLink([node, parent]: Trail): boolean {
  if (parent?.type !== "MemberExpression" && parent?.type !== "OptionalMemberExpression")
    return WRAPPER.test(parent?.type ?? "");
  return parent.object === node || keyOf(node, parent.computed) !== ANY_KEY;
}

function mentionOf(trail: Trail, source: string): Mention {
  const [node, ...around] = trail as [Node, ...Trail];
  if (isLink(trail)) return mentionOf(around, source);
  const statement = around.find(({ type }) => /(Statement|Declaration)$/.test(type)) ?? node;
  const { start, end } = spanOf(statement);
  const body = "body" in statement ? (statement.body as Node).start : undefined;
  const code = source.slice(start, body ?? end);
  return { keys: keysOf(node), at: spanOf(node).start, code, role: roleOf(trail) };
}

const PATTERN = /^((Array|Object)Pattern|RestElement|TSParameterProperty)$/;

function roleOf([node, ...around]: Trail): Mention["role"] {
  const [parent, grandparent] = around as Trail;
  const holds = (...fields: string[]): boolean =>
    Object.entries(parent).some(
      ([key, held]) => fields.includes(key) && [held].flat().includes(node),
    );
  const isInPattern =
    PATTERN.test(parent.type) ||
    (parent.type === "AssignmentPattern" && holds("left")) ||
    (grandparent?.type === "ObjectPattern" && holds("value"));
  if (isInPattern) return roleOf(around as Trail);
  if (holds("callee")) return "calls";
  if (/^(AssignmentExpression|For(In|Of)Statement)$/.test(parent.type) && holds("left"))
    return "sets";
  if ("operator" in parent && /^(delete|\+\+|--)$/.test(parent.operator)) return "sets";
  if (parent.type === "ExportSpecifier") {
    const isOwn =
      !(grandparent as { source?: Node }).source &&
      keyOf(parent.local, false) === keyOf(node, false);
    return holds("exported") && !isOwn ? "sets" : "reads";
  }
  // An object with such a key may be what the module exports.
  if (parent.type === "ObjectProperty" && holds("key") && !parent.shorthand) return "shadows";
  if (!holds("id", "params", "param", "local") || /^TS(Type|Interface)/.test(parent.type))
    return "reads";
  const isInFunction = around.some((each) => "params" in each && !(each === parent && holds("id")));
  return isInFunction ? "shadows" : "sets";
}
