import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { VERSION } from "../../src/config/package-root.js";

const PAGES = ["README.md", ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : []))];

/** A path from the repository's root. One that goes on with a wildcard is checked up to there. */
const SOURCE_PATH = /(?<![\w./~-])(?:\.ci|bin|deploy|docs|graphs|scripts|seed|src|test)\/[\w./-]*/g;

/** In `kubectl logs deploy/inventory`, `deploy/` is no folder of ours. */
const KUBECTL = /kubectl [^`]*/g;

const blocksOf = (page) => new MarkdownIt().parse(readFileSync(page, "utf8"), {});
const tokensOf = (page) => blocksOf(page).flatMap((block) => block.children ?? block);

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (page) =>
  blocksOf(page)
    .filter((_, index, blocks) => blocks[index - 1]?.type === "heading_open")
    .map(({ content }) => content.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, ""))
    .map((heading) => heading.replaceAll(" ", "-"));

const linksOf = (page) =>
  tokensOf(page)
    .flatMap((token) => token.attrGet("href") ?? token.attrGet("src") ?? [])
    .filter((link) => !URL.canParse(link))
    .map((link) => {
      const [path, anchor] = link.split("#");
      return { page, link, file: path ? join(dirname(page), path) : page, anchor };
    });

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = [...PAGES, "CHANGELOG.md"].flatMap(linksOf);
  const broken = links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)));
  expect(links.some(({ anchor }) => anchor)).toBe(true);
  expect(broken.map(({ page, link }) => `${page}: ${link}`)).toEqual([]);
});

test("every source path that a page names exists", () => {
  const named = PAGES.flatMap((page) =>
    tokensOf(page)
      .filter(({ type }) => type === "code_inline" || type === "fence")
      .flatMap(({ content }) => content.replace(KUBECTL, "").match(SOURCE_PATH) ?? [])
      .map((path) => ({ page, path })),
  );
  // The reader makes this file, and git ignores it.
  const missing = named.filter(({ path }) => path !== "deploy/.env" && !existsSync(path));
  expect(named.length).toBeGreaterThan(0);
  expect(missing.map(({ page, path }) => `${page}: ${path}`)).toEqual([]);
});

test("the README links to every page", () => {
  const linked = new Set(linksOf("README.md").map(({ file }) => file));
  expect(PAGES.slice(1).filter((page) => !linked.has(page))).toEqual([]);
});

test("the command, the lockfile, the image and the manual all give the package's version", () => {
  const json = (file) => JSON.parse(readFileSync(file, "utf8"));
  const tags = [...PAGES, "deploy/Dockerfile", "deploy/chart/Chart.yaml"].flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(/(?:triage-graph:|^(?:version|appVersion): )(\d[\d.]*\d)/gm)].map(
      ([, tag]) => tag,
    ),
  );
  expect(tags.length).toBeGreaterThan(1);
  expect([...new Set([VERSION, json("package-lock.json").version, ...tags])]).toEqual([json("package.json").version]);
});
