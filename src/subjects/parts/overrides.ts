// Finds the code, besides its definition, that has a say in what a name holds.
import { withLf } from "../../platform/formats/decode.js";
import { ANY_KEY, type Mention } from "./parsed.js";
import { lineAt, nameOf, type ParsedFile, type Part } from "./part.js";

export interface Override {
  line: number;
  /** Tells it from others, wherever in the file it moves. */
  code: string;
  /** Whether it does set the name. Otherwise it only could. */
  isCertain: boolean;
}

/** These reach a name without spelling it. `*` stands for `import *` and `export *`. */
const REFLECTION = [
  ...["*", "globals", "locals", "vars", "exec", "eval", "setattr", "delattr", "patch", "modules"],
  ...["__dict__", "__globals__", "__setattr__", "__getattr__", "__builtins__", "__import__"],
  ...["f_globals", "f_locals", "builtins", "Function", "Reflect", "defineProperty", "exports"],
  ...["defineProperties", "globalThis", "prototype"],
];

export function overridesOf(file: ParsedFile, part: Part): Override[] {
  const { keys } = part;
  const [root = ""] = keys;
  const name = nameOf(part);
  const found = (at: number, code: string, isCertain: boolean): Override => {
    return { line: lineAt(file, at), code: withLf(code), isCertain };
  };
  const onPath = file.definitions.filter(
    (each) => leadsTo(each.keys, keys) || nameOf(each) === name,
  );
  const redefinitions = onPath.flatMap((each, at) => {
    const isRepeat = onPath.slice(0, at).some((earlier) => nameOf(earlier) === nameOf(each));
    const isUnknown = each.keys.includes(ANY_KEY);
    if (isUnknown && each.at < part.at) return [];
    return found(each.at, JSON.stringify([each.keys, each.through]), isRepeat || isUnknown);
  });

  const helpers = part.value.wrapper ? ["dedent", "textwrap"] : [];
  const defined = new Set(file.definitions.map(({ at }) => at));
  const mentions = file.findMentions?.(new Set([...keys, ...helpers, ...REFLECTION])) ?? [];
  const couldChange = ({ keys: chain, role }: Mention): boolean => {
    const isBound = role === "sets" || role === "shadows";
    // Whoever is handed a dictionary or an object can change its members.
    const holder = role === "calls" ? chain.slice(0, -1) : chain;
    const handsOut = holder[0] === root && holder.length < keys.length && leadsTo(holder, keys);
    return (
      handsOut ||
      chain.some((key) => REFLECTION.includes(key)) ||
      (isBound && (chain.at(-1) === root || helpers.some((helper) => chain.includes(helper)))) ||
      (role === "sets" && chain.length > 1 && chain.at(-1) === keys.at(-1))
    );
  };
  // A statement is known by its code, which may hold the string itself.
  const literal = file.source.slice(part.value.start, part.value.end);
  const uses = mentions.flatMap((mention) => {
    const { keys: chain, role, at, code } = mention;
    const isSet = role === "sets" && chain[0] === root && leadsTo(chain, keys);
    const isOwn = onPath.some((each) => each.at === at);
    // Another class may well have a member of the same name.
    const isAnothers = defined.has(at) && file.source.startsWith(`${chain.at(-1)}`, at);
    if (isOwn || !(isSet || (!isAnothers && couldChange(mention)))) return [];
    return found(at, code.replace(literal, ""), isSet);
  });
  return [...redefinitions, ...uses];
}

/** Where another file sets a name that it may have imported from `module`. */
export function overridesFromOutside(file: ParsedFile, { keys }: Part, module: string): Override[] {
  const [root = ""] = keys;
  if (file.fault !== undefined) return [{ line: 1, code: file.source, isCertain: false }];
  const couldChange = ({ keys: chain, role, code }: Mention): boolean => {
    const at = chain.indexOf(root);
    if (at === -1) return code.includes(root) && !chain.includes("exports");
    if (
      chain.length === 1 ||
      (at > 0 && (OWN.test(`${chain[0]}`) || !file.source.toLowerCase().includes(module)))
    )
      return false;
    return role === "calls"
      ? MUTATES.test(`${chain.at(-1)}`) && leadsTo(chain.slice(at, -1), keys)
      : role === "sets" && leadsTo(chain.slice(at), keys);
  };
  return (file.findMentions?.(new Set([root, ...REFLECTION])) ?? [])
    .filter(couldChange)
    .map(({ at, code }) => ({ line: lineAt(file, at), code: withLf(code), isCertain: false }));
}

const OWN = /^(self|cls)$/;
const MUTATES =
  /^(update|pop|clear|insert|remove|reverse|sort|__setitem__|(un)?shift|splice|fill)$/;

/** Whether these keys name the string, or something that holds it. */
function leadsTo(keys: readonly string[], to: readonly string[]): boolean {
  return keys.length <= to.length && keys.every((key, at) => key === to[at] || key === ANY_KEY);
}
