import { detect } from "../detect/detect.js";
import { prepareEvidence } from "../detect/evidence.js";
import type { Observation, SourceState } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { MINUTE, type TimeWindow, timestampOrNull } from "../domain/time.js";
import { readEvidence } from "../gather/gather.js";
import type { EvidenceReader } from "../gather/reader.js";
import { trialIncident } from "../gather/survey.js";
import { describe } from "../report/anomalies.js";
import type { Sampled } from "../report/samples.js";
import type { ToolContext } from "../runtime/tool.js";
import { findService, type Moment } from "./arguments.js";

/** Whether services were failing or slow at the time of an alert, and since when. It blames nobody. */

interface Trouble {
  name: Slug;
  /** The strongest first. */
  signs: { began: number | null; observation: Observation & Sampled }[];
  states: SourceState[];
}

const MIN_STRENGTH = 0.25;
const MAX_SIGNS = 3;
/** What ended longer than this before the alert was another trouble. */
const LATELY = MINUTE;

export async function troubleOf(
  reader: EvidenceReader,
  { services, window }: { services: Service[]; window: TimeWindow },
  context: ToolContext,
): Promise<Trouble[]> {
  const readings = await readEvidence(reader, { services, window, afresh: false }, context);
  const incident = context.run?.incident ?? trialIncident(UNKNOWN_SERVICE, window.at);
  const { anomalies } = await detect(await prepareEvidence({ incident, window, readings }));
  const telling = anomalies
    .filter(({ shows, signal }) => shows !== null || signal === "silence")
    .filter(({ strength, ended }) => strength >= MIN_STRENGTH && (ended ?? window.at) >= window.at - LATELY)
    .sort((a, b) => b.strength - a.strength);
  return readings.map(({ service: { name }, states }) => ({
    name,
    signs: telling
      .filter(({ service }) => service === name)
      .slice(0, MAX_SIGNS)
      .map((anomaly) => {
        const { kind, text, sample } = describe(anomaly);
        // A sample tells of the time since the one before it.
        const { source, began, lag = 0 } = anomaly;
        return {
          began: began && (kind === "metric" ? began - lag : began),
          observation: { kind, source, time: timestampOrNull(began), text, sample },
        };
      }),
    states: states.filter((state) => !/(?:changes|rollouts)\//.test(state.name)),
  }));
}

/** When the alerting service's trouble began, or with no incident that of `otherwise`. Null if none shows. */
export async function onsetOf(reader: EvidenceReader, moment: Moment, otherwise: Slug | null, context: ToolContext) {
  const name = moment.alerting ?? otherwise;
  if (!name) return null;
  const service = (await findService(reader, name, moment, context)) ?? bareService(name);
  const [trouble] = await troubleOf(reader, { services: [service], window: moment.window }, context);
  const [strongest, ...others] = trouble?.signs.flatMap(({ began }) => began ?? []) ?? [];
  return strongest === undefined ? null : Math.min(strongest, ...others.filter((began) => began > strongest - LATELY));
}

/** Where "before" ends and "since" begins. With no onset, rules often wait this long before they fire. */
export const turningTime = async (reader: EvidenceReader, moment: Moment, service: Slug, context: ToolContext) =>
  (await onsetOf(reader, moment, service, context)) ?? moment.window.at - 5 * MINUTE;
