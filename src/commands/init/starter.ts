// Targets and suites that today's files pass.

import { readFileSync } from "node:fs";
import { type Document, parseDocument, type YAMLMap, type YAMLSeq } from "yaml";
import type * as z from "zod";
import { isPart, patternFor } from "../../domain/part.js";
import type { RunnerConfig } from "../../domain/settings.js";
import { onlyForbids } from "../../domain/trial.js";
import { testSchema } from "../../harness/suite-schema.js";
import { checkLocally } from "../../measure/checks/grade.js";
import { isWithheld } from "../../measure/checks/kinds/ending.js";
import { packagePath } from "../../platform/files.js";
import { asText, withLf } from "../../platform/formats/decode.js";
import type { Snapshot } from "../../platform/git/snapshot.js";
import { fileText } from "../../platform/git/workspace.js";
import { agentFileKind } from "../../subjects/agent-files.js";
import { readSubjectText } from "../../subjects/content.js";
import { resourcesOf } from "../../subjects/loads.js";
import { readThrough } from "../../subjects/paths.js";
import { pulledIn } from "../../subjects/pulled-in.js";
import type { Group } from "./survey.js";

/** A target, and the one regression suite that is written for it. */
export interface Starter {
  name: string;
  match: string[];
  subjects: string[];
  runner?: RunnerConfig;
  /** `origin` is the file that it was imported from. `files` go beside it. */
  suite: {
    id: string;
    text: string;
    files?: Map<string, Buffer>;
    origin?: string;
    needsJudge?: boolean;
  };
}

/** A test that one of today's files fails. */
export interface Flaw {
  path: string;
  test: string;
  reason: string;
}

const TESTS = ["regression_suite", "tests"];

/**
 * A file that fails a test today gets a target of its own, where that test rejects only if it gets
 * worse. The other files, and all new ones, are held to every test.
 */
export async function startersFor(
  name: "skills" | "prompts" | "strings",
  { globs, subjects }: Group,
  snapshot: Snapshot,
): Promise<{ starters: Starter[]; flaws: Flaw[] }> {
  if (globs.length === 0) return { starters: [], flaws: [] };
  const suite = parseDocument(readFileSync(packagePath("templates", "starter-suite.yaml"), "utf8"));
  const tests = suite.getIn(TESTS) as YAMLSeq<YAMLMap>;
  tests.items = tests.items.filter((test) => name === "skills" || test.get("id") !== "valid-skill");
  Object.assign(tests.items[0] ?? {}, { spaceBefore: false });

  const required = testSchema
    .array()
    .parse(tests.toJSON())
    .filter((test) => test.must_pass !== false);
  const found = await Promise.all(subjects.map((each) => findFlaws(required, each, snapshot)));
  const flaws = found.flat();
  const flawed = subjects.filter((_subject, at) => found[at]?.length);
  const sound = subjects.filter((subject) => !flawed.includes(subject));
  const exempt = flawed.map(patternFor);
  const own = globs.filter((glob) => !exempt.includes(glob));
  const starters: Starter[] = [];
  if (own.some((glob) => !glob.startsWith("!"))) {
    const excluded = exempt.filter((glob) => !globs.includes(glob)).map((glob) => `!${glob}`);
    const match = [...own, ...excluded];
    starters.push({ name, match, subjects: sound, suite: suiteFor(name, suite) });
  }
  if (flawed.length > 0) {
    for (const test of tests.items)
      if (flaws.some((flaw) => flaw.test === test.get("id"))) test.set("must_pass", false);
    const toFix = `${name}-to-fix`;
    starters.push({ name: toFix, match: exempt, subjects: flawed, suite: suiteFor(toFix, suite) });
  }
  return { starters, flaws };
}

type Test = z.output<typeof testSchema>;

/** What a subject fails, and what its resources and imports fail of the tests that read them. */
async function findFlaws(
  tests: readonly Test[],
  subject: string,
  snapshot: Snapshot,
): Promise<Flaw[]> {
  if (isPart(subject))
    return flawsIn(subject, (await readSubjectText(snapshot, subject)) ?? "", tests);
  const bytes = await readThrough(snapshot, subject);
  if (bytes === undefined) return [];
  const flaws = flawsIn(subject, fileText(bytes), tests);
  const root = { path: subject, kind: agentFileKind(subject), targets: [] };
  const { files } = await pulledIn(snapshot, subject, root.kind, await resourcesOf(root, snapshot));
  const forbidding = tests.filter(({ checks = [] }) => checks.every(onlyForbids));
  for (const path of files.keys()) {
    const content = await snapshot.read(path);
    const text = content === undefined || content === bytes ? null : asText(content);
    if (text?.trim()) flaws.push(...flawsIn(path, withLf(text), forbidding));
  }
  return flaws;
}

function flawsIn(path: string, text: string, tests: readonly Test[]): Flaw[] {
  const transcript = { ending: "answered", text } as const;
  return tests.flatMap(({ id: test, checks = [] }) => {
    if (isWithheld(transcript)) return [{ path, test, reason: "is empty" }];
    const misses = checks.flatMap((check) => checkLocally(check, transcript, path).notes ?? []);
    // A miss would quote the credential that it found.
    const reason = checks[0]?.comment ? `not met: ${checks[0].comment}` : misses.join("; ");
    return misses.length === 0 ? [] : [{ path, test, reason }];
  });
}

function suiteFor(target: string, suite: Document): Starter["suite"] {
  const id = `${target}-starter-v1`;
  suite.setIn(["regression_suite", "id"], id);
  return { id, text: suite.toString({ lineWidth: 0 }) };
}
