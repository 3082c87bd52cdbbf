import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { z } from "zod";
import { DataError } from "../../../domain/errors.js";
import { quoted } from "../../../domain/text.js";
import { readTime } from "../files/written-time.js";

export interface Header {
  line: number;
  delimiter: string;
  names: string[];
  /** The time's column; or the date's and the clock's, where they are apart. */
  timeColumns: number[];
}

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 50;
const MAX_COLUMNS = 2000;
const MAX_LINE_LENGTH = 256 * 1024;
const CHUNK_BYTES = 32 * 1024;
const TIME_NAME = /^[_@# ]*(time|time[ _]?stamp|date[ _/]?time|ts|date)(?:[ _]\(?utc\)?)?$/i;

const dialect = (delimiter: string): Options => ({
  delimiter,
  record_delimiter: "\n",
  relax_column_count: true,
  relax_quotes: true,
  // A quoted cell may follow a space, but trimming would also swallow a tab between cells.
  trim: delimiter !== "\t",
  max_record_size: MAX_LINE_LENGTH,
});

function splitLine(line: string, delimiter: string): string[] {
  try {
    return (parseAll(line, dialect(delimiter))[0] ?? []).map((cell) => cell.trim());
  } catch {
    return [];
  }
}

function timeColumnsOf(names: string[]): number[] {
  const kinds = names.map((name) => TIME_NAME.exec(name)?.[1]?.toLowerCase());
  const [date, time] = [kinds.indexOf("date"), kinds.findIndex((kind) => kind && kind !== "date")];
  return [date, time].filter((index) => index >= 0);
}

/** A row's time as it was written, date and clock together. */
export function writtenTime({ timeColumns }: Header, cells: string[]): string {
  const [first = "", second] = timeColumns.map((index) => cells[index] ?? "");
  if (second === undefined) return first;
  return readTime(second) ? second : `${first} ${second}`.trim();
}

export const isHeader = (cells: string[]): boolean =>
  timeColumnsOf(cells).length > 0 && cells.filter(Boolean).length > 1;

/** The last line before the data that names a time and a metric: a title such as `Date,5 July` may stand above it. */
function lastHeaderBeforeData(lines: string[]): Header | undefined {
  let header: Header | undefined;
  for (const [index, line] of lines.entries()) {
    if (line.length > MAX_LINE_LENGTH) continue;
    const cells = header ? splitLine(line, header.delimiter) : [];
    if (header && cells.filter(Boolean).length > 1 && readTime(writtenTime(header, cells))) break;
    const delimiter = DELIMITERS.find((mark) => line.includes(mark) && isHeader(splitLine(line, mark)));
    if (!delimiter) continue;
    const names = splitLine(line, delimiter);
    header = { line: index + 1, delimiter, names, timeColumns: timeColumnsOf(names) };
  }
  return header;
}

export function findHeader(text: string): Header {
  const header = lastHeaderBeforeData(text.split("\n", MAX_TITLE_LINES));
  if (!header) {
    throw new DataError(`has no header with a "time" column and a metric in its first ${MAX_TITLE_LINES} lines`);
  }
  if (header.names.length > MAX_COLUMNS) throw new DataError(`has more than the limit of ${MAX_COLUMNS} columns`);
  const repeated = header.names.find((name, index) => name && header.names.indexOf(name) < index);
  if (repeated) throw new DataError(`line ${header.line}: the column ${quoted(repeated)} is there twice`);
  return header;
}

async function* chunksOf(bytes: Buffer): AsyncGenerator<Buffer> {
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    yield bytes.subarray(start, start + CHUNK_BYTES);
    await nextTurn();
  }
}

/** A last line that has no end and lacks cells is still being written, and its `97` may so far be a `9`. */
function withoutUnfinishedLine({ names, delimiter }: Header, text: string): string {
  const start = text.lastIndexOf("\n") + 1;
  const isShort = text.slice(start).split(delimiter, MAX_COLUMNS).length <= names.findLastIndex(Boolean);
  return isShort ? text.slice(0, start) : text;
}

const Cells = z.array(z.string());

/** The rows below the header, read in pieces so that the event loop keeps turning. */
export async function* rowsBelow(header: Header, text: string): AsyncGenerator<{ line: number; cells: string[] }> {
  const start = text.split("\n", header.line).reduce((length, line) => length + line.length + 1, 0);
  const body = Buffer.from(withoutUnfinishedLine(header, text.slice(start)));
  const records = Readable.from(chunksOf(body)).pipe(parse(dialect(header.delimiter)));
  let line = header.line + 1;
  try {
    for await (const record of records) {
      const cells = Cells.parse(record);
      yield { line, cells: cells.map((cell) => cell.trim()) };
      line += cells.join("").split("\n").length;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new DataError(`from line ${line} on: a quote is misplaced or never closed, or a line is over 256 KB`);
  }
}
