import { execFile } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { parse } from "yaml";
import { KINDS } from "../../src/estate/cluster/objects.js";
import { unusedPort } from "../support/loopback.js";
import { eventually, findProgram, startProcess } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";

const PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
export const HAS_CONTROL_PLANE = PROGRAMS.every((name) => findProgram(name));

const CONTROLLERS = `deployment,replicaset,statefulset,job,endpointslice,resourcequota,serviceaccount,persistentvolume-binder,nodelifecycle`;

const OTHER_KINDS = {
  Secret: { api: "v1", resource: "secrets" },
  Namespace: { api: "v1", resource: "namespaces" },
  ClusterRole: { api: "rbac.authorization.k8s.io/v1", resource: "clusterroles" },
  ClusterRoleBinding: { api: "rbac.authorization.k8s.io/v1", resource: "clusterrolebindings" },
};

export function pathOf(kind, { namespace, name } = {}) {
  const { api, resource } = KINDS[kind] ?? OTHER_KINDS[kind];
  return [api === "v1" ? "/api" : "/apis", api, namespace && `namespaces/${namespace}`, resource, name]
    .filter(Boolean)
    .join("/");
}

/**
 * A real API server, controller manager and scheduler on loopback, until the test ends. There is no kubelet, so a test
 * writes the status of nodes and pods itself. `kubeconfig` is of a user who has only the role in the chart.
 */
export async function startControlPlane() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const cwd = scratchFolder({
    "accounts.key": privateKey.export({ type: "pkcs1", format: "pem" }),
    "tokens.csv": "admin-token,admin,1,system:masters\nreader-token,reader,2\n",
  });
  const [etcd, peer, port] = [
    `http://127.0.0.1:${await unusedPort()}`,
    `http://127.0.0.1:${await unusedPort()}`,
    await unusedPort(),
  ];
  const start = (program, flags) =>
    startProcess(program, flags.split(/\s+/), { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
  start(
    "etcd",
    `--unsafe-no-fsync --listen-client-urls=${etcd} --advertise-client-urls=${etcd} --listen-peer-urls=${peer}
    --initial-advertise-peer-urls=${peer} --initial-cluster=default=${peer}`,
  );
  await eventually(async () => (await fetch(`${etcd}/health`)).ok);
  const server = start(
    "kube-apiserver",
    `--etcd-servers=${etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
    --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens.csv --authorization-mode=RBAC
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key --service-account-issuer=test
    --service-cluster-ip-range=10.96.0.0/24 --storage-media-type=application/json --watch-cache=false --enable-priority-and-fairness=false`,
  );

  const api = (method, path, body) =>
    new Promise((resolve, reject) => {
      const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
      const headers = { authorization: "Bearer admin-token", "content-type": type };
      const ca = readFileSync(join(cwd, "apiserver.crt"));
      request({ host: "127.0.0.1", port, method, path, headers, ca }, async (response) => {
        const reply = await text(response);
        if (response.statusCode >= 300) reject(new Error(`${method} ${path}: ${reply}`));
        else resolve(reply.startsWith("{") ? JSON.parse(reply) : reply);
      })
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  await eventually(() => {
    if (server.child.exitCode !== null) throw new Error(`it exited: ${server.output.stderr}`);
    return api("GET", "/readyz");
  }, 120_000);

  const [admin, kubeconfig] = ["admin", "reader"].map((name) => {
    const cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority": join(cwd, "apiserver.crt") };
    const config = {
      "current-context": name,
      clusters: [{ name, cluster }],
      users: [{ name, user: { token: `${name}-token` } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    };
    writeFileSync(join(cwd, name), JSON.stringify(config));
    return join(cwd, name);
  });
  const common = `--kubeconfig=admin --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=500`;
  const patience = "--node-monitor-grace-period=1h --node-startup-grace-period=1h --node-monitor-period=200ms";
  start("kube-controller-manager", `${common} --controllers=${CONTROLLERS} ${patience}`);
  start("kube-scheduler", common);

  const create = (...objects) =>
    Promise.all(
      objects
        .flat()
        .map((object) => api("POST", pathOf(object.kind, { namespace: object.metadata.namespace }), object)),
    );
  const [metadata, roleRef] = [{ name: "reader" }, { kind: "ClusterRole", name: "reader" }];
  await create(
    { kind: "ClusterRole", metadata, ...parse(readFileSync("deploy/chart/role.yaml", "utf8")) },
    { kind: "ClusterRoleBinding", metadata, roleRef, subjects: [{ kind: "User", name: "reader" }] },
  );

  return {
    kubeconfig,
    api,
    create,
    list: async (kind) => (await api("GET", pathOf(kind))).items,
    patch: (kind, metadata, patch) => api("PATCH", pathOf(kind, metadata) + (patch.status ? "/status" : ""), patch),
    /** Runs a command line as an administrator would paste it, and gives its output. */
    shell: async (line) => {
      const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: admin };
      return (await promisify(execFile)("sh", ["-c", line], { env, maxBuffer: 1e8 })).stdout;
    },
  };
}
