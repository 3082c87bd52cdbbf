import { type Config, signOnOf } from "../../config/config.js";
import { about, type Diagnosis } from "./diagnosis.js";

export async function checkSignOn(config: Config): Promise<Diagnosis[]> {
  const found = about("sign-on");
  const signOn = signOnOf(config);
  if (!signOn) return [];
  const { createProvider, SignOnFailed } = await import("../../server/console/sign-on.js");
  try {
    await createProvider(signOn).tryClient();
  } catch (error) {
    if (!(error instanceof SignOnFailed)) throw error;
    const cure =
      error.status === 503
        ? "Start the provider, or correct AGENT_OIDC_ISSUER."
        : "Correct AGENT_OIDC_CLIENT_ID and AGENT_OIDC_CLIENT_SECRET, and allow the client the authorization code grant with client_secret_post.";
    return [found("failed", error.message, cure)];
  }
  const works = found(
    "ok",
    `${new URL(signOn.issuer).host} answers, and did not refuse the client; it must allow the redirect URI ${signOn.redirectUri}`,
  );
  if (config.AGENT_API_TOKENS) return [works];
  const cure = "Give each program a token in AGENT_API_TOKENS.";
  return [works, found("warning", "no token is set, so the API refuses every call but a signed webhook", cure)];
}
