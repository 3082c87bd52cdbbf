import { setImmediate as nextTurn } from "node:timers/promises";
import { DataError } from "../../../domain/errors.js";
import { quoted } from "../../../domain/text.js";
import type { MetricSeries } from "../../ports.js";
import { ambiguousDate, notATime, provenOrder, readTime, settleTime, type WrittenTime } from "../files/written-time.js";
import { addCell, type Column, finishColumns, newColumn } from "./column.js";
import { findHeader, forEachRow, isHeader, writtenTime } from "./table.js";

const MAX_CELLS = 5_000_000;
const SUMMARY_ROW = /^(?:grand |sub)?(?:totals?|sum|average|avg|mean|min|max|count)\b/i;

interface Row extends WrittenTime {
  line: number;
  written: string;
}

/** A blank row, a comment, a note, a total, a row of units or the header again: none holds a measurement. */
function isAside(cells: string[]): boolean {
  const [first = "", ...rest] = cells.filter(Boolean);
  if (first.startsWith("#") || SUMMARY_ROW.test(first)) return true;
  return ![first, ...rest].some((cell) => /^[+-]?\d/.test(cell));
}

function settleTimes(rows: Row[]): number[] {
  const order = provenOrder(rows);
  return rows.map((row) => {
    const epochMs = settleTime(row, order);
    if (epochMs === null) throw new DataError(`line ${row.line}: ${ambiguousDate(row.written)}`);
    return epochMs;
  });
}

/** Rows that share a time and carry a label are several series, such as one a pod, which would be read as one. */
function refuseLongFormat(columns: Column[], times: number[]): void {
  const label = columns.find((column) => column.firstText && !column.firstNumber);
  if (label && new Set(times).size <= times.length / 2) {
    throw new DataError(
      `has several rows a time, told apart by ${quoted(label.name)}; give each series its own column`,
    );
  }
}

/** Every series of a metrics file, oldest first. A `DataError` from here gives line and column, but not the file. */
export async function parseSeries(text: string): Promise<MetricSeries[]> {
  if (!text.trim()) return [];
  const header = findHeader(text);
  const { names, timeColumns, delimiter } = header;
  // A first column with no name is a row number.
  const columns = names.flatMap((name, index) =>
    name && !timeColumns.includes(index) ? [{ index, column: newColumn(name) }] : [],
  );
  const width = names.findLastIndex(Boolean) + 1;
  const rows: Row[] = [];
  await forEachRow(header, text, (cells, line) => {
    if (!cells.some(Boolean)) return;
    const written = writtenTime(header, cells);
    const time = readTime(written);
    if (!time && isHeader(cells) && cells.join() !== names.join() && !cells.some((cell) => readTime(cell))) {
      throw new DataError(`line ${line}: begins a table with other columns; keep one table in a file`);
    }
    if (!time && (isAside(cells) || isHeader(cells))) return;
    if (!time) throw new DataError(`line ${line}: the time ${notATime(written)}`);
    if (cells.slice(width).some(Boolean)) {
      throw new DataError(
        `line ${line}: has more cells than the header; quote any value that holds ${quoted(delimiter)}`,
      );
    }
    if (
      rows.push({ dayFirst: time.dayFirst, monthFirst: time.monthFirst, line, written }) * columns.length >
      MAX_CELLS
    ) {
      throw new DataError(`has more than the limit of ${MAX_CELLS.toLocaleString("en-US")} cells`);
    }
    for (const { index, column } of columns) addCell(column, { line, text: cells[index] ?? "" });
  });

  const times = settleTimes(rows);
  const filled = columns.map(({ column }) => column);
  refuseLongFormat(filled, times);
  const numeric = finishColumns(filled, delimiter);
  if (numeric.length === 0 && filled.some((column) => column.firstText))
    throw new DataError("has no column of numbers");

  const oldestFirst = times.map((time, row) => ({ time, row })).sort((a, b) => a.time - b.time);
  const series: MetricSeries[] = [];
  for (const { name, values } of numeric) {
    const points = oldestFirst.filter(({ row }) => Number.isFinite(values[row]));
    series.push({ name, times: points.map(({ time }) => time), values: points.map(({ row }) => values[row] ?? 0) });
    await nextTurn();
  }
  return series;
}
