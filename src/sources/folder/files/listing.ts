import { type Dirent, readdirSync, statSync } from "node:fs";
import { SECOND } from "../../../domain/time.js";

const MAX_FOLDERS = 5000;
/** Some file systems keep times to the second or two, so a folder changed more lately could change again unseen. */
const SETTLED_MS = 3 * SECOND;

const listings = new Map<string, { version: string; entries: Dirent[] }>();

/**
 * A folder's entries by name, without hidden files and editors' lock files: the same array until the folder changes.
 * A run asks dozens of times, and the calls are synchronous because the thread pool costs ten times what they do.
 */
export function folderEntries(path: string): Dirent[] {
  const { dev, ino, ctimeMs, mtimeMs } = statSync(path);
  const version = [dev, ino, ctimeMs, mtimeMs].join(":");
  const kept = listings.get(path);
  if (kept?.version === version) return kept.entries;
  const entries = readdirSync(path, { withFileTypes: true })
    .filter(({ name }) => !/^(?:\.|~\$)/.test(name))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  if (listings.size >= MAX_FOLDERS) listings.clear();
  if (Date.now() - ctimeMs > SETTLED_MS) listings.set(path, { version, entries });
  return entries;
}

/** Works something out from a listing once, for as long as that listing holds. */
export function perListing<Value>(derive: (entries: Dirent[]) => Value): (entries: Dirent[]) => Value {
  const derived = new WeakMap<Dirent[], { value: Value }>();
  return (entries) => {
    const kept = derived.get(entries) ?? { value: derive(entries) };
    derived.set(entries, kept);
    return kept.value;
  };
}
