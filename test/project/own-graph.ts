// A user's program: a graph of their own, run through the library. scripts/try-package.sh compiles it against the packed package.
import { createApp, type GraphDeps, IncidentId, loadConfig, typedNode } from "triage-graph";
import { gatherNode, reportGraph } from "triage-graph/graphs";

const addNote = typedNode("note", ({ incident }) => ({
  notes: [{ id: "calendar", text: `${incident.service} is in a change freeze.`, failure: null }],
}));

const graph = (deps: GraphDeps) =>
  reportGraph(deps)
    .addNode("gather", gatherNode(deps))
    .addNode("note", addNote)
    .addEdge("__start__", "gather")
    .addEdge("gather", "note")
    .addEdge("note", "draft");

const config = loadConfig({ AGENT_MODEL_PROVIDER: "none", AGENT_ENTRYPOINT: "workflow" });
const app = await createApp({ config, graph });
const run = await app.runs.triage({ incident_id: IncidentId.parse("INC-002") });
console.log(run.report?.affected_services[0]);
await app.close();
