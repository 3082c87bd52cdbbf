import { SECOND } from "../domain/time.js";

const SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** Resolves at SIGTERM or SIGINT. A later one ends the process at once. */
export function stopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    function onSignal(signal: NodeJS.Signals) {
      resolve(signal);
      // Under npm, one Ctrl-C arrives twice: from the terminal, and forwarded.
      setTimeout(() => process.off(signal, onSignal), SECOND).unref();
    }
    for (const signal of SIGNALS) process.on(signal, onSignal);
  });
}
