import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { standIn } from "../support/loopback.js";
import { findProgram } from "../support/processes.js";

// The headless shell is the same engine without a window's own pages, which take most of the whole browser's CPU time.
const executablePath = findProgram("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome");

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];
const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 360, height: 740 };

export const browserTest = test.skipIf(!executablePath);

/** Runs in each page, which then waits a fifth as long between its refreshes. */
function hurryRefreshes() {
  const wait = window.setTimeout;
  const isRefresh = (ms) => ms === Number(document.getElementById("screen")?.dataset.refreshMs);
  window.setTimeout = (then, ms, ...rest) => wait(then, isRefresh(ms) ? ms / 5 : ms, ...rest);
}

let launching = null;
afterAll(async () => (await launching)?.close());

/** A page in a fresh profile. The test fails if a script throws, a dialog opens, or the page breaks its own policy. */
export async function newPage(options = {}) {
  launching ??= chromium.launch({ executablePath, args: QUIET });
  const context = await (await launching).newContext({ viewport: DESKTOP, ...options });
  await context.addInitScript(hurryRefreshes);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on(
    "console",
    (message) => /Content.Security.Policy|attribute/i.test(message.text()) && faults.push(message.text()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** The console's address behind a proxy that strips a path prefix. The test fails if a request leaves that prefix. */
export async function underPrefix(service) {
  const prefix = "/triage";
  const strays = [];
  onTestFinished(() => expect(strays).toEqual([]));
  const proxy = await standIn(async ({ method, url, headers, body }, response) => {
    if (!url.pathname.startsWith(`${prefix}/`)) return strays.push(url.pathname) && response.writeHead(404).end();
    const forwarded = request(service + url.pathname.slice(prefix.length) + url.search, { method, headers });
    const [reply] = await once(forwarded.end(body), "response").catch(() => []);
    reply?.pipe(response.writeHead(reply.statusCode, reply.headers));
  });
  return proxy + prefix;
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Waits until the part of the page at `selector` shows `text`, and gives all of its text. */
export async function shows(page, selector, text) {
  const part = page.locator(selector).filter({ hasText: text }).first();
  return (await part.innerText()).replace(/\s+/g, " ");
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
}

/** Runs in the page. Gives what sticks out of the screen or out of its own box. */
function overflowing() {
  const spills = (box) =>
    box instanceof HTMLElement &&
    box.clientWidth > 0 &&
    box.scrollWidth > box.clientWidth + 2 &&
    getComputedStyle(box).overflowX === "visible";
  const innermost = [...document.querySelectorAll("*")].filter((box) => spills(box) && ![...box.children].some(spills));
  return innermost.map((box) => `${box.nodeName}.${box.className}: ${box.textContent.trim().slice(0, 40)}`);
}

/** Sets the size of text, as a reader does in the browser's settings. */
export const sizeText = (page, size) =>
  page.evaluate((fontSize) => {
    document.documentElement.style.fontSize = fontSize;
    if (!fontSize) document.documentElement.removeAttribute("style");
  }, size);

/**
 * Checks that nothing overflows on a desktop, on a phone, or on a phone with text twice as large. With
 * CONSOLE_SCREENSHOTS set to a folder, keeps a picture of each look.
 */
export async function expectToFit(page, name) {
  const folder = process.env.CONSOLE_SCREENSHOTS;
  // A page's text can be found before its stylesheet has come.
  await page.waitForLoadState("load");
  for (const [look, viewport, size] of [
    ["large", PHONE, "200%"],
    ["phone", PHONE, ""],
    ["desktop", DESKTOP, ""],
  ]) {
    await page.setViewportSize(viewport);
    await sizeText(page, size);
    expect.soft([name, look, await page.evaluate(overflowing)]).toEqual([name, look, []]);
    if (!folder) continue;
    mkdirSync(folder, { recursive: true });
    for (const colorScheme of look === "desktop" ? ["dark", "light"] : ["light"]) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(folder, `${name}-${look}-${colorScheme}.png`), fullPage: true });
    }
  }
}

/** Whether the start of `selector`, or with `edge` its end, can be seen with no scrolling. */
export const isOnScreen = (page, selector, edge = "top") =>
  page.locator(selector).evaluate((box, side) => {
    const at = box.getBoundingClientRect()[side];
    return at >= 0 && at < window.innerHeight;
  }, edge);
