import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    // The checkpointer's conformance suite expects the test functions as globals.
    globals: true,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
