const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const axios = require("axios");
const Koa = require("koa");
const prometheus = require("prom-client");
const { createLogger, format, transports } = require("winston");

const { APP_VERSION, METRICS_PORT, ORDERS_URL, POD_IP } = process.env;
const log = createLogger({
  format: format.combine(format.timestamp(), format.json()),
  transports: [new transports.Console()],
});
const seconds = new prometheus.Histogram({
  name: "http_request_duration_seconds",
  help: "Requests served",
  labelNames: ["code"],
});

const client = (baseURL) => axios.create({ baseURL, timeout: 5000, headers: { connection: "close" } });
const orders = client(ORDERS_URL);
const waymark = client("https://api.waymark.example");
const analytics = client("https://collect.tallyho.example");

async function login(ctx) {
  const { customer, password } = await json(ctx.req);
  if (password === "right") return { customer };
  log.warn("login failed", { customer, reason: "wrong password" });
  ctx.throw(401);
}

async function placeOrder(ctx) {
  const basket = await json(ctx.req);
  const { data } = await orders.post("/orders", { ...basket, postcode: basket.address.postcode.trim() });
  log.info("order placed", { order: data.id, customer: basket.customer });
  return data;
}

async function answer(ctx) {
  const path = ctx.path.replace("/v2", "");
  if (path === "/login") return login(ctx);
  if (path === "/orders") return placeOrder(ctx);
  if (path === "/addresses") return (await waymark.get("/v1/autocomplete")).data;
  if (!/^\/(restaurants|orders|customers)\//.test(path)) ctx.throw(404);
  const { data } = await orders.get(path);
  return data;
}

const app = new Koa().use(async (ctx) => {
  const stop = seconds.startTimer();
  try {
    ctx.body = await answer(ctx);
  } catch (error) {
    ctx.status = error.status < 429 ? error.status : error.isAxiosError ? 502 : 500;
    const { method, path } = ctx;
    if (ctx.status === 500) log.error("unhandled error", { method, path, stack: error.stack });
    if (ctx.status === 502) {
      const { code, config, message } = error;
      log.error("upstream request failed", { method, path, upstream: config.baseURL, code, error: message });
    }
  }
  stop({ code: ctx.status });
});

const server = app.listen(3000, POD_IP, () => {
  log.info("listening", { port: 3000, version: APP_VERSION, orders: ORDERS_URL });
  createServer(async (_request, response) => response.end(await prometheus.register.metrics())).listen(METRICS_PORT);
});
setInterval(
  () => analytics.post("/batch").catch((error) => log.warn("analytics flush failed", { error: error.message })),
  170_000 + Math.random() * 60_000,
);
process.on("SIGTERM", () => {
  log.info("SIGTERM received, draining");
  server.close(() => process.exit(0));
});
