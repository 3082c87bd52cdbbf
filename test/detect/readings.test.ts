import fc from "fast-check";
import { expect, test } from "vitest";
import { millisecondsIn } from "../../src/detect/logs/timings.js";
import { complaintOf } from "../../src/detect/symptom.js";
import { measured } from "../../src/sources/measures.js";

test.each([
  ['{"msg":"request completed","responseTime":12.5}', 12.5],
  ['{"request":{"method":"GET"},"duration":0.25,"status":200}', 250],
  ["level=info msg=served duration_ms=87 status=200", 87],
  ["level=info msg=served took=1.5s", 1500],
  ["level=info msg=served elapsed=340µs", 0.34],
  ["level=info msg=served duration_us=4000", 4],
  ["LOG:  duration: 812.114 ms  statement: SELECT 1", 812.114],
  ["GET /cart => generated 12 bytes in 31 msecs (HTTP/1.1 200)", 31],
  ['10.0.0.1 - - [05/Jul/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 612 "-" "curl/8" 0.042', 42],
  ['"GET / HTTP/1.1" 200 612 upstream_response_time=0.5 rt=0.6', 600],
  ['fe be/orders-2 0/0/1/44/45 200 310 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1"', 45],
  ["connection lost, retrying in 5 s", null],
  ["started with timeout=30s", null],
  ['"GET / HTTP/1.1" 200 612', null],
])("%s took %s ms", (raw, wanted) => {
  expect(millisecondsIn(raw)).toEqual(wanted === null ? null : expect.closeTo(wanted));
});

test("any text gives a time that is not negative, or none", () => {
  const part = fc.oneof(fc.string(), fc.constantFrom("took ", "duration=", "ms", "s", "1e-9", "9".repeat(40), " 0.5 "));
  fc.assert(
    fc.property(fc.array(part), (parts) => {
      const time = millisecondsIn(parts.join(""));
      return time === null || (Number.isFinite(time) && time >= 0);
    }),
    { seed: 22 },
  );
});

test.each([
  ["HighErrorRate", "", "failure"],
  ["Checkout p99 is above 2 s", "", "slowness"],
  ["KafkaConsumerLag", "", "backlog"],
  ["Checkout SLO", "Latency is above its goal.", "slowness"],
  ["Requests are slow or failing", "", null],
])("the alert %s complains of %s", (title, summary, wanted) => {
  expect(complaintOf({ title, summary })).toBe(wanted);
});

test.each([
  ['cpu{instance="orders-2"}', { commonName: "cpu", instance: "orders-2" }],
  [
    'up{job="a",pod="cart-1",instance="10.0.0.1:80",node="n1"}',
    { commonName: 'up{job="a"}', instance: "cart-1", node: "n1" },
  ],
  ['http_client_ms{instance="a-1",host="b"}', { commonName: 'http_client_ms{host="b"}', instance: "a-1" }],
  ['sum(rate(errors{pod="cart-1"}[2m]))', { commonName: 'sum(rate(errors{pod="cart-1"}[2m]))' }],
])("the series %s is of %j", (name, wanted) => {
  const [{ commonName, instance, node }] = measured([{ name, times: [0], values: [1] }]);
  expect({ commonName, instance, node }).toEqual(wanted);
});

test.each([
  ["tornado_http_request_mean_seconds", { kind: "latency", milliseconds: 1000 }],
  ["www.time_ms.upper_95", { kind: "latency", milliseconds: 1 }],
  ["varnish_client_duration_seconds_p95", { kind: "latency", scope: "own" }],
  ["http_client_duration_max_ms", { kind: "latency", scope: "outbound" }],
  ["availability_age_secs", { kind: "saturation", of: "queue" }],
  ["blocked_queries", { kind: "saturation", of: "locks" }],
  ["sent_per_min", { kind: "other", form: "rate" }],
])("%s measures %j", (name, wanted) => {
  expect(measured([{ name, times: [0], values: [1] }])[0].measure).toMatchObject(wanted);
});
