import { type Delivery, startDelivery } from "./delivery/start.js";

/** Starts at the first `wake`, so that `triage run` posts its report while a command that only reads sends nothing. */
export function deliveryOnDemand(parts: Parameters<typeof startDelivery>[0]): Delivery {
  let running: Delivery | null = null;
  return {
    wake() {
      running ??= startDelivery(parts);
      running.wake();
    },
    async stop() {
      const stopping = running?.stop();
      running = null;
      await stopping;
    },
  };
}
