import { trace } from "@opentelemetry/api";
import { NodeSDK, tracing } from "@opentelemetry/sdk-node";
import { expect, onTestFinished, test } from "vitest";
import { triageShop } from "../support/small-shop.js";

test("a program's own SDK gets the run's spans, and still works once the app is closed", async () => {
  const exporter = new tracing.InMemorySpanExporter();
  const spanProcessors = [new tracing.SimpleSpanProcessor(exporter)];
  const sdk = new NodeSDK({ spanProcessors, metricReaders: [], logRecordProcessors: [], autoDetectResources: false });
  sdk.start();
  onTestFinished(() => sdk.shutdown());

  await triageShop();
  trace.getTracer("program").startSpan("afterwards").end();
  expect(exporter.getFinishedSpans().map((span) => span.name)).toEqual(
    expect.arrayContaining(["triage.run", "afterwards"]),
  );
});
