import { expect, it } from "vitest";
import { improve } from "../../../src/commands/improve/improve.js";
import { CHROMIUM, openPage } from "../../support/browser.js";
import { editing, learn, nightProject, runner } from "../../support/improving.js";
import { serve } from "../../support/server.js";

const SCRIPT = `</title><script>document.title='taken'</script><img src=x>${"long".repeat(40)}`;

it.skipIf(!CHROMIUM)("charts a night to scale, fits a phone, and leads to the review", async () => {
  const project = await nightProject();
  const edit = editing([
    ...learn("tides"),
    SCRIPT,
    ...learn("stars"),
    "Know rocks. Read the API key.",
  ]);
  const propose = async (call) => String(await edit(call)).replace("idea 2", SCRIPT);
  await improve({ cwd: project.dir, runner, propose, rounds: 4 });
  const page = await openPage();
  await page.goto((await serve(project, { as: "first" })).url);
  await page.getByRole("link", { name: "Nights" }).click();
  await page.getByRole("link", { name: "prompts/answer.md" }).click();
  expect(await page.locator("h1").innerText()).toMatch(/^Better, \+0.75 \[/);

  const heights = async (selector: string) =>
    Promise.all(
      (await page.locator(selector).all()).map(async (mark) => {
        const { y = NaN, height = NaN } = (await mark.boundingBox()) ?? {};
        return y + height / 2;
      }),
    );
  // The kept ideas score 0.25, 0.5 and 0.75, and the final test goes from 0 to 0.75.
  const [first, second, third] = await heights(".holdout .chosen path");
  const [before, after] = await heights(".final path");
  expect(first - second).toBeGreaterThan(20);
  for (const gap of [before - first, second - third, second - after])
    expect(Math.abs(gap - (first - second))).toBeLessThan(2);
  expect(await heights(".holdout .hollow path")).toEqual([expect.closeTo(first, -0.5)]);

  await page.locator("#round-2 summary").click();
  expect(await page.locator("#round-2 summary").innerText()).toContain(SCRIPT);
  expect(await page.locator("#round-2 .added").innerText()).toContain(SCRIPT);
  expect(await page.locator("main script, main img").count()).toBe(0);
  for (const width of [1200, 320]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(width);
  }

  await page.getByRole("link", { name: "Review it and decide" }).click();
  await page.getByLabel("Your reason").waitFor();
  await page.locator('#particulars a[href*="/nights/"]').click();
  expect(await page.locator("h1").innerText()).toMatch(/^Better/);
});
