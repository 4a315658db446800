// Who may reach the page, and who may sign through it.
import { describe, expect, it } from "vitest";
import { status } from "../../../src/commands/review/read.js";
import { benchmark, frozenProject, GOOD, PROMPT, type Story } from "../../support/harness.js";
import { DAY, Sandbox } from "../../support/sandbox.js";
import { serve, submit } from "../../support/server.js";

const APPROVE = "decision=approve&reason=Fine&gate=high-risk-gate";

async function waiting(story?: Story, proposer?: string) {
  const project = await frozenProject(story);
  project.write({ [PROMPT]: `${GOOD}Read the API key from the environment.\n` });
  const { id } = await submit(project, undefined, { proposer });
  const decisions = async () => (await status(id, { cwd: project.dir })).decisions;
  return { project, id, decisions };
}

describe("starting", () => {
  it("prints a loopback address, and exits 0 when it is stopped", async () => {
    const server = await serve(await frozenProject(), { flags: [] });
    expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=[\w-]{32}$/);
    expect((await server.get("/")).text).toContain("Nothing is waiting");
    expect((await server.get("/archive")).text).toContain("0 of 0 evaluations");
    expect((await server.stop()).code).toBe(0);
  });

  it("refuses a stranger's key, a port in use and a repository with no harness", async () => {
    const project = await frozenProject();
    const { port } = await serve(project);
    const refusals = [
      [
        project,
        ["--port", "0", "--key", project.key("stranger").file],
        "not the key of an approver",
      ],
      [project, ["--port", port], `Port ${port} is in use`],
      [project, ["--port", "70000"], "no port above 65535"],
      [Sandbox.repository().commit(), ["--port", "0"], "harness"],
    ] as const;
    for (const [where, flags, why] of refusals) {
      expect(await where.run(["serve", ...flags])).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringContaining(why),
      });
    }
  });
});

describe("the guards", () => {
  it("answer only to a loopback name, with a policy that allows no other script and no frame", async () => {
    const { get, port } = await serve(await frozenProject(), { as: "first" });
    for (const host of [`rebound.test:${port}`, "127.0.0.1.rebound.test"])
      expect((await get("/", { host })).status).toBe(403);
    expect((await get("/", { host: `localhost:${port}` })).status).toBe(200);
    for (const path of ["/", "/archive", "/nowhere", "/reviews/unknown"]) {
      expect((await get(path)).headers["content-security-policy"]).toMatch(
        /^default-src 'none';.*frame-ancestors 'none'$/,
      );
    }
  });

  it("sign only for the page's own origin, and a browser that has shown this start's token", async () => {
    const { project, id, decisions } = await waiting();
    const earlier = await serve(project, { as: "first" });
    const { decide, stranger, origin } = await serve(project, { as: "first" });
    const refused = [
      await decide(id, APPROVE, {}),
      await decide(id, APPROVE, { origin: "null" }),
      await decide(id, APPROVE, { origin: earlier.origin }),
      await decide(id, APPROVE, { origin, cookie: earlier.cookie }),
      await stranger.decide(id, APPROVE),
    ];
    expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403]);
    expect((await stranger.get("/?token=guess")).headers["set-cookie"]).toBeUndefined();
    expect(await decisions()).toEqual([]);

    expect((await decide(id, APPROVE)).headers.location).toMatch(/^\/as\/[\w-]+\/reviews\//);
    expect(await decisions()).toMatchObject([{ approver: "first", reason: "Fine" }]);
  });

  it.each([undefined, "first"])("show nothing without the token (key: %s)", async (as) => {
    const { project, id } = await waiting();
    const { get, stranger, url } = await serve(project, { as, flags: [] });
    const home = (await stranger.get(url)).headers.location?.replace(/\/$/, "");
    for (const path of [
      "/",
      "/archive",
      "/verify",
      `/subject?path=${PROMPT}`,
      `/reviews/${id}`,
      `/reviews/${id}/diff?path=${PROMPT}`,
      `/reviews/${id}/case?suite=quality&id=brief`,
    ]) {
      expect((await get(path)).status).toBe(200);
      for (const refused of [
        await stranger.get(path),
        await stranger.get(home + path),
        await stranger.get(path, { cookie: "frostgate=" }),
      ])
        expect(refused).toMatchObject({
          status: 403,
          html: "Open the address that `frostgate serve` printed. Each start has a new one.\n",
        });
    }
  });

  it("keep a server with no key read-only, and show the command to run", async () => {
    const { project, id } = await waiting();
    const { get, decide } = await serve(project);
    const page = await get(`/reviews/${id}`);
    expect(page.text).toContain(`frostgate approve ${id} --key YOUR_SSH_KEY -m "YOUR REASON"`);
    expect(page.html).not.toContain('method="post"');
    expect((await decide(id, APPROVE)).status).toBe(403);
  });

  it("show a holdout's cases only with an approver's key, there or to `show --key`", async () => {
    const tasks = [{ id: "hush-id", input: "hush-input", checks: [{ must_contain: ["Answer"] }] }];
    const { project, id } = await waiting({
      target: { benchmarks: ["quality", "unseen"] },
      files: { "benchmarks/unseen.yaml": benchmark(tasks, { id: "unseen", holdout: true }) },
    });
    const { get } = await serve(project, { as: "first" });
    const keyless = await serve(project);
    const [review, one] = [`/reviews/${id}`, `/reviews/${id}/case?suite=unseen&id=hush-id`];
    expect((await keyless.get(review)).text).toContain("holdout; 1 passed");
    expect((await keyless.get(review)).html).not.toContain("hush");
    expect((await keyless.get(`${review}?q=hush`)).text).toContain("No case matches");
    expect((await keyless.get(one)).status).toBe(404);
    expect((await get(review)).text).toContain("hush-input");
    expect((await get(one)).text).toContain("hush-input");

    const show = ["show", id, "--format", "html"];
    expect((await project.run(show)).stdout).not.toContain("hush");
    expect((await project.run([...show, "--key", project.key("first").file])).stdout).toContain(
      "hush-input",
    );
  });
});

describe("a decision", () => {
  it("that is refused says why, keeps the reason, and records nothing", async () => {
    const { project, id, decisions } = await waiting({}, "first");
    const { get, decide } = await serve(project, { as: "first" });
    expect((await get(`/reviews/${id}`)).text).toContain("You cannot approve: first proposed it");
    const refusals = {
      [APPROVE]: "a proposer never counts",
      "decision=approve&reason=Fine": "Tick at least one gate",
      "decision=reopen&reason=Fine": "it is still open",
    };
    for (const [form, why] of Object.entries(refusals)) {
      const { html } = await get((await decide(id, form)).headers.location);
      expect(/role="alert">.*?<\/p>/s.exec(html)?.[0]).toContain(why);
      expect(html).toContain(">Fine</textarea>");
    }
    const blank = await decide(id, "decision=reject&reason=+");
    expect((await get(blank.headers.location)).text).toContain("carries a reason");
    expect((await decide(id, "decision=apply&reason=Fine")).status).toBe(400);
    expect(await decisions()).toEqual([]);
  });

  it("that comes after the deadline leaves the review rejected", async () => {
    const { project, id, decisions } = await waiting();
    const { get, decide } = await serve(project, { as: "first", shift: 3 * DAY });
    const { headers } = await decide(id, APPROVE);
    expect((await get(headers.location)).text).toMatch(/Nothing was recorded.*timed out.*REJECT/);
    expect(await decisions()).toEqual([]);
  });

  it("to reject closes the review", async () => {
    const { project, id } = await waiting();
    const { get, decide } = await serve(project, { as: "second" });
    const { headers } = await decide(id, "decision=reject&reason=Too+broad");
    const page = await get(headers.location ?? "");
    expect(page.text).toMatch(/REJECT Rejected by second.*second rejected it: Too broad/);
    expect(page.html).not.toContain('method="post"');
  });
});
