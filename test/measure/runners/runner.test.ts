// What the engine relies on, held against every kind of runner.
import { describe, expect, it } from "vitest";
import { transcriptSchema } from "../../../src/domain/transcript.js";
import { HarnessError } from "../../../src/errors.js";
import { RUNNER_KINDS, runnerSchema, traitsOf } from "../../../src/measure/runners/kinds.js";
import { agent, agentModel, HAS_AGENTS } from "../../support/agents.js";
import { chat, completion, failing, message, modelServer } from "../../support/model-server.js";
import { runnerFor } from "../../support/runner.js";
import { jsonLines } from "../../support/sandbox.js";

const ANSWER = 'Тромсø, "naïve" $& 😀';

interface Setup {
  config: object;
  functions?: object;
  /** What `runnerFor` puts to it. */
  given?: object;
}

type Make = () => Setup | Promise<Setup>;

/** How to bring about each situation. Null says that the kind cannot get into it. */
interface Entry {
  isSkipped?: boolean;
  answers: Make;
  subjectFails: Make | null;
  harnessFails: Make | null;
  /** It calls `started` once it is under way, and never answers. */
  hangs: ((started: () => void) => Setup | Promise<Setup>) | null;
}

const never = (started: () => void) => () => new Promise<never>(() => started());
const rows = (...all: object[]) => ({
  config: { type: "recorded" },
  given: { subject: "rows.jsonl", text: jsonLines(all) },
});
const calling = (runner) => ({ config: { type: "function" }, functions: { runner } });
const shell = (script: string, ...args: string[]) => ({
  config: { type: "command", command: ["sh", "-c", script, ...args] },
});

function chatEntry(type: string, cutOff: object): Entry {
  const served = async (answer) => ({ config: chat(await modelServer(answer), { type }) });
  return {
    answers: () => served(() => ANSWER),
    subjectFails: () => served(() => ({ body: cutOff })),
    harnessFails: () => served(() => failing(401)),
    hangs: (started) => served(never(started)),
  };
}

function agentEntry(type: string): Entry {
  const served = async (script, more = {}) => ({
    config: agent(type, await agentModel(script), more),
  });
  return {
    isSkipped: !HAS_AGENTS,
    answers: () => served(() => [{ say: ANSWER }]),
    subjectFails: () => served(() => [{ shell: "true" }], { max_turns: 1 }),
    harnessFails: () => served(() => [], { api_key_env: "NOT_SET_ANYWHERE" }),
    hangs: async (started) => ({ config: agent(type, await modelServer(never(started))) }),
  };
}

const ENTRIES: Record<string, Entry> = {
  template: {
    answers: () => ({ config: { type: "template" }, given: { text: "{{input}}", input: ANSWER } }),
    subjectFails: null,
    harnessFails: null,
    hangs: null,
  },
  recorded: {
    answers: () => rows({ case: "c1", output: ANSWER }),
    subjectFails: () => rows({ case: "another", output: ANSWER }),
    harnessFails: () => rows({ output: ANSWER }),
    hangs: null,
  },
  command: {
    answers: () => shell('printf %s "$0"', ANSWER),
    subjectFails: () => shell("exit 3"),
    harnessFails: () => ({ config: { type: "command", command: ["no-such-program"] } }),
    hangs: async (started) => {
      const { url } = await modelServer(never(started));
      return shell(`exec node -e 'fetch("${url}", { method: "POST", body: "{}" })'`);
    },
  },
  openai: chatEntry("openai", completion("par", "length")),
  anthropic: chatEntry("anthropic", message("par", "max_tokens")),
  "claude-code": agentEntry("claude-code"),
  codex: agentEntry("codex"),
  function: {
    answers: () => calling(() => ANSWER),
    subjectFails: () => calling(() => Promise.reject(new Error("Oops"))),
    harnessFails: () => calling(undefined),
    hangs: (started) => calling(never(started)),
  },
};

async function runOnce({ config, functions, given }: Setup, signal?: AbortSignal) {
  return (await runnerFor(config, functions))({ ...given, signal });
}

it("every kind of runner has an entry here", () => {
  const types = RUNNER_KINDS.map(({ schema }) => schema.shape.type.value);
  expect(Object.keys(ENTRIES).sort()).toEqual(types.sort());
});

for (const [type, { isSkipped, answers, subjectFails, harnessFails, hangs }] of Object.entries(
  ENTRIES,
)) {
  describe.skipIf(isSkipped)(`the ${type} runner`, () => {
    it("gives the answer unchanged, in a transcript that can be stored, and refuses unknown keys", async () => {
      const setup = await answers();
      const transcript = await runOnce(setup);
      expect(transcript).toMatchObject({ ending: "answered", text: ANSWER });
      expect(transcriptSchema.parse(JSON.parse(JSON.stringify(transcript)))).toEqual(transcript);
      if (!traitsOf(runnerSchema.parse(setup.config)).trajectory)
        expect(transcript.trajectory).toBeUndefined();
      const takes = (more: object) => runnerSchema.safeParse({ ...setup.config, ...more }).success;
      expect([takes({ concurrency: 2 }), takes({ concurency: 2 })]).toEqual([true, false]);
    });

    if (subjectFails !== null)
      it("gives the subject's failure as a transcript that says what happened", async () => {
        const { ending, detail } = transcriptSchema.parse(await runOnce(await subjectFails()));
        expect([ending === "answered", detail]).toEqual([false, expect.stringMatching(/\w/)]);
      });

    if (harnessFails !== null)
      it("throws the harness's failure, with a way forward", async () => {
        const error = await runOnce(await harnessFails());
        expect([error instanceof HarnessError, error.hint]).toEqual([true, expect.any(String)]);
      });

    if (hangs !== null)
      it("stops when it is interrupted, and gives no result", async () => {
        const stop = new AbortController();
        expect((await runOnce(await hangs(() => stop.abort()), stop.signal)).name).toBe(
          "AbortError",
        );
      });
  });
}
