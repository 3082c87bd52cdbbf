import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";
import { expect, onTestFinished, test } from "vitest";
import { HOUR } from "../../src/domain/time.js";
import { loadConfig } from "../../src/index.js";
import { AS, alert, alertmanagerBody, proposal, rawRequest, serveLedger, TOKENS } from "../server/setup.js";
import { movableClock } from "../support/clock.js";
import { unusedPort } from "../support/loopback.js";
import { NO_MODEL, startService, triage } from "../support/processes.js";
import { browserTest, expectToFit, newPage, press, shows, signIn, underPrefix } from "./browser.js";
import { formClient, TOKEN } from "./client.js";

const PEOPLE = {
  anna: { email: "anna@shop.example", email_verified: true, groups: ["developers", "sre"] },
  ben: { email: "anna@shop.example", email_verified: false, preferred_username: "ben", groups: "developers" },
  cleo: { email: "cleo@shop.example", groups: ["sales", "constructor"] },
  dan: { email: "dan@shop.example" },
};

const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const CLIENT = { AGENT_OIDC_CLIENT_ID: "triage", AGENT_OIDC_CLIENT_SECRET: "c-5b1e07aa93" };
const ROLES = { AGENT_OIDC_ROLES: "sre=operator, developers=reader" };

/** A real provider on another site than the console, with a login page that asks only for a name. */
async function startProvider(root, options = {}) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => new Promise((stopped) => server.close(stopped).closeAllConnections());
  onTestFinished(stop);
  const issuer = `http://localhost:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      {
        client_id: CLIENT.AGENT_OIDC_CLIENT_ID,
        client_secret: CLIENT.AGENT_OIDC_CLIENT_SECRET,
        redirect_uris: [`${root}/sign-in/callback`],
        token_endpoint_auth_method: "client_secret_post",
      },
    ],
    jwks: { keys: [KEY] },
    cookies: { keys: ["k-0d4c"] },
    pkce: { required: () => true },
    claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...PEOPLE[accountId] }) }),
    renderError: (context, out) => Object.assign(context, { body: out }),
    ...options,
  });
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const form = '<form method="post"><input name="name" aria-label="Name"></form>';
    if (request.method === "GET") return response.writeHead(200, { "content-type": "text/html" }).end(form);
    const accountId = new URLSearchParams(await text(request)).get("name");
    if (!PEOPLE[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: CLIENT.AGENT_OIDC_CLIENT_ID });
    grant.addOIDCScope((await provider.interactionDetails(request, response)).params.scope);
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  return { provider, stop, env: { AGENT_PUBLIC_URL: root, AGENT_OIDC_ISSUER: issuer, ...CLIENT, ...ROLES } };
}

async function serveWithSignOn(env = {}, { rootOf = (url) => url, ...options } = {}) {
  const AGENT_PORT = String(await unusedPort());
  const root = await rootOf(`http://127.0.0.1:${AGENT_PORT}`);
  const idp = await startProvider(root, options);
  return { idp, root, service: await serveLedger({ AGENT_PORT, ...idp.env, ...env }) };
}

const leaveForProvider = (page) => page.getByRole("link", { name: "Sign in with localhost" }).click();

async function logIn(page, name) {
  await page.getByLabel("Name").fill(name);
  await page.keyboard.press("Enter");
}

async function signOn(address, name) {
  const page = await newPage();
  await page.goto(address);
  await leaveForProvider(page);
  await logIn(page, name);
  return page;
}

const cookiesOf = async (page) => new Map((await page.context().cookies()).map(({ name, value }) => [name, value]));

browserTest("behind a proxy, a person signs on, lands where the link led, and the audit names them", async () => {
  const { service, root } = await serveWithSignOn(TOKENS, { rootOf: underPrefix });
  const { run_id } = await proposal(service, "INC-001", AS.operator);
  const address = `${root}/runs/${run_id}?from=~chat/1#action`;
  const page = await signOn(address, "anna");
  await shows(page, "#identity", "anna@shop.example operator");
  expect(page.url()).toBe(address);
  await page.getByLabel("Reason").fill("Agreed.");
  await press(page, "Approve");
  await shows(page, "#action", "Action succeeded");
  const { entries } = (await service.get("/v1/audit", AS.reader)).json;
  expect(entries).toContainEqual(expect.objectContaining({ event: "approved", actor: "anna@shop.example" }));

  const copy = formClient(service.url, await cookiesOf(page));
  expect([(await copy.get("/")).status, (await copy.get("/v1/runs")).status]).toEqual([200, 401]);
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  await expectToFit(page, "sign-on");
  expect((await copy.get("/")).status).toBe(401);
});

browserTest(
  "a session holds in another process, follows the list of groups, and ends with time or the secret",
  async () => {
    const { service, root } = await serveWithSignOn({}, { conformIdTokenClaims: false });
    const page = await signOn(root, "ben");
    await shows(page, "#identity", "ben reader");
    const cookies = await cookiesOf(page);
    async function statusUnder(env) {
      const { url } = await startService({ ...service.settings, AGENT_PORT: "0", ...env });
      return (await formClient(url, cookies).get("/incidents/new")).status;
    }
    expect(await statusUnder({})).toBe(403);
    expect(await statusUnder({ AGENT_OIDC_ROLES: "developers=operator" })).toBe(200);
    expect(await statusUnder({ AGENT_OIDC_ROLES: "sre=operator" })).toBe(401);
    expect(await statusUnder({ AGENT_OIDC_CLIENT_SECRET: "rotated" })).toBe(401);
    movableClock()(12 * HOUR);
    expect((await formClient(service.url, cookies).get("/")).status).toBe(401);
  },
);

browserTest("somebody in no listed group, or whom the provider turns away, is told why and gets nothing", async () => {
  const { root } = await serveWithSignOn();
  for (const [name, why] of [
    ["cleo", /cleo@shop.example is in no group.*names "sales" and "constructor"/],
    ["dan", /dan@shop.example is in no group.*"groups" names none/],
    ["nobody", /The provider refused: access_denied/],
  ]) {
    const page = await signOn(root, name);
    await shows(page, "[role=alert]", why);
    expect((await page.goto(root)).status()).toBe(401);
  }
});

browserTest("an answer with a wrong state signs nobody in, and a second try does", async () => {
  const { root, idp } = await serveWithSignOn();
  idp.provider.once("authorization.success", (_, answer) => Object.assign(answer, { state: "another" }));
  const page = await signOn(`${root}/audit`, "anna");
  await shows(page, "[role=alert]", "out of date, or was begun in another tab");
  expect((await cookiesOf(page)).has("triage_session")).toBe(false);
  expect((await formClient(root).get("/sign-in/callback?code=a&state=")).status).toBe(400);
  await leaveForProvider(page);
  await shows(page, "#identity", "anna");
  expect(page.url()).toBe(`${root}/audit`);
});

browserTest.each([
  ["has expired", "expiration", (_, moveClock) => moveClock(HOUR)],
  [
    "was changed after it was signed",
    "signature verification failed",
    (body) => {
      const [head, claims, signature] = body.id_token.split(".");
      const changed = { ...JSON.parse(Buffer.from(claims, "base64url")), groups: ["sre"] };
      body.id_token = [head, Buffer.from(JSON.stringify(changed)).toString("base64url"), signature].join(".");
    },
  ],
])("an ID token that %s is refused", async (_, why, spoil) => {
  const { root, idp } = await serveWithSignOn();
  const moveClock = movableClock();
  idp.provider.on("grant.success", ({ body }) => spoil(body, moveClock));
  const page = await signOn(root, "anna");
  await shows(page, "[role=alert]", why);
  expect((await page.goto(root)).status()).toBe(401);
});

browserTest("while the provider is down the page says so, sessions last, and a token still signs in", async () => {
  const { root, idp } = await serveWithSignOn(TOKENS);
  const earlier = await signOn(root, "anna");
  await shows(earlier, "#identity", "anna");
  await idp.stop();
  expect((await earlier.reload()).status()).toBe(200);

  const page = await newPage();
  await page.goto(`${root}/incidents?q=~a/b`);
  await leaveForProvider(page);
  await shows(page, "[role=alert]", "The provider cannot be reached");
  await signIn(page, TOKEN.reader);
  await shows(page, "#identity", "wiki");
  expect(page.url()).toBe(`${root}/incidents?q=~a/b`);
});

test("with sign-on and no tokens, only what is public answers", async () => {
  const { service } = await serveWithSignOn();
  const { paths } = (await (await serveLedger()).get("/openapi.json")).json;
  const routes = Object.entries(paths).flatMap(([path, methods]) => Object.keys(methods).map((each) => [each, path]));
  const pages = ["/", "/incidents", "/runs", "/audit", "/accuracy", "/runbooks/stuck-transactions", "/nowhere"];
  const others = [...pages.map((path) => ["get", path]), ...["/mcp", "/a2a", "/runs"].map((path) => ["post", path])];
  const open = [];
  for (const [method, path] of [...routes, ...others]) {
    const address = service.url + path.replace(/\{\w+\}/g, "INC-001");
    if ((await fetch(address, { method: method.toUpperCase() })).status !== 401) open.push(path);
  }
  expect(open.sort()).toEqual(["/healthz", "/metrics", "/readyz"]);
  expect((await service.post("/v1/alerts/alertmanager", alertmanagerBody(alert()), AS.sender)).status).toBe(401);
  expect((await service.get("/")).text).not.toContain('name="token"');
  expect((await service.get("/.well-known/agent-card.json")).json.securitySchemes).toHaveProperty("bearer");
  expect((await rawRequest(`${service.url}/healthz`, { headers: { host: "triage.example" } })).status).toBe(200);
});

test("half of the settings, a plain issuer or a wrong role is refused", () => {
  const all = { AGENT_PUBLIC_URL: "https://a.example", AGENT_OIDC_ISSUER: "https://b.example", ...CLIENT, ...ROLES };
  expect(loadConfig({ ...all, AGENT_HOST: "0.0.0.0", AGENT_OIDC_ROLES: "cn=sre=operator" }).AGENT_OIDC_ROLES).toEqual({
    "cn=sre": "operator",
  });
  for (const name of Object.keys(all))
    expect(() => loadConfig({ ...all, [name]: undefined })).toThrow(`needs ${name};`);
  expect(() => loadConfig({ ...all, AGENT_OIDC_ISSUER: "http://b.example" })).toThrow("must begin with https://");
  for (const AGENT_OIDC_ROLES of ["", "operator", "=reader", "sre=sender", "sre=reader,sre=operator"])
    expect(() => loadConfig({ ...all, AGENT_OIDC_ROLES })).toThrow("AGENT_OIDC_ROLES: ");
});

test("the doctor tries the provider and the client's secret, and says how to mend each", async () => {
  const idp = await startProvider("https://triage.example");
  async function found(env) {
    const { checks } = (await triage(["doctor", "--json"], { ...NO_MODEL, ...idp.env, ...env })).json();
    return checks
      .flatMap(({ name, status, detail, cure }) => (name === "sign-on" ? `${status} ${detail} ${cure}` : []))
      .join("\n");
  }
  expect(await found(TOKENS)).toMatch(/^ok .*https:\/\/triage.example\/sign-in\/callback.*$/);
  expect(await found({})).toMatch(/\nwarning no token is set/);
  expect(await found({ AGENT_OIDC_CLIENT_SECRET: "wrong" })).toMatch(
    /^failed .*invalid_client.*AGENT_OIDC_CLIENT_SECRET/,
  );
  const issuer = idp.env.AGENT_OIDC_ISSUER;
  expect(await found({ AGENT_OIDC_ISSUER: `${issuer}/realm` })).toMatch(/^failed .*status 404.*AGENT_OIDC_ISSUER/);
  expect(await found({ AGENT_OIDC_ISSUER: issuer.replace("localhost", "127.0.0.1") })).toMatch(
    /^failed .*calls itself/,
  );
  await idp.stop();
  expect(await found({})).toMatch(/^failed .*cannot be reached/);
});
