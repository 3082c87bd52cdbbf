export const MEBIBYTE = 1024 * 1024;

/** A storm of 500 alerts is about 400 KB. */
export const MAX_WEBHOOK_BYTES = 8 * MEBIBYTE;
export const MAX_ALERTS = 5000;
/** Labels on one alert, and annotations likewise. */
export const MAX_LABELS = 1000;

export const MAX_BODY_BYTES = MEBIBYTE;
export const MAX_NESTING = 32;
/** Entries in any one list or object. */
export const MAX_ENTRIES = 20_000;
export const MAX_PAGE_SIZE = 200;
export const MAX_OPEN_STREAMS = 256;
