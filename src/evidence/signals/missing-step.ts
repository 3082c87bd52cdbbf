import type { Slug } from "../../domain/ids.js";
import { SECOND } from "../../domain/time.js";
import { quotation } from "../activity/quote.js";
import type { Step } from "../activity/requests.js";
import type { PatternStats } from "../logs/digest.js";
import { severityOf } from "../logs/severity.js";
import type { Scene } from "../scene.js";
import { groupBy, highest, ramp } from "../statistics.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";
import { logClue } from "./log-clue.js";

/** A request that wrote a line, and the lines that came straight after it. */
interface Visit {
  step: Step;
  next: Map<PatternStats, Slug>;
}

function visitsOf(request: Step[]): Visit[] {
  const visits = new Map<PatternStats, Visit>();
  for (const [index, step] of request.entries()) {
    const visit = visits.get(step.row) ?? { step, next: new Map() };
    const following = request[index + 1];
    if (following) visit.next.set(following.row, following.service);
    visits.set(step.row, visit);
  }
  return [...visits.values()];
}

/** The lines that followed one line in nearly every request up to a moment, and in none since. */
function lossesAfter(visits: Visit[]) {
  const followers = new Map<PatternStats, { service: Slug; count: number; before: number }>();
  for (const [index, { next }] of visits.entries()) {
    for (const [row, service] of next) {
      followers.set(row, { service, count: (followers.get(row)?.count ?? 0) + 1, before: index + 1 });
    }
  }
  const end = visits.at(-1)?.step.time ?? 0;
  return [...followers].flatMap(([missing, { service, count, before }]) => {
    const step = visits[before]?.step;
    if (!step || severityOf(missing.level, missing.pattern) !== "routine") return [];
    const since = visits.length - before;
    // The last few requests of a log may simply be unfinished.
    const lasting = ramp(end - step.time, 10 * SECOND, 30 * SECOND);
    const certainty = ramp(count / before, 0.6, 0.9) * ramp(Math.min(count, since), 1, 5) * lasting;
    // Between two services, the fault may as well be the first one's.
    const weight = certainty * (service === step.service ? 1.5 : 0.75);
    return weight > 0 ? { service, step, missing, count, before, since, weight } : [];
  });
}

/** Within a request, a line that always followed another has gone missing: the code takes another path now. */
export function missingStep({ requests, logs }: Scene): Clue[] {
  const visits = requests.flatMap(visitsOf).sort((a, b) => a.step.time - b.step.time);
  const losses = [...groupBy(visits, ({ step }) => step.row).values()].flatMap(lossesAfter);
  return [...groupBy(losses, ({ service }) => service)].flatMap(([service, own]) => {
    const log = logs.get(service);
    const loss = highest(own, ({ weight }) => weight);
    if (!loss || !log?.whole) return [];
    const { step, missing, count, before, since, weight } = loss;
    const line = quotation(missing.sample, 80);
    const other = `${step.service === service ? "" : `${step.service}'s `}${quotation(step.row.sample, 70)}`;
    const habit = missing === step.row ? "came twice running" : `followed ${other}`;
    return logClue(log, missing, {
      signal: "missing-step",
      weight,
      contagious: true,
      time: step.time,
      text: `${service}: ${line} ${habit} in ${count} of ${before} requests, but in none of ${since} since ${clock(step.time)}`,
      summary: `its requests began to skip a step, ${line}`,
    });
  });
}
