import { clip } from "../../domain/text.js";
import { redact } from "../../safety/redact.js";
import type { LogEntry } from "../../sources/ports.js";
import { frameText, readStack, rootExceptionIn } from "./stack.js";

export type Written = Pick<LogEntry, "line" | "time" | "level" | "raw" | "place" | "instance">;

/** An entry among its neighbours. It is not yet redacted. */
export interface Passage {
  before: Written[];
  entry: Written;
  after: Written[];
  /** A few others of its pattern, oldest first. */
  alike: Written[];
}

/** Redacted text that keeps its lines. A long stack trace loses its middle, but for the exception and the own frame. */
export function shortened(text: string, max: number): string {
  const safe = redact(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, " ");
  if (safe.length <= max) return safe;
  const tail = safe.slice(-Math.floor(max / 3)).replace(/^[^\n]{0,200}\n|^[\uDC00-\uDFFF]/, "");
  const ends = `${safe.slice(0, max / 3)}\n${tail}`;
  const [{ frame }, exception] = [readStack(safe), rootExceptionIn(safe)];
  const saved = [
    ...(exception && !ends.includes(exception) ? [exception] : []),
    ...(frame && readStack(ends).frame?.place !== frame.place ? [`  at ${frameText(frame)}`] : []),
  ];
  const middle = saved.map((line) => `${clip(line, Math.floor(max / 8))}\n…\n`).join("");
  return `${clip(safe, max - middle.length - tail.length - 1)}\n${middle}${tail}`;
}

export const MAX_CITED_CHARS = 6000;
const BEFORE = 5;
const AFTER = 3;

/** For a log that is held in memory, in the order in which it was read. */
export function passageIn(log: Written[], entry: Written): Passage {
  const at = log.indexOf(entry);
  const near = (from: number, to: number) =>
    log.slice(Math.max(0, from), to).filter(({ place }) => place === entry.place);
  return { before: near(at - BEFORE, at), entry, after: near(at + 1, at + 1 + AFTER), alike: [] };
}

/** Watches a log go by, so that a passage can be opened at any entry. It costs one assignment for most entries. */
export class Passages {
  readonly #recent = new Array<LogEntry | undefined>(BEFORE).fill(undefined);
  #next = 0;
  #unfinished: Passage[] = [];

  /** `keep` makes of an entry what a passage may hold on to. */
  constructor(private readonly keep: (entry: LogEntry) => Written) {}

  /** The last entries that have passed, oldest first, from one place: by default that of the very last. */
  recent(place = this.#recent.at(this.#next - 1)?.place): Written[] {
    const entries: Written[] = [];
    for (let age = 0; age < BEFORE; age++) {
      const entry = this.#recent[(this.#next + age) % BEFORE];
      if (entry && entry.place === place) entries.push(this.keep(entry));
    }
    return entries;
  }

  /** Call this or `pass` for every entry. The passage's `after` fills as later ones come. */
  open(entry: LogEntry, kept: Written = this.keep(entry)): Passage {
    const passage = { before: this.recent(entry.place), entry: kept, after: [], alike: [] };
    this.pass(entry);
    this.#unfinished.push(passage);
    return passage;
  }

  pass(entry: LogEntry): void {
    this.#recent[this.#next] = entry;
    this.#next = (this.#next + 1) % BEFORE;
    if (this.#unfinished.length === 0) return;
    this.#unfinished = this.#unfinished.filter(
      (passage) => passage.entry.place === entry.place && passage.after.push(this.keep(entry)) < AFTER,
    );
  }
}
