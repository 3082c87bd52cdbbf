import { gatherUpToNow } from "../src/actions/recheck.js";
import { sharedFaults } from "../src/domain/outage.js";
import type { GraphDeps } from "../src/graph-deps.js";
import { numbered } from "../src/report/citations.js";
import { toolContext, typedNode } from "../src/runtime/typed-node.js";
import { ordersIn } from "../src/safety/injection.js";
import { incidentObservation } from "../src/tools/incidents.js";
import { modelInterpreter } from "./meanings.js";
import { outsideOffer } from "./outside.js";

/** Code reads and ranks the evidence. Every entrypoint begins here, so each run has suspects and a baseline. */
export const gatherNode = (deps: GraphDeps) =>
  typedNode("gather", async (state, context) => {
    const usesTools = state.analyst === "model" && state.entrypoint !== "workflow";
    const interpreter = state.analyst === "model" ? modelInterpreter(deps, context) : null;
    const [{ assessment, advice, changes }, outside] = await Promise.all([
      gatherUpToNow(deps.reader, toolContext(state, context), interpreter?.interpret),
      usesTools ? outsideOffer(deps, context) : { states: [] },
    ]);
    const [similar] = await Promise.all([
      deps.memory.recall(state.incident, assessment),
      deps.memory.remember(state.incident, assessment),
    ]);
    const observations = numbered([...assessment.findings, ...changes, incidentObservation(state.incident)]);
    context.span.setAttributes({
      "triage.confidence": assessment.confidence,
      "triage.suspects": assessment.suspects
        .slice(0, 3)
        .map(({ service, score }) => `${service} ${score}`)
        .join(", "),
    });
    const notes = similar.flatMap(({ note }) => note ?? []);
    const flagged = [...observations.map(({ text }) => text), advice?.excerpt ?? "", ...notes].flatMap(ordersIn);
    const sources = [...assessment.sources, ...outside.states];
    const faults = state.analyst === "model" && sharedFaults(state.incident, assessment, null);
    const analyst = faults && (await deps.outages.joinExplained(state.run_id, faults)) ? "rules" : state.analyst;
    return {
      analyst,
      assessment: { ...assessment, sources },
      advice,
      similar,
      observations,
      flagged,
      model_calls: interpreter?.spent ?? [],
    };
  });
