// Puts our own proposer's question to a model runner, and takes its reply as the subject's text.
import { confinementFor } from "../measure/confinement.js";
import { traitsOf } from "../measure/runners/kinds.js";
import { plainRequest, type Request } from "../measure/runners/runner.js";
import { withLf } from "../platform/formats/decode.js";
import { Snapshot } from "../platform/git/snapshot.js";
import { readSubjectText, writeSubjectTexts } from "../subjects/content.js";
import type { Side } from "../subjects/side.js";
import type { Task } from "./brief.js";
import { callProposer, type Propose, type Setting } from "./proposer.js";
import { INSTRUCTIONS, pickSubject, readReply, reflectionPrompt } from "./reflect.js";

const MARK = Buffer.from("\uFEFF");

export function ownProposer(setting: Setting): Propose {
  return async (task, budget) => {
    const { brief, snapshot } = task;
    const name = pickSubject(brief);
    const side = setting.sides.find(({ subject }) => subject.name === name) as Side;
    const { path } = side.subject;
    const written = (await readSubjectText(snapshot, name)) ?? "";
    const old = withLf(written);
    const request = await requestFor(setting, task, side, reflectionPrompt(brief, name, old));
    const reply = await callProposer(setting, task, request, { budget });
    const { summary, text } = readReply(reply.text, old);
    const isEmpty = reply.ending === "answered" && text === "";
    const saved = written.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
    const next = await writeSubjectTexts(snapshot, [[name, saved]]);
    const [before, after] = [await snapshot.read(path), await next.read(path)] as [Buffer, Buffer];
    return {
      ending: isEmpty ? "crashed" : reply.ending,
      summary,
      detail: isEmpty ? "gave an empty reply" : (reply.detail ?? ""),
      files: { [path]: withMarkOf(before, after).toString("base64") },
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
  const files = await writeSubjectTexts(Snapshot.of(objects, workspace), [
    [subject.name, INSTRUCTIONS],
  ]);
  const confinement = await confinementFor(harness, options, false);
  return { ...request, subject: subject.name, workspace: files.tree, confinement };
}

function withMarkOf(old: Buffer, bytes: Buffer): Buffer {
  const hasMark = (each: Buffer): boolean => each.subarray(0, MARK.length).equals(MARK);
  return hasMark(old) && !hasMark(bytes) ? Buffer.concat([MARK, bytes]) : bytes;
}
