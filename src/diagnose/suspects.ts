import { publicHostIn } from "../detect/callee.js";
import type { Anomaly, Scene } from "../detect/detect.js";
import type { MetricAnomaly } from "../detect/metrics.js";
import type { TraceAnomaly } from "../detect/traces.js";
import { mechanismNamed } from "../domain/mechanisms.js";
import { outsideEntity } from "../estate/estate.js";
import { type Blame, blameOf, scaled } from "./blame.js";
import { blameProblem, byCluster } from "./cluster.js";
import { blameErrors } from "./errors.js";
import { PARAMETERS as P } from "./parameters.js";
import { blameSilence, blameWorkers } from "./silence.js";

/** Whom each anomaly counts against on its face, before time and the calls are allowed for. */

/** A measure of outbound calls counts against the callee. Queues and pools fill up behind any slow dependency. */
function blameShift(anomaly: MetricAnomaly & { type: "shift" }, { estate }: Scene): Blame {
  const { shift, callee, isAtLimit, shows } = anomaly;
  // Less gets done everywhere when anything fails.
  if (shift.kind === "traffic" || (shift.kind === "other" && shift.form === "rate" && shift.direction === "fell"))
    return blameOf(anomaly, "aside");
  if (shift.kind === "other") return blameOf(anomaly, "hint");
  // Its peers make the same calls, and theirs go well.
  if (anomaly.instance && (callee || shift.scope === "outbound")) return blameOf(anomaly, "indirect");
  if (callee) return blameOf(anomaly, "direct", 1, { service: callee });
  const host = shift.scope === "outbound" && shows ? publicHostIn(shift.commonName) : null;
  if (host)
    return blameOf(anomaly, "direct", 1, {
      signal: "likely-callee",
      entity: outsideEntity(host),
      caught: "seldom",
      explains: true,
    });
  if (shift.scope !== "outbound" || !shows || isAtLimit)
    return blameOf(anomaly, shift.kind === "saturation" ? "indirect" : "direct", 1, {
      explains: isAtLimit || (shift.of === "locks" && shift.usual === 0),
    });
  // Even a lone dependency is a guess, since catalogs leave out databases and the like.
  const [lone, another] = estate.callees(anomaly.service);
  return lone && !another ? blameOf(anomaly, "hint", 1, { service: lone }) : blameOf(anomaly, "hint", P.unlikely);
}

/** A span that failed with nothing failing below it is the service's own, unless it is a call. */
function blameSpans(anomaly: TraceAnomaly & { type: "failed-spans" }): Blame {
  const { side } = anomaly.mechanism;
  const { callee, servedMs, durationMs } = anomaly.example;
  const suffering = { mechanism: mechanismNamed("failed-calls") };
  if (!callee) return side === "callee" ? blameOf(anomaly, "symptom", 1, suffering) : blameOf(anomaly, "direct");
  if (servedMs !== null && servedMs >= durationMs)
    return blameOf(anomaly, "indirect", 1, { service: callee, mechanism: mechanismNamed("timeout") });
  if (side === "callee") return blameOf(anomaly, "direct", 1, { service: callee });
  if (side === "request") return blameOf(anomaly, "indirect");
  // The callee saw nothing wrong, or nothing says whose fault it is. Either end could be at fault.
  return servedMs === null
    ? blameOf(anomaly, "symptom", 1, { service: callee, mechanism: mechanismNamed("failing-calls") })
    : blameOf(anomaly, "hint", 1, suffering);
}

/** A slow link could be the fault of either end, so it counts against the one whose other links are slow too. */
function blameLink(anomaly: TraceAnomaly & { type: "slow-link" }): Blame[] {
  const { shares, callee, answers } = anomaly;
  const most = Math.max(...shares.values());
  return [...shares].map(([service, share]) => {
    const as = service === callee && !answers ? { mechanism: mechanismNamed("slow") } : {};
    return blameOf(anomaly, "direct", Math.min(1 / anomaly.strength, share) * (share / most) ** 2, { service, ...as });
  });
}

function blameFor(anomaly: Anomaly, scene: Scene): Blame | Blame[] {
  switch (anomaly.type) {
    case "error":
    case "change":
      return [];
    case "shift":
      return [blameShift(anomaly, scene), ...blameWorkers(anomaly, scene)];
    case "failed-spans":
      return blameSpans(anomaly);
    case "slow-link":
      return blameLink(anomaly);
    case "log-ends":
    case "work-ends":
      return blameSilence(anomaly, scene);
    case "process":
      return blameOf(anomaly, "direct");
    case "cluster":
      return blameProblem(anomaly);
    case "missing-step":
    case "empty-log":
    case "metrics-end":
      return blameOf(anomaly, "indirect");
    case "marked":
      return blameOf(anomaly, "symptom");
    case "pinned":
      return blameOf(anomaly, "hint", 1, { explains: true });
  }
}

/** A caller that is cut off from a sound service also measures its calls to it as slow or failing. */
function withoutCutOffCalls(blames: Blame[]): Blame[] {
  const links = new Set(
    blames.flatMap(({ service, inference, weight }) =>
      inference?.by === "health" && weight >= P.thin ? `${service} ${inference.callee}` : [],
    ),
  );
  return blames.map((blame) =>
    blame.anomaly.type !== "error" && links.has(`${blame.anomaly.service} ${blame.service}`)
      ? scaled(blame, P.explained)
      : blame,
  );
}

/** Changes are left for later, since what they weigh depends on the rest. */
export function firstBlames(scene: Scene): Blame[] {
  const all = [...blameErrors(scene), ...scene.anomalies.flatMap((anomaly) => blameFor(anomaly, scene))];
  return byCluster(withoutCutOffCalls(all), scene).filter(
    ({ weight, service }) => weight > 0 && scene.estate.services.has(service),
  );
}
