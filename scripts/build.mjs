// Bundles the command. One chunk a dynamic import keeps start-up short: a subcommand loads only what it uses.
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
await build({
  entryPoints: ["bin/triage.ts"],
  outdir: "dist/bin",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // Less to parse at start-up; names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  // Native code, or packages that read their own files at run time.
  external: ["libsql", "bullmq", "ioredis", "@kubernetes/client-node"],
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module";const require=bundleRequire(import.meta.url);',
  },
  logLevel: "warning",
});
