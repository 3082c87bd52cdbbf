import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, startTriage, TRIAGE_BIN, triage } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { AS, ledger, rawRequest, serveLedger, TOKENS } from "./setup.js";

async function startMcpHttp(env) {
  const server = startTriage(["mcp", "--http"], { ...env, MCP_PORT: "0" });
  const [url] = await eventually(() => server.output.stderr.match(/http:\/\/127\.0\.0\.1:\d+\/mcp/));
  return { ...server, url };
}

const overHttp = (url) => new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: AS.reader } });

const TRANSPORTS = {
  "triage mcp": async (env) =>
    new StdioClientTransport({ command: process.execPath, args: [TRIAGE_BIN, "mcp"], env, cwd: scratchFolder() }),
  "triage mcp --http": async (env) => overHttp((await startMcpHttp({ ...env, ...TOKENS })).url),
  "triage serve": async (env) => overHttp(`${(await serveLedger({ ...env, ...TOKENS })).url}/mcp`),
};

describe.each(Object.keys(TRANSPORTS))("the official client of %s", (name) => {
  test.each(["legacy", "auto"])("lists and calls the read tools (%s negotiation)", async (mode) => {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    await client.connect(await TRANSPORTS[name]((await ledger()).env));
    onTestFinished(() => client.close());

    const { tools } = await client.listTools();
    expect(tools).toHaveLength(10);
    for (const tool of tools) {
      expect(tool).toMatchObject({ annotations: { readOnlyHint: true }, inputSchema: { additionalProperties: false } });
    }
    expect(tools.find((tool) => tool.name === "get_incident").inputSchema.required).toEqual(["incident_id"]);

    const found = await client.callTool({ name: "get_incident", arguments: { incident_id: " inc-001 " } });
    expect(found).toMatchObject({ isError: false, structuredContent: { incident: { id: "INC-001" } } });
    expect(JSON.parse(found.content[0].text)).toEqual(found.structuredContent);
    for (const [call, cause] of [
      [{ name: "get_incident" }, "incident_id"],
      [{ name: "get_incident", arguments: { incident_id: 1 } }, "incident_id"],
      [{ name: "get_incident", arguments: { incident_id: "INC-001", verbose: true } }, "verbose"],
      [{ name: "get_incident", arguments: { incident_id: "INC-999" } }, "INC-999"],
      [{ name: "restart_service", arguments: {} }, "Unknown tool"],
    ]) {
      const { isError, structuredContent } = await client.callTool(call);
      expect([isError, structuredContent]).toEqual([true, { error: expect.stringContaining(cause) }]);
    }
  });
});

test("over HTTP a bare call is answered as SSE, behind the usual checks, until SIGTERM", async () => {
  const { env } = await ledger();
  const server = await startMcpHttp({ ...env, ...TOKENS });
  const params = { name: "get_incident", arguments: { incident_id: "INC-002" } };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params });
  const accept = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const post = (headers) => fetch(server.url, { method: "POST", body, headers: { ...accept, ...headers } });

  const [, data] = (await (await post(AS.reader)).text()).match(/^data: (.+)$/m);
  const printed = await triage(["tool", params.name, JSON.stringify(params.arguments)], env);
  expect(JSON.parse(data).result.structuredContent).toEqual(printed.json());
  const refused = await Promise.all([{}, AS.sender, { ...AS.reader, origin: "https://elsewhere.example" }].map(post));
  expect(refused.map(({ status }) => status)).toEqual([401, 403, 403]);
  expect(await server.stop()).toBe(0);
});

test("over HTTP with no tokens, a foreign Host is refused", async () => {
  const { url } = await startMcpHttp((await ledger()).env);
  expect((await rawRequest(url, { method: "POST", headers: { host: "elsewhere.example" } })).status).toBe(403);
});

test("over stdio, a broken line is survived, and the client's hanging up ends the process", async () => {
  const { child, output, exited } = startTriage(["mcp"], (await ledger()).env);
  child.stdin.write(`{broken\n${JSON.stringify({ jsonrpc: "2.0", id: 7, method: "tools/list" })}\n`);
  await eventually(() => output.stdout.includes('"id":7') && output.stdout.endsWith("\n"));
  child.stdin.end();
  expect(await exited).toBe(0);
  for (const line of output.stdout.trim().split("\n")) expect(JSON.parse(line).jsonrpc).toBe("2.0");
});
