export const MEBIBYTE = 1024 * 1024;

/** A storm of 500 alerts is about 400 KB. */
export const MAX_WEBHOOK_BYTES = 8 * MEBIBYTE;
export const MAX_ALERTS = 5000;

export const MAX_BODY_BYTES = MEBIBYTE;
export const MAX_NESTING = 32;
export const MAX_PAGE_SIZE = 200;
export const MAX_OPEN_STREAMS = 256;
