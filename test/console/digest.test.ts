import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../src/domain/errors.js";
import { DAY, HOUR, toTimestamp } from "../../src/domain/time.js";
import { parseSpan } from "../../src/incidents/search.js";
import { alert, alertmanagerBody, runReaches, serveLedger } from "../server/setup.js";
import { triage } from "../support/processes.js";
import { REDIS_SERVER, startRedis } from "../support/redis.js";
import { browserTest, expectToFit, newPage, press, shows } from "./browser.js";

const NOW = Date.parse("2026-03-04T10:00:00Z");
const [EARLIER, LONG_AGO] = [NOW - 2 * DAY, NOW - 30 * DAY];
const CALLERS = ["cart", "till", "shelf"];
const SHIFT = { from: "2026-03-04T06:00", to: "2026-03-04T18:00" };

const lines = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join("");
const failing = (error, at) =>
  lines(110, (index) => `${toTimestamp(at - HOUR + 30_000 * index)} INFO served`) +
  lines(40, (index) => `${toTimestamp(at - 60_000 + 10_000 * index)} ERROR ${error}`);
const twice = (error) => failing(error, EARLIER) + failing(error, NOW);

const ESTATE = {
  "incidents.json": [],
  "services.json": [
    { name: "main-db" },
    { name: "ledger" },
    ...CALLERS.map((name) => ({ name, depends_on: ["main-db"] })),
  ],
  "logs/main-db.log": twice("could not write to file: No space left on device"),
  ...Object.fromEntries(
    CALLERS.map((name) => [`logs/${name}.log`, twice("query to main-db failed: connection refused")]),
  ),
};

/**
 * An outage of three incidents two days ago and again in the shift; a false alarm in another namespace; and two old
 * incidents, of which one is still open and the other ends in the shift.
 */
async function serveWeek(env = {}) {
  const service = await serveLedger(env, ESTATE);
  async function fire(names, at, labels = {}) {
    const alerts = names.map((name) =>
      alert({
        fingerprint: name + at,
        startsAt: toTimestamp(at),
        labels: { alertname: "HighErrorRate", service: name, severity: "critical", namespace: "shop", ...labels },
        annotations: { summary: `Errors in ${name}` },
      }),
    );
    const { json } = await service.post("/v1/alerts/alertmanager", alertmanagerBody(...alerts));
    const runs = await Promise.all(json.runs.map((id) => runReaches(service, id, "done")));
    return { ids: json.incidents, outage: runs[0].outage_id };
  }
  async function post(path, body) {
    const { status, json } = await service.post(path, body);
    expect(status, JSON.stringify(json)).toBeLessThan(300);
    return json;
  }
  const open = async (name, title, at) =>
    (await post("/v1/incidents", { service: name, title, severity: "SEV3", opened_at: toTimestamp(at) })).id;

  const forgotten = await open("ledger", "Café totals are off", LONG_AGO);
  const slow = await open("mailer", "Mail is <b>slow</b>", LONG_AGO + HOUR);
  const first = await fire(CALLERS, EARLIER);
  const mended = { cause: "main-db", note: "Pruned the archive.", resolved_at: toTimestamp(EARLIER + HOUR) };
  await post(`/v1/outages/${first.outage}/resolve`, mended);
  const second = await fire(CALLERS, NOW);
  await post(`/v1/outages/${second.outage}/acknowledge`, { owner: "anna" });
  const [noise] = (await fire(["search"], NOW + HOUR, { namespace: "lab", severity: "warning" })).ids;
  await post(`/v1/incidents/${noise}/resolve`, { cause: "false alarm", resolved_at: toTimestamp(NOW + 2 * HOUR) });
  await post(`/v1/incidents/${slow}/resolve`, { resolved_at: toTimestamp(NOW + 3 * HOUR) });
  return { service, post, first, second, noise, forgotten, slow };
}

test("a digest counts an outage once, and tells what is open, what ended and what keeps coming back", async () => {
  // The other tests here use SQLite.
  const store = REDIS_SERVER ? { AGENT_REDIS_URL: (await startRedis()).url } : {};
  const { service, post, second, noise, forgotten, slow } = await serveWeek(store);
  const digest = async (span) => (await service.get(`/v1/digest?${new URLSearchParams(span)}`)).json;
  // What is said of one incident is not said of its outage.
  await post(`/v1/incidents/${second.ids[0]}/resolve`, { cause: "false alarm" });
  const shift = await digest(SHIFT);
  expect(shift).toMatchObject({
    totals: { fired: 2, outages: 1, incidents: 4, open: 2, resolved: 2 },
    open: [
      {
        outage_id: second.outage,
        incidents: 3,
        unresolved: 2,
        place: "shop",
        cause: { text: "main-db, disk full or failing", certainty: expect.stringContaining("Likely cause") },
        owners: ["anna"],
      },
      { incident_id: forgotten, fired: false, cause: null, acknowledged_by: null },
    ],
    resolved: [
      { incident_id: noise, place: "lab", cause: { text: "a false alarm" } },
      { incident_id: slow, fired: false },
    ],
    recurring: [{ what: "main-db, disk full or failing", times: 2 }],
    caveats: [],
  });
  expect(await digest({ from: "2026-03-02", to: "2026-03-02" })).toMatchObject({
    totals: { fired: 1, incidents: 3 },
    resolved: [{ note: "Pruned the archive.", cause: { certainty: "Confirmed cause" } }],
    recurring: [],
  });

  const command = ["digest", "--from", SHIFT.from, "--to", SHIFT.to];
  expect((await triage([...command, "--json"], service.settings)).json()).toEqual(shift);
  expect((await triage(command, service.settings)).stdout).toMatch(
    /1 outage and 1 other incident fired \(4 incidents.*Still open.*Outage of 3.*2 of 3 unresolved.*Owned by anna.*Nobody has ack.*Resolved.*coming back.*2 times/s,
  );
  expect(await triage(["digest", "--from", "yesterday"], service.settings)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("from: must be a date like"),
  });
});

test("an alert that flaps is said to, and a proposal that waits is handed over", async () => {
  const service = await serveLedger({ AGENT_ENTRYPOINT: "coordinator" }, { "incidents.json": [] });
  const send = (each) => service.post("/v1/alerts/alertmanager", alertmanagerBody(each));
  const annotations = { summary: "Errors in ledger", runbook_url: "https://wiki.example/stuck-transactions" };
  const firing = (flap) => alert({ annotations, startsAt: toTimestamp(NOW + flap * 120_000) });
  const digest = async () => (await service.get(`/v1/digest?${new URLSearchParams(SHIFT)}`)).json;
  await runReaches(service, (await send(firing(0))).json.runs[0], "awaiting_approval");
  expect((await digest()).open).toMatchObject([
    { action: expect.stringMatching(/waiting for approval: restart_service/) },
  ]);
  for (let flap = 0; flap < 6; flap++) {
    await send(firing(flap));
    await send({ ...firing(flap), status: "resolved", endsAt: toTimestamp(NOW + flap * 120_000 + 60_000) });
  }
  await send(firing(6));
  const flapping = "Flapping: it fired 7 times from 2026-03-04 10:00 UTC";
  const { open, recurring } = await digest();
  expect([open, recurring.slice(0, 1)]).toMatchObject([[{ flapping }], [{ flapping }]]);
  expect((await service.get("/incidents")).text).toContain(flapping);
  await send({ ...firing(6), status: "resolved", endsAt: toTimestamp(NOW + 13 * 60_000) });
  expect((await service.get(`/incidents/${open[0].incident_id}`)).text).toMatch(
    /has been quiet since 2026-03-04 10:13 UTC.*If that lasts, it is resolved at/s,
  );
  expect((await triage(["incident", open[0].incident_id], service.settings)).stdout).toMatch(/Flapping: .*quiet/s);
});

test("the list is searched by words, id, cause, outage and dates, a page at a time", async () => {
  const { service, post, first, second, noise, forgotten, slow } = await serveWeek();
  async function found(query, cursor = "") {
    const { json } = await service.get(`/v1/incidents?${new URLSearchParams({ ...query, limit: 2, cursor })}`);
    return [...json.incidents.map(({ id }) => id), ...(json.next ? await found(query, json.next) : [])].sort();
  }
  const both = [...first.ids, ...second.ids];
  for (const [query, ids] of [
    [{ q: "TOTALS cafe" }, [forgotten]],
    [{ q: ` ${slow.toLowerCase()}` }, [slow]],
    [{ q: slow, status: "unresolved" }, []],
    [{ q: "INC-100" }, []],
    [{ q: "no space left", status: "unresolved" }, second.ids],
    [{ q: "pruned till", to: "2026-03-02", service: "till" }, [first.ids[1]]],
    [{ q: "anna" }, second.ids],
    [{ q: "lab", severity: "SEV2" }, [noise]],
    [{ q: ".*" }, []],
    [{ cause: "Main DB" }, both],
    [{ cause: "false alarm" }, [noise]],
    [{ outage: first.outage }, first.ids],
    [{ from: "2026-03-02", to: "2026-03-02" }, first.ids],
    [{ from: "2026-03-04T11:00+01:00", to: "2026-03-04T10:00Z" }, second.ids],
    [{ from: "1h" }, []],
  ]) {
    expect([query, await found(query)]).toEqual([query, ids.toSorted()]);
  }
  await post(`/v1/outages/${second.outage}/resolve`, { cause: "ledger" });
  expect([await found({ cause: "main-db" }), await found({ q: "space" })]).toEqual([first.ids, first.ids]);
  expect((await service.get("/v1/incidents?from=2026-03-05&to=2026-03-04")).status).toBe(400);
});

test("any text gives a span or a refusal", () => {
  const piece = fc.constantFrom("2026-02-", "9999-12-31", "0000-01-01", "30", "9999", "d", "h", "T", "09:02", "Z", " ");
  const property = fc.property(fc.string({ unit: piece, minLength: 1, maxLength: 4 }), (to) => {
    try {
      return toTimestamp(parseSpan({ to }).to).length <= 24;
    } catch (error) {
      return error instanceof Refusal;
    }
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

browserTest("from the digest to an outage's incidents, and on to a search", async () => {
  const { service, first, second, noise, slow } = await serveWeek();
  const page = await newPage();
  const rows = (part = "main") => page.locator(`${part} .row`).evaluateAll((all) => all.map(({ id }) => id.slice(4)));
  await page.goto(service.url);
  await shows(page, "#unresolved", "Owned by anna");
  expect((await rows("#resolved")).slice(0, 2)).toEqual([slow, noise]);

  await page.getByRole("link", { name: "Digest" }).click();
  await shows(page, "#shift", "Nothing fired. 2 are still open.");
  await page.getByText("Another shift").click();
  await page.getByLabel("From (UTC)").fill(SHIFT.from);
  await page.getByLabel("To (UTC)").fill(SHIFT.to);
  await press(page, "Show");
  await shows(page, "#resolved", "Mail is <b>slow</b>");
  expect(await shows(page, "#open", "Outage of 3")).toMatch(/main-db, disk full.*Owned by anna.*Not acknowledged/);
  await shows(page, "#recurring", "2 times");
  await expectToFit(page, "digest");

  await page.getByRole("link", { name: "all its incidents" }).click();
  await shows(page, "h1", "one outage");
  await page.waitForLoadState();
  expect((await rows()).sort()).toEqual(second.ids);
  await page.getByRole("link", { name: "Clear" }).click();
  await page.waitForURL("**/incidents");
  await page.getByLabel("Words or an id").fill("errors");
  await page.getByText("By service, cause").click();
  await page.getByLabel("Cause").fill("main-db");
  await page.getByLabel("To (UTC)").fill("2026-03-03");
  await press(page, "Search");
  await page.waitForURL(/cause=main-db/);
  expect((await rows()).sort()).toEqual(first.ids);
  await expectToFit(page, "search");
});
