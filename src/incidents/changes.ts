import { Change, FAILED_DEPLOY, repositoryOf } from "../domain/catalog.js";
import { describeError, Refusal } from "../domain/errors.js";
import { toTimestamp } from "../domain/time.js";
import type { AppContext } from "../runs/revise.js";
import { excerpt } from "../safety/redact.js";
import type { Store } from "../store/port.js";
import { type ChangeSender, changeBatch, heardBatch, loadChanges, loadHeard } from "../store/records/changes.js";
import { mergeBatches } from "../store/records/rows.js";

/** A change as a webhook gives it. `repository` is the remote that its commit is in, in any form that Git takes. */
export type Rollout = Omit<Change, "url"> & { repository?: string | undefined };

/** How many of a service's changes are searched for the commit that a rollout replaced. */
const HISTORY = 100;

/** Redacted and within its limits, with no field left undefined. */
function fitToStore(given: Change): Change {
  const { summary, kind, author, url } = given;
  const fields = {
    ...given,
    summary: excerpt(summary, 2000),
    kind: kind && excerpt(kind, 100),
    author: (author && excerpt(author, 100)) || undefined,
    url: url && excerpt(url, 1000),
  };
  const change = Change.safeParse(
    Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
  );
  if (!change.success) throw new Refusal("invalid", describeError(change.error));
  return change.data;
}

export async function recordChange({ store }: AppContext, given: Change): Promise<void> {
  await store.commit(changeBatch(fitToStore(given)));
}

/** The page that shows one commit, or all that lies between two. A remote's credentials are left behind. */
function linkTo(remote: string | undefined, commit: string, older?: string): string | undefined {
  const address = remote?.replace(/^[\w.-]+@([\w.-]+):/, "ssh://$1/") ?? "";
  if (!/^(?:https?|ssh):/.test(address) || !URL.canParse(address)) return undefined;
  const { protocol, hostname, origin, pathname } = new URL(address);
  const site = protocol === "ssh:" ? `https://${hostname}` : origin;
  const base = site + pathname.replace(/(?:\.git)?\/?$/, "") + (hostname.includes("gitlab") ? "/-" : "");
  if (hostname === "bitbucket.org") return `${base}/commits/${commit}`;
  return older ? `${base}/compare/${older.slice(0, 12)}...${commit.slice(0, 12)}` : `${base}/commit/${commit}`;
}

/** No sender names the commit that was there before, so it is the one that the same sender last reported there. */
async function againstHistory(store: Store, { repository, ...rollout }: Rollout): Promise<Change> {
  const { service, at, commit } = rollout;
  if (!commit) return rollout;
  const change = { ...rollout, url: linkTo(repository, commit) };
  const earlier = (await loadChanges(store, service, { from: 0, to: Date.parse(at) - 1 }, HISTORY)).filter(
    (other) =>
      (["sender", "namespace", "cluster", "environment"] as const).every((field) => other[field] === change[field]) &&
      repositoryOf(other) === repositoryOf(change),
  );
  const passedBy = [change, ...earlier.filter(({ kind }) => kind === FAILED_DEPLOY)].flatMap(
    (one) => one.rollout ?? [],
  );
  const commits = earlier.flatMap((other) => (passedBy.includes(other.rollout ?? "") ? [] : (other.commit ?? [])));
  const [previous] = commits;
  if (!previous) return change;
  // Neither the same commit again nor an older one is a release to go back from.
  const as = (kind: string) => (change.kind === "deploy" ? kind : change.kind);
  if (previous === commit) return { ...change, kind: as("sync") };
  if (commits.lastIndexOf(commit) > commits.lastIndexOf(previous)) {
    return { ...change, kind: as("rollback"), url: linkTo(repository, previous, commit) };
  }
  return { ...change, url: linkTo(repository, commit, previous) };
}

/** Stores all of one webhook's changes or none, and that its sender was heard. */
export async function recordRollouts({ store }: AppContext, sender: ChangeSender, rollouts: Rollout[]) {
  const changes = await Promise.all(
    rollouts.map(async (rollout) => fitToStore(await againstHistory(store, { sender, ...rollout }))),
  );
  const named = [...new Set(changes.map(({ service }) => service))];
  const services = named.length > 0 ? named : ((await loadHeard(store, sender))?.services ?? []);
  const heard = heardBatch(sender, { at: toTimestamp(Date.now()), services });
  await store.commit(mergeBatches([...changes.map(changeBatch), heard]));
  return { changes };
}
