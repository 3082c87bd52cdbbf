import { END, START, StateGraph } from "@langchain/langgraph";
import type { Entrypoint } from "../src/domain/run.js";
import { TriageState } from "../src/engine/state.js";
import { subgraphNode } from "../src/engine/typed-node.js";
import type { GraphDeps } from "../src/tools/graph-deps.js";
import { agentGraph } from "./agent.js";
import { coordinatorGraph } from "./coordinator.js";
import { remediationGraph } from "./remediation.js";
import { reportGraph } from "./report.js";
import { gatherNode } from "./workflow.js";

/** With no model to choose tools or to specialize, every entrypoint gathers as `workflow` does. */
const route = ({ entrypoint, analyst }: TriageState): Entrypoint => (analyst === "rules" ? "workflow" : entrypoint);

const afterReport = ({ entrypoint, outcome }: TriageState) =>
  entrypoint === "coordinator" && outcome?.report ? "remediation" : END;

/** The root: three entrypoints, one ending. */
export const triageGraph = (deps: GraphDeps) =>
  new StateGraph(TriageState)
    .addNode("agent", subgraphNode("agent", agentGraph(deps).compile()))
    .addNode("workflow", gatherNode(deps, "workflow"))
    .addNode("coordinator", subgraphNode("coordinator", coordinatorGraph(deps).compile()))
    .addNode("report", subgraphNode("report", reportGraph(deps).compile()))
    .addNode("remediation", subgraphNode("remediation", remediationGraph(deps).compile()))
    .addConditionalEdges(START, route, ["agent", "workflow", "coordinator"])
    .addEdge("agent", "report")
    .addEdge("workflow", "report")
    .addEdge("coordinator", "report")
    .addConditionalEdges("report", afterReport, ["remediation", END])
    .addEdge("remediation", END);
