const { randomBytes } = require("node:crypto");
const { writeFile } = require("node:fs/promises");
const { monitorEventLoopDelay } = require("node:perf_hooks");
const Jackd = require("jackd");
const { Pool } = require("pg");
const { Agent, request } = require("undici");

const {
  INSTANCE,
  APP_VERSION,
  PORT,
  SPOOL,
  SLOTS_URL,
  PATIENTS_URL,
  COVERWISE_URL,
  SLOTS_TIMEOUT = 5000,
} = process.env;
const app = require("fastify")({
  logger: { base: { hostname: INSTANCE, version: APP_VERSION } },
  disableRequestLogging: true,
});
const db = new Pool({ max: 5, idleTimeoutMillis: 4000, connectionTimeoutMillis: 5000 });
db.on("error", (err) => app.log.warn({ err }, "idle database client failed"));
const dispatcher = new Agent({ connect: { timeout: 2000 }, keepAliveTimeout: 1000, keepAliveMaxTimeout: 1000 });
const queue = new Jackd();
const loopDelay = monitorEventLoopDelay({ resolution: 100 });
const slowestCall = {};
let booked = 0;

async function call(url, timeout = 5000) {
  const began = Date.now();
  const { origin, hostname, pathname } = new URL(url);
  try {
    const { statusCode, body } = await request(url, { dispatcher, signal: AbortSignal.timeout(Number(timeout)) });
    const text = await body.text();
    if (statusCode < 300) return JSON.parse(text);
    const error = new Error(`${origin}${pathname} answered ${statusCode}`);
    throw Object.assign(error, { statusCode: statusCode === 404 ? 404 : 502 });
  } finally {
    slowestCall[hostname] = Math.max(slowestCall[hostname] ?? 0, Date.now() - began);
  }
}

app.addHook("onResponse", async ({ method, url, log }, { statusCode, elapsedTime }) => {
  log.info({ method, url, statusCode, responseTime: Math.round(elapsedTime) }, "request completed");
});

app.setErrorHandler((err, { log }, reply) => {
  if (err.code === "23505") return reply.code(409).send({ error: "slot is taken" });
  if (err.statusCode === 404) return reply.code(404).send({ error: "not found" });
  log.error({ err: { name: err.name, code: err.code, stack: err.stack } }, err.message);
  return reply.code(err.statusCode ?? 500).send({ error: "try again" });
});

app.get("/appointments", async ({ query }) => {
  const patient = await call(`${PATIENTS_URL}/patients/${query.patient}`);
  const { rows } = await db.query("SELECT id, clinic_id, slot FROM appointments WHERE patient_id = $1", [patient.id]);
  return rows;
});

app.post("/appointments", async ({ body }, reply) => {
  const patient = await call(`${PATIENTS_URL}/patients/${body.patient}`);
  const { free } = await call(`${SLOTS_URL}/clinics/${body.clinic}/slots?day=${body.day}`, SLOTS_TIMEOUT);
  await call(`${COVERWISE_URL}/v2/eligibility`);
  const reference = randomBytes(4).toString("hex");
  await writeFile(`${SPOOL}/${reference}.ics`, `BEGIN:VCALENDAR\nUID:${reference}\nEND:VCALENDAR\n`);
  const { rows } = await db.query(
    "INSERT INTO appointments (patient_id, clinic_id, slot) VALUES ($1, $2, $3) RETURNING id",
    [patient.id, body.clinic, free[0]],
  );
  await queue.put({ appointment: rows[0].id, patient: patient.id });
  booked++;
  return reply.code(201).send({ reference });
});

app.get("/metrics", { logLevel: "silent" }, async () => {
  const lines = [
    `appointments_booked_total ${booked}`,
    `nodejs_eventloop_lag_max_seconds ${Math.max(0, loopDelay.max / 1e9 - 0.1)}`,
    `pg_pool_waiting ${db.waitingCount}`,
    ...Object.entries(slowestCall).map(([host, ms]) => `http_client_duration_max_ms{host="${host}"} ${ms}`),
  ];
  loopDelay.reset();
  for (const host of Object.keys(slowestCall)) delete slowestCall[host];
  return lines.join("\n");
});

process.on("SIGTERM", () => {
  app.log.info("SIGTERM received, closing");
  app.close().then(() => process.exit(0));
});
loopDelay.enable();
queue
  .connect({ host: "queue.internal", port: 11300 })
  .then(() => app.listen({ host: "127.0.0.1", port: Number(PORT) }));
