// Test files share a process, so no test may leave its clock or its secrets behind.
import { afterEach, vi } from "vitest";
import { forgetSecrets } from "../../src/platform/redact.js";

afterEach(() => {
  vi.useRealTimers();
  forgetSecrets();
});
