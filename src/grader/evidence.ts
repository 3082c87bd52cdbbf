import { type DataFolder, isNear, ratesOf, readLog, readMetrics, type Series } from "./data-folder.js";

/**
 * Traces a line of a report's evidence to the data of the services that it names, by what any true line holds: its
 * quotations, its values and its times. The run's own citations are never consulted.
 */

const CLOCK = /\b\d\d:\d\d:\d\d\b/g;
/** A time that bounds a period belongs to no one entry or sample. */
const MOMENT = /(?<!\b(?:since|until|from|to|between|and|by|before|after) )\b\d\d:\d\d:\d\d\b/g;

/** Without the hour, as a log may be written in local time. */
const minuteAndSecond = (clock: string) => clock.slice(3);
const clockOf = (time: number) => (Number.isNaN(time) ? "" : new Date(time).toISOString().slice(11, 19));

/** Whether one of `clocks` shows `time`. With no clock, or a time that was not read, there is nothing to contradict. */
const shows = (clocks: string[], time: number) =>
  clocks.length === 0 || Number.isNaN(time) || clocks.map(minuteAndSecond).includes(minuteAndSecond(clockOf(time)));

/** Masks, and the words that a cut may have broken, were never in the source. */
const wordsOf = (quote: string): string[] =>
  quote
    .replace(/\[REDACTED\]|<[\w*]{1,12}>|[\p{L}\p{N}]{0,80}…[\p{L}\p{N}]*/gu, " ")
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? [];

/** Tests whether a text holds every word and number of `quote`. A report may join an entry's fields in its own order. */
function holderOf(quote: string): (text: string) => boolean {
  const words = wordsOf(quote);
  const numbers = words.filter((word) => /^\d+$/.test(word)).map((word) => new RegExp(`(?<!\\d)${word}(?!\\d)`));
  return (text) => {
    const lower = text.toLowerCase();
    return words.length > 0 && words.every((word) => lower.includes(word)) && numbers.every((each) => each.test(lower));
  };
}

/** Fewer letters than these are found in any log. */
const MIN_QUOTE_LETTERS = 7;
const isDistinctive = (quote: string) => wordsOf(quote).join("").replace(/\p{N}/gu, "").length >= MIN_QUOTE_LETTERS;

const logsOf = ({ logs }: DataFolder, services: string[]) => readLog(services.flatMap((name) => logs.get(name) ?? []));

/** Whether one change or one log entry of the services holds the quotation, at one of `clocks`. */
async function isQuoted(data: DataFolder, services: string[], quote: string, clocks: string[]): Promise<boolean> {
  const holds = holderOf(quote);
  const changes = data.changes.filter(({ service, at }) => services.includes(service) && isNear(data, at));
  if (changes.some(({ summary, at }) => holds(summary) && shows(clocks, at))) return true;
  if (!isDistinctive(quote)) return false;
  for await (const { text, time } of logsOf(data, services)) if (holds(text) && shows(clocks, time)) return true;
  return false;
}

/** What a unit may stand for in a series, besides itself: `98 ms` may be a sample of 0.098. */
const SCALES: Record<string, number[]> = {
  "%": [0.01],
  ms: [0.001],
  s: [1000],
  ...Object.fromEntries(
    ["k", "m", "g", "t"].flatMap((prefix, index) =>
      ["b", "ib"].map((unit) => [prefix + unit, [1000 ** (index + 1), 1024 ** (index + 1)]]),
    ),
  ),
};
const FIGURE = /(?<![\w.:,-])(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?)(?![\d:]|[.,]\d) ?(%|[a-z×]+)?/gi;
/** After a number, these make it a count or a length of time, and not a value of the series. */
const NOT_A_VALUE = /^(?:×|x|times|of|samples?|min|minutes?|h|hours?)$/;
const OWN_TIME = /^ ?(?:%|[a-z]{1,3}\b)?(?: (?:a|per) second)? at (\d\d:\d\d:\d\d)/i;
/** Reports round to three digits. */
const ROUNDING = 0.006;
const reaches = (value: number, level: number, side: number) => side * (value - level) >= -ROUNDING * Math.abs(level);

interface Value {
  /** What it may be in the series' own unit. */
  readings: number[];
  clock: string | undefined;
}

function valuesIn(text: string): Value[] {
  return [...text.matchAll(FIGURE)].flatMap(({ 1: digits = "", 2: word = "", index }) => {
    const unit = word.toLowerCase();
    if (NOT_A_VALUE.test(unit) || text.endsWith(" of ", index)) return [];
    const readings = [1, ...(SCALES[unit] ?? [])].map((scale) => scale * Number(digits.replaceAll(",", "")));
    const clock = OWN_TIME.exec(text.slice(index + digits.length))?.[1];
    return { readings, clock };
  });
}

/** A value with a time must be the sample of that time. One without may be an average, so the series must span it. */
function hasValue(samples: Series["samples"], { readings, clock }: Value): boolean {
  const among = samples.filter(({ time }) => !clock || Number.isNaN(time) || clockOf(time) === clock);
  return readings.some((level) => [1, -1].every((side) => among.some(({ value }) => reaches(value, level, side))));
}

/** A series that rose was as low as the first value before it was as high as the second; a fall is the reverse. */
function moves(samples: Series["samples"], sign: number, [from, to]: Value[]): boolean {
  if (!from || !to) return true;
  const start = samples.findIndex((sample) => from.readings.some((level) => reaches(sample.value, level, -sign)));
  return samples.slice(start + 1).some((sample) => to.readings.some((level) => reaches(sample.value, level, sign)));
}

function isMeasured({ name, samples }: Series, line: string): boolean {
  const values = valuesIn(line.replaceAll(name, " "));
  const direction = /\b(rose|fell) from\b/.exec(line)?.[1];
  const series = /\b(?:a|per) second\b/.test(line) ? [samples, ratesOf(samples)] : [samples];
  const holds = (each: Series["samples"]) =>
    values.every((value) => hasValue(each, value)) &&
    (!direction || moves(each, direction === "rose" ? 1 : -1, values));
  return values.length > 0 && series.some(holds);
}

/** A count is not made again here. Its services must have data, and an entry or a sample at one of its times. */
async function isCounted(data: DataFolder, services: string[], clocks: string[]): Promise<boolean> {
  const series = services.flatMap((service) => readMetrics(data, service));
  if (series.some(({ samples }) => samples.some(({ time }) => shows(clocks, time)))) return true;
  let isTimed = false;
  let isEmpty = true;
  for await (const { time } of logsOf(data, services)) {
    isEmpty = false;
    if (Number.isNaN(time)) continue;
    if (shows(clocks, time)) return true;
    isTimed = true;
  }
  return !isEmpty && !isTimed;
}

/** A line with no quotation: values of a metric, the catalog's status, an empty log, or a count. */
async function isStated(data: DataFolder, services: string[], line: string): Promise<boolean> {
  const [subject] = services;
  if (subject === undefined) return false;
  const spaced = ` ${line.replace(/[:,.;]?(?: |$)/g, " ")}`;
  const named = readMetrics(data, subject).filter(({ name }) => spaced.includes(` ${name} `));
  if (named.some((series) => isMeasured(series, line))) return true;
  const status = /\b(?:is|as|marked) (operational|degraded|down|of unknown status)\b/.exec(line)?.[1];
  const listed = data.catalog.find(({ name }) => name === subject)?.status?.toLowerCase() ?? "of unknown status";
  if (status) return status === listed;
  const clocks = line.match(CLOCK) ?? [];
  if (clocks.length === 0 && /\blogged nothing\b|\bis empty\b/.test(line)) {
    for await (const _ of logsOf(data, [subject])) return false;
    return true;
  }
  // A metric's name may be a plain word, but in a count such as "21 failed requests" the number comes first.
  const hasValuesAfter = ({ name }: Series) => valuesIn(line.slice(0, line.indexOf(name))).length === 0;
  if (named.some(hasValuesAfter) && valuesIn(line).length > 0) return false;
  // Anything else that has a value at a time claims a sample of a metric that does not exist.
  if (/\d ?(?:%|[a-z]{1,3}|(?:a|per) second)? at \d\d:\d\d:\d\d/i.test(line)) return false;
  const counts = clocks.length > 0 || (!line.includes(": ") && valuesIn(line).length > 0);
  return counts && isCounted(data, services, clocks);
}

export async function isInData(data: DataFolder, line: string): Promise<boolean> {
  const { incident, services, logs } = data;
  if (line.startsWith(incident.id)) return holderOf(incident.title)(line);
  const isNamed = (word: string) => services.has(word) || data.changes.some(({ service }) => service === word);
  const namedIn = (text: string) => [...new Set(text.match(/[a-z0-9-]+/g))].filter(isNamed);
  const speaker = /^[a-z0-9-]+(?=: )/.exec(line)?.[0] ?? "";
  const rest = services.has(speaker) ? line.slice(speaker.length + 2) : line;

  const colon = rest.indexOf(": ");
  const opening = rest.indexOf("“");
  if (opening !== -1 && (colon === -1 || opening <= colon + 2)) {
    const quotations = [...line.matchAll(/“([^“”]*)”?/g)].map(([, quote = ""]) => quote);
    const frame = line.replace(/“[^“”]*”?/g, " ");
    const found = quotations.map((quote) => isQuoted(data, namedIn(frame), quote, frame.match(MOMENT) ?? []));
    return (await Promise.all(found)).every(Boolean);
  }
  if (colon !== -1) {
    const quote = rest.slice(colon + 2);
    const frame = line.slice(0, line.length - quote.length);
    if (await isQuoted(data, namedIn(frame).slice(0, 1), quote, frame.match(MOMENT) ?? [])) return true;
  } else if (await isStated(data, namedIn(line), line)) return true;
  // The line may be nothing but a quotation, with or without its service.
  return isQuoted(data, rest === line ? [...logs.keys()] : [speaker], rest, []);
}
