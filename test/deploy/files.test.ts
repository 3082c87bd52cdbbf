import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { loadConfig } from "../../src/config/config.js";
import { openSources } from "../../src/sources/open.js";
import { standIn } from "../support/loopback.js";
import { findProgram, startProcess } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { configOf, inImage } from "./pod.js";

const DEPLOY = fileURLToPath(new URL("../../deploy", import.meta.url));
const [PROMTOOL, AMTOOL, COMPOSE, ACTIONLINT, BUSYBOX] = [
  "promtool",
  "amtool",
  "docker-compose",
  "actionlint",
  "busybox",
].map((name) => findProgram(name));
const PINNED = /:v?\d+\.\d+\.\d+/;

const read = (path) => readFileSync(join(DEPLOY, path), "utf8");
const run = (program, args, env = {}) =>
  execFileSync(program, args, { cwd: DEPLOY, env, encoding: "utf8", stdio: "pipe" });

const configIn = (env, options) => configOf(inImage(env), options);

describe("the image", () => {
  test("keeps exactly the packages that the bundle leaves out", () => {
    const external = JSON.parse(/external: (\[.*?\])/s.exec(read("../scripts/build.mjs"))[1]);
    const kept = /keep-packages\.mjs (.*)/.exec(read("Dockerfile"))[1].split(" ");
    const cwd = scratchFolder({ "package.json": read("../package.json") });
    execFileSync(process.execPath, [join(DEPLOY, "keep-packages.mjs"), ...kept], { cwd });
    const manifest = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
    expect(Object.keys({ ...manifest.dependencies, ...manifest.devDependencies }).sort()).toEqual(external.sort());
  });

  test.skipIf(!BUSYBOX)("checks its health directly, whatever proxy is set", async () => {
    const asked = [];
    const [service, proxy] = await Promise.all(
      ["service", "proxy"].map((name) =>
        standIn(({ url }, response) => response.end(`${asked.push(name + url.pathname)}`)),
      ),
    );
    const [, command] = /^HEALTHCHECK .* CMD (.*)/m.exec(read("Dockerfile"));
    const env = { AGENT_PORT: new URL(service).port, http_proxy: proxy };
    expect(await startProcess(BUSYBOX, ["sh", "-c", `${BUSYBOX} ${command}`], { env }).exited).toBe(0);
    expect(asked).toEqual(["service/readyz"]);
  });

  test("is pinned, and does not run as root", () => {
    for (const from of read("Dockerfile").match(/^FROM .*/gm)) expect(from).toMatch(PINNED);
    expect(read("Dockerfile")).toMatch(/^USER [1-9]/m);
  });
});

test.skipIf(!PROMTOOL)("Prometheus accepts its configuration, and the rules pass their tests", () => {
  expect(run(PROMTOOL, ["check", "config", "prometheus/prometheus.yml"])).toContain("5 rules found");
  expect(run(PROMTOOL, ["test", "rules", "prometheus/rules.test.yml"])).toContain("SUCCESS");
});

test.skipIf(!AMTOOL)("Alertmanager sends triage every alert but those about triage", () => {
  const receiverOf = (alert) =>
    run(AMTOOL, ["config", "routes", "test", "--config.file=alertmanager/alertmanager.yml", `alertname=${alert}`], {
      HOME: scratchFolder(),
    }).trim();
  expect(receiverOf("KubePodCrashLooping")).toBe("triage");
  expect(receiverOf("AgentTriageSchemaFailures")).toBe("on-call");
});

describe.skipIf(!COMPOSE)("the Compose file", () => {
  const TOKENS = { TRIAGE_SENDER_TOKEN: "sender-token-for-a-test", TRIAGE_OPERATOR_TOKEN: "operator-token-for-a-test" };
  // A copy, so that a developer's deploy/.env plays no part.
  const services = (env, ...flags) => {
    const file = join(scratchFolder({ "compose.yaml": read("compose.yaml") }), "compose.yaml");
    return JSON.parse(run(COMPOSE, ["-f", file, ...flags, "config", "--format", "json"], env)).services;
  };

  test("pins every image, publishes only on loopback, and leaves Ollama to a profile", () => {
    expect(Object.keys(services(TOKENS))).toEqual([
      "alertmanager",
      "jaeger",
      "prometheus",
      "redis",
      "triage",
      "worker",
    ]);
    const all = services(TOKENS, "--profile", "ollama");
    expect(all).toHaveProperty("ollama");
    for (const { image, build, ports = [] } of Object.values(all)) {
      if (!build) expect(image).toMatch(PINNED);
      for (const port of ports) expect(port.host_ip).toBe("127.0.0.1");
    }
    expect(all.redis.command.join(" ")).toContain("--appendonly yes");
  });

  test("gives the service and the worker valid settings, and time to drain", () => {
    const { triage, worker } = services(TOKENS);
    expect(configIn(triage.environment).AGENT_API_TOKENS.map(({ role }) => role)).toEqual(["sender", "operator"]);
    const { AGENT_DRAIN_TIMEOUT_S } = configIn(worker.environment, { worker: true });
    expect(Number(/^(\d+)s$/.exec(worker.stop_grace_period)[1])).toBeGreaterThan(AGENT_DRAIN_TIMEOUT_S);
  });

  test("mounts a data folder that knows nothing, and not the demo shop", async () => {
    const { triage, worker } = services(TOKENS);
    for (const { volumes } of [triage, worker])
      expect(volumes).toMatchObject([{ source: expect.stringMatching(/\/data$/) }]);
    const { catalog } = await openSources(loadConfig({ AGENT_DATA_DIR: join(DEPLOY, "data") }), null);
    expect(await Promise.all([catalog.services(), catalog.runbooks(), catalog.problems()])).toEqual([[], [], []]);
  });

  test("has no default tokens", () => {
    expect(() => services({})).toThrow("set it in deploy/.env");
  });
});

test.skipIf(!ACTIONLINT)("actionlint accepts the release workflow", () => {
  expect(run(ACTIONLINT, ["-shellcheck=", "-pyflakes=", "../.github/workflows/release.yml"])).toBe("");
});
