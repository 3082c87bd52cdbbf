// What Kubernetes would do for the pods: an address and a user each, a Service that leads only to ready pods, and
// Prometheus's scrapes.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { rate } from "../../measure.mjs";

export const PODS = {
  "mobile-api": ["5c8d7f96b4-q4x9n", "5c8d7f96b4-zt6hw"],
  orders: ["6b7f54c9d8-2kfwp", "6b7f54c9d8-m8vrc", "6b7f54c9d8-xj5ld"],
  dispatch: ["7d9f8b6c5d-b7m2k", "7d9f8b6c5d-hn4sq", "7d9f8b6c5d-w9c6t"],
  receipts: ["84c6d5b7f9-r2gpv"],
};
export const pod = (service, number) => `${service}-${PODS[service][number - 1]}`;
export const uidOf = (service) => 2001 + Object.keys(PODS).indexOf(service);

/** A service's replicas, as programs. Each works in /srv/pods/NAME. */
export function deployment(service, { command, env, ...rest }) {
  const place = Object.keys(PODS).indexOf(service) + 1;
  const user = `setpriv --reuid ${uidOf(service)} --regid ${uidOf(service)} --clear-groups`;
  const replicas = PODS[service].map((_suffix, index) => {
    const name = pod(service, index + 1);
    const ready = 9000 + 10 * place + index;
    const own = { ...env, POD_IP: `10.42.${index + 1}.${place}1`, METRICS_PORT: ready };
    return [name, { ...rest, service, command: `${user} env -C pods/${name} ${command}`, env: own, ready }];
  });
  return Object.fromEntries(replicas);
}

const scrape = (port, seconds) =>
  fetch(`http://127.0.0.1:${port}/metrics`, { signal: AbortSignal.timeout(seconds * 1000) })
    .then((reply) => reply.text())
    .catch(() => "");

/** Keeps `address` leading at random to the service's ready pods, by the kind of rule that kube-proxy writes. */
export async function proxyService(machine, service, address, port) {
  const readyPids = new Set();
  let applied;
  for (; ; await sleep(400)) {
    const ready = [];
    for (const name of machine.replicas(service)) {
      const [pid, program] = [machine.pid(name), machine.programs[name]];
      if (pid && !readyPids.has(pid) && (await scrape(program.ready, 1))) readyPids.add(pid);
      if (readyPids.has(pid)) ready.push(`${ready.length} : ${program.env.POD_IP}`);
    }
    const rule = `ip daddr ${address} tcp dport ${port} dnat to numgen random mod ${ready.length} map { ${ready} }`;
    if (rule === applied || ready.length === 0) continue;
    await machine.sh(`nft 'flush chain ip kube services; add rule ip kube services ${rule}'`);
    applied = rule;
  }
}

/** The share of moments at which a pod was found stopped, which is how the lab throttles one. */
export function throttleMeter() {
  let looks;
  return (machine, name) => {
    if (!looks) {
      looks = [];
      setInterval(() => {
        try {
          looks.push(readFileSync(`/proc/${machine.pid(name)}/stat`, "utf8").includes(") T "));
        } catch {
          // The pod is restarting.
        }
      }, 470);
    }
    const taken = looks.splice(0);
    return { container_cpu_cfs_throttled_ratio: taken.filter(Boolean).length / taken.length };
  };
}

/** Scrapes a program. `columns` is given PromQL's rate(), histogram_quantile(0.95) and a gauge's value. */
export function scrapeMeter(columns) {
  const rates = new Map();
  return async (machine, name, seconds) => {
    const text = await scrape(machine.programs[name].ready, 5);
    if (!text) return { up: 0 };
    const samples = [...text.matchAll(/^(\w+)(\S*) (\S+)$/gm)];
    const of = (metric) => samples.filter((sample) => sample[1] === metric);
    const value = (metric, labels = "") =>
      of(metric).reduce((total, sample) => total + (sample[2].includes(labels) ? Number(sample[3]) : 0), 0);
    const perSecond = (metric, labels = "") => {
      if (!rates.has(metric + labels)) rates.set(metric + labels, rate());
      return rates.get(metric + labels)(value(metric, labels), seconds);
    };
    const p95 = (metric) => {
      const bounds = [...new Set(of(`${metric}_bucket`).map((sample) => sample[2].match(/le="(.*?)"/)[1]))];
      const counts = bounds.map((bound) => perSecond(`${metric}_bucket`, `le="${bound}"`));
      const rank = 0.95 * counts.at(-1);
      const at = counts.findIndex((count) => count >= rank);
      const [low, below] = [Number(bounds[at - 1] ?? 0), counts[at - 1] ?? 0];
      if (!rank) return undefined;
      return bounds[at] === "+Inf" ? low : low + ((bounds[at] - low) * (rank - below)) / (counts[at] - below);
    };
    return { up: 1, ...columns({ value, perSecond, p95 }) };
  };
}
