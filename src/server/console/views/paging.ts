import { html } from "hono/html";
import { link } from "../paths.js";
import type { Html } from "./parts.js";

type Filter = Record<string, string | undefined>;

/** Links that narrow a list to one status. `choices` are pairs of status and label. */
export const statusTabs = (path: string, filter: Filter, choices: [string, string][]): Html =>
  html`<nav class="tabs" aria-label="Status">${[[undefined, "All"], ...choices].map(
    ([status, label]) =>
      html`<a href="${link(path, { ...filter, status })}" aria-current="${String(status === filter.status)}">${label}</a>`,
  )}</nav>`;

export const pager = (path: string, filter: Filter, cursor: string | undefined, next: string | null): Html =>
  html`<nav class="pager" aria-label="Pages">${cursor && html`<a href="${link(path, filter)}">Newest</a>`}${
    next && html`<a href="${link(path, { ...filter, cursor: next })}" rel="next">Older</a>`
  }</nav>`;
