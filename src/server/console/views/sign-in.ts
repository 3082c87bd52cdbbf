import { html } from "hono/html";
import type { Visit } from "../visit.js";
import type { Screen } from "./layout.js";
import { postForm, refusal } from "./parts.js";

export const signInPage = (visit: Visit, next: string, problem?: string): Screen => ({
  title: "Sign in",
  body: html`<section class="card narrow">
    <h1>Sign in</h1>
    ${problem && refusal("Not signed in.", problem)}
    ${postForm(
      visit,
      "/sign-in",
      html`<input type="hidden" name="next" value="${next}">
      <label for="token">Token</label>
      <input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
      <p class="muted small">A reader's or an operator's, from <code>AGENT_API_TOKENS</code>.</p>
      <button class="primary">Sign in</button>`,
    )}
  </section>`,
});
