import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // The checkpointer's conformance suite expects the test functions as globals.
    globals: true,
    // Most of the time goes in waiting for child processes, so two cores can serve more than one file.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
