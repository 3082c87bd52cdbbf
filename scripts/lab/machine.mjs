// The host of one stack: it starts, restarts, stops and deploys programs. It must run inside the recorder's
// namespaces, where /srv, /etc/hosts and the network are its own.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, cpSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { connect, isIP } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const LOGS = "/srv/logs";
const ENV = { PATH: `${process.env.PATH}:/usr/sbin`, HOME: "/srv", TZ: "UTC", LANG: "C.UTF-8" };
const RESTART_DELAY_MS = 4000;

/** Whether `holds` became true within `seconds`, and stayed so for `holdFor` seconds. */
export async function until(holds, { seconds, holdFor = 0 }) {
  const deadline = Date.now() + seconds * 1000;
  let since;
  while (Date.now() < deadline) {
    since = (await holds()) ? (since ?? Date.now()) : undefined;
    if (since && Date.now() - since >= holdFor * 1000) return true;
    await sleep(250);
  }
  return false;
}

function listens(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

export class Machine {
  /** The rows of changes.json so far. */
  changes = [];
  #running = new Map();
  #releases = new Map();
  #throttles = new Map();

  constructor(folder, programs) {
    this.folder = folder;
    this.programs = programs;
  }

  async boot(name, { services, usesResolver }) {
    await this.sh(`mount -t tmpfs -o mode=755 tmpfs /srv && ip link set lo up && hostname ${name}-1`);
    cpSync(this.folder, "/srv", { recursive: true });
    cpSync(join(import.meta.dirname, "provider.mjs"), "/srv/provider.mjs");
    const hosts = services.flatMap((service) => service.addresses ?? []).map((address) => address.split(":")[0]);
    const names = [...new Set(hosts)].filter((host) => !isIP(host));
    const table = (list) => list.map((host) => `127.0.0.1 ${host}\n`).join("");
    writeFileSync("/srv/names", table(names));
    writeFileSync("/srv/hosts", table(["localhost", `${name}-1`, ...(usesResolver ? [] : names)]));
    writeFileSync("/srv/nsswitch.conf", `passwd: files\ngroup: files\nhosts: files${usesResolver ? " dns" : ""}\n`);
    writeFileSync("/srv/resolv.conf", "nameserver 127.0.0.1\noptions timeout:1 attempts:2\n");
    for (const file of ["hosts", "nsswitch.conf", "resolv.conf"]) await this.sh(`mount --bind ${file} /etc/${file}`);
    for (const program of Object.keys(this.programs)) {
      mkdirSync(join(LOGS, this.serviceOf(program)), { recursive: true });
    }
  }

  serviceOf(name) {
    return this.programs[name]?.service ?? name;
  }

  /** The programs that a name stands for: all of a service's replicas, or the one program of that name. */
  replicas(name) {
    return Object.keys(this.programs).filter((program) => program === name || this.serviceOf(program) === name);
  }

  async sh(command, timeout = 180_000) {
    const { stdout } = await promisify(execFile)("bash", ["-c", command], { cwd: "/srv", env: ENV, timeout });
    return stdout;
  }

  /** Makes a private authority, and from it NAME.pem for `host` and NAME-expired.pem, which lapses at once. */
  async issueCertificates(name, host) {
    const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    const sign = `openssl x509 -req -in ${name}.csr -CA ca.pem -CAkey ca.key -copy_extensions copy`;
    await this.sh(`openssl req -x509 ${key} -keyout ca.key -out ca.pem -subj '/CN=Example Root CA' &&
      openssl req ${key} -keyout ${name}.key -out ${name}.csr -subj /CN=${host} -addext subjectAltName=DNS:${host} &&
      ${sign} -days 30 -out ${name}.pem && ${sign} -days 0 -out ${name}-expired.pem`);
  }

  /** A program leads its own session, so this is also the id of its session and its process group. */
  pid(name) {
    return this.#running.get(name)?.pid;
  }

  /** Starts a program, and starts it again whenever it exits without having been stopped. */
  async start(name, env = {}) {
    const program = this.programs[name];
    const output = openSync(join(LOGS, this.serviceOf(name), `${name}.log`), "a");
    const child = spawn("bash", ["-c", `exec ${program.command}`], {
      cwd: "/srv",
      env: { ...ENV, APP_VERSION: this.#version(name), ...program.env, ...env },
      stdio: ["ignore", output, output],
      detached: true,
    });
    closeSync(output);
    this.#running.set(name, child);
    child.on("exit", async () => {
      await sleep(RESTART_DELAY_MS);
      if (this.#running.get(name) === child) await this.start(name, env);
    });
    const settled = async () => child.exitCode !== null || (await listens(program.ready));
    if (program.ready && !(await until(settled, { seconds: 120 }))) throw new Error(`${name} did not start`);
  }

  async stop(name, signal = this.programs[name].stopSignal ?? "SIGTERM") {
    const child = this.#running.get(name);
    this.#running.delete(name);
    if (child.exitCode !== null || child.signalCode !== null) return;
    process.kill(signal === "SIGKILL" ? -child.pid : child.pid, signal);
    await once(child, "exit");
  }

  /** Restarts one program, or a service's replicas one after another. */
  async restart(name, env) {
    for (const program of this.replicas(name)) {
      await this.stop(program);
      await this.start(program, env);
    }
  }

  signal(name, signal) {
    process.kill(-this.pid(name), signal);
  }

  /** Lets a program run for only a moment in every `periodMs`, as a tight CPU quota would, but burns no CPU. */
  throttle(name, periodMs) {
    const timer = setInterval(() => {
      this.signal(name, "SIGCONT");
      setTimeout(() => this.#throttles.has(name) && this.signal(name, "SIGSTOP"), 40);
    }, periodMs);
    this.#throttles.set(name, timer);
  }

  unthrottle(name) {
    clearInterval(this.#throttles.get(name));
    this.#throttles.delete(name);
    this.signal(name, "SIGCONT");
  }

  async build(name) {
    const { build } = this.programs[this.replicas(name)[0]];
    if (build) await this.sh(build);
  }

  noteChange(service, kind, summary) {
    this.changes.push({ service, at: Date.now(), kind, summary });
  }

  /**
   * Releases a service's next version to each replica in turn, with `edit` ([file, old text, new text]) made to its
   * source in /srv/SERVICE. With none it is harmless.
   */
  async deploy(name, note, edit) {
    this.#releases.set(name, (this.#releases.get(name) ?? 0) + 1);
    await this.#roll(name, "deploy", `${name} ${this.#version(name)}${note ? `: ${note}` : ""}`, { edit });
  }

  /** Restarts a service, or one replica, with other settings: `env`, or an `edit` to its configuration file. */
  async configure(name, summary, settings) {
    await this.#roll(name, "config", summary, settings);
  }

  /** Puts back the service's own source and settings. */
  async rollBack(name) {
    cpSync(join(this.folder, name), join("/srv", name), { recursive: true });
    await this.build(name);
    this.#releases.set(name, (this.#releases.get(name) ?? 0) + 1);
    await this.#roll(name, "deploy", `${name} ${this.#version(name) ?? "configuration"}: revert the last change`, {});
  }

  async #roll(name, kind, summary, { edit, env }) {
    if (edit) {
      const [file, before, after] = edit;
      const path = join("/srv", this.serviceOf(name), file);
      const source = readFileSync(path, "utf8");
      if (!source.includes(before)) throw new Error(`${file} does not hold ${before}`);
      writeFileSync(path, source.split(before).join(after));
      await this.build(name);
    }
    this.noteChange(this.serviceOf(name), kind, summary);
    await this.restart(name, env);
  }

  #version(name) {
    const series = this.programs[this.replicas(name)[0]].version;
    return series && `${series}.${this.#releases.get(this.serviceOf(name)) ?? 0}`;
  }
}
