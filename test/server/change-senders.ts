/** Bodies as GitHub, Argo CD and Flux send them, cut down to what matters here and a few fields that do not. */

export const sha = (digit) => `${digit}b3f`.repeat(10);
export const at = (time) => `2026-03-04T${time}Z`;

export const gitHubBody = ({ state = "success", time = "09:59:50", ...deployment } = {}) => ({
  action: "created",
  deployment_status: { id: 9, state, description: "", created_at: at(time) },
  deployment: {
    id: 1,
    sha: sha("a"),
    ref: "main",
    task: "deploy",
    payload: {},
    environment: "production",
    description: null,
    creator: { login: "ana", type: "User" },
    created_at: at("09:57:00"),
    ...deployment,
  },
  repository: { name: "Ledger", full_name: "acme/Ledger", html_url: "https://github.example/acme/Ledger" },
});

export const synced = (kind, path, verb, fields = {}) => {
  const [namespace, name] = path.split("/");
  const message = `${kind.toLowerCase()}.apps/${name} ${verb}`;
  return { kind, namespace, name, status: "Synced", hookPhase: "Running", syncPhase: "Sync", message, ...fields };
};

export const argoCdBody = ({ time = "09:58:00", result = {}, operation = {}, ...rest } = {}) => ({
  application: "books",
  labels: null,
  destination: { server: "https://kubernetes.default.svc", namespace: "shop" },
  commit: { Author: "Bo Lind <bo@example.com>", Message: "Batch the entries\n\nIt is faster.", Tags: null },
  operationState: {
    phase: "Succeeded",
    startedAt: at(time),
    operation: { initiatedBy: { automated: true }, sync: {}, ...operation },
    syncResult: {
      revision: sha("a"),
      source: { repoURL: "git@github.example:acme/Ledger.git", path: "deploy" },
      resources: [synced("Deployment", "shop/ledger", "configured")],
      ...result,
    },
  },
  ...rest,
});

export const fluxBody = ({ kind = "Kustomization", time = "09:58:00", ...rest } = {}) => ({
  involvedObject: { kind, namespace: "flux-system", name: "ledger", uid: "7d0c" },
  severity: "info",
  timestamp: at(time),
  reason: "Progressing",
  message: "Service/shop/ledger configured\nDeployment/shop/ledger configured",
  metadata: { revision: `main@sha1:${sha("a")}` },
  reportingController: "kustomize-controller",
  ...rest,
});
