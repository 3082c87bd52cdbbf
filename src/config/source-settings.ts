import { httpUrl, optional } from "./values.js";

/** Live sources. */
export const sourceSettings = {
  AGENT_PROMETHEUS_URL: optional(httpUrl, "http://127.0.0.1:9090", "Read metrics from this Prometheus."),
  AGENT_LOKI_URL: optional(httpUrl, "http://127.0.0.1:3100", "Read logs from this Loki."),
};
