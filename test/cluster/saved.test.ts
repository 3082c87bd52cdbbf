import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { chatter, incidentOn, jump, lines, series } from "../support/estate.js";
import { NO_MODEL, triage } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import {
  app,
  condition,
  died,
  node,
  object,
  podName,
  RUNNING,
  saved,
  service,
  time,
  UNREADY,
  waiting,
  warning,
} from "./objects.js";

const command = (files, ...args) => triage([...args, "--data", scratchFolder(files)], NO_MODEL);
const scan = async (files) => (await command(files, "scan", "--at", time(0), "--json")).json();
const log = (...parts) => parts.flat().sort().join("\n");

describe("saved objects", () => {
  const objects = [...app("api", { pods: [died("OOMKilled", 137)] }), service("api")];
  const list = (items, kind = "List") => JSON.stringify({ kind, items }, null, 4);
  const dumped = (kind) =>
    list(
      objects.filter((each) => each.kind === kind).map(({ kind, apiVersion, ...rest }) => rest),
      `${kind}List`,
    );

  test.each([
    ["gzipped JSON", { "kubernetes/a/b.json.gz": gzipSync(list(objects)) }],
    ["YAML documents", { "kubernetes/all.yaml": objects.map((each) => stringify(each)).join("---\n") }],
    ["two files that overlap", { "kubernetes/a.json": list(objects), "kubernetes/b.json": list(objects) }],
    [
      "a dump's folder",
      { "kubernetes/shop/pods.json": dumped("Pod"), "kubernetes/shop/api/logs.txt": "==== START logs" },
    ],
    [
      "a dump's output",
      {
        "kubernetes/dump": `${dumped("Service")}\n${dumped("Pod")}\n==== START logs for a ====\n{\n}\n{\n==== END logs for a ====\n${dumped("Node")}\n`,
      },
    ],
  ])("are read from %s", async (_, files) => {
    const { faults, sources } = await scan(files);
    expect(faults).toMatchObject([
      { name: "api", kind: "out_of_memory", evidence: expect.not.stringContaining("other pod") },
    ]);
    expect(sources).toEqual([{ name: "saved-kubernetes", status: "ok" }]);
  });

  test("in a wrong file cost only themselves, and nothing of it is quoted", async () => {
    const files = {
      ...saved(app("web")),
      "kubernetes/cut.json": '{"data": {"key": hunter2',
      "kubernetes/table.txt": "NAME READY",
    };
    const { stdout } = await command(files, "scan", "--at", time(0));
    expect(stdout).toMatch(/^No problem in what was read, among 2 pods\.\nNot seen: .*(cut\.json|table\.txt)/s);
    expect(stdout).not.toContain("hunter2");
  });
});

test("a scan says when there is nothing to scan, and gives each command a line of its own", async () => {
  expect(await triage(["scan"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--kubeconfig") });
  const files = {
    ...saved(app("api", { pods: [died("Error", 1)] })),
    "logs/api.log": log(lines(-30, -25, 5, "FATAL no licence file")),
  };
  const { stdout } = await command(files, "scan", "--at", time(0));
  expect(stdout).toContain(`\n    kubectl -n shop logs pod/${podName("api")} -c app --previous --tail=50\n`);
  expect(stdout.replace(/\s+/g, " ")).toMatch(/its last words were “.*no licence file”/);
});

test("an object's tool gives its state and events, and no secret", async () => {
  const env = Object.entries({ POOL: "5", DB_PASSWORD: "1234", STRIPE: "opensesame", DB: "pg://me:hunter2@db/x" }).map(
    ([name, value]) => ({ name, value }),
  );
  const files = saved(
    app("api", { container: { env, args: ["--login", "swordfish"] } }),
    warning("Pod", podName("api"), "Unhealthy", "probe failed: password=letmein"),
    object("Secret", "db", { data: { key: "c2VjcmV0" } }),
  );
  const ask = (args) => command(files, "tool", "get_cluster_object", JSON.stringify(args));
  const pod = await ask({ kind: "pod", name: podName("api") });
  expect(pod.json()).toMatchObject({
    fields: { "spec.containers.0.env.POOL": "5", "status.phase": "Running" },
    events: [{ text: expect.stringContaining("Unhealthy") }],
  });
  expect(pod.stdout).not.toMatch(/1234|opensesame|hunter2|swordfish|letmein/);
  expect((await ask({ kind: "Secret", name: "db" })).json().error).toContain("must be one of");
  expect((await command(files, "tool", "scan_cluster", "{}")).json()).toMatchObject({ count: 0 });
});

describe("a run", () => {
  const calling = (name, value, more) => app(name, { container: { env: [{ name: "NEXT_URL", value }] }, ...more });
  const refused = { "logs/web.log": log(chatter(), lines(-60, 60, 5, "ERROR call to api failed: connection refused")) };
  const run = async (objects, files = refused) =>
    (
      await command(
        { "incidents.json": [incidentOn("web")], ...saved(node("node-a"), objects), ...files },
        "run",
        "INC-001",
        "--json",
      )
    ).json();
  const web = [calling("web", "http://api"), service("api")];
  const loud = app("reports", { pods: [died("OOMKilled", 137)] });

  test("follows a call from env to the broken object, past a louder one", async () => {
    const { fault, confidence, report } = await run([
      web,
      loud,
      app("api", { pods: [waiting("ErrImagePull"), waiting("ErrImagePull")] }),
    ]);
    expect([fault.name, fault.kind, confidence]).toEqual(["api", "image", "high"]);
    expect(report.proposed_actions.join()).toContain("kubectl -n shop set image deployment/api app=IMAGE");
  });

  test("does not blame what has no tie to the alert, or an address that nobody calls", async () => {
    const { fault } = await run([calling("web", "http://gone,http://api"), service("api"), app("api"), loud], {
      "logs/web.log": log(chatter()),
    });
    expect(fault).toBeNull();
  });

  test("blames the caller whose address leads nowhere, and not the callee", async () => {
    const errors = { "logs/web.log": log(chatter(), lines(-60, 60, 5, "ERROR dial tcp api:81: i/o timeout")) };
    expect((await run([calling("web", "http://api:81"), service("api"), app("api")], errors)).fault).toMatchObject({
      name: "web",
      kind: "config",
    });
  });

  test("is not sure of a dependency that has been broken for days, but is of the alerting service", async () => {
    const old = { pods: [waiting("ErrImagePull")], since: -5 * 86_400 };
    const quiet = { "logs/web.log": log(chatter()) };
    expect((await run([web, app("api", old)], quiet)).confidence).toBe("low");
    expect(await run(app("web", old), quiet)).toMatchObject({
      fault: { name: "web", kind: "image" },
      confidence: "high",
    });
  });

  test("takes the kind of a crash loop from its last words", async () => {
    const trace = [
      `${time(-25)} ERROR Traceback (most recent call last):`,
      '  File "a.py", line 1, in <module>',
      "OSError: No space left on device",
    ];
    const { fault, report } = await run(app("web", { pods: [died("Error", 1)] }), { "logs/web.log": trace.join("\n") });
    expect(fault.kind).toBe("disk");
    expect(report.evidence.join()).toContain("its last words were “OSError: No space left on device”, from a.py:1");
  });

  test("gives the command that undoes the release which brought the fault", async () => {
    const api = app("api", { pods: [waiting("ErrImagePull")] });
    Object.assign(api[1].metadata, {
      creationTimestamp: time(-185),
      annotations: { "deployment.kubernetes.io/revision": "2" },
    });
    expect((await run([web, api])).report.proposed_actions[1]).toContain(
      "`kubectl -n shop rollout undo deployment/api`",
    );
  });

  test("gives two faults as two", async () => {
    const { fault, other_faults } = await run([
      calling("web", "http://api,http://tax"),
      ...[service("api"), app("api", { pods: [died("OOMKilled", 137)] })],
      ...[service("tax", { selector: { app: "old" } }), app("tax")],
    ]);
    expect([fault, ...other_faults].map(({ name, kind }) => `${name} ${kind}`).sort()).toEqual([
      "api out_of_memory",
      "tax routing",
    ]);
  });

  test("blames a dead node, and the cluster's DNS", async () => {
    const dead = [
      node("node-b", [condition("Ready", "Unknown")]),
      app("api", { pods: [{ ...UNREADY, on: "node-b" }] }),
    ];
    expect((await run([web, dead])).fault).toMatchObject({ entity: "node", name: "node-b" });
    const dns = app("kube-system/coredns", { pods: [died("Error", 1)] });
    dns[0].spec.template.metadata.labels["k8s-app"] = "kube-dns";
    const lookups = { "logs/web.log": log(chatter(), lines(-60, 60, 5, "ERROR lookup api: no such host")) };
    expect((await run([web, app("api"), dns], lookups)).fault).toMatchObject({ name: "DNS", kind: "dns" });
  });

  const csv = (after, name = "latency_p95") => {
    const { times, values } = series(name, jump(40, after));
    return [`time,${name}`, ...times.map((at, index) => `${new Date(at).toISOString()},${values[index]}`)].join("\n");
  };

  test("blames a node whose own metrics are at their limit, and takes no folder of nodes for a service", async () => {
    const found = await run(
      [calling("web", "http://api"), service("api"), app("api", { pods: [{ ...RUNNING, on: "node-b" }] })],
      {
        "metrics/web.csv": csv(950),
        "metrics/api.csv": csv(900),
        "metrics/nodes/node-a.csv": csv(55, "cpu_percent"),
        "metrics/nodes/node-b.csv": csv(98, "cpu_percent"),
      },
    );
    expect(found.fault).toMatchObject({ entity: "node", name: "node-b", kind: "cpu" });
    expect([found.report.affected_services[0], JSON.stringify(found.suspects)]).toEqual([
      "api",
      expect.not.stringContaining("nodes"),
    ]);
  });

  test.each([
    ["node-c", "medium", /not slow by themselves\. The/],
    ["node-a", "low", /A slow network at node-a, where their callers run, would look the same/],
  ])(
    "blames a node whose pods alone are slow; with the quick callee on %s, that is %s",
    async (other, confidence, said) => {
      const callees = { api: 900, tax: 900, mail: 40 };
      const objects = Object.entries(callees).map(([name, after]) => [
        service(name),
        app(name, { pods: [{ ...RUNNING, on: after > 40 ? "node-b" : other }] }),
      ]);
      const metrics = Object.entries({ ...callees, web: 950 }).map(([name, after]) => [
        `metrics/${name}.csv`,
        csv(after),
      ]);
      const found = await run(
        [calling("web", "http://api,http://tax,http://mail"), objects],
        Object.fromEntries(metrics),
      );
      expect(found).toMatchObject({
        fault: { entity: "node", name: "node-b" },
        confidence,
        report: { hypothesis: expect.stringMatching(said) },
      });
    },
  );
});

test.each([
  ["https://runbooks.example/kube?x=1", true],
  ["javascript:alert(1)", false],
])("an alert's runbook_url %s, which no file matches, is linked: %s", async (runbook_url, isLinked) => {
  const alerts = [
    {
      status: "firing",
      labels: { alertname: "Down", deployment: "api" },
      annotations: { runbook_url },
      startsAt: time(0),
    },
  ];
  const folder = scratchFolder({ "alert.json": { version: "4", alerts } });
  const { stdout } = await command(
    saved(app("api", { pods: [died("Error", 1)] })),
    "run",
    "--alert",
    `${folder}/alert.json`,
  );
  expect(stdout.includes(runbook_url)).toBe(isLinked);
  expect(stdout).toContain(`kubectl -n shop logs pod/${podName("api")} -c app --previous --tail=50\n`);
});

describe("an alert", () => {
  async function runOn(labels, ...objects) {
    const alerts = [
      { status: "firing", labels: { alertname: "Unwell", namespace: "shop", ...labels }, startsAt: time(0) },
    ];
    const folder = scratchFolder({ "alert.json": { version: "4", alerts } });
    const loud = app("reports", { pods: [died("OOMKilled", 137)] });
    return (await command(saved(objects, loud), "run", "--alert", `${folder}/alert.json`, "--json")).json();
  }
  const limited = condition("ScalingLimited", "True", { reason: "TooManyReplicas" }, -86_400);
  const scaler = object("HorizontalPodAutoscaler", "scaler", {
    spec: { scaleTargetRef: { name: "api" }, maxReplicas: 2 },
    status: { conditions: [limited] },
  });
  const dead = [node("node-b", [condition("Ready", "Unknown")]), app("api", { pods: [{ ...UNREADY, on: "node-b" }] })];

  test.each([
    [{ horizontalpodautoscaler: "scaler" }, [app("api"), scaler], "api", "medium"],
    [{ node: "node-b" }, dead, "node-b", "high"],
    [{ deployment: "api" }, dead, "node-b", "high"],
  ])("on %j is about the workload behind it", async (labels, objects, name, sure) => {
    const { fault, report, confidence } = await runOn(labels, objects);
    expect([fault.name, report.affected_services[0], confidence]).toEqual([name, "api", sure]);
    expect(report.proposed_actions[0]).toContain("kubectl");
  });

  test("on a sound service is not put down to its leftover address, or to a neighbour", async () => {
    const web = app("web", { container: { env: [{ name: "OLD_URL", value: "http://gone" }] } });
    expect((await runOn({ service: "web" }, web, service("web"))).fault).toBeNull();
  });
});
