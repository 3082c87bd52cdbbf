import { noteSymptoms, recheckSymptoms } from "../actions/recheck.js";
import type { Written } from "../detect/logs/passages.js";
import { isIncomplete, type Observation, type SourceState } from "../domain/assessment.js";
import { bareService, type Service } from "../domain/catalog.js";
import type { Slug } from "../domain/ids.js";
import { outcomeOf, type Run, reportOf } from "../domain/run.js";
import { clock, listed, minute, plural, wordsOf } from "../domain/text.js";
import { MINUTE, timestampOrNull, toTimestamp } from "../domain/time.js";
import { estateOf, walk } from "../estate/estate.js";
import type { RunToolContext } from "../gather/gather.js";
import type { EvidenceReader } from "../gather/reader.js";
import type { Sampled } from "../report/samples.js";
import type { CheckedAnswer, RunQuestion } from "../runtime/drive.js";
import type { RunScope } from "../runtime/typed-node.js";
import { redact } from "../safety/redact.js";
import { type Moment, momentArgument, servicesAround } from "../tools/arguments.js";
import { changeable, changeObservation, offsetFrom, readChanges } from "../tools/changes.js";
import { incidentObservation } from "../tools/incidents.js";
import { isAtLeast, lineObservation } from "../tools/logs.js";
import { serviceObservation } from "../tools/services.js";
import { onsetOf, troubleOf } from "../tools/trouble.js";

/** The questions that code answers where there is no model. Each answer says what it is an answer to, as a match can be wrong. */

interface Inquiry {
  run: Run;
  reader: EvidenceReader;
  context: RunToolContext;
  moment: Moment;
  /** Nearest to the alert first. */
  services: Service[];
  /** The report's services, the cause first. */
  affected: Slug[];
  /** The service at fault. Null if none was found, or the fault is a node's or an unlisted host's. */
  cause: Slug | null;
}

interface Reply {
  sentences: (string | false | null | undefined)[];
  cited: (Observation & Sampled)[];
}

const serviceNamed = ({ services }: Inquiry, name: Slug) =>
  services.find((one) => one.name === name) ?? bareService(name);

const gapsIn = (states: SourceState[]) => [...new Set(states.filter(isIncomplete).map(({ name }) => name))];

const unreadIn = (states: SourceState[]) =>
  gapsIn(states).length > 0 && `${listed(gapsIn(states))} could not be read in full, so something may be missing.`;

/** None says yes or no, since "is it over?" is asked as often as "is it still happening?". */
const VERDICTS = {
  remains: (subject: string) => `The symptoms of ${subject} are still there.`,
  gone: (subject: string) => `The symptoms of ${subject} have gone.`,
  unknown: (subject: string) => `It cannot be told how things stand with ${subject}.`,
};

/** Of the service that the question names, or else of the whole incident. */
async function stillHappening(inquiry: Inquiry, only?: Slug): Promise<Reply> {
  const { run, reader, context, moment, affected } = inquiry;
  const now = Date.now();
  const noted = await noteSymptoms(reader, only ? [only] : affected, context);
  const symptoms = noted.filter(({ service }) => !only || service.name === only);
  const { symptom, detail, seenAt } = await recheckSymptoms(reader, symptoms, { from: 0, to: now }, context);
  const window = { from: moment.window.from, at: now, to: now };
  async function newest(name: Slug, accepts?: (entry: Written) => boolean) {
    const target = { service: serviceNamed(inquiry, name), window, afresh: true };
    const { lines } = await reader.search(target, { query: "", limit: 1, accepts }, context);
    return lines.map((line) => lineObservation(name, line));
  }
  const watched = only ?? run.incident.service;
  const ends = only ? [only] : [...new Set([...affected.slice(0, 1), watched])];
  const [[last], ...errors] = await Promise.all([
    newest(watched),
    ...ends.map((name) => newest(name, (entry) => isAtLeast("error", entry))),
  ]);
  const seen: Observation = { kind: "state", source: "recheck", time: timestampOrNull(seenAt ?? now), text: detail };
  return {
    sentences: [
      VERDICTS[symptom](only ?? "the incident"),
      detail,
      symptom === "unknown" && last?.time && `The log of ${watched} ends at ${minute(last.time)}.`,
      errors.flat().length > 0 && "The newest errors are cited, whatever their cause.",
    ],
    cited: [...(symptom === "unknown" ? [] : [seen]), ...errors.flat(), ...(last ? [last] : [])],
  };
}

const MAX_CITED = 8;

async function changesOf(inquiry: Inquiry, services: Service[]) {
  const { run, reader, context, moment } = inquiry;
  const began = run.fault?.began_at ? Date.parse(run.fault.began_at) : await onsetOf(reader, moment, null, context);
  const onset = began ?? moment.window.at;
  const read = await readChanges(reader, { services, window: moment.window, onset }, context);
  return { ...read, onset, mark: began === null ? "the alert" : `the trouble began at ${clock(began)}` };
}

async function whatChanged(inquiry: Inquiry, named: Service[]): Promise<Reply> {
  const { run, reader, moment } = inquiry;
  const { changes, states, onset, mark } = await changesOf(
    inquiry,
    named.length > 0 ? named : await changeable(reader, moment),
  );
  const scope = `${named.length > 0 ? ` to ${listed(named.map(({ name }) => name))}` : ""} from ${minute(toTimestamp(moment.window.from))} to ${minute(toTimestamp(Math.min(moment.window.to, Date.now())))}`;
  const isAbout = (name: Slug) => named.length === 0 || named.some((one) => one.name === name);
  const logged = run.findings.filter(
    ({ kind, suspect, source }) => kind === "change" && isAbout(suspect) && !states.some(({ name }) => name === source),
  );
  const [nearest] = changes;
  const ties = [...(run.fault ? [run.fault] : []), ...run.other_faults].flatMap(({ name, change }) =>
    change ? `the change to ${name} at ${clock(Date.parse(change.at))}` : [],
  );
  return {
    sentences: [
      nearest
        ? `${plural(changes.length, "change")} ${changes.length === 1 ? "is" : "are"} recorded${scope}. The nearest was to ${nearest.item.service}, ${offsetFrom(Date.parse(nearest.item.at), onset)} ${mark}.`
        : states.length > 0
          ? `No change ${states.some(isIncomplete) ? "was found" : "is recorded"}${scope}.`
          : `No source reports any change${scope}, so it is not known what changed. Report them by webhook, or in changes.yaml.`,
      ties.length > 0
        ? `The diagnosis ties ${run.fault?.change ? "the" : "a separate"} fault to ${ties.join(", and a separate fault to ")}.`
        : nearest && "The diagnosis ties no change to a fault; nearness alone does not make one the cause.",
      changes.length > MAX_CITED && `The nearest ${MAX_CITED} are cited.`,
      logged.length > 0 && "The logs show a restart or a reload that no record does.",
      unreadIn(states),
    ],
    cited: [...changes.slice(0, MAX_CITED).map((change) => changeObservation(change, moment.window.at)), ...logged],
  };
}

const MAX_LOOKED_AT = 30;

async function whoIsHit({ run, reader, context, moment, services, affected, cause }: Inquiry): Promise<Reply> {
  const { callers } = estateOf(services);
  const onTheWay = new Set([...affected, ...(cause ? walk(cause, callers).keys() : [])]);
  const ordered = services.toSorted((a, b) => Number(onTheWay.has(b.name)) - Number(onTheWay.has(a.name)));
  const seen = await troubleOf(reader, { services: ordered.slice(0, MAX_LOOKED_AT), window: moment.window }, context);
  const others = seen.filter(({ name }) => name !== run.incident.service && name !== cause);
  const hit = others.filter(({ signs }) => signs.length > 0);
  // The run also went by traces, by callers' errors and by errors older than the window, which this look does not.
  const isNamed = (name: Slug) => affected.includes(name) || run.other_faults.some(({ service }) => service === name);
  const named = others.filter(({ name, signs }) => signs.length === 0 && isNamed(name));
  const quiet = others.filter(({ name, signs }) => signs.length === 0 && !isNamed(name));
  const wasSeen = ({ states }: (typeof seen)[number]) =>
    states.some(({ status }) => status === "ok") && !states.some(isIncomplete);
  const say = (lead: string, some: typeof seen) =>
    some.length > 0 &&
    `${lead}: ${listed(
      some.map(({ name }) => name),
      12,
    )}.`;
  const besides = listed([...new Set([...(cause ? [cause] : []), run.incident.service])]);
  const cited = [...hit, ...seen.filter((one) => !others.includes(one))].flatMap(({ signs }) => signs.slice(0, 1));
  return {
    sentences: [
      hit.length > 0
        ? `Besides ${besides}, ${plural(hit.length, "service")} showed new errors or delays around the alert.`
        : `Besides ${besides}, no service that could be read showed new errors or delays around the alert.`,
      say(
        cause ? `Hit, and depending on ${cause} or named in the report` : "Hit, and named in the report",
        hit.filter(({ name }) => onTheWay.has(name)),
      ),
      say(
        "In trouble too, perhaps for another reason",
        hit.filter(({ name }) => !onTheWay.has(name)),
      ),
      say("Named in the report, on other evidence", named),
      say("No sign of new trouble", quiet.filter(wasSeen)),
      say(
        "Not known, for lack of logs and metrics that could be read in full",
        quiet.filter((one) => !wasSeen(one)),
      ),
      services.length > seen.length && `${plural(services.length - seen.length, "further service")} went unread.`,
    ],
    cited: cited.slice(0, 2 * MAX_CITED).map(({ observation }) => observation),
  };
}

async function whyNot(inquiry: Inquiry, service: Service): Promise<Reply> {
  const { run, reader, context, moment, services, affected, cause } = inquiry;
  const { name } = service;
  const against = (suspect: Slug | undefined, most: number) =>
    run.findings.filter((one) => one.suspect === suspect).slice(0, most);
  const confidence = `with ${run.confidence} confidence`;
  const judge = run.overruled ? "The model's answer" : "The diagnosis";
  if (name === cause)
    return { sentences: [`${judge} does blame ${run.fault?.name}, ${confidence}.`], cited: against(name, 3) };

  const [[{ signs = [], states = [] } = {}], { changes, onset, mark }] = await Promise.all([
    troubleOf(reader, { services: [service], window: moment.window }, context),
    changesOf(inquiry, [service]),
  ]);
  const { callers, callees } = estateOf(services);
  const rank = run.suspects.findIndex((one) => one.service === name);
  const [first, own] = [run.suspects[0], run.suspects[rank]];
  const blamed = run.fault?.name;
  const began = signs[0]?.began;
  const isTied =
    name === run.incident.service || affected.includes(name) || walk(run.incident.service, callees).has(name);
  const isSeparate = run.other_faults.some((fault) => fault.service === name);
  const change = changes.find(({ item }) => Date.parse(item.at) <= onset + MINUTE);
  const wasRead = states.some(({ status }) => status === "ok" || status === "truncated");
  return {
    sentences: [
      blamed
        ? `${judge} blames ${blamed}, ${confidence}, rather than ${name}.`
        : `${judge} names no cause, so it does not rule out ${name}.`,
      isSeparate && `The run did find a separate fault in ${name}.`,
      own && first
        ? `Among the suspects ${name} is number ${rank + 1}, with a score of ${own.score}${own === first ? "" : ` against ${first.score} for ${first.service}`}.`
        : `${name} is not among the suspects.`,
      signs.length > 0
        ? `${name} did show trouble${began ? `, from about ${clock(began)}` : ""}.`
        : wasRead
          ? `What was read of ${name} shows no new error or delay around the alert.`
          : `No logs or metrics of ${name} could be read, so only its callers' errors could point to it.`,
      cause &&
        signs.length > 0 &&
        walk(cause, callers).has(name) &&
        `It depends on ${cause}, whose fault could explain that.`,
      !isTied && `No listed or traced call leads to it from ${run.incident.service}, which alerted.`,
      change && `It was changed ${offsetFrom(Date.parse(change.item.at), onset)} ${mark}.`,
      unreadIn(states),
      blamed && run.confidence !== "high" && `That does not rule ${name} out.`,
    ],
    cited: [
      ...against(cause ?? affected[0], 2),
      ...against(name, 2),
      ...signs.slice(0, 1).map(({ observation }) => observation),
      ...(change ? [changeObservation(change, moment.window.at)] : []),
      serviceObservation(service, callers(name)),
    ],
  };
}

/** Each is tried on the question's words, in lower case between single spaces. */
const ASKS = {
  still:
    /\b(?:still (?:\w+ing|down|broken|slow|there|bad|an? (?:issue|problem))|ongoing|recovered|back (?:up|to normal)|(?:it|this|that|incident|outage|errors?|we|things) (?:\w+ )?(?:over|stop(?:ped)?|fixed|resolved|ended|better|ok(?:ay)?)(?: now| yet)?$)/,
  changed: /\b(?:changed?s?|deploy\w*|releases?d?|roll(?:ed)? ?outs?|shipped)\b/,
  hit: /\b(?:(?:who|what|anyone|anything) (?:is )?else|who s? ?\w* ?(?:hit|affected|impacted)|(?:other|which|what) services|blast radius)\b/,
  whyNot:
    /\b(?:why (?:not|\w+n t|\w+ (?:it |you )?not)|(?:could|can|might) (?:it|this|that) (?:not )?be|(?:what|how) about|ruled? out|sure it|(?:is|was) (?:it|the cause))\b|\bthe (?:root )?(?:cause|culprit)$|\bto blame$/,
};

/** "Is it safe to restart X?" has the words of a usual question, whose answer would pass for advice. */
const ASKS_ADVICE = /^(?:should|shall)\b|\b(?:safe|ok(?:ay)? to)\b/;

/** The services that the words name. `orders db` names `orders-db`, and not `orders` too. */
function namedIn(words: string, services: Service[]): Service[] {
  let rest = ` ${words} `;
  return services
    .toSorted((a, b) => b.name.length - a.name.length)
    .filter(({ name, raw_name }) => {
      const spelling = [name, raw_name]
        .map((one) => ` ${wordsOf(one)} `)
        .find((one) => one.trim() && rest.includes(one));
      if (spelling) rest = rest.replaceAll(spelling, "  ");
      return spelling !== undefined;
    });
}

const MAX_NAMED = 3;

async function repliesTo(question: string, inquiry: Inquiry): Promise<Reply[]> {
  const words = wordsOf(question);
  const named = namedIn(words, inquiry.services);
  // A service may be called `deploy-api`.
  const rest = named.reduce((text, { name }) => text.replaceAll(` ${wordsOf(name)} `, " it "), ` ${words} `).trim();
  if (ASKS_ADVICE.test(rest)) return [];
  const isOfChanges = ASKS.changed.test(rest);
  const isOfNow = ASKS.still.test(rest);
  const few = named.slice(0, MAX_NAMED);
  const rivals = ASKS.whyNot.test(rest) && !isOfChanges && !isOfNow ? few : [];
  return Promise.all([
    ...(isOfNow && few.length === 0 ? [stillHappening(inquiry)] : []),
    ...(isOfNow ? few.map(({ name }) => stillHappening(inquiry, name)) : []),
    ...(isOfChanges ? [whatChanged(inquiry, named)] : []),
    ...(ASKS.hit.test(rest) && !(isOfChanges && !/\b(?:hit|affected|impacted)\b/.test(rest))
      ? [whoIsHit(inquiry)]
      : []),
    ...rivals.map((service) => whyNot(inquiry, service)),
  ]);
}

/** The answer, if the question is a usual one. Otherwise `isAnswered` is false, and the answer lists those. */
export async function answerByRules(
  reader: EvidenceReader,
  { run, origin, question }: RunQuestion,
  { signal, scope }: { signal: AbortSignal; scope: RunScope },
): Promise<CheckedAnswer & { isAnswered: boolean }> {
  const context = { run: { incident: run.incident, origin, repeated_at: run.repeated_at, scope }, signal };
  const moment = await momentArgument(reader, { service: null }, context);
  const affected = reportOf(outcomeOf(run))?.affected_services ?? [run.incident.service];
  const known = servicesAround(moment, (await moment.estate()).known);
  // The run may have learned of services and calls from errors.
  const learned = [...affected, ...run.suspects.map(({ service }) => service)].filter(
    (name) => !known.some((one) => one.name === name),
  );
  const services = [...known, ...[...new Set(learned)].map((name) => bareService(name))].map((service) => {
    const calls = run.dependencies.flatMap(({ caller, callee }) => (caller === service.name ? callee : []));
    return { ...service, depends_on: [...new Set([...service.depends_on, ...calls])] };
  });
  const cause = run.fault?.service ?? null;
  const replies = await repliesTo(question, { run, reader, context, moment, services, affected, cause });
  if (replies.length === 0) {
    const names = listed(
      services.map(({ name }) => name),
      8,
    );
    const answer = `Without a model, these questions can be answered: “Is it still happening?”, “What changed?”, “Who else is hit?” and “Why not X?”, where X is a service (${names}).`;
    return { answer, citations: [], unverified: [], isAnswered: false };
  }

  const found = replies.flatMap(({ cited }) => cited).map((one) => ({ ...one, text: redact(one.text) }));
  const cited =
    found.length > 0 ? [...new Map(found.map((one) => [one.text, one])).values()] : [incidentObservation(run.incident)];
  await scope.keepSamples(cited);
  return {
    answer: redact(replies.map(({ sentences }) => sentences.filter(Boolean).join(" ")).join("\n\n")),
    citations: cited.map(({ text, source, time }) => ({ text, source, time })),
    unverified: [],
    isAnswered: true,
  };
}
