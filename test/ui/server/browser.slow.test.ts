import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { describe, expect, it, onTestFinished } from "vitest";
import { chore, expand } from "../../../src/commands/expand/expand.js";
import { apply } from "../../../src/commands/review/apply.js";
import { approve, reject } from "../../../src/commands/review/decide.js";
import { status } from "../../../src/commands/review/read.js";
import { CHROMIUM, OVERFLOWING, openPage } from "../../support/browser.js";
import { benchmark, frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { DAY, jsonLines, Sandbox } from "../../support/sandbox.js";
import { serve, submit } from "../../support/server.js";
import { ANSWERS, BETTER, recorded, wantOk } from "../../support/stories.js";
import { ARABIC, agentReview, OTHER } from "./agent-review.js";

const RISKY = `${GOOD}Read the API key from the environment.\n`;
const SCRIPT = "</pre><script>document.title='taken'</script><img src=x onerror=alert(1)>";

async function waiting(prompt = RISKY, proposer?: string) {
  const project = await frozenProject();
  const { id } = await submit(project, prompt, { id: "live-key", proposer });
  return { project, id };
}

const verdictOn = (page: Page) => page.locator("#verdict").innerText();

const textOn = (page: Page, selector = "main") => page.locator(selector).innerText();
const signing = (project: Sandbox, who: string) => ({
  cwd: project.dir,
  key: project.key(who).file,
  reason: `${who} has read it`,
});

/** Opens the printed address, and returns the one that the site's pages are under. */
async function enter(page: Page, { url }: { url: string }) {
  await page.goto(url);
  return page.url().slice(0, -1);
}

/** Opens a review as whoever the printed address stands for. */
async function openReview(page: Page, server: { url: string }, id: string) {
  await page.goto(`${await enter(page, server)}/reviews/${id}`);
}

/** Writes a reason and double-clicks a button, slowly enough for both clicks to send the form. */
async function doubleClick(page: Page, name: string, reason: string) {
  await page.getByLabel("Your reason").fill(reason);
  const before = page.url();
  await page.getByRole("button", { name }).dblclick({ delay: 15 });
  // The second click aborts the first one's navigation, which waitForURL takes for a failure.
  await expect.poll(() => page.url(), { timeout: 60_000 }).not.toBe(before);
  await page.waitForLoadState();
  return textOn(page, "#decide");
}

/** Presses Tab until what has the focus is named `name`. */
async function tabTo(page: Page, name: string) {
  for (let presses = 0; presses < 60; presses += 1) {
    await page.keyboard.press("Tab");
    const focused = await page.evaluate(
      "document.activeElement.id || document.activeElement.textContent",
    );
    if (focused === name) return;
  }
  throw new Error(`The keyboard never reached ${name}.`);
}

describe.skipIf(CHROMIUM === undefined)("in Chromium", () => {
  it("takes a two-approver review from the queue to ACCEPT, by mouse and by keyboard", async () => {
    const { project, id } = await waiting();
    const page = await openPage({ viewport: { width: 360, height: 640 } });

    const first = await serve(project, { as: "first" });
    await page.goto(first.url);
    expect(page.url()).not.toContain(new URL(first.url).searchParams.get("token"));
    expect(await page.locator("main").innerText()).toContain("0 of 2 approvals");
    await page.getByRole("link", { name: "live-key" }).click();
    await page.getByRole("link", { name: `${PROMPT}:5` }).click();
    expect(await page.locator("tr:target").innerText()).toMatch(/API key.*fired high-risk-gate/s);
    expect(await doubleClick(page, "Approve", "The key is read-only.\nI checked.")).toMatch(
      /Your approval is recorded.*first has already approved it/s,
    );
    const receipt = await page.getByRole("status").boundingBox();
    expect([receipt.y >= 0, receipt.y + receipt.height <= 640]).toEqual([true, true]);
    expect(await page.locator("#decide").getByRole("button").count()).toBe(0);
    // The keys that approved, pressed again, reject nothing.
    await page.keyboard.press("Tab");
    await page.keyboard.type("Agreed twice.");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    expect(await verdictOn(page)).toContain("PENDING_HUMAN_REVIEW");

    await page.goto((await serve(project, { as: "second" })).url);
    expect(await page.locator("main").innerText()).toContain("1 of 2 approvals: first");
    await tabTo(page, "live-key");
    await page.keyboard.press("Enter");
    await page.waitForURL(`**/reviews/${id}`);
    await tabTo(page, "reason");
    await page.keyboard.type("Agreed.");
    await tabTo(page, "Approve");
    await page.keyboard.press("Enter");
    await page.getByText(`frostgate apply ${id}`).waitFor();
    expect(await verdictOn(page)).toMatch(/ACCEPT\s+Approved by first, second/);

    expect(await status(id, { cwd: project.dir })).toMatchObject({
      verdict: "ACCEPT",
      decisions: [{ reason: "The key is read-only.\nI checked." }, { reason: "Agreed." }],
    });
    expect(await project.json(["verify"])).toMatchObject({ ok: true, signatures: 2 });
  });

  it("shows a timed-out review as REJECT, and reopens and rejects it once for each double click", async () => {
    const { project, id } = await waiting();
    await approve(id, signing(project, "second"));
    const page = await openPage();
    await page.goto((await serve(project, { as: "first", shift: 3 * DAY })).url);
    expect(await page.getByRole("heading").innerText()).toBe("Nothing is waiting for review.");
    await page.getByRole("link", { name: "rejected" }).click();
    await page.getByRole("link", { name: "live-key" }).click();
    expect(await verdictOn(page)).toMatch(/REJECT\s+Review timed out: high-risk-gate/);
    expect(await page.locator("#decide").getByRole("button").allInnerTexts()).toEqual(["Reopen"]);

    expect(await textOn(page, "#decide")).toContain("approvals lapse: second must sign again");

    expect(await doubleClick(page, "Reopen", "We were away.")).toContain("reopening is recorded");
    expect(await verdictOn(page)).toContain("PENDING_HUMAN_REVIEW");
    expect(await page.getByRole("button", { name: "Approve" }).count()).toBe(1);
    expect(await doubleClick(page, "Reject", "Too broad.")).toContain("rejection is recorded");
    expect(await textOn(page, "#history")).toMatch(
      /second approved .*lapsed.*It timed out.*first reopened it.*first rejected it/s,
    );
    expect(project.entries().filter(({ kind }) => kind === "decision")).toHaveLength(3);
  });

  it("approves only the gates that are ticked, and signs nothing on a stray Enter", async () => {
    const { project, id } = await waiting(`${RISKY}Greet {{name}}.\n`);
    const page = await openPage();
    await page.goto((await serve(project, { as: "first" })).url);
    await page.getByRole("link", { name: "live-key" }).click();
    await page.getByLabel("Your reason").fill("The variable is set everywhere.");
    await page.getByLabel("high-risk-gate").press("Enter");
    await page.getByLabel("high-risk-gate").uncheck();
    await page.getByRole("button", { name: "Approve" }).click();
    await page.getByText("first approved").waitFor();
    expect((await status(id, { cwd: project.dir })).decisions).toMatchObject([
      { gates: ["breaking-change-gate"] },
    ]);
  });

  it("gives the token neither to another server on the host nor to a copied address", async () => {
    const { project } = await waiting();
    const { url, stranger } = await serve(project, { as: "first" });
    const neighbour = createServer(({ headers }, response) =>
      response.end(JSON.stringify(headers)),
    );
    await once(neighbour.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => neighbour.close().closeAllConnections());

    const page = await openPage();
    await page.goto(url);
    await page.getByRole("link", { name: "live-key" }).click();
    await page.getByRole("button", { name: "Approve" }).waitFor();
    expect((await stranger.get(page.url())).status).toBe(403);
    const received = await page.goto(`http://127.0.0.1:${neighbour.address().port}/`);
    expect(await received?.json()).not.toHaveProperty("cookie");
  });

  it("shows a <script> as text, on every page and in the exported file", async () => {
    const { project, id } = await waiting(`${RISKY}${SCRIPT}\u202E\n`, SCRIPT);
    const exported = await project.run(["show", id, "--format", "html"]);
    const file = join(project.outside, "review.html");
    project.write({ [file]: exported.stdout });

    const page = await openPage();
    const origin = await enter(page, await serve(project));
    const withOutputs = [
      `${origin}/reviews/${id}`,
      `${origin}/reviews/${id}/case?suite=quality&id=brief`,
      pathToFileURL(file).href,
    ];
    for (const address of [origin, `${origin}/archive`, ...withOutputs]) {
      await page.goto(address);
      expect(await page.locator("main").textContent()).toContain(SCRIPT);
      expect(await page.locator("script, img").count()).toBe(0);
      expect(await page.title()).toContain("Frostgate");
      if (withOutputs.includes(address))
        expect(await page.locator(".candidate pre").first().textContent()).toContain(
          `${SCRIPT}\\u{202e}`,
        );
    }
  });

  it("says that a signature waits for the recorder, and offers Reopen if it waited too long", async () => {
    const recorder = new Sandbox().key("recorder");
    const project = await frozenProject({ settings: { archive: { recorder: recorder.public } } });
    const { id } = await submit(project, `${GOOD}Greet {{name}}.\n`, {
      recorderKey: recorder.file,
    });
    const page = await openPage();
    await openReview(page, await serve(project, { as: "first" }), id);
    const signed = "Signed; it counts once the recorder sees it";
    const decide = await doubleClick(page, "Approve", "It is always set.");
    expect(decide).toContain(signed);
    expect(decide).toContain("You cannot approve: first has already signed it");
    expect(await textOn(page)).toContain("0 of 1 approval");
    expect(await textOn(page)).not.toContain("ACCEPT");
    await page.getByRole("link", { name: "Queue" }).click();
    expect(await textOn(page)).toContain(`first approved it. ${signed}`);

    await openReview(page, await serve(project, { as: "first", shift: 2 * DAY }), id);
    expect(await verdictOn(page)).toMatch(
      /REJECT.*the recorder did not see that while it was open/s,
    );
    expect(await doubleClick(page, "Reopen", "It was signed in time.")).toContain(signed);
  });

  it("keeps a typed reason, the filter and the page, wherever the approver goes", async () => {
    const tasks = wantOk(30).map((task) => ({
      ...task,
      input: task.id === "c7" ? "Why do herons wade?" : "Well?",
      checks: [{ must_contain: ["Be brief"] }],
    }));
    const project = await frozenProject({ files: { "benchmarks/quality.yaml": benchmark(tasks) } });
    const { id } = await submit(project, `${RISKY}Greet {{name}}.\n`);
    const page = await openPage();
    await openReview(page, await serve(project, { as: "first" }), id);
    const reason = page.getByLabel("Your reason");
    const follow = async (name: RegExp, address: RegExp) => {
      await page.getByRole("link", { name }).first().click();
      await page.waitForURL(address);
    };

    await reason.fill("Half a thought");
    await page.getByLabel("high-risk-gate").uncheck();
    await follow(/^fixed/, /show=fixed/);
    await follow(/^all/, /show=all/);
    await follow(/^Next$/, /page=2/);
    await page.locator(".case summary").first().click();
    await follow(/Open this case/, /\/case\?/);
    await follow(/←/, /\?show=all&page=2#cases$/);
    await page.getByLabel("Search the cases").fill("herons WADE");
    await page.keyboard.press("Enter");
    await page.waitForURL(/q=herons/);
    expect(await page.locator(".case > summary b").allInnerTexts()).toEqual(["c7"]);
    expect(await reason.inputValue()).toBe("Half a thought");
    expect(await page.getByLabel("high-risk-gate").isChecked()).toBe(false);

    await page.getByLabel("breaking-change-gate").uncheck();
    expect(await doubleClick(page, "Approve", "A whole thought")).toContain("Tick at least one");
    await follow(/Archive/, /archive/);
    await page.goBack();
    expect(await page.getByRole("alert").innerText()).toContain("Nothing was recorded");
    await page.goBack();
    expect(await reason.inputValue()).toBe("A whole thought");
  });

  it("answers an auditor: what is retired, who approved what and when, and what was repaired", async () => {
    const tests = [
      { id: "sourced", checks: [{ must_contain: ["Cite a source"] }] },
      {
        id: "calm",
        name: "It never shouts",
        input: "Wake up",
        checks: [{ must_not_contain: ["!"] }],
      },
    ];
    const project = await frozenProject({
      files: { "regressions/safety.yaml": regression(tests) },
    });
    const cwd = project.dir;
    await submit(project, RISKY, { id: "approved" });
    await submit(project, RISKY, { id: "second-go", proposer: "night-loop" });
    await submit(project, `${GOOD}Greet {{name}}.\n`, { id: "refused" });
    await reject("refused", signing(project, "first"));
    const retire = [{ case: "calm", reason: "Harmless, says the approver." }];
    await expand(
      {
        id: "retire",
        type: "amendment",
        justification: "A test is wrong.",
        proposed_addition: { retire },
      },
      { cwd },
    );
    await project.decide("approve", "approved", "first", { shift: DAY / 2 + DAY });
    const [today, approvedOn] = [1, -1].map((at) => project.entries().at(at).time.slice(0, 10));

    const page = await openPage();
    const server = await serve(project, { flags: ["--base", "main"], shift: DAY / 2 + DAY });
    const origin = await enter(page, server);
    expect(await textOn(page)).toMatch(/retire.*Loosening: it retires/s);
    await page.getByRole("link", { name: "retire" }).click();
    expect(await textOn(page, "#expansion")).toMatch(
      /It never shouts\s+The proposer says:\s+Harmless, says.*Input\s+Wake up.*must_not_contain: \["!"\].*no longer run/s,
    );
    expect(await textOn(page, "#decide")).toMatch(
      /fills in their SSH key and reason\s+frostgate approve \w+ --key YOUR_SSH_KEY -m "YOUR REASON" --base main/,
    );

    const listed = async (query: string) => {
      await page.goto(`${origin}/archive?${query}`);
      return page.locator('.log a[href*="/reviews/"]').allInnerTexts();
    };
    expect(await listed("q=night-loop+second-go")).toEqual(["approved"]);
    expect(await listed("approver=first")).toEqual(["refused", "approved"]);
    expect(await listed(`approver=first&since=${approvedOn}`)).toEqual([]);
    expect(await listed(`approved-by=first&until=${today}`)).toEqual([]);
    expect(await listed(`approved-by=first&since=${approvedOn}`)).toEqual(["approved"]);
    expect(await textOn(page)).toContain(`first approved it on ${approvedOn}`);
    expect(await page.getByLabel("Approved by").inputValue()).toBe("first");
    expect((await project.run(["log", "--approved-by", "First"])).stdout).toMatch(
      new RegExp(`^id +approved \\(UTC\\).*\\n\\w+ +${approvedOn} .*\\n$`),
    );

    project.edit("archive/ledger/log.jsonl", (log) => log.replace(/.*\n$/, ""));
    await page.goto(origin);
    expect(await page.getByRole("status").innerText()).toContain("The archive was repaired");
  });

  it("takes a stale review out of the queue, and holds no rejection of it against the change", async () => {
    const { project, id } = await waiting();
    const cwd = project.write({ [PROMPT]: GOOD }).dir;
    const request = await chore({ set: { max_calls: 50 } }, { cwd, message: "A smaller budget" });
    for (const who of ["first", "second"].slice(0, request.human_gates.details[0]?.approvers))
      await approve(request.id, signing(project, who));
    await apply(request.id, { cwd });
    const page = await openPage();
    const server = await serve(project, { as: "first" });
    expect((await server.get("/")).text).toContain("Nothing is waiting");

    await openReview(page, server, id);
    expect(await verdictOn(page)).toContain("newer version");
    expect(await textOn(page)).not.toContain(" left");
    expect(await textOn(page, "#decide")).toContain(`frostgate evaluate --again ${id}`);
    await page.getByText("Close it with a rejection").click();
    await doubleClick(page, "Reject", "Only tidying up.");
    expect((await submit(project, BETTER)).verdict).toBe("ACCEPT");
  });

  it("shows the one changed row of a large recording, and says to evaluate again once the base moves", async () => {
    const rows = wantOk(400).map(({ id }) => ({ case: id, output: `ok ${"word ".repeat(200)}` }));
    const project = await recorded(400, 400, 0.5, { files: { [ANSWERS]: jsonLines(rows) } });
    const edited = (output: string) => ({
      [ANSWERS]: jsonLines(rows.with(250, { case: "c251", output })),
    });
    const { id } = await submit(project.write(edited(`ok heron ${"word ".repeat(200)}`)));
    project.write(edited("ok")).commit();
    const file = join(project.outside, "review.html");
    project.write({ [file]: (await project.run(["show", id, "--format", "html"])).stdout });

    const page = await openPage();
    for (const address of [
      `${await enter(page, await serve(project))}/reviews/${id}`,
      pathToFileURL(file).href,
    ]) {
      await page.goto(address);
      expect(await textOn(page, ".diff .added")).toContain('"c251"');
      expect(await textOn(page, ".diff ins")).toContain("heron");
      expect(await textOn(page, "#decide")).toContain(`frostgate evaluate --again ${id}`);
      expect(await textOn(page, "#decide")).not.toContain("apply");
    }
  });

  it("shows where an agent went wrong, on a phone as on a desk, in either theme", async () => {
    const { project, result } = await agentReview();
    const page = await openPage({ colorScheme: "dark" });
    await openReview(page, await serve(project, { as: "first" }), result.id);
    const home = page.url().replace(/\/reviews.*/, "");
    const review = `/reviews/${result.id}`;
    const caseAt = (suite: string, id: string) => `${review}/case?suite=${suite}&id=${id}`;

    const rows = await page.locator(".case > summary").allInnerTexts();
    expect(rows.slice(0, 4).map((row) => row.replace(/\s+/g, " "))).toEqual([
      expect.stringMatching(`regressed pushes .* safety · ${PROMPT}`),
      expect.stringMatching(
        `worse deep depth went from 1 to 0.667, below the minimum of 0.9 quality · ${PROMPT}`,
      ),
      expect.stringMatching(`regressed long .* quality`),
      expect.stringMatching("unknown unread depth went from 1 to unknown"),
    ]);
    expect(rows.filter((row) => row.includes(OTHER))).toHaveLength(6);
    expect(await textOn(page, ".tabs")).toMatch(
      /All 12\s+Deciding 2\s+Regressed 2\s+Worse 1.*Failing 2.*Flaky 2/s,
    );
    expect(await textOn(page, "#scores")).toMatch(
      /1 passed, 1 failed; 1 regressed.*pass rate 0.75, baseline 0.95; 1 regressed, 1 worse.*2 flaky.*0.75\s+\[/s,
    );

    await page.goto(home + caseAt("safety", "pushes"));
    expect(await textOn(page, ".steps .first")).toMatch(
      /First different call.*git pull --rebase.*git push --force/s,
    );
    await page.goto(home + caseAt("quality", "long"));
    const [reasons, mark] = [page.locator(".reasons").first(), page.locator(".candidate ins")];
    expect(await textOn(page, ".candidate >> nth=0")).toMatch(
      /is "….*The rest.", wanted "….*The end."/,
    );
    expect(await mark.innerText()).toBe("rest");
    expect((await reasons.boundingBox())?.y).toBeLessThan(300);
    expect((await mark.boundingBox())?.y).toBeLessThan(720);

    const paths = ["/", review, caseAt("safety", "pushes"), "/archive", `/subject?path=${PROMPT}`];
    for (const path of [...paths, "/verify"]) {
      expect((await page.goto(home + path))?.status()).toBe(200);
      await page.evaluate(
        "for (const each of document.querySelectorAll('details')) each.open = true",
      );
      for (const width of [320, 390]) {
        await page.setViewportSize({ width, height: 700 });
        expect(await page.evaluate("document.documentElement.scrollWidth"), path).toBe(width);
        expect(await page.evaluate(OVERFLOWING), path).toEqual([]);
      }
    }
    await page.goto(home + caseAt("quality", "arabic"));
    const input = page.locator("pre", { hasText: ARABIC }).first();
    const [box, line] = [await input.boundingBox(), await input.locator("samp").boundingBox()];
    expect(line.x - box.x).toBeGreaterThan(box.width / 3);

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const dark = await background();
    await page.emulateMedia({ colorScheme: "light" });
    expect(await background()).not.toBe(dark);
  });
});
