import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { patternOf } from "../../src/detect/logs/mask.js";
import { PatternTable } from "../../src/detect/logs/patterns.js";
import { comparePatterns, turningPoint } from "../../src/detect/logs/trends.js";
import { windowAround } from "../../src/domain/time.js";
import { describePatternChange } from "../../src/report/quotes.js";

const AT = Date.parse("2026-03-04T10:00:00Z");
const window = windowAround(AT);
const entry = (seconds, level, message) => ({ line: 1, time: AT + seconds * 1000, level, message, raw: message });
const every = (step, from, to, level, message) =>
  Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) =>
    entry(from + index * step, level, typeof message === "string" ? message : message(index)),
  );
const chatter = (from = -7200, to = 600) => every(10, from, to, "info", "served");
/** A different word of letters alone for each number. */
const word = (number) => `w${[...String(number)].map((digit) => "ghijklmnop"[digit]).join("")}`;

function digestOf(...groups) {
  const table = new PatternTable(window);
  for (const each of groups.flat().sort((a, b) => a.time - b.time)) table.add(each, "logs/shop");
  return table.digest();
}
const compare = (...groups) => comparePatterns(digestOf(...groups), window);
const trends = (...groups) => compare(...groups).map(({ stats, trend }) => `${trend} ${stats.pattern}`);

describe("masking", () => {
  it.each([
    ["took <*>", "took 12ms", "took 1.5 seconds", "took -3"],
    ["sent <*> to <*>", "sent 12 B to 10.0.0.1:80", "sent 1190 bytes (1.2 KB) to api.example.com:443"],
    ["order <*> lost", "order 3fa85f64-abcd-4562-b3fc-2c963f66afa6 lost", "order deadbeef lost", "order A_17 lost"],
    ["expired at <*>", "expired at Sat Jul  9 12:59:44 2005", "expired at 2026-03-04T10:00:00Z"],
    ["cannot open <*>: denied", "cannot open /var/a.db: denied", "cannot open https://a.example/b?c=d: denied"],
    ["login user=<*> ok=<*>", "login user=ann ok=true", 'login user="b c" ok=false'],
    ["Invalid user <*> from <*>", "Invalid user admin from 10.0.0.1", "Invalid user www-data from fe80:1:2:a::b"],
    ["no column <*>", "no column 'price'", 'no column "sku"'],
    ["replicas [<*>]", "replicas [1]", "replicas [1, 2, 3]"],
  ])("gives %s", (pattern, ...messages) => {
    expect(messages.map(patternOf)).toEqual(messages.map(() => pattern));
  });

  it.each([
    ["dial ledger:5432 refused", "dial mailer:5432 refused"],
    ["dial ledger.prod.svc.cluster.local:80", "dial mailer.prod.svc.cluster.local:80"],
    ["failed: java.io.IOException", "failed: java.io.EOFException"],
    ["call failed error=timeout", "call failed error=refused"],
    ["user created", "user deleted"],
  ])("tells %s from %s", (one, other) => expect(patternOf(one)).not.toBe(patternOf(other)));

  it("gives the same pattern whatever the numbers, in a message of any length", () => {
    const words = fc.array(fc.constantFrom("#", "a", "id=#", "v#x", "(#)", "failed"), { maxLength: 400, size: "max" });
    fc.assert(
      fc.property(words, fc.nat(), (parts, number) => {
        const message = parts.join(" ");
        expect(patternOf(message.replaceAll("#", String(number)))).toBe(patternOf(message.replaceAll("#", "7")));
      }),
      { seed: 1 },
    );
  });
});

describe("the table", () => {
  it("counts a statement's errors apart from its routine entries, and takes a sample near the alert", () => {
    const { patterns } = digestOf(
      every(3000, -6000, 0, "error", (index) => `HTTP 50${index}`),
      entry(0, "info", "HTTP 200"),
    );
    expect(patterns).toMatchObject([
      { level: "error", count: 3, first: AT - 6_000_000, last: AT, sample: { message: "HTTP 502" } },
      { level: "info", count: 1 },
    ]);
  });

  it.each(["info", "error"])("lets a late error in when it is full of %s noise", (level) => {
    const noise = Array.from({ length: 8000 }, (_, index) => entry(-5000, level, word(index)));
    const digest = digestOf(noise, entry(-5, "error", "disk is full"));
    expect(digest.ungrouped).toBeGreaterThanOrEqual(3000);
    expect(digest.patterns.map(({ pattern }) => pattern)).toContain("disk is full");
  });

  it("counts in coarser steps when a log is very long, and loses no count", () => {
    const table = new PatternTable(null);
    for (let second = 0; second < 250_000; second++) table.add(entry(second, "info", "tick"), "logs/shop");
    const { step, patterns } = table.digest();
    expect([step, [...patterns[0].seconds.values()].reduce((a, b) => a + b)]).toEqual([4, 250_000]);
  });
});

describe("comparing", () => {
  it("puts new and surging errors first and chronic ones low", () => {
    expect(
      trends(
        chatter(),
        every(1, -7200, 600, "error", "over quota"),
        every(60, -7200, 600, "warn", "slow"),
        every(2, -200, 600, "warn", "slow"),
        every(30, -7200, -300, "info", "heartbeat"),
        entry(-20, "error", "disk is full"),
      ),
    ).toEqual(["new disk is full", "surging slow", "vanished heartbeat", "chronic over quota", "steady served"]);
  });

  it("finds an onset well before the alert", () => {
    const [change] = compare(
      chatter(),
      every(120, -7200, 600, "error", "timeout"),
      every(2, -1000, 600, "error", "timeout"),
    );
    expect(change).toMatchObject({ trend: "surging", onset: AT - 1_000_000, before: 52 });
  });

  it("sees a short burst in a chronic error", () => {
    const [change] = compare(
      chatter(-7200, 1800),
      every(10, -7200, 1800, "error", "x"),
      every(0.5, -95, -50, "error", "x"),
    );
    expect(change.trend).toBe("surging");
  });

  it("compares with as little as a minute of history", () => {
    const old = every(5, -60, 120, "error", "old");
    expect(trends(chatter(-60, 120), old, every(5, 10, 120, "error", "fresh")).slice(0, 2)).toEqual([
      "new fresh",
      "uncompared old",
    ]);
  });

  it("says so when there is no earlier time, or no time at all", () => {
    for (const entries of [every(1, 0, 99, "error", "x"), [{ ...entry(0, "error", "x"), time: null }]]) {
      expect(describePatternChange(compare(entries)[0])).toContain("too little earlier log to tell if it is new");
    }
  });

  it("takes a job that fails every half hour for chronic", () => {
    const runs = [-5500, -3700, -1900, -100].map((start) => every(1, start, start + 20, "error", "job failed"));
    expect(trends(chatter(), ...runs)).toContain("chronic job failed");
  });

  it("rarely finds a change in errors that come at random", () => {
    let seed = 1;
    function random() {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed / 2_147_483_647;
    }
    const patterns = Array.from({ length: 100 }, (_, index) =>
      Array.from({ length: 8 + index * 4 }, () => entry(-7200 + random() * 7800, "error", word(index))),
    );
    expect(compare(chatter(), ...patterns).filter(({ score }) => score > 0.1).length).toBeLessThanOrEqual(1);
  });

  it("does not take each name in a chronic error for a new error", () => {
    const quota = every(60, -7200, 600, "error", (index) => `mailbox of ${word(index)} is full`);
    expect(trends(chatter(), quota)).toEqual(["chronic mailbox of <*> is full", "steady served"]);
  });

  it("weighs a line with no level by its words", () => {
    const changes = compare(
      chatter(),
      entry(0, null, "Out of memory: Killed process 7"),
      entry(0, null, "done, 0 errors"),
    );
    expect(changes.map(({ severity }) => severity)).toEqual(["warning", "routine", "routine"]);
  });

  it("takes an exception seriously at any level", () => {
    const [change] = compare(chatter(), entry(0, "info", "call ended: Shop.StoreException: no connection"));
    expect(change.severity).toBe("warning");
  });

  it("finds where the trouble begins in a log with no alert", () => {
    const chronic = every(5, -7200, 600, "error", "over quota");
    expect(turningPoint(digestOf(chatter(), chronic))).toBeNull();
    const fault = [every(10, -3000, -2000, "error", "cause"), every(1, -2950, -2000, "error", "symptom")];
    expect(turningPoint(digestOf(chatter(), chronic, entry(-6000, "error", "stray"), ...fault))).toBe(AT - 3_000_000);
  });
});

describe("describing", () => {
  const describeNew = (message) => describePatternChange(compare(chatter(), every(1, -46, 165, "error", message))[0]);

  it("gives the count, the onset and a real line, redacted", () => {
    expect(describeNew("no route to db://app:hunter2@10.0.0.7\u0007")).toBe(
      "New error, 212 times since 09:59:14 UTC: “no route to db://app:[REDACTED]@10.0.0.7”",
    );
  });

  it("keeps the exception of a long line", () => {
    const text = describeNew(`${"request failed ".repeat(30)}: java.io.IOException: no space`);
    expect(text.length).toBeLessThanOrEqual(300);
    expect(text).toMatch(/: “…java.io.IOException: no space”$/);
  });
});

it("counts each second's entries in whatever order they come, and whenever a digest is taken", () => {
  const step = fc.record({ tenths: fc.nat(50), message: fc.constantFrom("served", "saved"), look: fc.boolean() });
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const table = new PatternTable(window);
    const expected = {};
    for (const { tenths, message, look } of steps) {
      table.add(entry(tenths / 10, "info", message), "logs/shop");
      if (look) table.digest();
      const second = AT / 1000 + Math.floor(tenths / 10);
      expected[message] = { ...expected[message], [second]: (expected[message]?.[second] ?? 0) + 1 };
    }
    const counted = table.digest().patterns.map(({ pattern, seconds }) => [pattern, Object.fromEntries(seconds)]);
    expect(Object.fromEntries(counted)).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});
