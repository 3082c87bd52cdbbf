import { type Dirent, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { DataError } from "../../domain/errors.js";
import { type Slug, toSlug } from "../../domain/ids.js";
import { problemOf } from "../logs/log-file.js";
import { folderEntries, perListing } from "./files/listing.js";

/** A file or a folder directly under `logs/`, and the service that it belongs to. */
interface LogPlace {
  name: Slug;
  raw_name: string;
  /** Relative to the data folder. */
  path: string;
  isFolder: boolean;
}

const MAX_FOLDER_DEPTH = 4;

/** `.log`, `.log.1`, `.log-20260101.gz`, `.log.2026-01-01`, and other names for a log. */
const LOG_SUFFIX = /\.(?:log|jsonl|ndjson|json|out|err|txt)(?:[._-]\d[\d._T-]*)?(?:\.(?:gz|bz2|xz|zst|zip))?$|\.gz$/i;
/** Some programs put the date or the number first: `api-2026-01-01.log`, `api.1.log`. */
const ROTATION_MARK = /[._-]20\d\d-?\d\d-?\d\d(?:[T._-][\d._-]*)?$|(?<!\d)\.\d{1,3}$/;

/** The name that a file shares with those rotated from it. */
export const unrotated = (name: string): string => name.replace(LOG_SUFFIX, "").replace(ROTATION_MARK, "");

/** By its extension, or because it has none, like `syslog`. */
const isLogName = (name: string) =>
  !/^(?:readme|licen[cs]e)\b/i.test(name) && (LOG_SUFFIX.test(name) || !unrotated(name).includes("."));

function visibleEntries(dataDir: string, folder: string): Dirent[] {
  const path = join(dataDir, folder);
  try {
    return statSync(path, { throwIfNoEntry: false }) ? folderEntries(path) : [];
  } catch (error) {
    throw new DataError(`${folder} ${problemOf(error)}`);
  }
}

/** A broken link counts as a file, so that reading it says what is wrong. A pipe or a device would block for ever. */
function kindOf(entry: Dirent): "file" | "folder" | "other" {
  const path = join(entry.parentPath, entry.name);
  const target = entry.isSymbolicLink() ? existsSync(path) && statSync(path) : entry;
  return !target || target.isFile() ? "file" : target.isDirectory() ? "folder" : "other";
}

const placesIn = perListing((entries) =>
  entries.flatMap((entry): LogPlace[] => {
    const kind = kindOf(entry);
    const isFolder = kind === "folder";
    if (!isFolder && (kind !== "file" || !isLogName(entry.name))) return [];
    const raw_name = isFolder ? entry.name : unrotated(entry.name);
    const name = toSlug(raw_name);
    return name ? [{ name, raw_name, path: `logs/${entry.name}`, isFolder }] : [];
  }),
);

export const logPlaces = (dataDir: string): LogPlace[] => placesIn(visibleEntries(dataDir, "logs"));

function filesUnder(dataDir: string, folder: string, depth: number): string[] {
  if (depth > MAX_FOLDER_DEPTH) throw new DataError(`${folder} is more than ${MAX_FOLDER_DEPTH} folders deep`);
  return visibleEntries(dataDir, folder).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    const kind = kindOf(entry);
    return kind === "folder" ? filesUnder(dataDir, path, depth + 1) : kind === "file" ? [path] : [];
  });
}

/** Higher is older: `.2` comes before `.1`, dated files before those, and the live file last. */
function age(path: string): number {
  const number = /\.(\d{1,4})(?:\.gz)?$/.exec(path)?.[1];
  if (number) return Number(number) + 1;
  return /\d{4}-?\d\d-?\d\d[^/]*$|\.gz$/.test(path) ? 10_001 : 0;
}

/** A service's files, oldest first as far as their names tell. */
export const logFilesOf = (dataDir: string, service: Slug): string[] =>
  logPlaces(dataDir)
    .filter(({ name }) => name === service)
    .flatMap(({ path, isFolder }) => (isFolder ? filesUnder(dataDir, path, 1) : [path]))
    .sort((a, b) => age(b) - age(a) || (a < b ? -1 : 1));
