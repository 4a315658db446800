// One check on one transcript, under today's rules.

import { GRADING, grade } from "../../src/measure/checks/grade.js";
import { checkSchema } from "../../src/measure/checks/kinds.js";
import { Bounded } from "../../src/measure/checks/patterns.js";

export function gradeOf(check: object, transcript, subject = "prompt.md", rules = GRADING) {
  const criteria = [{ kind: "checks", name: "", checks: [checkSchema.parse(check)] }];
  const trial = { testCase: { input: "", criteria }, subject, traits: {}, transcript };
  return grade([trial], { rules, bounded: new Bounded(), gradersFor: () => undefined })[0][0];
}
