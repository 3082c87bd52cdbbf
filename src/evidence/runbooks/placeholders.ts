import type { Slug } from "../../domain/ids.js";
import type { Incident, Origin } from "../../domain/incident.js";

/** People paste these commands into a shell, so only a value that is one plain word there is filled in. */
const PLAIN_WORD = /^[A-Za-z0-9][\w.:/-]{0,252}$/;

/** Only names that can mean nothing but the workload: a label must not stand in for `$HOME` or `$PATH`. */
const PLACEHOLDER = /\$(?:\{([A-Z]+)\}|([A-Z]+)\b)/g;
const WORKLOAD_LABELS = ["pod", "container", "deployment", "statefulset", "daemonset", "node", "instance"];

/** Fills in `$SERVICE`, `$NAMESPACE`, `$POD` and the like. The alert's labels describe its own service, and no other. */
export function fillPlaceholders(
  text: string,
  cause: Slug,
  run: { incident: Incident; origin: Origin | null },
): string {
  const own = cause === run.incident.service ? run.origin : null;
  const values = new Map([
    ["service", own?.workload ?? cause],
    ["namespace", run.origin?.namespace],
    ...WORKLOAD_LABELS.map((label) => [label, own?.labels[label]] as const),
  ]);
  return text.replace(PLACEHOLDER, (placeholder, braced: string | undefined, bare: string | undefined) => {
    const value = values.get((braced ?? bare ?? "").toLowerCase());
    return value && PLAIN_WORD.test(value) ? value : placeholder;
  });
}
