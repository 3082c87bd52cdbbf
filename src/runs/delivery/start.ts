import type { Logger } from "pino";
import type { Config } from "../../config/config.js";
import { messageOf } from "../../domain/errors.js";
import { SECOND } from "../../domain/time.js";
import type { Store } from "../../store/port.js";
import { Courier } from "./courier.js";
import { destinationsOf } from "./destinations.js";

/** How soon rows that another process added are noticed. */
const POLL_MS = SECOND;
const STOP_GRACE_MS = 2 * SECOND;

export interface Delivery {
  /** Looks at the outbox now. Call it after a commit that added rows. */
  wake(): void;
  /** Gives the request in flight, or the one just asked for by `wake`, two seconds. The rest stays in the outbox. */
  stop(): Promise<void>;
}

function keepSending(courier: Courier, log: Logger): Delivery {
  const cutOff = new AbortController();
  let woken = false;
  let stopping = false;
  let endRest = () => {};

  const rest = (ms: number) =>
    new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, ms);
      endRest = () => {
        clearTimeout(timer);
        resolve();
      };
    });

  async function loop(): Promise<void> {
    let failing = false;
    do {
      woken = false;
      let waitMs = POLL_MS;
      try {
        waitMs = Math.min(await courier.sendNext(cutOff.signal), POLL_MS);
        failing = false;
      } catch (error) {
        if (!failing) log.warn({ cause: messageOf(error) }, "Delivery is waiting for the store");
        failing = true;
      }
      if (!woken && !stopping && waitMs > 0) await rest(waitMs);
    } while (!stopping || woken);
  }
  const ended = loop();

  return {
    wake() {
      if (stopping) return;
      woken = true;
      endRest();
    },
    async stop() {
      stopping = true;
      endRest();
      const timer = setTimeout(() => cutOff.abort(), STOP_GRACE_MS);
      await ended;
      clearTimeout(timer);
    },
  };
}

/** Sends the outbox until stopped. Each destination has a loop of its own, so one never holds up another. */
export function startDelivery({ config, store, log }: { config: Config; store: Store; log: Logger }): Delivery {
  const loops = destinationsOf(config).map((destination) => keepSending(new Courier(destination, store, log), log));
  return {
    wake() {
      for (const loop of loops) loop.wake();
    },
    async stop() {
      await Promise.all(loops.map((loop) => loop.stop()));
    },
  };
}
