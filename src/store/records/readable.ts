import { DataError } from "../../domain/errors.js";
import type { Codec } from "../codec.js";
import type { Row } from "../port.js";

export type OnUnreadable = (error: DataError) => void;

/** Decodes a list's rows. One that is damaged is reported and left out, so that it cannot hide all the others. */
export function readable<Value>(rows: (Row | null)[], codec: Codec<Value>, onUnreadable: OnUnreadable): Value[] {
  return rows.flatMap((row) => {
    try {
      return row ? [codec.decode(row)] : [];
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      onUnreadable(error);
      return [];
    }
  });
}
