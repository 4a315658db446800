import { describe, expect, it } from "vitest";
import { cutShort, eventOf, forge } from "../../support/forge.js";
import { githubApi, githubTime } from "../../support/github-api.js";
import { draftProject, GOOD, gate, PROMPT } from "../../support/harness.js";
import { HOUR } from "../../support/sandbox.js";

const LOGINS = { first: "octo-1", second: "octo-2", third: undefined };

function draft(logins: Record<string, string | undefined>, quorum = 1, hasRecorder = true) {
  const files = { "gates/any.yaml": gate("any", { when: { paths: [PROMPT] }, approvers: quorum }) };
  const project = draftProject({ files, settings: { approvers: undefined } });
  const approvers = Object.entries(logins).map(([name, github]) => ({
    name,
    keys: [project.key(name).public],
    github,
  }));
  const archive = hasRecorder ? { recorder: project.key("recorder").public } : {};
  return project.edit(
    "harness.yaml",
    (text) =>
      `${text}  approvers: ${JSON.stringify(approvers)}\n  archive: ${JSON.stringify(archive)}\n`,
  );
}

/** An open review, and the pull request that holds its change. */
async function opened({ quorum = 1, proposer = "agent" } = {}) {
  const project = draft(LOGINS, quorum);
  await project.json(["freeze"]);
  project.commit().write({ [PROMPT]: `${GOOD}Use short words.\n` });
  const github = await githubApi();
  const env = { ...github.env, FROSTGATE_RECORDER_KEY: project.key("recorder").file };
  const ci = (args: string[], shift?: number) => project.json(args, { env, shift });
  const { id, verdict } = await ci(["evaluate", "--proposer", proposer]);
  expect(verdict).toBe("PENDING_HUMAN_REVIEW");
  const read = ["comments", id, "--pull", "1"];
  /** Why each answer counts for nothing, or null where it counts. */
  const refusals = async (shift?: number) =>
    (await ci(read, shift)).answers.map(({ refused }) => refused);
  const status = (shift?: number) => ci(["status", id], shift);
  return { project, github, env, ci, id, read, refusals, status, yes: `/frostgate approve ${id}` };
}

describe("an answer by comment", () => {
  it("counts once, and is shown everywhere as vouched for and not as signed", async () => {
    const { project, github, ci, id, refusals, status } = await opened();
    for (let count = 0; count < 150; count += 1) github.comment("someone", "Looks fine");
    github.comment("Octo-1", ` /Frostgate Approve ${id}\r\nRead it on the train`);
    expect([await refusals(), await refusals()]).toEqual([[null], [null]]);

    const reason = "Approved by first (vouched for by CI)";
    expect(await status()).toMatchObject({
      verdict: "ACCEPT",
      reason,
      decisions: [{ reason: "Read it on the train", vouched: { login: "Octo-1" } }],
    });
    const shown = (await project.run(["show", id])).stdout;
    expect(shown).toContain("1 of 1 approval: first (vouched for by CI)");
    expect(shown).toContain("first (vouched for by CI) approved any, in a comment as Octo-1");
    for (const args of [
      ["log", "--format", "csv"],
      ["show", id, "--format", "html"],
    ])
      expect((await project.run(args)).stdout).toContain("first (vouched for by CI) approved");
    expect(await ci(["replay", id])).toMatchObject({ matches: true, current: { reason } });
    expect(await ci(["verify"])).toMatchObject({
      ok: true,
      notes: expect.arrayContaining([expect.stringMatching(/vouched for by CI.*1 decision/)]),
    });
  });

  it("counts for nothing unless a named person wrote exactly this, after the last push", async () => {
    const { github, id, yes, refusals, status } = await opened();
    const { proposal_id } = await status();
    for (const login of ["stranger", "first", "third"]) github.comment(login, yes);
    github.comment("octo-1", yes, { author: { __typename: "Bot", login: "octo-1" } });
    github.comment("octo-1", yes, { author: null });
    for (const body of [`> ${yes}`, `Do not type ${yes}`, `/frostgate approved ${id}`])
      github.comment("octo-1", body);
    expect(await refusals()).toEqual([]);

    github.comment("octo-1", yes, { lastEditedAt: githubTime() });
    github.comment("octo-1", yes, { createdViaEmail: true });
    github.comment("octo-1", `${yes}\n/frostgate reject ${id}`);
    for (const createdAt of [githubTime(-HOUR), github.pushes?.[0]?.timestamp])
      github.comment("octo-1", yes, { createdAt });
    const others = ["", id.slice(0, 8), `${id}0`, "0".repeat(16), proposal_id];
    for (const other of others) github.comment("octo-1", `/frostgate approve ${other}`);
    expect(await refusals()).toEqual([
      "it was edited",
      "it was sent by email",
      "it holds more than one answer",
      "it was made before the last push",
      "it was made before the last push",
      ...others.map(() => `it does not name ${id}, the change as it now is`),
    ]);
    expect(await status()).toMatchObject({ exit: 3, decisions: [] });
  });

  it("goes by the newest push that GitHub lists, and needs one", async () => {
    const { github, yes, refusals } = await opened();
    const unknown = ["GitHub does not say when the branch was last pushed"];
    github.comment("octo-1", yes);
    github.head = "b".repeat(40);
    expect(await refusals()).toEqual(unknown);
    github.pushes?.push({ after: github.head, timestamp: githubTime(1000) });
    github.head = "a".repeat(40);
    github.pushes?.push({ after: github.head, timestamp: githubTime(2000) });
    expect(await refusals()).toEqual(["it was made before the last push"]);
    github.pushes = undefined;
    expect(await refusals()).toEqual(unknown);
  });

  it("never counts for the author, whose login also bars their key", async () => {
    const { project, github, id, yes, refusals } = await opened({ proposer: "OCTO-1" });
    github.author = "octo-2";
    for (const login of ["octo-1", "octo-2"]) github.comment(login, yes);
    expect(await refusals()).toEqual([
      "first is the change's author",
      "second is the change's author",
    ]);
    expect(await project.decide("approve", id, "first")).toMatchObject({
      error: "SIGNATURE_REFUSED",
    });
  });

  it("counts a person once towards a quorum, however they answer", async () => {
    const { project, github, id, yes, refusals, status } = await opened({ quorum: 3 });
    await project.decide("approve", id, "first");
    for (const login of ["octo-1", "octo-2", "octo-2"]) github.comment(login, yes);
    const twice = expect.stringContaining("a quorum counts each person once");
    expect(await refusals()).toEqual([twice, null, twice]);
    expect(await project.decide("approve", id, "second")).toMatchObject({ message: twice });
    expect(await status()).toMatchObject({ exit: 3 });
    await project.decide("approve", id, "third");
    expect((await status()).reason).toBe("Approved by first, second (vouched for by CI), third");
  });

  it("rejects, even where an earlier approval is read with it", async () => {
    const { github, id, yes, refusals, status } = await opened();
    github.comment("octo-1", yes);
    github.comment("octo-2", `/frostgate reject ${id} Too short`);
    await refusals();
    expect(await status()).toMatchObject({
      verdict: "REJECT",
      reason: "Rejected by second (vouched for by CI)",
    });
  });

  it("misses the deadline like a signature, and does not outlive a reopening", async () => {
    const { project, github, id, yes, refusals, status } = await opened();
    const shift = 25 * HOUR;
    github.comment("octo-1", yes);
    expect(await refusals(shift)).toEqual([expect.stringContaining("it timed out")]);
    await project.decide("reopen", id, "third", { shift });
    const old = "it was made before the review was reopened";
    expect(await refusals(shift)).toEqual([old]);
    github.comment("octo-1", yes, { createdAt: githubTime(shift + HOUR) });
    expect(await refusals(shift + HOUR)).toEqual([old, null]);
    expect(await status(shift + HOUR)).toMatchObject({ verdict: "ACCEPT" });
  });

  it("cannot be recorded or forged without the recorder's key", async () => {
    const { project, github, id, read, yes, refusals } = await opened();
    github.comment("octo-1", yes);
    for (const key of [undefined, project.key("first").file])
      expect(
        await project.json(read, { env: { ...github.env, FROSTGATE_RECORDER_KEY: key } }),
      ).toMatchObject({ exit: 2, error: "SIGNATURE_REFUSED" });

    await refusals();
    const entries = project.entries();
    forge(cutShort(project, entries.length - 1), eventOf(entries.at(-1)));
    expect(project.entries().at(-1).kind).toBe("vouched");
    expect((await project.json(["status", id])).verdict).not.toBe("ACCEPT");
    expect(await project.json(["verify"])).toMatchObject({
      ok: false,
      problems: [{ message: expect.stringContaining("not signed by the recorder") }],
    });
  });

  it("says what went wrong when GitHub cannot be read", async () => {
    const { project, env, id, read } = await opened();
    const failure = async (args: string[], more: object) =>
      (await project.json(args, { env: { ...env, ...more } })).message;
    expect(await failure(read, { GH_TOKEN: "another" })).toContain("Bad credentials");
    expect(await failure(read, { GITHUB_GRAPHQL_URL: "" })).toContain("is not set");
    expect(await failure(["comments", id, "--pull", "2"], {})).toContain("Could not resolve");
  });
});

describe("naming a login", () => {
  it("is a loosening, and no comment can approve a change to the harness", async () => {
    const { github, ci } = await opened();
    const { id, expansion } = await ci([
      ...["expand", "--set", "approvers.third.github=octo-3"],
      ...["-m", "For the phone", "--proposer", "agent"],
    ]);
    expect(expansion.loosenings).toEqual([
      "lets whoever can comment as octo-3 on GitHub decide as third, with no key",
    ]);
    github.comment("octo-1", `/frostgate approve ${id}`);
    expect((await ci(["comments", id, "--pull", "1"])).answers).toMatchObject([
      { refused: "a change to the harness takes a signature" },
    ]);
  });

  it.each([
    [{ first: "octo", second: "Octo" }, true, "Give each person their own login"],
    [{ first: "second", second: undefined }, true, "Give each person their own login"],
    [{ first: "@octo", second: undefined }, true, "with no @"],
    [{ first: "octo", second: undefined }, false, "there is no `archive.recorder`"],
  ])("refuses %j, with a recorder: %s", async (logins, hasRecorder, message) => {
    const { problems } = await draft(logins, 1, hasRecorder).json(["validate"]);
    expect(problems[0].message).toContain(message);
  });
});
