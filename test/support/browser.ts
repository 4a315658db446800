import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";

/** Tests that need a browser are skipped without one. */
export const CHROMIUM = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

/** What is wider than its box and cannot be scrolled, so that it is cut off or runs into another. */
export const OVERFLOWING = `[...document.querySelectorAll("th, td, .card")]
  .filter((each) => each.scrollWidth > each.clientWidth + 1)
  .map((each) => each.textContent.slice(0, 60))`;

/** One browser serves a whole file, and each page has its own cookies. */
let browser: Browser | undefined;
afterAll(async () => {
  await browser?.close();
  // Test files share a process, so the next one starts its own.
  browser = undefined;
});

/** A page that fails its test if it breaks the content policy or asks another machine for anything. */
export async function openPage(options: BrowserContextOptions = {}) {
  browser ??= await chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", "--disable-quic"],
  });
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  page.on("request", (request) => {
    if (!/^(file:|data:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
  });
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return page;
}
