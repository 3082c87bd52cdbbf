import { expect, test } from "vitest";
import { CAN_INSTALL, expectChartToWork } from "../deploy/installation.js";
import { eventually, NO_MODEL, triage } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { HAS_CONTROL_PLANE, startControlPlane } from "./control-plane.js";
import { deployment, kubelet, startNodes } from "./kubelet.js";
import { object, service } from "./objects.js";

// One test, since the control plane takes longer to start than all of this takes to check.
test.skipIf(!HAS_CONTROL_PLANE)(
  "on a real control plane, each fault is found once and its commands run, and the chart installs and upgrades",
  { timeout: 420_000 },
  async () => {
    const plane = await startControlPlane();
    const { create, patch, list, shell, kubeconfig } = plane;
    const ask = async (...args) => (await triage([...args, "--json"], NO_MODEL)).json();
    const scan = (...more) => ask("scan", "--kubeconfig", kubeconfig, ...more);
    const summaryOf = ({ faults }) => faults.map(({ namespace, name, kind }) => `${namespace}/${name} ${kind}`).sort();

    await startNodes(plane, ["shop", "bank"]);
    const onB = { nodeSelector: { zone: "node-b" } };
    await create(
      deployment("web", {
        env: [
          { name: "ORDERS_URL", value: "http://orders" },
          { name: "DB_PASSWORD", value: "tr0ub4dor" },
        ],
      }),
      ...["orders", "search", "bank/orders"].flatMap((name) => [deployment(name), service(name)]),
      ...["cart", "bank/ledger"].map((name) => deployment(name, {}, onB)),
    );
    await kubelet(plane, 12);
    expect(await scan()).toEqual({ faults: [], sources: [{ name: "kubernetes", status: "ok" }] });

    // A rollout, its rollback, and the same release again, each in a second of its own.
    const began = [];
    for (const [index, image] of ["search:2", "search:1", "search:2"].entries()) {
      const last = Math.floor(Date.now() / 1000);
      await eventually(() => Date.now() >= (last + 1) * 1000);
      began.push((last + 1) * 1000);
      const env = [{ name: "POOL_SIZE", value: "2" }];
      const { template } = deployment("search", { image: `example.test/${image}`, ...(index !== 1 && { env }) }).spec;
      await patch("Deployment", { namespace: "shop", name: "search" }, { spec: { template } });
      await kubelet(
        plane,
        12,
        ({ metadata, spec }) => metadata.labels.app !== "search" || spec.containers[0].image.endsWith(image),
      );
    }
    const { changes } = await ask("tool", "list_changes", '{"service":"search"}', "--kubeconfig", kubeconfig);
    expect(changes.slice(0, 3).map(({ summary }) => summary.replaceAll("example.test/", ""))).toEqual([
      "Deployment shop/search rolled out revision 4: image search:2, was search:1; env POOL_SIZE 2, was unset",
      "Deployment shop/search rolled back, as revision 3: image search:1, was search:2; env POOL_SIZE removed",
      "Deployment shop/search rolled out revision 2: image search:2, was search:1; env POOL_SIZE 2, was unset",
    ]);
    expect(changes.slice(0, 3).map(({ at }) => began.findLastIndex((time) => time <= Date.parse(at)))).toEqual([
      2, 1, 0,
    ]);

    const claim = {
      accessModes: ["ReadWriteOnce"],
      storageClassName: "fast",
      resources: { requests: { storage: "1Gi" } },
    };
    await create(
      object("ResourceQuota", "bank/team", { spec: { hard: { pods: "4" } } }),
      object("PersistentVolumeClaim", "data", { spec: claim }),
    );
    await eventually(async () => (await list("ResourceQuota"))[0].status.used);
    await Promise.all([
      patch("Service", { namespace: "shop", name: "orders" }, { spec: { selector: { app: "orders-v1" } } }),
      patch(
        "Node",
        { name: "node-b" },
        {
          status: {
            conditions: [
              {
                type: "Ready",
                status: "False",
                lastHeartbeatTime: new Date().toISOString(),
                lastTransitionTime: new Date().toISOString(),
              },
            ],
          },
        },
      ),
      create(
        deployment("greedy", { resources: { requests: { cpu: "64" } } }),
        deployment("mailer", {}, { serviceAccountName: "postman" }),
        deployment("store", {}, { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] }),
        deployment("bank/audit"),
      ),
    ]);
    const found = [
      "bank/audit quota",
      "null/node-b node",
      "shop/greedy scheduling",
      "shop/mailer config",
      "shop/orders routing",
      "shop/store volume",
    ];
    await expect.poll(async () => summaryOf(await scan()), { interval: 500 }).toEqual(found);
    expect(summaryOf(await scan("--namespace", "bank"))).toEqual(found.slice(0, 2));

    const { faults } = await scan();
    const commands = faults.flatMap(({ steps }) =>
      steps.flatMap((step) => /`(kubectl (?:-n \S+ )?(?:describe|get) .*)`/.exec(step)?.[1] ?? []),
    );
    // The service account is the one that is missing.
    const failed = await Promise.all(
      [...new Set(commands)].map((line) =>
        shell(line).then(
          () => [],
          () => line,
        ),
      ),
    );
    expect(failed.flat()).toEqual(["kubectl -n shop describe serviceaccount/postman"]);

    const alertOn = async (labels) => {
      const alerts = [
        { status: "firing", labels: { alertname: "Unwell", ...labels }, startsAt: new Date().toISOString() },
      ];
      return ask(
        "run",
        "--alert",
        `${scratchFolder({ "alert.json": { version: "4", alerts } })}/alert.json`,
        "--kubeconfig",
        kubeconfig,
      );
    };
    const web = await alertOn({ namespace: "shop", service: "web" });
    // There is no kubelet to give logs, which casts no doubt on it. Nor would undoing a release help.
    expect(web).toMatchObject({ fault: { name: "orders", kind: "routing", change: null }, confidence: "high" });
    expect(JSON.stringify(web)).not.toContain("tr0ub4dor");
    expect((await alertOn({ namespace: "bank", deployment: "ledger" })).fault).toMatchObject({
      entity: "node",
      name: "node-b",
    });
    expect((await alertOn({ namespace: "bank", deployment: "orders" })).fault).toBeNull();

    const kinds = "nodes,pods,deployments,replicasets,services,events,resourcequotas,persistentvolumeclaims";
    for (const line of [`kubectl get ${kinds} -A -o yaml`, `kubectl get ${kinds} -A -o json`]) {
      expect(
        summaryOf(await ask("scan", "--data", scratchFolder({ "kubernetes/saved.txt": await shell(line) }))),
      ).toEqual(found);
    }

    if (CAN_INSTALL) await expectChartToWork(plane);
  },
);
