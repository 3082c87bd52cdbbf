import { createHmac } from "node:crypto";
import type { Config } from "../../config/config.js";
import type { Secret } from "../../config/values.js";
import { MINUTE, SECOND } from "../../domain/time.js";
import { sameSecret } from "../http/access.js";

/** How one sender proves that a body is its own. */
export interface SignatureScheme {
  header: string;
  secret(config: Config): Secret | undefined;
  /** Why the signature does not hold, or null if it does. */
  problem(signature: string, signed: { body: Uint8Array; headers: Headers; secret: Secret }): string | null;
}

const GRAFANA_TIMESTAMP_HEADER = "X-Grafana-Alerting-Timestamp";
const MAX_AGE_MINUTES = 5;

const hmac = (secret: Secret, prefix: string, body: Uint8Array) =>
  createHmac("sha256", secret.reveal()).update(prefix).update(body).digest("hex");

export const grafanaSignature: SignatureScheme = {
  header: "X-Grafana-Alerting-Signature",
  secret: (config) => config.AGENT_GRAFANA_WEBHOOK_SECRET,
  problem(signature, { body, headers, secret }) {
    const timestamp = headers.get(GRAFANA_TIMESTAMP_HEADER);
    if (!sameSecret(signature.toLowerCase(), hmac(secret, timestamp === null ? "" : `${timestamp}:`, body))) {
      return `does not match; check the secret, and that a timestamp header is named ${GRAFANA_TIMESTAMP_HEADER}`;
    }
    const isFresh = timestamp === null || Math.abs(Date.now() - Number(timestamp) * SECOND) <= MAX_AGE_MINUTES * MINUTE;
    return isFresh ? null : `has a timestamp more than ${MAX_AGE_MINUTES} minutes from this server's clock`;
  },
};

export const pagerDutySignature: SignatureScheme = {
  header: "X-PagerDuty-Signature",
  secret: (config) => config.AGENT_PAGERDUTY_WEBHOOK_SECRET,
  problem(signature, { body, secret }) {
    const expected = `v1=${hmac(secret, "", body)}`;
    // While a secret is being rotated, there is an entry for each.
    const matches = signature.split(",").some((entry) => sameSecret(entry.trim().toLowerCase(), expected));
    return matches ? null : "does not match; check the secret";
  },
};

const sha256In = (header: string, secret: SignatureScheme["secret"]): SignatureScheme => ({
  header,
  secret,
  problem: (signature, signed) =>
    sameSecret(signature.toLowerCase(), `sha256=${hmac(signed.secret, "", signed.body)}`)
      ? null
      : "does not match; check the secret",
});

export const gitHubSignature = sha256In("X-Hub-Signature-256", (config) => config.AGENT_GITHUB_WEBHOOK_SECRET);
export const fluxSignature = sha256In("X-Signature", (config) => config.AGENT_FLUX_WEBHOOK_SECRET);
