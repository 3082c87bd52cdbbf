import type { DeclaredAction } from "../domain/action.js";
import type { SourceState } from "../domain/assessment.js";
import type { Change, Runbook, Service, Workload } from "../domain/catalog.js";
import type { IncidentId, Slug } from "../domain/ids.js";
import type { Incident, IncidentStatus, Origin } from "../domain/incident.js";
import type { TimeWindow } from "../domain/time.js";
import type { Cluster } from "../estate/cluster/objects.js";

export type { Workload };

/** The run that a read is for: one object for all of its reads. */
export interface ReadingRun {
  /** The service that its incident is about. */
  service: Slug;
  /** When it began to read. Live sources are read up to then, so that no service seems to go on longer than another. */
  began: number;
}

export interface ReadRequest {
  service: Service;
  window: TimeWindow;
  /** Where the incident was raised. Its namespace and cluster hold for every service, the rest for its own workload. */
  origin: Origin | null;
  /** Fires at the tool timeout. A source then stops, and gives what it has as `truncated` or `failed`. */
  signal: AbortSignal;
  onProgress?: (bytesRead: number, bytesInAll: number) => void;
  /** Set if the answer may be one that was read for another run of the same storm. */
  run?: ReadingRun | undefined;
}

export type LogLevel = "trace" | "debug" | "info" | "warn" | "error" | "fatal";

export interface LogEntry {
  /** Its first line in the file, from 1; 0 where that is not known, as after a seek. */
  line: number;
  /** Epoch milliseconds. */
  time: number | null;
  level: LogLevel | null;
  /** What the statement wrote, on one line: no header, and a structured entry's error appended. */
  message: string;
  /** Shared by entries whose messages differ only in words with digits, to keep their pattern. Unset it when changing `message`. */
  alike?: { pattern?: string };
  /** The whole entry as it was written, stack trace included, without colour codes or a container's envelope. */
  raw: string;
  /** The file or the query in which a person can find it again. */
  place?: string;
  /** The replica that wrote it, where the source tells them apart. */
  instance?: string;
  /** The node that this replica runs on, where the source says. */
  node?: string;
}

/** What a metric measures, which decides the direction that is bad and whether it spreads to callers. */
export type MetricKind =
  | "latency"
  | "errors"
  | "availability"
  | "up"
  | "restarts"
  | "cpu"
  | "memory"
  | "disk"
  | "saturation"
  | "headroom"
  | "traffic"
  | "other";

/** What a series measures. Its source says so, and nobody guesses it back from the series' name. */
export interface Measure {
  kind: MetricKind;
  /** `host`: of the machine, which others share. `outbound`: of the calls that the service makes. */
  scope: "own" | "host" | "outbound";
  /** What is counted or used up, where the kind leaves that open. */
  of: "requests" | "queue" | "connections" | "locks" | "memory" | "disk" | "throttling" | null;
  /** What the percentiles and the average of one measure have in common. */
  family: string;
  /** A `count` is of events, in each interval or as a running total. A `rate` is of events a second. */
  form: "level" | "share" | "count" | "rate";
  /** The value at which nothing is left, if that is known. */
  limit: number | null;
  /** Those in one unit of a time, if that is known. */
  milliseconds: number | null;
}

export interface MetricSeries extends Series {
  measure: Measure;
  /** Its name without the replica and the node, which its peers' series share. */
  commonName: string;
  /** The replica that it is of, and that replica's node, where its labels say. */
  instance?: string;
  node?: string;
  /** The service from whose log it was worked out. No source holds such a series, so its values cannot be quoted. */
  loggedBy?: Slug;
}

export interface Series {
  name: string;
  /** Epoch milliseconds, ascending. Gaps are left out, so every value is finite. */
  times: number[];
  values: number[];
  /** The file or the query that gave it. */
  place?: string;
}

export interface Reading<Item> {
  state: SourceState;
  items: Item[];
}

/** A read gives null when the source does not cover the service. Trouble with the source is a state, never a throw. */
export interface Source<Item> {
  read(request: ReadRequest): Promise<Reading<Item> | null>;
  /** The services of which it may hold items in the window, known or not, where it can list them. */
  services?(window: TimeWindow): Promise<Slug[]>;
}

/** As `Source`, but streamed: each file or stream oldest first. Entries with no time are given too. */
export interface LogSource {
  /** The first part of its states' names, such as `logs`. */
  kind: string;
  read(request: ReadRequest, onEntry: (entry: LogEntry) => void): Promise<SourceState | null>;
  /** All that decides what a read gives, but for its service and window. Without it, no two runs share a read. */
  keyOf?(request: ReadRequest): string;
  /** About how much text a service's files hold. Only the data folder's source has it. */
  bytesOf?(service: Slug): number;
}

export interface SeenService extends Workload {
  calls: Workload[];
  /** Such as `postgres`, where the source shows it. */
  kind: string | null;
}

/** A read that is made once for all services. */
export type EstateRequest = Omit<ReadRequest, "service" | "onProgress">;

/** Learns which services there are and whom they call. Trouble with the source is a state, never a throw. */
export interface ServiceFinder {
  find(request: EstateRequest): Promise<Reading<SeenService> | null>;
}

/** A span of a sampled trace, with what the rest of that trace says of it. */
export interface Span {
  service: Slug;
  /** Where a person can open its trace, or the trace's id where there is no such place. */
  trace: string;
  id: string;
  parent: string | null;
  /** The file that holds it. */
  place?: string;
  name: string;
  /** Epoch milliseconds. */
  time: number;
  durationMs: number;
  /** Null unless it failed. */
  failure: {
    /** Its status and exception as they were recorded; may be empty. */
    message: string;
    /** No span below it failed. */
    deepest: boolean;
    /** The spans above it succeeded all the same, as after a retry. */
    handled: boolean;
  } | null;
  /** The other service, if this is the client's side of a call. */
  callee: Slug | null;
  /** How long the callee's own span of that call took; null if the trace holds none. */
  servedMs: number | null;
}

export interface TraceReading extends Reading<Span> {
  services: SeenService[];
}

/** Gives a sample of whole traces. Trouble with the source is a state, never a throw. */
export interface TraceSource {
  /** False while there is nothing to read, as with a data folder that has no `traces/`. */
  exists(): boolean;
  /** `focus` is the service whose requests matter most, for a source that must choose. */
  read(request: EstateRequest, focus: Slug | null): Promise<TraceReading>;
  /** As a log source's, for one that gives the same whatever the focus. */
  keyOf?(request: EstateRequest): string;
}

/** Gives Kubernetes' objects, once for all services. Trouble with the source is a state, never a throw. */
export interface ClusterSource {
  /** False while there is nothing to read, as with a data folder that has no `kubernetes/`. */
  exists(): boolean;
  /** Where to look when nothing names a namespace. */
  home?: string | undefined;
  /** The whole cluster where that can be had, and otherwise these namespaces. Null if it is not the alert's. */
  read(request: EstateRequest, namespaces: string[]): Promise<{ state: SourceState; cluster: Cluster } | null>;
}

/** What the operator wrote down. Wrong services or incidents throw a `DataError`; a wrong runbook or action is left out. */
export interface Catalog {
  /** Those listed, those that they depend on, and those with a log or metric file. */
  services(): Promise<Service[]>;
  incidents(): Promise<Incident[]>;
  runbooks(): Promise<Runbook[]>;
  actions(): Promise<DeclaredAction[]>;
  /** The files, and rows of files, that had to be left out or could not be read. Each state names its file. */
  problems(): Promise<SourceState[]>;
}

export interface IncidentSource {
  get(id: IncidentId): Promise<Incident | null>;
  /** Newest first. */
  find(filter: { status?: IncidentStatus; service?: Slug; limit: number }): Promise<Incident[]>;
}

/** The kinds of evidence that are read as a list, each with its item. Logs alone are streamed. */
interface Items {
  metrics: MetricSeries;
  changes: Change;
}

/** An item with the name of the source that gave it. */
export interface Sourced<Item> {
  source: string;
  item: Item;
}

/** What was read of each kind for one service. `spans` is its share of traces that were read for all, if any were. */
export type ReadItems = { [Kind in keyof Items]: Sourced<Items[Kind]>[] } & { spans?: Sourced<Span>[] };

export type EvidenceSources = {
  logs: LogSource[];
  finders: ServiceFinder[];
  traces: TraceSource[];
  clusters: ClusterSource[];
} & {
  [Kind in keyof Items]: Source<Items[Kind]>[];
};

export const joinSources = (parts: Partial<EvidenceSources>[]): EvidenceSources => ({
  logs: parts.flatMap((part) => part.logs ?? []),
  finders: parts.flatMap((part) => part.finders ?? []),
  traces: parts.flatMap((part) => part.traces ?? []),
  clusters: parts.flatMap((part) => part.clusters ?? []),
  metrics: parts.flatMap((part) => part.metrics ?? []),
  changes: parts.flatMap((part) => part.changes ?? []),
});

export interface Sources extends EvidenceSources {
  catalog: Catalog;
  incidents: IncidentSource;
}
