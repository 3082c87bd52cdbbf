import { expect, test } from "vitest";
import { replyJson } from "../support/loopback.js";
import { calls, completion, offeredTools } from "../support/model.js";
import { triageShop } from "../support/small-shop.js";

const search = (query) => calls("search_service_logs", { service: "booking", query }).tool_calls[0];
const resultsIn = ({ messages }) => messages.filter(({ role }) => role === "tool");

/** An agent's run in which the model's first turns are these lists of calls. */
function runWith(turns, env = {}) {
  const waiting = [...turns];
  const intercept = (_request, response) =>
    waiting.length > 0 && !replyJson(response, completion({ content: null, tool_calls: waiting.shift() }));
  return triageShop({ intercept }, { AGENT_ENTRYPOINT: "agent", ...env });
}

test("every call is answered, one that was refused for lack of room may be made again, and the budget is told", async () => {
  const six = ["a", "b", "c", "d", "pool", "f"].map((query, index) => ({ ...search(query), id: `call_${index}` }));
  const { run, model } = await runWith([six, [search("pool")]], { AGENT_CONTEXT_TOKENS: "32000" });
  const [first, second, third] = model.requests;
  expect(first.messages[0].content).toMatch(/Your budget is 4 tool calls a turn and \d+ turns\.$/);
  expect(resultsIn(second).map(({ tool_call_id }) => tool_call_id)).toEqual(six.map(({ id }) => id));
  expect(resultsIn(second).map(({ content }) => content.startsWith("Not run"))).toEqual(
    [0, 0, 0, 0, 1, 1].map(Boolean),
  );
  expect(resultsIn(third).at(-1).content).toMatch(/pool exhausted[\s\S]*\(\d+ turns left\.\)$/);
  expect(run.degraded).toBe(false);
});

test("a small window is offered few tools in a first request that leaves room for results, and a large one all", async () => {
  const [small] = (await runWith([])).model.requests;
  expect(offeredTools(small)).toHaveLength(7);
  expect(JSON.stringify(small).length / 3).toBeLessThan(4096 * 0.6);
  const [large] = (await runWith([], { AGENT_CONTEXT_TOKENS: "32000" })).model.requests;
  expect(offeredTools(large)).toEqual(expect.arrayContaining(["split_requests", "get_service_status"]));
});

test("a model that had room for part of a page is told where to go on", async () => {
  const { model } = await runWith([[search("served")]]);
  const [{ content }] = resultsIn(model.requests[1]);
  expect(content).toContain(`add offset ${content.match(/^E\d+ /gm).length}.`);
});
