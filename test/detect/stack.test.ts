import fc from "fast-check";
import { expect, test } from "vitest";
import { shortened } from "../../src/detect/logs/passages.js";
import { entryLine } from "../../src/report/quotes.js";

const times = (count, line) => Array.from({ length: count }, (_, index) => line(index));
const python = (count) =>
  times(
    count,
    (n) => `  File "/usr/lib/python3/site-packages/flask/app.py", line ${n + 1}, in wsgi\n    return call()`,
  );
const java = (count) => times(count, (n) => `\tat org.springframework.web.Filter.doFilter(Filter.java:${n + 1})`);
const gems = (count) => times(count, (n) => `\t/usr/share/gems/rack-3.0/lib/rack/head.rb:${n + 1}:in \`call'`);

const pythonTrace = (before, after) =>
  [
    "Traceback (most recent call last):",
    ...python(before),
    '  File "/srv/shop/cart.py", line 36, in total\n    return rows.fetch()',
    ...python(after),
    "pymysql.err.OperationalError: the table is full",
    ...times(after, (n) => `[SQL: part ${n} of a long statement that follows the exception]`),
  ].join("\n");

/** Each with this many of a library's frames on either side of the application's own. */
const TRACES = {
  python: [(before, after) => `ERROR failed\n${pythonTrace(before, after)}`, "the table is full", "shop/cart.py:36"],
  "python in JSON": [
    (before, after) => JSON.stringify({ level: "error", msg: "failed", exc_info: pythonTrace(before, after) }),
    "the table is full",
    "shop/cart.py:36",
  ],
  java: [
    (before, after) =>
      [
        "ERROR failed\njava.lang.IllegalStateException: could not save",
        ...java(before),
        "\tat com.shop.Cart.total(Cart.java:36)",
        ...java(after),
        "Caused by: java.sql.SQLException: the table is full",
        ...java(after),
      ].join("\n"),
    "the table is full",
    "Cart.java:36",
  ],
  ruby: [
    (before, after) =>
      ["Mysql2::Error - the table is full:", ...gems(before), "\tconfig.ru:36:in `total'", ...gems(after)].join("\n"),
    "the table is full",
    "config.ru:36",
  ],
};

test.each(Object.entries(TRACES))("a trace of any depth keeps its exception and own frame: %s", (_name, parts) => {
  const [trace, exception, place] = parts;
  const [file, line] = place.split(":");
  fc.assert(
    fc.property(fc.nat(60), fc.nat(60), (before, after) => {
      for (const [cut, max] of [
        [entryLine, 400],
        [shortened, 2000],
      ]) {
        const shown = cut(trace(before, after), max);
        expect(shown.length).toBeLessThanOrEqual(max);
        expect(shown).toContain(exception);
        expect(shown).toMatch(new RegExp(`${file}(?::|\\\\?", line )${line}`));
      }
    }),
    { seed: 1, numRuns: 25 },
  );
});

test("a secret in the exception or the frame's code stays masked", () => {
  const trace = pythonTrace(20, 20)
    .replace("the table is full", "refused password=hunter2hunter2")
    .replace("rows.fetch()", 'connect(password="opensesame99")');
  expect(entryLine(trace, 400) + shortened(trace, 2000)).not.toMatch(/hunter2|opensesame/);
});
