// The shop on an ordinary day. A metric is [usual level, noise]. A log statement is written about once in `every`
// seconds; `took` is a duration that follows the service's latency.
import { logback, logfmt, nginx, pino, postgres, python, zap } from "./formats.mjs";

const usual = (cpu, memory, latency, requests) => ({
  cpu_percent: [cpu, 3],
  memory_percent: [memory, 0.8],
  latency_p95_ms: [latency, latency / 10],
  error_percent: [0.3, 0.2],
  requests_per_second: [requests, requests / 12],
});

export const entry = (level, message, fields) => ({ level, message, fields });
export const javaEntry = (level, logger, message, stack) => ({ level, logger, message, stack });

export const productPage = (status) => (r) => ({ request: `GET /products/${r.sku()}`, status });
export const searchPage = (status) => (r) => ({ request: `GET /search?q=${r.words().replace(" ", "+")}`, status });
export const orderPage = (status) => () => ({ request: "POST /checkout", status });

export const SHOP = {
  storefront: {
    format: nginx,
    metrics: usual(31, 44, 240, 120),
    statements: {
      product: { every: 30, write: productPage(200) },
      search: { every: 60, write: searchPage(200) },
      order: { every: 90, write: orderPage(201) },
      scanner: {
        every: 400,
        write: (r) => ({ request: `GET /${r.pick("wp-login.php", "favicon.png")}`, status: 404 }),
      },
    },
  },
  catalog: {
    format: pino,
    metrics: usual(27, 52, 110, 75),
    statements: {
      served: { every: 50, write: (r, took) => entry("info", "product served", { sku: r.sku(), ms: took }) },
      prices: { every: 300, write: (r) => entry("info", "prices refreshed", { changed: r.integer(0, 60) }) },
      thumbnail: { every: 420, write: (r) => entry("error", "thumbnail missing, using placeholder", { sku: r.sku() }) },
    },
  },
  search: {
    format: python,
    metrics: usual(35, 61, 85, 30),
    statements: {
      query: {
        every: 55,
        write: (r, took) => entry("info", `query "${r.words()}" found ${r.integer(3, 240)} in ${took} ms`),
      },
      index: { every: 600, write: (r) => entry("info", `index refreshed with ${r.integer(18_200, 18_260)} products`) },
      locale: { every: 500, write: () => entry("warn", "no synonyms for locale cy, falling back to en") },
    },
  },
  checkout: {
    format: logback,
    metrics: usual(24, 58, 420, 9),
    statements: {
      basket: { every: 120, write: (r) => javaEntry("info", "Baskets", `Priced basket of ${r.integer(2, 7)} items`) },
      placed: { every: 80, write: (r, took) => javaEntry("info", "Orders", `Placed ${r.order()} in ${took} ms`) },
      analytics: {
        every: 700,
        write: () =>
          javaEntry("error", "Analytics", "Dropped a batch of analytics events", [
            "java.lang.IllegalStateException: Queue full",
            "java.base/java.util.AbstractQueue.add(AbstractQueue.java:98)",
            "shop.checkout.Analytics.record(Analytics.java:41)",
          ]),
      },
    },
  },
  inventory: {
    format: zap,
    metrics: { ...usual(22, 41, 35, 95), restarts: [0, 0] },
    statements: {
      lookup: { every: 55, write: (r, took) => entry("info", "stock lookup", { sku: r.sku(), ms: took }) },
      reserve: { every: 160, write: (r) => entry("info", "stock reserved", { order: r.order() }) },
      barcode: {
        every: 600,
        write: (r) => entry("warn", "skipped warehouse row with no barcode", { row: r.integer(2, 900) }),
      },
    },
  },
  payments: {
    format: logfmt,
    metrics: usual(18, 37, 310, 8),
    statements: {
      charged: { every: 70, write: (r, took) => entry("info", "charge captured", { order: r.order(), ms: took }) },
      refund: { every: 300, write: (r) => entry("info", "refund queued", { order: r.order() }) },
      declined: {
        every: 380,
        write: (r) => entry("warn", "card declined", { order: r.order(), reason: "insufficient_funds" }),
      },
    },
  },
  "ledger-db": {
    format: postgres,
    metrics: { cpu_percent: [16, 3], disk_used_percent: [71, 0.1], latency_p95_ms: [6, 1], connections: [24, 3] },
    statements: {
      session: { every: 150, write: () => entry("info", "connection authorized: user=payments database=ledger") },
      checkpoint: {
        every: 300,
        write: (r) => entry("info", `checkpoint complete: wrote ${r.integer(200, 900)} buffers`),
      },
      duplicate: {
        every: 800,
        write: () => entry("error", 'duplicate key value violates unique constraint "charges_order_key"'),
      },
    },
  },
  mailer: {
    metrics: { queue_depth: [12, 6], oldest_message_seconds: [8, 4], sent_per_minute: [480, 40] },
    statements: {},
  },
};
