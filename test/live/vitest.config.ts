import { defineConfig } from "vitest/config";

// The first run downloads a model and its server.
export default defineConfig({
  test: { include: ["test/live/*.live.ts"], testTimeout: 600_000, hookTimeout: 1_800_000 },
});
