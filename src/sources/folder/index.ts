import type { Config } from "../../config/config.js";
import type { SourceState } from "../../domain/assessment.js";
import { bareService, type Change, type Service } from "../../domain/catalog.js";
import { DataError } from "../../domain/errors.js";
import { oneLine } from "../../domain/text.js";
import { warnOnStandardError } from "../../io/text-file.js";
import { redact } from "../../safety/redact.js";
import type { Catalog, LogSource, MetricSeries, Source } from "../ports.js";
import { withWarnings } from "../warnings.js";
import {
  createCache,
  type DataFile,
  findEntry,
  firstFew,
  keepingWarnings,
  listFolder,
  orProblem,
  type Parsed,
  statFile,
} from "./files.js";
import { type LeaveOut, readActions, readChanges, readIncidents, type WrongRow } from "./lists.js";
import { folderLogs, loggedServices, unreadLogs } from "./logs.js";
import { measuredServices, unreadMetricFiles } from "./metrics/listing.js";
import { folderMetrics } from "./metrics/source.js";
import { listRunbookFiles, type Runbooks, readRunbooks } from "./runbooks.js";
import { distinctServices, readServices } from "./services.js";

interface FolderSources {
  catalog: Catalog;
  logs: LogSource;
  metrics: Source<MetricSeries>;
  changes: Source<Change>;
}

interface List<Item> extends Parsed<Item> {
  fileName: string;
  version: string | null;
  wrongRows: WrongRow[];
}

type ReadList<Item> = (file: DataFile, leaveOut: LeaveOut) => Promise<Item[]>;

/**
 * A reader of `NAME.yaml`, `.yml` or `.json`. With no such file, `version` is null and there are no items.
 * Most lists are no source of a run, so warnings also go to standard error, once for each version of the file.
 */
function listReader<Item>(dataDir: string, name: string, read: ReadList<Item>): () => Promise<List<Item>> {
  const pattern = new RegExp(`^${name}\\.(?:ya?ml|json)$`, "i");
  const cache = createCache<List<Item>>();
  const absent: List<Item> = { fileName: name, version: null, items: [], warnings: [], wrongRows: [] };
  async function parse(file: DataFile): Promise<List<Item>> {
    const wrongRows: WrongRow[] = [];
    const parsed = await keepingWarnings(file, (warned) => read(warned, (row) => wrongRows.push(row)));
    for (const warning of parsed.warnings) warnOnStandardError(warning);
    return { ...parsed, fileName: file.name, version: file.version, wrongRows };
  }
  return async () => {
    const found = findEntry(dataDir, pattern);
    if (!found) return absent;
    const file = statFile(dataDir, found);
    return cache({ key: name, ...file }, () => parse(file));
  };
}

type SpareList<Item> = () => Promise<List<Item> | DataError>;

/** A list that a run can do without: if its file is wrong, the error is given and not thrown. */
function spareListReader<Item>(dataDir: string, name: string, read: ReadList<Item>): SpareList<Item> {
  const list = listReader(dataDir, name, read);
  return async () => {
    // With no data folder at all, the fault is not this list's.
    listFolder(dataDir, "");
    return orProblem(list);
  };
}

const describeRows = (rows: WrongRow[]) => firstFew(rows.map(({ problem }) => problem));

function problemsOf<Item>(name: string, list: List<Item> | DataError): SourceState[] {
  if (list instanceof DataError) return [{ name, status: "failed", detail: list.message }];
  const { fileName, wrongRows } = list;
  return wrongRows.length > 0 ? [{ name: fileName, status: "truncated", detail: describeRows(wrongRows) }] : [];
}

const MAX_PROBLEMS = 200;

/** Names and messages quote the files, so they are outside text. */
function presentable(problems: SourceState[]): SourceState[] {
  const shown = problems
    .slice(0, MAX_PROBLEMS)
    .map(({ name, status, detail = "" }) => ({ name: oneLine(name), status, detail: redact(oneLine(detail)) }));
  const more = problems.length - shown.length;
  return more > 0 ? [...shown, { name: "other files", status: "failed", detail: `${more} more have problems` }] : shown;
}

function folderCatalog(dataDir: string, changes: SpareList<Change>): Catalog {
  const listedServices = listReader(dataDir, "services", readServices);
  const incidents = listReader(dataDir, "incidents", readIncidents);
  const actions = spareListReader(dataDir, "actions", readActions);
  const knownServices = createCache<Service[]>();
  const knownRunbooks = createCache<Runbooks>();
  function runbooks() {
    const tree = listRunbookFiles(dataDir);
    const version = [...tree.files.map((file) => file.version), ...tree.problems.map(({ detail }) => detail)].join(
      "\n",
    );
    return knownRunbooks({ key: "all", version, bytes: 0 }, () => readRunbooks(tree));
  }
  /** None while the services cannot be listed, which whoever asks for them is told. */
  async function unreadFiles() {
    const found = await orProblem(async () => [
      ...unreadLogs(dataDir),
      ...unreadMetricFiles(dataDir, await catalog.services()),
    ]);
    return found instanceof DataError ? [] : found;
  }
  const catalog: Catalog = {
    async services() {
      const listed = await listedServices();
      const [logged, measured] = [loggedServices(dataDir), measuredServices(dataDir)];
      const withFiles = [...logged.map(({ name, raw_name }) => bareService(name, raw_name)), ...measured];
      const version = [listed.version, ...withFiles.map(({ raw_name }) => raw_name)].join("/");
      return knownServices({ key: "all", version, bytes: 0 }, async () =>
        distinctServices([...listed.items, ...withFiles]),
      );
    },
    incidents: async () => (await incidents()).items,
    runbooks: async () => (await runbooks()).items,
    async actions() {
      const list = await actions();
      return list instanceof DataError ? [] : list.items;
    },
    problems: async () =>
      presentable([
        ...problemsOf("actions", await actions()),
        ...problemsOf("changes", await changes()),
        ...(await runbooks()).problems,
        ...(await unreadFiles()),
      ]),
  };
  return catalog;
}

function folderChanges(changes: SpareList<Change>): Source<Change> {
  return {
    async services({ from, to }) {
      const list = await changes();
      const all = list instanceof DataError ? [] : list.items;
      return all.flatMap(({ service, at }) => (Date.parse(at) >= from && Date.parse(at) <= to ? service : []));
    },
    async read({ service, window }) {
      const name = `changes/${service.name}`;
      const list = await changes();
      if (list instanceof DataError) return { state: { name, status: "failed", detail: list.message }, items: [] };
      if (list.version === null) return null;
      // A wrong row that does not tell its service or its time may be one of those asked for.
      const isAskedFor = ({ service: whose, at }: Omit<WrongRow, "problem">) =>
        (!whose || whose === service.name) && (!at || (Date.parse(at) >= window.from && Date.parse(at) <= window.to));
      const [items, missed] = [list.items.filter(isAskedFor), list.wrongRows.filter(isAskedFor)];
      const state: SourceState =
        missed.length > 0
          ? { name, status: "truncated", detail: describeRows(missed) }
          : { name, status: items.length > 0 ? "ok" : "empty" };
      return { state: withWarnings(state, list.warnings), items };
    },
  };
}

/**
 * The data folder as sources. Nothing is read until it is asked for, and a file is parsed again only once it has changed:
 * until then each list is the same array, which callers must not modify. Wrong services or incidents throw a
 * `DataError`; anything else that is wrong is left out, and is among the catalog's problems.
 */
export function folderSources({ AGENT_DATA_DIR: dataDir, AGENT_LOG_TIME_ZONE: timeZone }: Config): FolderSources {
  const changes = spareListReader(dataDir, "changes", readChanges);
  return {
    catalog: folderCatalog(dataDir, changes),
    logs: folderLogs(dataDir, timeZone),
    metrics: folderMetrics(dataDir, timeZone),
    changes: folderChanges(changes),
  };
}
