import fc from "fast-check";
import { expect, test } from "vitest";
import { IncidentId, normalizeIncidentId, normalizeSlug, Slug, toSlug } from "../../src/domain/ids.js";
import { clip, oneLine } from "../../src/domain/text.js";
import { parseIsoTime, toTimestamp } from "../../src/domain/time.js";

const anyText = fc.string({ unit: "grapheme", maxLength: 200 });

test("the strict id parser refuses what the forgiving one takes", () => {
  expect(normalizeIncidentId(" inc-002 ")).toBe("INC-002");
  expect(IncidentId.safeParse("inc-002").success).toBe(false);
});

test.each(["ınc-002", "INC-٢", "INC-002\nINC-003", "INC-", "INC-2; DROP TABLE incidents"])("%j is no id", (text) => {
  expect(normalizeIncidentId(text)).toBeNull();
});

test.each([
  ["Payments_API.v2", "payments-api-v2"],
  ["KubePodCrashLooping", "kube-pod-crash-looping"],
  ["KubeAPIDown", "kube-api-down"],
  ["  Café  Menü ", "cafe-menu"],
  ["支付-api", "u652f-u4ed8-api"],
  ["---", null],
])("the outside name %j is the slug %j", (name, slug) => expect(toSlug(name)).toBe(slug));

test("a tool's slug forgives case, but never a path", () => {
  expect([" Inventory ", "../inventory", "a/b"].map(normalizeSlug)).toEqual(["inventory", null, null]);
});

test("any name makes a strict slug or none, and a slug stays as it is", () => {
  const property = fc.property(anyText, (name) => {
    const slug = toSlug(name);
    return slug === null || (Slug.safeParse(slug).success && toSlug(slug) === slug);
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
});

test.each([
  ["2026-07-05 09:02", "2026-07-05T09:02:00Z"],
  ["2026-07-05T11:02:00+0200", "2026-07-05T09:02:00Z"],
  ["2026-07-05T09:02:00.123456789Z", "2026-07-05T09:02:00.123Z"],
])("%s is %s", (text, timestamp) => expect(toTimestamp(parseIsoTime(text))).toBe(timestamp));

test.each(["2026-02-30", "2026-07-05T25:00:00Z", "07/05/2026", "yesterday", "9999-12-31T23:00:00-05:00"])(
  "%s is no time",
  (text) => {
    expect(parseIsoTime(text)).toBeNull();
  },
);

test("a timestamp reads back as the time that it was made from", () => {
  const property = fc.property(fc.integer({ min: 0, max: 4e12 }), (time) => parseIsoTime(toTimestamp(time)) === time);
  fc.assert(property, { seed: 3 });
});

test("clipped text is short enough and whole, and one line has no control characters", () => {
  const property = fc.property(anyText, fc.integer({ min: 1, max: 50 }), (text, max) => {
    const short = clip(text, max);
    return short.length <= max && short.isWellFormed() && !/\p{Cc}/u.test(oneLine(`${text}\u001b[2J\n`));
  });
  fc.assert(property, { seed: 4 });
});
