// A project with one approver and a chat model, whose harness changes by one command at a time.
import { expect } from "vitest";
import { log, replay, verify } from "../../src/index.js";
import { frozenProject, GATES, gate, type Story } from "./harness.js";
import { chat, type ModelCall, modelServer } from "./model-server.js";
import type { Sandbox } from "./sandbox.js";
import { only, wantOk } from "./stories.js";

/** The old model knows every case. The new one knows 10, and as many more as its prompt teaches. */
export function pupil({ body, system, user }: ModelCall): string {
  const taught = Number(/Teach (\d+)/.exec(`${system} ${user}`)?.[1] ?? 0);
  const number = Number(/\bc(\d+)/.exec(`${system} ${user}`)?.[1]);
  return body.model === "old" || number <= 10 + taught ? "ok" : "no";
}

export const teaching = (cases: number) =>
  `Answer {{input}} with care. Teach ${String(cases).padStart(3, "0")}.\n`;

/** The benchmark `quality` has `cases` tasks. The one gate wants both approvers for the word "risky". */
export async function schoolProject(
  model: string,
  cases: number,
  minimum: number,
  story: Story = {},
) {
  const server = await modelServer(pupil);
  const { target, files } = only(wantOk(cases), { minimum_passing: { pass_rate: minimum } });
  const project = await frozenProject({
    ...story,
    settings: { runner: chat(server, { model }), ...story.settings },
    target,
    files: {
      ...Object.fromEntries(Object.keys(GATES).map((file) => [file, null])),
      "gates/risky.yaml": gate("risky", { approvers: 2, when: { diff_patterns: ["risky"] } }),
      "prompts/answer.md": teaching(0),
      ...files,
      ...story.files,
    },
  });
  return { project, server };
}

/** Runs `expand` with these flags, and has each person sign in turn. The last signature applies it. */
export async function signedExpansion(
  project: Sandbox,
  flags: string[],
  people = ["first", "second"],
) {
  const asked = await project.json([
    "expand",
    ...flags,
    "-m",
    "It is needed",
    "--key",
    project.key(people[0]).file,
  ]);
  if (asked.exit !== 3) return asked;
  for (const who of people.slice(1)) await project.decide("approve", asked.id, who);
  expect(await project.json(["apply", asked.id])).toMatchObject({ exit: 0 });
  return asked;
}

export async function expectAudited({ dir: cwd }: Sandbox) {
  expect(await verify({ cwd, history: true })).toMatchObject({
    ok: true,
    problems: [],
    unaccepted: [],
  });
  for (const { id } of await log({ cwd }))
    expect((await replay(id, { cwd })).differences).toEqual([]);
}
