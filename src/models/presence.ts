import { connect } from "node:net";
import type { Config } from "../config/config.js";
import { codeOf } from "../domain/errors.js";
import { SECOND } from "../domain/time.js";

/** Only a refusal shows that nothing listens. Any other trouble is for the request itself to meet, and to explain. */
function isRefused({ hostname, port }: URL): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host: hostname, port: Number(port), timeout: SECOND });
    const end = (error?: Error) => {
      socket.destroy();
      resolve(codeOf(error) === "ECONNREFUSED");
    };
    socket.on("connect", end).on("timeout", end).on("error", end);
  });
}

/** Whether there is no model to ask. One that a setting names and that is down is an outage, and not this. */
export const hasNoModel = async (config: Config): Promise<boolean> =>
  config.AGENT_MODEL_PROVIDER === "none" ||
  (config.modelIsOptional && (await isRefused(new URL(config.OPENAI_BASE_URL))));

export const howToAddModel = ({ AGENT_MODEL }: Config): string =>
  `To add a model, start Ollama with ${AGENT_MODEL}, or set OPENAI_BASE_URL.`;
