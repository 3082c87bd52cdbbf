import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { BUNDLED_DATA_DIR } from "../../../config/settings.js";
import { ActionName, type DeclaredAction, RESOLVE_INCIDENT } from "../../../domain/action.js";
import { DataError } from "../../../domain/errors.js";
import { quoted } from "../../../domain/text.js";
import { type DataFile, statFile } from "../files/data-file.js";
import { isRecord, OutsideNames, optional, row, Text } from "./fields.js";
import { parseRow, readUnwrapped } from "./rows.js";

const HttpUrl = z.url({ protocol: /^https?$/ });

// Bare in YAML, {service} is a map with one empty key.
const Argument = z.preprocess((value) => (isDeepStrictEqual(value, { service: null }) ? "{service}" : value), Text);

const ActionRow = row({
  command: z
    .array(Argument, { error: "must be a list of arguments, like [systemctl, restart, '{service}']; no shell is used" })
    .refine(([program]) => Boolean(program), "must begin with a program")
    .optional(),
  http: row({
    method: Text.transform((method) => method.toUpperCase()).pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"])),
    url: Text.refine((url) => HttpUrl.safeParse(url.replaceAll("{service}", "a")).success, "must be an http(s) URL"),
  }).optional(),
  simulated: z.literal([true, "true"]).optional(),
  // Null is refused: a list that was left blank must not allow every service.
  services: OutsideNames.optional(),
  description: optional(Text),
});

function parseAction(name: string, value: unknown, place: string): DeclaredAction {
  parseRow(ActionName, name, place);
  if (name === RESOLVE_INCIDENT) throw new DataError(`${place}: is built in; choose another name`);
  const { command, http, simulated, services, description } = parseRow(ActionRow, value, place);
  const effects: DeclaredAction["effect"][] = [];
  if (command) effects.push({ kind: "command", argv: command });
  if (http) effects.push({ kind: "http", ...http });
  if (simulated) effects.push({ kind: "simulated" });
  const [effect, another] = effects;
  if (!effect || another) throw new DataError(`${place}: must have exactly one of command and http`);
  return { name, description, services: services?.map(({ slug }) => slug) ?? null, effect };
}

const placeOf = (file: DataFile, name: string) => `${file.name}, action ${quoted(name)}`;

async function readDeclarations(file: DataFile): Promise<DeclaredAction[]> {
  const actions = new Map<string, DeclaredAction>();
  for (const document of await readUnwrapped(file)) {
    if (document === null) continue;
    if (!isRecord(document)) {
      throw new DataError(`${file.name}: must map each name to its action, like restart_service: {command: […]}`);
    }
    for (const [name, value] of Object.entries(document)) {
      if (actions.has(name)) throw new DataError(`${placeOf(file, name)}: is declared twice`);
      actions.set(name, parseAction(name, value, placeOf(file, name)));
    }
  }
  return [...actions.values()];
}

/** An action that only pretends is accepted only exactly as the demo declares it, so that a copy of the demo works. */
export async function readActions(file: DataFile): Promise<DeclaredAction[]> {
  const actions = await readDeclarations(file);
  const simulated = actions.filter(({ effect }) => effect.kind === "simulated");
  if (simulated.length === 0) return actions;
  const demo = await readDeclarations(statFile(BUNDLED_DATA_DIR, "actions.yaml"));
  const foreign = simulated.find((action) => !demo.some((bundled) => isDeepStrictEqual(bundled, action)));
  if (!foreign) return actions;
  throw new DataError(`${placeOf(file, foreign.name)}: simulated: is only for the demo's action; give command or http`);
}
