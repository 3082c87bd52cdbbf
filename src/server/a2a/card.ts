import { A2A_PROTOCOL_VERSION, AgentCard } from "@a2a-js/sdk";
import type { Config } from "../../config/config.js";
import { VERSION } from "../../config/package-root.js";

export const A2A_PATH = "/a2a";

const BINDING: Record<Config["AGENT_A2A_TRANSPORT"], string> = { jsonrpc: "JSONRPC", "http-json": "HTTP+JSON" };

const SKILLS = [
  {
    id: "triage-incident",
    name: "Triage an incident",
    description:
      'Name one incident, in text or as the data part {"incident_id": "INC-002"}. ' +
      "The task's report artifact gives the likely cause, the observed evidence and a runbook.",
    tags: ["incident", "triage", "root-cause"],
    examples: ["Triage INC-002"],
  },
  {
    id: "decide-action",
    name: "Approve or reject a proposed action",
    description:
      'Answer an input-required task with the data part {"approve": true or false, "reason": "why"}. ' +
      "Text never decides.",
    tags: ["approval", "remediation"],
    inputModes: ["application/json"],
  },
];

/** `origin` is where the caller reached us, which stands in for AGENT_PUBLIC_URL. */
export function agentCard(config: Config, origin: string): AgentCard {
  const url = `${(config.AGENT_PUBLIC_URL ?? origin).replace(/\/+$/, "")}${A2A_PATH}`;
  return AgentCard.fromJSON({
    name: "triage-graph",
    description: "Triages an incident from its logs, metrics, changes and runbooks. Actions wait for approval.",
    version: VERSION,
    supportedInterfaces: [
      { url, protocolBinding: BINDING[config.AGENT_A2A_TRANSPORT], protocolVersion: A2A_PROTOCOL_VERSION },
    ],
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: ["text/plain", "application/json"],
    defaultOutputModes: ["application/json", "text/plain"],
    skills: SKILLS,
    ...(config.AGENT_API_TOKENS && {
      securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
      securityRequirements: [{ schemes: { bearer: { list: [] } } }],
    }),
  });
}
