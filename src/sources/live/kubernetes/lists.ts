import { z } from "zod";
import { SECOND } from "../../../domain/time.js";
import { SourceError, sourceError, untilAborted } from "../source-error.js";
import type { Apis, Client } from "./client.js";
import { ControllerRevision, Pod, ReplicaSet, WarningEvent } from "./objects.js";

const PAGE_SIZE = 250;
const MAX_PAGES = 20;
const SHARED_FOR = 5 * SECOND;

type Paging = { limit: number; _continue?: string };

interface Resource<Item> {
  name: string;
  schema: z.ZodType<Item>;
  inNamespace(apis: Apis, options: Paging & { namespace: string }): Promise<unknown>;
  everywhere(apis: Apis, options: Paging): Promise<unknown>;
}

export interface Listing<Item> {
  items: Item[];
  /** Set if there were too many. */
  cut?: string;
}

/** A null namespace is all of them. */
export type List<Item> = (namespace: string | null, signal: AbortSignal) => Promise<Listing<Item>>;

async function fetchAll<Item>(client: Client, resource: Resource<Item>, namespace: string | null, signal: AbortSignal) {
  const Page = z.object({ items: z.array(resource.schema), metadata: z.object({ _continue: z.string().optional() }) });
  const items: Item[] = [];
  let paging: Paging = { limit: PAGE_SIZE };
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const reply = await client(
      (apis) => (namespace ? resource.inNamespace(apis, { ...paging, namespace }) : resource.everywhere(apis, paging)),
      signal,
    );
    const page = Page.safeParse(reply).data;
    if (!page) throw new SourceError("reply", `the reply is not a list of ${resource.name}`);
    for (const item of page.items) items.push(item);
    if (!page.metadata._continue) return { items };
    paging = { ...paging, _continue: page.metadata._continue };
  }
  return { items, cut: `only the first ${items.length} ${resource.name} were listed` };
}

/** Every service of a run needs the same lists, so each is fetched once, under a timeout of its own, and briefly kept. */
function shared<Item>(client: Client, timeoutMs: number, resource: Resource<Item>): List<Item> {
  const listings = new Map<string | null, Promise<Listing<Item>>>();

  async function fetchAndKeep(namespace: string | null) {
    const timeout = AbortSignal.timeout(timeoutMs);
    try {
      const listing = await fetchAll(client, resource, namespace, timeout);
      setTimeout(() => listings.delete(namespace), SHARED_FOR).unref();
      return listing;
    } catch (error) {
      listings.delete(namespace);
      throw sourceError(error, timeout);
    }
  }

  return async (namespace, signal) => {
    // It comes from an alert and goes into a path, where even an escaped `..` would mean something.
    if (namespace && !/^[a-z0-9][a-z0-9-]{0,62}$/.test(namespace)) return { items: [] };
    const listing = listings.get(namespace) ?? fetchAndKeep(namespace);
    listings.set(namespace, listing);
    return untilAborted(listing, signal);
  };
}

const WARNINGS = { fieldSelector: "type=Warning" };

export const clusterLists = (client: Client, timeoutMs: number) => ({
  pods: shared(client, timeoutMs, {
    name: "pods",
    schema: Pod,
    inNamespace: ({ core }, options) => core.listNamespacedPod(options),
    everywhere: ({ core }, options) => core.listPodForAllNamespaces(options),
  }),
  warnings: shared(client, timeoutMs, {
    name: "events",
    schema: WarningEvent,
    inNamespace: ({ core }, options) => core.listNamespacedEvent({ ...options, ...WARNINGS }),
    everywhere: ({ core }, options) => core.listEventForAllNamespaces({ ...options, ...WARNINGS }),
  }),
  replicaSets: shared(client, timeoutMs, {
    name: "replica sets",
    schema: ReplicaSet,
    inNamespace: ({ apps }, options) => apps.listNamespacedReplicaSet(options),
    everywhere: ({ apps }, options) => apps.listReplicaSetForAllNamespaces(options),
  }),
  controllerRevisions: shared(client, timeoutMs, {
    name: "controller revisions",
    schema: ControllerRevision,
    inNamespace: ({ apps }, options) => apps.listNamespacedControllerRevision(options),
    everywhere: ({ apps }, options) => apps.listControllerRevisionForAllNamespaces(options),
  }),
});
