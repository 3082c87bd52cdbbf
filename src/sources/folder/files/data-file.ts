import { type Dirent, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { decodeText } from "../../../config/saved-text.js";
import { codeOf, DataError } from "../../../domain/errors.js";
import { folderEntries } from "./listing.js";

export const MEGABYTE = 1024 * 1024;

export interface DataFile {
  /** Its path inside the data folder, for messages. */
  name: string;
  path: string;
  kind: "file" | "folder" | "other";
  bytes: number;
  /** The same for every link to it. */
  identity: string;
  /** Changes whenever the file is edited or replaced. */
  version: string;
}

const CAUSES = new Map([
  ["ENOENT", "does not exist"],
  ["ENOTDIR", "is not a folder"],
  ["EACCES", "cannot be read: permission denied"],
]);

/** The system's own message holds an absolute path, which must not reach a model or a report. */
function unreadable(name: string, error: unknown): DataError {
  const code = codeOf(error) ?? "unknown error";
  const cause = CAUSES.get(code) ?? `cannot be read (${code})`;
  return new DataError(
    name
      ? `${name}: ${cause}`
      : `The data folder that AGENT_DATA_DIR names ${cause}. Correct it, or unset it to use the demo data.`,
  );
}

/** `""` is the data folder itself. */
export function listFolder(dataDir: string, folder: string): Dirent[] {
  try {
    return folderEntries(join(dataDir, folder));
  } catch (error) {
    throw unreadable(folder, error);
  }
}

/** The one entry of the data folder whose name matches, or null. */
export function findEntry(dataDir: string, pattern: RegExp): string | null {
  const [name = null, rival] = listFolder(dataDir, "").flatMap((entry) => (pattern.test(entry.name) ? entry.name : []));
  if (rival) throw new DataError(`${name} and ${rival}: only one can be read; merge them or remove one`);
  return name;
}

export function statFile(dataDir: string, name: string): DataFile {
  const path = join(dataDir, name);
  try {
    const stats = statSync(path);
    const kind = stats.isFile() ? "file" : stats.isDirectory() ? "folder" : "other";
    const identity = `${stats.dev}:${stats.ino}`;
    const version = [name, identity, stats.size, stats.mtimeMs, stats.ctimeMs].join(":");
    return { name, path, kind, bytes: stats.size, identity, version };
  } catch (error) {
    throw unreadable(name, error);
  }
}

export async function readText(file: DataFile, maxMegabytes: number): Promise<string> {
  // Reading a named pipe would wait for ever.
  if (file.kind !== "file") throw new DataError(`${file.name}: is not a regular file`);
  if (file.bytes > maxMegabytes * MEGABYTE) {
    throw new DataError(`${file.name}: is larger than the limit of ${maxMegabytes} MB`);
  }
  const bytes = await readFile(file.path).catch((error) => Promise.reject(unreadable(file.name, error)));
  return decodeText(bytes, file.name);
}
