import { DAY, HOUR, MINUTE, SECOND } from "../../domain/time.js";
import type { Worker } from "../api.js";
import { enqueue } from "../backlog.js";
import type { RunContext } from "../context.js";
import { endStaleAlerts } from "../intake/staleness.js";
import { Consumer } from "./consumer.js";
import { reclaimAbandoned } from "./reclaim.js";
import { repeat } from "./repeat.js";
import type { Runner } from "./runner.js";
import { applyRetention, expireProposals, offerQueued } from "./sweeps.js";

/** A run whose job was lost is soon among the oldest, so the frequent sweep need not read the whole backlog. */
const OLDEST_FEW = 100;

/** Often enough to be on time to a tenth of `periodMs`, between once a second and once a minute. */
const intervalFor = (periodMs: number) => Math.min(MINUTE, Math.max(SECOND, periodMs / 10));

function startSweeps(context: RunContext, consumer: Consumer, signal: AbortSignal): Promise<unknown> {
  const { config, queue, telemetry } = context;
  const every = (ms: number, chore: () => Promise<void>) => repeat(ms, signal, telemetry.log, chore);
  const offer = (limit: number) => offerQueued(context, limit, consumer.unreadable);
  return Promise.all([
    every(MINUTE, () => offer(Number.POSITIVE_INFINITY)),
    every(SECOND, async () => offer((await queue.depth()) === 0 ? Number.POSITIVE_INFINITY : OLDEST_FEW)),
    every(SECOND, async () => enqueue(context, await reclaimAbandoned(context, signal))),
    every(SECOND, () => expireProposals(context, signal)),
    every(intervalFor(config.AGENT_ALERT_STALE_HOURS * HOUR), () => endStaleAlerts(context, signal)),
    every(intervalFor(config.AGENT_RETENTION_DAYS * DAY), () => applyRetention(context, signal)),
  ]);
}

export async function startWorker(context: RunContext, runner: Runner): Promise<Worker> {
  const { config, store, queue, telemetry, delivery } = context;
  for (const warning of await store.warnings().catch(() => [])) telemetry.log.warn(warning);

  const stopping = new AbortController();
  const consumer = new Consumer(context, runner);
  runner.setPatience(Number.POSITIVE_INFINITY);
  queue.consume(config.AGENT_CONCURRENCY, (id) => consumer.handle(id));
  const sweeps = startSweeps(context, consumer, stopping.signal);
  delivery.wake();
  // On SQLite, with no server beside it, nothing else would keep an idle worker's process from exiting.
  const keepAlive = setInterval(() => {}, HOUR);

  async function drain(): Promise<void> {
    stopping.abort();
    clearInterval(keepAlive);
    const deadline = setTimeout(() => {
      runner.setPatience(0);
      void consumer.stopEach((lease) => lease.halt());
    }, config.AGENT_DRAIN_TIMEOUT_S * SECOND);
    await Promise.all([consumer.stopEach((lease) => lease.control.requestDrain()), queue.stopConsuming(), sweeps]);
    clearTimeout(deadline);
    runner.setPatience(null);
    await delivery.stop();
  }

  let drained: Promise<void> | null = null;
  return { drain: () => (drained ??= drain()) };
}
