import * as oidc from "openid-client";
import { z } from "zod";
import type { SignOn } from "../../config/config.js";
import { messageOf } from "../../domain/errors.js";
import { clip, oneLine, quoted } from "../../domain/text.js";
import { limitedFetch, NoAnswer } from "../../io/http.js";
import type { Person } from "../../store/records/sessions.js";

/** Single sign-on by OpenID Connect: the code flow, with PKCE. Nothing of the provider's is kept but a name and groups. */

const TIMEOUT_S = 10;
const MAX_REPLY_MEGABYTES = 1;

/** The provider could not be asked, refused, or gave an answer that failed a check. The message says which. */
export class SignOnFailed extends Error {
  override readonly name = "SignOnFailed";

  constructor(
    message: string,
    readonly status: 401 | 503,
    /** The provider's own word for a refusal, such as `invalid_client`. */
    readonly code?: string,
  ) {
    super(message);
  }
}

const ProviderError = z.object({ error: z.string(), error_description: z.string().optional() });
const OtherIssuer = z.object({ attribute: z.literal("issuer"), body: z.object({ issuer: z.string() }) });

/** The library's own messages are general, and the particulars are in the last of their causes. */
function failure(error: unknown): SignOnFailed {
  let last = error;
  while (last instanceof Error && last.cause instanceof Error) last = last.cause;
  const cause = last instanceof Error ? last.cause : undefined;
  const short = (text: string) => clip(oneLine(text), 200);
  if (last instanceof NoAnswer) return new SignOnFailed(`The provider cannot be reached: ${last.message}.`, 503);
  if (cause instanceof Response) {
    return new SignOnFailed(`The provider's answer, with status ${cause.status}, is not OpenID Connect's.`, 503);
  }
  const other = OtherIssuer.safeParse(cause).data?.body.issuer;
  if (other)
    return new SignOnFailed(`The provider calls itself ${quoted(other)}, which AGENT_OIDC_ISSUER is not.`, 503);
  const said = ProviderError.safeParse(
    last instanceof oidc.WWWAuthenticateChallengeError ? last.cause[0]?.parameters : last,
  ).data;
  if (!said) return new SignOnFailed(`The provider's answer failed a check: ${short(messageOf(last))}.`, 401);
  const why = said.error_description ? ` (${short(said.error_description)})` : "";
  return new SignOnFailed(`The provider refused: ${short(said.error)}${why}.`, 401, said.error);
}

const explained = <Value>(asked: Promise<Value>) => asked.catch((error) => Promise.reject(failure(error)));

/** What ties the provider's answer to the browser that was sent there. */
interface Challenge {
  state: string;
  nonce: string;
  verifier: string;
}

const given = z.string().trim().min(1).optional().catch(undefined);
const Names = z.object({ email: given, email_verified: z.unknown().optional(), preferred_username: given });

/** Anybody may type a colleague's address into their profile, so one that the provider doubts names nobody. */
function nameIn(claims: unknown): string | undefined {
  const { email, email_verified, preferred_username } = Names.parse(claims);
  return (String(email_verified) === "false" ? undefined : email) ?? preferred_username;
}

/** Some providers give a lone group as text. */
const Groups = z.union([z.array(z.string()), z.string().transform((group) => [group])]);

export function createProvider({ issuer, clientId, clientSecret, groupsClaim, redirectUri }: SignOn) {
  const discover = () =>
    oidc.discovery(new URL(issuer), clientId, clientSecret.reveal(), undefined, {
      timeout: TIMEOUT_S,
      [oidc.customFetch]: limitedFetch(MAX_REPLY_MEGABYTES),
      // The settings allow plain HTTP only on loopback.
      execute: [oidc.enableNonRepudiationChecks, ...(/^http:/i.test(issuer) ? [oidc.allowInsecureRequests] : [])],
    });

  /** Asked anew each time, so that nobody is sent to a provider that is down. Sign-ins at one moment share the answer. */
  let asking: Promise<oidc.Configuration> | null = null;
  function client() {
    asking ??= discover().finally(() => {
      asking = null;
    });
    return asking;
  }

  async function begin(): Promise<{ url: string; challenge: Challenge }> {
    const provider = await client();
    const challenge = { state: oidc.randomState(), nonce: oidc.randomNonce(), verifier: oidc.randomPKCECodeVerifier() };
    // Some providers send groups only when asked, and others refuse a scope that they do not know.
    const hasGroupsScope = provider.serverMetadata().scopes_supported?.includes("groups");
    const url = oidc.buildAuthorizationUrl(provider, {
      redirect_uri: redirectUri,
      scope: `openid profile email${hasGroupsScope ? " groups" : ""}`,
      state: challenge.state,
      nonce: challenge.nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(challenge.verifier),
      code_challenge_method: "S256",
    });
    return { url: url.href, challenge };
  }

  async function finish(query: string, { state, nonce, verifier }: Challenge): Promise<Person> {
    const provider = await client();
    const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
    const tokens = await oidc.authorizationCodeGrant(provider, new URL(redirectUri + query), checks);
    const inToken = z.looseObject({ sub: z.string() }).parse(tokens.claims());
    const mustAsk = !(groupsClaim in inToken && nameIn(inToken)) && provider.serverMetadata().userinfo_endpoint;
    const profile = mustAsk ? await oidc.fetchUserInfo(provider, tokens.access_token, inToken.sub) : {};
    const claims: Record<string, unknown> = { ...profile, ...inToken };
    return { name: nameIn(claims) ?? inToken.sub, groups: Groups.safeParse(claims[groupsClaim]).data ?? [] };
  }

  /** A code that was never issued earns `invalid_grant`, but only for a client whose secret is right. */
  async function tryClient(): Promise<void> {
    const code = { code: "triage-doctor", redirect_uri: redirectUri, code_verifier: oidc.randomPKCECodeVerifier() };
    await oidc.genericGrantRequest(await client(), "authorization_code", code).catch((error) => {
      if (failure(error).code !== "invalid_grant") throw error;
    });
  }

  /** Each throws `SignOnFailed`. */
  return {
    /** Where to send the browser, and what it must bring back. */
    begin: () => explained(begin()),
    /** Who it is that came back with `query`. */
    finish: (query: string, challenge: Challenge) => explained(finish(query, challenge)),
    /** Signs nobody in. */
    tryClient: () => explained(tryClient()),
  };
}
export type Provider = ReturnType<typeof createProvider>;
