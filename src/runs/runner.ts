import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { createRunActions } from "../actions/run-actions.js";
import { heartbeatMs } from "../config/config.js";
import { Unavailable } from "../domain/errors.js";
import type { RunId } from "../domain/ids.js";
import type { Incident } from "../domain/incident.js";
import { isFinished, type Run } from "../domain/run.js";
import { SECOND } from "../domain/time.js";
import { createMemory } from "../gather/memory.js";
import { EvidenceReader } from "../gather/reader.js";
import type { GraphFactory } from "../graph-deps.js";
import { repeat } from "../io/timing.js";
import { createModel } from "../models/model.js";
import { type AnswerQuestion, createDriver, type Drive } from "../runtime/drive.js";
import { openSources } from "../sources/open.js";
import type { Sources } from "../sources/ports.js";
import { withStore } from "../sources/stored.js";
import { FenceLost, StoreCheckpointer } from "../store/checkpointer.js";
import type { Batch, Store } from "../store/port.js";
import { storedMeanings } from "../store/records/meanings.js";
import type { StoredRun } from "../store/records/runs.js";
import { openOutsideTools } from "../tools/outside.js";
import { readTools } from "../tools/read-tools.js";
import { type Ask, createAsk } from "./ask.js";
import { attemptRun, type ProgressOptions } from "./attempt.js";
import { withdrawProposal } from "./decide.js";
import { discardUncited } from "./evidence.js";
import { beat, Lease } from "./lease.js";
import { createRunOutages } from "./outage.js";
import type { AppContext } from "./revise.js";

const RETRY_MS = 250;

/**
 * The store for work that is under way: it sits out an outage, for up to `retryForMs()`, where a request would be
 * refused. A model's answer or an action's result is then saved late rather than lost.
 */
export function retryingStore(store: Store, retryForMs: () => number): Store {
  async function persist<Result>(attempt: (isRetry: boolean) => Promise<Result>): Promise<Result> {
    const began = Date.now();
    for (let isRetry = false; ; isRetry = true) {
      try {
        return await attempt(isRetry);
      } catch (error) {
        if (!(error instanceof Unavailable) || Date.now() - began >= retryForMs()) throw error;
        await setTimeout(RETRY_MS);
      }
    }
  }

  /** A commit whose reply was lost may have been applied, and its repeat then fails on its own writes. */
  async function hasLanded({ put = [] }: Batch): Promise<boolean> {
    const rows = await store.getMany(put.map(({ key }) => key));
    return put.length > 0 && put.every(({ value }, index) => rows[index]?.value === value);
  }

  return {
    get: (key) => persist(() => store.get(key)),
    getMany: (keys) => persist(() => store.getMany(keys)),
    list: (range) => persist(() => store.list(range)),
    commit: (batch) => persist(async (isRetry) => (await store.commit(batch)) || (isRetry && hasLanded(batch))),
    confirm: (keys, deadline) => store.confirm(keys, deadline),
    warnings: () => store.warnings(),
    close: () => store.close(),
  };
}

/** A finished run's checkpoints outweigh it many times over. Retention removes any that this misses. */
export async function discardCheckpoints({ store }: AppContext, id: RunId): Promise<void> {
  await new StoreCheckpointer(store).deleteThread(id).catch((error) => {
    if (!(error instanceof Unavailable)) throw error;
  });
}

/** How long a run waits for the store in a process that has no worker, where a person is waiting too. */
const CALLER_RETRIES_FOR_MS = 30 * SECOND;

interface ExecuteOptions extends ProgressOptions {
  onClaim?: (lease: Lease) => void;
}

/** Carries out runs in this process, for a worker and for callers alike. */
export interface Runner {
  /** Claims a queued run and takes it as far as it goes. Null if another process got it, or took it away. */
  execute(stored: StoredRun, options: ExecuteOptions): Promise<Run | null>;
  /** How long runs under way wait for a store that is down; null restores the default. */
  retryStoreFor(ms: number | null): void;
  ask: Ask;
  /** For the rechecks after an action. Where the demo is shown, only its incidents can have one. */
  reader: EvidenceReader;
  closing: AbortSignal;
  /** Halts what is under way, and hands it back to the queue. */
  close(): Promise<void>;
}

/** `configured` holds the sources that are not the store. */
export async function createRunner(shared: AppContext, configured: Sources, graph: GraphFactory): Promise<Runner> {
  const { config, telemetry } = shared;
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  let retryForMs = CALLER_RETRIES_FOR_MS;
  const store = retryingStore(shared.store, () => (closing.signal.aborted ? 0 : retryForMs));
  const context = { ...shared, store, sources: withStore(configured, store, shared.config) };

  const leases = new Map<string, Lease>();
  const underWay = new Map<RunId, Promise<unknown>>();
  function leaseOf(runId: string): Lease {
    const lease = leases.get(runId);
    if (!lease) throw new FenceLost(runId);
    return lease;
  }

  const [model, servers] = [await createModel(config, telemetry), openOutsideTools(config)];
  const checkpointer = new StoreCheckpointer(store, (runId) => [leaseOf(runId).fence]);
  /** The graph, with all that it reads and may do taken from `sources`. */
  function graphOn(sources: Sources) {
    const estate = { ...context, sources };
    let answer: AnswerQuestion | undefined;
    const reader = new EvidenceReader(sources, config.AGENT_TOOL_TIMEOUT_S);
    const builder = graph({
      config,
      model,
      reader,
      tools: readTools(sources, config, reader),
      outside: servers,
      actions: createRunActions(estate, leaseOf),
      outages: createRunOutages(context, leaseOf),
      memory: createMemory(estate),
      meanings: storedMeanings(store, config.AGENT_MODEL),
      onQuestion(given) {
        answer = given;
      },
    });
    return { reader, answer, drive: createDriver(builder, checkpointer) };
  }

  const hasDemo = config.dataFolder === "demo";
  const own = graphOn(hasDemo ? await openSources({ ...config, dataFolder: "none" }, store) : context.sources);
  const demo = hasDemo ? graphOn(context.sources) : null;
  /** The demo shop knows nothing of a real incident, even on a service that it has too. */
  async function graphFor({ id, opened_at }: Incident) {
    const ofDemo = demo ? await configured.catalog.incidents() : [];
    return demo && ofDemo.some((one) => one.id === id && one.opened_at === opened_at) ? demo : own;
  }

  const drive: Drive = async (input, options) => (await graphFor(input.incident)).drive(input, options);
  const heartbeat = repeat(heartbeatMs(config), closing.signal, telemetry.log, () =>
    beat(shared.store, [...leases.values()]),
  );

  async function claimAndAttempt(stored: StoredRun, options: ExecuteOptions): Promise<Run | null> {
    const id = stored.record.run.run_id;
    const lease = await Lease.claim(context, stored);
    if (!lease) return null;
    leases.set(id, lease);
    if (closing.signal.aborted) lease.halt();
    options.onClaim?.(lease);
    const run = await attemptRun(context, drive, lease, options).finally(() => leases.delete(id));
    if (run && isFinished(run.status)) await Promise.all([discardCheckpoints(shared, id), discardUncited(shared, run)]);
    return run && ((await withdrawProposal(context, run)) ?? run);
  }

  return {
    async execute(stored, options) {
      const id = stored.record.run.run_id;
      // An attempt that has lost its lease may still be winding down, and must not write under the next one's.
      while (underWay.has(id)) await underWay.get(id);
      if (closing.signal.aborted) return null;
      const work = claimAndAttempt(stored, options).finally(() => underWay.delete(id));
      underWay.set(id, Promise.allSettled([work]));
      return work;
    },
    retryStoreFor(ms) {
      retryForMs = ms ?? CALLER_RETRIES_FOR_MS;
    },
    ask: createAsk(shared, graphFor, closing.signal),
    reader: (demo ?? own).reader,
    closing: closing.signal,
    async close() {
      closing.abort();
      for (const lease of leases.values()) lease.halt();
      await Promise.all([heartbeat, ...underWay.values()]);
      await servers.close();
    },
  };
}
