// Times whole processes against their targets, and prints a Markdown table.
// Usage: npm run perf -- [--only PART]... [--against DIST] [--peers DIR [--peer-node FILE]]
import { cpus } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { agents } from "./agents.mjs";
import { buildIn, forEachBuild, OURS } from "./builds.mjs";
import { archive, history, shared } from "./parts/archive.mjs";
import { calls, huge, large, small, start, workers } from "./parts/evaluation.mjs";
import { improve, rounds } from "./parts/improve.mjs";
import { csv, install, signals, yaml } from "./parts/limits.mjs";
import { nights } from "./parts/nights.mjs";
import { repository, sees } from "./parts/repository.mjs";
import { findPeers } from "./peers.mjs";
import { printHeading, printRows } from "./table.mjs";

const PARTS = {
  start,
  small,
  large,
  huge,
  calls,
  workers,
  agents,
  repository,
  sees,
  archive,
  shared,
  history,
  yaml,
  csv,
  signals,
  install,
  nights,
  improve,
  rounds,
};

const { values } = parseArgs({
  options: {
    only: { type: "string", multiple: true },
    against: { type: "string" },
    peers: { type: "string" },
    "peer-node": { type: "string" },
  },
});
const names = values.only?.flatMap((list) => list.split(",")) ?? Object.keys(PARTS);
const unknown = names.find((name) => !Object.hasOwn(PARTS, name));
if (unknown !== undefined)
  throw new Error(`There is no part ${unknown}. Choose from: ${Object.keys(PARTS).join(", ")}.`);
const peers = findPeers(values.peers, values["peer-node"]);
const other = values.against === undefined ? undefined : buildIn(resolve(values.against));

console.log(
  [
    `${cpus().length} × ${cpus()[0].model}`,
    `Node ${process.versions.node}`,
    ...peers.map(({ name, version }) => `${name} ${version}`),
  ].join(", "),
);
printHeading(other !== undefined);
for (const name of names) {
  const [ours, theirs] = await forEachBuild(other ? [OURS, other] : [OURS], () =>
    PARTS[name]({ peers }),
  );
  printRows(OURS, other);
  if (theirs?.reason)
    console.error(`${name}, the other build: ${theirs.reason.message.slice(0, 300)}`);
  if (ours.reason) {
    console.error(`${name} failed:`, ours.reason);
    process.exitCode = 1;
  }
}
