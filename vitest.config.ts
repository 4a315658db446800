import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

const files = readdirSync("test", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".test.ts"))
  .map((name) => `test/${name}`);
const mocksAModule = (file: string) => readFileSync(file, "utf8").includes("vi.mock(");

export default defineConfig({
  test: {
    // Most tests work in real repositories. The limit only catches a hang.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    maxWorkers: "100%",
    unstubEnvs: true,
    setupFiles: ["test/support/setup.ts"],
    projects: [
      {
        extends: true,
        // Loading the source anew for each file would take as long as most of the tests do.
        test: {
          name: "shared",
          include: files.filter((file) => !mocksAModule(file)),
          isolate: false,
        },
      },
      { extends: true, test: { name: "isolated", include: files.filter(mocksAModule) } },
    ],
  },
});
