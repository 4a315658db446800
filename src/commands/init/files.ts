// A new harness's own files, and a folder where they share no path with what is already there.

import { existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { Document, isScalar, parseDocument, type Scalar, visit, type YAMLMap } from "yaml";
import type { Gate } from "../../domain/gate.js";
import { ARCHIVE_FOLDER, FOLDERS, inHarness, ownPaths } from "../../domain/harness.js";
import type { Approver } from "../../domain/settings.js";
import { HarnessError } from "../../errors.js";
import { attempt, packagePath } from "../../platform/files.js";
import { tryGit } from "../../platform/git/git.js";
import type { Repository } from "../../platform/git/repository.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { plural, someOf } from "../../platform/words.js";

/** What the steps of `init` share. */
export interface Setup {
  repository: Repository;
  /** The working tree. */
  snapshot: Snapshot;
  cwd: string;
  /** What is to be written, by repository path. */
  files: Map<string, Buffer>;
  /** What the user should know. */
  notes: string[];
}

/** Copies of the JSON Schemas, so that an editor finds them in every clone and with no network. */
export const SCHEMAS_FOLDER = ".schemas";

const SUBFOLDERS = ["frostgate", ".frostgate"];

/** `wanted`, or a subfolder of it, with a note that says why. */
export async function chooseFolder(setup: Setup, wanted: string): Promise<string> {
  const { root } = setup.repository;
  const taken = await takenIn(root, wanted);
  if (taken.length === 0) return wanted;
  for (const dir of SUBFOLDERS.map((name) => inHarness(wanted, name))) {
    if ((await takenIn(root, dir)).length > 0) continue;
    setup.notes.push(`The harness is in ${dir}/, because of ${someOf(taken)}.`);
    return dir;
  }
  // A rule such as `benchmarks/` holds in every folder, so another name would not help.
  const fresh = inHarness(wanted, SUBFOLDERS[0] as string);
  const hint = existsSync(join(root, fresh))
    ? "Name a new folder: frostgate init DIR."
    : `Add the lines !/${fresh}/ and !/${fresh}/** at the end of .gitignore, and run the command again.`;
  throw new HarnessError("CONFLICT", {
    message: `There is no room for a harness in ${wanted || "the repository's root"}, because of ${someOf(taken)}.`,
    hint,
  });
}

/** At the root a harness claims only its own names. Anywhere else it claims the whole folder. */
async function takenIn(root: string, dir: string): Promise<string[]> {
  if (attempt(() => lstatSync(join(root, dir)).isDirectory()) === false) return [dir];
  const own = [...ownPaths(dir), inHarness(dir, SCHEMAS_FOLDER)];
  const names = own.map((path) => posix.basename(path).toLowerCase());
  const present = (attempt(() => readdirSync(join(root, dir))) ?? [])
    .filter((name) => dir !== "" || names.includes(name.toLowerCase()))
    .map((name) => inHarness(dir, name));
  // The archive is never committed, so git may well ignore it.
  const probes = own
    .filter((path) => path !== inHarness(dir, ARCHIVE_FOLDER))
    .map((path) => (/\.(ya?ml|lock|md)$/.test(path) ? path : `${path}/`));
  const ignored = await ignoredAmong(root, probes);
  return [...present, ...ignored.map((path) => `a rule that ignores ${path}`)];
}

export async function ignoredAmong(root: string, paths: readonly string[]): Promise<string[]> {
  const { stdout } = await tryGit(root, ["check-ignore", "-z", "--stdin"], {
    input: paths.join("\0"),
    env: { GIT_LITERAL_PATHSPECS: "0" },
  });
  return stdout.toString().split("\0").filter(Boolean);
}

const SCHEMAS = ["harness", "benchmark", "regression", "gate"] as const;

const COMMENTS: Record<string, string> = {
  targets: "What is governed. Globs start at the repository's root. A skill owns its folder.",
  runner:
    "Runs every target that names no runner. `template` checks a file's own text, and a model or an agent what it does.",
  judge: "Answers `judge` checks, and reads each change for risk.",
  core: "A change to these always goes to high-risk-gate.",
  protected: "Frozen with the harness.",
  ignore:
    "People work here too, so other files need no evaluation. It never covers what an agent loads.",
  partly_tested:
    "Some of their evals are not run, so removing half of one's text goes to a person.",
  not_loaded: "Fixtures that are named like an agent's files. Nothing loads them.",
  known_change_types: "The first change of any other type goes to novel-pattern-gate.",
  approvers: "Each is { name: NAME, keys: [the line in a .pub file] }.",
  keep_approvals: "An approval still counts when the same change is evaluated on a moved base.",
  notify:
    "Set this variable to a webhook, such as Slack's, to hear of reviews. Unset, nothing is sent.",
  archive: "The branch that CI and every clone share.",
};

const SHORT_LISTS = ["regressions", "runner", "judge", "notify"];

/** `suites` are texts, and bytes for their cases' files. Each quorum is fitted to the approvers. */
export function draftFiles(
  { files, notes }: Setup,
  dir: string,
  settings: { approvers: readonly Approver[] },
  suites: ReadonlyMap<string, string | Buffer>,
): void {
  const add = (name: string, schema: (typeof SCHEMAS)[number], content: string | Buffer): void => {
    const reference = `${name.includes("/") ? ".." : "."}/${SCHEMAS_FOLDER}/${schema}.schema.json`;
    const header = `# yaml-language-server: $schema=${reference}\n`;
    const bytes = typeof content === "string" ? Buffer.from(header + content) : content;
    files.set(inHarness(dir, name), bytes);
  };
  add("harness.yaml", "harness", renderSettings(settings));
  for (const [name, content] of suites) add(`${FOLDERS.regression}/${name}`, "regression", content);

  const most = Math.max(settings.approvers.length, 1);
  for (const name of readdirSync(packagePath("templates", "gates")).sort()) {
    const gate = parseDocument(readFileSync(packagePath("templates", "gates", name), "utf8"));
    const { id, approvers: usual } = gate.toJS().gate as Gate;
    if (usual > most) {
      gate.setIn(["gate", "approvers"], most);
      notes.push(
        `${id} needs ${plural(most, "approver")}, not the usual ${usual}, to fit the people who are enrolled.`,
      );
    }
    add(`${FOLDERS.gate}/${name}`, "gate", gate.toString({ flowCollectionPadding: false }));
  }
  for (const name of SCHEMAS.map((schema) => `${schema}.schema.json`))
    files.set(posix.join(dir, SCHEMAS_FOLDER, name), readFileSync(packagePath("schemas", name)));
}

function renderSettings(settings: object): string {
  const document = new Document({ harness: settings }, { aliasDuplicateObjects: false });
  for (const { key } of (document.get("harness") as YAMLMap).items) {
    const comment = isScalar(key) ? COMMENTS[String(key.value)] : undefined;
    if (comment !== undefined)
      Object.assign(key as object, { commentBefore: ` ${comment}`, spaceBefore: true });
  }
  nameModelOnce(document);
  visit(document, {
    Pair(_index, { key, value }) {
      if (isScalar(key) && SHORT_LISTS.includes(String(key.value)))
        Object.assign(value as object, { flow: true });
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

/** A judge that is the runner's model refers to it by an alias. */
function nameModelOnce(document: Document): void {
  for (const part of [[], ["model"]]) {
    const [runner, judge] = ["runner", "judge"].map((key) =>
      document.getIn(["harness", key, ...part], true),
    );
    if (judge === undefined || JSON.stringify(runner) !== JSON.stringify(judge)) continue;
    document.setIn(["harness", "judge", ...part], document.createAlias(runner as Scalar, "model"));
    return;
  }
}
