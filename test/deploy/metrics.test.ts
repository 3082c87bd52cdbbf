import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { NO_MODEL, startService } from "../support/processes.js";

test("every series that the alert rules read is exported, at zero, from the start", async () => {
  const rules = readFileSync(new URL("../../deploy/chart/rules.yml", import.meta.url), "utf8");
  const selectors = [...rules.matchAll(/(agentops_\w+)(?:\{(.*?)\})?/g)];
  const { text } = await (await startService(NO_MODEL)).get("/metrics");
  expect(selectors.length).toBeGreaterThan(0);
  for (const [, name, label = ""] of selectors) expect(text).toMatch(new RegExp(`^${name}\\b.*${label}.* 0$`, "m"));
});
