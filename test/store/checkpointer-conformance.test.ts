import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { afterAll, beforeAll, describe } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { StoreCheckpointer } from "../../src/store/checkpointer.js";
import { openStore } from "../../src/store/open.js";
import { launchRedis, REDIS_SERVER } from "../support/redis.js";
import { recordingLog } from "./back-ends.js";

function conformance(checkpointerName, launch) {
  let backEnd = null;
  let store = null;
  beforeAll(async () => {
    backEnd = await launch();
    store = await openStore(loadConfig(backEnd.settings), recordingLog());
  });
  afterAll(async () => {
    await store.close();
    await backEnd.stop();
  });
  const initializer = {
    checkpointerName,
    createCheckpointer: () => new StoreCheckpointer(store),
    async destroyCheckpointer() {
      const rows = await store.list({ prefix: "", limit: 100_000 });
      await store.commit({ delete: rows.map(({ key }) => key) });
    },
  };
  validate(initializer);
  deltaChannelHistoryTests(initializer);
}

describe("LangGraph's checkpointer suite", () => {
  describe("embedded", () => {
    conformance("SQLite", () => {
      const folder = mkdtempSync(join(tmpdir(), "triage-test-"));
      return { settings: { AGENT_STATE_DIR: folder }, stop: () => rmSync(folder, { recursive: true }) };
    });
  });

  describe.skipIf(!REDIS_SERVER)("distributed", () => {
    conformance("Redis", async () => {
      const { url, stop } = await launchRedis();
      return { settings: { AGENT_REDIS_URL: url }, stop };
    });
  });
});
