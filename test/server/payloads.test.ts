import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Refusal } from "../../src/domain/errors.js";
import { Alert } from "../../src/domain/incident.js";
import { parseAlertPayload, parseSavedAlerts } from "../../src/server/webhooks/alertmanager.js";
import { parsePagerDutyPayload } from "../../src/server/webhooks/pagerduty.js";
import { alert, alertmanagerBody, grafanaBody, pagerDutyBody } from "./setup.js";

const parseOne = (fields) => parseAlertPayload(alertmanagerBody(alert(fields)))[0];

function expectAlertsOrRefusal(parse, body) {
  try {
    for (const parsed of parse(body)) Alert.parse(parsed);
  } catch (error) {
    expect(error).toBeInstanceOf(Refusal);
  }
}

describe("a saved file of alerts", () => {
  const [labels, at] = [{ alertname: "Slow" }, "2026-03-04T10:00:00Z"];
  const listed = (state, name = "Slow") => ({
    labels: { alertname: name },
    startsAt: at,
    endsAt: "2026-03-04T10:04:00Z",
    status: { state },
  });
  const ruled = (state) => ({ labels, state, activeAt: at, value: "1e+00" });

  test.each([
    ["a webhook's body", alertmanagerBody(alert({ labels }))],
    ["Alertmanager's list", [listed("suppressed", "Silenced"), listed("active")]],
    ["Alertmanager's list of only silenced alerts", [listed("suppressed")]],
    ["Alertmanager's groups", [{ labels: {}, alerts: [listed("active")] }]],
    ["Alertmanager's first API", { status: "success", data: [listed("active")] }],
    ["one alert", listed("active")],
    ["Prometheus's list", { status: "success", data: { alerts: [ruled("pending"), ruled("firing")] } }],
    ["the inside of Grafana's list", { alerts: [ruled("Normal"), ruled("Alerting")] }],
    ["Prometheus's rules", { data: { groups: [{ rules: [{ labels }, { labels, alerts: [ruled("firing")] }] }] } }],
  ])("may be %s", (_, saved) => {
    expect(parseSavedAlerts(saved)).toMatchObject([{ labels, status: "firing", starts_at: at, ends_at: null }]);
  });

  test.each([
    [{ data: { alerts: [ruled("pending")] } }, /None of its alerts is firing/],
    [{ title: "Slow" }, /holds no alert; give a webhook's body, or the answer of/],
    [[{ ...listed("active"), startsAt: "noon" }], /startsAt: must be a time/],
    [Array(5001).fill(listed("active")), /limit of 5000/],
  ])("is refused with the cause: %#", (saved, message) => {
    expect(() => parseSavedAlerts(saved)).toThrow(message);
  });

  test("gives alerts or a refusal, whatever it holds", () => {
    const saved = fc.jsonValue().chain((value) => fc.constantFrom(value, [{ ...listed("active"), status: value }]));
    fc.assert(
      fc.property(saved, (value) => expectAlertsOrRefusal(parseSavedAlerts, value)),
      { seed: 3 },
    );
  });
});

describe("an Alertmanager or Grafana payload", () => {
  test("gives its alerts, whatever other fields it has", () => {
    expect(parseAlertPayload({ ...alertmanagerBody(alert({ newer: [1] })), notification_reason: "new" })).toEqual([
      {
        sender: "alertmanager",
        fingerprint: "5d1e3c0a9b7f2468",
        status: "firing",
        starts_at: "2026-03-04T10:00:00Z",
        ends_at: null,
        labels: { alertname: "HighErrorRate", service: "ledger", severity: "critical" },
        annotations: { summary: "Errors in ledger" },
        generator_url: "http://prometheus.example/graph?g0.expr=up",
        group: { key: expect.any(String), left_out: 0 },
      },
    ]);
  });

  test("is known for Grafana's by its envelope", () => {
    expect(parseAlertPayload(grafanaBody(alert({ values: null })))[0].sender).toBe("grafana");
  });

  test("has its offsets and nanoseconds turned into UTC", () => {
    const times = { startsAt: "2026-03-04T11:00:00.123456789+01:00", endsAt: "2026-03-04T05:30:00-05:00" };
    expect(parseOne(times)).toMatchObject({ starts_at: "2026-03-04T10:00:00.123Z", ends_at: "2026-03-04T10:30:00Z" });
  });

  test.each(["0001-01-01T00:00:00Z", "0001-01-01T00:53:28+00:53", "", null, undefined])(
    "has not ended when endsAt is %j",
    (endsAt) => expect(parseOne({ endsAt }).ends_at).toBeNull(),
  );

  test("may hold nulls, numbers and labels named like an object's own properties", () => {
    const labels = { constructor: "x", code: 503, gone: null };
    const parsed = parseOne({ labels, annotations: null, generatorURL: "" });
    expect([parsed.labels, parsed.annotations, parsed.generator_url]).toEqual([
      { constructor: "x", code: "503" },
      {},
      null,
    ]);
  });

  test("without a fingerprint gets one from its labels, in any order", () => {
    const fingerprint = (labels) => parseOne({ labels, fingerprint: undefined }).fingerprint;
    expect(fingerprint({ a: "1", b: "2" })).toBe(fingerprint({ b: "2", a: "1" }));
    expect(fingerprint({ a: "1", b: "2" })).not.toBe(fingerprint({ a: "1", b: "3" }));
  });

  test.each([
    [[alert()], /expected object/],
    [{ alerts: "none" }, /alerts: expected array/],
    [alertmanagerBody(alert(), alert({ status: "pending" })), /alerts\.1\.status/],
    [alertmanagerBody(alert({ startsAt: "2026-02-30T00:00:00Z" })), /alerts\.0\.startsAt: must be a time/],
    [alertmanagerBody(alert({ startsAt: "9999-12-31T23:00:00-05:00" })), /alerts\.0\.startsAt: must be a time/],
    [alertmanagerBody(alert({ endsAt: "soon" })), /alerts\.0\.endsAt: must be a time/],
    [alertmanagerBody(alert({ labels: { pod: ["a"] } })), /alerts\.0\.labels\.pod: must be text/],
    [alertmanagerBody(alert({ labels: { ...Array(1001).fill("x") } })), /alerts\.0\.labels: must hold at most 1000/],
    [
      { alerts: Array(5000).fill(alert({ labels: { ...Array(1000).fill([]) } })) },
      /alerts\.0\.labels\.0: must be text/,
    ],
    [{ alerts: Array(5001).fill(alert()) }, /alerts: must hold at most 5000/],
  ])("is refused by the field that is wrong (%#)", (body, message) => {
    expect(() => parseAlertPayload(body)).toThrow(message);
  });

  test("gives valid alerts or a refusal, whatever a field holds", () => {
    const property = fc.property(fc.constantFrom(...Object.keys(alert())), fc.jsonValue(), (field, value) =>
      expectAlertsOrRefusal(parseAlertPayload, alertmanagerBody(alert({ [field]: value }))),
    );
    fc.assert(property, { seed: 11, numRuns: 500 });
  });
});

describe("a PagerDuty event", () => {
  const parseEvent = (...args) => parsePagerDutyPayload(pagerDutyBody(...args))[0];

  test("that resolves names the episode of its trigger", () => {
    const triggered = parseEvent("incident.triggered");
    expect(triggered).toMatchObject({
      status: "firing",
      labels: { service: "Ledger API", severity: "P1" },
      annotations: { summary: "Ledger is failing" },
    });
    expect(parseEvent("incident.resolved", {}, "2026-03-04T11:00:00Z")).toEqual({
      ...triggered,
      status: "resolved",
      ends_at: "2026-03-04T11:00:00Z",
    });
  });

  test("that reopens begins another episode", () => {
    expect(parseEvent("incident.reopened", { reopened_at: "2026-03-05T08:00:00Z" })).toMatchObject({
      status: "firing",
      starts_at: "2026-03-05T08:00:00Z",
    });
  });

  test.each([
    [{ priority: { summary: "P3" } }, "P3"],
    [{ priority: { summary: "P5" } }, "info"],
    [{ priority: null }, "critical"],
    [{ priority: null, urgency: "low" }, "info"],
    [{ priority: null, urgency: null }, undefined],
  ])("with %j has the severity %s", (data, severity) => {
    expect(parseEvent("incident.triggered", data).labels.severity).toBe(severity);
  });

  test.each(["pagey.ping", "incident.annotated", "constructor"])("of type %s holds no alert", (event_type) => {
    expect(parsePagerDutyPayload({ event: { event_type, data: { message: "Hello" } } })).toEqual([]);
  });

  test("is refused by the field that is wrong", () => {
    expect(() => parseEvent("incident.triggered", { created_at: null })).toThrow(/event\.data\.created_at/);
    expect(() => parsePagerDutyPayload({ messages: [] })).toThrow(/event: is missing/);
  });

  test("gives a valid alert or a refusal, whatever a field holds", () => {
    const fields = fc.constantFrom(...Object.keys(pagerDutyBody("").event.data), "reopened_at");
    const property = fc.property(fields, fc.jsonValue(), (field, value) =>
      expectAlertsOrRefusal(parsePagerDutyPayload, pagerDutyBody("incident.triggered", { [field]: value })),
    );
    fc.assert(property, { seed: 12, numRuns: 500 });
  });
});
