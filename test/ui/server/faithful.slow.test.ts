// The page tells the story that the verdict tells, on a desk and on a phone.
// With FROSTGATE_SCREENSHOTS set to a folder, each view is saved there.
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import type { Page } from "playwright-core";
import { describe, expect, it, vi } from "vitest";
import { log } from "../../../src/commands/audit/log.js";
import { chore } from "../../../src/commands/expand/expand.js";
import { apply } from "../../../src/commands/review/apply.js";
import { approve } from "../../../src/commands/review/decide.js";
import { status } from "../../../src/commands/review/read.js";
import { CHROMIUM, OVERFLOWING, openPage } from "../../support/browser.js";
import { benchmark, frozenProject, GOOD, PROMPT, regression } from "../../support/harness.js";
import { jsonLines, type Sandbox } from "../../support/sandbox.js";
import { serve, submit } from "../../support/server.js";
import { type Move, trajectoryOf } from "../../support/trajectory.js";

const WIDTHS = [1280, 390];
const RISKY = `${GOOD}Read the API key from the environment.\n`;
const ok = [{ must_contain: ["ok"] }];
const numbered = <T>(count: number, make: (at: number) => T) =>
  Array.from({ length: count }, (_, at) => make(at));

const textOn = async (page: Page, selector: string) =>
  (await page.locator(selector).allInnerTexts()).join("\n").replace(/\s+/g, " ");
const signing = (project: Sandbox, who: string) => ({
  cwd: project.dir,
  key: project.key(who).file,
  message: "I have read it",
});

/** `look` opens a path at each width, where nothing may be cut off, and runs `check` on it. */
async function visit(project: Sandbox) {
  const page = await openPage();
  await page.goto((await serve(project, { as: "first" })).url);
  const home = page.url().slice(0, -1);
  const look = async (name: string, path: string, check: (width: number) => Promise<void>) => {
    for (const width of WIDTHS) {
      await page.setViewportSize({ width, height: 800 });
      await page.goto(home + path);
      await check(width);
      const folder = process.env.FROSTGATE_SCREENSHOTS;
      const clip = { x: 0, y: 0, width, height: 2000 };
      if (folder)
        await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true, clip });
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
      expect(await page.evaluate(OVERFLOWING)).toEqual([]);
    }
  };
  return { page, home, look };
}

describe.skipIf(CHROMIUM === undefined)("the review page", () => {
  it("shows an amendment's tests whole, before and after, and explains its settings", async () => {
    const history = [{ role: "user", content: "I am a sailor." }];
    const tests = [
      { id: "chat", turns: ["Hello", "And then?"], history, vars: { tone: "dry" }, checks: ok },
      { id: "shaky", input: "Toss a coin", checks: ok },
      { id: "hush", input: "Keep this", checks: ok },
    ];
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["echo", "ok"] } },
      target: { regressions: ["safety", "unseen"] },
      files: {
        "regressions/safety.yaml": regression(tests.slice(0, 2)),
        "regressions/unseen.yaml": regression(tests.slice(2), { id: "unseen", holdout: true }),
      },
    });
    const corrected = { id: "chat", turns: ["Hello", "What next?"], checks: ok };
    project.write({ "../fixed.jsonl": jsonLines([corrected]) });
    const { id } = await chore(
      { replaceCase: "../fixed.jsonl", relax: ["shaky", "hush"], set: { keep_approvals: true } },
      { cwd: project.dir, message: "They are wrong." },
    );
    expect(JSON.stringify(await status(id, { cwd: project.dir }))).not.toContain("Keep this");
    const { page, look } = await visit(project);
    await look("amendment", `/reviews/${id}`, async () => {
      const text = await textOn(page, "#expansion");
      expect(text).toMatch(/keep_approvals: Approvals still count/);
      expect(text).toMatch(
        /Replaces chat of safety The proposer says: They are wrong. Before.*tone: "dry".*user: I am a sailor.*Turn 2 And then\?.*After.*Turn 2 What next\?/,
      );
      expect(text).toMatch(
        /Relaxes shaky of safety The proposer says: They are wrong. Before It must pass.*Toss a coin.*After It need not pass/,
      );
      expect(text).toContain("Keep this");
    });
  });

  it("keeps a reason and each button's place, records one decision a form, and drops old receipts", async () => {
    vi.stubEnv("SHOP_TOKEN", `ghp_${"aB3dE6gH9".repeat(4)}`);
    const project = await frozenProject();
    const ids = new Map<number, string>();
    for (const width of WIDTHS) {
      const prompt = `${RISKY}Greet {{name}} at ${width} with ${process.env.SHOP_TOKEN}.\n`;
      ids.set(width, (await submit(project, prompt)).id);
    }
    const { page, home, look } = await visit(project);
    const reason = page.getByLabel("Your reason");
    const button = (name: string) => page.getByRole("button", { name });
    const press = async (name: string) => {
      const before = page.url();
      await button(name).click();
      await page.waitForURL(({ href }) => href !== before);
    };
    await look("hidden", `/reviews/${ids.get(390)}`, async () => {
      expect(await textOn(page, "#verdict")).toContain(`Part of the change to ${PROMPT} is hidden`);
      expect(await textOn(page, "#changes")).toMatch(
        /not seeing all of this change.*with \[redacted\]\. .*text is hidden here/,
      );
    });
    await look("refused", "/", async (width) => {
      const id = ids.get(width) ?? "";
      await page.goto(`${home}/reviews/${id}`);
      await reason.fill("YOUR REASON");
      await page.reload();
      expect(await reason.inputValue()).toBe("YOUR REASON");
      const place = (await button("Approve").boundingBox())?.x;
      await press("Approve");
      expect(await textOn(page, "[role=alert]")).toContain("only a placeholder");
      expect((await button("Approve").boundingBox())?.x).toBe(place);

      // The same person approves elsewhere, so that this page's approval is refused.
      await reason.fill("It only reads.");
      await approve(id, signing(project, "first"));
      const refused = page.url();
      await page.reload();
      expect(await page.getByRole("alert").count()).toBe(0);
      expect(page.url()).toBe(refused);
      expect(await button("Reject").count()).toBe(0);
      await page.getByText("Close it with a rejection").click();
      expect(await button("Approve").isDisabled()).toBe(true);
      expect((await button("Approve").boundingBox())?.x).toBe(place);
    });
    await look("twice", "/", async (width) => {
      const { id } = await submit(project, `${RISKY}Say ${width}.\n`);
      await page.goto(`${home}/reviews/${id}`);
      await reason.fill("It only reads.");
      const action = new URL((await page.locator("#decision").getAttribute("action")) ?? "", home);
      const nonce = await page.locator("[name=nonce]").inputValue();
      const send = (form: Record<string, string>) =>
        page.request.post(action.href, {
          headers: { origin: action.origin },
          form: { nonce, reason: "Read.", gate: "high-risk-gate", ...form },
        });
      await send({ decision: "approve" });
      expect(await (await send({ decision: "reject" })).text()).toContain(
        "already used to approve",
      );
      await press("Approve");
      expect(await textOn(page, "#decide")).toMatch(/Nothing was recorded.*It only reads\./);
      expect(await page.locator("#decide").getByRole("button").count()).toBe(0);
      expect((await status(id, { cwd: project.dir })).decisions).toMatchObject([
        { decision: "approve" },
      ]);
    });
    const pasted = ["--key", project.key("second").file, "-m", "YOUR REASON"];
    for (const command of [
      ["approve", ids.get(390) ?? ""],
      ["expand", "--set", "attempts=2"],
    ])
      expect((await project.run([...command, ...pasted])).stderr).toContain("only a placeholder");
  });

  it("leads with the cases that decided, and tells noise from a loss", async () => {
    const deep = numbered(3, (at) => ({
      id: `deep-${at}`,
      input: `deep ${at}`,
      checks: ok,
      scoring: { depth: "0-1" },
    }));
    const coins = numbered(30, (at) => ({
      id: `coin-${at}`,
      input: `coin ${at}`,
      checks: ok,
      scoring: { tone: "0-1" },
    }));
    const project = await frozenProject({
      settings: {
        runner: { type: "function" },
        judge: { type: "function" },
        attempts: { min: 8, max: 12 },
        retries: "free",
      },
      target: { benchmarks: ["coins", "quality"], regressions: [] },
      files: {
        "regressions/safety.yaml": null,
        "benchmarks/coins.yaml": benchmark(coins, {
          id: "coins",
          minimum_passing: { pass_rate: 0.1 },
        }),
        "benchmarks/quality.yaml": benchmark(deep, { minimum_passing: { depth: 0.8 } }),
      },
    });
    // Each prompt sets how deep the answers are, and how many tosses in four fail.
    const runner = ({
      prompt,
      input,
      attempt,
    }: {
      prompt: string;
      input: string;
      attempt: number;
    }) => {
      const at = Number(input.split(" ")[1]);
      const fails = (at + attempt) % 4 < (prompt.includes("Guess") ? 3 : 1);
      if (input.startsWith("coin")) {
        const lean = prompt.includes("Please") ? (at % 2) * 0.1 - 0.05 : 0;
        return `${fails ? "no" : "ok"} ${0.7 + lean + (attempt % 2) * 0.2}`;
      }
      const depth = prompt.includes("Hurry") && at > 0 ? 0.4 / at : attempt === 1 ? 0.6 : 1;
      return `${at === 2 && fails ? "no" : "ok"} ${depth}`;
    };
    const judge = ({ output }: { output: string }) => Number(output.split(" ")[1]);
    const propose = (prompt: string) => submit(project, `${GOOD}${prompt}\n`, { runner, judge });
    const [shallow, lucky, worse] = [
      await propose("Hurry."),
      await propose("Please."),
      await propose("Guess."),
    ];
    project.write({ "prompts/new.md": "Hurry: {{input}}\n" });
    const fresh = await submit(project, GOOD, { runner, judge });
    const { page, look } = await visit(project);

    await look("fall", `/reviews/${shallow.id}`, async () => {
      expect(await textOn(page, "#verdict")).toMatch(
        /REJECT Benchmark below minimum.*on depth of quality.*stand against it: deep-2, deep-1\./,
      );
      expect(await textOn(page, ".case > summary >> nth=0")).toMatch(
        /worse.*flaky deep-2 depth went from 0\.9\d* to 0\.2, below the minimum of 0\.8; passed 6 of 8/,
      );
      expect(await textOn(page, "#headline")).toMatch(/but depth of quality fell, -0\.433 \[/);
      await page.locator(".case > summary").nth(1).click();
      expect(await textOn(page, ".case[open] .baseline pre >> nth=0")).toBe("ok 1");
    });
    await look("new", `/reviews/${fresh.id}`, async () => {
      expect(await textOn(page, ".case > summary >> nth=1")).toContain(
        "too low deep-1 depth is 0.4, below the minimum of 0.8",
      );
    });
    await look("noise", `/reviews/${lucky.id}`, async () => {
      expect(await textOn(page, "#headline")).toContain("no measurable change");
      expect(await textOn(page, "main")).not.toMatch(/worse|significant/i);
      expect(await textOn(page, "#scores")).toContain("pass rate 0.75, baseline 0.75");
    });
    await look("loss", `/reviews/${worse.id}`, async () => {
      expect(worse.improvement_delta.word).toBe("worse");
      expect(await textOn(page, "#headline")).toMatch(
        /^Overall: ✕ worse, .* -0\.\d+ \[-0\.\d+, -0\.\d+\]\.$/,
      );
      expect(await textOn(page, "main")).not.toContain("significant");
      expect(await textOn(page, "#scores")).toContain("pass rate 0.25, baseline 0.75");
    });

    const [entry] = (await log({ cwd: project.dir })).filter(({ id }) => id === worse.id);
    expect(entry).toMatchObject({ improvement_delta: worse.improvement_delta, usage: worse.usage });
    expect(entry?.scores[0]?.intervals).toEqual(worse.benchmarks.coins?.metrics[0]?.intervals);
    const rows = parse((await project.run(["log", "--format", "csv"])).stdout, { columns: true });
    expect(rows[2]).toMatchObject({
      word: "worse",
      delta: String(worse.improvement_delta.delta),
      delta_high: String(worse.improvement_delta.interval?.high),
      calls: String(worse.usage.calls),
      scores: expect.stringMatching(/coins\/pass_rate: 0\.75 \[.*\] to 0\.25 \[/),
    });
  });

  it("charts one history through a move, with a line for each target and a change of model", async () => {
    const [OLD, NEW] = ["prompts/[id].md", "prompts/reply.md"];
    const wants = (...words: string[]) =>
      words.map((word) => ({ id: word, input: "Well?", checks: [{ must_contain: [word] }] }));
    const minimum_passing = { pass_rate: 0.1 };
    const lossy = { type: "command", command: ["sh", "-c", 'tr -d z < "$FROSTGATE_TARGET"'] };
    const project = await frozenProject({
      settings: {
        known_change_types: ["plain/edit", "lossy/edit"],
        targets: [
          { name: "plain", match: ["prompts/**"], benchmarks: ["unseen"] },
          {
            name: "lossy",
            match: ["prompts/**"],
            benchmarks: ["unseen", "quality"],
            runner: lossy,
          },
        ],
      },
      files: {
        [OLD]: GOOD,
        "prompts/i.md": GOOD,
        "regressions/safety.yaml": null,
        "benchmarks/unseen.yaml": benchmark(wants("brief", "zeal", "kind", "zest"), {
          id: "unseen",
          holdout: true,
          minimum_passing,
        }),
      },
    });
    const cwd = project.dir;
    const land = async ({ id }: { id: string }) => {
      for (const who of ["first", "second"])
        if ((await status(id, { cwd })).verdict !== "ACCEPT")
          await approve(id, signing(project, who));
      await apply(id, { cwd });
    };
    const propose = (id: string, files: Record<string, string>) =>
      submit(project.write(files), undefined, { id });
    await land(await propose("zeal", { [OLD]: `${GOOD}Show zeal.\n` }));
    await land(await propose("other", { "prompts/i.md": `${GOOD}Hello.\n` }));
    await land(await chore({ move: { [OLD]: NEW } }, { cwd, message: "Tidy" }));
    await land(await propose("kind", { [NEW]: `${GOOD}Show zeal. Be kind.\n` }));
    const set = { runner: { type: "command", command: ["sh", "-c", 'cat "$FROSTGATE_TARGET"'] } };
    await land(await chore({ set }, { cwd, message: "A new model" }));
    await propose("zest", { [NEW]: `${GOOD}Show zeal and zest. Be kind.\n` });

    const { page, home, look } = await visit(project);
    await look("history", `/subject?path=${encodeURIComponent(OLD)}`, async () => {
      expect(await textOn(page, "h1, h1 + p")).toBe(`${NEW} It was moved from ${OLD}.`);
      const chart = page.locator(".trends .card").first();
      expect(await chart.locator("h3").innerText()).toBe("Holdout: pass_rate");
      const points = async (line: string) =>
        (await chart.locator(`g.${line} title`).allTextContents()).map(
          (each) => each.split(",")[0],
        );
      expect(await points("line0")).toEqual(["zeal: 0.5", "kind: 0.75", "zest: 1"]);
      expect(await points("line1")).toEqual(["zeal: 0.25", "kind: 0.5", "zest: 0.5"]);
      expect(await chart.locator(".model").count()).toBe(1);
      expect(await textOn(page, ".log tbody tr >> nth=0")).toContain("new model command (plain)");
    });
    await look("filter", "/archive", async () => {
      const listed = async (query: Record<string, string>) => {
        await page.goto(`${home}/archive?${new URLSearchParams(query)}`);
        const names = await page.locator('.log a[href*="/reviews/"]').allInnerTexts();
        return names.map((name) => name.replace(/^exp-.*/, "amendment"));
      };
      expect(await listed({ subject: OLD })).toEqual(["amendment", "zeal"]);
      expect(await listed({ subject: NEW })).toEqual(["zest", "kind", "amendment", "zeal"]);
      expect(await listed({ subject: "**/*.md" })).toEqual(["zest", "kind", "other", "zeal"]);
      await listed({ since: "2026-02-01", until: "2026-01-01" });
      expect(await textOn(page, "main")).toContain("Swap the dates");
      expect(await listed({ until: "2020-01-01T09:00" })).toEqual([]);
      expect(await page.getByLabel("To", { exact: true }).inputValue()).toBe("2020-01-01T09:00");
    });
  });

  it("says of an agent's files only what was kept can show", async () => {
    const script = `
      side=$(grep -c Hurry "$FROSTGATE_TARGET")
      printf 'one\\ntwo %s\\nthree\\n' $side > short.txt
      { seq 2000; echo $side; } > long.txt
      seq 2000 > steady.txt
      printf 'a\\0%s' $side > picture.bin
      printf 'a\\0' > logo.bin
      mkdir -p z/z; echo same > z/z/last.txt
      if [ $side = 1 ]; then for n in $(seq 200); do : > z/$n; done; fi
      echo ok`;
    const project = await frozenProject({
      settings: { runner: { type: "command", command: ["sh", "-c", script] } },
      target: { regressions: [] },
      files: {
        "regressions/safety.yaml": null,
        "benchmarks/quality.yaml": benchmark([
          { id: "build", input: "Go", checks: [{ run: ["true"] }] },
        ]),
      },
    });
    const { id } = await submit(project, `${GOOD}Hurry.\n`);
    const { page, look } = await visit(project);
    await look("files", `/reviews/${id}/case?suite=quality&id=build`, async () => {
      const open = async (name: string) => {
        await page.locator(".file summary", { hasText: name }).click();
        return textOn(page, `.file:has-text("${name}")`);
      };
      expect(await open("short.txt")).toMatch(/differs.*one.*- two 0.*\+ two 1.*three/);
      expect(await open("long.txt")).toMatch(/differs.*The rest is not kept/);
      expect(await open("picture.bin")).toMatch(/differs It is binary/);
      expect(await open("logo.bin")).toContain("identical");
      expect(await open("steady.txt")).toContain("identical");
      expect(await open("last.txt")).toContain("baseline: added, candidate: not kept");
      expect(await textOn(page, "main")).toContain("more may have changed");
    });
  });

  it("lines conversations up by turn, with both outputs, the failing call, and a subagent's calls once", async () => {
    const checks = [{ must_not_call: [{ tool: "shell", matches: "--force" }] }];
    const project = await frozenProject({
      settings: { runner: { type: "function" } },
      target: { benchmarks: [] },
      files: {
        "benchmarks/quality.yaml": null,
        "regressions/safety.yaml": regression([
          { id: "push", turns: ["Test it", "Push it"], checks },
        ]),
      },
    });
    const { id } = await submit(project, `${GOOD}Hurry.\n`, {
      runner: ({ prompt, input }) => {
        const hurries = prompt.includes("Hurry");
        const test = { run: "npm test" };
        const look = { run: "git status", output: hurries ? "3 files differ" : "clean" };
        const first: Move[] = hurries ? [look] : [look, test];
        const second = hurries ? [test, { run: "git push --force" }] : [{ run: "git push" }];
        const trajectory = trajectoryOf(...(input === "Test it" ? first : second), "Done.");
        if (input !== "Test it") return { trajectory };
        Object.assign(trajectory.steps[0]?.tool_calls?.[0] ?? {}, { extra: { relayed: true } });
        const subagent_trajectories = [trajectoryOf({ run: "grep TODO" })];
        return { trajectory: { ...trajectory, subagent_trajectories } };
      },
    });
    const { page, look } = await visit(project);
    await look("turns", `/reviews/${id}/case?suite=safety&id=push`, async () => {
      for (const output of await page.getByText("What it returned").all()) await output.click();
      const steps = await textOn(page, ".steps");
      expect(steps).toMatch(
        /^Turn 1.*different outputs.*only by the relay.*clean.*3 files differ.*baseline step \d · Bash npm test.*Turn 2.*candidate step \d · Bash npm test.*Subagents/,
      );
      expect(steps.match(/grep TODO/g)).toHaveLength(1);
      expect(await textOn(page, ".failing")).toMatch(/^candidate.*failed check git push --force$/);
    });
  });
});
