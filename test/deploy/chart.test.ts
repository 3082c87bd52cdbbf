import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { KINDS } from "../../src/estate/cluster/objects.js";
import { parseArgoCdPayload } from "../../src/server/webhooks/gitops.js";
import { argoCdBody } from "../server/change-senders.js";
import { findProgram } from "../support/processes.js";
import { scratchFolder } from "../support/scratch.js";
import { configOf, environmentOf } from "./pod.js";

const HELM = findProgram("helm");

function render(values = {}, flags = [], chart = "deploy/chart") {
  const HOME = scratchFolder({ "values.json": values });
  const args = ["template", "triage", chart, "-n", "ops", "-f", join(HOME, "values.json"), ...flags];
  const text = execFileSync(HELM, args, { env: { HOME }, encoding: "utf8", stdio: "pipe" });
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  return (...kinds) => objects.filter(({ kind }) => kinds.includes(kind));
}

const podsOf = (ofKind) => ofKind("Deployment").map(({ spec }) => spec.template.spec);

describe.skipIf(!HELM)("the chart", () => {
  test("with no values runs one process on a volume, with no model, a role that only reads and tokens of its own", () => {
    const ofKind = render();
    expect(ofKind("Deployment", "StatefulSet", "Ingress", "ServiceMonitor")).toMatchObject([{ spec: { replicas: 1 } }]);
    const [pod] = podsOf(ofKind);
    const config = configOf(environmentOf(pod, ofKind("Secret")));
    expect(config).toMatchObject({ AGENT_MODEL_PROVIDER: "none", dataFolder: "none" });
    expect(config.AGENT_API_TOKENS.map(({ role, token }) => [role, token.reveal().length])).toEqual([
      ["sender", 40],
      ["operator", 40],
    ]);
    expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(config.AGENT_DRAIN_TIMEOUT_S);
    const { name } = pod.containers[0].volumeMounts.find(({ mountPath }) => mountPath === config.AGENT_STATE_DIR);
    expect(pod.volumes).toContainEqual({
      name,
      persistentVolumeClaim: { claimName: ofKind("PersistentVolumeClaim")[0].metadata.name },
    });

    const grants = ofKind("ClusterRole", "Role")
      .flatMap(({ rules }) => rules)
      .flatMap(({ verbs, resources }) => resources.map((resource) => `${verbs} ${resource}`));
    const needed = ["get pods/log", ...Object.values(KINDS).map(({ resource }) => `list ${resource}`)];
    expect(grants.sort()).toEqual(needed.sort());
    expect(grants.join()).not.toMatch(/secret|configmap/);
  });

  test("with everything turned on gives the server and the workers valid settings", () => {
    const ofKind = render({
      redis: { enabled: true, existingSecret: "ours" },
      tokens: { existingSecret: "our-tokens" },
      existingSecrets: ["ours"],
      model: { provider: "gemini", name: "flash", apiKey: "g-key" },
      slack: { botToken: "xoxb-1", appToken: "xapp-1", channel: "C01" },
      oidc: { issuer: "https://id.example", clientId: "triage", roles: { sre: "operator", dev: "reader" } },
      ingress: { host: "triage.example" },
      runbooks: { configMap: "runbooks" },
      settings: { AGENT_HOURLY_TOKEN_CAP: 2_000_000, AGENT_WRITES_DISABLED: true, AGENT_DRAIN_TIMEOUT_S: 90 },
    });
    const secret = (name, data) => ({
      metadata: { name },
      data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
    });
    const ours = {
      AGENT_REDIS_URL: "rediss://db",
      AGENT_OIDC_CLIENT_SECRET: "o-1",
      AGENT_API_TOKENS: "ana:reader:r-1",
    };
    const secrets = [
      ...ofKind("Secret"),
      secret("ours", ours),
      secret("our-tokens", { sender: "s-1", operator: "a-1" }),
    ];
    expect(podsOf(ofKind).map(({ containers }) => containers[0].args)).toEqual([["serve"], ["worker"]]);
    for (const pod of podsOf(ofKind)) {
      const config = configOf(environmentOf(pod, secrets), { worker: true });
      expect(config).toMatchObject({
        AGENT_PUBLIC_URL: "https://triage.example",
        AGENT_HOURLY_TOKEN_CAP: 2_000_000,
        AGENT_SLACK_CHANNEL: "C01",
        AGENT_WRITES_DISABLED: true,
        AGENT_API_TOKENS: [{ name: "alertmanager" }, { name: "admin" }, { name: "ana" }],
      });
      expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(90);
      expect(pod.containers[0].volumeMounts.map(({ mountPath }) => mountPath)).toEqual([
        "/tmp",
        `${config.AGENT_DATA_DIR}/runbooks`,
      ]);
    }
    expect(ofKind("StatefulSet", "PersistentVolumeClaim")).toEqual([]);
  });

  test("refuses values that are misspelt or cannot work", () => {
    expect(() => render({ slack: { webhookURL: "https://hooks.example" } })).toThrow("webhookURL");
    expect(() => render({ replicas: 2 })).toThrow("needs redis.enabled=true");
  });

  test("takes the stack to have its usual names where it cannot see the cluster", () => {
    const kinds = ["v1/Prometheus", "v1/Alertmanager", "v1/ServiceMonitor", "v1alpha1/AlertmanagerConfig"];
    const ofKind = render(
      {},
      kinds.map((kind) => `--api-versions=monitoring.coreos.com/${kind}`),
    );
    const env = environmentOf(podsOf(ofKind)[0], ofKind("Secret"));
    expect(env.AGENT_PROMETHEUS_URL).toBe("http://prometheus-operated.monitoring.svc:9090");
    expect(ofKind("ServiceMonitor")[0].metadata.labels).toEqual({ release: "kube-prometheus-stack" });
    expect(ofKind("Secret").find(({ metadata }) => metadata.namespace === "monitoring").data).toEqual({
      sender: btoa(env.SENDER_TOKEN),
    });
  });

  // Helm has the same template language and functions as Argo CD, but for the one that asks Git.
  test("Argo CD's template gives a body that the service takes, for a commit and for a chart", () => {
    const { body } = parse(parse(readFileSync("deploy/changes/argocd.yaml", "utf8")).data["template.triage"]).webhook
      .triage;
    const template = body.replace("call .repo.GetCommitMetadata $revision", "$.Values.commit");
    const chart = scratchFolder({
      "Chart.yaml": { apiVersion: "v2", name: "argo", version: "1.0.0" },
      "templates/body.yaml": `kind: Body\nbody: {{ include "body" . | toJson }}\n{{ define "body" }}{{ with .Values }}${template}{{ end }}{{ end }}`,
    });
    for (const [result, author] of [
      [{}, "Bo Lind"],
      [{ revision: "1.4.0" }, undefined],
    ]) {
      const { commit, destination, operationState } = argoCdBody({ result });
      const app = { metadata: { name: "books" }, spec: { destination }, status: { operationState } };
      const [sent] = render({ app, commit }, [], chart)("Body");
      expect(parseArgoCdPayload(JSON.parse(sent.body))).toMatchObject([{ service: "ledger", author }]);
    }
  });
});
