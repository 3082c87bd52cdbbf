import { z } from "zod";
import type { Config } from "../../../config/config.js";
import { fillTemplate } from "../../../config/query-template.js";
import { plural, quoted } from "../../../domain/text.js";
import { HOUR } from "../../../domain/time.js";
import { levelOfWord } from "../../logs/levels.js";
import type { LogLevel, LogSource } from "../../ports.js";
import { type Endpoint, endpoint } from "../endpoint.js";
import { giveEntries, type ReceivedLine } from "../entries.js";
import type { LiveSources } from "../index.js";
import { type ProbeResult, probe } from "../probe.js";
import { readReport } from "../read-report.js";
import { SourceError } from "../source-error.js";
import { targetOf } from "../target.js";
import { type LokiLine, NANOS_A_MILLISECOND, oldestFirst, pagesOf, readWindow, wholeWindow } from "./pages.js";

const MAX_LINES = { own: 40_000, other: 8000 };

const SERVICE_LABELS = ["service_name", "app", "container", "job"];
const DEFAULT_SELECTORS = SERVICE_LABELS.map(
  (label) => `{${label}=~"(.+/)?{service}",namespace=~"{namespace}|",cluster=~"{cluster}|"}`,
);

/**
 * The labels that tell one writer from another. Loki also makes labels of what varies by line, such as `detected_level`,
 * so its own streams would scatter the lines of a stack trace.
 */
const WRITER_LABELS = ["namespace", "pod", "container", "stream", "filename", "host", "instance", "k8s_pod_name"];

/** An OpenTelemetry record is a whole entry, and has its level in `severity_text` rather than in its line. */
function byWriter(lines: LokiLine[]) {
  const writers = new Map<string, { level: LogLevel | null; written: ReceivedLine[] }>();
  for (const { time, text, labels } of lines.sort(oldestFirst)) {
    const level = levelOfWord(labels.severity_text ?? "");
    const key = [level, ...WRITER_LABELS.map((label) => labels[label])].join("\0");
    const writer = writers.get(key) ?? { level, written: [] };
    writer.written.push({ time: Number(time / NANOS_A_MILLISECOND), text });
    writers.set(key, writer);
  }
  return writers.values();
}

function logSource(api: Endpoint, selectors: string[], timeZone: string): LogSource {
  return {
    kind: "loki",
    async read(request, onEntry) {
      const target = targetOf(request);
      if (!target.named) return null;
      const report = readReport("loki", request);
      const maxLines = target.own || !request.origin ? MAX_LINES.own : MAX_LINES.other;
      let lines: LokiLine[] | undefined = [];
      for (const selector of selectors) {
        const fetchPage = pagesOf(api, fillTemplate(selector, target), request.signal);
        lines = await report.attempt(() => readWindow(fetchPage, target.window, maxLines, report));
        if (lines?.length !== 0) break;
      }
      for (const { level, written } of byWriter(lines ?? [])) {
        await giveEntries(written, timeZone, (entry) => onEntry({ ...entry, level: level ?? entry.level }));
      }
      return report.state(lines?.length ?? 0, `no lines match ${quoted(target.service)}`);
    },
  };
}

const Labels = z.object({ status: z.literal("success"), data: z.array(z.string()).default([]) });

async function check(api: Endpoint, selector: string | undefined, signal: AbortSignal): Promise<ProbeResult> {
  const { data: labels } = await api("/loki/api/v1/labels", {}, Labels, signal);
  if (labels.length === 0) {
    const cure = "Check AGENT_LOKI_TENANT, and that logs are being sent to this Loki.";
    return { ok: false, detail: "it answers, but holds no recent logs", cure };
  }
  const cure = `Set AGENT_LOKI_SELECTOR to select one service's lines, like {app="{service}"}. Labels there: ${labels.slice(0, 20).map(quoted).join(", ")}.`;
  if (!selector && !SERVICE_LABELS.some((label) => labels.includes(label))) {
    return { ok: false, detail: `it has none of the labels ${SERVICE_LABELS.join(", ")}`, cure };
  }
  try {
    const query = fillTemplate(selector ?? '{app="{service}"}', { service: "example", namespace: null, cluster: null });
    await pagesOf(api, query, signal)(wholeWindow({ from: Date.now() - HOUR, to: Date.now() }));
  } catch (error) {
    if (!(error instanceof SourceError) || error.trouble !== "refused") throw error;
    return { ok: false, detail: error.message, cure };
  }
  return { ok: true, detail: `it has ${plural(labels.length, "label")}, and accepts the query` };
}

export function lokiSources(url: string, config: Config): Partial<LiveSources> {
  const { AGENT_LOKI_TOKEN: token, AGENT_LOKI_TENANT: tenant, AGENT_LOKI_SELECTOR: selector } = config;
  const api = endpoint({ product: "Loki", url, token, tenant, posts: false });
  const settings = {
    address: "AGENT_LOKI_URL",
    access: 'Set AGENT_LOKI_TOKEN, or user:password@ in the URL. If it says "no org id", set AGENT_LOKI_TENANT.',
  };
  return {
    logs: [logSource(api, selector ? [selector] : DEFAULT_SELECTORS, config.AGENT_LOG_TIMEZONE)],
    probes: [probe("loki", settings, (signal) => check(api, selector, signal))],
  };
}
