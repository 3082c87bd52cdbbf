import { excerpt } from "../redact.js";
import type { Scene } from "../scene.js";
import { clock } from "../wording.js";
import type { Clue } from "./clue.js";

/** The platform saw a container die, or fail to start, or something else amiss. */
export const platformState = ({ services }: Scene): Clue[] =>
  [...services.values()].flatMap(({ service: { name }, events }) =>
    events.map(({ source, event }) => ({
      signal: "platform-state",
      suspect: name,
      witness: name,
      topic: `${name} ${event.reason}`,
      weight: event.impact === "down" ? 2 : 0.4,
      contagious: event.impact !== "down",
      time: event.time,
      kind: "state",
      source,
      text: `${name}: ${excerpt(event.text, 220)}${event.time === null ? "" : ` (at ${clock(event.time)})`}`,
      summary: `the platform reported ${excerpt(event.reason, 60)}`,
      chart: null,
    })),
  );
