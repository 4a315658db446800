// Fails if an import points up the list below, if files or folders form a cycle, or if the policy
// can reach the disk, a process or the network.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** A folder may import only those before it. */
const ORDER = [
  "errors",
  "version",
  "platform",
  "domain",
  "subjects",
  "policy",
  "ledger",
  "measure",
  "harness",
  "legacy",
  "improve",
  "commands",
  "ui",
  "index",
  "frostgate",
];
/** All that the policy may reach outside this source. None of it does I/O. */
const PURE_MODULES = [
  "node:buffer",
  "node:crypto",
  "node:path",
  "node:util",
  "diff",
  "fastest-levenshtein",
  "picomatch",
  "semver",
  "yaml",
  "zod",
];

const root = process.argv[2] ?? "src";
const problems = [];

/** For each module, what it imports: other modules by their path, and packages by their name. */
const imports = new Map(
  readdirSync(root, { recursive: true })
    .filter((file) => /\.tsx?$/.test(file))
    .map((file) => {
      const source = readFileSync(posix.join(root, file), "utf8");
      const names = [
        ...source.matchAll(/(?:^|^[ie}].* )(?:from|import) "([^"]+)";$|\bimport\("([^"]+)"/gm),
      ];
      const resolve = (name) => (name.startsWith(".") ? posix.join(file, "..", name) : name);
      const bare = (path) => path.replace(/\.[jt]sx?$/, "");
      return [bare(file), names.map(([, fixed, lazy]) => bare(resolve(fixed ?? lazy)))];
    }),
);

/** For each file or folder, the siblings that it imports. */
const siblings = new Map();
for (const [file, names] of imports) {
  const from = file.split("/");
  if (!ORDER.includes(from[0])) problems.push(`${file} is in no known folder`);
  for (const name of names.filter((each) => imports.has(each))) {
    const to = name.split("/");
    if (ORDER.indexOf(to[0]) > ORDER.indexOf(from[0]))
      problems.push(`${file} imports ${name}, which comes after it`);
    const depth = from.findIndex(
      (part, at) => part !== to[at] || at === from.length - 1 || at === to.length - 1,
    );
    const [own, other] = [from, to].map(
      (parts) => parts.slice(0, depth + 1).join("/") + (parts.length > depth + 1 ? "/" : ""),
    );
    siblings.set(own, (siblings.get(own) ?? new Set()).add(other));
  }
}

/** The shortest chain of imports from `start` to something that `isEnd` accepts. */
function chainTo(graph, start, isEnd) {
  const chains = new Map([[start, [start]]]);
  for (const [at, chain] of chains) {
    for (const next of graph.get(at) ?? []) {
      if (isEnd(next)) return [...chain, next];
      if (!chains.has(next)) chains.set(next, [...chain, next]);
    }
  }
  return undefined;
}

for (const start of siblings.keys()) {
  const cycle = chainTo(siblings, start, (next) => next === start);
  if (cycle?.every((each) => each >= start)) problems.push(`a cycle: ${cycle.join(" → ")}`);
}

const legacyUsers = [...imports]
  .filter(([file, names]) => !isLegacy(file) && names.some(isLegacy))
  .map(([file]) => file);
if (legacyUsers.length > 1)
  problems.push(`only one file may import legacy/, and these do: ${legacyUsers.join(", ")}`);

function isLegacy(name) {
  return name.startsWith("legacy/");
}

const doesIo = (name) =>
  !imports.has(name) && !PURE_MODULES.some((pure) => `${name}/`.startsWith(`${pure}/`));
for (const file of [...imports.keys()].filter((each) => each.startsWith("policy/"))) {
  const chain = chainTo(imports, file, doesIo);
  if (chain !== undefined) problems.push(`the policy must be pure: ${chain.join(" → ")}`);
}

for (const problem of problems) console.error(problem);
process.exitCode = Number(problems.length > 0);
