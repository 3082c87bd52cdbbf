import { z } from "zod";
import { FAILED_DEPLOY } from "../../domain/catalog.js";
import { Refusal } from "../../domain/errors.js";
import { toSlug } from "../../domain/ids.js";
import { placeOf } from "../../estate/place.js";
import type { Rollout } from "../../incidents/changes.js";
import { excerpt } from "../../safety/redact.js";
import { OutsideTime, parseOrRefuse } from "../parse.js";

/** Argo CD and Flux both apply many objects at once. Only the services whose objects differed were changed. */

const MAX_CHANGES = 1000;

const Name = z.string().max(256);
const Labels = z.record(z.string(), z.string()).nullish();

/** `verb` is as kubectl says it: `created`, `configured` or `deleted`; or else `applied`, which leaves it open. */
type Applied = { kind: string; namespace: string | undefined; name: string; verb: string };

const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Rollout", "CronJob", "HelmRelease"];
const SETTINGS = ["ConfigMap", "Secret"];

const KIND_OF_VERB = new Map([
  ["configured", "deploy"],
  ["created", "creation"],
  ["deleted", "removal"],
]);

/** One change for each service: of its workload, or else of a ConfigMap or a Secret that is named for it. */
function changesTo(objects: Applied[], words: (what: string) => string, shared: Partial<Rollout> & { at: string }) {
  const changes = new Map<string, Rollout>();
  const settings = objects.filter(({ kind, verb }) => SETTINGS.includes(kind) && verb === "configured");
  for (const object of [...settings, ...objects.filter(({ kind }) => WORKLOADS.includes(kind))]) {
    const { namespace, name, verb } = object;
    const isSetting = SETTINGS.includes(object.kind);
    const service = toSlug(isSetting ? name.replace(/-(?:config|env|settings|secrets?)$/, "") : name);
    if (!service) continue;
    const kind = isSetting ? "config" : (KIND_OF_VERB.get(verb) ?? "sync");
    const doubt = kind === "sync" ? " (it may not have differed)" : "";
    const summary = words(`${verb} ${object.kind} ${namespace ? `${namespace}/` : ""}${name}${doubt}`);
    changes.set(`${namespace}/${service}`, { ...shared, service, namespace, kind, summary });
  }
  if (changes.size > MAX_CHANGES) throw new Refusal("invalid", `One event may change at most ${MAX_CHANGES} services.`);
  return [...changes.values()];
}

function placeIn(labels: z.infer<typeof Labels>) {
  const { cluster, environment } = placeOf(labels ?? {});
  return { cluster: cluster ?? undefined, environment: environment ?? undefined };
}

/** From a bare hash, `main@sha1:HASH` or `main/HASH`. A chart's version or an image's digest holds none. */
const commitIn = (revision: string | undefined) => /(?:^|sha1:|\/)([0-9a-f]{40})$/.exec(revision ?? "")?.[1];

const Remote = z.string().max(500).optional();
const Source = z.object({ repoURL: Remote });

/** Argo CD sends whatever its template says. This is the body of the one in deploy/changes/argocd.yaml. */
export const ArgoCdPayload = z.object({
  application: Name.min(1),
  labels: Labels,
  destination: z.object({ name: Name.optional(), server: Name.optional() }),
  commit: z.object({ Author: z.string(), Message: z.string() }).nullish(),
  operationState: z.object({
    startedAt: OutsideTime,
    operation: z
      .object({
        initiatedBy: z.object({ username: z.string().optional() }).optional(),
        sync: z.object({ dryRun: z.boolean().optional() }).optional(),
      })
      .optional(),
    syncResult: z.object({
      revision: Name.optional(),
      revisions: z.array(Name).optional(),
      source: Source.optional(),
      sources: z.array(Source).optional(),
      resources: z
        .array(
          z.object({
            kind: Name,
            namespace: Name.optional(),
            name: Name,
            status: z.string().optional(),
            message: z.string().optional(),
          }),
        )
        .nullish(),
    }),
  }),
});

export function parseArgoCdPayload(value: unknown): Rollout[] {
  const payload = parseOrRefuse(ArgoCdPayload, value, "Argo CD payload");
  const { application, destination, commit: details } = payload;
  const { startedAt, operation, syncResult: result } = payload.operationState;
  if (operation?.sync?.dryRun) return [];
  // A hook has no status. A message is kubectl's, until a later one tells of the object's health.
  const objects = (result.resources ?? []).flatMap(({ kind, namespace, name, status, message = "" }): Applied[] => {
    const said = /\S (created|configured|unchanged)(?:\.|$)/.exec(message)?.[1] ?? "applied";
    const verb = status === "Pruned" ? "deleted" : status === "Synced" ? said : "unchanged";
    return verb === "unchanged" ? [] : [{ kind, namespace: namespace || undefined, name, verb }];
  });
  const revisions = result.revisions ?? [result.revision];
  const index = revisions.findIndex(commitIn);
  // Every change of the sync repeats it.
  const title = excerpt(details?.Message.split("\n", 1)[0] || (index < 0 ? revisions.join(", ") : ""), 500);
  const { cluster, environment } = placeIn(payload.labels);
  const target = destination.name || destination.server?.replace(/^https?:\/\//, "");
  const isOwnCluster = !target || /^(?:in-cluster$|kubernetes\.default\.svc)/.test(target);
  return changesTo(objects, (what) => `Argo CD ${what}${title ? `: ${title}` : ""}`, {
    at: startedAt,
    cluster: cluster ?? (isOwnCluster ? undefined : target),
    environment,
    commit: commitIn(revisions[index]),
    author: details?.Author.split("<", 1)[0]?.trim() || operation?.initiatedBy?.username,
    repository: (result.sources ?? [result.source])[index]?.repoURL,
    rollout: `${startedAt} ${application.slice(0, 200)}`,
  });
}

/** An event of the notification controller. An Alert's `eventMetadata` and the object's annotations are in `metadata`. */
export const FluxPayload = z.object({
  involvedObject: z.object({ kind: Name, name: Name, namespace: Name.optional() }),
  timestamp: OutsideTime,
  reason: z.string(),
  message: z.string(),
  metadata: z.object({ repository: Remote }).catchall(z.string()).nullish(),
});

const KIND_OF_HELM_REASON = new Map([
  ["InstallSucceeded", "creation"],
  ["UpgradeSucceeded", "deploy"],
  ["UpgradeFailed", FAILED_DEPLOY],
  ["RollbackSucceeded", "rollback"],
  ["UninstallSucceeded", "removal"],
]);

const APPLIED_LINE = /^(\w{1,63})\/([\w.-]{1,63})\/([\w.-]{1,253}) (created|configured|deleted)$/gm;

export function parseFluxPayload(value: unknown): Rollout[] {
  const {
    involvedObject: object,
    timestamp,
    reason,
    message,
    metadata,
  } = parseOrRefuse(FluxPayload, value, "Flux event");
  const { revision, originRevision, repository, author, service: named = object.name } = metadata ?? {};
  const shared = {
    at: timestamp,
    ...placeIn(metadata),
    commit: commitIn(originRevision ?? revision),
    repository,
    author,
  };
  if (object.kind === "Kustomization") {
    const objects = [...message.matchAll(APPLIED_LINE)].map(([, kind = "", namespace, name = "", verb = ""]) => ({
      kind,
      namespace,
      name,
      verb,
    }));
    return changesTo(objects, (what) => `Flux ${what}`, shared);
  }
  const [kind, service] = [KIND_OF_HELM_REASON.get(reason), toSlug(named)];
  if (object.kind !== "HelmRelease" || !kind || !service) return [];
  // The release may be in another namespace than the object that asks for it.
  const namespace = / release ([\w-]{1,63})\//.exec(message)?.[1] ?? object.namespace;
  // A Kustomization may report the same rollout, with its commit, so this counts as another sender's word.
  return [{ ...shared, sender: "Helm", service, namespace, kind, summary: message.split("\n", 1)[0] || reason }];
}
