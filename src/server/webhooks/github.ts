import { z } from "zod";
import { FAILED_DEPLOY } from "../../domain/catalog.js";
import { Refusal } from "../../domain/errors.js";
import { toSlug } from "../../domain/ids.js";
import { parseJson, quoted } from "../../domain/text.js";
import type { Rollout } from "../../incidents/changes.js";
import { OutsideTime, parseOrRefuse } from "../parse.js";

const Name = z.string().min(1).max(256);
const Account = z.object({ login: Name }).nullish();

/** What GitHub does not know of a deployment. It is said in the webhook's URL, or in the deployment's own payload. */
export const GitHubQuery = z.object({
  service: Name.optional().describe("Unless it is given, the repository's name."),
  namespace: Name.optional(),
  cluster: Name.optional(),
});

/** The payload is the deployer's own, an object or JSON in a string. One odd field must not lose the others. */
function saidIn(payload: unknown): z.infer<typeof GitHubQuery> {
  const json = typeof payload === "string" ? parseJson(payload) : { value: payload };
  const fields = z.object({ value: z.record(z.string(), z.unknown()) }).safeParse(json).data?.value ?? {};
  const given = GitHubQuery.keyof().options.filter((name) => Name.safeParse(fields[name]).success);
  return GitHubQuery.parse(Object.fromEntries(given.map((name) => [name, fields[name]])));
}

/** The body of a `deployment_status` event. */
export const GitHubPayload = z.object({
  deployment_status: z.object({ state: z.string(), created_at: OutsideTime }),
  deployment: z.object({
    id: z.number(),
    sha: z.string().regex(/^[0-9a-f]{40,64}$/, "must be a commit's hash"),
    ref: z.string(),
    task: z.string().nullish(),
    environment: Name,
    transient_environment: z.boolean().nullish(),
    description: z.string().nullish(),
    payload: z.unknown().optional(),
    creator: Account,
    created_at: OutsideTime,
  }),
  repository: z.object({ name: Name, html_url: z.string().max(500) }),
  workflow_run: z.object({ display_title: z.string().nullish(), actor: Account }).nullish(),
});

/** In the other states a deployment waits, or has been replaced. */
const KIND_OF_STATE = new Map([
  ["in_progress", "deploy"],
  ["success", "deploy"],
  ["failure", FAILED_DEPLOY],
  ["error", FAILED_DEPLOY],
]);

const SERVES_NOBODY = /^(?:github-pages$|copilot$|preview\b|review\b|pr[-_ ]?\d)/i;

/** One change for a deployment that has begun or ended; none for any other event. */
export function parseGitHubPayload(
  event: string | undefined,
  value: unknown,
  query: z.infer<typeof GitHubQuery>,
): Rollout[] {
  if (event !== undefined && event !== "deployment_status") return [];
  const payload = parseOrRefuse(GitHubPayload, value, "GitHub payload");
  const { deployment_status: status, deployment, repository, workflow_run: run } = payload;
  const kind = KIND_OF_STATE.get(status.state);
  if (!kind || deployment.transient_environment || SERVES_NOBODY.test(deployment.environment)) return [];
  const { service: name = repository.name, ...place } = { ...query, ...saidIn(deployment.payload) };
  const service = toSlug(name);
  if (!service) throw new Refusal("invalid", `${quoted(name)} is no service's name; add ?service=NAME to the URL.`);
  const title = deployment.description || run?.display_title;
  const ref = deployment.ref === deployment.sha ? "" : ` of ${deployment.ref}`;
  return [
    {
      service,
      ...place,
      environment: deployment.environment,
      // A deployment often ends after the trouble that it causes has begun.
      at: status.state === "in_progress" ? status.created_at : deployment.created_at,
      kind: /migrat/i.test(deployment.task ?? "") ? "migration" : kind,
      summary: `GitHub deployment${ref} to ${deployment.environment}${title ? `: ${title}` : ""}`,
      commit: deployment.sha,
      author: (run?.actor ?? deployment.creator)?.login,
      repository: repository.html_url,
      rollout: String(deployment.id),
    },
  ];
}
