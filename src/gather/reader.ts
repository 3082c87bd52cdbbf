import type { Written } from "../detect/logs/passages.js";
import { isIncomplete, type SourceState } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import { type Slug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { MEGABYTE } from "../domain/sizes.js";
import type { TimeWindow } from "../domain/time.js";
import { Cluster } from "../estate/cluster/objects.js";
import type { ToolContext } from "../runtime/tool.js";
import type { RunScope } from "../runtime/typed-node.js";
import { redact } from "../safety/redact.js";
import type { LogSource, ReadingRun, ReadRequest, Source, Sourced, Sources, TraceReading } from "../sources/ports.js";
import { SharedReads } from "../sources/shared-reads.js";
import { bytesOfLines, bytesOfLogs, collectLogs, type LogRead } from "./log-reading.js";
import { type Matches, type Search, searchLines, searchLogs } from "./log-search.js";
import { Turns } from "./turns.js";

export interface Target {
  service: Service;
  window: TimeWindow;
  /** It must be read now, whatever this run or another has read before. */
  afresh?: boolean;
}

/** What the reader remembers of a run, for as long as that run lasts. */
interface RunReads {
  run: ReadingRun;
  /** A model often asks about the logs that code has just read, and must be told the same. */
  logs: Map<string, Promise<LogRead>>;
}

const SHARED_BYTES = { logs: 64 * MEGABYTE, traces: 64 * MEGABYTE };
/** The first logs that a run reads are the nearest, which a model will search. Each keeps its lines if they fit. */
const SEARCHABLE = { logs: 8, bytes: 4 * MEGABYTE };
/** A log takes many requests, or much work, and anything else one or two. Large files share one core. */
const AT_ONCE = { logs: 8, largeFiles: 2, items: 32 };
const LARGE_FILE_BYTES = MEGABYTE;

const redacted = (state: SourceState): SourceState =>
  state.detail ? { ...state, detail: redact(state.detail) } : state;

const hasFailed = ({ status }: SourceState) => status === "failed";
const never = () => new AbortController().signal;

/** Reads one service from all sources of a kind: each read in its turn, under the tool timeout, and once for a storm. */
export class EvidenceReader {
  readonly #largeFiles: Turns;
  readonly #turns = new WeakMap<object, Turns>();
  readonly #runs = new WeakMap<RunScope, RunReads>();
  readonly #logs = new SharedReads<LogRead & { readFor?: Slug }>(SHARED_BYTES.logs, ({ states, logs, lines }) =>
    states.some(hasFailed) ? null : bytesOfLogs(logs) + bytesOfLines(lines),
  );
  readonly #traces = new SharedReads<TraceReading>(SHARED_BYTES.traces, ({ state, items }) =>
    hasFailed(state) ? null : 250 * items.length,
  );

  constructor(
    readonly sources: Sources,
    readonly timeoutS: number,
  ) {
    this.#largeFiles = new Turns(AT_ONCE.largeFiles, timeoutS);
  }

  logs(target: Target, context: ToolContext): Promise<LogRead> {
    const request = this.#requestOf(target, context);
    const run = target.afresh ? null : this.#runOf(context);
    if (!run) return this.#freshLogs(request, 0);
    const key = `${target.service.name} ${target.window.at}`;
    const read = run.logs.get(key) ?? this.#sharedLogs(request, run.logs.size < SEARCHABLE.logs ? SEARCHABLE.bytes : 0);
    run.logs.set(key, read);
    return read;
  }

  /** In a run, the lines that were kept when the log was read answer most searches. */
  async search(target: Target, search: Search, context: ToolContext): Promise<Matches> {
    const kept = context.run && !target.afresh ? await this.logs(target, context) : null;
    if (kept && !kept.states.some(hasFailed)) {
      const lines = searchLines(kept.lines, search);
      if (kept.hasAllLines || lines.length === search.limit) return { states: kept.states, lines };
    }
    const { states, lines } = await searchLogs(this.#logsInTurn(), this.#requestOf(target, context), search);
    return { states: states.map(redacted), lines };
  }

  /** Hands over every entry, for a count that no digest holds. */
  async scan(target: Target, context: ToolContext, onEntry: (entry: Written) => void): Promise<SourceState[]> {
    const kept = context.run && !target.afresh ? await this.logs(target, context) : null;
    if (kept?.hasAllLines && !kept.states.some(hasFailed)) {
      for (const line of kept.lines) onEntry(line);
      return kept.states;
    }
    const request = this.#requestOf(target, context);
    const states = await Promise.all(this.#logsInTurn().map((source) => source.read(request, onEntry)));
    return states.filter((state) => state !== null).map(redacted);
  }

  /** The items of every source that covers the service. */
  async items<Item>(sources: Source<Item>[], target: Target, context: ToolContext) {
    const request = this.#requestOf(target, context);
    const answers = sources.map((source) => this.#inTurn(source, request, (timed) => source.read(timed)));
    const readings = (await Promise.all(answers)).filter((answer) => answer !== null);
    return {
      states: readings.map(({ state }) => state),
      items: readings.flatMap(({ state, items }) => items.map((item): Sourced<Item> => ({ source: state.name, item }))),
    };
  }

  /** The reads that are made once for all services. `focus` is the one whose traces matter most. */
  async tracesAndServices(window: TimeWindow, focus: Slug | null, context: ToolContext) {
    const request = this.#requestOf({ service: bareService(focus ?? UNKNOWN_SERVICE), window }, context);
    const traces = this.sources.traces
      .filter((source) => source.exists())
      .map((source) => {
        const read = (signal: AbortSignal) =>
          this.#inTurn(source, { ...request, signal }, (timed) => source.read(timed, focus));
        return source.keyOf ? this.#traces.get(source.keyOf(request), request, read) : read(request.signal);
      });
    const finds = this.sources.finders.map((finder) => this.#inTurn(finder, request, (timed) => finder.find(timed)));
    const [traced, found] = await Promise.all([Promise.all(traces), Promise.all(finds)]);
    return { traced, found: found.filter((answer) => answer !== null) };
  }

  /** The objects of every source of them, as one cluster. `home` is the namespace that stands in if none is named. */
  async cluster({ namespaces, ...target }: Omit<Target, "service"> & { namespaces: string[] }, context: ToolContext) {
    const request = this.#requestOf({ ...target, service: bareService(UNKNOWN_SERVICE) }, context);
    const { clusters } = this.sources;
    const home = clusters.find((source) => source.home)?.home;
    const wanted = namespaces.length === 0 && home ? [home] : namespaces;
    const answers = (clusters.some((source) => source.exists()) ? clusters : []).map((source) =>
      this.#inTurn(source, request, (timed) => source.read(timed, wanted)),
    );
    const read = (await Promise.all(answers)).filter((answer) => answer !== null);
    const [only, another] = read;
    return {
      cluster: only && !another ? only.cluster : read.reduce((all, { cluster }) => all.join(cluster), new Cluster()),
      states: read.map(({ state }) => state),
      source: read.findLast(({ cluster }) => cluster.all("Pod").length > 0)?.state.name ?? only?.state.name ?? "",
      home,
    };
  }

  async #inTurn<Answer extends { state: SourceState } | null>(
    source: object,
    request: ReadRequest,
    read: (timed: ReadRequest) => Promise<Answer>,
  ): Promise<Answer> {
    const turns = this.#turnsOf(source, AT_ONCE.items);
    const answer = await turns.take(
      request.signal,
      (signal) => read({ ...request, signal }),
      (answer) => answer?.state,
    );
    return answer && { ...answer, state: redacted(answer.state) };
  }

  #runOf({ run }: ToolContext): RunReads | null {
    if (!run) return null;
    const reads = this.#runs.get(run.scope) ?? {
      run: { service: run.incident.service, began: Date.now() },
      logs: new Map(),
    };
    this.#runs.set(run.scope, reads);
    return reads;
  }

  /** Its signal fires only when the run is stopped. The deadline is added when the read's turn comes. */
  #requestOf({ service, window, afresh }: Target, context: ToolContext): ReadRequest {
    const { run, signal = never() } = context;
    const onProgress = (bytesRead: number, bytesInAll: number) =>
      run?.scope.onProgress({ kind: "reading", source: `logs/${service.name}`, bytesRead, bytesInAll });
    const request = { service, window, origin: run?.origin ?? null, signal, onProgress };
    return afresh ? request : { ...request, run: this.#runOf(context)?.run };
  }

  #turnsOf(source: object, atOnce: number): Turns {
    const turns = this.#turns.get(source) ?? new Turns(atOnce, this.timeoutS);
    this.#turns.set(source, turns);
    return turns;
  }

  async #sharedLogs(request: ReadRequest, roomForLines: number): Promise<LogRead> {
    const { service, run } = request;
    const keys = this.sources.logs.map((source) => source.keyOf?.(request));
    if (keys.includes(undefined)) return this.#freshLogs(request, roomForLines);
    const read = async (signal: AbortSignal) => ({
      ...(await this.#freshLogs({ ...request, signal }, roomForLines)),
      readFor: run?.service,
    });
    const shared = await this.#logs.get([service.name, ...keys].join("\n"), request, read);
    // A live source gives more of a busy log to the run that is about its service.
    const isThinned = shared.readFor !== service.name && shared.states.some(isIncomplete);
    const mayGetMore = run?.service === service.name && this.sources.logs.some((source) => !source.bytesOf);
    return isThinned && mayGetMore ? read(request.signal) : shared;
  }

  async #freshLogs(request: ReadRequest, roomForLines: number): Promise<LogRead> {
    const read = await collectLogs({ logs: this.#logsInTurn() }, request, roomForLines);
    return { ...read, states: read.states.map(redacted) };
  }

  #logsInTurn(): LogSource[] {
    return this.sources.logs.map((source) => ({
      kind: source.kind,
      read: (request, onEntry) => {
        const isLarge = (source.bytesOf?.(request.service.name) ?? 0) >= LARGE_FILE_BYTES;
        return (isLarge ? this.#largeFiles : this.#turnsOf(source, AT_ONCE.logs)).take(
          request.signal,
          (signal) => source.read({ ...request, signal }, onEntry),
          (state) => state,
        );
      },
    }));
  }
}
