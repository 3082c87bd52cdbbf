import { sourceError, type Trouble } from "./source-error.js";

export interface ProbeResult {
  ok: boolean;
  detail: string;
  cure?: string;
}

/** One question that `triage doctor` asks of a source. Trouble is a result, never a throw. */
export interface Probe {
  name: string;
  check(signal: AbortSignal): Promise<ProbeResult>;
}

/** `address` and `access` say which settings to check when the server is not found, or refuses the caller. */
export function probe(
  name: string,
  { address, access }: { address: string; access: string },
  ask: (signal: AbortSignal) => Promise<ProbeResult>,
): Probe {
  const cures: Record<Trouble, string> = {
    unreachable: `Check that the server is running, and that ${address} is its address from this machine.`,
    certificate: "Name the file of its certificate authority in NODE_EXTRA_CA_CERTS, or in the kubeconfig.",
    timeout: `Check the server's load, and that no firewall drops the traffic to ${address}.`,
    redirect: `Set ${address} to the final address. If that is a sign-in page, use the API's own address.`,
    denied: access,
    credentials: access,
    not_found: `Set ${address} to the server's root, with its path prefix if it has one, and no API path.`,
    reply: `Check that ${address} is the API itself, not a dashboard or a sign-in page.`,
    refused: "Mend what the server's message names; its own log may say more.",
  };
  return {
    name,
    check: (signal) =>
      ask(signal).catch((thrown) => {
        const { trouble, message } = sourceError(thrown, signal);
        return { ok: false, detail: message, cure: cures[trouble] };
      }),
  };
}
