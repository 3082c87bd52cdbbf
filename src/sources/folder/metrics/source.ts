import { basename } from "node:path";
import { DataError } from "../../../domain/errors.js";
import { toSlug } from "../../../domain/ids.js";
import { bareService, type Service } from "../../../domain/service.js";
import type { TimeWindow } from "../../../domain/time.js";
import type { MetricSeries, Source } from "../../ports.js";
import { createCache } from "../files/cache.js";
import { type DataFile, findEntry, listFolder, MEGABYTE, readText, statFile } from "../files/data-file.js";
import { perListing } from "../files/listing.js";
import { parseSeries } from "./series.js";

const MAX_MEGABYTES = 20;
const CACHED_MEGABYTES = 40;

const metricFilesIn = perListing((entries) =>
  entries.flatMap(({ name, parentPath }) => {
    const written = /^(.+)\.[ct]sv$/i.exec(name)?.[1] ?? "";
    const slug = toSlug(written);
    return slug ? [{ name: `${basename(parentPath)}/${name}`, service: bareService(slug, written) }] : [];
  }),
);

/** Each metrics file, and the service that its name makes known. */
export function listMetricFiles(dataDir: string): { name: string; service: Service }[] {
  const folder = findEntry(dataDir, /^metrics$/i);
  return folder ? metricFilesIn(listFolder(dataDir, folder)) : [];
}

async function readSeries(file: DataFile): Promise<MetricSeries[]> {
  const text = await readText(file, MAX_MEGABYTES);
  try {
    return await parseSeries(text);
  } catch (error) {
    throw error instanceof DataError ? new DataError(`${file.name}: ${error.message}`) : error;
  }
}

/** How many of the ascending `times` come before `limit`. */
function countBefore(times: number[], limit: number): number {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((times[middle] ?? limit) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

function within({ name, times, values }: MetricSeries, window: TimeWindow): MetricSeries {
  const [start, end] = [countBefore(times, window.from), countBefore(times, window.to + 1)];
  return { name, times: times.slice(start, end), values: values.slice(start, end) };
}

/** The parse goes on when its reader gives up, so that the next reader finds it done. */
function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal, fileName: string): Promise<Value> {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new DataError(`${fileName}: was not read within the time limit`));
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

export function folderMetrics(dataDir: string): Source<MetricSeries> {
  const cache = createCache<MetricSeries[]>(CACHED_MEGABYTES * MEGABYTE);
  return {
    async read({ service, window, signal }) {
      const name = `metrics/${service.name}`;
      try {
        const [found, rival] = listMetricFiles(dataDir).filter((file) => file.service.name === service.name);
        if (!found) return null;
        if (rival) throw new DataError(`${found.name} and ${rival.name}: name the same service; merge them`);
        const file = statFile(dataDir, found.name);
        const parsing = cache({ key: file.name, ...file }, () => readSeries(file));
        const all = await unlessAborted(parsing, signal, file.name);
        const items = all.map((series) => within(series, window)).filter(({ times }) => times.length > 0);
        return { state: { name, status: items.length > 0 ? "ok" : "empty" }, items };
      } catch (error) {
        if (!(error instanceof DataError)) throw error;
        return { state: { name, status: "failed", detail: error.message }, items: [] };
      }
    },
  };
}
