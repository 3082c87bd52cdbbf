/**
 * Every link and redirect is relative, so the console also works under the path prefix of a proxy. A page's `<base>` is
 * the console's root, and links start with `./`.
 */

/** A query or a fragment may hold any printable character: once it has begun, nothing can change the host or the path. */
const PAGE =
  /^\/(?:(?:runs|incidents|outages|runbooks|digest|audit|accuracy)(?:\/[\w-]{1,128}){0,3})?(?:[?#][!-~]{0,2000})?$/;

/** `path` if it is a page of the console: the only places that a sign-in leads on to. */
export const asPage = (path: string | undefined): string | undefined => (path && PAGE.test(path) ? path : undefined);

/** The console's root, as seen from `pathname`. */
export const rootFrom = (pathname: string): string => "../".repeat(pathname.split("/").length - 2) || "./";

export function link(path: string, query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] => (value ? [[name, value]] : []));
  return given.length > 0 ? `.${path}?${new URLSearchParams(given)}` : `.${path}`;
}

export const runLink = (id: string): string => link(`/runs/${id}`);

export const incidentLink = (id: string): string => link(`/incidents/${id}`);

export const evidenceLink = (runId: string, ref: string): string => link(`/runs/${runId}/evidence/${ref}`);
