import type { Digest, DigestEntry, Recurrence } from "../../domain/digest.js";
import { minute } from "../../domain/text.js";
import type { Span } from "../../incidents/search.js";
import { digestHeadline, entryTimes, handlerOf, recurrenceText } from "../../report/digest.js";
import type { Invocation } from "../invocation.js";
import { colors, EXIT, paragraph, section } from "../output.js";

const item = (head: string, details: (string | null)[]) =>
  [paragraph(head, "- "), ...details.flatMap((line) => (line ? paragraph(line, "    ") : []))].join("\n");

function entry(each: DigestEntry): string {
  const { severity, incident_id, title, cause, note, action, flapping, resolved_at } = each;
  return item(`${severity} ${incident_id} ${title}`, [
    entryTimes(each),
    cause ? `${cause.text} (${cause.certainty})` : "No report",
    ...(note ? `Note: ${note}`.split("\n") : []),
    action,
    flapping,
    handlerOf(each) ?? (resolved_at ? null : "Nobody has acknowledged it"),
  ]);
}

const recurrence = (each: Recurrence) => item(each.what, [recurrenceText(each), each.incident_ids.join(", ")]);

const render = (digest: Digest): string =>
  `${[
    `${colors.bold(`From ${minute(digest.from)} to ${minute(digest.to)}`)}\n${paragraph([digestHeadline(digest), ...digest.caveats].join(" "), "")}`,
    section("Still open", digest.open.map(entry)),
    section("Resolved", digest.resolved.map(entry)),
    section(`Keeps coming back, since ${digest.recurring_since.slice(0, 10)}`, digest.recurring.map(recurrence)),
  ]
    .filter(Boolean)
    .join("\n\n")}\n`;

export async function digestCommand({ print, withApp }: Invocation, span: Span): Promise<number> {
  const digest = await withApp(({ incidents }) => incidents.digest(span));
  print(digest, render(digest));
  return EXIT.done;
}
