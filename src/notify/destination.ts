import type { Config } from "../config/config.js";
import type { ValueParser } from "../config/values.js";
import type { Run } from "../domain/run.js";
import type { Brief } from "../report/brief.js";
import type { Store } from "../store/port.js";

/** What a destination has to hand when it writes a message. */
export interface Sending {
  /** The value of its setting. */
  secret: string;
  /** The values of its options, by name. */
  options: Record<string, string | undefined>;
  config: Config;
  store: Store;
  /** The JSON at an address, or undefined if it holds none. Throws a `Rejection` for any status but 2xx. */
  get(url: string, headers?: Record<string, string>): Promise<unknown>;
  /** When the message was queued, in epoch milliseconds. It may have waited for days. */
  queuedAt: number;
}

/** A POST of JSON. */
export interface Post {
  url: string;
  body: unknown;
  headers?: Record<string, string>;
}

/** The destination answered, and not with a 2xx. The message never holds any of the secret. */
export class Rejection extends Error {
  override readonly name = "Rejection";

  constructor(
    message: string,
    readonly status: number,
    readonly retryAfterMs: number,
  ) {
    super(message);
  }
}

type Setting = { name: `AGENT_${string}`; parse: ValueParser<string>; example: string; help: string };

/** A place that reports go to. The outbox keeps what it has been told and what waits for it, and does the retries. */
export interface Destination {
  /** Its name in stored keys, logs and metrics. */
  name: string;
  /** The secret that turns it on. */
  setting: Setting;
  /** Its other settings, which are optional and no secret. */
  options?: Setting[];
  /** The rest between one request's end and the next one's start. */
  spacingMs: number;
  /**
   * For a run's report, and for each later turn of its action. One that must first look where to post may find any
   * number of places, and ask to look again later.
   */
  report(run: Run, sending: Sending): Post | Promise<{ posts: Post[]; looksAgain: boolean }>;
  /**
   * For a destination that people read. It is then sent only the reports that are news to it, and briefs on how their
   * incidents and outages go on. One without this is sent every run.
   */
  brief?(brief: Brief, sending: Sending): Post;
  /** For `triage doctor`: what can be learned without posting. A `cure` says that it will not work. */
  check?(sending: Pick<Sending, "secret" | "options" | "get">): Promise<{ detail: string; cure?: string }>;
}
