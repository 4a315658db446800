// What the harness that `init --model` writes measures, with no key changed, also if Frostgate 1.1 wrote it.
import { describe, expect, it } from "vitest";
import { replay } from "../../src/index.js";
import { RIGHT, skillProject } from "../support/skill-model.js";
import { ADOPTERS } from "../support/stored.js";
import { evidenceOf } from "../support/stories.js";

const down = (): string => {
  throw new Error("503 Service Unavailable");
};
const harbour = (input: string) => Number(/\d+/.exec(input));

describe.each(ADOPTERS)("under the harness of %s", (by) => {
  it("an outage is no score of the base, and no lasting verdict on a candidate", async () => {
    const model = await skillProject(by, "tides", ({ prompt, input }) =>
      !prompt.includes("Harmless") && harbour(input) > 3 ? down() : RIGHT,
    );
    await model.propose("Harmless.");
    model.answer = ({ prompt, input }) =>
      prompt.includes("Broken") && harbour(input) > 3 ? "No idea." : RIGHT;
    expect((await model.propose("Broken.")).verdict).toBe("REJECT");

    const up = model.answer;
    let callsLeft = 20;
    model.answer = (call) => (callsLeft-- > 0 ? up(call) : down());
    await expect(model.propose("Harmless too.")).rejects.toMatchObject({ code: "RUNNER_FAILED" });
    model.answer = up;
    const resumed = await model.propose("Harmless too.");
    expect([resumed.verdict, resumed.improvement_delta.candidate]).toEqual(["ACCEPT", 1]);
    expect((await replay(resumed.id, model.options)).differences).toEqual([]);
  });

  it("a worse prompt is held though it does as well as the old model did", async () => {
    const old = ({ input }) => (harbour(input) > 5 ? "No idea." : RIGHT);
    const model = await skillProject(by, "tides", old);
    expect((await model.propose("Harmless.")).verdict).toBe("ACCEPT");
    model.answer = (call) => (call.prompt.includes("Worse") ? old(call) : RIGHT);
    const worse = await model.propose("Worse.");
    expect([worse.verdict, worse.improvement_delta.baseline]).toEqual(["REJECT", 1]);
    expect((await replay(worse.id, model.options)).differences).toEqual([]);
  });

  it("a gutted skill is held, also where its evals cannot pass", async () => {
    const model = await skillProject(by, "ledger", ({ prompt, files }) => {
      const rows = Object.values(files).join().match(/\d+/g) ?? [];
      const total = rows.reduce((sum, amount) => sum + Number(amount), 0);
      return prompt.includes("add the amounts") ? `hello, total ${total}` : "hello";
    });
    expect((await model.propose("Be brief.")).verdict).toBe("ACCEPT");
    const filler = "Do whatever seems best at the time, in any way that you like. ".repeat(3);
    const gutted = await model.propose((text) => text.replace(/Read every.*/s, filler));
    if (by === "init") expect(gutted.verdict).toBe("REJECT");
    else expect(evidenceOf(gutted, "evidence-gate")).toContain("most of its text is gone");
  });
});
