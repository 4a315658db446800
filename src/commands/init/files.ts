// The text of a new harness's own files.

import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { Document, isScalar, parseDocument, type Scalar, visit, type YAMLMap } from "yaml";
import { type Gate, RISK_STATEMENT } from "../../domain/gate.js";
import { FOLDERS, inHarness } from "../../domain/harness.js";
import type { Approver } from "../../domain/settings.js";
import { packagePath } from "../../platform/files.js";
import { plural } from "../../platform/words.js";
import { SCHEMAS_FOLDER, type Setup } from "./place.js";
import type { Starter } from "./starter.js";

const SCHEMAS = ["harness", "benchmark", "regression", "gate"] as const;

const COMMENTS: Record<string, string> = {
  targets: "What is governed. Globs start at the repository's root. A skill owns its folder.",
  runner:
    "Runs every target that names no runner. `template` checks a file's own text, and a model or an agent what it does.",
  judge: "Answers `judge` checks, and gates that have `when.judge`.",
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

/** Each gate's quorum is fitted to the approvers who are enrolled. */
export function draftFiles(
  { files, notes }: Setup,
  dir: string,
  settings: { approvers: readonly Approver[] },
  starters: readonly Starter[],
  judgesRisk: boolean,
): void {
  const add = (name: string, schema: (typeof SCHEMAS)[number], text: string): void => {
    const reference = `${name.includes("/") ? ".." : "."}/${SCHEMAS_FOLDER}/${schema}.schema.json`;
    const header = `# yaml-language-server: $schema=${reference}\n`;
    files.set(inHarness(dir, name), Buffer.from(header + text));
  };
  add("harness.yaml", "harness", renderSettings(settings));
  for (const { suite } of starters) {
    add(`${FOLDERS.regression}/${suite.id}.yaml`, "regression", suite.text);
    for (const [name, bytes] of suite.files ?? [])
      files.set(inHarness(dir, `${FOLDERS.regression}/${name}`), bytes);
  }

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
    if (judgesRisk && id === "high-risk-gate")
      gate.setIn(["gate", "when", "judge"], RISK_STATEMENT);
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
