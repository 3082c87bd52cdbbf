import type { Dirent } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { DataError } from "../../domain/errors.js";
import { type Slug, toSlug } from "../../domain/ids.js";
import { problemOf } from "../logs/log-file.js";

/** A file or a folder directly under `logs/`, and the service that it belongs to. */
export interface LogPlace {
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

const isMissing = (error: unknown) => error instanceof Error && "code" in error && error.code === "ENOENT";

async function visibleEntries(dataDir: string, folder: string): Promise<Dirent[]> {
  try {
    const entries = await readdir(join(dataDir, folder), { withFileTypes: true });
    return entries.filter(({ name }) => !name.startsWith("."));
  } catch (error) {
    if (isMissing(error)) return [];
    throw new DataError(`${folder} ${problemOf(error)}`);
  }
}

/** A broken link counts as a file, so that reading it says what is wrong. A pipe or a device would block for ever. */
async function kindOf(dataDir: string, path: string, entry: Dirent): Promise<"file" | "folder" | "other"> {
  const target = entry.isSymbolicLink() ? await stat(join(dataDir, path)).catch(() => null) : entry;
  return !target || target.isFile() ? "file" : target.isDirectory() ? "folder" : "other";
}

export async function logPlaces(dataDir: string): Promise<LogPlace[]> {
  const places: LogPlace[] = [];
  for (const entry of await visibleEntries(dataDir, "logs")) {
    const path = `logs/${entry.name}`;
    const kind = await kindOf(dataDir, path, entry);
    const isFolder = kind === "folder";
    if (!isFolder && (kind !== "file" || !isLogName(entry.name))) continue;
    const raw_name = isFolder ? entry.name : unrotated(entry.name);
    const name = toSlug(raw_name);
    if (name) places.push({ name, raw_name, path, isFolder });
  }
  return places;
}

async function filesUnder(dataDir: string, folder: string, depth: number): Promise<string[]> {
  if (depth > MAX_FOLDER_DEPTH) throw new DataError(`${folder} is more than ${MAX_FOLDER_DEPTH} folders deep`);
  const files: string[][] = [];
  for (const entry of await visibleEntries(dataDir, folder)) {
    const path = `${folder}/${entry.name}`;
    const kind = await kindOf(dataDir, path, entry);
    if (kind !== "other") files.push(kind === "file" ? [path] : await filesUnder(dataDir, path, depth + 1));
  }
  return files.flat();
}

/** Higher is older: `.2` comes before `.1`, dated files before those, and the live file last. */
function age(path: string): number {
  const number = /\.(\d{1,4})(?:\.gz)?$/.exec(path)?.[1];
  if (number) return Number(number) + 1;
  return /\d{4}-?\d\d-?\d\d[^/]*$|\.gz$/.test(path) ? 10_001 : 0;
}

/** The files in these places, oldest first as far as their names tell. */
export async function filesIn(dataDir: string, places: LogPlace[]): Promise<string[]> {
  const lists = await Promise.all(
    places.map(({ path, isFolder }) => (isFolder ? filesUnder(dataDir, path, 1) : [path])),
  );
  return lists.flat().sort((a, b) => age(b) - age(a) || (a < b ? -1 : 1));
}
