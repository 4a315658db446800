// One call to a real runner, with no repository.
import { createRunner } from "../../src/measure/executor.js";
import { runnerSchema } from "../../src/measure/runners/kinds.js";
import { plainRequest } from "../../src/measure/runners/runner.js";
import { ObjectStore } from "../../src/platform/git/objects.js";
import { Snapshot } from "../../src/platform/git/snapshot.js";
import { chat, type ModelReply, modelServer } from "./model-server.js";
import { ROOT } from "./sandbox.js";

/** Gives a function that puts a case to the runner, and returns the transcript or the error. */
export async function runnerFor(config: object, functions = {}) {
  const objects = new ObjectStore("sha1");
  const runner = await createRunner(
    { role: "subject", runner: runnerSchema.parse(config) },
    functions,
  );
  const put = (content) => objects.put("blob", Buffer.from(content));
  return async ({
    subject = "prompt.md",
    text = "Be brief.",
    files = {},
    beside = {},
    signal = undefined,
    ...given
  } = {}) => {
    const tree = await Snapshot.of(objects, null).withFiles(
      new Map(
        Object.entries({ ...beside, [subject]: text }).map(([path, each]) => [
          path,
          Buffer.from(each),
        ]),
      ),
    );
    const request = {
      ...plainRequest("Hello", tree.tree),
      case: "c1",
      confinement: {
        ...{ isOn: true, isRequired: false, repository: ROOT, dependencies: [] },
        ...{ hidden: [], read: [], write: [] },
        limits: { memory_mb: 4096, processes: 1024, disk_mb: 2048 },
      },
      subject,
      prompt: put(text),
      files: Object.entries(files).map(([name, content]) => ({ name, blob: put(content) })),
      ...given,
    };
    // A request must survive the trip to a worker.
    return runner
      .run(JSON.parse(JSON.stringify(request)), { objects, signal })
      .catch((error) => error);
  };
}

/** One call to a chat server that gives these replies in turn, and then repeats the last. */
export async function ask(type: string, replies: ModelReply[], settings = {}) {
  const model = await modelServer(({ number }) => replies[Math.min(number, replies.length) - 1]);
  const run = await runnerFor(chat(model, { type, ...settings }));
  return { transcript: await run(), calls: model.calls, run };
}
