import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { linesByReplica } from "../../src/detect/logs/activity.js";
import { bareService } from "../../src/domain/catalog.js";
import { collectLogs } from "../../src/gather/log-reading.js";
import { folderLogs, loggedServices } from "../../src/sources/folder/logs.js";
import { scratchFolder } from "../support/scratch.js";

const AT = Date.parse("2026-03-04T10:00:00Z");
const window = { from: AT - 7_200_000, at: AT, to: AT + 1_800_000 };
const line = (seconds, text = "INFO served") => `${new Date(AT + seconds * 1000).toISOString()} ${text}\n`;
const lines = (from, to, step, text) =>
  Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => line(from + index * step, text?.(index)));

async function readFrom(dataDir, request = {}) {
  const entries = [];
  const state = await folderLogs(dataDir, "UTC").read(
    {
      service: bareService("shop"),
      window,
      origin: null,
      signal: new AbortController().signal,
      ...request,
    },
    (entry) => entries.push(entry),
  );
  return { state, entries, messages: entries.map(({ message }) => message) };
}
const read = (files, request) => readFrom(scratchFolder(files), request);

describe("finding the files", () => {
  it("names a service for each log file or folder", async () => {
    const names = [
      "Payments_API.v2.log",
      "shop.log.1",
      "shop.log-20260101.gz",
      "web/a.txt",
      "api-2026-01-01.log",
      "syslog",
    ];
    const files = Object.fromEntries([...names, "README.md", ".DS_Store"].map((name) => [`logs/${name}`, ""]));
    const services = loggedServices(scratchFolder(files));
    expect(services.map(({ name }) => name).sort()).toEqual(["api", "payments-api-v2", "shop", "syslog", "web"]);
    expect(services).toContainEqual({ name: "payments-api-v2", raw_name: "Payments_API.v2" });
  });

  it("does not cover a service with no file", async () => {
    expect((await read({})).state).toBeNull();
    expect((await read({ "logs/shopping.log": line(0) })).state).toBeNull();
  });

  it("reads rotated and gzipped files, oldest first", async () => {
    const { state, messages } = await read({
      "logs/shop.log": line(0, "d"),
      "logs/shop.log.1": line(-1, "c"),
      "logs/shop.log.2.gz": gzipSync(line(-2, "b")),
      "logs/shop.log.10.gz": gzipSync(line(-3, "a")),
    });
    expect([state, messages]).toEqual([{ name: "logs/shop", status: "ok" }, ["a", "b", "c", "d"]]);
  });

  it("leaves out a large archive that ends before the window", async () => {
    const bulk = (from) => lines(from, from + 3000, 0.1, (index) => `INFO ${Math.sin(index)}`).join("");
    const { state, entries } = await read({
      // It is cut off, which would show if it were read.
      "logs/shop.log.3.gz": gzipSync(bulk(-190_000)).subarray(0, -100),
      "logs/shop.log.2.gz": gzipSync(line(-180_000) + bulk(-5000)),
      "logs/shop.log": line(0),
    });
    expect([state.status, entries.length]).toEqual(["ok", 30_002]);
  });
});

describe("the window", () => {
  it("gives the entries inside it, and those with no time", async () => {
    const text = `banner\n${line(-7201, "early")}${line(-7200, "first")}${line(1800, "last")}${line(1801, "late")}`;
    expect((await read({ "logs/shop.log": text })).messages).toEqual(["banner", "first", "last"]);
  });

  it("says what a log covers when it misses the window", async () => {
    const { state } = await read({ "logs/shop.log": line(3600) + line(7200) });
    expect(state.status).toBe("empty");
    expect(state.detail).toMatch(/2026-03-04T11:00:00Z to 2026-03-04T12:00:00Z.*AGENT_LOG_TIME_ZONE/);
    expect((await read({ "logs/shop.log": "" })).state).toEqual({ name: "logs/shop", status: "empty" });
  });

  const large = lines(-100_000, 100_000, 10, () => `ERROR failed\n\tat ${"x".repeat(420)}`);
  const IN_WINDOW = 901;

  it("reads the window of each large file first, and says so if it gets no further", async () => {
    const timeout = new AbortController();
    const request = { signal: timeout.signal, onProgress: (bytes) => bytes > 700_000 && timeout.abort() };
    const { entries, state } = await read(
      { "logs/shop/a.log": large.join(""), "logs/shop/b.log": large.join("") },
      request,
    );
    expect(entries).toHaveLength(2 * IN_WINDOW);
    expect(entries.every(({ line, raw }) => line === 0 && raw.endsWith("x"))).toBe(true);
    expect(state).toMatchObject({ status: "truncated", detail: expect.stringContaining("not read to its end") });
  });

  it.each([
    ["two logs joined", [...large.filter((_, index) => index % 2), ...large.filter((_, index) => index % 2 === 0)]],
    ["a late flush", [...large.toSpliced(10_000, 3).toSpliced(15_000, 0, ...large.slice(10_000, 10_003))]],
    ["newest first", large.toReversed()],
    ["two entries swapped", large.with(10_001, large[3001]).with(3001, large[10_001])],
  ])("misses nothing in a large file with %s", async (_, disordered) => {
    expect((await read({ "logs/shop.log": disordered.join("") })).entries).toHaveLength(IN_WINDOW);
  });
});

describe("files as they are saved", () => {
  const text = line(0, "ERROR café closed") + line(1, "INFO next");
  it.each([
    ["CRLF and a BOM", `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["CR alone", text.replaceAll("\n", "\r")],
    ["no-break spaces", text.replaceAll(" ", "\u00a0")],
    ["no last newline", text.trimEnd()],
    ["UTF-16", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["UTF-16, big-endian", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
    ["gzip under a plain name, in two members", Buffer.concat([gzipSync(text.slice(0, 9)), gzipSync(text.slice(9))])],
    ["the hole that truncating leaves", "\0".repeat(200_000) + text],
  ])("reads %s", async (_, content) => {
    const { state, messages } = await read({ "logs/shop.log": content });
    expect([state.status, messages]).toEqual(["ok", ["café closed", "next"]]);
  });

  it("reads on through invalid UTF-8, and says so", async () => {
    const { state, messages } = await read({ "logs/shop.log": Buffer.from(text, "latin1") });
    expect(messages).toEqual(["caf\uFFFD closed", "next"]);
    expect(state).toMatchObject({ status: "ok", detail: expect.stringMatching(/^logs\/shop.log .*save it as UTF-8$/) });
  });

  it("does not take a character that straddles two blocks for a bad one", async () => {
    const { state } = await read({ "logs/shop.log": line(0, `INFO ${"€".repeat(999)}`).repeat(100) });
    expect(state).toEqual({ name: "logs/shop", status: "ok" });
  });
});

describe("bad input", () => {
  const binary = Buffer.from(Array.from({ length: 5000 }, (_, index) => (index * 7919) % 251));

  it("names a binary file, and reads the others", async () => {
    const detail =
      "logs/shop/core.bin is a binary file, not a log in plain text or gzip; if it is text, save it as UTF-8";
    expect((await read({ "logs/shop/core.bin": binary })).state).toMatchObject({ status: "failed", detail });
    const { state, messages } = await read({ "logs/shop/core.bin": binary, "logs/shop/app.log": line(0) });
    expect([state.status, state.detail, messages]).toEqual(["truncated", detail, ["served"]]);
    expect((await read({ "logs/shop.log": Buffer.alloc(100) })).state.status).toBe("failed");
  });

  it("keeps what a cut-off gzip holds", async () => {
    const whole = gzipSync(lines(-999, 0, 1).join(""));
    const { state, entries } = await read({ "logs/shop.log.gz": whole.subarray(0, -20) });
    expect(state).toMatchObject({ status: "truncated", detail: "logs/shop.log.gz is a gzip file that is cut off" });
    expect(entries.length).toBeGreaterThan(950);
  });

  it("stops a gzip that expands without end", async () => {
    const member = gzipSync(Buffer.alloc(16 * 1024 ** 2, "a"));
    const { state } = await read({ "logs/shop.log.gz": Buffer.concat(Array(500).fill(member)) });
    expect(state.detail).toMatch(/expands more than 200 times/);
  });

  it("cuts a very long line, and reads on", async () => {
    const { state, entries } = await read({ "logs/shop.log": line(0, `ERROR ${"ab ".repeat(2e6)}`) + line(1) });
    expect(state).toMatchObject({ status: "truncated", detail: "logs/shop.log has 1 line cut at 64 KB" });
    expect(entries.map(({ level, raw }) => [level, raw.length <= 65_536])).toEqual([
      ["error", true],
      ["info", true],
    ]);
  });

  it("cuts deeply nested JSON", async () => {
    const deep = `{"level":"error","msg":"deep","a":${"[".repeat(5000)}${"]".repeat(5000)}}`;
    const { state, messages } = await read({ "logs/shop.log": deep });
    expect([state.status, messages]).toEqual(["truncated", ["deep"]]);
  });

  it("names a file that cannot be opened, without its absolute path", async () => {
    const dataDir = scratchFolder({ "logs/other.log": "" });
    symlinkSync(join(dataDir, "gone"), join(dataDir, "logs/shop.log"));
    expect((await readFrom(dataDir)).state).toMatchObject({ status: "failed", detail: "logs/shop.log does not exist" });
  });

  it("reads a service's folder once although it links to itself, and names a dead link in it", async () => {
    const dataDir = scratchFolder({ "logs/shop/pod/0.log": line(0) });
    symlinkSync(".", join(dataDir, "logs/shop/loop"));
    symlinkSync("gone", join(dataDir, "logs/shop/dead.log"));
    const { state, entries } = await readFrom(dataDir);
    expect(state).toMatchObject({ status: "truncated", detail: "logs/shop/dead.log: does not exist" });
    expect(entries).toHaveLength(1);
  });

  it("stops when its time is up, and says so", async () => {
    const timeout = new AbortController();
    const request = { signal: timeout.signal, onProgress: () => timeout.abort() };
    const { state, entries } = await read({ "logs/shop.log": lines(-7000, 0, 1).join("") }, request);
    expect(state).toMatchObject({ status: "truncated", detail: "logs/shop.log was not read to its end in time" });
    expect(entries.length).toBeLessThan(7000);
  });
});

describe("replicas", () => {
  const filesOf = (names) => Object.fromEntries(names.split(" ").map((name) => [`logs/shop/${name}`, line(0)]));

  it.each([
    ["shop-1.log shop-1.log.1 shop-2.log shop-2-2026-03-03.log gc.log", "shop-1 shop-2"],
    ["shop-7d9f8b6c5-x2k4p.log shop-5c8b7f9d44-qwrtz.log", "shop-5c8b7f9d44-qwrtz shop-7d9f8b6c5-x2k4p"],
    ["web1-access.log web1-error.log web2-access.log", "web1 web2"],
    ["10.0.0.1.log 10.0.0.2.log", "10.0.0.1 10.0.0.2"],
    ["3f2a9c1be07d.log a81c44d09e2f.log", "3f2a9c1be07d a81c44d09e2f"],
    ["shop-0/access.log shop-0/error.log shop-1/access.log", "shop-0 shop-1"],
    ["shop-a.out shop-a.err shop-b.out", "shop-a shop-b"],
    ["access.log error.log", ""],
    ["shop-1.log shop-1.log.1", ""],
    ["app.log app-1.log app-2.log", ""],
    ["app.1.log app.2.log", ""],
    ["2026-03-03.log 2026-03-04.log", ""],
    ["app20260303.log app20260304.log", ""],
    ["app-03-03-2026.log app-04-03-2026.log", ""],
    ["app-1772618400.log app-1772622000.log", ""],
    ["shop-out-0.log shop-out-1.log shop-error-0.log shop-error-1.log", ""],
  ])("finds in %s: %s", async (names, expected) => {
    const { entries } = await read(filesOf(names));
    expect([...new Set(entries.flatMap(({ instance }) => instance ?? []))].sort().join(" ")).toBe(expected);
  });

  it("counts all entries, and each trouble's, by replica", async () => {
    const refusals = [..."ghijklmnopqr"].map((name) => line(1, `ERROR card was declined for ${name}ay today`));
    const dataDir = scratchFolder({
      "logs/shop/shop-1.log": lines(0, 9, 1).join("") + line(10, "ERROR disk is full"),
      "logs/shop/shop-2.log": line(0, "ERROR disk is full").repeat(3) + refusals.join(""),
    });
    const request = { service: bareService("shop"), window, origin: null, signal: new AbortController().signal };
    const { logs } = await collectLogs({ logs: [folderLogs(dataDir, "UTC")] }, request);
    expect(logs.activity.writers.map(({ instance }) => instance).sort()).toEqual(["shop-1", "shop-2"]);
    expect(
      logs.troubles.map(({ stats }) => Object.fromEntries(linesByReplica(logs.activity, stats, 0, window.to))),
    ).toEqual([{ "shop-1": 1, "shop-2": 3 }, { "shop-2": 12 }]);
  });
});
