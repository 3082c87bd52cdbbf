import type { App } from "../../app.js";
import { Refusal } from "../../domain/errors.js";
import { AlertPayload, parseAlertPayload } from "../webhooks/alertmanager.js";
import { GitHubPayload, GitHubQuery, parseGitHubPayload } from "../webhooks/github.js";
import { ArgoCdPayload, FluxPayload, parseArgoCdPayload, parseFluxPayload } from "../webhooks/gitops.js";
import { PagerDutyPayload, parsePagerDutyPayload } from "../webhooks/pagerduty.js";
import { fluxSignature, gitHubSignature, grafanaSignature, pagerDutySignature } from "../webhooks/signatures.js";
import { type Route, route } from "./route.js";
import { Changes, Intake } from "./schemas.js";

const MAX_REQUEST_ID_LENGTH = 200;

function alertRoutes({ incidents }: App): Route[] {
  const webhook = { access: "sender", status: 202, reply: Intake } as const;
  const alertmanager = route("receiveAlertmanager", "post", "/v1/alerts/alertmanager", {
    ...webhook,
    summary: "Take Alertmanager's webhook. Answers once the alerts are stored.",
    foreignBody: AlertPayload,
    handle: ({ body }) => incidents.ingest(parseAlertPayload(body)),
  });
  const grafana = route("receiveGrafana", "post", "/v1/alerts/grafana", {
    ...alertmanager,
    summary: "Take a Grafana contact point's webhook. Answers once the alerts are stored.",
    signature: grafanaSignature,
  });
  const pagerDuty = route("receivePagerDuty", "post", "/v1/alerts/pagerduty", {
    ...webhook,
    summary:
      "Take a PagerDuty v3 webhook. Events other than trigger, reopen, a change of priority and resolve change nothing.",
    signature: pagerDutySignature,
    foreignBody: PagerDutyPayload,
    async handle({ c, body }) {
      const alerts = parsePagerDutyPayload(body);
      if (alerts.length === 0) return { incidents: [], runs: [] };
      const requestId = c.req.header("x-webhook-id") || undefined;
      if (requestId && requestId.length > MAX_REQUEST_ID_LENGTH) {
        throw new Refusal("invalid", `X-Webhook-Id must be at most ${MAX_REQUEST_ID_LENGTH} characters.`);
      }
      return incidents.ingest(alerts, requestId);
    },
  });
  return [alertmanager, grafana, { ...grafana, name: "receiveGrafanaByPut", method: "put" }, pagerDuty];
}

function changeRoutes({ incidents }: App): Route[] {
  const webhook = { access: "sender", status: 202, reply: Changes } as const;
  return [
    route("receiveGitHub", "post", "/v1/changes/github", {
      ...webhook,
      summary: "Take GitHub's deployment_status webhook. Other events change nothing.",
      signature: gitHubSignature,
      query: GitHubQuery,
      foreignBody: GitHubPayload,
      handle: ({ c, body, query }) =>
        incidents.recordRollouts("GitHub", parseGitHubPayload(c.req.header("x-github-event"), body, query)),
    }),
    route("receiveArgoCd", "post", "/v1/changes/argocd", {
      ...webhook,
      summary: "Take Argo CD's notification of a sync, as deploy/changes/argocd.yaml words it.",
      foreignBody: ArgoCdPayload,
      handle: ({ body }) => incidents.recordRollouts("Argo CD", parseArgoCdPayload(body)),
    }),
    route("receiveFlux", "post", "/v1/changes/flux", {
      ...webhook,
      summary: "Take an event of Flux. One that applied nothing changes nothing.",
      signature: fluxSignature,
      foreignBody: FluxPayload,
      handle: ({ body }) => incidents.recordRollouts("Flux", parseFluxPayload(body)),
    }),
  ];
}

export const webhookRoutes = (app: App): Route[] => [...alertRoutes(app), ...changeRoutes(app)];
