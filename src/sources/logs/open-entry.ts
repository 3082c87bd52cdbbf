import type { LogEntry, LogLevel } from "../ports.js";
import { anyOf, isRoutine, isSentence } from "./statement.js";

/** Beyond this, further lines of a stack trace are left out of `raw`, but for its exception. */
const MAX_RAW_LENGTH = 32 * 1024;
const MAX_QUERY_LENGTH = 1000;
/** The lines of one entry are written together, so a runtime stamps them within moments. */
const MAX_SPREAD_MS = 2000;

const EXCEPTION = anyOf(
  /^(?:Uncaught )?(?:[\w$]{1,80}(?:[.\\]|::)){0,15}[\w$]{0,80}(?:Exception|Error|Throwable)(?: [[(]\w{1,60}[\])])?(?::|$)/,
  // Oracle
  /^(?:ORA|TNS)-(?!0+:)\d{4,5}: /,
  // Rails
  /^(?:[A-Z]\w{0,80}::){0,8}[A-Z]\w{1,80} \(.*\):$/,
);
const JAVA_EXCEPTION = /^[a-z]\w{0,40}\.[a-z]/;
/** Java and Rails, .NET, Node, and the members of a Python exception group. */
const CAUSE = /^\s{0,20}(?:(?:Caused by:|--->|\[cause\]:) |\| (?=[\w.]{1,200}(?:Error|Exception)\b))/;
const TRACEBACK = "Traceback (most recent call last)";
const CHAINED = /^(?:During handling of the above|The above exception was)/;
/** .NET's console writes `Category[event]` there and Rails its tags, and the message on the next line. */
const NO_MESSAGE = /^(?:[\w.]+\[\d+\]|\[[^\]]*\])?$/;
const CRASH = anyOf(
  /^(?:panic: |fatal error: |Exception in thread |Unhandled exception|thread '[^']{0,80}' panicked)/,
  /^[^\s:]+:\d+:in [`'][^']*': /,
);
const GOROUTINE = /^(?:goroutine \d+ (?:gp=[^[]*)?\[|runtime stack:)/;
const GO_FRAME = /^(?:created by |\[signal |exit status |\.\.\.|[^\s(]+\(.*\)$)/;
/** As zap and pkg/errors list them, with no arguments. */
const GO_FUNCTION = /^(?:main|runtime|[\w.-]+\/[\w./-]*?)\.[\w(][\w.()*]*$/;
const TRACE_FILLER = anyOf(
  /^(?:at \S+ ?\(|\.\.\. \d+ |--- End of |stack backtrace:|note: run with |Node\.js v\d|"?[\])}]+[,;]?$)/,
  // PHP
  /^(?:Stack trace:|#\d+ |Next [\w\\]+: |\[(?:stacktrace|previous exception)\])/,
  // Ruby
  /^(?:\S+ \([\w.]+\) )?[^\s:]+:\d+(?::in [`']|$(?<=\.e?rb:\d+))/,
  // What database drivers add to an exception
  /^(?:(?:DETAIL|HINT|STATEMENT|CONTEXT|LINE \d+): |\[(?:SQL|parameters): |\(Background on this error)/,
);

/** Where a header ends, if what follows it can only be part of a stack trace. */
const TRACE_AFTER_HEADER = anyOf(
  /(?<=[ :])Traceback \(most recent call last\):$/,
  /(?<=\S )(?:\t| {2,8})at (?:[\w$./<>]+\(|.{0,400}:(?:line )?\d+\)?(?: \{)?$)/,
  /(?<=\S )[^\s:]+\.rb:\d+:in [`'][^']*'$/,
  /(?<= PHP )Stack trace:$/,
);
/** oslo.log puts this on every line that begins an entry, and on no other. */
const REQUEST_CONTEXT = /\[(?:(?:None )?req-[^\]]{0,400}|-)\] /;
/** Rails repeats a request's tags, but not the rest of the header. */
const TAGS = / -- [^:]{0,80}: ((?:\[[^\]]*\] ?)+)$/;

/** `Error: 9002, Severity: 17, State: 2.` in any language, and what is left of it once its level is taken off. */
const CODES = /(?<!\S)(?:[^\s\d:]{1,20} ?: -?\d{1,10}(?:[,.] ?|$)){2,6}$/;
const ONLY_CODES = /^-?\d{1,10}(?:[,.] ?[^\d:]{1,20}: -?\d{1,10}){1,5}\.?$/;

/** MySQL and MariaDB describe a slow query in comments, then set its time, then quote it. */
const SLOW_QUERY = /^# (?:Time|User@Host): /;

export const isIndented = (text: string) => text[0] === " " || text[0] === "\t";

/** The level of a line that has none, but opens a crash report. */
export function levelOfCrash(text: string): LogLevel | null {
  if (isSentence(text)) return null;
  if (CRASH.test(text)) return "fatal";
  return text.startsWith(TRACEBACK) || EXCEPTION.test(text) ? "error" : null;
}

const MAY_BE_FRAME = /\tat | {2}at /;

/** Rules out most lines by their last character. */
function traceStart(text: string): number {
  const last = text.charCodeAt(text.length - 1);
  const mayBe = last === 58 || last === 39 || last === 123 || (last >= 41 && last <= 57 && MAY_BE_FRAME.test(text));
  return mayBe ? text.search(TRACE_AFTER_HEADER) : -1;
}

const TIME_OF_DAY = /\d\d:\d\d:\d\d(?:[.,]\d+)?/;

/** What follows `header` in a line that repeats it, perhaps with a later time; null in any other. */
function afterHeader(text: string, header: string): string | null {
  const timeless = (line: string) => line.slice(0, header.length).replace(TIME_OF_DAY, "").trimEnd();
  return timeless(text) === timeless(header) ? text.slice(header.length) : null;
}

/** `nothing`: the entry is complete, as a line of JSON is. */
type NextLine = "anything" | "python frames" | "chained traceback" | "go frames" | "slow query" | "json" | "nothing";

/** An entry that later lines may still belong to: a stack trace, or the rest of a long message. */
export class OpenEntry {
  #exception = "";
  #lines = 1;
  #expecting: NextLine = "anything";
  /** The header that each line of its stack trace repeats. */
  #header = "";
  /** The line that closes a JSON object written over several lines. */
  readonly #closingBrace: string = "";

  /** `firstLine` is without its envelope. */
  constructor(
    readonly entry: LogEntry,
    readonly firstLine: string,
    readonly writer: number,
    /** Its time named no zone. */
    readonly unzoned: boolean,
  ) {
    const body = firstLine.trimStart();
    if (body === "{") {
      this.#expecting = "json";
      this.#closingBrace = firstLine.replace("{", "}");
    } else if (body === "[" || (body[0] === "{" && body.endsWith("}"))) this.#expecting = "nothing";
    else if (body[0] === "#" && SLOW_QUERY.test(body)) this.#expecting = "slow query";
    else if (body.endsWith("call last):") && body.includes(TRACEBACK)) {
      this.#expecting = "python frames";
      this.#header = firstLine.slice(0, firstLine.lastIndexOf(TRACEBACK)).replace(REQUEST_CONTEXT, "");
      if (entry.level === null || isRoutine(entry.level)) entry.level = "error";
    } else if (entry.level === "fatal") this.#expecting = "go frames";
  }

  /** Whether lines have joined it, so that an indented one is surely another. */
  get hasTrace(): boolean {
    return this.#lines > 1;
  }

  /** Takes the line if it belongs here. It has no header of its own; `time` is its envelope's. */
  take(line: string, time: number | null): boolean {
    if (this.#expecting === "nothing" || this.#isLate(time)) return false;
    if (this.#expecting === "slow query") return this.#continuesSlowQuery(line) && this.append(line);
    const tags = line[0] === "[" ? TAGS.exec(this.firstLine)?.[1] : undefined;
    const text = tags && line.startsWith(tags) ? line.slice(tags.length + 1) : line;
    if (text === "") return true;
    return (this.#expecting === "json" ? this.#continuesJson(text) : this.#continuesTrace(text)) && this.append(text);
  }

  /** Takes a line that has a header, if the rest of it goes on with this entry's stack trace. */
  takeHeaded(text: string, time: number | null, level: LogLevel | null, mayBeFrame: boolean): boolean {
    if (this.#expecting === "nothing" || this.#isLate(time)) return false;
    const rest = this.#header ? afterHeader(text, this.#header) : null;
    if (rest !== null) {
      if (rest === "" || this.take(rest, time)) return true;
      // An exception's message may itself have several lines.
      const isOslo = REQUEST_CONTEXT.test(this.firstLine) && !REQUEST_CONTEXT.test(text);
      return isOslo && time === this.entry.time && this.append(rest);
    }
    const start = mayBeFrame ? traceStart(text) : -1;
    if (start <= 0 || this.#header) return false;
    const header = text.slice(0, start);
    // oslo.log writes a traceback as an error, whatever the level of its entry.
    const isSameWriter = REQUEST_CONTEXT.test(this.firstLine)
      ? time === this.entry.time
      : (level === null || level === this.entry.level) &&
        afterHeader(this.firstLine, header.replace(REQUEST_CONTEXT, "")) !== null;
    if (!isSameWriter || !this.take(text.slice(start), time)) return false;
    this.#header = header.replace(REQUEST_CONTEXT, "");
    return true;
  }

  /** SQL Server gives an error's numbers on one line, and its words on the next, under the same header. */
  takeWords(text: string, time: number | null): boolean {
    const { entry, firstLine } = this;
    if (entry.level !== "error" || this.#lines > 1 || this.#isLate(time) || !ONLY_CODES.test(entry.message))
      return false;
    const start = firstLine.search(CODES);
    const words = start > 0 ? afterHeader(text, firstLine.slice(0, start)) : null;
    if (!words || CODES.test(words)) return false;
    entry.message = `${words.trim()} (${firstLine.slice(start).replace(/\.$/, "")})`;
    return this.append(text);
  }

  /** Adds a line to `raw` alone. */
  append(text: string): true {
    if (this.entry.raw.length < MAX_RAW_LENGTH) this.entry.raw += `\n${text}`;
    this.#lines++;
    return true;
  }

  /** The finished entry. Its message gains the root exception, so that a new failure cannot hide behind an old line. */
  close(): LogEntry {
    const { entry } = this;
    if (this.hasTrace) entry.alike = undefined;
    if (entry.raw.length >= MAX_RAW_LENGTH && !entry.raw.includes(this.#exception))
      entry.raw += `\n…\nCaused by: ${this.#exception}`;
    if (this.#exception && !entry.message.endsWith(this.#exception)) {
      const said = entry.message.replace(/[: ]{0,2}(?:Traceback \(most recent call last\))?:?$/, "");
      entry.message = NO_MESSAGE.test(said) ? this.#exception : `${said}: ${this.#exception}`;
    }
    return entry;
  }

  #isLate(time: number | null): boolean {
    return time !== null && this.entry.time !== null && Math.abs(time - this.entry.time) > MAX_SPREAD_MS;
  }

  #continuesSlowQuery(text: string): boolean {
    const { entry } = this;
    if (text[0] === "#") return this.#lines === 1 || !SLOW_QUERY.test(text);
    const seconds = /^SET timestamp=(\d{10})/.exec(text)?.[1];
    if (seconds) Object.assign(entry, { time: Number(seconds) * 1000, message: "slow query:" });
    else if (entry.message.length < MAX_QUERY_LENGTH) entry.message += ` ${text.trim()}`;
    return true;
  }

  #continuesJson(text: string): boolean {
    if (!text.startsWith(this.#closingBrace)) return isIndented(text);
    this.#expecting = "nothing";
    return true;
  }

  #continuesTrace(text: string): boolean {
    const { entry } = this;
    if (this.#expecting === "anything" && isSentence(text)) return false;
    const cause = CAUSE.exec(text);
    if (cause) return this.#note(text.slice(cause[0].length));
    if (isIndented(text)) {
      if (this.#lines > 1) return true;
      if (NO_MESSAGE.test(entry.message)) entry.message = text.trimStart();
      else if (EXCEPTION.test(text.trimStart())) this.#note(text.trimStart());
      return true;
    }
    if (text.startsWith(TRACEBACK)) {
      // After a routine line or a finished trace, it is a crash that nothing logged.
      if (isRoutine(entry.level) || (this.#exception && this.#expecting !== "chained traceback")) return false;
      entry.level ??= "error";
      return this.#expect("python frames");
    }
    if (CHAINED.test(text)) return this.#expect("chained traceback");
    if (GOROUTINE.test(text)) return this.#expect("go frames");
    if (TRACE_FILLER.test(text) || (this.#expecting === "go frames" && GO_FRAME.test(text))) return true;
    if (this.#expecting === "python frames") return this.#note(text);
    if (entry.level === null) return false;
    if (!isRoutine(entry.level) && text.length < 300 && GO_FUNCTION.test(text) && !EXCEPTION.test(text)) return true;
    if (this.#exception || !EXCEPTION.test(text) || EXCEPTION.test(this.firstLine)) return false;
    return (!isRoutine(entry.level) || JAVA_EXCEPTION.test(text)) && this.#note(text);
  }

  #expect(next: NextLine): true {
    this.#expecting = next;
    return true;
  }

  #note(exception: string): true {
    this.#exception = exception.replace(/(?<=\)):$| \{$/, "");
    return this.#expect("anything");
  }
}
