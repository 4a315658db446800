// Remakes docs/images/ from the demo's night and its open review. Needs a build, and chromium on PATH.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { chromium } from "playwright-core";
import { approve, demo } from "../dist/index.js";

const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const { repository: cwd, keys, night } = await demo({ pending: true });
const { id } = night.evaluation;

const serve = ["serve", "--port", "0", "--key", keys.second, "--format", "json"];
const server = spawn(process.execPath, [resolve("dist/frostgate.cjs"), ...serve], { cwd });
try {
  const { url } = JSON.parse(await once(server.stdout, "data"));
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({
    viewport: { width: 1200, height: 1100 },
    deviceScaleFactor: 1.5,
  });
  await page.goto(url);
  const site = page.url();
  const shoot = async (name, path, until) => {
    await page.goto(site + path);
    const { y } = await page.locator(until).boundingBox();
    const clip = { x: 0, y: 0, width: 1200, height: y - 16 };
    await page.screenshot({ path: `docs/images/${name}.png`, fullPage: true, clip });
  };
  await shoot("night", `nights/${night.id}`, "text=Needs a person");
  await approve(id, { cwd, key: keys.first, reason: "We do revoke a leaked key at once." });
  await shoot("review", `reviews/${id}`, "#cases");
  await browser.close();
} finally {
  server.kill();
  rmSync(dirname(cwd), { recursive: true });
}
