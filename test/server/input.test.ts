import fc from "fast-check";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { readJson } from "../../src/server/http/input.js";

const echo = new Hono()
  .post("/", async (c) => c.json({ value: await readJson(c) }))
  .onError((error, c) => c.json({ error: error.message }));

async function read(body, type = "application/json") {
  const response = await echo.request("/", { method: "POST", body, headers: { "content-type": type } });
  return response.json();
}

const nested = (depth, inner) => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;

test("32 levels are read and 33 refused, whatever brackets and escapes the strings hold", async () => {
  const awkward = fc.string({ unit: fc.constantFrom("[", "]", "{", "}", '"', "\\", "a"), maxLength: 80 });
  const property = fc.asyncProperty(awkward, async (text) => {
    const body = (depth) => `[${JSON.stringify(text)},${nested(depth - 1, JSON.stringify(text))}]`;
    expect(await read(body(32))).toEqual({ value: JSON.parse(body(32)) });
    expect((await read(body(33))).error).toMatch(/nested more than 32 levels/);
  });
  await fc.assert(property, { seed: 13, numRuns: 200 });
});

test("a list may have 20,000 entries, whatever is inside them, and no more", async () => {
  const list = (length) => JSON.stringify(Array(length).fill([",", ","]));
  expect((await read(list(20_000))).value).toHaveLength(20_000);
  expect((await read(list(20_001))).error).toMatch(/more than 20000 entries/);
});

test("a byte order mark and a charset are accepted", async () => {
  expect(await read('\uFEFF{"a":1}', "Application/JSON; charset=utf-8")).toEqual({ value: { a: 1 } });
});

test("bytes that are not UTF-8 are refused rather than replaced", async () => {
  expect((await read(Buffer.from('{"a":"café"}', "latin1"))).error).toMatch(/cannot be read as JSON.*utf-8/i);
});
