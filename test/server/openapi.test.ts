import { Validator } from "@seriousme/openapi-schema-validator";
import { expect, test } from "vitest";
import { z } from "zod";
import { argoCdBody, fluxBody, gitHubBody } from "./change-senders.js";
import {
  AS,
  alert,
  alertmanagerBody,
  grafanaBody,
  incident,
  LEDGER_LOG,
  pagerDutyBody,
  proposal,
  serveLedger,
  TOKENS,
  YES,
} from "./setup.js";

const BODIES = {
  receiveAlertmanager: alertmanagerBody(alert()),
  receiveGrafana: grafanaBody(alert()),
  receiveGrafanaByPut: grafanaBody(alert()),
  receivePagerDuty: pagerDutyBody("incident.triggered"),
  receiveGitHub: gitHubBody(),
  receiveArgoCd: argoCdBody(),
  receiveFlux: fluxBody(),
  submitRun: { incident_id: "INC-003" },
  decideRun: YES,
  cancelRun: {},
  askQuestion: { question: "Why?" },
  openIncident: { service: "Ledger API", title: "Down" },
  ...Object.fromEntries(
    ["Incident", "Outage"].flatMap((noun) => [
      [`acknowledge${noun}`, { owner: "Ana" }],
      [`correct${noun}`, { cause: "Ledger API" }],
      [`resolve${noun}`, { cause: "Ledger API", note: "Restarted." }],
      [`reopen${noun}`, {}],
    ]),
  ),
  detachIncident: {},
  recordChange: { service: "Ledger API", summary: "Deploy" },
};

test("the OpenAPI document is valid, and each operation behaves as it says", async () => {
  // Two proposals are needed, and one outage has only one.
  const service = await serveLedger(TOKENS, {
    "incidents.json": [incident("INC-001"), { ...incident("INC-002"), service: "till" }, incident("INC-003")],
    "services.json": ["ledger", "till"].map((name) => ({ name, status: "degraded" })),
    "logs/till.log": LEDGER_LOG,
  });
  const validator = new Validator();
  expect(await validator.validate((await service.get("/openapi.json", AS.reader)).json)).toEqual({ valid: true });
  const operations = Object.entries(validator.resolveRefs().paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
  const [toDecide, toCancel] = await Promise.all(
    ["INC-001", "INC-002"].map((id) => proposal(service, id, AS.operator)),
  );
  const ids = { cancelRun: toCancel.run_id, runs: toDecide.run_id, incidents: "INC-003", outages: toCancel.outage_id };
  expect(operations.map(({ operationId }) => operationId)).toEqual(expect.arrayContaining(Object.keys(BODIES)));

  for (const { path, method, operationId, security, parameters, requestBody, responses } of operations) {
    const asItsRole = AS[security[0]?.bearer[0]];
    /** Makes the request, and holds the reply to what the document says of its status. */
    async function statusOf({ body = BODIES[operationId], headers = asItsRole, query = "" } = {}) {
      const id = ids[operationId] ?? ids[path.split("/")[2]];
      const response = await fetch(service.url + path.replace("{id}", id).replace("{n}", "1") + query, {
        method,
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      });
      const mediaType = response.headers.get("content-type").split(";")[0];
      const promised = responses[response.status]?.content[mediaType];
      expect(promised, `${operationId} gave ${response.status} as ${mediaType}`).toBeDefined();
      if (mediaType === "application/json") z.fromJSONSchema(promised.schema).parse(await response.json());
      else await response.body.cancel();
      return response.status;
    }

    expect(await statusOf({ headers: {} }), operationId).toBe(asItsRole ? 401 : 200);
    if (requestBody) {
      const schema = z.fromJSONSchema(requestBody.content["application/json"].schema);
      const extended = { ...schema.parse(BODIES[operationId]), extra: 1 };
      expect(await statusOf({ body: extended }), operationId).toBe(schema.safeParse(extended).success ? 202 : 400);
    }
    for (const { name, schema } of parameters.filter((parameter) => parameter.in === "query")) {
      for (const value of schema.enum ?? (schema.maximum ? [schema.minimum, schema.maximum] : [])) {
        expect(await statusOf({ query: `?${name}=${value}` })).toBe(200);
      }
      if (schema.maximum) expect(await statusOf({ query: `?${name}=${schema.maximum + 1}` })).toBe(400);
    }
    expect(await statusOf(), operationId).toBe(Number(Object.keys(responses)[0]));
  }
});
