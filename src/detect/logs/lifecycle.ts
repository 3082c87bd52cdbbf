import { highest, ramp } from "../../domain/statistics.js";
import { MINUTE } from "../../domain/time.js";
import type { Episode } from "./episodes.js";
import { countBetween, type LogDigest, type PatternStats, severityOf } from "./patterns.js";

/** What a log says of its process. */
export interface Lifecycle {
  /** The latest start-up, and the line that shows it. */
  start: { time: number; row: PatternStats; opensLog: boolean } | null;
  /** Whether that start-up got as far as serving. */
  ready: boolean;
  /** The lines that tell of a start-up, of the end of the process, and of its settings being read again. */
  starts: PatternStats[];
  stops: PatternStats[];
  reloads: PatternStats[];
  /** The ports that it said it listens on. */
  ports: number[];
  /** The ports of other hosts, by the first label of their names, from lines such as a dump of its settings. */
  addresses: Map<string, number>;
  /** The routine lines that come again and again: the service at work. */
  work: PatternStats[];
}

const PROCESS = "(?:server|service|application|app|daemon)";
const READY = new RegExp(
  [
    String.raw`\blisten(?:ing)? (?:on|at)\b|\bserving (?:http )?on\b|\bready (?:to accept|for) conn`,
    String.raw`${PROCESS} (?:has |is )?(?:started|ready|running)\b|^started \S+ in |\bstartup complete`,
    String.raw`^running (?:on <|.{0,30}\bport\b)|^starting .{0,30}server (?:on|at)\b`,
  ].join("|"),
  "i",
);
const STARTING = new RegExp(
  String.raw`^starting (?:up\b|(?:\S+ ){0,3}?\S*${PROCESS}\b)|(?:${PROCESS}| is) starting\b|${PROCESS} \(.{1,60}\) starting\b|^booting\b`,
  "i",
);
/** A program's name and version. Many that begin so never say that they are ready, so a banner shows no failure to start. */
const BANNER = /^\W{0,6}starting [a-z][\w-]{1,30} (?:version )?v?\d+\.\d+\.\d+(?!\.?\d)/i;
const STOPPING =
  /\b(?:exiting|exited with|segmentation fault|core dumped|sig(?:term|kill|segv|abrt)|(?<!to )shut(?:ting)? ?down|failed to start|ready to exit|goodbye)\b|^(?:panic|fatal error|killed)\b|Exception in thread .main|heap out of memory|\bpanicked at\b/i;
const RELOADING =
  /\bSIGHUP\b|\breconfiguring\b|\breload(?:ing|ed)\b.{0,20}\b(?:config|settings)|\bconfig\w* (?:was )?reloaded|graceful restart|parameter \S+ changed/i;
/** A part of the program, whose coming and going says nothing of the whole. */
const HELPER =
  /\b(?:helper|worker|child|thread|job|task|subprocess|plugin|privsep|launcher|checkpoint|connection|channel|session|consumer|client|pool)s?\b/i;
const PORT = /(?:\bports?(?:\(s\))?[\s:=]{1,3}|\bon |[\d\]\s]:|localhost:)(\d{2,5})(?!\w|[.:]\d)/i;

const ADDRESS = /(?<![\w.-])([a-z][a-z0-9-]{0,62})(?:\.[a-z0-9.-]{1,100})?:(\d{2,5})\b/g;
const MAX_ADDRESS_LINES = 200;

/** More than a crash loop writes in a window: such a line is about a job or a request, not the process. */
const MAX_STARTS = 60;
const LONGEST_START_UP = 2 * MINUTE;

export function lifecycleOf({ patterns, first }: LogDigest): Lifecycle {
  const routine = patterns.filter(({ level, pattern }) => severityOf(level, pattern) === "routine");
  const rare = routine.filter(({ count }) => count <= MAX_STARTS);
  const isOfProcess = ({ pattern, count }: PatternStats) =>
    count <= MAX_STARTS && !HELPER.test(pattern.replace(/ready (?:to accept|for) \w+/i, ""));
  // A long line that speaks of listening is advice, as about a port that is in use.
  const brief = rare.filter(({ pattern }) => pattern.length <= 100);
  const readies = brief.filter(({ pattern }) => READY.test(pattern)).filter(isOfProcess);
  const beginnings = rare.filter(({ pattern }) => STARTING.test(pattern)).filter(isOfProcess);
  const banners = rare.filter(({ sample }) => BANNER.test(sample.message)).filter(isOfProcess);
  const marks = new Set([...beginnings, ...banners, ...readies]);

  const row = highest(marks, ({ last }) => last ?? Number.NEGATIVE_INFINITY);
  const latest = row?.last ?? null;
  // Programs take from a second to a minute to come up. Their first line is the fairer time to compare.
  const opensLog = row?.count === 1 && latest !== null && first !== null && latest - first < LONGEST_START_UP;
  const began = highest(beginnings, ({ last }) => last ?? 0)?.last ?? 0;
  return {
    start: row && latest !== null ? { time: opensLog ? first : latest, row, opensLog } : null,
    ready:
      readies.some(({ last }) => last === null || last >= began) || (banners.length > 0 && beginnings.length === 0),
    starts: [...marks],
    stops: patterns.filter((stats) => STOPPING.test(stats.pattern) && !marks.has(stats) && isOfProcess(stats)),
    // A program that reloads on a timer is not being changed.
    reloads: rare.filter(({ pattern, count }) => count <= 3 && RELOADING.test(pattern)).slice(0, 1),
    ports: [...marks].flatMap(({ sample }) => PORT.exec(sample.message)?.slice(1).map(Number) ?? []),
    addresses: new Map(
      rare
        .slice(0, MAX_ADDRESS_LINES)
        .flatMap(({ sample }) => [...sample.message.matchAll(ADDRESS)])
        .map(([, host = "", port]) => [host, Number(port)]),
    ),
    work: routine.filter(
      (stats) =>
        !marks.has(stats) && stats.count >= 3 * (row?.count ?? 1) && (stats.first === null || stats.seconds.size >= 3),
    ),
  };
}

/** From 0 to 1: whether a service went on with its usual work in the second half of an episode. */
export const keptWorking = (lifecycle: Lifecycle | undefined, episode: Episode | null): number =>
  lifecycle && episode ? ramp(countBetween(lifecycle.work, (episode.first + episode.last) / 2, episode.last), 0, 5) : 0;
