import { html } from "hono/html";
import { link } from "../paths.js";
import type { Visit } from "../visit.js";
import type { Screen } from "./layout.js";

const HEADINGS: Record<number, string> = {
  403: "Not allowed",
  404: "Not found",
  500: "Something went wrong",
  503: "Unavailable for now",
};

export function failurePage({ page }: Visit, status: number, message: string): Screen {
  const title = HEADINGS[status] ?? "Refused";
  const mayWorkAgain = page && status !== 404;
  return {
    title,
    body: html`<section class="card narrow">
      <h1>${title}</h1>
      <p role="alert">${message}</p>
      <p class="links">
        ${mayWorkAgain && html`<a href="${link(page.replace(/\?.*/, ""))}">Open the page again</a>`}
        <a href="./">Go to the overview</a>
      </p>
    </section>`,
  };
}
