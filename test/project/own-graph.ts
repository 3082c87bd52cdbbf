// A user's program: a graph of their own, run through the library. scripts/try-package.sh compiles it against the packed package.
import { END, START, StateGraph } from "@langchain/langgraph";
import { createApp, type GraphDeps, IncidentId, loadConfig, subgraphNode, TriageState, typedNode } from "triage-graph";
import { gatherNode, reportGraph } from "triage-graph/graphs";

const addNote = typedNode("note", ({ incident }) => ({
  notes: [{ id: "calendar", text: `${incident.service} is in a change freeze.`, failure: null }],
}));

const graph = (deps: GraphDeps) =>
  new StateGraph(TriageState)
    .addNode("gather", gatherNode(deps))
    .addNode("note", addNote)
    .addNode("report", subgraphNode("report", reportGraph(deps).compile()))
    .addEdge(START, "gather")
    .addEdge("gather", "note")
    .addEdge("note", "report")
    .addEdge("report", END);

const config = loadConfig({ AGENT_MODEL_PROVIDER: "none", AGENT_ENTRYPOINT: "workflow" });
const app = await createApp({ config, graph });
const run = await app.runs.triage({ incident_id: IncidentId.parse("INC-002") });
console.log(run.report?.affected_services[0]);
await app.close();
