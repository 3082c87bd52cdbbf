import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, it } from "vitest";
import { DataError, Unavailable } from "../../src/domain/errors.js";
import { eventually } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { startScript, storeFor } from "./back-ends.js";

const storeIn = (folder) => storeFor({ AGENT_STATE_DIR: folder });
const modeOf = (path) => statSync(path).mode & 0o777;

describe("the SQLite store", () => {
  it("makes its folder, and keeps it and every file private", async () => {
    const folder = join(scratchFolder(), "deep", "state ?#%");
    await (await storeIn(folder)).commit({ put: [{ key: "a", value: "1" }] });
    expect(modeOf(folder)).toBe(0o700);
    expect(readdirSync(folder).map((file) => [file, modeOf(join(folder, file))])).toEqual([
      ["triage.db", 0o600],
      ["triage.db-shm", 0o600],
      ["triage.db-wal", 0o600],
    ]);
  });

  it("leaves everything in its main file when it is closed", async () => {
    const folder = scratchFolder();
    const store = await storeIn(folder);
    await store.commit({ put: [{ key: "a", value: "1" }] });
    await store.close();
    const copy = await storeIn(scratchFolder({ "triage.db": readFileSync(join(folder, "triage.db")) }));
    expect(await copy.get("a")).toMatchObject({ value: "1" });
  });

  it("loses no update when processes create and write it together", async () => {
    const folder = join(scratchFolder(), "state");
    const writers = [1, 2, 3].map(() => startScript("count", { AGENT_STATE_DIR: folder }, "300"));
    await Promise.all(writers.map(({ exited }) => exited));
    expect(writers.map(({ output }) => output.stderr)).toEqual(["", "", ""]);
    expect((await (await storeIn(folder)).get("count")).value).toBe("900");
  });

  it("keeps every commit of a killed process, whole", async () => {
    const folder = scratchFolder();
    const writer = startScript("count", { AGENT_STATE_DIR: folder }, "Infinity");
    await eventually(() => writer.output.stdout.length > 1000);
    await writer.stop("SIGKILL");
    const [count, twin] = await (await storeIn(folder)).getMany(["count", "twin"]);
    expect(Number(count.value)).toBeGreaterThanOrEqual(Number(writer.output.stdout.trim().split("\n").at(-1)));
    expect(twin.value).toBe(count.value);
  });

  it("refuses a commit while another connection keeps the lock, and works again after", async () => {
    const folder = scratchFolder();
    const store = await storeIn(folder);
    const other = new Database(join(folder, "triage.db"));
    other.exec("BEGIN IMMEDIATE");
    const batch = { put: [{ key: "a", value: "1" }] };
    await expect(store.commit(batch)).rejects.toEqual(
      new Unavailable("Another process is keeping triage.db in AGENT_STATE_DIR locked."),
    );
    expect(await store.get("a")).toBeNull();
    other.exec("ROLLBACK");
    other.close();
    expect(await store.commit(batch)).toBe(true);
  });

  it("names a folder that it may not write to", async () => {
    const folder = scratchFolder();
    chmodSync(folder, 0o555);
    const { exited, output } = startScript("open-unprivileged", {}, folder);
    await exited;
    expect(output.stdout).toContain(`"${folder}": permission denied. Set AGENT_STATE_DIR`);
  });

  it("names a folder that is a file", async () => {
    const folder = join(scratchFolder({ state: "" }), "state");
    await expect(storeIn(folder)).rejects.toThrow(`"${folder}": it is a file. Set AGENT_STATE_DIR`);
  });

  it("says that a file is damaged, and leaves it as it is", async () => {
    const folder = scratchFolder({ "triage.db": "not a database\n".repeat(100) });
    const error = await storeIn(folder).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(DataError);
    expect(error.message).toMatch(/triage\.db in AGENT_STATE_DIR is damaged .* move it aside/);
    expect(statSync(join(folder, "triage.db")).size).toBe(1500);
  });

  it("refuses the file of a newer release", async () => {
    const folder = scratchFolder();
    const newer = new Database(join(folder, "triage.db"));
    newer.exec("PRAGMA user_version = 2");
    newer.close();
    await expect(storeIn(folder)).rejects.toThrow(/newer release; upgrade/);
  });
});
