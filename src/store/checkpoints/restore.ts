import {
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  compareWritesSortKeys,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
  type WritesSortKey,
} from "@langchain/langgraph-checkpoint";
import { z } from "zod";
import { DataError } from "../../domain/errors.js";
import type { Store } from "../port.js";
import { scan } from "../scan.js";
import {
  checkpointCodec,
  checkpointKey,
  checkpointWrites,
  configOf,
  type Lineage,
  type StoredCheckpoint,
  writesCodec,
} from "./rows.js";
import { type Packed, unpack, unpackEntries } from "./values.js";

/** LangGraph lets a caller put anything in the metadata. */
const Metadata = z.custom<CheckpointMetadata>((value) => typeof value === "object");

/** Each channel's value, from the nearest checkpoint on the path to the root that changed it. */
async function channelValues(store: Store, latest: StoredCheckpoint): Promise<[string, Packed][]> {
  const wanted = new Set(Object.keys(latest.checkpoint.channel_versions));
  const values: [string, Packed][] = [];
  const visited = new Set<string>();
  for (let stored = latest; ; ) {
    for (const [channel, value] of stored.changed) {
      if ((wanted.delete(channel) || stored === latest) && value) values.push([channel, value]);
    }
    if (wanted.size === 0 || stored.parent === null || visited.has(stored.parent)) return values;
    visited.add(stored.parent);
    const key = checkpointKey(stored, stored.parent);
    const row = await store.get(key);
    if (!row) throw new DataError(`The stored checkpoint "${key}" is missing, and a later one builds on it.`);
    stored = checkpointCodec.decode(row);
  }
}

/** In the order in which LangGraph applied them. */
async function pendingWrites(
  store: Store,
  serde: SerializerProtocol,
  lineage: Lineage,
  id: string,
): Promise<CheckpointPendingWrite[]> {
  const found: { order: WritesSortKey; write: CheckpointPendingWrite }[] = [];
  for await (const row of scan(store, checkpointWrites(lineage, id))) {
    const { task, path, writes } = writesCodec.decode(row);
    for (const { index, channel, value } of writes) {
      found.push({ order: [path, task, index], write: [task, channel, await unpack(value, serde)] });
    }
  }
  return found.sort((a, b) => compareWritesSortKeys(a.order, b.order)).map(({ write }) => write);
}

export const restoreMetadata = async (
  serde: SerializerProtocol,
  stored: StoredCheckpoint,
): Promise<CheckpointMetadata> => Metadata.parse(await unpack(stored.metadata, serde));

/** A stored checkpoint made whole again. */
export async function restore(
  store: Store,
  serde: SerializerProtocol,
  stored: StoredCheckpoint,
): Promise<CheckpointTuple> {
  const { parent } = stored;
  const checkpoint = {
    ...stored.checkpoint,
    channel_values: await unpackEntries(await channelValues(store, stored), serde),
  };

  // Before LangGraph's format 4, Sends were kept only among the parent's writes.
  if (checkpoint.v < 4 && parent !== null) {
    const writes = await pendingWrites(store, serde, stored, parent);
    const versions = Object.values(checkpoint.channel_versions);
    checkpoint.channel_values[TASKS] = writes.filter(([, channel]) => channel === TASKS).map(([, , send]) => send);
    checkpoint.channel_versions[TASKS] = versions.length > 0 ? maxChannelVersion(...versions) : 1;
  }

  return {
    config: configOf(stored, checkpoint.id),
    checkpoint,
    metadata: await restoreMetadata(serde, stored),
    pendingWrites: await pendingWrites(store, serde, stored, checkpoint.id),
    ...(parent === null ? {} : { parentConfig: configOf(stored, parent) }),
  };
}
