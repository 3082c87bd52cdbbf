import { decimal, httpUrl, optional, setting } from "./values.js";

/** Intake, approval, delivery and retention. */
export const runSettings = {
  AGENT_APPROVAL_TIMEOUT_S: setting(decimal(0.1, 604_800), "3600", "Seconds until a proposed action expires."),
  AGENT_RETENTION_DAYS: setting(decimal(0.00001, 36_500), "30", "Days that finished runs are kept."),
  AGENT_PUBLIC_URL: optional(httpUrl, "https://triage.example.com", "Where people reach the console, for links."),
};
