import { DataError } from "../../../domain/errors.js";
import { quoted } from "../../../domain/text.js";
import { type DecimalMark, isGap, readNumber } from "./written-number.js";

interface Cell {
  line: number;
  text: string;
}

/** One column's cells, taken a row at a time. What `1,234` means is known only once the whole file has been seen. */
export interface Column {
  name: string;
  /** One a row; NaN where there is no number. */
  values: number[];
  provenMarks: Set<DecimalMark>;
  unsureRows: Record<DecimalMark, number[]>;
  firstUnsure: Partial<Record<DecimalMark, Cell>>;
  firstNumber?: Cell;
  firstText?: Cell;
  unit?: string;
}

export const newColumn = (name: string): Column => ({
  name,
  values: [],
  provenMarks: new Set(),
  unsureRows: { ".": [], ",": [] },
  firstUnsure: {},
});

const cellError = (column: Column, { line, text }: Cell, problem: string) =>
  new DataError(`line ${line}, column ${quoted(column.name)}: ${quoted(text)} ${problem}`);

export function addCell(column: Column, cell: Cell): void {
  const number = readNumber(cell.text);
  column.values.push(number?.value ?? Number.NaN);
  if (!number) {
    if (!isGap(cell.text)) column.firstText ??= cell;
    return;
  }
  column.firstNumber ??= cell;
  if (number.unit) column.unit ??= number.unit;
  if (number.unit && number.unit !== column.unit) {
    throw cellError(column, cell, `is not in ${column.unit}, as earlier rows are; export the values unformatted`);
  }
  if (number.proves) column.provenMarks.add(number.proves);
  if (number.unsure) {
    column.unsureRows[number.unsure].push(column.values.length - 1);
    column.firstUnsure[number.unsure] ??= cell;
  }
}

const onlyOne = (marks: Set<DecimalMark>) => (marks.size === 1 ? [...marks][0] : undefined);

/** Gives each `1,234` its meaning: by its own column, else by the whole file, else by CSV's convention. */
function settleMarks(column: Column, fileMarks: Set<DecimalMark>, delimiter: string): void {
  const proven = onlyOne(column.provenMarks) ?? onlyOne(fileMarks);
  for (const mark of [".", ","] as const) {
    const cell = column.firstUnsure[mark];
    if (!cell || proven === mark) continue;
    if (!proven && mark === "." && delimiter === "," && fileMarks.size === 0) continue;
    if (!proven) {
      const problem = `is ambiguous: "${mark}" may mark decimals or thousands; save the file without thousands marks, and with commas between columns and decimal points`;
      throw cellError(column, cell, problem);
    }
    for (const row of column.unsureRows[mark]) column.values[row] = Math.round((column.values[row] ?? 0) * 1000);
  }
}

/** The columns that hold numbers, with their final values. A column of text alone is a label or a note. */
export function finishColumns(columns: Column[], delimiter: string): Column[] {
  const numeric = columns.filter((column) => column.firstNumber);
  const fileMarks = new Set(numeric.flatMap((column) => [...column.provenMarks]));
  for (const column of numeric) {
    if (column.firstText) throw cellError(column, column.firstText, "is not a number");
    settleMarks(column, fileMarks, delimiter);
  }
  return numeric;
}
