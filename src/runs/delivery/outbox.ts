import { z } from "zod";
import type { Config } from "../../config/config.js";
import { Run, type RunStatus } from "../../domain/run.js";
import { recordCodec } from "../../store/codec.js";
import { type Destination, destinationsOf } from "./destinations.js";

const ANNOUNCED: RunStatus[] = ["awaiting_approval", "done", "failed"];

/** One message that is still to be sent. Times are epoch milliseconds. */
const Letter = z.strictObject({ run: Run, queued_at: z.int(), failures: z.int(), not_before: z.int() });
export type Letter = z.infer<typeof Letter>;

export const letterCodec = recordCodec("outbox message", Letter);

export const outboxPrefix = (destination: Destination): string => `outbox/${destination.name}/`;

/** The rows to add to the very commit that moves `run` to awaiting_approval, done or failed; none for another status. */
export function outboxRows(config: Config, run: Run): { key: string; value: string }[] {
  const destinations = destinationsOf(config);
  if (destinations.length === 0 || !ANNOUNCED.includes(run.status)) return [];
  const value = letterCodec.encode({ run, queued_at: Date.now(), failures: 0, not_before: 0 });
  // Keys sort by the run's age, and then in the order of its life.
  const name = `${run.run_id}/${ANNOUNCED.indexOf(run.status)}-${run.status}`;
  return destinations.map((destination) => ({ key: outboxPrefix(destination) + name, value }));
}
