import { createHmac, randomBytes } from "node:crypto";
import type { Context, MiddlewareHandler } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { HTTPException } from "hono/http-exception";
import type { z } from "zod";
import type { App } from "../../app.js";
import { type Config, isOpen, type SignOn, signOnOf } from "../../config/config.js";
import type { ApiToken, Role } from "../../config/values.js";
import { DAY, HOUR, SECOND } from "../../domain/time.js";
import type { Person } from "../../store/records/sessions.js";
import { bearerOf, type Caller, hasRole, LOCAL_CALLER, requireRole, sameSecret } from "../http/access.js";
import { parseOrRefuse } from "../parse.js";
import { asPage, rootFrom } from "./paths.js";

/**
 * Who is signed in; what forms are tied to; a mark that this browser has signed in before, which opens nothing; and a
 * single sign-on that is under way.
 */
type CookieName = "triage_session" | "triage_browser" | "triage_known" | "triage_sign_on";

const isHttps = ({ AGENT_PUBLIC_URL }: Config) => /^https:/i.test(AGENT_PUBLIC_URL ?? "");

/** Browsers take a `__Host-` cookie from this host alone, so a neighbouring subdomain cannot plant one. */
const fullName = (config: Config, name: CookieName) => (isHttps(config) ? `__Host-${name}` : name);

export const readCookie = (c: Context, config: Config, name: CookieName): string =>
  getCookie(c, fullName(config, name)) ?? "";

/** `Lax`, since `Strict` would ask for the token again at every link from Slack. */
export function writeCookie(c: Context, config: Config, name: CookieName, value: string, maxAge?: number): void {
  setCookie(c, fullName(config, name), value, { httpOnly: true, sameSite: "Lax", secure: isHttps(config), maxAge });
}

/**
 * A pass is its expiry and a nonce, signed with the token that earned it. So it holds in every process that has that
 * token, and in none that has not.
 */

export const LIFETIMES_MS = { session: 12 * HOUR, known: 365 * DAY };
type PassKind = keyof typeof LIFETIMES_MS;

const signature = (kind: PassKind, { name, token }: ApiToken, claim: string) =>
  createHmac("sha256", token.reveal()).update(`console ${kind}\n${name}\n${claim}`).digest("base64url");

export function issuePass(kind: PassKind, token: ApiToken, now: number): string {
  const claim = `${now + LIFETIMES_MS[kind]}.${randomBytes(12).toString("hex")}`;
  return `${claim}.${signature(kind, token, claim)}`;
}

interface Pass {
  text: string;
  holder: Caller;
  expiresAt: number;
}

export function checkPass(kind: PassKind, text: string, tokens: readonly ApiToken[], now: number): Pass | undefined {
  const [, claim, expiry, signed] = /^((\d{1,15})\.[0-9a-f]{24})\.([\w-]{43})$/.exec(text) ?? [];
  if (!claim || !signed || Number(expiry) <= now) return undefined;
  const holder = tokens.find((token) => sameSecret(signature(kind, token, claim), signed));
  return holder && { text, holder, expiresAt: Number(expiry) };
}

const passOf = (c: Context, config: Config, kind: PassKind) =>
  checkPass(kind, readCookie(c, config, `triage_${kind}`), config.AGENT_API_TOKENS ?? [], Date.now());

/** A name for this browser, if it has signed in before. */
export const knownBrowser = (c: Context, config: Config): string | undefined => passOf(c, config, "known")?.text;

/** The best role that any of these groups has. */
export function roleOf({ roles }: SignOn, groups: string[]): Role | undefined {
  const held = groups.map((group) => roles[group]);
  return (["operator", "reader"] as const).find((role) => held.includes(role));
}

/**
 * A session of single sign-on is stored, since a secret that the provider shares is no key to sign with. It is stored
 * under that secret, so that a new one ends them all, as a new token does.
 */
const storedAs = ({ issuer, clientSecret }: SignOn, text: string) => `${issuer}\n${clientSecret.reveal()}\n${text}`;

/** The role is looked up at each request, so a group that is taken off the list is out at once. */
async function signedOnPassOf(c: Context, { config, sessions }: App): Promise<Pass | undefined> {
  const [signOn, text] = [signOnOf(config), readCookie(c, config, "triage_session")];
  const kept = signOn && text && (await sessions.find(storedAs(signOn, text)));
  if (!kept || kept.expires_at <= Date.now()) return undefined;
  const role = roleOf(signOn, kept.person.groups);
  return role && { text, holder: { name: kept.person.name, role }, expiresAt: kept.expires_at };
}

const sessionOf = new WeakMap<Context, Pass>();

/** Stands before every page. While the store cannot say whether a session has ended, the session opens nothing. */
export const findSession =
  (app: App): MiddlewareHandler =>
  async (c, next) => {
    const session = passOf(c, app.config, "session") ?? (await signedOnPassOf(c, app));
    if (session && !(await app.sessions.hasEnded(session.text))) sessionOf.set(c, session);
    return next();
  };

async function endOnServer(c: Context, { sessions }: App): Promise<void> {
  const session = sessionOf.get(c);
  if (session) await sessions.end(session.text, session.expiresAt);
}

/** Ends the session that it replaces, which signing out could no longer reach. */
export async function startSession(c: Context, app: App, token: ApiToken): Promise<void> {
  await endOnServer(c, app);
  for (const kind of ["session", "known"] as const) {
    writeCookie(c, app.config, `triage_${kind}`, issuePass(kind, token, Date.now()), LIFETIMES_MS[kind] / SECOND);
  }
}

export async function startSignedOnSession(c: Context, app: App, signOn: SignOn, person: Person): Promise<void> {
  await endOnServer(c, app);
  const text = randomBytes(32).toString("base64url");
  const groups = Object.keys(signOn.roles).filter((group) => person.groups.includes(group));
  const expires_at = Date.now() + LIFETIMES_MS.session;
  await app.sessions.keep(storedAs(signOn, text), { person: { name: person.name, groups }, expires_at });
  writeCookie(c, app.config, "triage_session", text, LIFETIMES_MS.session / SECOND);
}

export async function endSession(c: Context, app: App): Promise<void> {
  await endOnServer(c, app);
  writeCookie(c, app.config, "triage_session", "", 0);
}

/** Who is looking, and at what. */
export interface Visit {
  caller: Caller | undefined;
  mayAct: boolean;
  hasSession: boolean;
  /** What this browser's forms must send back. */
  formKey(): string;
  /** The page's path and query, unless the request is for something else. */
  page: string | undefined;
  root: string;
}

export function visitOf(c: Context, config: Config): Visit {
  const holder = sessionOf.get(c)?.holder;
  const caller = isOpen(config) ? LOCAL_CALLER : (bearerOf(c, config) ?? holder);
  const { pathname, search } = new URL(c.req.url);
  let key: string | undefined;
  return {
    caller,
    mayAct: caller !== undefined && hasRole(caller, "operator"),
    hasSession: holder !== undefined,
    formKey: () => (key ??= formKey(browserOf(c, config), sessionOf.get(c))),
    page: asPage(pathname + search) ?? asPage(pathname),
    root: rootFrom(pathname),
  };
}

/** Throws a 401 for a stranger, and a 403 for the wrong role. */
export function admit(c: Context, config: Config, needed: Role): Visit & { caller: Caller } {
  const visit = visitOf(c, config);
  if (!visit.caller) throw new HTTPException(401, { message: "Sign in first." });
  return { ...visit, caller: requireRole(visit.caller, needed) };
}

export const FORM_KEY_FIELD = "csrf";

const MAX_FIELDS = 20;

function browserOf(c: Context, config: Config): string {
  const known = readCookie(c, config, "triage_browser");
  const browser = known || randomBytes(24).toString("base64url");
  if (!known) writeCookie(c, config, "triage_browser", browser);
  return browser;
}

/**
 * A value that only our own pages can know: it comes from two cookies that no other site can read. It stands behind the
 * site's Origin check, for browsers and proxies that drop that header.
 */
const formKey = (browser: string, session?: Pass): string =>
  createHmac("sha256", browser)
    .update(session?.text ?? "")
    .digest("base64url");

async function fieldsOf(c: Context): Promise<Record<string, string>> {
  const body = await c.req.text();
  if (body.split("&", MAX_FIELDS + 1).length > MAX_FIELDS) {
    throw new HTTPException(400, { message: `The form has more than ${MAX_FIELDS} fields.` });
  }
  return Object.fromEntries(new URLSearchParams(body));
}

function problemWithKey(c: Context, config: Config, key: string, session?: Pass): string | undefined {
  const browser = readCookie(c, config, "triage_browser");
  if (!browser) {
    return "The browser sent no cookie with the form, so nothing was done. Allow cookies and try again. If AGENT_PUBLIC_URL is https, use that address.";
  }
  if (sameSecret(key, formKey(browser, session))) return undefined;
  return "The form was out of date or from another site, so nothing was done. Try again from a fresh page.";
}

/** The only way that the console reads a POST that acts, so that none goes without the check of its key. */
export async function readForm<Fields>(c: Context, config: Config, schema: z.ZodType<Fields>): Promise<Fields> {
  const { [FORM_KEY_FIELD]: key = "", ...fields } = await fieldsOf(c);
  const message = problemWithKey(c, config, key, sessionOf.get(c));
  if (message) throw new HTTPException(403, { message });
  return parseOrRefuse(schema, fields, "form");
}

/** A sign-in form may be older than the session that another tab has opened since. With a `problem`, do not act on it. */
export async function readSignInForm<Fields>(c: Context, config: Config, schema: z.ZodType<Fields>) {
  const { [FORM_KEY_FIELD]: key = "", ...fields } = await fieldsOf(c);
  const problem = problemWithKey(c, config, key) && problemWithKey(c, config, key, sessionOf.get(c));
  return { form: parseOrRefuse(schema, fields, "form"), problem };
}

const PROSE_FIELDS = ["title", "reason", "question", "cause", "note"];

/** What a person wrote in a form that has failed, to be shown back. */
export async function typedInto(c: Context): Promise<string[]> {
  if (c.req.method !== "POST") return [];
  const fields = await fieldsOf(c).catch((): Record<string, string> => ({}));
  return PROSE_FIELDS.flatMap((name) => fields[name]?.trim() || []);
}
