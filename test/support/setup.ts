// Test files share a process, so none may leave a clock of its own behind.
import { afterEach, vi } from "vitest";

afterEach(() => void vi.useRealTimers());
