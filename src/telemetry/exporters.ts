import type { Config } from "../config/config.js";

/** The SDK would send to localhost by default; here a signal is sent only when a variable asks for it. */
export function exportersOf(otel: Config["otel"], signal: "TRACES" | "METRICS"): string[] {
  const named = otel[`OTEL_${signal}_EXPORTER`]?.toString().split(",");
  const endpoint = otel[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ?? otel.OTEL_EXPORTER_OTLP_ENDPOINT;
  const implied = signal === "TRACES" && otel.OTEL_EXPORTER_ZIPKIN_ENDPOINT ? ["zipkin"] : [];
  return (named ?? (endpoint ? ["otlp"] : implied)).map((name) => name.trim()).filter((name) => name !== "none");
}
