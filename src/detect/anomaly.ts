import type { Slug } from "../domain/ids.js";
import type { Mechanism } from "../domain/mechanisms.js";

/** Something in a source that is not as it was. It blames nobody, and holds no words of ours. Each detector adds what it saw. */
export interface Deviation {
  /** The name under which a run shows it. A fault is remembered by this and by `topic`, so neither may change. */
  signal: string;
  /** What it is about. Of those on one topic, such as the percentiles of a latency, a reader is shown one. */
  topic: string;
  /** The service in which it showed, and the source that showed it. */
  service: Slug;
  source: string;
  /** The way of failing that it looks like. */
  mechanism: Mechanism;
  /** What the service's callers would notice of it. */
  shows: "failure" | "slowness" | null;
  /** From 0 to 1: how large it is, and how surely more than noise. */
  strength: number;
  /** `began` is null for what has no time, and `ended` while it goes on. */
  began: number | null;
  ended: number | null;
  /** How long after the fact its source may show it, as a coarse sample does. */
  lag?: number;
  /** It was so before the data begin. It may be an old fault, or a state that the service lives with. */
  isStanding?: boolean;
  /** The one replica that shows it, while others are at work and do not. */
  instance?: string | undefined;
  /** Several replicas show it, or all that are at work. */
  isOnSeveral?: boolean;
}
