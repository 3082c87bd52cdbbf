import MiniSearch from "minisearch";
import { passOver } from "../domain/errors.js";
import { ownerOf } from "../domain/fault.js";
import { FALSE_ALARM } from "../domain/handling.js";
import { type IncidentId, type Slug, toSlug, UNKNOWN_SERVICE } from "../domain/ids.js";
import { spell } from "../domain/names.js";
import { quoted } from "../domain/text.js";
import type { AppContext } from "../runs/revise.js";
import { confirmedReviews } from "../store/records/reviews.js";
import { loadLatestRuns } from "../store/records/runs.js";
import { knownServices } from "./overview.js";

const RUNS_READ = 5;
const CONFIRMED_READ = 200;

/** All that an incident can be put down to without a question, by slug, as its owner spells it. The likeliest is first. */
export async function knownCauses(context: AppContext, id: IncidentId): Promise<Map<Slug, string>> {
  const { store } = context;
  const [runs, services, confirmed] = await Promise.all([
    loadLatestRuns(store, id, RUNS_READ),
    knownServices(context),
    confirmedReviews(store, CONFIRMED_READ, passOver()),
  ]);
  const found = runs.flatMap(({ record: { run } }) =>
    [
      ...[run.fault ?? [], run.other_faults].flat().map(ownerOf),
      ...run.suspects.map(({ service }) => service),
      run.incident.service,
      ...run.dependencies.flatMap(({ caller, callee }) => [caller, callee]),
    ].map((name) => [toSlug(name), spell(name, run.service_names)] as const),
  );
  const earlier = confirmed.map(({ conclusion }) => [conclusion?.cause, spell(conclusion?.cause ?? "")] as const);
  const known = new Map<Slug, string>();
  for (const [slug, name] of [...found, [FALSE_ALARM, "false alarm"] as const, ...services, ...earlier]) {
    if (slug && slug !== UNKNOWN_SERVICE && !known.has(slug)) known.set(slug, name);
  }
  return known;
}

/** The known names that `slug` may be a slip for. */
export function nearest(slug: Slug, known: Map<Slug, string>): string[] {
  const index = new MiniSearch({ fields: ["id"], tokenize: (name) => [name] });
  index.addAll([...known.keys()].map((id) => ({ id })));
  const near = index.search(slug, { fuzzy: slug.length > 4 ? 2 : 1, prefix: true });
  return near.slice(0, 3).flatMap(({ id }) => known.get(id) ?? []);
}

export const didYouMean = (names: string[]): string => (names.length > 0 ? ` Did you mean ${names.join(" or ")}?` : "");

export const unknownCauseText = (cause: string, meant: string[]): string =>
  `Nothing named ${quoted(cause)} is known.${didYouMean(meant)}`;

/** Null if the cause is known, and otherwise what may have been meant, which may be nothing. */
export async function doubtCause(context: AppContext, id: IncidentId, cause: string): Promise<string[] | null> {
  const [slug, known] = [toSlug(cause), await knownCauses(context, id)];
  return !slug || known.has(slug) ? null : nearest(slug, known);
}
