import { type Mechanism, mechanismOf } from "../../domain/mechanisms.js";
import { detached } from "../../domain/text.js";
import type { TimeWindow } from "../../domain/time.js";
import { SERVER_KINDS, type ServerKind } from "../../estate/servers.js";
import type { LogEntry } from "../../sources/ports.js";
import { type Activity, ActivityTable, type Telling, upstreamIn } from "./activity.js";
import { type PatternStats, PatternTable, type Sample, severityOf, soundsLikeTrouble } from "./patterns.js";
import { type Frame, readStack, SOURCE } from "./stack.js";
import { millisecondsIn } from "./timings.js";
import { foldFamilies } from "./trends.js";
import { UntimedTable } from "./untimed.js";

/** What one entry says of a failure. */
export interface Account {
  mechanism: Mechanism | null;
  /** Where in the message the mechanism is worded. */
  wordedAt: number;
  /** Set when the entry records a request that the writer itself answered, as an access log does. */
  served: ServedRequest | null;
  /** The other side of a call, as the entry spells it. */
  address: { host: string; port: number | null } | null;
  /** The first step of the path that was called. */
  route: string | null;
  /** The kinds of server whose client libraries show in it, the most particular first. */
  servers: ServerKind[];
  frame: Frame | null;
  /** What the program added on a line of its own, such as the process that holds a lock. */
  detail: string | null;
}

interface ServedRequest {
  /** Method and path, without ids or a query. */
  route: string;
  status: number;
}

/** The entries of one pattern that tell of trouble with one address, status or route. */
export interface Trouble extends Account {
  stats: PatternStats;
  /** Set if it has no times, and comes only at the end of its log. */
  atEnd: { instance: string | undefined } | null;
  /** The service that a model takes it to be about. */
  saidToBeOf?: string | null;
}

export interface Troubles {
  troubles: Trouble[];
  /** The seconds that one count of a trouble covers. */
  step: number;
  /** The patterns that record requests which the service answered. */
  requestRows: PatternStats[];
  /** The first steps of those requests' paths. */
  routes: Set<string>;
  activity: Activity;
}

const MAX_TEXT = 2000;
const METHOD = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS";
const REQUEST_LINE = new RegExp(
  String.raw`\b(${METHOD}) (/[^\s"?]*)\S*(?: HTTP/[\d.]+)?"?(?: (?:->|-|=>|[Ss]ent|responded|[Cc]ompleted))?(?: ([1-5]\d\d)\b(?!\.| ?m?s))?`,
);
const METHOD_FIELD = new RegExp(String.raw`method"?[=:] ?"?(${METHOD})\b`, "i");
const PATH_FIELD = /(?:path|ur[il]|route|target)"?[=:] ?"?(\/[^\s"?,]*)/i;
/** A named field; HAProxy's place after its timers; before the method, as Gin and Tornado have it; or after the protocol, as uWSGI has. */
const STATUS =
  /(?:(?:status(?:_?code)?|\bcode)"?[=:] ?"?| (?:-?\d+\/){4}\+?-?\d+ |\| |\(HTTP\/[\d.]+ |(?<![\w.:-])(?=\d{3} [A-Z]{3,7} \/))([1-5]\d\d)\b/i;

export function servedRequestIn(raw: string): ServedRequest | null {
  const text = raw.slice(0, MAX_TEXT).split("\n", 1)[0] ?? "";
  const [, method = METHOD_FIELD.exec(text)?.[1], path = PATH_FIELD.exec(text)?.[1], status = STATUS.exec(text)?.[1]] =
    REQUEST_LINE.exec(text) ?? [];
  // With no method, only a time taken tells it from any other entry that has a path and a status.
  if (!path || !status || !(method || millisecondsIn(text) !== null)) return null;
  const steps = path.split("/", 5).map((step) => (/[\d@]/.test(step) && !/^v\d+$/.test(step) ? "*" : step));
  return { route: `${method ? `${method} ` : ""}${steps.join("/").slice(0, 80)}`, status: Number(status) };
}

const HOST = String.raw`[a-z][\w.-]{0,100}|\d{1,3}(?:\.\d{1,3}){3}`;
const ADDRESSES = [
  // First, because the address beside it is the name server's.
  new RegExp(String.raw`(?:\blookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:|resolve host:?) ['"]?(${HOST})`, "i"),
  new RegExp(
    String.raw`\b(?:host=|server at |connect to )['"]?(${HOST})['"]?(?: \([\d.:a-f]+\))?[,)]? ?\(?port[= ](\d{2,5})`,
    "i",
  ),
  new RegExp(String.raw`://(?:[^\s/@]{1,200}@)?(${HOST}):(\d{2,5})`, "i"),
  new RegExp(String.raw`->(${HOST}):(\d{2,5})`, "i"),
  new RegExp(
    String.raw`(?<![\w.:-]|client:? )(?![\w.-]+\.(?:${SOURCE}|py|cc|[ch](?:pp)?):)(${HOST}):(\d{2,5})(?!\w|:\d)`,
    "i",
  ),
  // Late, because it may be only a link to a manual.
  new RegExp(String.raw`://(?:[^\s/@]{1,200}@)?(${HOST})`, "i"),
  /(?<![\w.-])(api\.[a-z\d.-]{1,100}\.[a-z]{2,20})(?![\w(-]|\.\w)/,
];
const CALLED_ROUTE = /(?::\/\/[^\s/"']{1,200}|\burl: )(\/[a-z][a-z_-]{0,40})(?![\w.@%+-])/i;
const STATUS_OF_CALL =
  /(?:\b(?:http(?:\/[\d.]+)?|status(?:.?code)?|code|returned|responded|answered|with|got)|Error)\W{1,3}([45]\d\d)\b(?!\.\d| ?m?s\b)/i;

function addressIn(text: string): Account["address"] {
  for (const form of ADDRESSES) {
    const [, host, port] = form.exec(text) ?? [];
    if (host) return { host: host.toLowerCase(), port: port ? Number(port) : null };
  }
  return null;
}

const DETAIL = /(?:^|\s)DETAIL: +([^\n]{1,300})/;

function accountOf({ message, raw }: Pick<LogEntry, "message" | "raw">): Account {
  const text = message.slice(0, MAX_TEXT);
  const worded = mechanismOf(text);
  const { frame, inside } = readStack(raw);
  const inMessage = SERVER_KINDS.filter(({ clients }) => clients.test(text));
  const account = {
    wordedAt: worded?.at ?? 0,
    served: servedRequestIn(raw),
    address: addressIn(text),
    route: CALLED_ROUTE.exec(text)?.[1] ?? null,
    frame,
    detail: DETAIL.exec(raw)?.[1] ?? null,
  };
  // A copy: each slice would keep alive the block of text that it was cut from.
  return {
    ...structuredClone(account),
    mechanism: worded?.mechanism ?? null,
    servers: inMessage.length > 0 ? inMessage : SERVER_KINDS.filter(({ clients }) => clients.test(inside)),
  };
}

interface RowKind extends Telling {
  isTrouble: boolean;
  /** The addresses, statuses and routes that have a group of their own. */
  variants: Set<string>;
}

const RECOVERED = /\b(?:alarm|alert|condition)s? (?:was |is )?(?:cleared|resolved)|\bback to normal\b|\bis UP\b/;
const MAX_VARIANTS = 16;
const MAX_ROUTES = 100;
/** Past this many entries, it no longer matters who wrote a routine one. */
const RARE = 60;
/** Past the first few, only one request in this many is searched for its route. */
const ROUTE_EVERY = 37;

/** Keeps apart what patterns mask, for the entries that tell of trouble: whom a call was to, and how it ended. */
export class TroubleTable {
  readonly #groups: PatternTable;
  readonly #kinds = new Map<PatternStats, RowKind>();
  /** Null where the sample holds all of its entry. Most samples are replaced, so those are read only at the end. */
  readonly #accounts = new WeakMap<Sample, Account | null>();
  readonly #routes = new Set<string>();
  readonly #untimed = new UntimedTable();
  readonly #activity = new ActivityTable();

  constructor(window: TimeWindow) {
    this.#groups = new PatternTable(window);
  }

  /** `row` is the entry's pattern among all of the log's. */
  add(entry: LogEntry, row: PatternStats, source: string): void {
    const kind = this.#kinds.get(row) ?? this.#classify(entry, row);
    const { isRequest, isTrouble, variants } = kind;
    this.#activity.add(entry, row, source, kind);
    if (row.count <= RARE) this.#activity.credit(entry, row);
    if (isRequest && (row.count < ROUTE_EVERY || row.count % ROUTE_EVERY === 0)) this.#noteRoute(entry);
    const hasFailed = isTrouble && (!isRequest || entry.level === "error" || entry.level === "fatal");
    const served = hasFailed && isRequest ? servedRequestIn(entry.raw) : null;
    // A 4xx is the client's mistake, whatever level it is logged at.
    if (!hasFailed || (served && served.status < 500)) {
      this.#groups.pass(entry);
      this.#untimed.add(entry, null);
      return;
    }

    const variant = isRequest ? requestVariant(served) : callVariant(entry);
    if (variants.size < MAX_VARIANTS && !variants.has(variant)) variants.add(detached(variant));
    const group = this.#groups.add(entry, source, `${row.pattern} ${variants.has(variant) ? variant : "others"}`);
    this.#untimed.add(entry, group);
    if (group) this.#activity.credit(entry, group);
    if (!group || this.#accounts.has(group.sample)) return;
    const isWhole = group.sample.raw === entry.raw && group.sample.message === entry.message;
    this.#accounts.set(group.sample, isWhole ? null : accountOf(entry));
  }

  result(): Troubles {
    const { patterns, step } = this.#groups.digest();
    const members = new Map<PatternStats, PatternStats[]>();
    return {
      troubles: foldFamilies(patterns, members).map((stats) => ({
        ...(this.#accounts.get(stats.sample) ?? accountOf(stats.sample)),
        stats,
        atEnd: stats.first === null ? this.#untimed.result(stats) : null,
      })),
      step,
      requestRows: [...this.#kinds].flatMap(([row, { isRequest }]) => (isRequest ? row : [])),
      routes: this.#routes,
      activity: this.#activity.result(members),
    };
  }

  #classify({ message, raw, level }: LogEntry, row: PatternStats): RowKind {
    const served = servedRequestIn(raw);
    const isRoutine = severityOf(level, row.pattern) === "routine";
    const isQuiet = level === "debug" || level === "trace";
    const worded = () => soundsLikeTrouble(row.pattern) || mechanismOf(message.slice(0, MAX_TEXT)) !== null;
    const isTrouble = served !== null || (!isQuiet && !RECOVERED.test(row.pattern) && (!isRoutine || worded()));
    const isTimed = (served !== null || !isTrouble) && millisecondsIn(raw) !== null;
    const isBalanced = served !== null && isTimed && upstreamIn(raw) !== undefined;
    const kind = { isRequest: served !== null, isTrouble, isTimed, isBalanced, variants: new Set<string>() };
    this.#kinds.set(row, kind);
    return kind;
  }

  #noteRoute({ raw }: LogEntry): void {
    const served = this.#routes.size < MAX_ROUTES ? servedRequestIn(raw) : null;
    const first = served && served.status !== 404 && /\/[^/]*/.exec(served.route)?.[0];
    if (first) this.#routes.add(detached(first));
  }
}

const requestVariant = (served: ServedRequest | null): string =>
  served ? `${served.route.replace(" ", "")}:${served.status}` : "";

function callVariant({ message }: LogEntry): string {
  const text = message.slice(0, MAX_TEXT);
  const address = addressIn(text);
  // Replicas have an IP address each, but one port.
  const host = address && !/^\d/.test(address.host) ? address.host : "";
  return `${host}:${address?.port ?? ""}:${STATUS_OF_CALL.exec(text)?.[1] ?? ""}`;
}
