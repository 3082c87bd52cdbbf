import type { Context } from "hono";
import { html } from "hono/html";
import { z } from "zod";
import type { App } from "../../../app.js";
import { Refusal, Unavailable } from "../../../domain/errors.js";
import { causeInWords, type Handling } from "../../../domain/handling.js";
import type { IncidentId } from "../../../domain/ids.js";
import { type ServiceNames, spell } from "../../../domain/names.js";
import { plural, quoted } from "../../../domain/text.js";
import { unknownCauseText } from "../../../incidents/causes.js";
import type { Operations } from "../../../incidents/incidents.js";
import { MAX_NOTE_LENGTH } from "../../../incidents/resolve.js";
import { OutsideTime } from "../../parse.js";
import { type Screen, type Site, TypedText } from "../layout.js";
import {
  type Content,
  callout,
  card,
  causeHeading,
  fold,
  fullTime,
  type Html,
  hint,
  muted,
  postForm,
  refusal,
  serviceList,
  suggesting,
} from "../parts.js";
import { link } from "../paths.js";
import type { Visit } from "../session.js";

/** The forms with which people put an incident right. An outage has the same, for all its incidents at once. */

/** An incident or an outage, as its forms need it. */
export interface Subject extends Handling {
  path: string;
  isOver: boolean;
  /** As a sentence. Null if nothing fires. */
  firing: string | null;
  /** The incident whose runs say which causes are known. */
  incident: IncidentId;
  causes: string[];
  names: ServiceNames;
}

const typed = z.string().default("");

/** Text that is too long gets through, so that its refusal is shown beside it. */
const Draft = z.strictObject({
  intent: z.enum(["resolve", "amend"]),
  cause: z.string(),
  note: TypedText,
  ended: typed,
  /** The `at` of the conclusion that the form was filled in from. */
  seen: typed,
  /** The unknown cause, and the firing alerts, that have been asked about. Sent again, they are taken as meant. */
  asked_cause: typed,
  asked_firing: typed,
});
type Draft = z.infer<typeof Draft>;

const HIDDEN = ["seen", "asked_cause", "asked_firing"] as const;

/**
 * The cause is never filled in from the report, or the accuracy figure would count a guess as confirmed. The note has no
 * `maxlength`, with which a browser cuts pasted text in silence. Enter presses the first button, so that one ends nothing.
 */
const form = (visit: Visit, { path, isOver, causes }: Pick<Subject, "path" | "isOver" | "causes">, draft: Draft) =>
  html`<div class="conclude">${postForm(
    visit,
    path,
    html`${HIDDEN.map((name) => html`<input type="hidden" name="${name}" value="${draft[name]}">`)}
    <label>Cause <span class="muted">what was really at fault, or "false alarm"</span>
      <input name="cause" value="${draft.cause}" ${suggesting("known-causes")}></label>
    ${serviceList("known-causes", causes)}
    <label>Note <span class="muted">what mended it, in up to ${plural(MAX_NOTE_LENGTH, "character")}</span>
      <textarea name="note" rows="3">${draft.note}</textarea></label>
    <label>Ended <span class="muted">in UTC, such as 2026-07-05 09:40</span>
      <input name="ended" value="${draft.ended}" placeholder="${isOver ? "As recorded" : "Now"}" autocomplete="off"></label>
    <p class="closed-note muted small">Somebody else has just saved theirs. What you typed was not sent.</p>
    <p class="muted small">All are optional. The cause and the note are shown when this fault comes back.
      ${!isOver && "Save leaves it open. Resolve also withdraws a proposal that no other incident needs."}</p>
    <div class="buttons flow">
      <button class="${isOver && "primary"}" name="intent" value="amend">Save</button>
      ${!isOver && html`<button class="primary" name="intent" value="resolve">${draft.asked_firing ? "Resolve anyway" : "Resolve"}</button>`}
    </div>`,
  )}</div>`;

/** What a person said that it was, and the form in which to say it. `verdict` goes under a confirmed cause. */
export function conclusionCard(visit: Visit, subject: Subject, verdict?: Content): Html {
  const { conclusion, isOver, names } = subject;
  const { cause, note, by, note_by, at = "" } = conclusion ?? {};
  const said = { cause: spell(cause ?? "", names), note: note ?? "", seen: at };
  const fields = visit.mayAct && form(visit, subject, Draft.parse({ intent: "amend", ...said }));
  // The id changes with the conclusion, so that a refresh brings a form that holds the new text. `data-draft` keeps what
  // is being typed if a colleague gets there first.
  const unfolded = html`<div id="resolve-form${at}" data-draft>${fields}</div>`;
  if (!conclusion) {
    const forReader = isOver ? "Nobody has recorded the cause. An operator can." : "Only an operator can resolve it.";
    return card(
      { id: "conclusion", heading: isOver ? "What was it?" : "Resolve" },
      fields ? unfolded : muted(forReader),
    );
  }
  const folded = html`<details id="amend-${at}" data-draft><summary>Change the cause, the note or the end</summary>${fields}</details>`;
  const heading = cause ? causeHeading("Confirmed cause", causeInWords(cause, names)) : "No cause was confirmed";
  return card({ id: "conclusion", heading }, [
    note && html`<p class="note">${note}</p>`,
    hint(html`${by}${note_by && `, with a note by ${note_by}`}, ${fullTime(at)}`),
    hint(cause && verdict),
    fields && (isOver ? folded : unfolded),
  ]);
}

export const pressing = (visit: Visit, path: string, label: string): Content =>
  visit.mayAct && postForm(visit, path, html`<button>${label}</button>`);

/** The one step that comes next, if it needs no form. */
export function nextStep(visit: Visit, { path, isOver, acknowledged }: Subject): Content {
  if (isOver) return pressing(visit, `${path}/reopen`, "Reopen");
  return !acknowledged && pressing(visit, `${path}/acknowledge`, "Acknowledge");
}

export function ownerLine(visit: Visit, { path, isOver, acknowledged, owner }: Subject): Content {
  if (!acknowledged) return null;
  const fields = html`<label>Owner <span class="muted">blank for nobody</span>
      <input name="owner" value="${visit.caller?.name}" autocomplete="off"></label>
    <div class="buttons flow"><button>Hand over</button></div>`;
  const handing = html`<div class="conclude">${postForm(visit, `${path}/acknowledge`, fields)}</div>`;
  return html`<div id="owner" class="small">
    <p>Owner: <strong>${owner ?? "nobody"}</strong> <span class="muted">· acknowledged by ${acknowledged.by}, ${fullTime(acknowledged.at)}</span></p>
    ${visit.mayAct && !isOver && fold("hand-over", "Change the owner", handing)}
  </div>`;
}

async function conclude<Id>(operations: Operations<Id>, id: Id, subject: Subject, draft: Draft, by: string) {
  const { intent, cause, note, ended, seen } = draft;
  const resolved_at = OutsideTime.safeParse(ended).data;
  if (ended.trim() && !resolved_at)
    throw new Refusal("invalid", `ended: must be a time like 2026-07-05 09:40; got ${quoted(ended)}`);
  if (resolved_at && intent === "amend" && !subject.isOver)
    throw new Refusal("invalid", "ended: it is still open. Press Resolve to end it, or leave this blank.");
  // Only a form that showed what was said can take it back: a colleague may have filled in this one's blanks since.
  const given = (text: string) => (seen || text.trim() ? text : undefined);
  const said = { cause: given(cause), note: given(note), resolved_at, seen: seen || null, new_cause: true, by };
  await (intent === "resolve" || resolved_at ? operations.resolve(id, said) : operations.correct(id, said));
}

/** With a colleague's words before them, the person may replace those. What they left blank stays as it is. */
const overTheirs = (draft: Draft, { conclusion, names }: Subject): Draft => ({
  ...draft,
  cause: draft.cause || spell(conclusion?.cause ?? "", names),
  note: draft.note || (conclusion?.note ?? ""),
  seen: conclusion?.at ?? "",
});

const theirs = ({ conclusion, names }: Subject) =>
  conclusion &&
  html`<p>The cause is now ${conclusion.cause ? causeInWords(conclusion.cause, names) : "not given"}.</p>
    ${conclusion.note && html`<p class="note">${conclusion.note}</p>`}
    <p>Send the form again to replace that.</p>`;

/** The forms of the pages at `${section}/:id`. */
export function mountForms<Id extends string>(
  site: Site,
  { incidents }: App,
  section: string,
  { operations, idIn, load }: { operations: Operations<Id>; idIn(c: Context): Id; load(id: Id): Promise<Subject> },
): void {
  async function questionsOn({ intent, cause, asked_cause, asked_firing }: Draft, subject: Subject) {
    const meant = cause === asked_cause ? null : await incidents.doubtCause(subject.incident, cause);
    const firing = intent === "resolve" && !subject.isOver && !asked_firing && subject.firing;
    return [
      firing && callout("warn", firing, "Repeats will not reopen it, so nobody will be told that it goes on."),
      meant && callout("warn", unknownCauseText(cause, meant), "Change the cause, or send it again to keep it."),
    ].flatMap((question) => question || []);
  }

  site.form(`${section}/:id`, Draft, async (draft, c, visit) => {
    const id = idIn(c);
    const path = `${section}/${id}`;
    let subject: Subject | null = null;
    // It needs nothing from the store, which may be down.
    const unsaved = (notice: Html, shown: Draft, status: Screen["status"]): Screen => ({
      title: `Resolve ${id}`,
      section: "/incidents",
      status,
      body: html`<section class="card sheet">
        <h1>${id}</h1> ${notice} ${form(visit, subject ?? { path, isOver: false, causes: [] }, shown)}
        <p><a href="${link(path)}">Go back, and change nothing</a></p>
      </section>`,
    });
    try {
      subject = await load(id);
      const questions = await questionsOn(draft, subject);
      if (questions.length === 0)
        return await conclude(operations, id, subject, draft, visit.caller.name).then(() => path);
      const asked = {
        asked_cause: draft.cause,
        asked_firing: draft.intent === "resolve" && subject.firing ? "yes" : "",
      };
      const notice = html`<div role="alert" class="stack">${questions} <p>Nothing has been saved yet.</p></div>`;
      return unsaved(notice, { ...draft, ...asked }, 409);
    } catch (error) {
      if (!(error instanceof Unavailable || (error instanceof Refusal && error.code !== "not_found"))) throw error;
      const { status, message } = site.failureOf(error);
      const now = status === 409 ? await load(id) : null;
      const isOvertaken = now !== null && (now.conclusion?.at ?? "") !== draft.seen;
      const notice = refusal("Nothing was saved.", [message, isOvertaken && theirs(now)]);
      return unsaved(notice, isOvertaken ? overTheirs(draft, now) : draft, status);
    }
  });

  site.form(
    `${section}/:id/acknowledge`,
    z.strictObject({ owner: z.string().optional() }),
    async ({ owner }, c, visit) => {
      const id = idIn(c);
      await operations.acknowledge(id, { by: visit.caller.name, owner: owner?.trim() === "" ? null : owner });
      return `${section}/${id}`;
    },
  );

  site.form(`${section}/:id/reopen`, z.strictObject({}), async (_, c, visit) => {
    const id = idIn(c);
    await operations.reopen(id, { by: visit.caller.name });
    return `${section}/${id}`;
  });
}
