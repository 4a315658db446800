import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import type { Notification } from "../../../src/commands/project/notify.js";
import { approve, chore, evaluate, pending, reject, reopen } from "../../../src/index.js";
import { benchmark, frozenProject, PROMPT } from "../../support/harness.js";
import { HOUR } from "../../support/sandbox.js";
import { liveProject } from "../../support/stored.js";
import { BREAKING, RISKY, until } from "../../support/stories.js";

const NOTIFY = { settings: { notify: { url_env: "WEBHOOK" } } };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

/** It answers with `statuses` in turn, and then with 200. For 0 it never answers. */
async function webhook(...statuses: number[]) {
  const posts: Notification[] = [];
  const server = createServer(async (request, response) => {
    posts.push(JSON.parse(Buffer.concat(await request.toArray()).toString()));
    const status = statuses.shift() ?? 200;
    if (status !== 0)
      response.writeHead(status, { "retry-after-ms": "1" }).end(`Heard at ${request.url}`);
  });
  await new Promise<void>((listening) => server.listen(0, "127.0.0.1", listening));
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/s3cret`;
  vi.stubEnv("WEBHOOK", url);
  return {
    url,
    posts,
    server,
    take: () => posts.splice(0).map(({ event, id }) => `${event} ${id}`),
  };
}

it("tells of an opened, a decided and a timed-out review once each, from concurrent commands", async () => {
  const [hook, project] = [await webhook(), await frozenProject(NOTIFY)];
  const env = { WEBHOOK: hook.url };
  const together = (commands: string[][], shift = 0) =>
    Promise.all(commands.map((command) => project.json(command, { env, shift, built: true })));
  project.branch("a", { [PROMPT]: RISKY }).branch("b", { [PROMPT]: BREAKING });

  const [a, , b] = await together(["a", "a", "b"].map((head) => ["evaluate", "--head", head]));
  expect(hook.take().sort()).toEqual([`opened ${a.id}`, `opened ${b.id}`].sort());

  await together(
    ["first", "second"].map((who) => [
      "approve",
      a.id,
      "--key",
      project.key(who).file,
      "-m",
      "Fine",
    ]),
  );
  expect(hook.posts[0]).toMatchObject({
    verdict: "ACCEPT",
    text: expect.stringContaining("Approved by"),
  });
  expect(hook.take()).toEqual([`decided ${a.id}`]);

  await together([["pending"], ["pending", "--notify"], ["status", b.id]], 25 * HOUR);
  expect(hook.take()).toEqual([`timed_out ${b.id}`]);
});

it("reminds once in each round, and lets a proposer's text be only text", async () => {
  const hook = await webhook();
  const held = benchmark(
    [{ id: "hidden-case", input: "hidden input", checks: [{ must_contain: ["Be"] }] }],
    { holdout: true },
  );
  const project = await frozenProject({ ...NOTIFY, files: { "benchmarks/quality.yaml": held } });
  const options = { cwd: project.write({ [PROMPT]: BREAKING }).dir, notify: true };
  const { id } = await evaluate({
    ...options,
    id: "` <!channel> <https://example.invalid|click>",
    proposer: "@everyone &lt;",
  });
  expect(hook.posts[0]?.text).toContain(
    "`' ‹!channel› ‹https://example.invalid|click›` by `＠everyone ＆lt;`",
  );
  expect(JSON.stringify(hook.posts)).not.toMatch(/hidden|[<>@&]/);

  const signing = { ...options, key: project.key("first").file, message: "Back at work" };
  const after = async (hours: number) => {
    vi.setSystemTime(Date.now() + hours * HOUR);
    await pending(options);
    return hook.take().map((post) => post.replace(` ${id}`, ""));
  };
  expect([await after(11), await after(2), await after(2), await after(10)]).toEqual([
    ["opened"],
    ["reminder"],
    [],
    ["timed_out"],
  ]);
  await reopen(id, signing);
  expect([await after(0), await after(13)]).toEqual([["reopened"], ["reminder"]]);
  await reject(id, signing);
  expect(await after(0)).toEqual(["decided"]);
});

it("with a recorder, tells of an approval when the recorder has seen it", async () => {
  const hook = await webhook();
  const { project, options, key } = liveProject();
  for (const who of ["first", "second"] as const)
    await chore(
      { set: { "notify.url_env": "WEBHOOK" } },
      { ...options, key: key(who), message: "Tell us" },
    );
  const { id } = await evaluate({ ...options, head: "origin/open" });
  for (const who of ["first", "second"] as const)
    await approve(id, { cwd: project.dir, key: key(who), message: "Agreed" });
  expect(hook.take()).toEqual([`opened ${id}`]);
  await pending(options);
  expect(hook.take()).toEqual([`decided ${id}`]);
});

it("warns of a webhook that fails, changes no verdict, and never repeats its address", async () => {
  const [hook, project] = [await webhook(500, 500, 500), await frozenProject(NOTIFY)];
  const notices: unknown[] = [];
  const propose = async (id: string) => {
    project.write({ [PROMPT]: `${BREAKING}Say ${id}.\n` });
    const onProgress = (progress) => progress.kind === "notice" && notices.push(progress.text);
    expect((await evaluate({ cwd: project.dir, onProgress })).verdict).toBe("PENDING_HUMAN_REVIEW");
  };
  await propose("one");
  hook.server.close().closeAllConnections();
  await propose("two");
  vi.stubEnv("WEBHOOK", "s3cret");
  await propose("three");
  vi.stubEnv("WEBHOOK", "");
  await propose("four");
  expect(notices).toEqual(
    ["answered with status 500", "could not be reached", "is not an http"].map((cause) =>
      expect.stringContaining(`the webhook in WEBHOOK ${cause}`),
    ),
  );
  expect(JSON.stringify([notices, project.entries()])).not.toMatch(/s3cret|127\.0/);
});

it.each([
  ["by the same command", [503], 2, 0],
  ["by a later command", [503, 503, 503], 3, 1],
])("sends a post that failed again %s, and then no more", async (_when, statuses, now, later) => {
  const [hook, project] = [await webhook(...statuses), await frozenProject(NOTIFY)];
  const env = { WEBHOOK: hook.url };
  const { id } = await project.write({ [PROMPT]: RISKY }).json(["evaluate"], { env, built: true });
  expect(hook.take()).toEqual(Array(now).fill(`opened ${id}`));
  await Promise.all(
    [["pending"], ["status", id]].map((command) => project.run(command, { env, built: true })),
  );
  await project.run(["pending"], { env, built: true });
  expect(hook.take()).toEqual(Array(later).fill(`opened ${id}`));
  expect((await project.json(["verify"])).ok).toBe(true);
});

it("sends a post that a killed command left, from another clone of a shared archive", async () => {
  const hook = await webhook(0);
  const env = { WEBHOOK: hook.url };
  const settings = { ...NOTIFY.settings, archive: { remote: "origin" } };
  const project = await frozenProject({ settings });
  project.git("clone", "--quiet", "--bare", ".", "../origin.git");
  project.git("remote", "add", "origin", project.path("../origin.git"));
  const { child, done } = project.write({ [PROMPT]: RISKY }).start(["evaluate"], { env });
  await until(() => hook.posts.length > 0);
  child.kill("SIGKILL");
  await done;
  const lost = hook.take();

  project.git("clone", "--quiet", "../origin.git", "../other");
  for (const cwd of ["../other", "."]) await project.run(["pending"], { env, cwd, built: true });
  expect(hook.take()).toEqual(lost);
});

it("tells of a time-out in place of an opening that never got through", async () => {
  const [hook, project] = [await webhook(404), await frozenProject(NOTIFY)];
  const env = { WEBHOOK: hook.url };
  const { id } = await project
    .write({ [PROMPT]: BREAKING })
    .json(["evaluate"], { env, built: true });
  await project.run(["pending"], { env, built: true, shift: 25 * HOUR });
  expect(hook.take()).toEqual([`opened ${id}`, `timed_out ${id}`]);
});

it("posts the text alone to a chat that refuses the other fields", async () => {
  const [hook, project] = [await webhook(400), await frozenProject(NOTIFY)];
  const { id } = await evaluate({ cwd: project.write({ [PROMPT]: RISKY }).dir });
  await pending({ cwd: project.dir });
  expect(hook.posts.slice(1)).toEqual([{ text: expect.stringContaining(id) }]);
});
