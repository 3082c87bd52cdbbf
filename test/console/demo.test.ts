import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { eventually, startProcess } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { browserTest, expectToFit, newPage, shows } from "./browser.js";

const SCRIPT = fileURLToPath(new URL("../../scripts/demo-serve.mjs", import.meta.url));

/** The lowest contrast between any text on the page and what lies behind it, as WCAG 2 defines it. */
function lowestContrast() {
  const luminance = (colour) =>
    colour
      .match(/[\d.]+/g)
      .slice(0, 3)
      .map((value) => (value / 255 <= 0.04045 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4))
      .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const ratios = [...document.querySelectorAll("body :not(svg, svg *)")].map((element) => {
    const ratio = luminance(getComputedStyle(element).color) / luminance(behind(element));
    return Math.max(ratio, 1 / ratio);
  });
  return Math.min(...ratios);
}

browserTest("the demo triages every incident, leaves one approval waiting, and cleans up at Ctrl-C", async () => {
  const TMPDIR = scratchFolder();
  const env = { PATH: process.env.PATH, TMPDIR, AGENT_API_TOKENS: "ignored:reader:by-the-demo" };
  const demo = startProcess(process.execPath, [SCRIPT], { env });
  // Killed outright, the script could not stop its server.
  onTestFinished(() => demo.stop("SIGINT"));
  const [url] = await eventually(() => /http:\S+/.exec(demo.output.stdout), 80_000);
  const [{ runs }, { incidents }] = await Promise.all(
    ["runs", "incidents"].map(async (list) => (await fetch(`${url}/v1/${list}`)).json()),
  );
  expect(runs).toHaveLength(incidents.length);
  expect(runs.filter(({ status }) => status !== "done")).toMatchObject([
    { incident_id: "INC-002", status: "awaiting_approval" },
  ]);

  const page = await newPage();
  await page.goto(url);
  await expectToFit(page, "demo-overview");
  await page.getByRole("link", { name: "Review INC-002" }).click();
  await shows(page, "#action", "Simulated");
  expect(await shows(page, "#timeline", "Alert")).toMatch(/Change.*Log.*Metric.*Alert/);
  expect(await page.locator("#timeline :is(.line, .bars)").count()).toBeGreaterThan(5);
  expect(await page.locator("#steps code").first().innerText()).toMatch(/^kubectl /);
  await expectToFit(page, "demo-run");
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate(lowestContrast)).toBeGreaterThanOrEqual(4.5);
  }

  expect(readdirSync(TMPDIR)).toHaveLength(1);
  expect(await demo.stop("SIGINT")).toBe(0);
  expect(readdirSync(TMPDIR)).toEqual([]);
  await expect(fetch(url)).rejects.toThrow();
});
