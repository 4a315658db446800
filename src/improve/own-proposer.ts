// Puts our own proposer's question to a model runner, and takes its reply as the subject's text.
import { confinementFor } from "../measure/confinement.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { plainRequest, type Request } from "../measure/runners/runner.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { fileText } from "../platform/git/workspace.js";
import type { Side } from "../subjects/side.js";
import type { Task } from "./brief.js";
import { callProposer, type Propose, type Setting } from "./proposer.js";
import { INSTRUCTIONS, pickSubject, readReply, reflectionPrompt } from "./reflect.js";

export function ownProposer(setting: Setting): Propose {
  return async (task, budget) => {
    const { brief, snapshot } = task;
    const name = pickSubject(brief);
    const side = setting.sides.find(({ subject }) => subject.name === name) as Side;
    const { path } = side.subject;
    const bytes = (await snapshot.read(path)) as Buffer;
    const old = fileText(bytes);
    const request = await requestFor(setting, task, side, reflectionPrompt(brief, name, old));
    const reply = await callProposer(setting, task, request, { budget });
    const { summary, text } = readReply(reply.text, old);
    const isEmpty = reply.ending === "answered" && text === "";
    return {
      ending: isEmpty ? "crashed" : reply.ending,
      summary,
      detail: isEmpty ? "gave an empty reply" : (reply.detail ?? ""),
      files: { [path]: savedLike(bytes, text).toString("base64") },
      refused: [],
    };
  };
}

/** A command finds its instructions in the subject's file, so ours take that file's place. */
async function requestFor(
  { proposer, harness, options }: Setting,
  { snapshot: { objects }, brief }: Task,
  { subject, workspace }: Side,
  input: string,
): Promise<Request> {
  const instructions = Buffer.from(INSTRUCTIONS);
  const request = { ...plainRequest(input, null), attempt: brief.round };
  if (traitsOf(proposer.runner).reads !== "workspace")
    return { ...request, prompt: objects.put("blob", instructions) };
  const files = await Snapshot.of(objects, workspace).withFiles(
    new Map([[subject.path, instructions]]),
  );
  const confinement = await confinementFor(harness, options, false);
  return { ...request, subject: subject.name, workspace: files.tree, confinement };
}

/** With the file's own line endings and byte order mark. */
function savedLike(old: Buffer, text: string): Buffer {
  const mark = old.toString().startsWith("\uFEFF") ? "\uFEFF" : "";
  return Buffer.from(mark + (old.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text));
}
