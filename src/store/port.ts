/**
 * The one port under every record and the checkpointer. Keys are ordered bytewise, so an index is a set of keys with a
 * common prefix. Every method throws `Unavailable`, promptly, when the store cannot be reached; a commit refused that way
 * before it was sent is never applied later. One that was sent and got no answer may have been applied, once.
 */
export interface Store {
  get(key: string): Promise<Row | null>;
  /** One answer a key, in order. */
  getMany(keys: string[]): Promise<(Row | null)[]>;
  list(range: Range): Promise<Row[]>;
  /** All or nothing. False, with nothing written, if any expectation does not hold. */
  commit(batch: Batch): Promise<boolean>;
  /** Settings that put stored work at risk, each with its cure. */
  warnings(): Promise<string[]>;
  close(): Promise<void>;
}

export interface Row {
  key: string;
  value: string;
  /** 1 when the key is created, and one more at each put. */
  version: number;
}

export interface Range {
  prefix: string;
  /** Continues past this key, in the direction of the listing. */
  after?: string;
  descending?: boolean;
  limit: number;
}

export interface Expectation {
  key: string;
  /** 0 expects the key not to exist. */
  version: number;
}

/** Deletes are applied before puts. */
export interface Batch {
  expect?: Expectation[];
  put?: { key: string; value: string }[];
  delete?: string[];
  /**
   * Waits for the disk, so that the commit outlives a power cut as well as a killed process. For what must not happen
   * twice. On Redis the server's `appendfsync` decides instead.
   */
  flush?: boolean;
}

/** Where the store and the queue report trouble that no caller is waiting to hear of. */
export interface WarningLog {
  warn(fields: object, message: string): void;
}
