import { z } from "zod";
import { Change } from "../../domain/catalog.js";
import { Slug } from "../../domain/ids.js";
import { Timestamp, type TimeWindow } from "../../domain/time.js";
import { recordCodec } from "../codec.js";
import { CHANGE_MIGRATIONS } from "../migrations.js";
import type { Batch, Store } from "../port.js";
import { ageingRow, digestKey, timeKey } from "./rows.js";

const codec = recordCodec("change", Change, CHANGE_MIGRATIONS);
const prefixOf = (service: Slug) => `change/${service}/`;

/** The key is the content, so a change that is reported twice is kept once. */
export function changeBatch(change: Change): Batch {
  const { service, at, summary, kind, namespace, cluster, environment, commit } = change;
  const rest = [namespace, cluster, environment, commit].flatMap((part) => part ?? []);
  const key = `${prefixOf(service)}${timeKey(at)}/${digestKey(summary, kind, ...rest)}`;
  return { put: [{ key, value: codec.encode(change) }, ageingRow(key, Date.now())] };
}

/** The newest `limit` changes in the window, newest first. */
export async function loadChanges(
  store: Store,
  service: Slug,
  window: Omit<TimeWindow, "at">,
  limit: number,
): Promise<Change[]> {
  const prefix = prefixOf(service);
  const rows = await store.list({ prefix, after: prefix + timeKey(window.to + 1), descending: true, limit });
  const start = prefix + timeKey(window.from);
  return rows.filter(({ key }) => key > start).map(codec.decode);
}

const MAX_SERVICES = 200;

/** Those with a change of any age. Each read skips to the next service's keys. */
export async function changedServices(store: Store): Promise<Slug[]> {
  const services: Slug[] = [];
  while (services.length < MAX_SERVICES) {
    const last = services.at(-1);
    const [row] = await store.list({
      prefix: "change/",
      after: last && `${prefixOf(last)}~`,
      limit: 1,
      keysOnly: true,
    });
    if (!row) break;
    services.push(Slug.parse(row.key.split("/")[1]));
  }
  return services;
}

export const CHANGE_SENDERS = ["GitHub", "Argo CD", "Flux"] as const;
export type ChangeSender = (typeof CHANGE_SENDERS)[number];

/** When a sender's webhook was last taken, and the services of the last one that changed any. */
const Heard = z.strictObject({ at: Timestamp, services: z.array(Slug) });
type Heard = z.infer<typeof Heard>;

const heardCodec = recordCodec("sender of changes", Heard);
const heardKey = (sender: ChangeSender) => `change-sender/${sender}`;

export const heardBatch = (sender: ChangeSender, heard: Heard): Batch => ({
  put: [{ key: heardKey(sender), value: heardCodec.encode(heard) }],
});

export const loadHeard = async (store: Store, sender: ChangeSender): Promise<Heard | undefined> =>
  (await heardCodec.load(store, [heardKey(sender)]))[0]?.record;
