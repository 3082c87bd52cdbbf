// Each format writes one entry: { level, message, fields?, stack? }.

const iso = (time) => new Date(time).toISOString();
const spaced = (time) => iso(time).replace("T", " ").replace("Z", "");
const pairs = (fields = {}) =>
  Object.entries(fields)
    .map(([key, value]) => ` ${key}=${/[\s"]/.test(value) ? JSON.stringify(value) : value}`)
    .join("");

export const pino = (time, { level, message, fields }) =>
  JSON.stringify({ level: { info: 30, warn: 40, error: 50 }[level], time, msg: message, ...fields });

export const zap = (time, { level, message, fields }) =>
  JSON.stringify({ level, ts: iso(time), msg: message, ...fields });

export const logfmt = (time, { level, message, fields }) =>
  `time=${iso(time)}${pairs({ level, msg: message, ...fields })}`;

export const python = (time, { level, message }) =>
  `${spaced(time).replace(".", ",")} ${level === "warn" ? "WARNING" : level.toUpperCase()} search.api: ${message}`;

export const logback = (time, { level, logger, message, stack = [] }, random) =>
  [
    `${spaced(time)} ${level.toUpperCase().padEnd(5)} [http-${random.integer(1, 8)}] shop.checkout.${logger} - ${message}`,
    ...stack.map((line, index) => (index === 0 ? line : `\tat ${line}`)),
  ].join("\n");

export const postgres = (time, { level, message }, random) =>
  `${spaced(time)} UTC [${random.integer(2000, 9000)}] ${level === "info" ? "LOG" : level.toUpperCase()}:  ${message}`;

/** The combined format. Its entry is { request, status }. */
export function nginx(time, { request, status }, random) {
  const [, day, month, year, clock] = new Date(time).toUTCString().split(" ");
  const bytes = status < 400 ? random.integer(2000, 48_000) : 157;
  const client = `203.0.113.${random.integer(2, 250)}`;
  return `${client} - - [${day}/${month}/${year}:${clock} +0000] "${request} HTTP/1.1" ${status} ${bytes} "-" "Mozilla/5.0"`;
}
