import { unusedPort } from "./loopback.js";
import { findProgram, startProcess } from "./processes.js";
import { untilServing } from "./prometheus.js";

export const JAEGER = findProgram("jaeger-all-in-one");

const UNUSED_LISTENERS = [
  "collector.grpc-server.host-port",
  "collector.http-server.host-port",
  "http-server.host-port",
  "processor.jaeger-binary.server-host-port",
  "processor.jaeger-compact.server-host-port",
  "processor.zipkin-compact.server-host-port",
  "query.grpc-server.host-port",
];

/**
 * A real Jaeger 1 until the test ends. `env` makes the product send its spans there, through Zipkin's protocol, since
 * this version predates OTLP. `search` gives the traces that have these tags.
 */
export async function startJaeger() {
  const listeners = {};
  for (const flag of [
    "admin.http.host-port",
    "collector.zipkin.host-port",
    "query.http-server.host-port",
    ...UNUSED_LISTENERS,
  ]) {
    listeners[flag] = `127.0.0.1:${await unusedPort()}`;
  }
  const flags = Object.entries(listeners).map(([flag, address]) => `--${flag}=${address}`);
  const reporter = `--reporter.grpc.host-port=${listeners["collector.grpc-server.host-port"]}`;
  // Otherwise it sends traces of its own to the agent's default port.
  const server = startProcess(JAEGER, [...flags, reporter], { env: { JAEGER_DISABLED: "true" } });
  const url = `http://${listeners["query.http-server.host-port"]}`;
  await untilServing(server, `http://${listeners["admin.http.host-port"]}/`);
  await untilServing(server, `${url}/api/services`);
  return {
    url,
    env: {
      OTEL_TRACES_EXPORTER: "zipkin",
      OTEL_EXPORTER_ZIPKIN_ENDPOINT: `http://${listeners["collector.zipkin.host-port"]}/api/v2/spans`,
      OTEL_BSP_SCHEDULE_DELAY: "200",
      AGENT_JAEGER_URL: url,
    },
    async search(tags) {
      const query = new URLSearchParams({ service: "triage-graph", tags: JSON.stringify(tags) });
      return (await (await fetch(`${url}/api/traces?${query}`)).json()).data ?? [];
    },
  };
}
