import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

const files = readdirSync("test", { recursive: true, encoding: "utf8" })
  .filter((name) => name.endsWith(".test.ts"))
  .map((name) => `test/${name}`);
const mocksAModule = (file: string) => readFileSync(file, "utf8").includes("vi.mock(");

const common = {
  // Most tests work in real repositories. The limit only catches a hang.
  testTimeout: 180_000,
  hookTimeout: 180_000,
  unstubEnvs: true,
  setupFiles: ["test/support/setup.ts"],
};

export default defineConfig({
  test: {
    maxWorkers: "100%",
    projects: [
      {
        // Loading the source anew for each file would take as long as most of the tests do.
        test: {
          ...common,
          name: "shared",
          include: files.filter((file) => !mocksAModule(file)),
          isolate: false,
        },
      },
      { test: { ...common, name: "isolated", include: files.filter(mocksAModule) } },
    ],
  },
});
