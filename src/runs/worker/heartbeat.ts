import { SECOND } from "../../domain/time.js";
import type { Store } from "../../store/port.js";
import { heartbeatRow } from "../../store/records/leases.js";
import type { Lease } from "./lease.js";

export const HEARTBEAT_MS = SECOND;

/** Shows that this process lives, in one commit for all its runs, and halts those that were taken from it. */
export async function beat(store: Store, leases: Lease[]): Promise<void> {
  for (let held = leases; held.length > 0; ) {
    const expect = held.map(({ fence }) => fence);
    const put = held.map(({ record }) => heartbeatRow(record.run.run_id, Date.now()));
    if (await store.commit({ expect, put })) return;

    const rows = await store.getMany(expect.map(({ key }) => key));
    const lost = held.filter(({ fence }, index) => rows[index]?.version !== fence.version);
    for (const lease of lost) lease.halt();
    held = held.filter((lease) => !lost.includes(lease));
  }
}
