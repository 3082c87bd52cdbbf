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
