import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { Clearance } from "../../src/actions/approval.js";
import { availableActions, describeEffect, effectOf, sealOf } from "../../src/actions/effect.js";
import { executeAction } from "../../src/actions/executor.js";
import { CapturedOutput, resultText } from "../../src/actions/output.js";
import { standIn, unusedPort } from "../support/loopback.js";
import { eventually } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

const PROPOSAL = { name: "restart", service: "cart", reason: "It is stuck." };
const declare = (effect, services = null) => [{ name: "restart", description: null, services, effect }];
const node = (script, ...args) => ({ kind: "command", argv: [process.execPath, "-e", script, ...args] });
const post = (url) => ({ kind: "http", method: "POST", url });

function grant(effect, { action: fields, now } = {}) {
  const declared = declare(effect);
  const action = {
    ...PROPOSAL,
    id: "act-1",
    status: "approved",
    decision: { by: "on-call", reason: "Yes.", at: "2026-01-01T00:00:00Z" },
    expires_at: "2999-01-01T00:00:00Z",
    ...fields,
  };
  const circumstances = { declared, incident: { id: "INC-7", status: "open" }, writesDisabled: false, ...now };
  return Clearance.grant(action, sealOf(action.id, effectOf(PROPOSAL, declared)), circumstances);
}

const execute = (effect, options = {}) =>
  executeAction(grant(effect), { timeoutMs: 30_000, signal: new AbortController().signal, secrets: [], ...options });

/** A process that was killed but not yet reaped has ended too. */
function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

describe("a clearance", () => {
  const effect = { kind: "command", argv: ["restart", "{service}"] };

  it("holds the effect with its target filled in", () => {
    expect(grant(effect).effect).toEqual({ kind: "command", argv: ["restart", "cart"] });
  });

  it.each([
    ["nobody approved", { action: { status: "proposed", decision: null } }, /Nobody has approved/],
    ["it was rejected", { action: { status: "rejected" } }, /Nobody has approved/],
    ["it has expired", { action: { expires_at: "2020-01-01T00:00:00Z" } }, /expired at 2020-01-01 00:00 UTC/],
    ["the kill switch is on", { now: { writesDisabled: true } }, /AGENT_WRITES_DISABLED/],
    ["the incident is over", { now: { needless: "INC-7 is resolved" } }, /INC-7 is resolved/],
    ["the command was edited", { now: { declared: declare({ ...effect, argv: ["drop"] }) } }, /has changed/],
    ["the target is another", { action: { service: "ledger" } }, /has changed/],
    ["the action was removed", { now: { declared: [] } }, /not declared/],
    ["the allow-list has shrunk", { now: { declared: declare(effect, ["ledger"]) } }, /not allowed on "cart".*ledger/],
  ])("is withheld when %s", (_, changes, reason) => {
    expect(grant(effect, changes)).toEqual({ reason: expect.stringMatching(reason), lapsed: expect.any(Boolean) });
  });

  it("offers resolve_incident only beside a declared action", () => {
    expect(availableActions([])).toEqual([]);
    expect(availableActions(declare(effect)).map(({ name }) => name)).toEqual(["restart", "resolve_incident"]);
  });
});

describe("a command", () => {
  it("gets its arguments as they are, with no shell", async () => {
    const outcome = await execute(node("console.log(process.argv.slice(1).join('|'))", "$HOME; *", "x/{service}"));
    expect(outcome).toEqual({ status: "succeeded", result: "Exit 0.\n$HOME; *|x/cart" });
  });

  it("fails on another exit code, or a program that is missing", async () => {
    expect(await execute(node("console.error('no'); process.exit(3)"))).toEqual({
      status: "failed",
      result: "Exit 3.\nno",
    });
    const missing = await execute({ kind: "command", argv: [join(scratchFolder(), "absent")] });
    expect(missing).toEqual({ status: "failed", result: expect.stringMatching(/Could not be started.*ENOENT/) });
  });

  it("sees its own configuration and none of ours", async () => {
    onTestFinished(() => vi.unstubAllEnvs());
    for (const name of ["OPENAI_API_KEY", "AGENT_API_TOKENS", "SOME_OTHER", "KUBECONFIG"]) vi.stubEnv(name, "x");
    const { result } = await execute(node("console.log(Object.keys(process.env).join(' '))"));
    expect(result.split(/\s/)).toEqual(expect.arrayContaining(["PATH", "KUBECONFIG", "TRIAGE_ACTION_ID"]));
    expect(result).not.toMatch(/OPENAI|AGENT_|SOME_OTHER/);
  });

  it("has its output bounded, cleaned and redacted", async () => {
    const script = "console.log('\\x1b[31mour-own-value\\0 redis://u:hunter22@db', 'x '.repeat(5e6))";
    const { status, result } = await execute(node(script), { secrets: ["our-own-value"] });
    expect([status, result.length]).toEqual(["succeeded", 4000]);
    expect(result).toMatch(/^Exit 0\.\n\[REDACTED\] redis:\/\/u:\[REDACTED\]@db x x/);
  });

  it.each([
    ["stderr", 900, "console.error"],
    ["stdout", 900, "console.log"],
    ["stdout", 50_000, "console.log"],
  ])("keeps the error on %s after %d lines", async (_, count, print) => {
    const script = `for (let n = 1; n <= ${count}; n++) console.log("waiting for pod number " + n); ${print}("error: quota exceeded"); process.exitCode = 1`;
    const { result } = await execute(node(script));
    expect(result).toMatch(/^Exit 1\.\nwaiting for pod number 1\n.*\n…\n.*\nerror: quota exceeded$/s);
    expect(result).toContain(`number ${count}\n`);
    expect(result.length).toBeLessThanOrEqual(4000);
  });

  it("is killed together with its children when the worker stops", async () => {
    const file = join(scratchFolder(), "pid");
    const script = `
      const child = require("child_process").spawn(process.execPath, ["-e", "setTimeout(() => {}, 60000)"]);
      require("fs").writeFileSync(process.argv[1], String(child.pid));`;
    const stop = new AbortController();
    const outcome = execute(node(script, file), { signal: stop.signal });
    const pid = await eventually(() => Number(readFileSync(file, "utf8")));
    expect(isRunning(pid)).toBe(true);
    stop.abort();
    expect((await outcome).status).toBe("unknown");
    await eventually(() => !isRunning(pid));
  });

  it("is killed at the timeout, even if it ignores SIGTERM", async () => {
    const outcome = await execute(node("process.on('SIGTERM', () => {}); setTimeout(() => {}, 60000)"), {
      timeoutMs: 300,
    });
    expect(outcome).toEqual({ status: "failed", result: expect.stringMatching(/^Killed after 0.3 s/) });
  });
});

describe("a request", () => {
  it("carries the action's id and its credentials, and shows none of them", async () => {
    const seen = [];
    const url = await standIn((request, response) => {
      seen.push(request);
      response.writeHead(202).end(`you sent ${request.headers.authorization.slice(6)} and t0k3n-value and p@ss-w0rd`);
    });
    const effect = post(`${url.replace("//", "//bot:p%40ss-w0rd@")}/restart/{service}?force=1&sig=t0k3n-value`);
    const { status, result } = await execute(effect);
    const [{ method, url: target, headers }] = seen;
    expect([status, method, target.pathname]).toEqual(["succeeded", "POST", "/restart/cart"]);
    expect(headers).toMatchObject({ "idempotency-key": "act-1", authorization: `Basic ${btoa("bot:p@ss-w0rd")}` });
    expect(result).toBe("HTTP 202.\nyou sent [REDACTED] and [REDACTED] and [REDACTED]");
    expect(describeEffect(grant(effect).effect)).toBe(`POST ${url}/restart/cart?force=1&sig=[REDACTED]`);
  });

  it.each([
    ["a redirect", (response) => response.writeHead(307, { location: "/elsewhere" }).end(), "failed"],
    ["a refusal", (response) => response.writeHead(403).end(), "failed"],
    ["a server error", (response) => response.writeHead(500).end(), "failed"],
    ["a gateway timeout", (response) => response.writeHead(504).end(), "unknown"],
    ["a dropped connection", (response) => response.destroy(), "unknown"],
    ["silence", () => {}, "unknown"],
    ["a 200 whose body never ends", (response) => response.write("working"), "succeeded"],
  ])("is sent once and, after %s, ends as it should", async (_, answer, status) => {
    let requests = 0;
    const url = await standIn((_request, response) => {
      requests += 1;
      answer(response);
    });
    expect([(await execute(post(url), { timeoutMs: 2000 })).status, requests]).toEqual([status, 1]);
  });

  it("keeps the end of a long answer", async () => {
    const url = await standIn((_request, response) =>
      response.writeHead(500).end(`${"step done\n".repeat(50_000)}out of quota`),
    );
    expect((await execute(post(url))).result).toMatch(/^HTTP 500\.\nstep done\n.*\n…\n.*\nout of quota$/s);
  });

  it("has failed if no connection was made", async () => {
    const outcome = await execute(post(`http://127.0.0.1:${await unusedPort()}/`));
    expect(outcome).toEqual({ status: "failed", result: expect.stringMatching(/^Not sent: .*ECONNREFUSED/) });
  });
});

describe("a secret that spans a cut", () => {
  const OURS = "ZQZQZQZQZQZQZQZQZQZQ";
  const shown = (text) => {
    const output = new CapturedOutput();
    for (const chunk of text.match(/.{1,5000}/gs)) output.add(Buffer.from(chunk));
    return resultText("Exit 1.", [output], [OURS]);
  };
  const fill = (unit, length) => unit.repeat(Math.ceil(length / unit.length)).slice(0, length);

  it.each([OURS, `password=${OURS.replaceAll("ZQ", "Q7")}`])("of the shown text stays masked: %s", (secret) => {
    for (let shift = -40; shift <= 40; shift += 4) {
      const text = `${fill("a ", 1330 + shift)} ${secret} ${fill("b ", 6000)} ${secret} ${fill("c ", 2650 + shift)}`;
      expect(shown(text)).not.toMatch(/Q/);
    }
  });

  it.each([OURS, `password=${OURS.replaceAll("ZQ", "Q7")}`])("of the kept bytes stays masked: %s", (secret) => {
    // Bytes that are removed bring the cut into sight.
    const blank = (length) => fill("\0", length);
    for (const inside of [5, 15]) {
      const text = `begun\n${blank(65_530 - inside)}${secret}${blank(9000)}${secret}${blank(65_530 - inside)}\nended`;
      expect(shown(text)).toBe("Exit 1.\nbegun\n…\nended");
    }
  });
});
