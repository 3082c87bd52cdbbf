import { z } from "zod";

/**
 * Who is at fault decides the exit code and the HTTP status. The message of each error here is written for the user;
 * any other error is a fault of ours.
 */

export type RefusalCode = "invalid" | "not_found" | "conflict";

/** The caller asked for something that cannot be done. The message names the cause and the way out. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly code: RefusalCode,
    message: string,
  ) {
    super(message);
  }
}

/** A file or a stored row is not what it should be. The message names file, row and field, relative to the data folder. */
export class DataError extends Error {
  override readonly name = "DataError";
}

/** The store cannot be reached, or the backlog is full: the same request may work later. */
export class Unavailable extends Error {
  override readonly name = "Unavailable";
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

const SystemError = z.object({ code: z.string() });

/** Such as `ENOENT`. */
export const codeOf = (error: unknown): string | undefined => SystemError.safeParse(error).data?.code;
