import { join } from "node:path";
import type { SourceState } from "../../domain/assessment.js";
import { DataError } from "../../domain/errors.js";
import type { Slug } from "../../domain/ids.js";
import { oneLine } from "../../domain/text.js";
import { type FileOutcome, readLogFile, spanNote } from "../logs/log-file.js";
import type { LogSource } from "../ports.js";
import { withoutDistantArchives } from "./log-archives.js";
import { logFilesOf, logPlaces } from "./log-files.js";

const MAX_PROBLEMS_SHOWN = 3;

/** The services that have a file or a folder under `logs/`. */
export function loggedServices(dataDir: string): { name: Slug; raw_name: string }[] {
  const byName = new Map(logPlaces(dataDir).map(({ name, raw_name }) => [name, { name, raw_name }]));
  return [...byName.values()];
}

function stateOf(name: string, { delivered, first, last, problems }: FileOutcome): SourceState {
  if (problems.length > 0) {
    const more = problems.length - MAX_PROBLEMS_SHOWN;
    const detail = problems.slice(0, MAX_PROBLEMS_SHOWN).join("; ") + (more > 0 ? `; and ${more} more` : "");
    return { name, status: delivered > 0 ? "truncated" : "failed", detail: oneLine(detail) };
  }
  if (delivered > 0) return { name, status: "ok" };
  return first <= last ? { name, status: "empty", detail: spanNote(first, last) } : { name, status: "empty" };
}

/** The logs in the data folder. */
export function folderLogs(dataDir: string, timeZone: string): LogSource {
  return {
    kind: "logs",
    async read({ service, window, signal, onProgress }, onEntry) {
      const name = `logs/${service.name}`;
      let files: string[];
      try {
        files = logFilesOf(dataDir, service.name);
      } catch (error) {
        if (error instanceof DataError) return { name, status: "failed", detail: oneLine(error.message) };
        throw error;
      }
      if (files.length === 0) return null;

      const all: FileOutcome = { delivered: 0, first: Infinity, last: -Infinity, problems: [] };
      const request = { timeZone, referenceTime: window.at, window, signal, onBlock: onProgress };
      for (const file of await withoutDistantArchives(dataDir, files, request)) {
        const { delivered, first, last, problems } = await readLogFile(join(dataDir, file), request, onEntry);
        all.delivered += delivered;
        all.first = Math.min(all.first, first);
        all.last = Math.max(all.last, last);
        all.problems.push(...problems.map((problem) => `${file} ${problem}`));
      }
      return stateOf(name, all);
    },
  };
}
