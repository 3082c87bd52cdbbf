// Scores the model's reading of unknown errors by itself: `npx tsx scripts/readings.ts FOLDER...`.
// The rules analyst writes every report, so a slow model pays only for the short questions, and for each once a folder.
import { basename } from "node:path";
import { START } from "@langchain/langgraph";
import { gatherNode, reportGraph } from "../graphs/index.js";
import { isCause, loadCases } from "../src/grader/cases.js";
import { modelEnvironment } from "../src/grader/product.js";
import { markdownTable } from "../src/grader/reports.js";
import { typedNode } from "../src/index.js";
import { runProductHere } from "../test/support/product.js";

function readingGraph() {
  const kept = new Map();
  const meanings = {
    of: async (pattern) => kept.get(pattern) ?? null,
    async keep(pattern, meaning) {
      kept.set(pattern, meaning);
      console.log(`  ${meaning.kind}, ${meaning.whose}: ${pattern.slice(0, 200)}`);
    },
  };
  const handOver = typedNode("hand_over", () => ({ analyst: "rules" }));
  return (deps) =>
    reportGraph(deps)
      .addNode("gather", gatherNode({ ...deps, meanings }))
      .addNode("hand_over", handOver)
      .addEdge(START, "gather")
      .addEdge("gather", "hand_over")
      .addEdge("hand_over", "draft");
}

function marked(truth, { stdout, crash }) {
  if (crash !== null) throw new Error(`${truth.id} failed: ${crash}`);
  const { report, fault, confidence, steps, usage } = JSON.parse(stdout);
  const [unanswered] = steps.flatMap(({ errors }) => errors);
  if (unanswered) throw new Error(`${truth.id} was not measured: ${unanswered}`);
  const [blamed] = report.affected_services;
  const culprit = truth.root_cause === null ? confidence === "low" : isCause(truth, blamed);
  const diagnosed = culprit && (truth.kind?.includes(fault?.kind) ?? true);
  return {
    culprit,
    diagnosed,
    calls: usage.model_calls,
    said: `${blamed}, ${fault?.kind ?? "no fault"}, ${confidence}`,
  };
}

const model = modelEnvironment(process.env, process.cwd());
const results = [];
for (const folder of process.argv.slice(2)) {
  const graph = readingGraph();
  for (const truth of loadCases(folder, process.cwd()).cases) {
    const rules = marked(truth, await runProductHere("rules", truth));
    const read = marked(truth, await runProductHere("workflow", truth, model, graph));
    results.push({ rules, read });
    const change = read.said === rules.said ? "" : ` -> ${read.said}`;
    console.log(`${basename(folder)}/${truth.id} (${truth.root_cause}, ${truth.kind}): ${rules.said}${change}`);
  }
}

const count = (test) => String(results.filter(test).length);
const rows = ["culprit", "diagnosed"].map((mark) => [
  mark,
  count(({ rules }) => rules[mark]),
  count(({ read }) => read[mark]),
  count(({ rules, read }) => !rules[mark] && read[mark]),
  count(({ rules, read }) => rules[mark] && !read[mark]),
]);
console.log(`\n${markdownTable([`of ${results.length}`, "rules", "with readings", "mended", "spoiled"], rows)}`);
console.log(`\nQuestions asked: ${results.reduce((sum, { read }) => sum + read.calls, 0)}`);
