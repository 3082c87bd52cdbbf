import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CsvError, type Options, parse } from "csv-parse";
import { parse as parseAll } from "csv-parse/sync";
import { z } from "zod";
import { DataError } from "../../../domain/errors.js";
import { quoted } from "../../../domain/text.js";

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

/** The first line that names a time and a metric. Titles may stand above it, even `Date,5 July 2026`. */
export function findHeader(text: string): Header {
  const candidates = text.split("\n", MAX_TITLE_LINES).flatMap((line, index) =>
    DELIMITERS.filter((delimiter) => line.length <= MAX_LINE_LENGTH && line.includes(delimiter))
      .map((delimiter) => ({ line: index + 1, delimiter, names: splitLine(line, delimiter) }))
      .map((candidate) => ({ ...candidate, timeColumns: timeColumnsOf(candidate.names) }))
      .filter(({ names, timeColumns }) => timeColumns.length > 0 && names.filter(Boolean).length > 1),
  );
  const header = candidates.find(({ names }) => !/^\d/.test(names[1] ?? "")) ?? candidates[0];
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

const Cells = z.array(z.string());

/** The rows below the header, read in pieces so that the event loop keeps turning. */
export async function* rowsBelow(header: Header, text: string): AsyncGenerator<{ line: number; cells: string[] }> {
  const start = text.split("\n", header.line).reduce((length, line) => length + line.length + 1, 0);
  const records = Readable.from(chunksOf(Buffer.from(text.slice(start)))).pipe(parse(dialect(header.delimiter)));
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
