import { z } from "zod";
import { Severity } from "../domain/incident.js";
import { Entrypoint } from "../domain/run.js";
import { quoted } from "../domain/text.js";
import { packagePath } from "./package-root.js";
import { queryTemplate } from "./query-template.js";
import {
  anyText,
  apiTokens,
  decimal,
  flag,
  groupRoles,
  headerValue,
  httpUrl,
  InvalidValue,
  integer,
  list,
  oneOf,
  optional,
  secret,
  setting,
  text,
  timeZone,
  url,
  type ValueParser,
} from "./values.js";

/** The value of `AGENT_KUBECONFIG` that means the pod's own service account. */
export const IN_CLUSTER = "in-cluster";

const bearerToken = optional(
  secret(headerValue),
  "your-token",
  "Secret. A bearer token. For basic authentication, put user:password@ in the URL instead.",
);

const labelNames: ValueParser<readonly string[]> = (value) => {
  const names = list(value);
  if (names.length === 0) throw new InvalidValue("must list at least one label");
  return names;
};

/** By the label's value in lower case. */
const severityMap: ValueParser<Readonly<Record<string, Severity>>> = (value) => {
  const entries = list(value).map((entry): [string, Severity] => {
    const [name, level, ...rest] = entry.split("=").map((part) => part.trim());
    const severity = Severity.safeParse(level?.toUpperCase()).data;
    if (!name || !severity || rest.length > 0) {
      throw new InvalidValue(`each entry must be like critical=SEV1, with SEV1, SEV2 or SEV3; got ${quoted(entry)}`);
    }
    return [name.toLowerCase(), severity];
  });
  return Object.freeze(Object.fromEntries(entries));
};

const slackToken =
  (prefix: string): ValueParser<string> =>
  (value) => {
    if (!value.trim().startsWith(prefix)) throw new InvalidValue(`must be the token that begins with ${prefix}`);
    return headerValue(value);
  };

const slackUsers: ValueParser<readonly string[]> = (value) => {
  const wrong = list(value).find((id) => !/^[UW][A-Z0-9]+$/.test(id));
  if (wrong) throw new InvalidValue(`must list member ids like U012AB3CD, and not names; got ${quoted(wrong)}`);
  return list(value);
};

const slackRoutes: ValueParser<readonly { label: string; value: string; channel: string }[]> = (routes) =>
  list(routes).map((entry) => {
    const [equals, colon] = [entry.indexOf("="), entry.lastIndexOf(":")];
    const parts = [entry.slice(0, equals), entry.slice(equals + 1, colon), entry.slice(colon + 1)];
    const [label, value, channel] = parts.map((part) => part.trim());
    if (equals < 0 || colon < equals || !label || !value || !channel)
      throw new InvalidValue(`each entry must be like team=payments:C012AB3CD; got ${quoted(entry)}`);
    return { label, value, channel };
  });

export const BUNDLED_DATA_DIR = packagePath("seed");

const seconds = decimal(0.1, 3600);

/** Every variable, in the order that problems are reported and values printed. */
export const Settings = z.object({
  AGENT_ENTRYPOINT: setting(
    oneOf(Entrypoint.options),
    "agent",
    "The graph: agent, workflow or coordinator. With no model, the default is workflow.",
  ),
  AGENT_MODEL_PROVIDER: setting(
    oneOf(["openai-compatible", "gemini", "none"]),
    "openai-compatible",
    "openai-compatible, gemini, or none for the rules analyst.",
  ),
  AGENT_MODEL: setting(text, "qwen3:4b-instruct", "The model's name at its provider."),
  OPENAI_BASE_URL: setting(
    (value) => (value.trim() ? httpUrl(value) : ""),
    "http://127.0.0.1:11434/v1",
    "Any OpenAI-compatible server; the default is Ollama's.",
  ),
  OPENAI_API_KEY: setting(secret(anyText), "local-ollama", "Secret. Local servers take any value."),
  GOOGLE_API_KEY: optional(secret(anyText), "your-key", "Secret. Gemini through AI Studio."),
  GOOGLE_GENAI_USE_ENTERPRISE: optional(
    (value) => value.trim() !== "" && flag(value),
    "true",
    "Gemini through Vertex AI, with application default credentials.",
  ),
  GOOGLE_CLOUD_PROJECT: optional(anyText, "my-project", "The Vertex AI project."),
  GOOGLE_CLOUD_LOCATION: optional(anyText, "global", "The Vertex AI location."),
  AGENT_MAX_RETRIES: setting(integer(0, 10), "2", "Transport retries for each model call."),
  AGENT_MODEL_TIMEOUT_S: setting(seconds, "60", "Seconds for one request to the model."),
  AGENT_TOOL_TIMEOUT_S: setting(seconds, "30", "Seconds for one read of a source, or one action."),
  AGENT_DRAIN_TIMEOUT_S: setting(decimal(0, 3600), "10", "Seconds that work in flight gets after SIGTERM."),
  AGENT_MAX_MODEL_CALLS: setting(integer(1, 100), "12", "Model calls a run."),
  AGENT_CONTEXT_TOKENS: setting(
    integer(1024, 2_000_000),
    "4096",
    "The window that each request and its reply must fit, at three characters a token. Unset: 128000 for a known hosted service.",
  ),
  AGENT_DATA_DIR: setting(
    text,
    BUNDLED_DATA_DIR,
    "The data folder, which is only read. Unset: none, but with no live source either, the demo shop serves its own incidents.",
  ),
  AGENT_STATE_DIR: setting(text, ".triage", "The folder of the SQLite store."),
  AGENT_LOG_TIME_ZONE: optional(
    timeZone,
    "Europe/Berlin",
    "The zone of log and CSV times that name none. A service's time_zone beats it. Unset: UTC, unless the data cast doubt on that.",
  ),
  AGENT_REDIS_URL: optional(
    secret(url("redis", "rediss")),
    "redis://127.0.0.1:6379",
    "Secret. Makes Redis the store and the queue.",
  ),
  AGENT_HOST: setting(
    text,
    "127.0.0.1",
    "The address to listen on. Any but loopback needs AGENT_API_TOKENS or single sign-on.",
  ),
  AGENT_PORT: setting(integer(0, 65_535), "8080", "The port to listen on."),
  AGENT_CONCURRENCY: setting(integer(1, 256), "4", "Runs at once in each process."),
  AGENT_API_TOKENS: optional(
    apiTokens,
    "alertmanager:sender:long-random-text,on-call:operator:other-random-text",
    "Secret. name:role:token entries; the roles are sender, reader and operator.",
  ),
  AGENT_WRITES_DISABLED: setting(flag, "false", "The kill switch: no action runs, approved or not."),
  AGENT_SLACK_BOT_TOKEN: optional(
    secret(slackToken("xoxb-")),
    "xoxb-your-token",
    "Secret. The Slack app keeps one thread for each outage or incident.",
  ),
  AGENT_SLACK_APP_TOKEN: optional(
    secret(slackToken("xapp-")),
    "xapp-your-token",
    "Secret. Turns on that app's buttons and mentions, over Socket Mode.",
  ),
  AGENT_SLACK_CHANNEL: optional(text, "C012AB3CD", "The channel for threads that no route takes."),
  AGENT_SLACK_API_URL: setting(httpUrl, "https://slack.com/api/", "Where Slack's Web API is."),
  AGENT_SLACK_DECIDERS: optional(
    slackUsers,
    "U012AB3CD,U045EF6GH",
    "The Slack members who may approve, reject, resolve and reopen. Unset: nobody.",
  ),
  AGENT_SLACK_ROUTES: optional(
    slackRoutes,
    "team=payments:C034CD5EF,owner=data-*:C056GH7IJ",
    "label=value:channel entries, of which the first that fits wins. * stands for any text.",
  ),

  // Live sources.
  AGENT_PROMETHEUS_URL: optional(httpUrl, "http://127.0.0.1:9090", "Read metrics from this Prometheus."),
  AGENT_LOKI_URL: optional(httpUrl, "http://127.0.0.1:3100", "Read logs from this Loki."),
  AGENT_OPENSEARCH_URL: optional(httpUrl, "http://127.0.0.1:9200", "Read logs from this OpenSearch or Elasticsearch."),
  AGENT_TRACES_URL: optional(httpUrl, "http://127.0.0.1:16686", "Read the estate's traces from this Jaeger query API."),
  AGENT_PROMETHEUS_TOKEN: bearerToken,
  AGENT_PROMETHEUS_TENANT: optional(headerValue, "team-a", "Sent as X-Scope-OrgID, for Mimir and Cortex."),
  AGENT_PROMETHEUS_QUERIES: optional(
    text,
    "queries.yaml",
    "A YAML file of name: PromQL that replaces, drops or adds to the queries run for each service.",
  ),
  AGENT_LOKI_TOKEN: bearerToken,
  AGENT_LOKI_TENANT: optional(headerValue, "team-a", "Sent as X-Scope-OrgID."),
  AGENT_LOKI_SELECTOR: optional(
    queryTemplate,
    '{namespace="{namespace}",app="{service}"}',
    "The LogQL for one service's lines. Unset, the labels service_name, app, pod, container and job are tried in turn.",
  ),
  AGENT_OPENSEARCH_TOKEN: bearerToken,
  AGENT_OPENSEARCH_API_KEY: optional(
    secret(headerValue),
    "your-encoded-key",
    "Secret. An Elasticsearch API key, in its encoded form.",
  ),
  AGENT_OPENSEARCH_INDEX: optional(
    text,
    "logs-*",
    "The indices that hold logs, with commas between. Unset: the usual names are searched.",
  ),
  AGENT_TRACES_TOKEN: bearerToken,
  AGENT_KUBECONFIG: optional(
    text,
    IN_CLUSTER,
    `Read Kubernetes with this kubeconfig file, or with the pod's service account if it is ${IN_CLUSTER}.`,
  ),
  AGENT_KUBERNETES_CONTEXT: optional(text, "production", "The kubeconfig's context, if not its current one."),
  AGENT_KUBERNETES_URL: optional(
    httpUrl,
    "http://127.0.0.1:8001",
    "Read Kubernetes at this address, such as kubectl proxy's. Unused if AGENT_KUBECONFIG is set.",
  ),
  AGENT_KUBERNETES_TOKEN: optional(secret(headerValue), "your-token", "Secret. A bearer token for that address."),
  AGENT_KUBERNETES_NAMESPACE: optional(
    text,
    "shop",
    "Where to look when an incident names no namespace. Unset: in all.",
  ),
  AGENT_KUBERNETES_CLUSTER: optional(
    text,
    "eu-1",
    "This cluster's name in alerts. Kubernetes, and live data that name no cluster, are not read for another's.",
  ),
  AGENT_KUBERNETES_LOGS: optional(
    flag,
    "true",
    "Read container logs. Unset: only if neither Loki nor OpenSearch is set.",
  ),

  // Intake, approval and retention.
  AGENT_SERVICE_LABELS: setting(
    labelNames,
    "deployment,statefulset,daemonset,app,service,destination_workload,pod,service_name,k8s_deployment_name,k8s_pod_name,container,job",
    "The labels that may name an alert's service; the first that does wins, and its exported_ form before that.",
  ),
  AGENT_EXPORTER_NAMES: setting(
    list,
    "*kube-state-metrics,*exporter,*kubelet,*cadvisor,*pushgateway,*blackbox*,*probe,*probes,probe/*,node,nodes,kube-rbac-proxy*,kubernetes-pods,kubernetes-nodes,kubernetes-services,kubernetes-ingresses,kubernetes-service-endpoints,istio-proxy,linkerd-proxy,pod",
    "Label values that name an exporter or a sidecar, not a service. * stands for any text.",
  ),
  AGENT_SEVERITY_MAP: setting(
    severityMap,
    "critical=SEV1,p1=SEV1,sev1=SEV1,warning=SEV2,p2=SEV2,info=SEV3,p3=SEV3,sev3=SEV3",
    "From an alert's severity label to an incident's severity. Any other value is SEV2.",
  ),
  AGENT_IGNORED_ALERTS: setting(list, "Watchdog,InfoInhibitor", "Alerts that open nothing. * stands for any text."),
  AGENT_ALERT_STALE_HOURS: setting(
    decimal(0.0001, 8760),
    "24",
    "Hours of silence after which a firing alert counts as ended. Keep it above the sender's repeat interval.",
  ),
  AGENT_MAX_BACKLOG: setting(integer(1, 1_000_000), "10000", "Queued runs at which new work is refused with 503."),
  AGENT_HOURLY_TOKEN_CAP: optional(
    integer(1, 1e12),
    "500000",
    "Model tokens an hour, over all workers. Past it, runs go to the rules analyst.",
  ),
  AGENT_APPROVAL_TIMEOUT_S: setting(decimal(0.1, 604_800), "3600", "Seconds until a proposed action expires."),
  AGENT_LEASE_S: setting(
    decimal(0.4, 600),
    "8",
    "Seconds without a heartbeat after which a process counts as dead and its runs move on. Give every process the same value.",
  ),
  AGENT_RETENTION_DAYS: setting(decimal(0.00001, 36_500), "30", "Days that finished runs are kept."),
  AGENT_PUBLIC_URL: optional(httpUrl, "https://triage.example.com", "Where people reach the console, for links."),

  // Single sign-on.
  AGENT_OIDC_ISSUER: optional(
    httpUrl,
    "https://login.example.com/realms/main",
    "Sign in to the console with this OpenID Connect provider. It must allow the redirect URI AGENT_PUBLIC_URL/sign-in/callback.",
  ),
  AGENT_OIDC_CLIENT_ID: optional(text, "triage", "The console's client id at that provider."),
  AGENT_OIDC_CLIENT_SECRET: optional(secret(text), "your-secret", "Secret. That client's secret."),
  AGENT_OIDC_ROLES: optional(
    groupRoles,
    "sre=operator,developers=reader",
    "The role of each group, reader or operator. Somebody in none of them is not let in.",
  ),
  AGENT_OIDC_GROUPS_CLAIM: setting(text, "groups", "The claim that lists a person's groups."),

  // Webhooks and protocols.
  AGENT_GRAFANA_WEBHOOK_SECRET: optional(
    secret(text),
    "long-random-text",
    "Secret. The HMAC secret of Grafana's contact point. Once set, its webhook needs a signature or a token.",
  ),
  AGENT_PAGERDUTY_WEBHOOK_SECRET: optional(
    secret(text),
    "the-subscription-secret",
    "Secret. The signing secret of PagerDuty's subscription. Once set, its webhook needs a signature or a token.",
  ),
  AGENT_GITHUB_WEBHOOK_SECRET: optional(
    secret(text),
    "long-random-text",
    "Secret. The secret of GitHub's webhook for deployment statuses.",
  ),
  AGENT_FLUX_WEBHOOK_SECRET: optional(
    secret(text),
    "long-random-text",
    "Secret. The token of Flux's generic-hmac provider. Once set, its webhook needs a signature or a token.",
  ),
  AGENT_A2A_TRANSPORT: setting(
    oneOf(["jsonrpc", "http-json"]),
    "jsonrpc",
    "The A2A binding served at /a2a: jsonrpc or http-json.",
  ),
  MCP_PORT: setting(integer(0, 65_535), "8000", "The port of `triage mcp --http`."),

  // The rest.
  AGENT_VERIFY_DELAY_S: setting(
    decimal(0, 600),
    "0",
    "Seconds after an action before the watch on whether it helped begins.",
  ),
  AGENT_VERIFY_TIMEOUT_S: setting(decimal(1, 86_400), "900", "Seconds after which that watch gives up."),
  GOOGLE_APPLICATION_CREDENTIALS: optional(anyText, "key.json", "A credentials file for Vertex AI."),
  AGENT_GEMINI_BASE_URL: optional(httpUrl, "https://gemini-proxy.example.com", "Another address for Gemini's API."),
  AGENT_LOG_TIMEZONE: optional(timeZone, "Europe/Berlin", "Another spelling of AGENT_LOG_TIME_ZONE."),
  AGENT_THREADS: optional(integer(0, 64), "0", "Has no effect: a process works on one thread. For more, run workers."),
  AGENT_LOG_LEVEL: setting(oneOf(["debug", "info", "warn", "error"]), "info", "How much this program logs."),
  AGENT_JAEGER_URL: optional(httpUrl, "http://127.0.0.1:16686", "Jaeger's UI, for links to each run's trace."),
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: setting(
    (value) => value.trim().toLowerCase() === "true",
    "false",
    "Put prompts and replies in spans.",
  ),
});
