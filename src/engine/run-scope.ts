import type { Step } from "../domain/run.js";

export type Progress =
  /** A node began or ended. `steps` holds this delivery's steps so far. */
  { kind: "steps"; steps: Step[] } | { kind: "reading"; source: string; bytesRead: number; bytesInAll: number };
