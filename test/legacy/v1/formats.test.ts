import { expect, it } from "vitest";
import { withProject } from "../../../src/commands/project/open.js";
import { log, status } from "../../../src/index.js";
import { packReport, readReport } from "../../../src/ledger/archive/records.js";
import { liveProject } from "../../support/stored.js";

it.each(["release-1.0.0-live", "release-1.1.0", "release-2"])(
  "the reports of %s give the suites that they hold, and lose nothing in today's format",
  async (fixture) => {
    const { project, options } = liveProject(fixture);
    await log(options);
    const entries = project.entries().filter(({ kind }) => kind === "evaluation");
    const evidence = await withProject(options, async ({ archive }) => archive.evidence);
    let failedTests = 0;
    for (const { digest, evidence: files } of entries) {
      const { format, assessment } = JSON.parse(evidence.read(files.report).toString());
      expect(format).toBe(1);
      const result = await status(digest.slice(0, 16), options);
      for (const kind of ["benchmarks", "regressions"]) {
        expect(Object.keys(result[kind])).toEqual(Object.keys(assessment[kind]));
        for (const [id, suite] of Object.entries(assessment[kind])) {
          const { status: word, passed, failed, holdout, details = [] } = suite;
          const shown = holdout ? { status: word, passed, failed, cases: [] } : suite;
          expect(result[kind][id]).toMatchObject(shown);
          failedTests += details.length;
        }
      }
      const report = readReport(evidence, files.report);
      const again = readReport(evidence, await evidence.put(packReport(report)));
      expect(again.assessment).toEqual(report.assessment);
    }
    expect(failedTests).toBeGreaterThan(0);
  },
);
