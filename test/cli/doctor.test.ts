import { expect, test } from "vitest";
import { checkModel } from "../../src/cli/doctor/model.js";
import { loadConfig } from "../../src/config/config.js";
import { replyJson, standIn, unusedPort } from "../support/loopback.js";
import { calls, completion, says } from "../support/model.js";
import { spawnTriage, triage } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

/** A server that counts a token a word, and silently drops what is past its window. */
async function modelServer({ window, callsTools }) {
  const url = await standIn(({ body }, response) => {
    const { messages, tools } = JSON.parse(body);
    const usage = { prompt_tokens: Math.min(window, messages[0].content.split(" ").length), completion_tokens: 1 };
    replyJson(response, { ...completion(tools && callsTools ? calls(tools[0].function.name) : says("OK")), usage });
  });
  return { OPENAI_BASE_URL: url };
}

async function doctor(env, run = triage) {
  const { code, json } = await run(["doctor", "--json"], env);
  return { code, checks: Object.fromEntries(json().checks.map((check) => [check.name, check])) };
}

test("a sound set-up passes", async () => {
  const collector = await standIn((_request, response) => response.end());
  const { code, checks } = await doctor({
    ...(await modelServer({ window: 4096, callsTools: true })),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector,
  });
  expect(code).toBe(0);
  expect(Object.values(checks).filter(({ status }) => status !== "ok")).toMatchObject([
    { name: "live sources", status: "skipped" },
  ]);
});

test("a model that calls no tools, behind a window that is too small, is found out", async () => {
  const { code, checks } = await doctor(await modelServer({ window: 2048, callsTools: false }));
  expect(code).toBe(1);
  expect(checks["tool calling"]).toMatchObject({ status: "failed", cure: expect.stringContaining("workflow") });
  expect(checks["context window"]).toMatchObject({ status: "failed", detail: expect.stringContaining("only 2048") });
});

test("a model that nobody configured, and that does not run, is only a warning", async () => {
  const config = loadConfig({ OPENAI_BASE_URL: `http://127.0.0.1:${await unusedPort()}/v1` });
  expect(await checkModel({ ...config, modelIsOptional: true })).toMatchObject([
    { status: "warning", cure: expect.stringContaining("To add a model") },
  ]);
});

test("each part that is down fails with its cure", async () => {
  const address = `127.0.0.1:${await unusedPort()}`;
  const urls = ["OPENAI_BASE_URL", "AGENT_PROMETHEUS_URL", "AGENT_LOKI_URL", "OTEL_EXPORTER_OTLP_ENDPOINT"];
  const { checks } = await doctor(
    {
      ...Object.fromEntries(urls.map((name) => [name, `http://${address}`])),
      AGENT_REDIS_URL: `redis://${address}`,
      AGENT_DATA_DIR: scratchFolder({ "services.yaml": "- status: meh\n" }),
    },
    spawnTriage,
  );
  expect(Object.values(checks).map(({ status, cure }) => [status, Boolean(cure)])).toEqual(
    Array(6).fill(["failed", true]),
  );
});
