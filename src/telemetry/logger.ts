import { isSpanContextValid, trace } from "@opentelemetry/api";
import pino, { type Logger } from "pino";
import type { Config } from "../config/config.js";

export type { Logger };

export interface LogDestination {
  write(line: string): void;
}

function traceFields() {
  const span = trace.getActiveSpan()?.spanContext();
  return span && isSpanContextValid(span) ? { trace_id: span.traceId, span_id: span.spanId } : {};
}

/** JSON lines, each with the id of the trace that it was written in. */
export const createLogger = (config: Config, destination: LogDestination = process.stderr): Logger =>
  pino(
    {
      level: config.AGENT_LOG_LEVEL,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      mixin: traceFields,
    },
    destination,
  );
