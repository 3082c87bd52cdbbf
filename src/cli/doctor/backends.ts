import { once } from "node:events";
import { connect } from "node:net";
import { type Config, exportersOf } from "../../config/config.js";
import { messageOf } from "../../domain/errors.js";
import { sendRequest } from "../../io/http.js";
import { destinationsOf } from "../../notify/destinations.js";
import { listUndelivered, undeliveredText } from "../../notify/outbox.js";
import { tryOut } from "../../notify/post.js";
import { openStore } from "../../store/open.js";
import type { Store } from "../../store/port.js";
import { about, type Diagnosis } from "./diagnosis.js";

const PROBE_KEY = "doctor/probe";

export async function checkStore(config: Config): Promise<Diagnosis> {
  const found = about("store");
  const kind = config.AGENT_REDIS_URL ? "Redis" : `SQLite in ${config.AGENT_STATE_DIR}`;
  let store: Store | undefined;
  try {
    store = await openStore(config, { warn() {} });
    await store.commit({ put: [{ key: PROBE_KEY, value: "" }] });
    await store.commit({ delete: [PROBE_KEY] });
    const warnings = await store.warnings();
    if (warnings.length > 0) return found("warning", `${kind} works, but can lose runs`, warnings.join(" "));
    return found("ok", `${kind} can be written`);
  } catch (error) {
    const cure = config.AGENT_REDIS_URL
      ? "Start Redis, or correct AGENT_REDIS_URL."
      : "Set AGENT_STATE_DIR to a folder that this user can write.";
    return found("failed", messageOf(error), cure);
  } finally {
    await store?.close();
  }
}

/** Asks each destination that can be asked without posting to it. */
export async function checkDestinations(config: Config): Promise<Diagnosis[]> {
  const checks = destinationsOf(config).map(async (destination) => {
    const found = await tryOut(destination);
    return found ? about(destination.name)(found.cure ? "failed" : "ok", found.detail, found.cure) : [];
  });
  return (await Promise.all(checks)).flat();
}

/** It posts nothing: it tells what the service's own tries have met. */
export async function checkDelivery(config: Config): Promise<Diagnosis[]> {
  const found = about("delivery");
  if (destinationsOf(config).length === 0 && !config.AGENT_SLACK_BOT_TOKEN) return [];
  const store = await openStore(config, { warn() {} });
  const undelivered = await listUndelivered(config, store).finally(() => store.close());
  if (undelivered.length === 0) return [found("ok", "no message has failed and is still waiting")];
  return undelivered.map((each) =>
    found(
      "failed",
      undeliveredText(each),
      `Mend the destination, or correct ${each.setting} and restart. What has waited is then sent.`,
    ),
  );
}

const TIMEOUT_MS = 5000;

interface Collector {
  url: string;
  /** An empty batch in its format; null for gRPC, which is only connected to. */
  emptyBatch: { type: string; body: string } | null;
}

function collectorOf(otel: Config["otel"], exporter: string): Collector {
  const read = (name: string) => otel[`OTEL_EXPORTER_${name}`]?.toString();
  if (exporter === "zipkin") {
    return {
      url: read("ZIPKIN_ENDPOINT") ?? "http://localhost:9411/api/v2/spans",
      emptyBatch: { type: "application/json", body: "[]" },
    };
  }
  const protocol = read("OTLP_TRACES_PROTOCOL") ?? read("OTLP_PROTOCOL");
  const [exact, base] = [read("OTLP_TRACES_ENDPOINT"), read("OTLP_ENDPOINT")];
  if (protocol === "grpc") {
    const address = exact ?? base ?? "localhost:4317";
    return { url: address.includes("://") ? address : `http://${address}`, emptyBatch: null };
  }
  return {
    url: exact ?? `${(base ?? "http://localhost:4318").replace(/\/+$/, "")}/v1/traces`,
    emptyBatch:
      protocol === "http/json"
        ? { type: "application/json", body: "{}" }
        : { type: "application/x-protobuf", body: "" },
  };
}

/** Gives the status with which it took an empty batch. */
async function sendEmptyBatch({ url, emptyBatch }: Collector): Promise<number> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  if (emptyBatch) {
    const headers = { "content-type": emptyBatch.type };
    const reply = await sendRequest({ method: "POST", url, headers, body: emptyBatch.body, signal });
    reply.body.destroy();
    return reply.status;
  }
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port || 4317), hostname.replace(/^\[|\]$/g, ""));
  await once(socket, "connect", { signal }).finally(() => socket.destroy());
  return 200;
}

export async function checkCollector({ otel }: Config): Promise<Diagnosis> {
  const found = about("collector");
  const exporter = exportersOf(otel, "TRACES").find((each) => each === "otlp" || each === "zipkin");
  if (!exporter) return found("skipped", "no traces are sent; set OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to send them");
  const collector = collectorOf(otel, exporter);
  const cure = `Start the collector, or correct ${exporter === "zipkin" ? "OTEL_EXPORTER_ZIPKIN_ENDPOINT" : "its OTEL_EXPORTER_OTLP_* endpoint (port 4318 for HTTP, 4317 for gRPC)"}.`;
  try {
    const { host } = new URL(collector.url);
    const status = await sendEmptyBatch(collector);
    if (status < 300) return found("ok", `${host} is listening`);
    // The probe sends none of the exporter's headers.
    const guarded = (status === 401 || status === 403) && Object.keys(otel).some((each) => each.endsWith("_HEADERS"));
    if (guarded) return found("ok", `${host} is listening; its credentials were not tried`);
    return found("failed", `${host} answered ${status}`, cure);
  } catch (error) {
    return found("failed", messageOf(error instanceof Error ? (error.cause ?? error) : error), cure);
  }
}
