import type { LogEntry, LogLevel } from "../ports.js";

/** Beyond this, further lines of a stack trace are left out of `raw`; its exception still reaches `message`. */
const MAX_RAW_LENGTH = 32 * 1024;
/** The lines of one entry are written together, so a runtime stamps them within moments. */
const MAX_SPREAD_MS = 2000;

const EXCEPTION =
  /^(?:Uncaught )?(?:[\w$]{1,80}[.\\]){0,15}[\w$]{0,80}(?:Exception|Error|Throwable)(?: [[(][\w]{1,60}[\])])?(?::|$)/;
const JAVA_EXCEPTION = /^[a-z]\w{0,40}\.[a-z]/;
const CAUSE = /^\s{0,20}(?:Caused by:|--->) /;
const TRACEBACK = "Traceback (most recent call last)";
const CRASH = /^(?:panic: |fatal error: |Exception in thread |Unhandled exception|thread '[^']{0,80}' panicked)/;
const GOROUTINE = /^goroutine \d+ \[/;
const GO_FRAME = /^(?:created by |\[signal |exit status |\S{1,400}\(.{0,400}\)$)/;
const TRACE_FILLER =
  /^(?:at \S+ ?\(|\.\.\. \d+ |During handling of the above|The above exception was|--- End of |Stack trace:|stack backtrace:|#\d+ |[\])}]+[,;]?$|(?:DETAIL|HINT|STATEMENT|CONTEXT): )/;

const isIndented = (text: string) => text[0] === " " || text[0] === "\t";
const isRoutine = (level: LogLevel | null) => level === "info" || level === "debug" || level === "trace";

/** The level of a line that has none, but opens a crash report. */
export function levelOfCrash(text: string): LogLevel | null {
  if (CRASH.test(text)) return "fatal";
  return text.startsWith(TRACEBACK) || EXCEPTION.test(text) ? "error" : null;
}

/** An entry that later lines may still belong to: a stack trace, or the rest of a long message. */
export class OpenEntry {
  #exception = "";
  #trace: "none" | "python" | "go" | "other";

  constructor(
    private readonly entry: LogEntry,
    /** A JSON entry is complete in itself. */
    private readonly complete: boolean,
  ) {
    const { message, level } = entry;
    this.#trace = level === "error" && message.startsWith(TRACEBACK) ? "python" : level === "fatal" ? "go" : "none";
  }

  /** Takes the line if it belongs here. It has no header of its own; `time` is its envelope's. */
  take(text: string, time: number | null): boolean {
    if (this.complete) return false;
    if (time !== null && this.entry.time !== null && time - this.entry.time > MAX_SPREAD_MS) return false;
    if (!this.#belongs(text)) return false;
    if (this.entry.raw.length < MAX_RAW_LENGTH) this.entry.raw += `\n${text}`;
    return true;
  }

  #belongs(text: string): boolean {
    const cause = CAUSE.exec(text);
    if (cause) return this.#note(text.slice(cause[0].length));
    if (isIndented(text)) {
      // .NET's console puts the message under its header.
      if (/^\S*\[\d+\]$|^$/.test(this.entry.message)) this.entry.message = text.trim();
      else if (!this.#exception && this.#trace === "none" && EXCEPTION.test(text.trimStart())) this.#note(text.trim());
      return true;
    }
    if (text.startsWith(TRACEBACK)) {
      // After a routine line, it is a crash that nothing logged.
      if (isRoutine(this.entry.level)) return false;
      this.entry.level ??= "error";
      this.#trace = "python";
      return true;
    }
    if (TRACE_FILLER.test(text)) return true;
    if (this.#trace === "python") return this.#note(text);
    if (GOROUTINE.test(text)) {
      this.#trace = "go";
      return true;
    }
    if (this.#trace === "go" && GO_FRAME.test(text)) return true;
    if (this.#exception || !EXCEPTION.test(text) || EXCEPTION.test(this.entry.message)) return false;
    const { level } = this.entry;
    return level !== null && (!isRoutine(level) || JAVA_EXCEPTION.test(text)) && this.#note(text);
  }

  #note(exception: string): true {
    this.#exception = exception;
    this.#trace = "other";
    return true;
  }

  /** The finished entry. Its message gains the root exception, so that a new failure cannot hide behind an old line. */
  close(): LogEntry {
    const { entry } = this;
    if (this.#exception && !entry.message.includes(this.#exception)) {
      const isBare = entry.message === "" || entry.message.startsWith(TRACEBACK);
      entry.message = isBare ? this.#exception : `${entry.message.replace(/:$/, "")}: ${this.#exception}`;
    }
    return entry;
  }
}
