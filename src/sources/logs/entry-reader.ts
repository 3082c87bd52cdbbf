import type { LogEntry } from "../ports.js";
import { Clock, type ClockOptions } from "./clock.js";
import { isTooDeep, parseJsonLine } from "./json-line.js";
import { readStatement } from "./layouts.js";
import { levelOfCrash, OpenEntry } from "./open-entry.js";
import { endOf } from "./statement.js";

export const MAX_LINE_LENGTH = 64 * 1024;

// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with the escape character.
const COLOUR_CODE = /\u001b\[[0-9;:?]{0,40}[A-Za-z]/g;
const CRI_TAG = / std(?:out|err) [PF](?: |$)/y;
const DOCKER_LINE = '{"log":"';
const STACK_FRAME = /^\s+(?:at |File "|\.\.\. \d)/;

/** The beginning of a line that a container runtime split. */
interface Fragment {
  text: string;
  line: number;
  time: number | null;
}

/** Turns the lines of one file or stream into entries. An entry is delivered once the next begins, or at `end`. */
export class EntryReader {
  /** Lines longer than `MAX_LINE_LENGTH`, of which only the beginning was read. */
  longLines = 0;
  /** JSON lines nested too deeply, of which only the beginning was read. */
  deepLines = 0;
  readonly #clock: Clock;
  readonly #onEntry: (entry: LogEntry) => void;
  /** By stream: standard output and standard error are split independently. */
  readonly #fragments = new Map<string, Fragment>();
  #open: OpenEntry | null = null;
  #line = 0;
  #lastTime: number | null = null;

  constructor(options: ClockOptions, onEntry: (entry: LogEntry) => void) {
    this.#clock = new Clock(options);
    this.#onEntry = onEntry;
  }

  /** `envelopeTime` is when a collector received the line. It is trusted over the line's own, which may lack a zone. */
  push(line: string, envelopeTime?: number): void {
    this.#line++;
    let text = this.#capped(line.charCodeAt(0) === 0xfeff ? line.slice(1) : line);
    if (text.endsWith("\n")) text = text.slice(0, -1);
    if (text.startsWith(DOCKER_LINE) && this.#pushDocker(text)) return;
    if (text[10] === "T" && this.#pushCri(text)) return;
    this.#pushLines(text, this.#line, envelopeTime ?? null);
  }

  end(): void {
    for (const { text, line, time } of this.#fragments.values()) this.#pushLines(text, line, time);
    this.#fragments.clear();
    this.#close();
  }

  #capped(text: string): string {
    if (text.length <= MAX_LINE_LENGTH) return text;
    this.longLines++;
    // A word that the cut went through is dropped: half a secret would no longer be recognised as one.
    const lastSpace = text.lastIndexOf(" ", MAX_LINE_LENGTH - 2);
    return `${text.slice(0, lastSpace > MAX_LINE_LENGTH - 4096 ? lastSpace : MAX_LINE_LENGTH - 1)}…`;
  }

  #pushDocker(text: string): boolean {
    const { log, stream, time } = parseJsonLine(text) ?? {};
    if (typeof log !== "string" || typeof time !== "string") return false;
    const isLast = log.endsWith("\n") || log.length < 16_000 / 4;
    const part = log.endsWith("\n") ? log.slice(0, -1) : log;
    this.#pushPart(stream === "stderr" ? "stderr" : "stdout", part, isLast, this.#clock.read(time, 0));
    return true;
  }

  #pushCri(text: string): boolean {
    const timeEnd = text.indexOf(" ");
    const tagEnd = timeEnd < 0 ? -1 : endOf(CRI_TAG, text, timeEnd);
    if (tagEnd < 0) return false;
    const part = text.slice(tagEnd, text.endsWith("\r") ? -1 : undefined);
    this.#pushPart(text.slice(timeEnd + 1, timeEnd + 7), part, text[timeEnd + 8] === "F", this.#clock.read(text, 0));
    return true;
  }

  #pushPart(stream: string, text: string, isLast: boolean, time: number | null): void {
    const begun = this.#fragments.size > 0 ? this.#fragments.get(stream) : undefined;
    if (begun && begun.text.length <= MAX_LINE_LENGTH) begun.text += text;
    if (!isLast) {
      if (!begun) this.#fragments.set(stream, { text, line: this.#line, time });
    } else if (begun) {
      this.#fragments.delete(stream);
      this.#pushLines(this.#capped(begun.text), begun.line, begun.time);
    } else {
      this.#pushLines(text, this.#line, time);
    }
  }

  /** A collector may have joined a stack trace into one record. */
  #pushLines(text: string, line: number, time: number | null): void {
    if (!text.includes("\n")) this.#pushLine(text, line, time);
    else for (const part of text.split("\n")) this.#pushLine(part, line, time);
  }

  #pushLine(written: string, line: number, envelopeTime: number | null): void {
    const whole = (written.includes("\u001b") ? written.replace(COLOUR_CODE, "") : written).trimEnd();
    // `kubectl logs --timestamps` puts a time before every line, those of a stack trace too.
    const stamp = whole[10] === "T" ? this.#clock.read(whole, 0) : null;
    const stamped = stamp !== null && this.#clock.zonedIso && (whole[this.#clock.end] ?? " ") === " ";
    const text = stamped ? whole.slice(this.#clock.end + 1) : whole;
    if (text === "") return;
    const outerTime = envelopeTime ?? (stamped ? stamp : null);
    const isIndented = text[0] === " " || text[0] === "\t";
    if (isIndented && (!stamped || STACK_FRAME.test(text)) && this.#continues(text, outerTime)) return;

    let body = isIndented ? text.trimStart() : text;
    const isJson = body[0] === "{" && body.length > 1;
    if ((isJson || body[0] === "[") && isTooDeep(body)) {
      this.deepLines++;
      body = `${body.slice(0, 900)}…`;
    }
    const { time, level, message } = readStatement(body, this.#clock, stamped);
    const hasHeader = isJson || time !== null || (level !== null && message !== body && !/^\s*Error:/.test(text));
    if (!hasHeader && this.#open?.take(text, outerTime)) return;

    this.#close();
    // A line with no time, such as a crash report, was written no earlier than the one before it.
    this.#lastTime = outerTime ?? time ?? this.#lastTime;
    const crash = level === null || level === "fatal" || !hasHeader ? levelOfCrash(body) : null;
    const entry: LogEntry = {
      line,
      time: this.#lastTime,
      level: crash ?? level,
      message: crash ? body : message.includes("\n") ? message.trim().split("\n").join(" ") : message,
      raw: stamped && time !== null ? text : whole,
    };
    this.#open = new OpenEntry(entry, isJson && body.endsWith("}"));
  }

  /** An indented line is part of the entry above, unless the indent only pads its own level or time. */
  #continues(text: string, time: number | null): boolean {
    return !/^ {1,3}(?:[A-Z]{4,5}\b|\d[\d:./-]{7})/.test(text) && this.#open?.take(text, time) === true;
  }

  #close(): void {
    const open = this.#open;
    this.#open = null;
    if (open) this.#onEntry(open.close());
  }
}
