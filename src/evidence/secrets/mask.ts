export const MASK = "[REDACTED]";
