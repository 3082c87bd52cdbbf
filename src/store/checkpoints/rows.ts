import type { RunnableConfig } from "@langchain/core/runnables";
import { z } from "zod";
import { recordCodec } from "../codec.js";
import { Packed } from "./values.js";

/** The checkpoints of one graph or subgraph within a thread. */
export interface Lineage {
  thread: string;
  namespace: string;
}

const Versions = z.record(z.string(), z.union([z.number(), z.string()]));

/** One row a checkpoint. A channel that is not in `changed` has the value that it had in the parent. */
const StoredCheckpoint = z.strictObject({
  thread: z.string(),
  namespace: z.string(),
  parent: z.string().nullable(),
  checkpoint: z.looseObject({
    v: z.number(),
    id: z.string(),
    ts: z.string(),
    channel_versions: Versions,
    versions_seen: z.record(z.string(), Versions),
  }),
  metadata: Packed,
  /** Null is a channel that was emptied. */
  changed: z.array(z.tuple([z.string(), Packed.nullable()])),
});
export type StoredCheckpoint = z.infer<typeof StoredCheckpoint>;

/** One row a task: what it wrote on top of a checkpoint. */
const StoredWrites = z.strictObject({
  task: z.string(),
  path: z.string(),
  writes: z.array(z.strictObject({ index: z.int(), channel: z.string(), value: Packed })),
});
export type StoredWrites = z.infer<typeof StoredWrites>;

export const checkpointCodec = recordCodec("checkpoint", StoredCheckpoint);
export const writesCodec = recordCodec("task result", StoredWrites);

const segment = (text: string) => `${text.replace(/[%/]/g, encodeURIComponent)}/`;

export const ALL_CHECKPOINTS = "checkpoint/";
export const threadCheckpoints = (thread: string): string => ALL_CHECKPOINTS + segment(thread);
export const lineageCheckpoints = ({ thread, namespace }: Lineage): string =>
  threadCheckpoints(thread) + segment(namespace);
export const checkpointKey = (lineage: Lineage, id: string): string => lineageCheckpoints(lineage) + id;

export const threadWrites = (thread: string): string => `checkpoint-writes/${segment(thread)}`;
export const checkpointWrites = ({ thread, namespace }: Lineage, id: string): string =>
  threadWrites(thread) + segment(namespace) + segment(id);

const Address = z.object({
  thread_id: z.union([z.string(), z.number().transform(String)]).optional(),
  checkpoint_ns: z.string().nullish(),
  checkpoint_id: z.string().nullish(),
});

/** What a config points to; any part may be left open. */
export function addressOf(config: RunnableConfig | undefined): { thread?: string; namespace?: string; id?: string } {
  const { thread_id, checkpoint_ns, checkpoint_id } = Address.parse(config?.configurable ?? {});
  return { thread: thread_id, namespace: checkpoint_ns ?? undefined, id: checkpoint_id || undefined };
}

export const configOf = ({ thread, namespace }: Lineage, id: string): RunnableConfig => ({
  configurable: { thread_id: thread, checkpoint_ns: namespace, checkpoint_id: id },
});
