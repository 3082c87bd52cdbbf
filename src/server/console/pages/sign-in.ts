import { getConnInfo } from "@hono/node-server/conninfo";
import type { Context, Hono } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { type Config, isOpen, type SignOn, signOnOf } from "../../../config/config.js";
import { listed, plural, quoted } from "../../../domain/text.js";
import { MINUTE, SECOND } from "../../../domain/time.js";
import { actorName } from "../../../safety/redact.js";
import { findToken, hasRole, sameSecret } from "../../http/access.js";
import { respond, type Screen, seeOther } from "../layout.js";
import { hint, postForm, refusal } from "../parts.js";
import { asPage } from "../paths.js";
import {
  endSession,
  knownBrowser,
  readCookie,
  readForm,
  readSignInForm,
  roleOf,
  startSession,
  startSignedOnSession,
  type Visit,
  visitOf,
  writeCookie,
} from "../session.js";
import type { Provider } from "../sign-on.js";

/** So that it can be copied into the form again. */
export const notSent = (typed: string[]) =>
  typed.length > 0 && html`<div>${hint("You wrote:")}<pre>${typed.join("\n\n")}</pre></div>`;

const tokenForm = (visit: Visit, next: string, isOnlyWay: boolean) =>
  postForm(
    visit,
    "/sign-in",
    html`<input type="hidden" name="next" value="${next}">
    <div class="field">
      <label>Token <input id="token" name="token" type="password" autocomplete="current-password" required ${isOnlyWay && "autofocus"}></label>
      <p class="muted small">A reader's or an operator's, from <code>AGENT_API_TOKENS</code>.</p>
    </div>
    <button class="${isOnlyWay && "primary"}">Sign in</button>`,
  );

/** It leads to the public address, since the provider sends people back there, and the cookie must be there too. */
const signOnButton = ({ root, issuer }: SignOn, next: string) =>
  html`<a id="sign-on" class="button primary" href="${root}/sign-in/start?${new URLSearchParams({ next }).toString()}">Sign in with ${new URL(issuer).hostname}</a>`;

export function signInPage(config: Config, visit: Visit, next: string, problem?: string, typed: string[] = []): Screen {
  const signOn = signOnOf(config);
  return {
    title: "Sign in",
    body: html`<section class="card sheet narrow">
      <h1>Sign in</h1>
      ${problem && refusal("Not signed in.", problem)}
      ${notSent(typed)}
      ${signOn && signOnButton(signOn, next)}
      ${config.AGENT_API_TOKENS && tokenForm(visit, next, !signOn)}
    </section>`,
  };
}

const SIGN_ON_MS = 15 * MINUTE;

/** What a browser holds while it is with the provider: its challenge's three parts, and the page that it wanted. */
const Departure = z.tuple([z.string().min(1), z.string(), z.string(), z.string()]);

function mountSignOn(routes: Hono, app: App, signOn: SignOn): void {
  const { config, telemetry } = app;
  const library = () => import("../sign-on.js");
  let loading: Promise<Provider> | undefined;
  const provider = () => (loading ??= library().then(({ createProvider }) => createProvider(signOn)));

  function refuse(c: Context, next: string, status: 400 | 401 | 403 | 503, why: string) {
    telemetry.log.warn(`A single sign-on was refused. ${why}`);
    const visit = visitOf(c, config);
    return respond(c, visit, { ...signInPage(config, visit, next, why), status });
  }
  const failed = (c: Context, next: string) => async (error: unknown) => {
    if (!(error instanceof (await library()).SignOnFailed)) throw error;
    return refuse(c, next, error.status, error.message);
  };

  routes.get("/sign-in/start", async (c) => {
    const next = asPage(c.req.query("next")) ?? "/";
    const begun = await (await provider()).begin().catch(failed(c, next));
    if (begun instanceof Response) return begun;
    const { state, nonce, verifier } = begun.challenge;
    const departure = [state, nonce, verifier, Buffer.from(next).toString("base64url")].join(".");
    writeCookie(c, config, "triage_sign_on", departure, SIGN_ON_MS / SECOND);
    c.header("Cache-Control", "no-store");
    return c.redirect(begun.url, 303);
  });

  routes.get("/sign-in/callback", async (c) => {
    const departure = Departure.safeParse(readCookie(c, config, "triage_sign_on").split(".")).data;
    const [state = "", nonce = "", verifier = "", wanted = ""] = departure ?? [];
    const next = asPage(Buffer.from(wanted, "base64url").toString()) ?? "/";
    if (!departure || !sameSecret(c.req.query("state") ?? "", state)) {
      // The Back button, or a second tab, can bring somebody here who has signed in since.
      if (visitOf(c, config).hasSession) return seeOther(c, next);
      return refuse(c, next, 400, "This sign-in is out of date, or was begun in another tab or browser. Try again.");
    }
    writeCookie(c, config, "triage_sign_on", "", 0);
    const { search } = new URL(c.req.url);
    const person = await (await provider()).finish(search, { state, nonce, verifier }).catch(failed(c, next));
    if (person instanceof Response) return person;
    const name = actorName(person.name);
    if (!roleOf(signOn, person.groups)) {
      const sent = person.groups.length > 0 ? listed(person.groups.map(quoted), 10) : "none";
      const why = `${name} is in no group that AGENT_OIDC_ROLES lists. The provider's claim ${quoted(signOn.groupsClaim)} names ${sent}.`;
      return refuse(c, next, 403, why);
    }
    await startSignedOnSession(c, app, signOn, { ...person, name });
    telemetry.log.info({ name }, "Signed in to the console.");
    return seeOther(c, next);
  });
}

const SignInForm = z.strictObject({ token: z.string().trim(), next: z.string().optional() });

export function mountSignIn(routes: Hono, app: App): void {
  const { config, sessions, telemetry } = app;
  const signOn = signOnOf(config);
  if (signOn) mountSignOn(routes, app, signOn);

  routes.get("/sign-in", (c) => {
    const next = asPage(c.req.query("next")) ?? "/";
    const visit = visitOf(c, config);
    if (isOpen(config) || visit.hasSession) return seeOther(c, next);
    return respond(c, visit, signInPage(config, visit, next));
  });

  routes.post("/sign-in", async (c) => {
    const { form, problem } = await readSignInForm(c, config, SignInForm);
    const next = asPage(form.next) ?? "/";
    const visit = visitOf(c, config);
    const refuse = (status: 401 | 403 | 429, why: string) =>
      respond(c, visit, { ...signInPage(config, visit, next, why), status });
    // Tabs that were opened together each set a cookie, and only the last one's form is good.
    if (problem) return visit.hasSession ? seeOther(c, next) : refuse(403, problem);

    const token = findToken(config, form.token);
    const address = getConnInfo(c).remote.address ?? "";
    const browser = knownBrowser(c, config);
    const waitMs = await sessions.countAttempt(
      browser ? { kind: "browser", name: browser } : { kind: "address", name: address },
      token !== undefined,
    );
    if (waitMs > 0) {
      const seconds = Math.ceil(waitMs / SECOND);
      c.header("Retry-After", String(seconds));
      return refuse(429, `Too many sign-ins have failed from here. Try again in ${plural(seconds, "second")}.`);
    }
    if (!token || !hasRole(token, "reader")) {
      telemetry.log.warn({ address }, "A sign-in to the console was refused.");
      return token
        ? refuse(403, "That is a sender's token, which cannot read. Use a reader's or an operator's.")
        : refuse(401, "That token is not known here. Paste it without its name and role.");
    }
    await startSession(c, app, token);
    telemetry.log.info({ name: token.name }, "Signed in to the console.");
    return seeOther(c, next);
  });

  routes.post("/sign-out", async (c) => {
    if (visitOf(c, config).hasSession) {
      await readForm(c, config, z.strictObject({}));
      await endSession(c, app);
    }
    return seeOther(c, "/sign-in");
  });
}
