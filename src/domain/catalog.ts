import { z } from "zod";
import { Slug } from "./ids.js";
import { Timestamp } from "./time.js";

export const ServiceStatus = z.enum(["operational", "degraded", "down"]);

export const Service = z.strictObject({
  name: Slug,
  /** The name as its owner spells it, for queries. */
  raw_name: z.string(),
  description: z.string().nullable(),
  owner: z.string().nullable(),
  status: ServiceStatus.nullable(),
  depends_on: z.array(Slug),
  /** The program or the sort of thing that it is, such as `postgres`, so that a client library's error can be laid at its door. */
  kind: z.string().nullable(),
  /** Each is `host` or `host:port`, in lower case, as its callers' errors would spell it. */
  addresses: z.array(z.string()),
  /** Someone else runs it. */
  external: z.boolean(),
  /** Where live sources look for it. Null is the incident's own namespace. */
  namespace: z.string().nullable(),
  /** The IANA zone of the times in its logs and metrics that name none. */
  time_zone: z.string().optional(),
});
export type Service = z.infer<typeof Service>;

/** The `kind` of an entry that only holds a node's metrics. A bare `node` would be Node.js. */
export const NODE = "cluster-node";

/** A service that is known by its name alone: from a log file, an alert, or another's `depends_on`. */
export const bareService = (name: Slug, rawName: string = name): Service => ({
  name,
  raw_name: rawName,
  description: null,
  owner: null,
  status: null,
  depends_on: [],
  kind: null,
  addresses: [],
  external: false,
  namespace: null,
});

/** A workload that a source knows of, spelt as that source spells it. */
export interface Workload {
  name: string;
  namespace: string | null;
}

/** The workload behind a host name. An IP address, or the machine itself, names none. */
export function namedByHost(host: string): Workload | null {
  const name = host.toLowerCase().replace(/\.$/, "");
  if (!/^[a-z][\w.-]{0,252}$/.test(name) || /^localhost(?:\.|$)/.test(name)) return null;
  // A StatefulSet's pod puts its own name before its service's.
  const [, service, namespace] = /([^.]+)\.([^.]+)\.svc(?:\.|$)/.exec(name) ?? [];
  return { name: service ?? name, namespace: namespace ?? null };
}

/**
 * The workload behind a host inside the estate: `db`, `db.data.svc.cluster.local` or `db-0.db.data.svc`. Only a
 * namespace that is known to exist tells `db.data` from a domain on the internet.
 */
export function workloadAt(
  host: string,
  namespace: string | null,
  isNamespace: (name: string) => boolean,
): Workload | null {
  const named = namedByHost(host);
  if (!named || named.namespace) return named;
  const [name = "", second, third] = named.name.split(".");
  if (second === undefined) return name === "none" ? null : { name, namespace };
  return third === undefined && isNamespace(second) ? { name, namespace: second } : null;
}

const ShortText = z.string().min(1).max(256).optional();

/** A deploy, a flag, a migration. One that names no place may have been made anywhere. */
export const Change = z.strictObject({
  service: Slug,
  at: Timestamp,
  summary: z.string().min(1).max(2000),
  kind: z.string().max(100).nullable(),
  namespace: ShortText,
  cluster: ShortText,
  environment: ShortText,
  commit: ShortText,
  author: ShortText,
  url: z
    .url({ protocol: /^https?$/ })
    .max(1000)
    .optional()
    .describe("Where the difference is shown."),
  /** The program that reported it by webhook, and what its reports of one rollout share. */
  sender: ShortText,
  rollout: ShortText,
});
export type Change = z.infer<typeof Change>;

/** The kind of a deploy that its sender says has failed. Some of it may have gone out all the same. */
export const FAILED_DEPLOY = "failed deploy";

/** The web address of the repository that a change's link leads into. */
export const repositoryOf = ({ url }: Change): string | undefined =>
  url?.replace(/\/(?:-\/)?(?:commits?|compare)\/[^/]*$/, "").toLowerCase();

export interface Runbook {
  slug: Slug;
  title: string;
  /** Its file from `runbooks/` on, which is what its relative links start from. */
  path: string;
  /** Markdown, without front matter. */
  content: string;
  /** The declared action that its front matter names. */
  action: string | null;
  /** The one to take instead when a change is the cause. */
  action_after_change: string | null;
}
