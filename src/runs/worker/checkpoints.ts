import { Unavailable } from "../../domain/errors.js";
import type { RunId } from "../../domain/ids.js";
import { StoreCheckpointer } from "../../store/checkpointer.js";
import type { RunContext } from "../context.js";

/** A finished run's checkpoints outweigh it many times over. Retention removes any that this misses. */
export async function discardCheckpoints({ store }: RunContext, id: RunId): Promise<void> {
  await new StoreCheckpointer(store).deleteThread(id).catch((error) => {
    if (!(error instanceof Unavailable)) throw error;
  });
}
