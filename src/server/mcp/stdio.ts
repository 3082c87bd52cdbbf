import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { messageOf } from "../../domain/errors.js";
import { clip, oneLine } from "../../domain/text.js";
import type { Tool } from "../../engine/tool.js";
import { MAX_BODY_BYTES } from "../limits.js";
import { createMcpServer } from "./server.js";

const report = (error: unknown) => process.stderr.write(`MCP: ${clip(oneLine(messageOf(error)), 500)}\n`);

/** Serves the tools on standard input and output, until the client hangs up. */
export function serveMcpStdio(tools: Tool[]): Promise<void> {
  const transport = new StdioServerTransport(process.stdin, process.stdout, { maxBufferSize: MAX_BODY_BYTES });
  serveStdio(() => createMcpServer(tools, report), { transport, onerror: report });
  return new Promise((resolve) => {
    const tearDown = transport.onclose;
    transport.onclose = () => {
      tearDown?.();
      resolve();
    };
  });
}
