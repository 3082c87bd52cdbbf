import { accessSync, closeSync, constants, existsSync, mkdirSync, openSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "libsql";
import { z } from "zod";
import { codeOf, DataError, messageOf, Unavailable } from "../../domain/errors.js";

const FILE_NAME = "triage.db";
const LAYOUT = 1;

/** The driver is synchronous: waiting for another process's lock holds up this whole process. */
const BUSY_TIMEOUT_MS = 3000;

const SET_UP = `
  PRAGMA journal_mode = WAL;
  BEGIN IMMEDIATE;
  CREATE TABLE IF NOT EXISTS rows (key TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, value TEXT NOT NULL) STRICT;
  PRAGMA user_version = ${LAYOUT};
  COMMIT;`;

const DAMAGED = /malformed|not a database|corrupt/i;
const LOCKED = /locked|busy/i;

/** A failure of the driver, as an error that tells the user what to do. */
export function explain(error: unknown): Error {
  if (error instanceof DataError || error instanceof Unavailable) return error;
  const cause = messageOf(error);
  if (DAMAGED.test(cause)) {
    return new DataError(
      `${FILE_NAME} in AGENT_STATE_DIR is damaged (${cause}). Restore the folder from a backup, or move it aside to start empty.`,
    );
  }
  if (LOCKED.test(cause)) return new Unavailable(`Another process is keeping ${FILE_NAME} in AGENT_STATE_DIR locked.`);
  return new Unavailable(`${FILE_NAME} in AGENT_STATE_DIR cannot be used: ${cause}.`);
}

const FOLDER_PROBLEMS = new Map([
  ["EACCES", "permission denied"],
  ["EROFS", "the file system is read-only"],
  ["EEXIST", "it is a file"],
  ["ENOTDIR", "part of its path is a file"],
  ["ENOSPC", "the disk is full"],
]);

/** Runs hold log lines, so folder and file are private; SQLite gives its side files the mode of the main one. */
function prepareFile(folder: string): string {
  const file = resolve(join(folder, FILE_NAME));
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    // Closing any descriptor of a file drops every lock that this process holds on it, so a live one is not opened.
    if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
    accessSync(file, constants.R_OK | constants.W_OK);
    return file;
  } catch (error) {
    const code = codeOf(error) ?? "";
    throw new DataError(
      `The store cannot be written in "${folder}": ${FOLDER_PROBLEMS.get(code) ?? messageOf(error)}. Set AGENT_STATE_DIR to a folder that you can write to.`,
    );
  }
}

function connect(file: string): Database.Database {
  const database = new Database(file);
  try {
    // In WAL mode, NORMAL hands each commit to the kernel and waits for the disk only when the log is folded in.
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA synchronous = NORMAL;`);
    const [layout] = z.tuple([z.int()]).parse(database.prepare("PRAGMA user_version").raw().get());
    if (layout > LAYOUT) {
      throw new DataError(`${FILE_NAME} in AGENT_STATE_DIR was written by a newer release; upgrade triage-graph.`);
    }
    if (layout < LAYOUT) database.exec(SET_UP);
    return database;
  } catch (error) {
    if (database.inTransaction) database.exec("ROLLBACK");
    database.close();
    throw error;
  }
}

/** Opens the database in `folder`, making both if need be. */
export async function openDatabase(folder: string): Promise<Database.Database> {
  const file = prepareFile(folder);
  const deadline = Date.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      return connect(file);
    } catch (error) {
      // When two processes switch a new file to WAL together, SQLite refuses one without waiting.
      if (!LOCKED.test(messageOf(error)) || Date.now() > deadline) throw explain(error);
      await sleep(10 + 40 * Math.random());
    }
  }
}
