import type { Config } from "./config/config.js";
import { HOUR, SECOND } from "./domain/time.js";
import type { GraphFactory } from "./graph-deps.js";
import { followUpAll } from "./incidents/follow-up.js";
import { createIncidents, type Incidents } from "./incidents/incidents.js";
import { endStaleAlerts } from "./incidents/intake.js";
import { keepLooking } from "./incidents/keep-looking.js";
import { createOutages, type Outages, outageChores } from "./incidents/outages.js";
import { createOverview, type Overview } from "./incidents/overview.js";
import { reviewProposals } from "./incidents/proposals.js";
import { createNotifier } from "./notify/sender.js";
import { createRunner } from "./runs/runner.js";
import { createRuns, type Runs } from "./runs/runs.js";
import { takeDueRechecks } from "./runs/verify.js";
import { startWorker, type Worker } from "./runs/worker.js";
import { openSources } from "./sources/open.js";
import type { Sources } from "./sources/ports.js";
import { withStore } from "./sources/stored.js";
import { claimFormat, openQueue, openStore } from "./store/open.js";
import { writeCheck } from "./store/probe.js";
import { type Contexts, storedContexts } from "./store/records/contexts.js";
import { type Sessions, storedSessions } from "./store/records/sessions.js";
import { type LogDestination, startTelemetry, type Telemetry } from "./telemetry/telemetry.js";

export interface AppOptions {
  config: Config;
  graph: GraphFactory;
  /** Where log lines go; standard error by default. */
  logDestination?: LogDestination;
}

export interface App {
  config: Config;
  telemetry: Telemetry;
  sources: Sources;
  runs: Runs;
  incidents: Incidents;
  outages: Outages;
  overview: Overview;
  contexts: Contexts;
  sessions: Sessions;
  /** Starts taking queued runs, picking up unfinished ones, delivering reports and tidying the store. */
  startWorker(): Promise<Worker>;
  /** Starts taking the Slack app's clicks and mentions, if it has a token for that. Gives the way to stop. */
  listenToSlack(): Promise<() => Promise<void>>;
  /** Throws `Unavailable` unless the store answers and takes a write. */
  checkReady(): Promise<void>;
  /** Drains the worker if there is one, hands back runs under way, and lets go of everything. */
  close(): Promise<void>;
}

/** Builds everything from one `Config`. If any part cannot be built, those before it are closed again. */
export async function createApp({ config, graph, logDestination }: AppOptions): Promise<App> {
  const closers: (() => void | Promise<void>)[] = [];
  async function close(): Promise<void> {
    for (let next = closers.pop(); next; next = closers.pop()) await next();
  }

  try {
    const telemetry = startTelemetry(config, logDestination);
    closers.push(() => telemetry.shutdown());
    const configured = await openSources(config, null);
    const store = await openStore(config, telemetry.log);
    closers.push(() => store.close());
    await claimFormat(store);
    const queue = await openQueue(config, telemetry.log);
    closers.push(
      () => queue.close(),
      telemetry.watchQueue(() => queue.depth()),
    );

    const notifier = createNotifier({ config, store, telemetry });
    closers.push(() => notifier.stop());

    const sources = withStore(configured, store, config);
    const context = { config, store, queue, sources, telemetry, notifier };
    const runner = await createRunner(context, configured, graph);
    closers.push(() => runner.close());

    const checkWritable = writeCheck(store);

    const operations = {
      runs: createRuns(context, runner),
      incidents: createIncidents(context),
      outages: createOutages(context),
    };

    /** Runs `work` until the app closes, or until the function that this gives is called. */
    function background(work: (stopped: AbortSignal) => Promise<void>): () => Promise<void> {
      const stopping = new AbortController();
      const running = work(stopping.signal);
      const stop = () => {
        stopping.abort();
        return running;
      };
      closers.push(stop);
      return stop;
    }

    return {
      config,
      telemetry,
      sources,
      ...operations,
      overview: createOverview(context),
      contexts: storedContexts(store),
      sessions: storedSessions(store),
      async listenToSlack() {
        const token = config.AGENT_SLACK_APP_TOKEN?.reveal();
        const slack = token && (await import("./slack/socket.js"));
        return background(async (stopped) =>
          slack ? slack.listenToSlack({ context, ...operations }, token, stopped) : undefined,
        );
      },
      async startWorker() {
        const slack = config.AGENT_SLACK_BOT_TOKEN && (await import("./slack/sender.js"));
        if (slack) background((stopped) => slack.keepSlackTrue(context, stopped));
        const worker = await startWorker(context, runner, [
          { periodMs: config.AGENT_ALERT_STALE_HOURS * HOUR, run: (signal) => endStaleAlerts(context, signal) },
          { periodMs: SECOND, run: (signal) => takeDueRechecks({ ...context, reader: runner.reader }, signal) },
          { periodMs: SECOND, run: (signal) => followUpAll(context, signal) },
          { periodMs: SECOND, run: () => reviewProposals(context) },
          { periodMs: SECOND, run: (signal) => keepLooking(context, signal) },
          ...outageChores(context),
        ]);
        closers.push(() => worker.drain());
        return worker;
      },
      async checkReady() {
        await Promise.all([checkWritable(), queue.depth()]);
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
