import { RunId } from "../../domain/ids.js";
import type { Expectation, Store } from "../port.js";
import { scan } from "../scan.js";
import type { Put } from "./batch.js";
import { lastPart, timeKey } from "./keys.js";

/**
 * A running run has two rows besides its record. The fence is written once, and exists for as long as one holder has the
 * run, so any commit can depend on it. The heartbeat is rewritten for as long as that holder lives.
 */

const HEARTBEATS = "heartbeat/";

export const fenceOf = (id: RunId, token: string): Expectation => ({ key: `lease/${id}/${token}`, version: 1 });

export const heartbeatRow = (id: RunId, time: string | number): Put => ({ key: HEARTBEATS + id, value: timeKey(time) });

export const leaseRows = (id: RunId, lease: { token: string; claimed_at: string }): Put[] => [
  { key: fenceOf(id, lease.token).key, value: "" },
  heartbeatRow(id, lease.claimed_at),
];

export interface Heartbeat {
  runId: RunId;
  /** As it was written; empty or odd text reads as long ago. */
  time: string;
  /** Holds until the next beat. */
  unchanged: Expectation;
}

export async function loadHeartbeats(store: Store, only?: RunId): Promise<Heartbeat[]> {
  const heartbeats: Heartbeat[] = [];
  for await (const { key, value, version } of scan(store, HEARTBEATS + (only ?? ""))) {
    const runId = RunId.safeParse(lastPart(key)).data;
    if (runId) heartbeats.push({ runId, time: value, unchanged: { key, version } });
  }
  return heartbeats;
}
