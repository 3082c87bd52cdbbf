import { posix } from "node:path";
import { html, raw } from "hono/html";
import type { Token } from "markdown-it";
import type { App } from "../../../app.js";
import type { Runbook } from "../../../domain/catalog.js";
import { Refusal } from "../../../domain/errors.js";
import { RunId, toSlug } from "../../../domain/ids.js";
import { runbookNames, spell } from "../../../domain/names.js";
import { outcomeOf, reportOf } from "../../../domain/run.js";
import { quoted } from "../../../domain/text.js";
import { HUGO_REFERENCE } from "../../../runbooks/sections.js";
import { fillPlaceholders } from "../../../runbooks/steps.js";
import { redact } from "../../../safety/redact.js";
import type { Site } from "../layout.js";
import { markdown } from "../markdown.js";
import { type Html, hint } from "../parts.js";
import { link, runLink } from "../paths.js";

/** A heading as GitHub would spell its anchor. The prefix keeps it apart from the ids of the page around it. */
const anchorOf = (words: string) =>
  `section-${words
    .trim()
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-")}`;

/** As in `## Roll back {#undo}`. */
const OWN_ANCHOR = / ?\{#([\w-]{1,100})\}$/;

function nameHeadings(tokens: Token[]): void {
  const seen = new Map<string, number>();
  for (const [index, token] of tokens.entries()) {
    if (token.type !== "heading_open") continue;
    const words = tokens[index + 1]?.children ?? [];
    const last = words.at(-1);
    const own = OWN_ANCHOR.exec(last?.content ?? "")?.[1];
    if (last && own) last.content = last.content.replace(OWN_ANCHOR, "");
    const anchor = anchorOf(own ?? words.map(({ content }) => content).join(""));
    const earlier = seen.get(anchor) ?? 0;
    seen.set(anchor, earlier + 1);
    token.attrSet("id", earlier === 0 ? anchor : `${anchor}-${earlier}`);
  }
}

/** What a file, a site built from it and a link to either have in common. */
const pageOf = (path: string) =>
  posix
    .join("/", path.toLowerCase())
    .replace(/\.(?:md|markdown|html)$/, "")
    .replace(/\/(?:readme|_?index)?$/, "");

/** Finds a link's runbook by its path or else, since pages get moved and sites have other roots, by its name alone. */
function runbookFinder(from: Runbook, all: Runbook[]): (path: string) => Runbook | undefined {
  const byPage = new Map(all.map((runbook) => [pageOf(runbook.path), runbook]));
  const bySlug = new Map<string | null, Runbook>(all.map((runbook) => [runbook.slug, runbook]));
  return (path) => {
    if (!path) return from;
    const page = pageOf(path.startsWith("/") ? path : posix.join(posix.dirname(from.path), path));
    return byPage.get(page) ?? bySlug.get(toSlug(posix.basename(page)));
  };
}

const ELSEWHERE = /^(?:[a-z][a-z0-9+.-]*:|\/\/)/i;

/** A relative link leads to its runbook's page here. One to any other file becomes text that names the file. */
function redirectLinks(inline: Token[], find: ReturnType<typeof runbookFinder>, run: string | undefined): void {
  let missing: string | null = null;
  for (const token of inline) {
    if (token.type === "link_close" && missing !== null) {
      Object.assign(token, { type: "text", content: ` (${missing}, not among the runbooks)` });
      missing = null;
    }
    const address = String(token.attrGet("href") ?? "");
    if (token.type !== "link_open" || ELSEWHERE.test(address)) continue;
    const [path = "", section] = address.split("#").map((part) => markdown.normalizeLinkText(part));
    const target = find(path.replace(/\?.*/, ""));
    if (target) {
      token.attrSet("href", link(`/runbooks/${target.slug}`, { run }) + (section ? `#${anchorOf(section)}` : ""));
    } else {
      Object.assign(token, { type: "text", content: "" });
      missing = path;
    }
  }
}

function render(runbook: Runbook, all: Runbook[], run: string | undefined): Html {
  const tokens = markdown.parse(redact(runbook.content).replace(HUGO_REFERENCE, "$1"), {});
  nameHeadings(tokens);
  const find = runbookFinder(runbook, all);
  for (const { children } of tokens) redirectLinks(children ?? [], find, run);
  return raw(markdown.renderer.render(tokens, markdown.options, {}));
}

export function mountRunbook(site: Site, { sources, runs, overview }: App): void {
  /** With that run's values in its placeholders. A link may outlive its run, and the runbook is still worth reading. */
  async function filledIn(content: string, runId: string | undefined) {
    const id = RunId.safeParse(runId).data;
    const run = id && (await runs.get(id).catch((error) => (error instanceof Refusal ? null : Promise.reject(error))));
    if (!run) return { content };
    const cause = reportOf(outcomeOf(run))?.affected_services[0] ?? run.incident.service;
    const { origin } = await overview.describe(run.incident);
    const note = html`Filled in for ${spell(cause, run.service_names)} · <a href="${runLink(id)}">Back to the report on ${run.incident_id}</a>`;
    return { content: fillPlaceholders(content, cause, { ...run, origin }), id, note };
  }

  site.page("/runbooks/:slug", async (c) => {
    const slug = c.req.param("slug");
    const all = await sources.catalog.runbooks();
    const runbook = all.find((known) => known.slug === slug);
    if (!runbook) throw new Refusal("not_found", `No runbook found with slug ${quoted(slug)}.`);
    const { content, id, note } = await filledIn(runbook.content, c.req.query("run"));
    return {
      title: redact(runbook.title),
      body: html`<article class="card sheet runbook">
        <header><p class="eyebrow">Runbook ${spell(runbook.slug, runbookNames([runbook]))}</p>${hint(note)}</header>
        ${render({ ...runbook, content }, all, id)}
      </article>`,
    };
  });
}
