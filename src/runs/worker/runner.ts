import { setMaxListeners } from "node:events";
import type { RunId } from "../../domain/ids.js";
import { isFinished, type Run } from "../../domain/run.js";
import { SECOND } from "../../domain/time.js";
import { createDriver } from "../../engine/drive.js";
import type { Sources } from "../../sources/ports.js";
import { withStore } from "../../sources/stored/index.js";
import { FenceLost, StoreCheckpointer } from "../../store/checkpointer.js";
import type { StoredRun } from "../../store/records/runs.js";
import { createGraphDeps, type GraphFactory } from "../../tools/graph-deps.js";
import type { InProcess } from "../api.js";
import { createActionDesk } from "../approval/desk.js";
import type { RunContext } from "../context.js";
import { discardCheckpoints } from "./checkpoints.js";
import { deliver } from "./deliver.js";
import { beat, HEARTBEAT_MS } from "./heartbeat.js";
import { Lease } from "./lease.js";
import { createRunMetrics } from "./metrics.js";
import { patientStore } from "./patient-store.js";
import { repeat } from "./repeat.js";

/** How long a run waits for the store in a process that has no worker, where a person is waiting too. */
const CALLER_PATIENCE_MS = 30 * SECOND;

interface CarryOutOptions extends InProcess {
  onClaim?: (lease: Lease) => void;
}

/** Carries out runs in this process, for a worker and for callers alike. */
export interface Runner {
  /** Claims a queued run and takes it as far as it goes. Null if another process got it, or took it away. */
  carryOut(stored: StoredRun, options: CarryOutOptions): Promise<Run | null>;
  /** How long runs under way wait for a store that is down; null restores the default. */
  setPatience(ms: number | null): void;
  closing: AbortSignal;
  /** Halts what is under way, and hands it back to the queue. */
  close(): Promise<void>;
}

/** `outside` holds the sources that are not the store. */
export async function createRunner(shared: RunContext, outside: Sources, graph: GraphFactory): Promise<Runner> {
  const { config, telemetry } = shared;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  let patienceMs = CALLER_PATIENCE_MS;
  const store = patientStore(shared.store, () => (closing.signal.aborted ? 0 : patienceMs));
  const context = { ...shared, store, sources: withStore(outside, store) };

  const leases = new Map<string, Lease>();
  const underWay = new Map<RunId, Promise<unknown>>();
  function leaseOf(runId: string): Lease {
    const lease = leases.get(runId);
    if (!lease) throw new FenceLost(runId);
    return lease;
  }

  const actions = createActionDesk(context, leaseOf);
  const deps = await createGraphDeps({ config, sources: context.sources, actions, telemetry });
  const drive = createDriver(graph(deps), new StoreCheckpointer(store, (runId) => [leaseOf(runId).fence]));
  const machinery = { context, drive, metrics: createRunMetrics(shared) };
  const heartbeat = repeat(HEARTBEAT_MS, closing.signal, telemetry.log, () => beat(shared.store, [...leases.values()]));

  async function claimAndDeliver(stored: StoredRun, options: CarryOutOptions): Promise<Run | null> {
    const id = stored.record.run.run_id;
    const lease = await Lease.claim(context, stored);
    if (!lease) return null;
    leases.set(id, lease);
    if (closing.signal.aborted) lease.halt();
    options.onClaim?.(lease);
    const run = await deliver(machinery, lease, options).finally(() => leases.delete(id));
    if (run && isFinished(run.status)) await discardCheckpoints(shared, id);
    return run;
  }

  return {
    async carryOut(stored, options) {
      const id = stored.record.run.run_id;
      // A delivery that has lost its lease may still be winding down, and must not write under the next one's.
      while (underWay.has(id)) await underWay.get(id);
      if (closing.signal.aborted) return null;
      const work = claimAndDeliver(stored, options).finally(() => underWay.delete(id));
      underWay.set(id, Promise.allSettled([work]));
      return work;
    },
    setPatience(ms) {
      patienceMs = ms ?? CALLER_PATIENCE_MS;
    },
    closing: closing.signal,
    async close() {
      closing.abort();
      for (const lease of leases.values()) lease.halt();
      await Promise.all([heartbeat, ...underWay.values()]);
      machinery.metrics.close();
    },
  };
}
